"""Serve a network-isolated program's web UI on loopback, to clients that present the token in its URL."""

import secrets
import selectors
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from rackproof.lab.directory import LabDirectory
from rackproof.lab.network_namespace import LOOPBACK


@dataclass(frozen=True)
class WebApp:
    static_directory: Path
    """Directory of a single-page application. A path that matches no file serves its index.html."""
    script_overrides: Mapping[str, str]
    """JavaScript source by URL path, served instead of the file at that path."""
    backend_paths: tuple[str, ...]
    lab_directory: LabDirectory
    backend_socket: str

    def connect(self) -> socket.socket:
        return self.lab_directory.connect_socket(self.backend_socket)


class AuthProxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(
        self, app: WebApp, connection_context: Callable[[], AbstractContextManager[None]] = nullcontext
    ) -> None:
        super().__init__((LOOPBACK, 0), _RequestHandler)
        self.app, self.connection_context, self.token = app, connection_context, secrets.token_urlsafe(32)
        # Browsers share cookies between all ports of a host, so the name includes the port.
        self.cookie_name = f"rackproof-{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.server_port}/?token={self.token}"


class _RequestHandler(SimpleHTTPRequestHandler):
    server: AuthProxy

    def do_GET(self) -> None:
        proxy, url = self.server, urlsplit(self.path)
        if self._has_valid_token(parse_qs(url.query).get("token", [])):
            # Move the token to a cookie, to keep it out of the page URL.
            cookie = f"{proxy.cookie_name}={proxy.token}; Path=/; HttpOnly; SameSite=Strict"
            self._write_response(HTTPStatus.SEE_OTHER, {"Location": "/", "Set-Cookie": cookie})
        elif not self._is_authorized():
            self.send_error(
                HTTPStatus.FORBIDDEN, explain="Use the whole address that `rackproof up --dashboard` prints"
            )
        elif url.path.startswith(proxy.app.backend_paths):
            with proxy.connection_context():
                self._forward_request()
        elif url.path in proxy.app.script_overrides:
            self._write_response(
                HTTPStatus.OK, {"Content-Type": "text/javascript"}, proxy.app.script_overrides[url.path]
            )
        else:
            self.directory = str(proxy.app.static_directory)
            if not Path(self.translate_path(self.path)).is_file():
                self.path = "/index.html"
            super().do_GET()

    def do_HEAD(self) -> None:
        self.send_error(HTTPStatus.METHOD_NOT_ALLOWED)

    def log_message(self, format: str, *args: object) -> None:
        """Log nothing, because the request line may contain the token."""

    def _has_valid_token(self, candidates: list[str]) -> bool:
        return any(secrets.compare_digest(candidate.encode(), self.server.token.encode()) for candidate in candidates)

    def _is_authorized(self) -> bool:
        """Check the cookie and `Origin`. A page on another port can send the cookie, but not with this origin."""
        cookies = (cookie.strip().partition("=") for cookie in self.headers.get("Cookie", "").split(";"))
        is_same_origin = self.headers.get("Origin") in (None, f"http://{self.headers.get('Host')}")
        return is_same_origin and self._has_valid_token(
            [value for name, _, value in cookies if name == self.server.cookie_name]
        )

    def _write_response(self, status: HTTPStatus, headers: dict[str, str], body: str = "") -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body.encode())), "Cache-Control": "no-store"}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def _forward_request(self) -> None:
        """Forward one request to the backend, on a connection that may upgrade to a WebSocket."""
        headers = {name: value for name, value in self.headers.items() if name.lower() not in ("cookie", "connection")}
        headers["Connection"] = "Upgrade" if "Upgrade" in self.headers else "close"
        lines = [self.requestline, *(f"{name}: {value}" for name, value in headers.items()), "", ""]
        try:
            backend = self.server.app.connect()
        except OSError:
            return self.send_error(HTTPStatus.BAD_GATEWAY)
        with suppress(OSError), backend, selectors.DefaultSelector() as selector:
            backend.sendall("\r\n".join(lines).encode("latin-1"))
            selector.register(backend, selectors.EVENT_READ, (backend, self.connection))
            selector.register(self.connection, selectors.EVENT_READ, (self.connection, backend))
            while True:
                for selector_key, _ in selector.select():
                    source, sink = selector_key.data
                    if not (data := source.recv(1 << 16)):
                        return None
                    sink.sendall(data)
        return None
