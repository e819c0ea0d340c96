"""The exceptions that the selected scheduler makes to the rules for unmodelled and unloaded objects."""

from collections.abc import Iterable

from rackproof.files.documents import Document
from rackproof.files.unmodelled import UnsupportedCause, describe_missing_scheduler, reject_causes
from rackproof.scenario.scheduler import get_default_scheduler
from rackproof.scenario.story import Story


def is_handled_by_scheduler(story: Story, cause: UnsupportedCause) -> bool:
    """Return whether `cause` is only that an object belongs to the selected scheduler."""
    scheduler = get_default_scheduler(story)
    names_scheduler = cause.reason == describe_missing_scheduler(scheduler.pod_scheduler_name)
    return names_scheduler or scheduler.is_loadable(cause.document)


def require_no_scheduler_objects(story: Story, unloaded: Iterable[Document]) -> None:
    """Raise Unsupported if the selected scheduler reads any of `unloaded`. A PodGroup without pods has no effect."""
    scheduler = get_default_scheduler(story)
    reason = f"this step does not load it, and no step `the {scheduler.name} objects in` does"
    documents = (document for document in unloaded if scheduler.is_loadable(document) and document.kind != "PodGroup")
    reject_causes([UnsupportedCause(document, reason) for document in documents])
