"""Assert that Kueue has terminated a pod."""

from hamcrest import assert_that

from rackproof.formatting import format_list
from rackproof.kube.objects import is_condition_true
from rackproof.kube.resources import POD
from rackproof.matchers.base import Claim
from rackproof.scenario.judge import judge_of
from rackproof.scenario.work import Work


def assert_terminated_by_kueue(work: Work, rank: int) -> None:
    def get_terminated_ranks() -> set[int | None]:
        """Ignore the pods that were terminated before the last block of actions began."""
        start_time = judge_of(work.story).get_block_start_time()
        first_changes = {
            change.uid: change
            for change in reversed(work.story.stage.journal.list_changes(POD))
            if work.owns_pod(change.object) and is_condition_true(change.object, "TerminatedByKueue")
        }
        return {work.get_pod_rank(entry.object) for entry in first_changes.values() if entry.observed_at >= start_time}

    work.story.need("kueue")
    judge_of(work.story).wait_until_stable(stop_condition=lambda: rank in get_terminated_ranks())
    assert_that(get_terminated_ranks(), include_rank(rank))


def include_rank(rank: int) -> Claim[set[int | None]]:
    """Match a set of ranks whose pods Kueue has terminated, if it contains `rank`."""

    def find_mismatch(terminated_ranks: set[int | None]) -> str | None:
        actual = (
            f"only those of rank {format_list(map(str, terminated_ranks))}" if terminated_ranks else "none of its pods"
        )
        return None if rank in terminated_ranks else f"Kueue has ended {actual}"

    return Claim(f"Kueue to end the pod of rank {rank}", find_mismatch)
