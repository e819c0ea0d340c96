"""Queues."""

from rackproof.kube.resources import Object
from rackproof.phrases import given, when
from rackproof.phrases.phrase import requires
from rackproof.scenario.scheduler import Capability, get_default_scheduler
from rackproof.scenario.story import Story
from rackproof.scenario.tables import Table
from rackproof.scenario.value_parsers import ResourceList
from rackproof.schedulers.kueue import flavor_events, queue_events, queues
from rackproof.schedulers.kueue.queues import KueueQueue


@given("a topology-aware queue {name} with a quota of {amount}")
@requires(Capability.TOPOLOGY)
def create_topology_aware_queue(story: Story, name: str, amount: ResourceList) -> None:
    """Has its own flavor of that name, over all the scenario's nodes."""
    get_default_scheduler(story).create_queue(name, amount, is_topology_aware=True)


@given("a queue {name} with a quota of {amount}")
@requires()
def create_queue(story: Story, name: str, amount: ResourceList) -> None:
    """Has its own flavor without a topology, over all the scenario's nodes."""
    get_default_scheduler(story).create_queue(name, amount)


@given("these flavors:")
@requires(Capability.FLAVORS)
def create_flavors(story: Story, table: Table) -> None:
    """Columns `flavor`, `node labels`; optional `taints`, `tolerations`, `topology-aware` (yes or no; default no)."""
    queues.add_flavors(story, table)


@given("a queue {name} with these quotas:")
@requires(Capability.FLAVORS)
def create_queue_with_quotas(story: Story, name: str, table: Table) -> None:
    """Columns `flavor`, `quota`; optional `group`. See [Flavors](sharing.md#flavors)."""
    queues.add_queue_with_quotas(story, name, table)


@given("there is no queue {name}")
def declare_missing_queue(story: Story, name: str) -> None:
    """Permits submitting to a missing queue, which is otherwise an error."""
    queues.register_missing_queue(story, name)


@given("the queue {queue} has no local queue")
def delete_local_queue(story: Story, queue: KueueQueue) -> None:
    """Only its ClusterQueue remains."""
    queue_events.delete_local_queues(story, queue)


@given("urgent work may evict less urgent work in {queue}")
@requires(Capability.PREEMPTION)
def enable_preemption(story: Story, queue: KueueQueue) -> None:
    """See [Policies](sharing.md#policies)."""
    get_default_scheduler(story).allow_preemption(queue)


@given("the queue {queue} evicts before it tries the next flavor")
@requires(Capability.FLAVORS)
def prefer_preemption_to_next_flavor(story: Story, queue: KueueQueue) -> None:
    """See [Policies](sharing.md#policies)."""
    queue_events.prefer_preemption_to_fallback(story, queue)


@given("the queue {queue} keeps a strict order")
def enable_strict_fifo(story: Story, queue: KueueQueue) -> None:
    """Only higher-priority work is admitted ahead of pending work."""
    queue_events.enable_strict_fifo(story, queue)


@given("the queue {queue} is reserved for other namespaces")
def reserve_queue_for_other_namespaces(story: Story, queue: KueueQueue) -> None:
    queue_events.exclude_scenario_namespace(story, queue)


@when("the queue {queue} is put on hold")
def hold_queue(story: Story, queue: KueueQueue) -> None:
    """It admits no more work. Running work and [other local queues](sharing.md#local-queues) are unaffected."""
    queue_events.hold_queue(story, queue)


@when("the queue {queue} is drained")
def drain_queue(story: Story, queue: KueueQueue) -> None:
    """It is put on hold, and its running work is evicted."""
    queue_events.drain_queue(story, queue)


@when("the queue {queue} is reopened")
def resume_queue(story: Story, queue: KueueQueue) -> None:
    queue_events.resume_queue(story, queue)


@when("the quota of {queue} is changed to {amount}[ of the flavor {flavor:name}]")
@requires(Capability.QUOTA)
def change_queue_quota(story: Story, queue: KueueQueue, amount: ResourceList, flavor: str | None) -> None:
    """Other resources keep their quota."""
    if flavor is None:
        get_default_scheduler(story).set_quota(queue, amount)
    else:
        get_default_scheduler(story).require_capability(Capability.FLAVORS)
        queue_events.set_nominal_quota(story, queue, amount, flavor)


@when("the taint {taints} is lifted from the flavor {name}")
@requires(Capability.FLAVORS)
def untaint_flavor(story: Story, taints: list[Object], name: str) -> None:
    flavor_events.remove_flavor_taints(story, name, taints)


@when("the flavor {name} is force-deleted and re-created")
@requires(Capability.FLAVORS)
def recreate_flavor(story: Story, name: str) -> None:
    """Its finalizer is removed, so it is deleted while in use. It returns with the same spec."""
    flavor_events.recreate_flavor(story, name)
