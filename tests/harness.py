"""Run the installed commands as subprocesses, and parse their reports."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

ROOT = Path(__file__).parent.parent
BIN_DIRECTORY = Path(sys.executable).parent
RUN_TIMEOUT_SECONDS = 1500

ENVIRONMENT_SOURCE = """
from rackproof.runner import start_run

def before_all(context):
    start_run(context)
"""


def run_command(name, *arguments, cwd=ROOT, env=None):
    return subprocess.run(
        [BIN_DIRECTORY / name, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=RUN_TIMEOUT_SECONDS,
    )


def run_rackproof(*arguments, cwd=ROOT, env=None):
    return run_command("rackproof", *arguments, cwd=cwd, env=env)


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"))
    return path


def create_project(directory, feature, steps="", hooks=""):
    """Create a behave project in `directory`, and return the path of its only feature file."""
    write_file(directory / "environment.py", ENVIRONMENT_SOURCE + textwrap.dedent(hooks))
    write_file(directory / "steps/my_steps.py", "import rackproof.steps\n" + textwrap.dedent(steps))
    return write_file(directory / "features/my.feature", feature)


@dataclass
class BehaveRun:
    exit_code: int
    output: str
    reports: Path

    @cached_property
    def results(self):
        """Allure results, keyed by scenario name."""
        return read_results(self.reports / "allure-results")

    @property
    def outcomes(self):
        return {name: get_label(result, "outcome") for name, result in self.results.items()}

    def get_message(self, name):
        return self.results[name].get("statusDetails", {}).get("message", "")

    def list_step_statuses(self, name):
        return [step["status"] for step in self.results[name]["steps"]]


def run_behave(reports_directory, *arguments, cwd=ROOT, env=None):
    completed = run_command("behave", "-D", f"reports={reports_directory}", *arguments, cwd=cwd, env=env)
    return BehaveRun(completed.returncode, completed.stdout + completed.stderr, reports_directory)


def run_feature(directory, feature, *arguments, steps="", hooks="", env=None):
    feature_file = create_project(directory, feature, steps, hooks)
    return run_behave(directory / "reports", feature_file.relative_to(directory), *arguments, cwd=directory, env=env)


def read_results(directory):
    results = [json.loads(path.read_text()) for path in directory.glob("*-result.json")]
    results_by_name = {result["name"]: result for result in results}
    assert len(results_by_name) == len(results), "two results have one name"
    return results_by_name


def get_label(result, name):
    return next((entry["value"] for entry in result["labels"] if entry["name"] == name), None)
