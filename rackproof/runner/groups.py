"""Groups the scenarios that can share a cluster, and decides which of a group's clusters runs each."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from rackproof.requirements import ClusterOperation, Requirements
from rackproof.runner.planning import Plan
from rackproof.targets.base import Cluster

CLEANUPS_PER_LAB_START = 12
"""A lab's start takes as much CPU time as the cleanup of this many scenarios."""
MAX_ABANDONED_OBJECTS = 2400
"""The nodes and queues of finished scenarios slow each scheduling cycle. At this number, a new lab is faster."""
OBJECTS_BESIDES_NODES = 4
MIN_PLANS_FOR_NEW_LAB = 48
EXCLUSIVE_PLANS_PER_LAB = 3
SCHEDULER_COMPONENTS = {"kueue", "kai", "volcano", "kubernetes", "kwok"}


@dataclass(eq=False)
class ClusterGroup:
    """Scenarios with equal settings."""

    requirements: Requirements
    shared_plans: deque[Plan] = field(default_factory=deque)
    """The pending scenarios that may run concurrently."""
    exclusive_plans: deque[Plan] = field(default_factory=deque)
    slots: list[ClusterSlot] = field(default_factory=list)

    @property
    def pending_plans(self) -> list[Plan]:
        return [*self.shared_plans, *self.exclusive_plans]

    def remove_plan(self, plan: Plan) -> None:
        (self.exclusive_plans if plan.story.requirements.exclusive else self.shared_plans).remove(plan)

    def needs_cluster(self) -> bool:
        """Return whether another cluster would run a pending scenario sooner."""
        if not all(slot.cluster.is_private for slot in self.slots):
            return False
        if self.shared_plans and not any(slot.accepts_shared_plans for slot in self.slots):
            return True
        clean_count = sum(not slot.abandons_objects for slot in self.slots)
        return len(self.exclusive_plans) > EXCLUSIVE_PLANS_PER_LAB * clean_count

    def add_slot(self, cluster: Cluster, may_abandon_objects: bool) -> ClusterSlot:
        """Add `cluster`. It takes the shared scenarios, unless another does."""
        slot = ClusterSlot(self, cluster, not any(other.accepts_shared_plans for other in self.slots))
        # The exclusive scenarios need a clean cluster, which would then be another.
        is_cheaper = len(self.shared_plans) > (CLEANUPS_PER_LAB_START if self.exclusive_plans else 0)
        slot.abandons_objects = may_abandon_objects and cluster.is_private and slot.accepts_shared_plans and is_cheaper
        self.slots.append(slot)
        return slot


@dataclass(eq=False)
class ClusterSlot:
    """An open cluster, and the scenarios that run on it."""

    group: ClusterGroup
    cluster: Cluster
    accepts_shared_plans: bool
    abandons_objects: bool = False
    """Finished scenarios may leave their objects, which are then like those of a concurrent scenario."""
    abandoned_count: int = 0
    running_plans: list[Plan] = field(default_factory=list)
    inspection_commands: list[str] = field(default_factory=list)

    @property
    def next_plan(self) -> Plan | None:
        """The pending scenario that it runs next. Exclusive ones follow the others, so that they block them once."""
        if self.accepts_shared_plans and self.group.shared_plans:
            return self.group.shared_plans[0]
        return None if self.abandons_objects else next(iter(self.group.exclusive_plans), None)

    def can_start(self, plan: Plan) -> bool:
        is_exclusive = any(other.story.requirements.exclusive for other in (plan, *self.running_plans))
        return self.cluster.ready and not (is_exclusive and self.running_plans)

    def assign_plan(self, plan: Plan) -> None:
        self.group.remove_plan(plan)
        self.running_plans.append(plan)
        if self.may_skip_cleanup(plan):
            self.abandoned_count += len(plan.story.requirements.nodes) + OBJECTS_BESIDES_NODES
        if self.abandoned_count > MAX_ABANDONED_OBJECTS and len(self.group.shared_plans) >= MIN_PLANS_FOR_NEW_LAB:
            self.accepts_shared_plans = False

    def may_skip_cleanup(self, plan: Plan) -> bool:
        """Other operators poll their objects. Users' code, which sets `legacy_apis`, may rely on the cleanup."""
        requirements = plan.story.requirements
        return (
            self.abandons_objects and requirements.components <= SCHEDULER_COMPONENTS and not requirements.legacy_apis
        )


def group_plans(plans: Sequence[Plan]) -> list[ClusterGroup]:
    groups: dict[object, ClusterGroup] = {}
    for plan in sorted(plans, key=_is_slow, reverse=True):
        requirements = plan.story.requirements
        key = plan if requirements.dedicated_cluster else requirements.settings_key
        group = groups.setdefault(
            key,
            ClusterGroup(
                Requirements(
                    settings=requirements.settings,
                    dedicated_cluster=requirements.dedicated_cluster,
                    device_features=requirements.device_features,
                    device_classes=requirements.device_classes,
                )
            ),
        )
        group.requirements.components |= requirements.components
        group.requirements.legacy_apis |= requirements.legacy_apis
        (group.exclusive_plans if requirements.exclusive else group.shared_plans).append(plan)
    return list(groups.values())


def _is_slow(plan: Plan) -> bool:
    """A scenario that removes a node waits for a Job's backoff, so it runs first, unless the order is shuffled."""
    return ClusterOperation.REMOVE in plan.story.requirements.operations and not plan.repetition
