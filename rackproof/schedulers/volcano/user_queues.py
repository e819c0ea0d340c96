"""Read a user's Volcano Queues."""

from collections.abc import Iterator

from rackproof.files.documents import Document
from rackproof.files.normalization import QUANTITY
from rackproof.files.traversal import select_strings, select_values
from rackproof.files.unmodelled import UnsupportedCause
from rackproof.schedulers.gang.queues import GangQueue
from rackproof.schedulers.volcano.configuration import CONFIG_MAP_KEY, QUOTA_PLUGINS, Configuration

ROOT_QUEUE = "root"
NEUTRAL_VALUES = {"weight": (1,), "deserved": ({},), "affinity": ({},), "parent": ("", ROOT_QUEUE)}
"""The fields that the lab's configuration ignores, each with the values that have no effect under any configuration."""


def read_queue(document: Document, scheduler_name: str, configuration: Configuration) -> GangQueue:
    capability: object = next(select_values(document.body, "spec", "capability"), {})
    if not isinstance(capability, dict) or not all(QUANTITY.fullmatch(str(value)) for value in capability.values()):
        message = f"The capability of {document} must be `resource: amount` lines."
        raise document.build_error(message, "spec", "capability")
    parent_name = min(select_strings(document.body, "spec", "parent") - {ROOT_QUEUE}, default=None)
    return GangQueue(
        document.name,
        document.name,
        scheduler_name=scheduler_name,
        quota={name: str(value) for name, value in capability.items() if configuration.plugins & QUOTA_PLUGINS},
        is_topology_aware=True,
        allows_preemption=True,
        document=document,
        parent_name=parent_name if configuration.has_hierarchy else None,
    )


def get_queue_state(document: Document) -> str:
    return min(select_strings(document.source_status, "state"), default="Open")


def has_guarantee(document: Document) -> bool:
    return any(select_values(document.body, "spec", "guarantee", "resource"))


def list_unsupported_causes(document: Document, configuration: Configuration) -> Iterator[UnsupportedCause]:
    for field, neutral_values in () if configuration.is_loaded else NEUTRAL_VALUES.items():
        if any(value not in neutral_values for value in select_values(document.body, "spec", field)):
            reason = f"the lab's plugins ignore its {field}; load the ConfigMap that holds your {CONFIG_MAP_KEY}"
            yield UnsupportedCause(document, reason, ("spec", field))
