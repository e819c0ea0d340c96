"""Builds the cells of a matrix: the Cartesian product of the versions on its axes."""

from collections.abc import Mapping
from itertools import product
from pathlib import Path

import yaml

from rackproof.errors import Mistake, build_unknown_name_error
from rackproof.formatting import get_natural_sort_key
from rackproof.report.grid import Cell
from rackproof.runner.options import parse_gpu_allocation, parse_scheduler
from rackproof.scenario.value_parsers import split_items
from rackproof.targets import create_target
from rackproof.targets.profile import (
    BUNDLED_PROFILES_DIRECTORY,
    GPU_ALLOCATION,
    MATRIX_FILE_STEM,
    SCHEDULER,
    SUFFIXES,
    Profile,
    list_axis_names,
    read_settings,
)


def read_axes(definitions: Mapping[str, str], project_directory: Path) -> dict[str, list[str]]:
    """Read the axes from `clusters/matrix.yaml` in `project_directory`, or else from the bundled file.

    A component in `definitions` (the -D options) overrides or adds an axis. With a scheduler there, no file is read.
    """
    files = (
        directory / f"{MATRIX_FILE_STEM}{suffix}"
        for directory in (project_directory / "clusters", BUNDLED_PROFILES_DIRECTORY)
        for suffix in SUFFIXES
    )
    axes = {
        **({} if SCHEDULER in definitions else _read_axes_file(next(filter(Path.exists, files)))),
        **{name: split_items(text) for name, text in definitions.items()},
    }
    axes = {name: axes[name] for name in list_axis_names() if name in axes}
    for name, axis_versions in axes.items():
        if not axis_versions:
            raise Mistake(f"The axis {name} has no version. List some, joined by commas.")
    return axes


def build_cells(axes: Mapping[str, list[str]], profile: Profile) -> list[Cell]:
    """Return one cell for each combination of resolved versions.

    `1.34` and the release that it resolves to are one cell. An unknown version raises before any cell runs.
    """
    first_versions = {name: values[0] for name, values in axes.items() if name not in (GPU_ALLOCATION, SCHEDULER)}
    if fixed_names := [name for name in axes if name in profile.sources and len(axes[name]) > 1]:
        raise Mistake(
            f"The axis {fixed_names[0]} has several versions, and a custom build of it is given. "
            f"Name the build's release: -D {fixed_names[0]}=RELEASE"
        )

    def resolve_version(name: str, requested_version: str) -> str:
        if name == GPU_ALLOCATION:
            return parse_gpu_allocation(requested_version)
        if name == SCHEDULER:
            return parse_scheduler(requested_version)
        versions = {**profile.versions, **first_versions, name: requested_version}
        changes = {"versions": versions, "stated_versions": profile.stated_versions | set(first_versions)}
        return create_target(profile.model_copy(update=changes)).get_version(name)

    axis_values = [
        [
            (name, version)
            for version in sorted(
                {resolve_version(name, requested_version) for requested_version in axis_versions},
                key=get_natural_sort_key,
            )
        ]
        for name, axis_versions in axes.items()
    ]
    return list(product([("cluster", profile.name)], *axis_values))


def _read_axes_file(file: Path) -> dict[str, list[str]]:
    try:
        axes = read_settings(file)
        for name, axis_versions in axes.items():
            if name not in list_axis_names():
                raise build_unknown_name_error("component", name, list_axis_names())
            if not isinstance(axis_versions, list) or not all(isinstance(version, str) for version in axis_versions):
                raise Mistake(f'The axis {name} is not a list of versions, such as ["1.33", "1.34"].')
    except (Mistake, OSError, yaml.YAMLError) as error:
        raise Mistake(f"{file}: {error}") from None
    return axes
