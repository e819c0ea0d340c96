"""Install components on kind from their upstream manifests."""

import socket
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import orjson
import yaml

from rackproof.kube.api import STRATEGIC_PATCH, Api
from rackproof.kube.objects import get_name
from rackproof.kube.resources import CONFIG_MAP, SECRET, Object, Resource
from rackproof.programs.kueueviz import ADDRESS_SECRET
from rackproof.targets.kind_manifests import CONTROL_PLANE_PLACEMENT, DASHBOARD, MANIFEST_URLS, edit_manifests
from rackproof.targets.real.cluster_info import DEPLOYMENT

NODE_PORTS = {"frontend": 30080, "backend": 30081}
KUEUE_NAMESPACE, LOOPBACK, TIMEOUT_FLAG = "kueue-system", "127.0.0.1", "--timeout=10m"
SERVICE = Resource("v1", "Service", "services")
DAEMON_SET = Resource("apps/v1", "DaemonSet", "daemonsets")


class _ManifestLoader(yaml.CSafeLoader):
    """Loads the scalar `=`, which CRDs have in enums, as a string. PyYAML has no constructor for it."""


_ManifestLoader.add_constructor("tag:yaml.org,2002:value", lambda loader, node: node.value)


class ComponentInstaller:
    def __init__(self, versions: dict[str, str], directory: Path, run_command: Callable[..., str]) -> None:
        """`run_command` runs a command on the cluster and returns its output. Manifests are written to `directory`."""
        self._versions, self._directory, self._run_command = versions, directory, run_command
        self._ports = _find_free_ports() if DASHBOARD in versions else {}

    def add_port_mappings(self, config: Object) -> Object:
        """Return `config` with the dashboard's ports mapped from the first node to the host's loopback only."""
        first_node, *other_nodes = config["nodes"]
        mappings = [
            {"containerPort": NODE_PORTS[service], "hostPort": port, "listenAddress": LOOPBACK}
            for service, port in self._ports.items()
        ]
        first_node = {**first_node, "extraPortMappings": [*first_node.get("extraPortMappings", ()), *mappings]}
        return {**config, "nodes": [first_node, *other_nodes]} if mappings else config

    def install_components(self, api: Api) -> None:
        self._run_command("kubectl", "wait", "nodes", "--all", "--for=condition=Ready", TIMEOUT_FLAG)
        self._free_workers(api)
        for component in (name for name in MANIFEST_URLS if name in self._versions):
            manifests = edit_manifests(component, self._fetch_manifests(component), self._versions)
            file = self._directory / f"{component}.json"
            file.write_bytes(orjson.dumps({"apiVersion": "v1", "kind": "List", "items": manifests}))
            self._run_command("kubectl", "apply", "--server-side", "--force-conflicts", f"--filename={file}")
            if component == DASHBOARD:
                self._expose_dashboard(api)
            # A component's webhooks reject the next one's pods until it is ready.
            for manifest in manifests:
                if manifest["kind"] == DEPLOYMENT.kind:
                    self._wait_for_rollout(DEPLOYMENT, manifest)

    def _free_workers(self, api: Api) -> None:
        """Leave each worker's CPUs to scenarios. kind's network DaemonSet requests 100m, so 4 CPUs would offer 3.9."""
        for resource in (DEPLOYMENT, DAEMON_SET):
            for controller in api.items(resource):
                containers = [
                    {"name": container["name"], "resources": {"requests": {"cpu": "0"}}}
                    for container in controller["spec"]["template"]["spec"]["containers"]
                    if container.get("resources")
                ]
                pod_spec = CONTROL_PLANE_PLACEMENT if resource == DEPLOYMENT else {"containers": containers}
                patch, namespace = {"spec": {"template": {"spec": pod_spec}}}, controller["metadata"]["namespace"]
                api.patch(resource, get_name(controller), patch, namespace, patch_type=STRATEGIC_PATCH)
                self._wait_for_rollout(resource, controller)

    def _fetch_manifests(self, component: str) -> list[Object]:
        """Fetch through a kustomization, whose resource may be the URL of a file or of a directory in Git."""
        (directory := self._directory / component).mkdir()
        url = MANIFEST_URLS[component].format(self._versions[component])
        (directory / "kustomization.yaml").write_text(yaml.safe_dump({"resources": [url]}))
        output = self._run_command("kubectl", "kustomize", str(directory))
        return list(filter(None, yaml.load_all(output, _ManifestLoader)))

    def _wait_for_rollout(self, resource: Resource, controller: Object) -> None:
        name, namespace = f"{resource.plural}/{get_name(controller)}", controller["metadata"]["namespace"]
        self._run_command("kubectl", "rollout", "status", name, f"--namespace={namespace}", TIMEOUT_FLAG)

    def _expose_dashboard(self, api: Api) -> None:
        frontend_url, backend_url = (
            f"http://{LOOPBACK}:{self._ports['frontend']}",
            f"ws://{LOOPBACK}:{self._ports['backend']}",
        )
        for service, port in NODE_PORTS.items():
            spec = {"type": "NodePort", "ports": [{"port": 8080, "nodePort": port}]}
            api.patch(SERVICE, f"kueue-kueueviz-{service}", {"spec": spec}, KUEUE_NAMESPACE, patch_type=STRATEGIC_PATCH)
        script = f'window.env = {{VITE_WEBSOCKET_URL: "{backend_url}", REACT_APP_WEBSOCKET_URL: "{backend_url}"}};'
        for config_map in api.items(CONFIG_MAP, KUEUE_NAMESPACE):
            if "env.js" in config_map.get("data", ()):
                api.patch(CONFIG_MAP, get_name(config_map), {"data": {"env.js": script}}, KUEUE_NAMESPACE)
        origins = f"KUEUEVIZ_ALLOWED_ORIGINS={frontend_url}"
        self._run_command(
            "kubectl", "set", "env", "deployment/kueue-kueueviz-backend", "--namespace", KUEUE_NAMESPACE, origins
        )
        name, namespace = ADDRESS_SECRET
        api.create(SECRET, {"metadata": {"name": name}, "stringData": {"address": frontend_url}}, namespace)


def _find_free_ports() -> dict[str, int]:
    with ExitStack() as exit_stack:
        return {
            service: exit_stack.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1]
            for service in NODE_PORTS
        }
