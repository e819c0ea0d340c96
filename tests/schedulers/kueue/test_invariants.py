"""The capacity and quota calculations of the invariant matchers."""

from collections import Counter
from decimal import Decimal
from itertools import combinations_with_replacement

import pytest
from harness import ROOT, run_rackproof, write_file
from hypothesis import given
from hypothesis import strategies as st

from rackproof.errors import Unsupported
from rackproof.matchers.views import NodeView, PodState, PodView, WorkView
from rackproof.schedulers.kueue import invariant_matchers as invariants
from rackproof.schedulers.kueue.allocation_snapshot import (
    AllocationSnapshot,
    NodeAllocation,
    PodSetRequest,
    QueuedWork,
    QueueQuota,
)

GPU_QUOTA_KEY = ("flavor", "gpu")


def build_node(name, rack):
    return NodeView(name, domains={"rack": (rack,), "node": (name,)})


def build_host(name, rack, allocatable, used=0):
    return NodeAllocation(
        build_node(name, rack), {"gpu": Decimal(allocatable), "pods": Decimal(9)}, {"gpu": Decimal(used)}
    )


def build_quota(queue, nominal, used, cohort=None, borrowing=None, lending=None):
    return QueueQuota(queue, GPU_QUOTA_KEY, Decimal(nominal), Decimal(used), cohort, borrowing, lending)


def is_reported_schedulable(hosts, request, quotas):
    allocation = QueuedWork(WorkView("new", {}), "a", [request], {"flavor": [host.node.name for host in hosts]})
    return not invariants.no_admissible_work_is_pending().matches(
        AllocationSnapshot(hosts, quotas, [allocation], "gpu")
    )


@given(
    machines=st.lists(st.tuples(st.sampled_from("xy"), st.integers(0, 4), st.integers(0, 3)), max_size=4),
    slices=st.integers(1, 2),
    size=st.integers(1, 2),
    gpus=st.integers(1, 2),
    required=st.sampled_from([None, "rack", "node"]),
    slice_level=st.sampled_from(["rack", "node"]),
)
def test_work_is_schedulable_iff_valid_placement_exists(machines, slices, size, gpus, required, slice_level):
    hosts = [build_host(f"n{index}", *machine) for index, machine in enumerate(machines)]

    def is_valid_placement(host_indexes):
        chosen_hosts = [hosts[index] for index in host_indexes]
        return (
            all(
                count * gpus <= machines[host_index][1] - machines[host_index][2]
                for host_index, count in Counter(host_indexes).items()
            )
            and (not required or len({chosen_host.node.domains[required] for chosen_host in chosen_hosts}) == 1)
            and all(
                count % size == 0
                for count in Counter(chosen_host.node.domains[slice_level] for chosen_host in chosen_hosts).values()
            )
        )

    request = PodSetRequest(("worker",), slices * size, {"gpu": Decimal(gpus)}, required, ((size, slice_level),))
    fits = any(map(is_valid_placement, combinations_with_replacement(range(len(hosts)), request.count)))
    assert is_reported_schedulable(hosts, request, [build_quota("a", 99, 0)]) == fits


@pytest.mark.parametrize(
    ("allowances", "fits"),
    [
        ([build_quota("a", 4, 2)], True),
        ([build_quota("a", 4, 3)], False),
        ([build_quota("a", 4, 3, "c"), build_quota("b", 4, 0, "c")], False),
        ([build_quota("a", 4, 0, "c"), build_quota("b", 4, 7, "c")], False),
        ([build_quota("a", 4, 0, "c"), build_quota("b", 4, 6, "c")], True),
        ([build_quota("b", 4, 0)], False),
        ([build_quota("a", 4, 0), QueueQuota("a", ("flavor", "pods"), Decimal(1), Decimal())], False),
        ([build_quota("a", 4, 0), QueueQuota("a", ("flavor", "pods"), Decimal(2), Decimal())], True),
    ],
)
def test_quota_is_available_only_without_borrowing_or_reclaim(allowances, fits):
    assert (
        is_reported_schedulable(
            [build_host("n", "x", 8)], PodSetRequest(("worker",), 2, {"gpu": Decimal(1)}), allowances
        )
        == fits
    )


@pytest.mark.parametrize(
    ("allowances", "holds"),
    [
        ([build_quota("a", 4, 5), build_quota("b", 4, 0)], False),
        ([build_quota("a", 4, 8, "c"), build_quota("b", 4, 0, "c")], True),
        ([build_quota("a", 4, 8, "c"), build_quota("b", 4, 1, "c")], False),
        ([build_quota("a", 4, 5, "c"), build_quota("b", 4, 0, "other")], False),
        ([build_quota("a", 4, 6, "c", borrowing=1), build_quota("b", 4, 0, "c")], False),
        ([build_quota("a", 4, 6, "c"), build_quota("b", 4, 0, "c", lending=1)], False),
        ([build_quota("a", 4, 5, "c"), build_quota("b", 4, 3, "c", lending=1)], True),
    ],
)
def test_queue_borrows_only_what_cohort_lends(allowances, holds):
    assert invariants.no_queue_is_over_its_quota().matches(AllocationSnapshot([], allowances, [], "gpu")) == holds


@pytest.mark.parametrize(
    ("racks", "demand", "holds"),
    [
        ({0: "x", 1: "y"}, PodSetRequest(("worker",), 4, {}, "rack"), False),
        ({0: "x", 1: "x", 2: "y", 3: "y"}, PodSetRequest(("worker",), 4, {}, None, ((2, "rack"),)), True),
        ({0: "x", 1: "y", 2: "y", 3: "y"}, PodSetRequest(("worker",), 4, {}, None, ((2, "rack"),)), False),
        ({1: "x", 2: "y", 3: "y"}, PodSetRequest(("worker",), 4, {}, None, ((2, "rack"),)), True),
    ],
)
def test_required_domains_are_checked_on_running_pods_of_incomplete_work(racks, demand, holds):
    pods = [
        PodView(str(rank), "worker", rank, PodState.RUNNING, build_node(f"n{rank}", rack))
        for rank, rack in racks.items()
    ]
    allocation = QueuedWork(WorkView("bert", {"worker": 4}, pods, admitted=True), "a", [demand])
    assert invariants.required_topology_is_satisfied().matches(AllocationSnapshot([], [], [allocation], "gpu")) == holds


def test_slices_with_unknown_ranks_are_unsupported():
    work = WorkView(
        "bert", {"worker": 1}, [PodView("0", "worker", None, PodState.RUNNING, build_node("a", "r"))], admitted=True
    )
    queued_work = QueuedWork(work, "", [PodSetRequest(("worker",), 1, {}, None, ((1, "rack"),))], are_ranks_known=False)
    with pytest.raises(Unsupported, match="ranks"):
        invariants.required_topology_is_satisfied().matches(AllocationSnapshot([], [], [queued_work], "gpu"))


def test_grouped_roles_share_required_domain():
    pods = [PodView(role, role, None, PodState.RUNNING, build_node(role, role)) for role in ("head", "worker")]
    work, matcher = (
        WorkView("ray", {"head": 1, "worker": 1}, pods, admitted=True),
        invariants.required_topology_is_satisfied(),
    )
    separate_requests = [PodSetRequest((role,), 1, {}, "rack") for role in work.pod_counts]
    assert matcher.matches(AllocationSnapshot([], [], [QueuedWork(work, "a", separate_requests)], "gpu"))
    assert not matcher.matches(
        AllocationSnapshot([], [], [QueuedWork(work, "a", [PodSetRequest(("head", "worker"), 2, {}, "rack")])], "gpu")
    )


@pytest.mark.parametrize(("state", "expected"), [(PodState.RUNNING, True), (PodState.UNSCHEDULABLE, False)])
def test_admitted_part_of_partly_admitted_work_must_run(state, expected):
    work = WorkView(
        "web", {"worker": 2}, [PodView("0", "worker", None, state, build_node("a", "r"))], partially_admitted_count=1
    )
    assert (
        invariants.admitted_work_runs_all_pods().matches(AllocationSnapshot([], [], [QueuedWork(work, "q", [])], "gpu"))
        == expected
    )


def test_invariant_without_submitted_work_is_rejected(tmp_path):
    feature = """
    Feature: Empty
      Scenario: Empty
        Given a queue "team" with a quota of 1 GPU
        Then all admitted work runs whole
    """
    completed = run_rackproof("check", write_file(tmp_path / "empty.feature", feature))
    assert completed.returncode == 1
    assert "empty.feature:4: No work has been sent to a queue yet" in completed.stdout + completed.stderr


def test_invariant_accepts_manifest_without_queue_label(tmp_path):
    write_file(
        tmp_path / "job.yaml", (ROOT / "features/twin/jobs/pretrain.yaml").read_text().replace("queue-name", "x")
    )
    feature = """
    Feature: Default queue
      Scenario: Default queue
        When the manifest "job.yaml" is submitted
        Then all admitted work runs whole
    """
    completed = run_rackproof("check", write_file(tmp_path / "default.feature", feature))
    assert completed.returncode == 0, completed.stdout + completed.stderr


@pytest.mark.parametrize(
    ("cohort_quotas", "parents", "holds"),
    [
        ([], {}, False),
        ([build_quota("left", 2, 0)], {}, True),
        ([], {"left": "root", "right": "root"}, True),
        ([build_quota("left", 0, 0, borrowing=1)], {"left": "root", "right": "root"}, False),
        ([build_quota("right", 0, 0, lending=1)], {"left": "root", "right": "root"}, False),
        ([], {"left": "right", "right": "left"}, False),
    ],
)
def test_queue_borrows_within_limits_of_cohort_tree(cohort_quotas, parents, holds):
    quotas = [build_quota("a", 4, 6, "left"), build_quota("b", 4, 0, "right")]
    snapshot = AllocationSnapshot([], quotas, [], "gpu", cohort_quotas, parents)
    assert invariants.no_queue_is_over_its_quota().matches(snapshot) == holds
