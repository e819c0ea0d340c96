"""Emulate the kubelet's handling of pod resizes, which KWOK lacks. It is the only decision that the lab makes."""

import threading
from collections.abc import Sequence
from decimal import Decimal

from packaging.version import Version

from rackproof.errors import InfrastructureError, Unsupported
from rackproof.kube import pod_resources
from rackproof.kube.api import Api, ConflictError, NotFoundError
from rackproof.kube.journal import Journal
from rackproof.kube.objects import format_current_time, get_name, get_uid, has_terminated, is_deleting
from rackproof.kube.resources import NODE, POD, Object

RESIZE_CONDITIONS = (pod_resources.PENDING, pod_resources.IN_PROGRESS)


def compute_status_patches(
    pod: Object, node: Object, colocated_pods: Sequence[Object], kubernetes_version: Version
) -> list[Object]:
    """Return, in order, the status patches that a kubelet would now apply to the running `pod`."""
    if pod_resources.get_actual_requests(pod) is None:
        return [_build_applied_status(pod, kubernetes_version)]
    resize_status = pod_resources.get_resize_status(pod)
    if all(status["resources"] == container["resources"] for container, status in _pair_container_statuses(pod)):
        return [_build_resize_status(pod, kubernetes_version, None)] if resize_status else []
    if shortage := _find_shortage(pod, node, colocated_pods):
        reason, message = shortage
        is_reported = resize_status.get("reason") == reason and resize_status.get("message", message) == message
        return [] if is_reported else [_build_resize_status(pod, kubernetes_version, reason, message)]
    accepted_statuses = [
        {**status, **_build_allocation(container, kubernetes_version)}
        for container, status in _pair_container_statuses(pod)
    ]
    return [
        {**_build_resize_status(pod, kubernetes_version, "InProgress"), "containerStatuses": accepted_statuses},
        _build_applied_status(pod, kubernetes_version),
    ]


def _find_shortage(pod: Object, node: Object, colocated_pods: Sequence[Object]) -> tuple[str, str] | None:
    allocatable, requested = (
        pod_resources.sum_resources([node["status"]["allocatable"]]),
        pod_resources.get_desired_requests(pod),
    )
    used_sizes = [
        pod_resources.get_actual_requests(other_pod) or pod_resources.get_desired_requests(other_pod)
        for other_pod in colocated_pods
    ]
    for reason, other_sizes in ((pod_resources.INFEASIBLE, []), (pod_resources.DEFERRED, used_sizes)):
        for resource in pod_resources.RESIZABLE_RESOURCES:
            free = allocatable.get(resource, Decimal()) - sum(size.get(resource, 0) for size in other_sizes)
            if resource in requested and requested[resource] > free:
                requested_text = ", ".join(f"{name} {amount:f}" for name, amount in requested.items())
                return reason, f"Not enough {resource}: the pod asks for {requested_text}, and can have {free:f}"
    return None


def _build_applied_status(pod: Object, kubernetes_version: Version) -> Object:
    statuses = [
        {
            **status,
            **_build_allocation(container, kubernetes_version),
            **_build_restart_status(container, status),
            "resources": container["resources"],
        }
        for container, status in _pair_container_statuses(pod)
    ]
    return {**_build_resize_status(pod, kubernetes_version, None), "containerStatuses": statuses}


def _build_allocation(container: Object, kubernetes_version: Version) -> Object:
    """Build `allocatedResources`, which only Kubernetes 1.32 puts behind an additional feature gate."""
    return {} if kubernetes_version.minor == 32 else {"allocatedResources": container["resources"].get("requests", {})}


def _build_restart_status(container: Object, status: Object) -> Object:
    after: Object = container["resources"]
    before: Object = status.get("resources", after)
    if not any(
        before.get(field, {}).get(policy["resourceName"]) != after.get(field, {}).get(policy["resourceName"])
        for policy in container.get("resizePolicy", ())
        if policy["restartPolicy"] == "RestartContainer"
        for field in ("requests", "limits")
    ):
        return {}
    return {"restartCount": status["restartCount"] + 1, "state": {"running": {"startedAt": format_current_time()}}}


def _build_resize_status(pod: Object, kubernetes_version: Version, reason: str | None, message: str = "") -> Object:
    """Build the resize status: a field until 1.32, conditions from 1.33, and `observedGeneration` from 1.34."""
    if kubernetes_version.minor < 33:
        return {"resize": reason}
    generation = {"observedGeneration": pod["metadata"]["generation"]} if kubernetes_version.minor >= 34 else {}
    conditions = [condition for condition in pod["status"]["conditions"] if condition["type"] not in RESIZE_CONDITIONS]
    if reason:
        condition_fields = (
            {"type": pod_resources.PENDING, "reason": reason, "message": message}
            if message
            else {"type": pod_resources.IN_PROGRESS}
        )
        conditions.append(
            {**condition_fields, "status": "True", "lastTransitionTime": format_current_time(), **generation}
        )
    return {"conditions": conditions, **generation}


def _pair_container_statuses(pod: Object) -> list[tuple[Object, Object]]:
    statuses = {status["name"]: status for status in pod["status"]["containerStatuses"]}
    return [(container, statuses[container["name"]]) for container in pod["spec"]["containers"]]


class ResizeEmulator:
    """Reconciles the resize status of one scenario's pods whenever they or other pods on their nodes change."""

    def __init__(self, api: Api, journal: Journal, kubernetes_version: str) -> None:
        self._api, self._journal, self._kubernetes_version = api, journal, Version(kubernetes_version)
        self.paused_nodes: set[str] = set()
        """Names of the nodes on which resize handling is paused."""
        self._applied_statuses: dict[str, Object] = {}
        """Last container statuses by pod UID. Like a kubelet, restore them if another writer clears them."""
        self._lock, self._stopped = threading.Lock(), False
        threading.Thread(target=self._run_reconcile_loop, daemon=True).start()

    def wait_for_sync(self) -> None:
        """Apply every pending status patch, and block until the journal has observed them."""
        with self._lock:
            while not self._stopped and (pending_update := self._find_pending_update()):
                self._apply_patches(*pending_update)

    def stop(self) -> None:
        with self._lock:
            self._stopped = True

    def _run_reconcile_loop(self) -> None:
        try:
            while not self._stopped:
                self._journal.try_wait_until(lambda: self._stopped or self._find_pending_update())
                self.wait_for_sync()
        except Unsupported:
            pass  # The next step that calls `wait_for_sync` raises it too.
        except Exception as error:
            self._journal.set_failure(
                error
                if isinstance(error, InfrastructureError)
                else InfrastructureError(f"The emulated kubelet failed: {error!r}")
            )

    def _find_pending_update(self) -> tuple[Object, list[Object]] | None:
        nodes = {get_name(node): node for node in self._journal.list_objects(NODE)}
        pods = [
            pod
            for pod in self._journal.list_objects(POD)
            if pod["spec"].get("nodeName") in nodes and not has_terminated(pod)
        ]
        for pod in pods:
            node_name = pod["spec"]["nodeName"]
            is_paused = node_name in self.paused_nodes and pod_resources.get_actual_requests(pod) is not None
            if (
                pod["status"]["phase"] == "Running"
                and pod_resources.get_desired_requests(pod)
                and not is_deleting(pod)
                and not is_paused
            ):
                if pod_resources.get_actual_requests(pod) is None and get_uid(pod) in self._applied_statuses:
                    return pod, [self._applied_statuses[get_uid(pod)]]
                colocated_pods = [
                    other_pod
                    for other_pod in pods
                    if other_pod is not pod and other_pod["spec"]["nodeName"] == node_name
                ]
                if status_patches := compute_status_patches(
                    pod, nodes[node_name], colocated_pods, self._kubernetes_version
                ):
                    return pod, status_patches
        return None

    def _apply_patches(self, pod: Object, status_patches: list[Object]) -> None:
        try:
            for status in status_patches:
                patch = {"metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]}, "status": status}
                pod = self._api.patch(POD, get_name(pod), patch, pod["metadata"]["namespace"], "status")
        except NotFoundError, ConflictError:
            return self._journal.wait_for_sync(POD)
        if pod_resources.get_actual_requests(pod) is None:
            raise Unsupported("This API server drops a pod's actual size: InPlacePodVerticalScaling is off.")
        self._applied_statuses[get_uid(pod)] = {"containerStatuses": pod["status"]["containerStatuses"]}
        return self._journal.wait_for_write(POD, pod)
