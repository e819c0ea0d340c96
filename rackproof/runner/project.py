"""Finds and loads a project as behave does, for the commands that do not run behave."""

import importlib
import sys
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from behave.runner_util import load_step_modules
from behave.step_registry import AmbiguousStep

from rackproof.errors import Mistake
from rackproof.phrases.definitions import validate_definitions
from rackproof.phrases.editor import refresh_editor_file
from rackproof.runner.feature_files import parse_file
from rackproof.runner.options import read_options
from rackproof.runner.planning import Plan, plan_scenario


@dataclass
class PlanningResult:
    plans: list[Plan] = field(default_factory=list)
    error_messages: list[str] = field(default_factory=list)


def find_project_directory(path: Path) -> Path:
    """Return the nearest of `path` and its ancestors with `steps/` or `environment.py`, else the working directory."""
    directories = [path.absolute(), *path.absolute().parents]
    return next(
        (
            directory
            for directory in directories
            if (directory / "steps").is_dir() or (directory / "environment.py").exists()
        ),
        Path.cwd(),
    )


def load_steps(project_directory: Path) -> None:
    if (project_directory / "steps").is_dir():
        sys.path.insert(0, str(project_directory))
        try:
            load_step_modules([str(project_directory / "steps")])
        except AmbiguousStep as error:
            locations = traceback.extract_tb(error.__traceback__)
            source = next(frame for frame in reversed(locations) if frame.name == "<module>")
            raise Mistake(f"{source.filename}:{source.lineno}: {error}") from None
    importlib.import_module("rackproof.steps")
    validate_definitions()


def plan_feature_files(paths: Sequence[Path] | None, definitions: Mapping[str, str]) -> PlanningResult:
    paths = paths or [find_project_directory(Path.cwd()) / "features"]
    project_directory, planning_result = find_project_directory(paths[0]), PlanningResult()
    load_steps(project_directory)
    refresh_editor_file(project_directory)
    profile = read_options(definitions, project_directory).profile
    for file in _list_feature_files(paths):
        plans = [plan_scenario(scenario, profile) for scenario in parse_file(str(file)).walk_scenarios()]
        planning_result.plans += plans
        # An error in a Background is reported by every scenario, so remove duplicates.
        planning_result.error_messages += dict.fromkeys(issue.message for plan in plans for issue in plan.issues)
    return planning_result


def _list_feature_files(paths: Sequence[Path]) -> list[Path]:
    files = []
    for path in paths:
        matching_files = (
            sorted(path.rglob("*.feature", recurse_symlinks=True)) if path.is_dir() else [path] if path.exists() else []
        )
        if not matching_files:
            raise Mistake(f"There is no feature file at {path}.")
        files += matching_files
    return files
