"""A timeout that kube-controller-manager causes is broken, and not failed."""

from pathlib import Path
from types import SimpleNamespace

from harness import run_feature

from rackproof.kube.api import Api
from rackproof.targets.controller_manager_probe import PROBE_NAMESPACE, PROBE_RESOURCE, is_controller_manager_slow

FEATURE = """
Feature: Stopped controller manager
  Scenario: no pods are created
    Given 1 block of 1 rack of 1 node, each with 1 GPU
    And a topology-aware queue "training" with a quota of 1 GPU
    When the job "bert" is submitted to "training" with 1 pod of 1 GPU each
    Then "bert" runs on the node "node-1"
"""
HOOKS = """
from rackproof.scenario import judge

# Only the probe may be slow, even on a loaded host.
judge.MAX_WAIT_ATTEMPTS, judge.SLOW_CYCLE_SECONDS = 1, 15

def before_step(context, step):
    if step.step_type == "when":
        context.story.stage.connection.stop_process("kube-controller-manager")
    if step.step_type == "then":
        judge.judge_of(context.story).wait_for_sync()
        context.story.stage.journal.timeout_seconds = 5
"""


def test_running_controller_manager_is_not_slow_and_probe_is_deleted(lab):
    api = Api(Path(lab))
    assert not is_controller_manager_slow(api, "unused-label", timeout_seconds=300)
    assert api.items(PROBE_RESOURCE, PROBE_NAMESPACE) == []


def test_unreconciled_daemon_set_is_slow_without_probe():
    daemon_set = {"metadata": {"generation": 1}, "status": {"desiredNumberScheduled": 0}}
    api = SimpleNamespace(items=lambda resource, **_: [daemon_set] if resource.kind == "DaemonSet" else [])
    assert is_controller_manager_slow(api, "any-label", timeout_seconds=300)


def test_scenario_is_broken_without_controller_manager(tmp_path):
    run = run_feature(tmp_path, FEATURE, hooks=HOOKS, env={"RACKPROOF_LABS": str(tmp_path / "l")})
    assert run.outcomes == {"no pods are created": "broken"}, run.output
    assert "kube-controller-manager is too slow" in run.get_message("no pods are created")
