"""Runs one behave process for each matrix cell, concurrently, and merges the results into one directory."""

import argparse
import os
import re
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from multiprocessing.connection import wait
from pathlib import Path

from behave.configuration import Configuration
from behave.exception import ConfigError, TagExpressionError

from rackproof.errors import Mistake
from rackproof.processes import create_parent_death_hook, describe_exit
from rackproof.report.grid import NO_RESULT, Cell, Grid, build_grid
from rackproof.report.grid_formats import format_cell_totals, format_grid_json, format_grid_markdown, format_grid_text
from rackproof.report.output_files import (
    RESULTS_DIRECTORY_NAME,
    ResultsDirectory,
    remove_own_pages,
    remove_pages,
    remove_report_pages,
    replace_pages,
)
from rackproof.report.ownership import choose_writable_file, list_own_result_files
from rackproof.report.promise_table import format_promise_table
from rackproof.report.results import Outcome
from rackproof.report.stored import read_environment, read_results
from rackproof.report.synthetic_result import build_broken_result
from rackproof.report.upgrade_guide import format_upgrade_guide
from rackproof.runner.axes import build_cells, read_axes
from rackproof.runner.options import get_reports_directory, read_options
from rackproof.runner.project import find_project_directory
from rackproof.schedulers.registry import SELECTABLE_SCHEDULERS
from rackproof.targets import create_target
from rackproof.targets.profile import SCHEDULER, list_axis_names

PAGE_FORMATTERS = {
    "matrix.md": format_grid_markdown,
    "matrix.json": format_grid_json,
    "releases.md": format_upgrade_guide,
}
PROMISES_PAGE_NAME = "schedulers.md"
PAGE_NAMES = (*PAGE_FORMATTERS, PROMISES_PAGE_NAME)
CELLS_DIRECTORY_NAME = "matrix"
LOG_FILE_NAME = "behave.log"
LOG_TAIL_LINE_COUNT = 5
LOG_HEADER = b"# Written by Rackproof\n"
OWN_LOG_LINE = re.compile(rb"^(# Written by Rackproof$|Allure results: |Rackproof cannot start\. )", re.MULTILINE)


@dataclass
class CellRun:
    """The behave process of one cell.

    Its stdout and stderr go to `log_file`. Its stderr, such as installation progress, is also forwarded.
    """

    cell: Cell
    output_directory: Path
    exit_status: int | None = None

    @cached_property
    def log_file(self) -> Path:
        return choose_writable_file(
            self.output_directory / LOG_FILE_NAME, lambda content: bool(OWN_LOG_LINE.search(content))
        )

    @property
    def name(self) -> str:
        return ", ".join(f"{name} {version}" for name, version in self.cell[1:]) or self.cell[0][1]

    @property
    def has_results(self) -> bool:
        return any(list_own_result_files(self.output_directory / RESULTS_DIRECTORY_NAME))

    @property
    def exit_summary(self) -> str:
        log_tail = (
            self.log_file.read_bytes()
            .removeprefix(LOG_HEADER)
            .decode(errors="replace")
            .strip()
            .splitlines()[-LOG_TAIL_LINE_COUNT:]
        )
        return "\n    ".join([f"behave {describe_exit(self.exit_status or 0)}.", *log_tail])

    def describe_scheduler(self) -> str:
        """Name the cell's scheduler with the release that ran, and then its other axes."""
        axes = dict(self.cell[1:])
        component = SELECTABLE_SCHEDULERS[name := axes.pop(SCHEDULER)].component or ""
        release = read_environment([self.output_directory / RESULTS_DIRECTORY_NAME]).get(component, "")
        other_axes = (f"{axis} {value}" for axis, value in axes.items() if axis != component)
        return ", ".join([f"{name} {axes.get(component, release)}".strip(), *other_axes])

    def start(self, arguments: Sequence[str]) -> None:
        remove_own_pages((self.output_directory / "junit").glob("TESTS-*.xml"))
        cell_arguments = [
            f"--define={name}={value}" for name, value in (*self.cell[1:], ("reports", self.output_directory))
        ]
        self.log_file.write_bytes(LOG_HEADER)
        self._start_time, self._partial_line = time.monotonic(), b""
        self._stderr_fd, stderr_write_fd = os.pipe()
        with self.log_file.open("ab") as log:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "behave",
                    *arguments,
                    *cell_arguments,
                    f"--junit-directory={self.output_directory / 'junit'}",
                ],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=stderr_write_fd,
                # The child gets SIGINT only through this process. A second signal would abort its cleanup.
                start_new_session=True,
                preexec_fn=create_parent_death_hook(signal.SIGTERM),
            )
        os.close(stderr_write_fd)

    def fileno(self) -> int:
        return self._stderr_fd

    def poll_status(self) -> None:
        if data := os.read(self._stderr_fd, 1 << 16):
            with self.log_file.open("ab") as log:
                log.write(data)
            *lines, self._partial_line = (self._partial_line + data).split(b"\n")
            for line in lines:
                self.print_message(line.decode(errors="replace"))
            return
        os.close(self._stderr_fd)
        self.exit_status = self._process.wait()
        outcome_summary = (
            format_cell_totals(build_grid(read_results([self.output_directory / RESULTS_DIRECTORY_NAME])), self.cell)
            if self.has_results
            else NO_RESULT
        )
        self.print_message(f"{outcome_summary}, in {time.monotonic() - self._start_time:.0f} s")

    def interrupt(self) -> None:
        self._process.terminate()

    def print_message(self, line: str) -> None:
        print(f"[{self.name}] {line}", file=sys.stderr, flush=True)


class Matrix:
    def __init__(self, arguments: Sequence[str], max_concurrent_cells: int | None) -> None:
        try:
            config = Configuration(list(arguments))
        except (ConfigError, TagExpressionError, SystemExit) as error:
            _invalidate_reports(_parse_locations(arguments))
            if isinstance(error, SystemExit):
                raise
            raise Mistake(str(error)) from None
        _invalidate_reports(config)
        if config.outfiles or config.dry_run:
            raise Mistake(
                "A matrix takes neither -o nor --dry-run. Each cell has a directory for its own output, "
                "and `rackproof check` tries features with no cluster."
            )
        project_directory = _find_project(config)
        non_version_definitions = {
            name: value for name, value in config.userdata.items() if name not in list_axis_names()
        }
        self._arguments, self._options = arguments, read_options(non_version_definitions, project_directory)
        cells = build_cells(read_axes(config.userdata, project_directory), self._options.profile)
        self._runs = [
            CellRun(cell, self._options.reports_directory / CELLS_DIRECTORY_NAME / _build_directory_name(cell))
            for cell in cells
        ]
        self._max_concurrent_cells = (
            max_concurrent_cells or create_target(self._options.profile).max_concurrent_clusters
        )

    def run(self) -> bool:
        """Run every cell, write the reports, and return whether the matrix passed."""
        reports_dir = self._options.reports_directory
        remove_pages([reports_dir / name for name in PAGE_NAMES])
        results_dir = ResultsDirectory(reports_dir / RESULTS_DIRECTORY_NAME)
        for run in self._runs:
            ResultsDirectory(run.output_directory / RESULTS_DIRECTORY_NAME).clear()
        self._run_cells()
        scheduler_headings = {run.cell: run.describe_scheduler() for run in self._runs if SCHEDULER in dict(run.cell)}
        grid = self._merge_results(results_dir)
        failure_messages = self._list_failure_messages(grid)
        if grid.rows:
            pages = {reports_dir / name: format_page(grid).encode() for name, format_page in PAGE_FORMATTERS.items()}
            if scheduler_headings:
                pages[reports_dir / PROMISES_PAGE_NAME] = format_promise_table(grid, scheduler_headings).encode()
            replace_pages(pages)
            print(f"\n{format_grid_text(grid)}\n")
            print(f"Pages: {', '.join(map(str, pages))}\nAllure results: {results_dir.path}")
        print("\n".join([f"Each cell's log: {reports_dir / CELLS_DIRECTORY_NAME}", *failure_messages]))
        return not failure_messages

    def _run_cells(self) -> None:
        pending_runs, active_runs = deque(self._runs), list[CellRun]()
        try:
            while pending_runs or active_runs:
                while pending_runs and len(active_runs) < self._max_concurrent_cells:
                    pending_runs[0].start(self._arguments)
                    active_runs.append(pending_runs.popleft())
                _poll_runs(active_runs)
        finally:
            for run in active_runs:
                run.interrupt()
            while active_runs:
                _poll_runs(active_runs)

    def _merge_results(self, results_directory: ResultsDirectory) -> Grid:
        cell_directories = [run.output_directory / RESULTS_DIRECTORY_NAME for run in self._runs if run.has_results]
        runs_without_results = [run for run in self._runs if not run.has_results]
        environment = read_environment(cell_directories)
        for directory in cell_directories:
            results_directory.copy_results_from(directory)
            ResultsDirectory(directory).clear()
        results_directory.write_environment(environment)
        grid = build_grid(
            read_results([results_directory.path]) if cell_directories else [], [run.cell for run in self._runs]
        )
        for run in runs_without_results:
            if run.exit_status:
                results_directory.add_files(
                    build_broken_result(f"The scenarios run on {run.name}", run.exit_summary, dict(run.cell))
                )
        return grid

    def _list_failure_messages(self, grid: Grid) -> list[str]:
        not_run_outcomes = {Outcome.UNSUPPORTED.value, Outcome.SKIPPED.value}
        failure_messages = []
        for run in self._runs:
            outcomes = set(grid.count_outcomes(run.cell))
            # behave exits with 1 if no scenario ran, but a cell with only unsupported scenarios is a valid result.
            is_expected_status = (
                run.exit_status == 1
                and outcomes
                and outcomes <= not_run_outcomes
                and not self._options.fail_on_unsupported
            )
            if outcomes & {Outcome.FAILED.value, Outcome.BROKEN.value}:
                failure_messages.append(f"The matrix fails on {run.name}: see {run.log_file}")
            elif (run.exit_status and not is_expected_status) or NO_RESULT in outcomes:
                failure_messages.append(f"The matrix fails on {run.name}: {run.exit_summary}")
        has_run_scenarios = any(
            set(grid.count_outcomes(cell)) - not_run_outcomes for cell in grid.cells
        ) or self._options.shard != (1, 1)
        return failure_messages or ([] if has_run_scenarios else ["No scenario ran in any cell, so nothing is proved."])


def _find_project(config: Configuration) -> Path:
    return find_project_directory(Path(config.paths[0]) if config.paths else Path.cwd())


def _invalidate_reports(config: Configuration) -> None:
    """Remove the previous reports. Called before validation, so that a startup failure leaves no passing result."""
    reports_directory = get_reports_directory(config.userdata, _find_project(config))
    remove_report_pages(reports_directory)
    remove_own_pages(reports_directory / name for name in PAGE_NAMES)
    if (reports_directory / RESULTS_DIRECTORY_NAME).is_dir():
        ResultsDirectory(reports_directory / RESULTS_DIRECTORY_NAME).clear()


def _parse_locations(arguments: Sequence[str]) -> Configuration:
    """Parse only the options that locate the reports directory, from `arguments` that behave rejects."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-D", "--define", action="append", nargs="?", default=[])
    known_options, other_arguments = parser.parse_known_args(arguments)
    paths = [argument for argument in other_arguments if not argument.startswith("-") and os.path.lexists(argument)]
    return Configuration([*(f"--define={value}" for value in known_options.define if value), *paths])


def _poll_runs(active_runs: list[CellRun]) -> None:
    readable_fds = wait([run.fileno() for run in active_runs])
    for run in [run for run in active_runs if run.fileno() in readable_fds]:
        run.poll_status()
        if run.exit_status is not None:
            active_runs.remove(run)


def _build_directory_name(cell: Cell) -> str:
    return "_".join(f"{name}-{version}" for name, version in cell[1:] or cell)
