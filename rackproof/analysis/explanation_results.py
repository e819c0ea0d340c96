"""The results of explaining why jobs wait."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class NodeGroup:
    """Nodes that cannot take a pod of the job, for one reason."""

    cause: str
    description: str
    """A predicate on one node."""
    nodes: list[str]


@dataclass(frozen=True)
class ConfirmedFix:
    description: str
    changes: dict[str, object]
    """The same, as data."""
    earlier_jobs: list[str]
    """The pending jobs that start first."""
    preempted_jobs: list[str]


@dataclass
class Explanation:
    job: str
    queue: str | None
    is_waiting: bool
    sentence: str
    message: str = ""
    """From Kueue or kube-scheduler."""
    excluded_nodes: list[NodeGroup] = field(default_factory=list)
    was_searched: bool = False
    """Whether `fixes` is the result of a search."""
    fixes: list[ConfirmedFix] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def redact_messages(self, redact_text: Callable[[str], str]) -> Explanation:
        """Apply `redact_text` to what the cluster has said, which may quote any field value, and not to names."""
        subject, separator, cause = self.sentence.partition(" waits because ")
        return replace(self, sentence=subject + separator + redact_text(cause), message=redact_text(self.message))
