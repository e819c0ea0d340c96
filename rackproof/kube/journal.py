"""An ordered record of the watch events for a scenario's objects, and waits that those events drive."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import orjson

from rackproof.errors import InfrastructureError
from rackproof.kube.api import Api, ApiError, GoneError
from rackproof.kube.objects import get_name, is_still_unschedulable
from rackproof.kube.resources import Object, Resource

if TYPE_CHECKING:
    from urllib3 import BaseHTTPResponse

WATCH_TIMEOUT_SECONDS = 60
SETUP_EXTRA_TIMEOUT_FACTOR = 3
"""No assertion depends on a setup timeout, and a controller may be busy with other scenarios."""
RECONNECT_DELAY_SECONDS = 0.2
MIN_HEALTHY_WATCH_SECONDS = 5
THROTTLE_DELAY_PER_CPU_SECOND, QUIET_SECONDS = 15, 0.2

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Change:
    event_type: str
    """ADDED, MODIFIED or DELETED."""
    name: str
    uid: str
    observed_at: float
    """The `time.monotonic()` value when the event was received."""
    _event_json: bytes
    is_significant: bool = True
    """False if only a pod's Unschedulable message changed, which happens whenever any node is added or removed."""

    @cached_property
    def object(self) -> Object:
        api_object: Object = orjson.loads(self._event_json)["object"]
        return api_object


@dataclass
class _Watch:
    path: str
    query: dict[str, str]
    resource_version: str = ""
    objects_by_uid: dict[str, Object] = field(default_factory=dict)
    """Keyed by UID, so that an object that is recreated with the same name is a separate entry."""
    changes: list[Change] = field(default_factory=list)
    latest_versions: dict[str, int] = field(default_factory=dict)
    """The last observed resourceVersion of each UID, including deleted objects."""
    response: BaseHTTPResponse | None = None
    is_active: bool = True
    has_gap: bool = False
    """The watch expired while objects changed. Their current state is known, but intermediate events are lost."""


class Journal:
    def __init__(self, api: Api, timeout_seconds: float) -> None:
        self._api, self.timeout_seconds = api, timeout_seconds
        self._watches: dict[Resource, _Watch] = {}
        self._changed = threading.Condition()
        self._failure: InfrastructureError | None = None
        self._closed = threading.Event()
        self.revision = 0
        """The number of changes so far."""
        self.changed_at = time.monotonic()

    @property
    def resources(self) -> list[Resource]:
        return list(self._watches)

    def start_watch(self, resource: Resource, namespace: str | None = None, selector: str | None = None) -> None:
        """List `resource`, then watch it. Later calls for the same `resource` have no effect."""
        if resource in self._watches:
            return
        watch = _Watch(resource.build_path(namespace), {"labelSelector": selector} if selector else {})
        # resourceVersion 0 is served immediately from the watch cache. The watch delivers any later changes.
        object_list = self._api.request_json("GET", watch.path, query={**watch.query, "resourceVersion": "0"})
        for api_object in object_list["items"]:
            self._record_change(watch, "ADDED", api_object, orjson.dumps({"object": api_object}))
        watch.resource_version = object_list["metadata"]["resourceVersion"]
        self._watches[resource] = watch
        threading.Thread(target=self._run_watch, args=(watch,), daemon=True).start()

    def stop_watch(self, *resources: Resource) -> None:
        """Stop watching `resources` and discard their objects and changes."""
        for resource in resources:
            if watch := self._watches.pop(resource, None):
                _close_watch(watch)

    def list_objects(self, resource: Resource) -> list[Object]:
        with self._changed:
            return list(self._watches[resource].objects_by_uid.values()) if resource in self._watches else []

    def find_object(self, resource: Resource, name: str) -> Object | None:
        return next((api_object for api_object in self.list_objects(resource) if get_name(api_object) == name), None)

    def find_object_by_uid(self, resource: Resource, uid: str) -> Object | None:
        return self._watches[resource].objects_by_uid.get(uid)

    def list_changes(self, resource: Resource) -> list[Change]:
        with self._changed:
            return list(self._watches[resource].changes) if resource in self._watches else []

    def has_gap(self, resource: Resource) -> bool:
        return resource in self._watches and self._watches[resource].has_gap

    def require_complete_history(self, *resources: Resource) -> None:
        """Raise `InfrastructureError` if a watch of `resources` missed events. For assertions on the full history."""
        for resource in filter(self.has_gap, resources):
            raise InfrastructureError(
                f"The record of changes has a gap: the watch of {resource.plural} expired while they changed."
            )

    def try_wait_until(self, predicate: Callable[[], object], grace_seconds: float = 0) -> bool:
        """Return whether `predicate()` becomes true. It is evaluated after changes, with the journal locked.

        Time out after `timeout_seconds + grace_seconds` with no change, so slow progress is never a failure.
        Under continuous changes, time out after ten times that duration.
        """
        start_time, idle_timeout = time.monotonic(), self.timeout_seconds + grace_seconds
        while True:
            with self._changed:
                self.raise_if_failed()
                cpu_start_time = time.thread_time()
                if predicate():
                    return True
                cpu_seconds = time.thread_time() - cpu_start_time
                deadline = min(max(start_time, self.changed_at) + idle_timeout, start_time + 10 * idle_timeout)
                if time.monotonic() >= deadline:
                    return False
                check_time = time.monotonic()
                self._changed.wait(deadline - time.monotonic())
            self._throttle_checks(check_time, cpu_seconds)

    def wait_until(self, description: str, predicate: Callable[[], object], grace_seconds: float = 0) -> None:
        """Wait for a setup condition, which is not an assertion. Raise `InfrastructureError` on timeout."""
        logger.debug("Waiting for %s.", description)
        if not self.try_wait_until(predicate, grace_seconds + SETUP_EXTRA_TIMEOUT_FACTOR * self.timeout_seconds):
            raise InfrastructureError(f"Timed out waiting for {description}.")

    def wait_for_write(self, resource: Resource, written_object: Object) -> None:
        """Wait until the journal has observed the resourceVersion of `written_object`, or a later one."""
        latest_versions, (uid, version) = self._watches[resource].latest_versions, _get_uid_and_version(written_object)
        self.wait_until(
            f"the watch to show {resource.kind} {get_name(written_object)}",
            lambda: latest_versions.get(uid, 0) >= version,
        )

    def wait_for_sync(self, resource: Resource) -> None:
        """Wait until the journal has every change to `resource` that the server committed before this call."""
        watch = self._watches[resource]
        object_list = self._api.request_json("GET", watch.path, query=watch.query)
        listed_versions, list_version = (
            dict(map(_get_uid_and_version, object_list["items"])),
            int(object_list["metadata"]["resourceVersion"]),
        )
        self.wait_until(
            f"the watch of {resource.plural} to catch up",
            lambda: (
                all(watch.latest_versions.get(uid, 0) >= version for uid, version in listed_versions.items())
                and all(
                    uid in listed_versions or watch.latest_versions[uid] > list_version for uid in watch.objects_by_uid
                )
            ),
        )

    def set_failure(self, failure: InfrastructureError) -> None:
        """Make all current and future waits raise `failure`."""
        with self._changed:
            self._failure = self._failure or failure
            self._changed.notify_all()

    def raise_if_failed(self) -> None:
        if self._failure:
            raise self._failure

    def close(self) -> None:
        self._closed.set()
        for watch in self._watches.values():
            _close_watch(watch)

    def _throttle_checks(self, check_time: float, cpu_seconds: float) -> None:
        """Delay the next check of a predicate that took `cpu_seconds`, or a large job would take quadratic time.

        A delay over a second lasts only while changes continue.
        """
        end_time = check_time + cpu_seconds * THROTTLE_DELAY_PER_CPU_SECOND
        while (delay := min(end_time, max(check_time + 1, self.changed_at + QUIET_SECONDS)) - time.monotonic()) > 0:
            if self._closed.wait(delay):
                return

    def _run_watch(self, watch: _Watch) -> None:
        from urllib3.exceptions import HTTPError

        connected_at = time.monotonic()
        while watch.is_active:
            opened_at = math.inf
            try:
                if not watch.resource_version:
                    self._relist_objects(watch)
                response, opened_at = self._open_watch(watch), time.monotonic()
                for line in self._read_lines(watch, response):
                    self._handle_event(watch, line)
                    connected_at = time.monotonic()
                connected_at = time.monotonic()
            except (ApiError, HTTPError, OSError) as error:
                if not watch.is_active:
                    break
                # Load balancers repeatedly close idle connections.
                if time.monotonic() - opened_at > MIN_HEALTHY_WATCH_SECONDS:
                    connected_at = time.monotonic()
                is_retryable = not isinstance(error, ApiError) or error.is_transient
                if isinstance(error, GoneError) and self._api.retry_seconds:
                    watch.resource_version, is_retryable = "", True
                if not is_retryable or time.monotonic() - connected_at > WATCH_TIMEOUT_SECONDS + self.timeout_seconds:
                    return self.set_failure(InfrastructureError(f"The record of changes has a gap. {error}"))
                self._closed.wait(RECONNECT_DELAY_SECONDS)
            except Exception as error:
                return self.set_failure(InfrastructureError(f"The record of changes has a gap. {error!r}"))
        return None

    def _relist_objects(self, watch: _Watch) -> None:
        object_list = self._api.request_json("GET", watch.path, query=watch.query)
        listed_versions = dict(map(_get_uid_and_version, object_list["items"]))
        with self._changed:
            missed_events = [
                ("DELETED", api_object)
                for uid, api_object in watch.objects_by_uid.items()
                if uid not in listed_versions
            ]
            for api_object in sorted(object_list["items"], key=lambda item: _get_uid_and_version(item)[1]):
                uid, version = _get_uid_and_version(api_object)
                if version > watch.latest_versions.get(uid, 0):
                    missed_events.append(("MODIFIED" if uid in watch.objects_by_uid else "ADDED", api_object))
            watch.has_gap |= bool(missed_events)
            for event_type, api_object in missed_events:
                self._record_change(watch, event_type, api_object, orjson.dumps({"object": api_object}))
        watch.resource_version = object_list["metadata"]["resourceVersion"]

    def _open_watch(self, watch: _Watch) -> BaseHTTPResponse:
        query = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(WATCH_TIMEOUT_SECONDS)}
        watch.response = response = self._api.request(
            "GET", watch.path, query={**watch.query, **query, "resourceVersion": watch.resource_version}, stream=True
        )
        return response

    def _read_lines(self, watch: _Watch, response: BaseHTTPResponse) -> Iterator[bytes]:
        partial_line = b""
        while watch.is_active and (data := response.read1()):
            *lines, partial_line = (partial_line + data).split(b"\n")
            yield from lines

    def _handle_event(self, watch: _Watch, line: bytes) -> None:
        event = orjson.loads(line)
        event_type, api_object = event["type"], event["object"]
        if event_type == "ERROR":
            raise ApiError(api_object["code"], f"the watch of {watch.path}", api_object["message"])
        if event_type != "BOOKMARK":
            converted = self._api.adapter.convert_response(watch.path, api_object)
            self._record_change(
                watch, event_type, converted, line if converted is api_object else orjson.dumps({"object": converted})
            )
        watch.resource_version = api_object["metadata"]["resourceVersion"]

    def _record_change(self, watch: _Watch, event_type: str, api_object: Object, event_json: bytes) -> None:
        api_object["metadata"].pop("managedFields", None)
        uid, version = _get_uid_and_version(api_object)
        with self._changed:
            now, is_significant = (
                time.monotonic(),
                event_type != "MODIFIED" or not is_still_unschedulable(watch.objects_by_uid.get(uid), api_object),
            )
            if event_type == "DELETED":
                watch.objects_by_uid.pop(uid, None)
            else:
                watch.objects_by_uid[uid] = api_object
            watch.latest_versions[uid] = version
            self.revision += 1
            self.changed_at = now if is_significant else self.changed_at
            watch.changes.append(Change(event_type, get_name(api_object), uid, now, event_json, is_significant))
            self._changed.notify_all()


def _close_watch(watch: _Watch) -> None:
    watch.is_active = False
    if watch.response is not None:
        with suppress(OSError, ValueError, RuntimeError):
            watch.response.shutdown()


def _get_uid_and_version(api_object: Object) -> tuple[str, int]:
    return api_object["metadata"]["uid"], int(api_object["metadata"]["resourceVersion"])
