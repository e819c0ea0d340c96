"""Read the user's objects back from the API server, which has defaulted them and converted them to one version."""

from collections.abc import Sequence
from dataclasses import replace

from rackproof.files.contents import KUEUE_GROUP, Identity, get_identity
from rackproof.files.documents import Document
from rackproof.files.field_changes import describe_field_changes
from rackproof.files.ownership import get_foreign_field_owners
from rackproof.kube.api import Api, NotFoundError
from rackproof.kube.objects import get_condition, is_deleting
from rackproof.kube.resources import Object
from rackproof.scenario.judge import judge_of
from rackproof.scenario.story import Story
from rackproof.schedulers.kueue import api as kueue
from rackproof.twin.base import ObjectRejectedError, get_document_resource, translate_api_errors
from rackproof.twin.policies import remove_probe_exemption

type StoredObjects = dict[Identity, Object]

QUEUE_RESOURCES = (kueue.CLUSTER_QUEUE, kueue.LOCAL_QUEUE)


def read_stored_objects(story: Story, documents: Sequence[Document]) -> StoredObjects:
    """Return the stored version of each of `documents`, once Kueue is stable. A Terminating object is left out."""
    journal = story.stage.journal
    # A queue that still has no current condition after the timeout is reported as inactive.
    journal.try_wait_until(
        lambda: all(
            is_deleting(queue) or _get_active_condition(queue)
            for resource in QUEUE_RESOURCES
            for queue in journal.list_objects(resource)
        )
    )
    judge_of(story).wait_until_stable()
    resources = dict.fromkeys(
        replace(get_document_resource(document), api_version=kueue.API_VERSION)
        if document.group == KUEUE_GROUP
        else get_document_resource(document)
        for document in documents
    )
    identities, stored_objects = set(map(get_identity, documents)), {}
    for resource in resources:
        try:
            items = story.stage.api.items(resource)
        except NotFoundError:
            # Applying a document in a version that is not served is reported as a rejection.
            continue
        for item in items:
            key = resource.kind, item["metadata"].get("namespace", ""), item["metadata"]["name"]
            if key in identities and not is_deleting(item):
                stored_objects[key] = remove_probe_exemption(
                    {**item, "apiVersion": resource.api_version, "kind": resource.kind}
                )
    return stored_objects


def find_inactive_queues(stored_objects: StoredObjects) -> dict[Identity, str]:
    """Return Kueue's message for each queue whose Active condition is not true."""
    messages = {}
    for key, api_object in stored_objects.items():
        if any(api_object["kind"] == resource.kind for resource in QUEUE_RESOURCES):
            active_condition = _get_active_condition(api_object)
            if not active_condition or active_condition["status"] != "True":
                messages[key] = (
                    (active_condition["message"] or active_condition["reason"])
                    if active_condition
                    else "Kueue has reported no status."
                )
    return messages


def describe_stored_changes(old_objects: StoredObjects, new_objects: StoredObjects) -> list[str]:
    """Describe each object that is added, and each field that changes."""
    descriptions = []
    for key, new_object in new_objects.items():
        changes = describe_field_changes(old_objects.get(key, {}), new_object)
        if key not in old_objects:
            changes.insert(0, "added")
        descriptions += [f"{format_identity(key)}: {change}" for change in changes]
    return descriptions


def describe_unapplied_changes(
    api: Api, old_document: Document, new_document: Document, is_rejected: bool
) -> list[str]:
    """Describe the changes that `new_document` requests and that the stored object lacks after the apply.

    Either the apply was rejected, or it kept a field that conversion had renamed, such as v1beta1's `admissionChecks`.
    """
    api_versions = {old_document.body["apiVersion"], new_document.body["apiVersion"]}
    is_converted = new_document.group == KUEUE_GROUP and api_versions != {kueue.API_VERSION}
    if old_document.body == new_document.body or not (is_rejected or is_converted):
        return []
    resource, namespace = get_document_resource(new_document), new_document.namespace
    metadata = {key: value for key, value in new_document.metadata.items() if key != "name"}
    body = {**new_document.body, "metadata": metadata | {"generateName": "dry-run-"}}
    try:
        with translate_api_errors(new_document):
            stored_object = remove_probe_exemption(api.get(resource, new_document.name, namespace))
            defaulted_object = api.create(resource, body, namespace, dryRun="All")
    except ObjectRejectedError:
        # The document is invalid even as a new object. Its rejection names the field.
        return []
    # An apply is meant to keep the fields of other field managers.
    kept_paths = () if is_rejected else tuple(".".join(path[1:]) for path in get_foreign_field_owners(old_document))
    suffix = "refused" if is_rejected else "but an apply keeps the old value"
    return [
        f"{format_identity(get_identity(new_document))}: {change} ({suffix})"
        for change in describe_field_changes(stored_object, defaulted_object)
        if not change.startswith(kept_paths)
    ]


def format_identity(key: Identity) -> str:
    kind, namespace, name = key
    return f'{kind} "{name}" in {namespace}' if namespace else f'{kind} "{name}"'


def _get_active_condition(queue: Object) -> Object | None:
    active_condition = get_condition(queue, "Active")
    return (
        active_condition
        if active_condition and active_condition.get("observedGeneration") == queue["metadata"]["generation"]
        else None
    )
