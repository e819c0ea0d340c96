"""`rackproof diff`."""

import sys
import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rackproof.commands.arguments import DefinesOption, JsonOption, MarkdownOption, PictureOption, parse_defines
from rackproof.commands.twin_io import check_format_options, create_lab_target, format_json
from rackproof.errors import Mistake, RackproofError, build_unknown_name_error

if TYPE_CHECKING:
    from rackproof.targets.base import Target
    from rackproof.twin.diff_inputs import DiffInputs
    from rackproof.twin.outcomes import Comparison

DIFFERS_EXIT_STATUS, ERROR_EXIT_STATUS = 1, 2

type TargetPair = tuple[Target, Target]
type InputReader = Callable[[Target], DiffInputs]


def diff(
    context: typer.Context,
    old: Annotated[Path, typer.Argument(help="Today's objects: a file, a directory or a snapshot.")],
    new: Annotated[
        Path | None, typer.Argument(help="The objects to apply onto them. Omit it with --from or --to.")
    ] = None,
    old_releases: Annotated[
        list[str] | None,
        typer.Option("--from", metavar="NAME=VALUE", help="Compare releases on OLD, starting from: kueue=0.17.8"),
    ] = None,
    new_releases: Annotated[
        list[str] | None,
        typer.Option("--to", metavar="NAME=VALUE", help="The other release or build: kueue_binary=FILE"),
    ] = None,
    jobs: Annotated[
        list[Path] | None, typer.Option(help="Job manifests. By default, those in NEW, in OLD and in jobs/.")
    ] = None,
    nodes: Annotated[Path | None, typer.Option(help="By default, those in OLD, in nodes.yaml, or in NEW.")] = None,
    prune: Annotated[bool, typer.Option(help="Remove the objects that NEW lacks.")] = True,
    as_json: JsonOption = False,
    markdown: MarkdownOption = False,
    picture: PictureOption = None,
    exit_code: Annotated[
        bool, typer.Option("--exit-code", help="Exit with 1 if anything differs. An error always exits with 2.")
    ] = False,
    defines: DefinesOption = None,
) -> None:
    """List what a change or another release does to each queue's capacity, to its objects and to sample jobs."""
    from rackproof.report.cohort_picture import prepare_picture_file
    from rackproof.report.redaction import redact_credentials
    from rackproof.targets.cluster_cache import CLUSTER_CACHE
    from rackproof.twin.diff_inputs import read_diff_inputs
    from rackproof.twin.outcomes import redact_messages

    def read_inputs(target: Target) -> DiffInputs:
        return read_diff_inputs(old, new or old, jobs or [], nodes, prune, target.get_version("kueue"))

    context.with_resource(CLUSTER_CACHE.keep_clusters())
    try:
        check_format_options(as_json, markdown)
        prepare_picture_file(picture)
        if bool(new) == bool(old_releases or new_releases):
            raise Mistake("Give either two paths, or one path with --from or --to.")
        if new:
            comparison, targets = _compare_paths(parse_defines(defines), read_inputs)
        else:
            sides = parse_defines(old_releases), parse_defines(new_releases)
            comparison, targets = _compare_releases(parse_defines(defines), sides, read_inputs)
        comparison = _print_comparison(
            redact_messages(comparison, redact_credentials), targets, as_json, markdown, picture
        )
        if comparison.error:
            raise Mistake(comparison.error)
    except Exception as error:
        # Python exits with 1 on an uncaught exception, which would read as "differs".
        message = str(error) if isinstance(error, RackproofError | OSError) else traceback.format_exc()
        print(redact_credentials(message), file=sys.stderr)
        raise typer.Exit(ERROR_EXIT_STATUS) from None
    if exit_code and comparison.differs:
        raise typer.Exit(DIFFERS_EXIT_STATUS)


def _print_comparison(
    comparison: Comparison, targets: TargetPair, as_json: bool, as_markdown: bool, picture: Path | None
) -> Comparison:
    """Measure the capacity of both sides, print it with `comparison`, and return their combination."""
    from rackproof.analysis.capacity_comparison import compare_capacity
    from rackproof.analysis.formats import build_comparison_blocks
    from rackproof.blocks import render_blocks
    from rackproof.report.cohort_picture import write_comparison_picture
    from rackproof.twin.outcomes import build_json_object, format_markdown, format_text

    capacity, blocks = None, []
    if comparison.states and (capacity := compare_capacity(targets, comparison.states)):
        comparison = replace(comparison, capacity_summary=capacity.summary)
        blocks = build_comparison_blocks(capacity, targets[0].profile.gpu)
    elif comparison.states:
        blocks = ["Capacity was not compared, since there is no node. Name a file of them with --nodes."]
    if as_json:
        print(format_json({"capacity": capacity, **build_json_object(comparison)}), flush=True)
    else:
        format_comparison = format_markdown if as_markdown else format_text
        print(format_comparison(comparison, render_blocks(blocks, as_markdown)), flush=True)
    if picture and comparison.states and capacity:
        write_comparison_picture(picture, comparison.states, capacity, targets[0].profile.gpu)
    elif picture:
        print(f"{picture} was not written, since capacity was not compared.", file=sys.stderr)
    return comparison


def _compare_paths(definitions: dict[str, str], read_inputs: InputReader) -> tuple[Comparison, TargetPair]:
    from rackproof.twin.base import describe_unloaded_documents
    from rackproof.twin.comparison import compare_configurations

    target = create_lab_target(definitions)
    inputs = read_inputs(target)
    for notice in (*describe_unloaded_documents(inputs.unloaded_documents), *inputs.unserved_versions.values()):
        print(notice, file=sys.stderr)
    return compare_configurations(target, inputs), (target, target)


def _compare_releases(
    definitions: dict[str, str], sides: tuple[dict[str, str], dict[str, str]], read_inputs: InputReader
) -> tuple[Comparison, TargetPair]:
    """Compare two `sides`, each of which overrides `definitions` with releases and builds."""
    from rackproof.targets.custom_builds import SOURCE_OPTIONS
    from rackproof.targets.profile import load_default_versions
    from rackproof.twin.release_comparison import Side, compare_releases

    component_by_option = {name: name for name in load_default_versions()}
    component_by_option |= {option: component for option, (component, _) in SOURCE_OPTIONS.items()}
    options = sides[0] | sides[1]
    if unknown_options := [option for option in options if option not in component_by_option]:
        raise build_unknown_name_error("component", unknown_options[0], component_by_option)
    targets = create_lab_target(definitions | sides[0]), create_lab_target(definitions | sides[1])
    components = list(dict.fromkeys(component_by_option[option] for option in options))
    return compare_releases(*(Side(target, read_inputs(target), components) for target in targets)), targets


COMMANDS = [diff]
