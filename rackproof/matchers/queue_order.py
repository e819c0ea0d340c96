"""Matchers for the order in which work is queued and started."""

from collections.abc import Callable
from dataclasses import dataclass

from rackproof.matchers.base import Claim
from rackproof.matchers.descriptions import describe_work_state
from rackproof.matchers.views import WorkView


@dataclass(frozen=True)
class QueueEntry:
    work: WorkView
    start_index: int | None = None
    """The index of the work's first start in the history. Lower is earlier."""
    strict_queue: str | None = None
    """The work's queue, if it is StrictFIFO."""
    is_queued: bool = True
    """The work competes for the queue's head: it has no quota reserved and is not deactivated, gated or in backoff."""


type QueueEntryPair = tuple[QueueEntry, QueueEntry]


def start_in_this_order() -> Claim[QueueEntryPair]:
    def find_mismatch(pair: QueueEntryPair) -> str | None:
        first, second = pair
        if second.start_index is not None and (first.start_index is None or second.start_index <= first.start_index):
            return f'"{second.work.name}" started first, and {describe_work_state(first.work)}'
        if first.start_index is None:
            return f"neither has started: {describe_work_state(first.work)}"
        if second.start_index is None and second.work.ended:
            return f'"{second.work.name}" never started: {describe_work_state(second.work)}'
        return None

    return Claim("them to start in that order", find_mismatch)


def is_queued_behind(is_behind: Callable[[], bool]) -> Claim[QueueEntryPair]:
    """Match a first entry that is behind the second. Call `is_behind` only if both are in one StrictFIFO queue."""

    def find_mismatch(pair: QueueEntryPair) -> str | None:
        behind, ahead = pair
        for entry in pair:
            if not entry.work.is_pending:
                return describe_work_state(entry.work)
        if not behind.strict_queue or behind.strict_queue != ahead.strict_queue:
            return f"they are not in one queue that keeps a strict order: {describe_work_state(behind.work)}"
        for entry in pair:
            if not entry.is_queued:
                return f'"{entry.work.name}" is not in line: {describe_work_state(entry.work)}'
        if not is_behind():
            return f'"{behind.work.name}" is not behind "{ahead.work.name}" in line: {describe_work_state(behind.work)}'
        return None

    return Claim("it to wait in line behind the other", find_mismatch)
