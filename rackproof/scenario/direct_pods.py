"""Pods that go directly to their scheduler, with no admission step."""

from collections.abc import Callable

from hamcrest import assert_that

from rackproof.errors import Mistake
from rackproof.kube.objects import HOSTNAME_LABEL
from rackproof.kube.resources import POD
from rackproof.matchers.direct_pods import is_pending_for, is_pending_for_any_reason
from rackproof.matchers.views import PendingReason
from rackproof.scenario import value_parsers
from rackproof.scenario.device_claims import DEVICE_SETTINGS, parse_device_constraints
from rackproof.scenario.judge import judge_of
from rackproof.scenario.kinds.resizable_pod import ResizablePod
from rackproof.scenario.nodes import Node, resolve_labels
from rackproof.scenario.scheduler import Queue, get_scheduler, get_work_scheduler
from rackproof.scenario.story import Story
from rackproof.scenario.submission import NO_SETTINGS, register_work
from rackproof.scenario.tables import Table, TableRow
from rackproof.scenario.work import WORKER, Kind, Role, Work


def register_pod(
    story: Story,
    name: str,
    requests: value_parsers.ResourceList,
    scheduler_name: str | None,
    queue: Queue | None,
    settings: TableRow = NO_SETTINGS,
    node: Node | None = None,
) -> Work:
    selector = (
        {HOSTNAME_LABEL: resolve_labels(story, node.labels).get(HOSTNAME_LABEL, node.object_name)} if node else {}
    )
    role = Role(WORKER, 1, requests, selector=selector, devices=parse_device_constraints(story, settings))
    return register_direct_work(story, name, ResizablePod(settings), role, scheduler_name, queue)


def register_pod_from_table(story: Story, name: str, table: Table, get_queue: Callable[[str], Queue]) -> Work:
    settings = table.parse_settings(["needs", "scheduled by", "queue", *DEVICE_SETTINGS, *ResizablePod.extra_settings])
    requests = settings.parse_required("needs", lambda text: value_parsers.parse_resource_list(text, story.profile.gpu))
    scheduler_name = settings.parse_optional("scheduled by", lambda text: parse_scheduler(story, text), None)
    queue = settings.parse_optional("queue", get_queue, None)
    return register_pod(story, name, requests, scheduler_name, queue, settings)


def register_direct_work(
    story: Story, name: str, kind: Kind, role: Role, scheduler_name: str | None, queue: Queue | None
) -> Work:
    if queue and queue.scheduler_name != scheduler_name:
        raise Mistake(f'Only a pod that {queue.scheduler_name} schedules can be in the queue "{queue.name}".')
    get_scheduler(story, scheduler_name).require_running()
    work = register_work(story, name, kind, role, None)
    work.scheduler_name, work.pod_queue = scheduler_name, queue.object_name if queue else None
    return work


def parse_scheduler(story: Story, text: str) -> str:
    names = [scheduler.name for scheduler in story.scheduler_types if scheduler.decision_resource == POD]
    return value_parsers.parse_choice("scheduler", text, names)


def assert_pod_pending(work: Work, reason: PendingReason | None) -> None:
    """Assert that the scheduler of the pods of `work` has left them unbound for `reason`, or for any if it is None."""
    if work.queue or work.resource != POD:
        raise Mistake(f'"{work.name}" is neither a pod nor a gang. Work in a queue "waits because" of a reason.')
    if reason is PendingReason.QUOTA_IN_USE and not work.pod_queue:
        work.require_generated("is in no queue of its scheduler that a step can name")
        raise Mistake(f'"{work.name}" is in no queue of its scheduler.')
    scheduler = get_work_scheduler(work)
    if scheduler.decision_resource != POD:
        # A user's pod that no queue has claimed.
        scheduler = get_scheduler(work.story, None)
    assert_that(scheduler.observe_unbound_pods(work), is_pending_for(reason) if reason else is_pending_for_any_reason())
    judge_of(work.story).expect_to_stay_pending(work, scheduler)
