"""Runs on an existing cluster whose Kueue manages only some kinds and namespaces, and all pods in those."""

from contextlib import closing, contextmanager

import pytest
from foreign_cluster import PROFILE, ForeignCluster
from harness import create_project, run_feature, run_rackproof, write_file
from kind_stubs import build_crd
from own_cluster import UNSHARED_LAB_STEP, start_cluster_with_steps

from rackproof.kube.objects import get_name, is_condition_true
from rackproof.kube.resources import CRD
from rackproof.scenario.story import Story
from rackproof.schedulers.registry import KINDS

KUEUE_SETTINGS = {
    "integrations": {"frameworks": ["batch/job", "pod"]},
    "manageJobsWithoutQueueName": True,
    "managedJobsNamespaceSelector": {"matchLabels": {"managed": "yes"}},
}
MANAGED_PROFILE = PROFILE.replace("namespace_labels: {", "namespace_labels: {managed: yes, ")
# The cluster's nodes have 2 GPUs or more, so each scenario needs a filler pod.
KIND_SCENARIO = """
  Scenario: {kind}
    Given 1 block of 1 rack of 1 node, each with 1 GPU
    And a topology-aware queue "q" with a quota of 2 GPUs
    When the {kind} "first" is submitted to "q" with:
      | setting        | value |
      | pods           | 1     |
      | each pod needs | 1 GPU |
    Then "first" runs
"""
SURPLUS_STEPS = """
    When the job "second" is submitted to "q" with 1 pod of 1 GPU each
    Then "second" waits because there is no room for it
"""
UNQUEUED_SCENARIO = """
  Scenario: unqueued
    Given 1 block of 1 rack of 1 node, each with 2 GPUs
    And the pod "db" is running with 1 CPU
"""
RAY_STEPS = """
from behave import step
from rackproof.kube.resources import POD

@step("Ray's pods can read /home/ray and write their home directory")
def assert_ray_pod_settings(context):
    specs = [pod["spec"] for pod in context.story.stage.api.items(POD, context.story.stage.namespace)]
    assert [spec["securityContext"].get("supplementalGroups") for spec in specs] == [[100], [100]]
    for spec in specs:
        for container in (*spec["containers"], *spec.get("initContainers", ())):
            assert {"name": "HOME", "value": "/tmp"} in container["env"]
"""


@contextmanager
def start_cluster(directory, *steps):
    with start_cluster_with_steps(directory, *steps) as story:
        cluster = ForeignCluster(directory, story.stage.connection.directory.kubeconfig)
        with closing(cluster.api):
            yield cluster


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with start_cluster(
        tmp_path_factory.mktemp("foreign"), (Story.require_settings, "kueue", KUEUE_SETTINGS)
    ) as cluster:
        yield cluster


def build_options(directory, profile):
    return f"-Dcluster={write_file(directory / 'theirs.yaml', profile)}", "-Dcontext=rackproof-lab"


def build_environment(cluster, directory):
    return {"KUBECONFIG": str(cluster.admin_kubeconfig), "RACKPROOF_CACHE": str(directory / "cache")}


def run_scenarios(cluster, directory, profile, *scenarios, steps=""):
    feature, initial_state = f"Feature: f\n{''.join(scenarios)}", cluster.capture_state()
    options, env = build_options(directory, profile), build_environment(cluster, directory)
    run = run_feature(directory, feature, *options, steps=steps, env=env)
    assert cluster.capture_state() == initial_state, run.output
    return run


def run_doctor(cluster, directory, scenario):
    feature_file, options = create_project(directory, f"Feature: f\n{scenario}"), build_options(directory, PROFILE)
    return run_rackproof("doctor", feature_file, *options, env=build_environment(cluster, directory)).stdout


def test_doctor_names_disabled_framework(cluster, tmp_path):
    output = run_doctor(cluster, tmp_path, KIND_SCENARIO.format(kind="job") + KIND_SCENARIO.format(kind="stateful set"))
    assert '"statefulset" is not in this Kueue\'s integrations.frameworks' in output
    assert "1 of 2 scenarios can run." in output


def test_training_operator_is_not_mistaken_for_mpi_operator(cluster, tmp_path):
    name = get_name(cluster.api.create(CRD, build_crd("MPIJob", "kubeflow.org/v1")))
    cluster.wait_until(
        CRD, lambda crds: any(get_name(crd) == name and is_condition_true(crd, "Established") for crd in crds)
    )
    output = run_doctor(cluster, tmp_path, KIND_SCENARIO.format(kind="mpi job"))
    assert "It needs mpi-operator, and this cluster serves no mpijobs.kubeflow.org in v2beta1." in output


def test_fillers_start_and_unmanaged_work_is_unsupported_without_configuration(cluster, tmp_path):
    scenarios = [KIND_SCENARIO.format(kind=kind) for kind in ("deployment", "pod group", "job")]
    profile = f"{MANAGED_PROFILE}kueue_namespace: elsewhere\n".replace("patience: 30", "patience: 60")
    run = run_scenarios(cluster, tmp_path, profile, *scenarios, SURPLUS_STEPS, UNQUEUED_SCENARIO)
    expected = {"deployment": "unsupported", "pod group": "passed", "job": "passed", "unqueued": "unsupported"}
    assert run.outcomes == expected, run.output
    assert "integrations.frameworks" in run.get_message("deployment")
    assert "manageJobsWithoutQueueName" in run.get_message("unqueued")


def test_queued_work_is_unsupported_in_unmanaged_namespace(cluster, tmp_path):
    run = run_scenarios(cluster, tmp_path, PROFILE, KIND_SCENARIO.format(kind="job"), UNQUEUED_SCENARIO)
    assert run.outcomes == {"job": "unsupported", "unqueued": "passed"}, run.output
    assert "namespace_labels" in run.get_message("job")


@pytest.mark.extra
def test_every_kind_runs_when_its_framework_is_enabled(tmp_path):
    components = {"kueue", *(component for kind in KINDS.values() for component in kind.components)}
    ray_step = "    And Ray's pods can read /home/ray and write their home directory\n"
    scenario = KIND_SCENARIO.replace("1 node, each with 1 GPU", "2 nodes, each with 2 GPUs").replace(
        "topology-aware ", ""
    )
    scenarios = [scenario.format(kind=kind) + (ray_step if kind.startswith("ray") else "") for kind in KINDS]
    # The Training Operator's init container does not meet the restricted standard.
    profile = PROFILE.replace("restricted", "baseline")
    with start_cluster(tmp_path, UNSHARED_LAB_STEP, (Story.need, *components)) as cluster:
        run = run_scenarios(cluster, tmp_path, profile, *scenarios, steps=RAY_STEPS)
    assert run.outcomes == dict.fromkeys(KINDS, "passed"), run.output
