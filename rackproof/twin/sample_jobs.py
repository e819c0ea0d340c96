"""Submit one sample job, record its outcome, and delete it."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from decimal import Decimal

from rackproof.files.documents import Document, format_path
from rackproof.kube.objects import get_name, get_uid, parse_resource_quantity
from rackproof.kube.resources import Resource
from rackproof.scenario import work_events
from rackproof.scenario.judge import judge_of
from rackproof.scenario.observation import build_work_view
from rackproof.scenario.scheduler import get_work_scheduler
from rackproof.scenario.story import Story
from rackproof.scenario.work import Work
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.workloads import list_workloads
from rackproof.twin import manifests
from rackproof.twin.base import ObjectRejectedError
from rackproof.twin.job_placement import add_placement
from rackproof.twin.outcomes import Outcome, build_outcome
from rackproof.twin.running_work import WorkReplayer

type SampleJob = list[Document]

RESOURCE_QUOTA = Resource("v1", "ResourceQuota", "resourcequotas")


def build_job_titles(jobs: Sequence[SampleJob]) -> list[str]:
    """Return a distinct title for each job. Equal names get their namespace, then their line, then a number."""
    names = [manifests.get_work_name(job) for job in jobs]
    name_counts = Counter(names)
    names = [
        f"{job[0].namespace}/{name}" if name_counts[name] > 1 else name for job, name in zip(jobs, names, strict=True)
    ]
    file_counts = Counter((name, job[0].file) for job, name in zip(jobs, names, strict=True))
    titles, title_counts = [], Counter[str]()
    for job, name in zip(jobs, names, strict=True):
        title = (
            f"{name} ({job[0].format_location() if file_counts[name, job[0].file] > 1 else format_path(job[0].file)})"
        )
        title_counts[title] += 1
        titles.append(f"{title}, number {title_counts[title]}" if title_counts[title] > 1 else title)
    return titles


def run_sample_job(story: Story, job: SampleJob, with_placement: bool = False) -> tuple[Outcome, bool]:
    """Return the job's outcome, and whether the cluster is back in its earlier state, so that it can be reused."""
    synchronizer, replayer = judge_of(story), story.get_singleton(WorkReplayer)
    earlier_evictions, earlier_quota_usage = replayer.get_eviction_messages(), _get_resource_quota_usage(story)
    work = manifests.register_work(story, job)
    try:
        manifests.submit_work(work)
    except ObjectRejectedError as rejection:
        story.cast.remove("work", work.name)
        # The suffix of a generated name differs on each attempt.
        message = re.sub(rf'("{re.escape(job[0].name)})[a-z0-9]{{5}}"', r'\1"', str(rejection))
        return Outcome("is refused", message, cause=message), not work.objects
    synchronizer.wait_until_stable(stop_condition=lambda: _has_final_outcome(work) and _is_queue_usage_current(story))
    if replayer.get_eviction_messages().keys() - earlier_evictions.keys():
        # If one Workload has replaced another, a stale ClusterQueue status has the right Workload count too.
        synchronizer.wait_until_stable()
    victims = list(replayer.get_eviction_messages().keys() - earlier_evictions.keys())
    outcome = build_outcome(build_work_view(work), victims, _get_borrowed_quota(work))
    if with_placement:
        outcome = add_placement(outcome, work)
    # Kueue notices that a pod outside any quota has left its node only after a 10 s delay.
    if victims or not work.queue:
        return outcome, False
    work_events.delete_work(work)
    journal = story.stage.journal
    journal.wait_until(f'the Workloads of "{work.name}" to be deleted', lambda: not list_workloads(work))
    story.cast.remove("work", work.name)
    return outcome, journal.try_wait_until(
        lambda: _is_queue_usage_current(story) and _get_resource_quota_usage(story) == earlier_quota_usage
    )


def _has_final_outcome(work: Work) -> bool:
    view = build_work_view(work)
    is_inadmissible = view.refusal and get_work_scheduler(work).is_status_final(work)
    return bool(view.runs or is_inadmissible) and not judge_of(work.story).find_pending_operation()


def _is_queue_usage_current(story: Story) -> bool:
    """Return whether the status of each ClusterQueue counts exactly the Workloads that hold its quota."""
    journal = story.stage.journal
    workload_counts = Counter(
        workload["status"]["admission"]["clusterQueue"]
        for workload in journal.list_objects(kueue.WORKLOAD)
        if kueue.has_quota_reservation(workload)
    )
    return all(
        queue.get("status", {}).get("reservingWorkloads", 0) == workload_counts[get_name(queue)]
        for queue in journal.list_objects(kueue.CLUSTER_QUEUE)
    )


def _get_resource_quota_usage(story: Story) -> dict[str, dict[str, str]]:
    return {
        get_uid(quota): quota["status"].get("used", {}) for quota in story.stage.journal.list_objects(RESOURCE_QUOTA)
    }


def _get_borrowed_quota(work: Work) -> dict[str, Decimal]:
    """Return, by resource, the part of the job's usage that its ClusterQueue reports as borrowed."""
    usage: dict[tuple[str, str, str], Decimal] = defaultdict(Decimal)
    for workload in filter(kueue.has_quota_reservation, list_workloads(work)):
        queue_name = workload["status"]["admission"]["clusterQueue"]
        for assignment in kueue.list_assignments(workload):
            for resource_name, flavor_name in assignment.get("flavors", {}).items():
                usage[queue_name, flavor_name, resource_name] += parse_resource_quantity(
                    assignment["resourceUsage"][resource_name]
                )
    borrowed_quota: dict[str, Decimal] = defaultdict(Decimal)
    for queue in work.story.stage.journal.list_objects(kueue.CLUSTER_QUEUE):
        for flavor in queue.get("status", {}).get("flavorsReservation", ()):
            for resource in flavor["resources"]:
                job_usage = usage[get_name(queue), flavor["name"], resource["name"]]
                if amount := min(job_usage, parse_resource_quantity(resource.get("borrowed", 0))):
                    borrowed_quota[resource["name"]] += amount
    return borrowed_quota
