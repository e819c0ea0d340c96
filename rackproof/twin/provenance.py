"""Track the source of each loaded object, which decides whether a change can delete it or rely on it."""

from collections.abc import Iterable, Sequence

from rackproof.files.contents import KUEUE_GROUP, NAMESPACED_KINDS, Identity, PathContents, get_identity
from rackproof.files.documents import Document
from rackproof.files.unmodelled import UnsupportedCause, reject_causes
from rackproof.scenario.story import Story


class ProvenanceTracker:
    def __init__(self, story: Story) -> None:
        self._directory_documents: dict[Identity, Document] = {}
        """The objects outside Kueue's API group whose latest source is a directory of Kueue objects."""
        self._snapshot_namespaces: set[str] = set()
        self._defined_namespaces = {"default"}

    def record_documents(self, documents: Iterable[Document], is_from_directory: bool) -> None:
        for document in documents:
            if document.kind == "Namespace":
                self._defined_namespaces.add(document.name)
            if is_from_directory and document.group != KUEUE_GROUP:
                self._directory_documents[get_identity(document)] = document
            else:
                self._directory_documents.pop(get_identity(document), None)

    def record_snapshot(self, snapshot: PathContents) -> None:
        documents = snapshot.setup_documents
        if names := {document.name for document in documents if document.kind == "Namespace"}:
            self._snapshot_namespaces |= names
            self._snapshot_namespaces |= {item.namespace for item in documents if item.kind in NAMESPACED_KINDS}

    def pop_dropped_documents(self, desired: Sequence[Document]) -> list[Document]:
        """Remove and return the objects of earlier directories that `desired` lacks, except Kueue's."""
        desired_identities = set(map(get_identity, desired))
        identities = [identity for identity in self._directory_documents if identity not in desired_identities]
        self._defined_namespaces -= {name for kind, _, name in identities if kind == "Namespace"}
        return list(map(self._directory_documents.pop, identities))

    def require_known_namespaces(self, documents: Iterable[Document]) -> None:
        """Raise Unsupported if the source of a snapshot would reject one of `documents` for a missing namespace."""
        if not self._snapshot_namespaces:
            return
        namespaces = self._snapshot_namespaces | self._defined_namespaces
        reject_causes(
            [
                UnsupportedCause(
                    document,
                    f'neither the snapshot nor your files define its namespace "{document.namespace}"',
                    ("metadata", "namespace"),
                )
                for document in documents
                if document.kind in NAMESPACED_KINDS and document.namespace not in namespaces
            ]
        )
