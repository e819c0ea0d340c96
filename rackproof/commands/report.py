"""`rackproof report`."""

from pathlib import Path
from typing import Annotated

import typer

from rackproof.commands.arguments import DefinesOption, parse_defines


def report(
    results: Annotated[
        list[Path] | None,
        typer.Argument(help="Directories of results, such as each shard's. By default, the last run's."),
    ] = None,
    allure: Annotated[bool, typer.Option(help="Build Allure's report too. The first time, that installs it.")] = True,
    defines: DefinesOption = None,
) -> None:
    """Build the page of promises, its Markdown summary, and the browsable Allure report."""
    from rackproof.report.allure_report import build_report
    from rackproof.report.output_files import RESULTS_DIRECTORY_NAME, remove_report_pages
    from rackproof.report.pages import write_pages
    from rackproof.report.stored import read_results
    from rackproof.report.verdicts import RunVerdicts
    from rackproof.runner.options import read_options
    from rackproof.runner.project import find_project_directory

    reports_directory = read_options(parse_defines(defines), find_project_directory(Path.cwd())).reports_directory
    results_directories = results or [reports_directory / RESULTS_DIRECTORY_NAME]
    remove_report_pages(reports_directory)
    verdicts = RunVerdicts(read_results(results_directories))
    page_file, summary_file = write_pages(results_directories, verdicts, reports_directory, allure)
    print(f"Promises: {page_file}\nSummary: {summary_file}", flush=True)
    if allure:
        print(f"Allure report: {build_report(results_directories, verdicts, reports_directory)}")


COMMANDS = [report]
