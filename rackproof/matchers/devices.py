"""Matchers for the devices that pods hold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from rackproof.formatting import format_list
from rackproof.matchers.base import Claim
from rackproof.matchers.descriptions import describe_work_state
from rackproof.matchers.placement import running
from rackproof.matchers.views import PodState, WorkView


@dataclass(frozen=True)
class DeviceView:
    description: str
    get_attribute: Callable[[str], str | None]


type DevicesByPod = Mapping[str, Sequence[DeviceView]]
"""Keyed by pod UID."""


def has_only_devices_with(attributes: Mapping[str, str], devices: DevicesByPod) -> Claim[WorkView]:
    def find_mismatch(work: WorkView) -> str | None:
        held_devices = [device for pod in work.running for device in devices.get(pod.uid, ())]
        mismatches = {
            f"{device.description} ({_describe_attribute(device, name)})"
            for device in held_devices
            for name, value in attributes.items()
            if device.get_attribute(name) != value
        }
        if not held_devices:
            return f'"{work.name}" holds no device'
        return f'"{work.name}" holds {format_list(mismatches)}' if mismatches else None

    return running(f"only devices with {', '.join(map('='.join, attributes.items()))}", find_mismatch)


def has_devices_sharing(name: str, devices: DevicesByPod) -> Claim[WorkView]:
    def find_mismatch(work: WorkView) -> str | None:
        groups = [group for pod in work.running if (group := devices.get(pod.uid))]
        for group in groups:
            values = {device.get_attribute(name) for device in group}
            if len(values) > 1 or None in values:
                descriptions = (f"{device.description} ({_describe_attribute(device, name)})" for device in group)
                return f'a pod of "{work.name}" holds {format_list(descriptions)}'
        return None if groups else f'"{work.name}" holds no device'

    return running(f"one {name} for the devices of each pod", find_mismatch)


def is_waiting_for_device(no_device_message: str, probe_fits: bool = False) -> Claim[WorkView]:
    """Match work that has pods which are not running, all of them unschedulable with `no_device_message`."""

    def find_mismatch(work: WorkView) -> str | None:
        pods = [pod for pod in work.pods if pod.state not in (PodState.RUNNING, PodState.SUCCEEDED, PodState.FAILED)]
        is_waiting = all(pod.state is PodState.UNSCHEDULABLE and no_device_message in pod.message for pod in pods)
        if work.ended or not pods or not is_waiting:
            return describe_work_state(work)
        return f'its scheduler finds devices for a copy of a pod of "{work.name}"' if probe_fits else None

    return Claim("it to wait for a device", find_mismatch)


def _describe_attribute(device: DeviceView, name: str) -> str:
    return f"no {name}" if (value := device.get_attribute(name)) is None else f"{name}={value}"
