"""Test the order of Workloads in a StrictFIFO ClusterQueue, from a recorded history."""

from types import SimpleNamespace

import pytest

from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.queue_order import AFTER, BEFORE, EQUAL, QueueOrder, is_queued

CLUSTER_QUEUE = {
    "metadata": {"name": "pool"},
    "spec": {"admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"}},
}
FAIR_SHARING = {"admissionFairSharing": {"usageSamplingInterval": "5m"}}


def format_time(second):
    return f"2026-01-01T00:00:{second:02}Z"


def build_condition(kind, status="True", reason="", second=0, message=""):
    fields = {"type": kind, "status": status, "reason": reason, "message": message}
    return fields | {"lastTransitionTime": format_time(second)}


PENDING = build_condition("QuotaReserved", "False", "Pending", message="couldn't assign flavors to pod set main")
ADMITTED = (build_condition("QuotaReserved"), build_condition("Admitted"))


def build_workload(name, second, *conditions, queue="red", boost=None, **spec):
    metadata = {"uid": name, "namespace": "default", "creationTimestamp": format_time(second)}
    if boost:
        metadata["annotations"] = {kueue.qualify_key("priority-boost"): boost}
    return {"metadata": metadata, "spec": {"queueName": queue, **spec}, "status": {"conditions": conditions}}


def build_local_queue(name, consumed=None, weight=1):
    sample = {"consumedResources": {"cpu": consumed}, "lastUpdate": format_time(30)} if consumed else {}
    return {
        "metadata": {"uid": name, "name": name, "namespace": "default"},
        "spec": {"clusterQueue": "pool", "fairSharing": {"weight": weight}},
        "status": {"fairSharing": {"admissionFairSharingStatus": sample}},
    }


def compare_workloads(history, settings):
    """Return the possible positions of the Workload "a" relative to "b", after the writes in `history`."""
    changes = {kueue.WORKLOAD: [], kueue.LOCAL_QUEUE: []}
    for version, api_object in enumerate([build_local_queue("red"), build_local_queue("blue"), *history], 1):
        metadata = api_object["metadata"] | {"resourceVersion": str(version)}
        resource = kueue.WORKLOAD if "queueName" in api_object["spec"] else kueue.LOCAL_QUEUE
        changes[resource].append(SimpleNamespace(uid=metadata["uid"], object=api_object | {"metadata": metadata}))
    current = {resource: {change.uid: change.object for change in changes[resource]} for resource in changes}
    journal = SimpleNamespace(list_changes=changes.get, list_objects=lambda resource: list(current[resource].values()))
    requirements = SimpleNamespace(settings={"kueue": settings})
    story = SimpleNamespace(stage=SimpleNamespace(journal=journal), plan=SimpleNamespace(requirements=requirements))
    workloads = current[kueue.WORKLOAD]
    return QueueOrder(story, CLUSTER_QUEUE).compare(workloads["a"], workloads["b"], is_stable=True)


TIMED_OUT = build_condition("Evicted", reason="PodsReadyTimeout", second=9)
RECLAIMED = build_condition("Preempted", reason="InCohortReclaimWhileBorrowing", second=5)


@pytest.mark.parametrize(
    ("workload", "settings", "expected"),
    [
        (build_workload("a", 1), {}, BEFORE),
        (build_workload("a", 5), {}, EQUAL),
        (build_workload("a", 1, priority=-1), {}, AFTER),
        (build_workload("a", 1, boost="-1"), {}, BEFORE),
        (build_workload("a", 1, boost="-1"), {"featureGates": {"PriorityBoost": True}}, AFTER),
        (build_workload("a", 1, TIMED_OUT), {}, AFTER),
        (
            build_workload("a", 1, TIMED_OUT),
            {"waitForPodsReady": {"requeuingStrategy": {"timestamp": "Creation"}}},
            BEFORE,
        ),
        (build_workload("a", 1, TIMED_OUT | {"reason": "AdmissionCheck"}), {}, AFTER),
        (build_workload("a", 1, TIMED_OUT | {"reason": "Preempted"}), {}, BEFORE),
        (build_workload("a", 1, RECLAIMED), {}, BEFORE),
        (build_workload("a", 1, RECLAIMED), {"featureGates": {"PrioritySortingWithinCohort": False}}, AFTER),
    ],
)
def test_order_within_one_local_queue(workload, settings, expected):
    assert compare_workloads([workload, build_workload("b", 5)], settings) == {expected}


ADMITTED_IN_BOTH_QUEUES = [build_workload("x", 0, *ADMITTED), build_workload("y", 0, *ADMITTED, queue="blue")]
A_EVALUATED = build_workload("a", 1, PENDING)
B_EVALUATED, B_UNEVALUATED = build_workload("b", 5, PENDING, queue="blue"), build_workload("b", 5, queue="blue")


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ([A_EVALUATED, B_EVALUATED], {AFTER}),
        ([A_EVALUATED, B_UNEVALUATED], {BEFORE}),
        ([B_EVALUATED, A_EVALUATED], {BEFORE}),
        ([A_EVALUATED, B_EVALUATED, build_workload("z", 6, *ADMITTED, queue="blue")], {BEFORE, AFTER}),
        ([A_EVALUATED, B_EVALUATED, build_local_queue("blue", "2")], {BEFORE, AFTER}),
        ([A_EVALUATED, B_EVALUATED, build_local_queue("blue", "2"), build_local_queue("red", "1")], {BEFORE}),
        ([A_EVALUATED, B_EVALUATED, build_local_queue("blue", "2", 4), build_local_queue("red", "1")], {AFTER}),
    ],
)
def test_order_between_local_queues_under_admission_fair_sharing(history, expected):
    assert compare_workloads([*ADMITTED_IN_BOTH_QUEUES, *history], FAIR_SHARING) == expected


@pytest.mark.parametrize(
    ("workload", "expected"),
    [
        (build_workload("a", 0, PENDING), True),
        (build_workload("a", 0, PENDING | {"message": "ClusterQueue pool is inactive"}), True),
        (build_workload("a", 0, PENDING | {"message": "LocalQueue red is inactive"}), False),
        (
            build_workload("a", 0, PENDING | {"message": "workload namespace doesn't match ClusterQueue selector"}),
            False,
        ),
        (build_workload("a", 0, PENDING, active=False), False),
        (build_workload("a", 0, PENDING, build_condition("Requeued", "False")), False),
        (build_workload("a", 0, build_condition("QuotaReserved")), False),
    ],
)
def test_is_queued_only_while_competing_for_queue_head(workload, expected):
    assert is_queued(workload) == expected
