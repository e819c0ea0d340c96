"""Reduce a Node from `kubectl get nodes` or from a snapshot to its scheduling fields."""

import json

from rackproof.files.documents import Document
from rackproof.files.normalization import normalize_document, parse_quantities
from rackproof.kube.resources import Object

DAEMON_REQUESTS_ANNOTATION = "rackproof.test/taken-by-daemons"
# A denylist, not an allowlist, so that a misspelled field still reaches the API server's validation.
HOST_SPECIFIC_FIELDS = {
    "spec": ("configSource", "externalID", "podCIDR", "podCIDRs", "providerID"),
    "status": (
        *("addresses", "config", "daemonEndpoints", "declaredFeatures", "features", "images", "nodeInfo"),
        *("phase", "runtimeHandlers", "volumesAttached", "volumesInUse"),
    ),
}
READY_CONDITION = {"type": "Ready", "status": "True"}


def is_node(document: Document) -> bool:
    """Return whether `document` is a Node. Some dumps have no `kind`, so also check for `status.capacity`."""
    if document.kind:
        return (document.group, document.kind) == ("", "Node")
    return isinstance(status := document.body.get("status"), dict) and "capacity" in status


def build_emulated_node(document: Document) -> Document:
    body = {**document.body, "apiVersion": "v1", "kind": "Node"}
    body["metadata"] = {key: value for key, value in document.metadata.items() if key != "annotations"}
    for section, dropped_keys in HOST_SPECIFIC_FIELDS.items():
        if not isinstance(fields := body.get(section) or {}, dict):
            raise document.build_error(f'"{section}" must be `key: value` lines.', section)
        body[section] = {key: value for key, value in fields.items() if key not in dropped_keys}
    conditions = body["status"].get("conditions") or []
    if not isinstance(conditions, list) or not all(isinstance(entry, dict) and "type" in entry for entry in conditions):
        raise document.build_error("Each condition must have a type and a status.", "status", "conditions")
    # An unquoted True is parsed as a boolean, and the API requires a string.
    conditions = [{"type": entry["type"], "status": str(entry.get("status"))} for entry in conditions]
    body["status"]["conditions"] = conditions + [READY_CONDITION] * all(
        entry["type"] != "Ready" for entry in conditions
    )
    node = normalize_document(document.with_body(body), keep_status=True)
    status = node.body["status"]
    allocatable = status.get("allocatable") or status.get("capacity")
    if not isinstance(allocatable, dict) or "pods" not in allocatable:
        raise node.build_error(
            f"{node} has room for no pod: its status.allocatable lacks `pods`.", "status", "allocatable"
        )
    status["allocatable"] = _subtract_daemon_requests(document, allocatable)
    status.setdefault("capacity", allocatable)
    return node


def _subtract_daemon_requests(document: Document, allocatable: Object) -> Object:
    try:
        daemon_requests = parse_quantities(
            json.loads((document.metadata.get("annotations") or {}).get(DAEMON_REQUESTS_ANNOTATION, "{}"))
        )
    except AttributeError, TypeError, ValueError:
        raise document.build_error(
            f'{DAEMON_REQUESTS_ANNOTATION} must be text like {{"cpu": "200m"}}.',
            "metadata",
            "annotations",
            DAEMON_REQUESTS_ANNOTATION,
        ) from None
    quantities = parse_quantities(
        {resource: allocatable[resource] for resource in daemon_requests if resource in allocatable}
    )
    return allocatable | {
        resource: f"{max(amount - daemon_requests[resource], 0 * amount):f}" for resource, amount in quantities.items()
    }
