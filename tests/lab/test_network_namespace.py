"""An isolated process connects only to the API server, is reachable only by Unix socket, and exits with its run."""

import json
import os
import queue
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from harness import BIN_DIRECTORY, create_project

from rackproof.lab.directory import LabDirectory
from rackproof.lab.network_namespace import API_SOCKET, LOOPBACK, build_isolated_command
from rackproof.lab.processes import ProcessManager

# A server that binds all interfaces and reports to each client which ports it can connect to.
SERVER_SOURCE = """
import json, socket, sys

def heard_from(port):
    try:
        with socket.create_connection(("127.0.0.1", port), timeout=20) as connection:
            return connection.recv(64).decode()
    except ConnectionRefusedError:
        return None

own, api, neighbor = map(int, sys.argv[1:])
server = socket.create_server(("", own))
print("listening", flush=True)
while True:
    with server.accept()[0] as caller:
        seen = {"api": heard_from(api), "neighbor": heard_from(neighbor)}
        caller.sendall(json.dumps(seen).encode())
"""


def reserve_port():
    """Bind a socket to a free loopback port. Connections are refused until the test calls `listen`."""
    bound_socket = socket.socket()
    bound_socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    bound_socket.bind((LOOPBACK, 0))
    return bound_socket


class IsolatedProcess:
    def __init__(self, path):
        self.lab_directory = LabDirectory(path)
        self.api = self.lab_directory.listen(API_SOCKET)
        self.sockets = program_socket, api_socket, neighbor_socket = reserve_port(), reserve_port(), reserve_port()
        neighbor_socket.listen()
        self.port, api_port, neighbor_port = (
            bound_socket.getsockname()[1] for bound_socket in (program_socket, api_socket, neighbor_socket)
        )
        program = [sys.executable, "-c", SERVER_SOURCE, str(self.port), str(api_port), str(neighbor_port)]
        command = build_isolated_command(api_port, "program", self.port, program)
        self.parent_process = subprocess.Popen(command, cwd=path, stdout=subprocess.PIPE, text=True)
        assert self.parent_process.stdout.readline() == "listening\n"
        [self.program] = psutil.Process(self.parent_process.pid).children()

    def close(self):
        self.parent_process.kill()
        self.parent_process.communicate()
        for open_socket in (self.api, *self.sockets):
            open_socket.close()


@pytest.fixture
def confined(tmp_path):
    with closing(IsolatedProcess(tmp_path)) as isolated_process:
        yield isolated_process


def list_surviving_processes(processes):
    """Return the `processes` that are still running after 30 s. Zombies count as exited."""

    def is_running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    for _ in range(300):
        if processes := list(filter(is_running, processes)):
            psutil.wait_procs(processes, timeout=0.1)
    return processes


def test_isolated_port_is_unreachable_from_host(confined):
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((LOOPBACK, confined.port), timeout=20)


def test_isolated_process_serves_unix_socket_and_reaches_only_api_server(confined):
    with (
        socket.socket(socket.AF_UNIX) as client,
        confined.lab_directory.open_socket_address("program.socket") as address,
    ):
        client.connect(address)
        confined.api.settimeout(20)
        with confined.api.accept()[0] as api_connection:
            api_connection.sendall(b"the API server")
        assert json.loads(client.recv(1024)) == {"api": "the API server", "neighbor": None}


def test_isolated_process_exits_with_parent(confined):
    confined.parent_process.kill()
    assert list_surviving_processes([confined.program]) == []


def test_isolated_process_crash_is_reported_with_log_tail(tmp_path):
    crash_messages = queue.Queue()
    processes = ProcessManager(tmp_path, crash_messages.put)
    program = [sys.executable, "-c", "print('out of luck'); raise SystemExit(3)"]
    processes.start_process("program", build_isolated_command(6443, "program", None, program), {})
    assert crash_messages.get(timeout=20) == "The lab's program exited with status 3. The end of its log:\nout of luck"


def test_denied_namespace_is_reported_and_starts_no_process(tmp_path):
    # The kernel denies a nested namespace to a user with no UID mapping in the current one.
    unshare_prefix = ["unshare", "--user"]
    check_source = "from rackproof.lab.network_namespace import check_namespace_support as why; print(why('Karpenter'))"
    output = subprocess.run(
        [*unshare_prefix, sys.executable, "-c", check_source], capture_output=True, text=True, check=True
    ).stdout
    assert "Karpenter listens on every interface" in output
    assert "Allow unprivileged user namespaces" in output
    program = [sys.executable, "-c", "print('started')"]
    completed = subprocess.run(
        [*unshare_prefix, *build_isolated_command(6443, "program", None, program)],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (completed.returncode, completed.stdout) == (1, "")


@pytest.mark.extra
def test_karpenter_is_network_isolated_and_exits_when_run_is_killed(tmp_path):
    feature = """
        Feature: A run that is killed
          @needs:karpenter
          Scenario: Never ends
            Given the run hangs
    """
    steps = """
        import os, signal
        from behave import given

        @given("the run hangs")
        def hang(context):
            os.write(int(os.environ["HANGING"]), b"now")
            signal.pause()
    """
    feature_file = create_project(tmp_path, feature, steps)
    read_fd, write_fd = os.pipe()
    environment = {**os.environ, "HANGING": str(write_fd), "RACKPROOF_LABS": str(tmp_path / "labs")}
    run = psutil.Popen([BIN_DIRECTORY / "behave", feature_file], cwd=tmp_path, env=environment, pass_fds=[write_fd])
    os.close(write_fd)
    try:
        assert os.read(read_fd, 3) == b"now"
        descendants = run.children(recursive=True)
        [karpenter] = [process for process in descendants if process.name() == "karpenter"]
        listening_addresses = [
            connection.laddr.ip for connection in karpenter.net_connections() if connection.status == psutil.CONN_LISTEN
        ]
        assert listening_addresses == [], "a socket of Karpenter's is in this machine's own network"
        assert get_network_namespace(karpenter.pid) != get_network_namespace(os.getpid())
    finally:
        run.kill()
        run.wait()
        os.close(read_fd)
    assert list_surviving_processes(descendants) == []


def get_network_namespace(pid):
    return Path(f"/proc/{pid}/ns/net").readlink()
