"""Load a user's queues and topology objects into KAI or Volcano."""

from collections.abc import Sequence
from dataclasses import replace

from rackproof.errors import Mistake, Unsupported
from rackproof.files.contents import get_identity
from rackproof.files.documents import Document
from rackproof.files.normalization import normalize_document
from rackproof.scenario.judge import judge_of
from rackproof.scenario.scheduler import get_default_scheduler
from rackproof.scenario.story import Story
from rackproof.scenario.work import WORK_ENTITY
from rackproof.schedulers.gang.pod_groups import PRIORITY_CLASS, PodGroupScheduler, is_of_resource
from rackproof.schedulers.gang.queues import QUEUE_ENTITY, list_ancestors
from rackproof.twin.applier import APPLY_CONTENT_TYPE, APPLY_QUERY
from rackproof.twin.base import FileLoader, translate_api_errors


def load_scheduler_objects(story: Story, path: str, scheduler_name: str) -> None:
    scheduler = get_default_scheduler(story)
    if scheduler.name != scheduler_name or not isinstance(scheduler, PodGroupScheduler):
        raise Unsupported(f"It loads objects of {scheduler_name}, and the scheduler is {scheduler.name}.")
    scheduler.require_running()
    loader = story.get_singleton(FileLoader)
    contents = loader.read_path(path)
    own_documents = [
        item for item in contents.other_documents if scheduler.is_loadable(item) and item.kind != "PodGroup"
    ]
    if not own_documents:
        raise Mistake(f'There is no queue in "{path}", nor anything else that {scheduler.name} reads.')
    if any(work.queue for work in story.cast.get_all(WORK_ENTITY)):
        raise Mistake(f"Load the objects of {scheduler.name} before any job is submitted.")
    documents = [*(item for item in contents.setup_documents if is_of_resource(item, PRIORITY_CLASS)), *own_documents]
    read_documents = [*contents.nodes, *contents.setup_documents, *contents.settings_documents]
    read_documents += [*contents.snapshot_work_documents, *contents.other_documents]
    loader.skip_documents(item for item in read_documents if not any(item is loaded for loaded in documents))
    new_documents = register_documents(story, documents)
    # A queue is interpreted by the configuration, so a ConfigMap comes first.
    for document in sorted(new_documents, key=lambda item: item.kind != "ConfigMap"):
        if scheduler.is_loadable(document):
            scheduler.register_document(document)
    for queue in story.cast.get_all(QUEUE_ENTITY):
        list_ancestors(story, queue)
    story.declarations.has_preemption_policy = True
    apply_documents(scheduler, new_documents)


def register_documents(story: Story, documents: Sequence[Document]) -> list[Document]:
    """Record `documents` as loaded, and return the normalized ones that no earlier step has loaded."""
    loaded_documents = story.declarations.setup_documents
    start_index = len(loaded_documents)
    for source in documents:
        status = source.body.get("status")
        document = replace(normalize_document(source), source_status=status if isinstance(status, dict) else None)
        # kustomize sets a namespace on every kind that it does not know.
        document.body["metadata"].pop("namespace", None)
        previous = next((item for item in loaded_documents if get_identity(item) == get_identity(document)), None)
        if previous is None:
            loaded_documents.append(document)
        elif previous.body != document.body:
            raise document.build_error(f"{document} is defined differently at {previous.format_location()}.")
    return loaded_documents[start_index:]


def apply_documents(scheduler: PodGroupScheduler, documents: Sequence[Document]) -> None:
    """Apply `documents`, except a ConfigMap, whose configuration the lab has started with."""
    api = scheduler.story.stage.api
    judge_of(scheduler.story).event()
    for resource in (PRIORITY_CLASS, *scheduler.loadable_resources):
        for document in (item for item in documents if is_of_resource(item, resource)):
            path = replace(resource, api_version=document.body["apiVersion"]).build_path(None, document.name)
            with translate_api_errors(document):
                api.request_json("PATCH", path, document.body, APPLY_QUERY, APPLY_CONTENT_TYPE)
            scheduler.complete_loading(document)
