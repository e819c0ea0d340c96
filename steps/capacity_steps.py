"""What a queue can start."""

from rackproof.analysis.assertions import assert_queue_capacity
from rackproof.phrases import then
from rackproof.scenario.story import Story
from rackproof.scenario.value_parsers import ResourceList
from rackproof.schedulers.kueue.queues import KueueQueue


@then("{queue} is guaranteed {amount}")
def assert_guaranteed_amount(story: Story, queue: KueueQueue, amount: ResourceList) -> None:
    """At least that much starts, [whatever the other queues run](capacity.md#guarantees-in-features)."""
    assert_queue_capacity(story, queue, amount, is_guarantee=True)


@then("{queue} can reach {amount}")
def assert_reachable_amount(story: Story, queue: KueueQueue, amount: ResourceList) -> None:
    """At least that much starts when all queues are idle."""
    assert_queue_capacity(story, queue, amount, is_guarantee=False)
