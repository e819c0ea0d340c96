"""Extract the fields that scheduling reads. They are allowlisted, so no other field reaches a snapshot."""

import json
from collections.abc import Iterable
from decimal import Decimal

from rackproof.files.node_dumps import DAEMON_REQUESTS_ANNOTATION
from rackproof.files.openshift import PROJECT_NODE_SELECTOR
from rackproof.files.ownership import annotate_field_owners
from rackproof.kube.objects import HOSTNAME_LABEL, SCENARIO_LABEL, get_annotations, get_condition, get_labels
from rackproof.kube.pod_resources import compute_pod_requests
from rackproof.kube.resources import Object

BODY_FIELDS_BY_KIND = {
    "Namespace": (),
    "PriorityClass": ("value", "globalDefault", "preemptionPolicy"),
    "RuntimeClass": ("handler", "overhead", "scheduling"),
    "WorkloadPriorityClass": ("value",),
}
POD_SPEC_FIELDS = (
    *("affinity", "nodeSelector", "overhead", "priorityClassName", "resourceClaims", "resources"),
    *("runtimeClassName", "tolerations", "topologySpreadConstraints"),
)
WORKLOAD_SPEC_FIELDS = ("priority", "priorityClassName", "priorityClassRef", "priorityClassSource", "queueName")
RETAINED_CONDITION_TYPES = ("QuotaReserved", "Admitted", "PodsReady")
ADMISSION_PLUGIN_ANNOTATION_PREFIXES = ("scheduler.alpha.kubernetes.io/", PROJECT_NODE_SELECTOR)
WORKLOAD_ANNOTATIONS = ("kueue.x-k8s.io/priority-boost", "kueue.x-k8s.io/admission-gated-by")
TOPOLOGY_REQUEST_PREFIX = "kueue.x-k8s.io/podset-"
ONE = Decimal(1)

type ResourceQuantities = dict[str, Decimal]


def extract_object(api_object: Object) -> Object:
    metadata = _select_keys(api_object["metadata"], ("name", "namespace", "labels"))
    if api_object["kind"] == "Namespace" and (
        annotations := _filter_annotations(api_object, ADMISSION_PLUGIN_ANNOTATION_PREFIXES)
    ):
        metadata["annotations"] = annotations
    body = _select_keys(api_object, BODY_FIELDS_BY_KIND.get(api_object["kind"], ("spec",)))
    if api_object["kind"] == "PersistentVolumeClaim":
        body["spec"] = _select_keys(api_object["spec"], ("accessModes", "resources"))
    if api_object["kind"] == "AdmissionCheck":
        status = (get_condition(api_object, "Active") or {}).get("status", "Unknown")
        body["status"] = {"conditions": [{"type": "Active", "status": status}]}
    if api_object["kind"] == "ResourceQuota":
        body["status"] = _select_keys(api_object.get("status", {}), ("used",))
    if api_object["kind"] == "ResourceFlavor" and "nodeLabels" in api_object.get("spec", {}):
        body["spec"] = {**api_object["spec"], "nodeLabels": _rename_scenario_label(api_object["spec"]["nodeLabels"])}
    return annotate_field_owners(
        {"apiVersion": api_object["apiVersion"], "kind": api_object["kind"], "metadata": metadata, **body}, api_object
    )


def extract_unmodelled(api_object: Object, spec_fields: Iterable[str]) -> Object:
    """Return only the fields that show whether `api_object` could change a result. The lab never loads it."""
    metadata = _select_keys(api_object["metadata"], ("name", "namespace"))
    spec = _select_keys(api_object.get("spec", {}), spec_fields)
    return {
        **_select_keys(api_object, ("apiVersion", "kind")),
        "metadata": metadata,
        **({"spec": spec} if spec else {}),
    }


def extract_node(node: Object, daemon_requests: ResourceQuantities) -> Object:
    addresses = {
        address["address"] for address in node["status"].get("addresses", ()) if address["type"].endswith("IP")
    }
    labels = {key: value for key, value in get_labels(node).items() if key == HOSTNAME_LABEL or value not in addresses}
    metadata = {"name": node["metadata"]["name"], "labels": _rename_scenario_label(labels)}
    if daemon_requests:
        metadata["annotations"] = {DAEMON_REQUESTS_ANNOTATION: json.dumps(format_quantities(daemon_requests))}
    conditions = [_select_keys(entry, ("type", "status")) for entry in node["status"].get("conditions", ())]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": metadata,
        "spec": _select_keys(node["spec"], ("taints", "unschedulable")),
        "status": {"allocatable": {"pods": "0", **node["status"].get("allocatable", {})}, "conditions": conditions},
    }


def extract_pending_workload(workload: Object) -> Object:
    annotations = _filter_annotations(workload, WORKLOAD_ANNOTATIONS)
    pod_sets = [
        {**pod_set, "template": _extract_template(pod_set["template"])} for pod_set in workload["spec"]["podSets"]
    ]
    return {
        "apiVersion": workload["apiVersion"],
        **({"annotations": annotations} if annotations else {}),
        "spec": {**_select_keys(workload["spec"], WORKLOAD_SPEC_FIELDS), "podSets": pod_sets},
    }


def extract_workload(workload: Object) -> Object:
    status, empty_message = workload["status"], {"message": ""}
    return {
        **extract_pending_workload(workload),
        "status": {
            **_select_keys(status, ("admission", "reclaimablePods")),
            "admissionChecks": [
                _select_keys(check, ("name", "state", "lastTransitionTime")) | empty_message
                for check in status.get("admissionChecks", ())
            ],
            "conditions": [
                _select_keys(entry, ("type", "status", "reason", "lastTransitionTime")) | empty_message
                for entry in status["conditions"]
                if entry["type"] in RETAINED_CONDITION_TYPES
            ],
        },
    }


def extract_pod(pod: Object) -> Object:
    """Extract the scheduling fields of `pod`.

    Kueue identifies the pods that it has assigned by their topology request, and counts those through their Workload.
    """
    host_ports = {
        (port["hostPort"], port.get("protocol")): _select_keys(port, ("containerPort", "hostPort", "protocol"))
        for container in pod["spec"]["containers"]
        for port in container.get("ports", ())
        if port.get("hostPort")
    }
    return {
        **_select_keys(pod["spec"], ("nodeName", "priorityClassName", "resourceClaims")),
        **({"ports": list(host_ports.values())} if host_ports else {}),
        "requests": format_quantities(compute_pod_requests(pod)),
        "tolerations": [
            toleration
            for toleration in pod["spec"].get("tolerations", ())
            if toleration.get("effect") in (None, "NoExecute")
        ],
        "annotations": _filter_annotations(pod, TOPOLOGY_REQUEST_PREFIX),
    }


def format_quantities(quantities: ResourceQuantities) -> dict[str, str]:
    return {resource: f"{amount.normalize():f}" for resource, amount in sorted(quantities.items())}


def _extract_template(template: Object) -> Object:
    spec = _select_keys(template["spec"], POD_SPEC_FIELDS)
    for key in ("initContainers", "containers"):
        if key in template["spec"]:
            spec[key] = [
                _select_keys(container, ("name", "resources", "restartPolicy")) for container in template["spec"][key]
            ]
    return {"spec": spec}


def _rename_scenario_label(labels: dict[str, str]) -> dict[str, str]:
    """Rename SCENARIO_LABEL, by which a scenario's flavors select its nodes: the loading scenario sets it again."""
    return {f"{key}-at-source" if key == SCENARIO_LABEL else key: value for key, value in labels.items()}


def _select_keys(source: Object, keys: Iterable[str]) -> Object:
    return {key: source[key] for key in keys if key in source}


def _filter_annotations(api_object: Object, prefix: str | tuple[str, ...]) -> dict[str, str]:
    return {key: value for key, value in get_annotations(api_object).items() if key.startswith(prefix)}
