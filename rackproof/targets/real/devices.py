"""Match a scenario's devices to the ResourceSlices of an existing cluster."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from rackproof.errors import Unsupported
from rackproof.kube import devices as dra
from rackproof.kube.api import Api, ForbiddenError
from rackproof.kube.device_selectors import build_attribute_test, build_selectors, matches_selectors
from rackproof.kube.devices import Device
from rackproof.kube.objects import get_name
from rackproof.kube.resources import Object
from rackproof.requirements import DeviceFeature, DeviceSpec, Requirements
from rackproof.targets.real.cluster_info import ClusterInfo

FALLBACK_GATE = "KueueDRAIntegrationPrioritizedList"

type DeviceType = tuple[str, frozenset[tuple[str, str]]]
"""A resource, and those of the scenario's attribute values that a device has."""


class DeviceInventory:
    """The cluster's DeviceClasses and untainted node-local devices. Empty if the user may not list them."""

    def __init__(self, api: Api, cluster_info: ClusterInfo) -> None:
        self._cluster_info = cluster_info
        self._class_specs: dict[str, Object] = {}
        self._devices_by_node: dict[str, list[Device]] = defaultdict(list)
        if cluster_info.resources.get(f"resourceslices.{dra.DRA_GROUP}") == dra.RESOURCE_SLICE:
            with suppress(ForbiddenError):
                self._class_specs = {get_name(entry): entry["spec"] for entry in api.items(dra.DEVICE_CLASS)}
                for device in dra.list_devices(api.items(dra.RESOURCE_SLICE)):
                    if not device.is_tainted:
                        self._devices_by_node[device.node_name].append(device)

    def list_node_devices(self, node_name: str, device_classes: Mapping[str, str]) -> dict[str, list[Device]]:
        """Return the devices of the node for each resource of `device_classes`."""
        return {
            resource: [
                device
                for device in self._devices_by_node[node_name]
                if matches_selectors(self._class_specs[class_name].get("selectors", ()), device)
            ]
            for resource, class_name in device_classes.items()
            if class_name in self._class_specs
        }

    def check_requirements(self, requirements: Requirements, gpu_resource: str) -> None:
        """Raise Unsupported unless the cluster serves and counts each device as the scenario assumes."""
        for resource, class_name in requirements.device_classes.items():
            if class_name not in self._class_specs:
                raise Unsupported(
                    f"It claims {resource} as devices, and this cluster has no DeviceClass {class_name}. "
                    'Name the class under "device_classes" in the profile.'
                )
            if self.list_node_devices("", {resource: class_name})[resource]:
                raise Unsupported(f"The DeviceClass {class_name} has devices that are not local to a leased node.")
            if resource == gpu_resource and DeviceFeature.EXTENDED_RESOURCES in requirements.device_features:
                if self._class_specs[class_name].get("extendedResourceName") != resource:
                    raise Unsupported(f"The DeviceClass {class_name} does not serve plain requests for {resource}.")
            elif "kueue" in requirements.components:
                self._check_class_mapping(resource, class_name)
        gates = (self._cluster_info.kueue_configuration or {}).get("featureGates") or {}
        if DeviceFeature.QUEUED_FALLBACK in requirements.device_features and not gates.get(FALLBACK_GATE):
            raise Unsupported(f"It {DeviceFeature.QUEUED_FALLBACK}, and Kueue's gate {FALLBACK_GATE} is not on.")

    def _check_class_mapping(self, resource: str, class_name: str) -> None:
        if (configuration := self._cluster_info.kueue_configuration) is None:
            raise Unsupported(f"It needs quota for the DeviceClass {class_name}, and Kueue's configuration is unknown.")
        mappings = (configuration.get("resources") or {}).get("deviceClassMappings") or ()
        if not any(
            mapping["name"] == resource and class_name in mapping["deviceClassNames"] and not mapping.get("sources")
            for mapping in mappings
        ):
            raise Unsupported(
                f"It needs quota of {resource}, and Kueue's deviceClassMappings do not count the DeviceClass "
                f'{class_name} under that name. The profile key "gpu" sets the name for GPUs.'
            )


class DeviceMatcher:
    """As with node labels, a device must lack the scenario's attribute values that its own spec does not have."""

    def __init__(self, specs: Iterable[DeviceSpec], device_classes: Mapping[str, str]) -> None:
        self.device_classes = device_classes
        self._attributes = {pair for spec in specs for pair in spec.attributes.items()}

    def compute_surplus(
        self, specs: Sequence[DeviceSpec], node_devices: Mapping[str, Sequence[Device]]
    ) -> dict[DeviceType, int]:
        """Return the number of `node_devices` of each type beyond `specs`. A negative number is a shortage."""
        counts = Counter(
            (resource, frozenset(pair for pair in self._attributes if device.get_attribute(pair[0]) == pair[1]))
            for resource, devices in node_devices.items()
            for device in devices
        )
        for spec in specs:
            counts[spec.resource, frozenset(spec.attributes.items())] -= spec.count
        return {device_type: count for device_type, count in counts.items() if count}

    def build_filler_claim(self, surplus: Mapping[DeviceType, int]) -> Object:
        """Build the spec of a claim for exactly the devices in `surplus`."""
        requests = []
        for index, ((resource, attributes), count) in enumerate(surplus.items()):
            tests = (f"{'' if pair in attributes else '!'}{build_attribute_test(*pair)}" for pair in self._attributes)
            request = {
                "deviceClassName": self.device_classes[resource],
                "count": count,
                "selectors": build_selectors(tests),
            }
            requests.append({"name": f"surplus-{index}", "exactly": request})
        return {"devices": {"requests": requests}}


def describe_devices(spec: DeviceSpec) -> str:
    attributes = f" ({', '.join(map('='.join, spec.attributes.items()))})" if spec.attributes else ""
    return f"{spec.count} of {spec.resource} in a ResourceSlice{attributes}"
