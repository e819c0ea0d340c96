"""Edits that simplify a script. Any subset can be applied together."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from rackproof.explore.script import SETTINGS_COLUMNS, Script, Step, build_settings_step, build_table_step

REQUIRED_COLUMNS = {"node", "has", "flavor", "queue", "quota", "topology-aware", "each pod needs", "pods"}
"""Columns and settings required for work to request capacity from a topology-aware queue."""
NUMERIC_COLUMNS = {"has", "each pod needs", "pods"}


@dataclass(frozen=True)
class Edit:
    step_index: int
    cells: tuple[tuple[int, int], ...] = ()
    """The (row, column) indexes of the cells to replace."""
    replacements: tuple[str, ...] = ()
    """The replacement text for each of `cells`."""
    deleted_row_index: int | None = None
    """The index of a row to delete. If neither `row` nor `cells` is set, the whole step is deleted."""


def list_edits(script: Script) -> list[Edit]:
    """List all edits of `script`, largest reduction first. The last step, which fails, is never edited."""
    steps = list(enumerate(script[:-1]))
    return [
        *(Edit(index) for index, _ in reversed(steps)),
        *(edit for index, step in steps for edit in _generate_column_edits(index, step)),
        *(
            Edit(index, deleted_row_index=row)
            for index, step in steps
            if _has_removable_rows(step)
            for row in range(len(step.rows))
        ),
        *(edit for index, step in steps for edit in _generate_count_edits(index, step)),
    ]


def apply_edits(script: Script, edits: Collection[Edit]) -> Script:
    steps = (
        _apply_step_edits(step, [edit for edit in edits if edit.step_index == index])
        for index, step in enumerate(script)
    )
    return tuple(filter(None, steps))


def compute_size(script: Script) -> int:
    """Return a size metric that every edit decreases."""
    texts = [text for step in script for *_, text in step.cells]
    return 100 * len(script) + sum(10 * len(text.split(", ")) + _parse_leading_int(text) for text in texts)


def _has_removable_rows(step: Step) -> bool:
    return step.columns != SETTINGS_COLUMNS and len(step.rows) > 1


def _generate_column_edits(index: int, step: Step) -> Iterator[Edit]:
    """Yield edits that clear a column or setting, or remove the items with one key from all its cells."""
    for column_name in dict.fromkeys(column_name for _, _, column_name, _ in step.cells):
        positions, texts = zip(
            *(
                ((row, column_index), text)
                for row, column_index, cell_column_name, text in step.cells
                if cell_column_name == column_name
            ),
            strict=True,
        )
        if column_name not in REQUIRED_COLUMNS:
            yield Edit(index, positions, ("",) * len(positions))
        keys = list(dict.fromkeys(get_item_key(item) for text in texts for item in text.split(", ")))
        if len(keys) > 1 and any(", " in text for text in texts):
            for key in keys:
                remaining_texts = (
                    ", ".join(item for item in text.split(", ") if get_item_key(item) != key) for text in texts
                )
                yield Edit(index, positions, tuple(remaining_texts))


def _generate_count_edits(index: int, step: Step) -> Iterator[Edit]:
    for row, column_index, column_name, text in step.cells:
        if column_name in NUMERIC_COLUMNS:
            for smaller_count in dict.fromkeys(
                count for count in (1, _parse_leading_int(text) // 2, _parse_leading_int(text) - 1)
            ):
                if 0 < smaller_count < _parse_leading_int(text):
                    yield Edit(index, ((row, column_index),), (re.sub(r"^\d+", str(smaller_count), text),))


def _apply_step_edits(step: Step, edits: list[Edit]) -> Step | None:
    if any(edit.deleted_row_index is None and not edit.cells for edit in edits):
        return None
    if not edits:
        return step
    rows = [list(row) for row in step.rows]
    # If two edits change the same cell, the earlier one takes precedence.
    for edit in reversed(edits):
        for (row, column_index), text in zip(edit.cells, edit.replacements, strict=True):
            rows[row][column_index] = text
    rows = [row for index, row in enumerate(rows) if all(edit.deleted_row_index != index for edit in edits)]
    if step.columns == SETTINGS_COLUMNS:
        return build_settings_step(step.keyword, step.sentence, {row[0]: row[1] for row in rows})
    table = [dict(zip(step.columns, row, strict=True)) for row in rows]
    return build_table_step(step.keyword, step.sentence, table) if rows else None


def get_item_key(item: str) -> str:
    """Return the key of a label, or the unit of a quantity."""
    return re.sub(r"=.*|^\d+", "", item)


def _parse_leading_int(text: str) -> int:
    return int(match[0]) if (match := re.match(r"\d+", text)) else 0
