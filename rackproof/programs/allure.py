"""The Allure report generator and its Node.js runtime."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from rackproof.programs.base import Program, run_tool
from rackproof.programs.conda import create_environment

NODE_VERSION = "26.10.0"
NODE_ENVIRONMENT = {"UV_THREADPOOL_SIZE": "1", "NODE_OPTIONS": "--max-semi-space-size=64"}
"""Allure streams thousands of small files, so by default much of its time goes to waking I/O threads and to GC."""


@dataclass(frozen=True, kw_only=True)
class AllureProgram(Program):
    def build(self, output_directory: Path, scratch_directory: Path) -> None:
        node_directory = output_directory / "node"
        create_environment("nodejs", NODE_VERSION, node_directory, scratch_directory)
        run_tool(
            [
                node_directory / "bin/npm",
                "install",
                "--ignore-scripts",
                "--no-audit",
                "--prefix",
                output_directory,
                f"allure@{self.version}",
            ],
            output_directory,
            {
                "PATH": f"{node_directory / 'bin'}{os.pathsep}{os.environ.get('PATH', '')}",
                "npm_config_cache": str(scratch_directory / "npm"),
            },
        )
        shutil.rmtree(node_directory / "include")

    def run(self, arguments: list[str | Path], working_directory: Path) -> None:
        run_tool(
            [
                self.install_directory / "node/bin/node",
                self.install_directory / "node_modules/allure/cli.js",
                *arguments,
            ],
            working_directory,
            NODE_ENVIRONMENT,
        )


ALLURE = AllureProgram(name="allure", version="3.34.1", install_seconds=25)
