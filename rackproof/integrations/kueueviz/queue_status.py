"""Build a matcher for a queue's quota and usage from the API, in the dashboard's number format."""

from decimal import ROUND_HALF_UP, Decimal

from hamcrest import all_of
from hamcrest.core.matcher import Matcher

from rackproof.integrations.kueueviz.matchers import PageView, has_heading, has_rows, has_text_line
from rackproof.kube.objects import parse_resource_quantity
from rackproof.scenario.story import Story
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.queues import KueueQueue

MEBIBYTE, GIBIBYTE = 2**20, 2**30


def shows_queue_status(story: Story, queue: KueueQueue) -> Matcher[PageView]:
    cluster_queue = story.stage.api.get(kueue.CLUSTER_QUEUE, queue.cluster_queue)
    status = cluster_queue.get("status", {})
    usage = {
        (flavor["name"], resource["name"]): resource
        for flavor in status.get("flavorsUsage", ())
        for resource in flavor["resources"]
    }
    rows = [
        {
            "Flavor": story.names.get_display_name(flavor["name"]),
            "Resource": resource["name"],
            "Nominal Quota": _format_quantity(resource["name"], resource["nominalQuota"]),
            "Usage": _format_quantity(resource["name"], used.get("total", 0)),
            "Borrowed": _format_quantity(resource["name"], used.get("borrowed", 0)),
        }
        for group in cluster_queue["spec"]["resourceGroups"]
        for flavor in group["flavors"]
        for resource in flavor["resources"]
        for used in [usage.get((flavor["name"], resource["name"]), {})]
    ]
    return all_of(
        has_heading(f"Cluster Queue Detail: {story.names.get_display_name(queue.cluster_queue)}"),
        has_rows(rows),
        *(
            has_text_line(f"{state} Workloads: {status.get(f'{state.lower()}Workloads', 0)}")
            for state in ("Admitted", "Pending")
        ),
    )


def _format_quantity(resource: str, text: str | int) -> str:
    value = parse_resource_quantity(text)
    if resource == "cpu" and 0 < value < 1:
        return _format_rounded(value * 1000, "1") + "m"
    if resource == "memory" and value:
        return (
            _format_rounded(value / GIBIBYTE, "0.1") + "Gi"
            if value >= GIBIBYTE
            else _format_rounded(value / MEBIBYTE, "1") + "Mi"
        )
    return _format_rounded(value, "0.01")


def _format_rounded(value: Decimal, precision: str) -> str:
    return f"{value.quantize(Decimal(precision), ROUND_HALF_UP).normalize():f}"
