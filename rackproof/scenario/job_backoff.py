"""Estimate how long the Job controller delays the replacement of failed pods."""

import time
from collections import defaultdict

from rackproof.kube.objects import get_annotations, has_terminated, is_deleting
from rackproof.kube.resources import POD, Object
from rackproof.scenario.observation import build_work_view, list_pods
from rackproof.scenario.work import Work

INITIAL_BACKOFF_SECONDS, MAX_BACKOFF_SECONDS = 10, 600
TRACKING_FINALIZER = "batch.kubernetes.io/job-tracking"
INDEX_FAILURE_COUNT = "batch.kubernetes.io/job-index-failure-count"
COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"


def compute_backoff_seconds(failure_count: int) -> float:
    """Return the delay after `failure_count` consecutive failures. It doubles with each."""
    return float(min(INITIAL_BACKOFF_SECONDS * 2 ** (failure_count - 1), MAX_BACKOFF_SECONDS)) if failure_count else 0


def get_remaining_backoff_seconds(work: Work) -> float:
    """Return an upper bound on the wait for the missing pods of `work`, or 0 if no Job is backing off."""
    view = build_work_view(work)
    active_count = sum(not (has_terminated(pod) or is_deleting(pod)) for pod in list_pods(work))
    expected_count = view.partially_admitted_count or work.pod_count
    if view.ended or (view.queued and not view.admitted) or active_count >= expected_count:
        return 0
    failure_times: dict[tuple[str, str | None], dict[str, float]] = defaultdict(dict)
    for change in work.story.stage.journal.list_changes(POD):
        if _is_counted_failure(pod := change.object) and work.owns_pod(pod):
            # With backoffLimitPerIndex, each index has its own backoff.
            annotations = get_annotations(pod)
            index = annotations.get(COMPLETION_INDEX) if INDEX_FAILURE_COUNT in annotations else None
            job_uid = pod["metadata"]["ownerReferences"][0]["uid"]
            failure_times[job_uid, index].setdefault(change.uid, change.observed_at)
    deadlines = [max(times.values()) + compute_backoff_seconds(len(times)) for times in failure_times.values()]
    return max(0, max(deadlines, default=0) - time.monotonic())


def _is_counted_failure(pod: Object) -> bool:
    """The Job controller removes its finalizer before it deletes a pod itself, and counts no such pod."""
    phase, metadata = pod["status"].get("phase"), pod["metadata"]
    has_failed = phase == "Failed" or (is_deleting(pod) and phase != "Succeeded")
    return has_failed and TRACKING_FINALIZER in metadata.get("finalizers", ()) and "ownerReferences" in metadata
