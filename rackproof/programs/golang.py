"""Programs that are built from their Go module with a private Go toolchain."""

import json
import shutil
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rackproof.errors import InfrastructureError
from rackproof.programs.base import Program
from rackproof.programs.go_estimates import estimate_build
from rackproof.programs.go_toolchain import Toolchain, build_compiler_flags, open_toolchain

SHARED_LIBRARY_MODULES = {"36": "sigs.k8s.io/kueue@v0.19.2", "37": "github.com/kubeflow/trainer/v2@v2.4.0"}
"""By Kubernetes minor version, the module whose go.mod has the library versions that programs share."""
DEFAULT_KUBERNETES_MINOR = "36"
"""That of the default Kueue, whose libraries the first install compiles."""


@dataclass(frozen=True, kw_only=True)
class GoProgram(Program):
    module: str
    binaries: Mapping[str, str]
    """Maps each binary name to its main package, relative to the module."""
    files: tuple[str, ...] = ()
    """Glob patterns of module files to copy, such as CRDs, so that they always match the binary."""
    linker_variables: Mapping[str, str] = field(default_factory=dict)
    """Go variables to set at link time."""
    copies_replace_directives: bool = False
    """Copy the `replace` directives from the module's go.mod, since Go ignores those of a dependency."""
    sibling_version: str | None = None
    """The published version of the modules that go.mod replaces with directories of the same repository."""
    uses_inlining: bool = False
    """Inline outside the standard library too, which compiles slower. Set it if the binary's speed bounds the lab's."""
    shares_libraries: bool = False
    """Raise its libraries to the versions in the SHARED_LIBRARY_MODULES entry for its Kubernetes minor version."""
    downgrades_libraries: bool = False
    """With `shares_libraries`, also lower those that are newer. Set it only for a release that was tested so."""
    required_disk_gigabytes: float = 5

    def download(self, scratch_directory: Path) -> None:
        with open_toolchain(self, scratch_directory) as go:
            go_mod = read_go_mod(go, f"{self.module}@v{self.version}")
            if edit_flags := [*self._list_replace_flags(go_mod), *self._list_require_flags(go, go_mod)]:
                go("mod", "edit", *edit_flags)
            go("get", "-tool", *(f"{package}@v{self.version}" for package in self._packages.values()))
            go.compile_standard_library()

    def estimate_tasks(self, scratch_directory: Path) -> Mapping[Hashable, float]:
        with open_toolchain(self, scratch_directory) as go:
            return estimate_build(go, self._packages.values(), self.uses_inlining)

    def build(self, output_directory: Path, scratch_directory: Path) -> None:
        linker_flags = " ".join(["-s -w", *(f"-X {name}={value}" for name, value in self.linker_variables.items())])
        flags = [*build_compiler_flags(self.uses_inlining), f"-ldflags={linker_flags}"]
        with open_toolchain(self, scratch_directory) as go:
            for name, package in self._packages.items():
                go("build", *flags, "-o", str(output_directory / "bin" / name), package)
            self._copy_files(Path(go("list", "-m", "-f", "{{.Dir}}", self.module).strip()), output_directory)

    @property
    def _packages(self) -> dict[str, str]:
        return {name: f"{self.module}/{path}".removesuffix("/.") for name, path in self.binaries.items()}

    def _list_replace_flags(self, go_mod: Mapping[str, Any]) -> Iterator[str]:
        if self.copies_replace_directives:
            for directive in go_mod.get("Replace") or ():
                module, target = directive["Old"]["Path"], directive["New"]
                if "Version" in target:
                    yield f"-replace={module}={target['Path']}@{target['Version']}"
                else:
                    yield f"-replace={module}={module}@{self.sibling_version}"

    def _list_require_flags(self, go: Toolchain, go_mod: Mapping[str, Any]) -> Iterator[str]:
        """Go selects the highest required version of a library, and ignores a requirement of an excluded one."""
        own_versions = _get_required_versions(go_mod)
        shared_module = SHARED_LIBRARY_MODULES.get(_get_kubernetes_minor(own_versions))
        if not self.shares_libraries or not shared_module:
            return
        shared_versions = _get_required_versions(read_go_mod(go, shared_module))
        for module, own_version in own_versions.items():
            # A module with the program's version is a part of its release.
            if module in shared_versions and own_version != f"v{self.version}":
                yield f"-require={module}@{shared_versions[module]}"
                if self.downgrades_libraries and own_version != shared_versions[module]:
                    yield f"-exclude={module}@{own_version}"

    def _copy_files(self, module_directory: Path, output_directory: Path) -> None:
        for pattern in self.files:
            matching_files = list(module_directory.glob(pattern))
            if not matching_files:
                raise InfrastructureError(f"The module {self.module} has no file like {pattern}.")
            for file in matching_files:
                destination = output_directory / file.relative_to(module_directory)
                destination.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, destination)


def read_go_mod(go: Toolchain, module_version: str) -> dict[str, Any]:
    module = json.loads(go("list", "-m", "-e", "-json", module_version))
    if "Error" in module:
        raise InfrastructureError(f"The module registry answered: {' '.join(module['Error']['Err'].split())}")
    return dict(json.loads(go("mod", "edit", "-json", module["GoMod"])))


def _get_required_versions(go_mod: Mapping[str, Any]) -> dict[str, str]:
    return {requirement["Path"]: requirement["Version"] for requirement in go_mod.get("Require") or ()}


def _get_kubernetes_minor(required_versions: Mapping[str, str]) -> str:
    version = required_versions.get("k8s.io/apimachinery")
    return version.split(".")[1] if version else DEFAULT_KUBERNETES_MINOR
