"""Input and output of the commands that load a user's files into a lab."""

import json
import sys
from collections.abc import Iterable, Mapping
from dataclasses import is_dataclass
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

from rackproof.errors import Mistake

if TYPE_CHECKING:
    from rackproof.blocks import Block
    from rackproof.files.contents import PathContents
    from rackproof.targets.base import Target


def create_lab_target(definitions: dict[str, str]) -> Target:
    from rackproof.runner.options import read_options
    from rackproof.runner.project import find_project_directory
    from rackproof.targets import create_target

    profile = read_options(definitions, find_project_directory(Path.cwd())).profile
    if profile.target != "lab":
        raise Mistake("Your own files are loaded only into the lab. Elsewhere they could replace real objects.")
    if profile.scheduler != "kueue":
        raise Mistake(f"This command reads only Kueue's objects, and the scheduler is {profile.scheduler}.")
    return create_target(profile)


def read_cluster_path(target: Target, path: Path, node_path: Path | None) -> PathContents:
    """Read `path`, and say on standard error what the lab will lack."""
    from rackproof.analysis.inputs import read_cluster
    from rackproof.twin.base import describe_unloaded_documents
    from rackproof.twin.manifests import is_work
    from rackproof.twin.snapshots import describe_snapshot

    contents = read_cluster(path, node_path, target.get_version("kueue"))
    notices = list(describe_unloaded_documents(entry for entry in contents.other_documents if not is_work(entry)))
    if contents.header:
        notices.append(describe_snapshot(contents.header, contents))
    for notice in notices:
        print(notice, file=sys.stderr)
    return contents


def check_format_options(as_json: bool, as_markdown: bool) -> None:
    if as_json and as_markdown:
        raise Mistake("Give either --json or --markdown.")


def print_result(result: object, blocks: Iterable[Block], as_json: bool, as_markdown: bool) -> None:
    from rackproof.blocks import render_blocks

    print(format_json(result) if as_json else render_blocks(blocks, as_markdown), flush=True)


def format_json(result: object) -> str:
    def convert_value(value: object) -> object:
        match value:
            case Decimal():
                return int(value) if value == int(value) else float(value)
            case Mapping():
                return {key: convert_value(item) for key, item in value.items()}
            case list() | tuple():
                return list(map(convert_value, value))
        return convert_value(vars(value)) if is_dataclass(value) else value

    return json.dumps(convert_value(result), indent=2, ensure_ascii=False)
