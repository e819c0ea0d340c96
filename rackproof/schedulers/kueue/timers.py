"""List the timers that are running in Kueue."""

import time
from collections.abc import Iterator
from datetime import datetime

import durationpy
from packaging.version import Version

from rackproof.kube.objects import get_condition, get_name, is_condition_true
from rackproof.kube.resources import Object
from rackproof.scenario.observation import build_work_view
from rackproof.scenario.status import Timer, TimerEffect
from rackproof.scenario.story import Story
from rackproof.scenario.work import Work
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.workloads import list_owned_workloads

DEFAULT_PODS_READY_TIMEOUT = "30m"
PREEMPTION_GATE_SECONDS = 300
PODS_READY_TIMEOUT, RECOVERY_TIMEOUT = "waitForPodsReady.timeout", "waitForPodsReady.recoveryTimeout"
MAX_EXECUTION_TIME = "maximumExecutionTimeSeconds"


def uses_node_replacement_timer(story: Story) -> bool:
    """Return whether Kueue replaces a node that is not ready only after a grace period."""
    gates = get_settings(story).get("featureGates", {})
    return bool(gates.get("TASReplaceNodeDueToNotReadyOverFixedTime", _is_before(story, "0.19")))


def list_snapshot_timers(story: Story) -> Iterator[Timer]:
    for workload in filter(kueue.is_admitted, story.stage.journal.list_objects(kueue.WORKLOAD)):
        # Only a snapshot's Workloads have no owner.
        if not workload["metadata"].get("ownerReferences"):
            name = f"{workload['metadata']['namespace']}/{get_name(workload)}"
            yield from _list_admission_timers(story, name, workload, not get_condition(workload, "PodsReady"))


def list_work_timers(work: Work) -> Iterator[Timer]:
    is_running = build_work_view(work).runs
    for workload in list_owned_workloads(work):
        if is_condition_true(workload, "Finished") or not workload["spec"].get("active", True):
            continue
        if kueue.is_admitted(workload):
            yield from _list_admission_timers(work.story, work.name, workload, is_running)
        elif requeue_time := workload.get("status", {}).get("requeueState", {}).get("requeueAt"):
            is_pods_ready = (get_condition(workload, "Evicted") or {}).get("reason") == "PodsReadyTimeout"
            setting = "waitForPodsReady.requeuingStrategy" if is_pods_ready else "retryStrategy of an admission check"
            yield Timer(work.name, setting, TimerEffect.REQUEUE, -_get_age_seconds(requeue_time))
        elif is_condition_true(workload, "BlockedOnPreemptionGates"):
            yield Timer(work.name, "concurrentAdmissionPolicy", TimerEffect.REQUEUE, PREEMPTION_GATE_SECONDS)


def _list_admission_timers(story: Story, work_name: str, workload: Object, is_running: bool) -> Iterator[Timer]:
    admitted, pods_ready = get_condition(workload, "Admitted") or {}, get_condition(workload, "PodsReady")
    admitted_seconds = _get_age_seconds(admitted["lastTransitionTime"])
    if limit := workload["spec"].get(MAX_EXECUTION_TIME):
        yield Timer(
            work_name, MAX_EXECUTION_TIME, TimerEffect.EVICTION, limit - admitted_seconds, is_execution_limit=True
        )
    # Kueue writes PodsReady only while waitForPodsReady is on, and possibly after the admission.
    is_waiting = pods_ready["status"] == "False" if pods_ready else _is_waiting_for_pods_enabled(story)
    if not is_waiting or is_running:
        return
    settings = get_settings(story).get("waitForPodsReady", {})
    timeout = _parse_seconds(settings.get("timeout")) or _parse_seconds(DEFAULT_PODS_READY_TIMEOUT)
    if not pods_ready or pods_ready["reason"] != "WaitForRecovery":
        yield Timer(work_name, PODS_READY_TIMEOUT, TimerEffect.EVICTION, timeout - admitted_seconds)
        return
    default_timeout = 0 if _is_before(story, "0.19") else timeout
    if timeout := _parse_seconds(settings["recoveryTimeout"]) if "recoveryTimeout" in settings else default_timeout:
        elapsed_seconds = _get_age_seconds(pods_ready["lastTransitionTime"])
        yield Timer(work_name, RECOVERY_TIMEOUT, TimerEffect.EVICTION, timeout - elapsed_seconds)


def _is_waiting_for_pods_enabled(story: Story) -> bool:
    settings = get_settings(story)
    is_configured = "waitForPodsReady" in settings
    # The lab sets this gate unless the scenario loads files.
    if settings.get("featureGates", {}).get("DisableWaitForPodsReady", not story.stage.owns_cluster):
        return is_configured and _is_before(story, "0.19")
    return is_configured or not _is_before(story, "0.19")


def _is_before(story: Story, release: str) -> bool:
    running_release = story.stage.connection.versions.get("kueue", "")
    return running_release[:1].isdigit() and Version(running_release) < Version(release)


def _parse_seconds(duration: str | None) -> float:
    return durationpy.from_str(duration or "0").total_seconds()


def _get_age_seconds(timestamp: str) -> float:
    return time.time() - datetime.fromisoformat(timestamp).timestamp()


def get_settings(story: Story) -> Object:
    settings: Object = story.plan.requirements.settings.get("kueue", {})
    return settings
