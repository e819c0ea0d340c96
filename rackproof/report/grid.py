"""The table of scenario outcomes by version, built from Allure results."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from rackproof.formatting import get_natural_sort_key
from rackproof.report.stored import CLUSTER_PARAMETER, CONTEXT_PARAMETER, StoredResult, build_feature_titles
from rackproof.targets.profile import list_axis_names

type Cell = tuple[tuple[str, str], ...]
"""Identifies a run: its cluster, and the version of each component that it specifies."""

EMULATED_PREFIX = "Emulated: "
"""The name prefix of an attachment that describes emulated behavior."""
NO_RESULT = "no result"


@dataclass
class GridRow:
    feature: str
    name: str
    results: dict[Cell, StoredResult] = field(default_factory=dict)

    def get_outcome(self, cell: Cell) -> str:
        return self.results[cell].outcome.value if cell in self.results else NO_RESULT

    @property
    def worst_result(self) -> StoredResult:
        return max(self.results.values(), key=lambda result: result.outcome.severity)

    @property
    def emulated_behaviors(self) -> list[str]:
        names = {attachment.name for result in self.results.values() for attachment in result.attachments}
        return sorted(name.removeprefix(EMULATED_PREFIX) for name in names if name.startswith(EMULATED_PREFIX))


@dataclass(frozen=True)
class Grid:
    cells: list[Cell]
    """Sorted by version, ascending."""
    rows: list[GridRow]
    """Rows whose outcomes differ between cells come first."""
    parameter_names: list[str]
    """The parameters of a result that identify its cell."""

    def get_cell(self, result: StoredResult) -> Cell:
        return tuple((name, result.parameters[name]) for name in self.parameter_names if name in result.parameters)

    def has_differing_outcomes(self, row: GridRow) -> bool:
        return len({row.get_outcome(cell) for cell in self.cells}) > 1

    def count_outcomes(self, cell: Cell) -> Counter[str]:
        return Counter(row.get_outcome(cell) for row in self.rows)

    @cached_property
    def axes(self) -> list[str]:
        """The parameters that vary between cells or, in a grid of one cell, the components of that cell."""
        names = list(dict.fromkeys(name for cell in self.cells for name, _ in cell))
        varying_names = [name for name in names if len({dict(cell).get(name) for cell in self.cells}) > 1]
        return varying_names or names[1:] or names

    def format_heading(self, cell: Cell) -> str:
        """Return the value of `cell` on each axis, joined by slashes."""
        return " / ".join(dict(cell).get(name, "default") for name in self.axes)

    def describe_cell(self, cell: Cell) -> str:
        """Return each axis with its value in `cell`, such as "kubernetes 1.34.3"."""
        return ", ".join(f"{name} {dict(cell).get(name, 'default')}" for name in self.axes)


def build_grid(results: Sequence[StoredResult], expected_cells: Iterable[Cell] = ()) -> Grid:
    """Build a grid from the output of `read_results`. Each of `expected_cells` has a column, even with no result."""
    rows: dict[object, GridRow] = {}
    contexts = {result.parameters[CONTEXT_PARAMETER] for result in results if CONTEXT_PARAMETER in result.parameters}
    parameter_names = [CLUSTER_PARAMETER, *([CONTEXT_PARAMETER] if len(contexts) > 1 else []), *list_axis_names()]
    grid, cells = Grid([], [], parameter_names), set(expected_cells)
    titles = build_feature_titles(results)
    for result in results:
        feature = titles[result.location[0], result.labels.get("feature", "")]
        row = rows.setdefault(
            (result.location, feature, result.labels.get("story"), result.name), GridRow(feature, result.name)
        )
        cell = grid.get_cell(result)
        row.results[cell] = max(row.results.get(cell, result), result, key=lambda candidate: candidate.outcome.severity)
        cells.add(cell)
    grid.cells.extend(sorted(cells, key=lambda cell: [get_natural_sort_key(version) for _, version in cell]))
    grid.rows.extend(sorted(rows.values(), key=lambda row: not grid.has_differing_outcomes(row)))
    return grid
