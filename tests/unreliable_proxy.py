"""A loopback proxy between a run and a lab that drops, delays and rejects API requests."""

import json
import random
import socket
import ssl
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from http.client import HTTPException, HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FAULTS = ("429", "503", "drop the call", "drop the answer", "delay")
WATCH_FAULTS = ("cut the watch", "expire the watch")
KUEUE_V1BETA2 = "kueue.x-k8s.io/v1beta2"


class FaultInjectionProxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, upstream_port, ca_file, fault_period=None, old_kueue=False):
        """Inject faults round-robin into one in `fault_period` requests. `old_kueue` hides Kueue's v1beta2 API."""
        super().__init__(("127.0.0.1", 0), ProxyRequestHandler)
        self.upstream_port, self.ssl_context = upstream_port, ssl.create_default_context(cafile=ca_file)
        self.fault_period, self.old_kueue = fault_period, old_kueue
        self.calls, self.faults, self.forced_faults = [], Counter(), []
        self._random, self._lock = random.Random(9), threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.server_port}"

    def select_fault(self, method, path):
        with self._lock:
            self.calls.append((time.monotonic(), method, path))
            if self.forced_faults:
                return self.forced_faults.pop(0)
            is_watch = "watch=true" in path
            if not self.fault_period or self._random.randrange(4 if is_watch else self.fault_period):
                return None
            fault = min(WATCH_FAULTS if is_watch else FAULTS, key=self.faults.__getitem__)
            self.faults[fault] += 1
            return fault

    def handle_error(self, request, client_address):
        """Ignore the errors caused by clients that close their watch connections."""

    def close(self):
        self.shutdown()
        self.server_close()


class ProxyRequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward_request(self):
        proxy, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = proxy.select_fault(self.command, self.path)
        if proxy.old_kueue and KUEUE_V1BETA2 in self.path:
            return self.write_response(404, b'{"message": "not found"}')
        if fault in ("429", "503"):
            return self.write_response(int(fault), b'{"message": "try again"}')
        if fault == "expire the watch":
            expired_event = {"type": "ERROR", "object": {"code": 410, "message": "too old resource version"}}
            return self.write_response(200, json.dumps(expired_event).encode() + b"\n")
        if fault == "drop the call":
            return self.disconnect()
        if fault == "delay":
            time.sleep(0.3)
        with closing(HTTPSConnection("127.0.0.1", proxy.upstream_port, context=proxy.ssl_context)) as upstream:
            upstream.request(self.command, self.path, body, dict(self.headers))
            response = upstream.getresponse()
            if "watch=true" in self.path and response.status == 200:
                return self.stream_response(response, truncate=fault == "cut the watch")
            data = response.read()
        if fault == "drop the answer":
            return self.disconnect()
        should_hide = proxy.old_kueue and self.path.rstrip("?") == "/apis" and response.status == 200
        return self.write_response(response.status, _remove_kueue_v1beta2(data) if should_hide else data)

    do_GET = do_POST = do_PATCH = do_DELETE = forward_request

    def write_response(self, status, data):
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def stream_response(self, response, truncate):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        with suppress(OSError, HTTPException):
            while data := response.read1():
                chunk = data[: len(data) // 2] if truncate else data
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
                if truncate:
                    break
        self.disconnect()

    def disconnect(self):
        self.close_connection = True
        self.connection.shutdown(socket.SHUT_RDWR)

    def log_message(self, *_):
        pass


def _remove_kueue_v1beta2(data):
    group_list = json.loads(data)
    for group in group_list["groups"]:
        group["versions"] = [version for version in group["versions"] if version["groupVersion"] != KUEUE_V1BETA2]
        group["preferredVersion"] = group["versions"][0]
    return json.dumps(group_list).encode()
