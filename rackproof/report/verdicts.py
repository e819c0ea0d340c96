"""The verdict of a run and, if its results come from several matrix cells, of each cell."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rackproof.formatting import format_count
from rackproof.report.grid import Cell, GridRow, build_grid
from rackproof.report.results import Outcome
from rackproof.report.rule_results import (
    RuleResult,
    RuleStatus,
    aggregate_outcomes,
    build_feature_results,
    count_statuses,
    format_headline,
)
from rackproof.report.stored import CLUSTER_PARAMETER, CONTEXT_PARAMETER, StoredResult
from rackproof.targets.profile import GPU_ALLOCATION, SCHEDULER

CELL_NOUN_BY_AXIS = {
    CLUSTER_PARAMETER: "cluster",
    CONTEXT_PARAMETER: "cluster",
    GPU_ALLOCATION: "GPU allocation mode",
    SCHEDULER: "scheduler",
}


@dataclass(frozen=True)
class CellVerdict:
    cell: Cell
    name: str
    statuses: dict[RuleResult, RuleStatus]
    has_startup_error: bool

    @property
    def status(self) -> RuleStatus:
        statuses = {*self.statuses.values(), *([RuleStatus.UNKNOWN] if self.has_startup_error else [])}
        status = next(iter(count_statuses(statuses)))
        return RuleStatus.PARTLY_TESTED if status is RuleStatus.NOT_TESTED and len(statuses) > 1 else status

    @property
    def summary(self) -> str:
        counts = count_statuses(self.statuses.values())
        parts = [
            f"{counts.pop(RuleStatus.KEPT, 0)} of {format_count(len(self.statuses), 'promise')} kept",
            *(
                f"{count} {'with a ' if status is RuleStatus.KNOWN_FAULT else ''}{status}"
                for status, count in counts.items()
            ),
        ]
        return ", ".join(parts) + (". A run did not start" if self.has_startup_error else "")


class RunVerdicts:
    def __init__(self, results: Sequence[StoredResult]) -> None:
        self.results, self.features = results, build_feature_results(results)
        # A run that fails before it has read its options records no parameter, so it could belong to any cell.
        self.grid = build_grid([result for result in results if result.parameters])
        self._rules = [rule for feature in self.features for rule in feature.rules]
        self.cells = list(map(self._build_cell_verdict, self.grid.cells)) if len(self.grid.cells) > 1 else []
        """Empty unless the results come from several cells."""
        self.statuses = {rule: rule.status for rule in self._rules}
        self.counts = count_statuses(self.statuses.values())

    @property
    def status(self) -> RuleStatus:
        """The most severe status of any cell or, with one cell, of any Rule."""
        return next(iter(count_statuses(entry.status for entry in self.cells) or self.counts))

    @property
    def cell_noun(self) -> str:
        axes = self.grid.axes
        return CELL_NOUN_BY_AXIS.get(axes[0], "release") if len(axes) == 1 else "configuration"

    @property
    def headline(self) -> str:
        """A sentence that contains no user-supplied text."""
        if not self.cells:
            return format_headline(list(self.statuses.values()))
        rule_count, cell_count = len(self.cells[0].statuses), len(self.cells)
        kept_count = sum(entry.status is RuleStatus.KEPT for entry in self.cells)
        if not rule_count:
            return f"No scenario ran on any {self.cell_noun}"
        promises = f"all {rule_count} promises" if rule_count > 1 else "the promise"
        if not kept_count:
            return f"No {self.cell_noun} is proved to keep {promises}"
        if kept_count == cell_count:
            return f"Every {self.cell_noun} keeps {promises}"
        return f"{kept_count} of {cell_count} {self.cell_noun}s {'keeps' if kept_count == 1 else 'keep'} {promises}"

    def list_rule_statuses(self, rule: RuleResult) -> list[tuple[RuleStatus, str]]:
        """Return each distinct status of `rule`, with a suffix that names its cells if the cells disagree."""
        headings: dict[RuleStatus, list[str]] = defaultdict(list)
        for entry in self.cells:
            if rule in entry.statuses:
                headings[entry.statuses[rule]].append(self.grid.format_heading(entry.cell))
        if len(headings) <= 1:
            return [(next(iter(headings), self.statuses[rule]), "")]
        return [(status, f" on {', '.join(headings[status])}") for status in count_statuses(headings)]

    def list_grid_rows(self) -> list[GridRow]:
        """Return the scenarios' rows: those that differ between cells, and then the others by descending severity."""
        return sorted(
            (row for row in self.grid.rows if not row.worst_result.is_synthetic),
            key=lambda row: (not self.grid.has_differing_outcomes(row), -row.worst_result.outcome.severity),
        )

    def _build_cell_verdict(self, cell: Cell) -> CellVerdict:
        """A scenario that has a result only in other cells is not tested here or, after a startup error, not known."""
        has_startup_error = any(
            result.is_synthetic and self.grid.get_cell(result) in (cell, ()) for result in self.results
        )
        missing_outcome = Outcome.BROKEN if has_startup_error else Outcome.SKIPPED
        statuses = {}
        for rule in self._rules:
            scenario_results = [result for result in rule.results if not result.is_synthetic]
            cell_results = [result for result in scenario_results if self.grid.get_cell(result) == cell]
            outcomes = [result.outcome for result in cell_results]
            if {result.location for result in scenario_results} - {result.location for result in cell_results}:
                outcomes.append(missing_outcome)
            if outcomes:
                statuses[rule] = aggregate_outcomes(outcomes)
        return CellVerdict(cell, self.grid.describe_cell(cell), statuses, has_startup_error)
