"""Format the results of `capacity`, `explain` and a comparison of capacities."""

from collections.abc import Sequence
from decimal import Decimal

from rackproof.analysis.capacity_results import CapacityComparison, CapacityReport, PreemptionRisk, RiskChange
from rackproof.analysis.explanation_results import ConfirmedFix, Explanation
from rackproof.blocks import Block, Bullets, Table
from rackproof.formatting import format_count, format_list, format_quantity, format_resource_amount

NO_FIX_MESSAGE = "No change was found that starts it."


def build_capacity_blocks(report: CapacityReport, gpu: str) -> list[Block]:
    def format_amounts(*amounts: Decimal | None) -> list[str]:
        return [_format_amount(report.resource, amount) for amount in amounts]

    noun = get_plural_noun(report.resource, gpu)
    if not report.queues:
        return [f"No queue has a quota of {noun}."]
    levels = list(dict.fromkeys(level for capacity in report.queues for level in capacity.largest_jobs))
    queue_rows = [
        [
            entry.queue,
            entry.flavor,
            *format_amounts(
                entry.nominal_quota, entry.guaranteed, entry.reachable, entry.now, *map(entry.largest_jobs.get, levels)
            ),
        ]
        for entry in report.queues
    ]
    flavor_rows = [
        [entry.flavor, *format_amounts(entry.total, entry.unusable, entry.free, entry.fragmented, entry.without_quota)]
        for entry in report.flavors
    ]
    notes = [f"{entry.queue} in {entry.flavor}: {note}" for entry in report.queues for note in entry.notes]
    if report.outside_flavors:
        amount = format_resource_amount(report.resource, report.outside_flavors, gpu, may_round=True)
        notes.append(f"Stranded on nodes that are in no flavor with quota: {amount}.")
    return [
        Table(
            f"{noun} by queue:",
            ["Queue", "Flavor", "Quota", "Guaranteed", "Can reach", "Now", *(f"In one {level}" for level in levels)],
            queue_rows,
        ),
        Table(
            f"{noun} by flavor:", ["Flavor", "Total", "Unusable", "Free", "Fragmented", "Without quota"], flavor_rows
        ),
        Bullets("Notes:", [*notes, *report.notes]),
    ]


def build_explanation_blocks(explanations: Sequence[Explanation]) -> list[Block]:
    blocks: list[Block] = []
    for entry in explanations:
        node_rows = [
            [str(len(group.nodes)), f"Each {group.description}", format_list(group.nodes, max_count=4)]
            for group in entry.excluded_nodes
        ]
        blocks += [
            Bullets(
                entry.sentence,
                [*([f"The scheduler says: {entry.message}"] if entry.message else []), *entry.notes],
                is_heading=True,
            ),
            Table("Nodes that cannot take one of its pods:", ["Nodes", "Why", "Names"], node_rows),
            Bullets("Each of these started it in the lab:", list(map(_describe_fix, entry.fixes))),
        ]
        if entry.is_waiting and entry.was_searched and not entry.fixes:
            blocks.append(NO_FIX_MESSAGE)
    return blocks or ["No job waits."]


def _describe_fix(fix: ConfirmedFix) -> str:
    sentences = [fix.description]
    if fix.earlier_jobs:
        sentences.append(
            f"{format_count(len(fix.earlier_jobs), 'other job')} would start first: {format_list(fix.earlier_jobs)}."
        )
    if fix.preempted_jobs:
        sentences.append(f"It would preempt {format_list(fix.preempted_jobs)}.")
    return " ".join(sentences)


def build_comparison_blocks(comparison: CapacityComparison, gpu: str) -> list[Block]:
    resource = comparison.resource

    def format_change(amounts: tuple[Decimal | None, Decimal | None]) -> str:
        return " -> ".join(dict.fromkeys(_format_amount(resource, amount) for amount in amounts))

    def describe_extent(risk: PreemptionRisk) -> str:
        condition = ", with work of a higher priority" if risk.needs_higher_priority else ""
        return f"{format_resource_amount(resource, risk.amount, gpu, may_round=True)}{condition}"

    def describe_change(change: RiskChange) -> str:
        [risk, *_] = filter(None, (change.new, change.old))
        victim = "its own work" if risk.victim == risk.preemptor else risk.victim
        earlier = f"it could for {describe_extent(change.old)}" if change.old else "it could not"
        if not change.new:
            return f"{risk.preemptor} can no longer preempt {victim} in {risk.flavor} ({earlier})"
        return f"{risk.preemptor} can now preempt {victim} in {risk.flavor} for {describe_extent(risk)} ({earlier})"

    rows = [
        [entry.queue, entry.flavor, format_change(entry.guaranteed), format_change(entry.reachable)]
        for entry in comparison.queues
    ]
    return [
        Table(f"{get_plural_noun(resource, gpu)} by queue:", ["Queue", "Flavor", "Guaranteed", "Can reach"], rows),
        Bullets("Under contention:", list(map(describe_change, comparison.preemptions))),
    ]


def get_plural_noun(resource: str, gpu: str) -> str:
    return {gpu: "GPUs", "cpu": "CPUs"}.get(resource, resource)


def _format_amount(resource: str, amount: Decimal | None) -> str:
    return "-" if amount is None else format_quantity(resource, amount, may_round=True)
