"""Writes the HTML page of Rule results, and its Markdown summary."""

import base64
import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path

import jinja2

from rackproof import markdown
from rackproof.formatting import format_count
from rackproof.report import rule_results, stored
from rackproof.report.allure_input import compute_allure_id
from rackproof.report.anchors import Anchors
from rackproof.report.output_files import (
    ALLURE_INDEX_PATH,
    INDEX_FILE_NAME,
    SUMMARY_FILE_NAME,
    replace_pages,
)
from rackproof.report.results import Outcome, format_outcome_counts
from rackproof.report.rule_results import RuleStatus
from rackproof.report.verdicts import RunVerdicts

MAX_LISTED_SCENARIOS = 3
IMAGE_MEDIA_TYPES = ("image/svg+xml", "image/png", "image/jpeg")
TABLE_LINE_PATTERN = re.compile(r"\S {2,}\S")
"""Matches a line of aligned columns in a message."""
STATUS_SYMBOLS = {
    RuleStatus.KEPT: "✓",
    RuleStatus.NOT_KEPT: "✕",
    RuleStatus.UNKNOWN: "?",
    RuleStatus.KNOWN_FAULT: "!",
    RuleStatus.PARTLY_TESTED: "◐",
    RuleStatus.NOT_TESTED: "○",
}


def write_pages(
    results_directories: Sequence[Path], verdicts: RunVerdicts, reports_directory: Path, with_allure: bool
) -> list[Path]:
    results = verdicts.results
    template_context = {
        "results": results,
        "verdicts": verdicts,
        "features": verdicts.features,
        "environment": stored.read_environment(results_directories),
        "ended": datetime.fromtimestamp(max(result.end_time_ms for result in results) / 1000, UTC).strftime(
            "%Y-%m-%d %H:%M UTC"
        ),
        "grid": verdicts.grid if verdicts.cells else None,
        "allure": ALLURE_INDEX_PATH if with_allure else None,
        "anchors": Anchors(verdicts.features),
        "notes": _group_by_text(results, lambda result: result.notes),
        "unsupported_causes": _group_by_text(
            [result for result in results if result.outcome is Outcome.UNSUPPORTED], lambda result: [result.reason]
        ),
    }
    template_environment = _create_template_environment()
    templates = {
        reports_directory / name: template_environment.get_template(f"{name}.jinja")
        for name in (INDEX_FILE_NAME, SUMMARY_FILE_NAME)
    }
    replace_pages({file: template.render(template_context).encode() for file, template in templates.items()})
    return list(templates)


def _group_by_text(
    results: Sequence[stored.StoredResult], list_texts: Callable[[stored.StoredResult], list[str]]
) -> dict[str, list[str]]:
    """Map each distinct text from `list_texts` to the names of the scenarios that have it."""
    scenarios: dict[str, dict[object, str]] = defaultdict(dict)
    for result in results:
        for text in list_texts(result):
            scenarios[text][result.location] = rule_results.format_scenario_name(result.name)
    return {text: list(names.values()) for text, names in scenarios.items()}


def _create_template_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=jinja2.select_autoescape(["html.jinja"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        DIRECTORY_PARAMETER=stored.DIRECTORY_PARAMETER,
        MARKS=STATUS_SYMBOLS,
        PROSE=stored.SCENARIO_DESCRIPTION_LABEL,
        Outcome=Outcome,
        Verdict=RuleStatus,
    )
    environment.tests.update(table_line=lambda line: bool(TABLE_LINE_PATTERN.search(line)))
    environment.filters.update(
        allure_id=compute_allure_id,
        counted=format_count,
        scenario_names=_format_scenario_names,
        fenced=markdown.format_code_block,
        markdown=markdown.escape_markdown,
        pictures=_list_image_uris,
        plain=rule_results.format_scenario_name,
        tables=_read_step_tables,
        tally=lambda results: format_outcome_counts(result.outcome for result in results),
        has_logs=lambda result: any(
            attachment.name.startswith(stored.LOG_TITLE_PREFIX) for attachment in result.attachments
        ),
        verdict=lambda result: rule_results.aggregate_outcomes([result.outcome]),
        web=lambda links: [link for link in links if re.match("https?://", link)],
    )
    return environment


def _format_scenario_names(names: list[str]) -> str:
    return (
        ", ".join(f'"{name}"' for name in names)
        if len(names) <= MAX_LISTED_SCENARIOS
        else format_count(len(names), "scenario")
    )


def _list_image_uris(result: stored.StoredResult) -> list[tuple[str, str]]:
    """Return the name and data URI of each image attachment. In an `img` element, an SVG cannot run scripts."""
    return [
        (
            attachment.name,
            f"data:{attachment.media_type};base64,{base64.b64encode(attachment.file.read_bytes()).decode()}",
        )
        for attachment in result.attachments
        if attachment.media_type in IMAGE_MEDIA_TYPES and attachment.file.is_file()
    ]


def _read_step_tables(step: stored.StoredStep) -> list[list[list[str]]]:
    files = [
        attachment.file for attachment in step.attachments if attachment.name == ".table" and attachment.file.is_file()
    ]
    return [list(csv.reader(io.StringIO(file.read_text(encoding="utf-8", errors="replace")))) for file in files]
