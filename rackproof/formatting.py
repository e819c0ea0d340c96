"""Format counts, lists, tables and resource quantities for messages and reports."""

import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal

type ResourceRequests = Mapping[str, Decimal]

MAX_LISTED_ITEMS = 16
GPU_PARTITION, GPU_MEMORY = "rackproof.test/gpu-partition", "rackproof.test/gpu-memory"
"""What a pod requests to get a part of a GPU, and what its queue is charged."""
BYTE_RESOURCE_NAMES = {"memory": "memory", "ephemeral-storage": "storage", GPU_MEMORY: "GPU memory"}
BINARY_UNITS = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)}
DECIMAL_UNITS = {letter: 1000**power for power, letter in enumerate("kMGTPE", 1)}
MAX_UNROUNDED_COUNT = 10_000


def format_count(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def format_list(items: Iterable[str], max_count: int = MAX_LISTED_ITEMS) -> str:
    names = sorted(items, key=get_natural_sort_key)
    if len(names) > max_count:
        return f"{', '.join(names[:max_count])} and {len(names) - max_count} more"
    return ", ".join(names)


def format_table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in rows)
    return "".join(f"\n    {line.rstrip()}" for line in lines)


def get_natural_sort_key(name: str) -> str:
    """Return a natural sort key, which orders `node-2` before `node-10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def format_quantity(resource: str, value: Decimal | float, may_round: bool = False) -> str:
    """Format `value` as a Kubernetes quantity, in the unit that gives the smallest whole number.

    With `may_round`, a byte count that would still be long is rounded to a larger unit.
    """
    value = Decimal(str(round(value, 3))) if isinstance(value, float) else Decimal(value)
    if value and (resource in BYTE_RESOURCE_NAMES or resource.startswith("hugepages-")):
        units = BINARY_UNITS | DECIMAL_UNITS | {"": 1}
        value_in_unit, unit = min(
            ((value / factor, unit) for unit, factor in units.items() if not value % factor), default=(value, "")
        )
        if may_round and value_in_unit >= MAX_UNROUNDED_COUNT:
            unit = [unit for unit, factor in BINARY_UNITS.items() if factor <= value][-1]
            value_in_unit = round(value / BINARY_UNITS[unit], 2)
        return f"{value_in_unit.normalize():f}{unit}"
    return f"{value.normalize():f}"


def format_resource_amount(resource: str, value: Decimal | float, gpu: str = "", may_round: bool = False) -> str:
    """Format `value` with its resource, as in a feature file. `gpu` is the name of the GPU resource."""
    quantity = format_quantity(resource, value, may_round)
    if noun := {gpu: "GPU", "cpu": "CPU", GPU_PARTITION: "GPU partition"}.get(resource):
        return f"{quantity} {noun}" if value == 1 else f"{quantity} {noun}s"
    return f"{quantity} of {BYTE_RESOURCE_NAMES.get(resource, resource)}"


def format_requests(requests: ResourceRequests) -> str:
    return " and ".join(format_resource_amount(*item) for item in requests.items()) or "nothing"
