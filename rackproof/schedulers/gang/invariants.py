"""Invariants of the jobs of a gang scheduler. Each function yields a sentence for each violation."""

from collections.abc import Callable, Iterator
from decimal import Decimal

from rackproof.errors import Mistake, Unsupported
from rackproof.kube.objects import get_labels, get_name, has_terminated, parse_resource_quantity, tolerates_taint
from rackproof.kube.pod_resources import compute_pod_requests, sum_resources
from rackproof.kube.resources import NODE, POD, Object
from rackproof.matchers import placement
from rackproof.matchers.descriptions import describe_work_state
from rackproof.scenario.judge import judge_of
from rackproof.scenario.nodes import NodeManager
from rackproof.scenario.observation import build_work_view
from rackproof.scenario.story import Story
from rackproof.scenario.work import WORK_ENTITY, Work, list_submitted_work
from rackproof.schedulers.gang.queues import QUEUE_ENTITY, filter_by_queue, get_work_queue
from rackproof.schedulers.gang.scheduler import count_bound_pods


def assert_invariant(story: Story, list_violations: Callable[[Story], Iterator[str]]) -> None:
    if not any(work.queue for work in story.cast.get_all(WORK_ENTITY)):
        raise Mistake("No work has been sent to a queue yet, so this could not fail.")
    judge_of(story).wait_until_stable()
    judge_of(story).wait_for_timers(_list_jobs(story))
    if violations := list(list_violations(story)):
        raise AssertionError("\n".join(["Expected: no violation", *violations]))


def list_overcommitted_nodes(story: Story) -> Iterator[str]:
    for node in story.stage.journal.list_objects(NODE):
        for resource, amount in _compute_free_resources(story, node).items():
            if amount < 0:
                yield f'The node "{story.names.get_display_name(get_name(node))}" lacks {-amount} of {resource}.'


def list_exceeded_quotas(story: Story) -> Iterator[str]:
    for queue in story.cast.get_all(QUEUE_ENTITY):
        works = filter_by_queue(_list_jobs(story), queue)
        pods = [pod for pod in _list_bound_pods(story) if any(work.owns_pod(pod) for work in works)]
        usage = sum_resources(map(compute_pod_requests, pods))
        for resource, limit in queue.quota.items():
            if usage.get(resource, 0) > parse_resource_quantity(limit):
                yield f'The queue "{queue.name}" uses {usage[resource]} of {resource}, and its quota is {limit}.'


def list_partial_gangs(story: Story) -> Iterator[str]:
    for work in _list_jobs(story):
        if count_bound_pods(work) and not (view := build_work_view(work)).runs:
            yield describe_work_state(view)


def list_domain_violations(story: Story) -> Iterator[str]:
    for work in _list_jobs(story):
        work.require_generated("has no placement that Rackproof reads")
        [role], view = work.roles, build_work_view(work)
        claims = [placement.slices_share_domain(layer.size, layer.level) for layer in role.slices]
        if level := _get_required_level(work):
            claims.append(placement.runs_across(1, level))
        if claims and view.running and not view.runs:
            raise Unsupported(f'Only some pods of "{work.name}" run, and Rackproof checks the domains of whole gangs.')
        yield from filter(None, (claim.find_mismatch(view) for claim in claims if view.runs))


def list_schedulable_jobs(story: Story) -> Iterator[str]:
    """A job plainly fits if it has no slices or affinity, its queue has the quota, and one domain has the nodes."""
    works = _list_jobs(story)
    for work in works:
        [role] = work.roles
        # A scheduler may charge a pending job to the quota too.
        queue_works = [other for other in works if other.queue == work.queue]
        if count_bound_pods(work) or role.slices or role.affinity:
            continue
        if story.plan.declarations.setup_documents or work.documents:
            raise Unsupported(f'Rackproof cannot tell from your own files whether "{work.name}" plainly fits.')
        if not get_work_queue(work).list_exceeded_resources(queue_works) and count_slots(work) >= work.pod_count:
            yield f"It fits, and {describe_work_state(build_work_view(work))}"


def count_slots(work: Work) -> int:
    """Return the most pods of `work` that the free resources of one of its required domains can hold."""
    story, [role] = work.story, work.roles
    levels = story.get_singleton(NodeManager).topology_levels
    level = _get_required_level(work)
    keys = [story.levels[name] for name in levels[: levels.index(level) + 1]] if level else []
    requests = sum_resources([role.requests]) | {"pods": Decimal(1)}
    pod = {"spec": {"tolerations": role.tolerations}}
    slot_counts: dict[tuple[str, ...], int] = {}
    for node in story.stage.journal.list_objects(NODE):
        labels, free = get_labels(node), _compute_free_resources(story, node)
        is_eligible = role.selector.items() <= labels.items() and labels.keys() >= set(keys)
        is_tolerated = all(tolerates_taint(pod, taint) for taint in node["spec"].get("taints", ()))
        if is_eligible and is_tolerated and not node["spec"].get("unschedulable"):
            domain = tuple(labels[key] for key in keys)
            slot_count = min(int(free.get(name, 0) // amount) for name, amount in requests.items() if amount)
            slot_counts[domain] = slot_counts.get(domain, 0) + slot_count
    return max(slot_counts.values(), default=0)


def _get_required_level(work: Work) -> str | None:
    constraint = work.roles[0].placement
    return constraint.level if constraint and constraint.mode == "required" else None


def _compute_free_resources(story: Story, node: Object) -> dict[str, Decimal]:
    pods = [pod for pod in _list_bound_pods(story) if pod["spec"]["nodeName"] == get_name(node)]
    used = sum_resources(map(compute_pod_requests, pods)) | {"pods": Decimal(len(pods))}
    allocatable = sum_resources([node["status"]["allocatable"]])
    return {name: allocatable.get(name, Decimal()) - used.get(name, 0) for name in allocatable | used}


def _list_bound_pods(story: Story) -> list[Object]:
    pods = story.stage.journal.list_objects(POD)
    return [pod for pod in pods if pod["spec"].get("nodeName") and not has_terminated(pod)]


def _list_jobs(story: Story) -> list[Work]:
    return [work for work in list_submitted_work(story) if work.queue and not build_work_view(work).ended]
