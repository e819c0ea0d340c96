"""A lab that simulates an existing shared cluster, with another tenant's nodes, queues and running Job."""

import json
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import yaml
from harness import ROOT, run_rackproof, write_file
from unreliable_proxy import FaultInjectionProxy

from rackproof.kube.api import Api
from rackproof.kube.journal import Journal
from rackproof.kube.objects import HOSTNAME_LABEL, get_name, is_condition_true
from rackproof.kube.resources import JOB, LEASE, NAMESPACE, NODE, POD, Resource
from rackproof.schedulers.kueue import api as kueue
from rackproof.targets.real.node_provider import PRIORITY_CLASS

SERVICE_ACCOUNT = Resource("v1", "ServiceAccount", "serviceaccounts")
BLOCK_LABEL, RACK_LABEL = "cloud.google.com/gce-topology-block", "cloud.google.com/gce-topology-subblock"
GPU, PRODUCT_LABEL = "nvidia.com/gpu", "nvidia.com/gpu.product"
RESERVED_TAINT = {"key": "example.com/reserved", "value": "yes", "effect": "NoSchedule"}
QUEUE_KINDS = (kueue.CLUSTER_QUEUE, kueue.LOCAL_QUEUE, kueue.FLAVOR, kueue.TOPOLOGY, kueue.PRIORITY_CLASS)
TRACKED_RESOURCES = (NODE, NAMESPACE, POD, JOB, LEASE, PRIORITY_CLASS, kueue.WORKLOAD, kueue.COHORT, *QUEUE_KINDS)

PROFILE = f"""
target: existing
cloud: gke
labels:
  model:
    label: {PRODUCT_LABEL}
    values: {{a100: NVIDIA-A100, h100: NVIDIA-H100}}
tolerations:
  - key: {RESERVED_TAINT["key"]}
namespace_labels: {{pod-security.kubernetes.io/enforce: restricted}}
scenarios_at_once: 8
calls_per_second: 300
patience: 30
"""

# An exec credential plugin. Its first call returns an invalid token with no expiration timestamp.
EXEC_PLUGIN_SOURCE = """
import json, pathlib, sys
first = pathlib.Path(sys.argv[1]).with_suffix(".given")
token = pathlib.Path(sys.argv[1]).read_text() if first.exists() else "run-out"
first.touch()
kind = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential"}
print(json.dumps({**kind, "status": {"token": token}}))
"""


class ForeignCluster:
    tracked_resources = TRACKED_RESOURCES

    def __init__(self, directory, kubeconfig):
        self.directory, self.admin_kubeconfig = directory, kubeconfig
        self.api = Api(kubeconfig)
        self._add_nodes()
        self._add_tenant_job()
        self.add_user("runner", "rbac.yaml", "rbac-change-nodes.yaml")
        self.add_user("least", "rbac.yaml")
        self.add_user("nobody")

    def add_user(self, name, *role_files):
        """Create the ServiceAccount `name`, bound only to the roles in `role_files` under clusters/parts."""
        self.api.create(SERVICE_ACCOUNT, {"metadata": {"name": name}}, "default")
        for role_file in role_files:
            for body in yaml.safe_load_all((ROOT / "clusters/parts" / role_file).read_text()):
                body["metadata"]["name"] += f"-{name}"
                if "subjects" in body:
                    body["roleRef"]["name"] += f"-{name}"
                    body["subjects"] = [{"kind": "ServiceAccount", "name": name, "namespace": "default"}]
                namespace = body["metadata"].get("namespace")
                resource = Resource(body["apiVersion"], body["kind"], f"{body['kind'].lower()}s", bool(namespace))
                self.api.create(resource, body, namespace)
        token_request = self.api.request_json(
            "POST", SERVICE_ACCOUNT.build_path("default", name, "token"), {"spec": {"expirationSeconds": 7200}}
        )
        (self.directory / f"{name}.token").write_text(token_request["status"]["token"])

    @contextmanager
    def start_proxy(self, **options):
        port = urlsplit(self.api.host).port
        with closing(FaultInjectionProxy(port, self.admin_kubeconfig.with_name("ca.crt"), **options)) as proxy:
            yield proxy

    def build_environment(self, directory, proxy, user="runner", plugin=False):
        """Build environment variables whose kubeconfig has the current context `theirs`, routed through `proxy`."""
        token_file = write_file(directory / "token", (self.directory / f"{user}.token").read_text())
        plugin_command = {
            "command": sys.executable,
            "args": ["-S", str(write_file(directory / "plugin.py", EXEC_PLUGIN_SOURCE)), str(token_file)],
        }
        exec_user = {
            "exec": {"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never", **plugin_command}
        }
        config = {
            "clusters": [{"name": "theirs", "cluster": {"server": proxy.url}}],
            "users": [{"name": user, "user": exec_user if plugin else {"tokenFile": str(token_file)}}],
            "contexts": [{"name": "theirs", "context": {"cluster": "theirs", "user": user}}],
            "current-context": "theirs",
        }
        return {
            "KUBECONFIG": str(write_file(directory / "kubeconfig", json.dumps(config))),
            "RACKPROOF_CACHE": str(directory / "cache"),
        }

    def capture_state(self):
        """Capture every object that a run could leak or modify. A recreated node compares equal to the original."""
        return {
            (resource.kind, api_object["metadata"].get("namespace"), get_name(api_object)): _extract_compared_fields(
                resource, api_object
            )
            for resource in self.tracked_resources
            for api_object in self.api.items(resource)
            if api_object["metadata"].get("namespace") != "kube-system"
        }

    def wait_until(self, resource, predicate):
        with closing(Journal(self.api, timeout_seconds=120)) as journal:
            journal.start_watch(resource)
            journal.wait_until(f"the expected {resource.plural}", lambda: predicate(journal.list_objects(resource)))

    def _add_nodes(self):
        # Node names sort in reverse rack order, and rack names repeat in each block.
        for index in range(8):
            topology_labels = {BLOCK_LABEL: f"b{index // 4}", RACK_LABEL: f"s{index // 2 % 2}"}
            self._add_node(f"gpu-{7 - index}", 2, {"pool": "racks", **topology_labels}, [RESERVED_TAINT])
        for name, product in (("x1", "H100"), ("x2", "H100"), ("y1", "A100"), ("y2", "A100")):
            self._add_node(
                f"{name}.example", 4, {HOSTNAME_LABEL: name, "pool": "spare", PRODUCT_LABEL: f"NVIDIA-{product}"}
            )
        for name in ("busy", "idle"):
            self._add_node(name, 16, {"pool": "theirs"})
        for name in ("control-plane", "master"):
            self._add_node(name, 32, {}, [{"key": f"node-role.kubernetes.io/{name}", "effect": "NoSchedule"}])

    def _add_node(self, name, gpu_count, labels, taints=()):
        allocatable = {"cpu": "16", "memory": "64Gi", "pods": "110", GPU: str(gpu_count)}
        # A kubelet sets the beta label too. Otherwise the node controller adds it, possibly after `capture_state`.
        os_labels = dict.fromkeys(("kubernetes.io/os", "beta.kubernetes.io/os"), "linux")
        metadata = {"name": name, "labels": {HOSTNAME_LABEL: name, **os_labels, **labels}}
        status = {
            "capacity": allocatable,
            "allocatable": allocatable,
            "conditions": [{"type": "Ready", "status": "True"}],
        }
        self.api.create(NODE, {"metadata": metadata, "spec": {"taints": list(taints)}, "status": status})

    def _add_tenant_job(self):
        api, base_object = self.api, {"metadata": {"name": "theirs"}}
        flavor = {"name": "theirs", "resources": [{"name": GPU, "nominalQuota": 32}]}
        queue_spec = {"namespaceSelector": {}, "resourceGroups": [{"coveredResources": [GPU], "flavors": [flavor]}]}
        api.create(NAMESPACE, {"metadata": {"name": "theirs", "labels": {"managed": "yes"}}})
        api.create(kueue.TOPOLOGY, {**base_object, "spec": {"levels": [{"nodeLabel": HOSTNAME_LABEL}]}})
        api.create(kueue.FLAVOR, {**base_object, "spec": {"nodeLabels": {"pool": "theirs"}, "topologyName": "theirs"}})
        api.create(kueue.CLUSTER_QUEUE, {**base_object, "spec": queue_spec})
        api.create(kueue.LOCAL_QUEUE, {**base_object, "spec": {"clusterQueue": "theirs"}}, "theirs")
        container = {"name": "main", "image": "theirs", "resources": {"limits": {GPU: 1}}}
        pod_spec = {"restartPolicy": "Never", "containers": [container], "nodeSelector": {HOSTNAME_LABEL: "busy"}}
        metadata = {"name": "training", "labels": {kueue.qualify_key("queue-name"): "theirs"}}
        api.create(JOB, {"metadata": metadata, "spec": {"template": {"spec": pod_spec}}}, "theirs")
        self.wait_until(POD, lambda pods: any(is_condition_true(pod_spec, "Ready") for pod_spec in pods))


def _extract_compared_fields(resource, api_object):
    metadata = api_object["metadata"]
    compared_metadata = {key: metadata.get(key) for key in ("labels", "annotations", "deletionTimestamp")}
    if resource == NODE:
        return compared_metadata, api_object["spec"], api_object["status"]["allocatable"]
    return compared_metadata, metadata["uid"], api_object.get("spec"), api_object.get("status", {}).get("phase")


@contextmanager
def start_foreign_cluster(directory, lab_settings=""):
    env = {"RACKPROOF_LABS": str(directory / "labs")}
    try:
        completed = run_rackproof(
            "up",
            "-D",
            f"cluster={write_file(directory / 'strict.yaml', f'enforce_rbac: yes\n{lab_settings}')}",
            env=env,
        )
        assert completed.returncode == 0, completed.stderr
        cluster = ForeignCluster(directory, Path(completed.stdout.strip().partition("=")[2]))
        with closing(cluster.api):
            yield cluster
    finally:
        run_rackproof("down", env=env)
