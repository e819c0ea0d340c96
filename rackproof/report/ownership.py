"""Decides from a file's content whether Rackproof wrote it. Other tools use the same file names."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import orjson

from rackproof.errors import Mistake
from rackproof.report.results import Outcome

ALTERNATE_NAME_PREFIX = "rackproof-"
ALLURE_REPORT_NAME = "Rackproof"
HISTORY_RUN_NAME = re.compile(rf"{ALLURE_REPORT_NAME}(\Z| \N{{EN DASH}} )")
"""In CI, Allure appends the name of the job or pull request."""
RUN_FEATURE_NAME = "The run itself"
RESULT_FILE_NAME = re.compile(r"[0-9a-f-]{36}-result\.json")
ATTACHMENT_FILE_NAME = re.compile(r"[0-9a-f-]{36}-attachment\.[\w.+-]+")
PAGE_TAIL_BYTES = 4096
PAGE_MARKERS = {
    ".html": b"\n\n<!-- Written by Rackproof -->",
    ".xml": b"\n\n<!-- Written by Rackproof -->",
    ".svg": b"\n\n<!-- Written by Rackproof -->",
    ".md": b"\n\n[//]: # (Written by Rackproof)",
    ".json": b'  "writtenBy": "Rackproof"\n}',
}

type ContentPredicate = Callable[[bytes], bool]


def is_own_page(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        stream.seek(max(0, file.stat().st_size - PAGE_TAIL_BYTES))
        return stream.read().rstrip().endswith(PAGE_MARKERS[file.suffix])


def is_own_result(result: Any) -> bool:
    """Return whether `result` has an `outcome` label, and a `location` label or the feature `RUN_FEATURE_NAME`."""
    try:
        labels = {label["name"]: label.get("value") for label in result["labels"]}
        is_scenario = labels.get("framework") == "behave" and "location" in labels
        return labels.get("outcome") in Outcome and (is_scenario or labels.get("feature") == RUN_FEATURE_NAME)
    except AttributeError, KeyError, TypeError:
        return False


def is_own_environment(content: bytes) -> bool:
    """Return whether `content` starts with the `profile` property and has `emulated`, which every target writes."""
    return content.startswith(b"profile=") and b"\nemulated=" in content


def is_own_history(content: bytes) -> bool:
    """Return whether each line of `content` is a run of `ALLURE_REPORT_NAME`. The last line may be truncated."""
    *complete_lines, last_line = content.split(b"\n")
    if not complete_lines or _parse_json(last_line) is not None:
        complete_lines.append(last_line)
    runs = map(_parse_json, complete_lines)
    return all(
        isinstance(run, dict) and HISTORY_RUN_NAME.match(str(run.get("name"))) and "testResults" in run for run in runs
    )


def list_own_result_files(directory: Path) -> Iterator[Path]:
    """Yield each Rackproof result file in `directory`, preceded by its attachments."""
    for file in sorted(directory.glob("*-result.json")):
        try:
            result = _parse_json(file.read_bytes()) if RESULT_FILE_NAME.fullmatch(file.name) else None
        except FileNotFoundError, IsADirectoryError:
            continue
        if is_own_result(result):
            attachments = (directory / name for name in _list_attachment_names(result))
            yield from filter(Path.is_file, attachments)
            yield file


def list_own_files(file: Path, is_own: ContentPredicate) -> list[Path]:
    """Return those of `file` and `rackproof-<name>` that exist and satisfy `is_own`."""
    return [candidate for candidate in _list_candidates(file) if candidate.is_file() and is_own(candidate.read_bytes())]


def choose_writable_file(file: Path, is_own: ContentPredicate) -> Path:
    """Return `file`, or its alternate `rackproof-<name>` if another tool's file has that name."""
    candidates = _list_candidates(file)
    if writable_files := [*list_own_files(file, is_own), *(path for path in candidates if not path.exists())]:
        return writable_files[0]
    raise Mistake(
        f"Rackproof wrote neither {candidates[0]} nor {candidates[1]}, so it replaces neither. "
        "Move one away, or choose another directory: -D reports=DIR"
    )


def _list_candidates(file: Path) -> list[Path]:
    return [file, file.with_name(ALTERNATE_NAME_PREFIX + file.name)]


def _list_attachment_names(result_or_step: Any) -> Iterator[str]:
    names = (attachment.get("source", "") for attachment in result_or_step.get("attachments", ()))
    yield from filter(ATTACHMENT_FILE_NAME.fullmatch, names)
    for step in result_or_step.get("steps", ()):
        yield from _list_attachment_names(step)


def _parse_json(content: bytes) -> Any:
    try:
        return orjson.loads(content)
    except orjson.JSONDecodeError:
        return None
