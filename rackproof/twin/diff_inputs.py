"""Read the paths passed to `rackproof diff`, and select the nodes, the sample jobs and the objects to remove."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from rackproof.errors import Mistake
from rackproof.files.contents import KUEUE_GROUP, PathContents, get_identity, read_contents
from rackproof.files.documents import Document
from rackproof.files.kueue_v1beta1 import describe_unserved_versions, read_contents_for_release
from rackproof.files.unmodelled import require_modelled
from rackproof.twin.dry_run import QUEUE_LABEL
from rackproof.twin.manifests import group_work_documents, is_work
from rackproof.twin.sample_jobs import SampleJob

DEFAULT_NODE_FILES = ("nodes.yaml", "nodes.yml", "nodes.json")
DEFAULT_JOB_DIRECTORY = Path("jobs")
SERVICE_KINDS = ("Deployment", "StatefulSet")


@dataclass(frozen=True)
class DiffInputs:
    old: PathContents
    new: PathContents
    old_nodes: list[Document]
    new_nodes: list[Document]
    jobs: list[SampleJob]
    unloaded_documents: list[Document]
    prune: bool
    unserved_versions: dict[tuple[Path, str], str]
    """A notice for each file that is converted because Kueue does not accept its API version."""

    def list_missing_documents(self) -> list[Document]:
        """Return OLD's objects and settings that NEW lacks."""
        identities = set(map(get_identity, self.new.setup_documents))
        settings = self.new.settings
        return [
            *(document for document in self.old.setup_documents if get_identity(document) not in identities),
            *(
                document
                for document in self.old.settings_documents
                if (settings.feature_gates if document.kind == "Deployment" else settings.configuration) is None
            ),
        ]

    def is_pruned(self, document: Document) -> bool:
        """Return whether the change removes `document` if NEW lacks it.

        If only OLD describes a whole cluster, the objects that are not Kueue's may be managed outside NEW.
        """
        is_new_partial = (self.old.header and not self.new.header) or (self.old.nodes and not self.new.nodes)
        return self.prune and (document.group == KUEUE_GROUP or not is_new_partial)


def read_diff_inputs(
    old_path: Path, new_path: Path, job_paths: Sequence[Path], node_path: Path | None, prune: bool, kueue_version: str
) -> DiffInputs:
    old, new = _read_configuration(old_path, kueue_version), _read_configuration(new_path, kueue_version)
    if job_paths:
        for path in job_paths:
            if not group_work_documents(_read_path(path).other_documents):
                raise Mistake(f"There is no job to try in {path}.")
        jobs = []
    else:
        job_paths = [DEFAULT_JOB_DIRECTORY] if DEFAULT_JOB_DIRECTORY.exists() else []
        new_keys = set(map(get_work_key, new.other_documents))
        candidates = [
            *new.other_documents,
            *(document for document in old.other_documents if get_work_key(document) not in new_keys),
        ]
        jobs = group_work_documents(list(filter(is_sample_job, candidates)))
    job_contents = [_read_path(path) for path in job_paths]
    jobs = _remove_duplicates(
        [*jobs, *(job for contents in job_contents for job in group_work_documents(contents.other_documents))]
    )

    all_contents = [old, new, *job_contents]
    for contents in all_contents:
        require_modelled([*contents.setup_documents, *contents.snapshot_work_documents, *contents.other_documents])
    documents = [document for contents in all_contents for document in contents.other_documents]
    loaded = _read_path(old_path), _read_path(new_path)
    documents += [
        document for contents in job_contents if contents not in loaded for document in contents.setup_documents
    ]
    job_keys = {get_work_key(document) for job in jobs for document in job}
    unloaded_documents = {id(document): document for document in documents if get_work_key(document) not in job_keys}

    node_paths = [node_path] if node_path else [old_path, *filter(Path.exists, map(Path, DEFAULT_NODE_FILES)), new_path]
    old_nodes = next((nodes for path in node_paths if (nodes := _read_path(path).nodes)), [])
    if not old_nodes and (jobs or node_path):
        searched_paths = " or ".join(map(str, dict.fromkeys(node_paths)))
        raise Mistake(f"There is no node in {searched_paths}. Name a file of them with --nodes.")
    new_nodes = old_nodes if node_path and old.nodes else new.nodes or old_nodes
    unserved_versions = describe_unserved_versions(old_path.resolve(), kueue_version)
    unserved_versions |= describe_unserved_versions(new_path.resolve(), kueue_version)
    return DiffInputs(old, new, old_nodes, new_nodes, jobs, list(unloaded_documents.values()), prune, unserved_versions)


def is_sample_job(document: Document) -> bool:
    """Return whether `document`, from OLD or NEW, is a sample job. A service without a queue label is not."""
    return is_work(document) and (document.kind not in SERVICE_KINDS or QUEUE_LABEL in str(document.body))


def get_work_key(document: Document) -> tuple[str, str, str, str]:
    return document.group, document.kind, document.namespace, document.name


def _remove_duplicates(jobs: Iterable[SampleJob]) -> list[SampleJob]:
    """Remove repeated `jobs`, since two paths may contain the same file."""
    return list({(job[0].file, str(job[0].source_path), str(job[0].body)): job for job in jobs}.values())


def _read_configuration(path: Path, kueue_version: str) -> PathContents:
    contents = read_contents_for_release(path.resolve(), kueue_version)
    if not contents.setup_documents:
        raise Mistake(f"There is no queue in {path}, nor anything else that bears on one.")
    return contents


def _read_path(path: Path) -> PathContents:
    return read_contents(path.resolve())
