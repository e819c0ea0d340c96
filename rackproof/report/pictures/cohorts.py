"""Renders trees of cohorts, with a card for each queue and an arrow for each loan."""

from collections.abc import Mapping, Sequence
from decimal import Decimal

from rackproof.analysis.capacity_results import QueueCapacity
from rackproof.analysis.cohort_trees import CohortTree, Loans
from rackproof.formatting import format_quantity
from rackproof.report.pictures.boxes import (
    BACKGROUND_COLOR,
    ERROR_COLOR,
    HATCH_FILL,
    LINE_COLOR,
    MUTED_COLOR,
    NARROW_WIDTH,
    TEXT_COLOR,
    WARNING_COLOR,
    WARNING_FILL,
    Box,
    build_paragraph,
    stack_vertically,
)

INDENT, PADDING, GAP, BAR_HEIGHT, CONNECTOR_Y = 30, 7, 8, 12, 16
CARD_WIDTH = NARROW_WIDTH - 2 * INDENT
GUARANTEED_COLOR, REACHABLE_COLOR, COHORT_COLOR = "#2f6fb0", "#bcd9f2", "#e8ecf1"
LEGEND = (
    "Dark blue is guaranteed, light blue can be reached, and hatched can be borrowed. The black line is the quota. "
    "An arrow to a queue is what it borrows, and one from it is what it lends. A dashed arrow is a loan that was "
    "made in a trial."
)
LOANS_LEGEND = (
    "A solid arrow is a loan now, and the thin bar is what runs now. "
    "A cohort pools idle quota, so a loan has no single lender."
)


class CohortTreeRenderer:
    def __init__(self, resource: str, max_amount: Decimal, loans: Loans, changes: Mapping[str, str]) -> None:
        """`max_amount` is the length of a full bar. `changes` has a text to highlight, by the name of the queue."""
        self._resource, self._loans, self._changes = resource, loans, changes
        self._scale = (CARD_WIDTH - 2 * PADDING) / float(max_amount or 1)

    def draw_tree(self, tree: CohortTree) -> Box:
        if tree.name is None:
            label = build_paragraph("In no tree of cohorts", CARD_WIDTH, fill=MUTED_COLOR)
            return stack_vertically([label, *map(self._draw_queue, tree.queues)], GAP)
        own_quota = f"Has a quota of {self._format_amount(tree.own_quota)} of its own" if tree.own_quota else ""
        box = _draw_card([_draw_text(f"cohort {tree.name}", is_bold=True), _draw_text(own_quota)], COHORT_COLOR)
        trunk_top = box.height
        members: list[QueueCapacity | CohortTree] = [*tree.queues, *tree.cohorts]
        for member in members:
            top = box.height + GAP
            y = top + CONNECTOR_Y
            box.add_line(PADDING, trunk_top, PADDING, y, MUTED_COLOR)
            if isinstance(member, CohortTree):
                box.add_line(PADDING, y, INDENT, y, MUTED_COLOR)
                box.add_child(self.draw_tree(member), INDENT, top)
                trunk_top = y
            else:
                trunk_top = self._add_connectors(box, member, y)
                box.add_child(self._draw_queue(member), INDENT, top)
        return box

    def _add_connectors(self, box: Box, queue: QueueCapacity, y: float) -> float:
        """Connect `queue` to the trunk at `y`, with an arrow for each direction of loan. Return the trunk's end."""
        loan = self._loans.get((queue.queue, queue.flavor))
        if loan and loan.borrowed:
            _add_arrow(box, PADDING, INDENT, y, WARNING_COLOR, stroke_width=3)
        elif queue.reachable > queue.nominal_quota:
            _add_arrow(box, PADDING, INDENT, y, GUARANTEED_COLOR, stroke_dasharray="3 2")
        else:
            box.add_line(PADDING, y, INDENT, y, MUTED_COLOR)
        if not queue.lendable:
            return y
        box.add_line(PADDING, y, PADDING, y + CONNECTOR_Y, MUTED_COLOR)
        _add_arrow(box, INDENT, PADDING, y + CONNECTOR_Y, GUARANTEED_COLOR, stroke_dasharray="3 2")
        return y + CONNECTOR_Y

    def _draw_queue(self, queue: QueueCapacity) -> Box:
        quota, guaranteed, reachable = map(self._format_amount, _list_amounts(queue))
        parts = [
            _draw_text(queue.queue, is_bold=True),
            self._draw_bars(queue),
            _draw_text(f"Quota {quota}, guaranteed {guaranteed}, can reach {reachable}"),
        ]
        if (borrowable := queue.reachable - queue.nominal_quota) > 0:
            parts.append(_draw_text(f"Can borrow {self._format_amount(borrowable)}"))
        if queue.lendable:
            suffix = ", and get it back" if queue.guaranteed >= queue.nominal_quota else ""
            parts.append(_draw_text(f"Can lend {self._format_amount(queue.lendable)}{suffix}"))
        if (loan := self._loans.get((queue.queue, queue.flavor))) and loan.borrowed:
            text = f"Runs {self._format_amount(loan.reserved)} now, and borrows {self._format_amount(loan.borrowed)}"
            parts.append(_draw_text(text, is_bold=True, fill=WARNING_COLOR))
        elif loan:
            idle_amount = self._format_amount(max(Decimal(), queue.nominal_quota - loan.reserved))
            parts.append(_draw_text(f"Runs {self._format_amount(loan.reserved)} now, and leaves {idle_amount} idle"))
        change = self._changes.get(queue.queue, "")
        parts.append(_draw_text(change, is_bold=True, fill=ERROR_COLOR))
        return _draw_card(parts, BACKGROUND_COLOR, ERROR_COLOR if change else LINE_COLOR)

    def _draw_bars(self, queue: QueueCapacity) -> Box:
        quota_x, guaranteed_x, reachable_x = (float(amount) * self._scale for amount in _list_amounts(queue))
        box = Box(CARD_WIDTH - 2 * PADDING, BAR_HEIGHT + 2)
        box.add_rect(0, 0, quota_x, BAR_HEIGHT, BACKGROUND_COLOR, stroke=LINE_COLOR)
        box.add_rect(0, 0, reachable_x, BAR_HEIGHT, REACHABLE_COLOR)
        box.add_rect(0, 0, guaranteed_x, BAR_HEIGHT, GUARANTEED_COLOR)
        box.add_rect(quota_x, 0, max(0.0, reachable_x - quota_x), BAR_HEIGHT, HATCH_FILL)
        if loan := self._loans.get((queue.queue, queue.flavor)):
            own_x, y = float(loan.reserved - loan.borrowed) * self._scale, BAR_HEIGHT + 2
            box.add_rect(0, y, own_x, 5, MUTED_COLOR)
            box.add_rect(own_x, y, float(loan.borrowed) * self._scale, 5, WARNING_FILL, stroke=WARNING_COLOR)
            box.height += 7
        box.add_line(quota_x, -2, quota_x, box.height, TEXT_COLOR, stroke_width=2)
        return box

    def _format_amount(self, amount: Decimal) -> str:
        return format_quantity(self._resource, amount, may_round=True)


def _list_amounts(queue: QueueCapacity) -> tuple[Decimal, Decimal, Decimal]:
    return queue.nominal_quota, queue.guaranteed, queue.reachable


def _draw_text(text: str, is_bold: bool = False, fill: str = TEXT_COLOR) -> Box:
    return build_paragraph(text, CARD_WIDTH - 2 * PADDING, 11, 16, is_bold, fill=fill)


def _draw_card(parts: Sequence[Box], fill: str, stroke: str = LINE_COLOR) -> Box:
    content = stack_vertically(parts, 3)
    card = Box(CARD_WIDTH, content.height + 2 * PADDING)
    card.add_rect(0, 0, card.width, card.height, fill, rx=4, stroke=stroke)
    card.add_child(content, PADDING, PADDING)
    return card


def _add_arrow(box: Box, start_x: float, end_x: float, y: float, color: str, **style: object) -> None:
    base_x = end_x + (-8 if end_x > start_x else 8)
    box.add_line(start_x, y, base_x, y, color, **style)
    box.add_shape("path", d=f"M{end_x:g} {y:g}L{base_x:g} {y - 5:g}v10z", fill=color)
