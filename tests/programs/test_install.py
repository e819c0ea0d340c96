"""Installation is atomic: a program is either complete in the cache or absent."""

import logging
import os
import signal
import time
from dataclasses import dataclass
from multiprocessing import get_context

import pytest
from harness import ROOT, run_feature, run_rackproof, write_file

from rackproof.errors import InfrastructureError
from rackproof.lab.components import COMPONENTS
from rackproof.programs.base import Program, run_tool
from rackproof.programs.golang import DEFAULT_KUBERNETES_MINOR, SHARED_LIBRARY_MODULES
from rackproof.programs.install import install_programs
from rackproof.runner.options import read_options


@dataclass(frozen=True, kw_only=True)
class ShellProgram(Program):
    """A Program that is built by one shell command."""

    shell_command: str
    version: str = "1"

    def build(self, output_directory, scratch_directory):
        run_tool(["sh", "-c", self.shell_command], output_directory, {})


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RACKPROOF_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def log_file(tmp_path, caplog):
    """A file with the installer's messages, which it logs in a child process."""
    caplog.set_level(logging.INFO, "rackproof.programs")
    handler = logging.FileHandler(tmp_path / "install.log")
    logging.getLogger("rackproof.programs").addHandler(handler)
    yield tmp_path / "install.log"
    logging.getLogger("rackproof.programs").removeHandler(handler)
    handler.close()


def start_install(program):
    process = get_context("fork").Process(target=lambda: os._exit(len(install_programs([program]))))
    process.start()
    return process


def wait_until(predicate):
    deadline = time.monotonic() + 60
    while not predicate():
        assert time.monotonic() < deadline, "Timed out after 60 s."
        time.sleep(0.02)


def create_blocked_program(directory):
    """Return a program whose build appends to `directory`/builds, then blocks until `directory`/resume exists."""
    command = f"touch first; echo built >> {directory}/builds; until [ -e {directory}/resume ]; do sleep 0.05; done"
    return ShellProgram(name="slow", shell_command=f"{command}; touch second")


def test_install_logs_location_and_duration_and_runs_once(cache, log_file):
    program = ShellProgram(name="tool", shell_command="touch whole", install_seconds=180)
    assert install_programs([program]) == install_programs([program]) == {}
    assert log_file.read_text().count("takes about 3 minutes") == 1
    assert f"Installing tool 1 into {cache}" in log_file.read_text()
    assert [path.name for path in program.install_directory.iterdir()] == ["whole"]
    assert not list(cache.glob("build-*"))


def test_killed_install_leaves_no_partial_files(cache):
    with pytest.raises(InfrastructureError, match="SIGKILL"):
        install_programs([ShellProgram(name="tool", shell_command=f"touch half; kill -{signal.SIGKILL} $PPID")])
    program = ShellProgram(name="tool", shell_command="touch whole")
    assert not program.install_directory.exists()
    assert install_programs([program]) == {}
    assert [path.name for path in program.install_directory.iterdir()] == ["whole"]
    assert not list(cache.glob("build-*"))


def test_install_preserves_foreign_files_in_cache(cache):
    files = [write_file(cache / name, "mine") for name in ("build/notes", "build-12345678/notes", "locks/tool-1.lock")]
    assert install_programs([ShellProgram(name="tool", shell_command="true")]) == {}
    assert [file.read_text() for file in files] == ["mine"] * 3


def test_build_failure_is_reported_and_other_programs_install():
    failing_program, valid_program = (
        ShellProgram(name="bad", shell_command="echo no such release; exit 3"),
        ShellProgram(name="good", shell_command="true"),
    )
    failures = install_programs([failing_program, valid_program])
    assert "exited with status 3:\nno such release" in failures.pop("bad")
    assert (failures, failing_program.install_directory.exists(), valid_program.install_directory.exists()) == (
        {},
        False,
        True,
    )


def test_insufficient_disk_space_is_reported_before_build():
    program = ShellProgram(name="huge", shell_command="true", required_disk_gigabytes=1e9)
    assert "set RACKPROOF_CACHE to a larger disk" in install_programs([program])["huge"]
    assert not program.install_directory.exists()


def test_concurrent_installs_build_once(tmp_path, log_file):
    program = create_blocked_program(tmp_path)
    processes = [start_install(program) for _ in range(2)]
    try:
        wait_until(lambda: "Waiting for another build of slow 1" in log_file.read_text())
    finally:
        (tmp_path / "resume").touch()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, 0]
    assert (tmp_path / "builds").read_text() == "built\n"


def test_long_build_neither_blocks_nor_loses_files_to_another_run(tmp_path):
    slow_program, quick_program = create_blocked_program(tmp_path), ShellProgram(name="quick", shell_command="true")
    processes = [start_install(slow_program)]
    try:
        wait_until((tmp_path / "builds").exists)
        processes.append(start_install(quick_program))
        wait_until(quick_program.install_directory.exists)
        assert run_rackproof("cache", "--clear").returncode == 0
        assert not slow_program.install_directory.exists()
    finally:
        (tmp_path / "resume").touch()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, 0]
    assert sorted(path.name for path in slow_program.install_directory.iterdir()) == ["first", "second"]


def test_interrupted_install_removes_scratch_directory(cache, tmp_path):
    program = create_blocked_program(tmp_path)
    process = start_install(program)
    wait_until((tmp_path / "builds").exists)
    os.kill(process.pid, signal.SIGINT)
    process.join()
    assert not program.install_directory.exists()
    assert not list(cache.glob("build-*"))


def test_announced_duration_counts_shared_task_once(log_file):
    class SharingProgram(ShellProgram):
        def estimate_tasks(self, scratch_directory):
            return {"library": 600, self.name: 60}

    assert install_programs([SharingProgram(name=name, shell_command="true") for name in ("a", "b")]) == {}
    for expected_text in ("takes about 12 minutes", "a 1: about 11 minutes", "b 1: about 60 s"):
        assert expected_text in log_file.read_text()


def test_download_failure_skips_only_that_build():
    class UnavailableProgram(ShellProgram):
        def download(self, scratch_directory):
            raise InfrastructureError("404 Not Found")

    programs = [UnavailableProgram(name="bad", shell_command="true"), ShellProgram(name="good", shell_command="true")]
    assert install_programs(programs) == {"bad": "Could not install bad 1. 404 Not Found"}
    assert [program.install_directory.exists() for program in programs] == [False, True]


def test_install_failure_outcome_is_broken(cache, tmp_path):
    cache.write_text("a file where the cache should be")
    run = run_feature(tmp_path, "Feature: f\n Scenario: s\n  Given 1 block of 1 rack of 1 node, each with 1 GPU")
    assert (run.exit_code, run.outcomes) == (1, {"s": "broken"})
    assert "RACKPROOF_CACHE moves it" in run.get_message("s")


def test_default_kueue_keeps_its_libraries_and_defines_the_shared_ones():
    kueue = COMPONENTS["kueue"].get_program(read_options({}, ROOT).profile.versions["kueue"])
    assert not kueue.shares_libraries
    assert f"{kueue.module}@v{kueue.version}" == SHARED_LIBRARY_MODULES[DEFAULT_KUBERNETES_MINOR]


def test_default_trainer_defines_the_shared_libraries_of_its_kubernetes_minor():
    trainer = COMPONENTS["trainer"].get_program(read_options({}, ROOT).profile.versions["trainer"])
    assert f"{trainer.module}@v{trainer.version}" in SHARED_LIBRARY_MODULES.values()
