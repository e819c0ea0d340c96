"""A lab's private directory, which holds its spec, its control socket and the lock that implements `@alone`."""

import fcntl
import json
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from multiprocessing.connection import Connection
from pathlib import Path

from rackproof.lab.spec import LabSpec
from rackproof.programs.base import get_cache_directory
from rackproof.programs.ownership import create_owned_directory, list_owned_directories, remove_owned_directory

ABANDONED_AFTER_SECONDS = 60


def get_labs_directory() -> Path:
    return Path(os.environ.get("RACKPROOF_LABS") or get_cache_directory() / "labs").absolute()


@dataclass(frozen=True)
class LabDirectory:
    path: Path

    @classmethod
    def create(cls, spec: LabSpec) -> LabDirectory:
        for directory in list_owned_directories(get_labs_directory(), "lab-"):
            cls(directory)._remove_if_abandoned()
        lab_directory = cls(create_owned_directory(get_labs_directory(), "lab-"))
        lab_directory.write_spec(spec)
        return lab_directory

    @classmethod
    def list_all(cls) -> list[LabDirectory]:
        """List the lab directories that have a control socket and a spec."""
        sockets = sorted(filter(Path.is_socket, get_labs_directory().glob("lab-*/control")))
        return [cls(path.parent) for path in sockets if path.with_name("spec.json").is_file()]

    @property
    def kubeconfig(self) -> Path:
        """Kubeconfig that connects through the supervisor's proxy, which tracks whether the lab is in use."""
        return self.path / "kubeconfig"

    @property
    def direct_kubeconfig(self) -> Path:
        """Kubeconfig that bypasses the proxy, for lab processes and clients connected to the supervisor."""
        return self.path / "kubeconfig.direct"

    @property
    def log_files(self) -> list[Path]:
        return sorted(self.path.glob("logs/*.log"))

    @property
    def shared_marker(self) -> Path:
        """Marker file that exists if other runs may use the lab."""
        return self.path / "shared"

    @property
    def detached_marker(self) -> Path:
        """Marker file that exists if the lab outlives the run that started it."""
        return self.path / "detached"

    def read_spec(self) -> LabSpec:
        return LabSpec(**json.loads((self.path / "spec.json").read_text()))

    def write_spec(self, spec: LabSpec) -> None:
        (self.path / "spec.json").write_text(json.dumps(asdict(spec)))

    def listen(self, name: str = "control") -> socket.socket:
        listener = socket.socket(socket.AF_UNIX)
        with self.open_socket_address(name) as address:
            listener.bind(address)
        listener.listen(1024)
        return listener

    def connect(self) -> Connection:
        return Connection(self.connect_socket("control").detach())

    def connect_socket(self, name: str) -> socket.socket:
        with socket.socket(socket.AF_UNIX) as client, self.open_socket_address(name) as address:
            client.connect(address)
            return client.dup()

    @contextmanager
    def open_socket_address(self, name: str) -> Iterator[str]:
        """Yield a short path to the socket `name`, whose real path may exceed the 107-byte limit of Unix sockets."""
        descriptor = os.open(self.path, os.O_PATH)
        try:
            yield f"/proc/self/fd/{descriptor}/{name}"
        finally:
            os.close(descriptor)

    @contextmanager
    def acquire_lock(self, exclusive: bool) -> Iterator[None]:
        """Hold a shared or exclusive lock on the lab.

        The turnstile lock keeps new shared holders from starving a pending exclusive request.
        """
        with (self.path / "turn.lock").open("w") as lock_file:
            with (self.path / "turnstile.lock").open("w") as turnstile:
                fcntl.flock(turnstile, fcntl.LOCK_EX)
                fcntl.flock(lock_file, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
            yield

    def _remove_if_abandoned(self) -> None:
        """Remove the directory if its supervisor was killed. A new directory may have no supervisor yet."""
        with suppress(OSError):
            if time.time() - self.path.stat().st_mtime > ABANDONED_AFTER_SECONDS:
                try:
                    self.connect().close()
                except ConnectionRefusedError, FileNotFoundError:
                    remove_owned_directory(self.path)
