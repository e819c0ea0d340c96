"""Devices."""

from functools import partial

from rackproof.matchers.devices import has_devices_sharing, has_only_devices_with
from rackproof.phrases import add_field, given, then, when
from rackproof.phrases.fields import create_quoted_field
from rackproof.scenario import device_assertions, device_events, devices
from rackproof.scenario.story import Story
from rackproof.scenario.tables import Table
from rackproof.scenario.work import Work

add_field("device_attribute", create_quoted_field("attribute", devices.parse_attribute_name))
add_field("device_attributes", create_quoted_field("attributes", devices.parse_attributes))


@given("GPUs are claimed as devices")
def claim_gpus_as_devices(story: Story) -> None:
    """For the whole scenario, nodes publish their GPUs in ResourceSlices and pods claim them. See
    [Devices](devices.md).
    """
    devices.claim_as_devices(story, story.profile.gpu)


@given("devices serve plain GPU requests")
def serve_plain_gpu_requests(story: Story) -> None:
    """As above, but a pod with no device setting keeps its request, and kube-scheduler creates its claim."""
    devices.serve_plain_requests(story)


@given("these devices:")
def create_devices(story: Story, table: Table) -> None:
    """Columns `node`, `has`; optional `attributes`, `partitions`, `taints`."""
    device_events.add_devices(story, table)


@when("a device of {work} fails")
def fail_work_device(story: Story, work: Work) -> None:
    """A device of its lowest rank gets a NoExecute taint. So do the other partitions of that GPU."""
    device_events.fail_device(work)


@then("{work} gets only devices with {attributes:device_attributes}")
def assert_device_attributes(story: Story, work: Work, attributes: dict[str, str]) -> None:
    """It runs, and holds at least one device."""
    device_assertions.assert_devices(work, partial(has_only_devices_with, attributes))


@then("each pod of {work} gets devices with the same {attribute:device_attribute}")
def assert_devices_share_attribute(story: Story, work: Work, attribute: str) -> None:
    """It runs, and holds at least one device. Different pods may have different values."""
    device_assertions.assert_devices(work, partial(has_devices_sharing, attribute))


@then("{work} waits for a device")
def assert_work_waits_for_device(story: Story, work: Work) -> None:
    """kube-scheduler has said so of each pod that is not running, and there is at least one. While a device is free,
    nodes that have none do not count.
    """
    device_assertions.assert_waits_for_device(work)


@then("no device is allocated twice")
def assert_no_device_allocated_twice(story: Story) -> None:
    """At any time so far. The partitions of one GPU, and the shares of one device, may not exceed it."""
    device_assertions.assert_no_double_allocation(story)
