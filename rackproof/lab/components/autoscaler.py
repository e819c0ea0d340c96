"""The cluster autoscaler's ProvisioningRequest API. No autoscaler runs: the scenario sets each request's status."""

import re
from typing import TYPE_CHECKING

from rackproof.errors import Mistake
from rackproof.lab.component import Component
from rackproof.programs.base import Program
from rackproof.programs.go_files import GoFiles

if TYPE_CHECKING:
    from rackproof.lab.environment import LabEnvironment


class Autoscaler(Component):
    name = "autoscaler"
    # The module has no tagged releases. This is the commit that Kueue depends on.
    releases = ("0.0.0-20240830133931-adfbe7e45277",)
    crd_patterns = ("config/crd/*_provisioningrequests.yaml",)
    crd_name_patterns = ("provisioningrequests.autoscaling.x-k8s.io",)
    binaries = ()
    source_keys = ("manifests",)

    def resolve_version(self, requested_version: str) -> str:
        version = requested_version.strip().removeprefix("v")
        if not re.fullmatch(r"\d+\.\d+\.\d+(-[\w.-]+)?", version, re.ASCII):
            raise Mistake(f'"{requested_version}" is not a Go module version of autoscaler, like {self.releases[0]}.')
        return version

    def describe_untested_version(self, version: str) -> str | None:
        return None if version in self.releases else f"Rackproof was tested only with {self.releases[0]}"

    def get_program(self, version: str) -> Program:
        module = "k8s.io/autoscaler/cluster-autoscaler/apis"
        return GoFiles(
            name=self.name, version=version, module=module, binaries={}, files=self.crd_patterns, install_seconds=15
        )

    def start(self, lab: LabEnvironment) -> None:
        """Start nothing, because the component is only a CRD."""
