"""Load a snapshot, in an order that preserves the placement of its running work."""

from functools import partial

from rackproof.errors import Mistake
from rackproof.files.contents import RUNNING_WORK, PathContents
from rackproof.files.documents import Document, format_path
from rackproof.files.validating_policies import POLICY_KINDS
from rackproof.formatting import format_count
from rackproof.kube.resources import Object
from rackproof.scenario.judge import judge_of
from rackproof.scenario.story import Story
from rackproof.twin.applier import ObjectApplier
from rackproof.twin.base import FileLoader, ObjectRejectedError
from rackproof.twin.provenance import ProvenanceTracker
from rackproof.twin.running_work import WorkReplayer
from rackproof.twin.settings import configure_kueue, enable_plugins
from rackproof.twin.snapshot_work import (
    guard_unreplayed_usage,
    require_no_pending_competitors,
    require_no_requeued_competitors,
    reset_readiness_timer,
)
from rackproof.twin.user_nodes import create_nodes, register_nodes

LATE_KINDS = ("ClusterQueue", "LocalQueue", *POLICY_KINDS)
"""The kinds that are applied after the running work."""


def load_snapshot(story: Story, path: str) -> None:
    loader = story.get_singleton(FileLoader)
    contents = loader.read_path(path)
    if not contents.header:
        raise Mistake(f'"{path}" is not a snapshot: it has no snapshot.yaml. `rackproof snapshot` takes one.')
    loader.skip_documents(contents.other_documents)
    load_contents(story, contents)
    story.postconditions.append(partial(require_no_requeued_competitors, story))
    if pending_count := contents.header.body.get("pendingWorkloads"):
        postcondition = partial(require_no_pending_competitors, story, pending_count, len(judge_of(story).events))
        story.postconditions.append(postcondition)


def load_contents(story: Story, contents: PathContents, allow_rejections: bool = False) -> list[ObjectRejectedError]:
    """Load `contents`. Raise the first rejection of an object, or with `allow_rejections`, return them all."""
    applier, replayer = story.get_singleton(ObjectApplier), story.get_singleton(WorkReplayer)
    if contents.header:
        story.notes.append(describe_snapshot(contents.header, contents))
        _apply_header(story, contents.header.body)
        story.get_singleton(ProvenanceTracker).record_snapshot(contents)
    configure_kueue(story, contents)
    guard_unreplayed_usage(story, contents)
    register_nodes(story, contents.nodes)
    applier.register_documents(contents.setup_documents)
    works = replayer.register_documents(contents.snapshot_work_documents)
    create_nodes(story, contents.nodes)
    rejections = applier.apply_documents([item for item in contents.setup_documents if item.kind not in LATE_KINDS])
    if rejections and not allow_rejections:
        raise rejections[0]
    if contents.snapshot_work_documents:
        replayer.start_replay(works, list(map(reset_readiness_timer, contents.snapshot_work_documents)))
    rejections += applier.apply_and_wait([item for item in contents.setup_documents if item.kind in LATE_KINDS])
    if rejections and not allow_rejections:
        raise rejections[0]
    replayer.refresh_usage()
    replayer.enqueue_pending_work()
    return rejections


def describe_snapshot(header: Document, contents: PathContents) -> str:
    """Return one sentence on the snapshot's source, its time, and what it lacks."""
    context, taken_at = header.body.get("context"), header.body.get("takenAt")
    has_origin = context and taken_at
    clauses = [f'was taken from the context "{context}" at {taken_at}' if has_origin else "records no time or source"]
    if not any(document.kind == RUNNING_WORK for document in contents.snapshot_work_documents):
        clauses.append("it holds no running work")
    if pending_count := header.body.get("pendingWorkloads"):
        clauses.append(f"it omits {format_count(pending_count, 'pending Workload')}")
    unread_kinds = header.body.get("unreadKinds") or ()
    # The user may have supplied the Configuration since.
    if missing_kinds := [
        kind for kind in unread_kinds if kind != "Configuration" or not contents.settings.configuration
    ]:
        clauses.append(f"it could not read the source's {', '.join(missing_kinds)}")
    return f'The snapshot in "{format_path(header.file.parent)}" {"; ".join(clauses)}.'


def _apply_header(story: Story, header: Object) -> None:
    enable_plugins(story, header.get("admissionPlugins") or ())
    for component, expected in (header.get("versions") or {}).items():
        actual = story.profile.versions.get(component, "")
        if actual.lstrip("v").split(".")[:2] != str(expected).split(".")[:2]:
            story.get_singleton(FileLoader).report_notice(
                f"The snapshot is of {component} {expected}, and this run uses {actual}. Set it with -D {component}=."
            )
