"""Renders pod placement, with blocks, racks and nodes as nested boxes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from rackproof.formatting import format_count, format_list
from rackproof.report.pictures.boxes import (
    ERROR_COLOR,
    LINE_COLOR,
    MUTED_COLOR,
    NARROW_WIDTH,
    PAGE_WIDTH,
    TEXT_COLOR,
    Box,
    arrange_in_rows,
    build_heading,
    build_paragraph,
    render_svg,
    stack_vertically,
)
from rackproof.report.pictures.journal_snapshot import READY
from rackproof.report.pictures.node_shapes import (
    MISMATCH_SYMBOL,
    NodeCardRenderer,
    NodeCellRenderer,
    add_mismatch_badge,
)
from rackproof.report.pictures.placement_snapshot import NodeSnapshot, PlacementSnapshot, TopologyPath
from rackproof.report.pictures.text_metrics import estimate_text_width

MAX_CARDS, MAX_CELLS = 64, 2048
PADDING, GAP, TITLE_HEIGHT = 7, 8, 20
COLUMN_GAP, TEXT_COLUMN_WIDTH = 20, 200
DOMAIN_COLORS = ("#f4f6f9", "#fbfcfd")


@dataclass(frozen=True)
class Panel:
    title: str
    snapshot: PlacementSnapshot | None
    """None for an expectation that specifies no nodes."""
    text: str = ""


class PlacementDiagram:
    def __init__(self, panels: Sequence[Panel], gpu_resource: str, get_color: Callable[[str], str]) -> None:
        self._panels, self._get_color = panels, get_color
        self._snapshots = [panel.snapshot for panel in panels if panel.snapshot]
        nodes = [node for snapshot in self._snapshots for node in snapshot.nodes]
        self._node_count = max(len(snapshot.nodes) for snapshot in self._snapshots)
        self._node_renderer = (
            NodeCardRenderer(nodes, gpu_resource, get_color)
            if self._node_count <= MAX_CARDS
            else NodeCellRenderer(nodes, get_color)
        )

    def render_sequence(self) -> str:
        """Render the panels in order, wrapping at `PAGE_WIDTH`."""
        return self._render_page(
            [arrange_in_rows((self._draw_panel(panel, PAGE_WIDTH) for panel in self._panels), PAGE_WIDTH, COLUMN_GAP)]
        )

    def render_comparison(self) -> str:
        """Render the panels, with the last two as expected and actual: in columns for cards, stacked for cells."""
        *earlier_panels, expected, actual = self._panels
        left_width = (PAGE_WIDTH - COLUMN_GAP) / 2 if expected.snapshot else TEXT_COLUMN_WIDTH
        if isinstance(self._node_renderer, NodeCellRenderer):
            comparison = stack_vertically(
                [self._draw_panel(expected, PAGE_WIDTH), self._draw_panel(actual, PAGE_WIDTH, ERROR_COLOR)], COLUMN_GAP
            )
        else:
            comparison = self._draw_panel(expected, left_width)
            comparison.add_child(
                self._draw_panel(actual, PAGE_WIDTH - COLUMN_GAP - left_width, ERROR_COLOR), left_width + COLUMN_GAP, 0
            )
        return self._render_page([*(self._draw_panel(panel, PAGE_WIDTH) for panel in earlier_panels), comparison])

    def _render_page(self, panels: list[Box]) -> str:
        content, legend_text = stack_vertically(panels, COLUMN_GAP), " · ".join(self._list_legend_entries())
        legend = build_paragraph(legend_text, max(content.width, NARROW_WIDTH), 11, 24, fill=MUTED_COLOR)
        return render_svg(stack_vertically([content, legend], 10), _summarize_placement(self._snapshots[-1]))

    def _list_legend_entries(self) -> Iterator[str]:
        nodes = [node for snapshot in self._snapshots for node in snapshot.nodes]
        if isinstance(self._node_renderer, NodeCellRenderer):
            yield "Each cell is a node, filled as far as it is used"
            yield "its text is the work and rank of its first pod, with + if it has more"
            yield from (
                f'{letter} is "{work_name}"' for work_name, letter in self._node_renderer.letters_by_work.items()
            )
            hardware_entries = [
                f"hardware {number} is {hardware}"
                for number, hardware in enumerate(self._node_renderer.hardware_types, 1)
            ]
            yield from (
                hardware_entries
                if len(hardware_entries) > 1
                else [f"each node has {self._node_renderer.hardware_types[0]}"]
            )
            if states := {node.state for node in nodes} - {READY}:
                yield f"hatched: {format_list(states)}"
            if any(node.is_tainted for node in nodes):
                yield "amber, with a dark corner: tainted"
        elif any(pod.identity.rank is not None for node in nodes for pod in node.pods):
            yield "Each colored label is a pod: its work, and # its rank"
        if isinstance(self._node_renderer, NodeCardRenderer) and any(node.devices for node in nodes):
            yield "Each square is a device: its name, its model and the pod that holds it"
        if any(snapshot.marked_domains for snapshot in self._snapshots) or any(_has_mismatch(node) for node in nodes):
            yield f"{MISMATCH_SYMBOL} marks what is not as expected"

    def _draw_panel(self, panel: Panel, max_width: float, title_color: str = TEXT_COLOR) -> Box:
        parts = []
        if snapshot := panel.snapshot:
            domains = self._draw_domain_content(snapshot, snapshot.nodes, (), max_width)
            notes_width = min(max_width, max(domains.width, NARROW_WIDTH))
            parts += [domains, arrange_in_rows(self._draw_notes(snapshot, notes_width), notes_width, GAP)]
        body = stack_vertically([*parts, build_paragraph(panel.text, max_width, 13, 12)], GAP)
        return stack_vertically(
            [
                build_heading(panel.title, min(max_width, max(body.width, NARROW_WIDTH)), title_color),
                body,
            ],
            GAP,
        )

    def _draw_notes(self, snapshot: PlacementSnapshot, max_width: float) -> Iterator[Box]:
        for work_name, status_text in snapshot.pending_work:
            text_box, note = (
                build_paragraph(f'"{work_name}" {status_text}', max_width - 2 * PADDING, max_lines=8),
                Box(),
            )
            note.width, note.height = text_box.width + 2 * PADDING, text_box.height + 8
            style = {"rx": 3, "fill_opacity": 0.4, "stroke": MUTED_COLOR, "stroke_dasharray": "3 2"}
            note.add_rect(0, 0, note.width, note.height, self._get_color(work_name), **style)
            note.add_child(text_box, PADDING, 4)
            yield note

    def _draw_domain_content(
        self, snapshot: PlacementSnapshot, nodes: list[NodeSnapshot], path: TopologyPath, max_width: float
    ) -> Box:
        """Draw the child domains of `path`, and the nodes that belong to none of them."""
        domains: dict[TopologyPath, list[NodeSnapshot]] = {}
        for node in nodes:
            domains.setdefault(node.path[: len(path) + 1], []).append(node)
        node_boxes = [self._node_renderer.draw_node(node, snapshot.show_usage) for node in domains.pop(path, [])]
        boxes = [
            self._draw_domain(snapshot, domain_nodes, child_path, max_width)
            for child_path, domain_nodes in domains.items()
        ]
        return arrange_in_rows(
            [*boxes, arrange_in_rows(node_boxes, max_width, self._node_renderer.gap)] if node_boxes else boxes,
            max_width,
            self._node_renderer.gap + 2,
        )

    def _draw_domain(
        self, snapshot: PlacementSnapshot, nodes: list[NodeSnapshot], path: TopologyPath, max_width: float
    ) -> Box:
        level, name = path[-1]
        title = name if name.startswith(level) else f"{level} {name}"
        if isinstance(self._node_renderer, NodeCellRenderer):
            free_count = sum(not node.pods and node.state == READY for node in nodes)
            title += f": {free_count} of {format_count(len(nodes), 'node')} free"
            if tainted_count := sum(node.is_tainted for node in nodes):
                title += f", {tainted_count} tainted"
        is_collapsed = self._node_count > MAX_CELLS and not any(node.pods or node.state != READY for node in nodes)
        content = Box() if is_collapsed else self._draw_domain_content(snapshot, nodes, path, max_width - 2 * PADDING)
        badge_width = 16 if path in snapshot.marked_domains else 0
        width = max(
            content.width + 2 * PADDING,
            min(estimate_text_width(title, 11, is_bold=True) + 2 * PADDING + badge_width, max_width),
        )
        box = Box(width, content.height + TITLE_HEIGHT + PADDING)
        border_style = (
            {"stroke": ERROR_COLOR, "stroke_width": 2} if path in snapshot.marked_domains else {"stroke": LINE_COLOR}
        )
        box.add_rect(0, 0, box.width, box.height, DOMAIN_COLORS[(len(path) - 1) % 2], rx=6, **border_style)
        box.add_text(PADDING, 14, title, 11, width - 2 * PADDING - badge_width, fill=MUTED_COLOR, is_bold=True)
        box.add_child(content, PADDING, TITLE_HEIGHT)
        if path in snapshot.marked_domains:
            add_mismatch_badge(box, box.width - 11, 10)
        return box


def _has_mismatch(node: NodeSnapshot) -> bool:
    return node.is_mismatch or any(pod.is_mismatch for pod in node.pods)


def _summarize_placement(snapshot: PlacementSnapshot) -> str:
    node_names_by_work: dict[str, set[str]] = {}
    for node in snapshot.nodes:
        for pod in node.pods:
            node_names_by_work.setdefault(pod.identity.work_name, set()).add(node.name)
    sentences = [f'"{work_name}" is on {format_list(names)}.' for work_name, names in node_names_by_work.items()]
    sentences += [f'"{work_name}" {status_text}.' for work_name, status_text in snapshot.pending_work]
    return " ".join([f"{format_count(len(snapshot.nodes), 'node')}.", *sentences])
