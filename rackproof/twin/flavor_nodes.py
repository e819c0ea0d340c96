"""Determine which nodes a ResourceFlavor selects, from the live objects."""

from collections.abc import Iterable

from rackproof.errors import Mistake
from rackproof.kube.objects import get_labels, get_name
from rackproof.kube.resources import NODE, Object
from rackproof.scenario.story import Story
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.api import parse_level_keys
from rackproof.schedulers.kueue.queues import FLAVOR_ENTITY


def get_node_names_by_flavor(story: Story, first: str, second: str) -> dict[str, set[str]]:
    """Return the node names that flavors `first` and `second` select. Ignore taints, which any job can tolerate."""
    flavors = [story.cast.get(FLAVOR_ENTITY, name) for name in (first, second)]
    if first == second:
        raise Mistake(f'The flavor "{first}" is named twice.')
    stage, node_names = story.stage, {}
    stage.start_watch(NODE)
    for flavor in flavors:
        spec = stage.api.get(kueue.FLAVOR, flavor.object_name).get("spec", {})
        topologies = stage.api.items(kueue.TOPOLOGY) if "topologyName" in spec else []
        node_names[flavor.name] = {
            story.names.get_display_name(get_name(node))
            for node in stage.journal.list_objects(NODE)
            if matches_node_labels(spec, node) and not get_topology_exclusion_reason(spec, node, topologies)
        }
    return node_names


def matches_node_labels(flavor_spec: Object, node: Object) -> bool:
    return bool(flavor_spec.get("nodeLabels", {}).items() <= get_labels(node).items())


def get_topology_exclusion_reason(flavor_spec: Object, node: Object, topologies: Iterable[Object]) -> str:
    """Return the reason that the flavor's Topology excludes `node`, or "". Kueue requires a label for each level."""
    if not (name := flavor_spec.get("topologyName")):
        return ""
    if not (topology := next((topology for topology in topologies if get_name(topology) == name), None)):
        return f'needs the Topology "{name}", which does not exist'
    missing_keys = [key for key in parse_level_keys(topology) if key not in get_labels(node)]
    return f"lacks the Topology label {missing_keys[0]}" if missing_keys else ""
