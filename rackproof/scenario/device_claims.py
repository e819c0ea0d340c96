"""Turn the requests of generated work into ResourceClaimTemplates, where the scenario claims them as devices."""

import re

from rackproof.errors import Mistake, Unsupported
from rackproof.formatting import GPU_PARTITION
from rackproof.kube.device_selectors import build_attribute_test, build_selectors
from rackproof.kube.devices import CLAIM_TEMPLATE, MAX_DEVICES_PER_CLAIM, qualify_attribute
from rackproof.kube.resources import Object
from rackproof.requirements import DeviceFeature
from rackproof.scenario import devices
from rackproof.scenario.scheduler import get_work_scheduler
from rackproof.scenario.story import Story
from rackproof.scenario.tables import TableRow
from rackproof.scenario.work import DeviceConstraints, Role, Work

DEVICE_SETTINGS = ("device selector", "devices share")
CLAIM_NAME = "devices"
MAX_ALTERNATIVES = 8
ZERO_REQUEST = {"ephemeral-storage": "0"}
"""A scheduler may retry a topology-aware job without end if its pods have no request at all (docs/upstream.md)."""


def parse_device_constraints(story: Story, settings: TableRow) -> DeviceConstraints:
    def parse_alternatives(text: str) -> list[dict[str, str]]:
        terms = re.split(r"\s*,\s*else\b\s*|\s+else\b\s*", text)
        if len(terms) > MAX_ALTERNATIVES:
            raise Mistake(f"A device selector may have {MAX_ALTERNATIVES} alternatives, and this has {len(terms)}.")
        return [devices.parse_attributes(story, term) for term in terms]

    return DeviceConstraints(
        settings.parse_optional("device selector", parse_alternatives, []),
        settings.parse_optional("devices share", lambda text: devices.parse_attribute_name(story, text), None),
    )


def declare_work_devices(work: Work) -> None:
    """Validate the device constraints of `work`, and declare their requirements."""
    story = work.story
    for role in work.roles:
        devices.declare_resources(story, role.requests)
    for role in work.roles:
        counts = _count_devices(story, role)
        if role.devices and not counts and not any(_count_devices(story, other) for other in work.roles):
            raise Mistake(
                f'"{work.name}" chooses among devices, and needs nothing that is claimed as one. Give it a GPU, after '
                "`Given GPUs are claimed as devices`."
            )
        if sum(counts.values()) > MAX_DEVICES_PER_CLAIM:
            raise Unsupported(f'A claim holds {MAX_DEVICES_PER_CLAIM} devices, and a pod of "{work.name}" needs more.')
        if counts:
            _qualify_shared_attribute(story, role)
        if work.queue:
            get_work_scheduler(work).declare_devices(role, counts.keys())


def create_claim_templates(work: Work) -> None:
    story = work.story
    if not devices.get_claimed_resources(story):
        return
    story.get_singleton(devices.DeviceManager).create_classes()
    for role in work.roles:
        if counts := _count_claimed_devices(story, role):
            body = {
                "metadata": {"name": _get_template_name(work, role)},
                "spec": {"spec": {"devices": _build_device_claim(story, role, counts)}},
            }
            story.stage.create(CLAIM_TEMPLATE, body, work.namespace)


def replace_requests_with_claim(work: Work, role: Role, pod_spec: Object) -> Object:
    """Return `pod_spec`, with a claim in place of its requests for devices."""
    if not (counts := _count_claimed_devices(work.story, role)):
        return pod_spec
    requests = {resource: quantity for resource, quantity in role.requests.items() if resource not in counts}
    resources: Object = {"requests": requests, "limits": requests, "claims": [{"name": CLAIM_NAME}]}
    if work.queue and not requests:
        resources["requests"] = ZERO_REQUEST
    return pod_spec | {
        "containers": [container | {"resources": resources} for container in pod_spec["containers"]],
        "resourceClaims": [{"name": CLAIM_NAME, "resourceClaimTemplateName": _get_template_name(work, role)}],
    }


def _count_devices(story: Story, role: Role) -> dict[str, int]:
    resources = filter(devices.get_claimed_resources(story).__contains__, role.requests)
    return {resource: count for resource in resources if (count := int(role.requests[resource]))}


def _count_claimed_devices(story: Story, role: Role) -> dict[str, int]:
    """Omit the GPUs that stay a plain request, for which the scheduler creates the claim."""
    counts = _count_devices(story, role)
    if DeviceFeature.EXTENDED_RESOURCES in story.plan.requirements.device_features and not role.devices:
        counts.pop(story.profile.gpu, None)
    return counts


def _get_template_name(work: Work, role: Role) -> str:
    return f"{work.object_name}-{role.label}"


def _build_device_claim(story: Story, role: Role, counts: dict[str, int]) -> Object:
    # The selector is for the GPUs, unless the pod needs only other devices.
    selected_resources = counts.keys() & {story.profile.gpu, GPU_PARTITION} or counts.keys()
    scenario_attributes = story.get_singleton(devices.DeviceManager).scenario_attributes

    def build_request(resource: str, attributes: dict[str, str]) -> Object:
        # Quota is charged for a partition by the largest device that matches, in any scenario.
        if attributes or resource == GPU_PARTITION:
            attributes = scenario_attributes | attributes
        return {
            "deviceClassName": story.profile.get_device_class(resource),
            "count": counts[resource],
            "selectors": build_selectors(build_attribute_test(*pair) for pair in attributes.items()),
        }

    requests = []
    for index, resource in enumerate(counts):
        selectors = role.devices.selectors if resource in selected_resources else []
        options = [build_request(resource, attributes) for attributes in selectors or [{}]]
        named_options = [{"name": f"option-{rank}", **option} for rank, option in enumerate(options)]
        request = {"firstAvailable": named_options} if len(options) > 1 else {"exactly": options[0]}
        requests.append({"name": f"request-{index}", **request})
    attribute = _qualify_shared_attribute(story, role)
    return {"requests": requests, "constraints": [{"matchAttribute": attribute}] if attribute else []}


def _qualify_shared_attribute(story: Story, role: Role) -> str | None:
    if not (name := role.devices.shared_attribute):
        return None
    profile = story.profile
    resources = {profile.gpu if resource == GPU_PARTITION else resource for resource in _count_devices(story, role)}
    qualified_names = {qualify_attribute(profile.get_device_class(resource), name) for resource in resources}
    if len(qualified_names) > 1:
        raise Mistake(
            f'Each kind of device has its own "{name}". Different kinds can share pcieRoot, numaNode, or an '
            f"attribute with a domain, such as example.com/{name}."
        )
    return qualified_names.pop()
