"""A scenario represented as steps and tables, and its Gherkin serialization."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

SETTINGS_COLUMNS = ("setting", "value")


@dataclass(frozen=True)
class Step:
    keyword: str
    sentence: str
    columns: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()

    @property
    def cells(self) -> Iterator[tuple[int, int, str, str]]:
        """The row index, column index, column or setting name, and text of each non-empty value."""
        for row_index, texts in enumerate(self.rows):
            if self.columns == SETTINGS_COLUMNS:
                yield row_index, 1, texts[0], texts[1]
            else:
                yield from (
                    (row_index, column_index, self.columns[column_index], text)
                    for column_index, text in enumerate(texts)
                    if text
                )


type Script = tuple[Step, ...]


def build_table_step(keyword: str, sentence: str, rows: Sequence[Mapping[str, str]]) -> Step:
    """Build a step with a data table, omitting empty columns."""
    columns = tuple(dict.fromkeys(column for row in rows for column in row))
    columns = tuple(column for column in columns if any(row.get(column) for row in rows))
    return Step(keyword, sentence, columns, tuple(tuple(row.get(column, "") for column in columns) for row in rows))


def build_settings_step(keyword: str, sentence: str, settings: Mapping[str, str]) -> Step:
    return Step(keyword, sentence, SETTINGS_COLUMNS, tuple(pair for pair in settings.items() if pair[1]))


def format_gherkin(title: str, script: Script) -> str:
    lines, previous_keyword = [f"  Scenario: {title}"], None
    for step in script:
        lines.append(f"    {'And' if step.keyword == previous_keyword else step.keyword} {step.sentence}")
        rows, previous_keyword = (
            [list(map(_singularize_units, row)) for row in (step.columns, *step.rows) if row],
            step.keyword,
        )
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines += [f"      | {' | '.join(map(str.ljust, row, widths, strict=True))} |" for row in rows]
    return "\n".join(lines) + "\n"


def normalize_text(text: str) -> str:
    """Replace the quoted names and the numbers in `text` with a placeholder."""
    return re.sub(r'"[^"]*"|\d+', "…", text)


def _singularize_units(text: str) -> str:
    return re.sub(r"\b1 (GPU|CPU|pod)s\b", r"1 \1", text)
