"""Formats a grid whose cells differ by scheduler as one table of promises."""

from collections.abc import Mapping

from rackproof.markdown import escape_markdown
from rackproof.report.grid import Cell, Grid
from rackproof.report.results import Outcome

LABEL_BY_OUTCOME = {
    Outcome.PASSED.value: "kept",
    Outcome.FAILED.value: "not kept",
    Outcome.KNOWN_FAULT.value: "known fault",
    Outcome.UNSUPPORTED.value: "unsupported",
}


def format_promise_table(grid: Grid, headings: Mapping[Cell, str]) -> str:
    """`headings` names the scheduler and releases of each cell. Any other outcome, such as broken, keeps its name."""

    def format_row(*texts: str) -> str:
        return f"| {' | '.join(map(escape_markdown, texts))} |"

    def get_label(outcome: str) -> str:
        return LABEL_BY_OUTCOME.get(outcome, outcome)

    counts = [grid.count_outcomes(cell) for cell in grid.cells]
    outcomes = dict.fromkeys([*LABEL_BY_OUTCOME, *(outcome for count in counts for outcome in count)])
    lines = [
        "# Promises by scheduler",
        "",
        "Written by `rackproof matrix`. `matrix.md` has the reason for each result that is not kept.",
        "",
        format_row("Promise", *(headings[cell] for cell in grid.cells)),
        "|---|" + ":-:|" * len(grid.cells),
        *(format_row(row.name, *(get_label(row.get_outcome(cell)) for cell in grid.cells)) for row in grid.rows),
        *(
            format_row(f"Total {get_label(outcome)}", *(str(count[outcome]) for count in counts))
            for outcome in outcomes
        ),
    ]
    return "\n".join(lines) + "\n"
