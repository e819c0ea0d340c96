"""Test quotas, usage and admission order, without a cluster."""

from decimal import Decimal
from types import SimpleNamespace

import pytest
from hamcrest import assert_that
from harness import run_rackproof, write_file

from rackproof.matchers.queue_order import QueueEntry, is_queued_behind, start_in_this_order
from rackproof.matchers.views import WorkView
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.pending_messages import build_full_pending_message, may_try_another_flavor
from rackproof.schedulers.kueue.quotas import UNLIMITED_QUOTAS, Quota, build_resource_groups, get_quota_entries
from rackproof.schedulers.kueue.usage_matchers import ResourceUsage, UsageView, has_usage

GPU = "nvidia.com/gpu"
FEATURE_PREFIX = """Feature: Mistakes
  Scenario: Wrong
    Given these flavors:
      | flavor |
      | a100   |
      | h100   |
    And these queues form a cohort:
      | queue | flavor | quota  |
      | a     | a100   | 4 GPUs |
      | a     | h100   | 4 GPUs |
      | b     | h100   | 4 GPUs |
    And a queue "loner" with a quota of 1 GPU
    And there is no queue "ghost"
    And the job "bert" is submitted to "a" with 1 pod of 1 GPU each
"""
RESOURCE_GROUPS_STEP = 'Given a queue "c" with these quotas:\n| group | flavor | quota |\n| x | a100 | 1 GPU |\n'
ERRORS_BY_STEPS = {
    'Given the queue "loner" may borrow at most 1 GPU': '"loner" is in no cohort',
    'Given the queue "a" may borrow at most 1 GPU': 'Say which, as in: of the flavor "a100"',
    'Given the queue "b" lends at most 1 GPU of the flavor "a100"': 'Unknown flavor "a100"',
    'Given the queue "b" lends at most 5 GPUs': f"cannot lend 5 of {GPU} from a quota of 4",
    'Given the queue "b" lends at most 3 GPUs\nWhen the quota of "b" is changed to 2 GPUs': "cannot lend 3",
    'Given the queue "b" has a weight of 2': 'Say "idle quota is shared fairly" first',
    'When the taint "a=b:NoSchedule" is lifted from the flavor "h100"': "has no such taint",
    'Then "a" uses 1 of amd.com/gpu': "has no quota of amd.com/gpu",
    'Then "a" uses 2 GPUs, 3 of them borrowed': "cannot borrow more than it uses",
    'Then "a" uses 2 GPUs, some of them borrowed': '"some" is not a quantity',
    'Then "a" uses 2 GPUs and 2 CPUs, 1 of them borrowed': "not clear which",
    'Then "ghost" holds no quota': 'There is no queue "ghost"',
    'Then "bert" starts before "bert"': "is named twice",
    RESOURCE_GROUPS_STEP + "| y | h100 | 1 GPU |": 'is in the groups "x" and "y"',
    RESOURCE_GROUPS_STEP + "| y | a100 | 1 CPU |": '"a100" is listed twice',
    RESOURCE_GROUPS_STEP + "| y | h100 | |": 'The group "y" has no quota of anything',
}


def test_planning_pass_reports_invalid_quota_steps(tmp_path):
    for index, steps in enumerate(ERRORS_BY_STEPS):
        write_file(tmp_path / f"{index:02}.feature", FEATURE_PREFIX + steps)
    *error_lines, summary_line = run_rackproof("check", ".", cwd=tmp_path).stdout.splitlines()
    assert summary_line == f"{len(ERRORS_BY_STEPS)} mistakes in {len(ERRORS_BY_STEPS)} scenarios."
    for line, expected_message in zip(sorted(error_lines), ERRORS_BY_STEPS.values(), strict=True):
        assert expected_message in line


def test_unspecified_memory_joins_cpu_resource_group():
    groups = build_resource_groups([Quota("h100", {GPU: "4"}, "devices"), Quota("spot", {"cpu": "8"}, "compute")])
    assert [group["coveredResources"] for group in groups] == [[GPU], ["cpu", "memory"]]


def test_cohort_lends_specified_quota_but_not_unlimited_quota():
    quota_entries = get_quota_entries(
        {"resourceGroups": build_resource_groups([Quota("f", {"cpu": "8"})], in_cohort=True)}
    )
    assert quota_entries["f", "cpu"] == {"name": "cpu", "nominalQuota": "8"}
    assert quota_entries["f", "memory"] == {
        "name": "memory",
        "nominalQuota": UNLIMITED_QUOTAS["memory"],
        "lendingLimit": "0",
    }


def test_usage_is_summed_over_flavors_unless_one_is_named():
    flavor_usages = [
        ResourceUsage("a100", GPU, Decimal(4), Decimal(1)),
        ResourceUsage("h100", GPU, Decimal(2), Decimal(2)),
    ]
    usage = UsageView("a", flavor_usages, ["bert"], GPU)
    assert_that(usage, has_usage({GPU: Decimal(6)}, Decimal(3), None, GPU))
    with pytest.raises(AssertionError, match='"a" uses 2 GPUs of the flavor "h100", 2 of them borrowed'):
        assert_that(usage, has_usage({GPU: Decimal(6)}, None, "h100", GPU))


def test_usage_matcher_checks_each_resource_and_formats_its_unit():
    flavor_usages = [
        ResourceUsage("f", "cpu", Decimal("0.5"), Decimal()),
        ResourceUsage("f", "memory", Decimal(3 * 2**30), Decimal()),
    ]
    with pytest.raises(AssertionError, match=r"(?s)0\.5 CPUs and 4Gi of memory.*uses 3Gi of memory"):
        assert_that(
            UsageView("a", flavor_usages, [], GPU),
            has_usage({"cpu": Decimal("0.5"), "memory": Decimal(2**32)}, None, None, GPU),
        )


def build_queue_entry(name, started=None, queue="q", is_queued=True, **state):
    return QueueEntry(WorkView(name, {"worker": 1}, **state), started, queue, is_queued)


def build_waits_behind_factory(is_behind):
    return lambda: is_queued_behind(lambda: is_behind)


@pytest.mark.parametrize(
    ("pair", "build_matcher", "message"),
    [
        ((build_queue_entry("a", 1), build_queue_entry("b", deleted=True)), start_in_this_order, '"b" never started'),
        ((build_queue_entry("a"), build_queue_entry("b", 1)), start_in_this_order, '"b" started first'),
        ((build_queue_entry("a"), build_queue_entry("b")), build_waits_behind_factory(False), '"a" is not behind "b"'),
        (
            (build_queue_entry("a"), build_queue_entry("b", queue="other")),
            build_waits_behind_factory(True),
            "not in one queue",
        ),
        (
            (build_queue_entry("a"), build_queue_entry("b", admitted=True)),
            build_waits_behind_factory(True),
            '"b" is admitted',
        ),
        (
            (build_queue_entry("a"), build_queue_entry("b", partially_admitted_count=1)),
            build_waits_behind_factory(True),
            '"b" is admitted for only 1',
        ),
        (
            (build_queue_entry("a"), build_queue_entry("b", is_queued=False)),
            build_waits_behind_factory(True),
            '"b" is not in line',
        ),
    ],
)
def test_order_matcher_mismatch_describes_actual_state(pair, build_matcher, message):
    with pytest.raises(AssertionError, match=message):
        assert_that(pair, build_matcher())


INSUFFICIENT_CAPACITY_MESSAGE, SECOND_FLAVOR_MISMATCH_MESSAGE, BOTH_FLAVORS_UNAVAILABLE_MESSAGE = (
    f"couldn't assign flavors to pod set main: {detail}"
    for detail in (
        'topology "t" allows to fit only 1 out of 2 pod(s)',
        "flavor f-10 doesn't match node affinity",
        "insufficient unused quota for cpu in flavor f-1, 1 more needed, flavor f-10 doesn't match node affinity",
    )
)


@pytest.mark.parametrize(
    ("pending_messages", "expected_message", "has_next_flavor"),
    [
        ([INSUFFICIENT_CAPACITY_MESSAGE], INSUFFICIENT_CAPACITY_MESSAGE, True),
        (
            [
                BOTH_FLAVORS_UNAVAILABLE_MESSAGE,
                INSUFFICIENT_CAPACITY_MESSAGE,
                SECOND_FLAVOR_MISMATCH_MESSAGE,
                SECOND_FLAVOR_MISMATCH_MESSAGE,
            ],
            f"{INSUFFICIENT_CAPACITY_MESSAGE}. Then: {SECOND_FLAVOR_MISMATCH_MESSAGE}",
            False,
        ),
        (
            [INSUFFICIENT_CAPACITY_MESSAGE, SECOND_FLAVOR_MISMATCH_MESSAGE, BOTH_FLAVORS_UNAVAILABLE_MESSAGE],
            BOTH_FLAVORS_UNAVAILABLE_MESSAGE,
            False,
        ),
    ],
)
def test_full_pending_message_spans_one_flavor_search(pending_messages, expected_message, has_next_flavor):
    metadata = {"uid": "1", "namespace": "n", "name": "q"}
    history = [
        {
            "metadata": metadata,
            "spec": {"queueName": "q"},
            "status": {"conditions": [{"type": "QuotaReserved", "status": "False", "message": message}]},
        }
        for message in pending_messages
    ]
    queue = {"spec": {"resourceGroups": build_resource_groups([Quota("f-1", {}), Quota("f-10", {})])}}
    journal = SimpleNamespace(
        list_objects={kueue.LOCAL_QUEUE: [{"metadata": metadata, "spec": {"clusterQueue": "q"}}]}.get,
        find_object=lambda *_: queue,
        list_changes=lambda _: [SimpleNamespace(uid=metadata["uid"], object=workload) for workload in history],
    )
    story = SimpleNamespace(stage=SimpleNamespace(journal=journal))
    assert build_full_pending_message(story, history[-1]) == expected_message
    assert may_try_another_flavor(story, history[-1]) is has_next_flavor
