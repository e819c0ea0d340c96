"""A snapshot of a scenario's journal, with object names mapped to display names."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

from rackproof.kube.devices import RESOURCE_CLAIM, RESOURCE_SLICE
from rackproof.kube.objects import get_labels, get_name, get_uid, is_condition_true, is_deleting
from rackproof.kube.pod_resources import compute_pod_requests
from rackproof.kube.resources import NODE, POD, Object, Resource
from rackproof.matchers.views import PodState
from rackproof.report.pictures.boxes import WORK_COLORS
from rackproof.scenario.observation import get_pod_state
from rackproof.scenario.scheduler import list_active_schedulers
from rackproof.scenario.status import AdmissionPhase, Transition
from rackproof.scenario.story import Story
from rackproof.scenario.work import WORK_LABEL, WORKER, list_submitted_work

RUNNING, STARTING, STOPPING, UNSCHEDULED = "running", "starting", "stopping", "without a node"
READY, DELETED, PENDING = "ready", "gone", "waits"
DISPLAY_STATE_BY_POD_STATE = {
    PodState.RUNNING: RUNNING,
    PodState.STARTING: STARTING,
    PodState.TERMINATING: STOPPING,
    PodState.SUCCEEDED: None,
    PodState.FAILED: None,
}
DRAIN_TAINT = "karpenter.sh/disrupted"


@dataclass(frozen=True)
class ExecutedStep:
    """An executed step. `start_time` is a `time.monotonic()` value, as in the journal."""

    text: str
    is_when_step: bool
    start_time: float


@dataclass(frozen=True)
class PodIdentity:
    """Identifies a pod by its job, role and rank."""

    work_name: str
    role: str = ""
    rank: int | None = None


class JournalSnapshot:
    def __init__(self, story: Story) -> None:
        self.story, self.gpu_resource = story, story.profile.gpu
        self.changes = {
            resource: story.stage.journal.list_changes(resource)
            for resource in (NODE, POD, RESOURCE_SLICE, RESOURCE_CLAIM)
        }
        self._works = list_submitted_work(story)
        self._pod_identities: dict[str, PodIdentity] = {}
        self._index_by_work = {work.name: index for index, work in enumerate(self._works)}

    @cached_property
    def transitions(self) -> list[Transition]:
        return [entry for scheduler in list_active_schedulers(self.story) for entry in scheduler.list_transitions()]

    def list_objects_at(
        self, resource: Resource, time: float, include_deleted: bool = False
    ) -> list[tuple[Object, bool]]:
        """Return (object, is_deleted) for each object of `resource`, as of `time`."""
        changes = self.changes[resource]
        past_changes = changes[: bisect_right(changes, time, key=lambda change: change.observed_at)]
        latest_changes = {change.uid: change for change in past_changes}.values()
        return [
            (change.object, change.event_type == "DELETED")
            for change in latest_changes
            if include_deleted or change.event_type != "DELETED"
        ]

    def get_display_name(self, api_object: Object) -> str:
        return self.story.names.replace_object_names(get_name(api_object))

    def get_pod_identity(self, pod: Object) -> PodIdentity:
        if get_uid(pod) not in self._pod_identities:
            self._pod_identities[get_uid(pod)] = self._identify_pod(pod)
        return self._pod_identities[get_uid(pod)]

    def is_scenario_pod(self, pod: Object) -> bool:
        """Return whether `pod` belongs to a job of the scenario, unlike a step's internal pod."""
        return WORK_LABEL in get_labels(pod) or any(work.owns_pod(pod) for work in self._works)

    def get_work_index(self, work_name: str) -> int:
        return self._index_by_work.setdefault(work_name, len(self._index_by_work))

    def get_work_color(self, work_name: str) -> str:
        """Return the color of `work_name`, which is the same in every diagram of the scenario."""
        return WORK_COLORS[self.get_work_index(work_name) % len(WORK_COLORS)]

    def _identify_pod(self, pod: Object) -> PodIdentity:
        if work := next((work for work in self._works if work.owns_pod(pod)), None):
            role = work.get_pod_role(pod)
            return PodIdentity(work.name, "" if role == WORKER else role, work.get_pod_rank(pod))
        owner_name = next(
            (reference["name"] for reference in pod["metadata"].get("ownerReferences", ())), get_name(pod)
        )
        return PodIdentity(self.story.names.replace_object_names(get_labels(pod).get(WORK_LABEL, owner_name)))


def get_pod_display_state(pod: Object) -> str | None:
    """Return None if `pod` has terminated."""
    return DISPLAY_STATE_BY_POD_STATE.get(get_pod_state(pod), UNSCHEDULED)


def get_node_state(node: Object, is_deleted: bool) -> str:
    spec = node.get("spec", {})
    if is_deleted:
        return DELETED
    if is_deleting(node) or any(taint["key"] == DRAIN_TAINT for taint in spec.get("taints", ())):
        return "draining"
    if not is_condition_true(node, "Ready"):
        return "not ready"
    return "cordoned" if spec.get("unschedulable") else READY


def list_scenario_taints(node: Object) -> list[str]:
    """List the taints that the scenario set. Other taints are shown as node state, or only isolate scenarios."""
    return [
        f"{taint['key']}:{taint['effect']}"
        for taint in node.get("spec", {}).get("taints", ())
        if not taint["key"].startswith(("node.kubernetes.io/", "karpenter.sh/", "rackproof.test/"))
    ]


def describe_waiting_phase(transition: Transition) -> str | None:
    """Return why the admission group of `transition` is not running, or None if it is admitted or has ended."""
    return {
        AdmissionPhase.PENDING: f"{PENDING} because {transition.reason}" if transition.reason else PENDING,
        AdmissionPhase.AWAITING_CHECK: "waits for a check",
        AdmissionPhase.EVICTING: "is being evicted",
    }.get(transition.phase)


def get_pod_requests(pod: Object, prefer_status: bool = True) -> dict[str, float]:
    return {resource: float(value) for resource, value in compute_pod_requests(pod, prefer_status).items()}
