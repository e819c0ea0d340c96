"""Patches the bugs that Rules and Backgrounds trigger in behave's built-in formatters."""

import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from behave.formatter.json import JSONFormatter
from behave.formatter.pretty import PrettyFormatter
from behave.reporter.junit import JUnitReporter
from behave.reporter.summary import AbstractSummaryReporter

from rackproof.report.ownership import PAGE_MARKERS
from rackproof.report.recorder import get_feature_path


def patch_formatter(formatter: Any) -> None:
    if isinstance(formatter, JSONFormatter):
        _patch_json_formatter(formatter)
    elif isinstance(formatter, PrettyFormatter):
        _patch_pretty_formatter(formatter)


def patch_summary_duration(reporter: Any) -> None:
    """Make a summary `reporter` show the wall-clock duration.

    behave sums the scenario durations, which overlap here, and omits those inside Rules.
    """
    if isinstance(reporter, AbstractSummaryReporter):
        start_time, original_end = time.monotonic(), reporter.end

        def patched_end() -> None:
            reporter.duration = time.monotonic() - start_time
            original_end()

        reporter.end = patched_end


def patch_junit_reporter(reporter: Any, features: Sequence[Any]) -> None:
    """Give each of `features` a unique JUnit file name, and append the Rackproof marker to that file.

    behave names a file after the feature's path below the command-line argument, so `prod/a.feature` and
    `staging/a.feature` overwrite each other.
    """
    if not isinstance(reporter, JUnitReporter):
        return
    default_names = [reporter.make_feature_filename(feature) for feature in features]
    default_counts, used_counts = Counter(default_names), Counter[str]()
    names: dict[int, str] = {}
    for feature, name in zip(features, default_names, strict=True):
        if default_counts[name] > 1:
            name = ".".join(get_feature_path(reporter.config, feature).with_suffix("").parts)
        used_counts[name] += 1
        names[id(feature)] = f"{name}~{used_counts[name]}" if used_counts[name] > 1 else name
    original_feature = reporter.feature

    def write_feature(feature: Any) -> None:
        original_feature(feature)
        if feature.status != "skipped" or reporter.show_skipped:
            with Path(reporter.config.junit_directory, f"TESTS-{names[id(feature)]}.xml").open("ab") as file:
                file.write(PAGE_MARKERS[".xml"] + b"\n")

    reporter.make_feature_filename, reporter.feature = lambda feature: names[id(feature)], write_feature


def _patch_json_formatter(formatter: Any) -> None:
    """Stop `formatter` from assigning a scenario's status to the next Rule's Background, and dropping error text."""
    original_background, original_result = formatter.background, formatter.result

    def patched_background(statement: Any) -> None:
        formatter.finish_current_scenario()
        formatter.current_scenario = None
        original_background(statement)

    def patched_result(step: Any) -> None:
        json_step = formatter.current_feature_element["steps"][formatter._step_index]
        original_result(step)
        if step.error_message:
            json_step["result"].setdefault("error_message", step.error_message)

    formatter.background, formatter.result = patched_background, patched_result


def _patch_pretty_formatter(formatter: Any) -> None:
    """Stop `formatter` from repeating the feature title before a Background, and from omitting a Rule's title.

    behave omits the title of a Rule that has no Background.
    """
    original_feature, original_rule = formatter.feature, formatter.rule

    def patched_feature(statement: Any) -> None:
        original_feature(statement)
        formatter.statement = None
        formatter.stream.write("\n")

    def patched_rule(statement: Any) -> None:
        original_rule(statement)
        formatter.print_statement()

    formatter.feature, formatter.rule = patched_feature, patched_rule
