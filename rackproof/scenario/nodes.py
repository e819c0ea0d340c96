"""Parse, register and provision a scenario's nodes."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import prod

from rackproof.errors import Mistake, build_unknown_name_error
from rackproof.formatting import GPU_PARTITION
from rackproof.kube.objects import HOSTNAME_LABEL, get_name
from rackproof.kube.resources import NODE, Object
from rackproof.requirements import ClusterOperation, DeviceSpec, NodeSpec
from rackproof.scenario import devices, value_parsers
from rackproof.scenario.cast import EntityType
from rackproof.scenario.controller import EventType
from rackproof.scenario.judge import judge_of
from rackproof.scenario.names import NUMBERED_NAME_PATTERN
from rackproof.scenario.scheduler import get_default_scheduler
from rackproof.scenario.story import Story
from rackproof.scenario.tables import Table, TableRow, attach_line_number
from rackproof.scenario.topologies import LabelKeys, TopologyRegistry
from rackproof.scenario.work import WORK_ENTITY


@dataclass
class Node:
    name: str
    domains: dict[str, str] = field(default_factory=dict)
    """The display name of its domain at each level above the node."""
    allocatable: value_parsers.ResourceList = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    taints: list[Object] = field(default_factory=list)
    object_name: str = ""
    is_removed: bool = False
    devices: list[DeviceSpec] = field(default_factory=list)
    """Shared with its `NodeSpec`, since a later step adds them."""


NODE_ENTITY = EntityType[Node]("node")
GRID_LEVELS = ("block", "rack")


class NodeManager:
    def __init__(self, story: Story) -> None:
        self._story = story
        self._name_counters: Counter[str] = Counter()
        self._default_domains: dict[str, str] = {}
        self._declarations = story.declarations
        self._labeled_nodes: list[Node] = []
        self._lowest_level = "node"
        self.provider_override: Callable[[Sequence[NodeSpec]], list[Object]] | None = None
        """If set, provisions all later nodes instead of the target's NodeProvider."""

    @property
    def topology_levels(self) -> list[str]:
        """The levels of the scenario's first nodes, even if a later step adds them."""
        levels = [*(self._declarations.topology_levels or self._story.plan.declarations.topology_levels or ()), "node"]
        return levels[: levels.index(self._lowest_level) + 1]

    def set_lowest_level(self, level: str) -> None:
        if self._story.cast.get_all("queue") or self._story.cast.get_all("flavor"):
            raise Mistake("Say where the topology ends before the flavors and queues that use it.")
        if level not in (self._declarations.topology_levels or ()):
            raise build_unknown_name_error("level of the nodes so far", level, self._declarations.topology_levels or ())
        self._lowest_level = level
        self._story.requirements.operations.add(ClusterOperation.OMIT_HOSTNAME_LEVEL)

    def add_grid(
        self,
        block_count: int | None,
        racks_per_block: int | None,
        nodes_per_rack: int,
        allocatable: value_parsers.ResourceList,
        labels: dict[str, str] | None = None,
    ) -> None:
        """Add numbered nodes. A count of None puts them in the default domain of that level."""
        counts = block_count or 1, racks_per_block or 1, nodes_per_rack
        self._check_node_limit(prod(counts))
        for level in GRID_LEVELS:
            if self._story.levels.get(level) in (labels or ()):
                raise Mistake(f"This step names each {level} itself. To choose the names, use `these nodes:`.")
        self._story.names.uses_numeric_order = True
        new_nodes, domains = [], {}
        if not block_count:
            self._continue_numbering()
            domains = self._get_default_domains(GRID_LEVELS[:1] if racks_per_block else GRID_LEVELS)
        for _, rack_index, node_index in product(*map(range, counts)):
            if block_count and not rack_index and not node_index:
                domains["block"] = self._generate_name("block")
            if racks_per_block and not node_index:
                domains["rack"] = self._generate_name("rack")
            node = Node(self._generate_name("node"), dict(domains), allocatable, dict(labels or {}))
            new_nodes.append(self._story.cast.add("node", node))
        self._provision_nodes(new_nodes)

    def _continue_numbering(self) -> None:
        """Advance the counters past the numbered names that a table has used."""
        for node in self._story.cast.get_all(NODE_ENTITY):
            for level, name in {**node.domains, "node": node.name}.items():
                if match := NUMBERED_NAME_PATTERN.fullmatch(name):
                    self._name_counters[level] = max(self._name_counters[level], int(match[2]))

    def _get_default_domains(self, levels: Sequence[str]) -> dict[str, str]:
        """Return a domain for each of `levels`: that of all nodes so far, or else a new one that later calls reuse."""
        nodes = self._story.cast.get_all(NODE_ENTITY)
        common_items = set.intersection(*(set(node.domains.items()) for node in nodes)) if nodes else set()
        common_domains = dict(common_items)
        domains = {level: name for level, name in common_domains.items() if level not in GRID_LEVELS}
        for level in levels:
            if level not in self._default_domains:
                self._default_domains[level] = common_domains.get(level) or self._generate_name(level)
            domains[level] = self._default_domains[level]
        return {level: domains[level] for level in (*self._story.levels, *levels) if level in domains}

    def add_from_table(self, table: Table) -> None:
        levels = [level for level in self._story.levels if level != "node"]
        rows = table.parse_rows(["node"], [*levels, "has", "pod slots", "labels", "taints"])
        self._check_node_limit(len(rows))
        known_paths = {tuple(node.domains.items()) for node in self._story.cast.get_all(NODE_ENTITY)}
        existing_labels = [_get_labels(self._story, node) for node in self._story.cast.get_all(NODE_ENTITY)]
        new_nodes = []
        for row in rows:
            with attach_line_number(row.line_numbers["node"]):
                domains = {level: row[level] for level in levels if level in row}
                node = self._parse_node(row, self._add_parent_domains(domains, known_paths))
                self._inherit_topology_labels(node, existing_labels)
                new_nodes.append(self._story.cast.add("node", node))
        self._provision_nodes(new_nodes)

    def add_labeled_nodes(self, nodes: list[Node]) -> None:
        """Register `nodes`, which keep their own names and labels. The caller creates the Node objects."""
        self._check_node_limit(len(nodes))
        for node in nodes:
            self._labeled_nodes.append(self._story.cast.add("node", node))
        self._assign_domains_from_labels()

    def declare_topology(self, name: str, keys: LabelKeys) -> None:
        self._story.get_singleton(TopologyRegistry).declare_topology(name, keys)
        self._assign_domains_from_labels()

    def set_level_label(self, level: str, label: str) -> None:
        story = self._story
        labeled_names = {node.name for node in self._labeled_nodes}
        if any(level in node.domains for node in story.cast.get_all(NODE_ENTITY) if node.name not in labeled_names):
            raise Mistake(f"Say how {level}s are labeled before any node is given one.")
        if level == "node":
            raise Mistake("A node is known by its name, and needs no label.")
        label_keys = {key for node in self._labeled_nodes for key in node.labels}
        if self._labeled_nodes and label not in label_keys:
            raise build_unknown_name_error("label of these nodes", label, sorted(label_keys))
        story.levels[level] = label
        story.levels["node"] = story.levels.pop("node")
        self._assign_domains_from_labels()

    def _assign_domains_from_labels(self) -> None:
        if not self._labeled_nodes:
            return
        story = self._story
        story.levels = _sort_levels(story, self._labeled_nodes)
        domain_levels = {level: label for level, label in story.levels.items() if level != "node"}
        for node in self._labeled_nodes:
            node.domains = {level: node.labels[label] for level, label in domain_levels.items() if label in node.labels}
            story.names.sortable_names.update(
                {name: name for name in (node.labels.get(HOSTNAME_LABEL, ""), *node.domains.values())}
            )
        self._declarations.topology_levels = [
            level for level in domain_levels if any(level in node.domains for node in self._labeled_nodes)
        ]

    def _parse_node(self, row: TableRow, domains: dict[str, str]) -> Node:
        allocatable = row.parse_optional(
            "has", lambda text: value_parsers.parse_resource_list(text, self._story.profile.gpu), {}
        )
        if "pod slots" in row:
            allocatable["pods"] = str(row.parse_required("pod slots", value_parsers.parse_integer))
        labels = row.parse_optional("labels", value_parsers.parse_labels, {})
        for level in domains:
            if self._story.levels[level] in labels:
                raise Mistake(
                    f"The {level} is given twice: in its column, and as the label {self._story.levels[level]}."
                )
        return Node(
            row["node"], domains, allocatable, labels, row.parse_optional("taints", value_parsers.parse_taints, [])
        )

    def _add_parent_domains(
        self, domains: dict[str, str], known_paths: set[tuple[tuple[str, str], ...]]
    ) -> dict[str, str]:
        """Complete `domains` with the parents in `known_paths`. Raise Mistake if several paths match."""
        if not domains:
            return domains
        level, name = next(iter(domains.items()))
        parent_paths = {path[: path.index((level, name))] for path in known_paths if (level, name) in path}
        if len(parent_paths) > 1:
            raise Mistake(f'More than one {level} is named "{name}". Add the columns that say which one this is.')
        return {**dict(next(iter(parent_paths), ())), **domains}

    def _inherit_topology_labels(self, node: Node, existing_labels: list[dict[str, str]]) -> None:
        """Copy to `node` the labels that a loaded Topology has above the existing domain that `node` joins."""
        for level in reversed(node.domains):
            labels = _get_labels(self._story, node)
            keys = self._story.get_singleton(TopologyRegistry).get_domain_keys(self._story.levels[level])
            missing_keys = [key for key in keys if key not in labels]
            if not missing_keys:
                continue
            candidates = {
                tuple((key, other[key]) for key in missing_keys if key in other)
                for other in existing_labels
                if all(other.get(key) == labels[key] for key in keys if key in labels)
            }
            if len(candidates) > 1:
                raise Mistake(
                    f'More than one {level} is named "{node.domains[level]}". '
                    f"Say which one this is with the labels {', '.join(missing_keys)}."
                )
            node.labels.update(*candidates)

    def _generate_name(self, prefix: str) -> str:
        self._name_counters[prefix] += 1
        return f"{prefix}-{self._name_counters[prefix]}"

    def _check_node_limit(self, added_count: int) -> None:
        if (total := len(self._story.cast.get_all(NODE_ENTITY)) + added_count) > value_parsers.MAX_COUNT:
            raise Mistake(f"That makes {total:,} nodes, and a scenario may have {value_parsers.MAX_COUNT:,}.")

    def _provision_nodes(self, nodes: list[Node]) -> None:
        story = self._story
        if self._declarations.topology_levels is None:
            self._declarations.topology_levels = [
                level for level in story.levels if any(level in node.domains for node in nodes)
            ]
        node_specs = [self._build_node_spec(node) for node in nodes]
        story.requirements.nodes += node_specs
        resources = {resource for node in nodes for resource in node.allocatable}
        if GPU_PARTITION in resources:
            raise Mistake("Partitions are given in the column `partitions` of `these devices:`.")
        devices.declare_resources(story, resources)
        if story.cast.get_all(WORK_ENTITY):
            story.requirements.operations.add(ClusterOperation.ADD_NODES)
        judge_of(story).event(EventType.NODE_CHANGE)
        story.stage.start_watch(NODE)
        story.stage.register_for_cleanup(NODE)
        claimed_resources = devices.get_claimed_resources(story)
        node_specs = [node_spec.convert_to_devices(claimed_resources) for node_spec in node_specs]
        created_nodes = (self.provider_override or story.stage.node_provider.provide_nodes)(node_specs)
        for node, created_node in zip(nodes, created_nodes, strict=True):
            node.object_name = get_name(created_node)
            story.names.register_name(node.object_name, node.name)
            story.stage.journal.wait_for_write(NODE, created_node)
        if claimed_resources:
            story.get_singleton(devices.DeviceManager).publish_devices(
                zip(created_nodes, (node_spec.devices for node_spec in node_specs), strict=True)
            )

    def _build_node_spec(self, node: Node) -> NodeSpec:
        names, levels = self._story.names, self._story.levels
        domain_labels = {levels[level]: names.get_sortable_name(name) for level, name in node.domains.items()}
        return NodeSpec(
            names.get_sortable_name(node.name),
            domain_labels,
            node.allocatable,
            resolve_labels(self._story, node.labels) | get_default_scheduler(self._story).build_node_labels(),
            node.taints,
            node.devices,
        )


def _sort_levels(story: Story, nodes: list[Node]) -> dict[str, str]:
    """Return the scenario's levels, widest first.

    A level that is not in the profile is inserted above the first level whose domains are each nested in one of its
    own.
    """
    levels, profile_levels = story.levels, story.profile.levels

    def contains(outer_level: str, inner_level: str) -> bool:
        keys = story.get_singleton(TopologyRegistry).get_domain_keys(levels[inner_level]) or (levels[inner_level],)
        pairs = {
            (node.labels.get(levels[outer_level]), tuple(map(node.labels.get, keys)))
            for node in nodes
            if levels[inner_level] in node.labels
        }
        return bool(pairs) and len(pairs) == len({inner for _, inner in pairs})

    order = [level for level in profile_levels if level != "node"]
    for level in levels:
        if level not in (*profile_levels, "node"):
            order.insert(
                next((index for index, other in enumerate(order) if contains(level, other)), len(order)), level
            )
    return {level: levels[level] for level in (*order, "node")}


def get_lowest_level(story: Story) -> str:
    return story.get_singleton(NodeManager).topology_levels[-1]


def list_nodes_in_domain(story: Story, level: str, name: str, include_removed: bool = False) -> list[Node]:
    """List a domain's nodes. `name` may be qualified by parent domains, as in "b1/r1"."""
    keys = story.get_singleton(TopologyRegistry).build_hierarchy().domain_keys.get(level)
    domains: dict[tuple[str, ...], list[Node]] = {}
    for node in story.cast.get_all(NODE_ENTITY):
        labels = _get_labels(story, node)
        if keys and keys[-1] in labels and (include_removed or not node.is_removed):
            domains.setdefault(tuple(labels.get(key, "") for key in keys), []).append(node)
    full_names = {path: "/".join(filter(None, path)) for path in domains}
    matches = [path for path in domains if path[-1] == name] or [
        path for path in domains if f"/{full_names[path]}".endswith(f"/{name}")
    ]
    if not matches:
        raise build_unknown_name_error(level, name, dict.fromkeys(path[-1] for path in domains))
    if len(matches) > 1:
        choices = " or ".join(f'"{full_names[path]}"' for path in matches[:3])
        raise Mistake(f'More than one {level} is named "{name}". Say which, as in {choices}.')
    return domains[matches[0]]


def _get_labels(story: Story, node: Node) -> dict[str, str]:
    """Return the labels of `node`, including those of its domains, with display names as values."""
    return {story.levels[level]: name for level, name in node.domains.items()} | node.labels


def resolve_labels(story: Story, labels: dict[str, str]) -> dict[str, str]:
    """Return `labels` with the display names of nodes and domains replaced by their object names."""
    topology_keys = {
        HOSTNAME_LABEL,
        *(story.levels[level] for level in story.get_singleton(NodeManager).topology_levels),
    }
    return {
        key: story.names.get_sortable_name(value) if key in topology_keys and value else value
        for key, value in labels.items()
    }
