"""Run the CodeFlare SDK in a subprocess.

The SDK discovers credentials automatically, so the subprocess gets an empty home directory, none of the user's
environment variables, and the credentials of one API server.
"""

import signal
import site
import subprocess
import sys
import tempfile
from multiprocessing.connection import Pipe
from pathlib import Path
from typing import Any

from rackproof.errors import InfrastructureError
from rackproof.processes import create_parent_death_hook

SERVER_SCRIPT = Path(__file__).with_name("codeflare_server.py")
CALL_TIMEOUT_SECONDS = 300


class CodeFlareClient:
    def __init__(self, credentials: dict[str, Any], namespace: str) -> None:
        self.last_output = ""
        """Standard output of the last call. The SDK prints most errors instead of raising them."""
        self._home_directory = tempfile.TemporaryDirectory(prefix="rackproof-notebook-")
        self._log_path = Path(self._home_directory.name) / "errors.log"
        self._connection, child_connection = Pipe()
        with child_connection, self._log_path.open("wb") as log_file:
            self._process = subprocess.Popen(
                [sys.executable, "-P", SERVER_SCRIPT, str(child_connection.fileno())],
                cwd=self._home_directory.name,
                env={
                    "HOME": self._home_directory.name,
                    "TMPDIR": self._home_directory.name,
                    "PYTHONUSERBASE": site.getuserbase(),
                },
                stdin=subprocess.DEVNULL,
                stdout=log_file,
                stderr=log_file,
                pass_fds=[child_connection.fileno()],
                preexec_fn=create_parent_death_hook(signal.SIGKILL),
            )
        self._connection.send((credentials, namespace))

    def start_cluster(self, **configuration: Any) -> None:
        """Start a Ray cluster. `configuration` holds the arguments of the SDK's `ClusterConfiguration`."""
        self._call("start_cluster", **configuration)

    def shut_down_cluster(self, name: str) -> None:
        self._call("shut_down_cluster", name=name)

    def is_ready(self, name: str) -> bool:
        return bool(self._call("is_ready", name=name))

    def list_queues_by_flavor(self, flavor: str) -> list[str]:
        return list(self._call("list_queues_by_flavor", flavor=flavor))

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()
        self._home_directory.cleanup()

    def _call(self, method_name: str, **arguments: Any) -> Any:
        try:
            self._connection.send((method_name, arguments))
            if not self._connection.poll(CALL_TIMEOUT_SECONDS):
                raise InfrastructureError(f"The CodeFlare SDK gave no answer in {CALL_TIMEOUT_SECONDS} s.")
            result, self.last_output = self._connection.recv()
        except EOFError, OSError:
            log_tail = "\n".join(self._log_path.read_text(errors="replace").splitlines()[-12:])
            raise InfrastructureError(f"The CodeFlare SDK failed:\n{log_tail}") from None
        return result
