"""Load two configurations into labs, and compare their objects, their queues and the outcomes of sample jobs."""

from collections import Counter
from dataclasses import replace

from rackproof.files import file_changes
from rackproof.files.contents import get_identity
from rackproof.files.documents import Document
from rackproof.files.ownership import FOREIGN_FIELDS_ANNOTATION
from rackproof.requirements import deep_merge
from rackproof.targets.base import Target
from rackproof.twin import manifests
from rackproof.twin.diff_inputs import DiffInputs, get_work_key, is_sample_job
from rackproof.twin.observation import Observer, observe_configurations
from rackproof.twin.outcomes import Comparison, JobResult
from rackproof.twin.sample_jobs import build_job_titles
from rackproof.twin.stored_objects import (
    describe_stored_changes,
    find_inactive_queues,
    format_identity,
)


def compare_configurations(target: Target, inputs: DiffInputs) -> Comparison:
    old, new = inputs.old, inputs.new
    # A later snapshot is the whole state, so it also replaces the fields that were set outside the user's files.
    old_documents = list(map(_clear_field_owners, old.setup_documents)) if new.header else old.setup_documents
    old_initial_state = replace(old, setup_documents=old_documents, nodes=inputs.old_nodes)
    # The control plane's settings cannot be applied onto it, so the lab for NEW starts with them.
    new_initial_state = replace(
        old_initial_state,
        nodes=inputs.new_nodes,
        settings=old.settings.apply_overrides(new.settings),
        header=new.header or old.header,
    )
    before, after = observe_configurations(
        Observer(target, inputs, old_initial_state), Observer(target, inputs, new_initial_state, applies_change=True)
    )

    # --nodes overrides OLD's nodes for the sample jobs, but not for this comparison.
    node_changes = file_changes.describe_node_changes(old.nodes or inputs.old_nodes, new.nodes) if new.nodes else []
    old_inactive, new_inactive = find_inactive_queues(before.stored_objects), find_inactive_queues(after.stored_objects)
    inactive_queues = {key: f"{format_identity(key)}: {message}" for key, message in new_inactive.items()}
    missing_documents = inputs.list_missing_documents()
    return Comparison(
        jobs=list(map(JobResult, build_job_titles(inputs.jobs), before.outcomes, after.outcomes, strict=True)),
        changes=[
            *describe_stored_changes(before.stored_objects, after.stored_objects),
            *after.unapplied_changes,
            *file_changes.describe_setting_changes(old_initial_state, new_initial_state),
            *node_changes,
        ],
        unloaded_changes=_describe_unloaded_changes(inputs),
        closed_queues=[text for key, text in inactive_queues.items() if key not in old_inactive],
        reopened_queues=[
            format_identity(key) for key in old_inactive if key in after.stored_objects and key not in new_inactive
        ],
        already_closed_queues=[text for key, text in inactive_queues.items() if key in old_inactive],
        removed=[
            format_identity(get_identity(document)) for document in missing_documents if inputs.is_pruned(document)
        ],
        kept_counts=Counter(document.kind for document in missing_documents if not inputs.is_pruned(document)),
        uncompared=[
            str(document) for document in new.other_documents if old.header and not manifests.is_work(document)
        ],
        rejections=after.rejections,
        evicted=sorted(after.evictions - before.evictions),
        started=sorted(after.started_work - before.started_work),
        states=(before.state, after.state),
    )


def _describe_unloaded_changes(inputs: DiffInputs) -> list[str]:
    """Describe the changes to unloaded objects. Work counts only if OLD and NEW have different versions of a job."""
    old, new = inputs.old, inputs.new
    old_keys, new_keys = (set(map(get_work_key, contents.other_documents)) for contents in (old, new))

    def is_compared(document: Document) -> bool:
        key = get_work_key(document)
        if key in old_keys and key in new_keys:
            return is_sample_job(document) or not manifests.is_work(document)
        if manifests.is_work(document):
            return False
        # A snapshot holds no unloaded kind, so it does not show whether the cluster has the object already.
        return inputs.is_pruned(document) if key in old_keys else not old.header

    return [
        *file_changes.describe_unloaded_changes(
            filter(is_compared, old.other_documents), filter(is_compared, new.other_documents)
        ),
        *file_changes.describe_unloaded_setting_changes(old, new),
    ]


def _clear_field_owners(document: Document) -> Document:
    return document.with_body(
        deep_merge(document.body, {"metadata": {"annotations": {FOREIGN_FIELDS_ANNOTATION: "{}"}}})
    )
