"""Assertions about a node drain."""

from collections.abc import Callable

from hamcrest import assert_that

from rackproof.errors import Mistake
from rackproof.integrations.karpenter import drain_matchers as drain
from rackproof.integrations.karpenter.drain_matchers import DrainView
from rackproof.integrations.karpenter.drain_monitor import get_max_idle_seconds, wait_until_drain_stable
from rackproof.integrations.karpenter.history import build_drain_view, get_min_running_count
from rackproof.integrations.karpenter.kinds import Workload
from rackproof.integrations.karpenter.pool_nodes import PoolNode, PoolNodeRegistry
from rackproof.kube.objects import get_name
from rackproof.kube.resources import NODE, POD
from rackproof.matchers.base import Claim
from rackproof.scenario import value_parsers
from rackproof.scenario.observation import build_work_view
from rackproof.scenario.story import Story
from rackproof.scenario.tables import Table, attach_line_number
from rackproof.scenario.work import WORK_ENTITY, Work, get_work

CONSOLIDATION_TIMEOUT_SECONDS = 60
"""Karpenter skips a node for 10 s after use, polls every 10 s, and validates each decision for 15 s."""


def assert_termination_order(story: Story, table: Table) -> None:
    pool_node = _require_retired(story.get_singleton(PoolNodeRegistry).get_last_referenced())
    groups = _parse_groups(story, pool_node, table)
    _assert_drain_matches(
        story,
        pool_node,
        drain.stop_in_order(groups),
        lambda view: drain.find_order_violation(view, groups) or view.is_deleted,
    )


def assert_node_deleted(story: Story, pool_node: PoolNode) -> None:
    pool_node.deletion_expected = True
    story.stage.journal.wait_for_sync(NODE)

    def is_removal_impossible(view: DrainView) -> bool:
        return not (view.is_draining or pool_node.pool.removes_empty_nodes)

    _assert_drain_matches(story, pool_node, drain.is_node_deleted(), is_removal_impossible)


def assert_node_deleted_by_deadline(story: Story, pool_node: PoolNode) -> None:
    matcher = drain.is_node_deleted_by(_require_drain_deadline(pool_node))
    # The deadline is wall-clock time, which the load of concurrent scenarios would consume.
    story.requirements.exclusive = True
    pool_node.deletion_expected = True
    _assert_drain_matches(
        story, pool_node, matcher, lambda view: not view.is_draining or (view.is_deleted and not view.has_node_claim)
    )


def assert_not_evicted_until_deadline(work: Work) -> None:
    pool_node = _require_retired(work.story.get_singleton(PoolNodeRegistry).get_work_node(work))
    assert isinstance(work.kind, Workload)
    matcher = drain.is_not_stopped_before(work.name, _require_drain_deadline(pool_node), work.kind.grace_period_seconds)
    _assert_drain_matches(
        work.story,
        pool_node,
        matcher,
        lambda view: view.is_deleted or all(lifetime.is_stop_requested for lifetime in view.list_lifetimes(work.name)),
    )


def assert_blocks_drain(work: Work) -> None:
    story, pool_node = work.story, _require_retired(work.story.get_singleton(PoolNodeRegistry).get_work_node(work))
    wait_until_drain_stable(
        story,
        pool_node,
        stop_condition=lambda: all(
            lifetime.is_stop_requested for lifetime in build_drain_view(story, pool_node).list_lifetimes(work.name)
        ),
    )
    assert_that(build_drain_view(story, pool_node), drain.is_blocked_by(work.name))


def assert_not_disrupted(work: Work) -> None:
    story, matcher = work.story, drain.does_not_stop(work.name)
    pool_node = story.get_singleton(PoolNodeRegistry).get_work_node(work)
    _wait_for_all_drains(story, stop_condition=lambda: not matcher.matches(build_drain_view(story, pool_node)))
    assert_that(build_drain_view(story, pool_node), matcher)


def assert_no_new_pods(story: Story, pool_node: PoolNode) -> None:
    _require_retired(pool_node)
    wait_until_drain_stable(
        story, pool_node, stop_condition=lambda: build_drain_view(story, pool_node).new_pod_lifetimes
    )
    _assert_drain_matches(story, pool_node, drain.receives_no_new_pod(), lambda view: view.new_pod_lifetimes)


def assert_min_running_pods(work: Work, min_count: int) -> None:
    pool_node = _require_retired(work.story.get_singleton(PoolNodeRegistry).get_work_node(work))
    _wait_for_all_drains(
        work.story, stop_condition=lambda: get_min_running_count(work, pool_node.retired_at) < min_count
    )
    assert_that(get_min_running_count(work, pool_node.retired_at), drain.never_falls_below(work.name, min_count))


def assert_runs_on_new_node(work: Work) -> None:
    story, pool_node = work.story, _require_retired(work.story.get_singleton(PoolNodeRegistry).get_work_node(work))
    journal = story.stage.journal
    old_node_names = {
        story.names.get_display_name(get_name(change.object))
        for change in journal.list_changes(NODE)
        if change.observed_at < pool_node.retired_at
    }
    matcher = drain.runs_outside_nodes(old_node_names)

    def is_decided() -> bool:
        view = build_work_view(work)
        return matcher.matches(view) or view.ended or not (work.kind.replaces_pods or view.running)

    journal.try_wait_until(is_decided, get_max_idle_seconds(story, pool_node))
    assert_that(build_work_view(work), matcher)


def _assert_drain_matches(
    story: Story, pool_node: PoolNode, matcher: Claim[DrainView], stop_condition: Callable[[DrainView], object]
) -> None:
    """Assert that `matcher` eventually matches the drain. Stop waiting as soon as `stop_condition` is true."""
    max_idle_seconds = (
        get_max_idle_seconds(story, pool_node) + CONSOLIDATION_TIMEOUT_SECONDS * pool_node.pool.removes_empty_nodes
    )
    story.stage.journal.try_wait_until(
        lambda: matcher.matches(view := build_drain_view(story, pool_node)) or stop_condition(view), max_idle_seconds
    )
    if not matcher.matches(build_drain_view(story, pool_node)):
        # Pods and nodes have separate watches, and the pod watch can lag.
        story.stage.journal.wait_for_sync(POD)
    assert_that(build_drain_view(story, pool_node), matcher)


def _wait_for_all_drains(story: Story, stop_condition: Callable[[], object]) -> None:
    pool_nodes = [
        pool_node
        for pool_node in story.get_singleton(PoolNodeRegistry).pool_nodes.values()
        if pool_node.retired or pool_node.deletion_expected
    ]
    if not pool_nodes:
        raise Mistake("No node has been retired or removed so far, so this cannot fail.")
    for pool_node in pool_nodes:
        wait_until_drain_stable(story, pool_node, stop_condition)


def _parse_groups(story: Story, pool_node: PoolNode, table: Table) -> list[list[str]]:
    groups: list[list[str]] = []
    listed_names: set[str] = set()
    for row in table.parse_rows(["workloads"]):
        with attach_line_number(row.line_numbers["workloads"]):
            # A name can contain a comma.
            is_one_name = any(work.name == row["workloads"] for work in story.cast.get_all(WORK_ENTITY))
            names = [] if is_one_name else value_parsers.split_items(row["workloads"])
            groups.append(names or [row["workloads"]])
            for name in groups[-1]:
                if story.get_singleton(PoolNodeRegistry).get_work_node(get_work(story, name)) is not pool_node:
                    raise Mistake(f'"{name}" is not on the node "{pool_node.node.name}".')
                if name in listed_names:
                    raise Mistake(f'"{name}" is listed twice.')
                listed_names.add(name)
    return groups


def _require_retired(pool_node: PoolNode) -> PoolNode:
    if not pool_node.retired:
        raise Mistake(f'No earlier step retires the node "{pool_node.node.name}".')
    return pool_node


def _require_drain_deadline(pool_node: PoolNode) -> int:
    if pool_node.pool.drain_deadline_seconds is None:
        raise Mistake(f'The node pool "{pool_node.pool.name}" has no drain deadline.')
    return pool_node.pool.drain_deadline_seconds
