"""The results of measuring a cluster's capacity. Each amount is of one resource."""

from dataclasses import dataclass, field
from decimal import Decimal

from rackproof.formatting import format_count


@dataclass
class QueueCapacity:
    """What one job of one queue can start in one flavor."""

    queue: str
    flavor: str
    nominal_quota: Decimal
    guaranteed: Decimal = Decimal()
    """Whatever the other queues run."""
    reachable: Decimal = Decimal()
    """While all queues are idle."""
    now: Decimal = Decimal()
    """Beside the running work, which it may preempt."""
    largest_jobs: dict[str, Decimal] = field(default_factory=dict)
    """Now, in one domain, by the name of the level."""
    notes: list[str] = field(default_factory=list)
    lendable: Decimal = Decimal()
    """The part of its quota that other queues borrowed in the trial for `guaranteed`."""


@dataclass
class FlavorCapacity:
    flavor: str
    total: Decimal
    unusable: Decimal
    """On nodes that are cordoned, not ready or tainted, or that lack a Topology label."""
    free: Decimal
    """On the other nodes."""
    fragmented: Decimal
    """The part of `free` on nodes where some is in use, which a pod that needs a whole node cannot have."""
    without_quota: Decimal
    """The part of `free` that remains once every queue has started all that it can."""


@dataclass
class CapacityReport:
    resource: str
    queues: list[QueueCapacity]
    flavors: list[FlavorCapacity]
    outside_flavors: Decimal
    """The free amount on nodes that are in no flavor with quota."""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class PreemptionRisk:
    """Under contention, `preemptor` takes `amount` from the work of `victim`, which may be its own."""

    preemptor: str
    victim: str
    flavor: str
    amount: Decimal
    needs_higher_priority: bool


@dataclass(frozen=True)
class CapacityChange:
    """The values before and after a change. None where the queue does not have the flavor."""

    queue: str
    flavor: str
    guaranteed: tuple[Decimal | None, Decimal | None]
    reachable: tuple[Decimal | None, Decimal | None]
    nominal_quota: tuple[Decimal | None, Decimal | None]
    lendable: tuple[Decimal | None, Decimal | None]

    @property
    def differs(self) -> bool:
        return any((old or 0) != (new or 0) for old, new in (self.guaranteed, self.reachable))


@dataclass(frozen=True)
class RiskChange:
    old: PreemptionRisk | None
    new: PreemptionRisk | None


@dataclass(frozen=True)
class CapacityComparison:
    resource: str
    queues: list[CapacityChange]
    preemptions: list[RiskChange]
    """Only those that differ."""

    @property
    def summary(self) -> str:
        """A sentence, or "" if nothing differs."""
        if queues := {entry.queue for entry in self.queues if entry.differs}:
            return f"The capacity changes for {format_count(len(queues), 'queue')}."
        return "The preemptions under contention differ." if self.preemptions else ""
