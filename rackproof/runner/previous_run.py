"""Invalidates the previous run's reports, so that a startup failure leaves no passing result."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from allure_behave.formatter import AllureFormatter
from behave.runner import Runner

from rackproof.report.output_files import RESULTS_DIRECTORY_NAME, ResultsDirectory, remove_report_pages
from rackproof.report.synthetic_result import build_broken_result
from rackproof.runner.behave_internals import get_formatter_class
from rackproof.runner.options import get_reports_directory
from rackproof.runner.write_errors import guard_output

NOT_STARTED_MESSAGE = "The run did not start. behave's output gives the cause."


class InvalidatingRunner(Runner):  # type: ignore[misc]
    """The `runner` in behave.ini. It also covers a run that fails before `environment.py` imports Rackproof."""

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        guard_output(self)

    def setup_paths(self) -> None:
        try:
            super().setup_paths()
        finally:
            _try_invalidate_reports(self)


def invalidate_on_import() -> None:
    """Invalidate the reports if a behave runner is importing this package.

    behave loads `environment.py` before the steps and the features, and calls no hook if any of them fails.
    """
    callers = (frame.f_locals.get("self") for frame, _ in traceback.walk_stack(sys._getframe()))
    runner = next((caller for caller in callers if isinstance(caller, Runner)), None)
    if runner:
        guard_output(runner)
        _try_invalidate_reports(runner)


def _try_invalidate_reports(runner: Any) -> None:
    if not runner.config.dry_run:
        # `start_run` repeats this, and reports the error.
        with suppress(OSError):
            invalidate_reports(runner)


def invalidate_reports(runner: Any) -> None:
    """Remove the report pages and the default results.

    Results in a directory named with `-o` are never removed, so a broken result is added there instead.
    """
    # behave sets `base_dir` only if it finds the project. Otherwise use the directory of behave.ini.
    project_directory = Path(getattr(runner.config, "base_dir", Path.cwd()))
    reports_directory = get_reports_directory(runner.config.userdata, project_directory)
    remove_report_pages(reports_directory)
    output_directories = list(_list_allure_output_directories(runner.config))
    default_directory = reports_directory / RESULTS_DIRECTORY_NAME
    if default_directory.is_dir() and default_directory.resolve() not in output_directories:
        ResultsDirectory(default_directory).clear()
    for directory in output_directories:
        ResultsDirectory(directory).add_files(build_not_started_result(runner.config))


def build_not_started_result(config: Any) -> dict[str, bytes]:
    """Build the broken result for a startup failure.

    Its file name depends only on the shard, so the next run of that shard can remove it.
    """
    result_id = uuid5(NAMESPACE_URL, f"rackproof:not-started:{config.userdata.get('shard', '1/1')}")
    return build_broken_result("The run starts", NOT_STARTED_MESSAGE, {}, result_id)


def _list_allure_output_directories(config: Any) -> Iterator[Path]:
    for format_name, output in zip(config.format, config.outputs, strict=False):
        if output.name and issubclass(get_formatter_class(format_name), AllureFormatter):
            yield Path(output.name).resolve()
