"""The process that owns a lab, and stops it on request, when its owner disconnects, or when a component crashes.

Clients send `(request, *arguments)` and receive `("ok", None)` or `("error", message)`. A lab that fails or stops sends
every client an unsolicited `("error", reason)`, so a client can also only listen. A client that has sent "ready" counts
as using the lab.
"""

import os
import resource
import shutil
import signal
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from socket import socket

from rackproof.errors import RackproofError
from rackproof.lab.client_tracker import ClientTracker
from rackproof.lab.components import COMPONENTS, ETCD, KUBERNETES
from rackproof.lab.directory import LabDirectory
from rackproof.lab.environment import LabEnvironment
from rackproof.lab.etcd_cache import initialize_etcd_data
from rackproof.lab.idle_restart import IdleRestarter
from rackproof.lab.processes import ProcessManager
from rackproof.lab.reset import LabResetter

MAINTENANCE_INTERVAL_SECONDS = 10


class Supervisor:
    def __init__(self, lab_directory: LabDirectory, listener: socket) -> None:
        self._directory, self._listener = lab_directory, listener
        self._processes = ProcessManager(lab_directory.path, on_crash=self._handle_failure)
        self._clients: set[Connection] = set()
        self._client_tracker = ClientTracker()
        self._send_lock = threading.Lock()
        self._ready, self._stop_requested = threading.Event(), threading.Event()
        self._stop_reason = ""
        self._detached = False
        self._resetter: LabResetter | None = None

    def serve(self) -> None:
        for task in (self._run_lab, self._accept_clients):
            threading.Thread(target=task, daemon=True).start()
        try:
            while not self._stop_requested.wait(MAINTENANCE_INTERVAL_SECONDS):
                self._processes.trim_logs()
        finally:
            self._broadcast_error(self._stop_reason or "The lab was stopped.")
            self._processes.kill_all()
            shutil.rmtree(self._directory.path, ignore_errors=True)

    def request_stop(self, reason: str) -> None:
        self._stop_reason = self._stop_reason or reason
        self._stop_requested.set()

    def _handle_failure(self, reason: str) -> None:
        """Stop the lab, unless it is detached.

        A detached lab holds user data, so it only stops accepting runs, and its remaining processes keep running.
        """
        if not self._detached:
            return self.request_stop(reason)
        self._stop_reason = self._stop_reason or reason
        self._directory.shared_marker.unlink(missing_ok=True)
        print(reason, flush=True)
        return self._broadcast_error(self._stop_reason)

    def _run_lab(self) -> None:
        try:
            lab = self._start_components()
            if lab.spec.uses_release_defaults:  # Only such a lab is dedicated to one scenario.
                self._resetter = LabResetter(lab)
            self._ready.set()
            restarter = IdleRestarter(lab)
            while not self._stop_requested.wait(MAINTENANCE_INTERVAL_SECONDS):
                if self._directory.shared_marker.exists():
                    restarter.restart_if_due()
        except (RackproofError, OSError) as error:
            self._handle_failure(self._processes.describe_crash() or f"The lab did not start. {error}")
        except Exception:
            self._handle_failure(f"The lab did not start.\n{traceback.format_exc()}")

    def _start_components(self) -> LabEnvironment:
        spec = self._directory.read_spec()
        components = [COMPONENTS[name] for name in spec.versions]
        lab = LabEnvironment(self._directory.path, spec, components, self._processes, self._client_tracker)
        initialize_etcd_data(lab)
        ETCD.start(lab)
        components = [component for component in components if component is not ETCD]
        pool = ThreadPoolExecutor(len(components))
        warm_up_futures = [pool.submit(component.warm_up) for component in components]
        KUBERNETES.start_api_server(lab)
        wait(warm_up_futures)
        for future in [pool.submit(component.start, lab) for component in components]:
            future.result()
        return lab

    def _accept_clients(self) -> None:
        is_owner = True
        while True:
            client = Connection(self._listener.accept()[0].detach())
            self._clients.add(client)
            threading.Thread(target=self._serve_client, args=(client, is_owner), daemon=True).start()
            is_owner = False

    def _serve_client(self, client: Connection, is_owner: bool) -> None:
        with suppress(EOFError, OSError), ExitStack() as exit_stack:
            while True:
                request, *arguments = client.recv()
                if request == "ready":
                    exit_stack.enter_context(self._client_tracker.track_client())
                if request in ("ready", "reset"):
                    # Respond from another thread, to detect an owner that disconnects during startup.
                    threading.Thread(target=self._handle_request, args=(client, request), daemon=True).start()
                else:
                    self._handle_request(client, request, *arguments)
        with self._send_lock:
            self._clients.discard(client)
            client.close()
        if is_owner and not self._detached:
            self.request_stop("The run that started the lab has ended.")

    def _handle_request(self, client: Connection, request: str, *arguments: str) -> None:
        try:
            match request:
                case "ready":
                    self._ready.wait()
                case "reset":
                    self._reset_lab()
                case "detach":
                    self._detached = True
                case "restart":
                    self._processes.restart_process(*arguments)
                case "stop":
                    self._processes.stop_process(arguments[0])
                case "end":
                    self.request_stop("The lab was stopped.")
        except RackproofError as error:
            return self._send_response(client, "error", str(error))
        except Exception:
            return self._send_response(client, "error", traceback.format_exc())
        if reason := self._stop_reason or self._processes.describe_crash():
            return self._send_response(client, "error", reason)
        return self._send_response(client, "ok", None)

    def _reset_lab(self) -> None:
        assert self._resetter
        self._resetter.reset_lab(self._directory.read_spec())

    def _broadcast_error(self, reason: str) -> None:
        for client in list(self._clients):
            self._send_response(client, "error", reason)

    def _send_response(self, client: Connection, status: str, message: str | None) -> None:
        with self._send_lock, suppress(OSError):
            client.send((status, message))


def main() -> None:
    os.umask(0o077)
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))  # A proxied connection uses two.
    with suppress(OSError):
        # With SCHED_BATCH a woken process does not preempt, which avoids most context switches on busy cores.
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        Supervisor(LabDirectory(Path(sys.argv[1])), socket(fileno=int(sys.argv[2]))).serve()
    finally:
        os._exit(0)  # Do not join the threads that are still waiting for a component.


if __name__ == "__main__":
    main()
