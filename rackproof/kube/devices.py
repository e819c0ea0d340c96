"""Read the objects of dynamic resource allocation (DRA): the devices in ResourceSlices, and their allocations."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from rackproof.kube.objects import parse_resource_quantity
from rackproof.kube.resources import Object, Resource

DRA_GROUP = "resource.k8s.io"
DRA_API_VERSION = f"{DRA_GROUP}/v1"
DEVICE_CLASS = Resource(DRA_API_VERSION, "DeviceClass", "deviceclasses", namespaced=False)
RESOURCE_SLICE = Resource(DRA_API_VERSION, "ResourceSlice", "resourceslices", namespaced=False)
RESOURCE_CLAIM = Resource(DRA_API_VERSION, "ResourceClaim", "resourceclaims")
CLAIM_TEMPLATE = Resource(DRA_API_VERSION, "ResourceClaimTemplate", "resourceclaimtemplates")
DRA_RESOURCES = (DEVICE_CLASS, RESOURCE_SLICE, CLAIM_TEMPLATE, RESOURCE_CLAIM)
MAX_DEVICES_PER_CLAIM = 32
NO_DEVICE_MESSAGE = "cannot allocate all claims"
"""kube-scheduler's reason for rejecting a node that passes its other filters."""

type DeviceKey = tuple[str, str, str]
"""A driver, a pool and a device name."""
type CounterKey = tuple[str, str, str, str]
"""A driver, a pool, a counter set and a counter name."""


@dataclass(frozen=True)
class Device:
    key: DeviceKey
    node_name: str
    """Empty if the device is not local to one node."""
    body: Object
    """Its entry in `resource_slice`."""
    resource_slice: Object

    @property
    def driver(self) -> str:
        return self.key[0]

    @property
    def name(self) -> str:
        return self.key[2]

    @property
    def is_tainted(self) -> bool:
        return any(taint.get("effect") in ("NoSchedule", "NoExecute") for taint in self.body.get("taints", ()))

    @cached_property
    def attributes(self) -> dict[str, object]:
        """The attribute values, by fully qualified name."""
        return {
            qualify_attribute(self.driver, name): next(iter(value.values()), None)
            for name, value in self.body.get("attributes", {}).items()
        }

    @cached_property
    def consumed_counters(self) -> dict[CounterKey, Decimal]:
        return {
            (self.driver, self.key[1], entry["counterSet"], name): parse_resource_quantity(counter["value"])
            for entry in self.body.get("consumesCounters", ())
            for name, counter in entry["counters"].items()
        }

    def get_attribute(self, name: str) -> str | None:
        """Return the value of `name` as CEL's `string()` formats it, or None if the device lacks the attribute."""
        value = self.attributes.get(qualify_attribute(self.driver, name))
        return None if value is None else str(value).lower() if isinstance(value, bool) else str(value)

    def get_capacity(self, name: str) -> Decimal:
        capacities = {
            qualify_attribute(self.driver, key): entry for key, entry in self.body.get("capacity", {}).items()
        }
        return parse_resource_quantity(capacities.get(qualify_attribute(self.driver, name), {}).get("value", 0))


def qualify_attribute(driver: str, name: str) -> str:
    """An attribute name with no domain is in the domain of its driver."""
    return name if "/" in name else f"{driver}/{name}"


def is_gpu(device: Device, gpu_driver: str) -> bool:
    """Vendors name their drivers like gpu.nvidia.com. `gpu_driver` is the profile's, which may have any name."""
    return device.driver == gpu_driver or device.driver.startswith("gpu.")


def list_devices(slices: Iterable[Object]) -> list[Device]:
    return [
        Device(
            (*_get_pool_key(resource_slice), body["name"]),
            resource_slice["spec"].get("nodeName") or body.get("nodeName", ""),
            body,
            resource_slice,
        )
        for resource_slice in _select_usable_slices(slices)
        for body in resource_slice["spec"].get("devices") or ()
    ]


def get_shared_counters(slices: Iterable[Object]) -> dict[CounterKey, Decimal]:
    return {
        (*_get_pool_key(resource_slice), counter_set["name"], name): parse_resource_quantity(counter["value"])
        for resource_slice in _select_usable_slices(slices)
        for counter_set in resource_slice["spec"].get("sharedCounters") or ()
        for name, counter in counter_set["counters"].items()
    }


def list_allocation_results(claim: Object) -> list[Object]:
    """List the allocated devices of `claim`. Administrative access does not occupy a device."""
    results = claim.get("status", {}).get("allocation", {}).get("devices", {}).get("results", ())
    return [result for result in results if not result.get("adminAccess")]


def get_result_key(result: Object) -> DeviceKey:
    return result["driver"], result["pool"], result["device"]


def list_consumer_uids(claim: Object) -> list[str]:
    return [consumer["uid"] for consumer in claim.get("status", {}).get("reservedFor", ())]


def list_device_requests(claim_spec: Object) -> list[Object]:
    """List the requests of `claim_spec`, each in its preferred form."""
    requests = claim_spec.get("devices", {}).get("requests", ())
    return [request.get("exactly") or request["firstAvailable"][0] for request in requests]


def _get_pool_key(resource_slice: Object) -> tuple[str, str]:
    return resource_slice["spec"]["driver"], resource_slice["spec"]["pool"]["name"]


def _select_usable_slices(slices: Iterable[Object]) -> Iterator[Object]:
    """Yield the slices of each pool's latest generation, which is the only one that kube-scheduler allocates from."""
    pools = defaultdict(list)
    for resource_slice in slices:
        pools[_get_pool_key(resource_slice)].append(resource_slice)
    for members in pools.values():
        generations = [member["spec"]["pool"].get("generation", 0) for member in members]
        latest_generation = max(generations)
        yield from (member for member, value in zip(members, generations, strict=True) if value == latest_generation)
