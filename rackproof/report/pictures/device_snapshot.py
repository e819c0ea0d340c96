"""The devices of each node at one point in time, and the pods that hold them."""

import re
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal

from rackproof.formatting import format_count, get_natural_sort_key
from rackproof.kube.devices import RESOURCE_CLAIM, RESOURCE_SLICE, Device, is_gpu, list_consumer_uids
from rackproof.kube.objects import get_name, get_uid
from rackproof.kube.resources import POD
from rackproof.report.pictures.journal_snapshot import JournalSnapshot, PodIdentity
from rackproof.scenario.device_state import DeviceState

MODEL_ATTRIBUTE = re.compile(r"/(model|productName|product)$")


@dataclass(frozen=True)
class DeviceSnapshot:
    name: str
    model: str
    """For a partition, its size."""
    holders: tuple[PodIdentity, ...]
    status: str
    """What to show if it has no holder."""


class NodeDevices:
    def __init__(self, journal: JournalSnapshot, time: float) -> None:
        slices, claims, pods = (
            [api_object for api_object, _ in journal.list_objects_at(resource, time)]
            for resource in (RESOURCE_SLICE, RESOURCE_CLAIM, POD)
        )
        self._journal, self._state = journal, DeviceState(slices, claims)
        self._pods = {get_uid(pod): pod for pod in pods}
        self._gpu_driver = journal.story.profile.get_device_class(journal.gpu_resource)
        # A device is a partition if another consumes more of one of its counters.
        self._largest_consumption: dict[object, Decimal] = {}
        for device in self._state.devices.values():
            for key, value in device.consumed_counters.items():
                self._largest_consumption[key] = max(value, self._largest_consumption.get(key, value))

    def list_snapshots(self, node_name: str) -> tuple[DeviceSnapshot, ...]:
        """List each whole device of the node, and each partition that is allocated."""
        devices = sorted(self._state.devices_by_node[node_name], key=lambda device: get_natural_sort_key(device.name))
        return tuple(
            self._build_snapshot(device)
            for device in devices
            if self._get_fraction(device) == 1 or self._state.claims_by_device[device.key]
        )

    def count_gpus(self, node_name: str) -> int:
        """Count the whole GPUs of the node that are allocated or have no taint."""
        devices = self._list_whole_gpus(node_name)
        return sum(not device.is_tainted or bool(self._state.claims_by_device[device.key]) for device in devices)

    def count_pod_gpus(self, pod_uid: str) -> float:
        return sum(map(self._get_fraction, filter(self._is_gpu, self._state.list_pod_devices(pod_uid))))

    def describe_gpus(self, node_name: str) -> str:
        counts = Counter(map(_get_model, self._list_whole_gpus(node_name)))
        return ", ".join(format_count(count, f"{model} GPU".lstrip()) for model, count in sorted(counts.items()))

    def _list_whole_gpus(self, node_name: str) -> list[Device]:
        devices = self._state.devices_by_node[node_name]
        return [device for device in devices if self._is_gpu(device) and self._get_fraction(device) == 1]

    def _is_gpu(self, device: Device) -> bool:
        return is_gpu(device, self._gpu_driver)

    def _get_fraction(self, device: Device) -> float:
        fractions = (
            float(value / self._largest_consumption[key]) for key, value in device.consumed_counters.items() if value
        )
        return min(fractions, default=1)

    def _build_snapshot(self, device: Device) -> DeviceSnapshot:
        holders = []
        for claim in self._state.claims_by_device[device.key]:
            pods = [self._pods[uid] for uid in list_consumer_uids(claim) if uid in self._pods]
            holders += list(map(self._journal.get_pod_identity, pods)) or [PodIdentity(get_name(claim))]
        is_partition = self._get_fraction(device) < 1
        size = device.get_attribute("profile") or device.get_attribute("memory") if is_partition else None
        status = "tainted" if device.is_tainted else "free" if self._state.is_free(device) else "divided"
        return DeviceSnapshot(device.name, size or _get_model(device), tuple(holders), status)


def _get_model(device: Device) -> str:
    return next((str(value) for name, value in device.attributes.items() if MODEL_ATTRIBUTE.search(name)), "")
