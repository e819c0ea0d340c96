"""The search loop. Each round runs new scenarios together with the shrink candidates of earlier failures."""

import time
from collections.abc import Callable, Sequence
from itertools import islice

from hypothesis.strategies import SearchStrategy

from rackproof.explore.edits import compute_size
from rackproof.explore.finding import Finding
from rackproof.explore.generation import generate_scripts
from rackproof.explore.script import Script
from rackproof.explore.trials import Trial
from rackproof.report.results import Outcome

TRIALS_PER_ROUND, MIN_NEW_SCENARIOS = 48, 12
MAX_CONCURRENT_SHRINKS = 3


class Search:
    def __init__(
        self,
        seed: str,
        run_trials: Callable[[Sequence[Script]], list[Trial]],
        strategy: SearchStrategy[Script] | None = None,
    ) -> None:
        self._seed, self._run_trials, self._strategy = seed, run_trials, strategy
        self._all_findings: list[Finding] = []
        self._failures: list[Trial] = []
        self._promoted_failures: list[Trial] = []
        self.scenario_count = self.run_count = self.rejected_count = 0
        self.inconclusive_trials: list[Trial] = []
        """New scenarios with a broken outcome (such as a Kueue crash), or that failed before their first event."""

    @property
    def findings(self) -> list[Finding]:
        """The findings that no smaller finding subsumes."""
        distinct: list[Finding] = []
        for finding in sorted(self._all_findings, key=lambda candidate: compute_size(candidate.trial.script)):
            if not any(other.subsumes(finding.trial) for other in distinct):
                distinct.append(finding)
        return distinct

    @property
    def pending_failures(self) -> list[Trial]:
        """Failures that are queued for shrinking."""
        pending = [trial for trial in self._failures if trial not in self._promoted_failures]
        return [trial for trial in pending if not any(finding.subsumes(trial) for finding in self._all_findings)]

    def run_until(self, deadline: float, log: Callable[[str], None]) -> None:
        """Run at least one round, and start another only if it is likely to end before `deadline`."""
        while True:
            start_time = time.monotonic()
            self.run_round()
            shrinking_count = sum(not finding.is_minimal for finding in self.findings)
            log(
                f"{self.scenario_count} scenarios run, {len(self._failures)} failed. "
                f"Findings: {len(self.findings)}, {shrinking_count} still shrinking."
            )
            if 2 * time.monotonic() - start_time > deadline:
                return

    def run_round(self) -> None:
        candidates = {finding: finding.build_candidates() for finding in self.findings if not finding.is_minimal}
        shrink_scripts = [script for scripts in candidates.values() for script in scripts]
        new_scripts = generate_scripts(
            max(MIN_NEW_SCENARIOS, TRIALS_PER_ROUND - len(shrink_scripts)),
            f"{self._seed}/{self.scenario_count}",
            self._strategy,
        )
        # New scenarios take the longest, so start them first.
        trials = iter(self._run_trials([*new_scripts, *shrink_scripts]))
        self.scenario_count, self.run_count = (
            self.scenario_count + len(new_scripts),
            self.run_count + len(new_scripts) + len(shrink_scripts),
        )
        for trial in islice(trials, len(new_scripts)):
            if trial.failure_signature:
                self._failures.append(trial)
            elif trial.was_rejected:
                self.rejected_count += 1
            elif trial.outcome is not Outcome.PASSED:
                self.inconclusive_trials.append(trial)
        for finding, scripts in candidates.items():
            finding.record_results(list(islice(trials, len(scripts))))
        self._promote_failures()

    def _promote_failures(self) -> None:
        """Promote queued failures to findings: new failure signatures first, then the smallest script."""
        while pending := self.pending_failures:
            active_signatures = [finding.trial.failure_signature for finding in self.findings if not finding.is_minimal]
            known_signatures = {finding.trial.failure_signature for finding in self._all_findings}
            trial = min(
                pending,
                key=lambda failure: (failure.failure_signature in known_signatures, compute_size(failure.script)),
            )
            if trial.failure_signature in known_signatures and len(active_signatures) >= MAX_CONCURRENT_SHRINKS:
                return
            self._promoted_failures.append(trial)
            self._all_findings.append(Finding(trial))
