"""The static description of a component: its releases, binaries, manifests and images."""

import re
from abc import ABC, abstractmethod
from typing import ClassVar

from packaging.version import Version

from rackproof.errors import Mistake, build_unknown_name_error
from rackproof.programs.base import Program

RELEASE_PATTERN = re.compile(r"\d+\.\d+\.\d+(-(alpha|beta|rc)\.?\d+)?", re.ASCII)


class ComponentDefinition(ABC):
    name: ClassVar[str]
    releases: ClassVar[tuple[str, ...]]
    """The release that each minor version resolves to, in ascending order. Any other exact release is accepted too."""
    newest_tested_release: ClassVar[str | None] = None
    """Set it if the last entry of `releases` has not been tested."""
    requires: ClassVar[tuple[str, ...]] = ()
    """Names of the components that it depends on."""
    crd_patterns: ClassVar[tuple[str, ...]] = ()
    """Glob patterns of its CRD files in its Go module. The CRDs exist before any controller starts."""
    crd_name_patterns: ClassVar[tuple[str, ...]] = ()
    """Glob patterns that select its CRDs in a release's manifests file, which may also contain those of others."""
    webhook_patterns: ClassVar[tuple[str, ...]] = ()
    """Glob patterns of its webhook manifests in its Go module."""
    image_templates: ClassVar[tuple[str, ...]] = ()
    """The upstream image of each of `binaries`, then that of a frontend, with `{}` for the release."""
    install_url: ClassVar[str | None] = None
    """Its upstream manifests or kustomization for a real cluster, with `{}` for the release."""
    foreign_name_prefixes: ClassVar[tuple[str, ...]] = ()
    """Name prefixes of the objects at `install_url` that belong to another component."""
    indicator_resource: ClassVar[str | None] = None
    """The `plural.group` that shows that an existing cluster has it."""
    indicator_api_version: ClassVar[str | None] = None
    """The version of `indicator_resource` that scenarios submit. Another operator may serve another version."""
    has_unused_api_versions: ClassVar[bool] = False
    """Whether its CRDs also have older API versions that no controller uses."""
    configuration_summary: ClassVar[str | None] = None
    """The lab's configuration of it, for the report."""
    kueue_frameworks: ClassVar[tuple[str, ...]] = ()
    """Kueue integration names of the job kinds that it provides."""

    @property
    def binaries(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    def source_keys(self) -> tuple[str, ...]:
        """The suffixes of the options that replace its files, such as `binary` for `kueue_binary`."""
        return ("binary", "image", "manifests") if self.crd_patterns else ("binary", "image")

    @abstractmethod
    def get_program(self, version: str) -> Program: ...

    def get_unsupported_reason(self, versions: dict[str, str]) -> str | None:
        """Return the reason that the component cannot run on this host or with `versions`, or None."""
        return None

    def resolve_version(self, requested_version: str) -> str:
        """Resolve `requested_version`, such as `1.34`, `v1.34` or `1.34.3`, to an exact release."""
        version = requested_version.strip().removeprefix("v")
        if RELEASE_PATTERN.fullmatch(version):
            return version
        releases_by_minor = {release.rpartition(".")[0]: release for release in self.releases}
        if version not in releases_by_minor:
            error = build_unknown_name_error(f"{self.name} version", requested_version, releases_by_minor)
            raise Mistake(f"{error} Any exact release, such as {self.releases[-1]}, is accepted too.")
        return releases_by_minor[version]

    def describe_untested_version(self, version: str) -> str | None:
        """Return a warning if `version` is newer than every tested release, or None."""
        if not self.releases or not RELEASE_PATTERN.fullmatch(version):
            return None
        tested_release = self.newest_tested_release or self.releases[-1]
        if Version(version) <= Version(tested_release):
            return None
        return f"{version} is newer than {tested_release}, the newest release that Rackproof was tested with"
