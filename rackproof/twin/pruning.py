"""Delete the objects that a desired state lacks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rackproof.files.contents import GROUP_BY_SETUP_KIND, KUEUE_GROUP, NAMESPACED_KINDS, get_identity, pluralize_kind
from rackproof.files.documents import Document
from rackproof.kube.api import ApiError, map_concurrently
from rackproof.kube.objects import get_name
from rackproof.kube.resources import Resource
from rackproof.scenario.story import Story
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.cycle_probe import CycleProbe
from rackproof.twin.base import REJECTION_STATUSES, ObjectRejectedError, get_document_resource

# Each kind comes before the kinds that it may refer to.
PRUNED_RESOURCES = [
    Resource(kueue.API_VERSION, kind, pluralize_kind(kind), kind in NAMESPACED_KINDS)
    for kind, group in reversed(GROUP_BY_SETUP_KIND.items())
    if group == KUEUE_GROUP
]


@dataclass
class PruneResult:
    deleted: list[Document] = field(default_factory=list)
    rejections: list[ObjectRejectedError] = field(default_factory=list)


def list_kueue_objects(story: Story) -> list[Document]:
    """List the cluster's Kueue objects, whichever step created them, except those of the cycle probe."""
    probe_name = story.get_singleton(CycleProbe).name
    return [
        Document(api_object, Path(), None)
        for resource in PRUNED_RESOURCES
        for api_object in story.stage.api.items(resource)
        if get_name(api_object) != probe_name
    ]


def list_obsolete_objects(story: Story, desired: Sequence[Document]) -> list[Document]:
    """List the Kueue objects that `desired` lacks, and that are not terminating already."""
    desired_identities = set(map(get_identity, desired))
    return [
        document
        for document in list_kueue_objects(story)
        if get_identity(document) not in desired_identities and not is_terminating(document)
    ]


def delete_objects(story: Story, documents: Sequence[Document]) -> PruneResult:
    """Delete `documents`. Finalizers are left to Kueue, and a rejected deletion does not stop the others."""
    stage, result = story.stage, PruneResult()

    def delete_object(document: Document) -> ObjectRejectedError | None:
        try:
            stage.api.delete(get_document_resource(document), document.name, document.namespace)
        except ApiError as error:
            if error.status not in REJECTION_STATUSES:
                raise
            return ObjectRejectedError(f"The cluster refuses to delete {describe_object(document)}: {error.detail}")
        return None

    for document, rejection in zip(documents, map_concurrently(delete_object, documents), strict=True):
        if rejection:
            result.rejections.append(rejection)
        else:
            result.deleted.append(document)
    if result.deleted:
        for resource in (kueue.CLUSTER_QUEUE, kueue.LOCAL_QUEUE):
            stage.start_watch(resource)
            stage.journal.wait_for_sync(resource)
    return result


def is_terminating(document: Document) -> bool:
    return "deletionTimestamp" in document.metadata


def describe_object(document: Document) -> str:
    return f"{document} in {document.namespace}" if document.kind in NAMESPACED_KINDS else str(document)
