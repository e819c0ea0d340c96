"""Read the scheduling state of a cluster, using only GET requests."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rackproof.errors import Mistake
from rackproof.files import configuration, extraction
from rackproof.files.contents import (
    GROUP_BY_SETUP_KIND,
    KUEUE_GROUP,
    PENDING_WORK,
    RACKPROOF_GROUP,
    RUNNING_WORK,
    SNAPSHOT_FORMAT,
    pluralize_kind,
)
from rackproof.files.device_snapshot import DEVICES_FILE, DeviceExtractor
from rackproof.files.documents import Document
from rackproof.kube.api import Api, ApiError, iterate_objects
from rackproof.kube.devices import DRA_GROUP, DRA_RESOURCES
from rackproof.kube.objects import (
    CYCLE_PROBE_SUFFIX,
    SCENARIO_LABEL,
    format_current_time,
    get_annotations,
    get_condition,
    get_labels,
    get_name,
    get_uid,
    is_condition_true,
    matches_selector,
)
from rackproof.kube.pod_resources import compute_pod_requests
from rackproof.kube.resources import POD_DISRUPTION_BUDGET, Object, Resource

HEADER_FILE = "snapshot.yaml"
CONFIGURATION_FILE = "configuration.yaml"
UNMODELLED_FILE = "unmodelled.yaml"
NAMESPACE_FILE_KINDS = ("Namespace", "LimitRange", "ResourceQuota", "PersistentVolumeClaim")
ACTIVE_POD_SELECTOR = "status.phase!=Succeeded,status.phase!=Failed"
POLICY_FIELDS = ("matchConstraints", "failurePolicy")
BINDING_FIELDS = ("policyName", "validationActions", "matchResources")
# By API group: the kinds that the lab does not model, each with the fields of its spec that a snapshot keeps.
UNMODELLED_KINDS: dict[str, dict[str, tuple[str, ...]]] = {
    DRA_GROUP: {"DeviceTaintRule": ()},
    "admissionregistration.k8s.io": {
        "ValidatingAdmissionPolicy": POLICY_FIELDS,
        "ValidatingAdmissionPolicyBinding": BINDING_FIELDS,
        "MutatingAdmissionPolicy": POLICY_FIELDS,
        "MutatingAdmissionPolicyBinding": BINDING_FIELDS,
    },
    KUEUE_GROUP: {"MultiKueueCluster": (), "MultiKueueConfig": ()},
    "quota.openshift.io": {"ClusterResourceQuota": ()},
}
# No API lists a server's admission plugins. These are the providers' documented ones, by a substring of the server's
# version or of a node label's key.
TOLERATION_PLUGIN = "ExtendedResourceToleration"
PLUGINS_BY_VERSION = {"-gke": [TOLERATION_PLUGIN], "-eks-": [TOLERATION_PLUGIN]}
PLUGINS_BY_NODE_LABEL = {
    "kubernetes.azure.com/cluster": [TOLERATION_PLUGIN, "PodNodeSelector", "PodTolerationRestriction"],
    "oke.oraclecloud.com/": [TOLERATION_PLUGIN],
    "node.openshift.io/os_id": ["PodNodeSelector", "PodTolerationRestriction"],
}
# `oc login` and some other tools name a context after its server.
ADDRESS_PATTERN = re.compile(r"\w+://\S+|(?:[\w.-]+|\[[0-9a-fA-F:]+\]):[0-9]{2,5}\b|\b[0-9]{1,3}(?:\.[0-9]{1,3}){3}\b")


@dataclass
class Snapshot:
    files: dict[str, list[Object]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    unread_kinds: list[str] = field(default_factory=list)
    """The kinds that the cluster may have, and that could not be read."""


def take_snapshot(
    api: Api, context: str, with_work: bool, is_included: Callable[[Object], bool] = lambda _: True
) -> Snapshot:
    return _SnapshotReader(api, is_included).read_snapshot(context, with_work)


class _SnapshotReader:
    def __init__(self, api: Api, is_included: Callable[[Object], bool]) -> None:
        self._api, self._is_included, self._snapshot = api, is_included, Snapshot()
        self._groups = {group["name"]: group for group in api.request_json("GET", "/apis")["groups"]}
        self._versions = {"": "v1"} | {
            name: group["preferredVersion"]["groupVersion"] for name, group in self._groups.items()
        }
        if KUEUE_GROUP not in self._versions:
            raise Mistake("This cluster has no Kueue.")
        self._served_kueue_kinds = self._list_kinds(self._versions[KUEUE_GROUP])
        self._priority_classes: dict[str, Object] = {}
        self._devices = DeviceExtractor(self._list_served(DRA_GROUP, (resource.kind for resource in DRA_RESOURCES)))

    def read_snapshot(self, context: str, with_work: bool) -> Snapshot:
        files, server_version = self._snapshot.files, self._api.request_json("GET", "/version")["gitVersion"]
        header: Object = {
            "apiVersion": f"{RACKPROOF_GROUP}/v1",
            "kind": "Snapshot",
            "format": SNAPSHOT_FORMAT,
            "takenAt": format_current_time(),
            "context": ADDRESS_PATTERN.sub("ADDRESS", context),
            "versions": {"kubernetes": _parse_version(server_version)},
        }
        files[HEADER_FILE], files[CONFIGURATION_FILE] = [header], self._read_configuration(header)
        files["namespaces.yaml"] = self._extract_objects(*NAMESPACE_FILE_KINDS)
        self._priority_classes = {
            get_name(priority_class): priority_class for priority_class in self._extract_objects("PriorityClass")
        }
        files["queues.yaml"] = self._extract_objects(
            *(kind for kind, group in GROUP_BY_SETUP_KIND.items() if group == KUEUE_GROUP)
        )
        workloads, pending_work = [], []
        for workload in self._list_objects("Workload", KUEUE_GROUP) if with_work else ():
            if _is_running(workload):
                workloads.append(workload)
            elif _is_pending(workload):
                pending_work.append(_build_pending_work(workload))
        daemon_requests, running_work = self._read_pods(workloads if with_work else None)
        files["work.yaml"] = [*running_work, *sorted(pending_work, key=lambda work: work["queuedAt"])]
        files["classes.yaml"] = [*self._priority_classes.values(), *self._extract_objects("RuntimeClass")]
        files["nodes.yaml"] = [
            extraction.extract_node(node, daemon_requests[get_name(node)]) for node in self._list_objects("Node", "")
        ]
        files[DEVICES_FILE] = list(self._devices.extract_objects(with_work))
        files[UNMODELLED_FILE] = [
            api_object for group in UNMODELLED_KINDS for api_object in self._read_unmodelled(group)
        ]
        header["admissionPlugins"] = _infer_plugins(server_version, files["nodes.yaml"])
        header["unreadKinds"] = self._snapshot.unread_kinds
        if GROUP_BY_SETUP_KIND["TrainingRuntime"] in self._versions:
            self._snapshot.warnings.append(
                "TrainingRuntimes and ClusterTrainingRuntimes are not copied, since they hold images and commands. "
                "Put those that your TrainJobs name in a file of their own in the snapshot's directory."
            )
        return self._snapshot

    def _list_kinds(self, api_version: str) -> set[str]:
        return {resource["kind"] for resource in self._api.request_json("GET", f"/apis/{api_version}")["resources"]}

    def _read_unmodelled(self, group: str) -> Iterator[Object]:
        for api_object in self._list_served(group, UNMODELLED_KINDS[group]):
            yield extraction.extract_unmodelled(api_object, UNMODELLED_KINDS[group][api_object["kind"]])

    def _list_served(self, group: str, kinds: Iterable[str]) -> Iterator[Object]:
        """Read each kind in the first version of `group` that serves it, which may not be the preferred one."""
        remaining_kinds = list(kinds)
        for version in self._groups.get(group, {}).get("versions", ()):
            api_version, served_kinds = version["groupVersion"], set()
            with self._tolerate_unreadable(*remaining_kinds):
                served_kinds = self._list_kinds(api_version)
            for kind in [kind for kind in remaining_kinds if kind in served_kinds]:
                remaining_kinds.remove(kind)
                with self._tolerate_unreadable(kind):
                    yield from list(self._list_pages(Resource(api_version, kind, pluralize_kind(kind))))

    @contextmanager
    def _tolerate_unreadable(self, *kinds: str) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            if unread_kinds := [kind for kind in kinds if kind not in self._snapshot.unread_kinds]:
                self._snapshot.unread_kinds += unread_kinds
                self._snapshot.warnings.append(
                    f"Could not list {', '.join(unread_kinds)} (HTTP {error.status}). If the cluster has such objects, "
                    "its answers may differ from the snapshot's."
                )

    def _extract_objects(self, *kinds: str) -> list[Object]:
        api_objects = (
            api_object for kind in kinds for api_object in self._list_objects(kind, GROUP_BY_SETUP_KIND[kind])
        )
        return [extraction.extract_object(api_object) for api_object in api_objects if not _is_built_in(api_object)]

    def _list_objects(self, kind: str, group: str, namespace: str | None = None, **query: str) -> Iterator[Object]:
        version = self._versions[group]
        if group == KUEUE_GROUP and kind not in self._served_kueue_kinds:
            # Until they reached beta, these kinds were served only in v1alpha1.
            version = f"{KUEUE_GROUP}/v1alpha1"
        try:
            yield from self._list_pages(Resource(version, kind, pluralize_kind(kind)), namespace, **query)
        except ApiError as error:
            if error.status != 404 or not version.endswith("alpha1"):
                raise

    def _list_pages(self, resource: Resource, namespace: str | None = None, **query: str) -> Iterator[Object]:
        for item in iterate_objects(self._api, resource, namespace, **query):
            if self._is_included(api_object := {**item, "apiVersion": resource.api_version, "kind": resource.kind}):
                yield api_object

    def _read_pods(self, workloads: list[Object] | None) -> tuple[dict[str, Any], list[Object]]:
        """Return the requests of daemon pods by node name and, unless `workloads` is None, all other running work."""
        daemon_requests: dict[str, Any] = defaultdict(Counter)
        work_by_key = {
            _get_namespaced_name(workload): _build_running_work(
                workload, workload=extraction.extract_workload(workload)
            )
            for workload in workloads or ()
        }
        key_by_owner_uid = {
            owner["uid"]: _get_namespaced_name(workload)
            for workload in workloads or ()
            for owner in _list_owner_references(workload)
        }
        unqueued_work, budgets = [], self._list_budgets() if workloads is not None else {}

        def add_pod(work: Object, pod: Object) -> Object:
            work["pods"].append(self._extract_pod(pod))
            for budget in budgets.get(pod["metadata"]["namespace"], ()):
                if "selector" in budget["spec"] and matches_selector(budget["spec"]["selector"], get_labels(pod)):
                    work["disruptionBudget"] = get_name(budget)
            return work

        for pod in self._list_objects("Pod", "", fieldSelector=ACTIVE_POD_SELECTOR):
            self._devices.record_pod(pod)
            is_bound = bool(pod["spec"].get("nodeName"))
            # A static pod's owner is its node.
            if is_bound and any(owner["kind"] in ("DaemonSet", "Node") for owner in _list_owner_references(pod)):
                daemon_requests[pod["spec"]["nodeName"]].update({**compute_pod_requests(pod), "pods": extraction.ONE})
            elif workloads is not None:
                annotated_key = pod["metadata"]["namespace"], get_annotations(pod).get(f"{KUEUE_GROUP}/workload", "")
                candidate_keys = [
                    annotated_key,
                    *(
                        key_by_owner_uid.get(uid)
                        for uid in (get_uid(pod), *(owner["uid"] for owner in _list_owner_references(pod)))
                    ),
                ]
                if workload_key := next((key for key in candidate_keys if key in work_by_key), None):
                    work = work_by_key[workload_key]
                    if is_bound:
                        add_pod(work, pod)
                    elif (get_condition(pod, "PodScheduled") or {}).get("reason") == "Unschedulable":
                        work["unschedulablePods"] = work.get("unschedulablePods", 0) + 1
                elif is_bound:
                    unqueued_work.append(add_pod(_build_running_work(pod), pod))
        return daemon_requests, [*work_by_key.values(), *unqueued_work]

    def _list_budgets(self) -> dict[str, list[Object]]:
        """Return the PodDisruptionBudgets by namespace."""
        budgets = defaultdict(list)
        with self._tolerate_unreadable(POD_DISRUPTION_BUDGET.kind):
            for budget in self._list_pages(POD_DISRUPTION_BUDGET):
                budgets[budget["metadata"]["namespace"]].append(budget)
        return budgets

    def _extract_pod(self, pod: Object) -> Object:
        """Extract `pod`, with a generated PriorityClass if its own no longer yields its priority.

        A pod keeps its priority when its class is replaced or deleted, or a default class is added. The API server
        derives the priority of a new pod from its class.
        """
        extracted, classes = extraction.extract_pod(pod), self._priority_classes
        class_name, priority = extracted.get("priorityClassName", ""), pod["spec"].get("priority", 0)
        if class_name:
            is_current = class_name.startswith("system-") or classes.get(class_name, {}).get("value") == priority
        else:
            default_priorities = (
                priority_class["value"] for priority_class in classes.values() if priority_class.get("globalDefault")
            )
            is_current = min(default_priorities, default=0) == priority
        if not is_current:
            name = extracted["priorityClassName"] = f"rackproof-priority-{priority}"
            type_fields = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
            classes[name] = {**type_fields, "metadata": {"name": name}, "value": priority}
        return self._devices.add_claims(pod, extracted)

    def _read_configuration(self, header: Object) -> list[Object]:
        settings = configuration.KueueSettings()
        try:
            for config_map in self._list_objects("ConfigMap", "", fieldSelector="metadata.name=kueue-manager-config"):
                deployments = list(self._list_objects("Deployment", "apps", config_map["metadata"]["namespace"]))
                for api_object in (config_map, *deployments):
                    source = Path(f"{api_object['kind']} {get_name(api_object)}")
                    if (
                        object_settings := configuration.parse_kueue_settings(Document(api_object, source, None))
                    ) is not None:
                        settings = settings.apply_overrides(object_settings)
                        header["versions"] |= _get_kueue_version(api_object)
                break
            failure_reason = "" if settings.configuration else "No ConfigMap named kueue-manager-config holds it."
        except ApiError as error:
            if error.status != 403:
                raise
            failure_reason = error.detail
        except Mistake as input_error:
            failure_reason = str(input_error)
        if failure_reason:
            self._snapshot.unread_kinds.append("Configuration")
            self._snapshot.warnings.append(
                f"Kueue's configuration was not read in full, so add it by hand. {failure_reason}"
            )
        return settings.to_objects()


def _infer_plugins(server_version: str, nodes: list[Object]) -> list[str]:
    label_keys = " ".join({key for node in nodes for key in get_labels(node)})
    evidence = ((server_version, PLUGINS_BY_VERSION), (label_keys, PLUGINS_BY_NODE_LABEL))
    return sorted(
        {name for text, table in evidence for marker, names in table.items() if marker in text for name in names}
    )


def _build_running_work(api_object: Object, **fields: object) -> Object:
    metadata = {"name": get_name(api_object), "namespace": api_object["metadata"]["namespace"]}
    return {"apiVersion": f"{RACKPROOF_GROUP}/v1", "kind": RUNNING_WORK, "metadata": metadata, "pods": [], **fields}


def _build_pending_work(workload: Object) -> Object:
    """`queuedAt` is the time by which Kueue orders `workload` among those of its priority."""
    eviction = get_condition(workload, "Evicted") or {}
    is_requeued = eviction.get("status") == "True" and eviction["reason"] in ("AdmissionCheck", "PodsReadyTimeout")
    return {
        "apiVersion": f"{RACKPROOF_GROUP}/v1",
        "kind": PENDING_WORK,
        "metadata": {"name": get_name(workload), "namespace": workload["metadata"]["namespace"]},
        "queuedAt": eviction["lastTransitionTime"] if is_requeued else workload["metadata"]["creationTimestamp"],
        "workload": extraction.extract_pending_workload(workload),
    }


def _is_pending(workload: Object) -> bool:
    """Return whether `workload`, which is not running, is in a queue. Kueue creates a variant from its parent."""
    is_variant = any(owner["kind"] == "Workload" for owner in _list_owner_references(workload))
    is_on_hold = (get_condition(workload, "QuotaReserved") or {}).get("reason") == "OnHold"
    is_inactive = not workload["spec"].get("active", True) or is_condition_true(workload, "Finished")
    return not (is_variant or is_on_hold or is_inactive or _is_built_in(workload))


def _is_running(workload: Object) -> bool:
    return is_condition_true(workload, "QuotaReserved") and not (
        is_condition_true(workload, "Finished") or is_condition_true(workload, "Evicted")
    )


def _is_built_in(api_object: Object) -> bool:
    """Return whether `api_object` is a system PriorityClass, or belongs to the cycle probe of a running scenario."""
    is_cycle_probe = get_name(api_object) == f"{get_labels(api_object).get(SCENARIO_LABEL)}{CYCLE_PROBE_SUFFIX}"
    return is_cycle_probe or (api_object["kind"] == "PriorityClass" and get_name(api_object).startswith("system-"))


def _get_namespaced_name(api_object: Object) -> tuple[str, str]:
    return api_object["metadata"]["namespace"], get_name(api_object)


def _list_owner_references(api_object: Object) -> list[Object]:
    return list(api_object["metadata"].get("ownerReferences", ()))


def _get_kueue_version(api_object: Object) -> dict[str, str]:
    containers = api_object["spec"]["template"]["spec"]["containers"] if api_object["kind"] == "Deployment" else []
    release = containers and _parse_version(containers[0]["image"].rpartition("/")[2].partition(":")[2])
    return {"kueue": release} if release else {}


def _parse_version(text: str) -> str:
    return match[1] if (match := re.match(r"v?([0-9]+\.[0-9]+\.[0-9]+)", text)) else ""
