"""A private Go toolchain."""

import shutil
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rackproof.programs.base import Program, run_tool
from rackproof.programs.conda import create_environment
from rackproof.programs.go_cache import use_go_cache
from rackproof.programs.staging import install_program

GO_VERSION = "1.27.5"
COMPILER_FLAGS = "-dwarf=false -d=gcstart=512"
"""Emit no debug information, and collect no garbage until the compiler's heap reaches 512 MB."""

_launcher_lock, _standard_library_lock = threading.Lock(), threading.Lock()


@dataclass(frozen=True, kw_only=True)
class GoLauncher(Program):
    """conda-forge's `go` command without its compiler. It downloads GO_VERSION as a module and executes that."""

    def build(self, output_directory: Path, scratch_directory: Path) -> None:
        create_environment("go-nocgo", self.version, scratch_directory / "go", scratch_directory)
        (output_directory / "bin").mkdir()
        for path in ("bin/go", "go.env"):
            shutil.copy(scratch_directory / "go/go" / path, output_directory / path)


LAUNCHER = GoLauncher(name="go-launcher", version="1.26.3")


@dataclass(frozen=True)
class Toolchain:
    module_directory: Path
    environment: Mapping[str, str]

    def __call__(self, *arguments: str) -> str:
        return run_tool([LAUNCHER.install_directory / "bin/go", *arguments], self.module_directory, self.environment)

    def compile_standard_library(self) -> None:
        """Compile the packages that every program imports, while other threads still wait for their downloads."""
        with _standard_library_lock:
            self("build", *build_compiler_flags(uses_inlining=False), "net/http")


def build_compiler_flags(uses_inlining: bool) -> list[str]:
    """Return the flags that are part of a build cache key. The standard library's are equal for all programs."""
    inlining_flag = "" if uses_inlining else " -l"
    return ["-trimpath", f"-gcflags=all={COMPILER_FLAGS}{inlining_flag}", f"-gcflags=std={COMPILER_FLAGS}"]


@contextmanager
def open_toolchain(program: Program, scratch_directory: Path) -> Iterator[Toolchain]:
    """Yield `go` in a module directory of `program` alone, since a graph of several programs does not compile."""
    with _launcher_lock:
        install_program(LAUNCHER, scratch_directory)
    module_directory = scratch_directory / f"module-{program.install_directory.name}"
    if not module_directory.exists():
        module_directory.mkdir()
        (module_directory / "go.mod").write_text(f"module lab\n\ngo {GO_VERSION}\n")
    with use_go_cache() as (build_cache, module_cache):
        environment = {
            "CGO_ENABLED": "0",
            "GOARCH": "",
            "GOCACHE": str(build_cache),
            "GOFLAGS": "-modcacherw -buildvcs=false",
            "GOGC": "400",
            "GOMODCACHE": str(module_cache),
            "GOOS": "",
            "GOPATH": str(scratch_directory / "gopath"),
            "GOROOT": str(LAUNCHER.install_directory),
            "GOTMPDIR": str(module_directory),
            "GOTOOLCHAIN": f"go{GO_VERSION}",
            "GOWORK": "off",
        }
        yield Toolchain(module_directory, environment)
