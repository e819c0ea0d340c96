"""Find which queue's work each queue can preempt, when every other queue uses its own quota."""

from collections.abc import Callable, Iterator
from decimal import Decimal

from rackproof.analysis.capacity_results import PreemptionRisk
from rackproof.analysis.cluster import TRIAL_NAMESPACE
from rackproof.analysis.competing_load import HIGH_PRIORITY, OWN_QUOTA_DEPTH, CompetingLoad, LoadPlan, Share
from rackproof.analysis.nodes import FreeResources
from rackproof.analysis.probes import FlavorProbe
from rackproof.analysis.progress import track_progress
from rackproof.analysis.search import find_maximum
from rackproof.analysis.trial_lab import Result, TrialLab
from rackproof.kube.objects import get_name
from rackproof.schedulers.kueue.submission_order import has_preemption_policy

VICTIM_PRIORITY = 0


class RiskSurvey:
    def __init__(self, lab: TrialLab, probe: FlavorProbe, load: CompetingLoad) -> None:
        self._lab, self._probe, self._load = lab, probe, load
        self._node_amount = probe.sum_free(FreeResources(lab.cluster.nodes.values()), map(get_name, probe.list_nodes()))

    def list_risks(self, is_pair_selected: Callable[[str, str], bool]) -> Iterator[PreemptionRisk]:
        load, cluster = self._load, self._lab.cluster
        preemptors = [queue for queue in load.queues if has_preemption_policy(cluster.queues[queue]["spec"])]
        for preemptor in track_progress(preemptors, f"Trying contention in {self._probe.flavor}"):
            shares = [
                Share(queue, OWN_QUOTA_DEPTH, HIGH_PRIORITY + OWN_QUOTA_DEPTH)
                for queue in load.queues
                if queue != preemptor
            ]
            for victim in load.queues:
                if cluster.quota_tree.has_same_root(preemptor, victim) and is_pair_selected(preemptor, victim):
                    exposed_share = Share(victim, OWN_QUOTA_DEPTH if victim == preemptor else 0, VICTIM_PRIORITY)
                    # A queue that preempts its own work has had its turn first.
                    plan = load.plan_load([exposed_share, *shares] if victim == preemptor else [*shares, exposed_share])
                    if exposed_share in plan and (
                        risk := self._measure_risk(preemptor, exposed_share, load.apply_plan(plan))
                    ):
                        yield risk
        load.apply_plan({})

    def _measure_risk(self, preemptor: str, exposed_share: Share, plan: LoadPlan) -> PreemptionRisk | None:
        """Find how much more than its headroom `preemptor` can start, at the victim's priority or else above it."""
        measure, load = self._probe.measure, self._load
        headroom = load.get_headroom(plan, preemptor)
        limit = measure.count_units(
            max(Decimal(), min(plan.get(exposed_share, Decimal()), self._node_amount - headroom))
        )
        hint = max(0, measure.count_units(self._probe.get_nominal_quota(preemptor) - headroom))
        for priority in (VICTIM_PRIORITY, VICTIM_PRIORITY + 1):

            def needs_preemption(unit_count: int, priority: int = priority) -> bool:
                workload = load.build_workload(preemptor, headroom + unit_count * measure.unit, priority)
                return self._lab.try_workload(workload, TRIAL_NAMESPACE).result is Result.NEEDS_PREEMPTION

            if unit_count := find_maximum(needs_preemption, limit, hint, 0):
                amount, is_by_priority = unit_count * measure.unit, priority > VICTIM_PRIORITY
                return PreemptionRisk(preemptor, exposed_share.queue, self._probe.flavor, amount, is_by_priority)
        return None
