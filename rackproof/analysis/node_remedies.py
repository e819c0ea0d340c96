"""Propose the smallest change of one type that gives a job's pods room. Each extends an earlier `Change`."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from rackproof.analysis.changes import Change, build_schedulable_node
from rackproof.analysis.job_fit import JobFit
from rackproof.analysis.nodes import ExclusionCause, format_taint, group_by_domain, list_untolerated_taints
from rackproof.formatting import get_natural_sort_key
from rackproof.kube.objects import HOSTNAME_LABEL
from rackproof.kube.resources import Object

type Remedy = Callable[[JobFit, Change, int], Change | None]
"""Takes the number of pods that must fit in one domain. Returns None if no change of its type can do that."""

MAX_ADDED_NODES = 256


def widen_level(fit: JobFit, change: Change, _: int) -> Change | None:
    if not fit.level_keys:
        return None
    return replace(change, level_key=fit.level_keys[-2] if len(fit.level_keys) > 1 else "")


def tolerate_taint(fit: JobFit, change: Change, _: int) -> Change | None:
    """Choose the taints of the nodes that have the most room. A taint that Kubernetes sets is a node's fault."""
    slot_counts: dict[tuple[str, ...], int] = defaultdict(int)
    taints_by_text: dict[str, Object] = {}
    for name, node in fit.nodes.items():
        taints = list_untolerated_taints(node, fit.pod_spec, fit.flavor_spec)
        is_tainted = (fit.find_exclusion(node) or (None,))[0] is ExclusionCause.TAINT
        if is_tainted and not any(taint["key"].startswith("node.kubernetes.io/") for taint in taints):
            taints_by_text |= {format_taint(taint): taint for taint in taints}
            slot_counts[tuple(map(format_taint, taints))] += fit.count_slots([name])
    if not any(slot_counts.values()):
        return None
    taints = [taints_by_text[text] for text in max(slot_counts, key=slot_counts.__getitem__)]
    return replace(change, tolerated_taints=(*change.tolerated_taints, *taints))


def restore_nodes(fit: JobFit, change: Change, pod_count: int) -> Change | None:
    nodes = [node for node in fit.nodes.values() if fit.is_eligible(build_schedulable_node(node))]
    selections = []
    for domain in group_by_domain(nodes, fit.level_keys):
        candidates = sorted((name for name in domain if not fit.is_eligible(fit.nodes[name])), key=get_natural_sort_key)
        slot_count, selection = fit.count_slots(set(domain) - set(candidates)), []
        for name in sorted(candidates, key=lambda name: -fit.count_slots([name])):
            if slot_count < pod_count:
                selection.append(name)
                slot_count += fit.count_slots([name])
        if selection and slot_count >= pod_count:
            selections.append(selection)
    return replace(change, restored_nodes=(*change.restored_nodes, *min(selections, key=len))) if selections else None


def add_nodes(fit: JobFit, change: Change, pod_count: int) -> Change | None:
    selections = []
    for domain in fit.domains:
        originals = sorted(fit.lab.cluster.nodes.keys() & domain, key=get_natural_sort_key)
        model = max(originals, key=lambda name: fit.empty.count_slots(name, fit.requests))
        if (slots_per_node := fit.empty.count_slots(model, fit.requests)) and HOSTNAME_LABEL not in fit.level_keys:
            selections.append((math.ceil((pod_count - fit.count_slots(domain)) / slots_per_node), model))
    count, model = min(selections, key=lambda entry: (entry[0], get_natural_sort_key(entry[1])), default=(0, ""))
    return (
        replace(change, copied_nodes=(*change.copied_nodes, *[model] * count)) if 0 < count <= MAX_ADDED_NODES else None
    )
