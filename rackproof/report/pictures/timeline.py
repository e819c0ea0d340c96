"""Renders a timeline with one lane for each node, job and pod, and a marker for each When step."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

from rackproof.report.pictures.boxes import (
    BACKGROUND_COLOR,
    HATCH_FILL,
    LINE_COLOR,
    MUTED_COLOR,
    PAGE_WIDTH,
    TEXT_COLOR,
    Box,
    arrange_in_rows,
    build_heading,
    build_paragraph,
    render_svg,
    stack_vertically,
)
from rackproof.report.pictures.journal_snapshot import ExecutedStep
from rackproof.report.pictures.lanes import Lane, StateCategory
from rackproof.report.pictures.text_metrics import estimate_text_width

MAX_LANES = 60
LANE_HEIGHT, BAR_HEIGHT, TOP_MARGIN, MARKER_SPACING = 22, 17, 26, 19
MAX_TITLE_WIDTH, MAX_TITLE_LINES = 220, 20
"""These hold a name of 253 characters, which is the longest that Kubernetes allows."""
LEFT_PADDING, RIGHT_PADDING, MIN_TICK_SPACING = 160, 180, 64
NODE_COLOR = "#d5dbe3"


def render_timeline(lanes: Sequence[Lane], when_steps: Sequence[ExecutedStep], get_color: Callable[[str], str]) -> str:
    visible_lanes = lanes[:MAX_LANES]
    titles = [
        build_paragraph(lane.title, MAX_TITLE_WIDTH, max_lines=MAX_TITLE_LINES, is_bold=lane.is_admission)
        for lane in visible_lanes
    ]
    title_width = max(title.width for title in titles) + 10
    times = [*(time for lane in visible_lanes for time, _ in lane.states), *(step.start_time for step in when_steps)]
    x_by_time = _compute_x_positions(
        list(filter(math.isfinite, times)), title_width + LEFT_PADDING, PAGE_WIDTH - RIGHT_PADDING
    )
    chart = Box(PAGE_WIDTH, TOP_MARGIN)
    for lane, title in zip(visible_lanes, titles, strict=True):
        color = NODE_COLOR if lane.work_name is None else get_color(lane.work_name)
        chart.add_child(_draw_lane(lane, title, x_by_time, title_width, color), 0, chart.height)
    chart.height += 20
    _add_time_axis(chart, x_by_time, when_steps[0].start_time)
    _add_step_markers(chart, [x_by_time[step.start_time] for step in when_steps])
    step_legend = [
        arrange_in_rows([_draw_step_marker(number), build_paragraph(step.text, PAGE_WIDTH - 30)], PAGE_WIDTH, 6)
        for number, step in enumerate(when_steps, 1)
    ]
    note = "Long waits are drawn shorter." + (
        f" {len(lanes) - MAX_LANES} more lanes are omitted." if len(lanes) > MAX_LANES else ""
    )
    state_legend = [
        _draw_legend_entry(category)
        for category in (StateCategory.WAITING, StateCategory.ACTIVE, StateCategory.DISRUPTED)
    ]
    parts = [
        build_heading("What happened, in order"),
        stack_vertically(step_legend, 3),
        chart,
        arrange_in_rows([*state_legend, build_paragraph(note, PAGE_WIDTH, 11, fill=MUTED_COLOR)], PAGE_WIDTH, 16),
    ]
    summary = " ".join(
        f"{lane.title}: {', then '.join(label for _, (_, label) in lane.states)}." for lane in visible_lanes
    )
    return render_svg(stack_vertically(parts, 8), summary)


def _compute_x_positions(times: Sequence[float], left: float, right: float) -> dict[float, float]:
    """Map `times` to x coordinates. Gaps are scaled by square root, so that long waits do not hide short events."""
    sorted_times = sorted(set(times))
    offsets = [0, *accumulate(math.sqrt(later - earlier) for earlier, later in pairwise(sorted_times))]
    return {
        time: left + (right - left) * offset / (offsets[-1] or 1)
        for time, offset in zip(sorted_times, offsets, strict=True)
    }


def _draw_lane(lane: Lane, title: Box, x_by_time: dict[float, float], title_width: float, color: str) -> Box:
    box = Box(PAGE_WIDTH, max(LANE_HEIGHT, title.height + 6))
    box.add_child(title, 0, 1)
    box.add_line(title_width, BAR_HEIGHT / 2, PAGE_WIDTH, BAR_HEIGHT / 2, "#edf0f4")
    ends = [*(x_by_time[time] for time, _ in lane.states[1:]), PAGE_WIDTH]
    for (time, (category, label)), end in zip(lane.states, ends, strict=True):
        start = x_by_time.get(time, title_width)
        if category is StateCategory.TERMINATED:
            box.add_line(start, -1, start, BAR_HEIGHT + 1, TEXT_COLOR, stroke_width=2)
        else:
            _add_bar(box, start, max(end - start, 1.5), category, color)
        if end - start > 36:
            box.add_text(start + 5, 12.5, label, 11, end - start - 7)
    return box


def _add_bar(box: Box, x: float, width: float, category: StateCategory, color: str) -> None:
    is_waiting = category is StateCategory.WAITING
    dashes = "3 2" if is_waiting else "none"
    box.add_rect(
        x,
        0,
        width,
        BAR_HEIGHT,
        BACKGROUND_COLOR if is_waiting else color,
        stroke=MUTED_COLOR,
        stroke_width=0.6,
        stroke_dasharray=dashes,
    )
    if category is StateCategory.DISRUPTED:
        box.add_rect(x, 0, width, BAR_HEIGHT, HATCH_FILL, stroke=TEXT_COLOR)


def _add_time_axis(chart: Box, x_by_time: dict[float, float], origin_time: float) -> None:
    y, last_tick_x = chart.height - 18, -math.inf
    chart.add_line(min(x_by_time.values()), y, PAGE_WIDTH, y)
    for time, x in x_by_time.items():
        if x - last_tick_x >= MIN_TICK_SPACING:
            chart.add_line(x, y, x, y + 4, LINE_COLOR)
            chart.add_text(x, y + 15, f"{max(0, time - origin_time):.2f} s", 10, fill=MUTED_COLOR, text_anchor="middle")
            last_tick_x = x


def _add_step_markers(chart: Box, x_positions: Sequence[float]) -> None:
    """Draw a line at each of `x_positions`, and its number above it, or further right if that would cover another."""
    marker_x = -math.inf
    for number, x in enumerate(x_positions, 1):
        marker_x = min(max(x, marker_x + MARKER_SPACING), PAGE_WIDTH - MARKER_SPACING * (len(x_positions) - number + 1))
        chart.add_line(marker_x, 18, x, TOP_MARGIN, TEXT_COLOR)
        chart.add_line(x, TOP_MARGIN, x, chart.height - 18, TEXT_COLOR, stroke_dasharray="2 3")
        chart.add_child(_draw_step_marker(number), marker_x - 9, 0)


def _draw_step_marker(number: int) -> Box:
    box = Box(18, 18)
    box.add_shape("circle", cx=9, cy=9, r=9, fill=TEXT_COLOR)
    box.add_text(9, 13, str(number), 11, fill=BACKGROUND_COLOR, is_bold=True, text_anchor="middle")
    return box


def _draw_legend_entry(category: StateCategory) -> Box:
    box = Box(30 + estimate_text_width(category.value, 11), BAR_HEIGHT)
    _add_bar(box, 0, 24, category, NODE_COLOR)
    box.add_text(30, 11, category.value, 11, fill=MUTED_COLOR)
    return box
