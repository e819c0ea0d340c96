"""Find the work in a user's manifests, and submit it unmodified."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from rackproof.errors import Mistake
from rackproof.files import unmodelled
from rackproof.files.contents import NAMESPACED_KINDS
from rackproof.files.documents import Document
from rackproof.files.normalization import normalize_document
from rackproof.files.traversal import select_values
from rackproof.files.unmodelled import UnsupportedCause
from rackproof.kube.objects import get_labels
from rackproof.kube.resources import POD, Object
from rackproof.requirements import deep_merge
from rackproof.scenario.judge import judge_of
from rackproof.scenario.kinds.app_wrapper import ServiceAppWrapper
from rackproof.scenario.observation import list_pods
from rackproof.scenario.roles import read_roles
from rackproof.scenario.story import Story
from rackproof.scenario.submission import NO_SETTINGS, prepare_submission, submit_to_cluster
from rackproof.scenario.value_parsers import MAX_COUNT
from rackproof.scenario.work import UNKNOWN_ROLE, WORK_ENTITY, WORKER, Kind, Role, Work
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.cycle_probe import CycleProbe
from rackproof.schedulers.kueue.queues import QUEUE_ENTITY
from rackproof.schedulers.kueue.workloads import list_workloads
from rackproof.twin import cron_jobs, volumes
from rackproof.twin.applier import ObjectApplier
from rackproof.twin.base import FileLoader, ObjectRejectedError, translate_api_errors
from rackproof.twin.default_namespace import require_namespace_independence
from rackproof.twin.devices import prepare_claims
from rackproof.twin.dry_run import QUEUE_LABEL, dry_run_work, get_pod_group_name, record_pod_denials
from rackproof.twin.unloaded import UNSUPPORTED_KIND, WORK_KINDS

GENERATED_JOB_LABEL = re.compile(r"(batch\.kubernetes\.io/)?(controller-uid|job-name)")


def submit_manifest(story: Story, path: str, alias: str | None, namespace: str | None) -> None:
    loader, applier = story.get_singleton(FileLoader), story.get_singleton(ObjectApplier)
    contents = loader.read_path(path)
    skipped = [document for document in contents.other_documents if not is_work(document)]
    # Submitting only some of the manifest's pods would leave capacity free that the real cluster lacks.
    unmodelled.reject_causes(
        [UnsupportedCause(document, UNSUPPORTED_KIND, ("kind",)) for document in skipped if _creates_pods(document)]
    )
    loader.skip_documents([*contents.nodes, *contents.settings_documents, *contents.snapshot_work_documents, *skipped])
    setup_documents = [
        _replace_namespace(document, namespace) if namespace and document.kind in NAMESPACED_KINDS else document
        for document in contents.setup_documents
    ]
    document_groups = group_work_documents(contents.other_documents)
    if not document_groups:
        for document in filter(unmodelled.is_suspended_cron_job, skipped):
            raise document.build_error(f"{document} is suspended, so it creates no Job.", "spec", "suspend")
        kinds = ", ".join(sorted({kind for _, kind in WORK_KINDS}))
        raise Mistake(f'There is no work in "{path}". The kinds that can be run are {kinds}.')
    story.declarations.manifest_directories.update(work_documents[0].file.parent for work_documents in document_groups)
    if alias and len(document_groups) > 1:
        raise Mistake(f'"{path}" holds {len(document_groups)} pieces of work, so it is not clear which is "{alias}".')
    applier.register_documents(setup_documents)
    works = [register_work(story, work_documents, alias, namespace) for work_documents in document_groups]
    if setup_documents:
        applier.load_documents(setup_documents)
    for work in works:
        submit_work(work)


def is_work(document: Document) -> bool:
    return (document.group, document.kind) in WORK_KINDS and not unmodelled.is_suspended_cron_job(document)


def group_work_documents(documents: Sequence[Document]) -> list[list[Document]]:
    """Group the work in `documents`. Each group is one object, or the pods of one pod group."""
    document_groups: dict[object, list[Document]] = defaultdict(list)
    for index, document in enumerate(documents):
        if is_work(document):
            document = _remove_generated_selector(normalize_document(document))
            pod_group = get_pod_group_name(document.body) if document.kind == "Pod" else None
            document_groups[(document.namespace, pod_group) if pod_group else index].append(document)
        elif unmodelled.competes_for_quota(document):
            unmodelled.reject_causes([UnsupportedCause(document, UNSUPPORTED_KIND, ("kind",))])
    return list(document_groups.values())


def get_work_name(work_documents: list[Document]) -> str:
    return (work_documents[0].kind == "Pod" and get_pod_group_name(work_documents[0].body)) or work_documents[0].name


def register_work(
    story: Story, work_documents: list[Document], alias: str | None = None, namespace: str | None = None
) -> Work:
    first_document, name = work_documents[0], alias or get_work_name(work_documents)
    if any(work.name == name for work in story.cast.get_all(WORK_ENTITY)):
        raise Mistake(f'The name "{name}" is taken by earlier work. Submit this as "another name".')
    unmodelled.require_modelled(work_documents)
    volumes.require_existing_claims(work_documents)
    story.get_singleton(FileLoader).declare_api_versions(work_documents)
    if alias:
        work_documents = _rename_documents(work_documents, story.names.generate_name(alias))
    if first_document.kind == cron_jobs.CRON_JOB.kind:
        work_documents = [cron_jobs.build_job(_replace_namespace(work_documents[0], None))]
    target_namespace = (
        namespace or first_document.metadata.get("namespace") or _get_default_namespace(story, work_documents[0])
    )
    if target_namespace:
        story.get_singleton(FileLoader).require_namespace(str(target_namespace), first_document)
    kind_type, *wrapped_types = _list_kind_types(first_document)
    kind = (kind_type if all(wrapped.can_finish for wrapped in wrapped_types) else ServiceAppWrapper)(NO_SETTINGS)
    story.need(*kind.components, *(name for wrapped in wrapped_types for name in wrapped.components))
    work = Work(
        story,
        name,
        work_documents[0].name,
        kind,
        read_roles(kind, work_documents) or [Role(WORKER, MAX_COUNT)],
        get_labels(work_documents[0].body).get(QUEUE_LABEL),
        scheduler_name=kueue.NAME,
        namespace=target_namespace,
        documents=[_replace_namespace(document, None) for document in work_documents],
        has_identity_labels=False,
        observed_group_count=1,
    )
    return story.cast.add("work", work)


def submit_work(work: Work) -> None:
    story, document = work.story, work.documents[0]
    synchronizer, stage = judge_of(story), story.stage
    if not work.namespace:
        require_namespace_independence(work, stage.namespace)
        work.namespace = stage.namespace
    stage.start_watch(POD, kueue.WORKLOAD, kueue.CLUSTER_QUEUE, kueue.LOCAL_QUEUE)
    if story.get_singleton(FileLoader).create_namespaces():
        # Kueue's webhook fails for a namespace that is not in its cache yet.
        story.get_singleton(CycleProbe).wait_for_cycle(stop_condition=lambda: False)
    prepare_claims(work, story.get_singleton(ObjectApplier).registered_documents)
    try:
        if document.owner:
            cron_jobs.create_cron_job(work, document.owner)
        dry_run_work(work)
    except ObjectRejectedError as error:
        if not (work.expects_rejection and error.denial):
            raise
        # Not submitted again, since Rackproof's own labels could satisfy a policy.
        prepare_submission(work)
        work.rejection = error.denial
        return
    with translate_api_errors(document):
        submit_to_cluster(work)
    if work.rejection:
        return
    synchronizer.wait_for_sync()

    def has_admission_result() -> bool:
        workloads = list_workloads(work)
        return all(map(kueue.get_quota_decision, workloads)) or any(map(kueue.get_pending_message, workloads))

    # Only a stable cluster shows that Kueue has skipped the Workload, and is not about to set its status.
    synchronizer.wait_until_stable(stop_condition=has_admission_result)
    record_pod_denials(work)
    if read_roles(work.kind, work.documents) is None:
        has_several_roles = any(len(workload["spec"]["podSets"]) > 1 for workload in list_workloads(work))
        work.roles = [Role(UNKNOWN_ROLE if has_several_roles else WORKER, _count_pods_in_cluster(work))]


def _list_kind_types(document: Document) -> list[type[Kind]]:
    """List the kind of `document`, then those of the work that it wraps if it is an AppWrapper."""
    templates = select_values(document.body, "spec", "components", "template")
    documents = [document, *(document.with_body(template) for template in templates if isinstance(template, dict))]
    return [WORK_KINDS[item.group, item.kind] for item in documents if is_work(item)]


def _creates_pods(document: Document) -> bool:
    """Exclude DaemonSets: `require_modelled` has rejected those with requests, and the others use no capacity."""
    return document.kind != "DaemonSet" and unmodelled.has_pod_spec(document)


def _get_default_namespace(story: Story, document: Document) -> str | None:
    """Return `default`, or None if `document` names a queue that the scenario created in its own namespace."""
    queue_name = get_labels(document.body).get(QUEUE_LABEL)
    is_scenario_queue = any(
        queue.object_name == queue_name and queue.exists and not queue.namespace
        for queue in story.cast.get_all(QUEUE_ENTITY)
    )
    return (
        None
        if is_scenario_queue
        and ("ClusterQueue", "", queue_name) not in story.get_singleton(ObjectApplier).registered_documents
        else "default"
    )


def _count_pods_in_cluster(work: Work) -> int:
    """Return the pod count of the Workloads or, for work without a queue, of the pods that the operator creates."""
    if work.queue:
        return sum(map(kueue.count_pods, list_workloads(work))) or 1
    synchronizer = judge_of(work.story)
    synchronizer.wait_until(lambda: list_pods(work) or work.blocking_reasons)
    # Expect no further pods, so that the cluster can become stable.
    work.roles = [replace(work.roles[0], is_held=True)]
    synchronizer.wait_until_stable()
    work.roles = [replace(work.roles[0], is_held=False)]
    return len(list_pods(work)) or 1


def _remove_generated_selector(document: Document) -> Document:
    """Remove a Job's generated selector and labels, which refer to its UID in the source cluster."""
    spec = document.body.get("spec")
    if not isinstance(spec, dict):
        raise document.build_error(f'{document} has no "spec".')
    if document.kind == "Job" and "controller-uid" in str(spec.get("selector")) and not spec.get("manualSelector"):
        del spec["selector"]
        for labeled_object in (document.body, spec.get("template", {})):
            labels = labeled_object.get("metadata", {}).get("labels", {})
            for key in list(filter(GENERATED_JOB_LABEL.fullmatch, labels)):
                del labels[key]
    return document


def _rename_documents(work_documents: list[Document], name: str) -> list[Document]:
    def build_metadata(index: int, body: Object) -> Object:
        if work_documents[0].kind == "Pod" and get_pod_group_name(body):
            return {"name": f"{name}-{index}", "labels": {kueue.qualify_key("pod-group-name"): name}}
        return {"name": name}

    return [
        document.with_body(deep_merge(document.body, {"metadata": build_metadata(index, document.body)}))
        for index, document in enumerate(work_documents)
    ]


def _replace_namespace(document: Document, namespace: str | None) -> Document:
    metadata = {key: value for key, value in document.metadata.items() if key != "namespace"}
    return document.with_body({**document.body, "metadata": metadata | ({"namespace": namespace} if namespace else {})})
