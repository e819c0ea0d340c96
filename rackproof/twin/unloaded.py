"""Detect objects that a step skips, that no other step of the scenario loads, and that could change its result.

This depends on all the steps, so it runs in the live pass, on what the planning pass has recorded.
"""

from collections.abc import Iterable, Mapping, Sequence

from rackproof.files import admission_policies, unmodelled
from rackproof.files.configuration import parse_kueue_settings
from rackproof.files.contents import GROUP_BY_SETUP_KIND, NAMESPACED_KINDS, RACKPROOF_GROUP, SNAPSHOT_WORK_KINDS
from rackproof.files.documents import Document
from rackproof.files.traversal import select_strings
from rackproof.files.unmodelled import UnsupportedCause
from rackproof.files.validating_policies import BINDING_KIND
from rackproof.scenario.kinds.job import Job
from rackproof.scenario.plan import ScenarioPlan
from rackproof.scenario.story import Story
from rackproof.schedulers.registry import KINDS

WORK_KINDS = {(kind.resource.api_version.rpartition("/")[0], kind.resource.kind): kind for kind in KINDS.values()}
"""The kinds of work that a manifest may hold, by API group and kind."""
WORK_KINDS["batch", "CronJob"] = Job
UNSUPPORTED_KIND = "it creates pods, and the lab cannot run that kind"
POD_AUTOSCALERS = ("HorizontalPodAutoscaler", "ScaledObject", "VerticalPodAutoscaler")


def record_read(story: Story, documents: Iterable[Document]) -> None:
    story.declarations.load_counts.update(map(_get_key, documents))


def record_skipped(story: Story, documents: Iterable[Document]) -> None:
    story.declarations.load_counts.subtract(map(_get_key, documents))


def list_unloaded(plan: ScenarioPlan, skipped: Iterable[Document]) -> list[Document]:
    """List those of `skipped` that no step loads, from any file."""
    return [document for document in skipped if plan.declarations.load_counts[_get_key(document)] <= 0]


def require_no_effect(plan: ScenarioPlan, unloaded: Sequence[Document]) -> None:
    """Raise `Unsupported` if any of `unloaded` affects the result."""
    policies = {
        (item.kind, item.name): item
        for item in filter(admission_policies.is_policy, [*plan.declarations.setup_documents, *unloaded])
    }
    unmodelled.reject_causes(
        [
            UnsupportedCause(document, reason)
            for document in unloaded
            if (reason := _find_reason(plan, document, policies))
        ]
    )


def _find_reason(plan: ScenarioPlan, document: Document, policies: Mapping[tuple[str, str], Document]) -> str | None:
    namespaces = {"default", *plan.declarations.namespaces}
    has_work, has_nodes = "work" in plan.entity_types, "node" in plan.entity_types
    if document.kind == "Node":
        return _describe_missing_step("the nodes in") if has_work or has_nodes else None
    if GROUP_BY_SETUP_KIND.get(document.kind) == document.group:
        namespace = document.name if document.kind == "Namespace" else document.namespace
        is_unused = document.kind in ("Namespace", *NAMESPACED_KINDS) and namespace not in namespaces
        is_irrelevant = is_unused and document.kind != "LocalQueue"
        return None if is_irrelevant else _describe_missing_step("the Kueue objects in")
    if document.kind == BINDING_KIND and admission_policies.list_affected_kinds(document, policies):
        return _describe_missing_step("the Kueue objects in")
    if parse_kueue_settings(document) is not None:
        return _describe_missing_step("the Kueue configuration in")
    if not has_work:
        return None
    if document.group == RACKPROOF_GROUP and document.kind in SNAPSHOT_WORK_KINDS:
        return _describe_missing_step("the snapshot in")
    if document.kind in POD_AUTOSCALERS:
        if _scales_work(plan, document):
            return "it scales work of this scenario, and the lab runs no pod autoscaler"
    elif unmodelled.competes_for_quota(document):
        return _find_work_reason(plan, document)
    return None


def _find_work_reason(plan: ScenarioPlan, document: Document) -> str | None:
    kind = WORK_KINDS.get((document.group, document.kind))
    # Jobs in the directory of a submitted manifest are alternative samples. A service would always be running.
    is_sample = document.kind != "CronJob" and (not kind or kind.can_finish)
    if is_sample and document.file.parent in plan.declarations.manifest_directories:
        return None
    return "it competes for quota or devices, and no step submits it" if kind else UNSUPPORTED_KIND


def _scales_work(plan: ScenarioPlan, autoscaler: Document) -> bool:
    spec = autoscaler.body.get("spec")
    if "Off" in select_strings(spec, "updatePolicy", "updateMode"):
        return False
    names = select_strings(spec, "scaleTargetRef", "name") | select_strings(spec, "targetRef", "name")
    return any(
        plan.declarations.load_counts[kind, autoscaler.namespace, name] > 0 for _, kind in WORK_KINDS for name in names
    )


def _describe_missing_step(phrase: str) -> str:
    return f"this step does not load it, and no step `{phrase}` does"


def _get_key(document: Document) -> tuple[str, str, str]:
    return document.kind, document.namespace, document.name
