"""Detect the DRA objects and fields that could change a result, and that the lab does not model."""

from collections.abc import Iterator

from rackproof.files.documents import Document
from rackproof.files.traversal import FieldPath, walk_mappings
from rackproof.kube.devices import DRA_API_VERSION, DRA_GROUP, DRA_RESOURCES

REASON_BY_FIELD = {
    "bindingConditions": "its DRA driver must prepare a device before a pod is bound, and the lab runs no driver",
    "tolerationSeconds": "it tolerates a device's taint for a time, and Rackproof does not wait for that timer",
}


def find_device_reasons(document: Document) -> Iterator[tuple[str, FieldPath]]:
    if document.kind not in (resource.kind for resource in DRA_RESOURCES):
        yield "of the DRA kinds, the lab loads only classes, slices, claims and their templates", ("kind",)
    elif document.body["apiVersion"] not in (DRA_API_VERSION, f"{DRA_GROUP}/v1beta2"):
        yield f"the lab serves DRA objects only as {DRA_API_VERSION}", ("apiVersion",)
    elif document.file.name == "unmodelled.yaml":
        yield "this snapshot has only the names of its DRA objects; take it again", ()
    for path, mapping in walk_mappings(document.body):
        yield from ((REASON_BY_FIELD[key], (*path, key)) for key in filter(mapping.get, REASON_BY_FIELD))
