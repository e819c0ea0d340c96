"""Nodes."""

from rackproof.kube.resources import Object
from rackproof.phrases import given, when
from rackproof.phrases.phrase import requires
from rackproof.requirements import ClusterOperation
from rackproof.scenario import node_events
from rackproof.scenario.drains import NodeDrainer
from rackproof.scenario.nodes import Node, NodeManager
from rackproof.scenario.scheduler import Capability
from rackproof.scenario.story import Story
from rackproof.scenario.tables import Table
from rackproof.scenario.value_parsers import ResourceList
from rackproof.scenario.work import Work


@given("{blocks:count} block(s) of {racks:count} rack(s) of {nodes:count} node(s), each with {amount}")
@requires()
def create_node_grid(story: Story, blocks: int, racks: int, nodes: int, amount: ResourceList) -> None:
    """`block-1`…, `rack-1`… and `node-1`…, numbered through the whole cluster. Ties break by number."""
    story.get_singleton(NodeManager).add_grid(blocks, racks, nodes, amount)


@given("{racks:count} rack(s) of {nodes:count} node(s)[ labeled {labels}], each with {amount}")
@requires()
def create_racks(story: Story, racks: int, nodes: int, labels: dict[str, str] | None, amount: ResourceList) -> None:
    """In one block. A further step adds racks to it, and continues the numbering."""
    story.get_singleton(NodeManager).add_grid(None, racks, nodes, amount, labels)


@given("{nodes:count} node(s)[ labeled {labels}], each with {amount}")
@requires()
def create_rack_nodes(story: Story, nodes: int, labels: dict[str, str] | None, amount: ResourceList) -> None:
    """In one rack. A further step adds nodes to it, and continues the numbering."""
    story.get_singleton(NodeManager).add_grid(None, None, nodes, amount, labels)


@given("these nodes:")
@requires()
def create_nodes(story: Story, table: Table) -> None:
    """Column `node`; optional `zone`, `block`, `rack`, `has`, `pod slots`, `labels`, `taints`. The level columns of
    the first table, then the node, form the topology. Ties break by name, as text."""
    story.get_singleton(NodeManager).add_from_table(table)


@given("the topology ends at the {level}")
def set_lowest_topology_level(story: Story, level: str) -> None:
    """Kueue chooses down to that level, and the scheduler chooses the node."""
    story.get_singleton(NodeManager).set_lowest_level(level)


@when("these nodes join:")
@requires()
def join_nodes(story: Story, table: Table) -> None:
    """The columns of `these nodes:`. The block can be omitted for an existing rack."""
    story.get_singleton(NodeManager).add_from_table(table)


@when("the node {node} is cordoned")
@requires()
def cordon_node(story: Story, node: Node) -> None:
    node_events.set_node_cordoned(story, node, True)


@when("the node {node} is uncordoned")
@requires()
def uncordon_node(story: Story, node: Node) -> None:
    node_events.set_node_cordoned(story, node, False)


@when("the node {node} is drained")
def drain_node(story: Story, node: Node) -> None:
    """As `kubectl drain`. See [Drains](writing.md#drains)."""
    story.get_singleton(NodeDrainer).drain_nodes([node])


@when("the whole {level} {name} is drained")
def drain_domain_nodes(story: Story, level: str, name: str) -> None:
    """All its nodes are cordoned, and then drained one by one."""
    story.get_singleton(NodeDrainer).drain_nodes(node_events.list_domain_nodes(story, level, name))


@when("the node {node} is labeled {labels}")
@requires()
def label_node(story: Story, node: Node, labels: dict[str, str]) -> None:
    node_events.set_node_labels(story, node, labels)


@when("the node {node} is tainted {taints}")
@requires()
def taint_node(story: Story, node: Node, taints: list[Object]) -> None:
    node_events.add_node_taints(story, node, taints)


@when("the taint {taints} is lifted from the node {node}")
@requires()
def untaint_node(story: Story, taints: list[Object], node: Node) -> None:
    node_events.remove_node_taints(story, node, taints)


@when("the node {node} stops being ready")
@requires(Capability.NODE_REPLACEMENT)
def mark_node_not_ready(story: Story, node: Node) -> None:
    """It reports NotReady. Its pods are unchanged."""
    node_events.set_node_ready(story, node, False)


@when("the node {node} is ready again")
def mark_node_ready(story: Story, node: Node) -> None:
    node_events.set_node_ready(story, node, True)


@when("the node {node} is lost")
@requires()
def delete_node(story: Story, node: Node) -> None:
    """The Node is deleted, and its pods end."""
    node_events.remove_nodes(story, node)


@when("the nodes {nodes} are lost")
@requires()
def delete_nodes(story: Story, nodes: list[Node]) -> None:
    """Simultaneously."""
    node_events.remove_nodes(story, *nodes)


@when("the whole {level} {name} is lost")
@requires()
def delete_domain_nodes(story: Story, level: str, name: str) -> None:
    node_events.remove_nodes(story, *node_events.list_domain_nodes(story, level, name))


@when("the node running rank {rank:number} of {work} is lost")
@requires()
def delete_rank_node(story: Story, rank: int, work: Work) -> None:
    story.requirements.operations.add(ClusterOperation.REMOVE)
    node_events.remove_nodes(story, node_events.get_node_of_rank(work, rank))
