"""The dashboard's AuthProxy and the options that select its builds. These tests do not need KueueViz."""

import http.client
import socket
import threading
from contextlib import closing

import pytest
from harness import ROOT, run_behave, run_rackproof

from rackproof.errors import Mistake
from rackproof.lab.auth_proxy import AuthProxy, WebApp
from rackproof.lab.directory import LabDirectory
from rackproof.runner.options import read_options


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    """An AuthProxy whose backend echoes the request as its response, and keeps echoing after an upgrade."""
    directory = tmp_path_factory.mktemp("lab")
    (directory / "files").mkdir()
    (directory / "files/index.html").write_text("the index")
    (directory / "kubeconfig").write_text("private")
    listener = LabDirectory(directory).listen("echo.socket")

    def serve_echo():
        while True:
            with listener.accept()[0] as client:
                request = client.recv(1 << 16)
                client.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + request)
                while b"Connection: Upgrade" in request and (data := client.recv(1 << 16)):
                    client.sendall(data)

    threading.Thread(target=serve_echo, daemon=True).start()
    with AuthProxy(
        WebApp(directory / "files", {"/env.js": "settings"}, ("/ws/",), LabDirectory(directory), "echo.socket")
    ) as gate:
        yield gate
        gate.shutdown()


def send_get_request(proxy, path, **headers):
    with closing(http.client.HTTPConnection(*proxy.server_address)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers


@pytest.fixture(scope="module")
def cookie(gate):
    return send_get_request(gate, "/" + gate.url.rpartition("/")[2])[2]["Set-Cookie"].partition(";")[0]


def test_auth_proxy_listens_only_on_loopback(gate):
    assert gate.server_address[0] == "127.0.0.1"


@pytest.mark.parametrize("path", ["/", "/env.js", "/ws/workloads", "/?token=", "/?token=wrong", "/?token=%C3%A9"])
def test_request_without_valid_token_is_forbidden(gate, path):
    assert send_get_request(gate, path)[0] == 403
    assert send_get_request(gate, path, Cookie=f"{gate.cookie_name}=wrong")[0] == 403


@pytest.mark.parametrize(
    ("path", "body"),
    [("/", "the index"), ("/cohort/x", "the index"), ("/../kubeconfig", "the index"), ("/env.js", "settings")],
)
def test_authorized_request_gets_only_frontend_files(gate, cookie, path, body):
    assert send_get_request(gate, path, Cookie=f"other=1; {cookie}")[:2] == (200, body)


def test_backend_receives_request_without_token(gate, cookie):
    _, request, _ = send_get_request(gate, "/ws/workloads?namespace=a", Cookie=cookie)
    assert request.startswith("GET /ws/workloads?namespace=a HTTP/1.1\r\n")
    assert gate.token not in request


def test_cross_origin_request_is_forbidden(gate, cookie):
    assert send_get_request(gate, "/ws/workloads", Cookie=cookie, Origin="http://127.0.0.1:1")[0] == 403
    assert send_get_request(gate, "/ws/workloads", Cookie=cookie, Origin=gate.url.rpartition("/")[0])[0] == 200


def test_upgraded_connection_is_bidirectional(gate, cookie):
    with socket.create_connection(gate.server_address, timeout=30) as client, client.makefile("rb") as response:
        client.sendall(f"GET /ws/x HTTP/1.1\r\nUpgrade: websocket\r\nCookie: {cookie}\r\n\r\n".encode())
        assert b"Connection: Upgrade\r\n" in iter(response.readline, b"")
        client.sendall(b"ping\n")
        assert b"ping\n" in iter(response.readline, b"")


@pytest.mark.parametrize(
    ("defined", "complaint"),
    [
        ({"kueueviz_backend": "/bin/sh"}, "needs both of its builds"),
        ({"kueueviz_backend": "README.md", "kueueviz_frontend": "docs"}, "is not a program"),
        ({"kueueviz_backend": "/bin/sh", "kueueviz_frontend": "docs"}, "is not a built frontend"),
        ({"kueueviz_backend": "/bin/sh", "kueueviz_url": "http://127.0.0.1"}, "and not both"),
        ({"kueueviz_url": "localhost:3000"}, "starts with http://"),
        ({"kueueviz": "0.19"}, "no version to choose"),
        ({"kueueviz_ur": "x"}, 'Did you mean "-D kueueviz_url"'),
    ],
)
def test_invalid_dashboard_option_is_rejected(defined, complaint):
    with pytest.raises(Mistake, match=complaint):
        read_options(defined, ROOT)


def test_scenarios_are_unsupported_with_hint_without_builds(tmp_path):
    run = run_behave(tmp_path, "features/dashboard.feature")
    assert (run.exit_code, set(run.outcomes.values())) == (1, {"unsupported"})
    assert "-D kueueviz_backend=FILE -D kueueviz_frontend=DIR" in run.get_message("A preemption shows")


def test_up_fails_with_hint_without_builds():
    completed = run_rackproof("up", "--dashboard")
    assert completed.returncode == 1
    assert "-D kueueviz_backend=FILE" in completed.stderr
