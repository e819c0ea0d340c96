"""The arithmetic of quotas in a tree of cohorts. It yields candidates, which Kueue confirms or refutes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from rackproof.kube.objects import get_name, parse_resource_quantity
from rackproof.kube.resources import Object
from rackproof.schedulers.kueue.quotas import get_quota_entries
from rackproof.twin.capacity import find_root_cohort

type QuotaKey = tuple[str, str]
"""A flavor and a resource."""

ZERO, UNLIMITED = Decimal(0), Decimal("Infinity")


@dataclass(eq=False)
class _Member:
    """A ClusterQueue or a cohort."""

    entries: Mapping[QuotaKey, Object]
    parent: _Member | None = None
    children: list[_Member] = field(default_factory=list)
    _subtree_quotas: dict[QuotaKey, Decimal] = field(default_factory=dict)

    def get_setting(self, key: QuotaKey, name: str, default: Decimal) -> Decimal:
        entry = self.entries.get(key, {})
        return parse_resource_quantity(entry[name]) if name in entry else default

    def get_subtree_quota(self, key: QuotaKey) -> Decimal:
        """Return its own quota plus what its children lend."""
        if key not in self._subtree_quotas:
            lent_quotas = (child.get_subtree_quota(key) - child.get_unlent_quota(key) for child in self.children)
            self._subtree_quotas[key] = sum(lent_quotas, self.get_setting(key, "nominalQuota", ZERO))
        return self._subtree_quotas[key]

    def get_unlent_quota(self, key: QuotaKey) -> Decimal:
        return max(ZERO, self.get_subtree_quota(key) - self.get_setting(key, "lendingLimit", UNLIMITED))

    def list_path(self) -> list[_Member]:
        """List it and its ancestors, the root last."""
        return [self, *(self.parent.list_path() if self.parent else ())]


class QuotaTree:
    def __init__(self, cluster_queues: Sequence[Object], cohorts: Sequence[Object]) -> None:
        """A queue whose cohorts form a cycle has no parent here."""
        cohort_specs = {get_name(cohort): cohort.get("spec", {}) for cohort in cohorts}
        cohort_members: dict[str, _Member] = {}

        def create_member(spec: Object, parent_name: str | None) -> _Member:
            member = _Member(get_quota_entries(spec))
            if parent_name and find_root_cohort(parent_name, cohorts):
                member.parent = get_cohort_member(parent_name)
                member.parent.children.append(member)
            return member

        def get_cohort_member(name: str) -> _Member:
            if name not in cohort_members:
                spec = cohort_specs.get(name, {})
                cohort_members[name] = create_member(spec, spec.get("parentName"))
            return cohort_members[name]

        for name in cohort_specs:
            get_cohort_member(name)
        self._queues = {
            get_name(queue): create_member(queue["spec"], queue["spec"].get("cohortName")) for queue in cluster_queues
        }

    def get_nominal_quota(self, queue: str, key: QuotaKey) -> Decimal:
        return self._queues[queue].get_setting(key, "nominalQuota", ZERO)

    def get_depth(self, queue: str) -> int:
        """Return the number of cohorts above `queue`."""
        return len(self._queues[queue].list_path()) - 1

    def has_same_root(self, queue: str, other_queue: str) -> bool:
        return self._queues[queue].list_path()[-1] is self._queues[other_queue].list_path()[-1]

    def count_common_cohorts(self, queue: str, other_queue: str) -> int:
        return len(set(self._queues[queue].list_path()[1:]).intersection(self._queues[other_queue].list_path()))

    def create_usage(self) -> QuotaUsage:
        return QuotaUsage(self._queues)


class QuotaUsage:
    """The usage of each member of a `QuotaTree`, which is zero at first."""

    def __init__(self, queues: Mapping[str, _Member]) -> None:
        self._queues = queues
        self._amounts: dict[tuple[_Member, QuotaKey], Decimal] = defaultdict(Decimal)

    def get_amount(self, queue: str, key: QuotaKey) -> Decimal:
        return self._amounts[self._queues[queue], key]

    def add_amounts(self, queue: str, amounts: Mapping[QuotaKey, Decimal], factor: Decimal | int = 1) -> None:
        """Add `amounts` times `factor`, which may be negative. A parent counts what exceeds a child's unlent quota."""
        for key, amount in amounts.items() if queue in self._queues else ():
            increment = amount * factor
            for member in self._queues[queue].list_path():
                unlent_quota, old_amount = member.get_unlent_quota(key), self._amounts[member, key]
                self._amounts[member, key] += increment
                increment = max(ZERO, old_amount + increment - unlent_quota) - max(ZERO, old_amount - unlent_quota)

    def get_available(self, queue: str, key: QuotaKey, min_depth: int = 0) -> Decimal:
        """Return what `queue` can add with no preemption, and without borrowing from a cohort above `min_depth`."""
        path = self._queues[queue].list_path()
        lower_path = path[: max(1, len(path) - min_depth)]
        return max(ZERO, min(self._compute_available(path, key), self._compute_available(lower_path, key)))

    def _compute_available(self, path: Sequence[_Member], key: QuotaKey) -> Decimal:
        member, amount = path[0], self._amounts[path[0], key]
        own_available = member.get_subtree_quota(key) - amount
        if len(path) == 1:
            return own_available
        unlent_available = max(ZERO, member.get_unlent_quota(key) - amount)
        return min(
            own_available + member.get_setting(key, "borrowingLimit", UNLIMITED),
            unlent_available + self._compute_available(path[1:], key),
        )
