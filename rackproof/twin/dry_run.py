"""Use dry-run requests to find whether Kueue manages a manifest, and what will block its pods."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

from rackproof.files import unmodelled
from rackproof.files.validating_policies import BINDING_KIND
from rackproof.kube.api import ApiError, ForbiddenError, InvalidError
from rackproof.kube.objects import get_annotations, get_condition, get_labels, get_name, get_uid, matches_selector
from rackproof.kube.resources import JOB, NAMESPACE, POD, Object
from rackproof.scenario.observation import list_pods
from rackproof.scenario.work import Work
from rackproof.schedulers.kueue import api as kueue
from rackproof.twin import diagnostics
from rackproof.twin.base import translate_api_errors
from rackproof.twin.policies import POLICY_DENIAL, get_probe_prefix
from rackproof.twin.settings import TOLERATION_PLUGIN, list_enabled_plugins

QUEUE_LABEL = kueue.qualify_key("queue-name")
SUSPEND_SECTIONS = ("rayClusterConfig", "runPolicy")
"""The sections of a `spec` in which some kinds have their `suspend` field."""
NO_QUEUE = "(none)"
"""Kueue can be configured to manage work that has no queue label."""


def dry_run_work(work: Work) -> None:
    """Set the queue, the Workload count and the blocking reasons of `work`."""
    api, document = work.story.stage.api, work.documents[0]
    with translate_api_errors(document):
        dry_run_object = api.create(work.resource, document.body, work.namespace, dryRun="All")
        if _is_suspended(document.body):
            dry_run_object = api.create(work.resource, _build_resumed_probe(work), work.namespace, dryRun="All")
    # Each pod of a pod group is a separate manifest.
    pods = (
        [dry_run_object]
        if work.kind.resource == POD
        else [_dry_run_pod(work, template) for template in _find_pod_templates(dry_run_object)]
    )
    _require_schedulers(work, pods)
    queue_name = next(
        filter(None, (get_labels(api_object).get(QUEUE_LABEL) for api_object in (dry_run_object, *pods))), None
    )
    # Outside the managed namespaces Kueue's webhook still suspends work that names a queue, and nothing resumes it.
    is_managed = _is_suspended_or_gated(dry_run_object) and _is_in_managed_namespace(work)
    if is_managed:
        has_workload_per_replica = document.kind in ("Deployment", "LeaderWorkerSet")
        work.queue, work.observed_group_count = (
            queue_name or NO_QUEUE,
            dry_run_object["spec"]["replicas"] if has_workload_per_replica else 1,
        )
    elif gated_pods := [pod for pod in pods if _is_suspended_or_gated(pod)]:
        work.queue, work.observed_group_count = (
            queue_name or NO_QUEUE,
            1 if get_pod_group_name(gated_pods[0]) else work.pod_count,
        )
    else:
        work.queue = None
        work.hint_providers.append(
            partial(diagnostics.describe_unmanaged_work, queue_name, document.kind, work.namespace or "")
        )
    if TOLERATION_PLUGIN not in list_enabled_plugins(work.story):
        work.hint_providers.append(partial(_get_toleration_hint, work))
    if (_is_suspended(document.body) or _is_suspended(dry_run_object)) and not is_managed:
        work.blocking_reasons.append(diagnostics.SUSPENDED_MESSAGE)
    work.blocking_reasons += _list_blocking_reasons(work, dry_run_object, pods)


def get_pod_group_name(pod: Object) -> str | None:
    return get_labels(pod).get(kueue.qualify_key("pod-group-name"))


def _require_schedulers(work: Work, pods: list[Object]) -> None:
    """Raise Unsupported if a scheduler of `pods` is not running. An optional one needs another step or a tag."""
    missing_schedulers = {pod["spec"]["schedulerName"] for pod in pods} - {
        "default-scheduler",
        *work.story.stage.connection.versions,
    }
    document = work.documents[0]
    unmodelled.reject_causes(
        [
            unmodelled.UnsupportedCause(
                document, f"{unmodelled.describe_missing_scheduler(name)} without the tag @needs:{name}"
            )
            for name in sorted(missing_schedulers)
        ]
    )


def _is_in_managed_namespace(work: Work) -> bool:
    # Kueue does not start with an invalid selector.
    selector = work.story.plan.requirements.settings.get("kueue", {}).get("managedJobsNamespaceSelector")
    return not selector or matches_selector(
        selector, get_labels(work.story.stage.api.get(NAMESPACE, str(work.namespace)))
    )


def _list_blocking_reasons(work: Work, dry_run_object: Object, pods: list[Object]) -> Iterator[str]:
    stage = work.story.stage
    if not work.queue:
        return
    class_names = {
        get_labels(api_object).get(kueue.qualify_key("priority-class"), "") for api_object in (dry_run_object, *pods)
    } - {""}
    if class_names:
        missing_names = class_names - set(map(get_name, stage.api.items(kueue.PRIORITY_CLASS)))
        yield from map(diagnostics.describe_missing_priority_class, sorted(missing_names))
    total_count = get_annotations(dry_run_object).get(kueue.qualify_key("pod-group-total-count"), "")
    if work.kind.resource == POD and total_count.isdigit() and int(total_count) > work.pod_count:
        yield diagnostics.describe_incomplete_group(work.pod_count, int(total_count))


def record_pod_denials(work: Work) -> None:
    """Record a policy's denial of the pods of `work`. It is only a hint if a controller may edit them first.

    `work` must have been submitted, since Kueue's webhook rejects a pod whose owner does not exist.
    """
    if work.kind.resource == POD or all(item.kind != BINDING_KIND for item in work.story.declarations.setup_documents):
        return
    [submitted] = work.objects
    owner = {key: submitted[key] for key in ("apiVersion", "kind")} | {"name": get_name(submitted)}
    owner_references = [owner | {"uid": get_uid(submitted), "controller": True}]
    for template in _find_pod_templates(submitted):
        pod = _build_pod(template, generateName=f"{owner['name']}-", ownerReferences=owner_references)
        try:
            work.story.stage.api.create(POD, pod, work.namespace, dryRun="All")
        except ApiError as error:
            if match := POLICY_DENIAL.search(error.detail):
                message = diagnostics.describe_rejected_pods(error.detail[match.start() :].rstrip("."))
                if work.kind.resource == JOB and not work.queue:
                    work.blocking_reasons.append(message)
                else:
                    work.hint_providers.append(partial(_get_denial_hint, work, message))


def _get_denial_hint(work: Work, message: str) -> str:
    return message if len(list_pods(work)) < work.pod_count else ""


def _build_pod(template: Object, **metadata: object) -> Object:
    template_metadata = template.get("metadata") or {}
    return {
        "metadata": {key: template_metadata.get(key) or {} for key in ("annotations", "labels")} | metadata,
        "spec": template["spec"],
    }


def _dry_run_pod(work: Work, template: Object) -> Object:
    pod = _build_pod(template, generateName=f"{get_probe_prefix(work.story)}-")
    try:
        return work.story.stage.api.create(POD, pod, work.namespace, dryRun="All")
    except ApiError as error:
        # A template may be an invalid pod until its controller completes it, so only a denial (403) counts.
        if isinstance(error, ForbiddenError) and "admission webhook" not in error.detail:
            work.blocking_reasons.append(
                diagnostics.describe_rejected_pods(error.detail.partition(" is forbidden: ")[2])
            )
        elif isinstance(error, InvalidError) and ".resources." in error.detail:
            message = diagnostics.describe_rejected_pods(error.detail.partition(" is invalid: ")[2])
            work.hint_providers.append(partial(_get_denial_hint, work, message))
        elif not 400 <= error.status < 500:
            raise
    return {**pod, "spec": {"schedulerName": "default-scheduler", **pod["spec"]}}


def _find_pod_templates(value: Any) -> Iterator[Object]:
    if isinstance(value, dict) and isinstance(value.get("spec"), dict) and "containers" in value["spec"]:
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _find_pod_templates(child)


def _is_suspended_or_gated(api_object: Object) -> bool:
    """Return whether Kueue's webhook has suspended `api_object`, gated it, or marked it so that its pods are gated."""
    is_gated = {"name": kueue.qualify_key("admission")} in api_object["spec"].get("schedulingGates", ())
    return (
        is_gated
        or _is_suspended(api_object)
        or kueue.qualify_key("pod-suspending-parent") in json.dumps(api_object["spec"])
    )


def _is_suspended(body: Object) -> bool:
    return any(
        section.get("suspend") for section in (body["spec"], *(body["spec"].get(key, {}) for key in SUSPEND_SECTIONS))
    )


def _build_resumed_probe(work: Work) -> Object:
    """Return the manifest of `work` without `suspend`, to show whether Kueue sets it. No policy applies to it."""
    body = work.documents[0].body
    spec = {key: value for key, value in body["spec"].items() if key != "suspend"}
    spec |= {key: {**spec[key], "suspend": False} for key in SUSPEND_SECTIONS if key in spec}
    return {**body, "metadata": {**body["metadata"], "name": get_probe_prefix(work.story)}, "spec": spec}


def _get_toleration_hint(work: Work) -> str:
    gpu = work.story.profile.gpu
    for pod in list_pods(work):
        requests_gpu = any(gpu in entry.get("resources", {}).get("limits", ()) for entry in pod["spec"]["containers"])
        tolerates_gpu_taint = any(toleration.get("key") == gpu for toleration in pod["spec"].get("tolerations", ()))
        is_untolerated = "untolerated" in (get_condition(pod, "PodScheduled") or {}).get("message", "")
        if requests_gpu and is_untolerated and not tolerates_gpu_taint:
            return diagnostics.suggest_admission_plugin(TOLERATION_PLUGIN)
    return ""
