"""Matchers for a loaded cluster configuration, and for a change to it."""

from collections.abc import Callable
from dataclasses import dataclass

from rackproof.formatting import format_list
from rackproof.matchers.base import Claim
from rackproof.matchers.descriptions import describe_work_state
from rackproof.matchers.views import WorkView

NO_STATUS_MESSAGE = "(nothing, since its last change)"


@dataclass(frozen=True)
class QueueView:
    name: str
    inactive_message: str
    selector_message: str = ""
    """The reason that a `namespaceSelector` rejects all of the queue's work, which Kueue's status omits."""


def is_accepted() -> Claim[list[str]]:
    return Claim("the change to be accepted", lambda rejections: "\n          ".join(rejections) or None)


def is_rejected() -> Claim[list[str]]:
    return Claim(
        "the change to be refused", lambda rejections: None if rejections else "the cluster accepted all of it"
    )


def are_all_active() -> Claim[list[QueueView]]:
    def find_mismatch(queues: list[QueueView]) -> str | None:
        inactive_messages = [
            f'"{queue.name}" is closed. Kueue says: {queue.inactive_message}'
            for queue in queues
            if queue.inactive_message
        ]
        inactive_messages += [
            f'"{queue.name}" is closed: {queue.selector_message}' for queue in queues if queue.selector_message
        ]
        return "\n          ".join(dict.fromkeys(inactive_messages)) or (None if queues else "there is no queue")

    return Claim("every queue open", find_mismatch)


def counts_against(queue: str, list_other_queues: Callable[[], set[str]]) -> Claim[WorkView]:
    """Match work with quota reserved only in `queue`. `list_other_queues` returns any others in which it has quota."""

    def find_mismatch(work: WorkView) -> str | None:
        if not work.has_quota_reservation:
            return describe_work_state(work)
        other_queues = {f'"{name}"' for name in list_other_queues()}
        return f'"{work.name}" counts against the quota of {format_list(other_queues)}' if other_queues else None

    return Claim(f'it to count against the quota of "{queue}"', find_mismatch)


def runs_outside_quota(has_workload: Callable[[], bool]) -> Claim[WorkView]:
    def find_mismatch(work: WorkView) -> str | None:
        if work.queued or has_workload():
            return f"Kueue manages it: {describe_work_state(work)}"
        return None if work.runs else describe_work_state(work)

    return Claim("all its pods running, outside any quota", find_mismatch)


def has_pending_check(check: str) -> Claim[WorkView]:
    return Claim(
        f'it to wait for the check "{check}"',
        lambda work: None if check in work.pending_checks and not work.ended else describe_work_state(work),
    )
