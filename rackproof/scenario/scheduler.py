"""The interface of a scheduler, and the lookup of a scenario's schedulers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from typing import ClassVar

from rackproof.errors import Unsupported
from rackproof.files.documents import Document
from rackproof.kube.resources import POD, Object, Resource
from rackproof.matchers.direct_pods import SchedulingView
from rackproof.matchers.views import Eviction
from rackproof.scenario.controller import Controller
from rackproof.scenario.status import QuotaUsage, SchedulingStatus, Timer, Transition
from rackproof.scenario.story import Story
from rackproof.scenario.value_parsers import ResourceList
from rackproof.scenario.work import Role, Work


class Capability(StrEnum):
    QUOTA = "queues with a quota"
    PRIORITY = "priorities of whole jobs"
    TOPOLOGY = "topology-aware placement"
    PREFERRED_TOPOLOGY = "preferred topology level"
    SLICES = "placement in slices"
    GANG = "gang scheduling"
    PREEMPTION = "preemption by priority"
    RANK_ORDER = "promise of rank order"
    NAME_TIE_BREAK = "tie-break by node name"
    BEST_FIT = "promise of the tightest fit"
    NODE_REPLACEMENT = "replacement of a failed node"
    FLAVORS = "resource flavors"
    COHORTS = "cohorts"


@dataclass
class Queue:
    name: str
    object_name: str
    """The name by which work refers to it."""
    _: KW_ONLY
    scheduler_name: str
    namespace: str | None = None
    """None for the scenario's namespace."""

    def resolve_submission_queue(self, story: Story) -> Queue:
        """Return the queue that work names when a step submits it to this one."""
        return self


class Scheduler(Controller):
    """Admits work or binds its pods. Each scenario has one instance, which is also created in the planning pass.

    The defaults are those of a scheduler that has no admission step.
    """

    component: ClassVar[str | None] = None
    """None for the built-in scheduler, which every cluster has."""
    capabilities: ClassVar[frozenset[Capability]] = frozenset()
    default_versions: ClassVar[Mapping[str, str]] = {}
    """Component versions that replace the lab's defaults when it is the selected scheduler."""
    lab_properties: ClassVar[Mapping[str, str]] = {}
    """Its configuration in the lab for the report, unless its component describes that."""
    binds_pods: ClassVar[bool] = False
    """It binds the pods of the work in its queues, which the built-in scheduler does otherwise."""
    pod_scheduler_name: ClassVar[str] = "default-scheduler"
    """The `schedulerName` of the pods in its queues."""
    decision_resource: ClassVar[Resource] = POD
    """The resource whose history records its decisions."""
    pod_conditions: ClassVar[tuple[str, ...]] = ()
    """The types of its own pod conditions that say why a pod is not running."""
    late_resources: ClassVar[tuple[Resource, ...]] = ()
    """The namespaced resources that must remain until `release_resources` has returned."""

    def __init__(self, story: Story) -> None:
        self.story = story

    def require_running(self) -> None:
        if self.component:
            self.story.need(self.component)

    def require_capability(self, capability: Capability) -> None:
        if capability not in self.capabilities:
            raise Unsupported(f"{self.name} has no {capability}.")

    def check_step(self, capabilities: Collection[Capability] | None) -> None:
        """Raise Unsupported unless it can run a built-in step. `capabilities` is None if the step is not portable."""
        for capability in capabilities or ():
            self.require_capability(capability)

    def check_plan(self) -> None:
        """Raise Unsupported for a scenario that it cannot run. Called after the last step of the planning pass."""

    def require_pending_reason(self, reason: str) -> None:
        """Raise Unsupported if `get_status` can never return `reason`."""

    def set_quota(self, queue: Queue, quota: ResourceList) -> None:
        raise Unsupported(f"{self.name} cannot change a quota in this step.")

    def allow_preemption(self, queue: Queue) -> None:
        raise Unsupported(f"{self.name} has no {Capability.PREEMPTION}.")

    def create_queue(self, name: str, quota: ResourceList, is_topology_aware: bool = False) -> None:
        self.require_capability(Capability.QUOTA)
        raise NotImplementedError

    def declare_devices(self, role: Role, resources: Collection[str]) -> None:
        """Declare what it needs in order to charge quota for the devices of `role`, which stand for `resources`."""

    def is_loadable(self, document: Document) -> bool:
        """Return whether `document` is one of its own objects, which a step loads only if it is selected."""
        return False

    def build_node_labels(self) -> dict[str, str]:
        """Return additional labels for each node that the scenario generates."""
        return {}

    def build_labels(self, work: Work) -> dict[str, str]:
        """Return the labels of the object that is submitted for `work`."""
        return {}

    def build_annotations(self, work: Work) -> dict[str, str]:
        """Return the annotations of the object that is submitted for `work`."""
        return {}

    def build_template_patch(self, work: Work, role: Role) -> Object:
        """Return the fields to merge into the pod template of `role`."""
        return {}

    def prepare_submission(self, work: Work) -> None:
        """Called just before the objects of `work` are created."""

    def release_work(self, work: Work) -> None:
        """Called just before the objects of `work` are deleted."""

    def report_completion(self, work: Work) -> None:
        """Report that `work` has succeeded, on behalf of a job object that the cluster lacks."""

    def release_resources(self, created_resources: Sequence[Resource]) -> None:
        """Called at cleanup, after the scenario's work is deleted and before its queues and nodes are."""

    def get_status(self, work: Work) -> SchedulingStatus:
        return SchedulingStatus()

    def is_status_final(self, work: Work) -> bool:
        """Return whether a later cycle cannot replace the pending reason of `work` without another event."""
        return True

    def is_blocked_by_order(self, work: Work) -> bool:
        """Return whether it does not evaluate `work`, because it has refused work that must go first."""
        return False

    def observe_unbound_pods(self, work: Work) -> SchedulingView:
        """Wait until it has evaluated the pods of `work` after the last event, and return the result."""
        raise Unsupported(f"{self.name} does not bind pods.")

    def is_granted(self, work: Work, api_object: Object) -> bool:
        """Return whether `api_object`, a version of `decision_resource`, gives `work` quota or a node."""
        return work.owns_pod(api_object) and bool(api_object["spec"].get("nodeName"))

    def list_evictions(self, work: Work) -> list[Eviction]:
        """List the revocations of the admission of `work`, oldest first."""
        return []

    def has_preempted_pods(self, work: Work) -> bool:
        """Return whether it has preempted pods of `work` without marking them."""
        return False

    def require_history(self, work: Work) -> None:
        """Raise InfrastructureError if a gap in the journal could hide that `work` was admitted or evicted."""

    def list_transitions(self) -> list[Transition]:
        """List the admission history of the scenario's work, oldest first."""
        return []

    def list_timers(self) -> list[Timer]:
        return []

    def list_quota_usage(self) -> list[QuotaUsage]:
        return []

    def get_quota_scopes(self, work: Work) -> set[str]:
        """Return keys such that two jobs with none in common cannot use each other's quota."""
        return {""}

    def has_preemption_policy(self) -> bool:
        """Return whether pending work may revoke the admission of other work, now or after a later step."""
        return False

    def get_assigned_hostnames(self) -> set[str]:
        """Return the hostnames of the nodes that it has assigned to admitted work."""
        return set()


def get_scheduler(story: Story, name: str | None) -> Scheduler:
    """Return the scheduler `name`, or the built-in one if `name` is None."""
    types: Sequence[type[Scheduler]] = story.scheduler_types
    return story.get_singleton(next(type_ for type_ in types if (type_.name == name if name else not type_.component)))


def get_work_scheduler(work: Work) -> Scheduler:
    return get_scheduler(work.story, work.scheduler_name)


def get_default_scheduler(story: Story) -> Scheduler:
    scheduler: Scheduler = story.get_singleton(story.scheduler_types[0])
    return scheduler


def list_active_schedulers(story: Story) -> list[Scheduler]:
    """List the schedulers that any step of the scenario requires, and the built-in one."""
    components = (None, *story.plan.requirements.components)
    return [story.get_singleton(type_) for type_ in story.scheduler_types if type_.component in components]
