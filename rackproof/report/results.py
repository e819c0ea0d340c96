"""The result of a scenario, as picklable data that a worker sends to the parent process."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

FAULT_NOT_REPRODUCED_SUFFIX = "does not show on this release. Correct the range in its tag."
"""The message suffix of a scenario that is broken only because its known fault was not reproduced."""


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    """An assertion about the cluster failed."""
    BROKEN = "broken"
    """An error occurred in the feature file, the setup or Rackproof."""
    UNSUPPORTED = "unsupported"
    KNOWN_FAULT = "known fault"
    SKIPPED = "skipped"
    """Skipped by a user-defined hook or step."""

    @property
    def is_failure(self) -> bool:
        return self in (Outcome.FAILED, Outcome.BROKEN)

    @property
    def severity(self) -> int:
        """The rank of this outcome. The most severe outcome represents all runs of a scenario."""
        return {Outcome.FAILED: 4, Outcome.BROKEN: 3, Outcome.KNOWN_FAULT: 2, Outcome.PASSED: 0}.get(self, 1)


def format_outcome_counts(outcomes: Iterable[Outcome]) -> str:
    counts = Counter(outcomes)
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in Outcome if counts[outcome])


@dataclass
class StepResult:
    status: str = "skipped"
    """The name of a behave `Status`."""
    duration_seconds: float = 0
    message: str = ""


@dataclass
class Result:
    outcome: Outcome
    steps: list[StepResult]
    """Includes the Background's steps."""
    message: str = ""
    trace: str = ""
    """The traceback, only for an exception that has no user-facing message."""
    captured_output: list[Any] = field(default_factory=list)
    """The output that behave captured."""
    files: dict[str, bytes] = field(default_factory=dict)
    """Allure's result and attachments."""
    notes: list[str] = field(default_factory=list)
    """A copy of `Story.notes`."""
    is_interrupted: bool = False
    retained_namespace: str | None = None
    """The namespace retained by `-D keep`."""

    def set_outcome(self, index: int, outcome: Outcome, message: str) -> Result:
        """Set `outcome` and `message` on the step at `index`, and mark later steps as skipped."""
        self.outcome, self.message = outcome, message
        if self.steps:
            self.steps[index].status = {Outcome.FAILED: "failed", Outcome.BROKEN: "error"}.get(outcome, "skipped")
            self.steps[index].message = message if outcome.is_failure else f"{outcome.capitalize()}: {message}"
            self.steps[index + 1 :] = [StepResult() for _ in self.steps[index + 1 :]]
        return self


def build_unexecuted_result(step_count: int, outcome: Outcome, message: str, step_index: int = 0) -> Result:
    return Result(outcome, [StepResult() for _ in range(step_count)]).set_outcome(step_index, outcome, message)
