"""Builds static SVG from nested boxes. ElementTree serializes it, so names are always escaped."""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, tostring

from rackproof.report.pictures.text_metrics import estimate_text_width, truncate_text, wrap_text

PAGE_WIDTH, MARGIN = 960, 14
NARROW_WIDTH = 336
"""The content width that fits a phone without scrolling."""
TEXT_COLOR, MUTED_COLOR, LINE_COLOR, BACKGROUND_COLOR, ERROR_COLOR = (
    "#1c2430",
    "#566170",
    "#b6bfca",
    "#ffffff",
    "#c21807",
)
WARNING_COLOR, WARNING_FILL = "#8a4b00", "#ffd9a0"
HATCH_FILL = "url(#hatch)"
# Light enough for dark text, and distinguishable by color-blind readers.
WORK_COLORS = ("#9fd0f2", "#f7c873", "#8fd9bf", "#e9b7d4", "#f3ec8c", "#c5bdf0", "#f2b08a", "#cfd8a8")
INVALID_XML_CHARACTERS = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


class Box:
    def __init__(self, width: float = 0, height: float = 0) -> None:
        self.width, self.height = width, height
        self.element = Element("g")

    def add_shape(self, tag: str, **attributes: object) -> Element:
        svg_attributes = {name.replace("_", "-"): _format_attribute(value) for name, value in attributes.items()}
        return SubElement(self.element, tag, svg_attributes)

    def add_rect(self, x: float, y: float, width: float, height: float, fill: str, **style: object) -> None:
        self.add_shape("rect", x=x, y=y, width=width, height=height, fill=fill, **style)

    def add_line(self, x1: float, y1: float, x2: float, y2: float, stroke: str = LINE_COLOR, **style: object) -> None:
        self.add_shape("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=stroke, **style)

    def add_text(
        self,
        x: float,
        y: float,
        text: str,
        font_size: float = 12,
        max_width: float = PAGE_WIDTH,
        is_bold: bool = False,
        **style: object,
    ) -> None:
        """Add `text` with its baseline at `y`, truncated to `max_width`."""
        style |= {"font_weight": "bold"} if is_bold else {}
        self.add_shape("text", x=x, y=y, font_size=font_size, **style).text = _sanitize_text(
            truncate_text(text, font_size, max_width, is_bold)
        )

    def add_child(self, child: Box, x: float, y: float) -> None:
        """Add `child` at (`x`, `y`), and enlarge this box to contain it."""
        self.add_shape("g", transform=f"translate({_format_attribute(x)} {_format_attribute(y)})").append(child.element)
        self.width, self.height = max(self.width, x + child.width), max(self.height, y + child.height)


def build_paragraph(
    text: str, max_width: float, font_size: float = 12, max_lines: int = 4, is_bold: bool = False, **style: object
) -> Box:
    lines = wrap_text(text, font_size, max_width, max_lines, is_bold)
    width = max((estimate_text_width(line, font_size, is_bold) for line in lines), default=0)
    box = Box(width, len(lines) * font_size * 1.35)
    for index, line in enumerate(lines):
        box.add_text(0, font_size * (1 + 1.35 * index), line, font_size, max_width, is_bold, **style)
    return box


def build_heading(text: str, max_width: float = PAGE_WIDTH, fill: str = TEXT_COLOR) -> Box:
    return build_paragraph(text, max_width, 14, 6, is_bold=True, fill=fill)


def arrange_in_rows(boxes: Iterable[Box], max_width: float, gap: float) -> Box:
    """Lay out `boxes` left to right, wrapping at `max_width`."""
    container, x, y = Box(), 0.0, 0.0
    for box in boxes:
        if x and x + box.width > max_width:
            x, y = 0, container.height + gap
        container.add_child(box, x, y)
        x += box.width + gap
    return container


def stack_vertically(boxes: Iterable[Box], gap: float) -> Box:
    container = Box()
    for box in boxes:
        if box.height:
            container.add_child(box, 0, container.height and container.height + gap)
    return container


def render_svg(content: Box, summary: str) -> str:
    """Serialize `content` as an SVG document, with `summary` as its accessible title."""
    page = Box()
    page.add_shape("title").text = _sanitize_text(summary)
    pattern = page.add_shape(
        "pattern", id="hatch", width=6, height=6, patternUnits="userSpaceOnUse", patternTransform="rotate(45)"
    )
    SubElement(pattern, "rect", width="1.5", height="6", fill=TEXT_COLOR, opacity="0.16")
    width, height = round(content.width + 2 * MARGIN), round(content.height + 2 * MARGIN)
    page.add_rect(0, 0, width, height, BACKGROUND_COLOR)
    page.add_child(content, MARGIN, MARGIN)
    page.element.tag = "svg"
    page.element.attrib = {
        "xmlns": "http://www.w3.org/2000/svg",
        "role": "img",
        "width": str(width),
        "height": str(height),
        "viewBox": f"0 0 {width} {height}",
        "font-family": "Helvetica, Arial, sans-serif",
        "fill": TEXT_COLOR,
        # Hinting would round each glyph's width, and so exceed the estimates.
        "text-rendering": "geometricPrecision",
    }
    return tostring(page.element, encoding="unicode")


def _sanitize_text(text: str) -> str:
    return INVALID_XML_CHARACTERS.sub(" ", text)


def _format_attribute(value: object) -> str:
    return f"{round(value, 1):g}" if isinstance(value, float) else str(value)
