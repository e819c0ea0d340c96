"""Kueue's settings from a values file of its Helm chart."""

import textwrap

import pytest
from harness import create_project, run_rackproof, write_file

from rackproof.errors import Mistake
from rackproof.files.contents import read_contents
from rackproof.files.file_changes import describe_setting_changes, describe_unloaded_setting_changes
from rackproof.files.kueue_v1beta1 import read_contents_for_release

CONFIGURATION = """\
managerConfig:
  controllerManagerConfigYaml: |-
    apiVersion: config.kueue.x-k8s.io/v1beta2
    kind: Configuration
    manageJobsWithoutQueueName: true
"""
GATES = "controllerManager:\n  featureGates:\n    - {name: PartialAdmission, enabled: false}\n"
OVERRIDES = "managerConfig:\n  structuredOverrides:\n    manageJobsWithoutQueueName: true\n"
ONLY_JOBS = {"integrations": {"frameworks": ["batch/job"]}}
EXPECTED_CONFIGURATION = {"manageJobsWithoutQueueName": True, **ONLY_JOBS}
EXPECTED_GATES = {"featureGates": {"PartialAdmission": False}}


def read_values(directory, text):
    return read_contents(write_file(directory / "values.yaml", text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CONFIGURATION, EXPECTED_CONFIGURATION),
        (GATES, EXPECTED_GATES),
        (CONFIGURATION + GATES, EXPECTED_CONFIGURATION | EXPECTED_GATES),
        ("global: {a: b}\nkueue:\n" + textwrap.indent(GATES, "  "), EXPECTED_GATES),
        ("enablePrometheus: true\ncontrollerManager:\nmanagerConfig: {}\n", {}),
        ('managerConfig: {controllerManagerConfigYaml: ""}\n', ONLY_JOBS),
        (CONFIGURATION + "  structuredOverrides: {fairSharing: {}}\n", EXPECTED_CONFIGURATION),
        (CONFIGURATION + "  mode: structured\n", {}),
        (OVERRIDES + "    integrations: {frameworks: null}\n", EXPECTED_CONFIGURATION),
    ],
)
def test_values_give_settings_that_chart_renders(text, expected, tmp_path):
    contents = read_values(tmp_path, text)
    assert contents.settings.effective_configuration == expected
    assert contents.settings_documents
    assert not contents.other_documents


def test_structured_overrides_keep_default_frameworks_and_need_their_chart(tmp_path):
    file = write_file(tmp_path / "values.yaml", OVERRIDES)
    configuration = read_contents_for_release(file, "0.21.2").settings.effective_configuration
    assert configuration["manageJobsWithoutQueueName"] is True
    assert {"batch/job", "pod", "ray.io/rayjob"} < set(configuration["integrations"]["frameworks"])
    with pytest.raises(Mistake, match=r"values\.yaml:2: The chart of Kueue 0\.19\.2 ignores structuredOverrides"):
        read_contents_for_release(file, "0.19.2")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CONFIGURATION.replace("managerConfig", "managerconfig"), ':1: .* Did you mean "managerConfig"'),
        (CONFIGURATION.replace("Yaml", "YAML"), ':2: .* Did you mean "controllerManagerConfigYaml"'),
        (CONFIGURATION.replace(" |-", ""), ":2: controllerManagerConfigYaml must be text"),
        (CONFIGURATION.replace("kind: Configuration", "kind: Other"), ":2: .* must hold one Configuration"),
        (CONFIGURATION.replace("QueueName", "QueueNames"), ':2: .* Did you mean "manageJobsWithoutQueueName"'),
        (CONFIGURATION + "    featureGates: {PartialAdmission: true}\n" + GATES, ":8: Kueue does not start"),
        (GATES.replace("Partial", "Partal"), ':2: .* Did you mean "PartialAdmission"'),
        (GATES.replace("false", '"false"'), ":2: featureGates must be a list"),
        (GATES.replace("featureGates", "featureGate"), ':2: .* Did you mean "featureGates"'),
        ("controllerManager:\n  manager:\n    featureGates: []\n", ':3: .* directly under "controllerManager"'),
        ("managerConfig: 3\n", ':1: "managerConfig" must be'),
        ("replicaCount: 2\n", ":1: This is not a Kubernetes object"),
    ],
)
def test_invalid_values_are_reported_with_their_line(text, message, tmp_path):
    with pytest.raises(Mistake, match=rf"values\.yaml{message}"):
        read_values(tmp_path, text)


def test_comparison_lists_changed_settings_and_other_values(tmp_path):
    old = read_values(tmp_path / "old", CONFIGURATION + GATES + "  replicas: 1\n")
    new = read_values(tmp_path / "new", CONFIGURATION + GATES.replace("false", "true") + "  replicas: 2\n")
    assert describe_setting_changes(old, new) == ["Kueue's configuration: featureGates.PartialAdmission: false -> true"]
    assert describe_unloaded_setting_changes(old, new) == [
        'Deployment "kueue-controller-manager": changed in values.controllerManager.replicas'
    ]


def test_second_values_file_in_directory_is_rejected(tmp_path):
    write_file(tmp_path / "values.yaml", GATES)
    write_file(tmp_path / "values-prod.yaml", GATES.replace("PartialAdmission", "LendingLimit"))
    with pytest.raises(Mistake, match="values of Kueue's chart, and so is"):
        read_contents(tmp_path)


def test_second_values_file_in_scenario_is_rejected(tmp_path):
    write_file(tmp_path / "features/values.yaml", GATES)
    write_file(tmp_path / "features/values-prod.yaml", "enablePrometheus: true\n")
    feature = """
    Feature: Layers
      Scenario: Two files
        Given the Kueue configuration in "values.yaml"
        And the Kueue configuration in "values-prod.yaml"
    """
    completed = run_rackproof("check", create_project(tmp_path, feature), cwd=tmp_path)
    assert "values of Kueue's chart, and so is" in completed.stdout + completed.stderr
