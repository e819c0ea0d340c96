"""A snapshot of the nodes and their pods at one point in time."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from rackproof.formatting import format_count, format_resource_amount, get_natural_sort_key
from rackproof.kube.objects import HOSTNAME_LABEL, get_labels, get_name, get_uid
from rackproof.kube.pod_resources import sum_resources
from rackproof.kube.resources import NODE, POD, Object
from rackproof.report.pictures.device_snapshot import DeviceSnapshot, NodeDevices
from rackproof.report.pictures.journal_snapshot import (
    READY,
    RUNNING,
    UNSCHEDULED,
    JournalSnapshot,
    PodIdentity,
    describe_waiting_phase,
    get_node_state,
    get_pod_display_state,
    get_pod_requests,
    list_scenario_taints,
)
from rackproof.scenario.nodes import NODE_ENTITY
from rackproof.scenario.story import Story
from rackproof.scenario.topologies import TopologyRegistry

type TopologyPath = tuple[tuple[str, str], ...]
"""A (level, domain name) pair for each topology level above a node, outermost first."""
type TopologyLevels = list[tuple[str, str]]
"""The name and the label key of each level."""

MAX_HARDWARE_LABELS = 2
HARDWARE_LABEL = re.compile(r"(product|accelerator|instance-type|model|capacity-type)$")


@dataclass(frozen=True)
class PodSnapshot:
    identity: PodIdentity
    state: str = RUNNING
    requests: dict[str, float] = field(default_factory=dict)
    is_mismatch: bool = False


@dataclass(frozen=True)
class NodeSnapshot:
    name: str
    path: TopologyPath = ()
    hardware: str = ""
    resource: str = "cpu"
    """The resource whose free capacity is shown."""
    allocatable: float = 0
    state: str = READY
    pods: tuple[PodSnapshot, ...] = ()
    labels: dict[str, str] = field(default_factory=dict)
    is_mismatch: bool = False
    devices: tuple[DeviceSnapshot, ...] = ()
    is_tainted: bool = False

    @property
    def free_capacity(self) -> float:
        return max(0, self.allocatable - sum(pod.requests.get(self.resource, 0) for pod in self.pods))


@dataclass(frozen=True)
class PlacementSnapshot:
    nodes: list[NodeSnapshot]
    pending_work: list[tuple[str, str]] = field(default_factory=list)
    """(job name, status text) pairs for jobs that are pending or have unscheduled pods."""
    marked_domains: frozenset[TopologyPath] = frozenset()
    show_usage: bool = True

    @property
    def has_work(self) -> bool:
        return bool(self.pending_work) or any(node.pods for node in self.nodes)


def build_placement_snapshot(journal: JournalSnapshot, time: float) -> PlacementSnapshot:
    pods_by_node: dict[str, list[PodSnapshot]] = defaultdict(list)
    unscheduled_counts: Counter[str] = Counter()
    devices = NodeDevices(journal, time)
    for pod, _ in journal.list_objects_at(POD, time):
        if (state := get_pod_display_state(pod)) == UNSCHEDULED:
            unscheduled_counts[journal.get_pod_identity(pod).work_name] += 1
        elif state:
            requests = get_pod_requests(pod)
            if gpu_count := devices.count_pod_gpus(get_uid(pod)):
                requests[journal.gpu_resource] = gpu_count
            pods_by_node[pod["spec"].get("nodeName")].append(
                PodSnapshot(journal.get_pod_identity(pod), state, requests)
            )
    notes = {
        work_name: f"has {format_count(count, 'pod')} {UNSCHEDULED}" for work_name, count in unscheduled_counts.items()
    }
    for transition in {entry.group_uid: entry for entry in journal.transitions if entry.time <= time}.values():
        if description := describe_waiting_phase(transition):
            notes[transition.work_name] = description
    # A node recreated with the same name replaces the deleted one.
    nodes = {
        get_name(node): (node, is_deleted)
        for node, is_deleted in journal.list_objects_at(NODE, time, include_deleted=True)
    }
    api_nodes = [node for node, _ in nodes.values()]
    levels = list_nested_levels(journal.story, api_nodes)
    hardware = _HardwareDescriber(journal, api_nodes, levels, devices)
    node_snapshots = [
        _build_node_snapshot(journal, node, is_deleted, hardware, levels, pods_by_node[name])
        for name, (node, is_deleted) in nodes.items()
    ]
    return PlacementSnapshot(sorted(node_snapshots, key=_get_sort_key), list(notes.items()))


def list_nested_levels(story: Story, nodes: list[Object]) -> TopologyLevels:
    """Return the levels to draw, outermost first.

    A level that is in no loaded Topology is drawn outermost only if it splits no domain.
    """
    names = {key: level for level, key in story.levels.items() if level != "node"}
    topology_keys = story.get_singleton(TopologyRegistry).list_keys()
    node_labels = list(map(get_labels, nodes))

    def splits_domain(key: str) -> bool:
        pairs = {
            (outermost_domain, labels.get(key))
            for labels in node_labels
            if (
                outermost_domain := next(
                    ((topology_key, labels[topology_key]) for topology_key in topology_keys if topology_key in labels),
                    None,
                )
            )
        }
        return len(pairs) > len({domain for domain, _ in pairs})

    other_keys = [key for key in names if key not in topology_keys]
    inner_keys = list(filter(splits_domain, other_keys))
    keys = [*(key for key in other_keys if key not in inner_keys), *topology_keys, *inner_keys]
    return [(names.get(key, key.rpartition("/")[2]), key) for key in keys]


class _HardwareDescriber:
    """Describes each node by its GPUs, and by the resources and labels that distinguish it from other nodes."""

    def __init__(
        self, journal: JournalSnapshot, nodes: list[Object], levels: TopologyLevels, devices: NodeDevices
    ) -> None:
        self._gpu_resource, self.devices = journal.gpu_resource, devices
        allocatables = [_get_allocatable(node) for node in nodes]
        self._varying_resources = [
            resource
            for resource in ("cpu", "memory")
            if len({allocatable.get(resource) for allocatable in allocatables}) > 1
        ]
        keys = {key for node in nodes for key in get_labels(node)} - {HOSTNAME_LABEL, *(key for _, key in levels)}
        declared_keys = keys & {key for node in journal.story.cast.get_all(NODE_ENTITY) for key in node.labels}
        varying_keys = sorted(key for key in declared_keys if len({get_labels(node).get(key) for node in nodes}) > 1)
        hardware_keys = sorted(filter(HARDWARE_LABEL.search, keys), key=lambda key: (key not in varying_keys, key))
        self._label_keys = (varying_keys if 0 < len(varying_keys) <= MAX_HARDWARE_LABELS else hardware_keys)[
            :MAX_HARDWARE_LABELS
        ]

    def describe_node(self, node: Object) -> str:
        allocatable, labels = _get_allocatable(node), get_labels(node)
        gpu_devices = self.devices.describe_gpus(get_name(node))
        main_resources = [self._gpu_resource] if allocatable.get(self._gpu_resource) else [] if gpu_devices else ["cpu"]
        resources = dict.fromkeys([*main_resources, *self._varying_resources])
        parts = [gpu_devices] if gpu_devices else []
        parts += [
            format_resource_amount(resource, allocatable.get(resource, 0), self._gpu_resource, may_round=True)
            for resource in resources
        ]
        for key in filter(labels.__contains__, self._label_keys):
            is_descriptive = labels[key] not in ("", "true", "false") and not labels[key].isdigit()
            parts.append(labels[key] if is_descriptive else f"{key.rpartition('/')[2]}={labels[key]}")
        return ", ".join(parts)


def _build_node_snapshot(
    journal: JournalSnapshot,
    node: Object,
    is_deleted: bool,
    hardware: _HardwareDescriber,
    levels: TopologyLevels,
    pods: list[PodSnapshot],
) -> NodeSnapshot:
    get_display_name, allocatable = journal.story.names.get_display_name, _get_allocatable(node)
    labels = {key: get_display_name(value) for key, value in get_labels(node).items()}
    if gpu_count := hardware.devices.count_gpus(get_name(node)):
        allocatable.setdefault(journal.gpu_resource, gpu_count)
    resource = journal.gpu_resource if allocatable.get(journal.gpu_resource) else "cpu"
    return NodeSnapshot(
        name=get_display_name(get_name(node)),
        path=tuple((level, labels[key]) for level, key in levels if key in labels),
        hardware=hardware.describe_node(node),
        resource=resource,
        allocatable=allocatable.get(resource, 0),
        state=get_node_state(node, is_deleted),
        pods=tuple(
            sorted(
                pods,
                key=lambda pod: (
                    journal.get_work_index(pod.identity.work_name),
                    pod.identity.role,
                    pod.identity.rank or 0,
                ),
            )
        ),
        labels=labels,
        devices=hardware.devices.list_snapshots(get_name(node)),
        is_tainted=bool(list_scenario_taints(node)),
    )


def _get_allocatable(node: Object) -> dict[str, float]:
    return {
        resource: float(value) for resource, value in sum_resources([node["status"].get("allocatable", {})]).items()
    }


def _get_sort_key(node: NodeSnapshot) -> list[str]:
    return list(map(get_natural_sort_key, [*(name for _, name in node.path), node.name]))
