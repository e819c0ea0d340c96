"""Decide whether an admission policy or webhook can reject or change an object that scheduling depends on."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from itertools import product
from typing import Any, NamedTuple

from rackproof.files.contents import GROUP_BY_SETUP_KIND, KUEUE_GROUP, pluralize_kind
from rackproof.files.documents import Document
from rackproof.files.traversal import select_strings, select_values
from rackproof.files.validating_policies import ADMISSION_GROUP

POLICY_GROUP = re.compile(r"admissionregistration\.k8s\.io|(.+\.)?(kyverno\.io|gatekeeper\.sh|kubewarden\.io)")
# Job kinds, and the intermediate objects that their controllers create for pods.
WORK_KINDS = {
    "": ("Pod",),
    "apps": ("Deployment", "ReplicaSet", "StatefulSet"),
    "batch": ("CronJob", "Job"),
    "jobset.x-k8s.io": ("JobSet",),
    "kubeflow.org": ("JAXJob", "MPIJob", "PaddleJob", "PyTorchJob", "TFJob", "XGBoostJob"),
    "leaderworkerset.x-k8s.io": ("LeaderWorkerSet",),
    "ray.io": ("RayCluster", "RayJob", "RayService"),
    "trainer.kubeflow.org": ("TrainJob",),
    "workload.codeflare.dev": ("AppWrapper",),
    KUEUE_GROUP: ("Workload",),
}
POD_SUBRESOURCES = ("binding", "eviction", "resize")
# Every installation of Kueue, JobSet, LeaderWorkerSet or AppWrapper has one of these webhooks. Their other
# webhooks have generic names, such as mpod.kb.io, which any Kubebuilder project may use.
COMPONENT_WEBHOOK = re.compile(r"[mv](clusterqueue|jobset|leaderworkerset|appwrapper)\.kb\.io")
KUBEBUILDER_WEBHOOK = re.compile(r"[mv][a-z]+\.kb\.io")
KUBEFLOW_WEBHOOK = re.compile(r".+\.(trainer|training-operator)\.kubeflow\.org")
# Kueue's chart can install this policy, which acts only on MultiKueue's status fields.
KUEUE_POLICY_SUFFIX = "clear-nominated-cluster-names"


class Request(NamedTuple):
    """One type of request to the API server."""

    group: str
    kind: str
    subresource: str
    operation: str


def _list_scheduling_requests() -> frozenset[Request]:
    kinds = [("", "Node"), *((group, kind) for kind, group in GROUP_BY_SETUP_KIND.items())]
    work_kinds = [(group, kind) for group, group_kinds in WORK_KINDS.items() for kind in group_kinds]
    requests = {
        Request(group, kind, "", operation)
        for (group, kind), operation in product([*kinds, *work_kinds], ("CREATE", "UPDATE", "DELETE"))
        # No step deletes a namespace, a limit or a class of Kubernetes.
        if operation != "DELETE" or GROUP_BY_SETUP_KIND.get(kind, KUEUE_GROUP) == KUEUE_GROUP
    }
    requests |= {Request("", "Pod", name, "UPDATE" if name == "resize" else "CREATE") for name in POD_SUBRESOURCES}
    return frozenset({*requests, Request(KUEUE_GROUP, "Workload", "status", "UPDATE")})


SCHEDULING_REQUESTS = _list_scheduling_requests()


def is_policy(document: Document) -> bool:
    return bool(POLICY_GROUP.fullmatch(document.group))


def list_affected_kinds(document: Document, policies: Mapping[tuple[str, str], Document]) -> list[str]:
    """List the scheduling kinds that `document` can reject or change. `policies` is keyed by kind and name."""
    return sorted({request.kind for request in _match_policy(document, policies)})


def _match_policy(document: Document, policies: Mapping[tuple[str, str], Document]) -> set[Request]:
    spec = document.body.get("spec")
    match document.group, document.kind:
        case group, "ValidatingWebhookConfiguration" | "MutatingWebhookConfiguration" if group == ADMISSION_GROUP:
            return _match_rules(select_values(_list_foreign_webhooks(document), "rules"))
        case group, kind if group == ADMISSION_GROUP and kind.endswith("Binding"):
            return _match_binding(document, policies)
        case "policies.kyverno.io", _ if _can_deny(select_strings(spec, "validationActions")):
            constraints = list(select_values(spec, "matchConstraints"))
            return _match_constraints(constraints) if constraints else set()
        case "kyverno.io", "ClusterPolicy" | "Policy":
            return {request for rule in select_values(spec, "rules") for request in _match_kyverno_rule(spec, rule)}
        case "constraints.gatekeeper.sh", _:
            actions = select_strings(spec, "scopedEnforcementActions", "action")
            if _can_deny(actions or select_strings(spec, "enforcementAction")):
                return _match_kinds(select_strings(spec, "match", "kinds", "kinds") or {"*"})
        case "mutations.gatekeeper.sh", "Assign" | "AssignMetadata" | "ModifySet":
            kinds = select_strings(spec, "applyTo", "kinds") or select_strings(spec, "match", "kinds", "kinds")
            return _match_kinds(kinds or {"*"})
        case "policies.kubewarden.io", _ if "monitor" not in select_strings(spec, "mode"):
            return _match_rules(select_values(spec, "rules"))
    return set()


def _list_foreign_webhooks(configuration: Document) -> list[Any]:
    """List the webhooks that do not belong to a component that the lab runs itself."""
    is_component = any(map(COMPONENT_WEBHOOK.fullmatch, select_strings(configuration.body, "webhooks", "name")))
    return [
        webhook
        for webhook in select_values(configuration.body, "webhooks")
        if not any(
            KUBEFLOW_WEBHOOK.fullmatch(name) or (is_component and KUBEBUILDER_WEBHOOK.fullmatch(name))
            for name in select_strings(webhook, "name")
        )
    ]


def _match_binding(binding: Document, policies: Mapping[tuple[str, str], Document]) -> set[Request]:
    spec = binding.body.get("spec")
    policy_name = "".join(select_strings(spec, "policyName"))
    if policy_name.endswith(KUEUE_POLICY_SUFFIX) or not _can_deny(select_strings(spec, "validationActions")):
        return set()
    # A policy that is defined in another path may match anything.
    policy = policies.get((binding.kind.removesuffix("Binding"), policy_name))
    policy_constraints = list(select_values(policy.body, "spec", "matchConstraints")) if policy else []
    return _match_constraints(policy_constraints) & _match_constraints(list(select_values(spec, "matchResources")))


def _match_kyverno_rule(spec: Any, rule: Any) -> set[Request]:
    if generated_kinds := select_strings(rule, "generate", "kind"):
        return _match_kinds(generated_kinds)
    actions = select_strings(rule, "validate", "failureAction") or select_strings(spec, "validationFailureAction")
    actions |= select_strings(rule, "validate", "failureActionOverrides", "action")
    actions |= select_strings(spec, "validationFailureActionOverrides", "action")
    if any(select_values(rule, "validate")) and "enforce" not in map(str.lower, actions):
        return set()
    filters = [
        *select_values(rule, "match"),
        *select_values(rule, "match", "any"),
        *select_values(rule, "match", "all"),
    ]
    selectors = select_strings(filters, "resources", "kinds") | select_strings(rule, "mutate", "targets", "kind")
    # A selector is [[group/]version/]Kind[/subresource].
    return {
        request
        for selector, request in product(selectors, SCHEDULING_REQUESTS)
        if fnmatchcase(request.kind, selector.split("/")[-1])
        or selector.split("/")[-2:] == [request.kind, request.subresource]
    }


def _can_deny(actions: set[str]) -> bool:
    return not actions or "deny" in map(str.lower, actions)


def _match_constraints(constraints: Any) -> set[Request]:
    """Return the matching requests. Selectors and conditions are assumed to match: no object is known yet."""
    rules = list(select_values(constraints, "resourceRules"))
    exclusions = [
        rule
        for rule in select_values(constraints, "excludeResourceRules")
        if not select_strings(rule, "resourceNames") and select_strings(rule, "scope") <= {"*"}
    ]
    return (_match_rules(rules) if rules else set(SCHEDULING_REQUESTS)) - _match_rules(exclusions)


def _match_rules(rules: Iterable[Any]) -> set[Request]:
    return {request for rule, request in product(rules, SCHEDULING_REQUESTS) if _matches_rule(rule, request)}


def _matches_rule(rule: Any, request: Request) -> bool:
    if not select_strings(rule, "apiGroups") & {request.group, "*"}:
        return False
    resources = [resource.partition("/") for resource in select_strings(rule, "resources")]
    return bool(select_strings(rule, "operations") & {request.operation, "*"}) and any(
        plural in (pluralize_kind(request.kind), "*") and subresource in (request.subresource, "*")
        for plural, _, subresource in resources
    )


def _match_kinds(kinds: set[str]) -> set[Request]:
    return {request for request in SCHEDULING_REQUESTS if kinds & {request.kind, "*"}}
