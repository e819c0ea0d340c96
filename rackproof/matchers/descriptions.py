"""Describe the state of work for failure messages."""

from collections import Counter

from rackproof.formatting import format_count, format_list
from rackproof.matchers.views import PodState, WorkView


def describe_work_state(work: WorkView) -> str:
    return (
        f"{_describe_status(work).removesuffix('.')}. {work.diagnostic}" if work.diagnostic else _describe_status(work)
    )


def _describe_status(work: WorkView) -> str:
    name = f'"{work.name}"'
    if work.rejection:
        return f"{name} was rejected: {work.rejection}"
    if work.deleted:
        return f"{name} has been deleted"
    if work.finished:
        return f"{name} has failed: {work.failure}" if work.failure else f"{name} has finished"
    if work.runs:
        return f"{name} runs on {format_list(node.name for node in work.nodes)}"
    if work.admitted and work.partially_admitted_count:
        return f"{name} is admitted for {_describe_admitted_fraction(work)}, and {_describe_pods(work)}"
    if work.admitted or not work.queued:
        return f"{name} is admitted, and {_describe_pods(work)}" if work.admitted else f"{name} {_describe_pods(work)}"
    if work.pending_checks:
        checks = format_list({f'"{check}"' for check in work.pending_checks})
        return f"{name} holds quota, and waits for the check {checks}"
    pod_summary = f", and {_describe_pods(work)}" if work.running else ""
    if work.partially_admitted_count:
        name, pod_summary = (
            f"{name} is admitted for {_describe_admitted_fraction(work)}, and the rest",
            f". It {_describe_pods(work)}",
        )
    if not work.refusal:
        return f"{name} is not admitted, and {work.scheduler} has given no current reason{pod_summary}"
    reason = work.pending_reason
    return f"{name} waits{f' because {reason}' if reason else ''}{pod_summary}. {work.scheduler} says: {work.refusal}"


def _describe_admitted_fraction(work: WorkView) -> str:
    return f"only {work.partially_admitted_count} of its {format_count(sum(work.pod_counts.values()), 'pod')}"


def _describe_pods(work: WorkView) -> str:
    other_pods = [pod for pod in work.pods if pod.state is not PodState.RUNNING]
    text = f"has {len(work.running)} of its {format_count(sum(work.pod_counts.values()), 'pod')} running"
    if other_pods:
        text += (
            f" ({', '.join(f'{count} {state}' for state, count in Counter(pod.state for pod in other_pods).items())})"
        )
    return text + next((f". The cluster says: {pod.message}" for pod in other_pods if pod.message), "")
