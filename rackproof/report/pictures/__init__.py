"""Renders the diagrams of a scenario from its journal, and attaches them as static SVG."""

import math
import traceback
from collections.abc import Callable, Sequence

import allure

from rackproof.integrations.kueueviz.session import take_screenshot_and_close
from rackproof.matchers.base import Layout
from rackproof.report.pictures.differences import compare_placement
from rackproof.report.pictures.journal_snapshot import ExecutedStep, JournalSnapshot
from rackproof.report.pictures.lanes import build_lanes
from rackproof.report.pictures.placement import Panel, PlacementDiagram
from rackproof.report.pictures.placement_snapshot import PlacementSnapshot, build_placement_snapshot
from rackproof.report.pictures.quota import build_quota_bars, render_quota_bars
from rackproof.report.pictures.timeline import render_timeline
from rackproof.scenario.story import Story
from rackproof.scenario.verdicts import WorkAssertionError

PLACEMENT_TITLE, TIMELINE_TITLE, QUOTA_TITLE, SCREENSHOT_TITLE = (
    "where the pods went",
    "what happened",
    "quota",
    "the dashboard",
)
RENDER_ERROR_TITLE = "why a picture is missing"
MAX_EARLIER_PANELS = 3


def attach_diagrams(story: Story, steps: Sequence[ExecutedStep], failure: BaseException | None) -> None:
    """Attach the diagrams for the executed `steps`. A rendering error does not change the scenario's outcome."""
    journal = JournalSnapshot(story)
    renderers: dict[str, Callable[[], str | bytes | None]] = {
        SCREENSHOT_TITLE: lambda: take_screenshot_and_close(story),
        PLACEMENT_TITLE: lambda: _render_placement_diagram(journal, steps, failure),
        TIMELINE_TITLE: lambda: _render_timeline_diagram(journal, steps),
        QUOTA_TITLE: lambda: _render_quota_diagram(journal),
    }
    for name, render in renderers.items():
        try:
            if image := render():
                allure.attach(image, name, allure.attachment_type["PNG" if name == SCREENSHOT_TITLE else "SVG"])
        except Exception:
            allure.attach(traceback.format_exc(), RENDER_ERROR_TITLE, allure.attachment_type.TEXT)


def _render_placement_diagram(
    journal: JournalSnapshot, steps: Sequence[ExecutedStep], failure: BaseException | None
) -> str | None:
    final_snapshot = build_placement_snapshot(journal, math.inf)
    if not final_snapshot.nodes:
        return None
    panels = _build_earlier_panels(journal, steps, final_snapshot)
    if not isinstance(failure, WorkAssertionError):
        title = "When the scenario stopped" if failure else "After" if panels else "Where the pods went"
        return PlacementDiagram(
            [*panels, Panel(title, final_snapshot)], journal.gpu_resource, journal.get_work_color
        ).render_sequence()
    layout = getattr(failure.matcher, "layout", Layout())
    expected, actual = compare_placement(final_snapshot, failure.work.name, layout)
    expectation_text = str(failure.matcher).partition("\n")[0] if not layout.ranks else ""
    panels += [Panel(f'Expected of "{failure.work.name}"', expected, expectation_text), Panel("Actual", actual)]
    return PlacementDiagram(panels, journal.gpu_resource, journal.get_work_color).render_comparison()


def _build_earlier_panels(
    journal: JournalSnapshot, steps: Sequence[ExecutedStep], final_snapshot: PlacementSnapshot
) -> list[Panel]:
    """Return a panel for the state before each sequence of When steps that changed it, if that state has jobs."""
    first_when_steps = [
        step for index, step in enumerate(steps) if index and step.is_when_step > steps[index - 1].is_when_step
    ]
    panels: list[Panel] = []
    next_snapshot = final_snapshot
    for step in reversed(first_when_steps):
        snapshot = build_placement_snapshot(journal, step.start_time)
        if snapshot.nodes and snapshot.has_work and snapshot != next_snapshot:
            panels.insert(0, Panel(f"Before {step.text}", snapshot))
            next_snapshot = snapshot
        if len(panels) == MAX_EARLIER_PANELS:
            break
    return panels


def _render_timeline_diagram(journal: JournalSnapshot, steps: Sequence[ExecutedStep]) -> str | None:
    """Render the timeline from the first When step, which excludes the setup."""
    when_steps = [step for step in steps if step.is_when_step]
    lanes = build_lanes(journal, when_steps[0].start_time) if when_steps else []
    return (
        render_timeline(lanes, when_steps, journal.get_work_color)
        if any(lane.has_transitions for lane in lanes)
        else None
    )


def _render_quota_diagram(journal: JournalSnapshot) -> str | None:
    bars = build_quota_bars(journal)
    return render_quota_bars(bars, journal.gpu_resource, journal.get_work_color) if bars else None
