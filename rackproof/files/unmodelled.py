"""Detect objects and fields that could change a scheduling result, and that the lab does not model."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import filterfalse
from typing import NamedTuple

from rackproof.errors import Unsupported
from rackproof.files import admission_policies, helm_values, validating_policies
from rackproof.files.configuration import parse_kueue_settings
from rackproof.files.contents import KUEUE_GROUP, RACKPROOF_GROUP
from rackproof.files.device_limits import find_device_reasons
from rackproof.files.documents import Document
from rackproof.files.traversal import FieldPath, select_strings, select_values, walk_mappings
from rackproof.kube.devices import DRA_GROUP
from rackproof.kube.resources import Object

QUEUE_LABEL = f"{KUEUE_GROUP}/queue-name"
MULTIKUEUE_CONTROLLER = f"{KUEUE_GROUP}/multikueue"
SPARK_GROUP = "sparkoperator.k8s.io"
LAB_SCHEDULERS = ("default-scheduler", "yunikorn")
LAB_JOB_CONTROLLERS = (
    *("jobset.sigs.k8s.io/jobset-controller", "kubeflow.org/mpi-operator", "kubeflow.org/training-operator"),
    *("kubernetes.io/job-controller", "ray.io/kuberay-operator", "trainer.kubeflow.org/trainjob-controller"),
    "workload.codeflare.dev/appwrapper-controller",
)
MAX_LISTED_CAUSES = 10
UNSUPPORTED_HINT = "To test without an object, name only the files to load, or move it out of the path."

DRA_CONTROLLER = "a controller of a DRA driver acts on it, and the lab runs none"
MULTIKUEUE = "the lab has no MultiKueue worker cluster"
OTHER_SCHEDULER = "it configures a scheduler that the lab does not run"
SCHEDULER_SETTINGS = "the lab's schedulers run with their default configuration"
AUTOSCALER = "it lets an autoscaler add or remove nodes, and the lab keeps the nodes that it is given"
DESCHEDULER = "it lets the descheduler evict pods, and the lab runs none"
SHARED_QUOTA = "it limits namespaces through a controller that the lab does not run"
VOLUME_TOPOLOGY = "it restricts volumes to some nodes, and every node reaches the lab's volumes"
# By API group and kind. The kind "*" stands for the whole group.
REASON_BY_KIND = {
    ("resource.nvidia.com", "*"): DRA_CONTROLLER,
    (KUEUE_GROUP, "MultiKueueCluster"): MULTIKUEUE,
    (KUEUE_GROUP, "MultiKueueConfig"): MULTIKUEUE,
    (KUEUE_GROUP, "Workload"): "it competes for quota, and Workloads are loaded only from a snapshot",
    **dict.fromkeys(
        [("kueue.openshift.io", "Kueue"), ("operator.openshift.io", "Kueue")],
        "the lab does not run OpenShift's operator; load the Configuration that the operator writes from it instead",
    ),
    ("kubescheduler.config.k8s.io", "*"): SCHEDULER_SETTINGS,
    ("config.openshift.io", "Scheduler"): SCHEDULER_SETTINGS,
    ("scheduling.k8s.io", "PodGroup"): SCHEDULER_SETTINGS,
    ("scheduling.k8s.io", "Workload"): SCHEDULER_SETTINGS,
    ("kai.scheduler", "*"): OTHER_SCHEDULER,
    ("scheduling.run.ai", "*"): OTHER_SCHEDULER,
    ("scheduling.sigs.k8s.io", "*"): OTHER_SCHEDULER,
    ("scheduling.volcano.sh", "*"): OTHER_SCHEDULER,
    ("scheduling.x-k8s.io", "*"): OTHER_SCHEDULER,
    ("autoscaling.openshift.io", "*"): AUTOSCALER,
    ("autoscaling.x-k8s.io", "ProvisioningRequest"): AUTOSCALER,
    ("cloud.google.com", "ComputeClass"): AUTOSCALER,
    ("karpenter.sh", "*"): AUTOSCALER,
    ("descheduler", "DeschedulerPolicy"): DESCHEDULER,
    ("operator.openshift.io", "KubeDescheduler"): DESCHEDULER,
    ("capsule.clastix.io", "Tenant"): SHARED_QUOTA,
    ("hnc.x-k8s.io", "HierarchicalResourceQuota"): SHARED_QUOTA,
    ("quota.openshift.io", "ClusterResourceQuota"): SHARED_QUOTA,
    ("storage.k8s.io", "CSIStorageCapacity"): VOLUME_TOPOLOGY,
}
# Configuration files that are embedded as text, as in a ConfigMap or the values of a HelmRelease.
REASON_BY_EMBEDDED_GROUP = {
    "config.kueue.x-k8s.io": "it embeds a Configuration of Kueue that is not read; render it, or load it from a file",
    "descheduler": DESCHEDULER,
    "kubescheduler.config.k8s.io": SCHEDULER_SETTINGS,
}
EMBEDDED_API_VERSION = re.compile(r"""apiVersion["']?:\s*["']?([\w.-]+)/v""")


class UnsupportedCause(NamedTuple):
    """The reason that one object makes a scenario unsupported."""

    document: Document
    reason: str
    field_path: FieldPath = ()


def require_modelled(
    documents: Iterable[Document], is_exempt: Callable[[UnsupportedCause], bool] = lambda _: False
) -> None:
    """Raise `Unsupported` if any of `documents`, loaded or not, depends on something that the lab does not model.

    Pass all the documents of a path in one call, so that each policy binding finds its policy.
    """
    documents = [document for document in documents if document.kind != "CustomResourceDefinition"]
    policies = {(policy.kind, policy.name): policy for policy in filter(admission_policies.is_policy, documents)}
    causes = (next(filterfalse(is_exempt, _find_causes(document, policies)), None) for document in documents)
    reject_causes(list(filter(None, causes)))


def reject_causes(causes: list[UnsupportedCause]) -> None:
    """Raise `Unsupported` with the file, line and reason of each of `causes`, if there are any."""
    if not causes:
        return
    lines = [
        f"{document.format_location(*field_path)}: {document} could change the result: {reason}."
        for document, reason, field_path in causes[:MAX_LISTED_CAUSES]
    ]
    if len(causes) > MAX_LISTED_CAUSES:
        lines.append(f"So could {len(causes) - MAX_LISTED_CAUSES:,} more.")
    raise Unsupported("\n".join([*lines, UNSUPPORTED_HINT]))


def is_suspended_cron_job(document: Document) -> bool:
    return document.kind == "CronJob" and any(
        value is True for value in select_values(document.body, "spec", "suspend")
    )


def has_pod_spec(document: Document) -> bool:
    is_template = document.kind == "PodTemplate" or is_suspended_cron_job(document)
    return not (is_template or admission_policies.is_policy(document)) and any(
        isinstance(mapping.get("containers"), list) for _, mapping in walk_mappings(document.body)
    )


def competes_for_quota(document: Document) -> bool:
    """Return whether `document` is work that names a queue, or that requests an extended resource such as a GPU."""
    # kustomize's commonLabels puts the queue's label on Services, Roles and the like too.
    is_built_in_group = document.group.endswith(".k8s.io") and document.group != SPARK_GROUP
    is_custom_resource = "." in document.group and not is_built_in_group
    if admission_policies.is_policy(document) or not (is_custom_resource or has_pod_spec(document)):
        return False
    return any("/" in name for name in _list_requested_resources(document)) or any(
        select_strings(mapping, "labels", QUEUE_LABEL) or mapping.get("resourceClaims")
        for _, mapping in walk_mappings(document.body)
    )


def _find_causes(document: Document, policies: Mapping[tuple[str, str], Document]) -> Iterator[UnsupportedCause]:
    if reason := REASON_BY_KIND.get((document.group, document.kind)) or REASON_BY_KIND.get((document.group, "*")):
        yield UnsupportedCause(document, reason)
    elif document.group == DRA_GROUP:
        yield from (UnsupportedCause(document, *cause) for cause in find_device_reasons(document))
    elif admission_policies.is_policy(document):
        is_enforced = validating_policies.is_enforceable(document, policies.values())
        if not is_enforced and (kinds := admission_policies.list_affected_kinds(document, policies)):
            listed_kinds = ", ".join(kinds) if len(kinds) <= 4 else "work, queues or nodes"
            yield UnsupportedCause(
                document, f"this admission control can reject or change {listed_kinds}, and the lab lacks it"
            )
    elif parse_kueue_settings(document) is None:
        yield from _find_kind_causes(document)
        for path, mapping in walk_mappings(document.body):
            for key, reason in _find_field_reasons(document, path, mapping):
                yield UnsupportedCause(document, reason, (*path, key))


def _find_kind_causes(document: Document) -> Iterator[UnsupportedCause]:
    body = document.body
    match document.group, document.kind:
        case group, "AdmissionCheck" if group == KUEUE_GROUP:
            if MULTIKUEUE_CONTROLLER in select_strings(body, "spec", "controllerName"):
                yield UnsupportedCause(document, MULTIKUEUE, ("spec", "controllerName"))
        case "apps", "DaemonSet" if _list_requested_resources(document) or any(
            select_values(body, "spec", "template", "spec", "resourceClaims")
        ):
            yield UnsupportedCause(document, "it requests resources on every node; only a snapshot subtracts those")
        case "", "ConfigMap" if document.name in ("yunikorn-configs", "yunikorn-defaults"):
            yield UnsupportedCause(document, SCHEDULER_SETTINGS)
        case "", "PersistentVolume" if any(select_values(body, "spec", "nodeAffinity")):
            yield UnsupportedCause(document, VOLUME_TOPOLOGY, ("spec", "nodeAffinity"))
        case "storage.k8s.io", "StorageClass" if any(select_values(body, "allowedTopologies")):
            yield UnsupportedCause(document, VOLUME_TOPOLOGY, ("allowedTopologies",))


def is_system_namespace(name: str) -> bool:
    return name.startswith(("kube-", "openshift-"))


def _find_field_reasons(document: Document, path: FieldPath, mapping: Object) -> Iterator[tuple[str, str]]:
    """Yield the key and the reason of each unmodelled field of `mapping`, which is at `path` in `document`."""
    if mapping.get("resourceClaims") and document.group == RACKPROOF_GROUP and path[:1] == ("pods",):
        yield "resourceClaims", "this snapshot does not hold the pod's DRA allocations; take it again"
    if document.group == RACKPROOF_GROUP:
        return  # A snapshot's pods are bound already, so their scheduler and controller do not matter.
    if (scheduler := mapping.get("schedulerName")) and scheduler not in LAB_SCHEDULERS:
        yield "schedulerName", describe_missing_scheduler(scheduler)
    is_work = document.kind in admission_policies.WORK_KINDS.get(document.group, ())
    controller = mapping.get("managedBy") if is_work and path[-1:] in [("spec",), ("runPolicy",)] else None
    if controller and controller not in LAB_JOB_CONTROLLERS:
        yield "managedBy", f'it is managed by "{controller}", which the lab does not run'
    if path and "metadata" in mapping and str(mapping.get("apiVersion")).startswith(f"{KUEUE_GROUP}/"):
        yield "kind", f"it embeds a {mapping.get('kind')} that is not read; render it first"
    has_feature_gates = any(select_values(mapping, helm_values.MANAGER_KEY, helm_values.GATES_KEY))
    if (has_feature_gates or mapping.get(helm_values.OVERRIDES_KEY)) and "kueue" in str(document.body):
        yield "values", "it embeds values of Kueue's chart that are not read; load them from a values file"
    for key, value in mapping.items() if path[:1] != ("metadata",) else ():
        for group in EMBEDDED_API_VERSION.findall(value) if isinstance(value, str) else ():
            if group in REASON_BY_EMBEDDED_GROUP:
                yield key, REASON_BY_EMBEDDED_GROUP[group]


def describe_missing_scheduler(name: str) -> str:
    return f'its pods ask for the scheduler "{name}", which does not run here'


def _list_requested_resources(document: Document) -> list[str]:
    return [
        str(name)
        for _, mapping in walk_mappings(document.body)
        for key in ("requests", "limits")
        for quantities in select_values(mapping, "resources", key)
        if isinstance(quantities, dict)
        for name in quantities
    ]
