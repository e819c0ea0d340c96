"""Account for tie-breaking by name, since existing nodes may sort differently from their display names."""

from rackproof.kube.objects import HOSTNAME_LABEL, get_labels, get_name
from rackproof.kube.resources import NODE
from rackproof.scenario.nodes import NODE_ENTITY, NodeManager
from rackproof.scenario.scheduler import get_work_scheduler
from rackproof.scenario.story import Story
from rackproof.scenario.topologies import TopologyRegistry
from rackproof.scenario.work import Work


def reorder_rank_map(story: Story, ranks: dict[int, str]) -> dict[int, str]:
    """Convert `ranks` that follow the scenario's node order to the cluster's node order."""
    sorted_ranks = sorted(ranks)
    object_names = [story.cast.get(NODE_ENTITY, ranks[rank]).object_name for rank in sorted_ranks]
    reordered_names = story.stage.node_provider.sort_in_cluster_order(object_names)
    return (
        ranks
        if reordered_names == object_names
        else dict(zip(sorted_ranks, map(story.names.get_display_name, reordered_names), strict=True))
    )


def get_node_sort_keys(work: Work) -> dict[str, list[str]]:
    """Return the sort key of each node: its label values at the Topology levels of `work`, widest first."""
    story = work.story
    hierarchy = story.get_singleton(TopologyRegistry).build_hierarchy(
        get_work_scheduler(work).get_status(work).flavor_names
    )
    scenario_keys = [
        key
        for level in story.get_singleton(NodeManager).topology_levels
        for key in hierarchy.domain_keys.get(level, ())
    ]
    keys = [*(hierarchy.topology_keys or scenario_keys), HOSTNAME_LABEL]
    return {
        story.names.get_display_name(get_name(node)): [get_labels(node).get(key, "") for key in keys]
        for node in story.stage.journal.list_objects(NODE)
    }
