"""Assertions on device allocations, which are read from the ResourceClaims in the journal."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal

from hamcrest import assert_that

from rackproof.errors import Mistake, Unsupported
from rackproof.formatting import format_list, format_quantity
from rackproof.kube import devices as dra
from rackproof.kube.devices import NO_DEVICE_MESSAGE, RESOURCE_CLAIM, RESOURCE_SLICE, Device, DeviceKey
from rackproof.kube.objects import get_condition, get_name, get_uid, has_terminated, parse_resource_quantity
from rackproof.kube.resources import NODE, POD, Object
from rackproof.matchers.base import Claim
from rackproof.matchers.devices import DevicesByPod, DeviceView, is_waiting_for_device
from rackproof.matchers.placement import runs
from rackproof.matchers.views import WorkView
from rackproof.requirements import deep_merge
from rackproof.scenario.device_state import read_device_state, require_devices
from rackproof.scenario.devices import DeviceManager
from rackproof.scenario.judge import judge_of
from rackproof.scenario.observation import build_work_view, list_pods
from rackproof.scenario.scheduler import get_scheduler
from rackproof.scenario.story import Story
from rackproof.scenario.verdicts import assert_becomes, assert_current_state, assert_stable_state
from rackproof.scenario.work import BACKGROUND_WORK, WORK_ENTITY, Work, list_submitted_work


def assert_devices(work: Work, build_matcher: Callable[[DevicesByPod], Claim[WorkView]]) -> None:
    story = work.story
    require_devices(story)
    assert_becomes(work, runs())
    state = read_device_state(story)
    devices = {
        pod.uid: [
            DeviceView(_describe_device(story, device), device.get_attribute)
            for device in state.list_pod_devices(pod.uid)
        ]
        for pod in build_work_view(work).running
    }
    assert_current_state(work, build_matcher(devices))


def assert_waits_for_device(work: Work) -> None:
    story = work.story
    require_devices(story)
    assert_stable_state(work, is_waiting_for_device(NO_DEVICE_MESSAGE))
    judge, pods = judge_of(story), [pod for pod in list_pods(work) if not has_terminated(pod)]
    unbound_pods = [pod for pod in pods if not pod["spec"].get("nodeName")]
    sample_pods = {work.get_pod_role(pod): pod for pod in unbound_pods}.values()
    if not judge.is_last_submission(work):
        # The scheduler never rewrites an unchanged condition, and may not have retried since the last event.
        probe_fits = any(_schedule_probe(story, pod, pod["spec"])["status"] == "True" for pod in sample_pods)
        assert_current_state(work, is_waiting_for_device(NO_DEVICE_MESSAGE, probe_fits))
    for pod in sample_pods:
        _assert_no_other_cause(work, pod)
    if len(unbound_pods) == len(pods):
        judge.expect_to_stay_pending(work, get_scheduler(story, None))


def assert_no_double_allocation(story: Story) -> None:
    """Check every state that the claims have had, since a conflict may end when one of its pods does."""
    require_devices(story)
    if not (story.cast.get_all(WORK_ENTITY) or story.cast.get_all(BACKGROUND_WORK)):
        raise Mistake("No work has been submitted yet, so this could not fail.")
    judge, journal = judge_of(story), story.stage.journal
    judge.wait_until_stable(
        stop_condition=lambda: all(view.runs or view.ended for view in map(build_work_view, list_submitted_work(story)))
    )
    story.get_singleton(DeviceManager).sync_journal()
    journal.require_complete_history(RESOURCE_CLAIM)
    slices = {change.uid: change.object for change in journal.list_changes(RESOURCE_SLICE)}.values()
    history = [
        (change.object, [] if change.event_type == "DELETED" else dra.list_allocation_results(change.object))
        for change in journal.list_changes(RESOURCE_CLAIM)
    ]
    conflicts = list_conflicts(
        list(slices),
        history,
        lambda device: _describe_device(story, device),
        lambda claim: _describe_holder(story, claim),
    )
    assert_that(next(conflicts, None), Claim("no device allocated twice", lambda conflict: conflict))


def list_conflicts(
    slices: list[Object],
    history: Iterable[tuple[Object, list[Object]]],
    describe_device: Callable[[Device], str],
    describe_holder: Callable[[Object], str],
) -> Iterator[str]:
    """Describe each over-allocation in `history`, which has each version of a claim with its allocation results."""
    devices = {device.key: device for device in dra.list_devices(slices)}
    shared_counters = dra.get_shared_counters(slices)
    results_by_claim: dict[str, list[Object]] = {}
    holders: dict[DeviceKey, list[tuple[Object, Object]]] = defaultdict(list)
    consumers: dict[dra.CounterKey, list[Device]] = defaultdict(list)
    for device in devices.values():
        for counter_key in device.consumed_counters:
            consumers[counter_key].append(device)
    for claim, results in history:
        for key in map(dra.get_result_key, results_by_claim.get(get_uid(claim), ())):
            holders[key] = [entry for entry in holders[key] if get_uid(entry[0]) != get_uid(claim)]
        results_by_claim[get_uid(claim)] = results
        for result in results:
            holders[dra.get_result_key(result)].append((claim, result))
        for key in map(dra.get_result_key, results):
            device = devices.get(key) or Device(key, "", {}, {})
            if _is_overallocated(device, [result for _, result in holders[key]]):
                names = " and ".join(describe_holder(holder) for holder, _ in holders[key])
                yield f"{describe_device(device)} is allocated to {names}"
            for counter_key in device.consumed_counters:
                allocated = [other for other in consumers[counter_key] if holders[other.key]]
                used = sum((other.consumed_counters[counter_key] for other in allocated), Decimal())
                if used > (total := shared_counters.get(counter_key, Decimal())):
                    name = counter_key[3]
                    yield (
                        f"{format_list(map(describe_device, allocated))} take {format_quantity(name, used)} of "
                        f'{name} from "{counter_key[2]}", which has {format_quantity(name, total)}'
                    )


def _is_overallocated(device: Device, results: list[Object]) -> bool:
    if not device.body.get("allowMultipleAllocations"):
        return len(results) > 1
    used: dict[str, Decimal] = defaultdict(Decimal)
    for result in results:
        for name, quantity in result.get("consumedCapacity", {}).items():
            used[name] += parse_resource_quantity(quantity)
    return any(amount > device.get_capacity(name) for name, amount in used.items())


def _describe_device(story: Story, device: Device) -> str:
    return f"{device.name} of {story.names.get_display_name(device.node_name) or device.key[1]}"


def _describe_holder(story: Story, claim: Object) -> str:
    uids = dra.list_consumer_uids(claim)
    pods = [change.object for change in story.stage.journal.list_changes(POD) if change.uid in uids]
    works = (work for work in list_submitted_work(story) if any(map(work.owns_pod, pods)))
    return next((f'"{work.name}"' for work in works), f'the claim "{get_name(claim)}"')


def _assert_no_other_cause(work: Work, pod: Object) -> None:
    """Fail if a device is free, and only nodes that publish none give NO_DEVICE_MESSAGE as their reason for `pod`."""
    story = work.story
    state = read_device_state(story)
    node_names = list(map(get_name, story.stage.journal.list_objects(NODE)))
    excluded_names = [name for name in node_names if not state.devices_by_node[name]]
    local_devices = (device for name in node_names for device in state.devices_by_node[name])
    if not excluded_names or state.devices_by_node[""] or not any(map(state.is_free, local_devices)):
        return
    message = _schedule_probe(story, pod, _exclude_nodes(pod["spec"], excluded_names)).get("message", "")
    description = story.names.replace_object_names((get_condition(pod, "PodScheduled") or {}).get("message", ""))
    mismatch = f'each node that has devices rejects a pod of "{work.name}" for another reason: {description}'
    assert_current_state(
        work, Claim("it to wait for a device", lambda _: None if NO_DEVICE_MESSAGE in message else mismatch)
    )


def _exclude_nodes(pod_spec: Object, node_names: list[str]) -> Object:
    """Return `pod_spec`, with a required node affinity that also excludes `node_names`."""
    key = "requiredDuringSchedulingIgnoredDuringExecution"
    exclusions = [{"key": "metadata.name", "operator": "NotIn", "values": [name]} for name in node_names]
    terms = pod_spec.get("affinity", {}).get("nodeAffinity", {}).get(key, {}).get("nodeSelectorTerms", [{}])
    terms = [term | {"matchFields": [*term.get("matchFields", ()), *exclusions]} for term in terms]
    return deep_merge(pod_spec, {"affinity": {"nodeAffinity": {key: {"nodeSelectorTerms": terms}}}})


def _schedule_probe(story: Story, pod: Object, pod_spec: Object) -> Object:
    """Return the PodScheduled condition of a temporary pod with `pod_spec`, in the namespace of `pod`."""
    stage, name, namespace = story.stage, story.names.generate_name("device probe"), pod["metadata"]["namespace"]
    probe = stage.create(POD, {"metadata": {"name": name}, "spec": pod_spec}, namespace)

    def get_scheduled_condition() -> Object:
        return get_condition(stage.journal.find_object(POD, name) or {}, "PodScheduled") or {}

    try:
        if probe["spec"].get("schedulingGates"):
            raise Unsupported("A copy of its pod is gated, so the scheduler's result cannot be confirmed.")
        stage.journal.wait_until("the scheduler to evaluate the probe pod", get_scheduled_condition)
        return get_scheduled_condition()
    finally:
        stage.api.delete(POD, name, namespace, gracePeriodSeconds="0")
