"""Read and write the lab's etcd, through its JSON gateway."""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection
from itertools import batched
from typing import Any

import orjson

from rackproof.errors import InfrastructureError
from rackproof.lab.components.etcd import CLIENT_SOCKET
from rackproof.lab.directory import LabDirectory

KEY_PREFIX, KEY_RANGE_END = b"/registry/", b"/registry0"
MAX_OPERATIONS_PER_TRANSACTION = 128
REQUEST_TIMEOUT_SECONDS = 60


class EtcdClient:
    """Its keys omit the API server's prefix."""

    def __init__(self, lab_directory: LabDirectory) -> None:
        self._directory = lab_directory

    def list_revisions(self) -> dict[str, int]:
        """Return the revision at which each key was last written."""
        query = {"key": _encode_key(""), "range_end": b64encode(KEY_RANGE_END).decode(), "keys_only": True}
        return {
            b64decode(entry["key"]).removeprefix(KEY_PREFIX).decode(): int(entry["mod_revision"])
            for entry in self._call("range", query)["kvs"]
        }

    def read_value(self, key: str, revision: int) -> bytes:
        return b64decode(self._call("range", {"key": _encode_key(key), "revision": revision})["kvs"][0]["value"])

    def write_values(self, values: Mapping[str, bytes | None]) -> int:
        """Write each key, or delete it if its value is None. Return the resulting revision."""
        operations = [
            {"request_delete_range": {"key": _encode_key(key)}}
            if value is None
            else {"request_put": {"key": _encode_key(key), "value": b64encode(value).decode()}}
            for key, value in values.items()
        ]
        batches = batched(operations, MAX_OPERATIONS_PER_TRANSACTION, strict=False)
        return max(int(self._call("txn", {"success": batch})["header"]["revision"]) for batch in batches)

    def _call(self, method: str, request: object) -> Any:
        with closing(HTTPConnection("localhost")) as connection:
            connection.sock = self._directory.connect_socket(CLIENT_SOCKET)
            connection.sock.settimeout(REQUEST_TIMEOUT_SECONDS)
            connection.request("POST", f"/v3/kv/{method}", orjson.dumps(request))
            response = connection.getresponse()
            if response.status != HTTPStatus.OK:
                raise InfrastructureError(f"etcd refused a {method} request with status {response.status}.")
            return orjson.loads(response.read())


def _encode_key(key: str) -> str:
    return b64encode(KEY_PREFIX + key.encode()).decode()
