"""Detect queues whose work a ClusterQueue's `namespaceSelector` always rejects."""

from collections.abc import Callable, Mapping

from rackproof.kube.objects import matches_selector
from rackproof.kube.resources import Object


def get_selector_message(
    queue: Object, cluster_queues: Mapping[str, Object], get_namespace_labels: Callable[[str], Mapping[str, str]]
) -> str:
    """Return the reason that `queue`, a ClusterQueue or a LocalQueue, admits nothing, or ""."""
    if not (namespace := queue["metadata"].get("namespace")):
        if queue["spec"].get("namespaceSelector") is None:
            return "it has no namespaceSelector, so it admits nothing. `namespaceSelector: {}` selects all namespaces"
        return ""
    name = queue.get("spec", {}).get("clusterQueue")
    selector = cluster_queues.get(name, {}).get("spec", {}).get("namespaceSelector")
    if selector and not matches_selector(selector, get_namespace_labels(namespace)):
        return f'the namespaceSelector of the ClusterQueue "{name}" does not match the namespace "{namespace}"'
    return ""
