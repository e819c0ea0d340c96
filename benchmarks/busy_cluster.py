"""Write the files of a cluster with one cohort and racks of eight nodes."""

import random
from collections import Counter
from pathlib import Path

import yaml

from rackproof.files.contents import PENDING_WORK, RUNNING_WORK, SNAPSHOT_FORMAT
from rackproof.files.snapshot import Snapshot
from rackproof.files.snapshot_directory import write_snapshot
from rackproof.kube.objects import HOSTNAME_LABEL
from rackproof.kube.resources import Object
from rackproof.schedulers.kueue.api import API_VERSION

GPU, BLOCK_KEY, RACK_KEY = "nvidia.com/gpu", "cloud.provider.com/topology-block", "cloud.provider.com/topology-rack"
GPUS_PER_NODE, NODES_PER_RACK, NODES_PER_BLOCK = 8, 8, 32
QUEUE_TIME = "2027-01-01T00:00:00Z"
BUSY_FRACTION = 0.85


def write_busy_cluster(directory: Path, node_count: int, queue_count: int, seed: int = 1) -> None:
    """Write a snapshot. The first queues borrow, and each has a pending job that no rack or no quota has room for."""
    generator, queues = random.Random(seed), [f"team-{index + 1}" for index in range(queue_count)]
    quota = node_count * GPUS_PER_NODE // queue_count
    running_work, usage, node_index = [], Counter[str](), 0
    while node_index < node_count:
        pod_count = min(generator.choice((1, 1, 2, 4)), NODES_PER_RACK - node_index % NODES_PER_RACK)
        nodes = [f"gpu-{index}" for index in range(node_index, min(node_count, node_index + pod_count))]
        node_index += pod_count
        if generator.random() < BUSY_FRACTION or not (node_index - pod_count) % NODES_PER_RACK:
            queue = queues[0] if generator.random() < 1 / queue_count else min(queues, key=usage.__getitem__)
            gpu_count = generator.choice((4, 8, 8, 8))
            usage[queue] += gpu_count * len(nodes)
            running_work.append(_build_running_work(f"job-run-{node_index}", queue, nodes, gpu_count))
    pending_work = [
        _build_work(PENDING_WORK, "job-big-00000", queue, NODES_PER_RACK, GPUS_PER_NODE) | {"queuedAt": QUEUE_TIME}
        for queue in queues
    ]
    header = {"apiVersion": "rackproof.test/v1", "kind": "Snapshot", "format": SNAPSHOT_FORMAT, "admissionPlugins": []}
    files = {
        "snapshot.yaml": [header],
        "nodes.yaml": list(map(_build_node, range(node_count))),
        "queues.yaml": _build_queues(dict.fromkeys(queues, quota)),
        "work.yaml": [*running_work, *pending_work],
    }
    write_snapshot(Snapshot(files), directory)


def write_change(directory: Path, node_count: int, job_count: int, seed: int = 1) -> tuple[Path, Path, Path]:
    """Write an idle cluster, a change that halves one queue's quota, and sample jobs. Return their paths."""
    generator, queues = random.Random(seed), [f"team-{index + 1}" for index in range(5)]
    quota = node_count * GPUS_PER_NODE // len(queues)
    jobs = [
        _build_job(f"job-{index}", generator.choice(queues), generator.choice((1, 2, 4, 8, 16)))
        for index in range(job_count)
    ]
    files = {"jobs.yaml": jobs}
    for side, first_quota in (("old", quota), ("new", quota // 2)):
        quotas = dict.fromkeys(queues, quota) | {queues[0]: first_quota}
        files[f"{side}/nodes.yaml"] = list(map(_build_node, range(node_count)))
        files[f"{side}/queues.yaml"] = _build_queues(quotas)
    for name, documents in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(yaml.safe_dump_all(documents))
    return directory / "old", directory / "new", directory / "jobs.yaml"


def _build_job(name: str, queue: str, pod_count: int) -> Object:
    container = {"name": "main", "image": "none", "resources": {"limits": {GPU: GPUS_PER_NODE}}}
    template = {
        "metadata": {"annotations": {"kueue.x-k8s.io/podset-required-topology": RACK_KEY}},
        "spec": {"restartPolicy": "Never", "containers": [container]},
    }
    metadata = {"name": name, "namespace": queue, "labels": {"kueue.x-k8s.io/queue-name": queue}}
    spec = {"completions": pod_count, "parallelism": pod_count, "template": template}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}


def _build_queues(quotas: dict[str, int]) -> list[Object]:
    levels = [{"nodeLabel": key} for key in (BLOCK_KEY, RACK_KEY, HOSTNAME_LABEL)]
    return [
        _build_object("Topology", "racks", {"levels": levels}),
        _build_object("ResourceFlavor", "h100", {"nodeLabels": {"model": "h100"}, "topologyName": "racks"}),
        *(api_object for queue, quota in quotas.items() for api_object in _build_queue(queue, quota)),
    ]


def _build_object(kind: str, name: str, spec: Object, **metadata: str) -> Object:
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def _build_node(index: int) -> Object:
    labels = {BLOCK_KEY: f"block-{index // NODES_PER_BLOCK}", RACK_KEY: f"rack-{index // NODES_PER_RACK}"}
    metadata = {"name": f"gpu-{index}", "labels": labels | {HOSTNAME_LABEL: f"gpu-{index}", "model": "h100"}}
    allocatable = {"cpu": "96", "memory": "1Ti", GPU: str(GPUS_PER_NODE), "pods": "110"}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"allocatable": allocatable}}


def _build_queue(name: str, quota: int) -> list[Object]:
    flavor = {"name": "h100", "resources": [{"name": GPU, "nominalQuota": quota}]}
    spec = {
        "cohortName": "all",
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
        "preemption": {"reclaimWithinCohort": "Any"},
        "resourceGroups": [{"coveredResources": [GPU], "flavors": [flavor]}],
    }
    local_queue = _build_object("LocalQueue", name, {"clusterQueue": name}, namespace=name)
    return [_build_object("ClusterQueue", name, spec), local_queue]


def _build_work(kind: str, name: str, queue: str, pod_count: int, gpu_count: int) -> Object:
    container = {"name": "main", "resources": {"limits": {GPU: str(gpu_count)}}}
    pod_set = {"name": "main", "count": pod_count, "template": {"spec": {"containers": [container]}}}
    spec = {"queueName": queue, "priority": 0, "podSets": [pod_set | {"topologyRequest": {"required": RACK_KEY}}]}
    fields = {"apiVersion": "rackproof.test/v1", "kind": kind, "metadata": {"name": name, "namespace": queue}}
    return fields | {"workload": {"apiVersion": API_VERSION, "spec": spec}}


def _build_running_work(name: str, queue: str, nodes: list[str], gpu_count: int) -> Object:
    work = _build_work(RUNNING_WORK, name, queue, len(nodes), gpu_count)
    hosts = {
        "domainCount": len(nodes),
        "podCounts": {"universal": 1},
        "valuesPerLevel": [{"individual": {"roots": nodes}}],
    }
    assignment = {
        "name": "main",
        "count": len(nodes),
        "flavors": {GPU: "h100"},
        "resourceUsage": {GPU: str(gpu_count * len(nodes))},
        "topologyAssignment": {"levels": [HOSTNAME_LABEL], "slices": [hosts]},
    }
    conditions = [
        {"type": name, "status": "True", "reason": name, "message": "", "lastTransitionTime": QUEUE_TIME}
        for name in ("QuotaReserved", "Admitted")
    ]
    admission = {"clusterQueue": queue, "podSetAssignments": [assignment]}
    work["workload"]["status"] = {"admission": admission, "conditions": conditions}
    annotations = {"kueue.x-k8s.io/podset-required-topology": RACK_KEY}
    pods = [{"nodeName": node, "requests": {GPU: str(gpu_count)}, "annotations": annotations} for node in nodes]
    return work | {"pods": pods}
