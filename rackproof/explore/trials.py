"""Run scripts as one feature file with behave on a lab, and read their outcomes."""

import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from rackproof.errors import InfrastructureError
from rackproof.explore.script import Script, format_gherkin, normalize_text
from rackproof.processes import create_parent_death_hook
from rackproof.report.output_files import RESULTS_DIRECTORY_NAME
from rackproof.report.results import Outcome
from rackproof.report.stored import StoredResult, read_results

PROJECT_FILES = {
    "environment.py": "from rackproof.runner import start_run as before_all\n",
    "steps/ours.py": "import rackproof.steps\n",
}
PLANNING_CRASH = "raised an exception in the planning pass"
FEATURE_FILE = "trials.feature"
MAX_CONCURRENT_TRIALS = 48


@dataclass(frozen=True)
class Trial:
    script: Script
    """The steps up to and including the first that did not pass."""
    outcome: Outcome
    message: str

    @property
    def was_rejected(self) -> bool:
        """Whether the scenario was rejected as invalid. Such a message starts with the feature file location."""
        return (
            self.outcome is Outcome.BROKEN
            and self.message.startswith(FEATURE_FILE)
            and PLANNING_CRASH not in self.message
        )

    @property
    def failure_signature(self) -> str | None:
        """An identifier of the violated invariant, or None if the outcome is not a failure or a Given step failed."""
        if self.outcome is not Outcome.FAILED or self.script[-1].keyword == "Given":
            return None
        return (
            self.script[-1].sentence
            if self.message.startswith("Expected")
            else normalize_text(self.message.split(". ")[0])
        )


def run_trials(
    scripts: Sequence[Script], versions: Mapping[str, str], timeout_seconds: int | None = None
) -> list[Trial]:
    """Run `scripts` in a temporary project, isolated from the user's configuration and steps."""
    scenarios = (format_gherkin(str(index), script) for index, script in enumerate(scripts))
    files = {
        **PROJECT_FILES,
        FEATURE_FILE: "\n".join(["Feature: Trials", *scenarios]),
        "clusters/trials.yaml": f"patience: {timeout_seconds}" if timeout_seconds else "target: lab",
    }
    with TemporaryDirectory(prefix="rackproof-explore-") as directory_name:
        project_directory = Path(directory_name)
        for relative_path, text in files.items():
            (project_directory / relative_path).parent.mkdir(exist_ok=True)
            (project_directory / relative_path).write_text(text)
        output = _run_behave(project_directory, {**versions, "cluster": "trials"})
        if not any((project_directory / "reports" / RESULTS_DIRECTORY_NAME).glob("*-result.json")):
            raise InfrastructureError(f"The scenarios could not be run.\n{output}")
        results = {
            result.name: result for result in read_results([project_directory / "reports" / RESULTS_DIRECTORY_NAME])
        }
    return [_build_trial(script, results[str(index)]) for index, script in enumerate(scripts)]


def _run_behave(project_directory: Path, user_data: Mapping[str, str]) -> str:
    options = [f"--jobs={MAX_CONCURRENT_TRIALS}", *(f"--define={name}={value}" for name, value in user_data.items())]
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "behave", "--format=null", *options, FEATURE_FILE],
        cwd=project_directory,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        # Only this process forwards Ctrl-C to behave. A second signal would interrupt its cleanup.
        start_new_session=True,
        preexec_fn=create_parent_death_hook(signal.SIGTERM),
    ) as process:
        try:
            return process.communicate()[0]
        except KeyboardInterrupt:
            process.terminate()
            process.communicate()
            raise


def _build_trial(script: Script, result: StoredResult) -> Trial:
    executed_count = next((count for count, step in enumerate(result.steps, 1) if step.status != "passed"), len(script))
    return Trial(script[:executed_count], result.outcome, result.message)
