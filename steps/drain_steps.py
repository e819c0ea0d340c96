"""Retiring a node."""

from hamcrest import assert_that

from rackproof.integrations.karpenter import assertions, budgets, retirement
from rackproof.integrations.karpenter.drain_matchers import never_falls_below
from rackproof.integrations.karpenter.history import get_min_running_count
from rackproof.integrations.karpenter.pool_nodes import PoolNodeRegistry
from rackproof.phrases import add_field, given, then, when
from rackproof.phrases.fields import create_entity_field
from rackproof.scenario.disruption_budgets import DisruptionBudget
from rackproof.scenario.drains import NodeDrainer
from rackproof.scenario.nodes import Node
from rackproof.scenario.story import Story
from rackproof.scenario.tables import Table
from rackproof.scenario.work import Work

add_field("budget", create_entity_field("disruption budget"))


@given("a disruption budget {name} keeps {number} pod(s) of {work} running")
def create_disruption_budget(story: Story, name: str, number: int, work: Work) -> None:
    budgets.add_budget(story, name, number, work)


@given("{work} is already stopping")
def start_work_termination(story: Story, work: Work) -> None:
    """Deleted, with its pods still terminating."""
    work.require_generated("takes no time to stop")
    retirement.start_termination(work)


@when("that node is retired")
def retire_last_referenced_node(story: Story) -> None:
    """Deletes the NodeClaim of the last pool node that a step named."""
    retirement.retire_node(story, story.get_singleton(PoolNodeRegistry).get_last_referenced())


@when("the node of {work} is retired")
def retire_work_node(story: Story, work: Work) -> None:
    """Its node from `these workloads share one node`."""
    retirement.retire_node(story, story.get_singleton(PoolNodeRegistry).select_work_node(work))


@when("the node {node} is retired")
def retire_named_node(story: Story, node: Node) -> None:
    retirement.retire_node(story, story.get_singleton(PoolNodeRegistry).select_node(node))


@when("the node running rank {rank:number} of {work} is retired")
def retire_rank_node(story: Story, rank: int, work: Work) -> None:
    retirement.retire_node_of_rank(story, work, rank)


@when("the disruption budget {budget} is removed")
def delete_disruption_budget(story: Story, budget: DisruptionBudget) -> None:
    budgets.remove_budget(story, budget)


@when("{work} may be disrupted again")
def allow_work_disruption(story: Story, work: Work) -> None:
    """Removes the do-not-disrupt annotation from its pods."""
    work.require_generated("keeps the annotations that it has")
    budgets.allow_disruption(work)


@then("they stop in this order, each group gone before the next is touched:")
def assert_termination_order(story: Story, table: Table) -> None:
    """Column `workloads`, with comma-separated names. See [Karpenter](karpenter.md#synchronization)."""
    assertions.assert_termination_order(story, table)


@then("that node is gone")
def assert_last_referenced_node_deleted(story: Story) -> None:
    """Its NodeClaim is deleted too."""
    assertions.assert_node_deleted(story, story.get_singleton(PoolNodeRegistry).get_last_referenced())


@then("the node of {work} is gone")
def assert_work_node_deleted(story: Story, work: Work) -> None:
    assertions.assert_node_deleted(story, story.get_singleton(PoolNodeRegistry).select_work_node(work))


@then("that node is gone by its deadline")
def assert_node_deleted_by_deadline(story: Story) -> None:
    """Within 10 s of its pool's `drain deadline`. The scenario runs alone."""
    assertions.assert_node_deleted_by_deadline(story, story.get_singleton(PoolNodeRegistry).get_last_referenced())


@then("{work} holds up the drain")
def assert_work_blocks_drain(story: Story, work: Work) -> None:
    """After `is drained`: a disruption budget denies the eviction of one of its pods. After `is retired`: the drain has
    reached its group, Karpenter has skipped it repeatedly, and the node still exists.
    """
    if (drainer := story.get_singleton(NodeDrainer)).has_drains:
        drainer.assert_blocked_by(work)
    else:
        assertions.assert_blocks_drain(work)


@then("{work} is left alone")
def assert_work_not_disrupted(story: Story, work: Work) -> None:
    """No pod is terminated before every drain is complete or stable."""
    if (drainer := story.get_singleton(NodeDrainer)).has_drains:
        drainer.assert_no_pod_lost(work)
    else:
        assertions.assert_not_disrupted(work)


@then("{work} is spared until the deadline")
def assert_work_not_evicted_until_deadline(story: Story, work: Work) -> None:
    """It is terminated only one grace period before the deadline."""
    assertions.assert_not_evicted_until_deadline(work)


@then("{work} runs again on a new node")
def assert_work_runs_on_new_node(story: Story, work: Work) -> None:
    """Only on nodes created after its own was retired."""
    assertions.assert_runs_on_new_node(work)


@then("{work} never has fewer than {count} pod(s) running")
def assert_min_running_pods(story: Story, work: Work, count: int) -> None:
    """From the first drain, or its node's retirement, until every drain is complete or stable."""
    if (drainer := story.get_singleton(NodeDrainer)).has_drains:
        drainer.wait_until_stable(work)
        assert_that(get_min_running_count(work, drainer.start_time), never_falls_below(work.name, count))
    else:
        assertions.assert_min_running_pods(work, count)


@then("nothing new lands on that node")
def assert_no_new_pods_on_node(story: Story) -> None:
    """Since its retirement, no pod was bound to it, and one was bound elsewhere."""
    assertions.assert_no_new_pods(story, story.get_singleton(PoolNodeRegistry).get_last_referenced())
