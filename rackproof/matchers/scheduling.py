"""Matchers for the pods of admitted work."""

from rackproof.formatting import format_list
from rackproof.matchers.base import Claim
from rackproof.matchers.descriptions import describe_work_state
from rackproof.matchers.views import PodState, WorkView


def is_unschedulable() -> Claim[WorkView]:
    def find_mismatch(work: WorkView) -> str | None:
        unschedulable_count = sum(pod.state is PodState.UNSCHEDULABLE for pod in work.pods)
        return (
            None
            if unschedulable_count == sum(work.pod_counts.values()) and not work.running
            else describe_work_state(work)
        )

    return Claim("the scheduler to have found all its pods unschedulable", find_mismatch)


def contains_only_rank(rank: int) -> Claim[set[int | None]]:
    """Match a set of ranks that have had more than one pod, if it contains only `rank`."""

    def find_mismatch(restarted_ranks: set[int | None]) -> str | None:
        mismatch = (
            f"there are new pods for rank {format_list(map(str, restarted_ranks))}"
            if restarted_ranks
            else "no rank has restarted"
        )
        return None if restarted_ranks == {rank} else mismatch

    return Claim(f"only rank {rank} to have restarted", find_mismatch)
