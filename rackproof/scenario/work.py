"""The model of a submitted job (Work): its roles, and the kind that writes and reads its manifests."""

import hashlib
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import ClassVar

from rackproof.errors import Mistake, Unsupported, build_unknown_name_error
from rackproof.files.documents import Document
from rackproof.kube.objects import get_labels, is_condition_true
from rackproof.kube.resources import Object, Resource
from rackproof.matchers.views import Eviction
from rackproof.scenario.cast import EntityType, UnknownNameError
from rackproof.scenario.owner_graph import OwnerGraph
from rackproof.scenario.story import Story
from rackproof.scenario.tables import TableRow
from rackproof.scenario.value_parsers import Placement, ResourceList, SliceConstraint

WORK_LABEL = "rackproof.test/work"
ROLE_LABEL = "rackproof.test/role"
HOLD_GATE = "rackproof.test/held"
WORKER, UNKNOWN_ROLE = "worker", "(unknown)"


@dataclass(frozen=True)
class DeviceConstraints:
    selectors: list[dict[str, str]] = field(default_factory=list)
    """Alternative attribute sets, in order of preference."""
    shared_attribute: str | None = None
    """The attribute that must have one value for all the devices of a pod."""

    def __bool__(self) -> bool:
        return bool(self.selectors or self.shared_attribute)


@dataclass
class Role:
    name: str
    pod_count: int
    """The number of its pods that run concurrently."""
    requests: ResourceList = field(default_factory=dict)
    placement: Placement | None = None
    slices: list[SliceConstraint] = field(default_factory=list)
    selector: dict[str, str] = field(default_factory=dict)
    affinity: list[dict[str, str]] = field(default_factory=list)
    """Alternative label sets. A node must match at least one."""
    tolerations: list[Object] = field(default_factory=list)
    is_held: bool = False
    """Its pods have a scheduling gate until a step releases them."""
    is_grouped: bool = False
    """It is in one pod set group with the work's other grouped role, so they are placed together."""
    devices: DeviceConstraints = field(default_factory=DeviceConstraints)

    @property
    def label(self) -> str:
        """The label value for this role, since its display name may be any text."""
        is_valid_label = re.fullmatch(r"[a-z]{1,12}", self.name)
        return self.name if is_valid_label else f"group-{hashlib.sha256(self.name.encode()).hexdigest()[:6]}"


class Kind(ABC):
    """Writes the manifests of one `Work` from its settings, and reads a user's manifest of the same resource."""

    resource: ClassVar[Resource]
    components: ClassVar[tuple[str, ...]] = ()
    """The operators that this kind requires."""
    extra_settings: ClassVar[tuple[str, ...]] = ()
    """Settings accepted in addition to the common ones."""
    rank_label: ClassVar[str | None] = None
    role_labels: ClassVar[tuple[str, ...]] = ()
    """The pod labels whose value may be the name of a role."""
    can_finish: ClassVar[bool] = True
    cannot_finish_reason: ClassVar[str] = "is of a kind that never finishes"
    replaces_pods: ClassVar[bool] = True
    has_job_object: ClassVar[bool] = True
    """If false, only its pods are known: not their ranks, nor how it recovers from losing one."""
    completion_condition: ClassVar[str | None] = None
    """The type of the condition that the submitted object has once it has succeeded."""

    def __init__(self, settings: TableRow) -> None:
        self.settings = settings

    def build_worker_roles(self, workers: Role) -> list[Role]:
        """Return the roles derived from `workers`, the role defined by the common settings."""
        return [workers]

    def build_roles(self, story: Story, workers: Role) -> list[Role]:
        """Return all roles, including those with their own settings, such as a head."""
        return self.build_worker_roles(workers)

    def create_prerequisites(self, work: Work) -> None:  # noqa: B027
        """Create the objects that must exist before the manifests of `work` are submitted."""

    @abstractmethod
    def build_manifests(self, work: Work) -> list[Object]: ...

    def count_pods_by_role(self, spec: Object) -> dict[str, int] | None:
        """Return the concurrent pod count of each role in `spec`, or None if other objects define the pods."""
        return {WORKER: get_count(spec)}

    def find_pod_role(self, pod: Object, role_names: Collection[str]) -> str | None:
        """Return the role of `pod` from the labels that its operator sets."""
        labels = get_labels(pod)
        return next((labels[key] for key in self.role_labels if labels.get(key) in role_names), None)

    def count_admission_groups(self, work: Work) -> int:
        """Count the groups of pods that are admitted independently of each other."""
        return 1

    def has_completed(self, owner: Object) -> bool | None:
        """Return whether `owner`, the submitted object, has succeeded, or None if its status does not report that."""
        return is_condition_true(owner, self.completion_condition) if self.completion_condition else None

    def get_rank(self, pod: Object) -> int | None:
        return get_int_label(pod, self.rank_label or "")

    def get_rank_in_owner(self, owner: Object, pod: Object) -> int | None:
        """Return the rank of `pod` within `owner`, the submitted object.

        Override this for kinds whose pod labels alone do not determine the rank.
        """
        return self.get_rank(pod)


@dataclass(eq=False)
class Work:
    story: Story
    name: str
    object_name: str
    kind: Kind
    roles: list[Role]
    queue: str | None = None
    """The object name of the queue that must admit it. None if its pods go directly to their scheduler."""
    _: KW_ONLY
    scheduler_name: str | None = None
    """None for the cluster's built-in scheduler."""
    pod_queue: str | None = None
    """The queue in which the scheduler of its pods counts them."""
    namespace: str | None = None
    """None for the scenario's namespace."""
    source_budget: str | None = None
    """The name of a PodDisruptionBudget that covered it in a snapshot's source, and that the lab lacks."""
    short_name: str | None = None
    """Another name for it, unless other work has the same one."""
    priority: int | None = None
    min_pod_count: int | None = None
    """The fewest pods with which it may be admitted. None if it needs all."""
    is_elastic: bool = False
    """It can be scaled without a restart."""
    documents: list[Document] = field(default_factory=list)
    """The user's manifests, which are submitted unchanged. Empty if `kind` writes them."""
    has_identity_labels: bool = True
    """Its pod templates have WORK_LABEL and ROLE_LABEL. Otherwise owner references identify its objects."""
    observed_group_count: int | None = None
    """Overrides `kind.count_admission_groups`."""
    blocking_reasons: list[str] = field(default_factory=list)
    """The known reasons why it cannot start regardless of quota. Blocked work is not waited for."""
    hint_providers: list[Callable[[], str]] = field(default_factory=list)
    """Each returns a sentence for a failure message, or ""."""
    objects: list[Object] = field(default_factory=list)
    """The API objects that were created for it."""
    rejection: str = ""
    """The API server's message, if it rejected the submission."""
    has_pod_priority: bool = False
    deleted: bool = False
    deletion_time: float = math.inf
    """When a step deleted it, on the monotonic clock."""
    is_finish_requested: bool = False
    asserted_eviction_counts: dict[int, int] = field(default_factory=dict)
    """The number of evictions that steps have asserted, keyed by the event count at that time."""
    asserted_evictions: set[Eviction] = field(default_factory=set)
    """The evictions that steps have asserted."""
    pod_evictions: list[Eviction] = field(default_factory=list)
    """The pod losses that an assertion has recorded as evictions."""

    @property
    def pod_count(self) -> int:
        return sum(role.pod_count for role in self.roles)

    @property
    def admission_group_count(self) -> int:
        return self.observed_group_count or self.kind.count_admission_groups(self)

    @property
    def expects_rejection(self) -> bool:
        """Whether a step asserts that it is rejected. Otherwise a rejection is an error in the scenario."""
        return self.name in self.story.plan.declarations.rejected_work

    @property
    def resource(self) -> Resource:
        """The resource of its objects, in the API version of its manifests."""
        api_version = self.documents[0].body["apiVersion"] if self.documents else self.kind.resource.api_version
        return replace(self.kind.resource, api_version=api_version)

    def build_manifests(self) -> list[Object]:
        return [document.body for document in self.documents] or self.kind.build_manifests(self)

    def require_job_object(self, missing_data: str) -> None:
        """Raise Unsupported for a snapshot's work. `missing_data` is what the step needs to know about it."""
        if not self.kind.has_job_object:
            raise Unsupported(f'"{self.name}" is from a snapshot, which does not record {missing_data}.')

    def require_generated(self, consequence: str) -> None:
        """Raise Unsupported for work from a manifest or a snapshot. `consequence` completes "so it"."""
        if self.documents or not self.kind.has_job_object:
            raise Unsupported(f'"{self.name}" is from your own files, so it {consequence}.')

    def require_known_ranks(self) -> None:
        self.require_job_object("the ranks of its pods")

    def require_rank(self, rank: int) -> None:
        self.require_known_ranks()
        if rank >= self.pod_count:
            raise Mistake(f'"{self.name}" has no rank {rank}. Its pod count is {self.pod_count}, and ranks start at 0.')

    def owns_pod(self, pod: Object) -> bool:
        if self.has_identity_labels:
            return get_labels(pod).get(WORK_LABEL) == self.object_name
        return self.is_ancestor_of(pod)

    def is_ancestor_of(self, api_object: Object) -> bool:
        """Return whether `api_object` is one of `objects`, or is owned by one at any depth."""
        return self.story.get_singleton(OwnerGraph).is_descendant(api_object, self.objects)

    def get_pod_role(self, pod: Object) -> str:
        if self.has_identity_labels:
            return self.get_role_by_label(get_labels(pod).get(ROLE_LABEL, WORKER))
        names = [role.name for role in self.roles]
        return names[0] if len(names) == 1 else self.kind.find_pod_role(pod, names) or UNKNOWN_ROLE

    def get_role_by_label(self, label: str) -> str:
        return next((role.name for role in self.roles if role.label == label), label)

    def get_pod_rank(self, pod: Object) -> int | None:
        return self.kind.get_rank_in_owner(self.objects[0], pod) if self.objects else self.kind.get_rank(pod)


WORK_ENTITY = EntityType[Work]("work")
BACKGROUND_WORK = EntityType[Work]("background work")
"""The entity type of work that ran before the scenario, and that no step names. No step waits for it."""


def get_work(story: Story, name: str) -> Work:
    """Return the work `name`. Background work becomes ordinary work, from the start of the scenario."""
    works = {
        work.name: work for entity_type in (BACKGROUND_WORK, WORK_ENTITY) for work in story.cast.get_all(entity_type)
    }
    if name not in works and len(matches := [work.name for work in works.values() if work.short_name == name]) == 1:
        name = matches[0]
    if name not in works:
        raise UnknownNameError(str(build_unknown_name_error("work", name, works)))
    story.declarations.named_work.add(name)
    story.cast.remove(BACKGROUND_WORK, name)
    story.cast.put("work", works[name])
    return works[name]


def list_submitted_work(story: Story) -> list[Work]:
    """List the registered work, except any that the current step has not submitted yet."""
    return [work for work in story.cast.get_all(WORK_ENTITY) if work.objects]


def get_int_label(pod: Object, label: str) -> int | None:
    text = get_labels(pod).get(label, "")
    return int(text) if text.isdecimal() else None


def get_count(spec: Object, key: str = "replicas", default: int = 1) -> int:
    """Return a count from the `spec` of a user's manifest. Raise TypeError if it is invalid."""
    count = spec.get(key, default)
    if type(count) is not int or count < 0:
        raise TypeError(f"{key} must be a bare whole number, and is {count!r}")
    return count
