"""A snapshot of a cluster whose GPUs are claimed as devices, and the commands that read it."""

import json
import shutil

import pytest
from harness import run_feature, run_rackproof
from small_clusters import (
    GPU,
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

DRIVER = "gpu.example.com"


def build_dra_object(kind, name, spec, **metadata):
    return {"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def build_slice(node_name, models):
    devices = [{"name": f"gpu-{index}", "attributes": {"model": {"string": name}}} for index, name in enumerate(models)]
    pool = {"name": node_name, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": DRIVER, "nodeName": node_name, "pool": pool, "devices": devices}
    return build_dra_object("ResourceSlice", node_name, spec)


def build_template(name, namespace, count, model):
    selector = {"cel": {"expression": f"device.attributes['{DRIVER}'].model == '{model}'"}}
    request = {"name": "gpu", "exactly": {"deviceClassName": DRIVER, "count": count, "selectors": [selector]}}
    config = {"opaque": {"driver": DRIVER, "parameters": {"licenseKey": "private-value"}}}
    spec = {"spec": {"devices": {"requests": [request], "config": [config]}}}
    return build_dra_object("ResourceClaimTemplate", name, spec, namespace=namespace)


def build_claiming_job(name, queue, pod_count, template):
    container = {"name": "main", "image": "example.com/trainer", "resources": {"claims": [{"name": "gpus"}]}}
    references = [{"name": "gpus", "resourceClaimTemplateName": template}]
    return build_job(name, queue, pod_count, containers=[container], resourceClaims=references)


NODES = [build_node(name, "r1", gpu_count=0) for name in ("mixed", "old")]
DEVICES = [
    {
        "apiVersion": "config.kueue.x-k8s.io/v1beta2",
        "kind": "Configuration",
        "resources": {"deviceClassMappings": [{"name": GPU, "deviceClassNames": [DRIVER]}]},
    },
    build_dra_object("DeviceClass", DRIVER, {"selectors": [{"cel": {"expression": f"device.driver == '{DRIVER}'"}}]}),
    build_slice("mixed", ["h100", "h100", "a100", "a100"]),
    build_slice("old", ["a100"] * 3),
    build_template("two-h100", "research", 2, "h100"),
    build_template("three-a100", "research", 3, "a100"),
    build_template("two-a100", "small", 2, "a100"),
]
QUEUES = [*build_flavor(is_topology_aware=False), *build_queue("research", 16), *build_queue("small", 1)]
JOBS = [
    build_claiming_job("tenant", "research", 1, "two-h100"),
    build_claiming_job("crowd", "research", 2, "three-a100"),
    build_claiming_job("queued", "small", 1, "two-a100"),
]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Return the snapshot's directory, and the name in it of each job. Two a100 GPUs of "mixed" are free."""
    directory = tmp_path_factory.mktemp("devices")
    with start_cluster(directory, NODES, DEVICES, QUEUES) as story:
        works = [submit_job(story, job) for job in JOBS]
        names = {work.name: f"{work.namespace}/{get_name(list_workloads(work)[0])}" for work in works}
        return save_snapshot(story), names


def run_json(*arguments):
    completed = run_rackproof(*arguments, "--json")
    assert completed.stdout, completed.stderr
    return json.loads(completed.stdout)


def test_snapshot_omits_opaque_configuration(cluster):
    assert "private-value" not in "".join(file.read_text() for file in cluster[0].iterdir())


def test_running_work_holds_its_devices_until_it_ends(cluster, tmp_path):
    snapshot, names = cluster
    job = write_objects(tmp_path / "next.yaml", [build_claiming_job("next", "research", 1, "two-h100")])
    queue = write_objects(tmp_path / "small.yaml", build_queue("small", 2))
    completed = run_feature(
        tmp_path,
        f"""
        Feature: Devices in a snapshot
          Scenario: Running and pending work
            Given the snapshot in "{snapshot}"
            When "{names["crowd"]}" is deleted
            And the manifest "{job}" is submitted
            Then "next" waits for a device
            When "{names["tenant"]}" is deleted
            Then "next" runs on the node "mixed"
            When the Kueue objects in "{queue}" are applied
            Then "{names["queued"]}" gets only devices with "model=a100"
            And no device is allocated twice
        """,
    )
    assert "Outcomes: 1 passed" in completed.output, completed.output


def test_capacity_counts_devices(cluster):
    report = run_json("capacity", cluster[0])
    assert report["resource"] == GPU
    assert {entry["queue"]: (entry["reachable"], entry["now"]) for entry in report["queues"]} == {
        "research": (7, 2),
        "small": (1, 1),
    }
    assert [(entry["total"], entry["free"]) for entry in report["flavors"]] == [(7, 2)]


def test_explain_finds_changes_that_free_devices(cluster):
    snapshot, names = cluster
    explanations = {entry["job"]: entry for entry in run_json("explain", snapshot)["jobs"]}
    assert 'raise the quota of "small" by 1 gpu' in explanations[names["queued"]]["fixes"][0]["description"].lower()
    assert "1 pod of 3 GPUs" in explanations[names["crowd"]]["sentence"]


def test_explain_loads_template_of_manifest(cluster, tmp_path):
    objects = [build_template("own", "research", 1, "h100"), build_claiming_job("fast", "research", 1, "own")]
    [explanation] = run_json("explain", cluster[0], write_objects(tmp_path / "fast.yaml", objects))["jobs"]
    changes = [fix["changes"] for fix in explanation["fixes"]]
    assert explanation["is_waiting"]
    assert {"added_nodes": {"mixed": 1}} in changes, explanation


def test_diff_counts_removed_devices(cluster, tmp_path):
    old = cluster[0].parent / "cluster"
    new = shutil.copytree(old, tmp_path / "new")
    write_objects(
        new / "queues.yaml", [entry for entry in DEVICES if entry != build_slice("old", ["a100"] * 3)], QUEUES
    )
    changes = run_json("diff", old, new)["capacity"]["queues"]
    assert {entry["queue"]: entry["reachable"] for entry in changes}["research"] == [7, 4]
