"""Propose the running jobs whose end would start a pending one."""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal

from rackproof.analysis.job_fit import JobFit, compute_quota_demand
from rackproof.analysis.running_jobs import RunningJob


class JobEnder:
    """Chooses the running jobs whose end frees enough nodes and quota, and as little as possible besides."""

    def __init__(self, fit: JobFit, candidates: Sequence[RunningJob]) -> None:
        self._fit, self._candidates = fit, candidates
        self._queue, self._demand = (
            fit.job.find_cluster_queue(fit.lab.cluster),
            compute_quota_demand(fit.lab, fit.job, fit.flavor),
        )
        self._usage = fit.lab.compute_usage()
        self._main_resource = min(fit.requests, key=lambda name: ("/" not in name, name != "cpu"), default="cpu")
        self._sizes = {job: self._get_size(job) for job in candidates}
        self._jobs_by_node: dict[str, dict[RunningJob, None]] = defaultdict(dict)
        for job in candidates:
            for node_name, _ in job.bindings:
                self._jobs_by_node[node_name][job] = None

    def select_jobs(self, pod_count: int) -> list[RunningJob] | None:
        selections = [
            selection
            for domain in self._fit.domains
            for order in self._list_orders(domain)
            if (selection := self._select_in_order(set(domain), pod_count, order)) is not None
        ]
        return min(selections, key=lambda jobs: (sum(map(self._sizes.__getitem__, jobs)), len(jobs)), default=None)

    def _get_size(self, job: RunningJob) -> Decimal:
        on_nodes = sum((requests.get(self._main_resource, Decimal()) for _, requests in job.bindings), Decimal())
        return max(
            [on_nodes, *(amount for (_, name), amount in job.quota_usage.items() if name == self._main_resource)]
        )

    def _list_orders(self, domain: Sequence[str]) -> list[list[RunningJob]]:
        """Order the jobs of `domain` in two ways: by the nodes that are cheapest to empty, and the largest first."""
        nodes = sorted(domain, key=lambda name: sum(map(self._sizes.__getitem__, self._jobs_by_node[name])))
        jobs = list(dict.fromkeys(job for name in nodes for job in self._jobs_by_node[name]))
        return [jobs, sorted(jobs, key=lambda job: -self._sizes[job])]

    def _select_in_order(
        self, domain: set[str], pod_count: int, order: Sequence[RunningJob]
    ) -> list[RunningJob] | None:
        fit, selection = self._fit, dict[RunningJob, None]()
        slot_count = fit.count_slots(domain)

        def set_ended(job: RunningJob, is_ended: bool) -> None:
            nonlocal slot_count
            node_names = domain.intersection(name for name, _ in job.bindings)
            slot_count -= fit.count_slots(node_names)
            fit.free.add_pods(job.bindings, -1 if is_ended else 1)
            self._usage.add_amounts(job.queue or "", job.quota_usage, -1 if is_ended else 1)
            slot_count += fit.count_slots(node_names)
            if is_ended:
                selection[job] = None
            else:
                del selection[job]

        for job in order:
            if slot_count < pod_count:
                set_ended(job, True)
        for job in self._list_quota_holders() if slot_count >= pod_count and not self._has_quota() else ():
            if job not in selection and not self._has_quota():
                set_ended(job, True)
        result = None
        if slot_count >= pod_count and self._has_quota():
            for job in sorted(selection, key=lambda job: -self._sizes[job]):
                set_ended(job, False)
                if slot_count < pod_count or not self._has_quota():
                    set_ended(job, True)
            result = list(selection)
        for job in list(selection):
            set_ended(job, False)
        return result

    def _has_quota(self) -> bool:
        return all(self._usage.get_available(self._queue or "", key) >= amount for key, amount in self._demand.items())

    def _list_quota_holders(self) -> list[RunningJob]:
        """List the jobs that hold quota that it needs: its own queue's first, and then the smallest."""
        tree, queues = self._fit.lab.cluster.quota_tree, self._fit.lab.cluster.queues
        jobs = [
            job
            for job in self._candidates
            if job.queue in queues
            and tree.has_same_root(job.queue, self._queue or "")
            and job.quota_usage.keys() & self._demand
        ]
        return sorted(jobs, key=lambda job: (job.queue != self._queue, self._sizes[job]))
