"""The devices of a cluster and their allocations at one point in time, and what they amount to as resources."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import cached_property

from rackproof.errors import Mistake
from rackproof.kube import devices as dra
from rackproof.kube.device_selectors import matches_selectors
from rackproof.kube.devices import Device, DeviceKey
from rackproof.kube.objects import get_name, get_uid
from rackproof.kube.pod_resources import sum_resources
from rackproof.kube.resources import Object
from rackproof.requirements import deep_merge
from rackproof.scenario.devices import DeviceManager
from rackproof.scenario.story import Story
from rackproof.targets.emulated_devices import list_class_mappings


class DeviceState:
    def __init__(self, slices: Sequence[Object], claims: Sequence[Object]) -> None:
        self.slices, self.claims = slices, claims
        self.devices = {device.key: device for device in dra.list_devices(slices)}
        self.claims_by_device: dict[DeviceKey, list[Object]] = defaultdict(list)
        self.claims_by_pod: dict[str, list[Object]] = defaultdict(list)
        self.devices_by_node: dict[str, list[Device]] = defaultdict(list)
        for device in self.devices.values():
            self.devices_by_node[device.node_name].append(device)
        for claim in claims:
            for result in dra.list_allocation_results(claim):
                self.claims_by_device[dra.get_result_key(result)].append(claim)
            for uid in dra.list_consumer_uids(claim):
                self.claims_by_pod[uid].append(claim)

    def list_pod_devices(self, pod_uid: str) -> list[Device]:
        """List the devices of a pod. One that is no longer published has no attributes."""
        results = (result for claim in self.claims_by_pod[pod_uid] for result in dra.list_allocation_results(claim))
        return [self.devices.get(key) or Device(key, "", {}, {}) for key in map(dra.get_result_key, results)]

    def is_free(self, device: Device) -> bool:
        """Return whether a claim with no tolerations could be allocated `device`."""
        has_counters = all(self._free_counters.get(key, 0) >= value for key, value in device.consumed_counters.items())
        return has_counters and not self.claims_by_device[device.key] and not device.is_tainted

    @cached_property
    def _free_counters(self) -> dict[dra.CounterKey, Decimal]:
        counters = defaultdict(Decimal, dra.get_shared_counters(self.slices))
        for device in self.devices.values():
            for key, value in device.consumed_counters.items() if self.claims_by_device[device.key] else ():
                counters[key] -= value
        return counters


class DeviceAccounting:
    """Expresses devices as the resources that quotas count, so that code for extended resources applies to them."""

    def __init__(
        self, state: DeviceState, classes: Sequence[Object], mappings: Sequence[Object], gpu_driver: str
    ) -> None:
        """`mappings` has, for each quota resource, its `name` and its `deviceClassNames`."""
        self.state, self._gpu_driver = state, gpu_driver
        self._selectors = {get_name(entry): entry["spec"].get("selectors", []) for entry in classes}
        mapped_names = {name for mapping in mappings for name in mapping.get("deviceClassNames", ())}
        self._extended_resources = {
            get_name(entry): resource for entry in classes if (resource := entry["spec"].get("extendedResourceName"))
        }
        self._mappings = [
            *mappings,
            *(
                {"name": resource, "deviceClassNames": [name]}
                for name, resource in self._extended_resources.items()
                if name not in mapped_names
            ),
        ]
        self._counted_resources = {
            name: mapping["name"]
            for mapping in self._mappings
            if not mapping.get("sources")
            for name in mapping.get("deviceClassNames", ())
        }
        """The resource of each class whose quota is a number of devices."""

    @cached_property
    def gpu_resources(self) -> set[str]:
        """The quota resources that count GPUs, whatever their names."""
        gpus = list(filter(self._is_gpu, self.state.devices.values()))
        return {mapping["name"] for mapping in self._mappings if self._select_devices(mapping, gpus)}

    def add_capacity(self, node: Object) -> Object:
        """Return `node`, with the quota that its untainted devices can back added to its allocatable."""
        devices = [device for device in self.state.devices_by_node[get_name(node)] if not device.is_tainted]
        amounts = [
            {mapping["name"]: self._sum_capacity(mapping, self._select_devices(mapping, devices))}
            for mapping in self._mappings
            if all(map(self._is_node_local, mapping["deviceClassNames"]))
        ]
        # A GPU that no mapping covers still makes this a node with GPUs.
        amounts += [
            {f"{device.driver}/gpu": Decimal(1)}
            for device in filter(self._is_gpu, devices)
            if not any(self._select_devices(mapping, [device]) for mapping in self._mappings)
        ]
        return _add_allocatable(node, amounts)

    def add_available_devices(self, node: Object) -> Object:
        """Return `node`, with the devices that are free or held by a pod added to its allocatable."""
        state = self.state
        devices = [
            device
            for device in state.devices_by_node[get_name(node)]
            if state.is_free(device) or any(map(dra.list_consumer_uids, state.claims_by_device[device.key]))
        ]
        counts = {
            mapping["name"]: Decimal(len(self._select_devices(mapping, devices)))
            for mapping in self._mappings
            if not mapping.get("sources")
        }
        extended_counts = {
            resource: Decimal(len(self._select_devices({"deviceClassNames": [name]}, devices)))
            for name, resource in self._extended_resources.items()
        }
        return _add_allocatable(node, [extended_counts | counts])

    def add_allocated_devices(self, pod: Object) -> Object:
        """Return `pod`, with its devices as overhead. A shared claim counts only for its first consumer."""
        counts: Counter[str] = Counter()
        extended_claim_name = pod["status"].get("extendedResourceClaimStatus", {}).get("resourceClaimName")
        for claim in self.state.claims_by_pod[get_uid(pod)]:
            if dra.list_consumer_uids(claim)[0] == get_uid(pod) and get_name(claim) != extended_claim_name:
                counts += self._count_by_class(claim)
        return pod | {"spec": self._add_overhead(pod["spec"], counts)}

    def count_allocated_devices(self, claim: Object) -> Mapping[str, Decimal]:
        """Return the devices of `claim`, by resource."""
        return dict(self._add_overhead({}, self._count_by_class(claim))["overhead"])

    def count_class_devices(self, resource: str, node_name: str) -> dict[str, int]:
        """Return the number of a node's free devices in each class that counts as `resource`."""
        devices = list(filter(self.state.is_free, self.state.devices_by_node[node_name]))
        return {
            name: len(self._select_devices({"deviceClassNames": [name]}, devices))
            for name, counted_resource in self._counted_resources.items()
            if counted_resource == resource
        }

    def get_resource_aliases(self) -> dict[str, str]:
        """Return the resource that a quota counts for each extended resource of a class."""
        resources = self._counted_resources
        return {alias: resources[name] for name, alias in self._extended_resources.items() if name in resources}

    def add_requested_devices(self, pod_spec: Object, claim_specs: Mapping[str, Object]) -> Object:
        """Return `pod_spec`, with its requests as overhead. `claim_specs` has its namespace's templates by name."""
        counts: Counter[str] = Counter()
        for reference in pod_spec.get("resourceClaims", ()):
            for request in dra.list_device_requests(claim_specs.get(reference.get("resourceClaimTemplateName"), {})):
                if not request.get("adminAccess") and self._is_node_local(request["deviceClassName"]):
                    counts[request["deviceClassName"]] += request.get("count", 1)
        return self._add_overhead(pod_spec, counts)

    def is_counted(self, class_name: str) -> bool:
        """Return whether a number of devices of the class fits wherever its resource has that much available."""
        resource = self._counted_resources.get(class_name)
        class_count = sum(
            name in self._selectors for name, other in self._counted_resources.items() if other == resource
        )
        return class_count == 1 and class_name in self._selectors and self._is_node_local(class_name)

    def _count_by_class(self, claim: Object) -> Counter[str]:
        counts: Counter[str] = Counter()
        class_names = _index_request_classes(claim["spec"])
        for result in dra.list_allocation_results(claim):
            device = self.state.devices.get(dra.get_result_key(result))
            # A device that is shared, or that is not local, does not use up a device of the node.
            if device and device.node_name and "shareID" not in result:
                counts[class_names[result["request"]]] += 1
        return counts

    def _is_gpu(self, device: Device) -> bool:
        return dra.is_gpu(device, self._gpu_driver)

    def _is_node_local(self, class_name: str) -> bool:
        return not self._select_devices({"deviceClassNames": [class_name]}, self.state.devices_by_node[""])

    def _add_overhead(self, pod_spec: Object, class_counts: Counter[str]) -> Object:
        resources = self._counted_resources
        amounts = [{resources[name]: Decimal(count)} for name, count in class_counts.items() if name in resources]
        return pod_spec | {"overhead": sum_resources([pod_spec.get("overhead", {}), *amounts])}

    def _select_devices(self, mapping: Object, devices: Iterable[Device]) -> list[Device]:
        selector_lists = [self._selectors[name] for name in mapping["deviceClassNames"] if name in self._selectors]
        return [
            device for device in devices if any(matches_selectors(selectors, device) for selectors in selector_lists)
        ]

    def _sum_capacity(self, mapping: Object, devices: Sequence[Device]) -> Decimal:
        if not (sources := mapping.get("sources")):
            return Decimal(len(devices))
        total = Decimal()
        for source in sources:
            settings = source.get("counter") or source["capacity"]
            members = [device for device in devices if device.driver == settings["driver"]]
            members = [device for device in members if matches_selectors([settings["deviceSelector"]], device)]
            if "counter" in source:
                keys = {key for device in members for key in device.consumed_counters if key[3] == settings["name"]}
                total += sum(self._shared_counters.get(key, 0) for key in keys)
            else:
                total += sum(device.get_capacity(settings["name"]) for device in members)
        return total

    @cached_property
    def _shared_counters(self) -> dict[dra.CounterKey, Decimal]:
        return dra.get_shared_counters(self.state.slices)


def uses_devices(story: Story) -> bool:
    return bool(story.plan.requirements.device_features)


def require_devices(story: Story) -> None:
    if not uses_devices(story):
        raise Mistake("Nothing is claimed as a device yet. Begin with `Given GPUs are claimed as devices`.")


def read_device_state(story: Story) -> DeviceState:
    """Return the current state, from the journal once it is in sync."""
    story.get_singleton(DeviceManager).sync_journal()
    return get_journal_state(story)


def get_journal_state(story: Story) -> DeviceState:
    journal = story.stage.journal
    return DeviceState(journal.list_objects(dra.RESOURCE_SLICE), journal.list_objects(dra.RESOURCE_CLAIM))


def build_accounting(story: Story, state: DeviceState) -> DeviceAccounting:
    mappings = list_class_mappings(story.plan.requirements, story.profile)
    return DeviceAccounting(
        state,
        story.stage.journal.list_objects(dra.DEVICE_CLASS),
        mappings,
        story.profile.get_device_class(story.profile.gpu),
    )


def _index_request_classes(claim_spec: Object) -> dict[str, str]:
    """Return the DeviceClass of each request, by the name that an allocation result gives the request."""
    class_names = {}
    for request in claim_spec["devices"]["requests"]:
        if "exactly" in request:
            class_names[request["name"]] = request["exactly"]["deviceClassName"]
        for option in request.get("firstAvailable", ()):
            class_names[f"{request['name']}/{option['name']}"] = option["deviceClassName"]
    return defaultdict(str, class_names)


def _add_allocatable(node: Object, amounts: Sequence[Mapping[str, Decimal]]) -> Object:
    allocatable = sum_resources([node["status"].get("allocatable", {}), *amounts])
    return deep_merge(node, {"status": {"allocatable": {name: f"{value:f}" for name, value in allocatable.items()}}})
