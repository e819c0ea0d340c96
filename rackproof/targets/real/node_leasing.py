"""Lease all of a scenario's nodes together, waiting while other scenarios lease nodes that it needs."""

from contextlib import closing

from rackproof.errors import InfrastructureError, Unsupported
from rackproof.kube.api import Api, ConflictError
from rackproof.kube.journal import Journal
from rackproof.kube.objects import SCENARIO_LABEL, get_annotations, get_uid
from rackproof.kube.resources import LEASE, Object
from rackproof.requirements import ClusterOperation, Requirements
from rackproof.targets.profile import Profile
from rackproof.targets.real.candidates import CandidateNode, CandidateSet, Inventory
from rackproof.targets.real.cluster_info import ClusterInfo
from rackproof.targets.real.leases import LEASED_NODE_ANNOTATION, LivenessChecker, get_node_lease_name, get_scenario_id
from rackproof.targets.real.matching import NodeMatcher


def index_node_leases(leases: list[Object]) -> dict[str, Object]:
    """Return the node Leases among `leases`, keyed by node name."""
    return {
        get_annotations(lease)[LEASED_NODE_ANNOTATION]: lease
        for lease in leases
        if LEASED_NODE_ANNOTATION in get_annotations(lease)
    }


def select_nodes(
    matcher: NodeMatcher, pool: CandidateSet, requirements: Requirements, cluster_info: ClusterInfo
) -> list[CandidateNode]:
    """Select the `candidates` that match the node specs, or raise Unsupported with what is missing."""
    if (chosen := matcher.find_nodes(pool.free)) is None:
        raise Unsupported(f"{matcher.describe_mismatch(pool.free)} {pool}")
    selects_all_nodes = len(chosen) == len(pool.free) + len(pool.exclusion_reasons)
    if (
        ClusterOperation.USE_TOPOLOGY in requirements.operations
        and not cluster_info.is_placement_affinity_aware
        and not selects_all_nodes
    ):
        raise Unsupported(
            "Before 0.13.10 and 0.14.5, Kueue places work with no regard to node affinity, so a scenario must take "
            f"every offered node, and this one takes {len(chosen)}. {pool} If Kueue is newer, say so: -D kueue=0.14.5"
        )
    return chosen


class NodeLeaser:
    def __init__(self, api: Api, profile: Profile, cluster_info: ClusterInfo, labels: dict[str, str]) -> None:
        self._api, self._profile, self._cluster_info, self._labels = api, profile, cluster_info, labels
        self._namespace, self._liveness = profile.lease_namespace, LivenessChecker()

    def acquire_nodes(self, matcher: NodeMatcher, requirements: Requirements) -> list[CandidateNode]:
        while True:
            previous_leases = self._list_node_leases()
            candidates = Inventory(self._api, self._profile, self._cluster_info).list_candidates(requirements)
            current_leases = self._list_node_leases()
            candidates = CandidateSet(
                [candidate for candidate in candidates.free if candidate.name not in current_leases],
                {**candidates.exclusion_reasons, **dict.fromkeys(current_leases, "is held by another scenario")},
            )
            # A node released since the first list may have been read with the other scenario's changes.
            if not set(map(get_uid, previous_leases.values())) <= set(map(get_uid, current_leases.values())):
                continue
            try:
                selected = select_nodes(matcher, candidates, requirements, self._cluster_info)
            except Unsupported:
                if not current_leases:
                    raise
                self._wait_for_release(current_leases)
                continue
            if self._try_acquire(selected):
                return selected

    def _list_node_leases(self) -> dict[str, Object]:
        return index_node_leases(self._api.items(LEASE, self._namespace, labelSelector=SCENARIO_LABEL))

    def _try_acquire(self, candidates: list[CandidateNode]) -> bool:
        """Create the Leases in node name order, so that one of two competing scenarios acquires all of them."""
        for node_name in sorted(candidate.name for candidate in candidates):
            metadata = {
                "name": get_node_lease_name(node_name),
                "labels": self._labels,
                "annotations": {LEASED_NODE_ANNOTATION: node_name},
            }
            try:
                self._api.create(LEASE, {"metadata": metadata}, self._namespace)
            except ConflictError:
                release_nodes(self._api, self._namespace, self._labels[SCENARIO_LABEL])
                return False
        return True

    def _wait_for_release(self, current_leases: dict[str, Object]) -> None:
        lease_uids, holders = (
            set(map(get_uid, current_leases.values())),
            set(map(get_scenario_id, current_leases.values())),
        )
        with closing(Journal(self._api, self._profile.patience)) as journal:
            journal.start_watch(LEASE, self._namespace, SCENARIO_LABEL)
            journal.wait_for_sync(LEASE)

            def is_any_released() -> bool:
                return not lease_uids <= set(map(get_uid, journal.list_objects(LEASE)))

            def are_all_holders_dead() -> bool:
                return {self._liveness.is_alive(holder, journal.list_objects(LEASE)) for holder in holders} == {False}

            while not journal.try_wait_until(lambda: is_any_released() or are_all_holders_dead()):
                pass
        if lease_uids <= set(map(get_uid, self._list_node_leases().values())):
            raise InfrastructureError(
                "Nodes that it may need are held by a scenario that has died or was kept. "
                "Run `rackproof sweep` with the same -D options."
            )


def release_nodes(api: Api, namespace: str, scenario_id: str) -> None:
    for lease in index_node_leases(
        api.items(LEASE, namespace, labelSelector=f"{SCENARIO_LABEL}={scenario_id}")
    ).values():
        api.delete_object(LEASE, lease)
