"""API server requests through the official client, with plain dicts as request and response bodies."""

import copy
import importlib
import logging
import math
import re
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import urlencode

import orjson
from tenacity import RetryCallState, Retrying, retry_if_exception, wait_random_exponential

from rackproof.errors import InfrastructureError, Unsupported
from rackproof.kube.objects import get_labels, get_name, get_uid
from rackproof.kube.private_values import PRIVATE_VALUES
from rackproof.kube.rate_limit import RateLimiter
from rackproof.kube.resources import Object, Resource

if TYPE_CHECKING:
    from kubernetes.client.configuration import Configuration
    from urllib3 import BaseHTTPResponse


MAX_CONCURRENT_REQUESTS = 8
REQUEST_TIMEOUT_SECONDS = 120
AGGREGATED_API_TIMEOUT_SECONDS = 2
PAGE_SIZE = "500"
BACKOFF = wait_random_exponential(multiplier=0.1, min=0.05, max=5)
# A new namespace rejects pods until controllers have added its ServiceAccount and annotations.
NAMESPACE_NOT_READY = ('serviceaccount "default" not found', "unable to find annotation openshift.io/sa.scc")
# The server initializes a kind's watch cache on first use and after each CRD change, and rejects lists until then.
# Kueue's webhook reads a pod's namespace from its own cache, which lags under load.
CACHE_NOT_READY = re.compile(r'storage is \(re\)initializing|denied the request: .*Namespace "[^"]+" not found')
CACHE_SYNC_TIMEOUT_SECONDS = 30
FIELD_MANAGER = "rackproof"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"

logger = logging.getLogger(__name__)


class ApiError(InfrastructureError):
    """The server rejected a request, or did not respond (`status` 0).

    Like `OSError`, the constructor returns the subclass for `status`, if there is one.
    """

    def __new__(cls, status: int, request_description: str, detail: str) -> ApiError:
        return super().__new__(ERROR_TYPE_BY_STATUS.get(status, cls))

    def __init__(self, status: int, request_description: str, detail: str) -> None:
        verb = "refused" if status else "did not answer"
        super().__init__(f"The API server {verb} {request_description}: {detail}")
        self.status, self.detail = status, detail
        self.retry_after = 0.0
        self.was_retried = False

    @property
    def is_cache_not_ready(self) -> bool:
        return bool(CACHE_NOT_READY.search(self.detail))

    @property
    def is_budget_denial(self) -> bool:
        """Whether PodDisruptionBudgets prevent an eviction. The status is 429, or 500 if several select the pod."""
        return self.status in (429, 500) and bool(re.search("disruption ?budget", self.detail, re.IGNORECASE))

    @property
    def is_transient(self) -> bool:
        if self.is_cache_not_ready:
            return True
        if self.is_budget_denial:
            return False
        if not self.status:
            return "CERTIFICATE_VERIFY_FAILED" not in self.detail
        if isinstance(self, ForbiddenError):
            return any(fragment in self.detail for fragment in NAMESPACE_NOT_READY)
        return self.status == 429 or self.status >= 500


class BadRequestError(ApiError):
    """400: the request is malformed, or an admission webhook denied it."""


class UnauthorizedError(ApiError):
    """401: the credentials are missing or expired."""


class ForbiddenError(ApiError):
    """403: authorization or admission denied the request."""


class NotFoundError(ApiError):
    """404: the object or its resource type does not exist."""


class ConflictError(ApiError):
    """409: the object already exists, or a precondition on its UID or resourceVersion failed."""


class GoneError(ApiError):
    """410: the resourceVersion or `continue` token has expired."""


class InvalidError(ApiError):
    """422: the object failed validation."""


class InternalServerError(ApiError):
    """500, which includes a failed call to an admission webhook."""


class ServiceUnavailableError(ApiError):
    """503: the server, or the aggregated API server behind it, is unavailable."""


ERROR_TYPE_BY_STATUS: dict[int, type[ApiError]] = {
    400: BadRequestError,
    401: UnauthorizedError,
    403: ForbiddenError,
    404: NotFoundError,
    409: ConflictError,
    410: GoneError,
    422: InvalidError,
    500: InternalServerError,
    503: ServiceUnavailableError,
}


class ApiAdapter:
    """Translate paths and objects for a cluster that serves another API version. The base class is a no-op."""

    def convert_path(self, path: str) -> str:
        return path

    def convert_request(self, path: str, body: Any) -> Any:
        return body

    def convert_response(self, path: str, api_object: Object) -> Object:
        """Convert a response object. Return `api_object` itself if it needs no conversion."""
        return api_object


def preload_client() -> None:
    """Import the client before forking, so that each worker does not import it again."""
    importlib.import_module("rackproof.kube.kubeconfig")
    importlib.import_module("rackproof.kube.tls")


def map_concurrently[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Apply `function` to each of `items`, in a thread pool if there are more than MAX_CONCURRENT_REQUESTS."""
    items = list(items)
    if len(items) <= MAX_CONCURRENT_REQUESTS:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(MAX_CONCURRENT_REQUESTS)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)


class _ClientConnection:
    """The official client, configured from a kubeconfig context."""

    def __init__(self, kubeconfig: Path, context: str | None) -> None:
        self._kubeconfig, self._context = kubeconfig, context
        self.load_configuration()

    def load_configuration(self) -> None:
        from rackproof.kube.kubeconfig import load_context
        from rackproof.kube.tls import create_rest_client

        configuration, impersonation_headers = load_context(self._kubeconfig, self._context)
        if hasattr(self, "configuration") and configuration.host != self.configuration.host:
            raise InfrastructureError(
                f'The context "{self._context}" has been pointed at another server since the run began.'
            )
        configuration.connection_pool_maxsize = 4 * MAX_CONCURRENT_REQUESTS
        self.impersonation_headers = impersonation_headers
        self.configuration: Configuration = configuration
        self.client = create_rest_client(configuration)


class Api:
    def __init__(
        self,
        kubeconfig: Path,
        context: str | None = None,
        rate_limiter: RateLimiter | None = None,
        retry_seconds: float = 0,
    ) -> None:
        """Create a client that retries transient errors for up to `retry_seconds`."""
        self._connection, self._rate_limiter, self.retry_seconds = (
            _ClientConnection(kubeconfig, context),
            rate_limiter,
            retry_seconds,
        )
        self.adapter, self._max_unavailable_seconds = ApiAdapter(), math.inf

    @property
    def host(self) -> str:
        return self._connection.configuration.host

    def with_adapter(self, adapter: ApiAdapter) -> Api:
        """Return a client that shares this client's connections and uses `adapter`."""
        adapted_api = copy.copy(self)
        adapted_api.adapter = adapter
        return adapted_api

    def close(self) -> None:
        self._connection.client.close()

    def export_credentials(self) -> dict[str, Any]:
        """Return the `Configuration` attributes that give another client access to this server only."""
        if self._connection.impersonation_headers:
            raise Unsupported(
                "The context impersonates a user, and another client would run with the base user's rights."
            )
        self._connection.configuration.auth_settings()  # Refreshes an expired token.
        names = (
            *("host", "api_key", "api_key_prefix", "ssl_ca_cert", "cert_file", "key_file", "verify_ssl"),
            *("tls_server_name", "proxy", "no_proxy", "proxy_headers"),
        )
        return {name: getattr(self._connection.configuration, name) for name in names}

    def get(self, resource: Resource, name: str, namespace: str | None = None) -> Object:
        return self.request_json("GET", resource.build_path(namespace, name))

    def items(self, resource: Resource, namespace: str | None = None, **query: str) -> list[Object]:
        return list(iterate_objects(self, resource, namespace, **query))

    def create(self, resource: Resource, body: Object, namespace: str | None = None, **query: str) -> Object:
        body = {"apiVersion": resource.api_version, "kind": resource.kind, **body}
        if self.retry_seconds and "name" not in body["metadata"]:
            # With a server-generated name, a retry would create a second object.
            body["metadata"] = {**body["metadata"], "name": body["metadata"]["generateName"] + secrets.token_hex(3)}
        query = {"fieldValidation": "Strict", "fieldManager": FIELD_MANAGER, **query}
        try:
            return self.request_json("POST", resource.build_path(namespace), body, query)
        except ConflictError as error:
            if error.was_retried and get_labels(body):
                existing_object = self.get(resource, get_name(body), namespace)
                if get_labels(body).items() <= get_labels(existing_object).items():
                    return existing_object
            raise

    def patch(
        self,
        resource: Resource,
        name: str,
        changes: Object,
        namespace: str | None = None,
        subresource: str | None = None,
        patch_type: str = MERGE_PATCH,
    ) -> Object:
        if isinstance(changes, dict):
            PRIVATE_VALUES.record({"apiVersion": resource.api_version, "kind": resource.kind, **changes})
        return self.request_json(
            "PATCH", resource.build_path(namespace, name, subresource), changes, content_type=patch_type
        )

    def delete(self, resource: Resource, name: str | None, namespace: str | None = None, **query: str) -> None:
        """Delete the named object or, if `name` is None, all objects that `query` selects. Ignore status 404."""
        with suppress(NotFoundError):
            self.request(
                "DELETE", resource.build_path(namespace, name), query={"propagationPolicy": "Background", **query}
            )

    def delete_object(self, resource: Resource, api_object: Object) -> None:
        """Delete by UID, since another object may reuse the name before the request or its retry arrives."""
        path = resource.build_path(api_object["metadata"].get("namespace"), get_name(api_object))
        options = {"preconditions": {"uid": get_uid(api_object)}, "propagationPolicy": "Background"}
        with suppress(NotFoundError, ConflictError):
            self.request("DELETE", path, options)

    def discover_resources(self) -> list[Resource]:
        """Return the preferred version of every resource that supports list and delete, except unavailable groups."""
        groups = [group["preferredVersion"]["groupVersion"] for group in self.request_json("GET", "/apis")["groups"]]
        # An aggregated API, such as metrics.k8s.io, returns 503 for as long as its own server is down.
        group_api = copy.copy(self)
        group_api._max_unavailable_seconds = AGGREGATED_API_TIMEOUT_SECONDS
        entries_by_version = {"v1": self.request_json("GET", "/api/v1")["resources"]}
        for version in groups:
            try:
                entries_by_version[version] = group_api.request_json("GET", f"/apis/{version}")["resources"]
            except (ServiceUnavailableError, NotFoundError) as error:
                logger.warning("Skipping the API %s. %s", version, error)
        return [
            Resource(version, entry["kind"], entry["name"], entry["namespaced"])
            for version, entries in entries_by_version.items()
            for entry in entries
            if "deletecollection" in entry["verbs"] or entry["name"] == "namespaces"
        ]

    def request_json(
        self,
        method: str,
        path: str,
        body: Any = None,
        query: Mapping[str, str] | None = None,
        content_type: str = "application/json",
    ) -> Object:
        response_body: Object = orjson.loads(self.request(method, path, body, query, content_type).data)
        if response_body.get("items"):
            return {
                **response_body,
                "items": [self.adapter.convert_response(path, item) for item in response_body["items"]],
            }
        return (
            self.adapter.convert_response(path, response_body)
            if "name" in response_body.get("metadata", ())
            else response_body
        )

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        query: Mapping[str, str] | None = None,
        content_type: str = "application/json",
        stream: bool = False,
    ) -> BaseHTTPResponse:
        if isinstance(body, dict) and "kind" in body:
            PRIVATE_VALUES.record(body)
        data = None if body is None else orjson.dumps(self.adapter.convert_request(path, body))
        arguments = method, self.adapter.convert_path(path), data, query, content_type, stream
        retrying = Retrying(
            retry=retry_if_exception(lambda error: isinstance(error, ApiError) and error.is_transient),
            wait=_compute_backoff,
            stop=self._has_retry_timed_out,
            reraise=True,
        )
        attempt_count = 0

        def send_attempt() -> BaseHTTPResponse:
            nonlocal attempt_count
            attempt_count += 1
            try:
                return self._send_request(*arguments)
            except ApiError as error:
                error.was_retried = attempt_count > 1
                raise

        try:
            return retrying(send_attempt)
        except UnauthorizedError:
            if not self.retry_seconds:
                raise
        # A token can be revoked at any time. Reloading runs the exec plugin or reads the token file again.
        self._connection.load_configuration()
        return retrying(send_attempt)

    def _has_retry_timed_out(self, state: RetryCallState) -> bool:
        error = _get_error(state)
        timeout_seconds = max(self.retry_seconds, CACHE_SYNC_TIMEOUT_SECONDS if error.is_cache_not_ready else 0)
        if isinstance(error, ServiceUnavailableError):
            timeout_seconds = min(timeout_seconds, self._max_unavailable_seconds)
        return (state.seconds_since_start or 0) + error.retry_after >= timeout_seconds

    def _send_request(
        self,
        method: str,
        path: str,
        data: bytes | None,
        query: Mapping[str, str] | None,
        content_type: str,
        stream: bool,
    ) -> BaseHTTPResponse:
        from urllib3 import HTTPHeaderDict, PoolManager
        from urllib3.exceptions import HTTPError

        if self._rate_limiter:
            self._rate_limiter.acquire()
        headers = HTTPHeaderDict(self._connection.impersonation_headers)
        headers.update({"Accept": "application/json", "Content-Type": content_type, "User-Agent": FIELD_MANAGER})
        for credential in self._connection.configuration.auth_settings().values():
            headers[credential["key"]] = credential["value"]  # type: ignore[index]
        try:
            # ProxyManager's override would join repeated headers with commas, merging two groups into one.
            response = PoolManager.urlopen(
                self._connection.client.pool_manager,
                method,
                f"{self._connection.configuration.host}{path}?{urlencode(query or {})}",
                body=data,
                headers=headers,
                timeout=REQUEST_TIMEOUT_SECONDS,
                retries=False,
                preload_content=not stream,
            )
            if response.status < 300:
                return response
            api_error = ApiError(response.status, f"{method} {path}", _parse_error_message(response.data))
        except HTTPError as error:
            raise ApiError(0, f"{method} {path}", str(error)) from None
        if (retry_after := response.headers.get("Retry-After", "")).isdecimal():
            api_error.retry_after = int(retry_after)
        raise api_error


def iterate_objects(api: Api, resource: Resource, namespace: str | None = None, **query: str) -> Iterator[Object]:
    """Yield the objects that `query` selects, requesting one page at a time. A `limit` selects the first page only."""
    path = resource.build_path(namespace)
    yielded_keys: set[tuple[str | None, str]] = set()
    page = api.request_json("GET", path, query={"limit": PAGE_SIZE, **query})
    while True:
        yield from (item for item in page["items"] if _get_object_key(item) not in yielded_keys)
        if "limit" in query or not (token := page.get("metadata", {}).get("continue")):
            return
        yielded_keys.update(map(_get_object_key, page["items"]))
        try:
            page = api.request_json("GET", path, query={"limit": PAGE_SIZE, **query, "continue": token})
        except GoneError:
            # The token has expired. As in client-go, fall back to an unpaged list, which cannot expire.
            page = api.request_json("GET", path, query=query)


def _get_object_key(api_object: Object) -> tuple[str | None, str]:
    return api_object["metadata"].get("namespace"), get_name(api_object)


def _get_error(state: RetryCallState) -> ApiError:
    return cast(ApiError, state.outcome and state.outcome.exception())


def _compute_backoff(state: RetryCallState) -> float:
    return max(BACKOFF(state), _get_error(state).retry_after)


def _parse_error_message(body: bytes) -> str:
    try:
        return str(orjson.loads(body)["message"])
    except ValueError, KeyError, TypeError:
        return body.decode(errors="replace")
