"""etcd, on Unix sockets in the lab directory, because any local user could connect to a loopback port."""

from typing import TYPE_CHECKING

from rackproof.lab.component import Component
from rackproof.programs.base import Program
from rackproof.programs.golang import GoProgram

if TYPE_CHECKING:
    from rackproof.lab.environment import LabEnvironment

# etcd requires `host:port`, and uses it as the name of a socket in its working directory.
CLIENT_SOCKET = "etcd-client:0"
PEER_URL = "unix://etcd-peer:0"


class Etcd(Component):
    name = "etcd"
    releases = ("3.6.18", "3.7.5")
    data_directory_name = "etcd"
    image_templates = ("gcr.io/etcd-development/etcd:v{}",)

    def get_program(self, version: str) -> Program:
        is_default_release = version == self.releases[-1]
        return GoProgram(
            name=self.name,
            version=version,
            module="go.etcd.io/etcd/server/v3",
            binaries={"etcd": "."},
            shares_libraries=is_default_release,
            downgrades_libraries=is_default_release,
            install_seconds=70,
        )

    def start(self, lab: LabEnvironment) -> None:
        (lab.directory / CLIENT_SOCKET).unlink(missing_ok=True)
        lab.start_process(
            self,
            "etcd",
            f"--data-dir={self.data_directory_name}",
            f"--listen-client-urls=unix://{CLIENT_SOCKET}",
            f"--advertise-client-urls=unix://{CLIENT_SOCKET}",
            f"--listen-peer-urls={PEER_URL}",
            f"--initial-advertise-peer-urls={PEER_URL}",
            f"--initial-cluster=default={PEER_URL}",
            "--heartbeat-interval=10",
            "--election-timeout=50",
            "--unsafe-no-fsync",
            "--snapshot-count=2000",
            "--max-wals=1",
            "--max-snapshots=1",
            "--log-level=error",
        )
        lab.wait_until_ready("etcd", (lab.directory / CLIENT_SOCKET).exists)
