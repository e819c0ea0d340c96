"""The API client: TLS verification, error types, retries, paging and discovery."""

import base64
import json
import ssl
import threading
import time
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from ipaddress import ip_address

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key
from harness import write_file
from urllib3.exceptions import InsecureRequestWarning

from rackproof.kube.api import Api, ApiError, ConflictError, ForbiddenError, NotFoundError
from rackproof.kube.objects import get_name
from rackproof.kube.resources import POD

EMPTY_LIST_RESPONSE = (200, {"items": []})


@contextmanager
def serve_responses(directory, *responses, certificate=None, **tls_settings):
    responses, request_paths = list(responses), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            request_paths.append(self.path)
            status, body = responses.pop(0)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            ssl_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            ssl_context.load_cert_chain(certificate)
            server.socket = ssl_context.wrap_socket(server.socket, server_side=True)
        server_url = f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        config = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": server_url, **tls_settings}}],
        }
        with closing(Api(write_file(directory / "kubeconfig", json.dumps(config)))) as api:
            api.request_paths = request_paths
            yield api
        server.shutdown()


def serve_429_once(directory, message):
    return serve_responses(directory, (429, {"message": message}), EMPTY_LIST_RESPONSE)


def create_legacy_certificate(directory, host="127.0.0.1", name="server.pem"):
    """Issue a certificate without a key identifier, like those of many clusters."""
    authority, key = trustme.CA(), ec.generate_private_key(ec.SECP256R1())
    issuer = x509.load_pem_x509_certificate(authority.cert_pem.bytes())
    certificate = (
        x509.CertificateBuilder(issuer.subject, x509.Name.from_rfc4514_string("CN=apiserver"), key.public_key(), 1)
        .not_valid_before(issuer.not_valid_before_utc)
        .not_valid_after(issuer.not_valid_after_utc)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(host))]), critical=False)
        .sign(load_pem_private_key(authority.private_key_pem.bytes(), None), hashes.SHA256())
    )
    private_key_pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return {
        "certificate": write_file(
            directory / name, (private_key_pem + certificate.public_bytes(Encoding.PEM)).decode()
        ),
        "certificate-authority-data": base64.b64encode(authority.cert_pem.bytes()).decode(),
    }


def test_certificate_without_key_identifier_is_accepted(tmp_path):
    with serve_responses(tmp_path, EMPTY_LIST_RESPONSE, **create_legacy_certificate(tmp_path)) as api:
        assert api.items(POD) == []


def test_certificate_for_other_host_is_rejected(tmp_path):
    with (
        serve_responses(tmp_path, EMPTY_LIST_RESPONSE, **create_legacy_certificate(tmp_path, host="127.0.0.2")) as api,
        pytest.raises(ApiError, match="mismatch"),
    ):
        api.items(POD)


@pytest.mark.parametrize("skips", [False, True])
def test_untrusted_certificate_is_rejected_unless_verification_is_skipped(tmp_path, skips):
    other_certificate = create_legacy_certificate(tmp_path, name="other.pem")["certificate"]
    settings = {
        **create_legacy_certificate(tmp_path),
        "certificate": other_certificate,
        "insecure-skip-tls-verify": skips,
    }
    expectation = pytest.warns(InsecureRequestWarning) if skips else pytest.raises(ApiError, match="VERIFY_FAILED")
    with serve_responses(tmp_path, EMPTY_LIST_RESPONSE, **settings) as api, expectation:
        api.items(POD)


def test_list_retries_while_watch_cache_initializes(tmp_path):
    with serve_429_once(tmp_path, "storage is (re)initializing") as api:
        assert api.items(POD) == []


def test_request_retries_when_webhook_misses_namespace(tmp_path):
    webhook_message = 'admission webhook "mpod.kb.io" denied the request: Namespace "new" not found'
    with serve_responses(tmp_path, (404, {"message": webhook_message}), EMPTY_LIST_RESPONSE) as api:
        assert api.items(POD) == []


@pytest.mark.parametrize(
    ("status", "error_type"), [(403, ForbiddenError), (404, NotFoundError), (409, ConflictError), (418, ApiError)]
)
def test_error_type_follows_status(tmp_path, status, error_type):
    with serve_responses(tmp_path, (status, {"message": "denied"})) as api, pytest.raises(ApiError) as raised:
        api.items(POD)
    assert (raised.type, str(raised.value)) == (error_type, "The API server refused GET /api/v1/pods: denied")


def build_page(names, token=""):
    return 200, {"items": [{"metadata": {"name": name}} for name in names], "metadata": {"continue": token}}


def test_list_requests_one_page_at_a_time(tmp_path):
    with serve_responses(tmp_path, build_page("ab", "next"), build_page("c")) as api:
        assert list(map(get_name, api.items(POD, labelSelector="x"))) == ["a", "b", "c"]
    first_path = "/api/v1/pods?limit=500&labelSelector=x"
    assert api.request_paths == [first_path, f"{first_path}&continue=next"]


def test_list_yields_each_object_once_after_continue_token_expires(tmp_path):
    with serve_responses(tmp_path, build_page("ab", "next"), (410, {"message": "too old"}), build_page("abc")) as api:
        assert list(map(get_name, api.items(POD))) == ["a", "b", "c"]


def test_discovery_skips_unavailable_aggregated_api_without_full_timeout(tmp_path, caplog):
    def build_resource_list(name):
        return 200, {"resources": [{"name": name, "kind": "K", "namespaced": True, "verbs": ["deletecollection"]}]}

    groups = [{"preferredVersion": {"groupVersion": version}} for version in ("batch/v1", "metrics.k8s.io/v1beta1")]
    unavailable = 503, {"message": "service unavailable"}
    responses = (200, {"groups": groups}), build_resource_list("pods"), unavailable, build_resource_list("jobs")
    with serve_responses(tmp_path, *responses, *[unavailable] * 100) as api:
        api.retry_seconds, start_time = 60, time.monotonic()
        assert [resource.plural for resource in api.discover_resources()] == ["pods", "jobs"]
    assert time.monotonic() - start_time < 30
    assert "Skipping the API metrics.k8s.io/v1beta1" in caplog.text


def test_other_api_errors_are_not_retried(tmp_path):
    with serve_429_once(tmp_path, "would violate the budget") as api, pytest.raises(ApiError, match="budget"):
        api.items(POD)
