"""KueueViz, which no package registry provides. It runs from the user's builds or from its images."""

from dataclasses import dataclass
from pathlib import Path

from rackproof.errors import InfrastructureError
from rackproof.programs.base import Program

UNSET_VERSION, CUSTOM_VERSION = "none", "custom"
USAGE_HINT = "-D kueueviz_backend=FILE -D kueueviz_frontend=DIR"
ADDRESS_SECRET = ("kueueviz-address", "default")
"""The name and namespace of the Secret in which the lab stores the dashboard's address."""


@dataclass(frozen=True, kw_only=True)
class MissingKueueViz(Program):
    def build(self, output_directory: Path, scratch_directory: Path) -> None:
        raise InfrastructureError(f"It is in no package registry. Give its builds: {USAGE_HINT}")
