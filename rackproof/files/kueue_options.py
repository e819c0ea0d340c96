"""Look up the Kueue releases that accept each setting, feature gate and framework. Kueue exits on an unknown one.

`scripts/list_kueue_options.py` generates the table from Kueue's release tags.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from rackproof.errors import find_closest_match

TABLE_PATH = Path(__file__).with_name("kueue_options.json")
# Kubernetes' feature gate library defines these in every release.
GATE_GROUPS = ("AllAlpha", "AllBeta")
MIN_TYPO_SIMILARITY = 0.85
SETTING, GATE, FRAMEWORK = "setting", "feature gate", "framework"


@dataclass(frozen=True)
class Option:
    category: str
    name: str
    field_path: tuple[str | int, ...]
    releases: str | None
    """A version specifier. None if no release in the table accepts the option."""
    choices: tuple[str, ...]
    """The names that some release accepts in its position."""
    description: str

    def find_intended_name(self) -> str | None:
        """Return the name of which this one is a typo, if any."""
        return None if self.name in self.choices else find_closest_match(self.name, self.choices, MIN_TYPO_SIMILARITY)


def list_options(configuration: Mapping[str, Any]) -> Iterator[Option]:
    """Yield each setting, feature gate and framework in a v1beta2 `configuration`, parents first."""
    table = _load_table()
    yield from _list_settings(configuration, (), "")
    gate_names = tuple(dict.fromkeys(entry.partition("=")[0] for entry in table["gates"]))
    for name, is_enabled in configuration.get("featureGates", {}).items():
        if name not in GATE_GROUPS:
            entry = f"{name}={str(is_enabled).lower()}"
            releases = table["gates"].get(entry)
            yield Option(GATE, name, ("featureGates", name), releases, gate_names, f"feature gate {entry}")
    for index, name in enumerate(configuration.get("integrations", {}).get("frameworks") or ()):
        field_path, releases = ("integrations", "frameworks", index), table["frameworks"].get(name)
        yield Option(FRAMEWORK, name, field_path, releases, tuple(table["frameworks"]), f'framework "{name}"')


def list_setting_names(prefix: str = "") -> tuple[str, ...]:
    """Return the keys of the section `prefix`, which is empty or ends with a dot."""
    names = (path.removeprefix(prefix) for path in _load_table()["settings"] if path.startswith(prefix))
    return tuple(name for name in names if "." not in name)


def _list_settings(value: object, field_path: tuple[str | int, ...], prefix: str) -> Iterator[Option]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _list_settings(item, (*field_path, index), prefix)
    elif isinstance(value, Mapping) and (choices := list_setting_names(prefix)):
        for key, child in value.items():
            releases = _load_table()["settings"].get(prefix + key) if key in choices else None
            yield Option(SETTING, key, (*field_path, key), releases, choices, f'setting "{prefix}{key}"')
            yield from _list_settings(child, (*field_path, key), f"{prefix}{key}.")


@cache
def _load_table() -> dict[str, dict[str, str]]:
    table: dict[str, dict[str, str]] = json.loads(TABLE_PATH.read_bytes())
    return table
