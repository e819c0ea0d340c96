"""The rank scenario as a baseline of direct API calls and watches, with only the standard library.

Usage: floor.py KUBECONFIG BLOCKS RACKS NODES PODS [dra]

With `dra`, each GPU is a device that a pod claims, and the queue has no topology.
"""

import json
import os
import ssl
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPSConnection
from typing import Any

KUEUE_API_PATH = "/apis/kueue.x-k8s.io/v1beta2"
GPU, OWNER_LABEL = "nvidia.com/gpu", "benchmark.test/owner"
LEVELS = ["benchmark.test/block", "benchmark.test/rack", "kubernetes.io/hostname"]
DRA_API_PATH, DEVICE_CLASS = "/apis/resource.k8s.io/v1", "gpu.nvidia.com"

Object = dict[str, Any]


class ApiClient:
    def __init__(self, kubeconfig: str) -> None:
        with open(kubeconfig) as file:  # noqa: PTH123
            config = json.load(file)
        cluster = config["clusters"][0]["cluster"]
        self._address = cluster["server"].removeprefix("https://")
        self._tls = ssl.create_default_context(cafile=cluster["certificate-authority"])
        token = config["users"][0]["user"]["token"]
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._thread_local = threading.local()

    def send_request(self, method: str, path: str, body: Object | None = None) -> None:
        if not hasattr(self._thread_local, "connection"):
            self._thread_local.connection = HTTPSConnection(self._address, context=self._tls)
        self._thread_local.connection.request(method, path, body and json.dumps(body).encode(), self._headers)
        response = self._thread_local.connection.getresponse()
        response_body = response.read()
        if response.status >= 300:
            raise SystemExit(response_body.decode())

    def watch(self, path: str, selector: str = "") -> Iterator[Object]:
        """Yield the current state of each object at `path`, and then each change."""
        version = "0"
        while True:
            connection = HTTPSConnection(self._address, context=self._tls)
            query = f"watch=true&resourceVersion={version}&labelSelector={selector}"
            connection.request("GET", f"{path}?{query}", headers=self._headers)
            for line in connection.getresponse():
                api_object = json.loads(line)["object"]
                version = api_object["metadata"]["resourceVersion"]
                yield api_object


def build_nodes(name: str, block_count: int, racks_per_block: int, nodes_per_rack: int) -> list[Object]:
    allocatable = {"cpu": "8", "memory": "32Gi", "pods": "110", GPU: "1"}
    status = {"capacity": allocatable, "allocatable": allocatable, "conditions": [{"type": "Ready", "status": "True"}]}
    node_objects = []
    for index in range(block_count * racks_per_block * nodes_per_rack):
        domain_names = [
            f"{name}-{domain_index:05}"
            for domain_index in (index // nodes_per_rack // racks_per_block, index // nodes_per_rack, index)
        ]
        labels = {OWNER_LABEL: name, **dict(zip(LEVELS, domain_names, strict=True))}
        node_objects.append(
            {
                "apiVersion": "v1",
                "kind": "Node",
                "metadata": {"name": domain_names[2], "labels": labels},
                "status": status,
            }
        )
    return node_objects


def build_queue_objects(name: str, gpu_count: int) -> dict[str, Object]:
    """Build the Kueue objects of one queue, keyed by resource plural."""
    flavor = {"name": name, "resources": [{"name": GPU, "nominalQuota": gpu_count}]}
    specs = {
        ("topologies", "Topology"): {"levels": [{"nodeLabel": level} for level in LEVELS]},
        ("resourceflavors", "ResourceFlavor"): {"nodeLabels": {OWNER_LABEL: name}, "topologyName": name},
        ("clusterqueues", "ClusterQueue"): {
            "namespaceSelector": {},
            "resourceGroups": [{"coveredResources": [GPU], "flavors": [flavor]}],
        },
        ("localqueues", "LocalQueue"): {"clusterQueue": name},
    }
    common_fields = {
        "apiVersion": KUEUE_API_PATH.removeprefix("/apis/"),
        "metadata": {"name": name, "labels": {OWNER_LABEL: name}},
    }
    return {plural: {**common_fields, "kind": kind, "spec": spec} for (plural, kind), spec in specs.items()}


def build_job(name: str, pod_count: int) -> Object:
    container = {"name": "main", "image": "none", "resources": {"requests": {GPU: "1"}, "limits": {GPU: "1"}}}
    template = {
        "metadata": {"annotations": {"kueue.x-k8s.io/podset-required-topology": LEVELS[0]}},
        "spec": {"restartPolicy": "Never", "containers": [container]},
    }
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "bert", "labels": {"kueue.x-k8s.io/queue-name": name}},
        "spec": {"completionMode": "Indexed", "completions": pod_count, "parallelism": pod_count, "template": template},
    }


def build_slice(node: Object) -> Object:
    name = node["metadata"]["name"]
    pool = {"name": name, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": DEVICE_CLASS, "nodeName": name, "pool": pool, "devices": [{"name": "gpu-0"}]}
    return {"metadata": {"name": name, "labels": {OWNER_LABEL: node["metadata"]["labels"][OWNER_LABEL]}}, "spec": spec}


def convert_to_devices(node_objects: list[Object], queue_objects: dict[str, Object], job: Object) -> None:
    """Remove the GPU resource and the topology, in place. The lab must already have the DeviceClass."""
    for node in node_objects:
        node["status"]["allocatable"].pop(GPU, None)
    del queue_objects["topologies"], queue_objects["resourceflavors"]["spec"]["topologyName"]
    template = job["spec"]["template"]
    del template["metadata"]
    template["spec"]["containers"][0]["resources"] = {"claims": [{"name": "gpu"}]}
    template["spec"]["resourceClaims"] = [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]


def main(
    kubeconfig: str, block_count: int, racks_per_block: int, nodes_per_rack: int, pod_count: int, uses_devices: bool
) -> None:
    client, name = ApiClient(kubeconfig), f"floor-{os.urandom(4).hex()}"
    node_objects, queue_objects = (
        build_nodes(name, block_count, racks_per_block, nodes_per_rack),
        build_queue_objects(name, pod_count),
    )
    namespace_path, job = f"namespaces/{name}", build_job(name, pod_count)
    if uses_devices:
        convert_to_devices(node_objects, queue_objects, job)
    slice_path = f"{DRA_API_PATH}/resourceslices"
    paths = {
        plural: f"{KUEUE_API_PATH}/{namespace_path}/{plural}"
        if plural == "localqueues"
        else f"{KUEUE_API_PATH}/{plural}"
        for plural in queue_objects
    }

    client.send_request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
    with ThreadPoolExecutor(8 if len(node_objects) > 8 else 1) as pool:
        list(pool.map(lambda node: client.send_request("POST", "/api/v1/nodes", node), node_objects))
        if uses_devices:
            list(pool.map(lambda node: client.send_request("POST", slice_path, build_slice(node)), node_objects))
            claim_spec = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": DEVICE_CLASS}}]}}
            template = {"metadata": {"name": "gpu"}, "spec": {"spec": claim_spec}}
            client.send_request("POST", f"{DRA_API_PATH}/{namespace_path}/resourceclaimtemplates", template)
    for plural, api_object in queue_objects.items():
        client.send_request("POST", paths[plural], api_object)
    next(
        cluster_queue
        for cluster_queue in client.watch(paths["clusterqueues"], f"{OWNER_LABEL}={name}")
        if "Ready" in str(cluster_queue.get("status"))
    )
    client.send_request("POST", f"/apis/batch/v1/{namespace_path}/jobs", job)

    node_by_rank = {}
    for pod in client.watch(f"/api/v1/{namespace_path}/pods"):
        if pod["status"]["phase"] == "Running":
            node_by_rank[int(pod["metadata"]["labels"]["batch.kubernetes.io/job-completion-index"])] = pod["spec"][
                "nodeName"
            ]
            if len(node_by_rank) == pod_count:
                break
    if uses_devices:
        if len(set(node_by_rank.values())) != pod_count:
            raise SystemExit(f"Two ranks share a node, which has one GPU: {node_by_rank}")
    elif node_by_rank != {rank: node_objects[rank]["metadata"]["name"] for rank in range(pod_count)}:
        raise SystemExit(f"The ranks are out of order: {node_by_rank}")

    client = ApiClient(kubeconfig)  # The server may have closed the idle connection.
    client.send_request("DELETE", f"/apis/batch/v1/{namespace_path}/jobs?propagationPolicy=Background")
    client.send_request("DELETE", f"/api/v1/{namespace_path}/pods?gracePeriodSeconds=0")
    client.send_request("DELETE", f"{KUEUE_API_PATH}/{namespace_path}/workloads")
    for path in [*reversed(paths.values()), *([slice_path] if uses_devices else []), "/api/v1/nodes"]:
        client.send_request("DELETE", f"{path}?labelSelector={OWNER_LABEL}={name}")
    client.send_request("DELETE", f"/api/v1/{namespace_path}")


if __name__ == "__main__":
    blocks, racks, nodes, pods = map(int, sys.argv[2:6])
    main(sys.argv[1], blocks, racks, nodes, pods, uses_devices=sys.argv[6:] == ["dra"])
