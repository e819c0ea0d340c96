"""An assertion that needs the job behind a snapshot's work is unsupported, and never passes on stale state."""

import shutil

import pytest
import yaml
from harness import ROOT, create_project, run_feature
from small_clusters import (
    HOSTNAME,
    build_flavor,
    build_job,
    build_node,
    build_queue,
    save_snapshot,
    start_cluster,
    submit_job,
)

from rackproof.kube.resources import POD_DISRUPTION_BUDGET
from rackproof.matchers.placement import running
from rackproof.runner.feature_files import parse_file
from rackproof.runner.planning import plan_scenario
from rackproof.runner.project import load_steps
from rackproof.scenario.verdicts import assert_becomes
from rackproof.targets.profile import load_profile

WORK = '"vision/job-finetune-2a9aa"'
DRAIN_STEP = 'When the queue "research" is drained\n'
TAINT_STEP = 'When the node "gpu-a1" is tainted "broken=yes:NoExecute"\n'
# Each case has a snapshot, the steps after loading it, the expected outcome and a part of the expected message.
PLANNING_CASES = {
    "ranks": ("plain", f"Then the ranks of {WORK} follow the topology", "unsupported", "ranks"),
    "misspelled name": ("plain", 'Then "vision/job-finetune" runs', "broken", WORK),
    "start order": ("plain", f'Then {WORK} starts before "shop/db"', "unsupported", "when its work started"),
    "resize": ("plain", 'When "shop/db" is resized to 2 CPUs', "unsupported", "limits"),
    "workers of two pod sets": ("roles", f"Then the workers of {WORK} run across 2 nodes", "unsupported", "role"),
    "head of two pod sets": ("roles", f"Then the head of {WORK} runs in one node", "unsupported", "role"),
    "approved check": ("check", f'When the check "budget" approves {WORK}', "unsupported", "its pods"),
}
LAB_CASES = {
    "state after an eviction": (
        "plain",
        f"{DRAIN_STEP}Then {WORK} is evicted\nAnd no running work is evicted\n"
        f"And {WORK} waits because its queue is closed",
        "unsupported",
        "whether it runs again",
    ),
    "state after a lost pod": ("plain", f"{TAINT_STEP}Then {WORK} runs", "unsupported", "whether it runs again"),
    "invariant after a lost pod": (
        "no topology",
        'When the node "gpu-a1" is lost\nThen all admitted work runs whole',
        "unsupported",
        "lost a pod",
    ),
    "usage after a drain": (
        "plain",
        f'Then "research" uses 8 GPUs\n{DRAIN_STEP}Then "research" uses 8 GPUs',
        "failed",
        "",
    ),
    "usage after a requeue": (
        "plain",
        f'{DRAIN_STEP}Then {WORK} is evicted\nWhen the queue "research" is reopened\nThen "research" holds no quota',
        "unsupported",
        "requeued",
    ),
    "usage with omitted pending work": (
        "busy",
        f'When {WORK} is deleted\nThen "research" holds no quota',
        "unsupported",
        "omits 3 pending Workloads",
    ),
    "asserted loss is ignored": (
        "plain",
        'When the node "gpu-b1" is tainted "broken=yes:NoExecute"\nThen "shop/db" is evicted\n'
        "And no running work is evicted",
        "passed",
        "",
    ),
}
UNQUEUED_WORK = {
    "apiVersion": "rackproof.test/v1",
    "kind": "RunningWork",
    "metadata": {"name": "db", "namespace": "shop"},
    "pods": [{"nodeName": "gpu-b1", "requests": {"cpu": "1"}}],
}
CHECK = {
    "apiVersion": "kueue.x-k8s.io/v1beta2",
    "kind": "AdmissionCheck",
    "metadata": {"name": "budget"},
    "spec": {"controllerName": "example.com/budget"},
}


def write_snapshot(parent_directory, variant):
    """Write a copy of the example snapshot, with an unqueued pod and the edits of `variant`."""
    directory = shutil.copytree(ROOT / "features/twin/snapshot", parent_directory / variant)
    files = {path: list(yaml.safe_load_all(path.read_text())) for path in directory.iterdir()}
    [header], [work], queues = (files[directory / f"{name}.yaml"] for name in ("snapshot", "work", "queues"))
    files[directory / "work.yaml"].append(UNQUEUED_WORK)
    pod_sets = work["workload"]["spec"]["podSets"]
    assignments = work["workload"]["status"]["admission"]["podSetAssignments"]
    match variant:
        case "busy":
            header["pendingWorkloads"] = 3
        case "check":
            queues.append(CHECK)
        case "roles":
            pod_sets[:] = [pod_sets[0] | {"name": name, "count": 1} for name in ("head", "workers")]
            assignments[:] = [{"name": name, "count": 1} for name in ("head", "workers")]
        case "no topology":
            del pod_sets[0]["topologyRequest"], assignments[0]["topologyAssignment"], queues[1]["spec"]["topologyName"]
    for path, documents in files.items():
        path.write_text(yaml.safe_dump_all(documents))


def build_feature(directory, cases):
    for variant in {variant for variant, *_ in cases.values()}:
        write_snapshot(directory / "features", variant)
    scenarios = (f'Scenario: {name}\nGiven the snapshot in "{case[0]}"\n{case[1]}\n' for name, case in cases.items())
    return "Feature: Mine\n" + "".join(scenarios)


@pytest.mark.parametrize("name", PLANNING_CASES)
def test_planning_outcome(name, tmp_path):
    _, _, expected_outcome, expected_message = case = PLANNING_CASES[name]
    load_steps(tmp_path)
    feature = parse_file(str(create_project(tmp_path, build_feature(tmp_path, {name: case}))))
    result = plan_scenario(feature.scenarios[0], load_profile("local", tmp_path, {})).result
    assert result and result.outcome == expected_outcome, result
    assert expected_message in result.message


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("snapshot_work")
    return run_feature(directory, build_feature(directory, LAB_CASES))


@pytest.mark.extra
@pytest.mark.parametrize("name", LAB_CASES)
def test_lab_outcome(run, name):
    _, _, expected_outcome, expected_message = LAB_CASES[name]
    assert run.outcomes[name] == expected_outcome, run.get_message(name)
    assert expected_message in run.get_message(name)
    assert set(run.list_step_statuses(name)[:-1]) == {"passed"}


@pytest.mark.extra
def test_drain_is_unsupported_where_the_source_had_a_disruption_budget(tmp_path):
    selector = {"matchLabels": {"job-name": "guarded"}}
    with start_cluster(
        tmp_path, [build_node(name, "r1") for name in ("n1", "n2")], build_flavor(), build_queue("q", 16)
    ) as story:
        for name, node in (("guarded", "n1"), ("plain", "n2")):
            work = submit_job(story, build_job(name, "q", 1, nodeSelector={HOSTNAME: node}))
            assert_becomes(work, running())
        story.stage.api.create(
            POD_DISRUPTION_BUDGET,
            {"metadata": {"name": "keep"}, "spec": {"minAvailable": 1, "selector": selector}},
            "q",
        )
        save_snapshot(story)
    feature = """
        Feature: Drains
          Scenario: Budget
            Given the snapshot in "../snapshot"
            When the node "n2" is drained
            And the node "n1" is drained
            Then every queue is open
    """
    run = run_feature(tmp_path, feature)
    assert run.outcomes == {"Budget": "unsupported"}, run.output
    assert 'The PodDisruptionBudget "keep" covers "q/job-guarded-' in run.get_message("Budget")
