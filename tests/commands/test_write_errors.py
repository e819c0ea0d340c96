"""A closed pipe or a full disk ends a command or a run with a failure, and without a traceback."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import BIN_DIRECTORY, create_project

UNSUPPORTED_FEATURE = "Feature: f\n  @needs:kueue>=99\n  Scenario: s\n    Given 1 node, each with 1 GPU"
COMMANDS = [
    ["rackproof", "--help"],
    ["rackproof", "steps"],
    ["rackproof", "check"],
    ["behave"],
    ["behave", "--dry-run"],
    ["behave", "--runner", "rackproof.runner:InvalidatingRunner"],
]
FULL_DISK_HOOK = """
    import errno
    from rackproof.report.output_files import ResultsDirectory
    from rackproof.runner.pool import Pool

    def raise_full_disk(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    def wait_and_fill_disk(*arguments, original_wait=Pool.wait_for_result):
        ResultsDirectory.add_files = raise_full_disk
        return original_wait(*arguments)

    Pool.wait_for_result = wait_and_fill_disk

    def after_all(context):
        print("cleaned up", file=__import__("sys").__stderr__)
"""


def run_with_output(directory, command, output, hooks=""):
    create_project(directory, UNSUPPORTED_FEATURE, hooks=hooks)
    env = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    arguments = [BIN_DIRECTORY / command[0], *command[1:]]
    return subprocess.run(arguments, cwd=directory, env=env, stdout=output, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_closed_pipe_fails_silently(tmp_path, command):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor, "w") as pipe:
        completed = run_with_output(tmp_path, command, pipe)
    assert (completed.returncode, completed.stderr) == (141 if command[0] == "rackproof" else 1, "")


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_full_output_device_is_reported(tmp_path, command):
    with Path("/dev/full").open("w") as device:
        completed = run_with_output(tmp_path, command, device)
    assert completed.returncode == (2 if command[0] == "rackproof" else 1)
    assert completed.stderr == "Rackproof cannot write its output: No space left on device.\n"


def test_full_formatter_file_fails_run(tmp_path):
    command = ["behave", "--dry-run", "-f", "json", "-o", "/dev/full"]
    completed = run_with_output(tmp_path, command, subprocess.DEVNULL)
    assert (completed.returncode, completed.stderr) == (
        1,
        "Rackproof cannot write /dev/full: No space left on device.\n",
    )


def test_full_results_directory_aborts_run_after_cleanup(tmp_path):
    completed = run_with_output(tmp_path, ["behave"], subprocess.DEVNULL, FULL_DISK_HOOK)
    assert completed.returncode == 1
    assert completed.stderr.startswith("Rackproof cannot write its results: No space left on device.\ncleaned up\n")
    assert "Traceback" not in completed.stderr
