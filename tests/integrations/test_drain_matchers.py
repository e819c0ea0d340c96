"""Drain matchers, on synthetic histories that a correct Karpenter would never produce."""

from dataclasses import replace

import pytest
from hamcrest.core.string_description import StringDescription

from rackproof.integrations.karpenter import drain_matchers as drain
from rackproof.integrations.karpenter.drain_matchers import DrainView, PodLifetime
from rackproof.integrations.karpenter.provisioning_matchers import ProvisioningView, is_blocked_by_pool_limit
from rackproof.matchers.views import WorkView


def build_drain_view(*lifetimes, **fields):
    return DrainView(
        "n",
        lifetimes=[PodLifetime(work, -1, eviction_time, stop_time) for work, eviction_time, stop_time in lifetimes],
        **fields,
    )


def describe_mismatch(matcher, view):
    description = StringDescription()
    return None if matcher.matches(view, description) else " ".join(str(description).split())


ORDER_MATCHER = drain.stop_in_order([["web"], ["logs"], ["dns"]])
ORDERED_DRAIN = build_drain_view(("web", 0, 2), ("logs", 3, 4), ("dns", 5, 6))


def test_termination_order_matches_sequential_groups():
    assert describe_mismatch(ORDER_MATCHER, ORDERED_DRAIN) is None


@pytest.mark.parametrize(
    ("seen", "says"),
    [
        pytest.param(
            build_drain_view(("web", 0, 2), ("logs", 1, 4), ("dns", 5, 6)),
            '"logs" was asked to stop at 1.00s, while "web" was still running (it was asked to stop at 0.00s)',
            id="asked in order, but with no waiting",
        ),
        pytest.param(
            build_drain_view(("web", 0, 1), ("web", 0, 9), ("logs", 3, 4), ("dns", 10, 11)),
            '"logs" was asked to stop at 3.00s, while "web"',
            id="one slow pod",
        ),
        pytest.param(
            build_drain_view(("web", 0, 2), ("logs", 3, 4), ("dns", 1, 6)),
            '"dns" was asked to stop at 1.00s',
            id="a group two places on",
        ),
        pytest.param(
            build_drain_view(("web", 0, 2), ("dns", 5, 6)), '"logs" had no pod on "n"', id="a group with no pod"
        ),
        pytest.param(build_drain_view(), '"web" had no pod on "n"', id="no pods at all"),
        pytest.param(
            build_drain_view(("web", 0, 2), ("logs", 3, 4), ("dns", 5, None)),
            '"dns" was asked to stop, and has not stopped',
            id="the last still stopping",
        ),
        pytest.param(
            build_drain_view(("web", None, -5), ("logs", 3, 4), ("dns", 5, 6)),
            '"web" was never asked to stop',
            id="finished beforehand",
        ),
    ],
)
def test_termination_order_violation_is_described(seen, says):
    assert says in describe_mismatch(ORDER_MATCHER, seen)


def test_node_is_not_deleted_while_node_claim_exists():
    assert describe_mismatch(drain.is_node_deleted(), build_drain_view(deleted_at=7, has_node_claim=False)) is None
    assert (
        describe_mismatch(drain.is_node_deleted(), build_drain_view(deleted_at=7))
        == 'the node "n" is gone, and its claim is not'
    )


def test_late_node_deletion_misses_deadline():
    assert (
        describe_mismatch(drain.is_node_deleted_by(10), build_drain_view(deleted_at=12, has_node_claim=False)) is None
    )
    assert "went only at 21.00s" in describe_mismatch(
        drain.is_node_deleted_by(10), build_drain_view(deleted_at=21, has_node_claim=False)
    )


def test_eviction_at_deadline_mismatches_when_pod_is_never_evicted():
    matcher = drain.is_not_stopped_before("web", deadline=10, grace_seconds=3)
    assert describe_mismatch(matcher, build_drain_view(("web", 7, 9))) is None
    assert (
        describe_mismatch(matcher, build_drain_view(("web", 7, 9), ("web", None, None)))
        == '"web" was never asked to stop'
    )


def test_pod_deletion_after_node_deletion_is_not_disruption():
    assert describe_mismatch(drain.does_not_stop("web"), build_drain_view(("web", 50, 50), deleted_at=6)) is None
    assert "asked to stop at 5.00s" in describe_mismatch(
        drain.does_not_stop("web"), build_drain_view(("web", 5, 5), deleted_at=6)
    )
    assert "had no pod" in describe_mismatch(drain.does_not_stop("web"), build_drain_view(deleted_at=6))


def test_no_new_pods_mismatches_without_pod_scheduled_elsewhere():
    assert describe_mismatch(drain.receives_no_new_pod(), replace(ORDERED_DRAIN, has_pod_bound_elsewhere=True)) is None
    assert "nothing is shown" in describe_mismatch(drain.receives_no_new_pod(), ORDERED_DRAIN)


def test_limit_of_other_pool_does_not_match():
    message = (
        "all available instance types exceed limits for nodepool (NodePool=x-capped-10); incompatible (x-capped-1)"
    )
    search = ProvisioningView(WorkView("web", {"worker": 1}), [message])
    assert describe_mismatch(is_blocked_by_pool_limit("capped", "x-capped-10"), search) is None
    assert describe_mismatch(is_blocked_by_pool_limit("capped", "x-capped-1"), search) == f"Karpenter says: {message}"
