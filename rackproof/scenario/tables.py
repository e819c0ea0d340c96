"""Parse a step's table as rows or as settings. Errors carry the line number of their row."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from rackproof.errors import Mistake
from rackproof.scenario.value_parsers import parse_choice


@contextmanager
def attach_line_number(line: int | None) -> Iterator[None]:
    try:
        yield
    except Mistake as error:
        error.line = error.line or line
        raise


@dataclass(frozen=True)
class TableRow:
    """One row, or all key-value pairs of a settings table. Empty cells are omitted."""

    values: dict[str, str]
    line_numbers: dict[str, int | None]

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def __getitem__(self, key: str) -> str:
        return self.values[key]

    def parse_optional[T, D](self, key: str, parser: Callable[[str], T], default: D) -> T | D:
        return self.parse_required(key, parser) if key in self.values else default

    def parse_required[T](self, key: str, parser: Callable[[str], T]) -> T:
        with attach_line_number(self.line_numbers.get(key)):
            if key not in self.values:
                raise Mistake(f'A value for "{key}" is missing.')
            return parser(self.values[key])


@dataclass(frozen=True)
class Table:
    headings: list[str]
    line: int | None
    body: list[tuple[int | None, list[str]]]

    def parse_rows(self, required: Sequence[str], optional: Sequence[str] = ()) -> list[TableRow]:
        """Return the rows. Raise Mistake if one has no value in a `required` column."""
        rows = self._build_rows(required, optional)
        for row in rows:
            for column in required:
                row.parse_required(column, str)
        return rows

    def parse_settings(self, allowed_keys: Sequence[str]) -> TableRow:
        settings = TableRow({}, {})
        for row in self._build_rows(("setting", "value"), ()):
            key = row.parse_required("setting", lambda text: parse_choice("setting", text, allowed_keys))
            with attach_line_number(row.line_numbers["setting"]):
                if key in settings.line_numbers:
                    raise Mistake(f'The setting "{key}" is given twice.')
            settings.line_numbers[key] = row.line_numbers["setting"]
            if "value" in row:
                settings.values[key] = row["value"]
        return settings

    def _build_rows(self, required: Sequence[str], optional: Sequence[str]) -> list[TableRow]:
        with attach_line_number(self.line):
            columns = [parse_choice("column", heading, [*required, *optional]) for heading in self.headings]
            for column in {*columns, *required}:
                if columns.count(column) != 1:
                    raise Mistake(f'The table needs one column "{column}", and has {columns.count(column)}.')
            if not self.body:
                raise Mistake("The table has no rows.")
        return [
            TableRow(
                {key: text for key, text in zip(columns, values, strict=True) if text}, dict.fromkeys(columns, line)
            )
            for line, values in self.body
        ]
