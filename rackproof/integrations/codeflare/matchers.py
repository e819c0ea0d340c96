"""Matchers for the results that the CodeFlare SDK reports."""

from rackproof.formatting import format_list
from rackproof.matchers.base import Claim
from rackproof.matchers.descriptions import describe_work_state
from rackproof.matchers.views import WorkView

READINESS = {True: "ready", False: "not ready"}


def is_reported(ready: bool, work: WorkView) -> Claim[bool]:
    def find_mismatch(reported: bool) -> str | None:
        return (
            None if reported == ready else f"the SDK reports it as {READINESS[reported]}; {describe_work_state(work)}"
        )

    return Claim(f'the SDK to report "{work.name}" as {READINESS[ready]}', find_mismatch)


def is_only_the_queue(name: str) -> Claim[list[str]]:
    def find_mismatch(queue_names: list[str]) -> str | None:
        return None if queue_names == [name] else f"the SDK finds {format_list(queue_names) or 'no queue'}"

    return Claim(f'the SDK to find the queue "{name}", and no other', find_mismatch)
