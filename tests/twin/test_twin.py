"""Test that a twin reports why a workload does not start, and accepts every workload kind from a manifest."""

import shutil

import pytest
import yaml
from harness import ROOT, run_feature, run_rackproof, write_file

pytestmark = pytest.mark.extra

QUEUE_LABELS = {"kueue.x-k8s.io/queue-name": "cpus"}
POD_SPEC = {
    "restartPolicy": "Never",
    "containers": [{"name": "main", "image": "x", "resources": {"limits": {"cpu": 1}}}],
}
SERVER_POD_TEMPLATE = {"spec": {**POD_SPEC, "restartPolicy": "Always"}}
VOLUME_CLAIM_SPEC = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
QUEUE_MANIFEST = """
    apiVersion: kueue.x-k8s.io/v1beta1
    kind: ClusterQueue
    metadata: {name: cpus}
    spec:
      namespaceSelector: {}
      resourceGroups:
        - coveredResources: [cpu, memory]
          flavors: [{name: any, resources: [{name: cpu, nominalQuota: 99}, {name: memory, nominalQuota: 1Ti}]}]
    ---
    {apiVersion: kueue.x-k8s.io/v1beta1, kind: ResourceFlavor, metadata: {name: any}}
    ---
    {apiVersion: kueue.x-k8s.io/v1beta1, kind: LocalQueue, metadata: {name: cpus}, spec: {clusterQueue: cpus}}
"""
CONFIGURATION = """
    apiVersion: config.kueue.x-k8s.io/v1beta1
    kind: Configuration
    managedJobsNamespaceSelector:
      matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, unmanaged]}]
"""
SAVE_STATE_STEPS = """
    from rackproof.matchers.descriptions import describe_work_state
    from rackproof.phrases import then
    from rackproof.scenario.judge import judge_of
    from rackproof.scenario.observation import build_work_view

    @then("{work} is told")
    def record_work_state(story, work):
        judge_of(story).wait_until_stable()
        (story.folder / f"{work.name}.txt").write_text(describe_work_state(build_work_view(work)))
"""
BACKGROUND = """
    Feature: Mine
      Background:
        Given the nodes in "nodes.yaml"
        And the Kueue objects in "today"
        And the Kueue objects in "queue.yaml"
"""


def build_object(api_version, kind, name, spec, labels=QUEUE_LABELS, **metadata):
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": name, "labels": labels, **metadata},
        "spec": spec,
    }


def build_job(name, labels=QUEUE_LABELS, namespace="default", suspend=False, **pod_fields):
    spec = {"suspend": suspend, "template": {"spec": POD_SPEC | pod_fields}}
    return build_object("batch/v1", "Job", name, spec, labels, namespace=namespace)


def build_volumes(claim_name):
    return [{"name": "data", "persistentVolumeClaim": {"claimName": claim_name}}]


GPU_CONTAINERS = [{"name": "main", "image": "x", "resources": {"limits": {"nvidia.com/gpu": 1}}}]
JOBS_BY_EXPECTED_MESSAGE = {
    "no PriorityClass with name gold": build_job("priority", priorityClassName="gold"),
    'no WorkloadPriorityClass "gold"': build_job("rank", {**QUEUE_LABELS, "kueue.x-k8s.io/priority-class": "gold"}),
    'RuntimeClass "nvidia" not found': build_job("runtime", runtimeClassName="nvidia"),
    'persistentvolumeclaim "lost" not found': build_job("volume", volumes=build_volumes("lost")),
    '"claimed" runs on': build_job("claimed", volumes=build_volumes("data")),
    "it has no label kueue.x-k8s.io/queue-name": build_job("unlabeled", {}),
    'not configured to manage a Job in the namespace "unmanaged"': build_job("elsewhere", namespace="unmanaged"),
    "It is suspended, and Kueue does not manage it": build_job("suspended", {}, suspend=True),
    "exceeded quota: none": build_job("capped", {}, namespace="capped"),
    '"ExtendedResourceToleration" is turned on': build_job(
        "tainted", {"kueue.x-k8s.io/queue-name": "trials"}, containers=GPU_CONTAINERS
    ),
}


def run_twin_scenarios(project_directory, objects, scenarios):
    shutil.copytree(ROOT / "features/twin", project_directory / "features")
    write_file(project_directory / "features/queue.yaml", QUEUE_MANIFEST)
    write_file(project_directory / "features/mine.yaml", yaml.dump_all(objects))
    return run_feature(project_directory, BACKGROUND + scenarios, steps=SAVE_STATE_STEPS)


def test_work_state_names_cause_of_pending_or_unqueued_job(tmp_path):
    write_file(tmp_path / "configuration.yaml", CONFIGURATION)
    claim = build_object("v1", "PersistentVolumeClaim", "data", VOLUME_CLAIM_SPEC, {})
    resource_quota = build_object("v1", "ResourceQuota", "none", {"hard": {"pods": 0}}, {}, namespace="capped")
    names = [manifest["metadata"]["name"] for manifest in JOBS_BY_EXPECTED_MESSAGE.values()]
    scenario = """
      Scenario: Told
        Given the Kueue configuration in "../configuration.yaml"
        When the manifest "mine.yaml" is submitted
    """ + "".join(f'    Then "{name}" is told\n    ' for name in names)
    result = run_twin_scenarios(tmp_path, [claim, resource_quota, *JOBS_BY_EXPECTED_MESSAGE.values()], scenario)
    assert result.outcomes == {"Told": "passed"}, result.output
    states = {
        cause: (tmp_path / f"features/{name}.txt").read_text()
        for cause, name in zip(JOBS_BY_EXPECTED_MESSAGE, names, strict=True)
    }
    assert {cause: state for cause, state in states.items() if cause not in state} == {}


def test_api_server_rejection_is_always_reported(tmp_path):
    write_file(tmp_path / "misspelt.yaml", QUEUE_MANIFEST.replace("namespaceSelector", "namespaceSelecter"))
    scenarios = """
      Scenario: Unknown field
        Given the Kueue objects in "../misspelt.yaml"

      Scenario: Unknown field in a manifest
        When the manifest "mine.yaml" is submitted

      Scenario: Unexpected refusal
        When the Kueue objects in "changes/other-topology.yaml" are applied
        Then every queue is open
    """
    result = run_twin_scenarios(tmp_path, [build_job("typo", nodeSelecter={"a": "b"})], scenarios)
    line_number = (tmp_path / "features/mine.yaml").read_text().splitlines().index("      nodeSelecter:") + 1
    assert "misspelt.yaml:5: " in result.get_message("Unknown field")
    assert f"mine.yaml:{line_number}: " in result.get_message("Unknown field in a manifest")
    assert result.outcomes["Unexpected refusal"] == "failed"
    assert "immutable" in result.get_message("Unexpected refusal")


def test_other_workload_kinds_support_same_phrases(tmp_path):
    group_labels = {**QUEUE_LABELS, "kueue.x-k8s.io/pod-group-name": "group"}
    group_metadata = {"annotations": {"kueue.x-k8s.io/pod-group-total-count": "2"}}
    labeled_template = {"metadata": {"labels": {"app": "db"}}, **SERVER_POD_TEMPLATE}
    replicated_job = {"template": {"spec": {"parallelism": 2, "completions": 2, "template": {"spec": POD_SPEC}}}}
    ray = {"rayStartParams": {}, "template": SERVER_POD_TEMPLATE}
    workers = [{"groupName": "small", "replicas": 2, "minReplicas": 2, "maxReplicas": 2, **ray}]
    replicas = {
        "Launcher": {"replicas": 1, "template": {"spec": POD_SPEC}},
        "Worker": {"replicas": 2, "template": SERVER_POD_TEMPLATE},
    }
    objects = [
        *(build_object("v1", "Pod", f"member-{index}", POD_SPEC, group_labels, **group_metadata) for index in range(2)),
        build_object(
            "apps/v1", "StatefulSet", "db", {"selector": {"matchLabels": {"app": "db"}}, "template": labeled_template}
        ),
        build_object(
            "jobset.x-k8s.io/v1alpha2",
            "JobSet",
            "set",
            {"replicatedJobs": [{"name": "a", "replicas": 2, **replicated_job}]},
        ),
        build_object("ray.io/v1", "RayCluster", "ray", {"headGroupSpec": ray, "workerGroupSpecs": workers}),
        build_object("kubeflow.org/v2beta1", "MPIJob", "mpi", {"mpiReplicaSpecs": replicas}),
        build_object(
            "leaderworkerset.x-k8s.io/v1",
            "LeaderWorkerSet",
            "lws",
            {
                "replicas": 2,
                "leaderWorkerTemplate": {
                    "size": 2,
                    "leaderTemplate": SERVER_POD_TEMPLATE,
                    "workerTemplate": SERVER_POD_TEMPLATE,
                },
            },
        ),
        build_object(
            "workload.codeflare.dev/v1beta2",
            "AppWrapper",
            "wrapper",
            {"components": [{"template": build_job("in", {}, namespace="default")}]},
        ),
    ]
    scenario = """
      Scenario: Kinds
        When the manifest "mine.yaml" is submitted
        Then "group" runs
        And "db" runs
        And "set" runs
        And "wrapper" runs
        And the head of "ray" runs in one node
        And the launcher of "mpi" runs in one node
        And the leaders of "lws" are given the flavor "any"
        And "lws" runs
        And "cpus" uses 18 CPUs
        When "set" finishes
        And "group" is deleted
        And "ray" is deleted
        Then "cpus" uses 9 CPUs
    """
    result = run_twin_scenarios(tmp_path, objects, scenario)
    assert result.outcomes == {"Kinds": "passed"}, result.output


def test_diff_reports_evictions_removals_and_rejections_in_markdown(tmp_path):
    twin_directory = ROOT / "features/twin"
    drained_queue = (
        (twin_directory / "changes/more-quota.yaml").read_text().replace("spec:", "spec:\n  stopPolicy: HoldAndDrain")
    )
    write_file(tmp_path / "new/queue.yaml", drained_queue)
    shutil.copy(twin_directory / "changes/other-topology.yaml", tmp_path / "new")
    shutil.copy(twin_directory / "jobs/notebook.yaml", tmp_path / "new")
    shutil.copy(twin_directory / "jobs/pretrain.yaml", tmp_path / "new/<b>|.yaml")
    process = run_rackproof("diff", twin_directory / "snapshot", "new", "--markdown", "--exit-code", cwd=tmp_path)
    assert process.returncode == 1, process.stderr
    for expected_text in (
        "**The outcome changes for 1 of 2 jobs.**",
        r"| pretrain (new/\<b\>\|.yaml) | runs on h100 | waits because its queue does not exist |",
        'The cluster refuses ResourceFlavor "h100"',
        "The change evicts running work:\n- vision/job-finetune",
        '- LocalQueue "training" in llm',
    ):
        assert expected_text in process.stdout, process.stdout + process.stderr


def test_diff_reports_reduced_deployment_admission(tmp_path):
    for name, cpus in {"old": 2, "new": 1}.items():
        write_file(tmp_path / f"{name}.yaml", QUEUE_MANIFEST.replace("nominalQuota: 99", f"nominalQuota: {cpus}"))
    labels = {"app": "chat"}
    spec = {
        "replicas": 3,
        "selector": {"matchLabels": labels},
        "template": {**SERVER_POD_TEMPLATE, "metadata": {"labels": labels}},
    }
    write_file(tmp_path / "chat.yaml", yaml.dump(build_object("apps/v1", "Deployment", "chat", spec)))
    nodes = ROOT / "features/twin/nodes.yaml"
    process = run_rackproof("diff", "old.yaml", "new.yaml", "--jobs", "chat.yaml", "--nodes", nodes, cwd=tmp_path)
    assert "old: is admitted for only 2 pods on any, because the quota is used up" in process.stdout, process.stderr
    assert "new: is admitted for only 1 pod on any, because the quota is used up" in process.stdout
