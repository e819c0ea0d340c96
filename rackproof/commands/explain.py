"""`rackproof explain`."""

from typing import Annotated

import typer

from rackproof.commands.arguments import (
    ClusterPathArgument,
    DefinesOption,
    JsonOption,
    MarkdownOption,
    NodesOption,
    parse_defines,
)
from rackproof.commands.twin_io import check_format_options, create_lab_target, print_result, read_cluster_path


def explain(
    path: ClusterPathArgument,
    work: Annotated[
        str | None,
        typer.Argument(metavar="[WORK|MANIFEST]", help="A job in PATH, or a file of jobs to try. By default, all."),
    ] = None,
    nodes: NodesOption = None,
    as_json: JsonOption = False,
    markdown: MarkdownOption = False,
    defines: DefinesOption = None,
) -> None:
    """Say why each pending job waits, and list the smallest changes with which the real Kueue starts it."""
    from rackproof.analysis import formats, inputs
    from rackproof.analysis.explanation import explain_jobs
    from rackproof.analysis.trial_lab import open_trial_lab
    from rackproof.report.redaction import redact_credentials

    check_format_options(as_json, markdown)
    target = create_lab_target(parse_defines(defines))
    contents = read_cluster_path(target, path, nodes)
    manifests, name = inputs.select_work(contents, work)
    contents = inputs.add_claim_templates(contents, work)
    with open_trial_lab(target, contents, list(manifests.values())) as lab:
        explanations = [entry.redact_messages(redact_credentials) for entry in explain_jobs(lab, manifests, name)]
    print_result({"jobs": explanations}, formats.build_explanation_blocks(explanations), as_json, markdown)


COMMANDS = [explain]
