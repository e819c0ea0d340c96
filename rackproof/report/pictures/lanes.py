"""The state history of each node, job and pod, as timeline lanes."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import partial

from rackproof.formatting import format_resource_amount
from rackproof.kube.objects import get_condition, get_uid
from rackproof.kube.resources import NODE, POD, Object, Resource
from rackproof.report.pictures.journal_snapshot import (
    DELETED,
    PENDING,
    READY,
    RUNNING,
    STOPPING,
    JournalSnapshot,
    describe_waiting_phase,
    get_node_state,
    get_pod_display_state,
    get_pod_requests,
    list_scenario_taints,
)
from rackproof.scenario.status import AdmissionPhase, Transition

MAX_POD_LANES_PER_WORK = 10


class StateCategory(Enum):
    WAITING = "waiting or starting"
    ACTIVE = "running"
    DISRUPTED = "stopping, evicted or being changed"
    TERMINATED = "over"


type LaneState = tuple[StateCategory, str]


@dataclass
class Lane:
    title: str
    work_name: str | None = None
    states: list[tuple[float, LaneState]] = field(default_factory=list)
    """(time, state) pairs. Each state lasts until the next."""
    is_admission: bool = False

    def add_state(self, time: float, state: LaneState) -> None:
        """Append `state` at `time`, if it is a change.

        A waiting state with no reason is merged with the waiting state that follows it.
        """
        if self.states and self.states[-1][1] == (StateCategory.WAITING, PENDING) and state[0] is StateCategory.WAITING:
            self.states[-1] = self.states[-1][0], state
        elif not self.states or self.states[-1][1] != state:
            self.states.append((time, state))

    def slice_from(self, time: float) -> Lane:
        """Return the lane from `time` on, starting with the state at `time`. It is empty if it terminated earlier."""
        initial_states = [(-math.inf, state) for state_time, state in self.states if state_time < time][-1:]
        later_states = [(state_time, state) for state_time, state in self.states if state_time >= time]
        live_states = [entry for entry in initial_states if entry[1][0] is not StateCategory.TERMINATED]
        return replace(self, states=live_states + later_states)

    @property
    def has_transitions(self) -> bool:
        """Whether the lane has a transition other than its startup."""
        categories = [category for _, (category, _) in self.states]
        return (
            StateCategory.DISRUPTED in categories
            or StateCategory.TERMINATED in categories
            or categories.count(StateCategory.ACTIVE) > 1
        )


def build_lanes(journal: JournalSnapshot, start_time: float) -> list[Lane]:
    initial_taints = {
        get_uid(node): list_scenario_taints(node) for node, _ in journal.list_objects_at(NODE, start_time)
    }
    get_state = partial(_get_node_lane_state, initial_taints)
    node_lanes = [lane for _, lane in _build_resource_lanes(journal, NODE, get_state) if lane.has_transitions]
    for lane in node_lanes:
        lane.title = lane.title if lane.title.startswith("node") else f"node {lane.title}"
        # Omit the initial NotReady state of a new node.
        lane.states = lane.states[
            next((index for index, (_, state) in enumerate(lane.states) if state[0] is StateCategory.ACTIVE), 0) :
        ]
    lanes_by_work: dict[str, list[Lane]] = defaultdict(list)
    for lane in _build_admission_lanes(journal):
        lanes_by_work[lane.title].append(lane)
    for work_name, lanes in _build_pod_lanes(journal).items():
        lanes_by_work[work_name] += (
            lanes if len(lanes) <= MAX_POD_LANES_PER_WORK else [_merge_pod_lanes(work_name, lanes)]
        )
    work_lanes = [
        lane for work_name in sorted(lanes_by_work, key=journal.get_work_index) for lane in lanes_by_work[work_name]
    ]
    node_lanes, work_lanes = ([lane.slice_from(start_time) for lane in lanes] for lanes in (node_lanes, work_lanes))
    return _number_equal_titles(
        [lane for lane in node_lanes if lane.has_transitions] + [lane for lane in work_lanes if lane.states]
    )


def _number_equal_titles(lanes: list[Lane]) -> list[Lane]:
    """Distinguish lanes that share a title, such as a pod and its replacement, or pods that have no rank."""
    totals, numbers = Counter(lane.title for lane in lanes), Counter[str]()
    for lane in lanes:
        if (total := totals[lane.title]) > 1:
            numbers[lane.title] += 1
            lane.title += f" ({numbers[lane.title]} of {total})"
    return lanes


def _build_resource_lanes(
    journal: JournalSnapshot, resource: Resource, get_state: Callable[[JournalSnapshot, Object, bool], LaneState]
) -> Iterator[tuple[Object, Lane]]:
    lanes: dict[str, tuple[Object, Lane]] = {}
    for change in journal.changes[resource]:
        api_object = change.object
        if get_uid(api_object) not in lanes:
            lanes[get_uid(api_object)] = api_object, Lane(journal.get_display_name(api_object))
        _, lane = lanes[get_uid(api_object)]
        if not lane.states or lane.states[-1][1][0] is not StateCategory.TERMINATED:
            lane.add_state(change.observed_at, get_state(journal, api_object, change.event_type == "DELETED"))
    yield from lanes.values()


def _build_admission_lanes(journal: JournalSnapshot) -> list[Lane]:
    lanes: dict[str, Lane] = {}
    for transition in journal.transitions:
        lane = lanes.setdefault(
            transition.group_uid, Lane(transition.work_name, transition.work_name, is_admission=True)
        )
        if not lane.states or lane.states[-1][1][0] is not StateCategory.TERMINATED:
            lane.add_state(transition.time, _get_admission_lane_state(transition))
    return list(lanes.values())


def _build_pod_lanes(journal: JournalSnapshot) -> dict[str, list[Lane]]:
    lanes_by_work: dict[str, list[Lane]] = defaultdict(list)
    pods = [
        (journal.get_pod_identity(pod), lane)
        for pod, lane in _build_resource_lanes(journal, POD, _get_pod_lane_state)
        if journal.is_scenario_pod(pod)
    ]
    for identity, lane in sorted(pods, key=lambda pair: (pair[0].role, pair[0].rank or 0)):
        title = f"{identity.work_name} {identity.role or 'pod'}{'' if identity.rank is None else f' #{identity.rank}'}"
        lanes_by_work[identity.work_name].append(Lane(title, identity.work_name, lane.states))
    return lanes_by_work


def _merge_pod_lanes(work_name: str, lanes: list[Lane]) -> Lane:
    merged_lane = Lane(f"{work_name}, all pods", work_name)
    categories: dict[int, StateCategory] = {}
    counts: Counter[StateCategory] = Counter()
    entries = [
        (time, lane_index, category) for lane_index, lane in enumerate(lanes) for time, (category, _) in lane.states
    ]
    for time, lane_index, category in sorted(entries, key=lambda entry: entry[0]):
        counts.subtract([categories[lane_index]] if lane_index in categories else [])
        counts[category] += 1
        categories[lane_index] = category
        merged_category = next(
            candidate
            for candidate in (
                StateCategory.DISRUPTED,
                StateCategory.WAITING,
                StateCategory.ACTIVE,
                StateCategory.TERMINATED,
            )
            if counts[candidate]
        )
        labels = {
            StateCategory.DISRUPTED: "some stopping",
            StateCategory.WAITING: "some waiting",
            StateCategory.TERMINATED: "all ended",
        }
        merged_lane.add_state(
            time, (merged_category, labels.get(merged_category, f"{counts[StateCategory.ACTIVE]} running"))
        )
    return merged_lane


def _get_node_lane_state(
    initial_taints: dict[str, list[str]], journal: JournalSnapshot, node: Object, is_deleted: bool
) -> LaneState:
    """A taint is a disruption only if it is not among the `initial_taints` of the node's UID."""
    state, taints = get_node_state(node, is_deleted), list_scenario_taints(node)
    if state == READY and taints:
        is_new = not set(taints) <= set(initial_taints.get(get_uid(node), taints))
        return StateCategory.DISRUPTED if is_new else StateCategory.ACTIVE, f"tainted {', '.join(taints)}"
    return {READY: StateCategory.ACTIVE, DELETED: StateCategory.TERMINATED}.get(state, StateCategory.DISRUPTED), state


def _get_admission_lane_state(transition: Transition) -> LaneState:
    if transition.phase is AdmissionPhase.EVICTING:
        return StateCategory.DISRUPTED, f"evicted: {transition.reason}"
    if description := describe_waiting_phase(transition):
        return StateCategory.WAITING, description
    category = StateCategory.ACTIVE if transition.phase is AdmissionPhase.ADMITTED else StateCategory.TERMINATED
    return category, transition.phase.name.lower()


def _get_pod_lane_state(journal: JournalSnapshot, pod: Object, is_deleted: bool) -> LaneState:
    state = get_pod_display_state(pod)
    if is_deleted or state is None:
        has_exited = state is None and "deletionTimestamp" not in pod["metadata"]
        return StateCategory.TERMINATED, pod["status"]["phase"].lower() if has_exited else "gone"
    if state != RUNNING:
        return (StateCategory.DISRUPTED, state) if state == STOPPING else (StateCategory.WAITING, "pending")
    applied_requests, desired_requests = get_pod_requests(pod), get_pod_requests(pod, prefer_status=False)
    if changed_requests := {
        resource: value for resource, value in desired_requests.items() if applied_requests.get(resource) != value
    }:
        resize_status = (get_condition(pod, "PodResizePending") or {}).get("reason") or pod["status"].get("resize", "")
        status_suffix = f": {resize_status.lower()}" if resize_status in ("Deferred", "Infeasible") else ""
        return StateCategory.DISRUPTED, f"resize to {_format_requests(journal, changed_requests)}{status_suffix}"
    node_name = journal.story.names.get_display_name(pod["spec"]["nodeName"])
    return (
        StateCategory.ACTIVE,
        f"runs on {node_name}{f' with {_format_requests(journal, applied_requests)}' if applied_requests else ''}",
    )


def _format_requests(journal: JournalSnapshot, requests: dict[str, float]) -> str:
    return ", ".join(
        format_resource_amount(resource, value, journal.gpu_resource, may_round=True)
        for resource, value in requests.items()
    )
