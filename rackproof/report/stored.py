"""Parses Allure result files into the dataclasses from which every page is generated."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson

from rackproof.errors import Mistake
from rackproof.report.output_files import ENVIRONMENT_FILE_NAME
from rackproof.report.ownership import (
    RESULT_FILE_NAME,
    RUN_FEATURE_NAME,
    is_own_environment,
    is_own_result,
    list_own_files,
)
from rackproof.report.results import Outcome

FEATURE_DESCRIPTION_LABEL, RULE_DESCRIPTION_LABEL, SCENARIO_DESCRIPTION_LABEL, LOCATION_LABEL = (
    "feature prose",
    "rule prose",
    "scenario prose",
    "location",
)
NOTE_LABEL, RULE_LINE_LABEL = "note", "rule line"
LOG_TITLE_PREFIX = "log of "
"""The name prefix of an attachment that holds a component's log."""
CLUSTER_PARAMETER = "cluster"
"""The first parameter of a run. Those before it are the columns of a Scenario Outline."""
CONTEXT_PARAMETER = "kube context"
"""The parameter that distinguishes two clusters with the same profile."""
REPETITION_PARAMETER = "run"
"""The parameter that distinguishes the runs of `-D repeat`, so that a later pass does not mask a failure."""
DIRECTORY_PARAMETER = "results directory"
"""The parameter that distinguishes results with one history ID in several directories."""


@dataclass(frozen=True)
class Attachment:
    name: str
    media_type: str
    file: Path


@dataclass(frozen=True)
class StoredStep:
    text: str
    status: str
    attachments: list[Attachment]
    message: str = ""
    """Set only on the step at which the scenario stopped."""


@dataclass(frozen=True)
class StoredResult:
    name: str
    outcome: Outcome
    message: str
    labels: dict[str, str]
    parameters: dict[str, str]
    links: list[str]
    steps: list[StoredStep]
    attachments: list[Attachment]
    history_id: str
    """Stable across runs for one scenario, cluster and set of versions."""
    start_time_ms: int
    end_time_ms: int
    """Both times are in milliseconds since the Unix epoch."""
    notes: list[str] = field(default_factory=list)
    file: Path = Path()

    @property
    def is_synthetic(self) -> bool:
        """Whether this stands for a run that produced no result, and not for a scenario."""
        return LOCATION_LABEL not in self.labels and self.labels.get("feature") == RUN_FEATURE_NAME

    @property
    def reason(self) -> str:
        """`message` without the outcome as its prefix."""
        return self.message.removeprefix(f"{self.outcome.capitalize()}: ")

    @cached_property
    def location(self) -> tuple[str, int]:
        file, _, line = self.labels.get(LOCATION_LABEL, ":0").rpartition(":")
        return file, int(line)


def read_results(directories: Sequence[Path]) -> list[StoredResult]:
    """Return the results in `directories`, sorted by location.

    Within one directory, only the latest run of a scenario is kept, as in Allure. A result never replaces one from
    another directory, which may belong to another project or cluster.
    """
    distinct_results: dict[object, tuple[Path, StoredResult]] = {}
    for directory in directories:
        files = (file for file in directory.glob("*-result.json") if RESULT_FILE_NAME.fullmatch(file.name))
        results = list(filter(None, map(_read_result_file, files)))
        if not results and not list_own_files(directory / ENVIRONMENT_FILE_NAME, is_own_environment):
            raise Mistake(f"There are no results in {directory}. Run behave first.")
        results.sort(key=lambda result: result.start_time_ms)
        for identity, result in {(result.history_id, result.location[0]): result for result in results}.items():
            # A copy of a result counts once.
            distinct_results.setdefault((identity, result.start_time_ms, result.outcome), (directory, result))
    if not distinct_results:
        raise Mistake(f"There are no results in {', '.join(map(str, directories))}: no scenario ran.")
    result_counts = Counter((result.history_id, result.location[0]) for _, result in distinct_results.values())
    all_results = [
        replace(result, parameters={**result.parameters, DIRECTORY_PARAMETER: str(directory)})
        if result_counts[result.history_id, result.location[0]] > 1
        else result
        for directory, result in distinct_results.values()
    ]
    return sorted(all_results, key=lambda result: (result.location, list(result.parameters.values())))


def build_feature_titles(results: Sequence[StoredResult]) -> dict[tuple[str, str], str]:
    """Map (file, feature name) to a title. The file is appended to a name that several files share."""
    features = {(result.location[0], result.labels.get("feature", "")) for result in results}
    file_counts = Counter(name for _, name in features)
    return {(file, name): f"{name} ({file})" if file_counts[name] > 1 else name for file, name in features}


def read_environment(directories: Sequence[Path]) -> dict[str, str]:
    """Merge the environment properties of `directories`. Differing values are joined by commas."""
    values: dict[str, dict[str, None]] = defaultdict(dict)
    for file in (
        file
        for directory in directories
        for file in list_own_files(directory / ENVIRONMENT_FILE_NAME, is_own_environment)
    ):
        for line in file.read_text(errors="replace").splitlines():
            key, _, value = line.partition("=")
            values[key][value] = None
    return {key: ", ".join(distinct_values) for key, distinct_values in values.items()}


def _parse_run_parameters(parameters: Sequence[Any]) -> dict[str, str]:
    """Omit the columns of a Scenario Outline, since one named "scheduler" is not an axis of a matrix."""
    pairs = [(parameter.get("name", ""), parameter.get("value", "")) for parameter in parameters]
    start_index = max((index for index, (name, _) in enumerate(pairs) if name == CLUSTER_PARAMETER), default=0)
    return dict(pairs[start_index:])


def _read_result_file(file: Path) -> StoredResult | None:
    """Parse `file`, or return None if another tool wrote it."""
    directory = file.parent

    def parse_attachments(result_or_step: Any) -> list[Attachment]:
        return [
            Attachment(
                attachment.get("name", ""),
                attachment.get("type", ""),
                directory / attachment["source"].rpartition("/")[2],
            )
            for attachment in result_or_step.get("attachments", ())
        ]

    def get_message(result_or_step: Any) -> Any:
        return result_or_step.get("statusDetails", {}).get("message", "")

    content = file.read_bytes()
    try:
        # Invalid JSON that resembles a Rackproof result may be a truncated failure, so it is an error.
        document: Any = orjson.loads(content) if content.startswith(b'{"') or b'"outcome"' in content else None
        if not is_own_result(document):
            return None
        labels = {label["name"]: label.get("value", "") for label in document["labels"]}
        return StoredResult(
            name=document.get("name", ""),
            outcome=Outcome(labels.get("outcome", document["status"])),
            message=get_message(document),
            labels=labels,
            parameters=_parse_run_parameters(document.get("parameters", ())),
            links=[link["url"] for link in document.get("links", ())],
            steps=[
                StoredStep(step["name"], step["status"], parse_attachments(step), get_message(step))
                for step in document.get("steps", ())
            ],
            attachments=parse_attachments(document),
            history_id=document["historyId"],
            start_time_ms=document["start"],
            end_time_ms=document["stop"],
            notes=[label["value"] for label in document["labels"] if label["name"] == NOTE_LABEL],
            file=file,
        )
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise Mistake(f"{file} is not a result that Rackproof can read: {error!r}") from None
