"""Test that an idle lab restarts to release memory, transparently to its clients."""

import re
import socket
import threading
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from harness import run_behave, run_rackproof
from lab_processes import is_alive, list_lab_processes

from rackproof.kube.api import Api
from rackproof.kube.objects import get_name, get_uid
from rackproof.kube.resources import CONFIG_MAP, LEASE, NAMESPACE, NODE
from rackproof.lab import client_tracker, idle_restart
from rackproof.lab.client_tracker import ClientTracker
from rackproof.lab.components import COMPONENTS
from rackproof.lab.idle_restart import IdleRestarter
from rackproof.schedulers.kueue import api as kueue


class FakeLabEnvironment:
    """Fake LabEnvironment whose clock and memory usage the test sets."""

    def __init__(self, monkeypatch):
        self.now, self.megabytes, self.restart_count, self.objects_by_resource = 0, 1000, 0, {}
        for module in (idle_restart, client_tracker):
            monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: self.now))
        monkeypatch.setattr(idle_restart, "_measure_child_memory", lambda: self.megabytes * 2**20)
        self.api = SimpleNamespace(items=lambda kind, **_: self.objects_by_resource.get(kind, []))
        self.client_tracker = ClientTracker()
        self._restarter = IdleRestarter(self)

    def restart_processes(self):
        self.restart_count += 1

    def set_memory_usage(self, megabytes=3000):
        with self.client_tracker.track_client():
            self.now, self.megabytes = self.now + 1, megabytes

    def count_restarts_after(self, seconds):
        self.now += seconds
        self._restarter.restart_if_due()
        return self.restart_count


@pytest.fixture
def idle(monkeypatch):
    return FakeLabEnvironment(monkeypatch)


def test_lab_restarts_once_after_30_idle_seconds(idle):
    idle.set_memory_usage()
    assert [idle.count_restarts_after(29), idle.count_restarts_after(1)] == [0, 1]
    idle.megabytes *= 2
    assert idle.count_restarts_after(1000) == 1


def test_lab_does_not_restart_below_growth_threshold(idle):
    idle.set_memory_usage(1240)
    assert idle.count_restarts_after(1000) == 0


def test_lab_does_not_restart_while_client_is_connected(idle):
    idle.set_memory_usage()
    with idle.client_tracker.track_client():
        assert idle.count_restarts_after(1000) == 0
    assert [idle.count_restarts_after(29), idle.count_restarts_after(1)] == [0, 1]


@pytest.mark.parametrize("resource", [NODE, NAMESPACE], ids=lambda resource: resource.kind)
def test_lab_does_not_restart_while_retained_objects_exist(idle, resource):
    idle.set_memory_usage()
    idle.objects_by_resource[resource] = ["kept"]
    assert idle.count_restarts_after(1000) == 0


def test_new_client_waits_while_clients_are_blocked():
    client_tracker, entered = ClientTracker(), threading.Event()

    def connect_client():
        with client_tracker.track_client():
            entered.set()

    with client_tracker.block_clients():
        threading.Thread(target=connect_client).start()
        assert not entered.wait(0.2)
    assert entered.wait(60)


def measure_memory(processes):
    return sum(process.memory_info().rss for process in processes)


def grow_etcd_history(api, lab_directory):
    target_bytes = 1.6 * measure_memory(list_lab_processes(lab_directory))
    while measure_memory(list_lab_processes(lab_directory)) < target_bytes:
        api.create(CONFIG_MAP, {"metadata": {"name": "padding"}, "data": {"text": "x" * 1_000_000}}, "default")
        api.delete(CONFIG_MAP, "padding", "default")


@pytest.fixture
def env(tmp_path):
    environment = {"RACKPROOF_LABS": str(tmp_path / "labs")}
    yield environment
    run_rackproof("down", env=environment)


def start_lab_with_high_memory(env, *components):
    """Start a lab and increase its memory usage. Return its kubeconfig and a ConfigMap stored in it."""
    process = run_rackproof("up", "kueue", *components, env=env)
    assert process.returncode == 0, process.stderr
    kubeconfig = Path(process.stdout.strip().partition("=")[2])
    with closing(Api(kubeconfig)) as api:
        grow_etcd_history(api, kubeconfig.parent)
        return kubeconfig, api.create(CONFIG_MAP, {"metadata": {"name": "mine"}}, "default")


def wait_for_restart(predicate):
    deadline = time.monotonic() + 300
    while not predicate():
        assert time.monotonic() < deadline, "it did not restart"
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("components", "feature"),
    [
        pytest.param([], "tas", id="kueue"),
        pytest.param(sorted(COMPONENTS.keys() - {"kueueviz"}), "kinds_topology", id="all", marks=pytest.mark.extra),
    ],
)
def test_request_during_restart_succeeds_and_data_is_preserved(tmp_path, env, components, feature):
    kubeconfig, user_config_map = start_lab_with_high_memory(env, *components)
    with closing(Api(kubeconfig)) as api:
        old_leaders = {get_uid(lease) for lease in api.items(LEASE) if not get_name(lease).startswith("apiserver-")}
    old_processes = list_lab_processes(kubeconfig.parent)
    process_names, old_memory_bytes = sorted(process.name() for process in old_processes), measure_memory(old_processes)
    wait_for_restart(lambda: not all(map(is_alive, old_processes)))
    with closing(Api(kubeconfig)) as api:
        # This request calls Kueue's webhook, which is the last component to become ready.
        api.create(kueue.FLAVOR, {"metadata": {"name": "early"}})
        assert api.get(CONFIG_MAP, "mine", "default") == user_config_map
        new_processes = list_lab_processes(kubeconfig.parent)
        assert not any(map(is_alive, old_processes))
        assert sorted(process.name() for process in new_processes) == process_names
        assert measure_memory(new_processes) < old_memory_bytes
        assert not {*map(get_uid, api.items(LEASE))} & old_leaders
    run = run_behave(tmp_path / "reports", f"features/{feature}.feature", env=env)
    assert run.exit_code == 0, run.output
    with closing(Api(kubeconfig)) as api:
        metrics = api.request("GET", "/metrics").data.decode()
    assert re.search(r'code="201".*resource="workloads"', metrics), "the run did not use this lab"


def test_failed_restart_preserves_data_and_keeps_port_reserved(tmp_path, env):
    kubeconfig, user_config_map = start_lab_with_high_memory(env)
    (kubeconfig.parent / "kueue/configuration.json").write_text("spoilt")
    wait_for_restart(lambda: "The lab's kueue" in (kubeconfig.parent / "supervisor.log").read_text())
    with closing(Api(kubeconfig)) as api:
        assert api.get(CONFIG_MAP, "mine", "default") == user_config_map
    assert str(kubeconfig) not in run_rackproof("up", env=env).stdout
    [etcd] = [process for process in list_lab_processes(kubeconfig.parent) if process.name() == "etcd"]
    proxy_url = urlsplit(etcd.environ()["HTTPS_PROXY"])
    with socket.socket() as other_socket, pytest.raises(OSError, match="in use"):
        other_socket.bind((proxy_url.hostname, proxy_url.port))
    assert run_rackproof("down", env=env).stdout == "Ended 2 labs.\n"
    assert list((tmp_path / "labs").iterdir()) == []
