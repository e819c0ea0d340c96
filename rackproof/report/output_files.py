"""Writes and removes Rackproof's files in the reports directory. Another tool's file is never removed or replaced."""

import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from rackproof.errors import Mistake
from rackproof.report.ownership import (
    PAGE_MARKERS,
    choose_writable_file,
    is_own_environment,
    is_own_page,
    list_own_files,
    list_own_result_files,
)

RESULTS_DIRECTORY_NAME, ALLURE_DIRECTORY_NAME, HISTORY_FILE_NAME = "allure-results", "allure", "history.jsonl"
INDEX_FILE_NAME, SUMMARY_FILE_NAME, ALLURE_INDEX_PATH = (
    "index.html",
    "summary.md",
    f"{ALLURE_DIRECTORY_NAME}/index.html",
)
ENVIRONMENT_FILE_NAME = "environment.properties"


def remove_own_pages(files: Iterable[Path]) -> None:
    for file in filter(is_own_page, files):
        file.unlink(missing_ok=True)


def remove_report_pages(reports_directory: Path) -> None:
    remove_own_pages(reports_directory / name for name in (INDEX_FILE_NAME, SUMMARY_FILE_NAME, ALLURE_INDEX_PATH))


def remove_pages(files: Collection[Path]) -> None:
    """Remove `files`. If any lacks the trailing Rackproof marker, raise `Mistake` and remove none."""
    for file in files:
        if file.exists() and not is_own_page(file):
            raise Mistake(
                f"{file} is not marked as Rackproof's, so it is not replaced. "
                "Move it away, or choose another directory: -D reports=DIR"
            )
    for file in files:
        file.unlink(missing_ok=True)


def replace_pages(pages: Mapping[Path, bytes]) -> None:
    remove_pages(pages)
    for file, content in pages.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.rstrip().removesuffix(marker := PAGE_MARKERS[file.suffix]) + marker + b"\n")


class ResultsDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        path.mkdir(parents=True, exist_ok=True)

    def clear(self) -> None:
        for file in [
            *list_own_files(self.path / ENVIRONMENT_FILE_NAME, is_own_environment),
            *list_own_result_files(self.path),
        ]:
            file.unlink(missing_ok=True)

    def add_files(self, files: Mapping[str, bytes]) -> None:
        # Ownership of an attachment is derived from its result file, so write that first, and atomically.
        for name in sorted(files, key=lambda name: not name.endswith("-result.json")):
            partial_file = self.path / f".{name}.{os.getpid()}.partial"
            partial_file.write_bytes(files[name])
            partial_file.replace(self.path / name)

    def remove_files(self, names: Iterable[str]) -> None:
        for name in names:
            (self.path / name).unlink(missing_ok=True)

    def copy_results_from(self, source_directory: Path) -> None:
        for file in list_own_result_files(source_directory):
            shutil.copyfile(file, self.path / file.name)

    def write_environment(self, properties: Mapping[str, str]) -> None:
        lines = (f"{key.replace(' ', '_')}={' '.join(value.split())}\n" for key, value in properties.items())
        if properties:
            file = choose_writable_file(self.path / ENVIRONMENT_FILE_NAME, is_own_environment)
            self.add_files({file.name: "".join(lines).encode()})
