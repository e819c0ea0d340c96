"""Resolve references to pool nodes: "that node", the node of a workload, and retired nodes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from rackproof.errors import Mistake, Unsupported
from rackproof.integrations.karpenter.pools import NodePool
from rackproof.scenario.nodes import NODE_ENTITY, Node
from rackproof.scenario.story import Story
from rackproof.scenario.work import Work


@dataclass
class PoolNode:
    """A node provisioned from a NodePool."""

    node: Node
    pool: NodePool
    retired: bool = False
    retired_at: float = 0
    """Monotonic time (the journal's clock) just before the NodeClaim was deleted."""
    deletion_expected: bool = False


class PoolNodeRegistry:
    def __init__(self, story: Story) -> None:
        self._story = story
        self._node_counts: Counter[str] = Counter()
        self._nodes_by_work: dict[str, PoolNode] = {}
        self._last_referenced: PoolNode | None = None
        self._source: tuple[NodePool, set[str]] | None = None
        self.pool_nodes: dict[str, PoolNode] = {}

    def add_shared_node(self, pool: NodePool, works: Sequence[Work]) -> Node:
        self._node_counts[pool.name] += 1
        node = self._story.cast.add("node", Node(f"{pool.name}-{self._node_counts[pool.name]}"))
        self._last_referenced = self.pool_nodes[node.name] = PoolNode(node, pool)
        self._nodes_by_work.update((work.name, self._last_referenced) for work in works)
        return node

    def set_source_pool(self, pool: NodePool) -> None:
        """Record that all nodes declared after this call are provisioned from `pool`."""
        if self._source:
            raise Mistake(f'The nodes already come from "{self._source[0].name}".')
        self._source = pool, {node.name for node in self._story.cast.get_all(NODE_ENTITY)}

    def get_last_referenced(self) -> PoolNode:
        if self._last_referenced is None:
            raise Mistake("No earlier step names a node from a pool, so there is no such node.")
        return self._last_referenced

    def get_work_node(self, work: Work) -> PoolNode:
        work.require_generated("has no node of its own from a pool")
        if work.name not in self._nodes_by_work:
            raise Mistake(f'"{work.name}" has no node of its own. List it under "these workloads share one node".')
        return self._nodes_by_work[work.name]

    def select_work_node(self, work: Work) -> PoolNode:
        self._last_referenced = self.get_work_node(work)
        return self._last_referenced

    def select_node(self, node: Node) -> PoolNode:
        if node.name not in self.pool_nodes:
            if not self._source or node.name in self._source[1]:
                if self._story.names.preserves_names:
                    raise Unsupported("A node from your own files has no NodeClaim to retire. It can be drained.")
                raise Mistake('Only a node from a pool can be retired. First say: the nodes come from "<pool>".')
            self.pool_nodes[node.name] = PoolNode(node, self._source[0])
        self._last_referenced = self.pool_nodes[node.name]
        return self._last_referenced
