"""The CodeFlare SDK is optional, and never receives the user's credentials."""

import os
import socket
from contextlib import closing
from importlib.util import find_spec

import psutil
import pytest
from harness import run_behave, write_file

from rackproof.integrations.codeflare.client import CodeFlareClient
from rackproof.kube.api import Api

IS_SDK_INSTALLED = find_spec("codeflare_sdk") is not None


@pytest.mark.skipif(IS_SDK_INSTALLED, reason="the SDK is installed")
def test_scenarios_are_unsupported_with_install_hint_without_sdk(tmp_path):
    run = run_behave(tmp_path, "features/codeflare.feature")
    assert set(run.outcomes.values()) == {"unsupported"}
    assert all("pip install 'rackproof[codeflare]'" in run.get_message(name) for name in run.results)


@pytest.mark.extra
@pytest.mark.skipif(not IS_SDK_INSTALLED, reason="the SDK is not installed")
def test_sdk_connects_to_lab_and_not_user_cluster(lab, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as user_cluster_socket, closing(Api(lab)) as api:
        port = user_cluster_socket.getsockname()[1]
        kubeconfig = f"""
            current-context: mine
            contexts: [{{name: mine, context: {{cluster: mine}}}}]
            clusters: [{{name: mine, cluster: {{server: "http://127.0.0.1:{port}"}}}}]
        """
        user_env = {"HOME": str(tmp_path), "KUBECONFIG": str(write_file(tmp_path / ".kube/config", kubeconfig))}
        for name, value in user_env.items():
            monkeypatch.setenv(name, value)
        with closing(CodeFlareClient(api.export_credentials(), "default")) as client:
            assert client.list_queues_by_flavor("any") == []
            [server_process] = [
                child for child in psutil.Process(os.getpid()).children() if "codeflare" in str(child.cmdline())
            ]
            assert set(user_env.values()).isdisjoint(server_process.environ().values())
        user_cluster_socket.setblocking(False)
        with pytest.raises(BlockingIOError):
            user_cluster_socket.accept()
