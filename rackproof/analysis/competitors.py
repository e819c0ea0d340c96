"""Select the pending jobs that Kueue may evaluate before a given job, and that could take what a change frees."""

from collections.abc import Sequence

from rackproof.analysis.changes import Change
from rackproof.analysis.job_fit import compute_quota_demand, list_job_flavors
from rackproof.analysis.jobs import PendingJob
from rackproof.analysis.trial_lab import TrialLab


class PendingOrder:
    def __init__(self, lab: TrialLab, waiting_jobs: Sequence[PendingJob], admitted_jobs: Sequence[PendingJob]) -> None:
        """`waiting_jobs` are in order of priority and time. `admitted_jobs` have quota, and wait for nodes."""
        self._admitted_jobs = [job for job in admitted_jobs if job.unqueued_pods]
        self._lab, self._cluster = lab, lab.cluster
        self._jobs = [job for job in waiting_jobs if job.can_reach_queue(lab.cluster)]
        self._all_jobs = list(waiting_jobs)

    def list_competitors(self, job: PendingJob, change: Change) -> list[PendingJob]:
        """Call it with `change` applied. Where the order is uncertain, another job counts as being first."""
        ended_names = {ended_job.name for ended_job in change.ended_jobs}
        admitted_jobs = [other for other in self._admitted_jobs if other is not job and other.name not in ended_names]
        return [*admitted_jobs, *self._list_queued_competitors(job, change)]

    def _list_queued_competitors(self, job: PendingJob, change: Change) -> list[PendingJob]:
        cluster, queue = self._cluster, job.find_cluster_queue(self._cluster)
        if not queue:
            return []
        if job in self._all_jobs:
            earlier_jobs = set(self._all_jobs[: self._all_jobs.index(job)])
        else:
            earlier_jobs = {other for other in self._jobs if other.priority >= job.priority}
        jobs = [other for other in self._jobs if other is not job and other not in change.withdrawn_jobs]
        queues = {other: other.find_cluster_queue(cluster) or "" for other in jobs}
        usage, flavors = self._lab.compute_usage(), set(list_job_flavors(self._lab, job))

        def list_borrowing(pending_job: PendingJob, name: str) -> list[bool]:
            """Return whether it would borrow, for each flavor."""
            increments = change.quota_increments if name == change.queue else {}
            return [
                any(
                    usage.get_amount(name, key) + amount
                    > cluster.quota_tree.get_nominal_quota(name, key) + increments.get(key, 0)
                    for key, amount in compute_quota_demand(self._lab, pending_job, flavor).items()
                )
                for flavor in list_job_flavors(self._lab, pending_job)
            ]

        is_head = not any(queues[other] == queue for other in earlier_jobs.intersection(jobs))
        may_borrow, cohort = any(list_borrowing(job, queue)), cluster.queues[queue]["spec"].get("cohortName")

        def may_be_first(other: PendingJob) -> bool:
            """Among the heads of queues, Kueue takes first those that borrow less, and then goes by the order."""
            if queues[other] == queue:
                return other in earlier_jobs
            if flavors.isdisjoint(list_job_flavors(self._lab, other)):
                return False
            if other in earlier_jobs or not is_head:
                return True
            is_comparable = (
                "fairSharing" not in cluster.settings
                and cluster.queues[queues[other]]["spec"].get("cohortName") == cohort
            )
            return may_borrow and not (is_comparable and all(list_borrowing(other, queues[other])))

        return list(filter(may_be_first, jobs))
