"""Modify a leased node. The undo record of each change is first written to the node's Lease."""

import json
from contextlib import suppress
from typing import Any

from rackproof.kube.api import Api, ConflictError, InvalidError, NotFoundError
from rackproof.kube.objects import get_annotations, get_labels, get_name, get_uid
from rackproof.kube.resources import LEASE, NODE, Object
from rackproof.targets.real.leases import LEASED_NODE_ANNOTATION, get_node_lease_name

UNDO_ANNOTATION = "rackproof.test/undo"
CORDON_KEY, DELETED_NODE_KEY = "cordon", "node"

type NodeSettings = dict[str, Any]
"""Values for `cordon`, `label KEY`, `taint KEY:EFFECT` and `device NAME`. None means absent."""


def build_taint_settings(taints: list[Object]) -> NodeSettings:
    return {f"taint {taint['key']}:{taint['effect']}": taint for taint in taints}


def get_node_settings(node: Object) -> NodeSettings:
    return {
        CORDON_KEY: node["spec"].get("unschedulable"),
        **{f"label {key}": value for key, value in get_labels(node).items()},
        **build_taint_settings(node["spec"].get("taints", [])),
        **{f"device {name}": amount for name, amount in node["status"].get("capacity", {}).items()},
    }


def parse_undo_record(lease: Object) -> NodeSettings:
    undo: NodeSettings = json.loads(get_annotations(lease).get(UNDO_ANNOTATION, "{}"))
    return undo


def modify_node(api: Api, namespace: str, node_name: str, settings: NodeSettings) -> Object:
    current_settings = get_node_settings(api.get(NODE, node_name))
    _record_undo(
        api,
        namespace,
        node_name,
        {key: current_settings.get(key) for key in settings if current_settings.get(key) != settings[key]},
    )
    return _apply_settings(api, node_name, settings)


def delete_node(api: Api, namespace: str, node_name: str) -> None:
    current_node = api.get(NODE, node_name)
    metadata = {"name": node_name, "labels": get_labels(current_node), "annotations": get_annotations(current_node)}
    status = {
        field: current_node["status"][field] for field in ("capacity", "allocatable") if field in current_node["status"]
    }
    _record_undo(
        api,
        namespace,
        node_name,
        {DELETED_NODE_KEY: {"metadata": metadata, "spec": current_node["spec"], "status": status}},
    )
    api.delete_object(NODE, current_node)


def restore_node(api: Api, lease: Object) -> None:
    """Revert only the scenario's changes to the node of `lease`, preserving concurrent changes by others."""
    undo, node_name = parse_undo_record(lease), get_annotations(lease)[LEASED_NODE_ANNOTATION]
    # The cluster's owners may have deleted the node in the meantime.
    with suppress(NotFoundError):
        if saved_node := undo.pop(DELETED_NODE_KEY, None):
            with suppress(ConflictError):
                api.create(NODE, saved_node)
        if undo:
            _apply_settings(api, node_name, undo)
    if UNDO_ANNOTATION in get_annotations(lease):
        _clear_undo_record(api, lease)


def _clear_undo_record(api: Api, lease: Object) -> None:
    """Clear the undo record. The Lease may outlive this cleanup, and a sweep must not revert later changes."""
    metadata = {"uid": get_uid(lease), "annotations": {UNDO_ANNOTATION: None}}
    # The Lease may have been deleted, and another scenario may have created one with the same name.
    with suppress(NotFoundError, ConflictError, InvalidError):
        api.patch(LEASE, get_name(lease), {"metadata": metadata}, lease["metadata"]["namespace"])


def _record_undo(api: Api, namespace: str, node_name: str, undo: NodeSettings) -> None:
    lease = api.get(LEASE, get_node_lease_name(node_name), namespace)
    original_values = json.dumps({**undo, **parse_undo_record(lease)})
    api.patch(LEASE, get_name(lease), {"metadata": {"annotations": {UNDO_ANNOTATION: original_values}}}, namespace)


def _apply_settings(api: Api, node_name: str, settings: NodeSettings) -> Object:
    if devices := _filter_settings("device", settings):
        api.patch(NODE, node_name, {"status": {"capacity": devices, "allocatable": devices}}, subresource="status")
    while True:
        current_node = api.get(NODE, node_name)
        spec = {"unschedulable": settings[CORDON_KEY]} if CORDON_KEY in settings else {}
        if _filter_settings("taint", settings):
            spec["taints"] = (
                list(filter(None, _filter_settings("taint", {**get_node_settings(current_node), **settings}).values()))
                or None
            )
        # The patch replaces the whole taint list, so it requires the `resourceVersion` that was read.
        metadata = {
            "resourceVersion": current_node["metadata"]["resourceVersion"],
            "labels": _filter_settings("label", settings),
        }
        with suppress(ConflictError):
            return api.patch(NODE, node_name, {"metadata": metadata, "spec": spec})


def _filter_settings(category: str, settings: NodeSettings) -> NodeSettings:
    return {key.partition(" ")[2]: value for key, value in settings.items() if key.startswith(f"{category} ")}
