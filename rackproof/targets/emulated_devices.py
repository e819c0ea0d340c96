"""Emulate a DRA driver: build its DeviceClasses and ResourceSlices, and the lab settings that they require.

kube-scheduler allocates devices from these objects alone. Scenarios in one lab share the classes, since Kueue reads
their names at startup.
"""

import json
from collections.abc import Iterator, Mapping
from itertools import batched
from typing import Any

from packaging.version import Version

from rackproof.formatting import GPU_MEMORY, GPU_PARTITION, format_quantity
from rackproof.kube.device_selectors import build_selectors
from rackproof.kube.objects import get_name, get_uid, parse_resource_quantity
from rackproof.kube.resources import Object
from rackproof.requirements import DeviceFeature, DeviceSpec, KubernetesSettings, Requirements, deep_merge
from rackproof.targets.profile import Profile

MAX_DEVICES_PER_SLICE = 64
"""The API's limit for a slice with taints or counters."""
MEMORY = "memory"
"""The counter that partitions consume, and the attribute that states their share of it."""
OWN_DOMAIN = "rackproof.test"
SEPARATE_COUNTER_SLICE_VERSION = Version("1.35")
# By feature and Kueue's minor release: the gate that is off by default. The last release stands for later ones.
KUEUE_GATES: dict[DeviceFeature, dict[int, str | None]] = {
    DeviceFeature.CLAIMS: {17: "DynamicResourceAllocation", 18: None},
    DeviceFeature.EXTENDED_RESOURCES: {17: "DRAExtendedResources", 18: "KueueDRAIntegrationExtendedResource", 19: None},
    DeviceFeature.PARTITIONS: {18: "KueueDRAIntegrationPartitionableDevices", 19: None},
    DeviceFeature.QUEUED_FALLBACK: {20: "KueueDRAIntegrationPrioritizedList"},
}


def build_lab_settings(requirements: Requirements, profile: Profile, kueue_version: str | None) -> dict[str, Any]:
    """Return the settings of `requirements`, plus those that its devices need. The scenario's own take precedence."""
    if not requirements.device_features:
        return requirements.settings
    settings = deep_merge(
        requirements.settings,
        {"kubernetes": KubernetesSettings(device_features=sorted(requirements.device_features))},
    )
    if not kueue_version or not requirements.device_classes:
        return settings
    gates = dict.fromkeys(_list_kueue_gates(requirements, Version(kueue_version).minor), True)
    return deep_merge(
        deep_merge({"kueue": {"featureGates": gates}}, settings),
        {"kueue": {"resources": {"deviceClassMappings": list_class_mappings(requirements, profile)}}},
    )


def list_class_mappings(requirements: Requirements, profile: Profile) -> list[Object]:
    """List Kueue's `deviceClassMappings`: those that the scenario sets, and one for each other generated class."""
    own_mappings = requirements.settings.get("kueue", {}).get("resources", {}).get("deviceClassMappings") or []
    mappings = {mapping.get("name"): mapping for mapping in own_mappings}
    for resource, class_name in sorted(requirements.device_classes.items()):
        if not any(class_name in mapping.get("deviceClassNames", ()) for mapping in own_mappings):
            mapping = _build_class_mapping(resource, profile)
            other_names = mappings.get(mapping["name"], {}).get("deviceClassNames", ())
            mappings[mapping["name"]] = mapping | {"deviceClassNames": [*other_names, class_name]}
    return list(mappings.values())


def _build_class_mapping(resource: str, profile: Profile) -> Object:
    if resource != GPU_PARTITION:
        return {"name": resource}
    driver = profile.get_device_class(profile.gpu)
    [selector] = build_selectors([f"device.driver == {json.dumps(driver)}"])
    counter = {"name": MEMORY, "driver": driver, "deviceSelector": selector}
    return {"name": GPU_MEMORY, "sources": [{"counter": counter}]}


def build_device_class(resource: str, profile: Profile, is_extended_resource: bool) -> Object:
    is_partition, attributes = resource == GPU_PARTITION, f'device.attributes["{OWN_DOMAIN}"]'
    driver = profile.get_device_class(profile.gpu if is_partition else resource)
    expressions = [
        f"device.driver == {json.dumps(driver)}",
        f"has({attributes}.partitionable)" if is_partition else f"!has({attributes}.partition)",
    ]
    spec: Object = {"selectors": build_selectors(expressions)}
    if is_extended_resource:
        spec["extendedResourceName"] = resource
    return {"metadata": {"name": profile.get_device_class(resource)}, "spec": spec}


def get_scenario_attributes(scenario_id: str) -> dict[str, str]:
    """Return the attributes of every generated device. Kueue evaluates a selector on the devices of all scenarios."""
    return {f"{OWN_DOMAIN}/scenario": scenario_id}


def build_slices(node: Object, spec: DeviceSpec, driver: str, first_index: int, kubernetes: Version) -> list[Object]:
    """Build the slices that publish `spec` on `node`. Device names are numbered from `first_index`."""
    prefix, slices = driver.partition(".")[0], []
    indexes = range(first_index, first_index + spec.count)
    for batch in batched(indexes, 1 if spec.partitions else MAX_DEVICES_PER_SLICE, strict=False):
        names = [f"{prefix}-{index}" for index in batch]
        contents: list[Object] = [{"devices": [_build_device(name, spec, {}) for name in names]}]
        if spec.partitions:
            devices, counters = _build_partitions(names[0], spec)
            contents = [devices, counters] if kubernetes >= SEPARATE_COUNTER_SLICE_VERSION else [devices | counters]
        pool = {"name": f"{get_name(node)}.{names[0]}", "generation": 1, "resourceSliceCount": len(contents)}
        owner = {"apiVersion": "v1", "kind": "Node", "name": get_name(node), "uid": get_uid(node)}
        slices += [
            {
                "metadata": {"name": f"{pool['name']}.{driver}-{index}", "ownerReferences": [owner]},
                "spec": {"driver": driver, "nodeName": get_name(node), "pool": pool, **content},
            }
            for index, content in enumerate(contents)
        ]
    return slices


def _build_partitions(name: str, spec: DeviceSpec) -> tuple[Object, Object]:
    """Return the slice fields for one GPU: the whole of it and each partition, and the counter that they share."""
    total = format_quantity(MEMORY, max(count * parse_resource_quantity(size) for count, size in spec.partitions))
    sizes = [size for count, size in spec.partitions for _ in range(count)]
    entries = [(name, total), *((f"{name}-part-{index}", size) for index, size in enumerate(sizes))]
    devices = []
    for device_name, size in entries:
        markers = ["partitionable"] if device_name == name else ["partitionable", "partition"]
        attributes = {MEMORY: size} | {f"{OWN_DOMAIN}/{marker}": "true" for marker in markers}
        consumption = {"counterSet": name, "counters": {MEMORY: {"value": size}}}
        devices.append(_build_device(device_name, spec, attributes) | {"consumesCounters": [consumption]})
    return {"devices": devices}, {"sharedCounters": [{"name": name, "counters": {MEMORY: {"value": total}}}]}


def _build_device(name: str, spec: DeviceSpec, extra_attributes: Mapping[str, str]) -> Object:
    attributes = {key: {"string": value} for key, value in {**spec.attributes, **extra_attributes}.items()}
    return {"name": name, "attributes": attributes, **({"taints": spec.taints} if spec.taints else {})}


def _list_kueue_gates(requirements: Requirements, minor: int) -> Iterator[str]:
    for feature in requirements.device_features:
        gates = [gate for first_minor, gate in KUEUE_GATES.get(feature, {}).items() if first_minor <= minor]
        yield from filter(None, gates[-1:])
