"""YuniKorn."""

from rackproof.kube.pod_resources import sum_resources
from rackproof.matchers.views import PendingReason
from rackproof.phrases import add_field, given, then, when
from rackproof.phrases.fields import create_entity_field
from rackproof.scenario.direct_pods import assert_pod_pending
from rackproof.scenario.nodes import Node
from rackproof.scenario.pod_history import assert_pod_lost_in_last_block
from rackproof.scenario.scheduler import get_scheduler
from rackproof.scenario.story import Story
from rackproof.scenario.submission import submit_to_cluster
from rackproof.scenario.tables import Table
from rackproof.scenario.value_parsers import ResourceList
from rackproof.scenario.work import Work
from rackproof.schedulers.yunikorn import allocations, assertions, connection, matchers
from rackproof.schedulers.yunikorn.gang import register_gang, register_gang_from_table
from rackproof.schedulers.yunikorn.queues import QUEUE_ENTITY_TYPE, YuniKornQueue, YuniKornQueues

add_field("yunikorn_queue", create_entity_field(QUEUE_ENTITY_TYPE))


@given("a YuniKorn queue {name} with a limit of {amount}")
def create_queue_with_limit(story: Story, name: str, amount: ResourceList) -> None:
    """Other resources are unlimited."""
    get_scheduler(story, connection.NAME).create_queue(name, amount)


@given("these YuniKorn queues:")
def create_queues(story: Story, table: Table) -> None:
    """Column `queue`; optional `limit` and `guarantee`, each an amount."""
    story.get_singleton(YuniKornQueues).add_from_table(table)


@when("the gang {name} is submitted with {count} pod(s) of {amount} each[, in {queue:yunikorn_queue}]")
def submit_gang(story: Story, name: str, count: int, amount: ResourceList, queue: YuniKornQueue | None) -> None:
    """Placeholders reserve capacity for all its pods before any starts."""
    submit_to_cluster(register_gang(story, name, count, amount, queue))


@when("the gang {name} is submitted with:")
def submit_gang_with_settings(story: Story, name: str, table: Table) -> None:
    """Columns `setting`, `value`. See [Gangs](yunikorn.md#gangs)."""
    submit_to_cluster(register_gang_from_table(story, name, table))


@when("YuniKorn restarts")
def restart_yunikorn(story: Story) -> None:
    """It is killed. The scenario runs alone."""
    connection.restart_scheduler(story)


@then("YuniKorn counts {amount} for {work}")
def assert_work_usage(story: Story, amount: ResourceList, work: Work) -> None:
    """Read from its REST API, as in the next two steps."""
    allocations.assert_work_usage(work, matchers.has_reported_usage(sum_resources([amount])))


@then("YuniKorn counts {amount} in the queue {queue:yunikorn_queue}")
def assert_queue_usage(story: Story, amount: ResourceList, queue: YuniKornQueue) -> None:
    allocations.assert_queue_usage(story, queue, matchers.has_reported_usage(sum_resources([amount])))


@then("YuniKorn counts {amount} on the node {node}")
def assert_node_usage(story: Story, amount: ResourceList, node: Node) -> None:
    """Includes the pods of other schedulers."""
    allocations.assert_node_usage(story, node, matchers.has_reported_usage(sum_resources([amount])))


@then("YuniKorn finds room for {work}")
def assert_work_scheduled(story: Story, work: Work) -> None:
    """It runs. Fails as soon as YuniKorn conclusively fails to schedule it."""
    assertions.assert_when_stable(work, matchers.is_scheduled())


@then("{work} waits at the limit of its queue")
def assert_pending_at_queue_limit(story: Story, work: Work) -> None:
    """It was found unschedulable since the last event, and would exceed the limit by YuniKorn's reported usage."""
    assert_pod_pending(work, PendingReason.QUOTA_IN_USE)


@then("the pods of {work} take the places of its placeholders")
def assert_placeholders_replaced(story: Story, work: Work) -> None:
    """All run, none was bound before all the placeholders were, and no placeholder remains."""
    assertions.assert_gang_state(work, matchers.replaced_its_placeholders())


@then("{work} times out and fails")
def assert_gang_times_out_and_fails(story: Story, work: Work) -> None:
    """No pod was ever bound, and no placeholder remains."""
    assertions.assert_gang_state(work, matchers.timed_out_and_failed(), after_timeout=True)


@then("{work} times out and runs {count} of its pods")
def assert_gang_times_out_and_runs(story: Story, work: Work, count: int) -> None:
    """Exactly that many, and no placeholder is left."""
    assertions.assert_gang_state(work, matchers.timed_out_and_runs(count), after_timeout=True)


@then("YuniKorn preempts {work}")
def assert_work_preempted(story: Story, work: Work) -> None:
    """YuniKorn recorded it, and a pod was deleted since the last When began."""
    assertions.assert_when_stable(work, matchers.is_preempted())
    assert_pod_lost_in_last_block(work)


@then("YuniKorn spares {work}")
def assert_work_not_preempted(story: Story, work: Work) -> None:
    """It was never preempted, although YuniKorn searched for victims since the last event."""
    assertions.assert_when_stable(work, matchers.was_never_preempted())
