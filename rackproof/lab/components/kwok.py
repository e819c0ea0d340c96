"""KWOK, which emulates the kubelet of every node."""

from pathlib import Path
from typing import TYPE_CHECKING

from rackproof.lab.component import Component
from rackproof.programs.base import Program
from rackproof.programs.golang import GoProgram

if TYPE_CHECKING:
    from rackproof.lab.environment import LabEnvironment

STAGES_FILE = Path(__file__).with_name("kwok_stages.yaml")


class Kwok(Component):
    name = "kwok"
    releases = ("0.8.0",)
    image_templates = ("registry.k8s.io/kwok/kwok:v{}",)

    def get_program(self, version: str) -> Program:
        return GoProgram(
            name=self.name,
            version=version,
            module="sigs.k8s.io/kwok",
            binaries={"kwok": "cmd/kwok"},
            shares_libraries=True,
            install_seconds=150,
        )

    def start(self, lab: LabEnvironment) -> None:
        lab.start_process(
            self,
            "kwok",
            f"--kubeconfig={lab.direct_kubeconfig}",
            f"--config={STAGES_FILE}",
            "--manage-all-nodes",
            "--node-lease-duration-seconds=0",
            # Pod IPs are fake. In the loopback range, an operator that connects to one reaches no other host.
            "--cidr=127.128.0.1/12",
        )
