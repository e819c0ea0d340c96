"""Start, monitor and stop the lab's processes."""

import os
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rackproof.errors import build_unknown_name_error
from rackproof.kube.log_filter import filter_log_line
from rackproof.processes import create_parent_death_hook, describe_exit

LOG_LIMIT_BYTES = 4_000_000


def read_log_tail(log: Path, line_count: int = 20) -> str:
    filtered_lines = (
        filter_log_line(line, is_own=True) for line in log.read_text(errors="replace").splitlines()[-line_count:]
    )
    return "\n".join(line[:400] for line in filtered_lines if line)


class ProcessManager:
    def __init__(self, lab_directory: Path, on_crash: Callable[[str], None]) -> None:
        self._directory, self._on_crash = lab_directory, on_crash
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._commands: dict[str, tuple[Sequence[str], Mapping[str, str]]] = {}
        # A child is killed when the thread that forked it exits, so one long-lived thread forks every child.
        self._spawner = ThreadPoolExecutor(1)
        self._lock = threading.RLock()
        self._is_shutting_down = False
        (lab_directory / "logs").mkdir()

    def start_process(self, name: str, command: Sequence[str], environment: Mapping[str, str]) -> None:
        with self._lock, self._get_log_path(name).open("ab") as log:
            if self._is_shutting_down:
                return
            self._commands[name] = command, environment
            process = self._running[name] = self._spawner.submit(
                lambda: subprocess.Popen(
                    command,
                    cwd=self._directory,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    preexec_fn=create_parent_death_hook(signal.SIGKILL),
                )
            ).result()
        threading.Thread(target=self._monitor_process, args=(process,), daemon=True).start()

    def stop_process(self, name: str, stop_signal: signal.Signals = signal.SIGKILL) -> None:
        """Send `stop_signal` to the process `name` and wait for it, without reporting an unexpected exit."""
        with self._lock:
            if name not in self._commands:
                raise build_unknown_name_error("process", name, self._commands)
            process = self._running.pop(name, None)
        if process:
            process.send_signal(stop_signal)
            process.wait()

    def list_names(self) -> list[str]:
        """List the names of the processes, in the order of their first start."""
        with self._lock:
            return list(self._commands)

    def restart_process(self, name: str) -> None:
        self.stop_process(name)
        self.start_process(name, *self._commands[name])

    def describe_crash(self) -> str | None:
        """Describe a process that exited unexpectedly. Return None if none has."""
        with self._lock:
            for name, process in self._running.items():
                if process.poll() is not None:
                    exit_description = describe_exit(process.returncode)
                    return (
                        f"The lab's {name} {exit_description}. The end of its log:\n"
                        f"{read_log_tail(self._get_log_path(name))}"
                    )
        return None

    def trim_logs(self) -> None:
        for name in list(self._commands):
            log = self._get_log_path(name)
            if log.stat().st_size > LOG_LIMIT_BYTES:
                log.write_bytes(log.read_bytes()[-LOG_LIMIT_BYTES // 4 :])

    def clear_logs(self) -> None:
        for name in self.list_names():
            self._get_log_path(name).write_bytes(b"")

    def kill_all(self) -> None:
        with self._lock:
            self._is_shutting_down = True
            processes, self._running = list(self._running.values()), {}
        for process in processes:
            process.kill()
        for process in processes:
            process.wait()

    def _monitor_process(self, process: subprocess.Popen[bytes]) -> None:
        try:
            # Do not reap the process, so that `describe_crash` can read its status from any thread.
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        except ChildProcessError:
            process.wait()
        if crash_message := self.describe_crash():
            self._on_crash(crash_message)

    def _get_log_path(self, name: str) -> Path:
        return self._directory / "logs" / f"{name}.log"
