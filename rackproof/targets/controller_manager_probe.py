"""Detect a slow kube-controller-manager, so that a timeout that it causes is not reported as a failed assertion."""

from contextlib import closing

from rackproof.kube.api import Api
from rackproof.kube.journal import Journal
from rackproof.kube.objects import get_name
from rackproof.kube.resources import Object, Resource

POD_OWNERS = [
    Resource("apps/v1", kind, f"{kind.lower()}s") for kind in ("DaemonSet", "Deployment", "ReplicaSet", "StatefulSet")
]
PROBE_RESOURCE = Resource("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets")
"""Without a selector it matches no pod, and no scheduler or webhook reads it."""
PROBE_NAMESPACE = "kube-system"


def is_controller_manager_slow(api: Api, selector: str, timeout_seconds: float) -> bool:
    """Return whether a pod owner that `selector` matches is unreconciled, or a probe is after `timeout_seconds`."""
    owners = (owner for resource in POD_OWNERS for owner in api.items(resource, labelSelector=selector))
    if not all(map(_is_reconciled, owners)):
        return True
    with closing(Journal(api, timeout_seconds)) as journal:
        journal.start_watch(PROBE_RESOURCE, PROBE_NAMESPACE)
        name = get_name(api.create(PROBE_RESOURCE, {"metadata": {"generateName": "rackproof-"}}, PROBE_NAMESPACE))
        try:
            return not journal.try_wait_until(
                lambda: (probe := journal.find_object(PROBE_RESOURCE, name)) and _is_reconciled(probe)
            )
        finally:
            api.delete(PROBE_RESOURCE, name, PROBE_NAMESPACE)


def _is_reconciled(api_object: Object) -> bool:
    return bool(api_object["status"].get("observedGeneration", 0) >= api_object["metadata"]["generation"])
