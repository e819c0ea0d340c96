"""Compare what two paths do not apply to the API server: nodes, settings and unloaded objects."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import deepcopy

from rackproof.files.configuration import API_VERSION, CONFIG_MAP_KEY, LAB_MANAGED_KEYS
from rackproof.files.contents import PathContents
from rackproof.files.documents import Document, read_text
from rackproof.files.field_changes import describe_field_changes, find_differences
from rackproof.files.normalization import SERVER_SET_METADATA_KEYS
from rackproof.formatting import format_count, format_list
from rackproof.kube.resources import Object

GATE_FLAG = re.compile(r" *--?feature-gates[=\s].*?(?= +-|$)", re.MULTILINE)


def describe_node_changes(old_nodes: Sequence[Document], new_nodes: Sequence[Document]) -> list[str]:
    """Return one line for each distinct change, with the names of the nodes that it affects."""
    old_bodies, new_bodies = ({node.name: node.body for node in nodes} for nodes in (old_nodes, new_nodes))
    names_by_change = defaultdict(list)
    for name in old_bodies | new_bodies:
        if name in old_bodies and name in new_bodies:
            changes = describe_field_changes(old_bodies[name], new_bodies[name])
        else:
            changes = ["added" if name in new_bodies else "removed"]
        for change in changes:
            names_by_change[change].append(f'"{name}"')
    return [
        f"{'Node' if len(node_names) == 1 else format_count(len(node_names), 'Node')} {format_list(node_names)}: "
        f"{change}"
        for change, node_names in names_by_change.items()
    ]


def describe_setting_changes(old: PathContents, new: PathContents) -> list[str]:
    """Compare Kueue's Configuration and feature gates, and the admission plugins and versions of snapshots."""
    setting_changes = describe_field_changes(_extract_configuration(old), _extract_configuration(new))
    header_changes = describe_field_changes(_extract_header_settings(old), _extract_header_settings(new))
    return [
        *(f"Kueue's configuration: {change}" for change in setting_changes),
        *(f"Control plane: {change}" for change in header_changes),
    ]


def describe_unloaded_changes(old_documents: Iterable[Document], new_documents: Iterable[Document]) -> list[str]:
    """Compare the objects as written. Only field paths are given, since an object may be a Secret."""
    old_bodies, new_bodies = _index_bodies(old_documents), _index_bodies(new_documents)
    descriptions = []
    for key in old_bodies | new_bodies:
        _, title = key
        if key not in old_bodies or key not in new_bodies:
            descriptions.append(f"{title}: {'added' if key in new_bodies else 'removed'}")
        elif paths := [".".join(path[1:]) for path, _, _ in find_differences(old_bodies[key], new_bodies[key])]:
            descriptions.append(f"{title}: changed in {format_list(set(paths))}")
    return descriptions


def describe_unloaded_setting_changes(old: PathContents, new: PathContents) -> list[str]:
    """Compare Kueue's Configuration, ConfigMap and Deployment, without the fields that the lab loads.

    Objects are paired by kind, so a rename is a change. A snapshot has none of these fields.
    """
    if old.header or new.header:
        return []
    old_settings, new_settings = _index_unloaded_settings(old), _index_unloaded_settings(new)
    descriptions = []
    for kind, new_entries in new_settings.items():
        old_entries = old_settings.get(kind, [])
        for (title, old_body), (_, new_body) in zip(old_entries, new_entries, strict=False):
            descriptions += [
                f"{title}: changed in {'.'.join(path)}" for path, _, _ in find_differences(old_body, new_body)
            ]
        # `describe_setting_changes` reports an added Configuration.
        if kind == "Deployment":
            descriptions += [f"{title}: added" for title, _ in new_entries[len(old_entries) :]]
            descriptions += [f"{title}: removed" for title, _ in old_entries[len(new_entries) :]]
    return descriptions


def _extract_configuration(contents: PathContents) -> Object:
    return {"apiVersion": API_VERSION, "kind": "Configuration", **contents.settings.effective_configuration}


def _extract_header_settings(contents: PathContents) -> Object:
    keys = ("apiVersion", "kind", "admissionPlugins", "versions")
    return {key: contents.header.body.get(key) for key in keys} if contents.header else {}


def _index_unloaded_settings(contents: PathContents) -> dict[str, list[tuple[str, Object]]]:
    """Map each kind to the titles and unloaded fields of its settings documents."""
    entries = defaultdict(list)
    for document in contents.settings_documents:
        body, candidates = deepcopy(_remove_server_fields(document)), [document]
        if document.kind == "Deployment":
            _remove_gate_flags(body)
            entries[document.kind].append((str(document), body))
            continue
        if document.kind == "ConfigMap":
            candidates = read_text(body["data"].pop(CONFIG_MAP_KEY), document.file)
            entries[document.kind].append((str(document), body))
        configuration = next(candidate.body for candidate in candidates if candidate.kind == "Configuration")
        keys = [key for key in LAB_MANAGED_KEYS if key not in ("apiVersion", "kind", "metadata")]
        entries["Configuration"].append(("Kueue's configuration", {key: configuration.get(key) for key in keys}))
    return entries


def _remove_gate_flags(deployment: Object) -> None:
    """Remove --feature-gates from each container, and key the containers by index, so that a path names the field."""
    pod_spec = deployment
    for key in ("spec", "template", "spec"):
        pod_spec = pod_spec.get(key) or {}
    pod_spec["containers"] = dict(enumerate(pod_spec.get("containers") or ()))
    for container in pod_spec["containers"].values():
        for key in ("command", "args"):
            arguments = GATE_FLAG.sub("", "\n".join(map(str, container.get(key) or ())))
            container[key] = list(filter(None, arguments.splitlines()))


def _remove_server_fields(document: Document) -> Object:
    metadata = {key: value for key, value in document.metadata.items() if key not in SERVER_SET_METADATA_KEYS}
    return {**document.body, "metadata": metadata, "status": None}


def _index_bodies(documents: Iterable[Document]) -> dict[tuple[str, str], dict[int, Object]]:
    """Index by API group and title, then by position among the objects that share both."""
    bodies: dict[tuple[str, str], dict[int, Object]] = defaultdict(dict)
    for document in documents:
        title = f"{document} in {document.namespace}" if document.metadata.get("namespace") else str(document)
        same_title = bodies[document.group, title]
        same_title[len(same_title)] = _remove_server_fields(document)
    return dict(bodies)
