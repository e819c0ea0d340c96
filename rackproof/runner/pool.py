"""Assigns each scenario a cluster and a worker process, within the concurrency limits."""

import gc
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import wait
from time import monotonic
from typing import Any

from rackproof.errors import InfrastructureError
from rackproof.kube.api import preload_client
from rackproof.processes import ForkedProcess
from rackproof.report.results import Outcome, Result
from rackproof.runner.groups import ClusterGroup, ClusterSlot, group_plans
from rackproof.runner.planning import Plan
from rackproof.runner.worker import Worker
from rackproof.targets.base import Cluster, Target

CLEANUP_TIMEOUT_SECONDS = 30
CAPACITY_CHECK_INTERVAL_SECONDS = 0.25


@dataclass(frozen=True)
class Task:
    slot: ClusterSlot
    plan: Plan


class Pool:
    def __init__(self, plans: Sequence[Plan], target: Target, worker: Worker, max_workers: int) -> None:
        self._target, self._worker, self._max_workers = target, worker, max_workers
        self._groups = group_plans(plans)
        self._slots: list[ClusterSlot] = []
        self._running_tasks: dict[ForkedProcess[Any], Task] = {}
        self._may_abandon_objects = max_workers > 1 and not worker.options.keep_on_failure
        self.inspection_notes: list[str] = []
        """Instructions for inspecting the clusters and namespaces retained by `-D keep`."""

    @property
    def running_count(self) -> int:
        return len(self._running_tasks)

    def wait_for_result(self, plan: Plan, on_progress: Callable[[], None]) -> Result:
        if self._max_workers == 1 and plan.result is None:
            self._run_in_process(plan)
        while self._max_workers > 1:
            self._release_finished_slots()
            self._open_needed_slots()
            self._start_ready_tasks()
            if plan.result:
                break
            on_progress()
            self._poll_status()
        assert plan.result
        return plan.result

    def close(self) -> None:
        """Interrupt the running workers, wait for their cleanup, and close the clusters.

        The results of those workers are discarded.
        """
        try:
            for fork, task in self._running_tasks.items():
                # A worker whose plan has a result is already running cleanup.
                if task.plan.result is None:
                    fork.interrupt()
            deadline = monotonic() + CLEANUP_TIMEOUT_SECONDS
            while self._running_tasks:
                self._running_tasks.popitem()[0].terminate(grace_seconds=max(0, deadline - monotonic()))
        finally:
            self._groups.clear()
            for slot in list(self._slots):
                self._release_slot(slot)

    def _run_in_process(self, plan: Plan) -> None:
        """Run `plan` without forking, so that a debugger can step through it."""
        group = next(group for group in self._groups if plan in group.pending_plans)
        group.remove_plan(plan)
        slot = group.slots[0] if group.slots else self._open_slot(group)
        cluster = slot.cluster
        if cluster.ready and not cluster.failure and wait([cluster.fileno()], 0):
            cluster.poll_status()
        cluster.wait_until_started()
        if cluster.failure:
            plan.set_result(Outcome.BROKEN, cluster.failure)
        else:
            self._store_result(Task(slot, plan), self._worker.run(plan, cluster))
        if not group.pending_plans:
            self._release_slot(slot)

    def _release_finished_slots(self) -> None:
        for slot in list(self._slots):
            while slot.cluster.failure and (plan := slot.next_plan):
                slot.group.remove_plan(plan)
                plan.set_result(Outcome.BROKEN, slot.cluster.failure)
            if not slot.next_plan and not slot.running_plans:
                self._release_slot(slot)

    def _open_needed_slots(self) -> None:
        # A group with no cluster comes before a further cluster of another group.
        for group in sorted(filter(ClusterGroup.needs_cluster, self._groups), key=lambda group: bool(group.slots)):
            if len(self._slots) >= self._max_workers or not self._target.has_capacity_for_cluster(len(self._slots)):
                break
            self._open_slot(group)

    def _start_ready_tasks(self) -> None:
        # Start the smallest group first, so that it frees a cluster while the largest is still running.
        for slot in sorted(self._slots, key=lambda slot: len(slot.group.pending_plans)):
            while self.running_count < self._max_workers and (plan := slot.next_plan) and slot.can_start(plan):
                slot.assign_plan(plan)
                self._start_task(
                    Task(slot, plan), partial(self._worker.run, may_skip_cleanup=slot.may_skip_cleanup(plan))
                )

    def _start_task(self, task: Task, worker_function: Callable[[Plan, Cluster], object]) -> None:
        def run_in_worker() -> object:
            for slot in self._slots:
                slot.cluster.close_inherited_handles()
            return worker_function(task.plan, task.slot.cluster)

        self._running_tasks[ForkedProcess(run_in_worker)] = task

    def _poll_status(self) -> None:
        clusters = [slot.cluster for slot in self._slots if not slot.cluster.failure]
        needs_check = any(map(ClusterGroup.needs_cluster, self._groups))
        readable_fds = wait(
            [fork.fileno() for fork in self._running_tasks] + [cluster.fileno() for cluster in clusters],
            CAPACITY_CHECK_INTERVAL_SECONDS if needs_check else None,
        )
        for cluster in [cluster for cluster in clusters if cluster.fileno() in readable_fds]:
            cluster.poll_status()
        for fork in [fork for fork in self._running_tasks if fork.fileno() in readable_fds]:
            self._finish_task(fork, self._running_tasks.pop(fork))

    def _finish_task(self, fork: ForkedProcess[Any], task: Task) -> None:
        if task.plan.result:
            with suppress(InfrastructureError):
                fork.wait_for_result()
        else:
            try:
                self._store_result(task, fork.wait_for_result())
            except InfrastructureError as error:
                task.plan.set_result(Outcome.BROKEN, str(error))
                self._start_task(task, self._worker.clean_up_after_crash)
                return
        task.slot.running_plans.remove(task.plan)

    def _store_result(self, task: Task, result: Result) -> None:
        task.plan.result = result
        if result.retained_namespace:
            task.slot.inspection_commands.append(
                f"kubectl -n {result.retained_namespace} get pods -o wide  # {task.plan.scenario.location}"
            )

    def _open_slot(self, group: ClusterGroup) -> ClusterSlot:
        slot = self._add_slot(group, self._target.open_cluster(group.requirements))
        preload_client()
        # Objects loaded so far live for the whole run. Freezing them avoids copy-on-write during a worker's garbage
        # collection.
        gc.freeze()
        return slot

    def _add_slot(self, group: ClusterGroup, cluster: Cluster) -> ClusterSlot:
        self._slots.append(group.add_slot(cluster, self._may_abandon_objects))
        return self._slots[-1]

    def _release_slot(self, slot: ClusterSlot) -> None:
        """Close the cluster of `slot`, unless it is kept for inspection, or can be reset for a later group."""
        self._slots.remove(slot)
        slot.group.slots.remove(slot)
        if not slot.group.slots and not slot.group.pending_plans and slot.group in self._groups:
            self._groups.remove(slot.group)
        cluster = slot.cluster
        if slot.inspection_commands and not cluster.failure:
            commands = [cluster.detach(shared=False), *slot.inspection_commands, "rackproof down  # when you are done"]
            self.inspection_notes.append("\n  ".join(["Kept for you to look at:", *commands]))
        elif slot.group.requirements.dedicated_cluster:
            for group in self._groups:
                if not group.slots and self._target.try_reset_cluster(cluster, group.requirements):
                    self._add_slot(group, cluster)
                    return
        cluster.close()
