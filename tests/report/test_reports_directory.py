"""Test which results a run removes, keeps and counts. No test here starts a lab."""

import json
import re
import shutil
from uuid import uuid4
from xml.etree import ElementTree

import pytest
from harness import ROOT, create_project, run_behave, run_command, run_rackproof, write_file

from rackproof.report.grid import build_grid
from rackproof.report.stored import read_environment, read_results

FEATURE = """
Feature: Quota
  @needs:kueue>=99
  Scenario: Same name
    Given these nodes:
      | node |
      | a    |
"""
ALLURE_FORMAT = ["-f", "allure_behave.formatter:AllureFormatter"]
RELEASED_REPORTS = ROOT / "tests/data/released_reports"


def list_files(directory):
    return {file: file.read_bytes() for file in directory.rglob("*") if file.is_file()}


@pytest.fixture
def reports_directory(tmp_path):
    """Create a project with reports written by the first release, and return its reports directory."""
    create_project(tmp_path, FEATURE)
    return shutil.copytree(RELEASED_REPORTS, tmp_path / "reports")


def test_duplicate_titles_are_distinct_in_every_report(tmp_path):
    create_project(tmp_path, FEATURE)
    write_file(tmp_path / "prod/gpu/quota.feature", FEATURE + "    And an undefined step")
    write_file(tmp_path / "staging/gpu/quota.feature", FEATURE)
    reports = run_behave(tmp_path / "reports", "prod", "staging", "--junit", cwd=tmp_path).reports
    assert run_rackproof("report", cwd=tmp_path).returncode == 0
    titles = ["Quota (prod/gpu/quota.feature)", "Quota (staging/gpu/quota.feature)"]
    for name in ("index.html", "summary.md"):
        page = (reports / name).read_text()
        assert all(text in page for text in ("1 broken, 1 unsupported", *titles))
    assert [row.feature for row in build_grid(read_results([reports / "allure-results"])).rows] == titles
    assert len(json.loads((reports / "history.jsonl").read_text())["testResults"]) == 2
    suites = [ElementTree.parse(file).getroot() for file in sorted(reports.glob("TESTS-*.xml"))]
    assert [suite.get("errors") for suite in suites] == ["1", "0"]


def test_failure_is_not_hidden_by_later_result_in_another_directory(tmp_path):
    for name, feature in (("prod", FEATURE + "    And an undefined step"), ("staging", FEATURE)):
        create_project(tmp_path / name, feature)
        run_behave(tmp_path / name / "reports", cwd=tmp_path / name)
    directories = [f"{name}/reports/allure-results" for name in ("prod", "staging", "staging")]
    assert run_rackproof("report", *directories, cwd=tmp_path).returncode == 0
    for name in ("index.html", "summary.md"):
        page = (tmp_path / "reports" / name).read_text()
        assert all(text in page for text in ("1 broken, 1 unsupported", "prod/reports/allure"))
    allure_results = json.loads((tmp_path / "reports/history.jsonl").read_text())["testResults"]
    assert sorted(result["status"] for result in allure_results.values()) == ["broken", "skipped"]


def test_duplicate_rules_in_one_file_are_distinct(tmp_path):
    rule = "  Rule: Same rule\n" + FEATURE.partition("Quota\n")[2]
    create_project(tmp_path, f"Feature: Quota\n{rule}{rule}")
    run_behave(tmp_path / "reports", cwd=tmp_path)
    run_rackproof("report", "--no-allure", cwd=tmp_path)
    assert (tmp_path / "reports/summary.md").read_text().count("| Same rule |") == 2


def test_released_results_and_history_are_recognized(reports_directory):
    results = reports_directory / "allure-results"
    assert [result.name for result in read_results([results])] == ["one", "two"]
    old_files = set(results.iterdir())
    assert run_behave(reports_directory, cwd=reports_directory.parent).outcomes == {"Same name": "unsupported"}
    assert [file.name for file in old_files if file.exists()] == ["environment.properties"]
    assert run_rackproof("report", cwd=reports_directory.parent).returncode == 0
    assert len((reports_directory / "history.jsonl").read_text().splitlines()) == 2


@pytest.mark.parametrize(
    ("arguments", "files"),
    [
        (["behave", "-D", "shard=9/2"], {}),
        (["behave", "-D", "cluster=unknown"], {}),
        (["behave", "--name", "no such scenario"], {}),
        (["behave", "features/missing.feature"], {}),
        (["behave"], {"steps/bad.py": "import no_such_module"}),
        (["behave"], {"environment.py": "from rackproof.runner import start_run\nundefined_name"}),
        (["rackproof", "matrix", "-D", "kubernetes=0.1"], {}),
        (["rackproof", "matrix", "--no-such-flag"], {}),
        (["rackproof", "matrix", "--tags", "@a and ("], {}),
    ],
)
def test_run_that_cannot_start_removes_previous_reports(reports_directory, arguments, files):
    project_directory = reports_directory.parent
    assert run_rackproof("report", "--no-allure", cwd=project_directory).returncode == 0
    write_file(reports_directory / "allure/index.html", "kept\n\n<!-- Written by Rackproof -->")
    for name, text in files.items():
        write_file(project_directory / name, text)
    assert run_command(*arguments, cwd=project_directory).returncode != 0
    assert [file.name for file in list_files(reports_directory)] == ["history.jsonl"]
    assert "There are no results" in run_rackproof("report", cwd=project_directory).stderr


@pytest.mark.parametrize("config_file", ["behave.ini", "rackproof/starter/project/behave.ini"])
@pytest.mark.parametrize("has_features", [True, False])
def test_runner_class_removes_reports_before_environment_is_loaded(reports_directory, config_file, has_features):
    project_directory = reports_directory.parent
    shutil.copy(ROOT / config_file, project_directory)
    write_file(reports_directory / "summary.md", "kept\n\n[//]: # (Written by Rackproof)")
    write_file(project_directory / "environment.py", "import no_such_module")
    if not has_features:
        (project_directory / "features/my.feature").unlink()
    assert run_command("behave", cwd=project_directory).returncode != 0
    assert not [*reports_directory.glob("summary.md"), *reports_directory.rglob("*-result.json")]


def test_dry_run_keeps_previous_reports(reports_directory):
    shutil.copy(ROOT / "behave.ini", reports_directory.parent)
    files = list_files(reports_directory)
    assert run_command("behave", "--dry-run", cwd=reports_directory.parent).returncode == 0
    assert list_files(reports_directory) == files


def test_run_that_cannot_start_is_broken_in_its_output_directory(reports_directory):
    output_directory = reports_directory / "allure-results"
    for arguments, last_name in ((["-D", "repeat=0"], "The run starts"), ([], "Same name")):
        run_command("behave", *ALLURE_FORMAT, "-o", output_directory, *arguments, cwd=reports_directory.parent)
        assert {result.name for result in read_results([output_directory])} == {"one", "two", last_name}


@pytest.mark.parametrize("arguments", [["behave"], ["rackproof", "matrix", "-D", "kubernetes=1.34", "--junit"]])
def test_foreign_files_are_kept_and_not_counted(tmp_path, arguments):
    create_project(tmp_path, FEATURE)
    reports, attachment_name = tmp_path / "reports", f"{uuid4()}-attachment.txt"
    foreign_result = {
        "name": "test_foreign",
        "status": "passed",
        "historyId": "1",
        "start": 1,
        "stop": 2,
        "labels": [{"name": "framework", "value": "pytest"}],
        "attachments": [{"source": attachment_name}],
    }
    for name, text in {
        f"allure-results/{uuid4()}-result.json": json.dumps(foreign_result),
        f"allure-results/{uuid4()}-container.json": "{}",
        f"allure-results/{attachment_name}": "foreign",
        "allure-results/environment.properties": "browser=foreign",
        "history.jsonl": '{"name": "Allure Report", "testResults": {}}\n',
        "allure/app.js": "foreign",
        "matrix/kubernetes-1.34.3/behave.log": "foreign",
        "matrix/kubernetes-1.34.3/junit/TESTS-foreign.xml": "<testsuite/>",
    }.items():
        write_file(reports / name, text)
    foreign_files = list_files(reports)
    for _ in range(2):
        run_command(*arguments, cwd=tmp_path)
        assert run_rackproof("report", cwd=tmp_path).returncode == 0
    assert {file: file.read_bytes() for file in foreign_files} == foreign_files
    summary = (reports / "summary.md").read_text()
    assert "1 scenario: 1 unsupported." in summary and "foreign" not in summary
    assert read_environment([reports / "allure-results"])["profile"] == "local"
    history = (reports / "rackproof-history.jsonl").read_text().splitlines()
    assert [len(json.loads(line)["testResults"]) for line in history] == [1, 1]


def test_matrix_removes_its_own_junit_files(tmp_path):
    feature_file = create_project(tmp_path, FEATURE)
    for name in ("first", "second"):
        feature_file = feature_file.rename(feature_file.with_stem(name))
        run_rackproof("matrix", "-D", "kubernetes=1.34", "--junit", cwd=tmp_path)
    [junit_file] = tmp_path.glob("reports/matrix/*/junit/*")
    assert re.fullmatch(r"TESTS-.*second\.xml", junit_file.name)
