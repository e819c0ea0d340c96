"""Matchers for the content of a dashboard page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rackproof.formatting import format_list, format_table
from rackproof.matchers.base import Claim

type Row = Mapping[str, str]
WORK_STATUSES = ("waiting", "running", "preempted")


@dataclass(frozen=True)
class PageView:
    """The text of a page, with object names replaced by display names."""

    title: str = ""
    headings: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    tables: list[list[list[str]]] = field(default_factory=list)
    items: list[str] = field(default_factory=list)
    dialogs: list[str] = field(default_factory=list)

    def select_rows(self, *columns: str) -> list[Row] | None:
        """Return the rows of every table that has `columns`, or None if no table has them."""
        expected_headers = [column.casefold() for column in columns]
        all_tables = [([name.casefold() for name in headers], rows) for headers, *rows in self.tables]
        matching_tables = [(headers, rows) for headers, rows in all_tables if set(expected_headers) <= set(headers)]
        if not matching_tables:
            return None
        return [
            {column: row[headers.index(name)] for column, name in zip(columns, expected_headers, strict=True)}
            for headers, rows in matching_tables
            for row in rows
            if len(row) >= len(headers)
        ]


def has_title(title: str) -> Claim[PageView]:
    return Claim(f'the title "{title}"', lambda page: None if page.title == title else f'it is "{page.title}"')


def has_heading(heading: str) -> Claim[PageView]:
    return Claim(f'the heading "{heading}"', lambda page: None if heading in page.headings else _describe_page(page))


def has_text_line(line: str) -> Claim[PageView]:
    return Claim(f'the words "{line}"', lambda page: None if line in page.lines else _describe_page(page))


def has_rows(expected: Sequence[Row]) -> Claim[PageView]:
    """Match a page that contains the `expected` rows, and possibly others. An empty cell matches any value."""
    columns = list(expected[0])

    def find_mismatch(page: PageView) -> str | None:
        rows = page.select_rows(*columns)
        if rows is None:
            return f"no table has those columns, and {_describe_page(page)}"
        missing = [
            expected_row for expected_row in expected if not any(_matches_row(row, expected_row) for row in rows)
        ]
        return f"it lacks{_format_rows(columns, missing)}\n  and has{_format_rows(columns, rows)}" if missing else None

    return Claim(f"a table of {', '.join(columns)} with those rows", find_mismatch)


def shows_children(cohort: str, count: int) -> Claim[PageView]:
    expected = f"{cohort} {count} {'child' if count == 1 else 'children'}"

    def find_mismatch(page: PageView) -> str | None:
        if any(item.startswith(f"{expected} ") for item in page.items):
            return None
        return (
            f"the tree has: {'; '.join(page.items)}" if page.items else f"there is no tree, and {_describe_page(page)}"
        )

    return Claim(f'a tree with "{expected}"', find_mismatch)


def shows_object_yaml(kind: str, name: str) -> Claim[PageView]:
    def find_mismatch(page: PageView) -> str | None:
        if any(f" kind: {kind} " in text and f" name: {name} " in f"{text} " for text in page.dialogs):
            return None
        return f"the dialog says: {page.dialogs[0]}" if page.dialogs else "no dialog is open"

    return Claim(f'a dialog with the YAML of the {kind} "{name}"', find_mismatch)


def has_no_dialog() -> Claim[PageView]:
    def find_mismatch(page: PageView) -> str | None:
        return (
            f"a dialog is open: {page.dialogs[0]}" if page.dialogs else None if page.headings else "the page is blank"
        )

    return Claim("a page with no dialog over it", find_mismatch)


def shows_work_as(name: str, status: str) -> Claim[PageView]:
    def find_mismatch(page: PageView) -> str | None:
        rows = page.select_rows("Name", "Admission Status", "Preemption")
        if rows is None:
            return f"there is no table of workloads, and {_describe_page(page)}"
        displayed = {_parse_work_status(row) for row in rows if row["Name"] == name}
        if displayed == {status}:
            return None
        return f'it shows "{name}" as {format_list(displayed)}' if displayed else f'it does not list "{name}"'

    return Claim(f'"{name}" shown as {status}', find_mismatch)


def lists_only(names: Sequence[str]) -> Claim[PageView]:
    def find_mismatch(page: PageView) -> str | None:
        # On a local queue's page, these rows have fewer cells than the table has columns.
        tables = [rows for columns, *rows in page.tables if columns[:1] == ["Name"]]
        displayed = {row[0] for rows in tables for row in rows if row}
        return None if displayed == set(names) else f"it lists {format_list(displayed) or 'no work'}"

    return Claim(f"a list of {format_list(names)}, and no other work", find_mismatch)


def describe_missing_element(description: str, page: PageView) -> str:
    return f"The dashboard has no {description} that can be clicked: {_describe_page(page)}"


def _parse_work_status(row: Row) -> str:
    if row["Admission Status"] == "Admitted":
        return "running"
    if row["Admission Status"].startswith("Not admitted"):
        return "preempted" if row["Preemption"] else "waiting"
    return f'"{row["Admission Status"]}"'


def _matches_row(row: Row, expected: Row) -> bool:
    return all(row[column] == text for column, text in expected.items() if text)


def _format_rows(columns: list[str], rows: Sequence[Row]) -> str:
    return format_table([columns, *([row[column] for column in columns] for row in rows)])


def _describe_page(page: PageView) -> str:
    return f"the page's headings are: {'; '.join(page.headings)}" if page.headings else "the page has no heading"
