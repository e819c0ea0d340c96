"""allure-behave's formatter, adapted to record one scenario and to take its status from a `Result`.

The upstream formatter omits every scenario inside a Rule, and reports a hook error as a pass.
"""

import html
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import allure_commons
import attr
import orjson
from allure_behave.formatter import AllureFormatter
from allure_behave.listener import AllureListener
from allure_commons.mapping import labels_set, parse_tag
from allure_commons.model2 import Label, Link, Parameter, StatusDetails
from allure_commons.utils import md5, now, uuid4

from rackproof.report import stored
from rackproof.report.redaction import redact_credentials
from rackproof.report.results import Outcome, Result

SCENARIO_STATUS = {Outcome.PASSED: "passed", Outcome.FAILED: "failed", Outcome.BROKEN: "broken"}
STEP_STATUS = {
    "passed": "passed",
    "failed": "failed",
    "skipped": "skipped",
    "untested": "skipped",
}
RACKPROOF_TAG_PREFIXES = ("needs:", "known-fault:", "guards-against:")
IMAGE_SUFFIXES = (".svg", ".png", ".jpg", ".gif")


class _InMemoryFileLogger:
    """Replaces Allure's file logger with an in-memory buffer. The run writes it only for collected scenarios."""

    def __init__(self) -> None:
        self.contents_by_name: dict[str, bytes] = {}

    @allure_commons.hookimpl  # type: ignore[untyped-decorator]
    def report_result(self, result: Any) -> None:
        fields = attr.asdict(result, filter=lambda _, value: bool(value) or value is False)
        self.contents_by_name[result.file_pattern.format(prefix=uuid4())] = orjson.dumps(fields, default=str)

    @allure_commons.hookimpl  # type: ignore[untyped-decorator]
    def report_container(self, container: Any) -> None:
        self.report_result(container)

    @allure_commons.hookimpl  # type: ignore[untyped-decorator]
    def report_attached_file(self, source: str, file_name: str) -> None:
        self.report_attached_data(Path(source).read_bytes(), file_name)

    @allure_commons.hookimpl  # type: ignore[untyped-decorator]
    def report_attached_data(self, body: str | bytes, file_name: str) -> None:
        content = body.encode(errors="replace") if isinstance(body, str) else body
        if not file_name.endswith(IMAGE_SUFFIXES):
            content = redact_credentials(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        self.contents_by_name[file_name] = content


class Recorder(AllureFormatter):  # type: ignore[misc]
    def __init__(self, config: Any, scenario: Any, cell_parameters: Mapping[str, str], has_unique_title: bool) -> None:
        """`cell_parameters` distinguishes this run from others whose results may share a report.

        `has_unique_title` is false if another feature in the run has the same title as the feature of `scenario`.
        """
        self.listener, self._file_logger = AllureListener(config), _InMemoryFileLogger()
        self._scenario, self._cell_parameters = scenario, cell_parameters
        self._feature_path, self._has_unique_title = get_feature_path(config, scenario), has_unique_title
        self._allure_steps: list[Any] = []
        self.step_start_times: list[float] = []
        """`time.monotonic()` values, as in the journal."""

    @contextmanager
    def record_scenario(self) -> Iterator[None]:
        """Route `allure.attach` and `allure.step` to this scenario within the block."""
        for plugin in (self.listener, self._file_logger):
            allure_commons.plugin_manager.register(plugin)
        try:
            self.listener.start_scenario(self._scenario)
            yield
        finally:
            for plugin in (self.listener, self._file_logger):
                allure_commons.plugin_manager.unregister(plugin)

    def feature(self, feature: Any) -> None:
        """Do nothing. The base class wraps the feature's scenarios here, to detect when each starts and stops."""

    def eof(self) -> None:
        """Do nothing: a single scenario has no file to close."""

    def step(self, step: Any) -> None:
        """Do nothing. Steps are read from the scenario, since behave reports none for one that never starts."""

    def match(self, match: Any) -> None:
        self.step_start_times.append(time.monotonic())
        self.listener.start_behave_step(list(self._scenario.all_steps)[len(self._allure_steps)])
        self._allure_steps.append(self.listener.logger.get_item(self.listener.current_step_uuid))

    def result(self, result: Any) -> None:
        self.listener.logger.stop_step(self.listener.current_step_uuid, stop=now())

    def finish_scenario(self, result: Result, links: list[str]) -> None:
        """Store the Allure files in `result.files`, and redact credentials from the messages of `result`."""
        result.message, result.trace = redact_credentials(result.message), redact_credentials(result.trace)
        result.notes = list(dict.fromkeys(redact_credentials(note) for note in result.notes if note))
        for step in result.steps:
            step.message = redact_credentials(step.message)
        for _ in result.steps[len(self._allure_steps) :]:
            self.match(None)
            self.result(None)
        for allure_step, step in zip(self._allure_steps, result.steps, strict=True):
            allure_step.status, allure_step.stop = STEP_STATUS.get(step.status, "broken"), allure_step.stop or now()
            allure_step.statusDetails = StatusDetails(message=step.message) if step.message else None
        test = self.listener.logger.get_test(self.listener.current_scenario_uuid)
        test.status, test.stop = SCENARIO_STATUS.get(result.outcome, "skipped"), now()
        if result.message:
            prefix = "" if result.outcome.is_failure else f"{result.outcome.capitalize()}: "
            test.statusDetails = StatusDetails(message=prefix + result.message, trace=result.trace)
        test.links += [Link("issue", url, url) for url in links]
        test.labels.append(Label("outcome", result.outcome.value))
        self._set_identity(test)
        self._set_description(test, result.notes)
        self.listener.logger.close_test(test.uuid)
        result.files = self._file_logger.contents_by_name

    def _set_identity(self, test: Any) -> None:
        scenario, rule = self._scenario, find_parent_rule(self._scenario)
        if rule:
            parsed_tags = [parse_tag(tag, self.listener.issue_pattern, self.listener.link_pattern) for tag in rule.tags]
            test.labels = labels_set(
                [*(parsed_tag for parsed_tag in parsed_tags if isinstance(parsed_tag, Label)), *test.labels]
            )
            test.links += [parsed_tag for parsed_tag in parsed_tags if isinstance(parsed_tag, Link)]
            test.labels += [Label("story", rule.name), Label(stored.RULE_LINE_LABEL, str(rule.line))]
        test.labels = [
            label
            for label in test.labels
            if not (label.name == "tag" and label.value.startswith(RACKPROOF_TAG_PREFIXES))
        ]
        title = scenario.feature.name or scenario.feature.keyword
        title = title if self._has_unique_title else f"{title} ({self._feature_path})"
        test.titlePath = [title, *([rule.name] if rule else [])]
        # Allure treats results with equal names as retries of one test, and shows only the last.
        same_name_scenarios = [
            candidate for candidate in scenario.feature.walk_scenarios() if candidate.name == scenario.name
        ]
        duplicate_index = next(index for index, candidate in enumerate(same_name_scenarios) if candidate is scenario)
        test.testCaseId = md5(
            self._feature_path.parts,
            scenario.feature.name,
            scenario.name,
            f"\n{duplicate_index}" if duplicate_index else 0,
        )
        test.parameters = [
            *(test.parameters or ()),
            *(Parameter(name, value) for name, value in self._cell_parameters.items()),
        ]
        test.historyId = md5(test.testCaseId, *self._cell_parameters.values())

    def _set_description(self, test: Any, notes: list[str]) -> None:
        """Set the description of `test`. Allure has only one, so it includes those of the feature and the Rule."""
        scenario, rule = self._scenario, find_parent_rule(self._scenario)
        statements = {
            stored.FEATURE_DESCRIPTION_LABEL: scenario.feature,
            stored.RULE_DESCRIPTION_LABEL: rule,
            stored.SCENARIO_DESCRIPTION_LABEL: scenario,
        }
        paragraphs = []
        for label, statement in statements.items():
            description = " ".join(statement.description) if statement else ""
            test.labels += [Label(label, description)] if description else []
            title = f"{statement.keyword}: {statement.name}. " if statement and statement is not scenario else ""
            paragraphs += (
                [f"<p><b>{html.escape(title)}</b>{html.escape(description)}</p>"] if title or description else []
            )
        test.labels += [Label(stored.NOTE_LABEL, note) for note in notes]
        paragraphs += [f"<p><b>Note: </b>{html.escape(note)}</p>" for note in notes]
        # Allure would parse a plain description as Markdown.
        test.description, test.descriptionHtml = None, "".join(paragraphs)
        test.labels.append(Label(stored.LOCATION_LABEL, f"{self._feature_path}:{scenario.line}"))


def get_feature_path(config: Any, statement: Any) -> Path:
    """Return the file of `statement`, relative to the common ancestor of the project and the working directory."""
    return Path(os.path.relpath(statement.filename, os.path.commonpath([config.base_dir, Path.cwd()])))


def find_parent_rule(scenario: Any) -> Any:
    parent = scenario.parent
    while parent is not None and parent.type != "rule":
        parent = parent.parent
    return parent
