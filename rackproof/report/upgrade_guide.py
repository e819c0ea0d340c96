"""Formats the grid as an upgrade guide that shows which Rules fail on which versions."""

from itertools import pairwise
from urllib.parse import quote

from rackproof.markdown import escape_markdown as escaped
from rackproof.report.grid import Cell, Grid, GridRow
from rackproof.report.results import FAULT_NOT_REPRODUCED_SUFFIX, Outcome
from rackproof.report.rule_results import format_scenario_name

PASSED_LABEL, FAILED_LABEL = "kept", "**not kept**"
LABEL_BY_OUTCOME = {
    Outcome.PASSED.value: PASSED_LABEL,
    Outcome.FAILED.value: FAILED_LABEL,
    Outcome.KNOWN_FAULT.value: FAILED_LABEL,
}
UNKNOWN_LABEL = "not known"


def format_upgrade_guide(grid: Grid) -> str:
    rows = [row for row in grid.rows if any(_get_status_label(row, cell) == FAILED_LABEL for cell in grid.cells)]
    pass_count = sum(all(_get_status_label(row, cell) == PASSED_LABEL for cell in grid.cells) for row in grid.rows)
    lines = [
        "# Which release breaks which promise",
        "",
        f"Written by `rackproof matrix`, with a column for each release of {' / '.join(grid.axes)} that it ran.",
        f"Of {len(grid.rows)} scenarios, {pass_count} passed on every one, and {len(rows)} failed on at least one.",
    ]
    if rows:
        headings = [escaped(grid.format_heading(cell)) for cell in grid.cells]
        lines += [
            "",
            _format_table_row("Promise", "Scenario", *headings, "Report"),
            "|---|---|" + ":-:|" * len(headings) + "---|",
        ]
        lines += [
            _format_table_row(
                _format_rule_name(row),
                _format_row_name(row),
                *(_get_status_label(row, cell) for cell in grid.cells),
                _format_links(row),
            )
            for row in rows
        ]
    if len(grid.axes) == 1:
        for older, newer in pairwise(grid.cells):
            lines += ["", f"## From {escaped(grid.format_heading(older))} to {escaped(grid.format_heading(newer))}", ""]
            changes = [
                f"- {label}: {_format_row_name(row)}"
                for label, transition in (
                    ("Breaks", (PASSED_LABEL, FAILED_LABEL)),
                    ("Fixes", (FAILED_LABEL, PASSED_LABEL)),
                )
                for row in rows
                if (_get_status_label(row, older), _get_status_label(row, newer)) == transition
            ]
            lines += changes or ["No scenario that gave an answer on both has changed it."]
    return "\n".join(lines) + "\n"


def _get_status_label(row: GridRow, cell: Cell) -> str:
    """Return the status of `row` in `cell`. An unsupported, skipped or broken scenario gives `UNKNOWN_LABEL`."""
    # A run whose only error is its known-fault tag has passed every step.
    outcomes = [
        Outcome.PASSED if result.message.endswith(FAULT_NOT_REPRODUCED_SUFFIX) else result.outcome
        for result in row.all_results.get(cell, ())
    ]
    worst_outcome = max(outcomes, key=lambda outcome: outcome.severity, default=Outcome.SKIPPED)
    return LABEL_BY_OUTCOME.get(worst_outcome.value, UNKNOWN_LABEL)


def _format_rule_name(row: GridRow) -> str:
    return escaped(next(iter(row.results.values())).labels.get("story", row.feature))


def _format_row_name(row: GridRow) -> str:
    return escaped(format_scenario_name(row.name).strip())


def _format_links(row: GridRow) -> str:
    links = dict.fromkeys(link for result in row.results.values() for link in result.links)
    return ", ".join(f"<{quote(link, safe=':/?#&=%')}>" for link in links if link.startswith(("http://", "https://")))


def _format_table_row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"
