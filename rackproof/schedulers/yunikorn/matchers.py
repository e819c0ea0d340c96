"""Matchers for YuniKorn's decisions and reported usage."""

from dataclasses import dataclass
from decimal import Decimal

from rackproof.formatting import ResourceRequests, format_count, format_requests
from rackproof.matchers.base import Claim
from rackproof.matchers.descriptions import describe_work_state
from rackproof.matchers.direct_pods import SchedulingView, describe_scheduling_state
from rackproof.matchers.views import PodState, WorkView


@dataclass(frozen=True)
class PlaceholderCounts:
    expected: int = 0
    replaced: int = 0
    timed_out: int = 0
    remaining: int = 0
    """The number of placeholder pods that still exist."""


@dataclass(frozen=True)
class ApplicationView(SchedulingView):
    placeholders: PlaceholderCounts = PlaceholderCounts()
    ever_bound_count: int = 0
    """The number of pods that have ever been bound to a node."""
    early_bound_count: int = 0
    """The number of pods that were bound before all placeholders were."""
    preempted: bool = False


@dataclass(frozen=True)
class ReportedUsage:
    scope: str
    quantities: ResourceRequests | None
    """None if YuniKorn reports no usage for `scope`."""


def is_scheduled() -> Claim[ApplicationView]:
    return Claim("all its pods running", lambda view: None if view.work.runs else describe_scheduling_state(view))


def replaced_its_placeholders() -> Claim[ApplicationView]:
    def find_mismatch(view: ApplicationView) -> str | None:
        placeholders, running_count = view.placeholders, len(view.work.running)
        if view.early_bound_count:
            return (
                f'{format_count(view.early_bound_count, "pod")} of "{view.work.name}" had a node before every '
                "placeholder did"
            )
        return (
            None
            if view.work.runs and (placeholders.replaced, placeholders.remaining) == (running_count, 0)
            else _describe_gang_state(view)
        )

    return Claim("each of its pods running in the place of a placeholder", find_mismatch)


def timed_out_and_failed() -> Claim[ApplicationView]:
    def find_mismatch(view: ApplicationView) -> str | None:
        all_failed = sum(pod.state is PodState.FAILED for pod in view.work.pods) == sum(view.work.pod_counts.values())
        return None if _has_timed_out(view) and all_failed and not view.ever_bound_count else _describe_gang_state(view)

    return Claim("a time-out, with every pod failed and none ever started", find_mismatch)


def timed_out_and_runs(count: int) -> Claim[ApplicationView]:
    def find_mismatch(view: ApplicationView) -> str | None:
        return None if _has_timed_out(view) and len(view.work.running) == count else _describe_gang_state(view)

    return Claim(f"a time-out, and then {format_count(count, 'pod')} running", find_mismatch)


def is_preempted() -> Claim[ApplicationView]:
    def find_mismatch(view: ApplicationView) -> str | None:
        if not view.preempted:
            return f"YuniKorn has preempted none of its pods: {describe_scheduling_state(view)}"
        return f"YuniKorn has chosen it, yet {describe_work_state(view.work)}" if view.work.runs else None

    return Claim("a preemption", find_mismatch)


def was_never_preempted() -> Claim[ApplicationView]:
    def find_mismatch(view: ApplicationView) -> str | None:
        if view.preempted:
            return f'YuniKorn has preempted "{view.work.name}"'
        return None if view.work.runs or view.work.ended else describe_scheduling_state(view)

    return Claim("no preemption", find_mismatch)


def has_stable_state(has_converged: bool) -> Claim[WorkView]:
    return Claim(
        "YuniKorn to count each pod that runs, and to find each other pod unschedulable",
        lambda work: None if has_converged else f"timed out: {describe_work_state(work)}",
    )


def has_reported_usage(expected: ResourceRequests) -> Claim[ReportedUsage]:
    def find_mismatch(usage: ReportedUsage) -> str | None:
        if usage.quantities is None:
            return f"YuniKorn reports no usage {usage.scope}"
        actual = {resource: usage.quantities.get(resource, Decimal()) for resource in expected}
        return None if actual == expected else f"YuniKorn counts {format_requests(actual)} {usage.scope}"

    return Claim(f"a count of {format_requests(expected)}", find_mismatch)


def _has_timed_out(view: ApplicationView) -> bool:
    return view.placeholders.timed_out > 0 and not view.placeholders.remaining


def _describe_gang_state(view: ApplicationView) -> str:
    placeholders = view.placeholders
    return (
        f"{describe_scheduling_state(view)}. Of its {format_count(placeholders.expected, 'placeholder')}, "
        f"{placeholders.replaced} were replaced, "
        f"{placeholders.timed_out} timed out and {placeholders.remaining} are left"
    )
