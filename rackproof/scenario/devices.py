"""Declare which resources are claimed as devices, publish those devices, and watch their allocations."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from packaging.version import Version

from rackproof.errors import Mistake
from rackproof.formatting import GPU_MEMORY, GPU_PARTITION
from rackproof.kube.api import ConflictError, map_concurrently
from rackproof.kube.devices import (
    CLAIM_TEMPLATE,
    DEVICE_CLASS,
    DRA_RESOURCES,
    RESOURCE_CLAIM,
    RESOURCE_SLICE,
    list_allocation_results,
    list_consumer_uids,
)
from rackproof.kube.objects import get_name, get_uid, has_terminated
from rackproof.kube.resources import POD, Object
from rackproof.requirements import DeviceFeature, DeviceSpec
from rackproof.scenario import value_parsers
from rackproof.scenario.controller import Controller, Predicate
from rackproof.scenario.judge import judge_of
from rackproof.scenario.story import Story
from rackproof.scenario.work import Work
from rackproof.targets import emulated_devices

ATTRIBUTE_NAME_PATTERN = r"(?:[a-z0-9](?:[-a-z0-9.]{0,61}[a-z0-9])?/)?[A-Za-z_][A-Za-z0-9_]{0,31}"
MAX_ATTRIBUTE_VALUE_LENGTH = 64
STANDARD_ATTRIBUTES = {name: f"resource.kubernetes.io/{name}" for name in ("numaNode", "pcieRoot")}


def require_device_feature(story: Story, feature: DeviceFeature = DeviceFeature.CLAIMS) -> None:
    story.requirements.device_features |= {DeviceFeature.CLAIMS, feature}
    require_release(story, "kubernetes", ">=1.34", f"It {DeviceFeature.CLAIMS}.")


def require_release(story: Story, component: str, specifiers: str, reason: str) -> None:
    if (component, specifiers) not in story.requirements.versions:
        story.requirements.versions.append((component, specifiers))
        story.requirements.version_reasons[component, specifiers] = reason


def claim_as_devices(story: Story, resource: str) -> None:
    """Declare that nodes publish `resource` as devices and pods claim it, from the start of the scenario."""
    require_device_feature(story)
    class_name, classes = story.profile.get_device_class(resource), story.requirements.device_classes
    if other := next((name for name in classes if name != resource and classes[name] == class_name), None):
        raise Mistake(f"{resource} and {other} would have the same DeviceClass, {class_name}. Rename one.")
    classes[resource] = class_name


def declare_resources(story: Story, resources: Collection[str]) -> None:
    """Declare the devices among `resources`, which a node has or a pod requests."""
    if GPU_MEMORY in resources:
        raise Mistake('Only a quota is given in GPU memory. A pod needs "1 GPU partition".')
    if GPU_PARTITION in resources:
        require_device_feature(story, DeviceFeature.PARTITIONS)
        claim_as_devices(story, GPU_PARTITION)
    if story.profile.gpu in resources and story.profile.gpu_allocation == "dra":
        claim_as_devices(story, story.profile.gpu)


def serve_plain_requests(story: Story) -> None:
    claim_as_devices(story, story.profile.gpu)
    require_device_feature(story, DeviceFeature.EXTENDED_RESOURCES)


def parse_attribute_name(story: Story, text: str) -> str:
    """Return the name that the attribute `text` has on the cluster."""
    alias = story.profile.device_attributes.get(text)
    name = alias.attribute if alias else STANDARD_ATTRIBUTES.get(text, text)
    if not re.fullmatch(ATTRIBUTE_NAME_PATTERN, name):
        raise Mistake(f'"{name}" is not the name of a device attribute. Write at most 32 letters, digits and "_".')
    return name


def parse_attributes(story: Story, text: str) -> dict[str, str]:
    """Parse `key=value` items, and return them with the names and values that they have on the cluster."""
    attributes: dict[str, str] = {}
    for item in value_parsers.split_items(text) or [text]:
        key, _, value = map(str.strip, item.partition("="))
        if not value or "=" in value or len(value.encode()) > MAX_ATTRIBUTE_VALUE_LENGTH:
            raise Mistake(f'"{item}" is not a device attribute. Write key=value, such as model=h100.')
        if (name := parse_attribute_name(story, key)) in attributes:
            raise Mistake(f'"{text}" gives the attribute {key} twice.')
        alias = story.profile.device_attributes.get(key)
        attributes[name] = alias.values.get(value, value) if alias else value
    return attributes


class DeviceManager(Controller):
    """Publishes the scenario's devices. As a `Controller`, it stands for the one that releases their claims."""

    name = "the ResourceClaim controller"

    def __init__(self, story: Story) -> None:
        self._story, stage = story, story.stage
        self._is_emulated = story.profile.target == "lab"
        self._device_counts: Counter[tuple[str, str]] = Counter()
        self._has_classes = False
        stage.start_watch(RESOURCE_CLAIM, CLAIM_TEMPLATE, POD)
        stage.journal.start_watch(DEVICE_CLASS)
        if self._is_emulated:
            stage.start_watch(RESOURCE_SLICE)
        else:
            stage.journal.start_watch(RESOURCE_SLICE)
        judge_of(story).controllers.append(self)

    @property
    def scenario_attributes(self) -> dict[str, str]:
        """The attributes that tell the scenario's devices from those of other scenarios in its lab."""
        is_shared = self._is_emulated and not self._story.stage.owns_cluster
        return emulated_devices.get_scenario_attributes(self._story.id) if is_shared else {}

    def create_classes(self) -> None:
        """Create the DeviceClasses that the lab lacks. They have no scenario label, so they outlast the scenario."""
        story, requirements = self._story, self._story.plan.requirements
        if self._is_emulated and not self._has_classes:
            self._has_classes = True
            has_extended_resource = DeviceFeature.EXTENDED_RESOURCES in requirements.device_features
            for resource in requirements.device_classes:
                is_extended_resource = has_extended_resource and resource == story.profile.gpu
                body = emulated_devices.build_device_class(resource, story.profile, is_extended_resource)
                with suppress(ConflictError):
                    story.stage.api.create(DEVICE_CLASS, body)

    def publish_devices(self, node_devices: Iterable[tuple[Object, Sequence[DeviceSpec]]]) -> None:
        """Create the slices for each pair of a Node and its devices. Real nodes were chosen for having them."""
        if not self._is_emulated:
            return
        self.create_classes()
        stage, slices = self._story.stage, []
        version = Version(stage.connection.versions["kubernetes"])
        for node, specs in node_devices:
            for spec in specs:
                driver = self._story.profile.get_device_class(spec.resource)
                first_index = self._device_counts[get_name(node), driver]
                self._device_counts[get_name(node), driver] += spec.count
                scoped_spec = replace(spec, attributes=spec.attributes | self.scenario_attributes)
                slices += emulated_devices.build_slices(node, scoped_spec, driver, first_index, version)
        stage.register_for_cleanup(RESOURCE_SLICE)
        for created_slice in map_concurrently(lambda body: stage.create(RESOURCE_SLICE, body), slices):
            stage.journal.wait_for_write(RESOURCE_SLICE, created_slice)

    def sync_journal(self) -> None:
        for resource in DRA_RESOURCES:
            self._story.stage.journal.wait_for_sync(resource)

    def find_pending_operation(self) -> str | None:
        journal = self._story.stage.journal
        live_uids = {get_uid(pod) for pod in journal.list_objects(POD) if not has_terminated(pod)}
        for claim in journal.list_objects(RESOURCE_CLAIM):
            if (uids := list_consumer_uids(claim)) and live_uids.isdisjoint(uids) and list_allocation_results(claim):
                return f"the pods of the ResourceClaim {get_name(claim)} have ended, and it still holds devices"
        return None

    def may_affect(self, work: Work) -> bool:
        return False

    def wait_for_cycle(self, stop_condition: Predicate) -> bool:
        self.sync_journal()
        return not stop_condition()

    def get_state_version(self) -> Hashable:
        return len(self._story.stage.journal.list_changes(RESOURCE_CLAIM))


def get_claimed_resources(story: Story) -> Mapping[str, str]:
    """Return the DeviceClass of each resource that any step of the scenario declares as devices."""
    return story.plan.requirements.device_classes
