"""Test which of Kueue's pending messages prevent a scenario from becoming stable."""

import orjson
import pytest

from rackproof.kube.journal import Change
from rackproof.schedulers.kueue.pending_messages import count_distinct_changes

ADMITTED = ""


def build_change(timestamp, pending_message):
    condition = {"type": "QuotaReserved", "status": str(not pending_message), "message": pending_message}
    return Change(
        "MODIFIED", "bert", "uid", timestamp, orjson.dumps({"object": {"status": {"conditions": [condition]}}})
    )


@pytest.mark.parametrize(
    ("pending_messages", "last_event_time", "expected_count"),
    [
        (["h100", "a100", "h100", "a100", "h100"], 0, 2),
        (["h100", "a100", "h100", "a100", "h100"], 2.5, 4),
        (["h100", ADMITTED, "h100", ADMITTED], 0, 4),
    ],
    ids=["a walk that repeats", "the first walk after an event", "an admission in between"],
)
def test_pending_message_counts_as_change_once_per_event(pending_messages, last_event_time, expected_count):
    assert (
        count_distinct_changes(
            [build_change(timestamp, message) for timestamp, message in enumerate(pending_messages, 1)],
            since=last_event_time,
        )
        == expected_count
    )
