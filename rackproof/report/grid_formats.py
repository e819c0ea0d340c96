"""Formats the grid as terminal text, Markdown and JSON."""

from collections import defaultdict
from itertools import groupby

import orjson

from rackproof.formatting import format_count
from rackproof.markdown import escape_markdown as escaped
from rackproof.report.grid import NO_RESULT, Cell, Grid, GridRow
from rackproof.report.results import Outcome

OUTCOME_SYMBOLS: dict[str, str] = {
    Outcome.PASSED: "ok",
    Outcome.FAILED: "FAILED",
    Outcome.BROKEN: "BROKEN",
    Outcome.UNSUPPORTED: "-",
    Outcome.KNOWN_FAULT: "known",
    Outcome.SKIPPED: "skipped",
    NO_RESULT: "NONE",
}
EMULATION_SYMBOL = "†"
MAX_LISTED_SCENARIOS = 3


def format_grid_text(grid: Grid) -> str:
    def format_line(cells: list[str], title: str) -> str:
        return "  ".join([*(text.ljust(width) for text, width in zip(cells, widths, strict=True)), title]).rstrip()

    headings = [grid.format_heading(cell) for cell in grid.cells]
    widths = [max(len(heading), *map(len, OUTCOME_SYMBOLS.values())) for heading in headings]
    lines = []
    for title, rows in _list_sections(grid):
        lines += [f"{title}:", format_line(headings, " / ".join(grid.axes))]
        for feature, feature_rows in groupby(rows, key=lambda row: row.feature):
            lines.append(format_line([""] * len(widths), feature))
            lines += [format_line(_list_symbols(grid, row), f"  {_format_row_name(row)}") for row in feature_rows]
        lines.append("")
    lines += [*_list_legend_lines(grid), "", *(f"{label}\n    {reason}" for label, reason in _list_reasons(grid))]
    return "\n".join(
        [*lines, *(f"{grid.format_heading(cell)}: {format_cell_totals(grid, cell)}" for cell in grid.cells)]
    )


def format_grid_markdown(grid: Grid) -> str:
    def format_line(*cells: str) -> str:
        return f"| {' | '.join(map(escaped, cells))} |"

    lines = [f"# Scenarios by {' / '.join(grid.axes)}", ""]
    for title, rows in _list_sections(grid):
        lines += [f"## {title}", "", format_line("Feature", "Scenario", *map(grid.format_heading, grid.cells))]
        lines += ["|---|---|" + ":-:|" * len(grid.cells)]
        lines += [*(format_line(row.feature, _format_row_name(row), *_list_symbols(grid, row)) for row in rows), ""]
    lines += [f"{escaped(legend_line)}\n" for legend_line in _list_legend_lines(grid)]
    if reasons := _list_reasons(grid):
        lines += [
            "## Reasons",
            "",
            *(f"- {escaped(label)}: {escaped(reason)}" for label, reason in reasons),
            "",
        ]
    lines += [
        "## Totals",
        "",
        *(f"- {escaped(grid.format_heading(cell))}: {format_cell_totals(grid, cell)}" for cell in grid.cells),
    ]
    return "\n".join(lines) + "\n"


def format_grid_json(grid: Grid) -> str:
    cells = [
        {"name": grid.format_heading(cell), "runs": dict(cell), "counts": grid.count_outcomes(cell)}
        for cell in grid.cells
    ]
    scenarios = [
        {
            "feature": row.feature,
            "scenario": row.name,
            "differs": grid.has_differing_outcomes(row),
            "emulated": row.emulated_behaviors,
            "results": {
                grid.format_heading(cell): {"outcome": row.get_outcome(cell), "message": _get_reason(row, cell)}
                for cell in grid.cells
            },
        }
        for row in grid.rows
    ]
    document = {"axes": grid.axes, "cells": cells, "scenarios": scenarios, "writtenBy": "Rackproof"}
    return orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE).decode()


def format_cell_totals(grid: Grid, cell: Cell) -> str:
    counts = grid.count_outcomes(cell)
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in OUTCOME_SYMBOLS if counts[outcome]) or NO_RESULT


def _list_sections(grid: Grid) -> list[tuple[str, list[GridRow]]]:
    return [
        ("Different between versions" if differs else "The same on every version", list(rows))
        for differs, rows in groupby(grid.rows, key=grid.has_differing_outcomes)
    ]


def _list_symbols(grid: Grid, row: GridRow) -> list[str]:
    return [OUTCOME_SYMBOLS[row.get_outcome(cell)] for cell in grid.cells]


def _format_row_name(row: GridRow) -> str:
    return f"{row.name.strip()} {EMULATION_SYMBOL}" if row.emulated_behaviors else row.name.strip()


def _list_legend_lines(grid: Grid) -> list[str]:
    present_outcomes = {outcome for cell in grid.cells for outcome in grid.count_outcomes(cell)}
    emulated_behaviors = sorted({behavior for row in grid.rows for behavior in row.emulated_behaviors})
    legend = ", ".join(
        f'"{symbol}" is {outcome}' for outcome, symbol in OUTCOME_SYMBOLS.items() if outcome in present_outcomes
    )
    return [
        f"Key: {legend}.",
        *(
            [f"{EMULATION_SYMBOL} Depends on emulation of {', '.join(emulated_behaviors)}."]
            if emulated_behaviors
            else []
        ),
    ]


def _list_reasons(grid: Grid) -> list[tuple[str, str]]:
    """Return a (label, message) pair for each distinct message of each cell. The label names the scenarios."""
    reasons = []
    for cell in grid.cells:
        names_by_reason: dict[tuple[str, str], list[str]] = defaultdict(list)
        for row in grid.rows:
            if message := _get_reason(row, cell):
                names_by_reason[row.get_outcome(cell), " ".join(message.split())].append(f'"{row.name.strip()}"')
        for (outcome, message), scenario_names in names_by_reason.items():
            scenario_label = (
                ", ".join(scenario_names)
                if len(scenario_names) <= MAX_LISTED_SCENARIOS
                else format_count(len(scenario_names), "scenario")
            )
            reasons.append((f"On {grid.format_heading(cell)}, {outcome}: {scenario_label}", message))
    return reasons


def _get_reason(row: GridRow, cell: Cell) -> str:
    result = row.results.get(cell)
    return result.reason if result else ""
