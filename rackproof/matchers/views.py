"""Immutable snapshots of work, pods and nodes, identified by display name."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum


@dataclass(frozen=True)
class NodeView:
    name: str
    labels: dict[str, str] = field(default_factory=dict)
    domains: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The path of the node's domain at each of its topology levels, widest first."""
    topology_levels: tuple[str, ...] = ()
    """The levels of the loaded Topology that placed the work on the node, if any."""
    is_ready: bool = True


class PodState(StrEnum):
    RUNNING = "running"
    STARTING = "starting"
    GATED = "held back from the scheduler"
    UNSCHEDULED = "without a node"
    UNSCHEDULABLE = "unschedulable"
    TERMINATING = "being deleted"
    NODE_NOT_READY = "on a node that is not ready"
    ORPHANED = "on a node that is gone"
    SUCCEEDED = "finished"
    FAILED = "failed"


class PendingReason(StrEnum):
    """Each value completes the phrase `waits because`."""

    NO_CAPACITY = "there is no room for it"
    QUOTA_IN_USE = "the quota is used up"
    QUOTA_TOO_SMALL = "the quota is too small"
    NO_FLAVOR = "no flavor suits it"
    UNCOVERED_RESOURCE = "the queue has no quota for what it needs"
    UNKNOWN_LEVEL = "the queue does not know that level"
    NO_TOPOLOGY = "the queue is not topology-aware"
    NAMESPACE_MISMATCH = "its namespace may not use the queue"
    MISSING_QUEUE = "its queue does not exist"
    INACTIVE_QUEUE = "its queue is closed"
    ADMISSION_BLOCKED = "other work is not ready"
    PREEMPTION_BLOCKED = "it may not preempt"
    CHECK_FAILED = "an admission check has failed"
    INVALID_REQUEST = "its request is invalid"
    LIMIT_RANGE = "it violates a LimitRange"
    INVALID_CLAIM = "its device claim cannot be met"
    ON_HOLD = "it is on hold"
    EVICTED = "it was evicted"


TEMPORARY_REASONS = (
    *(PendingReason.NO_CAPACITY, PendingReason.QUOTA_IN_USE, PendingReason.ADMISSION_BLOCKED),
    *(PendingReason.PREEMPTION_BLOCKED, PendingReason.CHECK_FAILED, PendingReason.EVICTED),
)
"""The reasons that can end when other work stops or a timer expires."""


@dataclass(frozen=True)
class PodView:
    uid: str
    role: str
    rank: int | None
    state: PodState
    node: NodeView | None = None
    message: str = ""
    """The message from the scheduler or a controller."""


@dataclass(frozen=True)
class Eviction:
    reason: str
    message: str
    time: float = 0
    """A `time.monotonic()` value."""
    scheduler: str = ""
    """The name of the scheduler that wrote `message`, if one did."""

    @property
    def is_preemption(self) -> bool:
        """Whether it made room for other work, by the condition of a pod or of an admission."""
        return self.reason in ("PreemptionByScheduler", "Preempted")

    @property
    def explanation(self) -> str:
        return f"{self.scheduler} says: {self.message}" if self.scheduler else self.message


@dataclass(frozen=True)
class WorkView:
    name: str
    pod_counts: dict[str, int]
    """The requested pod count of each role."""
    pods: list[PodView] = field(default_factory=list)
    scheduler: str = "the scheduler"
    queued: bool = True
    """Its pods start only after `scheduler` has admitted it."""
    admitted: bool = False
    partially_admitted_count: int = 0
    """The number of admitted pods, while the others are not admitted."""
    finished: bool = False
    failure: str = ""
    """The failure message, if the work finished unsuccessfully."""
    deleted: bool = False
    rejection: str = ""
    """The API server's message, if it rejected the submission."""
    refusal: str = ""
    """The scheduler's pending message, while no quota is reserved."""
    pending_reason: PendingReason | None = None
    flavors: list[tuple[str, dict[str, str]]] = field(default_factory=list)
    """Each admitted role, with the flavor of each of its resources."""
    evictions: list[Eviction] = field(default_factory=list)
    pending_checks: list[str] = field(default_factory=list)
    """The admission checks that are pending while quota is reserved."""
    diagnostic: str = ""
    """The reason that the work is outside any quota or cannot start."""

    @property
    def running(self) -> list[PodView]:
        return [pod for pod in self.pods if pod.state is PodState.RUNNING]

    @property
    def started(self) -> list[PodView]:
        """The pods whose last reported phase is Running, including those on a node that is not ready."""
        return [pod for pod in self.pods if pod.state in (PodState.RUNNING, PodState.NODE_NOT_READY)]

    @property
    def nodes(self) -> list[NodeView]:
        return list({pod.node.name: pod.node for pod in self.running if pod.node}.values())

    @property
    def ended(self) -> bool:
        return self.finished or self.deleted or bool(self.rejection)

    @property
    def has_quota_reservation(self) -> bool:
        return self.admitted or bool(self.pending_checks)

    @property
    def is_pending(self) -> bool:
        return not (self.admitted or self.partially_admitted_count or self.ended or self.started)

    @property
    def runs(self) -> bool:
        all_pods_running = bool(self.running) and Counter(pod.role for pod in self.running) == Counter(self.pod_counts)
        return all_pods_running and not self.ended and (self.admitted or not self.queued)

    @property
    def is_started(self) -> bool:
        """Whether no pod remains to start. Unlike `runs`, it holds after partial admission and on an unready node."""
        if not self.started or self.ended or (self.queued and not self.admitted):
            return False
        has_all_pods = Counter(pod.role for pod in self.started) == Counter(self.pod_counts)
        return has_all_pods or len(self.started) == self.partially_admitted_count
