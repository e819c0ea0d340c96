"""Test that nothing which one scenario leaves in a lab can change the result of a later one."""

import json

import pytest
from harness import run_feature, write_file

OBSERVING_STEPS = """
import json, pathlib
from behave import step
from rackproof.kube.resources import NAMESPACE, Resource

@step("the lab is recorded")
def record_lab(context):
    stage = context.story.stage
    objects = [
        f"{resource.kind} {api_object['metadata']['name']}"
        for resource in stage.api.discover_resources()
        if resource.kind not in ("Event", "Lease")
        for api_object in stage.api.items(resource)
    ]
    record = {
        "lab": str(stage.connection.directory.path),
        "objects": sorted(objects),
        "default labels": stage.api.get(NAMESPACE, "default")["metadata"]["labels"],
        "logs": stage.connection.read_logs(),
    }
    pathlib.Path(f"{context.scenario.name}.json").write_text(json.dumps(record))

@step("the default namespace is labeled")
def label_namespace(context):
    context.story.stage.api.patch(NAMESPACE, "default", {"metadata": {"labels": {"left": "behind"}}})

@step("a LimitRange is created")
def create_limit_range(context):
    body = {"metadata": {"name": "limits"}, "spec": {"limits": [{"type": "Container", "max": {"cpu": "1m"}}]}}
    context.story.stage.api.create(Resource("v1", "LimitRange", "limitranges"), body, "default")
"""
FILES = {
    "nodes.yaml": """
        apiVersion: v1
        kind: Node
        metadata: {name: only-node}
        status: {allocatable: {cpu: 1, memory: 1Gi, pods: 10}}
    """,
    "queues.yaml": """
        apiVersion: kueue.x-k8s.io/v1beta1
        kind: ResourceFlavor
        metadata: {name: plain}
        ---
        apiVersion: kueue.x-k8s.io/v1beta1
        kind: ClusterQueue
        metadata: {name: team}
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: plain, resources: [{name: cpu, nominalQuota: 1}]}]
        ---
        apiVersion: kueue.x-k8s.io/v1beta1
        kind: LocalQueue
        metadata: {name: team, namespace: default}
        spec: {clusterQueue: team}
    """,
    "job.yaml": """
        apiVersion: batch/v1
        kind: Job
        metadata: {name: llama, namespace: default, labels: {kueue.x-k8s.io/queue-name: team}}
        spec:
          template:
            spec:
              restartPolicy: Never
              containers: [{name: main, image: none, resources: {requests: {cpu: 1, memory: 1Mi}}}]
    """,
    "configuration.yaml": """
        apiVersion: config.kueue.x-k8s.io/v1beta2
        kind: Configuration
        resources: {excludeResourcePrefixes: [memory]}
    """,
}
LOAD_STEPS = """
        Given the lab is recorded
        And the nodes in "nodes.yaml"
        And the Kueue objects in "queues.yaml"
        When the manifest "job.yaml" is submitted
"""
CONFIGURATION_STEP = 'Given the Kueue configuration in "configuration.yaml"'


@pytest.fixture
def run_on_private_labs(tmp_path):
    def run(feature, *arguments, steps=""):
        return run_feature(tmp_path, feature, *arguments, steps=steps, env={"RACKPROOF_LABS": str(tmp_path / "labs")})

    return run


def read_records(directory, *names):
    return [json.loads((directory / f"{name}.json").read_text()) for name in names]


def test_reset_lab_has_initial_objects_logs_and_settings_of_next_scenario(tmp_path, run_on_private_labs):
    for name, text in FILES.items():
        write_file(tmp_path / "features" / name, text)
    feature = f"""
    Feature: Reuse
      Scenario: first
        {CONFIGURATION_STEP} {LOAD_STEPS}
        And the default namespace is labeled
        Then "llama" runs
      Scenario: second {LOAD_STEPS}
        Then "llama" runs
      Scenario: third
        {CONFIGURATION_STEP} {LOAD_STEPS}
        Then "llama" runs
        When a LimitRange is created
      Scenario: fourth
        {CONFIGURATION_STEP} {LOAD_STEPS}
        Then "llama" runs
    """
    run = run_on_private_labs(feature, "--jobs", "1", steps=OBSERVING_STEPS)
    # Without the configuration, the queue does not cover the job's memory.
    assert run.outcomes == {"first": "passed", "second": "failed", "third": "passed", "fourth": "passed"}, run.output
    first, *later = records = read_records(tmp_path, "first", "second", "third", "fourth")
    assert [record["lab"] == first["lab"] for record in later] == [True, True, False]
    for record in records:
        assert (record["objects"], record["default labels"]) == (first["objects"], first["default labels"])
        assert "llama" not in json.dumps(record["logs"])


def test_abandoned_objects_change_no_outcome_and_are_hidden_from_exclusive_scenario(tmp_path, run_on_private_labs):
    """With two workers, each scenario follows others with the same names, and with free GPUs and quota."""
    scenarios = """
      Scenario: roomy {0}
        Given 1 block of 1 rack of 4 nodes, each with 1 GPU
        And a topology-aware queue "training" with a quota of 9 GPUs
        When the job "bert" is submitted to "training" with 1 pod of 1 GPU each, required in one rack
        Then "bert" runs
      Scenario: true {0}
        Given 1 block of 1 rack of 1 node, each with 1 GPU
        And a topology-aware queue "training" with a quota of 9 GPUs
        When the job "bert" is submitted to "training" with 2 pods of 1 GPU each, required in one rack
        Then "bert" waits because there is no room for it
      Scenario: false {0}
        Given 1 block of 1 rack of 4 nodes, each with 1 GPU
        And a queue "training" with a quota of 1 GPU
        When the job "bert" is submitted to "training" with 1 pod of 1 GPU each
        Then "bert" waits because the quota is used up
    """
    feature = f"""
    Feature: Neighbors
      @alone @needs:kueue
      Scenario: exclusive
        Given the lab is recorded
      {"".join(map(scenarios.format, range(5)))}
      @needs:kueue
      Scenario: last
        Given the lab is recorded
    """
    run = run_on_private_labs(feature, "--jobs", "2", steps=OBSERVING_STEPS)
    assert run.outcomes == {name: "failed" if "false" in name else "passed" for name in run.outcomes}, run.output
    assert len(run.outcomes) == 17
    node_counts = [
        sum(name.startswith("Node ") for name in record["objects"])
        for record in read_records(tmp_path, "exclusive", "last")
    ]
    assert node_counts[0] == 0
    assert node_counts[1] >= 25
