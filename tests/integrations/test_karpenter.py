"""The termination order scenario detects Karpenter's bug, and each NodePool is isolated to its scenario."""

import re
from contextlib import closing
from pathlib import Path

import pytest
from harness import run_behave, run_feature, run_rackproof

from rackproof.integrations.karpenter.api import NODE_CLAIM, NODE_CLASS, NODE_POOL, PRIORITY_CLASS, ZONE
from rackproof.kube.api import Api
from rackproof.kube.journal import Journal
from rackproof.kube.objects import get_labels, get_name, has_terminated, is_deleting
from rackproof.kube.resources import NODE, POD
from rackproof.requirements import NodeSpec
from rackproof.targets.emulated import EmulatedNodeProvider

pytestmark = pytest.mark.extra

ORDER_SCENARIO = "All four groups stop in turn"
ISOLATION_FEATURE = """
    Feature: Beside strangers
      Background:
        Given a node pool "general"
        And these workloads share one node from "general":
          | workload | kind       | priority | takes to stop | do not disrupt |
          | web      | deployment | 5        | 3s            |                |
          | logs     | daemon set |          |               | yes            |
        When that node is retired

      Scenario: Ends while its drain is held
        Then "logs" holds up the drain

      Scenario: Ends while a new node is being made
        Then "logs" runs

      Scenario: Dies
        When the worker is killed
"""
KILL_WORKER_STEPS = """
    import os, signal
    from behave import when

    @when("the worker is killed")
    def killed(context):
        os.kill(os.getpid(), signal.SIGKILL)
"""


def test_order_scenario_fails_on_release_before_fix(tmp_path):
    options = "-D", "karpenter=1.0", "-D", "known_faults=fail"
    run = run_behave(tmp_path, "features/drain.feature", "--name", ORDER_SCENARIO, *options)
    assert run.exit_code == 1, run.output
    assert run.list_step_statuses(ORDER_SCENARIO)[:4] == ["passed", "passed", "passed", "failed"], run.output
    early_termination_pattern = (
        r'"\w+" was asked to stop at [\d.]+s, while "\w+" was still running \(it was asked to stop at [\d.]+s\)'
    )
    assert re.search(early_termination_pattern, run.get_message(ORDER_SCENARIO))


@pytest.fixture(scope="module")
def beside_strangers(tmp_path_factory):
    """Run scenarios in a lab with an unrelated untainted node, and a pending pod with no selector or tolerations."""
    directory = tmp_path_factory.mktemp("strangers")
    env = {"RACKPROOF_LABS": str(directory / "labs")}
    up_result = run_rackproof("up", "karpenter", "kueue", env=env)
    assert up_result.returncode == 0, up_result.stderr
    try:
        api = Api(Path(up_result.stdout.strip().partition("=")[2]))
        EmulatedNodeProvider(api, {}, "none").provide_nodes([NodeSpec("stranger", {ZONE: "elsewhere"})])
        large_container = {"name": "main", "image": "none", "resources": {"requests": {"cpu": "20"}}}
        api.create(POD, {"metadata": {"name": "stranger"}, "spec": {"containers": [large_container]}}, "default")
        with closing(Journal(api, timeout_seconds=30)) as journal:
            journal.start_watch(POD)
            journal.start_watch(NODE_CLAIM)
            run = run_feature(directory, ISOLATION_FEATURE, "--jobs", 3, steps=KILL_WORKER_STEPS, env=env)
            assert sorted(run.outcomes.values()) == ["broken", "passed", "passed"], run.output
            journal.wait_for_sync(POD)
            yield api, journal
    finally:
        run_rackproof("down", env=env)


def test_no_node_is_provisioned_for_unrelated_pod(beside_strangers):
    api, journal = beside_strangers
    requested_cpus = {
        change.object["spec"]["resources"]["requests"].get("cpu") for change in journal.list_changes(NODE_CLAIM)
    }
    assert requested_cpus
    assert "20" not in requested_cpus
    assert "nodeName" not in api.get(POD, "stranger", "default")["spec"]


def test_pods_are_scheduled_only_on_nodes_of_their_scenario(beside_strangers):
    _, journal = beside_strangers
    namespaces_by_node = {}
    for pod in (change.object for change in journal.list_changes(POD) if "nodeName" in change.object["spec"]):
        namespaces_by_node.setdefault(pod["spec"]["nodeName"], set()).add(pod["metadata"]["namespace"])
    assert len(namespaces_by_node) >= 3
    assert "stranger" not in namespaces_by_node
    assert {len(namespaces) for namespaces in namespaces_by_node.values()} == {1}


def test_cleanup_leaves_only_unrelated_objects(beside_strangers):
    api, _ = beside_strangers
    assert [get_name(node) for node in api.items(NODE)] == ["stranger"]
    assert [*api.items(NODE_CLAIM), *api.items(NODE_POOL), *api.items(NODE_CLASS)] == []
    assert not any(map(get_labels, api.items(PRIORITY_CLASS)))


def test_emulated_pod_honors_shutdown_duration(beside_strangers):
    _, journal = beside_strangers
    deletion_times, shutdown_durations = {}, []
    for change in journal.list_changes(POD):
        if "-web-" in change.name and is_deleting(change.object):
            deletion_times.setdefault(change.name, change.observed_at)
            if has_terminated(change.object):
                shutdown_durations.append(change.observed_at - deletion_times[change.name])
    assert max(shutdown_durations) > 2
