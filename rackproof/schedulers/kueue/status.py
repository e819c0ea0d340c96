"""Translate Workloads and ClusterQueues into the scheduler-neutral status types."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal

from rackproof.kube.journal import Change
from rackproof.kube.objects import (
    get_condition,
    get_name,
    get_resource_version,
    get_uid,
    is_condition_true,
    parse_resource_quantity,
)
from rackproof.kube.resources import Object
from rackproof.matchers.views import Eviction
from rackproof.scenario.controller import PROBE_RESOURCE
from rackproof.scenario.status import AdmissionPhase, QuotaUsage, SchedulingStatus, Transition
from rackproof.scenario.story import Story
from rackproof.scenario.work import Work, list_submitted_work
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.equivalence import find_pending_message
from rackproof.schedulers.kueue.quotas import UNLIMITED_QUOTAS, get_quota_entries
from rackproof.schedulers.kueue.reasons import parse_pending_reason
from rackproof.schedulers.kueue.usage import sum_reserved_quota
from rackproof.schedulers.kueue.variants import get_parent_uid
from rackproof.schedulers.kueue.workloads import get_pod_set_role, list_workloads, owns_workload


def build_status(work: Work) -> SchedulingStatus:
    workloads = list_workloads(work)
    admitted, is_complete = list(filter(kueue.is_admitted, workloads)), len(workloads) >= work.admission_group_count
    is_admitted = is_complete and len(admitted) == len(workloads)
    pending_message = next(filter(None, (find_pending_message(work, workload) for workload in workloads)), "")
    admitted_count = sum(map(kueue.count_admitted_pods, admitted))
    is_whole = is_admitted and admitted_count == sum(map(kueue.count_pods, admitted))
    return SchedulingStatus(
        is_admitted=is_admitted,
        partially_admitted_count=0 if is_whole else admitted_count,
        is_finished=is_complete and all(is_condition_true(workload, "Finished") for workload in workloads),
        failure=next(filter(None, map(kueue.get_failure, workloads)), ""),
        pending_message=pending_message,
        pending_reason=parse_pending_reason(pending_message),
        flavors=[assignment for workload in workloads for assignment in _list_flavor_assignments(work, workload)],
        pending_checks=[check for workload in workloads for check in kueue.list_pending_checks(workload)],
    )


def list_evictions(work: Work) -> list[Eviction]:
    """List the evictions by Kueue. Deactivating a variant of concurrent admission does not evict the work."""
    evictions, evicted_uids = [], set()
    for change in work.story.stage.journal.list_changes(kueue.WORKLOAD):
        if owns_workload(work, workload := change.object) and not get_parent_uid(workload):
            if not (evicted := kueue.get_eviction(workload)):
                evicted_uids.discard(get_uid(workload))
            elif get_uid(workload) not in evicted_uids:
                evicted_uids.add(get_uid(workload))
                message = work.story.names.replace_object_names(evicted["message"])
                evictions.append(Eviction(evicted["reason"], message, change.observed_at, kueue.NAME))
    return evictions


def list_transitions(story: Story) -> Iterator[Transition]:
    work_names: dict[str, str | None] = {}
    states: dict[str, tuple[AdmissionPhase, str | None]] = {}
    for change in story.stage.journal.list_changes(kueue.WORKLOAD):
        if change.uid not in work_names:
            work_names[change.uid] = _find_work_name(story, change.object)
        if (work_name := work_names[change.uid]) and (state := _get_phase(change)) != states.get(change.uid):
            states[change.uid] = state
            yield Transition(work_name, change.uid, *state, change.observed_at, get_resource_version(change.object))


def list_quota_usage(story: Story) -> Iterator[QuotaUsage]:
    """Sum the usage from the Workloads, since the status of a ClusterQueue lags."""
    journal = story.stage.journal
    usage: dict[tuple[str, str, str], dict[str, Decimal]] = defaultdict(lambda: defaultdict(Decimal))
    for workload in filter(kueue.has_quota_reservation, journal.list_objects(kueue.WORKLOAD)):
        work_name = _find_work_name(story, workload) or story.names.replace_object_names(get_name(workload))
        for (flavor, resource), quantity in sum_reserved_quota([workload]).items():
            usage[workload["status"]["admission"]["clusterQueue"], flavor, resource][work_name] += quantity
    for queue in journal.list_objects(kueue.CLUSTER_QUEUE):
        for (flavor, resource), entry in get_quota_entries(queue["spec"]).items():
            quota, key = parse_resource_quantity(entry["nominalQuota"]), (get_name(queue), flavor, resource)
            is_unlimited = resource in UNLIMITED_QUOTAS and quota >= parse_resource_quantity(UNLIMITED_QUOTAS[resource])
            if not is_unlimited and resource != PROBE_RESOURCE:
                yield QuotaUsage(*key, quota, dict(usage[key]))


def _find_work_name(story: Story, workload: Object) -> str | None:
    return next((work.name for work in list_submitted_work(story) if owns_workload(work, workload)), None)


def _get_phase(change: Change) -> tuple[AdmissionPhase, str | None]:
    if is_condition_true(workload := change.object, "Finished"):
        return AdmissionPhase.FINISHED, None
    if change.event_type == "DELETED":
        return AdmissionPhase.DELETED, None
    if not kueue.has_quota_reservation(workload):
        return AdmissionPhase.PENDING, parse_pending_reason(kueue.get_pending_message(workload))
    if (evicted := get_condition(workload, "Evicted")) and evicted["status"] == "True":
        return AdmissionPhase.EVICTING, evicted["reason"]
    return AdmissionPhase.ADMITTED if kueue.is_admitted(workload) else AdmissionPhase.AWAITING_CHECK, None


def _list_flavor_assignments(work: Work, workload: Object) -> list[tuple[str, dict[str, str]]]:
    roles = {pod_set["name"]: get_pod_set_role(work, pod_set) for pod_set in workload["spec"]["podSets"]}
    return [(roles[entry["name"]], entry.get("flavors", {})) for entry in kueue.list_assignments(workload)]
