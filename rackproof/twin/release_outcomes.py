"""The result of `rackproof diff --from --to`."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from rackproof.formatting import format_count
from rackproof.twin.outcomes import Comparison


@dataclass(frozen=True, kw_only=True)
class ReleaseComparison(Comparison):
    """`rejections` has the objects that only the new side rejects, and `old_rejections` the reverse."""

    old_title: str
    new_title: str
    unserved_versions: list[str] = field(default_factory=list)
    setting_changes: list[str] = field(default_factory=list)
    old_rejections: list[str] = field(default_factory=list)
    blockers: list[str] = field(default_factory=list)
    """The reasons that the comparison is incomplete."""

    @property
    def differences(self) -> dict[str, list[str]]:
        return {
            "Only one side accepts the API version:": self.unserved_versions,
            f"Only {self.new_title} rejects:": self.rejections,
            f"Only {self.old_title} rejects:": self.old_rejections,
            "Stored differently:": self.changes,
            "Kueue's effective configuration differs:": self.setting_changes,
            f"Inactive only on {self.new_title}:": self.closed_queues,
            f"Inactive only on {self.old_title}:": self.reopened_queues,
            "Running work is evicted on one side only:": self.evicted,
        }

    @property
    def notes(self) -> dict[str, list[str]]:
        return {
            "Inactive on both sides:": self.already_closed_queues,
            "Not running in a queue on either side:": self.unscheduled_jobs,
            "Not compared:": [*self.blockers, *self.uncompared],
        }

    @property
    def error(self) -> str | None:
        if self.blockers:
            return 'The comparison is incomplete. See "Not compared".'
        if not self.jobs:
            return "Admission and placement were not compared, since there is no sample job. Name some with --jobs."
        return super().error

    @property
    def summary(self) -> list[str]:
        sentences = [f"Old is {self.old_title}, and new is {self.new_title}."]
        if self.changed_jobs:
            job_count = format_count(len(self.jobs), "job")
            sentences.append(f"The outcome changes for {len(self.changed_jobs)} of {job_count}.")
        if any(self.differences.values()):
            sentences.append("They treat the configuration differently.")
        if self.capacity_summary:
            sentences.append(self.capacity_summary)
        if self.error:
            sentences.append("The comparison is incomplete.")
        elif not self.differs:
            scope = "what was compared, which includes" if self.uncompared else "the configuration or in"
            sentences.append(f"There is no difference in {scope} the outcome of {format_count(len(self.jobs), 'job')}.")
        return sentences

    def redact_rejections(self, redact_text: Callable[[str], str]) -> Comparison:
        return replace(
            self,
            rejections=list(map(redact_text, self.rejections)),
            old_rejections=list(map(redact_text, self.old_rejections)),
            blockers=list(map(redact_text, self.blockers)),
        )
