"""Search for the changes that start a job. A change counts only once the job has started with it in the lab."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from itertools import pairwise

from rackproof.analysis import node_remedies
from rackproof.analysis.attempts import Attempt, admit_pending_jobs, attempt_job
from rackproof.analysis.changes import Change, ChangeApplier
from rackproof.analysis.competitors import PendingOrder
from rackproof.analysis.job_ender import JobEnder
from rackproof.analysis.job_fit import JobFit, compute_quota_demand, list_job_flavors
from rackproof.analysis.jobs import PendingJob, tolerate_all_flavors
from rackproof.analysis.node_remedies import Remedy
from rackproof.analysis.probes import get_default_unit
from rackproof.analysis.quota_tree import QuotaKey
from rackproof.analysis.running_jobs import RunningJob
from rackproof.analysis.search import find_maximum
from rackproof.analysis.trial_lab import TrialLab
from rackproof.kube.objects import parse_resource_quantity

SHORTAGE_PATTERN = re.compile(
    r"insufficient (?:unused )?quota for (?P<resource>\S+) in flavor (?P<flavor>[^\s,]+), "
    r"(?:(?P<missing>\S+) more needed"
    r"|previously considered podsets requests \((?P<previous>\S+)\) \+ current podset request \((?P<current>\S+)\)"
    r" > maximum capacity \((?P<maximum>[^\s)]+)\))"
)
MAX_QUOTA_STEPS = 16
NODE_REMEDIES: Sequence[Remedy] = (
    node_remedies.widen_level,
    node_remedies.tolerate_taint,
    node_remedies.restore_nodes,
    node_remedies.add_nodes,
)


@dataclass(frozen=True)
class Fix:
    change: Change
    earlier_jobs: Sequence[PendingJob]
    """The pending jobs that start first."""
    victims: Sequence[RunningJob]


class FixSearch:
    """Each round applies the change so far, and submits the competitors and then the job. A failure extends it."""

    def __init__(
        self, lab: TrialLab, applier: ChangeApplier, job: PendingJob, order: PendingOrder, max_rounds: int
    ) -> None:
        self._lab, self._applier, self._job = lab, applier, job
        self._order, self._max_rounds = order, max_rounds
        self._queue, self._baseline_jobs = job.find_cluster_queue(lab.cluster), set(lab.running)
        self.is_truncated = False
        """A search was abandoned after `max_rounds`, since other jobs took what each change freed."""

    def find_fixes(self, attempt: Attempt | None) -> list[Fix]:
        """`attempt` is the failed one without a change, or None if a StrictFIFO queue has not evaluated the job."""
        lab, change = self._lab, Change(self._queue)
        if attempt and attempt.blocking_reason:
            return []
        if self._queue and lab.cluster.queues[self._queue]["spec"].get("stopPolicy", "None") != "None":
            change, attempt = replace(change, reopens_queue=True), None
        elif self._job.workloads and not self._job.can_reach_queue(lab.cluster):
            return []
        flavors = list_job_flavors(lab, self._job)
        fixes = [self._search_flavors(flavors, None, change, attempt)]
        if fixes[0] and fixes[0].change == change:
            return [fixes[0]]
        if not attempt:
            competitors = self._order.list_competitors(self._job, change)
            own_jobs = tuple(job for job in competitors if job.find_cluster_queue(lab.cluster) == self._queue)
            fixes.append(self._search_flavors(flavors, None, replace(change, withdrawn_jobs=own_jobs), None))
        for remedy in (self._end_jobs, *NODE_REMEDIES):
            fixes.append(self._search_flavors(flavors, remedy, change, attempt))
        self._applier.apply_change(Change())
        distinct_fixes: list[Fix] = []
        for fix in filter(None, fixes):
            if all(fix.change != other.change for other in distinct_fixes):
                distinct_fixes.append(fix)
        return distinct_fixes

    def _search_flavors(
        self, flavors: Sequence[str | None], remedy: Remedy | None, change: Change, attempt: Attempt | None
    ) -> Fix | None:
        return next(filter(None, (self._search(flavor, remedy, change, attempt) for flavor in flavors)), None)

    def _search(self, flavor: str | None, remedy: Remedy | None, change: Change, attempt: Attempt | None) -> Fix | None:
        """Search with `remedy` for room on the nodes, and with more quota. Without a remedy, only with more quota."""
        initial_change, blocked_job, changes = change, self._job, []
        self._applier.apply_change(change)
        for _ in range(self._max_rounds):
            if attempt:
                is_first = change == initial_change
                if not (extended_change := self._extend_change(flavor, remedy, change, blocked_job, attempt, is_first)):
                    return None
                change = extended_change
            changes.append(change)
            attempt, blocked_job, earlier_jobs = self._run_round(change)
            if attempt.has_started:
                return self._remove_needless_steps(Fix(change, earlier_jobs, attempt.victims), changes)
        self.is_truncated = True
        return None

    def _remove_needless_steps(self, fix: Fix, changes: Sequence[Change]) -> Fix:
        """Try `fix` without the jobs that each of `changes` ended, if fewer competitors start than there were rounds.

        Ending a job can reorder the competitors, so that room that was made for one is no longer needed.
        """
        for previous, change in reversed(list(pairwise([Change(), *changes]))):
            step_jobs = set(change.ended_jobs) - set(previous.ended_jobs)
            ended_jobs = tuple(job for job in fix.change.ended_jobs if job not in step_jobs)
            if step_jobs and ended_jobs and len(fix.earlier_jobs) < len(changes) - 1:
                attempt, _, earlier_jobs = self._run_round(smaller_change := replace(fix.change, ended_jobs=ended_jobs))
                fix = Fix(smaller_change, earlier_jobs, attempt.victims) if attempt.has_started else fix
        return fix

    def _run_round(self, change: Change) -> tuple[Attempt, PendingJob, list[PendingJob]]:
        """Return the last attempt, its job, and the competitors that have started. The job may be a queue's head."""
        lab = self._lab
        self._applier.apply_change(change)
        baseline = admit_pending_jobs(lab, self._order.list_competitors(self._job, change), shows_progress=False)
        if head := baseline.strict_heads.get(self._queue or ""):
            lab.remove_queue_heads()
            return baseline.attempts[head], head, baseline.started_jobs
        job = change.apply_to_job(self._job)
        attempt = attempt_job(lab, job)
        if not attempt.has_started and self._applier.has_changed_nodes and not parse_shortages(attempt.kueue_message):
            lab.running.stop_jobs(attempt.started_jobs)
            if self._has_room(job):
                lab.wait_for_cycle()
                attempt = attempt_job(lab, job)
        if not attempt.has_started:
            lab.running.stop_jobs(set(attempt.started_jobs).intersection(lab.running))
        return attempt, self._job, baseline.started_jobs

    def _has_room(self, job: PendingJob) -> bool:
        fits = (JobFit(self._lab, job, flavor) for flavor in list_job_flavors(self._lab, job))
        return any(fit.count_best_slots() >= fit.pod_count for fit in fits)

    def _extend_change(
        self,
        flavor: str | None,
        remedy: Remedy | None,
        change: Change,
        job: PendingJob,
        attempt: Attempt,
        is_first: bool,
    ) -> Change | None:
        is_own_job = job is self._job
        job = change.apply_to_job(job) if is_own_job else job
        fit = JobFit(self._lab, job, flavor)
        slot_count, shortages = fit.count_best_slots(), self._list_shortages(attempt.kueue_message, flavor)
        has_other_flavor = attempt.flavors and flavor not in attempt.flavors and not attempt.kueue_message
        if flavor and has_other_flavor and slot_count >= fit.pod_count:
            if remedy == self._end_jobs:
                return self._end_jobs(fit, change, fit.pod_count)
            return None if remedy or not is_first else self._add_missing_quota(change, job, flavor)
        if not remedy or (shortages and slot_count >= fit.pod_count and remedy != self._end_jobs):
            # With no shortage of nodes, a remedy would only repeat the search without one.
            return None if remedy and is_first else self._raise_quota(change, job, flavor, shortages)
        if not is_own_job and remedy in (node_remedies.widen_level, node_remedies.tolerate_taint):
            return None
        # If the pods fit by this estimate, then other pod sets, slices or affinities need more.
        is_underestimated = slot_count >= fit.pod_count and not shortages
        return remedy(fit, change, slot_count + 1 if is_underestimated else fit.pod_count)

    def _add_missing_quota(self, change: Change, job: PendingJob, flavor: str) -> Change | None:
        """Add the quota that `job` lacks in `flavor`. Kueue has assigned another flavor, so it reports no shortage."""
        usage = self._lab.compute_usage()
        increments = {
            key: shortage
            for key, amount in compute_quota_demand(self._lab, job, flavor).items()
            if (shortage := amount - usage.get_available(self._queue or "", key)) > 0
        }
        return replace(change, quota_increments=increments) if increments else None

    def _end_jobs(self, fit: JobFit, change: Change, pod_count: int) -> Change | None:
        candidates = [job for job in self._lab.running if job in self._baseline_jobs and job.name != self._job.name]
        jobs = JobEnder(fit, candidates).select_jobs(pod_count)
        return replace(change, ended_jobs=(*change.ended_jobs, *jobs)) if jobs else None

    def _list_shortages(self, message: str, flavor: str | None) -> dict[QuotaKey, Decimal]:
        """Keep the shortages of `flavor`, and of one flavor in each other resource group."""
        shortages: dict[str, tuple[QuotaKey, Decimal]] = {}
        alternatives = set(list_job_flavors(self._lab, self._job)) - {flavor}
        for key, amount in parse_shortages(message).items():
            if key[0] not in alternatives:
                shortages.setdefault(key[1], (key, amount))
        return dict(shortages.values())

    def _raise_quota(
        self, change: Change, job: PendingJob, flavor: str | None, shortages: dict[QuotaKey, Decimal]
    ) -> Change | None:
        """Add what Kueue reports as missing until it reports nothing. Then remove what preemption makes unnecessary."""
        old_increments, increments = change.quota_increments, dict(change.quota_increments)

        def try_increments(candidate: dict[QuotaKey, Decimal]) -> str:
            self._applier.apply_quotas(replace(change, quota_increments=candidate))
            return self._get_rejection(job)

        def can_start_with_less(key: QuotaKey, unit: Decimal, unit_count: int) -> bool:
            return not try_increments(increments | {key: increments[key] - unit_count * unit})

        message = "" if shortages else "There is no shortage of quota."
        for _ in range(MAX_QUOTA_STEPS):
            if shortages:
                increments |= {key: increments.get(key, 0) + amount for key, amount in shortages.items()}
                shortages = self._list_shortages(message := try_increments(increments), flavor)
        if message:
            return None
        for key in [key for key in increments if increments[key] != old_increments.get(key)]:
            unit = get_default_unit(key[1])
            limit = int((increments[key] - old_increments.get(key, 0)) / unit)
            increments[key] -= find_maximum(partial(can_start_with_less, key, unit), limit, 0) * unit
        return replace(change, quota_increments={key: amount for key, amount in increments.items() if amount})

    def _get_rejection(self, job: PendingJob) -> str:
        """Return Kueue's message on the first Workload of `job` that cannot start. Nothing is evicted."""
        lab, admitted_workloads, message = self._lab, [], ""
        for workload in job.workloads:
            decision = lab.submit_workload(tolerate_all_flavors(workload), job.namespace, searches_flavors=True)
            if decision.is_admitted:
                admitted_workloads.append(decision.workload)
            elif not decision.can_start:
                message = decision.message
                break
        lab.delete_workloads(admitted_workloads)
        return message


def parse_shortages(message: str) -> dict[QuotaKey, Decimal]:
    """Return the missing amount of each quota that Kueue's `message` names."""
    shortages = {}
    for match in SHORTAGE_PATTERN.finditer(message):
        amounts = {
            name: parse_resource_quantity(match[name] or 0) for name in ("missing", "previous", "current", "maximum")
        }
        shortages[match["flavor"], match["resource"]] = (
            amounts["missing"] + amounts["previous"] + amounts["current"] - amounts["maximum"]
        )
    return shortages
