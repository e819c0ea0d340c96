from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from rackproof.matchers import admission, placement, roles
from rackproof.matchers.views import NodeView, PodState, PodView, WorkView
from rackproof.schedulers.kueue.reasons import parse_pending_reason

path_lists = st.lists(
    st.tuples(st.sampled_from("AB"), st.sampled_from("ab"), st.sampled_from("12")), min_size=1, max_size=6
)


def build_node_view(path):
    name = "".join(path)
    return NodeView(name, {"model": "h100"}, {"block": path[:1], "rack": path[:2], "node": (name,)})


def build_running_work(node_paths):
    pods = [
        PodView(str(rank), "worker", rank, PodState.RUNNING, build_node_view(path))
        for rank, path in enumerate(node_paths)
    ]
    return WorkView("bert", {"worker": len(pods)}, pods, admitted=True)


def build_block_order_matcher(node_paths):
    return placement.ranks_follow_node_order("block", lambda: {"".join(path): list(path) for path in node_paths})


def list_satisfied_matchers(node_paths):
    return [
        placement.runs(),
        placement.runs_across(len({path[:2] for path in node_paths}), "rack"),
        placement.runs_on({"".join(path) for path in node_paths}),
        placement.runs_on_nodes_labeled({"model": "h100"}),
        placement.runs_with_ranks({rank: "".join(path) for rank, path in enumerate(node_paths)}),
        placement.ranks_follow_the_topology(),
        build_block_order_matcher(node_paths),
        placement.slices_share_domain(1, "node"),
    ]


@given(path_lists.map(sorted), st.sampled_from([state for state in PodState if state is not PodState.RUNNING]))
def test_placement_matchers_require_all_pods_running(node_paths, other_state):
    complete_work = build_running_work(node_paths)
    incomplete_works = [
        replace(complete_work, pods=[]),
        replace(complete_work, pods=complete_work.pods[1:]),
        replace(complete_work, pods=[replace(complete_work.pods[0], state=other_state), *complete_work.pods[1:]]),
        replace(complete_work, admitted=False),
        replace(complete_work, deleted=True),
    ]
    for matcher in list_satisfied_matchers(node_paths):
        assert matcher.matches(complete_work)
        assert not any(map(matcher.matches, incomplete_works))


@given(path_lists, st.sampled_from([("block", 1), ("rack", 2), ("node", 3)]))
@example([("a", "1", "x"), ("a", "1", "y"), ("a", "1", "x")], ("rack", 2))
def test_ranks_follow_topology_when_contiguous_in_every_domain(node_paths, level_and_depth):
    lowest_level, max_depth = level_and_depth

    def is_contiguous(domain):
        ranks = [rank for rank, path in enumerate(node_paths) if path[: len(domain)] == domain]
        return ranks[-1] - ranks[0] + 1 == len(ranks)

    expected = all(is_contiguous(path[:depth]) for path in node_paths for depth in range(1, max_depth + 1))
    assert placement.ranks_follow_the_topology(lowest_level).matches(build_running_work(node_paths)) == expected


def test_same_rack_name_in_two_blocks_counts_as_two_racks():
    assert placement.runs_across(2, "rack").matches(build_running_work([("A", "a", "1"), ("B", "a", "1")]))


def test_least_severe_pending_reason_applies_across_flavors():
    pending_message = (
        "flavor a doesn't match node affinity, insufficient unused quota for cpu in flavor b, 1 more needed"
    )
    assert parse_pending_reason(pending_message) == "the quota is used up"


def test_most_severe_pending_reason_applies_within_flavor():
    insufficient_quota = "insufficient quota for cpu in flavor a, previously considered podsets requests (0)"
    exhausted_quota = "insufficient unused quota for gpu in flavor {}, 1 more needed"
    assert parse_pending_reason(f"{insufficient_quota}, {exhausted_quota.format('a')}") == "the quota is too small"
    assert parse_pending_reason(f"{insufficient_quota}, {exhausted_quota.format('ab')}") == "the quota is used up"


@pytest.mark.parametrize("pending_message", ["", "something new"])
def test_empty_or_unknown_pending_message_matches_no_reason(pending_message):
    work = WorkView(
        "bert", {"worker": 1}, refusal=pending_message, pending_reason=parse_pending_reason(pending_message)
    )
    assert not admission.is_pending_because("there is no room for it").matches(work)


@given(path_lists)
def test_rank_order_matches_when_each_block_is_sorted(node_paths):
    blocks = [[path for path in node_paths if path[0] == block] for block in "AB"]
    expected = all(block == sorted(block) for block in blocks)
    assert build_block_order_matcher(node_paths).matches(build_running_work(node_paths)) == expected


@pytest.mark.parametrize(("admitted_count", "expected"), [(0, False), (1, False), (2, True)])
def test_running_pod_count_must_not_exceed_admitted_count(admitted_count, expected):
    work = replace(
        build_running_work(["Aa1", "Aa2"]),
        pod_counts={"worker": 3},
        admitted=False,
        partially_admitted_count=admitted_count,
    )
    assert roles.runs_nothing_outside_a_quota().matches(work) is expected
