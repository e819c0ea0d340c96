"""The status of work from a manifest stays correct when its pods or Workloads are missing."""

import pytest
import yaml
from harness import run_feature, write_file

pytestmark = pytest.mark.extra

FEATURE = """
Feature: Manifest status

  Background:
    Given 1 block of 1 rack of 2 nodes, each with 4 GPUs
    And a queue "strict" with a quota of 4 GPUs
    And the queue "strict" keeps a strict order

  Scenario: Completions
    When the manifest "sweep.yaml" is submitted
    And "sweep" finishes
    Then "sweep" has finished
    And 3 pods have succeeded

  Scenario: Retention
    Given the Kueue configuration in "retention.yaml"
    When the manifest "small.yaml" is submitted
    And "small" finishes
    Then "strict" holds no quota
    And "small" has finished

  Scenario: Deleted equivalent
    When the manifest "small.yaml" is submitted as "first"
    And the manifest "small.yaml" is submitted as "second"
    And the manifest "small.yaml" is submitted as "third"
    Then "third" waits because the quota is used up
    When "third" is deleted
    And "second" is deleted
    And "first" is deleted
    And the manifest "large.yaml" is submitted
    And the manifest "small.yaml" is submitted as "later"
    Then "later" waits behind "large"
    And "later" waits because the quota is used up
"""
STEPS = """
from rackproof.kube.resources import POD
from rackproof.phrases import then

@then("3 pods have succeeded")
def assert_pods_succeeded(story):
    assert [pod["status"]["phase"] for pod in story.stage.journal.list_objects(POD)] == ["Succeeded"] * 3
"""
RETENTION = """
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
objectRetentionPolicies: {workloads: {afterFinished: 0s}}
"""


def write_job(directory, name, labels, **spec):
    container = {"name": "main", "image": "x", "resources": {"limits": {"nvidia.com/gpu": 4}}}
    spec["template"] = {"spec": {"restartPolicy": "Never", "containers": [container]}}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name, "labels": labels}, "spec": spec}
    write_file(directory / f"features/{name}.yaml", yaml.safe_dump(job))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    directory, queue_labels = tmp_path_factory.mktemp("project"), {"kueue.x-k8s.io/queue-name": "strict"}
    write_job(directory, "sweep", {}, completions=3, parallelism=1)
    write_job(directory, "small", queue_labels)
    write_job(directory, "large", queue_labels, completions=2, parallelism=2)
    write_file(directory / "features/retention.yaml", RETENTION)
    return run_feature(directory, FEATURE, steps=STEPS)


def test_unqueued_job_finishes_after_all_completions(run):
    assert run.outcomes["Completions"] == "passed", run.output


def test_finished_state_is_retained_after_workload_deletion(run):
    assert run.outcomes["Retention"] == "passed", run.output


def test_message_of_deleted_workload_is_not_copied_in_strict_fifo_queue(run):
    *earlier_statuses, last_status = run.list_step_statuses("Deleted equivalent")
    assert (set(earlier_statuses), last_status) == ({"passed"}, "failed"), run.output
    assert '"later" is not admitted' in run.get_message("Deleted equivalent")
