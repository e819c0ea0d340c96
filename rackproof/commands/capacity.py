"""`rackproof capacity`."""

from typing import Annotated

import typer

from rackproof.commands.arguments import (
    ClusterPathArgument,
    DefinesOption,
    JsonOption,
    MarkdownOption,
    NodesOption,
    PictureOption,
    parse_defines,
)
from rackproof.commands.twin_io import check_format_options, create_lab_target, print_result, read_cluster_path


def capacity(
    path: ClusterPathArgument,
    queues: Annotated[list[str] | None, typer.Option("--queue", metavar="NAME", help="Only this ClusterQueue.")] = None,
    resource: Annotated[str | None, typer.Option(metavar="NAME", help="By default, GPUs if a node has any.")] = None,
    nodes: NodesOption = None,
    as_json: JsonOption = False,
    markdown: MarkdownOption = False,
    picture: PictureOption = None,
    defines: DefinesOption = None,
) -> None:
    """Show what each queue is guaranteed, can reach and can start now, as the real Kueue confirms it."""
    from rackproof.analysis import formats, inputs
    from rackproof.analysis.capacity import measure_capacity
    from rackproof.analysis.cohort_trees import read_queue_loans
    from rackproof.analysis.probes import create_measure
    from rackproof.analysis.trial_lab import open_trial_lab
    from rackproof.report.cohort_picture import prepare_picture_file, write_capacity_picture

    check_format_options(as_json, markdown)
    prepare_picture_file(picture)
    target = create_lab_target(parse_defines(defines))
    contents = read_cluster_path(target, path, nodes)
    queue_names, gpu = inputs.select_queues(contents, queues or ()), target.profile.gpu
    measure = create_measure(inputs.list_nodes_with_devices(contents), inputs.select_resource(contents, resource, gpu))
    with open_trial_lab(target, contents) as lab:
        report = measure_capacity(lab, measure, queue_names)
        loans = read_queue_loans(lab, measure, report.queues) if picture else {}
    print_result(report, formats.build_capacity_blocks(report, gpu), as_json, markdown)
    if picture:
        write_capacity_picture(picture, contents, report, loans, gpu)


COMMANDS = [capacity]
