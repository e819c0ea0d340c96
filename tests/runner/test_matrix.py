"""Test the axes, result grid and exit status of `rackproof matrix`."""

import json
from pathlib import Path

import pytest
from harness import create_project, run_feature, run_rackproof, write_file

from rackproof.errors import Mistake
from rackproof.report.grid import build_grid
from rackproof.report.grid_formats import format_grid_json, format_grid_markdown, format_grid_text
from rackproof.report.results import FAULT_NOT_REPRODUCED_SUFFIX, Outcome
from rackproof.report.stored import StoredResult, read_environment, read_results
from rackproof.report.upgrade_guide import format_upgrade_guide
from rackproof.runner.axes import build_cells, read_axes
from rackproof.targets.base import matches_version
from rackproof.targets.profile import load_profile

FEATURE = """
Feature: Growing
  Scenario: A pod grows
    Given these nodes:
      | node |
      | n1   |
    And the pod "db" is running with 1 CPU
    When "db" is resized to 2 CPUs
    Then "db" has 2 CPUs and was not restarted

  @queued
  Scenario: A queue opens
    Given a queue "team" with a quota of 1 CPU

  @false
  Scenario: A pod has another size
    Given these nodes:
      | node |
      | n1   |
    And the pod "db" is running with 1 CPU
    Then "db" has 2 CPUs and was not restarted
"""
EXIT_ON_1_33_HOOKS = """
import os

def before_all(context):
    if context.config.userdata["kubernetes"].startswith("1.33"):
        print("This cell has lost its way.", flush=True)
        os._exit(1)
    start_run(context)
"""


def list_cell_versions(defines, project_directory=Path("/nowhere")):
    cells = build_cells(read_axes(defines, project_directory), load_profile("local", project_directory, {}))
    return [" ".join(version for _, version in cell[1:]) for cell in cells]


def build_result(name, outcome, message="", **cell):
    parameters = {"cluster": "local", **cell}
    return StoredResult(name, outcome, message, {"feature": "F"}, parameters, [], [], [], "", 0, 0)


def run_matrix(project_directory, *arguments):
    create_project(project_directory, FEATURE, hooks=EXIT_ON_1_33_HOOKS)
    return run_rackproof("matrix", "features", *arguments, cwd=project_directory)


def test_default_matrix_covers_1_29_to_1_34():
    assert [release.rpartition(".")[0] for release in list_cell_versions({})] == [
        f"1.{minor}" for minor in range(29, 35)
    ]


def test_lab_supports_every_version_from_1_24_to_1_37():
    assert len(list_cell_versions({"kubernetes": ",".join(f"1.{minor}" for minor in range(24, 38))})) == 14


def test_axes_form_cartesian_product_without_duplicate_versions():
    assert list_cell_versions({"kueue": "0.19.10, 0.19.2", "kubernetes": "1.34,v1.30,1.34.3"}) == [
        "1.30.3 0.19.2",
        "1.30.3 0.19.10",
        "1.34.3 0.19.2",
        "1.34.3 0.19.10",
    ]


def test_project_matrix_file_does_not_parse_1_30_as_1_3(tmp_path):
    write_file(tmp_path / "clusters/matrix.yaml", "kubernetes: [1.30]\nkueue: [0.17, 0.19]")
    assert list_cell_versions({}, tmp_path) == ["1.30.3 0.17.8", "1.30.3 0.19.2"]
    assert list_cell_versions({"kueue": "0.19"}, tmp_path) == ["1.30.3 0.19.2"]


@pytest.mark.parametrize(
    ("file_text", "defines", "message"),
    [
        ("", {"kubernetes": "1.34,1.3"}, r'Unknown kubernetes version "1.3".*"1.24".*"1.36"'),
        ("", {"kubernetes": "1.34.x"}, r'Unknown kubernetes version "1.34.x".*Any exact release'),
        ("", {"kubernetes": ","}, "The axis kubernetes has no version"),
        ("kubernets: [1.34]", {}, r'matrix.yaml: Unknown component "kubernets". Did you mean "kubernetes"'),
        ("kubernetes: 1.34", {}, "is not a list of versions"),
    ],
)
def test_invalid_axis_is_named_in_error(tmp_path, file_text, defines, message):
    write_file(tmp_path / "clusters/matrix.yaml", file_text)
    with pytest.raises(Mistake, match=message):
        list_cell_versions(defines, tmp_path)


def test_matrix_file_is_rejected_as_profile():
    with pytest.raises(Mistake, match='Unknown cluster "matrix"'):
        load_profile("matrix", Path("/nowhere"), {})


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        (">=1.9", "1.9.0 1.31.4 1.31.10 1.32.0"),
        ("==1.31", "1.31.4 1.31.10"),
        ("!=1.31", "1.9.0 1.32.0"),
        ("<=1.31", "1.9.0 1.31.4 1.31.10"),
        (">1.31", "1.32.0"),
        (">1.31.4,<1.32", "1.31.10"),
    ],
)
def test_version_bounds_compare_numerically_and_minor_matches_all_patches(bounds, expected):
    assert [
        version for version in ("1.9.0", "1.31.4", "1.31.10", "1.32.0") if matches_version(version, bounds)
    ] == expected.split()


def test_grid_distinguishes_outcomes_and_lists_differing_rows_first():
    outcomes = {
        "0.19.10": Outcome.FAILED,
        "0.9.0": Outcome.UNSUPPORTED,
        "0.19.2": Outcome.KNOWN_FAULT,
        "0.20.0": Outcome.PASSED,
    }
    grid = build_grid(
        [build_result("steady", Outcome.PASSED, kueue=release) for release in outcomes]
        + [build_result("a | <b>", outcome, f"why {release}", kueue=release) for release, outcome in outcomes.items()]
    )
    assert [grid.format_heading(cell) for cell in grid.cells] == ["0.9.0", "0.19.2", "0.19.10", "0.20.0"]
    lines = [line.split() for line in format_grid_text(grid).splitlines()]
    assert lines.index(["-", "known", "FAILED", "ok", "a", "|", "<b>"]) < lines.index([*["ok"] * 4, "steady"])
    assert r"| F | a \| \<b\> | - | known | FAILED | ok |" in format_grid_markdown(grid)
    first_scenario = json.loads(format_grid_json(grid))["scenarios"][0]
    assert (first_scenario["differs"], first_scenario["results"]["0.19.2"]) == (
        True,
        {"outcome": "known fault", "message": "why 0.19.2"},
    )


def test_upgrade_guide_lists_only_confirmed_fixes_and_regressions():
    outcomes_by_scenario = {
        "mended": [Outcome.KNOWN_FAULT, Outcome.PASSED, Outcome.PASSED],
        "<regressed>": [Outcome.PASSED, Outcome.PASSED, Outcome.FAILED],
        "unsure": [Outcome.FAILED, Outcome.BROKEN, Outcome.UNSUPPORTED],
        "steady": [Outcome.PASSED] * 3,
    }
    results = [
        build_result(name, outcome, kueue=release)
        for name, outcomes in outcomes_by_scenario.items()
        for outcome, release in zip(outcomes, ["0.9.0", "0.10.0", "0.11.0"], strict=True)
    ]
    results[1] = build_result(
        "mended", Outcome.FAILED, f"The known fault {FAULT_NOT_REPRODUCED_SUFFIX}", kueue="0.10.0"
    )
    results[0].links.append("https://example.com/a|b>")
    table, first_upgrade, second_upgrade = format_upgrade_guide(build_grid(results)).split("\n## ")
    assert "Of 4 scenarios, 1 passed on every one, and 3 failed on at least one." in table
    assert "| mended | **not kept** | kept | kept | <https://example.com/a%7Cb%3E> |" in table
    assert "| unsure | **not kept** | not known | not known |" in table
    assert "steady" not in table
    assert first_upgrade.split("\n") == ["From 0.9.0 to 0.10.0", "", "- Fixes: mended", ""]
    assert second_upgrade.split("\n") == ["From 0.10.0 to 0.11.0", "", r"- Breaks: \<regressed\>", ""]


def test_unsupported_cell_is_not_error_and_cells_share_results_directory(lab, tmp_path):
    process = run_matrix(tmp_path, "--tags", "not @false", "-D", "kubernetes=1.34,1.24")
    assert process.returncode == 0, process.stdout + process.stderr
    assert "No pod can be resized in place before Kubernetes 1.27" in process.stdout
    assert "Kueue 0.19.2 needs Kubernetes 1.29 or later" in process.stdout
    grid = json.loads((tmp_path / "reports/matrix.json").read_text())
    assert [cell["counts"] for cell in grid["cells"]] == [{"unsupported": 2}, {"passed": 2}]
    assert {scenario["scenario"]: bool(scenario["emulated"]) for scenario in grid["scenarios"]} == {
        "A pod grows": True,
        "A queue opens": False,
    }
    results_directories = [tmp_path / "reports/allure-results"]
    assert len(read_results(results_directories)) == 4, "results with one identity would be merged as retries"
    assert read_environment(results_directories)["kubernetes"] == "1.24.3, 1.34.3"
    assert "0 failed on at least one" in (tmp_path / "reports/releases.md").read_text()


def test_matrix_continues_after_cell_startup_error_and_reports_both_failures(lab, tmp_path):
    process = run_matrix(tmp_path, "--tags=not @queued", "-Dkubernetes=1.33,1.34", "--cells", "1")
    assert process.returncode == 1
    assert "fails on kubernetes 1.33.4: behave exited with status 1" in process.stdout
    assert "This cell has lost its way." in process.stdout
    assert "fails on kubernetes 1.34.3" in process.stdout
    grid = json.loads((tmp_path / "reports/matrix.json").read_text())
    assert [cell["counts"] for cell in grid["cells"]] == [{"no result": 2}, {"passed": 1, "failed": 1}]
    assert run_rackproof("report", cwd=tmp_path).returncode == 0
    assert "This cell has lost its way." in (tmp_path / "reports/index.html").read_text()
    assert "The scenarios run on kubernetes 1.33.4" in (tmp_path / "reports/summary.md").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-D", "kubernetes=1.24"], "No scenario ran in any cell"),
        (["-D", "kubernetes=1.24", "-D", "unsupported=fail"], "since -D unsupported=fail is set"),
        (["-D", "kubernetse=1.34"], 'Did you mean "-D kubernetes"'),
        (["-f", "json", "-o", "all.json"], "takes neither -o nor --dry-run"),
    ],
)
def test_matrix_fails_on_invalid_arguments_or_no_executed_scenario(tmp_path, arguments, message):
    process = run_matrix(tmp_path, *arguments)
    assert (process.returncode, message in process.stdout + process.stderr) == (1, True), (
        process.stdout + process.stderr
    )


@pytest.mark.parametrize("name", ["matrix.md", "matrix.json", "releases.md"])
def test_matrix_does_not_overwrite_foreign_report_file(tmp_path, name):
    file = write_file(tmp_path / "reports" / name, "mine")
    process = run_matrix(tmp_path, "-D", "kubernetes=1.24")
    assert (process.returncode, file.read_text()) == (1, "mine")
    assert "is not marked as Rackproof's" in process.stderr


def test_examples_column_with_name_of_axis_is_no_axis(tmp_path):
    feature = """
    Feature: Columns
      Scenario Outline: Rows
        Given an undefined step for <scheduler>, <cluster> and <kueue>
        Examples:
          | scheduler | cluster | kueue |
          | a         | b       | c     |
          | d         | e       | f     |
    """
    run = run_feature(tmp_path, feature, "-D", "kubernetes=1.34.3")
    grid = build_grid(read_results([run.reports / "allure-results"]))
    assert (grid.cells, len(grid.rows)) == ([(("cluster", "local"), ("kubernetes", "1.34.3"))], 2)
