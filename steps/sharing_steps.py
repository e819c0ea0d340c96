"""Sharing quota."""

from rackproof.phrases import given, then
from rackproof.phrases.fields import Field, add_field, create_entity_field
from rackproof.phrases.phrase import requires
from rackproof.scenario.scheduler import Capability
from rackproof.scenario.start_order import assert_starts_before
from rackproof.scenario.story import Story
from rackproof.scenario.tables import Table
from rackproof.scenario.value_parsers import ResourceList
from rackproof.scenario.work import Work
from rackproof.schedulers.kueue import cohorts, order_assertions, queue_events, queues
from rackproof.schedulers.kueue.cohorts import Cohort
from rackproof.schedulers.kueue.expectations import build_borrowing_matcher, build_usage_matcher
from rackproof.schedulers.kueue.queues import KueueQueue
from rackproof.schedulers.kueue.usage import assert_usage
from rackproof.schedulers.kueue.usage_matchers import has_no_usage

add_field("kueue_cohort", create_entity_field("cohort"))
add_field("borrowed", Field(r"\S+", lambda _, text: text, "<number or none>"))


@given("these queues form a cohort:")
@requires(Capability.COHORTS)
def create_cohort(story: Story, table: Table) -> None:
    """Columns `queue`, `quota`; optional `flavor`, `group`. See [Cohorts](sharing.md#cohorts)."""
    queues.add_cohort(story, table)


@given("these cohorts:")
def create_cohorts(story: Story, table: Table) -> None:
    """Column `cohort`; optional `parent` (from an earlier row) and `queues` (joined by commas)."""
    cohorts.add_cohorts(story, table)


@given("the cohort {cohort:kueue_cohort} has a quota of {amount}[ of the flavor {flavor:name}]")
def set_cohort_quota(story: Story, cohort: Cohort, amount: ResourceList, flavor: str | None) -> None:
    """Its own, which every queue under it may borrow. Other resources keep their quota."""
    cohorts.set_cohort_quota(story, cohort, amount, flavor)


@given("the queue {queue} may borrow at most {amount}[ of the flavor {flavor:name}]")
def set_borrowing_limit(story: Story, queue: KueueQueue, amount: ResourceList, flavor: str | None) -> None:
    queue_events.set_borrowing_limit(story, queue, amount, flavor)


@given("the queue {queue} lends at most {amount}[ of the flavor {flavor:name}]")
def set_lending_limit(story: Story, queue: KueueQueue, amount: ResourceList, flavor: str | None) -> None:
    """The rest stays reserved, even while idle."""
    queue_events.set_lending_limit(story, queue, amount, flavor)


@given("the queue {queue} takes back what it has lent")
def enable_quota_reclaim(story: Story, queue: KueueQueue) -> None:
    """It evicts borrowers of any priority when it needs its quota."""
    queue_events.allow_reclaiming(story, queue)


@given("the queue {queue} may evict less urgent borrowers in order to borrow[, up to a priority of {priority:number}]")
def enable_preemption_while_borrowing(story: Story, queue: KueueQueue, priority: int | None) -> None:
    """See [Policies](sharing.md#policies)."""
    queue_events.allow_preemption_while_borrowing(story, queue, priority)


@given("the queue {queue} tries the next flavor before it borrows")
def prefer_next_flavor_to_borrowing(story: Story, queue: KueueQueue) -> None:
    """See [Policies](sharing.md#policies)."""
    queue_events.prefer_fallback_to_borrowing(story, queue)


@given("idle quota is shared fairly")
def enable_fair_sharing(story: Story) -> None:
    """Kueue's fair sharing, for the whole scenario."""
    queue_events.enable_fair_sharing(story)


@given("the queue {queue} has a weight of {weight:number}")
def set_fair_sharing_weight(story: Story, queue: KueueQueue, weight: int) -> None:
    """For fair sharing. The default is 1."""
    queue_events.set_fair_sharing_weight(story, queue, weight)


@then("{queue} uses {amount}[ of the flavor {flavor:name}][, {borrowed} of them borrowed]")
def assert_queue_uses_amount(
    story: Story, queue: KueueQueue, amount: ResourceList, flavor: str | None, borrowed: str | None
) -> None:
    """Exactly that amount. See [Usage](sharing.md#usage)."""
    assert_usage(story, queue, build_usage_matcher(story, queue, amount, flavor, borrowed))


@then("{queue} borrows {amount}[ of the flavor {flavor:name}]")
def assert_queue_borrows_amount(story: Story, queue: KueueQueue, amount: ResourceList, flavor: str | None) -> None:
    """Exactly that amount, beyond its own quota."""
    assert_usage(story, queue, build_borrowing_matcher(story, queue, amount, flavor))


@then("{queue} holds no quota")
def assert_queue_uses_no_quota(story: Story, queue: KueueQueue) -> None:
    """Of any resource, its own or borrowed."""
    assert_usage(story, queue, has_no_usage())


@then("{work} is evicted to make room for {other:work}")
def assert_work_preempted_by(story: Story, work: Work, other: Work) -> None:
    """Kueue names that preemptor. As for `is evicted`, an eviction before the last When does not count."""
    order_assertions.assert_preempted_by(work, other)


@then("{work} starts before {other:work}")
def assert_work_starts_before(story: Story, work: Work, other: Work) -> None:
    """See [Who goes first](sharing.md#who-goes-first)."""
    assert_starts_before(work, other)


@then("{work} waits behind {other:work}")
def assert_work_queued_behind(story: Story, work: Work, other: Work) -> None:
    """See [Who goes first](sharing.md#who-goes-first)."""
    order_assertions.assert_waits_behind(work, other)
