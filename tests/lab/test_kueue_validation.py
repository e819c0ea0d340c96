"""Test that a setting that Kueue rejects gives its name, and no log."""

import shutil

from harness import run_feature, write_file

from rackproof.lab.components import COMPONENTS
from rackproof.lab.kueue_validation import resolve_configuration

FEATURE = """
Feature: Settings
  Scenario: unknown gate
    Given Kueue has the feature "NoSuchThing" turned on

  Scenario: unmet dependency
    Given Kueue has the feature "TASBalancedPlacement" turned on
    And Kueue has the feature "TopologyAwareScheduling" turned off

  Scenario: invalid value
    Given the Kueue configuration in "kueue.yaml"
"""
CONFIGURATION = "{apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, waitForPodsReady: {timeout: -1s}}"


def test_rejected_gate_is_unsupported_and_rejected_value_is_broken(tmp_path):
    write_file(tmp_path / "features/kueue.yaml", CONFIGURATION)
    run = run_feature(tmp_path, FEATURE)
    expected = {
        "unknown gate": ("unsupported", "rejects the feature gates: unrecognized feature gate: NoSuchThing."),
        "unmet dependency": ("unsupported", "TopologyAwareScheduling"),
        "invalid value": ("broken", "rejects its configuration: [waitForPodsReady.timeout"),
    }
    for name, (outcome, text) in expected.items():
        assert run.outcomes[name] == outcome, run.output
        assert text in run.get_message(name)
    assert "stacktrace" not in run.output


def test_binary_without_execute_permission_is_validated_and_left_unchanged(tmp_path):
    program = COMPONENTS["kueue"].get_program("0.19.2")
    binary = shutil.copyfile(program.install_directory / "bin/kueue", tmp_path / "manager")
    binary.chmod(0o400)
    configuration = {"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration", "namespace": "elsewhere"}
    assert resolve_configuration(binary, program.version, configuration)["namespace"] == "elsewhere"
    assert binary.stat().st_mode & 0o777 == 0o400
