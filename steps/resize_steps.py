"""Pods, and resizing them."""

from functools import partial

from rackproof.integrations.resize import matchers as resize
from rackproof.integrations.resize.manager import ResizeManager
from rackproof.kube.pod_resources import sum_resources
from rackproof.matchers.views import PendingReason
from rackproof.phrases import Field, add_field, given, then, when
from rackproof.phrases.fields import create_choice_field, create_entity_field
from rackproof.phrases.phrase import requires
from rackproof.report.emulation import register_emulation_notice
from rackproof.scenario.direct_pods import assert_pod_pending, parse_scheduler, register_pod, register_pod_from_table
from rackproof.scenario.nodes import Node
from rackproof.scenario.story import Story
from rackproof.scenario.submission import submit_and_wait, submit_to_cluster
from rackproof.scenario.tables import Table
from rackproof.scenario.value_parsers import ResourceList
from rackproof.scenario.work import Work
from rackproof.schedulers.yunikorn.queues import QUEUE_ENTITY_TYPE, YuniKornQueue

add_field("scheduler", Field(r"[\w-]+", parse_scheduler, "<scheduler>"))
add_field("yunikorn_queue", create_entity_field(QUEUE_ENTITY_TYPE))
add_field("resize_refusal", create_choice_field("reason", resize.REJECTION_PATTERNS, r".+", "<reason>"))


@given(
    "the pod {name} is running with {amount}[ on the node {node}]"
    "[, scheduled by {scheduler}[ in {queue:yunikorn_queue}]]"
)
@requires()
def start_pod(
    story: Story, name: str, amount: ResourceList, node: Node | None, scheduler: str | None, queue: YuniKornQueue | None
) -> None:
    """Unqueued, with no CPU or memory limit. The scheduler is `kube-scheduler` or `YuniKorn`."""
    submit_and_wait(register_pod(story, name, amount, scheduler, queue, node=node))


@when("the pod {name} is submitted with {amount}[, scheduled by {scheduler}[ in {queue:yunikorn_queue}]]")
def submit_pod(
    story: Story, name: str, amount: ResourceList, scheduler: str | None, queue: YuniKornQueue | None
) -> None:
    """Unqueued. The step does not wait for it to run."""
    submit_to_cluster(register_pod(story, name, amount, scheduler, queue))


@given("the pod {name} is running with:")
def start_pod_with_settings(story: Story, name: str, table: Table) -> None:
    """Columns `setting`, `value`. See [Settings](resize.md#a-pods-settings)."""
    submit_and_wait(register_pod_from_table(story, name, table, partial(story.cast.get, QUEUE_ENTITY_TYPE)))


@when("{work} is resized to {amount}")
def resize_pod(story: Story, work: Work, amount: ResourceList) -> None:
    """Omitted resources are unchanged. A limit changes only if it equals its request."""
    story.get_singleton(ResizeManager).resize_pod(work, amount)
    register_emulation_notice(story)


@given("the node {node} holds back resizes")
def pause_node_resizes(story: Story, node: Node) -> None:
    """Delays the kubelet's responses until it `catches up`. Lab only."""
    story.get_singleton(ResizeManager).set_paused(node, True)


@when("the node {node} catches up with its resizes")
def resume_node_resizes(story: Story, node: Node) -> None:
    story.get_singleton(ResizeManager).set_paused(node, False)


@then("{work} has {amount} and was not restarted")
def assert_resized_without_restart(story: Story, work: Work, amount: ResourceList) -> None:
    """Reads the pod's status, not only its spec."""
    story.get_singleton(ResizeManager).assert_size(work, amount, resize.has_size(sum_resources([amount]), restarts=0))
    register_emulation_notice(story)


@then("{work} has {amount} and was restarted once")
def assert_resized_with_restart(story: Story, work: Work, amount: ResourceList) -> None:
    story.get_singleton(ResizeManager).assert_size(work, amount, resize.has_size(sum_resources([amount]), restarts=1))
    register_emulation_notice(story)


@then("the resize of {work} is deferred")
def assert_resize_deferred(story: Story, work: Work) -> None:
    """It would fit only on the empty node."""
    story.get_singleton(ResizeManager).assert_outcome(work, resize.has_resize_status(resize.ResizeStatus.DEFERRED))


@then("the resize of {work} is infeasible")
def assert_resize_infeasible(story: Story, work: Work) -> None:
    """It exceeds the node's capacity."""
    story.get_singleton(ResizeManager).assert_outcome(work, resize.has_resize_status(resize.ResizeStatus.INFEASIBLE))


@then("the resize of {work} is refused because {reason:resize_refusal}")
def assert_resize_rejected(story: Story, work: Work, reason: str) -> None:
    """By the API server. The one reason is `it would change the pod's quality of service`."""
    story.get_singleton(ResizeManager).assert_outcome(work, resize.resize_is_rejected_because(reason))


@then("{work} waits for room")
def assert_pending_for_capacity(story: Story, work: Work) -> None:
    """No pod is bound, and it was [found unschedulable](resize.md#pending-pods) since the last event."""
    assert_pod_pending(work, PendingReason.NO_CAPACITY)
