"""Build the objects of small clusters, and run real Jobs on them."""

from contextlib import contextmanager

import yaml
from own_cluster import start_cluster_with_steps

from rackproof.files.documents import read_file
from rackproof.files.snapshot import take_snapshot
from rackproof.files.snapshot_directory import write_snapshot
from rackproof.scenario.judge import judge_of
from rackproof.twin import manifests
from rackproof.twin.applier import load_objects
from rackproof.twin.user_nodes import load_nodes

GPU, RACK, BLOCK, HOSTNAME = "nvidia.com/gpu", "example.com/rack", "example.com/block", "kubernetes.io/hostname"
RECLAIM = {"reclaimWithinCohort": "Any"}


def build_object(kind, name, spec, **metadata):
    return {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def build_node(name, rack, gpu_count=8, model="h100", **spec):
    labels = {HOSTNAME: name, "model": model, BLOCK: "b1"} | ({RACK: rack} if rack else {})
    allocatable = {"cpu": "96", "memory": "1Ti", GPU: str(gpu_count), "pods": "110"}
    metadata = {"name": name, "labels": labels}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": metadata,
        "spec": spec,
        "status": {"allocatable": allocatable},
    }


def build_flavor(name="h100", is_topology_aware=True, **spec):
    topology = build_object("Topology", "racks", {"levels": [{"nodeLabel": key} for key in (BLOCK, RACK, HOSTNAME)]})
    spec = {"nodeLabels": {"model": name}} | ({"topologyName": "racks"} if is_topology_aware else {}) | spec
    return [topology, build_object("ResourceFlavor", name, spec)]


def build_resource_groups(quotas, **limits):
    """`quotas` is the number of GPUs in h100, or maps flavors to that."""
    flavors = [
        {"name": flavor, "resources": [{"name": GPU, "nominalQuota": quota, **limits}]}
        for flavor, quota in (quotas if isinstance(quotas, dict) else {"h100": quotas}).items()
    ]
    return [{"coveredResources": [GPU], "flavors": flavors}]


def build_queue(name, quotas, limits=None, **spec):
    selector = {"matchLabels": {"kubernetes.io/metadata.name": name}}
    spec = {"namespaceSelector": selector, "resourceGroups": build_resource_groups(quotas, **limits or {})} | spec
    return [
        build_object("ClusterQueue", name, spec),
        build_object("LocalQueue", name, {"clusterQueue": name}, namespace=name),
    ]


def build_job(name, queue, pod_count, gpu_count=1, level=None, **pod_spec):
    container = {"name": "main", "image": "example.com/trainer", "resources": {"limits": {GPU: gpu_count}}}
    template = {
        "metadata": {"annotations": {"kueue.x-k8s.io/podset-required-topology": level} if level else {}},
        "spec": {"restartPolicy": "Never", "containers": [container], **pod_spec},
    }
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "namespace": queue, "labels": {"kueue.x-k8s.io/queue-name": queue}},
        "spec": {"parallelism": pod_count, "completions": pod_count, "template": template},
    }


def write_objects(path, *object_lists):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump_all([api_object for objects in object_lists for api_object in objects]))
    return path


def read_job(directory, job):
    return read_file(write_objects(directory / f"{job['metadata']['name']}.yaml", [job]))


def submit_job(story, job):
    work = manifests.register_work(story, read_job(story.folder / "jobs", job))
    manifests.submit_work(work)
    return work


@contextmanager
def start_cluster(directory, nodes, *object_lists):
    """Write the cluster to `directory`/cluster, and start it."""
    write_objects(directory / "cluster/nodes.yaml", nodes)
    write_objects(directory / "cluster/queues.yaml", *object_lists)
    steps = (load_nodes, "cluster/nodes.yaml"), (load_objects, "cluster/queues.yaml")
    with start_cluster_with_steps(directory, *steps) as story:
        yield story


def save_snapshot(story, name="snapshot"):
    judge_of(story).wait_until_stable()
    write_snapshot(take_snapshot(story.stage.api, "production", with_work=True), story.folder / name)
    return story.folder / name
