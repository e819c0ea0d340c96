"""The phrases about a single pod, and the invariants, also apply to work from a manifest."""

import pytest
from harness import ROOT, run_feature, write_file

FEATURE = """
    Feature: Mine
      Scenario: Resize
        Given 1 block of 1 rack of 1 node, each with 4 CPUs
        When the manifest "pod.yaml" is submitted
        And the manifest "pod.yaml" is submitted as "second"
        Then "second" waits for room
        When the node "node-1" is labeled "unrelated=yes"
        Then "second" waits for room
        When "db" is resized to 1 CPU
        Then "db" has 1 CPU and was not restarted
        And "second" runs
        And "second" waits for room
"""
POD = """
    apiVersion: v1
    kind: Pod
    metadata: {name: db, namespace: shop}
    spec:
      containers: [{name: main, image: example.com/db, resources: {requests: {cpu: 3}}}]
"""


def test_manifest_pod_waits_for_room_until_another_shrinks(tmp_path):
    write_file(tmp_path / "features/pod.yaml", POD)
    run = run_feature(tmp_path, FEATURE)
    assert run.list_step_statuses("Resize") == ["passed"] * 9 + ["failed"], run.output


PREEMPTOR = """
    apiVersion: scheduling.k8s.io/v1
    kind: PriorityClass
    metadata: {name: urgent}
    value: 1000
    ---
    apiVersion: v1
    kind: Pod
    metadata: {name: urgent}
    spec:
      priorityClassName: urgent
      containers: [{name: main, image: example.com/db, resources: {requests: {cpu: 3}}}]
"""
BURSTABLE_POD = POD.replace("{cpu: 3}", "{cpu: 1, memory: 1Gi}, limits: {cpu: 4, memory: 1Gi}")
JOB = (ROOT / "features/twin/jobs/pretrain.yaml").read_text()
AFFINITY = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": {}}]}}
FILES = {
    "pod.yaml": POD,
    "preemptor.yaml": PREEMPTOR,
    "burstable.yaml": BURSTABLE_POD,
    "unqueued.yaml": JOB.replace("kueue.x-k8s.io/queue-name", "queue"),
    "affinity.yaml": JOB.replace("restartPolicy: Never", f"restartPolicy: Never\n      affinity: {AFFINITY}"),
}
FILES_FEATURE = f"""
    Feature: Mine
      Scenario: Preemptor
        Given 1 block of 1 rack of 1 node, each with 4 CPUs
        When the manifest "pod.yaml" is submitted
        Then "db" runs
        When the manifest "preemptor.yaml" is submitted
        Then "urgent" waits for room
      Scenario: Limit above the request
        Given 1 block of 1 rack of 1 node, each with 4 CPUs
        When the manifest "burstable.yaml" is submitted
        And "db" is resized to 2 CPUs
        Then the resize of "db" is refused because it would change the pod's quality of service
      Scenario: Required domain of unqueued work
        Given the snapshot in "{ROOT}/features/twin/snapshot"
        And racks are labeled "example.com/rack"
        When these nodes join:
          | node  | rack   | has    |
          | gpu-c | rack-c | 4 GPUs |
        And the node "gpu-b2" is cordoned
        And the manifest "unqueued.yaml" is submitted
        Then "pretrain" runs across 2 racks
        And all running work keeps to its required domains
      Scenario: Pending work with an affinity
        Given the snapshot in "{ROOT}/features/twin/snapshot"
        When the queue "research" is put on hold
        And the manifest "affinity.yaml" is submitted
        Then no work waits that plainly fits
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("manifests")
    for name, text in FILES.items():
        write_file(directory / "features" / name, text)
    return run_feature(directory, FILES_FEATURE)


@pytest.mark.extra
@pytest.mark.parametrize(
    ("name", "expected_outcome"),
    [
        ("Preemptor", "failed"),
        ("Limit above the request", "failed"),
        ("Required domain of unqueued work", "failed"),
        ("Pending work with an affinity", "unsupported"),
    ],
)
def test_untrue_or_unknown_last_step_does_not_pass(run, name, expected_outcome):
    assert run.outcomes[name] == expected_outcome, run.get_message(name)
    *earlier_statuses, last_status = run.list_step_statuses(name)
    assert set(earlier_statuses) == {"passed"} and last_status != "passed", run.get_message(name)
