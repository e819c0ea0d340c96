"""The loaded Topologies, and the node labels that identify a domain at each level."""

from collections.abc import Iterable
from dataclasses import dataclass

from rackproof.kube.objects import HOSTNAME_LABEL, get_condition, get_labels, get_name
from rackproof.kube.resources import Object
from rackproof.matchers.views import NodeView
from rackproof.scenario.story import Story

type LabelKeys = tuple[str, ...]


@dataclass(frozen=True)
class Hierarchy:
    domain_keys: dict[str, LabelKeys]
    """For each level above the node, widest first, the label keys that identify a domain. Its own key is the last.
    A Topology level with no name in the scenario is named by its label key.
    The number of keys is the level's depth, so an ancestor that does not identify the domain has the key "" instead."""
    topology_keys: LabelKeys
    """The label keys of the Topology that placed the work. Empty if no loaded Topology did."""


class TopologyRegistry:
    def __init__(self, story: Story) -> None:
        self._story = story
        self._keys: dict[str, LabelKeys] = {}
        self._flavor_topologies: dict[str, str] = {}

    def declare_topology(self, name: str, keys: LabelKeys) -> None:
        """Register a Topology that the API server has not validated yet. A later one may be rejected."""
        self._keys.setdefault(name, keys)

    def record_topology(self, name: str, keys: LabelKeys) -> None:
        """Register a Topology as the API server stored it."""
        self._keys[name] = keys

    def record_flavor(self, name: str, topology_name: str) -> None:
        self._flavor_topologies[name] = topology_name

    def list_keys(self) -> list[str]:
        """List the label keys of all loaded Topologies above the node level, widest first."""
        keys = _deduplicate(key for keys in self._keys.values() for key in keys if key != HOSTNAME_LABEL)
        return sorted(keys, key=lambda key: len(self.get_domain_keys(key)))

    def get_domain_keys(self, key: str, preferred: Iterable[LabelKeys] = ()) -> LabelKeys:
        """Return the ancestors of `key` and then `key`, from `preferred` or else any Topology. Empty if none has it."""
        for candidates in (preferred, self._keys.values()):
            if prefixes := [keys[: keys.index(key)] for keys in candidates if key in keys]:
                return (*_deduplicate(ancestor for prefix in prefixes for ancestor in prefix), key)
        return ()

    def build_hierarchy(self, flavors: Iterable[str] = ()) -> Hierarchy:
        """Build the level hierarchy. The Topologies of `flavors` take precedence over others."""
        names = {self._flavor_topologies.get(flavor, "") for flavor in flavors}
        assigned = [keys for name, keys in self._keys.items() if name in names]
        domain_keys: dict[str, LabelKeys] = {}
        parent_keys: LabelKeys = ()
        for level, key in self._story.levels.items():
            if level != "node":
                # A level that is in no Topology is ordered below the previous level of the scenario.
                domain_keys[level] = parent_keys = self.get_domain_keys(key, assigned) or (*parent_keys, key)
        for key in self.list_keys():
            if key not in self._story.levels.values():
                domain_keys[key] = self.get_domain_keys(key, assigned)
        for level, key in self._story.levels.items():
            # Only a Topology or the profile declares nesting. Any other level, such as a power feed, may cross racks.
            if level not in (*self._story.profile.levels, "node") and not self.get_domain_keys(key):
                domain_keys[level] = (*[""] * (len(domain_keys[level]) - 1), key)
        return Hierarchy(
            dict(sorted(domain_keys.items(), key=lambda item: len(item[1]))),
            _deduplicate(key for keys in assigned for key in keys),
        )


def build_node_views(story: Story, nodes: Iterable[Object], flavors: Iterable[str] = ()) -> dict[str, NodeView]:
    """Build views of `nodes`, keyed by object name, with the domains that the Topology of `flavors` defines."""
    hierarchy = story.get_singleton(TopologyRegistry).build_hierarchy(flavors)
    level_keys = {level: keys[-1] for level, keys in hierarchy.domain_keys.items()} | {"node": HOSTNAME_LABEL}
    topology_levels = tuple(level for level, key in level_keys.items() if key in hierarchy.topology_keys)
    views = {}
    for node in nodes:
        name = story.names.get_display_name(get_name(node))
        labels = {key: story.names.get_display_name(value) for key, value in get_labels(node).items()}
        domains = {
            level: tuple(labels.get(key, "") for key in keys)
            for level, keys in hierarchy.domain_keys.items()
            if keys[-1] in labels
        }
        is_ready = (get_condition(node, "Ready") or {}).get("status", "True") == "True"
        views[get_name(node)] = NodeView(name, labels, {**domains, "node": (name,)}, topology_levels, is_ready)
    return views


def _deduplicate(keys: Iterable[str]) -> LabelKeys:
    return tuple(dict.fromkeys(keys))
