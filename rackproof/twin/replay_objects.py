"""Build the Workloads and pods that stand for a snapshot's work, whose jobs are not copied."""

import re
import secrets
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import replace

from rackproof.files.device_snapshot import POD_CLAIMS_KEY
from rackproof.files.documents import Document
from rackproof.files.extraction import POD_SPEC_FIELDS
from rackproof.kube.objects import format_current_time
from rackproof.kube.resources import Object, Resource
from rackproof.schedulers.kueue import api as kueue

REPLAY_NAMESPACE = "kube-system"
"""Kueue's webhooks ignore pods in this namespace, so no pod is queued a second time."""
IDENTITY_KEY = "rackproof.test/identity"
TOPOLOGY_REQUEST_ANNOTATIONS = {kueue.qualify_key("podset-unconstrained-topology"): "true"}
"""Kueue counts a pod with a topology request only through its Workload, and any other on its node."""
CONTAINER_FIELDS = ("name", "ports", "resources", "restartPolicy")


def get_job_name(workload_name: str) -> str:
    """Kueue names a job's Workload KIND-JOB-HASH. Any other name is returned unchanged."""
    match = re.fullmatch(r"[a-z]+-(.+)-[0-9a-f]{5}", workload_name)
    return match[1] if match else workload_name


def get_workload_resource(workload: Object) -> Resource:
    return replace(kueue.WORKLOAD, api_version=workload["apiVersion"])


def build_workload(name: str, workload: Object, **spec_overrides: object) -> Object:
    """Build an API object from `workload`, which has the fields that a snapshot keeps."""
    metadata = {"name": name, "annotations": workload.get("annotations", {})}
    return {"metadata": metadata, "spec": _fill_missing_requests(workload["spec"]) | spec_overrides}


def build_distinct_workload(name: str, workload: Object, **spec_overrides: object) -> Object:
    """Build a Workload that is equivalent to no other. Kueue sets no status on one that equals an inadmissible one."""
    body = build_workload(name, workload, **spec_overrides)
    pod_spec = body["spec"]["podSets"][0]["template"]["spec"]
    identity = {"key": IDENTITY_KEY, "value": secrets.token_hex(8)}
    pod_spec["tolerations"] = [*pod_spec.get("tolerations", ()), identity]
    return body


def build_pods_ready_condition() -> Object:
    fields = {"type": "PodsReady", "status": "True", "reason": "Started", "message": ""}
    return fields | {"lastTransitionTime": format_current_time()}


def build_bound_pod(document: Document, pod: Object, nodes: Mapping[str, Object], image: str) -> Object:
    """Build the API object for `pod`, one of the pods of the RunningWork `document`."""
    container = {"name": "main", "image": image, "resources": _build_container_resources(pod)}
    spec: Object = {key: pod[key] for key in ("nodeName", "priorityClassName") if key in pod}
    spec["containers"] = [container | {"ports": pod.get("ports", [])}]
    spec["tolerations"] = _list_tolerations(document, pod, nodes)
    if claims := pod.get(POD_CLAIMS_KEY):
        spec["resourceClaims"] = [
            {"name": f"claim-{index}", "resourceClaimName": claim["name"]} for index, claim in enumerate(claims)
        ]
    return {"metadata": {"generateName": "running-", "annotations": pod.get("annotations", {})}, "spec": spec}


def build_assigned_pods(workload: Object, flavor_specs: Mapping[str, Object], image: str) -> Iterator[Object]:
    """Yield the unbound pods that the job of the admitted `workload` would create, with Kueue's constraints."""
    pod_sets = {pod_set["name"]: pod_set for pod_set in workload["spec"]["podSets"]}
    for assignment in kueue.list_assignments(workload):
        pod_set = pod_sets[assignment["name"]]
        pod = build_unbound_pod(pod_set["template"], image)
        for flavor in sorted(set(assignment.get("flavors", {}).values())):
            pod["spec"]["nodeSelector"] |= flavor_specs.get(flavor, {}).get("nodeLabels", {})
            pod["spec"]["tolerations"] += flavor_specs.get(flavor, {}).get("tolerations", ())
        level_keys, counts_by_domain = kueue.get_assigned_domains(assignment)
        if level_keys:
            pod["metadata"]["annotations"] = TOPOLOGY_REQUEST_ANNOTATIONS
        for domain, count in (counts_by_domain or {(): assignment.get("count", pod_set["count"])}).items():
            node_selector = pod["spec"]["nodeSelector"] | dict(zip(level_keys, domain, strict=True))
            yield from [pod | {"spec": pod["spec"] | {"nodeSelector": node_selector}}] * count


def build_unbound_pod(template: Object, image: str) -> Object:
    """Build a pod with only the scheduling fields of `template`."""
    source_spec = template["spec"]
    spec: Object = {"nodeSelector": {}, "tolerations": []}
    # The API server derives the overhead from the RuntimeClass.
    spec |= {key: deepcopy(source_spec[key]) for key in POD_SPEC_FIELDS if key in source_spec and key != "overhead"}
    for key in {"initContainers", "containers"} & source_spec.keys():
        spec[key] = [
            {"image": image, **{field: container[field] for field in CONTAINER_FIELDS if field in container}}
            for container in source_spec[key]
        ]
    labels = (template.get("metadata") or {}).get("labels") or {}
    own_labels = {key: value for key, value in labels.items() if not key.startswith(kueue.GROUP)}
    return {"metadata": {"generateName": "admitted-", "labels": own_labels}, "spec": spec}


def _fill_missing_requests(spec: Object) -> Object:
    """Copy limits to missing requests: Kueue 0.17 crashes if a new queue finds an assigned Workload with only limits.

    If there are extended resources, copy only those, since a LimitRange may define default requests for the others.
    """
    spec = deepcopy(spec)
    for pod_set in spec["podSets"]:
        for container in pod_set["template"]["spec"]["containers"]:
            resources = container.get("resources", {})
            if (limits := resources.get("limits")) and not resources.get("requests"):
                resources["requests"] = {name: amount for name, amount in limits.items() if "/" in name} or limits
    return spec


def _list_tolerations(document: Document, pod: Object, nodes: Mapping[str, Object]) -> list[Object]:
    """List the pod's own tolerations, and one for each taint of its node, under which it was running."""
    pod_sets = document.body.get("workload", {}).get("spec", {}).get("podSets", ())
    # Format 1 has tolerations only in a Workload's templates, so a pod gets those that all templates share.
    template_tolerations = [pod_set["template"]["spec"].get("tolerations", []) for pod_set in pod_sets] or [[]]
    shared_tolerations = [
        toleration
        for toleration in template_tolerations[0]
        if all(toleration in tolerations for tolerations in template_tolerations)
    ]
    taints = nodes.get(pod.get("nodeName", ""), {}).get("spec", {}).get("taints", ())
    return [
        *({"key": taint["key"], "operator": "Exists"} for taint in taints),
        *pod.get("tolerations", shared_tolerations),
    ]


def _build_container_resources(pod: Object) -> Object:
    return {"requests": pod.get("requests", {}), "limits": pod.get("requests", {})}
