"""Copies stored results to the directory that Allure reads, and adapts the copies to how Allure presents them."""

import hashlib
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from uuid import NAMESPACE_URL, uuid5

import orjson

from rackproof.report import stored
from rackproof.report.output_files import ResultsDirectory
from rackproof.report.ownership import RESULT_FILE_NAME, list_own_result_files
from rackproof.report.results import Outcome
from rackproof.report.verdicts import RunVerdicts


def compute_allure_id(result_file: Path) -> str:
    """Return the ID that Allure's URLs use for the result in `result_file`: the MD5 of its UUID."""
    return hashlib.md5(_compute_uuid(result_file).encode(), usedforsecurity=False).hexdigest()


def write_allure_input(results_directories: Sequence[Path], verdicts: RunVerdicts, output_directory: Path) -> None:
    ResultsDirectory(output_directory).write_environment(stored.read_environment(results_directories))
    results_by_file = {result.file: result for result in verdicts.results}
    latest_results = {(result.file.parent, result.history_id): result for result in verdicts.results}
    group_titles = {entry.cell: f"{entry.name}: {entry.summary}" for entry in verdicts.cells}
    for file in (file for directory in results_directories for file in list_own_result_files(directory)):
        if not RESULT_FILE_NAME.fullmatch(file.name):
            _link_or_copy(file, output_directory / file.name)
            continue
        document = orjson.loads(file.read_bytes())
        # An earlier run in one directory is shown as a retry. A copy of another directory's result is omitted.
        if result := results_by_file.get(file) or latest_results.get((file.parent, document["historyId"])):
            document["uuid"] = _compute_uuid(file)
            _adapt_result(document, result, group_titles.get(verdicts.grid.get_cell(result)))
            (output_directory / f"{document['uuid']}-result.json").write_bytes(orjson.dumps(document))


def _link_or_copy(source: Path, destination: Path) -> None:
    try:
        os.link(source, destination, follow_symlinks=True)
    except FileExistsError:
        return  # A copy of the same result in another directory has provided it.
    except OSError:
        shutil.copyfile(source, destination)


def _compute_uuid(result_file: Path) -> str:
    """Derive a UUID from the path, since results in two directories can have the same stored UUID."""
    return str(uuid5(NAMESPACE_URL, bytes(result_file)))


def _adapt_result(document: Any, latest_result: stored.StoredResult, group_title: str | None) -> None:
    if directory := latest_result.parameters.get(stored.DIRECTORY_PARAMETER):
        # With equal parameters, Allure would show it as a retry of the result in another directory.
        document.setdefault("parameters", []).append({"name": stored.DIRECTORY_PARAMETER, "value": directory})
        document["historyId"] += f":{directory}"
    if group_title:
        document["titlePath"] = [group_title, *document.get("titlePath", ())]
    if {"name": "outcome", "value": Outcome.KNOWN_FAULT} in document["labels"]:
        # It is stored as skipped, which Allure omits from the success rate and shows as if it had not run.
        for result_or_step in (document, *document.get("steps", ())):
            if "statusDetails" in result_or_step:
                result_or_step["status"] = "failed"
