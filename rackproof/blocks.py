"""The parts of a command's output, rendered as plain text or as Markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rackproof.formatting import format_table
from rackproof.markdown import escape_markdown


@dataclass(frozen=True)
class Table:
    """It is omitted if it has no rows."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Bullets:
    """It is omitted if it has no items, unless its title is a heading."""

    title: str
    items: Sequence[str]
    is_heading: bool = False


type Block = str | Table | Bullets


def render_blocks(blocks: Iterable[Block], as_markdown: bool) -> str:
    return "\n\n".join(filter(None, map(_render_markdown if as_markdown else _render_text, blocks)))


def _render_text(block: Block) -> str:
    match block:
        case Table(title, headings, rows):
            return title + format_table([headings, *rows]).replace("\n  ", "\n") if rows else ""
        case Bullets(title, items, is_heading):
            return "\n  ".join([title, *items]) if items or is_heading else ""
    return block


def _render_markdown(block: Block) -> str:
    match block:
        case Table(title, headings, rows):
            lines = [f"| {' | '.join(map(escape_markdown, row))} |" for row in (headings, *rows)]
            return (
                "\n".join([escape_markdown(title), "", lines[0], "|---" * len(headings) + "|", *lines[1:]])
                if rows
                else ""
            )
        case Bullets(title, items, is_heading):
            first_line = f"**{escape_markdown(title)}**" if is_heading else escape_markdown(title)
            return "\n- ".join([first_line, *map(escape_markdown, items)]) if items or is_heading else ""
    return escape_markdown(block)
