"""One run of `rackproof explore`: search, rerun each finding, and write the feature files."""

import hashlib
import sys
import textwrap
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path

from rackproof.errors import InfrastructureError
from rackproof.explore.finding import Finding
from rackproof.explore.portable import draw_portable_script
from rackproof.explore.script import format_gherkin
from rackproof.explore.search import Search
from rackproof.explore.trials import Trial, run_trials
from rackproof.formatting import format_count
from rackproof.schedulers.registry import SELECTABLE_SCHEDULERS
from rackproof.targets.profile import SCHEDULER

SEARCH_TIMEOUT_SECONDS = 15
"""Exceeds the scheduler's maximum backoff. Reruns of a finding use the default timeout."""
RERUN_COUNT, RERUN_BUDGET_SECONDS = 3, 45


class ExplorationSession:
    def __init__(self, versions: Mapping[str, str], seed: str, output_directory: Path) -> None:
        self._versions, self._output_directory = versions, output_directory
        self._run_description = f"{' and '.join(map(' '.join, versions.items()))}, from the seed {seed}"
        scheduler_name = versions.get(SCHEDULER)
        strategy = draw_portable_script(SELECTABLE_SCHEDULERS[scheduler_name].capabilities) if scheduler_name else None
        run_search_trials = partial(run_trials, versions=versions, timeout_seconds=SEARCH_TIMEOUT_SECONDS)
        self._search = Search(seed, run_search_trials, strategy)
        self._reruns: dict[Finding, list[Trial]] = {}

    def run(self, minutes: float) -> bool:
        """Search for `minutes`, and return whether every scenario passed.

        Write the findings even after an exception.
        """
        log, search = partial(print, file=sys.stderr, flush=True), self._search
        self._output_directory.mkdir(parents=True, exist_ok=True)
        log(f"Exploring {self._run_description}, for {minutes:g} minutes.")
        try:
            search.run_until(time.monotonic() + 60 * minutes - RERUN_BUDGET_SECONDS, log)
            self._rerun_findings(search.findings)
        finally:
            self._write_report()
        if search.rejected_count == search.scenario_count:
            raise InfrastructureError("The cluster accepted none of the scenarios, so nothing is proved.")
        return not (search.findings or search.inconclusive_trials)

    def _rerun_findings(self, findings: list[Finding]) -> None:
        trials = (
            run_trials([finding.trial.script for finding in findings] * RERUN_COUNT, self._versions) if findings else []
        )
        self._reruns = {finding: trials[index :: len(findings)] for index, finding in enumerate(findings)}

    def _write_report(self) -> None:
        search = self._search
        for finding in search.findings:
            summary = self._summarize_finding(finding)
            path = self._write_trials("finding", "A promise that was broken", [finding.trial], summary)
            print(path, textwrap.indent(f"{finding.trial.message}\n{summary}", "    "), "", sep="\n")
        if failures := search.pending_failures:
            path = self._write_trials("unshrunk", "Further failures", failures, "There was no time to shrink these.")
            print(f"{path}\n    {format_count(len(failures), 'further failure')}, which there was no time to shrink.\n")
        if trials := search.inconclusive_trials:
            path = self._write_trials(
                "unanswered", "Scenarios with no result", trials, "These were broken, or never set up."
            )
            first_line = trials[0].message.partition("\n")[0]
            print(f"{path}\n    No result in {format_count(len(trials), 'run')}. The first says: {first_line}\n")
        suffix = f" The cluster refused {search.rejected_count} of the scenarios." if search.rejected_count else ""
        print(
            f"{format_count(len(search.findings), 'finding')} in {search.scenario_count} scenarios and "
            f"{search.run_count} runs.{suffix}"
        )

    def _summarize_finding(self, finding: Finding) -> str:
        reruns = self._reruns.get(finding, [])
        reproduction_count = sum(rerun.failure_signature == finding.trial.failure_signature for rerun in reruns)
        reproduction_note = (
            f"It failed in this way in {reproduction_count} of {len(reruns)} further runs."
            if reruns
            else "It was not run again."
        )
        shrink_note = "No simpler form failed so." if finding.is_minimal else "There was no time to shrink it fully."
        return f"{reproduction_note} {shrink_note}"

    def _write_trials(self, prefix: str, title: str, trials: Sequence[Trial], summary: str) -> Path:
        text = f"Feature: {title}\n  Found on {self._run_description}.\n  {summary}\n"
        for trial in trials:
            comment = textwrap.indent(trial.message, "  # ", lambda _: True)
            text += f"\n{comment}\n{format_gherkin(_get_scenario_title(trial), trial.script)}"
        return write_feature_file(self._output_directory, prefix, text.encode())


def write_feature_file(directory: Path, prefix: str, content: bytes) -> Path:
    """Name the file by its content. If a user has edited the file with that name, add a numeric suffix."""
    stem = f"{prefix}-{hashlib.sha256(content).hexdigest()[:8]}"
    path, suffixes = directory / f"{stem}.feature", count(2)
    while not (path.is_file() and path.read_bytes() == content):
        with suppress(FileExistsError), path.open("xb") as stream:
            stream.write(content)
            break
        path = directory / f"{stem}-{next(suffixes)}.feature"
    return path


def _get_scenario_title(trial: Trial) -> str:
    """Return a scenario title that names the checked invariant."""
    last_step = trial.script[-1]
    return last_step.sentence.capitalize() if last_step.keyword == "Then" else "The cluster answers"
