"""Detect when a drain is stable. Karpenter does not report this, and a loaded host can resemble a blocked drain."""

import math
import time
from contextlib import suppress

from rackproof.integrations.karpenter import api
from rackproof.integrations.karpenter.history import list_awaited_pods, list_current_drain_group
from rackproof.integrations.karpenter.kinds import Workload
from rackproof.integrations.karpenter.pool_nodes import PoolNode
from rackproof.kube.api import NotFoundError
from rackproof.kube.objects import get_labels, is_deleting
from rackproof.kube.resources import NODE, POD, POD_DISRUPTION_BUDGET, Object
from rackproof.scenario.controller import Controller, Predicate
from rackproof.scenario.judge import judge_of
from rackproof.scenario.observation import build_work_view
from rackproof.scenario.story import Story
from rackproof.scenario.work import WORK_LABEL, Work, list_submitted_work

MIN_IDLE_CYCLES = 2
MIN_DRAIN_SECONDS = 5
MAX_EVICTION_BACKOFF_SECONDS = 10
MAX_SHUTDOWN_WAIT_SECONDS = 600
RESTORED_LABEL = "node.kubernetes.io/exclude-from-external-load-balancers"
"""Karpenter restores this label on a retiring node in every reconciliation."""


def get_max_idle_seconds(story: Story, pool_node: PoolNode) -> float:
    """Return the seconds for which a healthy drain of `pool_node` can produce no change."""
    shutdown_durations = [
        work.kind.shutdown_seconds for work in list_submitted_work(story) if isinstance(work.kind, Workload)
    ]
    return min(pool_node.pool.drain_deadline_seconds or max(shutdown_durations, default=0), MAX_SHUTDOWN_WAIT_SECONDS)


def wait_until_drain_stable(story: Story, pool_node: PoolNode, stop_condition: Predicate) -> None:
    """Wait until `pool_node` is deleted, its drain is stable, or `stop_condition()` is true."""
    drain = watch_drain(story, pool_node)
    judge_of(story).wait_until_stable(lambda: drain.is_node_deleted() or stop_condition(), drain)
    story.stage.journal.wait_for_sync(POD)


def watch_drain(story: Story, pool_node: PoolNode) -> DrainController:
    """Return the controller for the drain of `pool_node`. From the first call on, assertions wait for it."""
    controllers = judge_of(story).controllers
    for controller in controllers:
        if isinstance(controller, DrainController) and controller.pool_node is pool_node:
            return controller
    controllers.append(drain := DrainController(story, pool_node))
    return drain


class DrainController(Controller):
    """Karpenter's drain of one node. In a cycle, it reconciles the node and evicts every pod that it currently can."""

    name = "Karpenter"

    def __init__(self, story: Story, pool_node: PoolNode) -> None:
        self._story, self._stage, self._journal = story, story.stage, story.stage.journal
        self.pool_node = pool_node
        self._cycle_start_time = 0.0

    def is_node_deleted(self) -> bool:
        return not self._journal.find_object(NODE, self.pool_node.node.object_name)

    def may_affect(self, work: Work) -> bool:
        return any(node.name == self.pool_node.node.name for node in build_work_view(work).nodes)

    def wait_until_idle(self, stop_condition: Predicate) -> None:
        def is_drain_idle() -> bool:
            pods = list_awaited_pods(self._story, self.pool_node)
            return bool(pods) and not any(map(is_deleting, pods))

        self._journal.wait_until(
            f'the drain of "{self.pool_node.node.name}" to progress',
            lambda: stop_condition() or is_drain_idle(),
            get_max_idle_seconds(self._story, self.pool_node),
        )

    def wait_for_cycle(self, stop_condition: Predicate) -> bool:
        self._cycle_start_time = time.monotonic()
        if group := list_current_drain_group(self._story, self.pool_node):
            # The second reconciliation proves that the first has ended. No probe pod exists yet to prolong the drain.
            self._wait_for_reconciliation(stop_condition)
            self._wait_for_reconciliation(stop_condition)
            self._wait_for_probe_eviction(group[0], stop_condition)
        else:
            self.wait_until_idle(stop_condition)
        return not stop_condition()

    def get_state_version(self) -> float:
        return self._get_last_change_time()

    def get_min_idle_cycles(self) -> float:
        return MIN_IDLE_CYCLES if self._cycle_start_time > self._get_timer_expiry() else math.inf

    def _wait_for_reconciliation(self, stop_condition: Predicate) -> None:
        name = self.pool_node.node.object_name
        with suppress(NotFoundError):
            patched_node = self._stage.patch(NODE, name, {"metadata": {"labels": {RESTORED_LABEL: None}}})
            self._journal.wait_for_write(NODE, patched_node)
        self._journal.wait_until(
            f'Karpenter to reconcile "{self.pool_node.node.name}"',
            lambda: (
                stop_condition()
                or RESTORED_LABEL in get_labels(self._journal.find_object(NODE, name) or {"metadata": {}})
            ),
        )

    def _wait_for_probe_eviction(self, reference_pod: Object, stop_condition: Predicate) -> None:
        """Create an unprotected probe pod in the drain group and on the node of `reference_pod`; wait for its
        eviction."""
        if stop_condition():
            return
        name = self._story.names.generate_name("eviction probe")
        owner_references = [
            {**owner, "controller": False}
            for owner in reference_pod["metadata"].get("ownerReferences", ())
            if owner["kind"] == api.DAEMON_SET.kind
        ]
        spec = {
            key: reference_pod["spec"][key] for key in ("nodeName", "priorityClassName") if key in reference_pod["spec"]
        }
        probe_pod = {
            "metadata": {"name": name, "ownerReferences": owner_references},
            "spec": {**self._stage.node_provider.build_pod_spec(), **spec, "terminationGracePeriodSeconds": 0},
        }
        self._journal.wait_for_write(POD, self._stage.create(POD, probe_pod))
        self._journal.wait_until(
            "Karpenter to evict the probe pod", lambda: stop_condition() or not self._journal.find_object(POD, name)
        )

    def _get_timer_expiry(self) -> float:
        """Return the time at which Karpenter's minimum drain duration and eviction retry backoff have both expired."""
        node_changes = (
            change for change in self._journal.list_changes(NODE) if change.name == self.pool_node.node.object_name
        )
        drain_start_time = next(
            (change.observed_at for change in node_changes if api.is_retiring(change.object)), self.pool_node.retired_at
        )
        expiry_time = drain_start_time + MIN_DRAIN_SECONDS
        if self._journal.list_changes(POD_DISRUPTION_BUDGET):
            last_change_time = self._get_last_change_time()
            expiry_time = max(
                expiry_time,
                last_change_time + min(last_change_time - drain_start_time + 1, MAX_EVICTION_BACKOFF_SECONDS),
            )
        return expiry_time

    def _get_last_change_time(self) -> float:
        pod_changes = [change for change in self._journal.list_changes(POD) if WORK_LABEL in get_labels(change.object)]
        return max(
            (change.observed_at for change in (*pod_changes, *self._journal.list_changes(POD_DISRUPTION_BUDGET))),
            default=0,
        )
