"""The Leases that carry a scenario's heartbeat and reserve its nodes."""

import fcntl
import hashlib
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from rackproof.errors import InfrastructureError
from rackproof.kube.api import Api, ConflictError
from rackproof.kube.objects import SCENARIO_LABEL, get_labels, get_name
from rackproof.kube.resources import LEASE, Object
from rackproof.programs.base import get_cache_directory
from rackproof.targets.profile import Profile

LEASED_NODE_ANNOTATION = "rackproof.test/node"
RENEWALS_PER_LEASE_DURATION = 6
MIN_LEASE_DURATION_SECONDS = 10


def get_scenario_object_name(scenario_id: str) -> str:
    """Return the name of the scenario's Lease, namespace and PriorityClass."""
    return f"rackproof-{scenario_id}"


def get_node_lease_name(node_name: str) -> str:
    return f"rackproof-node-{hashlib.sha256(node_name.encode()).hexdigest()[:20]}"


def get_scenario_id(api_object: Object) -> str:
    return get_labels(api_object)[SCENARIO_LABEL]


def get_lock_path(scenario_id: str) -> Path:
    """Return the file that a scenario keeps locked, so that its own host can check its liveness immediately."""
    return get_cache_directory() / "scenarios" / hashlib.sha256(scenario_id.encode()).hexdigest()[:20]


class Heartbeat:
    """A scenario's periodically renewed Lease, created before its other objects and deleted last."""

    def __init__(
        self, api: Api, profile: Profile, labels: dict[str, str], on_failure: Callable[[InfrastructureError], None]
    ) -> None:
        self._api, self._namespace, self._on_failure = api, profile.lease_namespace, on_failure
        self._name = get_scenario_object_name(labels[SCENARIO_LABEL])
        self._lease_duration_seconds = max(round(profile.patience), MIN_LEASE_DURATION_SECONDS)
        self._stopped = threading.Event()
        lock_file = get_lock_path(labels[SCENARIO_LABEL])
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        self._lock_file = lock_file.open("w")
        fcntl.flock(self._lock_file, fcntl.LOCK_SH)
        spec = {
            "holderIdentity": socket.gethostname(),
            "leaseDurationSeconds": self._lease_duration_seconds,
            "renewTime": _format_current_time(),
        }
        # The process that cleans up after a dead worker reuses its Lease.
        with suppress(ConflictError):
            api.create(LEASE, {"metadata": {"name": self._name, "labels": labels}, "spec": spec}, self._namespace)
        threading.Thread(target=self._run_renewal_loop, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self._lock_file.close()

    def _run_renewal_loop(self) -> None:
        while not self._stopped.wait(self._lease_duration_seconds / RENEWALS_PER_LEASE_DURATION):
            try:
                self._api.patch(LEASE, self._name, {"spec": {"renewTime": _format_current_time()}}, self._namespace)
            except InfrastructureError as error:
                return self._on_failure(
                    InfrastructureError(f"The scenario can no longer show that it is alive. {error}")
                )
        return None


class LivenessChecker:
    """Determines scenario liveness by observing Leases repeatedly, which needs no synchronized clocks."""

    def __init__(self) -> None:
        self._first_seen: dict[str, tuple[str, float]] = {}

    def is_alive(self, scenario_id: str, leases: list[Object]) -> bool | None:
        """Return whether the scenario is alive, or None until its Lease is renewed or expires."""
        with suppress(FileNotFoundError), get_lock_path(scenario_id).open() as lock_file:
            try:
                fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
            return False
        lease = next((lease for lease in leases if get_name(lease) == get_scenario_object_name(scenario_id)), None)
        if lease is None:
            return False
        version = lease["metadata"]["resourceVersion"]
        first_version, first_seen_time = self._first_seen.setdefault(scenario_id, (version, time.monotonic()))
        if version != first_version:
            del self._first_seen[scenario_id]
            return True
        return False if time.monotonic() - first_seen_time > lease["spec"]["leaseDurationSeconds"] else None


def _format_current_time() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
