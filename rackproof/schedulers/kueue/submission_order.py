"""Make Kueue order Workloads as the scenario submitted them."""

import time

from rackproof.kube.objects import get_uid, is_condition_true
from rackproof.kube.resources import Object
from rackproof.scenario.story import Story
from rackproof.scenario.work import list_submitted_work
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.workloads import list_workloads

TIMESTAMP_RESOLUTION_SECONDS = 1.0


def wait_for_distinct_timestamp(story: Story) -> None:
    """Sleep until 1 s has passed since the last creation or admission of a competing Workload.

    Kueue orders admissions and preemptions by timestamps with 1 s resolution, and breaks ties at random.
    """
    may_evict = may_preempt(story)
    competing_uids = {
        get_uid(workload)
        for work in list_submitted_work(story)
        for workload in list_workloads(work)
        if not is_condition_true(workload, "Finished") and (may_evict or not kueue.has_quota_reservation(workload))
    }
    if not competing_uids:
        return
    first_seen_times: dict[tuple[str, bool], float] = {}
    for change in story.stage.journal.list_changes(kueue.WORKLOAD):
        if (uid := get_uid(change.object)) in competing_uids:
            first_seen_times.setdefault((uid, kueue.has_quota_reservation(change.object)), change.observed_at)
    # No watch event signals elapsed time, so a sleep is required.
    time.sleep(max(0, max(first_seen_times.values()) + TIMESTAMP_RESOLUTION_SECONDS - time.monotonic()))


def may_preempt(story: Story) -> bool:
    """Return whether any ClusterQueue has a preemption policy, now or after a later step."""
    specs = [queue["spec"] for queue in story.stage.journal.list_objects(kueue.CLUSTER_QUEUE)]
    return story.plan.declarations.has_preemption_policy or any(map(has_preemption_policy, specs))


def has_preemption_policy(spec: Object) -> bool:
    policies = spec.get("preemption", {})
    return any(policies.get(key, "Never") != "Never" for key in ("withinClusterQueue", "reclaimWithinCohort"))
