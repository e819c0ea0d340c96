"""Assert invariants on an allocation snapshot of the whole scenario, built from the journal."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from functools import partial

from hamcrest import assert_that

from rackproof.errors import Mistake
from rackproof.formatting import GPU_PARTITION
from rackproof.kube.devices import DRA_RESOURCES
from rackproof.kube.objects import (
    HOSTNAME_LABEL,
    get_labels,
    get_name,
    get_uid,
    has_terminated,
    is_condition_true,
    parse_resource_quantity,
    tolerates_taint,
)
from rackproof.kube.pod_resources import compute_pod_requests, sum_resources
from rackproof.kube.resources import NODE, POD, Object, Resource
from rackproof.matchers.base import Claim
from rackproof.matchers.views import NodeView, PodState, WorkView
from rackproof.scenario.judge import judge_of
from rackproof.scenario.observation import build_pod_view, build_work_view, list_pods
from rackproof.scenario.story import Story
from rackproof.scenario.topologies import build_node_views
from rackproof.scenario.work import BACKGROUND_WORK, WORK_ENTITY, Role, Work, list_submitted_work
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.allocation_snapshot import (
    AllocationSnapshot,
    NodeAllocation,
    PodSetRequest,
    Quantities,
    QueuedWork,
    QueueQuota,
)
from rackproof.schedulers.kueue.device_usage import DeviceUsage
from rackproof.schedulers.kueue.pending_messages import find_cluster_queue
from rackproof.schedulers.kueue.pod_sets import compute_template_requests, read_pod_set_roles
from rackproof.schedulers.kueue.quotas import get_quota_entries
from rackproof.schedulers.kueue.timers import get_settings
from rackproof.schedulers.kueue.usage import list_reserving_workloads, sum_reserved_quota
from rackproof.schedulers.kueue.workloads import list_workloads

ONE_POD_SLOT = {"pods": Decimal(1)}
BOUND_STATES = (PodState.STARTING, PodState.RUNNING, PodState.NODE_NOT_READY)
LIMIT_RANGE = Resource("v1", "LimitRange", "limitranges")

type WorkObjects = tuple[Work, WorkView, list[Object], list[Object]]
"""Work with its view, its pods and its Workloads."""


def assert_invariant(story: Story, matcher: Claim[AllocationSnapshot], is_eventual: bool = False) -> None:
    """Assert `matcher` once the cluster is stable.

    Set `is_eventual` if it also depends on the pod scheduler, whose retries Kueue's scheduling cycles do not measure.
    """
    works = (*story.cast.get_all(WORK_ENTITY), *story.cast.get_all(BACKGROUND_WORK))
    # Only the cluster shows whether Kueue manages a manifest that has no queue label.
    if not any(work.queue or (work.documents and story.is_planning) for work in works):
        raise Mistake("No work has been sent to a queue yet, so this could not fail.")
    judge, stage = judge_of(story), story.stage
    resources = [
        resource
        for resource in (kueue.FLAVOR, kueue.CLUSTER_QUEUE, kueue.COHORT, kueue.TOPOLOGY, LIMIT_RANGE)
        if stage.owns_cluster or resource in stage.created_resources
    ]
    stage.start_watch(*resources)
    resources += filter(stage.journal.resources.__contains__, DRA_RESOURCES)

    def wait_for_match() -> bool:
        return not is_eventual or judge.wait_until(lambda: matcher.matches(_build_allocation_snapshot(story)))

    for work in list_submitted_work(story):
        judge.wait_for_effects(work)
    judge.wait_for_sync()
    if wait_for_match():
        judge.wait_until_stable()
        wait_for_match()
    for resource in resources:
        stage.journal.wait_for_sync(resource)
    assert_that(_build_allocation_snapshot(story), matcher)


def _build_allocation_snapshot(story: Story) -> AllocationSnapshot:
    journal = story.stage.journal
    device_usage = DeviceUsage(story)
    nodes = list(map(device_usage.convert_node, journal.list_objects(NODE)))
    node_views = build_node_views(story, nodes)
    node_name_by_hostname = {get_labels(node).get(HOSTNAME_LABEL): get_name(node) for node in nodes}
    allocations: dict[str, dict[str, Quantities]] = defaultdict(dict)
    queued_work = []
    for work, view, stored_pods, stored_workloads in _list_work_objects(story, node_views):
        pods = list(map(device_usage.convert_pod, stored_pods))
        workloads = list(map(device_usage.convert_workload, stored_workloads))
        for node_name, quantities in _sum_allocations(pods, workloads, node_name_by_hostname).items():
            allocations[node_name][work.name] = quantities
        if workloads:
            queued_work.append(_build_queued_work(work, view, workloads, nodes))
        elif work.documents and not work.queue:
            # Nothing enforces the topology annotations of these pods, but they still state its requirements.
            pod_sets = [{"name": work.get_pod_role(pod).lower(), "count": 1, "template": pod} for pod in pods]
            roles = read_pod_set_roles(work, list({pod_set["name"]: pod_set for pod_set in pod_sets}.values()))
            queued_work.append(QueuedWork(view, "", list(_list_pod_set_requests(work, roles))))
    node_allocations = [
        NodeAllocation(
            node_views[get_name(node)],
            sum_resources([node["status"]["allocatable"]]),
            sum_resources(allocations[get_name(node)].values()),
            set(allocations[get_name(node)]),
        )
        for node in nodes
    ]
    cohorts = journal.list_objects(kueue.COHORT)
    return AllocationSnapshot(
        node_allocations,
        [quota for queue in journal.list_objects(kueue.CLUSTER_QUEUE) for quota in _list_quotas(story, queue)],
        queued_work,
        story.profile.gpu,
        [quota for cohort in cohorts for quota in _list_quotas(story, cohort, is_cohort=True)],
        {get_name(cohort): parent for cohort in cohorts if (parent := cohort.get("spec", {}).get("parentName"))},
    )


def _list_work_objects(story: Story, node_views: dict[str, NodeView]) -> Iterator[WorkObjects]:
    for work in list_submitted_work(story):
        yield work, build_work_view(work), list_pods(work), list_workloads(work)
    # A snapshot can hold thousands of jobs, so theirs are found by uid rather than by a search for each.
    journal = story.stage.journal
    pods_by_uid, workloads_by_uid = (
        {get_uid(api_object): api_object for api_object in journal.list_objects(resource)}
        for resource in (POD, kueue.WORKLOAD)
    )
    for work in story.cast.get_all(BACKGROUND_WORK):
        pods, workloads = (
            [index[uid] for uid in map(get_uid, work.objects) if uid in index]
            for index in (pods_by_uid, workloads_by_uid)
        )
        view = WorkView(
            work.name,
            {role.name: role.pod_count for role in work.roles},
            [build_pod_view(work, pod, node_views) for pod in pods],
            admitted=any(map(kueue.is_admitted, workloads)),
            deleted=work.deleted,
            pending_checks=[check for workload in workloads for check in kueue.list_pending_checks(workload)],
        )
        yield work, view, pods, workloads


def _sum_allocations(
    pods: list[Object], workloads: list[Object], node_name_by_hostname: dict[str | None, str]
) -> dict[str, Quantities]:
    """Return, for each node, the larger of one job's topology assignments to it and the requests of its pods on it."""
    assigned: dict[str, list[Quantities]] = defaultdict(list)
    assigned_pod_sets = set()
    for workload in filter(kueue.has_quota_reservation, workloads):
        pod_sets = {pod_set["name"]: pod_set for pod_set in workload["spec"]["podSets"]}
        for assignment in kueue.list_assignments(workload):
            levels, domains = kueue.get_assigned_domains(assignment)
            if levels[-1:] == [HOSTNAME_LABEL]:
                assigned_pod_sets.add(assignment["name"])
                requests = {**compute_template_requests(pod_sets[assignment["name"]]), **ONE_POD_SLOT}
                for domain in domains.elements():
                    assigned[node_name_by_hostname.get(domain[-1], "")].append(requests)
    bound: dict[str, list[Quantities]] = defaultdict(list)
    for pod in pods:
        if (node_name := pod["spec"].get("nodeName")) and not has_terminated(pod):
            bound[node_name].append(requests := {**compute_pod_requests(pod), **ONE_POD_SLOT})
            if get_labels(pod).get(kueue.qualify_key("podset")) not in (None, *assigned_pod_sets):
                assigned[node_name].append(requests)
    totals = {name: (sum_resources(assigned[name]), sum_resources(bound[name])) for name in {*assigned, *bound}}
    return {
        name: {resource: max(total.get(resource, Decimal()) for total in pair) for resource in pair[0] | pair[1]}
        for name, pair in totals.items()
    }


def _list_quotas(story: Story, owner: Object, is_cohort: bool = False) -> Iterator[QueueQuota]:
    """List the quotas of `owner`, a ClusterQueue or a Cohort."""
    spec, name, get_display_name = owner.get("spec", {}), get_name(owner), story.names.get_display_name
    reserved = sum_reserved_quota([] if is_cohort else list_reserving_workloads(story, name))
    entries = get_quota_entries(spec)
    # Work keeps its reservation when its flavor or resource is removed from the queue.
    for flavor, resource in {**entries, **reserved}:
        entry = entries.get((flavor, resource), {"nominalQuota": 0})
        yield QueueQuota(
            name if is_cohort else get_display_name(name),
            (get_display_name(flavor), resource),
            parse_resource_quantity(entry["nominalQuota"]),
            reserved.get((flavor, resource), Decimal()),
            spec.get("cohortName"),
            *(
                parse_resource_quantity(entry[key]) if key in entry else None
                for key in ("borrowingLimit", "lendingLimit")
            ),
        )


def _build_queued_work(work: Work, view: WorkView, workloads: list[Object], nodes: list[Object]) -> QueuedWork:
    story, journal = work.story, work.story.stage.journal
    roles = work.roles if work.has_identity_labels else read_pod_set_roles(work, workloads[0]["spec"]["podSets"])
    requests = list(_list_pod_set_requests(work, roles))
    are_roles_known = len({role.name for role in roles}) == len(roles) or not any(
        request.required_level or request.slices for request in requests
    )
    if view.has_quota_reservation or not (queue := find_cluster_queue(story, workloads[0])):
        has_job = work.kind.has_job_object
        # The objects of a snapshot's work are its pods and its Workload.
        has_lost_pod = not has_job and sum(pod.state in BOUND_STATES for pod in view.pods) < len(work.objects) - 1
        return QueuedWork(view, "", requests, {}, are_roles_known, has_job, is_recovery_unknown=has_lost_pod)
    flavor_names = {flavor for flavor, _ in get_quota_entries(queue["spec"])}
    eligible_nodes = {}
    for flavor in journal.list_objects(kueue.FLAVOR):
        spec = flavor.get("spec", {})
        keys = kueue.parse_level_keys(journal.find_object(kueue.TOPOLOGY, spec.get("topologyName", "")) or {})
        if get_name(flavor) in flavor_names and _is_simple_request(work, roles, keys):
            eligible_nodes[story.names.get_display_name(get_name(flavor))] = {
                story.names.get_display_name(get_name(node))
                for node in filter(partial(_is_node_eligible, spec, keys, roles[0]), nodes)
            }
    queue_name, constraint = story.names.get_display_name(get_name(queue)), _find_unread_constraint(work, workloads[0])
    return QueuedWork(view, queue_name, requests, eligible_nodes, are_roles_known, unread_constraint=constraint)


def _find_unread_constraint(work: Work, workload: Object) -> str:
    story, namespace = work.story, workload["metadata"]["namespace"]
    if get_settings(story).get("resources", {}).keys() - {"deviceClassMappings"}:
        return "the resources section of Kueue's configuration"
    if any(entry["metadata"]["namespace"] == namespace for entry in story.stage.journal.list_objects(LIMIT_RANGE)):
        return "a LimitRange"
    if "resourceClaims" in workload["spec"]["podSets"][0]["template"]["spec"]:
        return "its choice of devices"
    pod_spec = {} if work.has_identity_labels else workload["spec"]["podSets"][0]["template"]["spec"]
    return next((f"its {key}" for key in ("affinity", "runtimeClassName") if key in pod_spec), "")


def _list_pod_set_requests(work: Work, all_roles: list[Role]) -> Iterator[PodSetRequest]:
    group_count, grouped_roles = work.admission_group_count, [role for role in all_roles if role.is_grouped]
    for roles in filter(None, [*([role] for role in all_roles), grouped_roles]):
        role, pod_count = roles[-1], sum(role.pod_count for role in roles)
        required_level = role.placement.level if role.placement and role.placement.mode == "required" else None
        slices = tuple((layer.size, layer.level) for layer in role.slices if len(roles) == 1)
        if required_level and group_count > 1:
            # Kueue places each Workload independently, so each acts as a slice.
            slices += ((pod_count // group_count, required_level),) if pod_count > group_count else ()
            required_level = None
        # No quota or node has a number of partitions, so they are left to `_find_unread_constraint`.
        requests = sum_resources([{name: value for name, value in role.requests.items() if name != GPU_PARTITION}])
        yield PodSetRequest(tuple(role.name for role in roles), pod_count, requests, required_level, slices)


def _is_simple_request(work: Work, roles: list[Role], topology_keys: tuple[str, ...]) -> bool:
    """Return whether `work` has one role with requests, and only constraints that the Topology can express."""
    story, role = work.story, roles[0]
    level_by_key = {key: level for level, key in story.levels.items()}
    levels = [level_by_key.get(key, key) for key in topology_keys]
    requested_levels = [
        constraint.level for constraint in (role.placement, *role.slices) if constraint and constraint.level
    ]
    return (
        len(roles) == work.admission_group_count == 1
        and bool(role.requests)
        and (bool(levels) or not role.placement)
        and set(requested_levels) <= set(levels)
        and requested_levels == sorted(requested_levels, key=levels.index)
        and len(role.slices) <= 1
        and all(role.pod_count % layer.size == 0 for layer in role.slices)
    )


def _is_node_eligible(flavor: Object, topology_keys: tuple[str, ...], role: Role, node: Object) -> bool:
    labels, pod = get_labels(node), {"spec": {"tolerations": [*role.tolerations, *flavor.get("tolerations", ())]}}
    taints = [*node["spec"].get("taints", ()), *flavor.get("nodeTaints", ())]
    return (
        is_condition_true(node, "Ready")
        and not node["spec"].get("unschedulable")
        and all(key in labels for key in topology_keys)
        and all(selector.items() <= labels.items() for selector in (flavor.get("nodeLabels", {}), role.selector))
        and any(selector.items() <= labels.items() for selector in role.affinity or [{}])
        and all(tolerates_taint(pod, taint) for taint in taints if taint["effect"] != "PreferNoSchedule")
    )
