"""Files that are copied from a Go module without compiling it."""

import json
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path

from rackproof.programs.go_toolchain import open_toolchain
from rackproof.programs.golang import GoProgram, read_go_mod


@dataclass(frozen=True, kw_only=True)
class GoFiles(GoProgram):
    required_disk_gigabytes: float = 1

    def download(self, scratch_directory: Path) -> None:
        with open_toolchain(self, scratch_directory) as go:
            read_go_mod(go, f"{self.module}@v{self.version}")
            go("mod", "download", f"{self.module}@v{self.version}")

    def estimate_tasks(self, scratch_directory: Path) -> Mapping[Hashable, float]:
        return {}

    def build(self, output_directory: Path, scratch_directory: Path) -> None:
        with open_toolchain(self, scratch_directory) as go:
            module_json = go("mod", "download", "-json", f"{self.module}@v{self.version}")
            self._copy_files(Path(json.loads(module_json)["Dir"]), output_directory)
