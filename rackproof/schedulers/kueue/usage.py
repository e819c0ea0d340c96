"""Assert queue usage from Kueue's status counters. They lag, so they are used only once they match the Workloads."""

from collections import defaultdict
from dataclasses import replace
from decimal import Decimal
from functools import partial

from hamcrest import assert_that
from hamcrest.core.matcher import Matcher

from rackproof.kube.objects import get_condition, get_labels, parse_resource_quantity
from rackproof.kube.resources import Object
from rackproof.scenario.judge import judge_of
from rackproof.scenario.observation import build_work_view
from rackproof.scenario.story import Story
from rackproof.scenario.work import list_submitted_work
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.queues import KueueQueue, get_cluster_queue_name, get_cluster_queue_spec
from rackproof.schedulers.kueue.usage_matchers import ResourceUsage, UsageView
from rackproof.schedulers.kueue.workloads import owns_workload

type UsageTotals = dict[tuple[str, str], Decimal]
"""Quantities keyed by flavor and resource."""


def assert_usage(story: Story, queue: KueueQueue, matcher: Matcher[UsageView]) -> None:
    """Assert `matcher` once the cluster is stable, since usage has intermediate values while quota is reassigned."""
    story.declarations.asserts_usage = True
    get_cluster_queue_spec(story, queue)
    judge, journal = judge_of(story), story.stage.journal
    story.stage.start_watch(kueue.CLUSTER_QUEUE, kueue.WORKLOAD)
    judge.wait_until_stable(stop_condition=lambda: not judge.has_unprocessed_events and not _has_pending_work(story))
    judge.wait_for_timers([work for work in list_submitted_work(story) if not build_work_view(work).ended])

    def get_cluster_queue() -> Object:
        return journal.find_object(kueue.CLUSTER_QUEUE, queue.cluster_queue) or {}

    journal.wait_for_sync(kueue.CLUSTER_QUEUE)
    if not judge.wait_until(
        lambda: _is_status_current(get_cluster_queue(), list_reserving_workloads(story, queue.cluster_queue))
    ):
        raise AssertionError(f'Timed out waiting for the status of "{queue.name}" to match its admitted work.')
    workloads = list_reserving_workloads(story, queue.cluster_queue)
    own_workloads = list(filter(queue.contains, workloads))
    usages = _parse_reported_usage(get_cluster_queue())
    if len(own_workloads) < len(workloads):
        queue.require_unambiguous_name()
        totals = sum_reserved_quota(own_workloads)
        usages = [get_local_share(usage, totals[usage.flavor, usage.resource]) for usage in usages]
    usages = [replace(usage, flavor=story.names.get_display_name(usage.flavor)) for usage in usages]
    work_names = [
        work.name for work in list_submitted_work(story) if any(map(partial(owns_workload, work), own_workloads))
    ]
    view = UsageView(queue.name, usages, work_names, story.profile.gpu, get_cluster_queue_name(story, queue))
    assert_that(view, matcher)


def get_local_share(usage: ResourceUsage, total: Decimal) -> ResourceUsage:
    """Return a LocalQueue's share of a ClusterQueue's `usage`. Kueue does not attribute borrowing to LocalQueues."""
    min_borrowed = max(usage.borrowed - (usage.total - total), Decimal())
    is_determined = min_borrowed == min(usage.borrowed, total)
    return replace(usage, total=total, borrowed=min_borrowed, is_borrowed_known=is_determined)


def _has_pending_work(story: Story) -> bool:
    return any(
        view.queued and not (view.admitted or view.ended) for view in map(build_work_view, list_submitted_work(story))
    )


def list_reserving_workloads(story: Story, cluster_queue: str) -> list[Object]:
    """List the Workloads with quota in the ClusterQueue. Skip concurrent admission parents, which mirror a variant."""
    return [
        workload
        for workload in story.stage.journal.list_objects(kueue.WORKLOAD)
        if kueue.has_quota_reservation(workload)
        and workload["status"].get("admission", {}).get("clusterQueue") == cluster_queue
        and get_labels(workload).get(kueue.qualify_key("concurrent-admission-parent")) != "true"
    ]


def _is_status_current(cluster_queue: Object, workloads: list[Object]) -> bool:
    active = get_condition(cluster_queue, "Active")
    if not active or active.get("observedGeneration") != cluster_queue["metadata"]["generation"]:
        return False
    reserved = sum_reserved_quota(workloads)
    return cluster_queue["status"].get("reservingWorkloads", 0) == len(workloads) and all(
        usage.total == reserved[usage.flavor, usage.resource] for usage in _parse_reported_usage(cluster_queue)
    )


def _parse_reported_usage(cluster_queue: Object) -> list[ResourceUsage]:
    return [
        ResourceUsage(
            flavor["name"],
            entry["name"],
            parse_resource_quantity(entry.get("total", 0)),
            parse_resource_quantity(entry.get("borrowed", 0)),
        )
        for flavor in cluster_queue["status"].get("flavorsReservation", ())
        for entry in flavor["resources"]
    ]


def sum_reserved_quota(workloads: list[Object]) -> UsageTotals:
    totals: UsageTotals = defaultdict(Decimal)
    for workload in workloads:
        requested_counts = {pod_set["name"]: pod_set["count"] for pod_set in workload["spec"]["podSets"]}
        reclaimable_counts = {
            pod_set["name"]: pod_set["count"] for pod_set in workload["status"].get("reclaimablePods", ())
        }
        for entry in kueue.list_assignments(workload):
            admitted_count = entry.get("count", requested_counts[entry["name"]])
            # Finished pods release their quota before the other pods do.
            remaining_count = min(
                admitted_count, requested_counts[entry["name"]] - reclaimable_counts.get(entry["name"], 0)
            )
            for resource, flavor in entry.get("flavors", {}).items():
                totals[flavor, resource] += (
                    parse_resource_quantity(entry["resourceUsage"].get(resource, 0))
                    * remaining_count
                    / (admitted_count or 1)
                )
    return totals
