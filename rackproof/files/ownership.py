"""Track the field manager of each field in the source cluster. An apply removes only the applier's own fields."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from typing import Any

from rackproof.files.documents import Document
from rackproof.files.openshift import PROJECT_NODE_SELECTOR, UPSTREAM_NODE_SELECTOR
from rackproof.kube.resources import Object
from rackproof.requirements import deep_merge

FOREIGN_FIELDS_ANNOTATION = "rackproof.test/set-by-others"
# The field managers of tools that apply files. Manual edits use other managers, such as kubectl-edit.
APPLY_FIELD_MANAGERS = (
    *("argocd-application-controller", "argocd-controller", "before-first-apply", "configsync.gke.io", "helm"),
    *("helm-controller", "kubectl", "kubectl-client-side-apply", "kubectl-last-applied", "kustomize-controller"),
    *("rackproof", "Terraform"),
)
NAME_LABEL_PATH = ("metadata", "labels", "kubernetes.io/metadata.name")

type FieldPath = tuple[str, ...]


def annotate_field_owners(extracted: Object, original: Object) -> Object:
    """Return `extracted`, annotated with those of its fields that a manager outside APPLY_FIELD_MANAGERS owns."""
    present_paths, owners = flatten_fields(extracted), dict[str, list[FieldPath]]()
    for entry in original["metadata"].get("managedFields", ()):
        if entry.get("manager") not in APPLY_FIELD_MANAGERS:
            owned_paths = set(_list_owned_paths(entry.get("fieldsV1", {})))
            # The owner of an atomic map owns all of its keys.
            if foreign_paths := [
                path for path in present_paths if any(path[: len(prefix)] == prefix for prefix in owned_paths)
            ]:
                owners.setdefault(entry.get("manager", "unknown"), []).extend(foreign_paths)
    return (
        deep_merge(extracted, {"metadata": {"annotations": {FOREIGN_FIELDS_ANNOTATION: json.dumps(owners)}}})
        if owners
        else extracted
    )


def get_foreign_field_owners(document: Document) -> dict[FieldPath, str]:
    """Return the field manager of each path in the FOREIGN_FIELDS_ANNOTATION of `document`."""
    with suppress(AttributeError, TypeError, ValueError):
        owners = json.loads((document.metadata.get("annotations") or {}).get(FOREIGN_FIELDS_ANNOTATION, "{}"))
        owner_by_path = {tuple(path): owner for owner, paths in owners.items() for path in paths}
        # An apply must keep the translated annotation for as long as it keeps the original.
        if owner := owner_by_path.get(("metadata", "annotations", PROJECT_NODE_SELECTOR)):
            owner_by_path.setdefault(("metadata", "annotations", UPSTREAM_NODE_SELECTOR), owner)
        return owner_by_path
    raise document.build_error(
        f'{FOREIGN_FIELDS_ANNOTATION} must be text like {{"kubectl-edit": [["spec", "stopPolicy"]]}}.',
        "metadata",
        "annotations",
    )


def extract_foreign_fields(document: Document) -> Object | None:
    """Return the object with only the fields that other managers own, or None if there are none."""
    owners = get_foreign_field_owners(document)
    fragments = [_nest_value(path, value) for path, value in flatten_fields(document.body).items() if path in owners]
    base_object = {
        "apiVersion": document.body["apiVersion"],
        "kind": document.kind,
        "metadata": {"name": document.name},
    }
    return reduce(deep_merge, fragments, base_object) if fragments else None


def flatten_fields(api_object: Object) -> dict[FieldPath, Any]:
    """Return the value of each field that a manifest can set, by path. A list is one field."""
    metadata = {key: value for key in ("labels", "annotations") if (value := api_object["metadata"].get(key))}
    body = {key: value for key, value in api_object.items() if key not in ("apiVersion", "kind", "metadata", "status")}
    leaves = dict(_walk_leaves(body | ({"metadata": metadata} if metadata else {})))
    ignored_paths = ((), ("spec",), NAME_LABEL_PATH, ("metadata", "annotations", FOREIGN_FIELDS_ANNOTATION))
    return {path: value for path, value in leaves.items() if path not in ignored_paths}


def describe_omitted_fields(
    applied: Object, before: Object, after: Object, owners: dict[FieldPath, str]
) -> Iterator[str]:
    """Describe whether the apply removed or kept each field of `before` that `applied` omits."""
    applied_fields, current_fields = flatten_fields(applied), flatten_fields(after)
    for path, value in flatten_fields(before).items():
        if any(applied_path[: len(path)] == path for applied_path in applied_fields):
            continue
        description = f"{'.'.join(path)}: {json.dumps(value)}"
        if current_fields.get(path) != value:
            yield f"removes {description}"
        elif path in owners:
            yield f"keeps {description}, which {owners[path]} set"


def _walk_leaves(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    if isinstance(value, dict) and value:
        for key, child in value.items():
            yield from _walk_leaves(child, (*path, key))
    else:
        yield path, value


def _list_owned_paths(fields: Object, path: FieldPath = ()) -> Iterator[FieldPath]:
    children = {key[2:]: value for key, value in fields.items() if key.startswith("f:")}
    # A single "." entry owns the existence of a map, but none of its keys.
    if path and not children and list(fields) != ["."]:
        yield path
    for key, value in children.items():
        yield from _list_owned_paths(value, (*path, key))


def _nest_value(path: FieldPath, value: Any) -> Any:
    return {path[0]: _nest_value(path[1:], value)} if path else value
