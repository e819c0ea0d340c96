"""Test the links, verdicts and layout of the report pages, on stored results and without a cluster."""

import http.server
import json
import re
import shutil
import threading
from uuid import uuid4

import pytest
from browser import DESKTOP, PHONE, open_page
from harness import ROOT, run_rackproof
from placement_snapshots import GPU, build_snapshot

from rackproof.report.allure_report import DATA_SCRIPT_START
from rackproof.report.output_files import ResultsDirectory
from rackproof.report.ownership import is_own_history
from rackproof.report.pages import write_pages
from rackproof.report.pictures.boxes import WORK_COLORS
from rackproof.report.pictures.placement import Panel, PlacementDiagram
from rackproof.report.stored import read_results
from rackproof.report.synthetic_result import build_broken_result
from rackproof.report.verdicts import RunVerdicts

MARKUP = "<img src=x onerror=alert(1)>"
RELEASED_RESULTS = ROOT / "tests/data/released_results"
"""A known fault as the first release stored it, with its pictures and one of its logs."""
OLD, NEW = {"kueue": "0.17.8"}, {"kueue": "0.19.2"}
STALL_SECONDS = 5
MEDIA_TYPES = {"svg": "image/svg+xml", "csv": "text/csv", "txt": "text/plain"}


def store_result(directory, name, outcome, cell=None, rule=None, line=None, columns=None, attachments=None):
    """Store a result of three steps, which stopped at the second unless it passed. A table belongs to the first."""
    status = outcome if outcome in ("passed", "failed", "broken") else "skipped"
    details = {} if outcome == "passed" else {"statusDetails": {"message": f"{outcome.capitalize()}: why"}}
    files, links = {}, []
    for title, (suffix, content) in (attachments or {}).items():
        files[source := f"{uuid4()}-attachment.{suffix}"] = content.encode()
        links.append({"name": title, "source": source, "type": MEDIA_TYPES[suffix]})
    labels = {"framework": "behave", "feature": "Racks", "outcome": outcome, "story": rule or f"Rule of {name}"}
    parameters = [*(columns or {}).items(), ("cluster", "local"), *(cell or {}).items()]
    document = {
        "uuid": str(uuid4()),
        "name": name,
        "testCaseId": name,
        "historyId": f"{name}{cell}",
        "titlePath": ["Racks"],
        "status": status,
        "start": 1000,
        "stop": 2000,
        "steps": [
            {"name": "Given first", "status": "passed", "attachments": [x for x in links if x["name"] == ".table"]},
            {"name": "Then second", "status": status, **details},
            {"name": "And third", "status": "passed" if outcome == "passed" else "skipped"},
        ],
        "attachments": [link for link in links if link["name"] != ".table"],
        "labels": [
            {"name": key, "value": value}
            for key, value in (labels | {"location": f"a.feature:{line or ord(name[0])}"}).items()
        ],
        "parameters": [{"name": key, "value": value} for key, value in parameters],
        **details,
    }
    ResultsDirectory(directory).add_files(files | {f"{uuid4()}-result.json": json.dumps(document).encode()})


def read_verdicts(directory):
    return RunVerdicts(read_results([directory]))


def render_index(directory):
    return write_pages([directory], read_verdicts(directory), directory / "pages", True)[0].read_text()


@pytest.mark.parametrize(
    ("outcomes_by_cell", "headline", "status"),
    [
        ([(OLD, "known fault"), (NEW, "passed")], "1 of 2 releases keeps all 2 promises", "known fault"),
        ([(OLD, "passed"), (NEW, "passed")], "Every release keeps all 2 promises", "kept"),
        ([(OLD, "unsupported"), (NEW, "failed")], "No release is proved to keep all 2 promises", "not kept"),
        (
            [({"scheduler": "kai"}, "unsupported"), ({"scheduler": "kueue"}, "passed")],
            "1 of 2 schedulers keeps all 2 promises",
            "not tested",
        ),
        (
            [({"gpu_allocation": "dra"}, "broken"), ({"gpu_allocation": "device-plugin"}, "passed")],
            "1 of 2 GPU allocation modes keeps all 2 promises",
            "not known",
        ),
        (
            [(OLD | {"kubernetes": "1.30.3"}, "passed"), (NEW | {"kubernetes": "1.34.3"}, "passed")],
            "Every configuration keeps all 2 promises",
            "kept",
        ),
    ],
)
def test_matrix_headline_counts_cells_that_keep_every_promise(tmp_path, outcomes_by_cell, headline, status):
    for cell, outcome in outcomes_by_cell:
        for name in ("a", "b"):
            store_result(tmp_path, name, outcome, cell)
    verdicts = read_verdicts(tmp_path)
    assert (verdicts.headline, verdicts.status) == (headline, status)


def test_cell_that_lacks_a_scenario_does_not_keep_its_promise(tmp_path):
    for name, cell in (("a", OLD), ("a", NEW), ("b", NEW)):
        store_result(tmp_path, name, "passed", cell, rule="One rule")
    assert [entry.status for entry in read_verdicts(tmp_path).cells] == ["partly tested", "kept"]


def test_startup_error_affects_only_its_own_cell(tmp_path):
    store_result(tmp_path, "a", "passed", NEW)
    ResultsDirectory(tmp_path).add_files(build_broken_result("It starts", "No lab", {"cluster": "local"} | OLD))
    assert [(entry.status, entry.summary) for entry in read_verdicts(tmp_path).cells] == [
        ("not known", "0 of 1 promise kept, 1 not known. A run did not start"),
        ("kept", "1 of 1 promise kept"),
    ]


def test_startup_error_of_unknown_cell_leaves_no_cell_proved(tmp_path):
    """A shard that does not start records no versions, and its scenarios are missing from the report."""
    for cell in (OLD, NEW):
        store_result(tmp_path, "a", "passed", cell)
    ResultsDirectory(tmp_path).add_files(build_broken_result("It starts", "No lab", {}))
    verdicts = read_verdicts(tmp_path)
    assert (verdicts.headline, verdicts.status) == ("No release is proved to keep the promise", "not known")


def test_outline_column_named_like_an_axis_makes_no_matrix(tmp_path):
    for name in ("a", "b"):
        store_result(tmp_path, name, "passed", columns={"scheduler": name, "cluster": name})
    assert read_verdicts(tmp_path).headline == "All 2 promises are kept"


def test_matrix_pages_lead_with_a_verdict_for_each_release(tmp_path):
    store_result(tmp_path, "a", "known fault", OLD)
    store_result(tmp_path, "a", "passed", NEW)
    page = render_index(tmp_path)
    assert page.index("kueue 0.19.2:</b> 1 of 1") < page.index('class="grid"') < page.index('class="promise"')
    summary = (tmp_path / "pages/summary.md").read_text()
    assert "- ! **kueue 0.17.8:** 0 of 1 promise kept, 1 with a known fault\n- ✓ **kueue 0.19.2:** 1 of 1" in summary
    assert "| ! known fault on 0.17.8; ✓ kept on 0.19.2 | Rule of a |" in summary


def test_anchors_survive_moved_lines_other_outcomes_and_new_scenarios(tmp_path):
    store_result(tmp_path / "first", "Привет", "passed", line=5)
    store_result(tmp_path / "second", "Привет", "failed", line=9)
    store_result(tmp_path / "second", "Пока", "passed", line=2)
    first, second = (
        re.findall(r'id="((?:scenario|promise)-[^"]*)"', render_index(tmp_path / name)) for name in ("first", "second")
    )
    assert (len(first), len(set(second))) == (2, 4)
    assert set(first) < set(second)


def test_released_known_fault_is_marked_at_its_step_with_its_pictures(tmp_path):
    page = render_index(shutil.copytree(RELEASED_RESULTS, tmp_path / "results"))
    assert re.findall(r'<li class="(\w+)">', page) == ["passed", "passed", "passed", "known_fault", "skipped"]
    assert re.search(r"runs in one rack\s*<b class=\"here\">← failed here: a known fault", page)
    assert "is a bug that has already been reported" in page
    assert page.count("data:image/svg+xml") == 2


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """The reports of a matrix with every outcome, a wide table and 1,024 nodes."""
    directory = tmp_path_factory.mktemp("matrix")
    results = directory / "reports/allure-results"
    diagram = PlacementDiagram([Panel("", build_snapshot(1024, 512, nodes_per_rack=32))], GPU, lambda _: WORK_COLORS[0])
    attachments = {
        ".table": ("csv", "node,has,labels,taints\ngpu-node-1,8 GPUs,accelerator=h100,maintenance=true:NoSchedule"),
        "where the pods went": ("svg", diagram.render_sequence()),
    }
    for name, outcome in (("a", "known fault"), (f"b {MARKUP}", "failed"), ("c", "broken"), ("d", "unsupported")):
        store_result(results, name, outcome, OLD, attachments={"log of scheduler": ("txt", f"log line of {outcome}")})
        store_result(results, name, "passed", NEW, attachments=attachments if name == "d" else {})
    completed = run_rackproof("report", cwd=directory)
    assert completed.returncode == 0, completed.stderr
    return directory / "reports"


def test_allure_counts_known_fault_as_failed_and_leaves_stored_result_skipped(reports):
    history = json.loads((reports / "history.jsonl").read_text())["testResults"].values()
    assert sorted(entry["status"] for entry in history if entry["name"] == "a") == ["failed", "passed"]
    stored_results = (json.loads(file.read_text()) for file in reports.glob("allure-results/*-result.json"))
    assert sorted(result["status"] for result in stored_results if result["name"] == "a") == ["passed", "skipped"]


def test_history_written_in_ci_is_recognized(tmp_path):
    store_result(tmp_path / "reports/allure-results", "a", "passed")
    env = {"GITHUB_ACTIONS": "true", "GITHUB_REF_NAME": "7/merge", "GITHUB_SERVER_URL": "https://example.com"}
    assert run_rackproof("report", cwd=tmp_path, env=env).returncode == 0
    history = (tmp_path / "reports/history.jsonl").read_bytes()
    assert json.loads(history)["name"] != "Rackproof"
    assert is_own_history(history)
    assert '"reportName":"Rackproof: The promise is kept' in (tmp_path / "reports/allure/index.html").read_text()


@pytest.mark.extra
@pytest.mark.parametrize("viewport", [DESKTOP, PHONE])
def test_each_grid_link_opens_its_scenario_without_javascript(chromium, reports, viewport):
    page, unexpected_events = open_page(chromium, reports / "index.html", java_script_enabled=False, viewport=viewport)
    links = page.locator(".grid td a")
    assert links.count() == 8
    for link in links.all():
        link.click()
        summary = page.locator("details[open]:has(> :target) > summary")
        assert link.inner_text() in summary.inner_text()
        assert 0 <= summary.bounding_box()["y"] < viewport["height"]
    shared_page, _ = open_page(chromium, reports / "index.html", page.url[page.url.index("#") :], viewport=viewport)
    assert shared_page.locator(":target").get_by_text("Given first").is_visible()
    assert unexpected_events == []


@pytest.mark.extra
@pytest.mark.parametrize("viewport", [DESKTOP, PHONE])
def test_pictures_keep_their_size_and_tables_their_words(chromium, reports, viewport):
    page, _ = open_page(chromium, reports / "index.html", viewport=viewport)
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]
    assert page.evaluate("[...document.images].map(image => image.width / image.naturalWidth)") == [1]
    line_counts = page.evaluate("""[...document.querySelectorAll('.steps td, .grid thead th')].map(cell => {
        const range = document.createRange();
        range.selectNodeContents(cell);
        return range.getClientRects().length;
    })""")
    assert line_counts == [1] * 11


@pytest.mark.extra
@pytest.mark.parametrize("outcome", ["known fault", "failed", "broken"])
def test_failure_links_to_its_logs_in_allure(chromium, reports, outcome):
    page, unexpected_events = open_page(chromium, reports / "index.html")
    page.locator(".grid td a", has_text=outcome).click()
    page.locator(":target").get_by_role("link", name="Logs in Allure").click()
    page.get_by_text("log of scheduler").click()
    page.get_by_text(f"log line of {outcome}").wait_for()
    assert unexpected_events == []


@pytest.mark.extra
def test_allure_page_waits_for_data_that_arrives_after_its_script_has_started(chromium, reports):
    content, missing_paths = (reports / "allure/index.html").read_bytes(), []
    data_offset, has_requested_data = content.rindex(DATA_SCRIPT_START), threading.Event()

    class StallingHandler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path != "/":
                missing_paths.append(self.path)
                has_requested_data.set()
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(content[:data_offset])
            has_requested_data.wait(STALL_SECONDS)
            return self.wfile.write(content[data_offset:])

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), StallingHandler) as server, chromium.new_page() as page:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        server.shutdown()
        assert missing_paths == []
        page.get_by_text("1 of 2 releases keeps all 4 promises").wait_for()
        page.get_by_text("kueue 0.19.2: 4 of 4 promises kept").wait_for()


@pytest.mark.extra
def test_allure_shows_success_rate_only_if_every_scenario_ran(chromium, reports, tmp_path):
    store_result(tmp_path / "reports/allure-results", "a", "passed")
    assert run_rackproof("report", cwd=tmp_path).returncode == 0
    for directory, expected in ((reports, False), (tmp_path / "reports", True)):
        success_rate = open_page(chromium, directory / "allure/index.html")[0].get_by_label("Success rate")
        success_rate.wait_for(state="attached")
        assert success_rate.is_visible() == expected
