"""Add devices to nodes, and make them fail."""

import re
from copy import deepcopy

from rackproof.errors import Mistake, Unsupported
from rackproof.formatting import GPU_MEMORY, GPU_PARTITION, format_quantity
from rackproof.kube.devices import RESOURCE_SLICE, Device
from rackproof.kube.objects import get_name, get_uid, has_terminated, is_deleting, parse_resource_quantity
from rackproof.kube.resources import NODE, POD
from rackproof.matchers.placement import runs
from rackproof.requirements import DeviceFeature, DeviceSpec
from rackproof.scenario import devices, value_parsers
from rackproof.scenario.controller import EventType
from rackproof.scenario.device_state import read_device_state, require_devices
from rackproof.scenario.judge import judge_of
from rackproof.scenario.nodes import NODE_ENTITY, Node
from rackproof.scenario.observation import build_work_view
from rackproof.scenario.story import Story
from rackproof.scenario.tables import Table, TableRow, attach_line_number
from rackproof.scenario.verdicts import assert_becomes
from rackproof.scenario.work import Work
from rackproof.targets.emulated_devices import MAX_DEVICES_PER_SLICE, MEMORY

FAILURE_TAINT = {"key": "rackproof.test/failed", "value": "true", "effect": "NoExecute"}
MAX_DEVICES_PER_ROW, MAX_ATTRIBUTES = 1024, 24


def add_devices(story: Story, table: Table) -> None:
    node_devices: list[tuple[Node, list[DeviceSpec]]] = []
    for row in table.parse_rows(["node", "has"], ["attributes", "partitions", "taints"]):
        with attach_line_number(row.line_numbers["node"]):
            node = story.cast.get(NODE_ENTITY, row["node"])
            specs = _parse_device_specs(story, row)
            node.devices += specs
            node_devices.append((node, specs))
    judge_of(story).event(EventType.NODE_CHANGE)
    nodes = {get_name(node_object): node_object for node_object in story.stage.journal.list_objects(NODE)}
    story.get_singleton(devices.DeviceManager).publish_devices(
        (nodes[node.object_name], specs) for node, specs in node_devices
    )


def fail_device(work: Work) -> None:
    """Taint one device of the first running pod of `work` that has any, and wait for the eviction of that pod."""
    story = work.story
    require_devices(story)
    devices.require_device_feature(story, DeviceFeature.TAINTS)
    assert_becomes(work, runs(), accept_current_state=True)
    state, pods = read_device_state(story), sorted(build_work_view(work).running, key=lambda pod: pod.rank or 0)
    held_devices = [(pod.uid, device) for pod in pods for device in state.list_pod_devices(pod.uid)]
    if not held_devices:
        raise Mistake(f'"{work.name}" holds no device.')
    pod_uid, device = held_devices[0]
    judge_of(story).event(EventType.NODE_CHANGE, loses_pods=True)
    _add_failure_taint(story, device)
    journal = story.stage.journal

    def is_evicted() -> bool:
        return all(
            is_deleting(pod) or has_terminated(pod) for pod in journal.list_objects(POD) if get_uid(pod) == pod_uid
        )

    if not judge_of(story).wait_until(is_evicted):
        raise Unsupported(f'The pod of "{work.name}" keeps running on its failed device. Its claim may tolerate that.')


def _add_failure_taint(story: Story, device: Device) -> None:
    """A GPU fails with all its partitions, which are the devices that consume one of its counters."""
    counter_sets = {entry["counterSet"] for entry in device.body.get("consumesCounters", ())}
    bodies = deepcopy(device.resource_slice["spec"]["devices"])
    for body in bodies:
        shares_counters = any(entry["counterSet"] in counter_sets for entry in body.get("consumesCounters", ()))
        if body["name"] == device.name or shares_counters:
            body["taints"] = [*body.get("taints", ()), FAILURE_TAINT]
    patched_slice = story.stage.patch(RESOURCE_SLICE, get_name(device.resource_slice), {"spec": {"devices": bodies}})
    story.stage.journal.wait_for_write(RESOURCE_SLICE, patched_slice)


def _parse_device_specs(story: Story, row: TableRow) -> list[DeviceSpec]:
    quantities = row.parse_required("has", lambda text: value_parsers.parse_resource_list(text, story.profile.gpu))
    attributes = row.parse_optional("attributes", lambda text: devices.parse_attributes(story, text), {})
    partitions = row.parse_optional("partitions", _parse_partitions, [])
    taints = row.parse_optional("taints", value_parsers.parse_taints, [])
    if len(attributes) > MAX_ATTRIBUTES:
        raise Mistake(f"A device may have {MAX_ATTRIBUTES} attributes, and this has {len(attributes)}.")
    if any(taint["effect"] == "PreferNoSchedule" for taint in taints):
        raise Mistake("The effect of a device's taint is NoSchedule or NoExecute.")
    if partitions and (list(quantities) != [story.profile.gpu] or MEMORY in attributes):
        raise Mistake(f"A row with partitions has only GPUs, and takes its attribute {MEMORY} from the partitions.")
    specs = []
    for resource, quantity in quantities.items():
        if "/" not in resource or resource in (GPU_MEMORY, GPU_PARTITION):
            raise Mistake(f'"{row["has"]}" is not a number of devices. Write one like 2 GPUs or 1 of example.com/nic.')
        devices.claim_as_devices(story, resource)
        count = value_parsers.parse_integer(quantity, 1, MAX_DEVICES_PER_ROW)
        specs.append(DeviceSpec(resource, count, attributes, partitions, taints))
    if partitions:
        devices.declare_resources(story, [GPU_PARTITION])
    if taints:
        devices.require_device_feature(story, DeviceFeature.TAINTS)
    return specs


def _parse_partitions(text: str) -> list[tuple[int, str]]:
    partitions = []
    for item in value_parsers.split_items(text) or [text]:
        match = re.fullmatch(rf"(\S+)\s+of\s+({value_parsers.BYTES_PATTERN})", item)
        if not match or not (size := parse_resource_quantity(match[2])) or size % 1:
            raise Mistake(f'"{item}" is not a way to divide a GPU. Write one like 4 of 20Gi.')
        partitions.append((value_parsers.parse_count(match[1]), format_quantity(MEMORY, size)))
    if sum(count for count, _ in partitions) >= MAX_DEVICES_PER_SLICE:
        raise Mistake(f"A GPU may have {MAX_DEVICES_PER_SLICE - 1} partitions in all.")
    return partitions
