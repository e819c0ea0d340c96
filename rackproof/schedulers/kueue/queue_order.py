"""The order of pending Workloads in a StrictFIFO ClusterQueue.

Kueue compares LocalQueue usage (under admission fair sharing), then priority, then a timestamp, then the UID. It keeps
usage in memory and publishes it only once per sampling interval. In between, the order of two LocalQueues is inferred
from the Workloads that Kueue has evaluated, since a StrictFIFO queue evaluates only its head.
"""

import math
from datetime import datetime, timedelta

from rackproof.kube.journal import Journal
from rackproof.kube.objects import (
    get_annotations,
    get_condition,
    get_name,
    get_resource_version,
    get_uid,
    is_condition_true,
    parse_resource_quantity,
)
from rackproof.kube.resources import Object
from rackproof.matchers.views import PendingReason
from rackproof.scenario.story import Story
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.pending_messages import FLAVOR_ASSIGNMENT_PREFIX
from rackproof.schedulers.kueue.reasons import parse_pending_reason

type LocalQueueKey = tuple[str, str]
"""A namespace and a name."""

BEFORE, EQUAL, AFTER = -1, 0, 1
TIMESTAMP_RESOLUTION = timedelta(seconds=1)


class QueueOrder:
    """Compares the Workloads of one ClusterQueue, using the journal's current state."""

    def __init__(self, story: Story, cluster_queue: Object) -> None:
        self._journal = story.stage.journal
        self._settings = story.plan.requirements.settings.get("kueue", {})
        self._gates = self._settings.get("featureGates", {})
        self._local_queues = {
            (queue["metadata"]["namespace"], get_name(queue)): queue
            for queue in self._journal.list_objects(kueue.LOCAL_QUEUE)
            if queue["spec"].get("clusterQueue") == get_name(cluster_queue)
        }
        self._is_usage_based = (
            "admissionFairSharing" in self._settings
            and self._gates.get("AdmissionFairSharing", True)
            and cluster_queue["spec"].get("admissionScope", {}).get("admissionMode") == "UsageBasedAdmissionFairSharing"
        )
        self._usage_orders: dict[object, list[int]] = {}
        self.workloads = [
            workload
            for workload in self._journal.list_objects(kueue.WORKLOAD)
            if (local_queue := self._local_queues.get(get_local_queue_key(workload)))
            and is_queued(workload, local_queue)
        ]

    def is_head(self, workload: Object) -> bool:
        """Return whether `workload` is known to precede every other queued Workload, once the cluster is stable."""
        for other in self.workloads:
            positions = self.compare(workload, other, is_stable=True)
            if not positions or AFTER in positions or (EQUAL in positions and get_uid(workload) > get_uid(other)):
                return False
        return True

    def compare(self, first: Object, second: Object, is_stable: bool) -> set[int]:
        """Return the possible positions of `first` relative to `second`. EQUAL means that UIDs decide.

        `is_stable` states that Kueue has had time to evaluate the current head.
        """
        queues = get_local_queue_key(first), get_local_queue_key(second)
        base_order = _compare(self._get_sort_key(first), self._get_sort_key(second))
        if not self._is_usage_based or queues[0] == queues[1]:
            return {base_order}
        if (queues, is_stable) not in self._usage_orders:
            self._usage_orders[queues, is_stable] = self._compare_usage(queues, is_stable)
        return {order or base_order for order in self._usage_orders[queues, is_stable]}

    def _compare_usage(self, queues: tuple[LocalQueueKey, LocalQueueKey], is_stable: bool) -> list[int]:
        (first_min, first_max), (second_min, second_max) = map(self._get_usage_bounds, queues)
        orders = list(range(_compare(first_min, second_max), _compare(first_max, second_min) + 1))
        if is_stable and len(orders) > 1:
            return [order for order in orders if self._is_consistent_with_evaluations(queues, order)]
        return orders

    def _get_sort_key(self, workload: Object) -> tuple[int, datetime]:
        priority = workload["spec"].get("priority", 0)
        if self._gates.get("PriorityBoost"):
            priority += int(get_annotations(workload).get(kueue.qualify_key("priority-boost")) or 0)
        return -priority, self._get_timestamp(workload)

    def _get_timestamp(self, workload: Object) -> datetime:
        strategy = (self._settings.get("waitForPodsReady") or {}).get("requeuingStrategy") or {}
        reasons = (
            {"AdmissionCheck"} if strategy.get("timestamp") == "Creation" else {"AdmissionCheck", "PodsReadyTimeout"}
        )
        evicted, preempted = (
            get_condition(workload, condition_type) or {} for condition_type in ("Evicted", "Preempted")
        )
        if evicted.get("status") == "True" and evicted["reason"] in reasons:
            return datetime.fromisoformat(evicted["lastTransitionTime"])
        is_reclaimed = preempted.get("status") == "True" and preempted["reason"] == "InCohortReclaimWhileBorrowing"
        if is_reclaimed and not self._gates.get("PrioritySortingWithinCohort", True):
            return datetime.fromisoformat(preempted["lastTransitionTime"]) + timedelta(milliseconds=1)
        return datetime.fromisoformat(workload["metadata"]["creationTimestamp"])

    def _get_usage_bounds(self, key: LocalQueueKey) -> tuple[float, float]:
        """Return the bounds of a LocalQueue's weighted usage. They are equal if its published usage is current."""
        queue = self._local_queues[key]
        weight = float(parse_resource_quantity(queue["spec"].get("fairSharing", {}).get("weight", 1)))
        if not weight:
            return math.inf, math.inf
        sample = _get_usage_sample(queue)
        for workload in self._list_reservations(key):
            admitted = get_condition(workload, "Admitted")
            if not sample.get("lastUpdate") or not admitted or admitted["status"] != "True":
                return 0, math.inf
            sample_time, admission_time = map(
                datetime.fromisoformat, (sample["lastUpdate"], admitted["lastTransitionTime"])
            )
            if sample_time <= admission_time + TIMESTAMP_RESOLUTION:
                return 0, math.inf
        resource_weights = self._settings["admissionFairSharing"].get("resourceWeights") or {}
        consumed = sorted((sample.get("consumedResources") or {}).items())
        usage = (
            sum(resource_weights.get(name, 1) * float(parse_resource_quantity(value)) for name, value in consumed)
            / weight
        )
        return usage, usage

    def _list_reservations(self, key: LocalQueueKey) -> list[Object]:
        """List the last version with a quota reservation of each Workload in the LocalQueue `key`."""
        history = (change.object for change in self._journal.list_changes(kueue.WORKLOAD))
        workloads = (workload for workload in history if get_local_queue_key(workload) == key)
        return list(
            {get_uid(workload): workload for workload in workloads if kueue.has_quota_reservation(workload)}.values()
        )

    def _is_consistent_with_evaluations(self, queues: tuple[LocalQueueKey, LocalQueueKey], usage_order: int) -> bool:
        """Return whether Kueue's observed evaluations are consistent with `usage_order` between `queues`."""
        ranks = {queues[0]: usage_order, queues[1]: EQUAL}
        candidates = [workload for workload in self.workloads if get_local_queue_key(workload) in queues]

        def get_head(workloads: list[Object]) -> Object:
            return min(workloads, key=lambda w: (ranks[get_local_queue_key(w)], self._get_sort_key(w), get_uid(w)))

        evaluated = list(filter(kueue.get_pending_message, self.workloads))
        evaluated_candidates = list(filter(kueue.get_pending_message, candidates))
        # The head has been evaluated, so it is one of the candidates unless another LocalQueue could have it.
        if (
            evaluated
            and len(evaluated) == len(evaluated_candidates)
            and not kueue.get_pending_message(get_head(candidates))
        ):
            return False
        # The Workload that was evaluated last preceded those evaluated earlier, which holds until usage changes.
        versions = {get_uid(w): version for w in evaluated_candidates if (version := self._find_evaluation_version(w))}
        ordered = [workload for workload in evaluated_candidates if get_uid(workload) in versions]
        if not ordered or max(versions.values()) < max(map(self._find_usage_version, queues)):
            return True
        return versions[get_uid(get_head(ordered))] == max(versions.values())

    def _find_evaluation_version(self, workload: Object) -> int | None:
        """Return the resourceVersion that introduced the pending message, or None if the spec has changed since."""
        if not kueue.get_pending_message(workload).startswith(FLAVOR_ASSIGNMENT_PREFIX):
            return None
        version = None
        for change in reversed(self._journal.list_changes(kueue.WORKLOAD)):
            if change.uid == get_uid(workload):
                if kueue.get_pending_message(change.object) != kueue.get_pending_message(workload):
                    break
                if self._get_sort_key(change.object) != self._get_sort_key(workload):
                    return None
                version = get_resource_version(change.object)
        return version

    def _find_usage_version(self, key: LocalQueueKey) -> int:
        """Return the resourceVersion of the last reservation, admission, sample or spec change in a LocalQueue."""
        states: dict[str, object] = {}
        version = 0
        for change in self._journal.list_changes(kueue.WORKLOAD):
            if get_local_queue_key(workload := change.object) == key and kueue.has_quota_reservation(workload):
                state = get_condition(workload, "QuotaReserved"), is_condition_true(workload, "Admitted")
                if states.get(change.uid) != state:
                    states[change.uid], version = state, get_resource_version(workload)
        for change in self._journal.list_changes(kueue.LOCAL_QUEUE):
            if change.uid == get_uid(self._local_queues[key]):
                queue_state = change.object["spec"], _get_usage_sample(change.object).get("consumedResources")
                if states.get(change.uid) != queue_state:
                    states[change.uid], version = queue_state, max(version, get_resource_version(change.object))
        return version


def get_local_queue_key(workload: Object) -> LocalQueueKey:
    return workload["metadata"]["namespace"], workload["spec"].get("queueName", "")


def find_local_queue(journal: Journal, workload: Object) -> Object | None:
    key, queues = get_local_queue_key(workload), journal.list_objects(kueue.LOCAL_QUEUE)
    return next((queue for queue in queues if (queue["metadata"]["namespace"], get_name(queue)) == key), None)


def is_stopped(queue: Object | None) -> bool:
    """Return whether a LocalQueue or ClusterQueue is missing (None) or has a stopPolicy."""
    return not queue or queue["spec"].get("stopPolicy", "None") != "None"


def is_queued(workload: Object, local_queue: Object | None = None) -> bool:
    """Return whether `workload` competes for the head of its ClusterQueue.

    A message about a stopped or missing LocalQueue is stale if `local_queue` is open.
    """
    is_excluded = (
        not workload["spec"].get("active", True)
        or (get_condition(workload, "Requeued") or {}).get("status") == "False"
        or (get_condition(workload, "QuotaReserved") or {}).get("reason") in ("AdmissionGated", "OnHold")
        or (kueue.get_pending_message(workload).startswith("LocalQueue ") and is_stopped(local_queue))
        or parse_pending_reason(kueue.get_pending_message(workload)) is PendingReason.NAMESPACE_MISMATCH
    )
    return not (is_excluded or is_condition_true(workload, "QuotaReserved") or is_condition_true(workload, "Finished"))


def _get_usage_sample(local_queue: Object) -> Object:
    return local_queue.get("status", {}).get("fairSharing", {}).get("admissionFairSharingStatus") or {}


def _compare[T: (float, tuple[int, datetime])](first: T, second: T) -> int:
    return (first > second) - (first < second)
