"""The handles of a run and its scenarios to a cluster that is already running."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress

from rackproof.errors import InfrastructureError, Unsupported
from rackproof.kube.api import Api
from rackproof.kube.objects import SCENARIO_LABEL, get_name
from rackproof.kube.resources import POD, Resource
from rackproof.requirements import ClusterOperation, Requirements
from rackproof.targets.base import Cluster, ClusterConnection, NodeProvider
from rackproof.targets.profile import Profile
from rackproof.targets.real.cleanup import ScenarioResources
from rackproof.targets.real.cluster_info import ClusterInfo
from rackproof.targets.real.leases import Heartbeat
from rackproof.targets.real.node_provider import LeasedNodeProvider
from rackproof.targets.real.scenario_adapter import ScenarioApiAdapter

KUEUE_POD_SELECTOR = "control-plane=controller-manager"
LOG_TAIL_LINES = "2000"

logger = logging.getLogger(__name__)


class RealConnection(ClusterConnection):
    def __init__(self, api: Api, profile: Profile, cluster_info: ClusterInfo, adjustable: bool) -> None:
        """If `adjustable`, nodes are patched to match a scenario's, as on kind. Otherwise they must match already."""
        self._raw_api, self._profile, self._cluster_info, self._adjustable = api, profile, cluster_info, adjustable
        self._adapter = ScenarioApiAdapter(api, cluster_info, profile)
        self.api, self.versions = api.with_adapter(self._adapter), cluster_info.versions
        self._requirements = Requirements()
        self._failure_callbacks: list[Callable[[InfrastructureError], None]] = []
        self._heartbeat: Heartbeat | None = None

    def set_requirements(self, requirements: Requirements) -> None:
        self._requirements = requirements
        if "kueue" in self.versions:
            self._adapter.unchecked_work_kinds = set(requirements.work_kinds)

    def create_node_provider(self, labels: dict[str, str]) -> NodeProvider:
        self._heartbeat = Heartbeat(self._raw_api, self._profile, labels, self._notify_failure)
        self.cleanup_callback = lambda created_resources: self._remove_resources(
            labels[SCENARIO_LABEL], created_resources
        )
        self._adapter.node_provider = LeasedNodeProvider(
            self._raw_api, self._profile, self._cluster_info, labels, self._requirements, self._adjustable
        )
        return self._adapter.node_provider

    def add_failure_callback(self, callback: Callable[[InfrastructureError], None]) -> None:
        self._failure_callbacks.append(callback)

    def check_health(self) -> None:
        """Do nothing: the cluster's owners monitor it, and the cycle probe detects an unresponsive Kueue."""

    def read_logs(self) -> dict[str, str]:
        """Return the logs of Kueue's pods, if the user may read them."""
        logs_by_pod, namespace = {}, self._profile.kueue_namespace
        with suppress(InfrastructureError):
            for name in map(get_name, self._raw_api.items(POD, namespace, labelSelector=KUEUE_POD_SELECTOR)):
                log = self._raw_api.request(
                    "GET", POD.build_path(namespace, name, "log"), query={"tailLines": LOG_TAIL_LINES}
                )
                logs_by_pod[name] = log.data.decode(errors="replace")
        return logs_by_pod

    def restart_process(self, process: str) -> None:
        raise Unsupported(f"It {ClusterOperation.RESTART}, which only the lab can do.")

    def stop_process(self, process: str) -> None:
        self.restart_process(process)

    def close(self) -> None:
        if self._heartbeat:
            self._heartbeat.stop()
        self._raw_api.close()

    def _notify_failure(self, error: InfrastructureError) -> None:
        for callback in self._failure_callbacks:
            callback(error)

    def _remove_resources(self, scenario_id: str, created_resources: Sequence[Resource]) -> None:
        try:
            ScenarioResources(
                self._raw_api, self._profile, self._cluster_info, scenario_id, created_resources
            ).remove_all()
        except InfrastructureError as error:
            # Log the error, because a scenario that has already failed would not report it.
            logger.warning("Cleanup failed, so objects remain on the cluster until `rackproof sweep`. %s", error)
            raise


class RealCluster(Cluster):
    ready = True

    def __init__(self, connection_factory: Callable[[], RealConnection], instructions: str) -> None:
        self._connection_factory, self._instructions = connection_factory, instructions
        self._idle_pipe = os.pipe()

    def fileno(self) -> int:
        return self._idle_pipe[0]

    def poll_status(self) -> None:
        """Do nothing, because the status never changes."""

    @contextmanager
    def open_connection(self, exclusive: bool) -> Iterator[ClusterConnection]:
        with closing(self._connection_factory()) as connection:
            yield connection

    def close_inherited_handles(self) -> None:
        """Do nothing, because no handle keeps the cluster alive."""

    def detach(self, shared: bool) -> str:
        return self._instructions

    def close(self) -> None:
        for descriptor in self._idle_pipe:
            os.close(descriptor)
