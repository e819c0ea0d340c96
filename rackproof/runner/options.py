"""The `-D` options of a run."""

import re
import secrets
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from rackproof.errors import Mistake, find_closest_match
from rackproof.programs import kueueviz
from rackproof.scenario.value_parsers import parse_choice
from rackproof.schedulers.registry import SELECTABLE_SCHEDULERS
from rackproof.targets.custom_builds import SOURCE_OPTIONS
from rackproof.targets.profile import (
    DEFAULT_PROFILE,
    GPU_ALLOCATION,
    GPU_ALLOCATIONS,
    SCHEDULER,
    Profile,
    load_default_versions,
    load_profile,
)

OPTION_NAMES = (
    "cluster",
    "context",
    GPU_ALLOCATION,
    "keep",
    "known_faults",
    "kueueviz_url",
    "repeat",
    "reports",
    SCHEDULER,
    "shard",
    "shuffle",
    "unsupported",
)
# Users define their own -D names, so only a close match to a Rackproof option is treated as a typo.
MIN_TYPO_SIMILARITY = 0.8
SOURCE_OPTION_PATTERN = re.compile(r"(.+?)[_.-]?(?:bin|binary|binaries|manifests?|images?)")
MAX_REPEAT_COUNT = 1000
BOOLEAN_VALUES = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}


@dataclass(frozen=True)
class Options:
    profile: Profile
    reports_directory: Path
    keep_on_failure: bool
    shard: tuple[int, int]
    """The 1-based shard number and the shard count."""
    repeat_count: int
    shuffle_seed: str
    """The random seed for the start order of repeated runs."""
    fail_on_unsupported: bool
    fail_on_known_faults: bool


def read_options(definitions: Mapping[str, str], project_directory: Path) -> Options:
    """Validate and parse the -D options in `definitions`. `project_directory` is behave's base directory."""
    components = load_default_versions()
    for name in definitions:
        _reject_misspelled_option(name, components)
    versions = {name: definitions[name] for name in components if name in definitions}
    profile = load_profile(
        definitions.get("cluster", DEFAULT_PROFILE),
        project_directory,
        versions,
        definitions.get("context"),
        definitions,
    )
    gpu_allocation = parse_gpu_allocation(definitions.get(GPU_ALLOCATION, profile.gpu_allocation))
    profile = profile.model_copy(update={GPU_ALLOCATION: gpu_allocation})
    profile = _select_scheduler(profile, definitions.get(SCHEDULER, profile.scheduler))
    return Options(
        profile=_apply_dashboard_options(profile, definitions),
        reports_directory=get_reports_directory(definitions, project_directory),
        keep_on_failure=BOOLEAN_VALUES[parse_choice("value of -D keep", definitions.get("keep", "no"), BOOLEAN_VALUES)],
        shard=_parse_shard(definitions.get("shard", "1/1")),
        repeat_count=_parse_repeat_count(definitions),
        shuffle_seed=definitions.get("shuffle") or str(secrets.randbelow(10**6)),
        fail_on_unsupported=_is_set_to_fail(definitions, "unsupported"),
        fail_on_known_faults=_is_set_to_fail(definitions, "known_faults"),
    )


def parse_gpu_allocation(text: str) -> str:
    return parse_choice(f"value of -D {GPU_ALLOCATION}", text, GPU_ALLOCATIONS)


def parse_scheduler(text: str) -> str:
    return parse_choice(SCHEDULER, text, SELECTABLE_SCHEDULERS)


def _select_scheduler(profile: Profile, text: str) -> Profile:
    """Return `profile` with the scheduler `text`, and with its default versions where the user states none."""
    name = parse_scheduler(text)
    defaults = SELECTABLE_SCHEDULERS[name].default_versions
    versions = {
        key: value for key, value in defaults.items() if key not in {*profile.stated_versions, *profile.sources}
    }
    return profile.model_copy(update={SCHEDULER: name, "versions": profile.versions | versions})


def get_reports_directory(definitions: Mapping[str, str], project_directory: Path) -> Path:
    return Path(definitions.get("reports") or project_directory / "reports").expanduser().absolute()


def _reject_misspelled_option(name: str, components: Collection[str]) -> None:
    """Raise Mistake if `name` is unknown and resembles an option. Names that start with a component are reserved."""
    if name in (known_names := [*OPTION_NAMES, *components]) or name in SOURCE_OPTIONS:
        return
    normalized_name = name.casefold().replace("-", "_")
    owners = [component for component in components if normalized_name.startswith(component.replace("-", "_"))]
    if not owners and (match := SOURCE_OPTION_PATTERN.fullmatch(normalized_name)):
        owner = find_closest_match(match[1], components, MIN_TYPO_SIMILARITY)
        owners = [owner] if owner else ["kubernetes"] if match[1].startswith(("kube", "k8s")) else []
    if owners:
        choices = [option for option in (*known_names, *SOURCE_OPTIONS) if option.split("_")[0] == max(owners, key=len)]
        suggestion = find_closest_match(name, choices, MIN_TYPO_SIMILARITY)
        hint = f'Did you mean "-D {suggestion}"?' if suggestion else f"The choices are {', '.join(choices)}."
        raise Mistake(f'Unknown option "-D {name}". {hint}')
    if suggestion := find_closest_match(name, known_names, MIN_TYPO_SIMILARITY):
        raise Mistake(f'Unknown option "-D {name}". Did you mean "-D {suggestion}"?')


def _apply_dashboard_options(profile: Profile, definitions: Mapping[str, str]) -> Profile:
    """Return `profile` with the KueueViz options applied. Builds in `definitions` override the profile's URL."""
    if profile.versions["kueueviz"] != kueueviz.UNSET_VERSION:
        raise Mistake(f"KueueViz has no version to choose. Give its builds: {kueueviz.USAGE_HINT}")
    if sources := profile.sources.get("kueueviz"):
        if "kueueviz_url" in definitions and any(f"kueueviz_{key}" in definitions for key in sources):
            raise Mistake("Give KueueViz's builds or its URL, and not both.")
        if len(sources) < 2:
            raise Mistake(f"KueueViz needs both of its builds: {kueueviz.USAGE_HINT}")
        profile = profile.model_copy(update={"kueueviz_url": None})
    url = definitions.get("kueueviz_url", profile.kueueviz_url)
    if url is not None and not re.fullmatch(r"https?://[^\s/]\S*", url):
        raise Mistake("kueueviz_url must be an address that starts with http:// or https://.")
    return profile.model_copy(update={"kueueviz_url": url})


def _is_set_to_fail(definitions: Mapping[str, str], name: str) -> bool:
    return parse_choice(f"value of -D {name}", definitions.get(name, "skip"), ("skip", "fail")) == "fail"


def _parse_repeat_count(definitions: Mapping[str, str]) -> int:
    text = definitions.get("repeat", "1")
    if not re.fullmatch(r"[0-9]{1,4}", text) or not 1 <= int(text) <= MAX_REPEAT_COUNT:
        raise Mistake(f'"-D repeat={text}" is not a number of runs from 1 to {MAX_REPEAT_COUNT}.')
    if "shuffle" in definitions and int(text) == 1:
        raise Mistake("-D shuffle orders repeated runs, so it needs -D repeat=N.")
    return int(text)


def _parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise Mistake(f'"-D shard={text}" names no share. Write 2/4 for the second of four.')
    return int(match[1]), int(match[2])
