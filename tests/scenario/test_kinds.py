"""Settings validation and pod ranks for each work kind, without a cluster."""

import pytest
from harness import create_project, run_behave, run_rackproof, write_file

from rackproof.scenario.submission import NO_SETTINGS
from rackproof.schedulers.registry import KINDS

FEATURE_HEADER = 'Feature: Mistakes\nBackground:\nGiven a queue "q" with a quota of 2 GPUs\n'
RAY_GROUPS_STEP = 'When the ray cluster "x" is submitted to "q" with these groups:\n| group | pods |\n'


def build_submit_step(kind, *settings):
    rows = "".join(f"| {setting.replace(':', ' |', 1)} |\n" for setting in settings)
    return f'When the {kind} "x" is submitted to "q" with:\n| setting | value |\n{rows}'


INVALID_STEPS = [
    (build_submit_step("job set", "pods: 5", "jobs: 2"), "5 pods do not divide evenly into 2 jobs"),
    (build_submit_step("leader worker set", "pods: 2", "groups: 4"), "2 pods do not divide evenly into 4 groups"),
    (build_submit_step("leader worker set", "leader needs: 1 CPU"), "each group needs 2 pods or more"),
    (build_submit_step("mpi job", "head needs: 1 CPU"), 'Unknown setting "head needs"'),
    (
        build_submit_step("ray cluster", "pods: 10000", "hosts per worker: 3"),
        "3 is out of range: it must be from 1 to 2",
    ),
    (build_submit_step("job", "node affinity: model=a100 or h100"), '"h100" is not a label'),
    (build_submit_step("ray job", "pods: 1") + 'When "x" finishes', "only Ray itself can finish"),
    (build_submit_step("deployment", "pods: 1") + 'When "x" finishes', "of a kind that never finishes"),
    (
        build_submit_step("mpi job", "pods: 1") + 'Then the head of "x" runs in one rack',
        'choices are "launcher", "worker"',
    ),
    (
        build_submit_step("job", "pods: 1") + 'When the CodeFlare SDK shuts "x" down',
        "was not started with the CodeFlare SDK",
    ),
    (RAY_GROUPS_STEP + "| a | 1 |\n| a | 2 |", 'The group "a" is listed twice'),
    (RAY_GROUPS_STEP + "| head | 2 |", "head is one pod"),
]


@pytest.fixture(scope="module")
def messages_by_index(tmp_path_factory):
    """Check one feature file for each of INVALID_STEPS, and return the output lines about each."""
    directory = tmp_path_factory.mktemp("mistakes")
    create_project(directory, f"{FEATURE_HEADER}Scenario: Valid\n{build_submit_step('job', 'pods: 1')}")
    for index, (steps, _) in enumerate(INVALID_STEPS):
        write_file(directory / f"features/{index}.feature", f"{FEATURE_HEADER}Scenario: Invalid\n{steps}\n")
    lines = run_rackproof("check", cwd=directory).stdout.splitlines()
    assert not any("my.feature" in line for line in lines)
    return [[line for line in lines if f"/{index}.feature:" in line] for index in range(len(INVALID_STEPS))]


@pytest.mark.parametrize(("index", "expected"), list(enumerate(message for _, message in INVALID_STEPS)))
def test_invalid_kind_setting_is_reported_once_for_its_file(messages_by_index, index, expected):
    [message] = messages_by_index[index]
    assert expected in message


def test_job_set_is_unsupported_when_kubernetes_rejects_crd(tmp_path):
    run = run_behave(tmp_path, "features/kinds_topology.feature", "--name", "Three jobs", "-D", "kubernetes=1.31")
    assert list(run.outcomes.values()) == ["unsupported"] * 2
    assert all("needs Kubernetes 1.32 or later" in run.get_message(name) for name in run.results)


def build_pod(labels, annotations=None):
    return {"metadata": {"labels": labels, "annotations": annotations}}


def build_job_set_pod(replicated_job_name, job_index, completion_index):
    labels = {"replicatedjob-name": replicated_job_name, "replicatedjob-replicas": "2", "job-index": str(job_index)}
    labels = {f"jobset.sigs.k8s.io/{key}": value for key, value in labels.items()}
    return build_pod({**labels, "batch.kubernetes.io/job-completion-index": str(completion_index)})


def test_only_largest_jobs_of_job_set_have_ranks():
    jobs = [
        {"name": "driver", "replicas": 2, "template": {"spec": {}}},
        {"name": "training", "replicas": 2, "template": {"spec": {"parallelism": 3}}},
    ]
    kind, owner = KINDS["job set"](NO_SETTINGS), {"spec": {"replicatedJobs": jobs}}
    assert kind.get_rank_in_owner(owner, build_job_set_pod("training", 1, 2)) == 5
    assert kind.get_rank_in_owner(owner, build_job_set_pod("driver", 1, 0)) is None


def test_ray_cluster_ranks_span_hosts_and_groups():
    groups = [{"groupName": "a", "replicas": 3}, {"groupName": "b", "replicas": 2, "numOfHosts": 4}]
    kind, owner = KINDS["ray job"](NO_SETTINGS), {"spec": {"rayClusterSpec": {"workerGroupSpecs": groups}}}
    host_labels = {"ray.io/group": "b", "ray.io/worker-group-replica-index": "1", "ray.io/replica-host-index": "2"}
    assert kind.get_rank_in_owner(owner, build_pod(host_labels)) == 3 + 4 + 2
    assert kind.get_rank_in_owner(owner, build_pod({"ray.io/group": "headgroup"})) is None


@pytest.mark.parametrize("name", KINDS)
def test_pod_without_index_labels_has_no_rank(name):
    assert KINDS[name](NO_SETTINGS).get_rank(build_pod({})) is None
