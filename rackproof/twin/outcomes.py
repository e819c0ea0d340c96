"""The result of `rackproof diff`, as text and as Markdown."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal

from rackproof import markdown
from rackproof.files.contents import PathContents
from rackproof.formatting import format_count, format_quantity
from rackproof.matchers.descriptions import describe_work_state
from rackproof.matchers.views import WorkView

# With these pending reasons, Kueue has not compared the job with any quota.
UNREACHABLE_QUEUE_REASONS = ("its namespace may not use the queue", "its queue does not exist", "its queue is closed")


@dataclass(frozen=True)
class Outcome:
    """Two outcomes differ if their `summary` or `cause` differs."""

    summary: str
    detail: str = field(default="", compare=False)
    cause: str = ""
    """The deterministic part of `detail`, if `summary` gives no reason."""
    is_running: bool = field(default=False, compare=False)
    reached_queue: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class JobResult:
    title: str
    old: Outcome
    new: Outcome


@dataclass(frozen=True)
class Comparison:
    jobs: list[JobResult] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    unloaded_changes: list[str] = field(default_factory=list)
    closed_queues: list[str] = field(default_factory=list)
    reopened_queues: list[str] = field(default_factory=list)
    already_closed_queues: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    kept_counts: Mapping[str, int] = field(default_factory=dict)
    """The number of objects of each kind that NEW lacks and that are not removed."""
    uncompared: list[str] = field(default_factory=list)
    """NEW's objects of a kind that is not loaded, if OLD is a snapshot."""
    rejections: list[str] = field(default_factory=list)
    """The API server's rejections of the change itself."""
    evicted: list[str] = field(default_factory=list)
    """The work that applying the change evicted."""
    started: list[str] = field(default_factory=list)
    """The pending work that applying the change admitted."""
    states: tuple[PathContents, PathContents] | None = None
    """The configuration of each side's lab."""
    capacity_summary: str = ""
    """A sentence, if the queues' capacities or their preemptions differ."""

    @property
    def changed_jobs(self) -> list[JobResult]:
        return [job for job in self.jobs if job.old != job.new]

    @property
    def differences(self) -> dict[str, list[str]]:
        """Every difference other than a job's outcome, by section title."""
        return {
            "The change sets:": self.changes,
            "The change closes:": self.closed_queues,
            "The change reopens:": self.reopened_queues,
            "The change removes:": self.removed,
            "The cluster refuses part of the change:": self.rejections,
            "The change evicts running work:": self.evicted,
            "The change admits pending work:": self.started,
            "These differ too, and the effect is not tested:": self.unloaded_changes,
        }

    @property
    def differs(self) -> bool:
        return bool(self.changed_jobs or self.capacity_summary) or any(self.differences.values())

    @property
    def is_inconclusive(self) -> bool:
        """There are sample jobs, and none has reached its queue on either side."""
        return bool(self.jobs) and not any(job.old.reached_queue or job.new.reached_queue for job in self.jobs)

    @property
    def error(self) -> str | None:
        """The reason that the comparison has no valid result, if any."""
        if self.is_inconclusive:
            return (
                "The sample jobs test no queue. Check their namespaces and kueue.x-k8s.io/queue-name labels, "
                "or name other jobs with --jobs."
            )
        return None

    @property
    def unscheduled_jobs(self) -> list[str]:
        return [
            f"{job.title} {_describe_outcome(job.new)}"
            for job in self.jobs
            if job.old == job.new and not (job.new.is_running and job.new.reached_queue)
        ]

    @property
    def notes(self) -> dict[str, list[str]]:
        """The findings that are no difference, by section title."""
        return {
            "Closed on both sides:": self.already_closed_queues,
            "Not running in a queue on either side:": self.unscheduled_jobs,
            "Not in NEW, and assumed to stay:": [f"{kind}: {count}" for kind, count in self.kept_counts.items()],
            "Not compared, since a snapshot holds no such kind:": self.uncompared,
        }

    @property
    def summary(self) -> list[str]:
        sentences = ["The configuration differs."] if any(self.differences.values()) else []
        if self.capacity_summary:
            sentences.append(self.capacity_summary)
        if self.is_inconclusive:
            return [*sentences, "No job reaches its queue on either side."]
        sentences = sentences or ["The configuration is the same."]
        if not self.jobs:
            return [*sentences, "No job was tried: name some with --jobs."]
        changed_count, job_count = len(self.changed_jobs), len(self.jobs)
        return [*sentences, f"The outcome changes for {changed_count or 'none'} of {format_count(job_count, 'job')}."]

    def redact_rejections(self, redact_text: Callable[[str], str]) -> Comparison:
        return replace(self, rejections=list(map(redact_text, self.rejections)))


def build_outcome(work: WorkView, victims: list[str], borrowed_quota: Mapping[str, Decimal] | None = None) -> Outcome:
    """Return the outcome of `work`. It omits nodes, since the scheduler breaks ties randomly."""
    flavors = ", ".join(
        sorted({flavor for _, flavors_by_resource in work.flavors for flavor in flavors_by_resource.values()})
    )
    admission = f" on {flavors}" if flavors else ""
    if borrowed_quota:
        admission += f", borrowing {format_amounts(borrowed_quota)}"
    if victims:
        admission += f", evicting {', '.join(sorted(victims))}"
    detail, cause = describe_work_state(work), ""
    if work.runs:
        summary, detail = f"runs{admission}" if work.queued else f"runs outside any quota{admission}", work.diagnostic
    elif work.pending_checks:
        summary, detail = f"waits for the check {', '.join(sorted(set(work.pending_checks)))}{admission}", ""
    elif work.partially_admitted_count:
        reason = f", because {work.pending_reason}" if work.pending_reason else ""
        summary = f"is admitted for only {format_count(work.partially_admitted_count, 'pod')}{admission}{reason}"
    elif work.refusal and not work.admitted:
        summary, detail = (
            f"waits because {work.pending_reason}" if work.pending_reason else "waits",
            f"Kueue says: {work.refusal}",
        )
        cause = "" if work.pending_reason else work.refusal
    else:
        summary = f"is admitted{admission}, and does not start" if work.admitted else f"does not start{admission}"
        cause = f"{format_count(len(work.running), 'pod')} running. {work.diagnostic}"
    reached_queue = bool(
        work.admitted or work.flavors or (work.refusal and work.pending_reason not in UNREACHABLE_QUEUE_REASONS)
    )
    return Outcome(summary, detail, cause, work.runs, reached_queue)


def redact_messages(comparison: Comparison, redact_text: Callable[[str], str]) -> Comparison:
    """Apply `redact_text` to the cluster's rejections and job details, which may quote any field value."""

    def redact_outcome(outcome: Outcome) -> Outcome:
        return replace(outcome, detail=redact_text(outcome.detail))

    jobs = [JobResult(job.title, redact_outcome(job.old), redact_outcome(job.new)) for job in comparison.jobs]
    return replace(comparison.redact_rejections(redact_text), jobs=jobs)


def build_json_object(comparison: Comparison) -> dict[str, object]:
    def select_sections(sections: Mapping[str, list[str]]) -> dict[str, list[str]]:
        return {title.removesuffix(":"): items for title, items in sections.items() if items}

    jobs = [
        {"job": job.title, "differs": job.old != job.new}
        | {
            side: {"outcome": entry.summary, "detail": entry.detail}
            for side, entry in (("old", job.old), ("new", job.new))
        }
        for job in comparison.jobs
    ]
    return {
        "differs": comparison.differs,
        "summary": " ".join(comparison.summary),
        "error": comparison.error,
        "jobs": jobs,
        "differences": select_sections(comparison.differences),
        "notes": select_sections(comparison.notes),
    }


def format_text(comparison: Comparison, capacity_text: str = "") -> str:
    lines = [capacity_text, ""] if comparison.changed_jobs else [capacity_text]
    for job in comparison.changed_jobs:
        lines += [job.title, f"  old: {job.old.summary}"]
        if job.old.summary == job.new.summary:
            lines.append(f"       {job.old.detail}")
        lines.append(f"  new: {job.new.summary}")
        if job.new.detail:
            lines.append(f"       {job.new.detail}")
    return "\n".join([*lines, *_format_sections(comparison, str, "  "), "", *comparison.summary]).strip()


def format_markdown(comparison: Comparison, capacity_text: str = "") -> str:
    lines = [" ".join(f"**{markdown.escape_markdown(sentence)}**" for sentence in comparison.summary)]
    if capacity_text:
        lines += ["", capacity_text]
    if comparison.changed_jobs:
        lines += ["", "| Job | Old | New | Why |", "|---|---|---|---|"]
    for job in comparison.changed_jobs:
        old_cell = _describe_outcome(job.old) if job.old.summary == job.new.summary else job.old.summary
        lines.append(
            f"| {' | '.join(map(markdown.escape_markdown, (job.title, old_cell, job.new.summary, job.new.detail)))} |"
        )
    return "\n".join([*lines, *_format_sections(comparison, markdown.escape_markdown, "- ")])


def _format_sections(comparison: Comparison, escape_text: Callable[[str], str], bullet: str) -> list[str]:
    lines = []
    for title, items in (comparison.differences | comparison.notes).items():
        if items:
            lines += ["", escape_text(title), *(bullet + escape_text(item) for item in items)]
    return lines


def _describe_outcome(outcome: Outcome) -> str:
    return f"{outcome.summary}. {outcome.detail}" if outcome.detail else outcome.summary


def format_amounts(amounts: Mapping[str, Decimal]) -> str:
    return " and ".join(
        f"{format_quantity(resource, amount)} {resource}" for resource, amount in sorted(amounts.items())
    )
