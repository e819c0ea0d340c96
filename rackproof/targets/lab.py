"""The lab target: selects the required binaries, and starts or reuses a lab."""

import os
import sys
from collections.abc import Iterator, Sequence

from rackproof.errors import InfrastructureError, Mistake, Unsupported
from rackproof.kube.resources import Object
from rackproof.lab.components import COMPONENTS, CORE_COMPONENTS
from rackproof.lab.components.kueue import Kueue
from rackproof.lab.control import SupervisorClient
from rackproof.lab.directory import LabDirectory
from rackproof.lab.spec import LabSpec
from rackproof.programs.base import Program
from rackproof.programs.install import install_programs
from rackproof.requirements import KubernetesSettings, Requirements, deep_merge
from rackproof.targets.base import Cluster, Target
from rackproof.targets.emulated_devices import build_lab_settings
from rackproof.targets.host_load import CpuMonitor, count_affordable_labs
from rackproof.targets.lab_builds import LabBuilds
from rackproof.targets.lab_cluster import LabCluster
from rackproof.targets.profile import Profile

SCENARIOS_PER_CORE = 12
MAX_CONCURRENT_SCENARIOS = 64
MAX_LABS_PER_CORE = 3
RBAC_SETTINGS = {"kubernetes": KubernetesSettings(api_server_flags={"authorization-mode": "RBAC"})}


class LabTarget(Target):
    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        if sys.platform != "linux":
            raise Mistake("The lab needs Linux. Use a Linux virtual machine, or name another profile: -D cluster=NAME.")
        self._builds = LabBuilds(profile)
        self._core_count = core_count = len(os.sched_getaffinity(0))
        self._cpu_monitor = CpuMonitor()
        self.max_concurrent_scenarios = min(SCENARIOS_PER_CORE * core_count, MAX_CONCURRENT_SCENARIOS)
        self.max_concurrent_clusters = max(2, core_count // 2)

    def get_version(self, component: str) -> str:
        return self._builds.versions[component]

    def resolve_profile(self) -> Profile:
        """Return the profile with the releases that the lab runs. That of an image is known only once it is pulled."""
        return self.profile.model_copy(update={"versions": self._builds.versions})

    def describe_environment(self, requirements: Requirements) -> dict[str, str]:
        descriptions = map(self._builds.describe_component, self._select_versions(requirements))
        return {
            **{key: value for description in descriptions for key, value in description.items()},
            **{
                f"{name} configuration": summary
                for name in self._select_versions(requirements)
                if (summary := COMPONENTS[name].configuration_summary)
            },
            "emulated": "the nodes and their kubelets, by KWOK; no container runs",
        }

    def check_requirements(self, requirements: Requirements) -> None:
        super().check_requirements(requirements)
        versions = self._select_versions(requirements)
        for name in versions:
            if reason := COMPONENTS[name].get_unsupported_reason(versions):
                raise Unsupported(reason)

    def run_diagnostics(self, requirements: Requirements) -> Iterator[tuple[str, str, bool]]:
        yield "machine", f"Linux, with room for {self.max_concurrent_scenarios} scenarios at once", True
        for name in self._select_versions(requirements):
            yield from (
                (key, value, True) for key, value in self._builds.describe_component(name).items() if key != name
            )
        for program in self._list_programs(requirements):
            install_estimate = (
                f"installed when first needed; from empty caches, about {program.install_seconds} s on two cores "
                f"and {program.required_disk_gigabytes:g} GB"
            )
            status = "installed" if program.install_directory.exists() else install_estimate
            yield program.name, f"{str(program).removeprefix(f'{program.name} ')}, {status}", True

    def install_programs(self, all_requirements: Sequence[Requirements]) -> list[str | None]:
        name_lists = [self._select_versions(requirements) for requirements in all_requirements]
        programs = {name: self._builds.list_programs(name) for names in name_lists for name in names}
        program_failures = install_programs([program for group in programs.values() for program in group])
        failures = {}
        for name in programs:
            if messages := [
                program_failures[program.name] for program in programs[name] if program.name in program_failures
            ]:
                failures[name] = messages[0]
            try:
                self._builds.pull_release_images(name)
            except InfrastructureError as error:
                failures[name] = str(error)
        return [next(filter(None, map(failures.get, names)), None) for names in name_lists]

    def resolve_kueue_settings(self, requirements: Requirements) -> Object | None:
        spec = self._build_spec(requirements)
        return Kueue().resolve_settings(spec) if Kueue.name in spec.versions else None

    def open_cluster(self, requirements: Requirements) -> Cluster:
        spec = self._build_spec(requirements)
        if not requirements.dedicated_cluster and (client := SupervisorClient.find_shared_lab(spec)):
            return LabCluster(client, self.profile, is_private=False)
        return LabCluster(SupervisorClient.start_lab(spec), self.profile, is_private=True)

    def try_reset_cluster(self, cluster: Cluster, requirements: Requirements) -> bool:
        assert isinstance(cluster, LabCluster)
        return requirements.dedicated_cluster and cluster.try_reset(self._build_spec(requirements))

    def has_capacity_for_cluster(self, open_count: int) -> bool:
        if open_count >= MAX_LABS_PER_CORE * self._core_count or (open_count and count_affordable_labs() < 1):
            return False
        return open_count < self.max_concurrent_clusters or self._cpu_monitor.has_idle_core()

    def _list_programs(self, requirements: Requirements) -> list[Program]:
        return [
            program
            for name in self._select_versions(requirements)
            for program in (*self._builds.list_image_programs(name), *self._builds.list_programs(name))
        ]

    def _select_versions(self, requirements: Requirements) -> dict[str, str]:
        names = {component.name for component in CORE_COMPONENTS} | requirements.components
        while dependencies := {dependency for name in names for dependency in COMPONENTS[name].requires} - names:
            names |= dependencies
        return {name: self.get_version(name) for name in COMPONENTS if name in names}

    def _build_spec(self, requirements: Requirements) -> LabSpec:
        versions = self._select_versions(requirements)
        for name in versions:
            self._builds.pull_release_images(name)
        settings = build_lab_settings(requirements, self.profile, versions.get(Kueue.name))
        return LabSpec(
            versions,
            deep_merge(RBAC_SETTINGS, settings) if self.profile.enforce_rbac else settings,
            requirements.legacy_apis,
            uses_release_defaults=requirements.dedicated_cluster,
            custom_files={name: files for name in versions if (files := self._builds.get_custom_files(name))},
        )


def stop_detached_labs() -> int:
    """Stop every detached lab, and return the number stopped."""
    stopped_count = 0
    for lab_directory in LabDirectory.list_all():
        if lab_directory.detached_marker.exists():
            try:
                SupervisorClient(lab_directory).stop_lab()
            except InfrastructureError:
                continue
            stopped_count += 1
    return stopped_count
