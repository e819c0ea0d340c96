"""Describe why a job waits, and what a change consists of."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from rackproof.analysis.attempts import Attempt
from rackproof.analysis.changes import Change
from rackproof.analysis.explanation_results import ConfirmedFix, NodeGroup
from rackproof.analysis.fix_search import Fix, parse_shortages
from rackproof.analysis.job_fit import JobFit, list_job_flavors
from rackproof.analysis.jobs import PendingJob
from rackproof.analysis.nodes import ExclusionCause, format_taint
from rackproof.analysis.trial_lab import RESERVED_MESSAGE, TrialLab
from rackproof.formatting import (
    format_count,
    format_list,
    format_quantity,
    format_resource_amount,
    get_natural_sort_key,
)
from rackproof.kube.objects import get_labels
from rackproof.matchers.views import PendingReason
from rackproof.schedulers.kueue.reasons import parse_pending_reason
from rackproof.twin.flavor_nodes import matches_node_labels

CAUSE_ORDER = list(ExclusionCause)


def describe_cause(lab: TrialLab, job: PendingJob, attempt: Attempt) -> str:
    """Return the clause that follows "waits because"."""
    message = attempt.kueue_message
    if not message:
        return attempt.blocking_reason or _describe_unscheduled_pods(lab, job, attempt)
    if RESERVED_MESSAGE in message:
        return "the first job of a StrictFIFO queue in its cohort reserves the quota"
    reason = parse_pending_reason(message)
    if reason is PendingReason.NO_CAPACITY:
        return f"{reason}: {_describe_room(lab, job, list_job_flavors(lab, job))}"
    shortages = [
        f"{format_resource_amount(resource, amount, lab.story.profile.gpu, may_round=True)} in {flavor}"
        for (flavor, resource), amount in parse_shortages(message).items()
    ]
    if shortages and reason in (PendingReason.QUOTA_IN_USE, PendingReason.QUOTA_TOO_SMALL):
        return f'{reason}: "{job.find_cluster_queue(lab.cluster)}" lacks {format_list(shortages)}'
    return str(reason or "Kueue does not admit it")


def list_excluded_nodes(lab: TrialLab, job: PendingJob) -> list[NodeGroup]:
    """Group the nodes that can take a pod of the largest pod set in no flavor, by the last check that each fails."""
    fits = [JobFit(lab, job, flavor) for flavor in list_job_flavors(lab, job)]
    groups = defaultdict(list)
    for name, node in fits[0].nodes.items():
        exclusions = [exclusion for fit in fits if (exclusion := fit.find_exclusion(node))]
        if len(exclusions) == len(fits):
            groups[max(exclusions, key=lambda exclusion: CAUSE_ORDER.index(exclusion[0]))].append(name)
    return [
        NodeGroup(cause, description, sorted(groups[cause, description], key=get_natural_sort_key))
        for cause, description in sorted(groups, key=lambda exclusion: (CAUSE_ORDER.index(exclusion[0]), exclusion[1]))
    ]


def describe_fix(lab: TrialLab, fix: Fix) -> ConfirmedFix:
    parts = list(_describe_change(lab, fix.change))
    description = ", and ".join(clause for _, clause, _ in parts)
    return ConfirmedFix(
        f"{description[:1].upper()}{description[1:]}.",
        {key: value for key, _, value in parts},
        [job.name for job in fix.earlier_jobs],
        sorted({job.name for job in fix.victims}),
    )


def _describe_unscheduled_pods(lab: TrialLab, job: PendingJob, attempt: Attempt) -> str:
    """Kueue has admitted the job, so only the nodes of the assigned flavors count."""
    flavors, queue = list_job_flavors(lab, job), job.find_cluster_queue(lab.cluster)
    assigned = [flavor for flavor in flavors if flavor and flavor in attempt.flavors]
    location = f" in {format_list(assigned)}" if assigned and len(flavors) > 1 else ""
    cause = f"its pods find no node{location}: {_describe_room(lab, job, assigned or flavors)}"
    checks = {check for flavor in assigned for check in lab.cluster.list_admission_checks(queue or "", flavor)}
    return f"{cause}. The admission check {format_list(checks)} adds no node in the lab" if checks else cause


def _describe_room(lab: TrialLab, job: PendingJob, flavors: Sequence[str | None]) -> str:
    fit = max((JobFit(lab, job, flavor) for flavor in flavors), key=JobFit.count_best_slots)
    amounts = (format_resource_amount(*item, lab.story.profile.gpu, may_round=True) for item in fit.requests.items())
    demand = f"it needs {format_count(fit.pod_count, 'pod')} of {' and '.join(amounts) or 'no resources'}"
    if (slot_count := fit.count_best_slots()) >= fit.pod_count:
        return f"{demand}, under further constraints that the free nodes do not meet"
    if not fit.level_keys:
        return f"{demand}, and the nodes have room for {slot_count or 'none'}"
    level = lab.cluster.get_level_name(fit.level_keys[-1])
    return f"{demand} in one {level}, and the best {level} has room for {slot_count or 'none'}"


def _describe_change(lab: TrialLab, change: Change) -> Iterator[tuple[str, str, object]]:
    """Yield the key, the clause and the data of each part of `change`."""
    cluster, gpu = lab.cluster, lab.story.profile.gpu
    if change.reopens_queue:
        yield "reopened_queue", f'remove the stopPolicy of "{change.queue}"', change.queue
    if change.withdrawn_jobs:
        names = [job.name for job in change.withdrawn_jobs]
        yield "withdrawn_jobs", f"withdraw the pending {format_list(names)}", names
    if change.quota_increments:
        clauses, entries = [], []
        for (flavor, resource), increment in change.quota_increments.items():
            quota = format_quantity(
                resource, cluster.quota_tree.get_nominal_quota(change.queue or "", (flavor, resource)) + increment
            )
            clauses.append(f"by {format_resource_amount(resource, increment, gpu)} in {flavor}, to {quota}")
            entries.append({"queue": change.queue, "flavor": flavor, "resource": resource, "nominal_quota": quota})
        yield "quotas", f'raise the quota of "{change.queue}" {", and ".join(clauses)}', entries
    if change.ended_jobs:
        names = sorted({job.name for job in change.ended_jobs}, key=get_natural_sort_key)
        yield "ended_jobs", f"wait for {format_list(names)} to end", names
    if change.level_key is not None:
        clause = f"require one {cluster.get_level_name(change.level_key)} ({change.level_key}) instead"
        yield (
            "required_level",
            clause if change.level_key else "make its required level a preferred one",
            change.level_key or None,
        )
    if change.tolerated_taints:
        taints = list(map(format_taint, change.tolerated_taints))
        yield "tolerations", f"tolerate {format_list(taints)}", taints
    if change.restored_nodes:
        yield "restored_nodes", f"return {format_list(change.restored_nodes)} to service", list(change.restored_nodes)
    if change.copied_nodes:
        counts = Counter(change.copied_nodes)
        clauses = [
            f"{format_count(count, 'node')} like {name}{_describe_domain(lab, name)}" for name, count in counts.items()
        ]
        yield "added_nodes", f"add {' and '.join(clauses)}", dict(counts)


def _describe_domain(lab: TrialLab, node_name: str) -> str:
    node, cluster = lab.cluster.nodes[node_name], lab.cluster
    flavors, labels = (
        [name for name, spec in cluster.flavors.items() if matches_node_labels(spec, node)],
        get_labels(node),
    )
    level_keys = [key for flavor in flavors for key in cluster.get_level_keys(flavor)[-2:-1] if key in labels]
    return f' to the {lab.cluster.get_level_name(level_keys[0])} "{labels[level_keys[0]]}"' if level_keys else ""
