"""Shared state and error handling for the steps that read a user's files."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path

from rackproof.errors import Mistake, Unsupported
from rackproof.files.contents import (
    GROUP_BY_SETUP_KIND,
    NAMESPACED_KINDS,
    PathContents,
    add_policy_parameters,
    pluralize_kind,
)
from rackproof.files.discovery import KUSTOMIZATION_FILE_NAMES
from rackproof.files.documents import Document, format_path
from rackproof.files.kueue_v1beta1 import describe_unserved_versions, read_contents_for_release
from rackproof.files.unmodelled import require_modelled
from rackproof.files.validating_policies import POLICY_KINDS
from rackproof.formatting import format_count
from rackproof.kube.api import ApiError, ConflictError, NotFoundError, map_concurrently
from rackproof.kube.resources import NAMESPACE, Resource
from rackproof.scenario.story import Story
from rackproof.twin.gang_documents import is_handled_by_scheduler, require_no_scheduler_objects
from rackproof.twin.unloaded import list_unloaded, record_read, record_skipped, require_no_effect

NAMESPACE_NAME = re.compile(r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?")
INVALID_FIELD_PATTERN = re.compile(
    r'unknown field "([^"]+)"|\s\.([\w.\[\]]+): |\b((?:spec|metadata|status)[.:][\w.\[\]]*)'
)
# Server-side apply reports a body that violates the schema as a server error.
SCHEMA_VIOLATION_PATTERN = re.compile(r"failed to create typed patch object|conversion webhook for .* failed: (?!Post)")
PRERELEASE_VERSION_PATTERN = re.compile("v1alpha1|v1beta1")
REJECTION_STATUSES = (400, 403, 409, 413, 422)


class FileLoader:
    def __init__(self, story: Story) -> None:
        if not story.is_planning and story.profile.target != "lab":
            raise Unsupported("Your own files are loaded only into the lab. Elsewhere they could replace real objects.")
        self._story = story
        # Object names in users' files recur across scenarios.
        story.requirements.dedicated_cluster = story.names.preserves_names = True
        self._created_namespaces = {"default"}

    def read_path(self, path: str) -> PathContents:
        """Read and record the documents at `path`. The caller must load those not passed to `skip_documents`."""
        resolved_path, kueue_version = self.resolve_path(path), self._story.profile.versions["kueue"]
        contents = add_policy_parameters(
            read_contents_for_release(resolved_path, kueue_version), self._story.declarations.setup_documents
        )
        for notice in describe_unserved_versions(resolved_path, kueue_version).values():
            self.report_notice(notice)
        documents = [*contents.setup_documents, *contents.snapshot_work_documents, *contents.other_documents]
        require_modelled(documents, partial(is_handled_by_scheduler, self._story))
        self.declare_api_versions(documents)
        record_read(self._story, [*contents.nodes, *contents.settings_documents, *documents])
        return contents

    def declare_api_versions(self, documents: Iterable[Document]) -> None:
        """Require the operators' older API versions if a document names one anywhere, as a policy's rule may."""
        requirements = self._story.requirements
        requirements.legacy_apis = requirements.legacy_apis or any(
            PRERELEASE_VERSION_PATTERN.search(repr(document.body)) for document in documents
        )

    def resolve_path(self, path: str) -> Path:
        return (self._story.folder / path).resolve()

    def is_directory(self, path: str) -> bool:
        """Return whether `path` is a directory or a kustomization, either of which is a complete desired state."""
        resolved_path = self.resolve_path(path)
        return resolved_path.is_dir() or resolved_path.name in KUSTOMIZATION_FILE_NAMES

    def skip_documents(self, documents: Iterable[Document]) -> None:
        """Report `documents` as not loaded. Raise `Unsupported` if one affects the result and no step loads it."""
        skipped = list(documents)
        record_skipped(self._story, skipped)
        if not self._story.is_planning:
            skipped = list_unloaded(self._story.plan, skipped)
            require_no_scheduler_objects(self._story, skipped)
            require_no_effect(self._story.plan, skipped)
        for notice in describe_unloaded_documents(skipped):
            self.report_notice(notice)

    def report_notice(self, notice: str) -> None:
        """Print `notice` once per run, and again in each scenario's own output and report."""
        if notice not in self._story.notes:
            self._story.notes.append(notice)
        (_print_once if self._story.is_planning else print)(notice)

    def report_warning(self, notice: str) -> None:
        """Report a `notice` from the live pass. It bypasses output capture, which hides a passing scenario's output."""
        self._story.notes.append(notice)
        print(notice, file=sys.__stderr__, flush=True)
        if sys.stderr is not sys.__stderr__:
            print(notice)

    def require_namespace(self, name: str, document: Document) -> None:
        if not NAMESPACE_NAME.fullmatch(name):
            raise document.build_error(f'"{name}" cannot be the name of a namespace.', "metadata", "namespace")
        self._story.declarations.namespaces.add(name)

    def create_namespaces(self) -> bool:
        """Create the required namespaces, and return whether any was new.

        This includes those of later steps, so that Kueue has observed them by then.
        """
        api, story = self._story.stage.api, self._story
        missing_namespaces = (
            story.declarations.namespaces | story.plan.declarations.namespaces
        ) - self._created_namespaces

        def create_namespace(name: str) -> None:
            with suppress(ConflictError):
                api.create(NAMESPACE, {"metadata": {"name": name}})

        map_concurrently(create_namespace, missing_namespaces)
        self._created_namespaces |= missing_namespaces
        return bool(missing_namespaces)


def describe_unloaded_documents(documents: Iterable[Document]) -> Iterator[str]:
    documents_by_file: dict[Path, list[Document]] = defaultdict(list)
    for document in documents:
        documents_by_file[document.file].append(document)
    for file, skipped in documents_by_file.items():
        node_count = sum(document.kind == "Node" for document in skipped)
        names = [
            *([format_count(node_count, "node")] if node_count else []),
            *(str(document) for document in skipped if document.kind != "Node"),
        ]
        yield f"Not loaded from {format_path(file)}: {', '.join(names)}"


def get_document_resource(document: Document) -> Resource:
    kind = document.kind
    is_namespaced = kind in NAMESPACED_KINDS or kind not in (*GROUP_BY_SETUP_KIND, *POLICY_KINDS, "Node")
    return document.parameter_resource or Resource(
        document.body["apiVersion"], kind, pluralize_kind(kind), is_namespaced
    )


class ObjectRejectedError(Mistake):
    """The API server rejected one of the user's objects."""

    document: Document | None = None
    denial: str = ""
    """The API server's message, if validation or admission denied the object."""


def build_rejection_error(document: Document, explanation: str) -> ObjectRejectedError:
    match = INVALID_FIELD_PATTERN.search(explanation)
    field_path = re.findall(r"\w+", next(filter(None, match.groups()))) if match else []
    location = document.format_location(*(int(segment) if segment.isdigit() else segment for segment in field_path))
    explanation = re.sub(r"^failed to create typed patch object \(.*?\): ", "", explanation)
    error = ObjectRejectedError(f"{location}: The cluster refuses {document}: {explanation}")
    error.document = document
    return error


@contextmanager
def translate_api_errors(document: Document) -> Iterator[None]:
    try:
        yield
    except NotFoundError:
        raise build_rejection_error(
            document, f"it serves no {document.kind} in {document.body['apiVersion']}."
        ) from None
    except ApiError as error:
        if error.status in REJECTION_STATUSES or SCHEMA_VIOLATION_PATTERN.search(error.detail):
            rejection = build_rejection_error(document, error.detail)
            rejection.denial = "" if isinstance(error, ConflictError) else error.detail
            raise rejection from None
        raise


@cache
def _print_once(notice: str) -> None:
    print(notice, file=sys.stderr)
