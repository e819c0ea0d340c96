"""The interfaces that every target implements."""

import re
import socket
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager

from packaging.specifiers import Specifier, SpecifierSet
from packaging.version import Version

from rackproof.errors import InfrastructureError, Unsupported
from rackproof.kube.api import Api
from rackproof.kube.journal import Journal
from rackproof.kube.resources import Object, Resource
from rackproof.lab.components import COMPONENTS
from rackproof.requirements import OPTIONAL_LIBRARIES, Requirements
from rackproof.requirements import NodeSpec as NodeSpec
from rackproof.targets.emulated_resize import ResizeEmulator
from rackproof.targets.profile import Profile

DEVICE_LIMITS = {
    "codeflare-sdk": "the CodeFlare SDK writes only plain GPU requests",
    "karpenter": "the nodes that Karpenter creates here publish none",
    "yunikorn": "YuniKorn's queues and gangs count only plain requests",
}


class NodeProvider(ABC):
    """Provides one scenario's nodes, and the pod operations that only a node can perform."""

    @abstractmethod
    def provide_nodes(self, node_specs: Sequence[NodeSpec]) -> list[Object]:
        """Return one Node for each entry of `node_specs`, in the same order."""

    @abstractmethod
    def get_flavor_labels(self) -> dict[str, str]:
        """Return the node labels for a flavor that selects all of the scenario's nodes."""

    @abstractmethod
    def build_pod_spec(self) -> Object:
        """Build a single-container pod spec that runs until it is signaled, and schedules only onto these nodes."""

    @abstractmethod
    def patch_node(self, node: Object, changes: Object) -> Object:
        """Patch a Node's labels or spec."""

    @abstractmethod
    def set_ready(self, node: Object, ready: bool) -> Object: ...

    @abstractmethod
    def delete_nodes(self, nodes: Sequence[Object]) -> None:
        """Delete `nodes` without draining them."""

    @abstractmethod
    def delete_orphaned_pods(self, pods: Sequence[Object]) -> None:
        """Delete the `pods` of deleted Nodes, as Kubernetes' pod garbage collector would a minute later."""

    @abstractmethod
    def complete_pods(self, pods: Sequence[Object]) -> None:
        """Make `pods` exit successfully."""

    def get_node_selector(self) -> str | None:
        """Return a label selector for the scenario's nodes, or None if they carry the scenario's labels."""
        return None

    def sort_in_cluster_order(self, nodes: Sequence[str]) -> list[str]:
        """Convert `nodes` from the scenario's tie-breaking order to the cluster's."""
        return list(nodes)

    def emulate_resizes(self, journal: Journal, kubernetes_version: str) -> ResizeEmulator | None:
        """Start emulating resizes of the pods in `journal`. Return None if real kubelets handle them."""
        return None


class ClusterConnection(ABC):
    """One scenario's connection to a running cluster."""

    api: Api
    versions: dict[str, str]
    """The version of each component in the cluster."""
    cleanup_callback: Callable[[Sequence[Resource]], None] | None = None
    """Replaces the default lab cleanup. Receives the resource types that the scenario created."""

    def set_requirements(self, requirements: Requirements) -> None:  # noqa: B027
        """Receive the `requirements` from the planning pass. Called before any other method."""

    def disable_managed_fields(self, resource: Resource, name: str, namespace: str) -> None:  # noqa: B027
        """Stop tracking the object's managed fields, where safe, to speed up writes.

        Server-side apply must not be used on the object afterwards.
        """

    @abstractmethod
    def create_node_provider(self, labels: dict[str, str]) -> NodeProvider:
        """Create the scenario's node provider. `labels` identify every object that belongs to the scenario."""

    @abstractmethod
    def add_failure_callback(self, callback: Callable[[InfrastructureError], None]) -> None:
        """Register `callback`, which is called from any thread if the cluster fails."""

    @abstractmethod
    def check_health(self) -> None:
        """Raise InfrastructureError if a component has crashed."""

    @abstractmethod
    def read_logs(self) -> dict[str, str]:
        """Return the recent log output of each component."""

    @abstractmethod
    def restart_process(self, process: str) -> None: ...

    @abstractmethod
    def stop_process(self, process: str) -> None: ...

    def is_controller_manager_slow(self, selector: str, timeout_seconds: float) -> bool:
        """Return whether this host's load may delay kube-controller-manager for the objects that `selector` matches."""
        return False

    def connect_to_process(self, process: str) -> socket.socket:
        """Open a connection to the port that `process` serves."""
        raise Unsupported(f"Only in the lab can a scenario reach the port of {process}.")


class Cluster(ABC):
    """A run's handle to a cluster, which is starting, ready or failed."""

    ready = False
    """The cluster has started, and accepts connections."""
    failure: str | None = None
    is_private = False
    """Only this run uses it, and `close` discards it."""

    @abstractmethod
    def fileno(self) -> int:
        """Return a file descriptor that is readable when `poll_status` has an update."""

    @abstractmethod
    def poll_status(self) -> None:
        """Block until the cluster's status has an update. That of a ready cluster is its failure."""

    def wait_until_started(self) -> None:
        """Block until the cluster is ready or has failed."""
        while not self.ready and not self.failure:
            self.poll_status()

    @abstractmethod
    def open_connection(self, exclusive: bool) -> AbstractContextManager[ClusterConnection]: ...

    @abstractmethod
    def close_inherited_handles(self) -> None:
        """Close the handles inherited by a forked worker, which must not keep the cluster alive."""

    @abstractmethod
    def detach(self, shared: bool) -> str:
        """Keep the cluster after the run, and return connection instructions. If `shared`, later runs reuse it."""

    @abstractmethod
    def close(self) -> None:
        """Shut down the cluster, if this run started it and has not detached it."""


class Target(ABC):
    max_concurrent_scenarios = 1
    max_concurrent_clusters = 1

    def __init__(self, profile: Profile) -> None:
        self.profile = profile

    @abstractmethod
    def get_version(self, component: str) -> str: ...

    @abstractmethod
    def describe_environment(self, requirements: Requirements) -> dict[str, str]:
        """Return, for the report, the component versions that `requirements` select and what is emulated."""

    @abstractmethod
    def install_programs(self, all_requirements: Sequence[Requirements]) -> list[str | None]:
        """Install the binaries for `all_requirements`. Return an error message or None for each entry."""

    @abstractmethod
    def open_cluster(self, requirements: Requirements) -> Cluster:
        """Return a cluster for `requirements` immediately. It may still be starting."""

    def try_reset_cluster(self, cluster: Cluster, requirements: Requirements) -> bool:
        """Start to turn the used `cluster` into a new one for `requirements`, if that is faster than opening one."""
        return False

    def has_capacity_for_cluster(self, open_count: int) -> bool:
        """Return whether to open a cluster now, besides the `open_count` that this process has."""
        return open_count < self.max_concurrent_clusters

    def resolve_profile(self) -> Profile:
        """Return the profile to plan scenarios with."""
        return self.profile

    def describe_run(self, requirements: Requirements) -> dict[str, str]:
        """Return `describe_environment`, with a warning for each release that is newer than the tested ones."""
        properties = {}
        for key, value in self.describe_environment(requirements).items():
            properties[key] = value
            if key in COMPONENTS and (warning := COMPONENTS[key].describe_untested_version(value)):
                properties[f"{key} warning"] = warning
        return properties

    def check_and_install(self, requirements: Requirements) -> None:
        """Check `requirements` and install their binaries. Raise an error if either step fails."""
        self.check_requirements(requirements)
        if error_message := self.install_programs([requirements])[0]:
            raise InfrastructureError(error_message)

    def resolve_kueue_settings(self, requirements: Requirements) -> Object | None:
        """Return Kueue's Configuration with its defaults, if known. Call it after the binaries are installed.

        Raise Unsupported or Mistake if Kueue would exit with the settings in `requirements`.
        """
        return None

    def validate_settings(self, requirements: Requirements) -> None:
        """Raise Unsupported or Mistake if an installed component would exit with the settings in `requirements`."""
        if "kueue" in requirements.settings:
            self.resolve_kueue_settings(requirements)

    def describe_destination(self) -> str | None:
        """Describe the cluster of a run without calling it. Return None for a lab."""
        return None

    def run_diagnostics(self, requirements: Requirements) -> Iterator[tuple[str, str, bool]]:
        """Yield `(subject, finding, is_ok)` for each check of `rackproof doctor`."""
        return ((subject, finding, True) for subject, finding in self.describe_run(requirements).items())

    def sweep_orphans(self, report: Callable[[str], None], remove: bool) -> None:
        """Report the resources that terminated runs left, and delete them if `remove` is true."""
        report("A lab ends with its run, and leaves nothing. To sweep a cluster: -D cluster=NAME -D context=NAME")

    def has_version(self, component: str, specifiers: str) -> bool:
        release = self._find_version(component)
        return release is not None and matches_version(release, specifiers)

    def check_requirements(self, requirements: Requirements) -> None:
        """Raise Unsupported if this target cannot meet `requirements`."""
        if requirements.device_classes:
            for name in {*requirements.components, *dict(requirements.versions)} & DEVICE_LIMITS.keys():
                raise Unsupported(f"It claims devices, and {DEVICE_LIMITS[name]}.")
        for component, specifiers in requirements.versions:
            if (release := self._find_version(component)) is None:
                remedy = f"pip install 'rackproof[{OPTIONAL_LIBRARIES[component]}]', or in a checkout: make test-all"
                raise Unsupported(f"It needs {component}, which is not installed. Run: {remedy}")
            if not self.has_version(component, specifiers):
                mismatch_message = f"It needs {component} {specifiers}, and this is {release}."
                raise Unsupported(
                    f"{requirements.version_reasons.get((component, specifiers), '')} {mismatch_message}".strip()
                )

    def _find_version(self, component: str) -> str | None:
        if component not in OPTIONAL_LIBRARIES:
            return self.get_version(component)
        from importlib.metadata import distributions

        return next((distribution.version for distribution in distributions(name=component)), None)


def matches_version(version: str, specifiers: str) -> bool:
    """Return whether `version` satisfies `specifiers`.

    A bound of `1.31` covers all 1.31 patch releases, so `==1.31` and `<=1.31` match 1.31.4. A release candidate
    counts as its release, unless the bound is a pre-release too.
    """

    def is_satisfied(bound: Specifier) -> bool:
        is_minor = bound.operator in ("==", "!=", "<=", ">") and re.fullmatch(r"v?\d+\.\d+", bound.version)
        release = Version(version)
        if is_minor:
            return bound.contains(f"{release.major}.{release.minor}")
        return bound.contains(version if bound.prereleases else release.base_version, prereleases=True)

    return all(map(is_satisfied, SpecifierSet(specifiers)))
