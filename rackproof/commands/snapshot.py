"""`rackproof snapshot`."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

MAX_REQUESTS_PER_SECOND = 10
RETRY_TIMEOUT_SECONDS = 30


def snapshot(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="New, empty, or holding a snapshot to replace.")],
    context: Annotated[str, typer.Option(metavar="NAME", help="The kube context. The current one is never assumed.")],
    work: Annotated[bool, typer.Option("--work/--no-work", help="Include running and pending work.")] = True,
) -> None:
    """Copy a cluster's nodes, queues and work to files. Read-only; keeps only what scheduling needs."""
    from rackproof.files.contents import PENDING_WORK
    from rackproof.files.snapshot import take_snapshot
    from rackproof.files.snapshot_directory import check_destination, write_snapshot
    from rackproof.formatting import format_count
    from rackproof.kube.contexts import open_context
    from rackproof.kube.rate_limit import RateLimiter

    check_destination(folder)
    with closing(open_context(context, RateLimiter(MAX_REQUESTS_PER_SECOND), RETRY_TIMEOUT_SECONDS)) as api:
        result = take_snapshot(api, context, work)
    write_snapshot(result, folder)
    for warning in result.warnings:
        print(warning, file=sys.stderr)
    queues = sum(api_object["kind"] == "ClusterQueue" for api_object in result.files["queues.yaml"])
    pod_count = sum(len(work_document.get("pods", ())) for work_document in result.files["work.yaml"])
    pending_count = sum(work_document["kind"] == PENDING_WORK for work_document in result.files["work.yaml"])
    pending_text = f" and {format_count(pending_count, 'pending job')}" if pending_count else ""
    suffix = f", with {format_count(pod_count, 'running pod')}{pending_text}," if work else ""
    print(
        f"Wrote {format_count(len(result.files['nodes.yaml']), 'node')} and "
        f"{format_count(queues, 'queue')}{suffix} to {folder}."
    )


COMMANDS = [snapshot]
