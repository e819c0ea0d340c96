"""YuniKorn's REST API."""

import socket
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import quote

import orjson

from rackproof.errors import InfrastructureError
from rackproof.kube.resources import Object

REQUEST_TIMEOUT_SECONDS = 60
PARTITION = "partition/default"


class UnreachableError(InfrastructureError):
    """YuniKorn did not respond. This is expected during its startup."""


class YuniKornApi:
    """A REST client whose getters return None if YuniKorn does not have the object."""

    def __init__(self, connect: Callable[[], socket.socket]) -> None:
        self._connect = connect

    def get_application(self, name: str) -> Object | None:
        return self._get("application", name)

    def get_completed_application(self, name: str) -> Object | None:
        completed = self._send_request("GET", f"{PARTITION}/applications/completed") or ()
        return next((application for application in completed if application["applicationID"] == name), None)

    def get_queue(self, path: str) -> Object | None:
        return self._get("queue", path)

    def get_node(self, name: str) -> Object | None:
        return self._get("node", name)

    def validate_configuration(self, configuration: str) -> str | None:
        result = self._send_request("POST", "validate-conf", configuration)
        return None if result["allowed"] else str(result["reason"])

    def _get(self, kind: str, name: str) -> Object | None:
        record: Object | None = self._send_request("GET", f"{PARTITION}/{kind}/{quote(name, safe='')}")
        return record

    def _send_request(self, method: str, path: str, body: str | None = None) -> Any:
        try:
            with closing(HTTPConnection("yunikorn")) as connection:
                connection.sock = self._connect()
                connection.sock.settimeout(REQUEST_TIMEOUT_SECONDS)
                connection.request(method, f"/ws/v1/{path}", body)
                response = connection.getresponse()
                content = response.read()
        except (OSError, HTTPException) as error:
            raise UnreachableError(f"YuniKorn did not answer {method} {path}: {error}") from None
        if response.status not in (200, 404):
            raise InfrastructureError(f"YuniKorn refused {method} {path}: {content.decode(errors='replace')}")
        return orjson.loads(content) if response.status == 200 else None
