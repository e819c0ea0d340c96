"""Read a pod's resource requests and resize status, in the format of any Kubernetes version."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from decimal import Decimal

from rackproof.kube.objects import get_condition, parse_resource_quantity
from rackproof.kube.resources import Object

RESIZABLE_RESOURCES = ("cpu", "memory")
PENDING, IN_PROGRESS = "PodResizePending", "PodResizeInProgress"
DEFERRED, INFEASIBLE = "Deferred", "Infeasible"


def sum_resources(resource_lists: Iterable[Mapping[str, str | Decimal]]) -> dict[str, Decimal]:
    sums: dict[str, Decimal] = defaultdict(Decimal)
    for resource_list in resource_lists:
        for resource, text in resource_list.items():
            sums[resource] += parse_resource_quantity(str(text).strip())
    return dict(sums)


def compute_pod_requests(pod: Object, prefer_status: bool = False) -> dict[str, Decimal]:
    """Return the effective requests, as the scheduler computes them.

    A sidecar runs concurrently with all later containers. Other init containers run sequentially.
    If `prefer_status`, use the requests that the kubelet has applied, which lag behind the spec during a resize.
    """
    spec = _apply_status_requests(pod) if prefer_status else pod["spec"]
    sidecars: list[Object] = []
    phases = []
    for container in spec.get("initContainers", ()):
        phases.append(_sum_requests([*sidecars, container]))
        if container.get("restartPolicy") == "Always":
            sidecars.append(container)
    phases.append(_sum_requests([*sidecars, *spec["containers"]]))
    peak = {
        resource: max(requests.get(resource, Decimal()) for requests in phases)
        for phase in phases
        for resource in phase
    }
    return sum_resources([{**peak, **_sum_requests([spec])}, spec.get("overhead", {})])


def get_desired_requests(pod: Object) -> dict[str, Decimal]:
    return _sum_requests(pod["spec"]["containers"])


def get_actual_requests(pod: Object) -> dict[str, Decimal] | None:
    """Return the requests in the container statuses, or None if the kubelet does not report them."""
    statuses = pod["status"].get("containerStatuses")
    return _sum_requests(statuses) if statuses and all("resources" in status for status in statuses) else None


def get_resize_status(pod: Object) -> Object:
    """Return the `reason` that a resize is incomplete and, from Kubernetes 1.33, a `message`. It may be empty."""
    if pending := get_condition(pod, PENDING):
        return pending
    if in_progress := get_condition(pod, IN_PROGRESS):
        return {**in_progress, "reason": "InProgress"}
    return {"reason": pod["status"]["resize"]} if pod["status"].get("resize") else {}


def _apply_status_requests(pod: Object) -> Object:
    """Return the spec of `pod`, with each container's requests overridden by those in its status."""
    spec, status = dict(pod["spec"]), pod.get("status", {})
    statuses = [*status.get("containerStatuses", ()), *status.get("initContainerStatuses", ())]
    applied_requests = {entry["name"]: _get_requests(entry) for entry in statuses}
    for key in ("containers", "initContainers"):
        spec[key] = [
            {
                **container,
                "resources": {"requests": _get_requests(container) | applied_requests.get(container["name"], {})},
            }
            for container in spec.get(key, ())
        ]
    return spec


def _get_requests(container: Object) -> dict[str, str]:
    return (container.get("resources") or {}).get("requests") or {}


def _sum_requests(containers: list[Object]) -> dict[str, Decimal]:
    return sum_resources(map(_get_requests, containers))
