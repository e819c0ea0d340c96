"""Run a program in its own network namespace, connected through Unix sockets in the lab directory.

This file also runs as a script in that directory, so it imports only the standard library.
"""

import ctypes
import fcntl
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from pathlib import Path

API_SOCKET = "api.socket"
LOOPBACK = "127.0.0.1"
MS_BIND = 0x1000
PRIVATE_TMP_VARIABLE = "RACKPROOF_OWN_TMP"
"""Environment variable that names the directory to bind-mount at /tmp for the program."""
SIOCSIFFLAGS, IFF_UP = 0x8914, 0x1
PR_SET_PDEATHSIG = 1
SCRIPT_COMMAND = [sys.executable, "-I", "-S", __file__]


def build_isolated_command(api_port: int, name: str, served_port: int | None, command: list[str]) -> list[str]:
    return [*SCRIPT_COMMAND, str(api_port), name, str(served_port or 0), *command]


@cache
def check_namespace_support(program: str) -> str | None:
    """Return the reason that `program` cannot run in a network namespace on this host, or None."""
    probe_process = subprocess.run(SCRIPT_COMMAND, capture_output=True, text=True)
    if probe_process.returncode == 0:
        return None
    return (
        f"{program} listens on every interface, so it runs only in a network namespace, which this machine refuses "
        f"({probe_process.stderr.strip().rpartition('\n')[2]}). Allow unprivileged user namespaces: on Ubuntu, "
        "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`."
    )


def forward_connections(
    listener: socket.socket,
    family: socket.AddressFamily,
    address: str | tuple[str, int],
    connection_context: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> None:
    """Forward each connection accepted by `listener` to `address`, until this process exits."""

    def copy_stream(source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    def forward_connection(client: socket.socket) -> None:
        with suppress(OSError), client, connection_context(), socket.socket(family) as upstream:
            upstream.connect(address)
            for connection in (client, upstream):
                if connection.family == socket.AF_INET:
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            upload_thread = threading.Thread(target=copy_stream, args=(client, upstream), daemon=True)
            upload_thread.start()
            copy_stream(upstream, client)
            upload_thread.join()

    def accept_connections() -> None:
        while True:
            threading.Thread(target=forward_connection, args=(listener.accept()[0],), daemon=True).start()

    threading.Thread(target=accept_connections, daemon=True).start()


def _enter_network_namespace() -> None:
    user_id = os.geteuid()
    os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNET)
    Path("/proc/self/uid_map").write_text(f"{user_id} {user_id} 1")
    with socket.socket() as ioctl_socket:
        fcntl.ioctl(ioctl_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def _start_process(command: list[str]) -> subprocess.Popen[bytes]:
    libc = ctypes.CDLL(None, use_errno=True)  # The standard library has neither prctl nor mount.
    private_tmp_directory, parent_pid = os.environ.get(PRIVATE_TMP_VARIABLE), os.getpid()

    def prepare_child() -> None:
        libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent_pid:
            os._exit(1)
        if private_tmp_directory:
            os.unshare(os.CLONE_NEWNS)
            if libc.mount(os.fsencode(private_tmp_directory), b"/tmp", None, MS_BIND, None):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    # Open the binary before the bind mount, which would hide a path under /tmp.
    binary_descriptor = os.open(command[0], os.O_PATH)
    executable = f"/proc/self/fd/{binary_descriptor}" if private_tmp_directory else None
    return subprocess.Popen(command, executable=executable, pass_fds=[binary_descriptor], preexec_fn=prepare_child)


def _main(arguments: list[str]) -> int:
    _enter_network_namespace()
    if not arguments:
        return 0
    api_port, name, served_port, *command = arguments
    api_listener = socket.create_server((LOOPBACK, int(api_port)))
    Path(f"{name}.socket").unlink(missing_ok=True)
    program_listener = socket.create_server(f"{name}.socket", family=socket.AF_UNIX) if int(served_port) else None
    # Fork before starting any thread, because `preexec_fn` runs Python code in the child.
    process = _start_process(command)
    forward_connections(api_listener, socket.AF_UNIX, API_SOCKET)
    if program_listener:
        forward_connections(program_listener, socket.AF_INET, (LOOPBACK, int(served_port)))
    exit_code = process.wait()
    return exit_code if exit_code >= 0 else 128 - exit_code


if __name__ == "__main__":
    sys.exit(_main(sys.argv[1:]))
