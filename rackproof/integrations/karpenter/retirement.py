"""Retire a node, or start the termination of a workload."""

import time

from rackproof.errors import Mistake
from rackproof.integrations.karpenter import api
from rackproof.integrations.karpenter.drain_monitor import watch_drain
from rackproof.integrations.karpenter.history import find_node_claim_name
from rackproof.integrations.karpenter.kinds import Workload
from rackproof.integrations.karpenter.pool_nodes import PoolNode, PoolNodeRegistry
from rackproof.kube.objects import get_name, is_deleting
from rackproof.kube.resources import NODE
from rackproof.scenario.controller import EventType
from rackproof.scenario.judge import judge_of
from rackproof.scenario.node_events import get_node_of_rank
from rackproof.scenario.nodes import Node
from rackproof.scenario.observation import list_pods
from rackproof.scenario.story import PlanningInterrupt, Story
from rackproof.scenario.work import Work


def retire_node(story: Story, pool_node: PoolNode) -> None:
    """Delete the NodeClaim of `pool_node`, and wait until Karpenter has tainted or deleted the node."""
    if pool_node.retired or pool_node.node.is_removed:
        raise Mistake(
            f'The node "{pool_node.node.name}" was {"retired" if pool_node.retired else "lost"} in an earlier step.'
        )
    pool_node.retired = True
    judge_of(story).event(EventType.NODE_CHANGE, loses_pods=True)
    watch_drain(story, pool_node)
    journal, name = story.stage.journal, pool_node.node.object_name
    journal.wait_until(f'the NodeClaim of "{pool_node.node.name}"', lambda: find_node_claim_name(story, pool_node))
    pool_node.retired_at = time.monotonic()
    story.stage.api.delete(api.NODE_CLAIM, find_node_claim_name(story, pool_node))
    journal.wait_until(
        f'Karpenter to start draining "{pool_node.node.name}"',
        lambda: not (node := journal.find_object(NODE, name)) or api.is_retiring(node),
    )


def retire_node_of_rank(story: Story, work: Work, rank: int) -> None:
    try:
        node = get_node_of_rank(work, rank)
    except PlanningInterrupt:
        # The node is unknown in the planning pass, but later steps can still refer to "that node".
        node = Node(f'under rank {rank} of "{work.name}", {len(story.get_singleton(PoolNodeRegistry).pool_nodes)}')
    retire_node(story, story.get_singleton(PoolNodeRegistry).select_node(node))


def start_termination(work: Work) -> None:
    """Delete `work`, and return while its pods are still terminating."""
    if not isinstance(work.kind, Workload) or not work.kind.shutdown_seconds:
        raise Mistake(f'"{work.name}" takes no time to stop. Give it some, in the column "takes to stop".')
    if work.deleted:
        raise Mistake(f'"{work.name}" was deleted in an earlier step.')
    work.deleted = True
    judge_of(work.story).event()
    stage = work.story.stage
    for api_object in work.objects:
        stage.api.delete(work.kind.resource, get_name(api_object), stage.namespace)
    stage.journal.wait_until(f'"{work.name}" to start stopping', lambda: all(map(is_deleting, list_pods(work))))
