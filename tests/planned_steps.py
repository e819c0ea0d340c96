"""Run the planning pass of a list of steps."""

from harness import write_file

from rackproof.runner.feature_files import parse_file
from rackproof.runner.options import read_options
from rackproof.runner.planning import plan_scenario
from rackproof.runner.project import load_steps


def plan_steps(directory, scheduler, *steps):
    """Return the Plan of a scenario with `steps`. A step is a Given, unless it starts with a keyword."""
    lines = [step if step.startswith(("When ", "Then ")) else f"Given {step}" for step in steps]
    feature_file = write_file(directory / "planned.feature", "\n".join(["Feature: f", "Scenario: s", *lines, ""]))
    load_steps(directory)
    [scenario] = parse_file(str(feature_file)).scenarios
    return plan_scenario(scenario, read_options({"scheduler": scheduler}, directory).profile)
