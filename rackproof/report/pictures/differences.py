"""Builds the placement that a failed assertion expected, and marks where the actual placement differs."""

from dataclasses import replace

from rackproof.matchers.base import Layout
from rackproof.report.pictures.journal_snapshot import RUNNING, PodIdentity
from rackproof.report.pictures.placement_snapshot import NodeSnapshot, PlacementSnapshot, PodSnapshot

EXPECTED_STATE, ALLOWED_STATE = "expected", "may run here"


def compare_placement(
    actual: PlacementSnapshot, work_name: str, layout: Layout
) -> tuple[PlacementSnapshot | None, PlacementSnapshot]:
    """Return the expected and actual snapshots, with the differences marked.

    The expected snapshot is None if `layout` specifies no nodes.
    """
    if layout.ranks:
        pairs = [_compare_by_rank(node, work_name, layout) for node in actual.nodes]
    elif layout.nodes or layout.node_labels:
        pairs = [_compare_by_node(node, work_name, layout) for node in actual.nodes]
    else:
        return None, _mark_used_domains(actual, work_name, layout.level)
    return PlacementSnapshot([pair[0] for pair in pairs], show_usage=False), replace(
        actual, nodes=[pair[1] for pair in pairs]
    )


def _compare_by_rank(node: NodeSnapshot, work_name: str, layout: Layout) -> tuple[NodeSnapshot, NodeSnapshot]:
    expected_ranks = sorted(rank for rank, node_name in layout.ranks.items() if node_name == node.name)
    actual_ranks = {pod.identity.rank for pod in _list_running_pods(node, work_name)}
    expected_pods = [
        PodSnapshot(PodIdentity(work_name, rank=rank), EXPECTED_STATE, is_mismatch=rank not in actual_ranks)
        for rank in expected_ranks
    ]
    unexpected_pods = [
        pod
        for pod in _list_running_pods(node, work_name)
        if pod.identity.rank is not None and pod.identity.rank not in expected_ranks
    ]
    actual_pods = [replace(pod, is_mismatch=pod in unexpected_pods) for pod in node.pods]
    return _replace_work_pods(node, work_name, expected_pods), replace(node, pods=tuple(actual_pods))


def _compare_by_node(node: NodeSnapshot, work_name: str, layout: Layout) -> tuple[NodeSnapshot, NodeSnapshot]:
    is_used = bool(_list_running_pods(node, work_name))
    if layout.nodes:
        is_expected, state = node.name in layout.nodes, EXPECTED_STATE
        is_mismatch = is_expected != is_used
    else:
        is_expected, state = layout.node_labels.items() <= node.labels.items(), ALLOWED_STATE
        is_mismatch = is_used and not is_expected
    marked_node = replace(node, is_mismatch=is_mismatch)
    return _replace_work_pods(
        marked_node, work_name, [PodSnapshot(PodIdentity(work_name), state)] if is_expected else []
    ), marked_node


def _mark_used_domains(actual: PlacementSnapshot, work_name: str, level: str | None) -> PlacementSnapshot:
    """Mark each domain at `level` in which `work_name` has a running pod."""
    used_nodes = [node for node in actual.nodes if _list_running_pods(node, work_name)]
    if level == "node":
        return replace(
            actual,
            nodes=[replace(node, is_mismatch=bool(_list_running_pods(node, work_name))) for node in actual.nodes],
        )
    paths = {
        node.path[: depth + 1] for node in used_nodes for depth, (name, _) in enumerate(node.path) if name == level
    }
    return replace(actual, marked_domains=frozenset(paths))


def _list_running_pods(node: NodeSnapshot, work_name: str) -> list[PodSnapshot]:
    return [pod for pod in node.pods if pod.identity.work_name == work_name and pod.state == RUNNING]


def _replace_work_pods(node: NodeSnapshot, work_name: str, pods: list[PodSnapshot]) -> NodeSnapshot:
    """Return `node` with the pods of `work_name` replaced by `pods`."""
    return replace(node, pods=(*(pod for pod in node.pods if pod.identity.work_name != work_name), *pods))
