"""Assertions about the resource usage that YuniKorn reports for work, a queue or a node."""

from collections import Counter
from collections.abc import Callable
from decimal import Decimal

from hamcrest import assert_that
from hamcrest.core.matcher import Matcher

from rackproof.kube.resources import Object
from rackproof.scenario.nodes import Node
from rackproof.scenario.story import Story
from rackproof.scenario.work import Work
from rackproof.schedulers.yunikorn.assertions import wait_until_stable
from rackproof.schedulers.yunikorn.connection import get_connection
from rackproof.schedulers.yunikorn.matchers import ReportedUsage
from rackproof.schedulers.yunikorn.observation import get_work_application, require_scheduled_by_yunikorn
from rackproof.schedulers.yunikorn.queues import YuniKornQueue


def assert_work_usage(work: Work, matcher: Matcher[ReportedUsage]) -> None:
    """Assert the resources allocated to `work`, including a gang's placeholders."""
    require_scheduled_by_yunikorn(work)

    def read_resources() -> list[Object] | None:
        application = get_work_application(work)
        return [allocation["resource"] for allocation in application.get("allocations", ())] if application else None

    _assert_usage(work.story, f'for "{work.name}"', read_resources, matcher)


def assert_queue_usage(story: Story, queue: YuniKornQueue, matcher: Matcher[ReportedUsage]) -> None:
    api = get_connection(story).api
    _assert_usage(
        story,
        f'in the queue "{queue.name}"',
        lambda: _get_resource_lists(api.get_queue(queue.object_name), "allocatedResource"),
        matcher,
    )


def assert_node_usage(story: Story, node: Node, matcher: Matcher[ReportedUsage]) -> None:
    """Assert the resources used on `node`, including "occupied" ones, which belong to other schedulers' pods."""
    api = get_connection(story).api
    _assert_usage(
        story,
        f'on the node "{node.name}"',
        lambda: _get_resource_lists(api.get_node(node.object_name), "allocated", "occupied"),
        matcher,
    )


def _assert_usage(
    story: Story, description: str, read_resources: Callable[[], list[Object] | None], matcher: Matcher[ReportedUsage]
) -> None:
    """Read the usage once, when YuniKorn is stable, so that a value from before the last event never matches."""
    wait_until_stable(story)
    resource_lists = read_resources()
    assert_that(ReportedUsage(description, None if resource_lists is None else _sum_resources(resource_lists)), matcher)


def _get_resource_lists(record: Object | None, *keys: str) -> list[Object] | None:
    return [record.get(key, {}) for key in keys] if record else None


def _sum_resources(resource_lists: list[Object]) -> dict[str, Decimal]:
    totals = Counter[str]()
    for resources in resource_lists:
        totals.update(resources)
    return {**{name: Decimal(count) for name, count in totals.items()}, "cpu": Decimal(totals["vcore"]) / 1000}
