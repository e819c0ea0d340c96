"""Node pools."""

from rackproof.integrations.karpenter import pools, provisioning, workloads
from rackproof.integrations.karpenter.pool_nodes import PoolNodeRegistry
from rackproof.integrations.karpenter.pools import NodePool
from rackproof.phrases import add_field, given, then, when
from rackproof.phrases.fields import create_choice_field, create_entity_field
from rackproof.scenario import value_parsers
from rackproof.scenario.story import Story
from rackproof.scenario.tables import Table
from rackproof.scenario.work import Work

add_field("pool", create_entity_field("node pool"))
add_field("trait", create_choice_field("kind of machine", provisioning.LABEL_BY_ATTRIBUTE_VALUE, r"[\w-]+", "<trait>"))


@given("a node pool {name}")
def create_node_pool(story: Story, name: str) -> None:
    """A NodePool for this scenario alone."""
    pools.add_pool(story, name)


@given("a node pool {name} with:")
def create_node_pool_with_settings(story: Story, name: str, table: Table) -> None:
    """Columns `setting`, `value`. See [Pools](karpenter.md#pools)."""
    pools.add_pool(story, name, table)


@given("the nodes come from {pool}")
def set_node_source_pool(story: Story, pool: NodePool) -> None:
    """Karpenter provisions later steps' nodes, so that they can be retired."""
    story.get_singleton(PoolNodeRegistry).set_source_pool(pool)
    pools.register_node_supplier(story, pool)


@given("these workloads share one node from {pool}:")
def deploy_workloads_to_shared_node(story: Story, pool: NodePool, table: Table) -> None:
    """See the [columns](karpenter.md#workload-columns). All run before the next step, on their own node."""
    workloads.deploy_to_shared_node(story, pool, table)


@when("these workloads are deployed to {pool}:")
def deploy_workloads(story: Story, pool: NodePool, table: Table) -> None:
    """Karpenter picks the nodes. See the [columns](karpenter.md#workload-columns)."""
    workloads.deploy_to_pool(story, pool, table)


@then("{work} runs only on {trait} machines")
def assert_instance_attribute(story: Story, work: Work, trait: str) -> None:
    """`amd64`, `arm64`, `spot` or `on-demand`."""
    provisioning.assert_instance_attribute(work, trait)


@then("{work} runs only on machines with {amount}")
def assert_instance_size(story: Story, work: Work, amount: value_parsers.ResourceList) -> None:
    """Exactly that many CPUs and that much memory."""
    provisioning.assert_instance_size(work, amount)


@then("{work} gets no node because {pool} is at its limit")
def assert_blocked_by_pool_limit(story: Story, work: Work, pool: NodePool) -> None:
    provisioning.assert_blocked_by_limit(work, pool)
