"""Start a lab's supervisor, find a running one, and send it requests."""

import socket
import subprocess
import sys
from contextlib import suppress

from rackproof.errors import InfrastructureError
from rackproof.lab.directory import LabDirectory
from rackproof.lab.spec import LabSpec

SUPERVISOR_EXITED_MESSAGE = "The lab's supervisor has gone, and the lab with it."


class SupervisorClient:
    """One connection to a supervisor."""

    def __init__(self, lab_directory: LabDirectory) -> None:
        self.directory = lab_directory
        try:
            self._connection = lab_directory.connect()
        except OSError:
            raise InfrastructureError(SUPERVISOR_EXITED_MESSAGE) from None

    @classmethod
    def start_lab(cls, spec: LabSpec) -> SupervisorClient:
        """Start a lab that runs until the returned connection is closed."""
        lab_directory = LabDirectory.create(spec)
        with lab_directory.listen() as listener, (lab_directory.path / "supervisor.log").open("wb") as log:
            owner = cls(lab_directory)  # The supervisor treats its first client as the owner.
            subprocess.Popen(
                [sys.executable, "-P", "-m", "rackproof.lab.supervisor", lab_directory.path, str(listener.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )
        return owner

    @classmethod
    def find_shared_lab(cls, spec: LabSpec) -> SupervisorClient | None:
        """Connect to a running shared lab that satisfies `spec`. Return None if there is none."""
        for lab_directory in LabDirectory.list_all():
            with suppress(InfrastructureError, FileNotFoundError):
                if lab_directory.shared_marker.exists() and lab_directory.read_spec().satisfies(spec):
                    return cls(lab_directory)
        return None

    def fileno(self) -> int:
        return self._connection.fileno()

    def send_request(self, *request: str) -> None:
        # If the supervisor has exited, its final error message may still be readable.
        with suppress(OSError):
            self._connection.send(request)

    def receive_response(self) -> None:
        """Wait for the response to a request or, if none is pending, for the lab to shut down."""
        try:
            status, message = self._connection.recv()
        except EOFError, OSError:
            raise InfrastructureError(SUPERVISOR_EXITED_MESSAGE) from None
        if status == "error":
            raise InfrastructureError(message)

    def call_supervisor(self, *request: str) -> None:
        self.send_request(*request)
        self.receive_response()

    def detach_lab(self, shared: bool) -> None:
        self.call_supervisor("detach")
        self.directory.detached_marker.touch()
        if shared:
            self.directory.shared_marker.touch()

    def stop_lab(self) -> None:
        """Shut down the lab, and block until its processes have exited and its directory is removed."""
        self.send_request("end")
        with suppress(EOFError, OSError):
            while True:
                self._connection.recv()
        self.close()

    def shut_down_socket(self) -> None:
        """Shut down the socket, to unblock a thread in `receive_response`."""
        with suppress(OSError), socket.fromfd(self.fileno(), socket.AF_UNIX, socket.SOCK_STREAM) as duplicate_socket:
            duplicate_socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._connection.close()
