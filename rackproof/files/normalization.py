"""Normalize an object so that it can be applied to another cluster, and validate it offline."""

import re
from typing import Any

from rackproof.files.documents import Document
from rackproof.files.limits import MAX_NESTING_DEPTH
from rackproof.files.schemas import FieldType, Schema, get_field_schema, get_object_schema
from rackproof.files.yaml_text import SourcePath
from rackproof.kube.objects import parse_resource_quantity
from rackproof.kube.resources import Object

SERVER_SET_METADATA_KEYS = (
    *("creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "finalizers", "generation"),
    *("managedFields", "ownerReferences", "resourceVersion", "selfLink", "uid"),
)
LAST_APPLIED_ANNOTATION = "kubectl.kubernetes.io/last-applied-configuration"
PLACEHOLDER = re.compile(r"\$\{[^}]*\}|\$\(\w+\)|\$[A-Za-z_]\w*|\{\{.*?\}\}")
QUANTITY = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,3})?")


def normalize_document(document: Document, keep_status: bool = False) -> Document:
    """Return `document` without server-set and null fields. Raise Mistake if it is invalid."""
    if not document.name:
        raise document.build_error(f"This {document.kind} has no name.", "metadata")
    metadata = {key: value for key, value in document.metadata.items() if key not in SERVER_SET_METADATA_KEYS}
    if isinstance(annotations := metadata.get("annotations"), dict):
        metadata["annotations"] = {key: value for key, value in annotations.items() if key != LAST_APPLIED_ANNOTATION}
    body = {key: value for key, value in document.body.items() if key != "status" or keep_status}
    schema = get_object_schema(body, default={})
    return document.with_body(_normalize_value(document, {**body, "metadata": metadata}, (), schema))


def parse_quantities(quantities: Object) -> Object:
    """Parse each value of `quantities`, which `normalize_document` must have validated."""
    return {resource: parse_resource_quantity(str(value).strip()) for resource, value in quantities.items()}


def _normalize_value(document: Document, value: Any, field_path: tuple[str | int, ...], schema: Schema) -> Any:
    """Return a copy of `value` without null fields. Raise Mistake if it violates `schema`."""
    if len(field_path) > MAX_NESTING_DEPTH:
        raise document.build_error(f"Values are nested more than {MAX_NESTING_DEPTH} deep.")
    if schema in (FieldType.LABELS, FieldType.QUANTITIES) and not isinstance(value, dict):
        _reject_placeholder(document, str(value), field_path)
        problem = "is a list, and must" if isinstance(value, list) else "must"
        raise document.build_error(f'"{field_path[-1]}" {problem} be `key: value` lines.', *field_path)
    if schema is FieldType.LABELS:
        return _normalize_labels(document, value, field_path)
    if schema is FieldType.QUANTITY and not QUANTITY.fullmatch(str(value).strip()):
        _reject_placeholder(document, str(value), field_path)
        raise document.build_error(f'"{value}" is not an amount. Write one like 8, 500m, 1.5Gi or 2k.', *field_path)
    if isinstance(value, list):
        return [_normalize_value(document, item, (*field_path, index), schema) for index, item in enumerate(value)]
    if isinstance(value, dict):
        if schema is FieldType.EMBEDDED_OBJECT:
            schema = get_object_schema(value, default={"*": FieldType.OPAQUE})
        return {
            key: _normalize_value(document, child, (*field_path, key), get_field_schema(schema, key))
            for key, child in value.items()
            if child is not None
        }
    if schema is not FieldType.OPAQUE:
        _reject_placeholder(document, str(value), field_path)
    return value


def _normalize_labels(document: Document, labels: Object, field_path: SourcePath) -> Object:
    for key, value in labels.items():
        if not isinstance(value, str | None):
            raise document.build_error(
                f'The label "{key}" of {document} is not text. Put it in quotes.', *field_path, key
            )
        if "$" in (label_text := f"{key}={value}") or "{" in label_text:
            _reject_placeholder(document, label_text, [*field_path, key])
    return {key: value or "" for key, value in labels.items()}


def _reject_placeholder(document: Document, text: str, field_path: SourcePath) -> None:
    if match := PLACEHOLDER.search(text):
        raise document.build_error(f"{match[0]} in {document} has not been filled in.", *field_path)
