"""A kubeconfig selects the same identity and the same route as it does for kubectl."""

import base64
import json
import os
import select
import socket
import ssl
import sys
import threading
import time
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest
import trustme
import yaml
from harness import run_rackproof, write_file

from rackproof.errors import InfrastructureError, Mistake, Unsupported
from rackproof.kube.api import Api, map_concurrently
from rackproof.kube.kubeconfig import load_context
from rackproof.kube.proxies import select_proxy
from rackproof.kube.resources import POD

AUTHORITY = trustme.CA()
CA_FIELD = {"certificate-authority-data": base64.b64encode(AUTHORITY.cert_pem.bytes()).decode()}
IMPERSONATING_USER = {
    "token": "base",
    "as": "zoë",
    "as-uid": "1234",
    "as-groups": ["viewers", "a,b"],
    "as-user-extra": {"example.com/scopes": ["read", "list"]},
}
IMPERSONATION_HEADERS = [
    ("Impersonate-User", "zoë"),
    ("Impersonate-Uid", "1234"),
    ("Impersonate-Group", "viewers"),
    ("Impersonate-Group", "a,b"),
    ("Impersonate-Extra-example.com%2Fscopes", "read"),
    ("Impersonate-Extra-example.com%2Fscopes", "list"),
]
EXEC_PLUGIN_SOURCE = """
import json, sys, time
with open(sys.argv[1], "a") as runs:
    runs.write("x")
expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + int(sys.argv[2])))
status = {"token": open(sys.argv[1]).read(), "expirationTimestamp": expiry}
print(json.dumps({"apiVersion": "v1", "kind": "ExecCredential", "status": status}))
"""


class HttpHandler(BaseHTTPRequestHandler):
    """Serves as an API server, an HTTP proxy and an OIDC issuer that accepts each refresh token once."""

    def write_json(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_POST(self):
        form, tokens = (
            parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode()),
            self.server.refresh_tokens,
        )
        if form["refresh_token"] != tokens[-1:]:
            return self.write_json(400, {"error": "invalid_grant"})
        tokens.append(f"refresh-{len(tokens)}")
        return self.write_json(200, {"id_token": build_id_token(240), "access_token": "a", "refresh_token": tokens[-1]})

    def do_GET(self):
        if self.path == "/.well-known/openid-configuration":
            return self.write_json(200, {"token_endpoint": f"{self.server.url}/token"})
        self.server.requests.append(self.headers)
        return self.write_json(200, {"items": [], "groups": [], "gitVersion": "v1.34.3", "metadata": {}})

    def do_CONNECT(self):
        self.server.requests.append(self.headers)
        self.send_response(200)
        self.end_headers()
        relay_to_port(self.connection, int(self.path.rpartition(":")[2]))


class SocksHandler(StreamRequestHandler):
    """Accepts only a host name, and records it."""

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\5\0")
        assert self.rfile.read(4) == b"\5\1\0\3"
        self.server.requests.append(self.rfile.read(self.rfile.read(1)[0]).decode())
        port = int.from_bytes(self.rfile.read(2))
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        relay_to_port(self.connection, port)


def relay_to_port(client, port):
    with socket.create_connection(("127.0.0.1", port)) as upstream, suppress(OSError):
        peers = {client: upstream, upstream: client}
        while data := (source := select.select(peers, [], [])[0][0]).recv(65536):
            peers[source].sendall(data)


@pytest.fixture(autouse=True)
def no_proxy_variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def start_server():
    def start(scheme="https", certificate_host="localhost"):
        server = ThreadingHTTPServer(("127.0.0.1", 0), SocksHandler if scheme == "socks5" else HttpHandler)
        stack.enter_context(server)
        if scheme == "https":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            AUTHORITY.issue_cert(certificate_host).configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.requests, server.url = [], f"{scheme}://localhost:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        return server

    with ExitStack() as stack:
        yield start


def write_kubeconfig(directory, server_url, user=None, **cluster):
    config = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": {"server": server_url, **CA_FIELD, **cluster}}],
        "users": [{"name": "test", "user": user or {"token": "base"}}],
    }
    return write_file(directory / "kubeconfig", json.dumps(config))


def list_pods(kubeconfig):
    with closing(Api(kubeconfig)) as api:
        return api.items(POD)


def get_impersonation(headers):
    return [(name, value.encode("latin-1").decode()) for name, value in headers.items() if "Impersonate" in name]


def test_calls_and_watches_impersonate(tmp_path, start_server):
    server = start_server()
    with closing(Api(write_kubeconfig(tmp_path, server.url, IMPERSONATING_USER))) as api:
        api.items(POD)
        api.request("GET", POD.build_path(), query={"watch": "true"}, stream=True).read()
    assert list(map(get_impersonation, server.requests)) == [IMPERSONATION_HEADERS] * 2


def test_snapshot_impersonates(tmp_path, start_server):
    server = start_server()
    env = {"KUBECONFIG": str(write_kubeconfig(tmp_path, server.url, IMPERSONATING_USER))}
    completed = run_rackproof("snapshot", "--context", "test", tmp_path / "snapshot", env=env)
    assert server.requests, completed.stderr
    assert all(get_impersonation(headers) == IMPERSONATION_HEADERS for headers in server.requests)


def test_groups_stay_separate_through_forwarding_proxy(tmp_path, start_server):
    server, proxy = start_server("http"), start_server("http")
    list_pods(write_kubeconfig(tmp_path, server.url, IMPERSONATING_USER, **{"proxy-url": proxy.url}))
    assert list(map(get_impersonation, proxy.requests)) == [IMPERSONATION_HEADERS]


def test_credentials_are_not_exported_without_their_impersonation(tmp_path, start_server):
    kubeconfig = write_kubeconfig(tmp_path, start_server().url, IMPERSONATING_USER)
    with closing(Api(kubeconfig)) as api, pytest.raises(Unsupported, match="impersonates"):
        api.export_credentials()


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
def test_proxy_url_overrides_no_proxy_and_loopback(tmp_path, start_server, monkeypatch, scheme):
    monkeypatch.setenv("NO_PROXY", "*")
    server, proxy = start_server(), start_server(scheme)
    list_pods(write_kubeconfig(tmp_path, server.url, **{"proxy-url": proxy.url}))
    assert (len(proxy.requests), len(server.requests)) == (1, 1)


def test_proxy_credentials_reach_only_proxy(tmp_path, start_server):
    server, proxy = start_server(), start_server("http")
    list_pods(write_kubeconfig(tmp_path, server.url, **{"proxy-url": proxy.url.replace("//", "//me:p%40ss@")}))
    assert proxy.requests[0]["Proxy-Authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"
    assert (proxy.requests[0]["Authorization"], server.requests[0]["Proxy-Authorization"]) == (None, None)


def test_environment_proxy_is_not_used_for_localhost(tmp_path, start_server, monkeypatch):
    server, proxy = start_server(), start_server("http")
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    list_pods(write_kubeconfig(tmp_path, server.url))
    assert (len(proxy.requests), len(server.requests)) == (0, 1)


def test_tls_server_name_applies_through_proxy(tmp_path, start_server):
    server, proxy = start_server(certificate_host="api.test"), start_server("socks5")
    list_pods(write_kubeconfig(tmp_path, server.url, **{"proxy-url": proxy.url, "tls-server-name": "api.test"}))
    assert (proxy.requests, len(server.requests)) == (["localhost"], 1)


@pytest.mark.parametrize(
    ("host", "no_proxy", "is_proxied"),
    [
        ("api.example.test", "", True),
        ("api.example.test", "*", False),
        ("api.example.test", "other, EXAMPLE.test", False),
        ("api.example.test", "*.example.test", False),
        ("api.example.test", "ample.test", True),
        ("example.test", ".example.test", True),
        ("example.test", "example.test:443", False),
        ("example.test:6443", "example.test:443", True),
        ("192.0.2.1", "192.0.2.0/24", False),
        ("192.0.2.1", "2.1", True),
        ("192.0.2.1:6443", "192.0.2.1:6443", False),
        ("[2001:db8::1]", "[2001:db8::1]:443", False),
        ("[2001:db8::1]", "2001:db8::2", True),
        ("127.0.0.2", "", False),
        ("[::1]", "", False),
    ],
)
def test_no_proxy_follows_go_rules(monkeypatch, host, no_proxy, is_proxied):
    monkeypatch.setenv("HTTPS_PROXY", "localhost:3128")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert select_proxy(f"https://{host}", None) == ("http://localhost:3128" if is_proxied else None)


def test_only_proxy_variable_for_server_scheme_applies(monkeypatch):
    for name in ("HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, "http://localhost:3128")
    assert select_proxy("https://example.test", None) is None


def test_token_file_overrides_token(tmp_path, start_server):
    server = start_server()
    write_file(tmp_path / "token", "current\n")
    list_pods(write_kubeconfig(tmp_path, server.url, {"token": "stale", "tokenFile": "token"}))
    assert server.requests[0]["Authorization"] == "Bearer current"


def test_token_is_not_sent_to_remote_server_without_tls(tmp_path):
    configuration, _ = load_context(write_kubeconfig(tmp_path, "http://example.test"), None)
    assert configuration.auth_settings() == {}


def test_failed_exec_plugin_does_not_fall_back_to_another_identity(tmp_path, start_server):
    plugin = {"apiVersion": "v1", "command": sys.executable, "args": ["-c", "exit(1)"], "installHint": "Log in."}
    with pytest.raises(InfrastructureError, match=r"returned no credentials\. Log in\."):
        list_pods(write_kubeconfig(tmp_path, start_server().url, {"exec": plugin}))


def test_missing_exec_plugin_is_reported_with_install_hint(tmp_path, start_server):
    plugin = {"apiVersion": "v1", "command": "./absent", "installHint": "Install it."}
    with pytest.raises(InfrastructureError, match=r'"./absent" is not installed\. Install it\.'):
        list_pods(write_kubeconfig(tmp_path, start_server().url, {"exec": plugin}))


def open_client_with_exec_plugin(directory, server, lifetime_seconds):
    """Open a client whose plugin returns the tokens "x", "xx" and so on, each valid for `lifetime_seconds`."""
    arguments = ["-S", "-c", EXEC_PLUGIN_SOURCE, str(directory / "runs"), str(lifetime_seconds)]
    plugin = {"apiVersion": "v1", "command": sys.executable, "args": arguments}
    return closing(Api(write_kubeconfig(directory, server.url, {"exec": plugin})))


@pytest.mark.parametrize("lifetime_seconds", [240, -60])
def test_exec_plugin_runs_once_for_short_lived_token(tmp_path, start_server, lifetime_seconds):
    server = start_server()
    with open_client_with_exec_plugin(tmp_path, server, lifetime_seconds) as api:
        map_concurrently(lambda _: api.items(POD), range(20))
    assert [headers["Authorization"] for headers in server.requests] == ["Bearer x"] * 20


def test_exec_plugin_runs_again_once_token_has_expired(tmp_path, start_server, monkeypatch):
    server = start_server()
    with open_client_with_exec_plugin(tmp_path, server, 240) as api:
        later_time = datetime.now(UTC) + timedelta(seconds=241)
        monkeypatch.setattr("rackproof.kube.kubeconfig.datetime", SimpleNamespace(now=lambda _: later_time))
        map_concurrently(lambda _: api.items(POD), range(10))
    assert [headers["Authorization"] for headers in server.requests] == ["Bearer xx"] * 10


def build_id_token(lifetime_seconds):
    claims = json.dumps({"exp": int(time.time()) + lifetime_seconds}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.c2ln"


def write_oidc_kubeconfig(directory, server, trusts_issuer=True, **overrides):
    server.refresh_tokens = ["refresh-0"]
    settings = {
        "idp-issuer-url": server.url,
        "client-id": "client",
        "id-token": build_id_token(-60),
        "refresh-token": "refresh-0",
        **({"idp-certificate-authority-data": CA_FIELD["certificate-authority-data"]} if trusts_issuer else {}),
        **overrides,
    }
    return write_kubeconfig(directory, server.url, {"auth-provider": {"name": "oidc", "config": settings}})


@pytest.mark.parametrize("overrides", [{"client-secret": "secret"}, {}])
def test_rotated_oidc_refresh_token_is_redeemed_once_and_stored(tmp_path, start_server, overrides):
    server = start_server()
    kubeconfig = write_oidc_kubeconfig(tmp_path, server, **overrides)
    (link := tmp_path / "link").symlink_to(kubeconfig)
    map_concurrently(list_pods, [link] * 10)
    stored = yaml.safe_load(kubeconfig.read_text())["users"][0]["user"]["auth-provider"]["config"]
    assert (server.refresh_tokens, stored["refresh-token"]) == (["refresh-0", "refresh-1"], "refresh-1")
    assert [headers["Authorization"] for headers in server.requests] == [f"Bearer {stored['id-token']}"] * 10
    assert link.is_symlink() and kubeconfig.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("client_id", ["089123456789", "12e34", "y"])
def test_oidc_refresh_quotes_strings_that_kubectl_would_parse_as_other_types(tmp_path, start_server, client_id):
    kubeconfig = write_oidc_kubeconfig(tmp_path, start_server(), **{"client-id": client_id})
    list_pods(kubeconfig)
    assert f"client-id: '{client_id}'" in kubeconfig.read_text()


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can change the owner of a file.")
def test_oidc_refresh_as_root_preserves_kubeconfig_owner(tmp_path, start_server):
    kubeconfig = write_oidc_kubeconfig(tmp_path, start_server())
    os.chown(kubeconfig, 1234, -1)
    list_pods(kubeconfig)
    assert ("refresh-1" in kubeconfig.read_text(), kubeconfig.stat().st_uid) == (True, 1234)


@pytest.mark.parametrize(
    ("overrides", "message"), [({"refresh-token": "revoked"}, "400"), ({"trusts_issuer": False}, "VERIFY_FAILED")]
)
def test_failed_oidc_refresh_is_reported_and_leaves_kubeconfig(tmp_path, start_server, overrides, message):
    kubeconfig = write_oidc_kubeconfig(tmp_path, start_server(), **overrides)
    content = kubeconfig.read_text()
    with pytest.raises(InfrastructureError, match=f"cannot be refreshed: .*{message}"):
        list_pods(kubeconfig)
    assert kubeconfig.read_text() == content


@pytest.mark.parametrize(
    ("user", "cluster", "message"),
    [
        ({"as-groups": ["viewers"]}, {}, 'as-groups without "as"'),
        ({"as": "me", "as-groups": "viewers"}, {}, "as-groups must be a list"),
        ({"as": "me\nother"}, {}, "as must be a string"),
        ({"auth-provider": {"name": "azure"}}, {}, "azure"),
        (None, {"proxy-url": "localhost:3128"}, "proxy-url must be a URL"),
        (None, {"insecure-skip-tls-verify": "false"}, "true or false"),
    ],
)
def test_invalid_kubeconfig_is_rejected(tmp_path, start_server, user, cluster, message):
    with pytest.raises(Mistake, match=message):
        list_pods(write_kubeconfig(tmp_path, start_server().url, user, **cluster))
