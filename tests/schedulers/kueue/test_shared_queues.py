"""Test LocalQueues that share a ClusterQueue, with a loaded Topology with repeated rack names."""

from decimal import Decimal

import pytest
from harness import ROOT, run_feature, run_rackproof, write_file

from rackproof.errors import Mistake
from rackproof.schedulers.kueue.usage import get_local_share
from rackproof.schedulers.kueue.usage_matchers import ResourceUsage, UsageView, has_usage

DATA_DIRECTORY = ROOT / "tests/shared_queues"
GPU = "nvidia.com/gpu"
BACKGROUND = f"""Feature: Shared queues
  Background:
    Given the Kueue configuration in "{DATA_DIRECTORY}/fair-sharing.yaml"
    And the nodes in "{DATA_DIRECTORY}/nodes.yaml"
    And racks are labeled "example.com/rack"
    And the Kueue objects in "{DATA_DIRECTORY}/queues.yaml"
"""
SCENARIOS = """
  Scenario: Usage and stop policies
    Given the job "small" is running in "red" with 1 pod of 1 GPU each
    And the job "large" is running in "blue" with 1 pod of 2 GPUs each
    Then "red" uses 1 GPU, none of them borrowed
    And "default/pool" holds no quota
    And "ClusterQueue/pool" uses 3 GPUs
    And "small" counts against the quota of "red"
    And "small" counts against the quota of "ClusterQueue/pool"
    When the queue "red" is drained
    Then "small" waits because its queue is closed
    And "red" holds no quota
    And "large" was never evicted
    When the queue "red" is reopened
    Then "small" runs
    When the queue "blue" is put on hold
    And the job "next" is submitted to "red" with 1 pod of 1 GPU each
    Then "next" runs

  Scenario: Order and domains
    Given the job "first" is running in "red" with 2 pods of 2 GPUs each
    Then "first" runs across 2 racks
    And the ranks of "first" follow the topology
    When the job "older" is submitted to "red" with 2 pods of 2 GPUs each
    And the job "newer" is submitted to "blue" with 2 pods of 2 GPUs each
    And the job "urgent" is submitted to "red" with:
      | setting        | value  |
      | each pod needs | 2 GPUs |
      | priority       | 100    |
    Then "older" waits behind "newer"
    And "urgent" waits behind "newer"
    And "older" waits behind "urgent"
    When "first" is deleted
    Then "newer" starts before "urgent"

  Scenario: Ambiguous name
    Given the job "small" is running in "red" with 1 pod of 1 GPU each
    Then "pool" holds no quota
"""


@pytest.mark.extra
def test_steps_apply_to_named_local_queue(tmp_path):
    run = run_feature(tmp_path, BACKGROUND + SCENARIOS, "--jobs", "1")
    expected = {"Usage and stop policies": "passed", "Order and domains": "passed", "Ambiguous name": "broken"}
    assert run.outcomes == expected, run.output
    assert 'Write "default/pool" or "ClusterQueue/pool"' in run.get_message("Ambiguous name")


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ('When the queue "pool" is drained', 'Write "default/pool" or "ClusterQueue/pool"'),
        ('When the queue "pool" is reopened', 'Write "default/pool" or "ClusterQueue/pool"'),
        ('When the quota of "red" is changed to 1 GPU', 'for all of them, write "ClusterQueue/pool"'),
        ('Given the queue "red" is reserved for other namespaces', 'for all of them, write "ClusterQueue/pool"'),
        ('When the whole rack "r1" is lost', 'Say which, as in "east/r1" or "west/r1"'),
        ("When these nodes join:\n| node | rack |\n| new | r1 |", "with the labels example.com/hall"),
        ('When the whole rack "west/r1" is lost', "No mistakes"),
        ('When the quota of "pool" is changed to 1 GPU', "No mistakes"),
    ],
)
def test_check_reports_only_ambiguous_steps(tmp_path, step, message):
    write_file(tmp_path / "my.feature", f"{BACKGROUND}  Scenario: One step\n    {step}\n")
    assert message in run_rackproof("check", ".", cwd=tmp_path).stdout


def build_local_usage(local_total, cluster_borrowed):
    cluster_use = ResourceUsage("l4", GPU, Decimal(6), Decimal(cluster_borrowed))
    return UsageView("red", [get_local_share(cluster_use, Decimal(local_total))], [], GPU, "pool")


@pytest.mark.parametrize(("local_total", "cluster_borrowed", "expected"), [(4, 0, 0), (0, 2, 0), (6, 2, 2), (4, 6, 4)])
def test_borrowed_amount_of_local_queue_is_exact_when_determined(local_total, cluster_borrowed, expected):
    usage = build_local_usage(local_total, cluster_borrowed)
    matches = [n for n in range(7) if has_usage({GPU: Decimal(local_total)}, Decimal(n), None, GPU).matches(usage)]
    assert matches == [expected]


def test_borrowed_amount_of_local_queue_raises_when_undetermined():
    usage = build_local_usage(4, 2)
    assert has_usage({GPU: Decimal(4)}, None, None, GPU).matches(usage)
    with pytest.raises(Mistake, match='state the usage of "pool"'):
        has_usage({GPU: Decimal(4)}, Decimal(0), None, GPU).matches(usage)
