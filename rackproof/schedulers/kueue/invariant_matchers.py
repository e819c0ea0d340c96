"""Matchers for invariants that apply to every scenario, regardless of its nodes and work."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from decimal import Decimal

from rackproof.errors import Unsupported
from rackproof.formatting import format_list, format_resource_amount
from rackproof.matchers import placement
from rackproof.matchers.base import Claim
from rackproof.matchers.descriptions import describe_work_state
from rackproof.matchers.views import WorkView
from rackproof.scenario.pod_evictions import build_unknown_recovery_error
from rackproof.schedulers.kueue.allocation_snapshot import (
    AllocationSnapshot,
    NodeAllocation,
    PodSetRequest,
    QueuedWork,
    QueueQuota,
)


def no_node_is_overcommitted() -> Claim[AllocationSnapshot]:
    def list_violations(snapshot: AllocationSnapshot) -> Iterator[str]:
        for allocation in snapshot.node_allocations:
            for resource, allocated in allocation.allocated.items():
                if allocated > (allocatable := allocation.allocatable.get(resource, Decimal())):
                    work_names = format_list(f'"{name}"' for name in allocation.work_names)
                    yield (
                        f'the node "{allocation.node.name}" has '
                        f"{format_resource_amount(resource, allocatable, snapshot.gpu)}, "
                        f"and is allocated {format_resource_amount(resource, allocated, snapshot.gpu)}, by "
                        f"{work_names}"
                    )

    return _create_invariant("no node allocated more than it has", list_violations)


def no_queue_is_over_its_quota() -> Claim[AllocationSnapshot]:
    def list_violations(snapshot: AllocationSnapshot) -> Iterator[str]:
        for quota in snapshot.quotas:
            if quota.used > quota.nominal and _exceeds_quota(quota, snapshot):
                flavor, resource = quota.flavor_resource
                borrowing_detail = ", and that is more than it may borrow" if quota.cohort else ""
                yield (
                    f'"{quota.queue}" uses {format_resource_amount(resource, quota.used, snapshot.gpu)} of the '
                    f'flavor "{flavor}", '
                    f"with a quota of {format_resource_amount(resource, quota.nominal, snapshot.gpu)}{borrowing_detail}"
                )

    return _create_invariant("no queue using more than it has or may borrow", list_violations)


def admitted_work_runs_all_pods() -> Claim[AllocationSnapshot]:
    def list_violations(snapshot: AllocationSnapshot) -> Iterator[str]:
        for queued_work in snapshot.queued_work:
            work = queued_work.work
            if queued_work.is_recovery_unknown and work.admitted:
                raise build_unknown_recovery_error(work.name)
            admitted_count = work.partially_admitted_count
            if len(work.running) < admitted_count if admitted_count else work.admitted and not work.runs:
                yield describe_work_state(work)

    return _create_invariant("all the pods of all admitted work running", list_violations)


def required_topology_is_satisfied() -> Claim[AllocationSnapshot]:
    def list_violations(snapshot: AllocationSnapshot) -> Iterator[str]:
        for queued_work in snapshot.queued_work:
            if not queued_work.are_roles_known and queued_work.work.running:
                raise Unsupported(
                    f'"{queued_work.work.name}" has several pod sets with a required topology, and its pods do not '
                    "show to which of them they belong."
                )
            for request in queued_work.requests:
                role_view = _select_roles(queued_work.work, request)
                if request.slices and role_view.running:
                    _require_known_ranks(queued_work)
                matchers = [placement.runs_across(1, request.required_level)] if request.required_level else []
                # If pods are missing, the slice membership of the other pods is unknown.
                matchers += [
                    placement.slices_share_domain(size, level) for size, level in request.slices if role_view.runs
                ]
                yield from _list_mismatches(role_view, matchers)

    return _create_invariant(
        "all running work, and each of its slices, within one domain that it requires", list_violations
    )


def ranks_follow_the_topology(lowest_level: str) -> Claim[AllocationSnapshot]:
    def list_violations(snapshot: AllocationSnapshot) -> Iterator[str]:
        for queued_work in snapshot.queued_work:
            # It takes three pods to return to a domain.
            if len(queued_work.work.running) > 2:
                _require_known_ranks(queued_work)
            if any(pod.rank is not None for pod in queued_work.work.running):
                yield from _list_mismatches(queued_work.work, [placement.ranks_follow_the_topology(lowest_level)])

    return _create_invariant("no work whose ranks return to a domain they have left", list_violations)


def no_admissible_work_is_pending() -> Claim[AllocationSnapshot]:
    def list_violations(snapshot: AllocationSnapshot) -> Iterator[str]:
        for queued_work in snapshot.queued_work:
            if queued_work.work.admitted or queued_work.work.ended:
                continue
            for flavor, names in queued_work.eligible_nodes.items():
                allocations = [allocation for allocation in snapshot.node_allocations if allocation.node.name in names]
                if _has_quota(snapshot, queued_work, flavor) and (
                    free_nodes := _find_fitting_nodes(queued_work.requests[0], allocations)
                ):
                    if queued_work.unread_constraint:
                        raise Unsupported(
                            f'"{queued_work.work.name}" is pending, and fits unless {queued_work.unread_constraint} '
                            "prevents it. This step does not evaluate that."
                        )
                    yield (
                        f'there is quota of "{flavor}" and room on {format_list(free_nodes)}, '
                        f"yet {describe_work_state(queued_work.work)}"
                    )

    return _create_invariant("no work waiting for which there is both quota and room", list_violations)


def _create_invariant(
    expectation: str, list_violations: Callable[[AllocationSnapshot], Iterable[str]]
) -> Claim[AllocationSnapshot]:
    return Claim(expectation, lambda snapshot: next(iter(list_violations(snapshot)), None))


def _require_known_ranks(queued_work: QueuedWork) -> None:
    if not queued_work.are_ranks_known:
        raise Unsupported(f'A snapshot does not record the ranks of the pods of "{queued_work.work.name}".')


def _select_roles(work: WorkView, request: PodSetRequest) -> WorkView:
    pod_counts = {role: work.pod_counts[role] for role in request.roles}
    return replace(work, pod_counts=pod_counts, pods=[pod for pod in work.pods if pod.role in pod_counts])


def _list_mismatches(work: WorkView, matchers: list[Claim[WorkView]]) -> Iterator[str]:
    """Yield the mismatches of `matchers` against the running pods of `work`, even if other pods are missing."""
    running_work = replace(work, pod_counts=Counter(pod.role for pod in work.running))
    if running_work.runs:
        for matcher in matchers:
            if mismatch := matcher.find_mismatch(running_work):
                yield mismatch if mismatch.startswith(f'"{work.name}"') else f'in "{work.name}", {mismatch}'


def _exceeds_quota(quota: QueueQuota, snapshot: AllocationSnapshot) -> bool:
    """Return whether the queue of `quota`, or any cohort above it, uses more than it has and may borrow."""
    queues = [
        quota,
        *(
            other
            for other in snapshot.quotas
            if other.flavor_resource == quota.flavor_resource and other.queue != quota.queue
        ),
    ]
    cohorts = {other.queue: other for other in snapshot.cohort_quotas if other.flavor_resource == quota.flavor_resource}

    def sum_subtree(cohort: str) -> QueueQuota:
        """A member lends its quota up to its lending limit, and uses shared quota only after the rest of its own."""
        own = cohorts.get(cohort) or QueueQuota(cohort, quota.flavor_resource, Decimal(), Decimal())
        nominal, used = own.nominal, Decimal()
        children = [sum_subtree(child) for child, parent in snapshot.cohort_parents.items() if parent == cohort]
        for member in (*children, *(queue for queue in queues if queue.cohort == cohort)):
            lendable = member.nominal if member.lending_limit is None else min(member.nominal, member.lending_limit)
            nominal += lendable
            used += max(member.used - (member.nominal - lendable), Decimal())
        return replace(own, nominal=nominal, used=used, cohort=snapshot.cohort_parents.get(cohort))

    ancestors: list[str] = []
    cohort = quota.cohort
    while cohort and cohort not in ancestors:
        ancestors.append(cohort)
        cohort = snapshot.cohort_parents.get(cohort)
    # Kueue lends nothing in a cycle of cohorts.
    path = [replace(quota, cohort=None)] if cohort else [quota, *map(sum_subtree, ancestors)]
    return any(
        member.used > member.nominal + limit
        for member in path
        if (limit := member.borrowing_limit if member.cohort else 0) is not None
    )


def _has_quota(snapshot: AllocationSnapshot, queued_work: QueuedWork, flavor: str) -> bool:
    """Return whether `queued_work` fits in its queue's nominal quota, without borrowing or reclaiming."""
    [request] = queued_work.requests
    queue_quotas = {quota.flavor_resource: quota for quota in snapshot.quotas if quota.queue == queued_work.queue}
    pod_slot = {"pods": Decimal(1)} if (flavor, "pods") in queue_quotas else {}
    for resource, value in {**request.pod_requests, **pod_slot}.items():
        if (before := queue_quotas.get((flavor, resource))) is None:
            return False
        after = replace(before, used=before.used + request.count * value)
        if after.used > after.nominal or _exceeds_quota(after, snapshot):
            return False
    return True


def _find_fitting_nodes(request: PodSetRequest, allocations: list[NodeAllocation]) -> list[str]:
    """Return the nodes with free capacity in the first domain that fits all of `request`."""
    [(size, slice_level)] = request.slices or [(1, "node")]
    domains: dict[object, list[NodeAllocation]] = {}
    for allocation in allocations:
        domains.setdefault(request.required_level and allocation.node.domains[request.required_level], []).append(
            allocation
        )
    for members in domains.values():
        pods_per_domain: Counter[object] = Counter()
        for allocation in members:
            pods_per_domain[allocation.node.domains[slice_level]] += _count_fitting_pods(request, allocation)
        if sum(count // size * size for count in pods_per_domain.values()) >= request.count:
            return [allocation.node.name for allocation in members if _count_fitting_pods(request, allocation)]
    return []


def _count_fitting_pods(request: PodSetRequest, allocation: NodeAllocation) -> int:
    allocated, pod_requests = allocation.allocated, {**request.pod_requests, "pods": Decimal(1)}
    pod_counts = (
        int((allocation.allocatable.get(resource, 0) - allocated.get(resource, 0)) // value)
        for resource, value in pod_requests.items()
        if value
    )
    return max(0, min(pod_counts))
