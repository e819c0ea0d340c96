"""The handles of a run and its scenarios to a starting or running lab."""

import logging
import shlex
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace

from rackproof.errors import InfrastructureError
from rackproof.kube.api import Api
from rackproof.kube.resources import Resource
from rackproof.lab.control import SUPERVISOR_EXITED_MESSAGE, SupervisorClient
from rackproof.lab.directory import LabDirectory
from rackproof.lab.spec import LabSpec
from rackproof.targets.base import Cluster, ClusterConnection, NodeProvider
from rackproof.targets.controller_manager_probe import is_controller_manager_slow
from rackproof.targets.emulated import EmulatedNodeProvider
from rackproof.targets.profile import Profile

logger = logging.getLogger(__name__)


class LabCluster(Cluster):
    def __init__(self, supervisor: SupervisorClient, profile: Profile, is_private: bool) -> None:
        self._supervisor, self._profile, self.is_private = supervisor, profile, is_private
        self._reset_spec: LabSpec | None = None
        supervisor.send_request("ready")

    def fileno(self) -> int:
        return self._supervisor.fileno()

    def poll_status(self) -> None:
        try:
            self._supervisor.receive_response()
            self.ready = True
        except InfrastructureError as error:
            if self._reset_spec:
                logger.debug("Replacing a lab that cannot be reset. %s", error)
                self._supervisor.stop_lab()
                self._supervisor = SupervisorClient.start_lab(self._reset_spec)
                self._supervisor.send_request("ready")
            else:
                self.failure = str(error)
        self._reset_spec = None

    def try_reset(self, spec: LabSpec) -> bool:
        """Start to reset the lab to `spec`, if it is compatible. If the reset fails, a new lab replaces it."""
        directory = self._supervisor.directory
        with suppress(FileNotFoundError):
            current_spec = directory.read_spec()
            if self.is_private and self.ready and not self.failure and current_spec.can_reset_to(spec):
                directory.write_spec(replace(current_spec, settings=spec.settings))
                self._supervisor.send_request("reset")
                self.ready, self._reset_spec = False, spec
        return self._reset_spec is not None

    @contextmanager
    def open_connection(self, exclusive: bool) -> Iterator[ClusterConnection]:
        lab_directory = self._supervisor.directory
        with ExitStack() as exit_stack:
            try:
                exit_stack.enter_context(lab_directory.acquire_lock(exclusive))
                connection = exit_stack.enter_context(closing(LabConnection(lab_directory, self._profile)))
            except FileNotFoundError:
                raise InfrastructureError(SUPERVISOR_EXITED_MESSAGE) from None
            yield connection

    def close_inherited_handles(self) -> None:
        self._supervisor.close()

    def detach(self, shared: bool) -> str:
        if self.is_private:
            self._supervisor.detach_lab(shared)
            self.is_private = False
        return f"export KUBECONFIG={shlex.quote(str(self._supervisor.directory.kubeconfig))}"

    def close(self) -> None:
        if self.is_private:
            self._supervisor.stop_lab()
        self._supervisor.close()


class LabConnection(ClusterConnection):
    def __init__(self, lab_directory: LabDirectory, profile: Profile) -> None:
        self.directory, self._profile = lab_directory, profile
        self._request_client, self._failure_listener = SupervisorClient(lab_directory), SupervisorClient(lab_directory)
        self.versions = lab_directory.read_spec().versions
        self.api = Api(lab_directory.direct_kubeconfig)

    def create_node_provider(self, labels: dict[str, str]) -> NodeProvider:
        return EmulatedNodeProvider(self.api, labels, self._profile.image)

    def disable_managed_fields(self, resource: Resource, name: str, namespace: str) -> None:
        # The documented way to make the API server stop tracking field managers.
        self.api.patch(resource, name, {"metadata": {"managedFields": [{}]}}, namespace)

    def add_failure_callback(self, callback: Callable[[InfrastructureError], None]) -> None:
        def wait_for_failure() -> None:
            with closing(self._failure_listener):
                try:
                    self._failure_listener.receive_response()
                except InfrastructureError as error:
                    callback(error)

        threading.Thread(target=wait_for_failure, daemon=True).start()

    def check_health(self) -> None:
        self._request_client.call_supervisor("health")

    def read_logs(self) -> dict[str, str]:
        logs_by_process = {}
        for log_file in self.directory.log_files:
            with suppress(FileNotFoundError):
                logs_by_process[log_file.stem] = log_file.read_text(errors="replace")
        return logs_by_process

    def restart_process(self, process: str) -> None:
        self._request_client.call_supervisor("restart", process)

    def stop_process(self, process: str) -> None:
        self._request_client.call_supervisor("stop", process)

    def is_controller_manager_slow(self, selector: str, timeout_seconds: float) -> bool:
        return is_controller_manager_slow(self.api, selector, timeout_seconds)

    def connect_to_process(self, process: str) -> socket.socket:
        return self.directory.connect_socket(f"{process}.socket")

    def close(self) -> None:
        self._failure_listener.shut_down_socket()
        self._request_client.close()
        self.api.close()
