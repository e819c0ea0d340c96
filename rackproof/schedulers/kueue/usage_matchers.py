"""Matchers for a queue's quota usage."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

from rackproof.errors import Mistake
from rackproof.formatting import format_list, format_quantity, format_resource_amount, format_table
from rackproof.matchers.base import Claim


@dataclass(frozen=True)
class ResourceUsage:
    flavor: str
    resource: str
    total: Decimal
    borrowed: Decimal
    is_borrowed_known: bool = True
    """False for a LocalQueue that shares its ClusterQueue's borrowed quota with another."""


@dataclass(frozen=True)
class UsageView:
    queue: str
    entries: list[ResourceUsage]
    work_names: list[str]
    """The names of the work that has quota reserved in the queue."""
    gpu: str
    """The resource name that "GPU" denotes in a step."""
    cluster_queue: str = ""
    """The name by which a step refers to its ClusterQueue."""

    def list_entries(self, resource: str, flavor: str | None) -> list[ResourceUsage]:
        return [entry for entry in self.entries if entry.resource == resource and flavor in (None, entry.flavor)]


def has_usage(
    totals: Mapping[str, Decimal], borrowed: Decimal | None, flavor: str | None, gpu: str
) -> Claim[UsageView]:
    """Match the usage in `totals`. Other resources are not checked, nor is borrowing if `borrowed` is None."""

    def describe_usage(resource: str, total: Decimal, borrowed_total: Decimal | None) -> str:
        flavor_suffix = f' of the flavor "{flavor}"' if flavor else ""
        borrowed_suffix = (
            ""
            if borrowed_total is None
            else f", {format_quantity(resource, borrowed_total) if borrowed_total else 'none'} of them borrowed"
        )
        return format_resource_amount(resource, total, gpu) + flavor_suffix + borrowed_suffix

    def find_mismatch(usage: UsageView) -> str | None:
        for resource, expected in totals.items():
            entries = usage.list_entries(resource, flavor)
            total, borrowed_total = (
                sum((entry.total for entry in entries), Decimal()),
                sum((entry.borrowed for entry in entries), Decimal()),
            )
            is_known = all(entry.is_borrowed_known for entry in entries)
            if total == expected and borrowed is not None and not is_known:
                raise _build_unknown_borrower_error(usage, resource)
            if total != expected or borrowed not in (None, borrowed_total):
                actual = describe_usage(
                    resource, total, borrowed_total if is_known and (borrowed_total or borrowed is not None) else None
                )
                return f'"{usage.queue}" uses {actual}{_format_details(usage)}'
        return None

    return Claim("it to use " + " and ".join(describe_usage(*item, borrowed) for item in totals.items()), find_mismatch)


def has_borrowed(totals: Mapping[str, Decimal], flavor: str | None, gpu: str) -> Claim[UsageView]:
    """Match exactly the borrowed quantities in `totals`. Other resources are not checked."""

    def describe_amount(resource: str, total: Decimal) -> str:
        return format_resource_amount(resource, total, gpu) + (f' of the flavor "{flavor}"' if flavor else "")

    def find_mismatch(usage: UsageView) -> str | None:
        for resource, expected in totals.items():
            entries = usage.list_entries(resource, flavor)
            if not all(entry.is_borrowed_known for entry in entries):
                raise _build_unknown_borrower_error(usage, resource)
            if (borrowed := sum((entry.borrowed for entry in entries), Decimal())) != expected:
                return f'"{usage.queue}" borrows {describe_amount(resource, borrowed)}{_format_details(usage)}'
        return None

    return Claim("it to borrow " + " and ".join(describe_amount(*item) for item in totals.items()), find_mismatch)


def _build_unknown_borrower_error(usage: UsageView, resource: str) -> Mistake:
    return Mistake(
        f'"{usage.queue}" is a LocalQueue, and Kueue does not record which LocalQueue borrows {resource}. '
        f'Leave out the borrowed amount, or state the usage of "{usage.cluster_queue}".'
    )


def has_no_usage() -> Claim[UsageView]:
    def find_mismatch(usage: UsageView) -> str | None:
        in_use = usage.work_names or any(entry.total for entry in usage.entries)
        return f'"{usage.queue}" holds quota{_format_details(usage)}' if in_use else None

    return Claim("no quota in use", find_mismatch)


def _format_details(usage: UsageView) -> str:
    rows = [
        (
            entry.flavor,
            format_resource_amount(entry.resource, entry.total, usage.gpu),
            format_quantity(entry.resource, entry.borrowed) if entry.is_borrowed_known else "unknown",
        )
        for entry in usage.entries
        if entry.total
    ]
    names = format_list(f'"{name}"' for name in usage.work_names)
    return (f", for {names}" if names else "") + (
        format_table([("flavor", "in use", "borrowed"), *rows]) if rows else ""
    )
