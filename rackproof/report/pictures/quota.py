"""Renders one bar for each quota, segmented by the usage of each job."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rackproof.formatting import format_quantity, format_resource_amount
from rackproof.report.pictures.boxes import (
    BACKGROUND_COLOR,
    HATCH_FILL,
    LINE_COLOR,
    MUTED_COLOR,
    NARROW_WIDTH,
    TEXT_COLOR,
    Box,
    build_heading,
    build_paragraph,
    render_svg,
    stack_vertically,
)
from rackproof.report.pictures.journal_snapshot import JournalSnapshot
from rackproof.report.pictures.text_metrics import estimate_text_width
from rackproof.scenario.scheduler import list_active_schedulers

MAX_BARS, BAR_HEIGHT = 24, 20


@dataclass(frozen=True)
class QuotaBar:
    title: str
    resource: str
    quota: float
    usage_by_work: dict[str, float]

    @property
    def used(self) -> float:
        return sum(self.usage_by_work.values())


def build_quota_bars(journal: JournalSnapshot) -> list[QuotaBar]:
    """Build the bars for the end of the scenario."""
    names = journal.story.names
    return [
        QuotaBar(
            ", flavor ".join(
                dict.fromkeys([names.replace_object_names(usage.queue), names.get_display_name(usage.flavor)])
            ),
            usage.resource,
            float(usage.quota),
            {work_name: float(quantity) for work_name, quantity in usage.usage_by_work.items()},
        )
        for scheduler in list_active_schedulers(journal.story)
        for usage in scheduler.list_quota_usage()
        if usage.quota or any(usage.usage_by_work.values())
    ]


def render_quota_bars(bars: Sequence[QuotaBar], gpu_resource: str, get_color: Callable[[str], str]) -> str:
    visible_bars = sorted(bars, key=lambda bar: not bar.used)[:MAX_BARS] if len(bars) > MAX_BARS else bars
    rows = []
    for bar in visible_bars:
        # Bars of the same resource use the same scale, so that they are comparable.
        max_value = max(
            max(other_bar.quota, other_bar.used) for other_bar in visible_bars if other_bar.resource == bar.resource
        )
        rows.append(_draw_bar(bar, NARROW_WIDTH / max_value, gpu_resource, get_color))
    title = "Quota at the end" + (f" ({MAX_BARS} of {len(bars)} quotas)" if len(bars) > MAX_BARS else "")
    summary = " ".join(f"{bar.title}: {_format_usage(bar, gpu_resource)}." for bar in visible_bars)
    return render_svg(stack_vertically([build_heading(title), *rows], 12), summary)


def _draw_bar(bar: QuotaBar, scale: float, gpu_resource: str, get_color: Callable[[str], str]) -> Box:
    row, x, quota_x = Box(NARROW_WIDTH, BAR_HEIGHT), 0.0, bar.quota * scale
    row.add_rect(0, 0, quota_x, BAR_HEIGHT, BACKGROUND_COLOR, stroke=LINE_COLOR)
    labels, has_omitted_label = [], False
    for work_name, usage in bar.usage_by_work.items():
        row.add_rect(x, 0, usage * scale, BAR_HEIGHT, get_color(work_name), stroke=MUTED_COLOR, stroke_width=0.6)
        labels.append(f"{work_name}: {format_quantity(bar.resource, usage, may_round=True)}")
        if estimate_text_width(labels[-1], 11) <= usage * scale - 6:
            row.add_text(x + 4, 14, labels[-1], 11)
        else:
            has_omitted_label = True
        x += usage * scale
    if bar.used > bar.quota:
        row.add_rect(quota_x, 0, x - quota_x, BAR_HEIGHT, HATCH_FILL)
    row.add_line(quota_x, -3, quota_x, BAR_HEIGHT + 3, TEXT_COLOR, stroke_width=2)
    parts = [
        build_paragraph(bar.title, NARROW_WIDTH, max_lines=8, is_bold=True),
        row,
        build_paragraph(_format_usage(bar, gpu_resource), NARROW_WIDTH),
        build_paragraph(", ".join(labels) if has_omitted_label else "", NARROW_WIDTH, 11, 8, fill=MUTED_COLOR),
    ]
    return stack_vertically(parts, 3)


def _format_usage(bar: QuotaBar, gpu_resource: str) -> str:
    used, borrowed = (
        format_quantity(bar.resource, value, may_round=True) for value in (bar.used, bar.used - bar.quota)
    )
    text = f"{used} of {format_resource_amount(bar.resource, bar.quota, gpu_resource, may_round=True)} used"
    return f"{text}, {borrowed} borrowed" if bar.used > bar.quota else text
