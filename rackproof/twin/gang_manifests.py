"""Submit a user's manifest to KAI or Volcano: one PodGroup, with one Job or with its pods."""

from collections.abc import Iterator, Sequence

from rackproof.errors import Unsupported
from rackproof.files.documents import Document
from rackproof.files.normalization import normalize_document
from rackproof.files.traversal import select_strings, select_values
from rackproof.files.unmodelled import UnsupportedCause, has_pod_spec, reject_causes
from rackproof.kube.resources import JOB, POD, Object
from rackproof.scenario.kinds.job import Job
from rackproof.scenario.kinds.plain_pod import PlainPod
from rackproof.scenario.roles import read_roles
from rackproof.scenario.scheduler import get_default_scheduler
from rackproof.scenario.story import Story
from rackproof.scenario.submission import NO_SETTINGS, submit_to_cluster
from rackproof.scenario.work import Work
from rackproof.schedulers.gang.pod_groups import PRIORITY_CLASS, PodGroupScheduler, is_of_resource
from rackproof.schedulers.gang.queues import QUEUE_ENTITY
from rackproof.twin.base import FileLoader, translate_api_errors
from rackproof.twin.gang_objects import apply_documents, register_documents

UNMODELLED_POD_FIELDS = ("nodeName", "resourceClaims", "runtimeClassName", "schedulingGates")


def submit_gang_manifest(story: Story, path: str, alias: str | None, namespace: str | None) -> None:
    scheduler = get_default_scheduler(story)
    if not isinstance(scheduler, PodGroupScheduler) or not scheduler.loadable_resources:
        raise Unsupported(f"Rackproof submits no manifest to {scheduler.name}.")
    loader = story.get_singleton(FileLoader)
    contents = loader.read_path(path)
    groups = [item for item in contents.other_documents if is_of_resource(item, scheduler.pod_group_resource)]
    members = [item for item in contents.other_documents if has_pod_spec(item)]
    is_job = len(members) == 1 and is_of_resource(members[0], JOB)
    if len(groups) != 1 or not members or not (is_job or all(is_of_resource(item, POD) for item in members)):
        raise Unsupported(f'For {scheduler.name}, "{path}" must hold one PodGroup, with one Job or with its Pods.')
    classes = [item for item in contents.setup_documents if is_of_resource(item, PRIORITY_CLASS)]
    read_documents = [*contents.nodes, *contents.setup_documents, *contents.settings_documents]
    read_documents += [*contents.snapshot_work_documents, *contents.other_documents]
    used_ids = set(map(id, (*groups, *members, *classes)))
    loader.skip_documents(item for item in read_documents if id(item) not in used_ids)
    story.declarations.manifest_directories.add(members[0].file.parent)
    new_classes = register_documents(story, classes)

    target_namespace = namespace or groups[0].namespace
    loader.require_namespace(target_namespace, groups[0])
    for member in () if namespace else members:
        if member.namespace != target_namespace:
            raise member.build_error(f"{member} is not in the namespace of {groups[0]}.", "metadata")
    group, *members = (_remove_namespace(normalize_document(item)) for item in (groups[0], *members))
    kind = (Job if is_job else PlainPod)(NO_SETTINGS)
    queue = story.cast.get(QUEUE_ENTITY, min(select_strings(group.body, "spec", "queue"), default="default"))
    work = Work(
        story,
        alias or group.name,
        group.name,
        kind,
        read_roles(kind, members) or [],
        queue.object_name,
        scheduler_name=scheduler.name,
        namespace=target_namespace,
        documents=members,
        has_identity_labels=False,
    )
    _validate_references(scheduler, group, members)
    reject_causes(list(_list_unsupported_causes(work, group)))
    scheduler.manifest_groups[story.cast.add("work", work)] = group
    story.declarations.has_preemption_policy = True

    if new_classes:
        apply_documents(scheduler, new_classes)
    loader.create_namespaces()
    for document, resource in ((group, scheduler.pod_group_resource), *((item, work.resource) for item in members)):
        with translate_api_errors(document):
            story.stage.api.create(resource, document.body, target_namespace, dryRun="All")
    submit_to_cluster(work)


def _validate_references(scheduler: PodGroupScheduler, group: Document, members: Sequence[Document]) -> None:
    for member in members:
        pod = _get_pod_template(member)
        if select_strings(pod, "spec", "schedulerName") != {scheduler.pod_scheduler_name}:
            raise member.build_error(f"{member} lacks `schedulerName: {scheduler.pod_scheduler_name}`.", "spec")
        if select_strings(pod, "metadata", "annotations", scheduler.group_annotation) != {group.name}:
            raise member.build_error(f"{member} lacks the pod annotation `{scheduler.group_annotation}: {group.name}`.")
    class_names = {item.name for item in scheduler.story.declarations.setup_documents if item.kind == "PriorityClass"}
    for document in (group, *members):
        names = select_strings(_get_pod_template(document), "spec", "priorityClassName") - {"", *class_names}
        if names:
            raise document.build_error(f'The PriorityClass "{min(names)}" of {document} is not loaded.', "spec")


def _list_unsupported_causes(work: Work, group: Document) -> Iterator[UnsupportedCause]:
    if list(select_values(group.body, "spec", "minMember")) != [work.pod_count]:
        reason = f"its minMember is not its {work.pod_count} pods, and Rackproof observes only whole gangs"
        yield UnsupportedCause(group, reason, ("spec",))
    for member in work.documents:
        pod = _get_pod_template(member)
        fields = [name for name in UNMODELLED_POD_FIELDS if any(select_values(pod, "spec", name))]
        fields += [
            name for name in ("suspend", "activeDeadlineSeconds") if any(select_values(member.body, "spec", name))
        ]
        fields += ["persistentVolumeClaim" for _ in select_values(pod, "spec", "volumes", "persistentVolumeClaim")]
        for name in fields[:1]:
            yield UnsupportedCause(member, f"Rackproof models its {name} only with Kueue", ("spec",))


def _get_pod_template(document: Document) -> Object:
    """Return the pod template of a Job, and the body of any other kind."""
    return next(select_values(document.body, "spec", "template"), {}) if document.kind == JOB.kind else document.body


def _remove_namespace(document: Document) -> Document:
    metadata = {key: value for key, value in document.metadata.items() if key != "namespace"}
    return document.with_body({**document.body, "metadata": metadata})
