"""Delete the objects that one scenario created and revert its node changes, for both cleanup and sweep."""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress

from rackproof.errors import InfrastructureError
from rackproof.kube.api import FIELD_MANAGER, Api, ForbiddenError
from rackproof.kube.journal import Journal
from rackproof.kube.objects import SCENARIO_LABEL, get_name, get_uid
from rackproof.kube.resources import LEASE, NAMESPACE, NODE, POD, Object, Resource
from rackproof.targets.profile import Profile
from rackproof.targets.real.cluster_info import INDICATOR_RESOURCES, KUEUE_GROUP, ClusterInfo
from rackproof.targets.real.fillers import get_filler_id
from rackproof.targets.real.leases import get_lock_path
from rackproof.targets.real.node_changes import DELETED_NODE_KEY, parse_undo_record, restore_node
from rackproof.targets.real.node_leasing import index_node_leases, release_nodes

JOB_RESOURCES = (
    *("jobs.batch", "deployments.apps", "statefulsets.apps", "rayjobs.ray.io", "rayservices.ray.io"),
    *(f"{prefix}jobs.kubeflow.org" for prefix in ("jax", "paddle", "tf", "xgboost")),
    *(resource_name for component, resource_name in INDICATOR_RESOURCES.items() if component != "kueue"),
)
CLUSTER_SCOPED_RESOURCES = (
    *(f"{plural}.{KUEUE_GROUP}" for plural in ("clusterqueues", "cohorts", "resourceflavors", "topologies")),
    f"workloadpriorityclasses.{KUEUE_GROUP}",
    *("queues.scheduling.run.ai", "topologies.kai.scheduler", "queues.scheduling.volcano.sh"),
    "priorityclasses.scheduling.k8s.io",
)
"""In deletion order: each resource precedes those that it references."""


def is_labeled_by_rackproof(api_object: Object) -> bool:
    """Return False if `managedFields` shows that another client set the scenario label, as on a kubectl copy."""
    managers = {
        entry.get("manager")
        for entry in api_object["metadata"].get("managedFields") or ()
        if f"f:{SCENARIO_LABEL}" in entry.get("fieldsV1", {}).get("f:metadata", {}).get("f:labels", ())
    }
    return not managers or FIELD_MANAGER in managers


class ScenarioResources:
    """One scenario's objects. Only those that Rackproof labeled, or whose namespace it labeled, are deleted."""

    def __init__(
        self,
        api: Api,
        profile: Profile,
        cluster_info: ClusterInfo,
        scenario_id: str,
        created_resources: Iterable[Resource] = (),
    ) -> None:
        self._api, self._profile, self._cluster_info, self._scenario_id = api, profile, cluster_info, scenario_id
        self._selector = f"{SCENARIO_LABEL} in ({scenario_id},{get_filler_id(scenario_id)})"
        self._kinds = [
            cluster_info.resources[name] for name in CLUSTER_SCOPED_RESOURCES if name in cluster_info.resources
        ]
        known_plurals = {resource.plural for resource in (*self._kinds, NAMESPACE, NODE)}
        self._kinds += [
            resource
            for resource in created_resources
            if not resource.namespaced and resource.plural not in known_plurals
        ]

    def __iter__(self) -> Iterator[str]:
        for resource in (NAMESPACE, *self._kinds):
            yield from (f"{resource.kind} {get_name(api_object)}" for api_object in self._list_labeled(resource))
        for node_name, lease in self._list_node_leases().items():
            changed = ", ".join(
                "it was removed" if key == DELETED_NODE_KEY else key for key in parse_undo_record(lease)
            )
            yield f"the Lease of the node {node_name}" + (f", and the changes to revert: {changed}" if changed else "")

    def remove_all(self) -> None:
        api, workloads = self._api, self._cluster_info.get_kueue_resource("workloads")
        namespaces = self._list_labeled(NAMESPACE)
        namespaced_resources = [POD, *filter(None, [workloads])]
        try:
            for namespace in namespaces:
                self._delete_namespace(namespace, namespaced_resources)
        finally:
            for lease in self._list_node_leases().values():
                restore_node(api, lease)
        for namespace in namespaces:
            for resource in namespaced_resources:
                self._wait_until_deleted(resource, api.items(resource, get_name(namespace)), get_name(namespace))
        release_nodes(api, self._profile.lease_namespace, self._scenario_id)
        for resource in self._kinds:
            if api_objects := self._list_labeled(resource):
                for api_object in api_objects:
                    api.delete_object(resource, api_object)
                # List again: a kind with no finalizer is gone by now, and the user may not be allowed to watch it.
                self._wait_until_deleted(resource, self._list_labeled(resource))
        self._wait_until_deleted(NAMESPACE, self._list_labeled(NAMESPACE))
        for lease in self._list_leases():
            api.delete_object(LEASE, lease)
        get_lock_path(self._scenario_id).unlink(missing_ok=True)

    def _delete_namespace(self, namespace: Object, namespaced_resources: list[Resource]) -> None:
        """Delete `namespace` and then its contents, which Kubernetes would start to delete only 5 s later.

        Controllers cannot recreate objects in a terminating namespace.
        """
        self._api.delete_object(NAMESPACE, namespace)
        for resource in (
            *(self._cluster_info.resources[name] for name in JOB_RESOURCES if name in self._cluster_info.resources),
            *namespaced_resources,
        ):
            # If the user may not delete this kind, the scenario created none, or they are deleted with the namespace.
            with suppress(ForbiddenError):
                self._api.delete(resource, None, get_name(namespace))

    def _list_labeled(self, resource: Resource) -> list[Object]:
        try:
            return list(filter(is_labeled_by_rackproof, self._api.items(resource, labelSelector=self._selector)))
        except ForbiddenError:
            if resource != NAMESPACE:
                return []
            raise

    def _list_node_leases(self) -> dict[str, Object]:
        return index_node_leases(self._list_leases())

    def _list_leases(self) -> list[Object]:
        leases = self._api.items(LEASE, self._profile.lease_namespace, labelSelector=self._selector)
        return list(filter(is_labeled_by_rackproof, leases))

    def _wait_until_deleted(self, resource: Resource, api_objects: list[Object], namespace: str | None = None) -> None:
        if not (uids := set(map(get_uid, api_objects))):
            return
        with closing(Journal(self._api, self._profile.patience)) as journal:
            journal.start_watch(resource, namespace, None if namespace else self._selector)
            journal.wait_for_sync(resource)

            def list_remaining() -> list[Object]:
                return [api_object for api_object in journal.list_objects(resource) if get_uid(api_object) in uids]

            if not journal.try_wait_until(lambda: not list_remaining()):
                stuck = [
                    f"{resource.kind} {get_name(api_object)}: {_describe_deletion_blockers(api_object)}"
                    for api_object in list_remaining()
                ]
                raise InfrastructureError(
                    "\n  ".join(["A deletion is stuck. Run `rackproof sweep` once it is freed.", *stuck])
                )


def _describe_deletion_blockers(api_object: Object) -> str:
    conditions = api_object.get("status", {}).get("conditions", ())
    reasons = [
        *(f"held by the finalizer {name}" for name in api_object["metadata"].get("finalizers", ())),
        *(
            condition["message"]
            for condition in conditions
            if condition["type"].startswith("Namespace") and condition["status"] == "True"
        ),
    ]
    if not reasons and (node := api_object.get("spec", {}).get("nodeName")):
        return f"the node {node} has not reported that it stopped"
    return "; ".join(reasons) or "no reason is given"
