"""Renders a node as a card with one line for each pod or, in a large cluster, as a small cell."""

from collections.abc import Callable, Sequence
from itertools import groupby
from string import ascii_uppercase

from rackproof.formatting import format_resource_amount
from rackproof.report.pictures.boxes import (
    BACKGROUND_COLOR,
    ERROR_COLOR,
    HATCH_FILL,
    LINE_COLOR,
    MUTED_COLOR,
    TEXT_COLOR,
    WARNING_COLOR,
    WARNING_FILL,
    Box,
    build_paragraph,
)
from rackproof.report.pictures.device_snapshot import DeviceSnapshot
from rackproof.report.pictures.differences import EXPECTED_STATE
from rackproof.report.pictures.journal_snapshot import DELETED, READY, RUNNING
from rackproof.report.pictures.placement_snapshot import NodeSnapshot, PodSnapshot
from rackproof.report.pictures.text_metrics import estimate_text_width, truncate_text

MIN_CARD_WIDTH, MAX_CARD_WIDTH, PADDING = 96, 260, 6
MAX_POD_LINES, LINE_HEIGHT = 4, 20
MAX_DEVICE_LINES, DEVICE_LINE_HEIGHT = 24, 15
TAINT_LINE_HEIGHT = 13
MIN_CELL_WIDTH, CELL_HEIGHT, CELL_FONT_SIZE = 26, 26, 9
HARDWARE_COLORS = ("#e8ecf1", "#d5e0f5", "#e2dcf0", "#d2d4d8", "#ecdfea")
"""None is green or amber, which would read as the health of a node."""
MISMATCH_SYMBOL = "≠"


class NodeCardRenderer:
    """Renders cards of equal size, so that a node has the same position in every panel."""

    gap = 6

    def __init__(self, nodes: Sequence[NodeSnapshot], gpu_resource: str, get_color: Callable[[str], str]) -> None:
        self._gpu_resource, self._get_color = gpu_resource, get_color
        self._hardware_types = list(dict.fromkeys(node.hardware for node in nodes))
        lines = [_build_pod_lines(node.pods) for node in nodes]
        text_widths = [
            *(estimate_text_width(node.name, 12, is_bold=True) + 4 for node in nodes),
            *(
                estimate_text_width(name, 11) + estimate_text_width(ranks_text, 11, is_bold=True) + 16
                for node_lines in lines
                for _, name, ranks_text in node_lines
            ),
            *(
                estimate_text_width(" ".join(_format_device(device)), 10) + 17
                for node in nodes
                for device in node.devices
            ),
        ]
        self._content_width = min(MAX_CARD_WIDTH - 2 * PADDING, max(MIN_CARD_WIDTH - 2 * PADDING, *text_widths))
        self._hardware_labels = {
            hardware: build_paragraph(hardware, self._content_width, 10, fill=MUTED_COLOR)
            for hardware in self._hardware_types
        }
        self._header_height = 22 + max(label.height for label in self._hardware_labels.values())
        if any(node.is_tainted for node in nodes):
            self._header_height += TAINT_LINE_HEIGHT
        self._devices_y = self._header_height + 5 + LINE_HEIGHT * max(1, *map(len, lines))
        device_line_count = min(MAX_DEVICE_LINES, max(len(node.devices) for node in nodes))
        self._footer_y = self._devices_y + DEVICE_LINE_HEIGHT * device_line_count

    def draw_node(self, node: NodeSnapshot, show_usage: bool) -> Box:
        card = Box(self._content_width + 2 * PADDING, self._footer_y + 27)
        card.add_rect(0, 0, card.width, card.height, BACKGROUND_COLOR, rx=4)
        hardware_color = _get_hardware_color(self._hardware_types.index(node.hardware))
        card.add_rect(0, 0, card.width, self._header_height, WARNING_FILL if node.is_tainted else hardware_color, rx=4)
        _add_outline(card, node, node.is_mismatch)
        card.add_text(PADDING, 15, node.name, 12, self._content_width - 4, is_bold=True)
        card.add_child(self._hardware_labels[node.hardware], PADDING, 19)
        if node.is_tainted:
            card.add_text(PADDING, self._header_height - 4, "tainted", 10, is_bold=True, fill=WARNING_COLOR)
        for index, (pod, name, ranks_text) in enumerate(_build_pod_lines(node.pods)):
            card.add_child(
                self._draw_pod(pod, name, ranks_text), PADDING, self._header_height + 5 + LINE_HEIGHT * index
            )
        if show_usage:
            card.add_child(self._draw_devices(node.devices), PADDING, self._devices_y)
        if node.state != READY:
            card.add_text(card.width / 2, card.height - 8, node.state.upper(), 11, is_bold=True, text_anchor="middle")
        elif show_usage:
            card.add_child(self._draw_usage_gauge(node), PADDING, self._footer_y + 2)
        if node.is_mismatch:
            add_mismatch_badge(card, card.width - 2, 2)
        return card

    def _draw_pod(self, pod: PodSnapshot | None, name: str, ranks_text: str) -> Box:
        chip = Box(self._content_width, LINE_HEIGHT - 3)
        if pod:
            is_solid = pod.state in (RUNNING, EXPECTED_STATE)
            border_style = (
                {"stroke": ERROR_COLOR, "stroke_width": 2}
                if pod.is_mismatch
                else {"stroke": MUTED_COLOR, "stroke_width": 0.6}
            )
            fill = self._get_color(pod.identity.work_name)
            dashes = "none" if is_solid else "3 2"
            chip.add_rect(
                0,
                0,
                chip.width,
                chip.height,
                fill,
                rx=3,
                fill_opacity=1 if is_solid else 0.4,
                stroke_dasharray=dashes,
                **border_style,
            )
        ranks_text = truncate_text(ranks_text, 11, chip.width * 0.7, is_bold=True)
        chip.add_text(4, 12.5, name, 11, chip.width - 14 - estimate_text_width(ranks_text, 11, is_bold=True))
        chip.add_text(chip.width - 7, 12.5, ranks_text, 11, is_bold=True, text_anchor="end")
        if pod and pod.is_mismatch:
            add_mismatch_badge(chip, chip.width + 1, 1)
        return chip

    def _draw_devices(self, devices: Sequence[DeviceSnapshot]) -> Box:
        box = Box()
        shown_devices = devices if len(devices) <= MAX_DEVICE_LINES else devices[: MAX_DEVICE_LINES - 1]
        for index, device in enumerate(shown_devices):
            y, (label, holder_text) = DEVICE_LINE_HEIGHT * index, _format_device(device)
            fill = self._get_color(device.holders[0].work_name) if device.holders else BACKGROUND_COLOR
            box.add_rect(0, y + 2, 9, 9, HATCH_FILL if holder_text == "tainted" else fill, stroke=MUTED_COLOR)
            holder_text = truncate_text(holder_text, 10, self._content_width * 0.5)
            box.add_text(13, y + 10, label, 10, self._content_width - 17 - estimate_text_width(holder_text, 10))
            color = TEXT_COLOR if device.holders else MUTED_COLOR
            box.add_text(self._content_width, y + 10, holder_text, 10, text_anchor="end", fill=color)
        if omitted_count := len(devices) - len(shown_devices):
            box.add_text(0, DEVICE_LINE_HEIGHT * len(shown_devices) + 10, f"and {omitted_count} more", 10)
        return box

    def _draw_usage_gauge(self, node: NodeSnapshot) -> Box:
        gauge, x = Box(self._content_width, 20), 0.0
        if node.allocatable:
            for pod in node.pods:
                width = min(gauge.width - x, gauge.width * pod.requests.get(node.resource, 0) / node.allocatable)
                gauge.add_rect(x, 0, width, 5, MUTED_COLOR)
                x += width
        gauge.add_rect(0, 0, gauge.width, 5, "none", stroke=LINE_COLOR)
        free_label = (
            f"{format_resource_amount(node.resource, node.free_capacity, self._gpu_resource, may_round=True)} free"
            if node.free_capacity
            else "full"
        )
        gauge.add_text(0, 17, free_label, 10, gauge.width, fill=MUTED_COLOR)
        return gauge


class NodeCellRenderer:
    """Renders compact cells, with a letter for each job and a number for each hardware type."""

    gap = 2

    def __init__(self, nodes: Sequence[NodeSnapshot], get_color: Callable[[str], str]) -> None:
        self._get_color = get_color
        self.hardware_types = list(dict.fromkeys(node.hardware for node in nodes))
        work_names = dict.fromkeys(pod.identity.work_name for node in nodes for pod in node.pods)
        self.letters_by_work = {work_name: _format_letter_index(index) for index, work_name in enumerate(work_names)}
        labels = set(map(self._format_label, nodes))
        self._cell_width = max(MIN_CELL_WIDTH, *(estimate_text_width(label, CELL_FONT_SIZE) + 2 for label in labels))

    def draw_node(self, node: NodeSnapshot, show_usage: bool) -> Box:
        cell, pods = Box(self._cell_width, CELL_HEIGHT), node.pods
        hardware_index = self.hardware_types.index(node.hardware)
        hardware_color = _get_hardware_color(hardware_index) if hardware_index else BACKGROUND_COLOR
        cell.add_rect(0, 0, cell.width, cell.height, WARNING_FILL if node.is_tainted else hardware_color)
        if pods:
            used_fraction = 1 - node.free_capacity / node.allocatable if node.allocatable and show_usage else 1
            height = cell.height * max(used_fraction, 0.15)
            cell.add_rect(0, cell.height - height, cell.width, height, self._get_color(pods[0].identity.work_name))
        if node.is_tainted:
            cell.add_shape("path", d=f"M{cell.width - 10} 0h10v10z", fill=WARNING_COLOR)
        is_mismatch = node.is_mismatch or any(pod.is_mismatch for pod in pods)
        _add_outline(cell, node, is_mismatch)
        if label := self._format_label(node):
            cell.add_text(cell.width / 2, cell.height - 5, label, CELL_FONT_SIZE, text_anchor="middle")
        if len(self.hardware_types) > 1:
            cell.add_text(2, 9, str(hardware_index + 1), CELL_FONT_SIZE, fill=MUTED_COLOR)
        if is_mismatch:
            add_mismatch_badge(cell, cell.width - 3, 2, 5.5)
        return cell

    def _format_label(self, node: NodeSnapshot) -> str:
        if not node.pods:
            return "✕" if node.state == DELETED else ""
        identity, suffix = node.pods[0].identity, "+" if len(node.pods) > 1 else ""
        return f"{self.letters_by_work[identity.work_name]}{_format_rank(identity.rank)}{suffix}"


def add_mismatch_badge(box: Box, x: float, y: float, radius: float = 7) -> None:
    box.add_shape("circle", cx=x, cy=y, r=radius, fill=ERROR_COLOR)
    box.add_text(
        x,
        y + radius * 0.57,
        MISMATCH_SYMBOL,
        radius * 1.7,
        fill=BACKGROUND_COLOR,
        is_bold=True,
        text_anchor="middle",
    )


def _get_hardware_color(hardware_index: int) -> str:
    return HARDWARE_COLORS[hardware_index % len(HARDWARE_COLORS)]


def _add_outline(box: Box, node: NodeSnapshot, is_mismatch: bool) -> None:
    is_ready = node.state == READY
    box.add_rect(
        0,
        0,
        box.width,
        box.height,
        "none" if is_ready else HATCH_FILL,
        rx=3,
        stroke=ERROR_COLOR if is_mismatch else LINE_COLOR if is_ready else TEXT_COLOR,
        stroke_width=2 if is_mismatch else 1,
        stroke_dasharray="4 3" if node.state == DELETED else "none",
    )


def _build_pod_lines(pods: Sequence[PodSnapshot]) -> list[tuple[PodSnapshot | None, str, str]]:
    """Return (representative pod, label, ranks) for each line. Above `MAX_POD_LINES`, similar pods share a line."""
    groups = [[pod] for pod in pods]
    if len(pods) > MAX_POD_LINES:
        similar_pods = groupby(
            pods, lambda pod: (pod.identity.work_name, pod.identity.role, pod.state, pod.is_mismatch)
        )
        groups = [list(group) for _, group in similar_pods]
    lines: list[tuple[PodSnapshot | None, str, str]] = []
    for group in groups if len(groups) <= 2 * MAX_POD_LINES else groups[: 2 * MAX_POD_LINES - 1]:
        pod = group[0]
        state = "" if pod.state in (RUNNING, EXPECTED_STATE) else f"({pod.state})"
        lines.append(
            (pod, " ".join(filter(None, (pod.identity.work_name, pod.identity.role, state))), _format_ranks(group))
        )
    if omitted_count := sum(map(len, groups[len(lines) :])):
        lines.append((None, f"and {omitted_count} more", ""))
    return lines


def _format_device(device: DeviceSnapshot) -> tuple[str, str]:
    """Return the name and model of `device`, and its holders or else its status."""
    holders = (pod.work_name if pod.rank is None else f"{pod.work_name} #{pod.rank}" for pod in device.holders)
    return f"{device.name} {device.model}".rstrip(), ", ".join(holders) or device.status


def _format_ranks(pods: Sequence[PodSnapshot]) -> str:
    ranks = [pod.identity.rank for pod in pods if pod.identity.rank is not None]
    if not ranks:
        return f"{len(pods)} pods" if len(pods) > 1 else ""
    rank_ranges = [
        [rank for _, rank in rank_range] for _, rank_range in groupby(enumerate(ranks), lambda pair: pair[1] - pair[0])
    ]
    return "#" + ",".join(
        f"{rank_range[0]}-{rank_range[-1]}" if len(rank_range) > 1 else str(rank_range[0]) for rank_range in rank_ranges
    )


def _format_rank(rank: int | None) -> str:
    return "" if rank is None else str(rank)


def _format_letter_index(index: int) -> str:
    quotient, remainder = divmod(index, len(ascii_uppercase))
    return (_format_letter_index(quotient - 1) if quotient else "") + ascii_uppercase[remainder]
