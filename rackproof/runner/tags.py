"""The tags that Rackproof reads: `@alone`, `@needs:…`, `@capability:…`, `@known-fault:…` and `@guards-against:…`."""

import re
from dataclasses import dataclass
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from rackproof.errors import Mistake, build_unknown_name_error, find_closest_match
from rackproof.requirements import OPTIONAL_LIBRARIES, Requirements
from rackproof.runner.behave_internals import get_example_row
from rackproof.scenario.scheduler import Capability
from rackproof.scenario.tables import attach_line_number
from rackproof.targets.profile import load_default_versions

TAG_EXAMPLES = {
    "needs": "@needs:kueue>=0.19",
    "capability": "@capability:name-tie-break",
    "known-fault": "@known-fault:kueue<0.19:step-2:https://example.com/report",
    "guards-against": "@guards-against:https://example.com/report",
}
VERSION_RANGE_PATTERN = r"(?P<component>[\w-]+)(?P<releases>[^:]*)"
REPORT_URL_PATTERN = r"(?P<report>https?://.+)"


@dataclass(frozen=True)
class KnownFault:
    component: str
    version_range: str
    step_index: int
    """The 0-based step index, including the Background's steps."""
    report_url: str
    requires_devices: bool = False
    """It occurs only if the scenario claims devices, as under `-D gpu_allocation=dra`."""


def read_tags(scenario: Any, requirements: Requirements) -> tuple[list[KnownFault], list[str]]:
    """Add the requirements in the tags of `scenario` to `requirements`.

    Return the known faults for all versions, and the URL of every referenced bug report.
    """
    faults, report_urls = [], []
    for tag in _list_source_tags(scenario):
        with attach_line_number(getattr(tag, "line", None)):
            requirements.exclusive |= tag == "alone"
            tag_name = re.split(r"[:=.]", tag)[0]
            if tag_name == "needs":
                component, version_range = _parse_version_range(
                    _match_tag(tag, tag_name, rf"needs:{VERSION_RANGE_PATTERN}")
                )
                requirements.components |= {component} - OPTIONAL_LIBRARIES.keys()
                requirements.versions.append((component, version_range))
            elif tag_name == "known-fault":
                faults.append(_parse_known_fault(tag, scenario))
                report_urls.append(faults[-1].report_url)
            elif tag_name == "guards-against":
                report_urls.append(_match_tag(tag, tag_name, rf"guards-against:{REPORT_URL_PATTERN}")["report"])
            elif tag_name == "capability":
                continue
            elif tag_name != tag and (suggestion := find_closest_match(tag_name, TAG_EXAMPLES, 0.75)):
                raise Mistake(f"Unknown tag @{tag}. Did you mean one like {TAG_EXAMPLES[suggestion]}?")
    return faults, report_urls


def read_capability_tags(scenario: Any) -> list[Capability]:
    """Return the capabilities that `scenario` relies on although no step shows it, such as a tie-break."""
    choices = {capability.name.lower().replace("_", "-"): capability for capability in Capability}
    capabilities = []
    for tag in _list_source_tags(scenario):
        if re.match(r"capability[:=.]", tag):
            with attach_line_number(getattr(tag, "line", None)):
                if (name := _match_tag(tag, "capability", r"capability:(.+)")[1]) not in choices:
                    raise build_unknown_name_error("capability", name, choices)
                capabilities.append(choices[name])
    return capabilities


def _parse_known_fault(tag: str, scenario: Any) -> KnownFault:
    match = _match_tag(
        tag,
        "known-fault",
        rf"known-fault:{VERSION_RANGE_PATTERN}(?P<dra>:dra)?:step-(?P<step>[0-9]{{1,4}}):{REPORT_URL_PATTERN}",
    )
    if not 1 <= int(match["step"]) <= len(scenario.steps):
        raise Mistake(f"@{tag} names step {match['step']}, and the scenario has {len(scenario.steps)}.")
    return KnownFault(
        *_parse_version_range(match),
        len(scenario.background_steps) + int(match["step"]) - 1,
        match["report"],
        bool(match["dra"]),
    )


def _match_tag(tag: str, tag_name: str, pattern: str) -> re.Match[str]:
    if match := re.fullmatch(pattern, tag):
        return match
    raise Mistake(f"@{tag} is not in the form of {TAG_EXAMPLES[tag_name]}.")


def _parse_version_range(match: re.Match[str]) -> tuple[str, str]:
    if match["component"] not in (known_components := [*load_default_versions(), *OPTIONAL_LIBRARIES]):
        raise build_unknown_name_error("component", match["component"], known_components)
    try:
        SpecifierSet(match["releases"])
    except InvalidSpecifier:
        raise Mistake(f'"{match["releases"]}" is not a range of releases. Write one like >=0.18,<0.19.') from None
    return match["component"], match["releases"]


def _list_source_tags(scenario: Any) -> list[str]:
    """Return the own and inherited tags of `scenario`, as written in the file.

    behave strips `<`, `>` and `/` from the tags that an outline passes to its rows, so read those of the outline.
    """
    outline = scenario.parent if get_example_row(scenario) is not None else None
    if outline is None:
        return [*scenario.tags, *_list_inherited_tags(scenario.parent)]
    [examples] = [
        candidate
        for candidate in outline.examples
        if candidate.table and any(row is get_example_row(scenario) for row in candidate.table)
    ]
    return [*examples.tags, *_list_inherited_tags(outline)]


def _list_inherited_tags(statement: Any) -> list[str]:
    return [*statement.tags, *_list_inherited_tags(statement.parent)] if statement else []
