"""Generate HyperNodes for a scenario's topology domains, and map its levels to the tiers of a user's HyperNodes."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from rackproof.errors import Unsupported
from rackproof.files.documents import Document
from rackproof.files.traversal import select_strings, select_values
from rackproof.formatting import format_count
from rackproof.kube.objects import get_labels
from rackproof.kube.resources import Object, Resource

HYPERNODE = Resource("topology.volcano.sh/v1alpha1", "HyperNode", "hypernodes", namespaced=False)


def build_hypernode_specs(nodes: Iterable[Object], label_keys: Sequence[str], prefix: str) -> dict[str, Object]:
    """Return the spec of each HyperNode by name, members before their parents. `label_keys` is widest first."""

    def build_name(path: tuple[str, ...]) -> str:
        return f"{prefix}-{hashlib.sha256('/'.join(path).encode()).hexdigest()[:10]}"

    label_sets = [labels for labels in map(get_labels, nodes) if labels.keys() >= set(label_keys)]
    paths = sorted({tuple(labels[key] for key in label_keys) for labels in label_sets})
    specs: dict[str, Object] = {}
    for tier, depth in enumerate(range(len(label_keys), 0, -1), 1):
        for path in paths:
            if tier == 1:
                selector = {"labelMatch": {"matchLabels": dict(zip(label_keys, path, strict=True))}}
                member: Object = {"type": "Node", "selector": selector}
            else:
                member = {"type": "HyperNode", "selector": {"exactMatch": {"name": build_name(path[: depth + 1])}}}
            members = specs.setdefault(build_name(path[:depth]), {"tier": tier, "members": []})["members"]
            if member not in members:
                members.append(member)
    return specs


def find_tier(hypernodes: Sequence[Object], level: str, label_keys: Mapping[str, str]) -> int:
    """Return the tier of `level`, by `tierName` or else by position. `label_keys` is by level, widest first."""
    specs = [hypernode["spec"] for hypernode in hypernodes]
    named_tiers = {spec["tier"] for spec in specs if spec.get("tierName") in (level, label_keys[level])}
    if len(named_tiers) == 1:
        return int(named_tiers.pop())
    tiers = sorted({spec["tier"] for spec in specs}, reverse=True)
    if named_tiers or len(tiers) != len(label_keys):
        raise Unsupported(
            f"The HyperNodes have {format_count(len(tiers), 'tier')} for the levels {', '.join(label_keys)}, and no "
            f'single tier has the tierName "{level}" or "{label_keys[level]}".'
        )
    return int(tiers[list(label_keys).index(level)])


def validate_hypernodes(documents: Sequence[Document]) -> None:
    """Raise Mistake unless `documents` form trees. Otherwise Volcano skips every job that has a topology."""
    parents: dict[str, str] = {}
    for document in documents:
        spec = document.body.get("spec")
        if not isinstance(spec, dict) or type(spec.get("tier")) is not int:
            raise document.build_error(f"The tier of {document} must be a bare whole number.", "spec")
        for member in select_values(spec, "members"):
            is_hypernode = HYPERNODE.kind in select_strings(member, "type")
            for name in select_strings(member, "selector", "exactMatch", "name") if is_hypernode else ():
                if parents.setdefault(name, document.name) != document.name:
                    message = f'"{name}" is a member of both "{parents[name]}" and {document}.'
                    raise document.build_error(message, "spec", "members")
    try:
        TopologicalSorter({name: [parent] for name, parent in parents.items()}).prepare()
    except CycleError as error:
        document = next(document for document in documents if document.name in error.args[1])
        raise document.build_error(f"{document} is its own ancestor.", "spec", "members") from None
