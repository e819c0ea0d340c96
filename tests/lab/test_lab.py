"""Lab lifecycle: isolation, crash detection, and termination with its run."""

import os
import signal
import socket
import ssl
import stat
import subprocess
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
import yaml
from harness import BIN_DIRECTORY, create_project, read_results, run_rackproof, write_file
from lab_processes import get_listening_addresses, is_alive

FEATURE = """
Feature: Waiting
  @needs:kueue>=99
  Scenario: too new
    When it waits for ever

  Scenario: waits
    Given these nodes:
      | node |
      | a    |
    When it waits for ever
"""
STEPS = """
import pathlib
from behave import when

@when("it waits for ever")
def wait(context):
    pathlib.Path("waiting").touch()
    context.story.stage.journal.try_wait_until(lambda: False, grace_seconds=3600)
"""
COMPONENT_NAMES = {"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kwok", "kueue"}
EXIT_TIMEOUT_SECONDS = 300


@contextmanager
def start_blocked_run(directory, env=None):
    """Start a run on a dedicated lab, and yield it with its descendant processes once its scenario blocks."""
    create_project(directory, FEATURE, STEPS)
    run = subprocess.Popen(
        [BIN_DIRECTORY / "behave", "features"],
        cwd=directory,
        env={**os.environ, "RACKPROOF_LABS": str(directory / "labs"), **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        while not (directory / "waiting").exists():
            assert run.poll() is None, run.stdout.read()
            time.sleep(0.1)
        processes = psutil.Process(run.pid).children(recursive=True)
        assert {process.name() for process in processes} >= COMPONENT_NAMES
        yield run, processes
    finally:
        run.kill()
        run.wait()


def list_surviving_processes(processes):
    deadline = time.monotonic() + 60
    while (alive := [process for process in processes if is_alive(process)]) and time.monotonic() < deadline:
        time.sleep(0.1)
    return alive


@pytest.mark.parametrize(
    "ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda signal_number: signal_number.name
)
def test_no_process_survives_terminated_run(tmp_path, ending):
    with start_blocked_run(tmp_path) as (run, processes):
        # A terminal sends SIGINT to the whole process group.
        (os.killpg if ending is signal.SIGINT else os.kill)(run.pid, ending)
        output = run.communicate(timeout=EXIT_TIMEOUT_SECONDS)[0]
        assert list_surviving_processes(processes) == []
    assert run.returncode != 0
    assert "Traceback" not in output
    assert list((tmp_path / "labs").iterdir()) == []
    results = read_results(tmp_path / "reports/allure-results")
    assert {name: result["status"] for name, result in results.items()} == {"too new": "skipped", "waits": "broken"}
    assert "interrupted" in results["waits"]["statusDetails"]["message"]


def test_component_crash_ends_run_with_name_and_log(tmp_path):
    with start_blocked_run(tmp_path) as (run, processes):
        next(process for process in processes if process.name() == "kueue").kill()
        output = run.communicate(timeout=EXIT_TIMEOUT_SECONDS)[0]
        assert list_surviving_processes(processes) == []
    result = read_results(tmp_path / "reports/allure-results")["waits"]
    assert (run.returncode, result["status"]) == (1, "broken")
    assert "The lab's kueue was killed by SIGKILL. The end of its log:" in output
    assert '"level":' in result["statusDetails"]["message"]


def test_lab_is_isolated_and_never_contacts_user_cluster(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as user_cluster_socket:
        address = f"http://127.0.0.1:{user_cluster_socket.getsockname()[1]}"
        kubeconfig = {
            "clusters": [{"name": "mine", "cluster": {"server": address}}],
            "contexts": [{"name": "mine", "context": {"cluster": "mine"}}],
            "current-context": "mine",
        }
        env = {
            "KUBECONFIG": str(write_file(tmp_path / "kubeconfig", yaml.dump(kubeconfig))),
            "HTTPS_PROXY": address,
            "MY_SECRET": "secret",
        }
        with start_blocked_run(tmp_path, env) as (_, processes):
            component_processes = [process for process in processes if process.name() in COMPONENT_NAMES]
            addresses_by_name = {
                process.name(): get_listening_addresses(process)
                for process in component_processes
                if get_listening_addresses(process)
            }
            assert addresses_by_name == {"kube-apiserver": {"127.0.0.1"}, "kueue": {"127.0.0.1"}}
            assert not any(
                value in process.environ().values() for process in component_processes for value in env.values()
            )
            [lab_directory] = (tmp_path / "labs").iterdir()
            assert stat.S_IMODE(lab_directory.stat().st_mode) == 0o700
            assert get_unauthenticated_status(lab_directory / "kubeconfig") == 401
            token = yaml.safe_load((lab_directory / "kubeconfig").read_text())["users"][0]["user"]["token"]
            assert not any(token in " ".join(process.cmdline()) for process in processes)
        user_cluster_socket.setblocking(False)
        with pytest.raises(BlockingIOError):
            user_cluster_socket.accept()


def get_unauthenticated_status(kubeconfig):
    cluster = yaml.safe_load(kubeconfig.read_text())["clusters"][0]["cluster"]
    https_handler = urllib.request.HTTPSHandler(
        context=ssl.create_default_context(cafile=cluster["certificate-authority"])
    )
    try:
        return (
            urllib.request.build_opener(urllib.request.ProxyHandler({}), https_handler).open(cluster["server"]).status
        )
    except urllib.error.HTTPError as error:
        return error.code


def test_up_reuses_lab_with_unique_credentials_until_down(lab, tmp_path):
    env = {"RACKPROOF_LABS": str(tmp_path)}
    try:
        first_output, second_output = (run_rackproof("up", "kubernetes", env=env).stdout for _ in range(2))
        kubeconfig = Path(first_output.strip().removeprefix("export KUBECONFIG="))
        assert second_output == first_output
        new_config, shared_config = (yaml.safe_load(Path(path).read_text()) for path in (kubeconfig, lab))
        assert new_config["users"] != shared_config["users"]
        assert new_config["clusters"][0]["cluster"]["server"] != shared_config["clusters"][0]["cluster"]["server"]
    finally:
        down_result = run_rackproof("down", env=env)
    assert down_result.stdout == "Ended 1 lab.\n"
    assert list(tmp_path.iterdir()) == []
