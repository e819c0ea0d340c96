"""The kind target: a cluster with real kubelets that the run creates and may modify for each scenario."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import yaml

from rackproof.errors import Mistake, Unsupported, build_unknown_name_error
from rackproof.kube.resources import Object
from rackproof.lab.components import COMPONENTS
from rackproof.lab.components.kubernetes import RESIZE_GATE_DISABLED_VERSIONS
from rackproof.requirements import Requirements
from rackproof.targets.base import Cluster, Target
from rackproof.targets.kind_cluster import KindCluster, KindDirectory
from rackproof.targets.kind_manifests import DASHBOARD, MANIFEST_URLS, needs_git
from rackproof.targets.profile import BUNDLED_PROFILES_DIRECTORY, Profile
from rackproof.targets.real.limits import reject_lab_only_requirements

NODE_IMAGES = (
    "1.27.16",
    "1.28.15",
    "1.29.14",
    "1.30.13",
    "1.31.12",
    "1.32.8",
    "1.33.4",
    "1.34.11",
    "1.35.8",
    "1.36.4",
    "1.37.0",
)
"""Kubernetes releases for which kind has published a node image."""
CONTAINER_ENGINES = ("docker", "podman", "nerdctl")


class KindTarget(Target):
    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        self.max_concurrent_scenarios = profile.scenarios_at_once
        self._versions = {
            name: COMPONENTS[name].resolve_version(profile.versions[name])
            for name in MANIFEST_URLS
            if name != DASHBOARD
        }
        self._versions["kubernetes"] = _resolve_image_version(profile.versions["kubernetes"])

    def describe_destination(self) -> str:
        return f"kind, with {self._worker_count} workers and Kubernetes {self.get_version('kubernetes')}."

    def get_version(self, component: str) -> str:
        return self._versions.get(component) or COMPONENTS[component].resolve_version(self.profile.versions[component])

    def describe_environment(self, requirements: Requirements) -> dict[str, str]:
        return {**self._select_versions(requirements), "emulated": "the GPUs, which are only numbers on real nodes"}

    def check_requirements(self, requirements: Requirements) -> None:
        reject_lab_only_requirements(requirements, "kind", extra_components=[DASHBOARD])
        if requirements.device_features:
            raise Unsupported("It claims devices, and kind's nodes have no DRA driver.")
        super().check_requirements(requirements)
        for name in self._select_versions(requirements).keys() & {"kueue", "jobset", "lws"}:
            if reason := COMPONENTS[name].get_unsupported_reason(self._versions):
                raise Unsupported(reason)
        if len(requirements.nodes) > self._worker_count:
            raise Unsupported(
                f"It needs {len(requirements.nodes)} nodes, and {self.profile.kind_config} has {self._worker_count}."
            )

    def run_diagnostics(self, requirements: Requirements) -> Iterator[tuple[str, str, bool]]:
        for alternatives in (*([tool] for tool in _list_tools(requirements)), CONTAINER_ENGINES):
            binary_path = next(filter(None, map(shutil.which, alternatives)), None)
            yield alternatives[0], binary_path or "not on the PATH", binary_path is not None
        yield from super().run_diagnostics(requirements)

    def sweep_orphans(self, report: Callable[[str], None], remove: bool) -> None:
        directories = KindDirectory.list_all()
        stale = [entry for entry in directories if not entry.is_in_use]
        for entry in directories:
            report(
                f"The kind cluster {entry.name} is {'left by a run that has ended' if entry in stale else 'in use'}."
            )
        if not stale:
            report("Nothing is left of any dead run.")
        for entry in stale if remove else ():
            entry.delete_cluster()
            report(f"Deleted {entry.name}.")

    def install_programs(self, all_requirements: Sequence[Requirements]) -> list[str | None]:
        missing_tools = (
            " and ".join(tool for tool in _list_tools(requirements) if not shutil.which(tool))
            for requirements in all_requirements
        )
        return [f"The kind profile needs {missing} on the PATH." if missing else None for missing in missing_tools]

    def open_cluster(self, requirements: Requirements) -> Cluster:
        config = dict(self._config)
        if self.get_version("kubernetes") in RESIZE_GATE_DISABLED_VERSIONS:
            config["featureGates"] = {**config.get("featureGates", {}), "InPlacePodVerticalScaling": True}
        return KindCluster(self.profile, config, self._select_versions(requirements))

    def _select_versions(self, requirements: Requirements) -> dict[str, str]:
        names = {"kubernetes", *requirements.components}
        names |= {dependency for name in names & MANIFEST_URLS.keys() for dependency in COMPONENTS[name].requires}
        versions = {**self._versions, DASHBOARD: self._versions["kueue"]}
        return {name: version for name, version in versions.items() if name in names}

    @property
    def _worker_count(self) -> int:
        return sum(node.get("role") == "worker" for node in self._config["nodes"])

    @cached_property
    def _config(self) -> Object:
        """The kind configuration from the profile's directory, or else the bundled one."""
        name = self.profile.kind_config or ""
        file = next(
            (
                directory / name
                for directory in (self.profile.folder, BUNDLED_PROFILES_DIRECTORY)
                if (directory / name).is_file()
            ),
            None,
        )
        if file is None:
            raise Mistake(f'The kind configuration "{name}" is not in {self.profile.folder}.')
        try:
            config = yaml.safe_load(file.read_text())
        except yaml.YAMLError as error:
            raise Mistake(f"{file}: {error}") from None
        nodes = config.get("nodes") if isinstance(config, dict) else None
        if not nodes or not isinstance(nodes, list) or not all(isinstance(node, dict) for node in nodes):
            raise Mistake(f"{file}: A kind configuration lists its `nodes`.")
        return dict(config)


def _list_tools(requirements: Requirements) -> list[str]:
    return ["kind", "kubectl", *(["git"] if needs_git(requirements.components) else [])]


def _resolve_image_version(requested_version: str) -> str:
    """Resolve `requested_version` to a node image version.

    A full version is accepted unchecked, because kind keeps publishing images.
    """
    releases_by_minor = {release.rpartition(".")[0]: release for release in NODE_IMAGES}
    parts = requested_version.strip().removeprefix("v").split(".")
    if len(parts) == 3 and all(map(str.isdecimal, parts)):
        return ".".join(parts)
    if ".".join(parts) not in releases_by_minor:
        raise build_unknown_name_error("kubernetes version for kind", requested_version, releases_by_minor)
    return releases_by_minor[".".join(parts)]
