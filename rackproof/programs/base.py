"""The base class and helpers for installable programs."""

import os
import signal
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path

from rackproof.errors import InfrastructureError
from rackproof.processes import create_parent_death_hook, describe_exit


def get_cache_directory() -> Path:
    if override := os.environ.get("RACKPROOF_CACHE"):
        return Path(override).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("rackproof")


@dataclass(frozen=True, kw_only=True)
class Program(ABC):
    name: str
    version: str
    install_seconds: int = 10
    """The estimated installation time on two cores, with empty caches."""
    required_disk_gigabytes: float = 1
    """The free disk space that the installation requires."""

    @property
    def install_directory(self) -> Path:
        """The directory in the cache. It exists only after a complete installation."""
        return get_cache_directory() / "programs" / f"{self.name}-{self.version}"

    def download(self, scratch_directory: Path) -> None:  # noqa: B027
        """Fetch what `estimate_tasks` needs. The downloads of one installer run are concurrent threads."""

    def estimate_tasks(self, scratch_directory: Path) -> Mapping[Hashable, float]:
        """Return the seconds of each task that `build` has left. Programs that share a task give it the same key."""
        return {self.install_directory: self.install_seconds}

    @abstractmethod
    def build(self, output_directory: Path, scratch_directory: Path) -> None:
        """Install into `output_directory`. `scratch_directory` is shared within one installer run, then deleted."""

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


def run_tool(command: list[str | Path], working_directory: Path, environment: Mapping[str, str]) -> str:
    completed_process = subprocess.run(
        command,
        cwd=working_directory,
        env={**os.environ, **environment},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        preexec_fn=create_parent_death_hook(signal.SIGKILL),
    )
    if completed_process.returncode:
        output_tail = "\n".join((completed_process.stdout + completed_process.stderr).splitlines()[-15:])
        raise InfrastructureError(
            f"`{Path(command[0]).name} {command[1]}` {describe_exit(completed_process.returncode)}:\n{output_tail}"
        )
    return completed_process.stdout
