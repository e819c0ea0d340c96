"""Test the output of `rackproof report` for one real run: diagrams, the rule results page and the Allure report."""

import base64
import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from browser import open_page
from harness import run_feature, run_rackproof

from rackproof.report.pictures import PLACEMENT_TITLE, QUOTA_TITLE, RENDER_ERROR_TITLE, TIMELINE_TITLE
from rackproof.report.stored import read_results

MARKUP = "<img src=x onerror=alert(1)>"
FEATURE = f"""
Feature: Racks {MARKUP}
  Close is *fast*. {MARKUP}

  Background:
    Given these nodes:
      | node   | rack     | has    | labels     |
      | a1     | a        | 1 GPU  | model=l4   |
      | <b>&b1 | {MARKUP} | 2 GPUs | model=h100 |
    And a topology-aware queue "training" with a quota of 3 GPUs
    And the job "<i>bert" is running in "training" with 1 pod of 1 GPU each, required in one rack

  Rule: Work outlives a node
    Nodes come and go.

    Scenario: A true claim
      When the node "a1" is lost
      Then "<i>bert" runs on the node "<b>&b1"

  Rule: Ranks go where they are told {MARKUP}
    Scenario: A false claim
      Then "<i>bert" runs with these ranks:
        | rank | node   |
        | 0    | <b>&b1 |

  Rule: Nothing leaks
    Scenario: A careless step
      Then a step spills the cluster's credentials

  Rule: Pictures decide nothing
    Scenario: A picture that cannot be drawn
      When drawing breaks

    @needs:kueue>=99
    Scenario: Too new
      Then "<i>bert" runs
"""
STEPS = """
import allure
from behave import step
from rackproof.report import pictures

@step("a step spills the cluster's credentials")
def spill(context):
    kubeconfig = context.story.stage.connection.directory.kubeconfig
    allure.attach.file(kubeconfig, "kubeconfig")
    raise RuntimeError(kubeconfig.read_text())

@step("drawing breaks")
def break_drawing(context):
    context.story.notes += ["Taken at <b>noon"] * 2
    pictures.build_placement_snapshot = None
"""


@pytest.fixture(scope="module")
def project(lab, tmp_path_factory):
    # Allure would interpret this directory name as a glob pattern.
    project_directory = tmp_path_factory.mktemp("project") / "[a] *"
    (project_directory.parent / "console.txt").write_text(run_feature(project_directory, FEATURE, steps=STEPS).output)
    process = run_rackproof("report", cwd=project_directory)
    assert process.returncode == 0, process.stderr
    return project_directory


@pytest.fixture(scope="module")
def results(project):
    return {result.name: result for result in read_results([project / "reports/allure-results"])}


@pytest.fixture(scope="module")
def allure_page(project):
    return (project / "reports/allure/index.html").read_text()


def list_svg_texts(result, attachment_name):
    [file] = [attachment.file for attachment in result.attachments if attachment.name == attachment_name]
    return [text.text for text in ElementTree.parse(file).iterfind(".//{*}text") if text.text]


def read_embedded_json(page, name):
    """Parse the data file `name`, which the single-file report `page` embeds as base64."""
    return json.loads(base64.b64decode(re.search(rf'"{re.escape(name)}",\s*"([^"]*)"', page)[1]))


def test_placement_diagram_shows_before_and_after_cluster_change(results):
    diagram_text = " | ".join(list_svg_texts(results["A true claim"], PLACEMENT_TITLE))
    before, after = diagram_text.split(" | After | ")
    assert before.startswith('Before the node "a1" is lost')
    assert "a1 | 1 GPU, l4 | <i>bert | #0 | full" in before
    assert "<b>&b1 | 2 GPUs, h100 | 2 GPUs free" in before
    assert "a1 | 1 GPU, l4 | GONE" in after
    assert "<b>&b1 | 2 GPUs, h100 | <i>bert | #0 | 1 GPU free" in after
    assert "≠" not in diagram_text


def test_placement_diagram_shows_expected_and_actual_after_failed_assertion(results):
    expected, actual = " | ".join(list_svg_texts(results["A false claim"], PLACEMENT_TITLE)).split(" | Actual | ")
    assert "<b>&b1 | 2 GPUs, h100 | <i>bert | #0 | ≠" in expected
    assert "a1 | 1 GPU, l4 | <i>bert | #0 | ≠" in actual


def test_timeline_is_attached_only_to_scenario_with_events(results):
    assert {'the node "a1" is lost', "node a1", "gone", "<i>bert pod #0 (1 of 2)", "<i>bert pod #0 (2 of 2)"} <= set(
        list_svg_texts(results["A true claim"], TIMELINE_TITLE)
    )
    assert TIMELINE_TITLE not in [attachment.name for attachment in results["A false claim"].attachments]


def test_quota_bars_show_usage_per_job(results):
    assert list_svg_texts(results["A false claim"], QUOTA_TITLE)[1:] == ["training", "<i>bert: 1", "1 of 3 GPUs used"]


def test_render_error_does_not_change_outcome(results):
    render_error_results = [
        result for result in results.values() if RENDER_ERROR_TITLE in [file.name for file in result.attachments]
    ]
    assert [(result.name, result.outcome) for result in render_error_results] == [
        ("A picture that cannot be drawn", "passed")
    ]


def test_live_pass_notes_are_escaped_in_every_report(project, results):
    assert results["A picture that cannot be drawn"].notes == ["Taken at <b>noon"]
    assert "Taken at &lt;b&gt;noon" in (project / "reports/index.html").read_text()
    assert (project / "reports/summary.md").read_text().count(r"Taken at \<b\>noon") == 1


def test_lab_token_appears_in_no_report(lab, project, results):
    token = json.loads(Path(lab).read_text())["users"][0]["user"]["token"]
    assert "rackproof-lab" in results["A careless step"].message
    files = [project.parent / "console.txt", *filter(Path.is_file, (project / "reports").rglob("*"))]
    assert [file.name for file in files if token.encode() in file.read_bytes()] == []


def test_summary_lists_rule_statuses_by_descending_severity(project):
    summary = (project / "reports/summary.md").read_text()
    assert summary.startswith("## ✕ 1 of 4 promises is not kept\n")
    assert re.findall(r"^\| . ([a-z ]+) \| (\w+ \w+)", summary, re.M) == [
        ("not kept", "Ranks go"),
        ("not known", "Nothing leaks"),
        ("partly tested", "Pictures decide"),
        ("kept", "Work outlives"),
    ]
    assert not re.search(r"(?<!\\)<", re.sub(r"(?s)```.*?```", "", summary))


def test_index_page_has_no_script_and_escapes_names(project):
    page = (project / "reports/index.html").read_text()
    assert "&lt;img src=x" in page
    assert not re.search(r'<script|<img src=x|<i>bert|src="(?!data:)', page)


def test_allure_report_is_single_file_without_external_resources(project, allure_page):
    assert [file.name for file in (project / "reports/allure").iterdir()] == ["index.html"]
    assert not re.search(r"""(src|href)=["']?(https?:)?//|gtag|dataLayer""", allure_page)


def test_allure_counts_every_scenario(allure_page):
    counts = read_embedded_json(allure_page, "widgets/statistic.json")
    assert [counts[status] for status in ("total", "passed", "failed", "broken", "skipped")] == [5, 2, 1, 1, 1]


def test_allure_categorizes_each_non_passing_outcome(allure_page):
    nodes = read_embedded_json(allure_page, "widgets/categories.json")["nodes"]
    assert {
        node["name"]: [nodes[child]["name"] for child in node["childrenIds"]]
        for node in nodes.values()
        if node["type"] == "category"
    } == {
        "Broken promises": ["A false claim"],
        "Trouble with the set-up": ["A careless step"],
        "Unsupported here": ["Too new"],
    }


def test_history_grows_with_each_run_and_not_with_each_report(project, tmp_path):
    project_copy = shutil.copytree(project, tmp_path / "again")
    history = project_copy / "reports/history.jsonl"
    history.write_text(history.read_text() + '{"cut short')
    assert run_rackproof("report", cwd=project_copy).returncode == 0
    assert len(history.read_text().splitlines()) == 1
    run_feature(project_copy, FEATURE, "--name", "Too new", steps=STEPS)
    assert run_rackproof("report", cwd=project_copy).returncode == 0
    assert [len(json.loads(line)["testResults"]) for line in history.read_text().splitlines()] == [5, 1]


def test_results_from_several_clusters_produce_grid(project, tmp_path):
    other_results = shutil.copytree(project / "reports/allure-results", tmp_path / "other")
    for file in other_results.glob("*-result.json"):
        result = json.loads(file.read_text())
        result["historyId"] += "-other"
        result["parameters"] = [{"name": "cluster", "value": "staging"}]
        file.write_text(json.dumps(result))
    process = run_rackproof(
        "report", "--no-allure", "reports/allure-results", other_results, "-D", f"reports={tmp_path}", cwd=project
    )
    assert process.returncode == 0, process.stderr
    assert "<th>cluster</th><th>local</th><th>staging</th>" in (tmp_path / "index.html").read_text()
    assert 'class="grid"' not in (project / "reports/index.html").read_text()


@pytest.mark.parametrize("name", ["index.html", "summary.md"])
def test_report_does_not_overwrite_foreign_file(project, tmp_path, name):
    (tmp_path / name).write_text("mine")
    process = run_rackproof("report", "--no-allure", "reports/allure-results", "-D", f"reports={tmp_path}", cwd=project)
    assert process.returncode == 1 and f"{name} is not marked as Rackproof's" in process.stderr
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {name: "mine"}


def test_report_without_results_suggests_running_behave(tmp_path):
    process = run_rackproof("report", cwd=tmp_path)
    assert process.returncode == 1
    assert re.fullmatch(r"There are no results in .*\. Run behave first\.\n", process.stderr)


@pytest.mark.extra
def test_index_page_expands_failures_and_toggles_without_javascript(chromium, project, tmp_path):
    file = shutil.copy(project / "reports/index.html", tmp_path / "index.html")
    page, unexpected_events = open_page(
        chromium, file, java_script_enabled=False, viewport={"width": 420, "height": 800}
    )
    assert page.get_by_role("heading", level=1).inner_text() == "1 of 4 promises is not kept"
    pictures = page.get_by_role("img", name=PLACEMENT_TITLE)
    assert pictures.count() == 2
    page.get_by_text("Work outlives a node").click()
    page.get_by_text("A true claim").click()
    assert pictures.count() == 3
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 100)")
    assert page.evaluate("document.documentElement.scrollWidth") == 420
    assert page.pdf().startswith(b"%PDF")
    assert unexpected_events == []


@pytest.mark.extra
def test_allure_page_shows_tree_description_and_diagram_in_browser(chromium, project, tmp_path):
    page, unexpected_events = open_page(
        chromium, shutil.copy(project / "reports/allure/index.html", tmp_path / "index.html")
    )
    page.get_by_text(f"Ranks go where they are told {MARKUP}").wait_for()
    page.get_by_text("A false claim").click()
    page.frame_locator("iframe").first.get_by_text(f"Close is *fast*. {MARKUP}").wait_for()
    page.get_by_text(PLACEMENT_TITLE).first.click()
    page.wait_for_function("[...document.images].some(image => image.naturalWidth > 400)")
    assert unexpected_events == []
