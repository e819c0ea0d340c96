"""Karpenter, with its upstream KWOK provider for emulated nodes."""

from http import HTTPStatus
from typing import TYPE_CHECKING

from rackproof.lab.component import Component
from rackproof.lab.network_namespace import check_namespace_support
from rackproof.programs.base import Program
from rackproof.programs.golang import GoProgram

if TYPE_CHECKING:
    from rackproof.lab.environment import LabEnvironment

HEALTH_PORT = 8081


class Karpenter(Component):
    name = "karpenter"
    releases = ("1.0.8", "1.1.0", "1.12.0", "1.16.0")
    crd_patterns = ("pkg/apis/crds/*.yaml", "kwok/apis/crds/*.yaml")
    crd_name_patterns = ("*.karpenter.*", "capacitybuffers.autoscaling.x-k8s.io")

    def get_program(self, version: str) -> Program:
        is_default_release = version == self.releases[-1]
        return GoProgram(
            name=self.name,
            version=version,
            module="sigs.k8s.io/karpenter",
            binaries={"karpenter": "kwok"},
            files=self.crd_patterns,
            shares_libraries=is_default_release,
            downgrades_libraries=is_default_release,
            install_seconds=180,
        )

    def get_unsupported_reason(self, versions: dict[str, str]) -> str | None:
        return check_namespace_support("Karpenter")

    def start(self, lab: LabEnvironment) -> None:
        lab.start_isolated_process(
            self,
            "karpenter",
            "--disable-leader-election=true",
            f"--health-probe-port={HEALTH_PORT}",
            "--batch-idle-duration=100ms",
            # Other scenarios' pending pods would keep a batch open for this long.
            "--batch-max-duration=1s",
            # Only v1.0 reads these two variables. Its webhook converts an older API that Rackproof does not use.
            environment={"SYSTEM_NAMESPACE": "kube-system", "DISABLE_WEBHOOK": "true"},
            served_port=HEALTH_PORT,
        )
        lab.wait_until_ready(self.name, lambda: lab.fetch_http_status(self.name, "/readyz") == HTTPStatus.OK)
