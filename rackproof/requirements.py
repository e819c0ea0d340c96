"""A scenario's requirements for the cluster that runs it."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, TypedDict

OPTIONAL_LIBRARIES = {"codeflare-sdk": "codeflare"}
"""Maps each optional Python package to its extra. Tags and `Requirements.versions` may name these packages."""


def deep_merge(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in overrides.items():
        both_nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        result[key] = deep_merge(base[key], value) if both_nested else value
    return result


class KubernetesSettings(TypedDict, total=False):
    """The entry "kubernetes" of `Requirements.settings`."""

    api_server_flags: dict[str, str]
    """Additional flags, without their dashes."""
    controllers: list[str]
    """Additional controllers to run."""
    feature_gates: list[str]
    """Additional gates for all three binaries, as `Name=true`."""
    scheduler_configuration: dict[str, Any]
    """Fields of the KubeSchedulerConfiguration."""
    device_features: list[DeviceFeature]


class DeviceFeature(StrEnum):
    """A part of dynamic resource allocation (DRA) that a scenario uses. Each value follows "It"."""

    CLAIMS = "claims devices"
    PARTITIONS = "has partitions of a device"
    TAINTS = "has device taints"
    EXTENDED_RESOURCES = "has devices serve plain requests"
    SHARED_CAPACITY = "shares the capacity of a device"
    QUEUED_FALLBACK = "queues work whose device selector has a fallback"


@dataclass(frozen=True)
class DeviceSpec:
    """Identical devices of one node."""

    resource: str
    count: int
    attributes: dict[str, str] = field(default_factory=dict)
    partitions: list[tuple[int, str]] = field(default_factory=list)
    """Each way to divide one device, as a number of partitions and the memory of each."""
    taints: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class NodeSpec:
    """A node as the scenario declares it."""

    name: str
    """The Node name, if the target creates nodes on demand."""
    topology_values: dict[str, str] = field(default_factory=dict)
    """The label value for each topology level, if the target creates nodes on demand."""
    allocatable: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    taints: list[dict[str, Any]] = field(default_factory=list)
    devices: list[DeviceSpec] = field(default_factory=list)

    def convert_to_devices(self, resources: Collection[str]) -> NodeSpec:
        """Return a copy in which the allocatable amounts of `resources` are devices."""
        counts = {name: int(quantity) for name, quantity in self.allocatable.items() if name in resources}
        return replace(
            self,
            allocatable={name: quantity for name, quantity in self.allocatable.items() if name not in counts},
            devices=[*(DeviceSpec(name, count) for name, count in counts.items() if count), *self.devices],
        )


@dataclass(frozen=True, order=True)
class WorkKind:
    """The API kind of an object that a scenario submits, and whether it names a Kueue queue."""

    api_version: str
    kind: str
    is_queued: bool


class ClusterOperation(StrEnum):
    """An operation that the lab always allows. Other targets require permission for it or do not support it."""

    CORDON = "cordons a node"
    TAINT = "changes a node's taints"
    RELABEL = "changes a node's labels"
    REMOVE = "removes a node"
    USE_TOPOLOGY = "has a topology-aware flavor"
    USE_POD_GROUPS = "submits PodGroups"
    OMIT_HOSTNAME_LEVEL = "has a topology that ends above the node"
    ADD_NODES = "adds nodes after work has been submitted"
    SET_READINESS = "changes whether a node is ready"
    DEFER_RESIZES = "makes a kubelet hold back resizes"
    RESTART = "restarts a part of the control plane"


@dataclass
class Requirements:
    components: set[str] = field(default_factory=set)
    versions: list[tuple[str, str]] = field(default_factory=list)
    """Pairs of a component and a version specifier, such as ("kueue", ">=0.19")."""
    version_reasons: dict[tuple[str, str], str] = field(default_factory=dict)
    """The reason for an entry of `versions`, where one is given."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Process-wide settings, by component. Only scenarios with equal settings share a cluster."""
    exclusive: bool = False
    """No other scenario may run concurrently."""
    dedicated_cluster: bool = False
    """The scenario modifies the control plane, so no other scenario may use the cluster, even afterwards."""
    legacy_apis: bool = False
    """The scenario may use an operator API version other than the storage version, as user files and code may."""
    nodes: list[NodeSpec] = field(default_factory=list)
    operations: set[ClusterOperation] = field(default_factory=set)
    work_kinds: set[WorkKind] = field(default_factory=set)
    device_features: set[DeviceFeature] = field(default_factory=set)
    """Empty unless the scenario uses DRA."""
    device_classes: dict[str, str] = field(default_factory=dict)
    """The DeviceClass of each resource that generated nodes publish as devices, and that generated pods claim."""

    @property
    def settings_key(self) -> str:
        return json.dumps([self.settings, sorted(self.device_features), self.device_classes], sort_keys=True)
