"""The resources that a component uses to start: the lab directory, ports, credentials and the API client."""

import json
import secrets
import shutil
import signal
import socket
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from functools import cached_property
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

import trustme

from rackproof.errors import InfrastructureError
from rackproof.kube.api import Api, ApiError
from rackproof.kube.resources import Object
from rackproof.lab.client_tracker import ClientTracker
from rackproof.lab.definition import ComponentDefinition
from rackproof.lab.directory import LabDirectory
from rackproof.lab.manifests import (
    Manifests,
    get_manifests_program,
    list_manifest_files,
    load_custom_manifests,
    load_documents,
)
from rackproof.lab.network_namespace import API_SOCKET, build_isolated_command, forward_connections
from rackproof.lab.processes import ProcessManager, read_log_tail
from rackproof.lab.spec import MANIFESTS, CustomFile, LabSpec
from rackproof.programs.executables import compute_sha256

LOOPBACK = "127.0.0.1"
STARTUP_TIMEOUT_SECONDS = 300
POLL_INTERVAL_SECONDS, POLL_BACKOFF_RATIO = 0.03, 0.03
PROBE_TIMEOUT_SECONDS = 5


class LabEnvironment:
    def __init__(
        self,
        directory: Path,
        spec: LabSpec,
        components: Sequence[ComponentDefinition],
        processes: ProcessManager,
        client_tracker: ClientTracker,
    ) -> None:
        self.directory, self.spec, self.processes, self.client_tracker = directory, spec, processes, client_tracker
        self.components = components
        self.restart_callbacks: list[Callable[[], object]] = []
        """Callbacks that remove state which a killed process left and which would block its replacement."""
        self.direct_kubeconfig = LabDirectory(directory).direct_kubeconfig
        self.authority = trustme.CA(organization_name="Rackproof lab")
        self.token = secrets.token_urlsafe(32)
        self.api_port = self.reserve_port()
        self._unreachable_proxy_url = f"http://{LOOPBACK}:{self.reserve_port()}"
        self._api_forwarder_lock = threading.Lock()
        self._readiness_checks: dict[str, Callable[[], object]] = {}
        proxy_listener = socket.create_server((LOOPBACK, 0), backlog=socket.SOMAXCONN)
        forward_connections(proxy_listener, socket.AF_INET, (LOOPBACK, self.api_port), self.client_tracker.track_client)
        ca_file = self.write_file("ca.crt", self.authority.cert_pem.bytes().decode())
        self._write_kubeconfig(self.direct_kubeconfig, self.api_port, ca_file)
        self._write_kubeconfig(LabDirectory(directory).kubeconfig, proxy_listener.getsockname()[1], ca_file)

    @cached_property
    def api(self) -> Api:
        return Api(self.direct_kubeconfig)

    def get_version(self, component: ComponentDefinition) -> str:
        return self.spec.versions[component.name]

    def get_settings(self, component: ComponentDefinition) -> dict[str, Any]:
        return dict(self.spec.settings.get(component.name, {}))

    def get_custom_files(self, component: ComponentDefinition) -> dict[str, CustomFile]:
        return self.spec.custom_files.get(component.name, {})

    def load_crds(self, component: ComponentDefinition) -> list[Object]:
        if manifests := self._load_custom_manifests(component):
            return manifests.crds
        return self._load_release_manifests(component, component.crd_patterns)

    def load_webhook_configurations(self, component: ComponentDefinition) -> list[Object]:
        if manifests := self._load_custom_manifests(component):
            return manifests.webhook_configurations
        return self._load_release_manifests(component, component.webhook_patterns)

    def reserve_port(self) -> int:
        """Reserve a loopback port. The kernel assigns no bound port, but `SO_REUSEADDR` lets a server bind it."""
        reservation = socket.socket()
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind((LOOPBACK, 0))
        port = int(reservation.getsockname()[1])
        reservation.detach()  # Stays open until the supervisor exits, even if this object is collected.
        return port

    def write_file(self, name: str, content: str | Object) -> Path:
        file = self.directory / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))
        return file

    def write_serving_certificate(self, directory_name: str, *hosts: str, authority: trustme.CA | None = None) -> Path:
        """Write `tls.crt` and `tls.key`, valid for loopback and `hosts`, and return their directory."""
        certificate = (authority or self.authority).issue_cert(LOOPBACK, *hosts)
        self.write_file(f"{directory_name}/tls.key", certificate.private_key_pem.bytes().decode())
        return self.write_file(f"{directory_name}/tls.crt", certificate.cert_chain_pems[0].bytes().decode()).parent

    def build_process_environment(self) -> dict[str, str]:
        """Build a process's whole environment: no user variables, and an HTTP proxy that blocks all but loopback."""
        return {
            "HOME": str(self.directory),
            "TMPDIR": str(self.directory),
            "KUBECONFIG": str(self.direct_kubeconfig),
            "HTTP_PROXY": self._unreachable_proxy_url,
            "HTTPS_PROXY": self._unreachable_proxy_url,
            # Collect garbage less often, trading memory for CPU time on the two shared cores.
            "GOGC": "300",
        }

    def start_process(
        self, component: ComponentDefinition, binary: str, *arguments: str, environment: Mapping[str, str] | None = None
    ) -> None:
        command = [str(self._prepare_binary(component, binary)), *arguments]
        self.processes.start_process(binary, command, {**self.build_process_environment(), **(environment or {})})

    def start_isolated_process(
        self,
        component: ComponentDefinition,
        binary: str,
        *arguments: str,
        environment: Mapping[str, str] | None = None,
        served_port: int | None = None,
    ) -> None:
        """Start `binary` in its own network namespace, because it listens on every interface.

        It can reach only the API server. `served_port` is exposed as the socket `<binary>.socket` in the lab directory.
        """
        if self._api_forwarder_lock.acquire(blocking=False):
            forward_connections(
                LabDirectory(self.directory).listen(API_SOCKET), socket.AF_INET, (LOOPBACK, self.api_port)
            )
        command = [str(self._prepare_binary(component, binary)), *arguments]
        isolated_command = build_isolated_command(self.api_port, binary, served_port, command)
        self.processes.start_process(
            binary, isolated_command, {**self.build_process_environment(), **(environment or {})}
        )

    def fetch_http_status(self, binary: str, path: str) -> int | None:
        """GET `path` from the served port of the isolated `binary`. Return the status, or None without a response."""
        with closing(HTTPConnection(LOOPBACK)) as connection, suppress(HTTPException):
            connection.sock = LabDirectory(self.directory).connect_socket(f"{binary}.socket")
            connection.sock.settimeout(PROBE_TIMEOUT_SECONDS)
            connection.request("GET", path)
            return connection.getresponse().status
        return None

    def restart_processes(self) -> None:
        """Restart all processes with the same data, ports and credentials, and repeat their readiness checks."""
        etcd, api_server, *_ = self.processes.list_names()
        self.stop_controllers()
        self.processes.stop_process(api_server)
        self.processes.stop_process(etcd, signal.SIGTERM)
        self._restart_and_wait(etcd)
        self._restart_and_wait(api_server)
        self.restart_controllers()

    def stop_controllers(self) -> None:
        for binary in self._list_controllers():
            self.processes.stop_process(binary)

    def restart_controllers(self) -> None:
        for callback in self.restart_callbacks:
            callback()
        self._restart_and_wait(*self._list_controllers())

    def wait_until_ready(self, binary: str, is_ready: Callable[[], object]) -> None:
        """Wait until `is_ready` returns true, and register it as the readiness check for restarts of `binary`."""
        self._readiness_checks[binary] = is_ready
        self.wait_until(binary, is_ready)

    def wait_until(self, binary: str, predicate: Callable[[], object]) -> None:
        """Poll until `predicate` returns true, because a starting process offers no watch."""
        start_time, last_error = time.monotonic(), ""
        while (elapsed_seconds := time.monotonic() - start_time) < STARTUP_TIMEOUT_SECONDS:
            if crash_message := self.processes.describe_crash():
                raise InfrastructureError(crash_message)
            try:
                if predicate():
                    return
            except (ApiError, OSError) as error:
                last_error = str(error)
            # On a busy machine, frequent polls would take CPU time from the process.
            time.sleep(max(POLL_INTERVAL_SECONDS, elapsed_seconds * POLL_BACKOFF_RATIO))
        log_tail = read_log_tail(self.directory / "logs" / f"{binary}.log")
        raise InfrastructureError(
            f"The lab's {binary} did not become ready. {last_error}\nThe end of its log:\n{log_tail}"
        )

    def _prepare_binary(self, component: ComponentDefinition, binary: str) -> Path:
        """Return the path of `binary`. A custom one is copied, so that a rebuild cannot change what the lab runs."""
        if not (custom_file := self.get_custom_files(component).get(binary)):
            return component.get_program(self.get_version(component)).install_directory / "bin" / binary
        copy = self.directory / "bin" / binary
        if not copy.exists():
            copy.parent.mkdir(exist_ok=True)
            shutil.copyfile(custom_file["path"], copy)
            copy.chmod(0o700)
            _verify_checksum(custom_file, compute_sha256(copy))
        return copy

    def _load_custom_manifests(self, component: ComponentDefinition) -> Manifests | None:
        if not (custom_file := self.get_custom_files(component).get(MANIFESTS)):
            return None
        manifests = load_custom_manifests(component, Path(custom_file["path"]))
        _verify_checksum(custom_file, manifests.sha256)
        return manifests

    def _load_release_manifests(self, component: ComponentDefinition, patterns: tuple[str, ...]) -> list[Object]:
        directory = get_manifests_program(component, self.get_version(component)).install_directory
        return load_documents(list_manifest_files(directory, patterns))

    def _list_controllers(self) -> list[str]:
        """List every process but etcd and the API server, which start first."""
        return self.processes.list_names()[2:]

    def _restart_and_wait(self, *binaries: str) -> None:
        for binary in binaries:
            self.processes.restart_process(binary)
        for binary in self._readiness_checks.keys() & binaries:
            self.wait_until(binary, self._readiness_checks[binary])

    def _write_kubeconfig(self, file: Path, port: int, ca_file: Path) -> None:
        server = {"server": f"https://{LOOPBACK}:{port}", "certificate-authority": str(ca_file)}
        self.write_file(
            file.name,
            {
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": "lab", "cluster": server}],
                "users": [{"name": "admin", "user": {"token": self.token}}],
                "contexts": [{"name": "rackproof-lab", "context": {"cluster": "lab", "user": "admin"}}],
                "current-context": "rackproof-lab",
            },
        )


def _verify_checksum(custom_file: CustomFile, actual_sha256: str) -> None:
    if actual_sha256 != custom_file["sha256"]:
        raise InfrastructureError(f"{custom_file['path']} has changed since the run started.")
