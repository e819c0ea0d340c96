"""Assert queue order and preemption between two jobs, from the journal."""

import re
from collections.abc import Mapping
from functools import partial
from itertools import product

from hamcrest import assert_that

from rackproof.errors import Unsupported
from rackproof.formatting import format_list
from rackproof.kube.objects import get_uid
from rackproof.kube.resources import Object
from rackproof.matchers.admission import describe_missing_eviction
from rackproof.matchers.base import Claim
from rackproof.matchers.queue_order import QueueEntry, is_queued_behind
from rackproof.matchers.views import Eviction, WorkView
from rackproof.scenario.judge import judge_of
from rackproof.scenario.observation import build_work_view
from rackproof.scenario.scheduler import get_work_scheduler
from rackproof.scenario.start_order import require_distinct
from rackproof.scenario.verdicts import assert_evicted
from rackproof.scenario.work import Work, list_submitted_work
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.backlog import get_strict_fifo_queue_name
from rackproof.schedulers.kueue.pending_messages import find_cluster_queue
from rackproof.schedulers.kueue.queue_order import BEFORE, EQUAL, QueueOrder, find_local_queue, is_queued
from rackproof.schedulers.kueue.workloads import list_workloads, owns_workload

PREEMPTOR = re.compile(r"to accommodate a workload \(UID: ([^,)]+)")


def assert_waits_behind(behind: Work, ahead: Work) -> None:
    """Assert the queue order once the cluster is stable, since Kueue writes no status for work behind the head."""
    require_distinct(behind, ahead)
    judge = judge_of(behind.story)
    judge.wait_until_stable()
    judge.wait_for_timers(
        [behind, ahead], lambda: not (build_work_view(behind).is_pending and build_work_view(ahead).is_pending)
    )
    assert_that(
        (_build_order_view(behind), _build_order_view(ahead)), is_queued_behind(partial(_is_behind, behind, ahead))
    )
    judge.expect_to_stay_pending(behind, get_work_scheduler(behind))


def assert_preempted_by(evicted: Work, preemptor: Work) -> None:
    require_distinct(evicted, preemptor)
    story = evicted.story
    judge_of(story).wait_for_sync()
    workloads = {get_uid(change.object): change.object for change in story.stage.journal.list_changes(kueue.WORKLOAD)}
    owners = {
        uid: work.name
        for work in list_submitted_work(story)
        for uid, workload in workloads.items()
        if owns_workload(work, workload)
    }
    assert_evicted(evicted, partial(is_preempted_by, preemptor.name, owners))


def _build_order_view(work: Work) -> QueueEntry:
    pending = _list_queued_workloads(work)
    workload = next(iter(pending or list_workloads(work)), None)
    strict_queue = get_strict_fifo_queue_name(work.story, workload) if workload else None
    return QueueEntry(build_work_view(work), strict_queue=strict_queue, is_queued=bool(pending))


def _list_queued_workloads(work: Work) -> list[Object]:
    journal = work.story.stage.journal
    return [workload for workload in list_workloads(work) if is_queued(workload, find_local_queue(journal, workload))]


def _is_behind(behind: Work, ahead: Work) -> bool:
    """Return whether all queued Workloads of `behind` follow all those of `ahead` in their common ClusterQueue."""
    story = behind.story
    behind_workloads, ahead_workloads = map(_list_queued_workloads, (behind, ahead))
    story.stage.journal.require_complete_history(kueue.WORKLOAD, kueue.LOCAL_QUEUE)
    order = QueueOrder(story, find_cluster_queue(story, behind_workloads[0]) or {})
    positions = [order.compare(*pair, is_stable=True) for pair in product(behind_workloads, ahead_workloads)]
    if {BEFORE} in positions:
        return False
    subject = f'The order of "{behind.name}" and "{ahead.name}" cannot be determined'
    if any(len(position) != 1 for position in positions):
        raise Unsupported(
            f"{subject}. Under admissionFairSharing it depends on LocalQueue usage that Kueue has not published yet. "
            'Shorten usageSamplingInterval, or free the quota and use "starts before".'
        )
    if {EQUAL} in positions:
        raise Unsupported(
            f"{subject}. They have the same priority and timestamps in the same second, "
            "so Kueue orders them by their random UIDs."
        )
    return True


def is_preempted_by(preemptor: str, owners: Mapping[str, str], asserted_count: int = 0) -> Claim[WorkView]:
    """Match work that `preemptor` preempted. `owners` maps each Workload UID to the name of its work."""

    def get_preemptor(eviction: Eviction) -> str | None:
        match = PREEMPTOR.search(eviction.message)
        return owners.get(match[1]) if match else None

    def find_mismatch(work: WorkView) -> str | None:
        evictions = work.evictions[asserted_count:]
        if preemptor in map(get_preemptor, evictions):
            return None
        if not evictions:
            return describe_missing_eviction(work, asserted_count)
        if other_preemptors := {f'"{name}"' for name in map(get_preemptor, evictions) if name}:
            return f'"{work.name}" was evicted to make room for {format_list(other_preemptors)}'
        return f'"{work.name}" was evicted for another reason. {evictions[-1].explanation}'

    return Claim(f'an eviction to make room for "{preemptor}"', find_mismatch)
