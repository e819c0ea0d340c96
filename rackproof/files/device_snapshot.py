"""Extract a cluster's DRA objects for a snapshot. A driver's opaque configuration may hold anything, and is omitted."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator

from rackproof.kube.allowlist import filter_object
from rackproof.kube.devices import RESOURCE_CLAIM, list_consumer_uids
from rackproof.kube.objects import get_name, get_uid
from rackproof.kube.resources import Object

DEVICES_FILE = "devices.yaml"
POD_CLAIMS_KEY = "deviceClaims"
"""The field of a snapshot's pod that lists its allocated claims, each with a `name`, a `spec` and an `allocation`."""


class DeviceExtractor:
    def __init__(self, api_objects: Iterable[Object]) -> None:
        self._api_objects = list(api_objects)
        self._claims_by_pod: dict[str, list[Object]] = defaultdict(list)
        self._work_claim_uids: set[str] = set()
        self._daemon_claim_uids: set[str] = set()
        for api_object in self._api_objects:
            for uid in list_consumer_uids(api_object):
                self._claims_by_pod[uid].append(api_object)

    def record_pod(self, pod: Object) -> None:
        """Record an active pod. Call it for every such pod, even if the snapshot omits running work."""
        is_daemon = any(owner["kind"] in ("DaemonSet", "Node") for owner in pod["metadata"].get("ownerReferences", ()))
        uids = map(get_uid, self._claims_by_pod.get(pod["metadata"].get("uid", ""), ()))
        (self._daemon_claim_uids if is_daemon else self._work_claim_uids).update(uids)

    def add_claims(self, pod: Object, extracted_pod: Object) -> Object:
        """Return `extracted_pod` with the claims that `pod` holds. Pods that share a claim list it under one name.

        If its claims are unknown, it keeps `resourceClaims`, which makes the snapshot unsupported.
        """
        if not (held_claims := self._claims_by_pod.get(pod["metadata"].get("uid", ""))):
            return extracted_pod
        claims = [
            {
                "name": f"running-{hashlib.sha256(get_uid(claim).encode()).hexdigest()[:16]}",
                "spec": filter_object(claim)["spec"],
                "allocation": filter_object(claim)["status"]["allocation"],
            }
            for claim in held_claims
            if get_uid(claim) not in self._daemon_claim_uids
        ]
        return {key: value for key, value in extracted_pod.items() if key != "resourceClaims"} | {
            POD_CLAIMS_KEY: claims
        }

    def extract_objects(self, with_work: bool) -> Iterator[Object]:
        """Yield all objects but the claims that belong to running work."""
        for api_object in self._api_objects:
            filtered, metadata = filter_object(api_object), api_object["metadata"]
            extracted: Object = {
                **{key: filtered[key] for key in ("apiVersion", "kind", "spec") if key in filtered},
                "metadata": {"name": get_name(api_object)}
                | {key: metadata[key] for key in metadata.keys() & {"namespace"}},
            }
            if api_object["kind"] != RESOURCE_CLAIM.kind:
                yield extracted
                continue
            allocation = filtered.get("status", {}).get("allocation")
            is_owned = any(owner["kind"] == "Pod" for owner in metadata.get("ownerReferences", ()))
            if get_uid(api_object) in self._daemon_claim_uids:
                yield extracted | {"status": {"allocation": allocation}}
            elif get_uid(api_object) in self._work_claim_uids:
                if not (with_work or is_owned):
                    yield extracted
            elif not is_owned:
                yield extracted | ({"status": {"allocation": allocation}} if allocation else {})
