"""A snapshot of a scenario's node allocations, quotas and resource requests, as plain values."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from rackproof.matchers.views import NodeView, WorkView

type Quantities = Mapping[str, Decimal]
"""Quantities by resource name."""
type FlavorResource = tuple[str, str]
"""A flavor and a resource."""


@dataclass(frozen=True)
class NodeAllocation:
    node: NodeView
    allocatable: Quantities
    allocated: Quantities
    """The requests of the pods on the node, and of Kueue's topology assignments to it that have no pod yet."""
    work_names: Collection[str] = ()


@dataclass(frozen=True)
class QueueQuota:
    """One queue's or cohort's quota of one resource in one flavor."""

    queue: str
    flavor_resource: FlavorResource
    nominal: Decimal
    used: Decimal
    cohort: str | None = None
    borrowing_limit: Decimal | None = None
    lending_limit: Decimal | None = None


@dataclass(frozen=True)
class PodSetRequest:
    """The request of one role of a job, or of a group of roles that are placed together."""

    roles: tuple[str, ...]
    count: int
    pod_requests: Quantities
    required_level: str | None = None
    """The topology level at which all pods must share one domain."""
    slices: tuple[tuple[int, str], ...] = ()
    """The size and topology level of each slice layer."""


@dataclass(frozen=True)
class QueuedWork:
    work: WorkView
    queue: str
    requests: list[PodSetRequest]
    eligible_nodes: Mapping[str, Collection[str]] = field(default_factory=dict)
    """For each flavor that is clearly eligible, the nodes that would accept the pods if they had free capacity."""
    are_roles_known: bool = True
    """False if `requests` has topology constraints for pod sets whose pods cannot be distinguished."""
    are_ranks_known: bool = True
    unread_constraint: str = ""
    """A field or setting that `requests` and `eligible_nodes` omit, and that may keep the work pending."""
    is_recovery_unknown: bool = False
    """It has lost a pod, and the lab lacks the job that could replace it."""


@dataclass(frozen=True)
class AllocationSnapshot:
    node_allocations: list[NodeAllocation]
    quotas: list[QueueQuota]
    queued_work: list[QueuedWork]
    """The work that was submitted to a queue, and any other work from a manifest."""
    gpu: str
    cohort_quotas: list[QueueQuota] = field(default_factory=list)
    cohort_parents: Mapping[str, str] = field(default_factory=dict)
