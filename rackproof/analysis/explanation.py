"""Explain why jobs wait, and find the changes that start them."""

from collections.abc import Mapping, Sequence

from rackproof.analysis.attempts import Attempt, Baseline, admit_pending_jobs, attempt_job
from rackproof.analysis.changes import Change, ChangeApplier
from rackproof.analysis.competitors import PendingOrder
from rackproof.analysis.explanation_results import Explanation
from rackproof.analysis.fix_search import FixSearch
from rackproof.analysis.jobs import PendingJob, list_pending_jobs
from rackproof.analysis.manifest_jobs import build_admitted_job, build_manifest_job
from rackproof.analysis.progress import track_progress
from rackproof.analysis.sentences import describe_cause, describe_fix, list_excluded_nodes
from rackproof.analysis.trial_lab import TrialLab
from rackproof.files.documents import Document
from rackproof.formatting import format_list

MAX_ROUNDS, MAX_ROUNDS_FOR_ONE_JOB = 8, 64
BASE_TRIAL_BUDGET, TRIAL_BUDGET_PER_JOB = 400, 20
"""Each search replays the jobs ahead, so searching for every job would take quadratic time."""


def explain_jobs(lab: TrialLab, manifests: Mapping[str, Sequence[Document]], name: str | None) -> list[Explanation]:
    """Explain each of `manifests`, by title. If there are none, explain the snapshot's job `name`, or all that wait."""
    manifest_jobs = [build_manifest_job(lab, title, documents) for title, documents in manifests.items()]
    running_jobs, pending_jobs = lab.snapshot_jobs, list_pending_jobs(lab.contents)
    lab.running.set_jobs(running_jobs)
    baseline = admit_pending_jobs(lab, pending_jobs)
    admitted_jobs = [job for running_job in running_jobs if (job := build_admitted_job(lab, running_job))]
    jobs = manifest_jobs or [job for job in (*pending_jobs, *admitted_jobs) if name in (None, job.name)]
    if name and not jobs:
        return [Explanation(name, None, False, f'"{name}" runs.')]
    started_jobs = set(baseline.started_jobs)
    order = PendingOrder(lab, [job for job in pending_jobs if job not in started_jobs], admitted_jobs)
    explainer = _Explainer(lab, baseline, order, len(jobs))
    return [explainer.explain_job(job) for job in track_progress(jobs, "Explaining the jobs")]


class _Explainer:
    def __init__(self, lab: TrialLab, baseline: Baseline, order: PendingOrder, job_count: int) -> None:
        self._lab, self._baseline, self._applier = lab, baseline, ChangeApplier(lab)
        self._order = order
        self._max_rounds = MAX_ROUNDS_FOR_ONE_JOB if job_count == 1 else MAX_ROUNDS
        self._max_trial_count = lab.trial_count + BASE_TRIAL_BUDGET + TRIAL_BUDGET_PER_JOB * job_count

    def explain_job(self, job: PendingJob) -> Explanation:
        lab, queue = self._lab, job.find_cluster_queue(self._lab.cluster)
        self._applier.absent_jobs = self._baseline.attempts.get(job, Attempt()).started_jobs
        self._applier.apply_change(Change())
        head = self._baseline.strict_heads.get(queue or "")
        is_behind_head = (
            head and head is not job and job not in self._baseline.attempts and head.priority >= job.priority
        )
        attempt = None if is_behind_head else self._baseline.attempts.get(job) or self._attempt_alone(job)
        if attempt and attempt.has_started:
            return self._describe_start(job, attempt)
        cause = (
            describe_cause(lab, job, attempt)
            if attempt
            else f'"{head and head.name}" is ahead of it in a StrictFIFO queue'
        )
        message = attempt.kueue_message or attempt.scheduler_message if attempt else ""
        explanation = Explanation(job.name, queue, True, f'"{job.name}" waits because {cause}.', message)
        if not job.pod_sets:
            return explanation
        explanation.excluded_nodes = list_excluded_nodes(lab, job)
        if lab.trial_count > self._max_trial_count:
            explanation.notes.append("No change was searched for, since many jobs are ahead of it. Name it to search.")
            return explanation
        search = FixSearch(lab, self._applier, job, self._order, self._max_rounds)
        explanation.fixes = [describe_fix(lab, fix) for fix in search.find_fixes(attempt)]
        explanation.was_searched = True
        if search.is_truncated:
            explanation.notes.append(
                f"A search was stopped after {self._max_rounds} rounds, with the job still waiting."
            )
        return explanation

    def _attempt_alone(self, job: PendingJob) -> Attempt:
        heads = [
            head
            for queue, head in self._baseline.strict_heads.items()
            if queue != job.find_cluster_queue(self._lab.cluster)
        ]
        admit_pending_jobs(self._lab, heads, shows_progress=False)
        attempt = attempt_job(self._lab, job)
        self._applier.apply_change(Change())
        return attempt

    def _describe_start(self, job: PendingJob, attempt: Attempt) -> Explanation:
        cluster, queue = self._lab.cluster, job.find_cluster_queue(self._lab.cluster)
        flavors = attempt.flavors
        clauses = [f" on {format_list(flavors)}" if flavors else "" if job.is_in_queue else " outside any quota"]
        if checks := {check for flavor in flavors for check in cluster.list_admission_checks(queue or "", flavor)}:
            clauses.append(f", once the admission check {format_list(checks)} passes")
        if attempt.victims:
            clauses.append(f", and preempts {format_list({victim.name for victim in attempt.victims})}")
        explanation = Explanation(job.name, queue, False, f'"{job.name}" starts{"".join(clauses)}.')
        if job.is_in_queue:
            explanation.notes.append(
                "It was waiting when the snapshot was taken, for a cause that the snapshot does not hold."
            )
        return explanation
