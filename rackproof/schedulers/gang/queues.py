"""A queue of a gang scheduler, and the arithmetic of its quota."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

from rackproof.files.documents import Document
from rackproof.kube.objects import has_terminated, is_deleting, parse_resource_quantity
from rackproof.kube.pod_resources import compute_pod_requests, sum_resources
from rackproof.scenario.cast import EntityType
from rackproof.scenario.observation import list_pods
from rackproof.scenario.scheduler import Queue
from rackproof.scenario.story import Story
from rackproof.scenario.value_parsers import ResourceList
from rackproof.scenario.work import Work


@dataclass(kw_only=True)
class GangQueue(Queue):
    quota: ResourceList
    is_topology_aware: bool = False
    allows_preemption: bool = False
    document: Document | None = None
    """The user's manifest. None for a generated queue."""
    parent_name: str | None = None

    def list_exceeded_resources(self, works: Iterable[Work]) -> list[str]:
        """List the resources of which `works` together request more than the quota."""
        totals = sum_requests(works)
        return [name for name, limit in self.quota.items() if totals.get(name, 0) > parse_resource_quantity(limit)]


QUEUE_ENTITY = EntityType[GangQueue]("queue")


def get_work_queue(work: Work) -> GangQueue:
    return next(queue for queue in work.story.cast.get_all(QUEUE_ENTITY) if queue.object_name == work.queue)


def list_ancestors(story: Story, queue: GangQueue) -> list[GangQueue]:
    """List `queue` and then its ancestors. Raise Mistake for a missing parent or a cycle."""
    queues_by_name = {other.name: other for other in story.cast.get_all(QUEUE_ENTITY)}
    ancestors = [queue]
    while (name := ancestors[-1].parent_name) and (document := ancestors[-1].document):
        if name not in queues_by_name:
            raise document.build_error(f'The parent "{name}" of {document} is not loaded.', "spec")
        if any(ancestor.name == name for ancestor in ancestors):
            raise document.build_error(f"{document} is its own ancestor.", "spec")
        ancestors.append(queues_by_name[name])
    return ancestors


def list_charged_queues(work: Work) -> list[GangQueue]:
    """List the queues whose quota limits `work`."""
    return list_ancestors(work.story, get_work_queue(work))


def filter_by_queue(works: Sequence[Work], queue: GangQueue) -> list[Work]:
    """List those of `works` that are in `queue` or in one of its descendants."""
    return [work for work in works if any(other is queue for other in list_charged_queues(work))]


def sum_requests(works: Iterable[Work]) -> dict[str, Decimal]:
    return sum_resources(requests for work in works for requests in _list_requests(work))


def _list_requests(work: Work) -> list[dict[str, Decimal]]:
    """The API server completes the requests of a manifest, so read those from its pods."""
    if work.documents:
        return [compute_pod_requests(pod) for pod in list_pods(work) if not (has_terminated(pod) or is_deleting(pod))]
    return [
        {name: role.pod_count * parse_resource_quantity(quantity) for name, quantity in role.requests.items()}
        for role in work.roles
    ]
