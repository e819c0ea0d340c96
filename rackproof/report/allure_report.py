"""Builds the Allure report as a single HTML file that works offline and makes no network requests."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import orjson

from rackproof.errors import InfrastructureError
from rackproof.programs.allure import ALLURE
from rackproof.programs.install import install_programs
from rackproof.report import stored
from rackproof.report.allure_input import write_allure_input
from rackproof.report.output_files import ALLURE_INDEX_PATH, HISTORY_FILE_NAME, replace_pages
from rackproof.report.ownership import (
    ALLURE_REPORT_NAME,
    choose_writable_file,
    is_own_history,
)
from rackproof.report.results import Outcome
from rackproof.report.verdicts import RunVerdicts

ANALYTICS_SCRIPT_PATTERN = re.compile(
    rb"<script[^>]*googletagmanager[^>]*>\s*</script>|<script>\s*window\.dataLayer.*?</script>", re.S
)
DATA_SCRIPT_START = b"window.allureReportDataReady = false;"
HEAD_ELEMENTS = (
    b'<meta name="viewport" content="width=device-width">'
    # Allure's script can run before the parser reaches the data. It waits for the data only if this object exists,
    # and otherwise requests files that a single-file report does not have.
    b"<script>window.allureReportData = {};</script>"
    # The success rate ignores skipped results, so it could be 100% although a cell supports no scenario.
    b'<style>article:has(> svg [fill*="status-skipped"]) > [data-chart-tooltip-trigger] { display: none }</style>'
)
REPORT_NAME_OPTION = f'"reportName":"{ALLURE_REPORT_NAME}'.encode()
MAX_HISTORY_RUNS = 20
CATEGORIES = {
    Outcome.FAILED: "Broken promises",
    Outcome.BROKEN: "Trouble with the set-up",
    Outcome.UNSUPPORTED: "Unsupported here",
    Outcome.KNOWN_FAULT: "Known faults",
}
ALLURE_CONFIG = {
    "name": ALLURE_REPORT_NAME,
    "output": "report",
    "historyPath": HISTORY_FILE_NAME,
    "hideLabels": [
        stored.FEATURE_DESCRIPTION_LABEL,
        stored.RULE_DESCRIPTION_LABEL,
        stored.SCENARIO_DESCRIPTION_LABEL,
        stored.NOTE_LABEL,
        stored.RULE_LINE_LABEL,
        "framework",
        "language",
    ],
    "categories": [
        {"name": name, "matchers": {"labels": {"outcome": f"^{outcome}$"}}, "groupByMessage": False, "expand": True}
        for outcome, name in CATEGORIES.items()
    ],
    "plugins": {"awesome": {"options": {"singleFile": True, "reportLanguage": "en"}}},
}


def build_report(results_directories: Sequence[Path], verdicts: RunVerdicts, reports_directory: Path) -> Path:
    """Merge `results_directories`, such as those of a run's shards, into one report, and return its path."""
    start_times = {result.start_time_ms for result in verdicts.results}
    history_file = choose_writable_file(reports_directory / HISTORY_FILE_NAME, is_own_history)
    for failure in install_programs([ALLURE]).values():
        raise InfrastructureError(failure)
    with tempfile.TemporaryDirectory() as temporary_path:
        temporary_directory = Path(temporary_path)
        # Copy to a fixed name, since Allure treats a path as a glob and does not follow symlinks.
        write_allure_input(results_directories, verdicts, temporary_directory / "results")
        (temporary_directory / HISTORY_FILE_NAME).write_bytes(_read_previous_runs(history_file, start_times))
        (temporary_directory / "allurerc.json").write_bytes(orjson.dumps(ALLURE_CONFIG))
        ALLURE.run(["generate", "results", "--config", temporary_directory / "allurerc.json"], temporary_directory)
        report_file = reports_directory / ALLURE_INDEX_PATH
        page = (temporary_directory / "report/index.html").read_bytes()
        replace_pages({report_file: _patch_page(page, verdicts.headline)})
        shutil.copyfile(temporary_directory / HISTORY_FILE_NAME, history_file)
    return report_file


def _patch_page(page: bytes, headline: str) -> bytes:
    """Remove the analytics scripts from Allure's `page`, make it wait for its embedded data, and add `headline`.

    The configured name cannot hold `headline`, since it also identifies the history file.
    """
    # The data is the last element, and can be a hundred megabytes, so only the part before it is searched.
    data_offset = page.rindex(DATA_SCRIPT_START)
    markup = ANALYTICS_SCRIPT_PATTERN.sub(b"", page[:data_offset])
    markup = markup.replace(REPORT_NAME_OPTION, REPORT_NAME_OPTION + f": {headline}".encode(), 1)
    return markup.replace(b"<head>", b"<head>" + HEAD_ELEMENTS, 1) + page[data_offset:]


def _read_previous_runs(history_file: Path, start_times: set[int]) -> bytes:
    """Return the recent entries of `history_file`, excluding the current run, so that a rebuild adds no duplicate.

    The current run is identified by the `start_times` of its scenarios.
    """
    retained_lines = []
    if history_file.exists():
        for line in history_file.read_bytes().splitlines():
            # A truncated line would make Allure fail.
            with suppress(AttributeError, KeyError, TypeError, ValueError):
                if (
                    not {test_result["start"] for test_result in orjson.loads(line)["testResults"].values()}
                    <= start_times
                ):
                    retained_lines.append(line + b"\n")
    return b"".join(retained_lines[1 - MAX_HISTORY_RUNS :])
