"""Matchers for pod placement. Each matches only if all pods of the work are running."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from itertools import groupby

from rackproof.formatting import format_count, format_list, format_table
from rackproof.matchers.base import Claim, Layout
from rackproof.matchers.descriptions import describe_work_state
from rackproof.matchers.views import NodeView, WorkView

EMPTY_CELL = "-"


def running(expectation: str, objection: Callable[[WorkView], str | None]) -> Claim[WorkView]:
    """Create a matcher that requires all pods to be running, and only then calls `objection`."""
    return Claim(expectation, lambda work: objection(work) if work.runs else describe_work_state(work))


def runs() -> Claim[WorkView]:
    return running("all its pods running", lambda _: None)


def is_started() -> Claim[WorkView]:
    """The precondition of an action on the pods of the work."""
    return Claim("all its pods running", lambda work: None if work.is_started else describe_work_state(work))


def runs_with_pod_count(count: int) -> Claim[WorkView]:
    """Match work with `count` running pods that, if it is queued, is admitted for exactly that many."""

    def find_mismatch(work: WorkView) -> str | None:
        is_admitted = work.runs or not work.queued or work.partially_admitted_count == count
        if is_admitted and len(work.running) == count and not work.ended:
            return None
        return describe_work_state(work) + (f", with {format_count(len(work.running), 'pod')}" if work.runs else "")

    return Claim(f"exactly {count} of its pods admitted and running", find_mismatch)


def runs_within(domain: str, node_names: Collection[str]) -> Claim[WorkView]:
    """Match work that runs only on `node_names`, the nodes that `domain` describes."""

    def find_mismatch(work: WorkView) -> str | None:
        return None if all(node.name in node_names for node in work.nodes) else describe_work_state(work)

    return running(f"all its pods running in {domain}", find_mismatch)


def avoids_nodes(description: str, is_avoided: Callable[[NodeView], bool]) -> Claim[WorkView]:
    def find_mismatch(work: WorkView) -> str | None:
        used_names = [node.name for node in work.nodes if is_avoided(node)]
        return f'"{work.name}" runs on {format_list(used_names)}' if used_names else None

    return running(f"all its pods running, and none on {description}", find_mismatch)


def runs_with_same_label(key: str) -> Claim[WorkView]:
    def find_mismatch(work: WorkView) -> str | None:
        if unlabeled_nodes := [node.name for node in work.nodes if key not in node.labels]:
            return f'"{work.name}" runs on {format_list(unlabeled_nodes)}, with no label {key}'
        labels = {f"{key}={node.labels[key]}" for node in work.nodes}
        return f'"{work.name}" runs on nodes labeled {format_list(labels)}' if len(labels) > 1 else None

    return running(f"all its pods running on nodes with one value of the label {key}", find_mismatch)


def has_one_pod_per_domain(level: str) -> Claim[WorkView]:
    def find_mismatch(work: WorkView) -> str | None:
        pod_counts = Counter(pod.node.domains.get(level) for pod in work.running if pod.node)
        shared = [
            f"{count} pods in the {level} {_format_domain(path)}" for path, count in pod_counts.items() if count > 1
        ]
        return _find_unlabeled_nodes(work, level) or (f'"{work.name}" has {format_list(shared)}' if shared else None)

    return running(f"all its pods running, each in another {level}", find_mismatch).with_layout(Layout(level=level))


def runs_relative_to(get_other: Callable[[], WorkView], level: str, is_colocated: bool) -> Claim[WorkView]:
    """Match work that runs in one domain with the other work if `is_colocated`, and otherwise shares none with it."""

    def find_mismatch(work: WorkView) -> str | None:
        if not (other := get_other()).runs:
            return describe_work_state(other)
        if unlabeled := _find_unlabeled_nodes(work, level) or _find_unlabeled_nodes(other, level):
            return unlabeled
        paths, other_paths = ({node.domains[level] for node in view.nodes} for view in (work, other))
        if len(paths | other_paths) == 1 if is_colocated else paths.isdisjoint(other_paths):
            return None
        return (
            f'"{other.name}" runs in {format_list(map(_format_domain, other_paths))}, '
            f'and "{work.name}" in {format_list(map(_format_domain, paths))}'
        )

    return running(
        f"both running, in one {level}" if is_colocated else f"both running, with no {level} in common", find_mismatch
    )


def _find_unlabeled_nodes(work: WorkView, level: str) -> str | None:
    names = [node.name for node in work.nodes if level not in node.domains]
    return f'"{work.name}" runs on {format_list(names)}, in no {level}' if names else None


def runs_across(count: int, level: str, is_maximum: bool = False) -> Claim[WorkView]:
    def find_mismatch(work: WorkView) -> str | None:
        if unlabeled := _find_unlabeled_nodes(work, level):
            return unlabeled
        paths = {node.domains[level] for node in work.nodes}
        if len(paths) == count or (is_maximum and len(paths) < count):
            return None
        return f'"{work.name}" runs in {format_count(len(paths), level)}: {format_list(map(_format_domain, paths))}'

    bound = "at most " if is_maximum else ""
    return running(f"all its pods running in {bound}{format_count(count, level)}", find_mismatch).with_layout(
        Layout(level=level)
    )


def runs_on(names: Collection[str]) -> Claim[WorkView]:
    def find_mismatch(work: WorkView) -> str | None:
        return None if {node.name for node in work.nodes} == set(names) else describe_work_state(work)

    return running(f"all its pods running, on exactly {format_list(names)}", find_mismatch).with_layout(
        Layout(nodes=names)
    )


def runs_on_nodes_labeled(labels: Mapping[str, str]) -> Claim[WorkView]:
    def describe_node(node: NodeView) -> str:
        node_labels = (f"{key}={node.labels[key]}" if key in node.labels else f"no {key}" for key in labels)
        return f"{node.name} ({', '.join(node_labels)})"

    def find_mismatch(work: WorkView) -> str | None:
        mismatched_nodes = [node for node in work.nodes if not labels.items() <= node.labels.items()]
        return (
            f'"{work.name}" runs on {format_list(map(describe_node, mismatched_nodes))}' if mismatched_nodes else None
        )

    expected_labels = ", ".join(f"{key}={value}" for key, value in labels.items())
    return running(f"all its pods running on nodes labeled {expected_labels}", find_mismatch).with_layout(
        Layout(node_labels=labels)
    )


def runs_with_ranks(expected: Mapping[int, str]) -> Claim[WorkView]:
    def find_mismatch(work: WorkView) -> str | None:
        actual: dict[int, list[str]] = {}
        for rank, node in _list_ranked_nodes(work):
            actual.setdefault(rank, []).append(node.name)
        mismatched_ranks = {rank for rank in {*expected, *actual} if actual.get(rank) != [expected.get(rank)]}
        if work.runs and not mismatched_ranks:
            return None
        rows = [
            (
                str(rank),
                expected.get(rank, EMPTY_CELL),
                ", ".join(actual.get(rank, EMPTY_CELL)),
                "<- differs" if rank in mismatched_ranks else "",
            )
            for rank in sorted({*expected, *actual})
        ]
        summary = f'the ranks of "{work.name}" run elsewhere' if work.runs else describe_work_state(work)
        return summary + format_table([("rank", "expected", "actual", ""), *rows])

    return Claim("each rank running on the node in the table", find_mismatch).with_layout(Layout(ranks=expected))


def ranks_follow_the_topology(lowest_level: str = "node") -> Claim[WorkView]:
    """Check each level of the loaded Topology that placed the work, or else each level down to `lowest_level`."""

    def find_mismatch(work: WorkView) -> str | None:
        ranked_nodes = _list_ranked_nodes(work)
        if not ranked_nodes:
            return f'the pods of "{work.name}" have no ranks'
        if len({rank for rank, _ in ranked_nodes}) < len(ranked_nodes):
            return f'two pods of "{work.name}" have the same rank'
        levels = _list_ordered_levels(work.nodes, lowest_level)
        for depth, level in enumerate(levels, 1):
            if violation := _find_revisited_domain(ranked_nodes, levels[:depth]):
                rows = [(str(rank), _format_domain(node.domains.get(level)), node.name) for rank, node in ranked_nodes]
                column_count = 2 if level == "node" else 3
                return violation + format_table([row[:column_count] for row in [("rank", level, "node"), *rows]])
        return None

    return running("ranks that never return to a domain they have left", find_mismatch)


def ranks_follow_node_order(level: str, get_sort_keys: Callable[[], Mapping[str, list[str]]]) -> Claim[WorkView]:
    """Match ranks in the node order of `get_sort_keys`, which is called at each evaluation since nodes may join."""

    def find_mismatch(work: WorkView) -> str | None:
        if not (ranked_nodes := _list_ranked_nodes(work)):
            return f'the pods of "{work.name}" have no ranks'
        sort_keys = get_sort_keys()
        previous_by_domain: dict[tuple[str, ...], tuple[int, str]] = {}
        for rank, node in ranked_nodes:
            if level not in node.domains:
                return f"rank {rank} runs on {node.name}, in no {level}"
            previous_rank, previous_node = previous_by_domain.get(node.domains[level], (rank, node.name))
            if sort_keys[node.name] < sort_keys[previous_node]:
                return (
                    f"rank {rank} runs on {node.name}, which comes before {previous_node}, "
                    f"where rank {previous_rank} runs"
                )
            previous_by_domain[node.domains[level]] = rank, node.name
        return None

    return running(f"ranks that take the nodes of each {level} in order", find_mismatch).with_layout(
        Layout(level=level)
    )


def slices_share_domain(size: int, level: str) -> Claim[WorkView]:
    def find_mismatch(work: WorkView) -> str | None:
        ranked_nodes = _list_ranked_nodes(work)
        if not ranked_nodes:
            return f'the pods of "{work.name}" have no ranks'
        for start_index in range(0, len(ranked_nodes), size):
            members = ranked_nodes[start_index : start_index + size]
            paths = {node.domains.get(level) for _, node in members}
            if len(paths) > 1 or None in paths:
                return f"ranks {members[0][0]} to {members[-1][0]} run in {format_list(map(_format_domain, paths))}"
        return None

    return running(f"every {size} ranks running in one {level}", find_mismatch).with_layout(Layout(level=level))


def _list_ordered_levels(nodes: list[NodeView], lowest_level: str) -> list[str]:
    """Return the levels at which ranks are ordered, widest first. Below them, pods are bound in any order."""
    if topology_levels := nodes[0].topology_levels:
        return list(topology_levels)
    depths = {level: len(path) for node in nodes for level, path in node.domains.items() if level != "node"}
    levels = [*sorted(depths, key=depths.__getitem__), "node"]
    return levels[: levels.index(lowest_level) + 1] if lowest_level in levels else levels


def _find_revisited_domain(ranked_nodes: list[tuple[int, NodeView]], levels: list[str]) -> str | None:
    """Find a rank that returns to a domain of the last of `levels`, within the same domains of the others."""
    visited_domains = set()
    for paths, group in groupby(ranked_nodes, key=lambda pair: tuple(map(pair[1].domains.get, levels))):
        if paths in visited_domains:
            return f"rank {next(group)[0]} returns to the {levels[-1]} {_format_domain(paths[-1])}"
        visited_domains.add(paths)
    return None


def _list_ranked_nodes(work: WorkView) -> list[tuple[int, NodeView]]:
    pairs = [(pod.rank, pod.node) for pod in work.running if pod.rank is not None and pod.node]
    return sorted(pairs, key=lambda pair: pair[0])


def _format_domain(path: tuple[str, ...] | None) -> str:
    return "/".join(filter(None, path)) if path else EMPTY_CELL


def has_idle_node_count(count: int) -> Claim[Mapping[str, bool]]:
    """Match a mapping from node name to whether that node is idle."""

    def find_mismatch(is_idle_by_name: Mapping[str, bool]) -> str | None:
        names = [name for name, is_idle in is_idle_by_name.items() if is_idle]
        mismatch = (
            f"{len(names)} of {format_count(len(is_idle_by_name), 'node')} {'is' if len(names) == 1 else 'are'} idle"
        )
        return None if len(names) == count else mismatch + (f": {format_list(names)}" if names else "")

    return Claim(f"exactly {format_count(count, 'idle node')}", find_mismatch)
