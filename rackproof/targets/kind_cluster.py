"""The lifecycle of one kind cluster, which has its own kubeconfig."""

import fcntl
import logging
import secrets
import shlex
from dataclasses import dataclass
from pathlib import Path

import yaml

from rackproof.errors import InfrastructureError
from rackproof.kube.api import Api
from rackproof.kube.rate_limit import RateLimiter
from rackproof.kube.resources import Object
from rackproof.processes import ForkedProcess
from rackproof.programs.base import get_cache_directory, run_tool
from rackproof.programs.ownership import list_owned_directories, mark_owned, remove_owned_directory
from rackproof.targets.kind_install import ComponentInstaller
from rackproof.targets.profile import Profile
from rackproof.targets.real.cluster import RealCluster, RealConnection
from rackproof.targets.real.cluster_info import ClusterInfo, discover_resources

STOP_TIMEOUT_SECONDS = 10

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class KindDirectory:
    """A kind cluster's state directory. It has the cluster's name, and is locked while the run is alive."""

    path: Path

    @classmethod
    def list_all(cls) -> list[KindDirectory]:
        return [cls(path) for path in list_owned_directories(get_cache_directory() / "kind", "rackproof-")]

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def kubeconfig(self) -> Path:
        return self.path / "kubeconfig"

    @property
    def is_in_use(self) -> bool:
        with (self.path / "lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def run_command(self, *command: str) -> str:
        return run_tool(list(command), self.path, {"KUBECONFIG": str(self.kubeconfig)})

    def delete_cluster(self) -> None:
        self.run_command("kind", "delete", "cluster", f"--name={self.name}", f"--kubeconfig={self.kubeconfig}")
        remove_owned_directory(self.path)


class KindCluster(RealCluster):
    ready = False

    def __init__(self, profile: Profile, config: Object, versions: dict[str, str]) -> None:
        self._directory = directory = KindDirectory(
            get_cache_directory() / "kind" / f"rackproof-{secrets.token_hex(6)}"
        )
        instructions = (
            f"export KUBECONFIG={shlex.quote(str(directory.kubeconfig))}  # until `rackproof sweep -D cluster=kind`"
        )
        super().__init__(
            lambda: RealConnection(self._create_client(), profile, self._cluster_info, adjustable=True), instructions
        )
        self._profile, self._rate_limiter, self._is_detached = profile, RateLimiter(profile.calls_per_second), False
        directory.path.mkdir(mode=0o700, parents=True)
        self._lock = (directory.path / "lock").open("w")
        fcntl.flock(self._lock, fcntl.LOCK_SH)
        mark_owned(directory.path)
        logger.info("Creating the kind cluster %s, which takes minutes.", directory.name)
        self._startup_process: ForkedProcess[ClusterInfo | str] | None = ForkedProcess(
            lambda: self._create_cluster(config, versions)
        )

    def fileno(self) -> int:
        return self._startup_process.fileno() if self._startup_process else super().fileno()

    def poll_status(self) -> None:
        if self._startup_process is None:
            return
        try:
            result = self._startup_process.wait_for_result()
        except InfrastructureError as error:
            result = str(error)
        self._startup_process = None
        if isinstance(result, str):
            self.failure = result
        else:
            self._cluster_info, self.ready = result, True

    def detach(self, shared: bool) -> str:
        self._is_detached = True
        return super().detach(shared)

    def close(self) -> None:
        if self._startup_process:
            self._startup_process.interrupt()
            self._startup_process.terminate(STOP_TIMEOUT_SECONDS)
        if not self._is_detached:
            self._directory.delete_cluster()
        self._lock.close()
        super().close()

    def _create_cluster(self, config: Object, versions: dict[str, str]) -> ClusterInfo | str:
        """Create the cluster and install its components. Return its ClusterInfo, or an error message."""
        directory = self._directory
        installation = ComponentInstaller(versions, directory.path, directory.run_command)
        (directory.path / "config.yaml").write_text(yaml.safe_dump(installation.add_port_mappings(config)))
        try:
            directory.run_command(
                *("kind", "create", "cluster", f"--name={directory.name}", f"--kubeconfig={directory.kubeconfig}"),
                *("--config=config.yaml", f"--image=kindest/node:v{versions['kubernetes']}"),
            )
            installation.install_components(api := self._create_client())
            return ClusterInfo(discover_resources(api), versions)
        except InfrastructureError as error:
            return f"The kind cluster did not start. {error}"

    def _create_client(self) -> Api:
        return Api(self._directory.kubeconfig, None, self._rate_limiter, self._profile.patience)
