"""Test the classification of the pending messages of Kueue 0.17 to 0.21."""

from types import SimpleNamespace

import pytest

from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue import backlog
from rackproof.schedulers.kueue.reasons import parse_pending_reason

PREFIX = "couldn't assign flavors to pod set main: "
QUOTA_IN_USE = f"{PREFIX}insufficient unused quota for cpu in flavor a, 1 more needed"
PLACEHOLDERS = [
    "Workload is pending evaluation in the scheduling queue",
    "Bypassed scheduling evaluation because an equivalent workload recently failed",
    "AdmissionGatedBy cleared, waiting for quota reservation",
    "Workload no longer on hold; waiting for quota reservation",
]
TRANSIENT_MESSAGES = [
    f"{QUOTA_IN_USE}. Pending the preemption of 1 workload(s)",
    f"{QUOTA_IN_USE}. Pending the migration of 1 workload(s)",
    f"Workload was evaluated mid-cycle and is deferred to the next scheduling cycle: {QUOTA_IN_USE}",
    "Workload will fit after earlier preemptions complete",
]


def build_workload(message):
    return {"spec": {}, "status": {"conditions": [{"type": "QuotaReserved", "status": "False", "message": message}]}}


def find_operation(message):
    journal = SimpleNamespace(list_objects=lambda resource: [])
    story = SimpleNamespace(stage=SimpleNamespace(journal=journal), names=SimpleNamespace(replace_object_names=str))
    work = SimpleNamespace(story=story, documents=[])
    return backlog._find_workload_operation(work, build_workload(message))


@pytest.mark.parametrize(
    ("message", "expected_reason"),
    [
        (f'{PREFIX}Flavor "a" supports only TopologyAwareScheduling', "no flavor suits it"),
        (f"{PREFIX}flavor a not found", "no flavor suits it"),
        (f"{PREFIX}flavor a does not provide resource cpu", "the queue has no quota for what it needs"),
        (f"{PREFIX}topology spreading excludes all topology domains at level: rack", "there is no room for it"),
        (f"{PREFIX}no requested topology level for slices: rack", "the queue does not know that level"),
        (f"{PREFIX}podset slice topology block is above the podset topology rack", "its request is invalid"),
        (f"{QUOTA_IN_USE}; preemptions blocked by PreemptionLimit a (aggregation Global)", "it may not preempt"),
        ("ClusterQueue a not found", "its queue does not exist"),
        ("resources didn't satisfy LimitRange constraints: requests must not be above", "it violates a LimitRange"),
        (f"{PREFIX}slice topology requested, but slice size not provided", "its request is invalid"),
        (f"{PREFIX}TAS Balanced Placement: Not enough slices to meet the threshold", "there is no room for it"),
        ("Target flavor is below LastAcceptableFlavorName", "no flavor suits it"),
        ("LocalQueue a is terminating or missing", "its queue does not exist"),
        ("The ClusterQueue is stopped", "its queue is closed"),
        ('workload namespace "a" does not exist: not found', "its namespace may not use the queue"),
        (
            "spec.podSets[0].template.spec.resourceClaims[0].resourceClaimTemplateName: Not found: DeviceClass a",
            "its device claim cannot be met",
        ),
        ('Evicted due to AdmissionCheck in Retry state: "a"', "an admission check has failed"),
        ("Exceeded the PodsReady timeout a/b", "it was evicted"),
        ("Workload was evicted as there was no replacement for unhealthy node(s): a", "it was evicted"),
        ("waiting for all admitted workloads to be in PodsReady condition", "other work is not ready"),
        ("The workload has failed admission checks", "an admission check has failed"),
        ("The workload is deactivated", "it is on hold"),
        ("Admission is gated by: example.com/a", "it is on hold"),
    ],
)
def test_final_message_has_reason(message, expected_reason):
    assert parse_pending_reason(message) == expected_reason
    assert find_operation(message) is None


@pytest.mark.parametrize("message", TRANSIENT_MESSAGES)
def test_transient_message_has_no_reason_and_is_a_pending_operation(message):
    assert parse_pending_reason(message) is None
    assert find_operation(message) == f"is still pending with: {message}"


@pytest.mark.parametrize("message", PLACEHOLDERS)
def test_placeholder_counts_as_unevaluated(message, monkeypatch):
    monkeypatch.setattr(backlog, "find_strict_fifo_queue", lambda *_: None)
    monkeypatch.setattr(backlog, "find_pending_message", lambda _, workload: kueue.get_pending_message(workload))
    assert kueue.get_pending_message(build_workload(message)) == ""
    assert find_operation(message) == backlog.NOT_EVALUATED_MESSAGE
