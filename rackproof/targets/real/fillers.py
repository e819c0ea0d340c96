"""Filler pods, which consume the resources of a leased node beyond those of its node spec."""

from collections.abc import Collection, Mapping
from contextlib import closing
from decimal import Decimal
from typing import NamedTuple

from rackproof.errors import InfrastructureError
from rackproof.kube.api import Api, map_concurrently
from rackproof.kube.devices import CLAIM_TEMPLATE
from rackproof.kube.journal import Journal
from rackproof.kube.objects import HOSTNAME_LABEL, SCENARIO_LABEL, get_condition
from rackproof.kube.resources import NAMESPACE, POD, Object
from rackproof.targets.profile import Profile
from rackproof.targets.real.cluster_info import KUEUE_GROUP, ClusterInfo
from rackproof.targets.real.kueue_integrations import QUEUE_LABEL, would_kueue_suspend
from rackproof.targets.real.leases import get_scenario_object_name
from rackproof.targets.real.pods import build_real_pod_spec

DEFAULTED_RESOURCES = ("cpu", "memory", "ephemeral-storage")
"""A LimitRange may add requests for these."""
UNLIMITED_QUOTA = "1P"


class FillerClaims(NamedTuple):
    specs: dict[str, Object]
    """The claim spec of each template that a filler pod names."""
    resources: Collection[str]
    """The resources under which Kueue counts the claims."""


def get_filler_id(scenario_id: str) -> str:
    """Return the scenario label of the fillers' queue, which the scenario's own selector must not match."""
    return f"{scenario_id}-filler"


def build_filler_spec(
    profile: Profile, hostname: str, surplus: Mapping[str, Decimal], devices: Collection[str]
) -> Object:
    requests = {name: f"{amount:f}" for name, amount in surplus.items()}
    limits = {name: amount for name, amount in requests.items() if name in devices}
    spec = build_real_pod_spec(profile)
    spec["containers"][0]["resources"] = {"requests": requests, "limits": limits}
    return {**spec, "nodeSelector": {HOSTNAME_LABEL: hostname}, "tolerations": [{"operator": "Exists"}]}


def start_filler_pods(
    api: Api,
    profile: Profile,
    cluster_info: ClusterInfo,
    labels: dict[str, str],
    specs: list[Object],
    claims: FillerClaims,
) -> None:
    """Create a pod for each of `specs` in a new namespace, and wait until all are running."""
    namespace = get_scenario_object_name(get_filler_id(labels[SCENARIO_LABEL]))
    api.create(NAMESPACE, {"metadata": {"name": namespace, "labels": {**profile.namespace_labels, **labels}}})
    for name, claim_spec in claims.specs.items():
        api.create(
            CLAIM_TEMPLATE, {"metadata": {"name": name, "labels": labels}, "spec": {"spec": claim_spec}}, namespace
        )
    pods: list[Object] = [
        {"metadata": {"name": f"filler-{index}", "labels": dict(labels)}, "spec": spec}
        for index, spec in enumerate(specs)
    ]
    # With `manageJobsWithoutQueueName`, Kueue gates every pod until a queue admits it.
    if "kueue" in cluster_info.versions and would_kueue_suspend(api, POD.build_path(namespace), pods[0]):
        requested = {name for spec in specs for name in spec["containers"][0]["resources"]["requests"]}
        _create_queue(
            api, cluster_info, labels, namespace, sorted({*requested, *claims.resources, *DEFAULTED_RESOURCES})
        )
        for pod in pods:
            pod["metadata"]["labels"][QUEUE_LABEL] = namespace
    with closing(Journal(api, profile.patience)) as journal:
        journal.start_watch(POD, namespace)
        map_concurrently(lambda pod: api.create(POD, pod, namespace), pods)

        def list_unstarted_pods() -> list[Object]:
            return [pod for pod in journal.list_objects(POD) if pod["status"].get("phase") != "Running"]

        if not journal.try_wait_until(
            lambda: len(journal.list_objects(POD)) == len(pods) and not list_unstarted_pods()
        ):
            reason = next(map(_get_pending_message, list_unstarted_pods()), "")
            raise InfrastructureError(f"A filler pod, which consumes a node's surplus, did not start. {reason}")


def _create_queue(
    api: Api, cluster_info: ClusterInfo, labels: dict[str, str], namespace: str, resource_names: list[str]
) -> None:
    """Create a flavor and queues, all named after `namespace`, that admit only the pods in it."""
    metadata = {"name": namespace, "labels": {**labels, SCENARIO_LABEL: get_filler_id(labels[SCENARIO_LABEL])}}
    flavor = {
        "name": namespace,
        "resources": [{"name": name, "nominalQuota": UNLIMITED_QUOTA} for name in resource_names],
    }
    specs_by_plural = {
        "resourceflavors": {},
        "clusterqueues": {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "resourceGroups": [{"coveredResources": resource_names, "flavors": [flavor]}],
        },
        "localqueues": {"clusterQueue": namespace},
    }
    for plural, spec in specs_by_plural.items():
        api.create(cluster_info.resources[f"{plural}.{KUEUE_GROUP}"], {"metadata": metadata, "spec": spec}, namespace)


def _get_pending_message(pod: Object) -> str:
    states = [
        container_status["state"].get("waiting", {}) for container_status in pod["status"].get("containerStatuses", ())
    ]
    statuses = [*states, get_condition(pod, "PodScheduled") or {}, pod["status"]]
    return next((status["message"] for status in statuses if status.get("message")), "")
