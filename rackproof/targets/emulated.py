"""Nodes that exist only as API objects. KWOK runs their pods, and this module emulates the rest of the kubelet."""

from collections.abc import Sequence
from contextlib import suppress

from rackproof.kube.api import STRATEGIC_PATCH, Api, NotFoundError, map_concurrently
from rackproof.kube.journal import Journal
from rackproof.kube.objects import HOSTNAME_LABEL, SCENARIO_LABEL, format_current_time, get_name, has_terminated
from rackproof.kube.resources import NODE, POD, Object
from rackproof.targets.base import NodeProvider, NodeSpec
from rackproof.targets.emulated_resize import ResizeEmulator

DEFAULT_ALLOCATABLE = {"cpu": "8", "memory": "32Gi", "pods": "110"}
DEFAULT_LABELS = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
SIGKILL_EXIT_CODE = 137


class EmulatedNodeProvider(NodeProvider):
    def __init__(self, api: Api, labels: dict[str, str], image: str) -> None:
        self._api, self._labels, self._image = api, labels, image

    def provide_nodes(self, node_specs: Sequence[NodeSpec]) -> list[Object]:
        return map_concurrently(self._create_node, node_specs)

    def get_flavor_labels(self) -> dict[str, str]:
        return {SCENARIO_LABEL: self._labels[SCENARIO_LABEL]}

    def build_pod_spec(self) -> Object:
        return {"nodeSelector": self.get_flavor_labels(), "containers": [{"name": "main", "image": self._image}]}

    def patch_node(self, node: Object, changes: Object) -> Object:
        return self._api.patch(NODE, get_name(node), changes)

    def set_ready(self, node: Object, ready: bool) -> Object:
        status = {"status": {"conditions": [_build_ready_condition(ready)]}}
        return self._api.patch(NODE, get_name(node), status, subresource="status", patch_type=STRATEGIC_PATCH)

    def delete_nodes(self, nodes: Sequence[Object]) -> None:
        map_concurrently(lambda node: self._api.delete(NODE, get_name(node)), nodes)

    def delete_orphaned_pods(self, pods: Sequence[Object]) -> None:
        for pod in pods:
            if not has_terminated(pod):
                self._terminate_pod(pod, "Failed", SIGKILL_EXIT_CODE)
            self._api.delete(POD, get_name(pod), pod["metadata"]["namespace"], gracePeriodSeconds="0")

    def complete_pods(self, pods: Sequence[Object]) -> None:
        map_concurrently(lambda pod: self._terminate_pod(pod, "Succeeded", 0), pods)

    def emulate_resizes(self, journal: Journal, kubernetes_version: str) -> ResizeEmulator:
        return ResizeEmulator(self._api, journal, kubernetes_version)

    def _create_node(self, node_spec: NodeSpec) -> Object:
        allocatable = {**DEFAULT_ALLOCATABLE, **node_spec.allocatable}
        labels = {
            **DEFAULT_LABELS,
            HOSTNAME_LABEL: node_spec.name,
            **node_spec.topology_values,
            **node_spec.labels,
            **self._labels,
        }
        # A kubelet sets these labels too. Otherwise the node controller adds them, with two more calls per node.
        labels |= {f"beta.{key}": labels[key] for key in DEFAULT_LABELS}
        node = {
            "metadata": {"name": node_spec.name, "labels": labels},
            "spec": {"taints": node_spec.taints},
            "status": {
                "capacity": allocatable,
                "allocatable": allocatable,
                "conditions": [_build_ready_condition(True)],
            },
        }
        # Rackproof generates every field, so there is no user typo to detect.
        return self._api.create(NODE, node, fieldValidation="Ignore")

    def _terminate_pod(self, pod: Object, phase: str, exit_code: int) -> None:
        terminated_state = {"terminated": {"exitCode": exit_code, "finishedAt": format_current_time()}}
        status = {
            "phase": phase,
            "conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": format_current_time()}],
            "containerStatuses": [
                {**container, "ready": False, "started": False, "state": terminated_state}
                for container in pod["status"].get("containerStatuses", ())
            ],
        }
        with suppress(NotFoundError):
            self._api.patch(
                POD, get_name(pod), {"status": status}, pod["metadata"]["namespace"], "status", STRATEGIC_PATCH
            )


def _build_ready_condition(ready: bool) -> Object:
    return {
        "type": "Ready",
        "status": str(ready),
        "reason": "KubeletReady" if ready else "KubeletNotReady",
        "lastHeartbeatTime": format_current_time(),
        "lastTransitionTime": format_current_time(),
    }
