"""`rackproof capacity`, and the capacity that `rackproof diff` leads with."""

import json

import pytest
from harness import run_feature, run_rackproof
from small_clusters import (
    GPU,
    HOSTNAME,
    RECLAIM,
    build_flavor,
    build_job,
    build_node,
    build_object,
    build_queue,
    build_resource_groups,
    save_snapshot,
    start_cluster,
    submit_job,
    write_objects,
)

pytestmark = pytest.mark.extra


def build_model(model, node_count, is_topology_aware=True):
    nodes = [build_node(f"{model}-{index}", f"{model}-rack-{index // 2}", model=model) for index in range(node_count)]
    return [*nodes, *build_flavor(model, is_topology_aware)]


def build_resource_quota(namespace, hard):
    return build_object("ResourceQuota", "limits", {"hard": hard}, namespace=namespace) | {"apiVersion": "v1"}


def build_second_queue(namespace, quotas, **spec):
    """Build a further ClusterQueue, with a LocalQueue in `namespace`."""
    cluster_queue, local_queue = build_queue(f"{namespace}-2", quotas, namespaceSelector={}, **spec)
    local_queue["metadata"]["namespace"] = namespace
    return [cluster_queue, local_queue]


def run_json(*arguments, cwd):
    completed = run_rackproof(*arguments, "--json", cwd=cwd)
    assert completed.returncode == 0, completed.stderr
    return json.loads(completed.stdout)


# Each flavor is one independent case. The value is what is guaranteed and what is reachable.
EXPECTED_AMOUNTS = {
    "reclaimer": (16, 26),
    "lender": (0, 26),
    "limited": (6, 12),
    "overbooked": (8, 16),
    "rival": (0, 8),
    "blind": (0, 16),
    "blind-rival": (0, 16),
    "shadowed": (2, 8),
    "capped": (3, 3),
    "closed": (0, 0),
    "nephew": (12, 16),
    "outside-borrower-rival": (0, 8),
    "shared-resource-quota": (2, 6),
    "sufficient-resource-quota": (4, 8),
    "pod-count-quota": (5, 5),
    "shared-pod-count-quota": (0, 8),
}
OBJECTS = [
    *build_model("a", 4),
    *build_queue("reclaimer", {"a": 16}, cohortName="a", preemption=RECLAIM),
    *build_queue("lender", {"a": 8}, cohortName="a", preemption={"reclaimWithinCohort": "LowerPriority"}),
    *build_queue("limited", {"a": 8}, {"lendingLimit": 2, "borrowingLimit": 4}, cohortName="a"),
    *build_model("b", 2),
    *build_queue("overbooked", {"b": 12}, cohortName="b", preemption=RECLAIM),
    *build_queue("rival", {"b": 8}, {"borrowingLimit": 0}, cohortName="b"),
    *build_model("c", 2, is_topology_aware=False),
    *build_queue("blind", {"c": 12}, cohortName="c", preemption=RECLAIM),
    *build_queue("blind-rival", {"c": 8}, cohortName="c", preemption=RECLAIM),
    *build_model("d", 1),
    build_object("ResourceFlavor", "d-again", {"nodeLabels": {"model": "d"}}),
    *build_queue("shadowed", {"d": 8}),
    *build_queue("shadow", {"d-again": 6}),
    *build_model("e", 1),
    *build_queue("capped", {"e": 8}),
    *build_queue("closed", {"e": 8}, stopPolicy="Hold"),
    build_resource_quota("capped", {f"requests.{GPU}": "3"}),
    *build_model("f", 2),
    build_object("Cohort", "family", {"parentName": "f", "resourceGroups": build_resource_groups({"f": 8})}),
    *build_queue("nephew", {"f": 4}, cohortName="family", preemption=RECLAIM),
    *build_queue("stranger", {"f": 4}, cohortName="f"),
    *build_model("g", 2),
    build_object("Cohort", "outside", {"resourceGroups": build_resource_groups({"g": 16})}),
    *build_queue("inside-borrower", {"g": 0}, cohortName="g"),
    *build_queue("outside-borrower", {"g": 0}, cohortName="outside"),
    *build_queue("outside-borrower-rival", {"g": 8}, cohortName="g", preemption=RECLAIM),
    *build_model("h", 2),
    *build_queue("shared-resource-quota", {"h": 8}),
    *build_second_queue("shared-resource-quota", {"h": 4}),
    build_resource_quota("shared-resource-quota", {f"requests.{GPU}": "6"}),
    *build_model("i", 1),
    *build_queue("sufficient-resource-quota", {"i": 4}, cohortName="i", preemption=RECLAIM),
    *build_second_queue("sufficient-resource-quota", {"i": 4}, cohortName="i"),
    build_resource_quota("sufficient-resource-quota", {f"requests.{GPU}": "8"}),
    *build_model("j", 1),
    *build_queue("pod-count-quota", {"j": 8}),
    build_resource_quota("pod-count-quota", {"pods": "5"}),
    *build_model("k", 2),
    *build_queue("shared-pod-count-quota", {"k": 8}),
    *build_second_queue("shared-pod-count-quota", {"k": 1}),
    build_resource_quota("shared-pod-count-quota", {"pods": "50"}),
]


@pytest.fixture(scope="module")
def idle_report(tmp_path_factory):
    directory = tmp_path_factory.mktemp("capacity")
    return run_json("capacity", write_objects(directory / "cluster.yaml", OBJECTS), cwd=directory)


@pytest.fixture
def capacities(idle_report):
    return {entry["queue"]: entry for entry in idle_report["queues"]}


@pytest.mark.parametrize("queue", EXPECTED_AMOUNTS)
def test_guaranteed_and_reachable_amounts(capacities, queue):
    assert (capacities[queue]["guaranteed"], capacities[queue]["reachable"]) == EXPECTED_AMOUNTS[queue]


def test_notes_name_the_limit(capacities):
    assert "reclaimWithinCohort is LowerPriority" in capacities["lender"]["notes"][0]
    assert "ResourceQuota" in capacities["capped"]["notes"][0]
    assert "stopped" in capacities["closed"]["notes"][0]


def test_gpus_reachable_with_the_quota_of_another_flavor_are_not_without_quota(idle_report):
    amounts = {entry["flavor"]: entry["without_quota"] for entry in idle_report["flavors"]}
    assert (amounts["d-again"], amounts["e"]) == (0, 5)


def test_guarantees_of_flavors_on_the_same_nodes_hold_at_the_same_time(tmp_path):
    write_objects(tmp_path / "features/nodes.yaml", [build_node(f"{model}-0", "r1", 16, model) for model in "ab"])
    write_objects(
        tmp_path / "features/queues.yaml",
        [
            build_object("ResourceFlavor", f"{model}{index}", {"nodeLabels": {"model": model}})
            for model in "ab"
            for index in (1, 2)
        ],
        build_queue("within-nodes", {"a1": 4, "a2": 4}, cohortName="a", preemption=RECLAIM),
        build_queue("borrower", {"a1": 4, "a2": 4}, cohortName="a"),
        build_queue("overbooked", {"b1": 8, "b2": 8}),
        build_queue("rival", {"b1": 8}),
    )
    feature = """
        Feature: Overlapping flavors
          Scenario: Guarantees
            Given the nodes in "nodes.yaml"
            And the Kueue objects in "queues.yaml"
            Then "within-nodes" is guaranteed 8 GPUs
            And "overbooked" is guaranteed 9 GPUs
        """
    run = run_feature(tmp_path, feature)
    assert run.list_step_statuses("Guarantees") == ["passed", "passed", "passed", "failed"], run.output
    assert "only 8 GPUs started" in run.get_message("Guarantees")


def test_busy_cluster_reports_preemption_and_stranded_gpus(tmp_path):
    nodes = [build_node(f"n{index}", f"r{index // 2}", unschedulable=index == 4) for index in range(5)]
    nodes.append(build_node("other", "r9", 4, model="unknown"))
    queues = [
        *build_queue("owner", 12, cohortName="all", preemption=RECLAIM),
        *build_queue("guest", 8, cohortName="all"),
    ]
    with start_cluster(tmp_path, nodes, build_flavor(), queues) as story:
        for name, node in (("one", "n0"), ("two", "n2")):
            submit_job(story, build_job(name, "guest", 1, 7, nodeSelector={HOSTNAME: node}))
        snapshot = save_snapshot(story)
    report = run_json("capacity", snapshot, cwd=tmp_path)
    guest, owner = report["queues"]
    assert (guest["now"], guest["largest_jobs"]) == (6, {"node": 6, "rack": 6, "block": 6})
    assert (owner["now"], owner["largest_jobs"]) == (12, {"node": 8, "rack": 12, "block": 12})
    assert owner["notes"] == ["Starting that much now preempts 1 job of guest."]
    assert report["flavors"] == [
        {"flavor": "h100", "total": 40, "unusable": 8, "free": 18, "fragmented": 2, "without_quota": 12}
    ]
    assert report["outside_flavors"] == 4


def test_other_resource_is_measured_in_pods_that_nodes_have_slots_for(tmp_path):
    node, (queue, local_queue) = build_node("big", "r1"), build_queue("batch", 0)
    node["status"]["allocatable"] |= {"cpu": "224", GPU: "0"}
    queue["spec"]["resourceGroups"] = [
        {
            "coveredResources": ["cpu"],
            "flavors": [{"name": "h100", "resources": [{"name": "cpu", "nominalQuota": 200}]}],
        }
    ]
    path = write_objects(tmp_path / "cluster.yaml", [node, queue, local_queue], build_flavor())
    report = run_json("capacity", path, cwd=tmp_path)
    assert (report["resource"], report["queues"][0]["guaranteed"]) == ("cpu", 200)


def test_diff_leads_with_capacity_and_preemptions_without_any_job(tmp_path):
    def write_side(name, research_quota, serving_preemption):
        research = build_queue("research", research_quota, cohortName="all", preemption=RECLAIM)
        serving = build_queue("serving", 32 - research_quota, cohortName="all", preemption=serving_preemption)
        return write_objects(tmp_path / f"{name}.yaml", build_model("h100", 4), research, serving)

    old, new = write_side("old", 24, {}), write_side("new", 0, RECLAIM | {"withinClusterQueue": "LowerPriority"})
    completed = run_rackproof("diff", old, new, "--exit-code", cwd=tmp_path)
    assert completed.returncode == 1, completed.stderr
    assert completed.stdout.splitlines()[:9] == [
        "GPUs by queue:",
        "  Queue     Flavor  Guaranteed  Can reach",
        "  research  h100    24 -> 0     32",
        "  serving   h100    0 -> 32     32",
        "",
        "Under contention:",
        "  serving can now preempt research in h100 for 32 GPUs (it could not)",
        "  research can no longer preempt serving in h100 (it could for 24 GPUs)",
        "  serving can now preempt its own work in h100 for 32 GPUs, with work of a higher priority (it could not)",
    ]
