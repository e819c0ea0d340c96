"""Test that scenarios run concurrently and delete their objects."""

import json
from pathlib import Path

import pytest
from harness import ROOT, run_behave, run_feature, write_file

from rackproof.kube.api import Api
from rackproof.kube.objects import SCENARIO_LABEL, is_deleting
from rackproof.kube.resources import NAMESPACE

STEPS = """
import json, os, pathlib, time
from behave import step

@step("the scenario signs the book")
def sign(context):
    pathlib.Path(f"{context.scenario.name}.id").write_text(context.story.id)

@step("the worker dies")
def die(context):
    os.kill(os.getpid(), 9)

@step("it meets {other}")
def meet(context, other):
    began = time.monotonic()
    pathlib.Path(f"{context.scenario.name}.here").touch()
    while not pathlib.Path(f"{other}.here").exists():
        assert time.monotonic() < began + 60, "they did not run side by side"
        time.sleep(0.05)
    time.sleep(0.3)
    pathlib.Path(f"{context.scenario.name}.span").write_text(json.dumps([began, time.monotonic()]))
"""
RUNNING_JOB_STEPS = """
        Given the scenario signs the book
        And 1 block of 1 rack of 2 nodes, each with 1 GPU
        And a topology-aware queue "training" with a quota of 2 GPUs
        And the job "bert" is running in "training" with 2 pods of 1 GPU each
"""


def list_remaining_kinds(kubeconfig, id_file):
    api, scenario_id = Api(Path(kubeconfig)), id_file.read_text()
    return [
        resource.kind
        for resource in api.discover_resources()
        if not resource.namespaced or resource.kind in ("Job", "Workload", "LocalQueue")
        for api_object in api.items(resource, labelSelector=f"{SCENARIO_LABEL}={scenario_id}")
        if not is_deleting(api_object)
    ]


def test_killed_worker_breaks_only_its_scenario_and_objects_are_deleted(lab, tmp_path):
    feature = f"""
    Feature: Endings
      Background: {RUNNING_JOB_STEPS}
      Scenario: dies
        When the worker dies
      Scenario: passes
        Then "bert" runs
      Scenario: fails
        Then "bert" runs in one node
    """
    run = run_feature(tmp_path, feature, steps=STEPS)
    assert run.outcomes == {"dies": "broken", "passes": "passed", "fails": "failed"}
    assert "was killed by SIGKILL" in run.get_message("dies")
    assert [list_remaining_kinds(lab, tmp_path / f"{name}.id") for name in run.outcomes] == [[], [], []]
    attachment_names = {attachment["name"] for attachment in run.results["fails"]["attachments"]}
    assert attachment_names >= {"nodes", "pods", "workloads", "jobs", "events", "history", "log of kueue"}


def test_keep_option_retains_objects_of_failed_scenario(lab, tmp_path):
    feature = f"""
    Feature: Keeping
      Scenario: fails {RUNNING_JOB_STEPS}
        Then "bert" runs in one node
    """
    run = run_feature(tmp_path, feature, "-D", "keep", steps=STEPS)
    assert f"export KUBECONFIG={lab}" in run.output
    assert {"Node", "Job", NAMESPACE.kind} <= set(list_remaining_kinds(lab, tmp_path / "fails.id"))


def test_scenarios_run_concurrently_unless_tagged_alone(lab, tmp_path):
    feature = """
    Feature: Company
      Scenario: a
        Given it meets b
      @alone
      Scenario: hermit
        Given it meets hermit
      Scenario: b
        Given it meets a
    """
    run = run_feature(tmp_path, feature, steps=STEPS)
    assert run.exit_code == 0, run.output
    spans = {file.stem: json.loads(file.read_text()) for file in tmp_path.glob("*.span")}
    assert all(spans[name][1] < spans["hermit"][0] for name in "ab")


@pytest.mark.usefixtures("lab")
def test_feature_runs_by_path_from_another_directory(tmp_path):
    run = run_behave(tmp_path / "reports", f"{ROOT}/features/tas.feature", "--name", "^Four ranks", cwd=tmp_path)
    assert (run.exit_code, list(run.outcomes.values())) == (0, ["passed"])


@pytest.mark.usefixtures("lab")
def test_arbitrary_names_are_accepted_and_profile_is_applied(tmp_path):
    write_file(
        tmp_path / "clusters/amd.yaml", "gpu: amd.com/gpu\nlevels: {rack: example.com/cabinet}\nimage: example/x:1"
    )
    steps = """
    from behave import then
    from rackproof.kube.resources import POD

    @then("the pods follow the profile")
    def follow(context):
        pod = context.story.stage.journal.list_objects(POD)[0]["spec"]["containers"][0]
        assert (pod["image"], pod["resources"]["limits"]) == ("example/x:1", {"amd.com/gpu": "1"})
    """
    long_name = "a very long name " * 5
    feature = f"""
    Feature: Names
      Scenario: odd
        Given these nodes:
          | NODE     | Rack    | has   |
          | {long_name}2  | <b>&'é  | 1 GPU |
          | {long_name}10 | <b>&'é  | 1 GPU |
          | Node     | <b>&'é  | 1 GPU |
          | node     | $(true) | 1 GPU |
        And a topology-aware queue "队列, a=b" with a quota of 4 GPUs
        When the job "say "hi"" is submitted to "队列, a=b" with 3 pods of 1 GPU each, required in one rack
        Then "say "hi"" runs with these ranks:
          | rank | node     |
          | 0    | Node     |
          | 1    | {long_name}10 |
          | 2    | {long_name}2  |
        And "say "hi"" runs only on nodes labeled "kubernetes.io/os=linux"
        And the pods follow the profile
    """
    run = run_feature(tmp_path, feature, "-D", "cluster=amd", steps=steps)
    assert run.outcomes == {"odd": "passed"}, run.output
