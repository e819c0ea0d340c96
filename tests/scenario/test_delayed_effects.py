"""Assertions on users' files wait for preemptions, timers and concurrent admission, or are unsupported."""

import shutil

import pytest
import yaml
from harness import ROOT, create_project, run_behave, write_file

pytestmark = pytest.mark.extra

KUEUE = "kueue.x-k8s.io"
GPU = "nvidia.com/gpu"


def build_object(api_version, kind, name, labels=None, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "labels": labels or {}}, **fields}


def build_pod_spec(gpu_count=1, **fields):
    return {"containers": [{"name": "main", "image": "x", "resources": {"limits": {GPU: gpu_count}}}], **fields}


def build_job(name, labels=None, pod_fields=None, **fields):
    template = {"spec": build_pod_spec(restartPolicy="Never", **(pod_fields or {}))}
    labels = {f"{KUEUE}/queue-name": "training", **(labels or {})}
    return build_object("batch/v1", "Job", name, labels, spec={"template": template, **fields})


def build_configuration(**wait_for_pods_ready):
    return {"apiVersion": f"config.{KUEUE}/v1beta2", "kind": "Configuration", "waitForPodsReady": wait_for_pods_ready}


def build_concurrent_queue():
    flavors = [{"name": name, "resources": [{"name": GPU, "nominalQuota": 1}]} for name in ("reserved", "spot")]
    spec = {
        "namespaceSelector": {},
        "concurrentAdmissionPolicy": {"migration": {"mode": "TryPreferredFlavors"}},
        "resourceGroups": [{"coveredResources": [GPU], "flavors": flavors}],
    }
    return [
        *(build_object(f"{KUEUE}/v1beta2", "ResourceFlavor", flavor["name"]) for flavor in flavors),
        build_object(f"{KUEUE}/v1beta2", "ClusterQueue", "pool", spec=spec),
        build_object(f"{KUEUE}/v1beta2", "LocalQueue", "pool", spec={"clusterQueue": "pool"}),
    ]


FILES = {
    "class": [build_object("scheduling.k8s.io/v1", "PriorityClass", "urgent", value=1000)],
    "urgent": [build_object("v1", "Pod", "urgent", spec=build_pod_spec(2, priorityClassName="urgent"))],
    "brief": [
        build_job(
            "brief", pod_fields={"tolerations": [{"operator": "Exists", "tolerationSeconds": 8, "effect": "NoExecute"}]}
        )
    ],
    "wide": [build_job("wide", parallelism=3)],
    "wider": [build_job("wider", parallelism=6)],
    "tolerant": [
        build_job(
            "tolerant",
            pod_fields={
                "tolerations": [
                    {"key": "repair", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 150}
                ]
            },
        )
    ],
    "fragile": [build_job("fragile", backoffLimit=0)],
    "limited": [build_job("limited", {f"{KUEUE}/max-exec-time-seconds": "8"})],
    "short": [build_configuration(timeout="8s", requeuingStrategy={"backoffBaseSeconds": 40})],
    "blocking": [build_configuration(timeout="10m", blockAdmission=True)],
    "concurrent": build_concurrent_queue(),
}
SINGLE_NODE_STEPS = """
Given 1 block of 1 rack of 1 node, each with 2 GPUs
And a queue "training" with a quota of 4 GPUs
"""
UNSCHEDULABLE_JOB_STEPS = (
    SINGLE_NODE_STEPS + 'When the job "stuck" is submitted to "training" with 3 pods of 1 GPU each\n'
)
DEFAULTS = 'Given the Kueue objects in "class.yaml"'
SHORT_TIMEOUT = 'Given the Kueue configuration in "short.yaml"'
PREEMPTED = f"""{DEFAULTS}{SINGLE_NODE_STEPS}
And the job "bert" is running in "training" with 1 pod of 1 GPU each
When the manifest "urgent.yaml" is submitted
"""
CONCURRENT = """
Given Kueue has the feature "ConcurrentAdmission" turned on
And 1 block of 1 rack of 1 node, each with 4 GPUs
And the Kueue objects in "concurrent.yaml"
And the job "first" is running in "pool" with 1 pod of 1 GPU each
And the job "second" is running in "pool" with 1 pod of 1 GPU each
"""
SPARE_NODE = """
Given 1 block of 1 rack of 2 nodes, each with 8 GPUs
And a queue "training" with a quota of 8 GPUs
And the node "node-2" is cordoned
When the manifest "{name}.yaml" is submitted
Then "{name}" runs
When the node "node-2" is uncordoned
And the node "node-1" is lost
"""
SNAPSHOT = 'Given the snapshot in "snapshot"\n'
CASES = {
    "preempted pod does not run": (PREEMPTED + 'Then "bert" runs', "failed", "has 0 of its 1 pod running"),
    "preemption is an eviction": (PREEMPTED + 'Then "bert" was never evicted', "failed", "was preempted"),
    "short timeout evicts": (
        SHORT_TIMEOUT + UNSCHEDULABLE_JOB_STEPS + 'Then "stuck" was never evicted',
        "failed",
        "PodsReady timeout",
    ),
    "short timeout frees quota": (
        SHORT_TIMEOUT
        + UNSCHEDULABLE_JOB_STEPS
        + """And the job "next" is submitted to "training" with 2 pods of 1 GPU each
        Then "next" waits because the quota is used up""",
        "failed",
        '"next" runs',
    ),
    "requeue backoff outlasts the wait timeout": (
        SHORT_TIMEOUT
        + UNSCHEDULABLE_JOB_STEPS
        + """Then "stuck" is evicted
        When these nodes join:
          | node  | has    |
          | spare | 2 GPUs |
        Then "stuck" runs""",
        "passed",
        "",
    ),
    "default timeout is too long": (
        DEFAULTS + UNSCHEDULABLE_JOB_STEPS + 'Then "stuck" was never evicted',
        "unsupported",
        'waitForPodsReady.timeout will evict "stuck"',
    ),
    "default timeout does not excuse work that cannot run": (
        DEFAULTS + UNSCHEDULABLE_JOB_STEPS + 'Then "stuck" runs',
        "failed",
        "has 2 of its 3 pods running",
    ),
    "default timeout does not bear on a quota that is too small": (
        DEFAULTS
        + UNSCHEDULABLE_JOB_STEPS
        + """And the job "huge" is submitted to "training" with 5 pods of 1 GPU each
        Then "huge" waits because the quota is too small""",
        "passed",
        "",
    ),
    "blocked admission is unsupported": (
        'Given the Kueue configuration in "blocking.yaml"'
        + UNSCHEDULABLE_JOB_STEPS
        + """And the job "next" is submitted to "training" with 1 pod of 1 CPU each
        Then "next" runs""",
        "unsupported",
        "waitForPodsReady.timeout",
    ),
    "toleration runs out": (
        SINGLE_NODE_STEPS
        + """When the manifest "brief.yaml" is submitted
        Then "brief" runs
        When the node "node-1" is cordoned
        And the node "node-1" is tainted "repair=true:NoExecute"
        Then "brief" was never evicted""",
        "failed",
        "was removed by a taint",
    ),
    "default toleration of an unready node is too long": (
        SINGLE_NODE_STEPS
        + """And the job "bert" is running in "training" with 1 pod of 1 GPU each
        When the node "node-1" stops being ready
        Then "bert" was never evicted""",
        "unsupported",
        "tolerationSeconds for node.kubernetes.io/not-ready",
    ),
    "long toleration": (
        SINGLE_NODE_STEPS
        + """When the manifest "tolerant.yaml" is submitted
        Then "tolerant" runs
        When the node "node-1" is tainted "repair=true:NoExecute"
        Then "tolerant" runs""",
        "unsupported",
        "tolerationSeconds for repair",
    ),
    "replacement after the backoff of a job is no eviction": (
        SPARE_NODE.format(name="wide") + 'Then "wide" was never evicted',
        "passed",
        "",
    ),
    "backoff after many lost pods is too long": (
        SPARE_NODE.format(name="wider") + 'Then "wider" is evicted',
        "unsupported",
        "Job controller's backoff",
    ),
    "one drain of a deployment is one eviction": (
        f"""{DEFAULTS}{SINGLE_NODE_STEPS}
        And the deployment "web" is running in "training" with:
          | setting        | value    |
          | pods           | 12       |
          | each pod needs | 100m CPU |
        When the queue "training" is drained
        Then "web" is evicted
        When the node "node-1" is labeled "model=h100"
        Then "web" is evicted""",
        "failed",
        "no further eviction",
    ),
    "execution time of other work frees quota": (
        """Given 1 block of 1 rack of 1 node, each with 2 GPUs
        And a queue "training" with a quota of 1 GPU
        When the manifest "limited.yaml" is submitted
        And the job "next" is submitted to "training" with 1 pod of 1 GPU each
        Then "next" runs""",
        "passed",
        "",
    ),
    "execution time runs out": (
        SINGLE_NODE_STEPS
        + 'When the manifest "limited.yaml" is submitted\nThen "limited" runs\nAnd "limited" was never evicted',
        "failed",
        "maximum execution time",
    ),
    "failed job has not finished": (
        SINGLE_NODE_STEPS
        + """When the manifest "fragile.yaml" is submitted
        Then "fragile" runs
        When the node "node-1" is lost
        Then "fragile" has finished""",
        "failed",
        '"fragile" has failed',
    ),
    "variants are one piece of work": (
        CONCURRENT
        + """When the job "third" is submitted to "pool" with 1 pod of 1 GPU each
        Then "third" waits because the quota is used up
        And "pool" uses 2 GPUs
        And no running work is evicted""",
        "passed",
        "",
    ),
    "migration between variants is an eviction": (
        CONCURRENT
        + """When "first" is deleted
        Then no running work is evicted""",
        "failed",
        "was evicted",
    ),
    "snapshot work survives the default timeout": (SNAPSHOT + "Then no running work is evicted", "passed", ""),
    "pending work of the source could take freed quota": (
        """Given the snapshot in "busy"
        When the job "probe" is submitted to "vision/training" with 1 pod of 1 GPU each
        And the node "gpu-b2" is cordoned
        Then "probe" is admitted""",
        "unsupported",
        "omits 3 pending Workloads",
    ),
    "snapshot work is removed by a taint": (
        SNAPSHOT + 'When the node "gpu-a1" is tainted "repair=true:NoExecute"\nThen no running work is evicted',
        "failed",
        '"vision/job-finetune-2a9aa" was evicted',
    ),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("project")
    scenarios = "".join(f"Scenario: {name}\n{steps}\n" for name, (steps, _, _) in CASES.items())
    feature_file = create_project(directory, f"Feature: Delayed effects\n{scenarios}")
    for name, objects in FILES.items():
        write_file(feature_file.parent / f"{name}.yaml", yaml.dump_all(objects))
    shutil.copytree(ROOT / "features/twin/snapshot", feature_file.parent / "snapshot")
    header_file = shutil.copytree(ROOT / "features/twin/snapshot", feature_file.parent / "busy") / "snapshot.yaml"
    header_file.write_text(header_file.read_text().replace("format: 1", "format: 2\npendingWorkloads: 3"))
    return run_behave(directory / "reports", feature_file, cwd=directory)


@pytest.mark.parametrize("name", CASES)
def test_last_step_has_expected_outcome(run, name):
    _, outcome, message = CASES[name]
    assert run.outcomes.get(name) == outcome, run.get_message(name) if run.outcomes else run.output
    assert message in run.get_message(name)
    assert set(run.list_step_statuses(name)[:-1]) == {"passed"}
