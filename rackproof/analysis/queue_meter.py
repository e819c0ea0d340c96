"""Measure what one queue can start in one flavor."""

from collections.abc import Callable, Sequence
from decimal import Decimal

from rackproof.analysis.capacity_results import QueueCapacity
from rackproof.analysis.cluster import TRIAL_NAMESPACE
from rackproof.analysis.competing_load import CompetingLoad
from rackproof.analysis.nodes import FreeResources, group_by_domain
from rackproof.analysis.probes import FlavorProbe
from rackproof.analysis.quota_tree import QuotaKey, QuotaUsage
from rackproof.analysis.search import find_maximum
from rackproof.analysis.trial_lab import Decision, Result, TrialLab
from rackproof.formatting import format_count, format_list
from rackproof.kube.objects import HOSTNAME_LABEL, get_name
from rackproof.kube.resources import Object
from rackproof.schedulers.kueue.reasons import parse_pending_reason
from rackproof.schedulers.kueue.usage import sum_reserved_quota


class QueueMeter:
    """The queue's own work is absent, except in `measure_now`."""

    def __init__(self, lab: TrialLab, probe: FlavorProbe, queue: str, local_queues: Sequence[Object]) -> None:
        """Create it while no queue runs anything. Trials use the first of `local_queues` that admits one pod."""
        self._lab, self._cluster, self.probe, self.queue = lab, lab.cluster, probe, queue
        self.capacity = QueueCapacity(queue, probe.flavor, probe.get_nominal_quota(queue))
        self.charged_keys: dict[QuotaKey, Decimal] = {}
        """The quota that Kueue charges for each 1 of the resource, with that of pod counts and default requests."""
        self.checks = self._cluster.list_admission_checks(queue, probe.flavor)
        self.fair_share = Decimal()
        """What it started by fair sharing against one set of competing jobs. Other jobs could leave it less."""
        self.node_names: list[str] = []
        self.namespaces: set[str] = set()
        self._local_queue = self._select_local_queue(local_queues)

    @property
    def is_usable(self) -> bool:
        return self._local_queue is not None

    def get_namespace_limit(self, subtracts_usage: bool) -> Decimal:
        """Return what the ResourceQuotas of its namespaces allow together."""
        return sum((self.probe.get_namespace_limit(name, subtracts_usage) for name in self.namespaces), Decimal())

    def measure_reachable(self, free: FreeResources) -> None:
        quota = self.probe.get_available(self._cluster.quota_tree.create_usage(), self.queue)
        node_amount, namespace_limit = (
            self.probe.sum_free(free, self.node_names),
            self.get_namespace_limit(subtracts_usage=False),
        )
        self.capacity.reachable = self._find_maximum(min(node_amount, namespace_limit), quota)
        if self.is_usable and self.capacity.reachable < self.capacity.nominal_quota:
            limits = {node_amount: "its nodes hold no more", namespace_limit: "a ResourceQuota allows no more"}
            if reason := limits.get(self.capacity.reachable):
                self.capacity.notes.append(f"It cannot reach its quota, since {reason}.")
        if self.checks and self.capacity.reachable:
            self.capacity.notes.append(f"Its work also needs the admission check {format_list(self.checks)}.")

    def measure_guaranteed(
        self, load: CompetingLoad, free: FreeResources, foreign_amount: Decimal, namespace_limit: Decimal
    ) -> None:
        """Kueue sees neither `foreign_amount` nor `namespace_limit`.

        `foreign_amount` is what other flavors' work can take of its nodes. `namespace_limit` is what other queues leave
        of the ResourceQuotas of its namespaces.
        """
        if not self.capacity.reachable:
            return
        plan = load.saturate_flavor(self.queue)
        held_amount, headroom = sum(plan.values(), Decimal()), load.get_headroom(plan, self.queue)
        unlent_amount = self.probe.get_available(load.compute_usage(plan), self.queue)
        self.capacity.lendable = max(Decimal(), self.capacity.nominal_quota - unlent_amount)
        limit = min(self.capacity.reachable, self._compute_indirect_limit(), namespace_limit)
        node_amount = self.probe.sum_free(free, self.node_names) - foreign_amount
        if node_amount < min(load.node_limit, held_amount + headroom):
            # Kueue admits more than these nodes hold, and preempts only as far as its own figures need.
            limit = min(limit, max(Decimal(), node_amount - held_amount))
        nominal_quota = self.capacity.nominal_quota
        own_amount = nominal_quota if self._reclaim_policy == "Any" else Decimal()
        guaranteed = self._find_maximum(limit, max(headroom, own_amount))
        if "fairSharing" in self._cluster.settings and guaranteed > max(headroom, nominal_quota):
            self.fair_share, guaranteed = guaranteed, self._find_maximum(max(headroom, nominal_quota), guaranteed)
            self.capacity.notes.append("Fair sharing can give it more, depending on the other queues' jobs.")
        self.capacity.guaranteed = guaranteed
        if guaranteed == namespace_limit < min(nominal_quota, self.capacity.reachable):
            self.capacity.notes.append("Other queues can use the ResourceQuota of its namespace.")
        elif guaranteed < min(nominal_quota, self.capacity.reachable):
            self.capacity.notes.append(
                f"It lends quota that it cannot always reclaim: reclaimWithinCohort is {self._reclaim_policy}."
                if self._reclaim_policy != "Any" and self.capacity.lendable
                else "Other queues can take the nodes, or another quota, that it needs."
            )

    def measure_now(self, usage: QuotaUsage, free: FreeResources) -> None:
        capacity, probe = self.capacity, self.probe
        free_amount = probe.sum_free(free, self.node_names)
        limit = min(capacity.reachable, self.get_namespace_limit(subtracts_usage=True))
        headroom = min(free_amount, probe.get_available(usage, self.queue))
        unused_quotas = (
            (self._cluster.quota_tree.get_nominal_quota(self.queue, key) - usage.get_amount(self.queue, key)) / charge
            for key, charge in probe.get_charges(self.queue).items()
        )
        reclaimable = min(unused_quotas) if self._reclaim_policy == "Any" else Decimal()
        capacity.now = self._find_maximum(limit, max(headroom, reclaimable), headroom, free_amount=free_amount)
        if capacity.now > headroom:
            self._confirm_preemption(free_amount)
        for index, level_key in reversed(list(enumerate(probe.level_keys))):
            domains = group_by_domain(
                map(self._cluster.nodes.__getitem__, self.node_names), probe.level_keys[: index + 1]
            )
            capacity.largest_jobs[self._cluster.get_level_name(level_key)] = self._find_largest_job(
                level_key, domains, free
            )
        if HOSTNAME_LABEL not in probe.level_keys:
            node_amount = max((probe.sum_free(free, [name]) for name in self.node_names), default=Decimal())
            capacity.largest_jobs = {"node": min(capacity.now, node_amount)} | capacity.largest_jobs

    def submit_headroom(self, usage: QuotaUsage, limit: Decimal) -> tuple[Decimal, Object] | None:
        """Start the most that needs no preemption, up to `limit`, and leave it running. Return it with its Workload."""
        limit = min(limit, self.capacity.reachable, self.get_namespace_limit(subtracts_usage=True))
        hint = self.probe.get_available(usage, self.queue)
        amount = self._find_maximum(limit, hint, accepts=lambda decision: decision.is_admitted)
        decision = self._lab.submit_workload(*self._build_trial(amount)) if amount else None
        return (amount, decision.workload) if decision and decision.is_admitted else None

    @property
    def _reclaim_policy(self) -> str:
        preemption = self._cluster.queues[self.queue]["spec"].get("preemption", {})
        return str(preemption.get("reclaimWithinCohort", "Never"))

    def _select_local_queue(self, local_queues: Sequence[Object]) -> Object | None:
        cluster, probe = self._cluster, self.probe
        reasons = [cluster.get_closure_reason(self.queue)]
        candidates = []
        for local_queue in [] if reasons[0] else local_queues:
            namespace = local_queue["metadata"]["namespace"]
            reasons.append("" if namespace == TRIAL_NAMESPACE else cluster.get_local_closure_reason(local_queue))
            if not reasons[-1]:
                self.namespaces.add(namespace)
                candidates.append((probe.list_nodes(cluster.get_node_selector(namespace)), local_queue))
        for nodes, local_queue in sorted(candidates, key=lambda candidate: -len(candidate[0])):
            workload = probe.build_workload(local_queue, probe.measure.unit, cluster.default_priority)
            decision = self._lab.try_workload(workload, local_queue["metadata"]["namespace"])
            if decision.is_admitted and nodes:
                charges = sum_reserved_quota([decision.workload])
                self.charged_keys = {key: amount / probe.measure.unit for key, amount in charges.items() if amount}
                self.node_names = list(map(get_name, nodes))
                return local_queue
            reasons.append(
                str(parse_pending_reason(decision.message) or decision.message)
                if nodes
                else "the flavor has no usable node"
            )
        reason = next(filter(None, reversed(reasons)), "no LocalQueue leads to it")
        self.capacity.notes.append(f"It starts nothing: {reason.rstrip('.')}.")
        return None

    def _compute_indirect_limit(self) -> Decimal:
        """Return the guarantee that follows from its other quotas, which competing work in any flavor can use up."""
        tree, limits = self._cluster.quota_tree, [self.capacity.reachable]
        for key in self.charged_keys.keys() - {(self.probe.flavor, self.probe.measure.resource)}:
            usage = tree.create_usage()
            for queue in self._cluster.queues:
                if (
                    queue != self.queue
                    and tree.has_same_root(queue, self.queue)
                    and self._cluster.has_quota(queue, key)
                ):
                    usage.add_amounts(queue, {key: usage.get_available(queue, key)})
            reclaimable = tree.get_nominal_quota(self.queue, key) if self._reclaim_policy == "Any" else 0
            limits.append(max(usage.get_available(self.queue, key), reclaimable) / self.charged_keys[key])
        return min(limits)

    def _build_trial(self, amount: Decimal, level_key: str | None = None) -> tuple[Object, str]:
        local_queue = self._local_queue or {}
        workload = self.probe.build_workload(local_queue, amount, self._cluster.default_priority, level_key)
        return workload, local_queue["metadata"]["namespace"]

    def _find_maximum(
        self,
        limit: Decimal,
        *hints: Decimal,
        level_key: str | None = None,
        free_amount: Decimal | None = None,
        accepts: Callable[[Decision], bool] = lambda decision: decision.can_start,
    ) -> Decimal:
        """Search up to `limit`. An admission with no preemption counts only up to its nodes' `free_amount`."""
        step = self.probe.measure.pod_amount if level_key else self.probe.measure.unit

        def is_accepted(step_count: int) -> bool:
            decision = self._lab.try_workload(*self._build_trial(step_count * step, level_key))
            lacks_nodes = decision.is_admitted and free_amount is not None and step_count * step > free_amount
            return accepts(decision) and not lacks_nodes

        step_limit = int(limit / step) if self.is_usable else 0
        return find_maximum(is_accepted, step_limit, *(int(min(hint, limit) / step) for hint in hints)) * step

    def _confirm_preemption(self, free_amount: Decimal) -> None:
        """Let Kueue preempt for a job of the size `capacity.now`, which must then find its nodes free."""
        lab, capacity, jobs = self._lab, self.capacity, list(self._lab.running)
        decision = lab.submit_workload(*self._build_trial(capacity.now), may_preempt=True)
        free = FreeResources(self._cluster.nodes.values(), lab.running.list_bindings())
        if decision.result is Result.ADMITTED:
            lab.delete_workloads([decision.workload])
        heads = lab.remove_queue_heads()
        lab.running.set_jobs(jobs)
        for workload, namespace in heads:
            lab.add_queue_head(workload, namespace)
        if not decision.is_admitted or self.probe.sum_free(free, self.node_names) < capacity.now:
            capacity.now = self._find_maximum(min(capacity.now - self.probe.measure.unit, free_amount), free_amount)
        elif decision.victims:
            queues = format_list({str(job.queue) for job in decision.victims})
            capacity.notes.append(
                f"Starting that much now preempts {format_count(len(decision.victims), 'job')} of {queues}."
            )

    def _find_largest_job(self, level_key: str, domains: Sequence[Sequence[str]], free: FreeResources) -> Decimal:
        empty = FreeResources(self._cluster.nodes.values())
        free_amount, size = (
            max((self.probe.sum_free(resources, domain) for domain in domains), default=Decimal())
            for resources in (free, empty)
        )
        limit = min(self.capacity.now, size)
        return self._find_maximum(limit, free_amount, limit, level_key=level_key, free_amount=free_amount)
