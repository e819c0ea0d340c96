"""Fill a flavor with the work of competing queues, which Kueue must admit."""

import math
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from rackproof.analysis.cluster import TRIAL_NAMESPACE, build_trial_local_queue
from rackproof.analysis.nodes import FreeResources
from rackproof.analysis.probes import FlavorProbe
from rackproof.analysis.quota_tree import UNLIMITED, QuotaUsage
from rackproof.analysis.search import find_maximum
from rackproof.analysis.trial_lab import Decision, TrialLab
from rackproof.kube.api import map_concurrently
from rackproof.kube.objects import get_name
from rackproof.kube.resources import Object

HIGH_PRIORITY = 2_000_000_000
"""Above any priority that a user's class may have."""
OWN_QUOTA_DEPTH = 1000
"""Deeper than any cohort, so a queue cannot borrow at this depth."""


class Share(NamedTuple):
    """One job of a competitor."""

    queue: str
    min_depth: int
    """The depth of the highest cohort from which it borrows."""
    priority: int


type LoadPlan = dict[Share, Decimal]


class CompetingLoad:
    def __init__(self, lab: TrialLab, probe: FlavorProbe) -> None:
        self._lab, self._probe, cluster = lab, probe, lab.cluster
        self.queues = [name for name in probe.list_queues() if not cluster.get_closure_reason(name)]
        """The queues that can run work in the flavor."""
        free = FreeResources(cluster.nodes.values(), lab.running.list_bindings())
        node_amounts = [probe.sum_free(free, [get_name(node)]) for node in probe.list_nodes()]
        self.node_limit = sum(node_amounts, Decimal()) if probe.level_keys else UNLIMITED
        """What Kueue admits at most. It checks the nodes only in a topology-aware flavor."""
        self._largest_pod = math.gcd(*map(probe.measure.count_units, node_amounts)) * probe.measure.unit
        self._admitted: dict[Share, tuple[Decimal, Object]] = {}
        self._is_model_confirmed = False

    def list_shares(self, queues: Sequence[str]) -> list[Share]:
        """List the jobs with which `queues` take the most, and lose the least to preemption.

        A queue has one job for its own quota and one for each cohort above it, with falling priority, so that Kueue
        can reclaim borrowed quota without freeing more.
        """
        depths = {queue: self._lab.cluster.quota_tree.get_depth(queue) for queue in queues}
        return [
            Share(queue, depth, HIGH_PRIORITY + depth)
            for depth in (OWN_QUOTA_DEPTH, *reversed(range(max(depths.values(), default=0))))
            for queue in queues
            if depth == OWN_QUOTA_DEPTH or depth < depths[queue]
        ]

    def plan_load(self, shares: Sequence[Share]) -> LoadPlan:
        """Give each of `shares` in turn all that it can get."""
        plan, usage, free_amount = {}, self._lab.cluster.quota_tree.create_usage(), self.node_limit
        for share in shares:
            if amount := min(free_amount, self._probe.get_available(usage, share.queue, share.min_depth)):
                usage.add_amounts(share.queue, self._probe.get_charges(share.queue), amount)
                plan[share], free_amount = amount, free_amount - amount
        return plan

    def compute_max_amount(self, queues: Collection[str]) -> Decimal:
        """Return the most that `queues` can hold in the flavor together."""
        shares = self.list_shares([queue for queue in self.queues if queue in queues])
        return sum(self.plan_load(shares).values(), Decimal())

    def compute_usage(self, plan: Mapping[Share, Decimal]) -> QuotaUsage:
        usage = self._lab.cluster.quota_tree.create_usage()
        for share, amount in plan.items():
            usage.add_amounts(share.queue, self._probe.get_charges(share.queue), amount)
        return usage

    def get_headroom(self, plan: LoadPlan, queue: str) -> Decimal:
        """Return what `queue` can start beside `plan`, with no preemption."""
        return min(self.node_limit - sum(plan.values()), self._probe.get_available(self.compute_usage(plan), queue))

    def apply_plan(self, plan: LoadPlan) -> LoadPlan:
        """Change only the jobs that differ from `plan`, and return the amounts that Kueue has admitted."""
        obsolete = [share for share, (amount, _) in self._admitted.items() if plan.get(share) != amount]
        self._lab.delete_workloads([self._admitted.pop(share)[1] for share in obsolete])
        missing = [share for share in plan if share not in self._admitted]
        for depth in dict.fromkeys(share.min_depth for share in missing):
            shares = [share for share in missing if share.min_depth == depth]
            decisions = map_concurrently(lambda share: self._submit_share(share, plan[share]), shares)
            for share, decision in zip(shares, decisions, strict=True):
                if not decision.is_admitted:
                    self._is_model_confirmed = False
                    self._submit_maximum(share, plan[share])
        return {share: amount for share, (amount, _) in self._admitted.items()}

    def saturate_flavor(self, measured_queue: str) -> LoadPlan:
        """Let the queues other than `measured_queue` take all that they can, and return what they hold.

        Kueue is asked whether each could take more until it has agreed with a plan once, and again after it has not.
        """
        queues, tree = [queue for queue in self.queues if queue != measured_queue], self._lab.cluster.quota_tree
        # Only what is borrowed from a common cohort can be reclaimed, so the other shares get the nodes first.
        shares = sorted(
            self.list_shares(queues),
            key=lambda share: share.min_depth < tree.count_common_cohorts(share.queue, measured_queue),
        )
        load = self.apply_plan(plan := self.plan_load(shares))
        if self._is_model_confirmed:
            return load
        for queue in queues:
            self._submit_maximum(Share(queue, -1, HIGH_PRIORITY - 1), self._probe.measure.unit * 2**40, hint=0)
        load = {share: amount for share, (amount, _) in self._admitted.items()}
        self._is_model_confirmed = load == plan
        return load

    def build_workload(self, queue: str, amount: Decimal, priority: int, pod_amount: Decimal | None = None) -> Object:
        return self._probe.build_workload(build_trial_local_queue(queue), amount, priority, pod_amount=pod_amount)

    def _build_share(self, share: Share, amount: Decimal) -> Object:
        """Use few pods, so that a quota of pods does not limit the competitor."""
        pod_amount = max(self._largest_pod, self._probe.measure.pod_amount) if self._probe.level_keys else amount
        return self.build_workload(share.queue, amount, share.priority, pod_amount)

    def _submit_share(self, share: Share, amount: Decimal) -> Decision:
        decision = self._lab.submit_workload(self._build_share(share, amount), TRIAL_NAMESPACE)
        if decision.is_admitted:
            self._admitted[share] = amount, decision.workload
        return decision

    def _submit_maximum(self, share: Share, max_amount: Decimal, hint: int | None = None) -> None:
        measure = self._probe.measure

        def is_admitted(unit_count: int) -> bool:
            workload = self._build_share(share, unit_count * measure.unit)
            return self._lab.try_workload(workload, TRIAL_NAMESPACE).is_admitted

        limit = measure.count_units(min(max_amount, self.node_limit + measure.unit))
        if unit_count := find_maximum(is_admitted, limit, *([] if hint is None else [hint])):
            self._submit_share(share, unit_count * measure.unit)


def admit_all_namespaces(lab: TrialLab) -> None:
    """Let the competitors' namespace use every open queue. The configuration keeps the original selectors."""
    cluster = lab.cluster
    lab.patch_queues(
        {
            name: {"namespaceSelector": {"matchLabels": None, "matchExpressions": None}}
            for name, queue in cluster.queues.items()
            if queue["spec"].get("namespaceSelector") and not cluster.get_closure_reason(name)
        }
    )
