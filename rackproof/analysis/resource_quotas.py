"""Check the pods of a job against the ResourceQuotas of its namespace. The pods of a trial are in another namespace."""

from collections.abc import Sequence
from decimal import Decimal

from rackproof.analysis.jobs import PendingJob
from rackproof.analysis.trial_lab import TrialLab
from rackproof.formatting import format_resource_amount
from rackproof.kube.pod_resources import compute_pod_requests, sum_resources
from rackproof.kube.resources import Object


def find_exceeded_resource_quota(lab: TrialLab, job: PendingJob, pods: Sequence[Object]) -> str:
    """Return the reason that the API server would reject some of `pods`, or ""."""
    cluster = lab.cluster
    defaults = cluster.get_container_defaults(job.namespace)
    usage = sum_resources(
        cluster.devices.add_requested_devices(compute_pod_usage(pod["spec"], defaults), pod["spec"], job.namespace)
        for pod in pods
    )
    for name, amount in usage.items():
        if amount > (limit := cluster.get_namespace_limit(job.namespace, name, subtracts_usage=True)):
            remainder = format_resource_amount(name.removeprefix("limits."), limit, lab.story.profile.gpu)
            suffix = " in limits" if name.startswith("limits.") else ""
            return f'a ResourceQuota of the namespace "{job.namespace}" allows only {remainder} more{suffix}'
    return ""


def compute_pod_usage(pod_spec: Object, defaults: Object) -> dict[str, Decimal]:
    """Return a pod's requests, its limits as `limits.NAME`, and 1 of `pods`. `defaults` are those of a container."""

    def sum_field(field: str) -> dict[str, Decimal]:
        def apply_defaults(container: Object) -> Object:
            resources = container.get("resources") or {}
            amounts = defaults[field] | resources.get("limits", {}) | resources.get(field, {})
            return container | {"resources": {"requests": amounts}}

        spec: Object = {
            key: list(map(apply_defaults, pod_spec.get(key, ()))) for key in ("initContainers", "containers")
        }
        spec["resources"] = {"requests": pod_spec.get("resources", {}).get(field)}
        return compute_pod_requests({"spec": spec})

    # A ResourceQuota does not count the limits of extended resources.
    limits = {f"limits.{name}": amount for name, amount in sum_field("limits").items() if "/" not in name}
    return sum_field("requests") | limits | {"pods": Decimal(1)}
