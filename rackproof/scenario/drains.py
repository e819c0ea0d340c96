"""Drain nodes as `kubectl drain --ignore-daemonsets --force --delete-emptydir-data` does."""

import math
from collections import deque
from dataclasses import dataclass, field
from itertools import chain

from hamcrest import assert_that

from rackproof.errors import Unsupported
from rackproof.kube.api import ApiError, ConflictError, NotFoundError
from rackproof.kube.objects import get_annotations, get_name, get_uid, has_terminated
from rackproof.kube.resources import NODE, POD, Object
from rackproof.matchers.base import Claim
from rackproof.matchers.descriptions import describe_work_state
from rackproof.requirements import ClusterOperation
from rackproof.scenario.controller import EventType
from rackproof.scenario.disruption_budgets import (
    require_no_budget_over_snapshot_work,
    require_no_source_budget,
    wait_for_budget_status,
)
from rackproof.scenario.judge import judge_of
from rackproof.scenario.node_events import require_not_removed
from rackproof.scenario.nodes import Node
from rackproof.scenario.observation import build_work_view
from rackproof.scenario.pod_losses import describe_pod_loss, list_pod_losses
from rackproof.scenario.story import Story
from rackproof.scenario.submission import AUTHORIZATION_DENIAL_PATTERN
from rackproof.scenario.timers import list_backoff_timers
from rackproof.scenario.verdicts import assert_current_state, require_cycle_probe
from rackproof.scenario.work import Work, list_submitted_work

MIRROR_POD_ANNOTATION = "kubernetes.io/config.mirror"


@dataclass
class Drain:
    remaining_nodes: deque[Node]
    """In order. While a pod of the first is blocked, the others stay untouched."""
    denials: list[tuple[Object, str]] = field(default_factory=list)
    """Each pod whose eviction was denied in the last attempt, with the API server's message."""


class NodeDrainer:
    """Runs each drain until it is complete or blocked, and resumes a blocked one after each later event."""

    def __init__(self, story: Story) -> None:
        self._story = story
        self._drains: list[Drain] = []
        self._handled_event_count = 0
        self._asserted_pod_uids: set[str] = set()
        self.start_time = math.inf
        """When the first drain began, on the monotonic clock."""

    @property
    def has_drains(self) -> bool:
        return bool(self._drains)

    def drain_nodes(self, nodes: list[Node]) -> None:
        story = self._story
        story.requirements.operations.add(ClusterOperation.CORDON)
        for node in nodes:
            require_not_removed(node)
        require_no_budget_over_snapshot_work(story)
        self._drains.append(Drain(deque(nodes)))
        judge, stage = judge_of(story), story.stage
        judge.event(EventType.NODE_CHANGE, loses_pods=True)
        self.start_time = min(self.start_time, judge.events[-1].timestamp)
        stage.start_watch(POD)
        for node in nodes:
            node_object = stage.api.get(NODE, node.object_name)
            cordoned_node = stage.node_provider.patch_node(node_object, {"spec": {"unschedulable": True}})
            stage.journal.wait_for_write(NODE, cordoned_node)
        if self._resume_drains not in story.step_callbacks:
            story.step_callbacks.append(self._resume_drains)
        story.add_postcondition(self._assert_no_unchecked_denials)
        self._resume_drains()

    def wait_until_stable(self, work: Work) -> None:
        """Wait until the drains so far can have no further effect on `work`."""
        require_cycle_probe(self._story)
        judge = judge_of(self._story)
        judge.wait_until_stable()
        judge.wait_for_effects(work)
        self._story.stage.journal.require_complete_history(POD)

    def assert_blocked_by(self, work: Work) -> None:
        self.wait_until_stable(work)
        denials = chain.from_iterable(drain.denials for drain in self._drains)
        pod_uids = {get_uid(pod) for pod, _ in denials if work.owns_pod(pod)}
        self._asserted_pod_uids |= pod_uids
        assert_current_state(
            work,
            Claim(
                "a disruption budget to deny the eviction of one of its pods",
                lambda view: None if pod_uids else f"no drain waits for it: {describe_work_state(view)}",
            ),
        )

    def assert_no_pod_lost(self, work: Work) -> None:
        self.wait_until_stable(work)
        event_times = [event.timestamp for event in judge_of(self._story).events]
        losses = list_pod_losses(self._story, work.owns_pod, event_times)
        descriptions = [
            describe_pod_loss(self._story, loss) for loss in losses if loss.reason or loss.time >= self.start_time
        ]
        mismatch = descriptions[0] if descriptions else None if build_work_view(work).started else "it has no pod"
        assert_current_state(work, Claim("all its pods to keep running", lambda _: mismatch))

    def _resume_drains(self) -> None:
        event_count = len(judge_of(self._story).events)
        if self._handled_event_count < event_count:
            self._handled_event_count = event_count
            for drain in self._drains:
                while drain.remaining_nodes and self._drain_first_node(drain):
                    drain.remaining_nodes.popleft()

    def _drain_first_node(self, drain: Drain) -> bool:
        """Return whether the node is empty. It is blocked if no eviction succeeds although the cluster is stable."""
        story, judge, is_stable = self._story, judge_of(self._story), False
        while True:
            wait_for_budget_status(story)
            pods = self._list_evictable_pods(drain.remaining_nodes[0])
            require_no_source_budget(story, pods)
            drain.denials = [(pod, denial) for pod in pods if (denial := self._evict_pod(pod))]
            self._wait_until_terminated(set(map(get_uid, pods)) - {get_uid(pod) for pod, _ in drain.denials})
            if not drain.denials or (is_stable and len(drain.denials) == len(pods)):
                return not drain.denials
            # Replacements for the evicted pods may start, and so allow further evictions.
            judge.wait_for_timers([], list_other_timers=lambda: list_backoff_timers(list_submitted_work(story)))
            judge.wait_until_stable()
            is_stable = True

    def _list_evictable_pods(self, node: Node) -> list[Object]:
        """In a cluster that others use, only the pods of the scenario's work are evicted."""
        stage, works = self._story.stage, list_submitted_work(self._story)
        stage.journal.wait_for_sync(POD)
        pods = [
            pod
            for pod in stage.journal.list_objects(POD)
            if pod["spec"].get("nodeName") == node.object_name and not has_terminated(pod) and not _is_node_bound(pod)
            if stage.owns_cluster or any(work.owns_pod(pod) for work in works)
        ]
        return sorted(pods, key=get_name)

    def _evict_pod(self, pod: Object) -> str | None:
        """Return the API server's message if a disruption budget denies the eviction."""
        metadata = {key: pod["metadata"][key] for key in ("name", "namespace")}
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}
        eviction_options = {"deleteOptions": {"preconditions": {"uid": get_uid(pod)}}}
        path = POD.build_path(metadata["namespace"], metadata["name"], "eviction")
        try:
            self._story.stage.api.request("POST", path, eviction | eviction_options)
        except NotFoundError, ConflictError:
            return None
        except ApiError as error:
            if AUTHORIZATION_DENIAL_PATTERN.search(error.detail):
                raise Unsupported(f"This user may not evict pods: {error.detail}") from None
            if not error.is_budget_denial:
                raise
            return error.detail
        return None

    def _wait_until_terminated(self, pod_uids: set[str]) -> None:
        journal = self._story.stage.journal

        def list_remaining_pods() -> list[Object]:
            return [pod for pod in journal.list_objects(POD) if get_uid(pod) in pod_uids and not has_terminated(pod)]

        grace_periods = (pod["spec"].get("terminationGracePeriodSeconds", 0) for pod in list_remaining_pods())
        journal.wait_until(
            "the evicted pods to terminate", lambda: not list_remaining_pods(), max(grace_periods, default=0)
        )

    def _assert_no_unchecked_denials(self) -> None:
        """Fail on a blocked drain that no step has asserted, since later steps may pass only because of it."""
        assert_that(self._drains, Claim("every drain to complete", self._find_unchecked_denial))

    def _find_unchecked_denial(self, drains: list[Drain]) -> str | None:
        for drain in drains:
            if drain.denials and self._asserted_pod_uids.isdisjoint(get_uid(pod) for pod, _ in drain.denials):
                pod, message = drain.denials[0]
                owners = (work.name for work in list_submitted_work(self._story) if work.owns_pod(pod))
                owner = next(owners, get_name(pod))
                return f'"{owner}" holds up the drain of the node "{drain.remaining_nodes[0].name}": {message}'
        return None


def _is_node_bound(pod: Object) -> bool:
    """Return whether `pod` is a DaemonSet's or a static pod's mirror, which a drain skips."""
    owners = pod["metadata"].get("ownerReferences", ())
    return MIRROR_POD_ANNOTATION in get_annotations(pod) or any(owner["kind"] == "DaemonSet" for owner in owners)
