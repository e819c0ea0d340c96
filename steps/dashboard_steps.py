"""The dashboard."""

from rackproof.integrations.kueueviz import entities
from rackproof.integrations.kueueviz import matchers as page
from rackproof.integrations.kueueviz.entities import PAGE_PATHS, resolve_object_name
from rackproof.integrations.kueueviz.queue_status import shows_queue_status
from rackproof.integrations.kueueviz.session import assert_page_matches, expect_clickable, open_dashboard
from rackproof.phrases import then, when
from rackproof.phrases.fields import (
    UNQUOTED_PATTERN,
    add_field,
    create_choice_field,
    create_entity_field,
    create_entity_list_field,
)
from rackproof.scenario.story import Story
from rackproof.scenario.tables import Table
from rackproof.scenario.work import Work
from rackproof.schedulers.kueue.cohorts import Cohort
from rackproof.schedulers.kueue.queues import Flavor, KueueQueue

add_field("section", create_choice_field("kind of page", PAGE_PATHS, UNQUOTED_PATTERN, "<kind of page>"))
add_field("standing", create_choice_field("standing", page.WORK_STATUSES, UNQUOTED_PATTERN, "<standing>"))
add_field("shown_cohort", create_entity_field("cohort"))
add_field("shown_flavor", create_entity_field("flavor"))
add_field("shown_works", create_entity_list_field("work"))


@when("the dashboard is opened")
def open_dashboard_page(story: Story) -> None:
    """[KueueViz](dashboard.md), in a real browser. No later step reloads it."""
    open_dashboard(story)


@when("the dashboard's menu item {name} is chosen")
def click_menu_item(story: Story, name: str) -> None:
    with expect_clickable(story, f'menu item "{name}"') as browser:
        browser.click_menu_item(name)


@when("the link to the {section} {name} is followed")
def click_link(story: Story, section: str, name: str) -> None:
    """A `cluster queue`, `local queue`, `cohort` or `flavor`."""
    object_name = resolve_object_name(story, section, name)
    with expect_clickable(story, f'link to the {section} "{name}"') as browser:
        browser.click_link(PAGE_PATHS[section], object_name)


@when("the dashboard's button {name} is pressed[ for the flavor {flavor:shown_flavor}]")
def click_button(story: Story, name: str, flavor: Flavor | None) -> None:
    with expect_clickable(story, f'button "{name}"') as browser:
        browser.click_button(name, flavor.object_name if flavor else None)


@when("the dashboard's dialog is closed")
def close_dialog(story: Story) -> None:
    with expect_clickable(story, "button to close a dialog") as browser:
        browser.close_dialog()


@then("the dashboard's title is {name}")
def assert_page_title(story: Story, name: str) -> None:
    assert_page_matches(story, page.has_title(name))


@then("the dashboard shows the heading {name}")
def assert_page_heading(story: Story, name: str) -> None:
    """All dashboard assertions use the scenario's object names."""
    assert_page_matches(story, page.has_heading(name))


@then("the dashboard says {name}")
def assert_page_text(story: Story, name: str) -> None:
    """Matches a whole line or a whole cell."""
    assert_page_matches(story, page.has_text_line(name))


@then("the dashboard shows these rows:")
def assert_table_rows(story: Story, table: Table) -> None:
    """Other rows are allowed. An empty cell matches anything."""
    assert_page_matches(story, page.has_rows(entities.parse_expected_rows(table)))


@then("the dashboard's tree shows the cohort {cohort:shown_cohort} with {count} child[ren]")
def assert_cohort_child_count(story: Story, cohort: Cohort, count: int) -> None:
    assert_page_matches(story, page.shows_children(cohort.name, count))


@then("the dashboard shows the YAML of the flavor {flavor:shown_flavor}")
def assert_flavor_yaml_shown(story: Story, flavor: Flavor) -> None:
    assert_page_matches(story, page.shows_object_yaml("ResourceFlavor", flavor.name))


@then("the dashboard shows no dialog")
def assert_no_dialog(story: Story) -> None:
    assert_page_matches(story, page.has_no_dialog())


@then("the dashboard shows {work} as {standing}")
def assert_work_status_shown(story: Story, work: Work, standing: str) -> None:
    """On the first page: `waiting`, `running` (displayed as "Admitted") or `preempted`."""
    assert_page_matches(story, page.shows_work_as(work.name, standing))


@then("the dashboard lists {works:shown_works} and no other work")
def assert_only_work_listed(story: Story, works: list[Work]) -> None:
    """On the page of a local queue."""
    assert_page_matches(story, page.lists_only([work.name for work in works]))


@then("the dashboard's figures for {queue} equal the cluster's")
def assert_queue_status_shown(story: Story, queue: KueueQueue) -> None:
    """On its ClusterQueue's page: quota, usage, borrowing, and admitted and pending workload counts."""
    assert_page_matches(story, lambda: shows_queue_status(story, queue))
