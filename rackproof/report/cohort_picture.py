"""Writes the picture of `rackproof capacity --picture` and `rackproof diff --picture`."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path

from rackproof.analysis.capacity_results import CapacityChange, CapacityComparison, CapacityReport, QueueCapacity
from rackproof.analysis.cohort_trees import Loans, build_cohort_trees
from rackproof.analysis.formats import get_plural_noun
from rackproof.errors import Mistake
from rackproof.files.contents import PathContents
from rackproof.formatting import format_quantity, get_natural_sort_key
from rackproof.report.output_files import replace_pages
from rackproof.report.ownership import is_own_page
from rackproof.report.pictures.boxes import (
    MUTED_COLOR,
    NARROW_WIDTH,
    PAGE_WIDTH,
    Box,
    arrange_in_rows,
    build_heading,
    build_paragraph,
    render_svg,
    stack_vertically,
)
from rackproof.report.pictures.cohorts import LEGEND, LOANS_LEGEND, CohortTreeRenderer

TREE_GAP = 20


def prepare_picture_file(file: Path | None) -> None:
    """Reject a `file` that cannot be written before any lab starts, and remove the picture of an earlier run."""
    if not file:
        return
    if file.suffix != ".svg":
        raise Mistake(f"The picture is an SVG file, so its name must end in .svg: {file}")
    if file.exists() and not is_own_page(file):
        raise Mistake(f"{file} is not marked as Rackproof's, so it is not replaced. Give --picture another name.")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
        file.unlink()
    except OSError as error:
        raise Mistake(f"The picture cannot be written to {file}: {error}") from None


def write_capacity_picture(file: Path, contents: PathContents, report: CapacityReport, loans: Loans, gpu: str) -> None:
    # With nothing running, every card would only repeat that.
    loans = loans if any(loan.reserved for loan in loans.values()) else {}
    sections, noun = [], get_plural_noun(report.resource, gpu)
    for flavor in _list_flavors(report.queues):
        reserved_amounts = [loan.reserved for (_, loan_flavor), loan in loans.items() if loan_flavor == flavor]
        max_amount = max([_get_max_amount(report.queues, flavor), *reserved_amounts])
        renderer = CohortTreeRenderer(report.resource, max_amount, loans, {})
        trees = build_cohort_trees(contents, report.queues, (flavor, report.resource))
        heading = build_heading(f"{noun} in the flavor {flavor}", NARROW_WIDTH)
        sections.append(
            stack_vertically([heading, arrange_in_rows(map(renderer.draw_tree, trees), PAGE_WIDTH, TREE_GAP)], 8)
        )
    _write_picture(file, sections, f"{LEGEND} {LOANS_LEGEND}" if loans else LEGEND, noun)


def write_comparison_picture(
    file: Path, states: tuple[PathContents, PathContents], comparison: CapacityComparison, gpu: str
) -> None:
    old_queues, new_queues = (_list_side_capacities(comparison, side_index) for side_index in (0, 1))
    sections, resource, noun = [], comparison.resource, get_plural_noun(comparison.resource, gpu)
    for flavor in _list_flavors([*old_queues, *new_queues]):
        max_amount = _get_max_amount([*old_queues, *new_queues], flavor)
        changes = [change for change in comparison.queues if change.flavor == flavor]
        section = Box()
        for title, state, queues, change_texts in (
            (
                "Before",
                states[0],
                old_queues,
                {entry.queue: "Removed" for entry in changes if entry.reachable[1] is None},
            ),
            ("After", states[1], new_queues, {entry.queue: _describe_change(entry, resource) for entry in changes}),
        ):
            renderer = CohortTreeRenderer(resource, max_amount, {}, change_texts)
            trees = list(map(renderer.draw_tree, build_cohort_trees(state, queues, (flavor, resource))))
            heading = build_heading(f"{title}: {noun} in the flavor {flavor}", NARROW_WIDTH)
            column = stack_vertically([heading, *(trees or [build_paragraph("No queue has it.", NARROW_WIDTH)])], 12)
            section.add_child(column, section.width and max(section.width, NARROW_WIDTH) + TREE_GAP, 0)
        sections.append(section)
    _write_picture(file, sections, f"{LEGEND} Red marks a queue whose figures change.", noun)


def _describe_change(change: CapacityChange, resource: str) -> str:
    if change.reachable[0] is None:
        return "New"
    amounts = {
        "quota": change.nominal_quota,
        "guaranteed": change.guaranteed,
        "can reach": change.reachable,
        "can lend": change.lendable,
    }
    return ", ".join(
        f"{label} {' → '.join(format_quantity(resource, amount or 0, may_round=True) for amount in (old, new))}"
        for label, (old, new) in amounts.items()
        if old != new
    )


def _list_side_capacities(comparison: CapacityComparison, side_index: int) -> list[QueueCapacity]:
    return [
        QueueCapacity(
            change.queue,
            change.flavor,
            nominal_quota,
            guaranteed=change.guaranteed[side_index] or Decimal(),
            reachable=change.reachable[side_index] or Decimal(),
            lendable=change.lendable[side_index] or Decimal(),
        )
        for change in comparison.queues
        if (nominal_quota := change.nominal_quota[side_index]) is not None
    ]


def _list_flavors(queues: Iterable[QueueCapacity]) -> list[str]:
    return sorted({queue.flavor for queue in queues}, key=get_natural_sort_key)


def _get_max_amount(queues: Iterable[QueueCapacity], flavor: str) -> Decimal:
    return max(max(queue.nominal_quota, queue.reachable) for queue in queues if queue.flavor == flavor)


def _write_picture(file: Path, sections: Sequence[Box], legend: str, noun: str) -> None:
    content = stack_vertically(sections, TREE_GAP)
    caption = legend if sections else f"No queue has a quota of {noun}."
    paragraph = build_paragraph(caption, max(content.width, NARROW_WIDTH), 11, 16, fill=MUTED_COLOR)
    svg = render_svg(stack_vertically([content, paragraph], 12), f"The trees of cohorts, and their loans of {noun}")
    replace_pages({file: svg.encode()})
