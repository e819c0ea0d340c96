"""Measures, wraps and truncates text without a font file.

The viewer chooses the font, so each width is an upper bound for the usual ones: Helvetica, Arial and DejaVu Sans.
"""

import re
import unicodedata
from collections.abc import Mapping

ELLIPSIS = "…"
LINE_BREAK_OPPORTUNITY = re.compile(r"(?<=[ /_-])(?! )")


class _EmWidths(dict[str, float]):
    """The advance width of each character, as a multiple of the font size."""

    def __init__(self, characters_by_width: Mapping[float, str], other_lowercase: float, other: float) -> None:
        super().__init__({character: width for width, text in characters_by_width.items() for character in text})
        self._other_lowercase, self._other = other_lowercase, other

    def __missing__(self, character: str) -> float:
        base_character = unicodedata.normalize("NFD", character)[0]
        if base_character.isascii():
            return self.get(base_character, self[" "])
        return self._other_lowercase if character.islower() else self._other


# fmt: off
REGULAR_WIDTHS = _EmWidths({
    0.3: "'Iijl", 0.35: " ,./:;\\|·", 0.4: "()-[]ft", 0.45: "!r", 0.5: '"*J`', 0.55: "csz", 0.6: "?L_kvxy",
    0.65: "0123456789$FTabdeghnopqu{}", 0.7: "ABEKPSVXYZ", 0.75: "CNRU", 0.8: "&DGHOQ", 0.85: "#+<=>^w~≠✕→",
    0.9: "M", 0.95: "%", 1: "Wm…", 1.05: "@",
}, other_lowercase=0.95, other=1.25)
BOLD_WIDTHS = _EmWidths({
    0.35: " 'ijl", 0.4: ",./:;I\\|·", 0.45: "-f", 0.5: "!()[]`rt", 0.55: '"*', 0.6: "J_csz", 0.65: "?Lx",
    0.7: "0123456789$EFTaekovy", 0.75: "CPSYZbdghnpqu{}", 0.8: "ABKRVX", 0.85: "#+<=>DGHNOQU^~≠✕→", 0.9: "&",
    0.95: "w", 1: "@M…", 1.05: "%m", 1.15: "W",
}, other_lowercase=1.1, other=1.35)
# fmt: on


def estimate_text_width(text: str, font_size: float, is_bold: bool = False) -> float:
    return font_size * sum(map((BOLD_WIDTHS if is_bold else REGULAR_WIDTHS).__getitem__, text))


def truncate_text(text: str, font_size: float, max_width: float, is_bold: bool = False) -> str:
    if estimate_text_width(text, font_size, is_bold) <= max_width + 0.01:
        return text
    return text[: _count_fitting_characters(text, max_width / font_size - 1, is_bold)].rstrip() + ELLIPSIS


def wrap_text(text: str, font_size: float, max_width: float, max_lines: int, is_bold: bool = False) -> list[str]:
    """Break `text` after spaces, hyphens, slashes and underscores, and within a word only if it fills a line."""
    lines, remaining_text = list[str](), " ".join(text.split())
    while remaining_text and len(lines) < max_lines - 1:
        length = max(1, _count_fitting_characters(remaining_text, max_width / font_size, is_bold))
        if length < len(remaining_text) and remaining_text[length] != " ":
            offsets = (match.start() for match in LINE_BREAK_OPPORTUNITY.finditer(remaining_text, 0, length))
            length = max(offsets, default=length)
        lines.append(remaining_text[:length].rstrip())
        remaining_text = remaining_text[length:].lstrip()
    return [*lines, truncate_text(remaining_text, font_size, max_width, is_bold)] if remaining_text else lines


def _count_fitting_characters(text: str, max_em_width: float, is_bold: bool) -> int:
    widths = BOLD_WIDTHS if is_bold else REGULAR_WIDTHS
    for index, character in enumerate(text):
        max_em_width -= widths[character]
        if max_em_width < -0.001:
            return index
    return len(text)
