"""Read a user's KAI objects, and detect those that need a part of KAI that the lab does not run."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from rackproof.files.documents import Document
from rackproof.files.traversal import select_strings, select_values, walk_mappings
from rackproof.files.unmodelled import UnsupportedCause
from rackproof.kube.objects import get_labels, parse_resource_quantity
from rackproof.scenario.value_parsers import ResourceList
from rackproof.schedulers.kai.api import QUOTA_FIELDS, SKIP_POD_GROUPER, UNLIMITED

NODE_POOL_LABEL = "kai.scheduler/node-pool"
NODE_POOL_REASON = f"its label {NODE_POOL_LABEL} selects a scheduling shard, and the lab runs only the default one"
TIMER_FIELDS = ("preemptMinRuntime", "reclaimMinRuntime", "preemptionDelay", "stalenessGracePeriod")
ZERO_DURATION = re.compile(r"(0+[hms]?)+")


def read_limits(queue: Document, field: str) -> ResourceList:
    """Return the amounts of `field`, which is "limit" or "quota". KAI reads an omitted one as 0."""
    limits = {}
    for resource, (key, unit) in QUOTA_FIELDS.items():
        value = next(select_values(queue.body, "spec", "resources", key, field), 0)
        if type(value) not in (int, float) or not (0 <= value < float("inf") or value == UNLIMITED):
            message = f"{key}.{field} of {queue} must be a bare number from 0, or {UNLIMITED}, and is {value!r}."
            raise queue.build_error(message, "spec", "resources", key, field)
        if value != UNLIMITED:
            limits[resource] = f"{Decimal(str(value)) * parse_resource_quantity(unit):f}"
    return limits


def read_level_keys(topology: Document) -> tuple[str, ...]:
    return tuple(map(str, select_values(topology.body, "spec", "levels", "nodeLabel")))


def list_unsupported_causes(document: Document) -> Iterator[UnsupportedCause]:
    if NODE_POOL_LABEL in get_labels(document.body):
        yield UnsupportedCause(document, NODE_POOL_REASON, ("metadata", "labels"))
    for field in TIMER_FIELDS:
        if not all(map(ZERO_DURATION.fullmatch, select_strings(document.body, "spec", field))):
            yield UnsupportedCause(document, f"Rackproof does not wait for its {field}", ("spec", field))
    if document.kind == "Job" and not any(
        "true" in select_strings(document.body, *path, "metadata", "annotations", SKIP_POD_GROUPER)
        for path in ((), ("spec", "template"))
    ):
        reason = (
            f"without the annotation {SKIP_POD_GROUPER}, the pod grouper replaces its PodGroup, and the lab runs none"
        )
        yield UnsupportedCause(document, reason)


def list_unknown_levels(pod_group: Document, topologies: Sequence[Document]) -> Iterator[UnsupportedCause]:
    """KAI rejects a PodGroup that names an unknown level with the reason that it gives for a lack of room."""
    for path, constraint in walk_mappings(pod_group.body):
        if path[-1:] == ("topologyConstraint",):
            bodies = [topology.body for topology in topologies if topology.name == constraint.get("topology")]
            levels = {name for key in ("nodeLabel", "alias") for name in select_strings(bodies, "spec", "levels", key)}
            for key in ("requiredTopologyLevel", "preferredTopologyLevel"):
                for level in select_strings(constraint, key) - {"", *levels}:
                    reason = f'no loaded Topology "{constraint.get("topology", "")}" has the level "{level}"'
                    yield UnsupportedCause(pod_group, reason, (*path, key))
