"""Test that `-D repeat` reports a flaky scenario even if later repetitions pass."""

import re

import pytest
from harness import run_feature, run_rackproof

from rackproof.report.grid import build_grid
from rackproof.report.results import Outcome
from rackproof.report.stored import read_results

FEATURE = """
Feature: Dice
  Scenario: steady
    Then "steady" takes a turn
  Scenario Outline: <name>
    Then "<name>" takes a turn
    Examples:
      | name  |
      | flaky |
"""
STEPS = """
import filelock, pathlib
from behave import then

@then('"{name}" takes a turn')
def turn(context, name):
    with filelock.FileLock("turns.lock"), open("turns", "a") as turns:
        earlier = pathlib.Path("turns").read_text().split()
        print(name, file=turns)
    assert name != "flaky" or earlier.count(name) != 1, "its second turn"
"""


def run_repeated(project_directory, *arguments):
    return run_feature(project_directory, FEATURE, "-D", "repeat=4", *arguments, steps=STEPS)


@pytest.mark.parametrize("jobs", ["1", "3"])
def test_one_failed_repetition_fails_scenario_and_lowers_pass_rate(lab, tmp_path, jobs):
    run = run_repeated(tmp_path, "--jobs", jobs)
    assert run.exit_code == 1
    assert "1 scenario passed, 1 failed" in run.output
    assert "its second turn" in run.output
    assert re.search(r"The same in every run:\n +100% .* steady +\(4 passed\)", run.output)
    assert re.search(r"Not the same in every run:\n +75% .* flaky.*\(3 passed, 1 failed\)", run.output)
    results = read_results([run.reports / "allure-results"])
    assert len(results) == 8
    grid = build_grid(results)
    assert [row.get_outcome(grid.cells[0]) for row in grid.rows] == [Outcome.PASSED, Outcome.FAILED]
    run_rackproof("report", "--no-allure", cwd=tmp_path)
    assert "1 of 2 promises is not kept" in (run.reports / "summary.md").read_text()


def test_shuffle_order_is_determined_by_seed(lab, tmp_path):
    def record_order(directory_name, seed):
        assert (
            f"-D shuffle={seed}"
            in run_repeated(tmp_path / directory_name, "--jobs", "1", "-D", f"shuffle={seed}").output
        )
        return (tmp_path / directory_name / "turns").read_text().split()

    assert record_order("first", 1) == record_order("again", 1) != record_order("other", 2)


@pytest.mark.parametrize("option", ["repeat=0", "repeat=many", "repeat", "repeat=1001", "shuffle=1"])
def test_invalid_repeat_option_is_rejected(tmp_path, option):
    run = run_feature(tmp_path, FEATURE, "-D", option, steps=STEPS)
    assert run.exit_code == 1
    assert "-D repeat=" in run.output.partition("Rackproof cannot start.")[2]
