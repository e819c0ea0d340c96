"""Console output in addition to behave's: live progress, and the final outcomes and pass rates."""

import sys
from collections import defaultdict
from collections.abc import Sequence

from rackproof.report.results import Outcome, Result, format_outcome_counts
from rackproof.runner.feature_files import get_syntax_errors
from rackproof.runner.planning import Plan

ERASE_LINE = "\r\x1b[K"


class ProgressDisplay:
    def __init__(self, plans: Sequence[Plan]) -> None:
        self._plans, self._is_terminal = plans, sys.stderr.isatty()

    def show(self, running_count: int) -> None:
        if self._is_terminal:
            finished_count = sum(plan.result is not None for plan in self._plans)
            activity = f"{running_count} running" if running_count else "starting the cluster"
            print(
                f"{ERASE_LINE}{finished_count} of {len(self._plans)} scenarios done, {activity}",
                end="",
                file=sys.stderr,
                flush=True,
            )

    def erase(self) -> None:
        if self._is_terminal:
            print(ERASE_LINE, end="", file=sys.stderr, flush=True)


def list_outcome_lines(results: Sequence[tuple[Plan, Result]]) -> list[str]:
    """List the unsupported scenarios and known faults, which behave reports only as skipped, and the totals."""
    lines = []
    for outcome, heading in ((Outcome.UNSUPPORTED, "Unsupported:"), (Outcome.KNOWN_FAULT, "Known faults:")):
        entries = dict.fromkeys(
            f"  {_format_title(plan)}\n      {result.message.splitlines()[0]}"
            for plan, result in results
            if result.outcome is outcome
        )
        lines += [heading, *entries] if entries else []
    if results:
        lines.append(f"Outcomes: {format_outcome_counts(result.outcome for _, result in results)}")
    return lines


def list_syntax_error_lines(plans: Sequence[Plan]) -> list[str]:
    """List the syntax errors of `plans`.

    behave's formatters print only the errors of steps, and ignored Gherkin may belong to no step.
    """
    errors = dict.fromkeys(f"  {error}" for plan in plans for error in get_syntax_errors(plan.scenario))
    return ["Mistakes in feature files:", *errors] if errors else []


def list_pass_rate_lines(results: Sequence[tuple[Plan, Result]], seed: str) -> list[str]:
    """List each scenario's pass rate. Scenarios with inconsistent outcomes are last, for visibility."""
    outcomes: dict[str, list[Outcome]] = defaultdict(list)
    for plan, result in sorted(results, key=lambda pair: pair[0].scenario.location):
        outcomes[_format_title(plan)].append(result.outcome)
    lines = []
    for heading, is_consistent in (("The same in every run:", True), ("Not the same in every run:", False)):
        entries = [
            f"  {runs.count(Outcome.PASSED) * 100 // len(runs):3}%  {title}  ({format_outcome_counts(runs)})"
            for title, runs in outcomes.items()
            if (len(set(runs)) == 1) is is_consistent
        ]
        lines += [heading, *entries] if entries else []
    return [
        *lines,
        f"Each number is the share of runs that passed. To start them in this order again: -D shuffle={seed}",
    ]


def _format_title(plan: Plan) -> str:
    return f"{plan.scenario.location}  {plan.scenario.name}"
