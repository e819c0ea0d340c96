"""`rackproof explain` on the snapshot of a lab in which real Jobs wait."""

import json

import pytest
from harness import run_feature, run_rackproof
from small_clusters import (
    GPU,
    HOSTNAME,
    RACK,
    RECLAIM,
    build_flavor,
    build_job,
    build_node,
    build_queue,
    save_snapshot,
    start_cluster,
    submit_job,
    write_objects,
)

from rackproof.kube.objects import get_name
from rackproof.schedulers.kueue.workloads import list_workloads

pytestmark = pytest.mark.extra

TAINT = {"key": "reserved", "value": "demo", "effect": "NoSchedule"}
NODES = [
    *(build_node(name, "ra") for name in ("a1", "a2")),
    build_node("b1", "rb"),
    build_node("b2", "rb", unschedulable=True),
    build_node("c1", "rc"),
    build_node("c2", "rc", taints=[TAINT]),
    build_node("stray", None),
    *(build_node(name, "rl", model="l4") for name in ("l1", "l2")),
    *(build_node(name, "rt", model="t4") for name in ("t1", "t2")),
]
QUEUES = [
    *build_flavor(),
    *build_flavor("l4", is_topology_aware=False),
    *build_flavor("t4"),
    *build_queue("research", 64),
    *build_queue("plain", {"l4": 64}),
    *build_queue("strict", {"t4": 12}, queueingStrategy="StrictFIFO"),
    *build_queue("held", {"t4": 1}, stopPolicy="Hold"),
]
JOBS = [
    build_job("tenant", "research", 1, 4, nodeSelector={HOSTNAME: "a1"}),
    build_job("wide", "research", 2, 8, RACK),
    build_job("crowd", "plain", 3, 8),
    build_job("first", "strict", 1, 8),
    build_job("second", "strict", 1, 6),
    build_job("third", "strict", 1, 1),
    build_job("paused", "held", 1, 1),
]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Return the snapshot's directory, and the name in it of each job."""
    directory = tmp_path_factory.mktemp("explain")
    with start_cluster(directory, NODES, QUEUES) as story:
        works = [submit_job(story, job) for job in JOBS]
        names = {work.name: f"{work.namespace}/{get_name(list_workloads(work)[0])}" for work in works}
        return save_snapshot(story), names


@pytest.fixture(scope="module")
def explanations(cluster):
    completed = run_rackproof("explain", cluster[0], "--json")
    assert completed.returncode == 0, completed.stderr
    by_name = {entry["job"]: entry for entry in json.loads(completed.stdout)["jobs"]}
    return {name: by_name[full_name] for name, full_name in cluster[1].items() if full_name in by_name}


def list_changes(explanation):
    return [fix["changes"] for fix in explanation["fixes"]]


def test_only_waiting_jobs_are_explained(explanations):
    assert set(explanations) == {"wide", "crowd", "second", "third", "paused"}


def test_each_excluded_node_has_its_cause(explanations):
    assert "2 pods of 8 GPUs in one rack, and the best rack has room for 1" in explanations["wide"]["sentence"]
    assert {group["cause"]: group["nodes"] for group in explanations["wide"]["excluded_nodes"]} == {
        "flavor": ["l1", "l2", "t1", "t2"],
        "topology label": ["stray"],
        "taint": ["c2"],
        "cordon": ["b2"],
        "full": ["a1"],
    }


def test_fragmented_job_has_one_fix_of_each_type_but_quota(cluster, explanations):
    assert list_changes(explanations["wide"]) == [
        {"ended_jobs": [cluster[1]["tenant"]]},
        {"required_level": "example.com/block"},
        {"tolerations": ["reserved=demo:NoSchedule"]},
        {"restored_nodes": ["b2"]},
        {"added_nodes": {"a1": 1}},
    ]


def test_admitted_job_whose_pods_find_no_node_needs_a_node(explanations):
    assert "its pods find no node" in explanations["crowd"]["sentence"]
    assert "Insufficient nvidia.com/gpu" in explanations["crowd"]["message"]
    assert list_changes(explanations["crowd"]) == [{"added_nodes": {"l1": 1}}]


def test_head_of_strict_queue_needs_exactly_the_missing_quota(cluster, explanations):
    assert 'the quota is used up: "strict" lacks 2 GPUs in t4' in explanations["second"]["sentence"]
    assert list_changes(explanations["second"]) == [
        {"quotas": [{"queue": "strict", "flavor": "t4", "resource": GPU, "nominal_quota": "14"}]},
        {"ended_jobs": [cluster[1]["first"]]},
    ]


def test_fix_for_job_behind_strict_head_covers_that_head(cluster, explanations):
    third, second_name = explanations["third"], cluster[1]["second"]
    assert f'"{second_name}" is ahead of it' in third["sentence"]
    assert third["fixes"][0]["changes"]["quotas"][0]["nominal_quota"] == "15"
    assert third["fixes"][0]["earlier_jobs"] == [second_name]
    assert {"withdrawn_jobs": [second_name]} in list_changes(third)


def test_held_queue_is_reopened(explanations):
    assert "its queue is closed" in explanations["paused"]["sentence"]
    assert list_changes(explanations["paused"])[0]["reopened_queue"] == "held"


def test_manifests_are_tried_alone_and_no_fix_is_invented(cluster, tmp_path):
    unqueued_job = build_job("loose", "default", 1, 8, nodeSelector={"model": "l4"})
    del unqueued_job["metadata"]["labels"]
    jobs = [build_job("small", "research", 1, 8), build_job("giant", "research", 1, 9), unqueued_job]
    completed = run_rackproof("explain", cluster[0], write_objects(tmp_path / "jobs.yaml", jobs), cwd=tmp_path)
    assert completed.returncode == 0, completed.stderr
    small, _, rest = completed.stdout.partition('"giant (jobs.yaml)" waits because there is no room for it')
    giant, _, loose = rest.partition('"loose (jobs.yaml)" waits because its pods find no node')
    assert small.strip() == '"small (jobs.yaml)" starts on h100.'
    assert "Each is too small for one pod" in giant
    assert giant.strip().endswith("No change was found that starts it.")
    assert "Add 2 nodes like l1. 1 other job would start first: plain/job-crowd" in loose


def test_resource_quota_counts_the_pods_that_would_be_created(tmp_path):
    def build_namespaced_object(kind, namespace, spec):
        return {"apiVersion": "v1", "kind": kind, "metadata": {"name": "limits", "namespace": namespace}, "spec": spec}

    hard_limits = {
        "limited": {"limits.cpu": "8"},
        "defaulted": {"requests.cpu": "8"},
        "unqueued": {f"requests.{GPU}": "2"},
        "partial": {f"requests.{GPU}": "8"},
    }
    jobs = {name: build_job(name, name, 12 if name == "partial" else 4) for name in hard_limits}
    resources = {"requests": {"cpu": 1}, "limits": {"cpu": 4}}
    jobs["limited"]["spec"]["template"]["spec"]["containers"][0]["resources"] = resources
    jobs["partial"]["metadata"]["annotations"] = {"kueue.x-k8s.io/job-min-parallelism": "4"}
    del jobs["unqueued"]["metadata"]["labels"]
    quotas = [{"name": GPU, "nominalQuota": 8}, {"name": "cpu", "nominalQuota": 64}]
    groups = [{"coveredResources": [GPU, "cpu"], "flavors": [{"name": "h100", "resources": quotas}]}]
    path = write_objects(
        tmp_path / "cluster.yaml",
        NODES[:2],
        build_flavor(),
        *(build_queue(name, 8, resourceGroups=groups) for name in jobs),
        [build_namespaced_object("ResourceQuota", name, {"hard": hard}) for name, hard in hard_limits.items()],
        [build_namespaced_object("LimitRange", "defaulted", {"limits": [{"type": "Container", "max": {"cpu": "4"}}]})],
        jobs.values(),
    )
    completed = run_rackproof("explain", path, cwd=tmp_path)
    assert completed.returncode == 0, completed.stderr
    for name, remainder in (("limited", "8 CPUs more in limits"), ("defaulted", "8 CPUs"), ("unqueued", "2 GPUs")):
        assert f'waits because a ResourceQuota of the namespace "{name}" allows only {remainder}' in completed.stdout
    assert '"partial (cluster.yaml)" starts on h100.' in completed.stdout


def test_job_assigned_to_a_flavor_without_nodes_is_fixed_with_quota_in_the_first_flavor(tmp_path):
    flavors = [*build_flavor(is_topology_aware=False), *build_flavor("elastic", is_topology_aware=False)]
    queue, job = build_queue("research", {"h100": 9, "elastic": 100}), build_job("ten", "research", 10)
    completed = run_rackproof("explain", write_objects(tmp_path / "all.yaml", NODES[:2], flavors, queue, [job]))
    assert completed.returncode == 0, completed.stderr
    assert "no node in elastic: it needs 10 pods of 1 GPU, and the nodes have room for none." in completed.stdout
    assert 'Raise the quota of "research" by 1 GPU in h100, to 10.' in completed.stdout


def test_quota_fix_counts_on_reclaiming_lent_quota(tmp_path):
    queues = [
        entry for name in ("owner", "guest") for entry in build_queue(name, 8, cohortName="all", preemption=RECLAIM)
    ]
    with start_cluster(tmp_path, NODES[:2], build_flavor(), queues) as story:
        submit_job(story, build_job("borrower", "guest", 2, 8))
        submit_job(story, build_job("large", "owner", 10))
        snapshot = save_snapshot(story)
    completed = run_rackproof("explain", snapshot, "large", "--markdown")
    assert completed.returncode == 0, completed.stderr
    assert (
        '- Raise the quota of "owner" by 2 GPUs in h100, to 10. It would preempt guest/job-borrower-'
        in completed.stdout
    )


def test_scenario_replays_pending_work_in_its_order(cluster, tmp_path):
    (tmp_path / "features").mkdir()
    (tmp_path / "features/snapshot").symlink_to(cluster[0])
    feature = """
        Feature: Pending work
          Background:
            Given the snapshot in "snapshot"
            When "plain/crowd" is deleted
          Scenario: Freed room
            Then "{wide}" waits because there is no room for it
            When "{tenant}" is deleted
            Then "{wide}" runs on the nodes "a1" and "a2"
            And "{wide}" was never evicted
          Scenario: Order
            Then "{second}" waits because the quota is used up
            And "{third}" runs
    """
    run = run_feature(tmp_path, feature.format_map(cluster[1]))
    assert run.outcomes == {"Freed room": "passed", "Order": "failed"}, run.output
    assert run.list_step_statuses("Order") == ["passed", "passed", "passed", "failed"]
