"""A browser session on the dashboard, and assertions about the page content."""

import base64
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, fields
from typing import Any

from hamcrest import assert_that
from hamcrest.core.matcher import Matcher

from rackproof.errors import InfrastructureError, Mistake
from rackproof.integrations.kueueviz.client import DashboardClient, ElementNotFoundError
from rackproof.integrations.kueueviz.matchers import PageView, describe_missing_element
from rackproof.kube.api import Api
from rackproof.kube.objects import get_name
from rackproof.kube.resources import SECRET
from rackproof.programs.kueueviz import ADDRESS_SECRET
from rackproof.scenario.judge import judge_of
from rackproof.scenario.story import Story
from rackproof.scenario.work import list_submitted_work
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.workloads import owns_workload

DASHBOARD_ENTITY_TYPE = "dashboard"


@dataclass
class DashboardSession:
    name: str = DASHBOARD_ENTITY_TYPE
    browser: DashboardClient | None = None
    """None in the planning pass."""


def get_lab_dashboard_url(api: Api) -> str:
    return base64.b64decode(api.get(SECRET, *ADDRESS_SECRET)["data"]["address"]).decode()


def open_dashboard(story: Story) -> None:
    configured_url = story.profile.kueueviz_url
    story.need("kueue" if configured_url else "kueueviz")
    story.requirements.legacy_apis = True
    if story.cast.get_all(DASHBOARD_ENTITY_TYPE):
        raise Mistake("The dashboard is open already.")
    session, stage = story.cast.add(DASHBOARD_ENTITY_TYPE, DashboardSession()), story.stage
    browser = session.browser = DashboardClient(story.profile.patience)
    story.finalizers.append(browser.close)
    browser.open(configured_url or get_lab_dashboard_url(stage.api))
    marker = story.names.generate_name("marker")
    stage.create(kueue.FLAVOR, {"metadata": {"name": marker}})
    if not browser.has_flavor(marker):
        raise InfrastructureError(
            "The dashboard shows another cluster than this run's: it does not list a flavor that was just created."
        )
    stage.api.delete(kueue.FLAVOR, marker)


@contextmanager
def expect_clickable(story: Story, description: str) -> Iterator[DashboardClient]:
    browser = _get_browser(story)
    try:
        yield browser
    except ElementNotFoundError:
        raise AssertionError(
            describe_missing_element(description, _build_page_view(story, browser.wait_for_content(lambda _: True)))
        ) from None


def assert_page_matches(story: Story, matcher: Matcher[PageView] | Callable[[], Matcher[PageView]]) -> None:
    """Assert that the page eventually matches, without a reload.

    Pass a function as `matcher` to rebuild the matcher from the cluster state on each check.
    """
    browser = _get_browser(story)
    judge_of(story).wait_for_sync()
    get_matcher = matcher if callable(matcher) else lambda: matcher
    observed = browser.wait_for_content(lambda page: get_matcher().matches(_build_page_view(story, page)))
    story.stage.journal.raise_if_failed()
    assert_that(_build_page_view(story, observed), get_matcher())


def take_screenshot_and_close(story: Story) -> bytes | None:
    """Take a screenshot and close the browser, even if the scenario's objects are kept."""
    for session in story.cast.get_all(DASHBOARD_ENTITY_TYPE):
        if session.browser:
            with closing(session.browser) as browser:
                return bytes(browser.take_screenshot())
    return None


def _get_browser(story: Story) -> DashboardClient:
    if not story.cast.get_all(DASHBOARD_ENTITY_TYPE):
        raise Mistake('The dashboard is not open. Say "the dashboard is opened" first.')
    _ = story.stage
    browser: DashboardClient = story.cast.get(DASHBOARD_ENTITY_TYPE, DASHBOARD_ENTITY_TYPE).browser
    return browser


def _build_page_view(story: Story, page: dict[str, Any]) -> PageView:
    for workload in story.stage.journal.list_objects(kueue.WORKLOAD):
        for work in list_submitted_work(story):
            if owns_workload(work, workload):
                story.names.register_name(get_name(workload), work.name)

    def to_display_names(value: Any) -> Any:
        return story.names.replace_object_names(value) if isinstance(value, str) else list(map(to_display_names, value))

    return PageView(*(to_display_names(page[view_field.name]) for view_field in fields(PageView)))
