"""What a scheduler reports about work and quotas, in terms that are the same for every scheduler."""

from dataclasses import dataclass, field
from decimal import Decimal
from enum import Enum, StrEnum, auto

from rackproof.matchers.views import PendingReason


@dataclass(frozen=True)
class SchedulingStatus:
    """The admission state of one `Work`. Its messages and flavors have object names, not display names."""

    is_admitted: bool = False
    partially_admitted_count: int = 0
    """The number of admitted pods, while the others are not admitted."""
    is_finished: bool = False
    failure: str = ""
    pending_message: str = ""
    pending_reason: PendingReason | None = None
    flavors: list[tuple[str, dict[str, str]]] = field(default_factory=list)
    """Each role that holds quota, with the flavor of each of its resources."""
    pending_checks: list[str] = field(default_factory=list)

    @property
    def flavor_names(self) -> set[str]:
        return {flavor for _, flavors in self.flavors for flavor in flavors.values()}


class AdmissionPhase(Enum):
    PENDING = auto()
    AWAITING_CHECK = auto()
    ADMITTED = auto()
    EVICTING = auto()
    FINISHED = auto()
    DELETED = auto()


@dataclass(frozen=True)
class Transition:
    """A change in the phase or the reason of one admission group."""

    work_name: str
    group_uid: str
    phase: AdmissionPhase
    reason: str | None
    """Of the phases PENDING and EVICTING, if it is known."""
    time: float
    """From the monotonic clock."""
    resource_version: int


@dataclass(frozen=True)
class QuotaUsage:
    """One limited quota of a queue, with object names."""

    queue: str
    flavor: str
    resource: str
    quota: Decimal
    usage_by_work: dict[str, Decimal]


class TimerEffect(StrEnum):
    EVICTION = "evict"
    REQUEUE = "requeue"
    RESTART = "replace the lost pods of"


@dataclass(frozen=True)
class Timer:
    work_name: str
    setting: str
    effect: TimerEffect
    remaining_seconds: float
    """An upper bound."""
    is_execution_limit: bool = False
    """It ends work that is healthy."""
    invalidates_state: bool = False
    """The work's current state lasts only until it expires."""

    @property
    def key(self) -> tuple[str, str]:
        return self.work_name, self.setting
