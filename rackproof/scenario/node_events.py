"""Operations on nodes: cordon, relabel, taint, set readiness and remove."""

from collections.abc import Callable

from rackproof.errors import Mistake
from rackproof.kube.objects import (
    HOSTNAME_LABEL,
    get_labels,
    get_name,
    get_uid,
    has_terminated,
    is_deleting,
    tolerates_taint,
)
from rackproof.kube.resources import NODE, POD, Object
from rackproof.matchers.placement import is_started
from rackproof.requirements import ClusterOperation
from rackproof.scenario.controller import EventType
from rackproof.scenario.judge import judge_of
from rackproof.scenario.nodes import NODE_ENTITY, Node, list_nodes_in_domain, resolve_labels
from rackproof.scenario.observation import build_work_view
from rackproof.scenario.scheduler import list_active_schedulers
from rackproof.scenario.story import Story
from rackproof.scenario.verdicts import assert_becomes
from rackproof.scenario.work import Work

NOT_READY_TAINT_KEY = "node.kubernetes.io/not-ready"


def get_node_of_rank(work: Work, rank: int) -> Node:
    work.require_rank(rank)
    assert_becomes(work, is_started(), accept_current_state=True)
    for pod in build_work_view(work).started:
        if pod.rank == rank and pod.node:
            node: Node = work.story.cast.get(NODE_ENTITY, pod.node.name)
            return node
    raise Mistake(f'No running pod of "{work.name}" has the rank {rank}.')


def list_domain_nodes(story: Story, level: str, name: str) -> list[Node]:
    """List the nodes of the domain `name` at any `level`, including that of a single node."""
    return [story.cast.get(NODE_ENTITY, name)] if level == "node" else list_nodes_in_domain(story, level, name)


def set_node_cordoned(story: Story, node: Node, cordoned: bool) -> None:
    story.requirements.operations.add(ClusterOperation.CORDON)
    _patch_node(story, node, lambda _: {"spec": {"unschedulable": cordoned}})


def set_node_labels(story: Story, node: Node, labels: dict[str, str]) -> None:
    story.requirements.operations.add(ClusterOperation.RELABEL)
    node.labels = node.labels | labels
    _patch_node(story, node, lambda _: {"metadata": {"labels": resolve_labels(story, labels)}})


def add_node_taints(story: Story, node: Node, taints: list[Object]) -> None:
    story.requirements.operations.add(ClusterOperation.TAINT)
    _patch_node(
        story,
        node,
        lambda node_object: {"spec": {"taints": [*_subtract_taints(_get_taints(node_object), taints), *taints]}},
        loses_pods=True,
    )
    journal, evicting_taints = story.stage.journal, [entry for entry in taints if entry["effect"] == "NoExecute"]
    journal.wait_until(
        f'the taint to evict the pods on "{node.name}"',
        lambda: all(
            is_deleting(pod) or has_terminated(pod) or all(tolerates_taint(pod, entry) for entry in evicting_taints)
            for pod in journal.list_objects(POD)
            if pod["spec"].get("nodeName") == node.object_name
        ),
    )


def remove_node_taints(story: Story, node: Node, taints: list[Object]) -> None:
    story.requirements.operations.add(ClusterOperation.TAINT)

    def build_patch(node_object: Object) -> Object:
        if _subtract_taints(taints, _get_taints(node_object)):
            raise Mistake(f'The node "{node.name}" has no such taint.')
        return {"spec": {"taints": _subtract_taints(_get_taints(node_object), taints)}}

    _patch_node(story, node, build_patch)


def set_node_ready(story: Story, node: Node, ready: bool) -> None:
    story.requirements.operations.add(ClusterOperation.SET_READINESS)
    node_object = _begin_node_change(story, node, EventType.NODE_CHANGE if ready else EventType.NODE_NOT_READY)
    journal = story.stage.journal
    journal.wait_for_write(NODE, story.stage.node_provider.set_ready(node_object, ready))
    # The scheduler reads the not-ready taint, not the condition, so placement changes only once the taint does.
    journal.wait_until(
        f'the node controller to see that "{node.name}" is {"ready" if ready else "not ready"}',
        lambda: _is_tainted_not_ready(journal.find_object(NODE, node.object_name) or node_object) is not ready,
    )


def _is_tainted_not_ready(node: Object) -> bool:
    return any(taint["key"] == NOT_READY_TAINT_KEY for taint in _get_taints(node))


def remove_nodes(story: Story, *nodes: Node) -> None:
    story.requirements.operations.add(ClusterOperation.REMOVE)
    for node in nodes:
        require_not_removed(node)
        node.is_removed = True
    judge_of(story).event(EventType.NODE_CHANGE, loses_pods=True)
    stage, journal, node_names = story.stage, story.stage.journal, {node.object_name for node in nodes}
    stage.start_watch(POD)
    node_objects = [node for node in journal.list_objects(NODE) if get_name(node) in node_names]
    stage.node_provider.delete_nodes(node_objects)
    # On a real cluster, pods are deleted a minute after their Node, so a scheduler reacts before any is recreated.
    hostnames, schedulers = (
        {get_labels(node).get(HOSTNAME_LABEL) for node in node_objects},
        list_active_schedulers(story),
    )
    judge_of(story).wait_until(
        lambda: all(hostnames.isdisjoint(scheduler.get_assigned_hostnames()) for scheduler in schedulers)
    )
    journal.wait_for_sync(POD)
    pods = [pod for pod in journal.list_objects(POD) if pod["spec"].get("nodeName") in node_names]
    stage.node_provider.delete_orphaned_pods(pods)
    pod_uids = set(map(get_uid, pods))
    journal.wait_until(
        "the deletion of the lost node and its pods",
        lambda: (
            node_names.isdisjoint(map(get_name, journal.list_objects(NODE)))
            and all(has_terminated(pod) for pod in journal.list_objects(POD) if get_uid(pod) in pod_uids)
        ),
    )


def _patch_node(story: Story, node: Node, build_patch: Callable[[Object], Object], loses_pods: bool = False) -> None:
    node_object = _begin_node_change(story, node, EventType.NODE_CHANGE, loses_pods)
    story.stage.journal.wait_for_write(
        NODE, story.stage.node_provider.patch_node(node_object, build_patch(node_object))
    )


def _begin_node_change(story: Story, node: Node, event_type: EventType, loses_pods: bool = False) -> Object:
    require_not_removed(node)
    judge_of(story).event(event_type, loses_pods=loses_pods)
    return story.stage.api.get(NODE, node.object_name)


def require_not_removed(node: Node) -> None:
    if node.is_removed:
        raise Mistake(f'The node "{node.name}" was lost in an earlier step.')


def _get_taints(node: Object) -> list[Object]:
    return list(node["spec"].get("taints") or ())


def _subtract_taints(taints: list[Object], excluded: list[Object]) -> list[Object]:
    """Return `taints` without `excluded`. A taint is identified by its key and effect."""
    excluded_keys = {(entry["key"], entry["effect"]) for entry in excluded}
    return [entry for entry in taints if (entry["key"], entry["effect"]) not in excluded_keys]
