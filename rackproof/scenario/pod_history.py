"""Assertions on the recorded history of individual pods."""

from collections import Counter

from hamcrest import assert_that

from rackproof.kube.objects import get_uid
from rackproof.kube.resources import POD
from rackproof.matchers.base import Claim
from rackproof.matchers.scheduling import contains_only_rank
from rackproof.scenario.judge import judge_of
from rackproof.scenario.pod_losses import list_pod_losses
from rackproof.scenario.verdicts import assert_current_state
from rackproof.scenario.work import Work


def assert_pod_lost_in_last_block(work: Work) -> None:
    """Assert that `work` has lost a pod since the last block of actions began, and not only before it."""
    judge = judge_of(work.story)
    work.story.stage.journal.wait_for_sync(POD)
    losses = list_pod_losses(work.story, work.owns_pod, [event.timestamp for event in judge.events])
    is_recent = any(loss.time >= judge.get_block_start_time() for loss in losses)
    mismatch = None if is_recent else f'"{work.name}" has lost no pod since the last When began'
    assert_current_state(work, Claim("that to follow the last When", lambda _: mismatch))


def assert_only_rank_restarted(work: Work, rank: int) -> None:
    pods = (change.object for change in work.story.stage.journal.list_changes(POD))
    ranks = {get_uid(pod): work.get_pod_rank(pod) for pod in pods if work.owns_pod(pod)}
    assert_that(
        {pod_rank for pod_rank, pod_count in Counter(ranks.values()).items() if pod_count > 1}, contains_only_rank(rank)
    )
    work.story.stage.journal.require_complete_history(POD)
