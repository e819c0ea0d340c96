"""Matchers for admission and eviction decisions."""

from collections.abc import Callable, Mapping, Sequence

from rackproof.formatting import format_count, format_list
from rackproof.matchers.base import Claim
from rackproof.matchers.descriptions import describe_work_state
from rackproof.matchers.scheduling import is_unschedulable
from rackproof.matchers.views import Eviction, WorkView


def is_admitted() -> Claim[WorkView]:
    return Claim("it to be admitted", lambda work: None if work.admitted else describe_work_state(work))


def is_rejected() -> Claim[WorkView]:
    return Claim(
        "it to be rejected",
        lambda work: None if work.rejection else f"the cluster has accepted it, and {describe_work_state(work)}",
    )


def has_finished() -> Claim[WorkView]:
    return Claim(
        "it to have finished", lambda work: None if work.finished and not work.failure else describe_work_state(work)
    )


def has_flavor(flavor: str) -> Claim[WorkView]:
    def find_mismatch(work: WorkView) -> str | None:
        if not work.has_quota_reservation or not work.flavors:
            return describe_work_state(work)
        for role, flavors_by_resource in work.flavors:
            if flavor not in flavors_by_resource.values():
                subject = f'the {role} of "{work.name}"' if len(work.pod_counts) > 1 else f'"{work.name}"'
                assigned = format_list({f'"{name}"' for name in flavors_by_resource.values()})
                return f"{subject} is given {assigned or 'no flavor'}"
        return None

    return Claim(f'the flavor "{flavor}"', find_mismatch)


def is_pending_because(reason: str) -> Claim[WorkView]:
    def find_mismatch(work: WorkView) -> str | None:
        return None if work.is_pending and work.pending_reason == reason else describe_work_state(work)

    return Claim(f"it to wait because {reason}", find_mismatch)


def is_waiting(is_blocked_by_order: Callable[[], bool]) -> Claim[WorkView]:
    """Match work that a scheduler has left without nodes, for any reason."""

    def find_mismatch(work: WorkView) -> str | None:
        is_refused = work.is_pending and bool(work.refusal or work.pending_checks or is_blocked_by_order())
        return (
            None if is_refused or (not work.ended and is_unschedulable().matches(work)) else describe_work_state(work)
        )

    return Claim("it to wait", find_mismatch)


def has_job_count(count: int, is_running: bool) -> Claim[Sequence[WorkView]]:
    """Match `count` jobs that run in full if `is_running`, and otherwise that have neither started nor ended.

    A job that runs in part is a mismatch, since either count could include it. If no pod of it remains to start, it
    is not waiting.
    """
    state = "running" if is_running else "waiting"

    def find_mismatch(works: Sequence[WorkView]) -> str | None:
        for work in works:
            if work.started and not (work.ended or (work.runs if is_running else work.is_started)):
                return describe_work_state(work)
        names = [work.name for work in works if (work.runs if is_running else not (work.started or work.ended))]
        mismatch = f"it has {format_count(len(names), f'{state} job')}"
        return None if len(names) == count else mismatch + (f": {format_list(names)}" if names else "")

    return Claim(f"exactly {format_count(count, f'{state} job')} in the queue", find_mismatch)


def is_evicted(asserted_count: int = 0) -> Claim[WorkView]:
    """Match work with an eviction after the first `asserted_count`, which earlier steps have asserted."""

    def find_mismatch(work: WorkView) -> str | None:
        return None if len(work.evictions) > asserted_count else describe_missing_eviction(work, asserted_count)

    return Claim("an eviction", find_mismatch)


def is_preempted(asserted_count: int = 0) -> Claim[WorkView]:
    """Match work with a preemption among the evictions after the first `asserted_count`."""

    def find_mismatch(work: WorkView) -> str | None:
        if not (evictions := work.evictions[asserted_count:]):
            return describe_missing_eviction(work, asserted_count)
        if any(eviction.is_preemption for eviction in evictions):
            return None
        return f'"{work.name}" was evicted for another reason. {evictions[-1].explanation}'

    return Claim("an eviction to make room for other work", find_mismatch)


def was_never_evicted() -> Claim[WorkView]:
    def find_mismatch(work: WorkView) -> str | None:
        if not work.evictions:
            return None
        times = "once" if len(work.evictions) == 1 else format_count(len(work.evictions), "time")
        return f'"{work.name}" was evicted {times}. {work.evictions[0].explanation}'

    return Claim("no eviction", find_mismatch)


def has_no_evictions() -> Claim[Mapping[str, Eviction]]:
    """Match an empty mapping from work name to eviction."""

    def find_mismatch(evictions: Mapping[str, Eviction]) -> str | None:
        lines = [f'"{name}" was evicted. {eviction.explanation}' for name, eviction in evictions.items()]
        return "\n          ".join(lines) or None

    return Claim("no eviction", find_mismatch)


def has_loss_after(start_time: float) -> Claim[list[float]]:
    """Match the times of pod losses, if any is later than `start_time`, which is 0 for the start of the scenario."""
    mismatch = f"no work has lost a pod{' since this was last asserted' if start_time else ''}"
    return Claim(
        "some work to have lost a pod, and to run again",
        lambda loss_times: None if max(loss_times, default=0) > start_time else mismatch,
    )


def describe_missing_eviction(work: WorkView, asserted_count: int) -> str:
    return f"there has been no {'further ' if asserted_count else ''}eviction: {describe_work_state(work)}"
