"""A user's KAI and Volcano objects: the errors of the planning pass, and that the files decide the outcome."""

import shutil

import pytest
from harness import ROOT, run_feature, write_file
from planned_steps import plan_steps

from rackproof.errors import Unsupported
from rackproof.schedulers.volcano.hypernodes import find_tier

EXAMPLES = ROOT / "features/schedulers"
NODES_STEP = "1 block of 2 racks of 2 nodes, each with 2 GPUs"
JOB_STEP = 'When the job "j" is submitted to "research" with 2 pods of 2 GPUs each, required in one rack'
STEPS = {
    "kai": [
        *(NODES_STEP, 'the KAI objects in "kai/objects.yaml"', JOB_STEP),
        'When the manifest "kai/one-rack.yaml" is submitted',
    ],
    "volcano": [
        *(NODES_STEP, 'the Volcano objects in "volcano/queues.yaml"', 'the Volcano objects in "volcano/topology.yaml"'),
        *(JOB_STEP, 'When the manifest "volcano/tier-name.yaml" is submitted'),
        'Then "j" waits because there is no room for it',
    ],
}
NODE_TABLE = """
        Given these nodes:
          | node | block | rack | has    |
          | n1   | b1    | r1   | 2 GPUs |
          | n2   | b1    | r2   | 2 GPUs |
          | n3   | b2    | r3   | 2 GPUs |"""
LOADED_NODES_SCENARIO = f"""
      Scenario: loaded nodes
        Given the nodes in "{ROOT}/features/twin/nodes.yaml"
        And racks are labeled "example.com/rack"
        And a topology-aware queue "q" with a quota of 99 GPUs
        When the job "j" is submitted to "q" with 2 pods of 4 GPUs each, required in one rack
        Then "j" runs in one rack
        When the job "k" is submitted to "q" with 3 pods of 3 GPUs each, required in one rack
        Then "k" waits because there is no room for it
"""
KAI_FEATURE = f"""
    Feature: KAI
      Scenario: omitted limit{NODE_TABLE}
        And the KAI objects in "kai/objects.yaml"
        When the job "j" is submitted to "research" with 1 pod of 1 GPU each, required in one rack
        Then "j" waits because the quota is too small
        When the job "k" is submitted to "production" with 1 pod of 1 GPU each, required in one rack
        Then "k" waits because there is no room for it

      Scenario: skipped objects
        Given the nodes in "mixed"
        And a queue "q" with a quota of 1 GPU
{LOADED_NODES_SCENARIO}"""
VOLCANO_FEATURE = f"""
    Feature: Volcano
      Scenario: wrong member{NODE_TABLE}
        And the Volcano objects in "volcano/queues.yaml"
        And the Volcano objects in "volcano/topology.yaml"
        When the job "j" is submitted to "research" with 2 pods of 2 GPUs each, required in one block
        Then "j" runs on the nodes "n1" and "n3"
        And "j" runs in one block
{LOADED_NODES_SCENARIO}"""


def copy_examples(directory, file_name, *replacements):
    shutil.copytree(EXAMPLES, directory, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.feature"))
    text = (directory / file_name).read_text()
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    (directory / file_name).write_text(text)


@pytest.mark.parametrize(
    ("file_name", "old", "new", "outcome", "expected"),
    [
        ("kai/objects.yaml", "parentQueue: department", "parentQueue: absent", "broken", '"absent" of Queue'),
        ("kai/objects.yaml", "parentQueue: department", "parentQueue: research", "broken", "its own ancestor"),
        ("kai/objects.yaml", "limit: 12", 'limit: "12"', "broken", "objects.yaml:15: gpu.limit"),
        ("kai/objects.yaml", "quota: 8", "quota: -2", "broken", "gpu.quota"),
        ("kai/objects.yaml", "{name: production}", "{name: research}", "broken", "defined differently"),
        ("kai/objects.yaml", "topology-rack", "row", "unsupported", "and 0 have it"),
        ("kai/objects.yaml", "  parentQueue:", "  reclaimMinRuntime: 5m\n  parentQueue:", "unsupported", "MinRuntime"),
        (
            *("kai/objects.yaml", "{name: research}", "{name: research, labels: {kai.scheduler/node-pool: a}}"),
            *("unsupported", "scheduling shard"),
        ),
        ("kai/objects.yaml", "kind: Topology", "kind: SchedulingShard", "unsupported", "SchedulingShard"),
        ("kai/one-rack.yaml", "queue: production", "queue: department", "unsupported", "has child queues"),
        ("kai/one-rack.yaml", "queue: production", "queue: absent", "broken", '"absent"'),
        ("kai/one-rack.yaml", "Level: rack", "Level: row", "unsupported", 'has the level "row"'),
        ("kai/one-rack.yaml", "minMember: 2", "minMember: 1", "unsupported", "only whole gangs"),
        ("kai/one-rack.yaml", '"true"', '"false"', "unsupported", "pod grouper"),
        ("kai/one-rack.yaml", "pod-group-name: one-rack", "pod-group-name: other", "broken", "pod annotation"),
        ("kai/one-rack.yaml", "      schedulerName: kai-scheduler\n", "", "broken", "schedulerName"),
        ("kai/one-rack.yaml", "kai-scheduler", "volcano", "unsupported", "does not run here"),
        ("kai/one-rack.yaml", "  minMember", "  priorityClassName: high\n  minMember", "broken", '"high"'),
        ("kai/one-rack.yaml", "  parallelism", "  suspend: true\n  parallelism", "unsupported", "suspend"),
        ("volcano/queues.yaml", "name: nodeorder", "name: extender", "unsupported", 'plugin "extender"'),
        ("volcano/queues.yaml", "    tiers:", "    metrics: {type: prometheus}\n    tiers:", "unsupported", "metrics"),
        ("volcano/queues.yaml", "name: gang", "name: drf", "unsupported", "plugin gang"),
        ("volcano/queues.yaml", "enqueue, allocate", "allocate, preempt", "unsupported", "cycle probe"),
        ("volcano/queues.yaml", "volcano-scheduler.conf", "other.conf", "unsupported", "ignore its parent"),
        ("volcano/queues.yaml", "gpu: 6}", "gpu: six}", "broken", "capability"),
        ("volcano/queues.yaml", "{parent: root,", "{guarantee: {resource: {cpu: 1}},", "unsupported", "guarantee"),
        ("volcano/topology.yaml", "exactMatch: {name: r3}", "exactMatch: {name: r2}", "broken", "member of both"),
        ("volcano/topology.yaml", "exactMatch: {name: r3}", "exactMatch: {name: b2}", "broken", "its own ancestor"),
        ("volcano/topology.yaml", "tier: 2", "tier: two", "broken", "whole number"),
        ("volcano/topology.yaml", "tierName: block", "tierName: rack", "unsupported", "no single tier"),
    ],
)
def test_invalid_or_unmodelled_file_is_reported(file_name, old, new, outcome, expected, tmp_path):
    copy_examples(tmp_path, file_name, (old, new))
    scheduler = file_name.partition("/")[0]
    result = plan_steps(tmp_path, scheduler, *STEPS[scheduler]).result
    assert result.outcome == outcome and expected in result.message, result.message


@pytest.mark.parametrize("scheduler", STEPS)
def test_files_are_supported_only_by_their_scheduler(scheduler, tmp_path):
    copy_examples(tmp_path, "kai/objects.yaml")
    assert plan_steps(tmp_path, scheduler, *STEPS[scheduler]).result is None
    for other_scheduler in {"kueue", "kube-scheduler", *STEPS} - {scheduler}:
        assert "and the scheduler is" in plan_steps(tmp_path, other_scheduler, *STEPS[scheduler]).unsupported.message


def test_loaded_queue_has_no_generated_topology_or_changed_quota(tmp_path):
    copy_examples(tmp_path, "kai/objects.yaml")
    steps = [NODES_STEP, 'the Volcano objects in "volcano/queues.yaml"']
    assert "0 tiers" in plan_steps(tmp_path, "volcano", *steps, JOB_STEP).unsupported.message
    plan = plan_steps(tmp_path, "volcano", *steps, 'When the quota of "research" is changed to 1 GPU')
    assert "from your own files" in plan.unsupported.message


def test_quota_over_loaded_nodes_is_unsupported_without_queues(tmp_path):
    steps = [f'the nodes in "{ROOT}/features/twin/nodes.yaml"', 'a queue "q" with a quota of 1 GPU']
    plan = plan_steps(
        tmp_path, "kube-scheduler", *steps, 'When the job "j" is submitted to "q" with 2 pods of 1 GPU each'
    )
    assert "no queues with a quota" in plan.unsupported.message


def test_tier_is_found_by_name_before_position():
    keys = {"block": "example.com/block", "rack": "example.com/rack"}
    assert [find_tier([{"spec": {"tier": 3}}, {"spec": {"tier": 5}}], level, keys) for level in keys] == [5, 3]
    hypernodes = [{"spec": {"tier": 1}}, {"spec": {"tier": 2, "tierName": "example.com/rack"}}, {"spec": {"tier": 3}}]
    assert find_tier(hypernodes, "rack", keys) == 2
    with pytest.raises(Unsupported, match="3 tiers"):
        find_tier(hypernodes, "block", keys)


@pytest.mark.extra
def test_kai_files_decide_the_outcome(tmp_path):
    """The queue omits its GPU limit, which KAI reads as 0, and the Topology has a level that no node has."""
    extra_level = ("  levels:\n", "  levels:\n    - {nodeLabel: example.com/hall}\n")
    copy_examples(tmp_path / "features", "kai/objects.yaml", ("quota: 2, limit: -1", "quota: 2"), extra_level)
    for source in (ROOT / "features/twin/nodes.yaml", EXAMPLES / "kai/objects.yaml"):
        write_file(tmp_path / "features/mixed" / source.name, source.read_text())
    run = run_feature(tmp_path, KAI_FEATURE, "-Dscheduler=kai")
    assert run.outcomes == {"omitted limit": "passed", "skipped objects": "unsupported", "loaded nodes": "passed"}, (
        run.output
    )
    assert "no step `the KAI objects in`" in run.get_message("skipped objects")


@pytest.mark.extra
def test_hypernodes_that_contradict_the_labels_fail_a_scenario(tmp_path):
    swap = [("exactMatch: {name: r2}", "exactMatch: {name:  r3}"), ("exactMatch: {name: r3}", "exactMatch: {name: r2}")]
    copy_examples(tmp_path / "features", "volcano/topology.yaml", *swap)
    run = run_feature(tmp_path, VOLCANO_FEATURE, "-Dscheduler=volcano")
    assert run.list_step_statuses("wrong member") == [*["passed"] * 5, "failed"], run.output
    assert run.outcomes["loaded nodes"] == "passed", run.output
