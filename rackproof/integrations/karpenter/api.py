"""API resources and keys involved in a drain, and Karpenter's eviction order."""

from rackproof.kube.objects import has_terminated
from rackproof.kube.resources import Object, Resource

NODE_CLAIM = Resource("karpenter.sh/v1", "NodeClaim", "nodeclaims", namespaced=False)
NODE_CLASS = Resource("karpenter.kwok.sh/v1alpha1", "KWOKNodeClass", "kwoknodeclasses", namespaced=False)
NODE_POOL = Resource("karpenter.sh/v1", "NodePool", "nodepools", namespaced=False)

DAEMON_SET = Resource("apps/v1", "DaemonSet", "daemonsets")
DEPLOYMENT = Resource("apps/v1", "Deployment", "deployments")
PRIORITY_CLASS = Resource("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", namespaced=False)
REPLICA_SET = Resource("apps/v1", "ReplicaSet", "replicasets")

DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
INITIALIZED = "karpenter.sh/initialized"
POOL_LABEL = "karpenter.sh/nodepool"
DISRUPTED_TAINT = "karpenter.sh/disrupted"
ZONE = "topology.kubernetes.io/zone"
INSTANCE_SIZE_LABELS = {"cpu": "karpenter.kwok.sh/instance-cpu", "memory": "karpenter.kwok.sh/instance-memory"}
INSTANCE_ATTRIBUTES = {
    "architecture": ("kubernetes.io/arch", ("amd64", "arm64")),
    "capacity": ("karpenter.sh/capacity-type", ("spot", "on-demand")),
}
"""Maps a table column to its node label and the label's allowed values."""
CRITICAL_PRIORITY_CLASSES = {"node-critical": "system-node-critical", "cluster-critical": "system-cluster-critical"}


def is_retiring(node: Object) -> bool:
    return any(taint["key"] == DISRUPTED_TAINT for taint in node["spec"].get("taints") or ())


def is_awaited_by_drain(pod: Object) -> bool:
    """Return whether a drain must wait for `pod` to leave the node."""
    tolerated_keys = (toleration.get("key", DISRUPTED_TAINT) for toleration in pod["spec"].get("tolerations", ()))
    return not has_terminated(pod) and DISRUPTED_TAINT not in tolerated_keys


def get_drain_group(pod: Object) -> tuple[bool, bool]:
    """Return the eviction sort key: non-critical pods, non-critical daemons, critical pods, critical daemons."""
    owner_kinds = (owner["kind"] for owner in pod["metadata"].get("ownerReferences", ()))
    return pod["spec"].get("priorityClassName") in CRITICAL_PRIORITY_CLASSES.values(), DAEMON_SET.kind in owner_kinds
