"""Classify the documents at a path by how the lab loads them."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from rackproof.errors import find_closest_match
from rackproof.files import configuration, helm_values, node_dumps, validating_policies
from rackproof.files.configuration import KueueSettings, parse_kueue_settings, reject_typos
from rackproof.files.discovery import read_documents
from rackproof.files.documents import Document
from rackproof.files.normalization import normalize_document
from rackproof.files.openshift import translate_node_selector
from rackproof.files.ownership import get_foreign_field_owners
from rackproof.files.validating_policies import POLICY_KINDS
from rackproof.kube.devices import DRA_API_VERSION, DRA_GROUP, DRA_RESOURCES
from rackproof.kube.resources import CRD, Object

KUEUE_GROUP = "kueue.x-k8s.io"
RACKPROOF_GROUP = "rackproof.test"
SNAPSHOT_FORMAT = 3
READABLE_SNAPSHOT_FORMATS = (1, 2, SNAPSHOT_FORMAT)
RUNNING_WORK, PENDING_WORK = SNAPSHOT_WORK_KINDS = "RunningWork", "PendingWork"
HEADER_FIELD_TYPES = {
    "versions": dict,
    "takenAt": str,
    "context": str,
    "pendingWorkloads": int,
    **dict.fromkeys(("admissionPlugins", "files", "unreadKinds"), list),
}
# The API group by kind, in dependency order: each kind follows the kinds that it may reference.
GROUP_BY_SETUP_KIND = {
    "Namespace": "",
    "LimitRange": "",
    "ResourceQuota": "",
    "PersistentVolumeClaim": "",
    "PodDisruptionBudget": "policy",
    "PriorityClass": "scheduling.k8s.io",
    "RuntimeClass": "node.k8s.io",
    **dict.fromkeys((resource.kind for resource in DRA_RESOURCES), DRA_GROUP),
    "TrainingRuntime": "trainer.kubeflow.org",
    "ClusterTrainingRuntime": "trainer.kubeflow.org",
    "WorkloadPriorityClass": KUEUE_GROUP,
    "Topology": KUEUE_GROUP,
    "ResourceFlavor": KUEUE_GROUP,
    "ProvisioningRequestConfig": KUEUE_GROUP,
    "AdmissionCheck": KUEUE_GROUP,
    "Cohort": KUEUE_GROUP,
    "ClusterQueue": KUEUE_GROUP,
    "LocalQueue": KUEUE_GROUP,
}
NAMESPACED_KINDS = (
    "LimitRange",
    "LocalQueue",
    "PersistentVolumeClaim",
    "PodDisruptionBudget",
    "ResourceQuota",
    "TrainingRuntime",
    "ResourceClaim",
    "ResourceClaimTemplate",
)
OTHER_KUEUE_KINDS = ("MultiKueueCluster", "MultiKueueConfig", "Workload")
# API versions that are no longer served, each mapped to a later version with the same fields.
API_VERSION_REPLACEMENTS = {
    f"{KUEUE_GROUP}/v1alpha1": f"{KUEUE_GROUP}/v1beta1",
    f"{DRA_GROUP}/v1beta2": DRA_API_VERSION,
    "scheduling.k8s.io/v1beta1": "scheduling.k8s.io/v1",
}

type Identity = tuple[str, str, str]


@dataclass
class PathContents:
    nodes: list[Document] = field(default_factory=list)
    setup_documents: list[Document] = field(default_factory=list)
    """In dependency order."""
    settings: KueueSettings = field(default_factory=KueueSettings)
    """Merged from `settings_documents`."""
    settings_documents: list[Document] = field(default_factory=list)
    header: Document | None = None
    """None unless the path is a snapshot."""
    snapshot_work_documents: list[Document] = field(default_factory=list)
    """A snapshot's Workloads and pods. Those that are pending are in their queue order."""
    other_documents: list[Document] = field(default_factory=list)
    """Not normalized."""


@cache
def read_contents(path: Path) -> PathContents:
    return classify_documents(
        [rendered for document in read_documents(path) for rendered in helm_values.render_values(document)]
    )


def classify_documents(documents: list[Document]) -> PathContents:
    contents = PathContents()
    for document in documents:
        if (document.group, document.kind) == (RACKPROOF_GROUP, "Snapshot"):
            contents.header = validate_header(document)
    for document in documents:
        if node_dumps.is_node(document):
            contents.nodes.append(node_dumps.build_emulated_node(document))
            continue
        _check_kind(document)
        is_setup_kind = GROUP_BY_SETUP_KIND.get(document.kind) == document.group
        if is_setup_kind or validating_policies.is_enforceable(document, documents):
            contents.setup_documents.append(_normalize_setup_document(document))
        elif (settings := parse_kueue_settings(document)) is not None:
            # The source cluster accepted a snapshot's settings, so an unknown name is from a later Kueue release.
            if not contents.header:
                reject_typos(document, settings)
            if settings.configuration and contents.settings.configuration:
                raise document.build_error("This is a second configuration of Kueue, which can have only one.")
            if None not in (settings.feature_gates, contents.settings.feature_gates):
                settings = KueueSettings(
                    feature_gates={**(contents.settings.feature_gates or {}), **(settings.feature_gates or {})}
                )
            contents.settings = contents.settings.apply_overrides(settings)
            contents.settings_documents.append(document)
        elif document.group == RACKPROOF_GROUP and document.kind in SNAPSHOT_WORK_KINDS:
            contents.snapshot_work_documents.append(normalize_document(document))
        elif (document.group, document.kind) != (RACKPROOF_GROUP, "Snapshot"):
            contents.other_documents.append(document)
    helm_values.require_one_values_file(contents.settings_documents)
    contents.nodes = _remove_duplicates(contents.nodes)
    contents.setup_documents = sort_setup_documents(contents.setup_documents)
    return add_policy_parameters(contents, [])


def add_policy_parameters(contents: PathContents, loaded: Sequence[Document]) -> PathContents:
    """Return `contents` with the parameters of its policies, and of those in `loaded`, among the setup documents."""
    candidates = contents.other_documents
    if not (selected := list(validating_policies.select_parameters(candidates, [*loaded, *contents.setup_documents]))):
        return contents
    selected_ids = {id(document) for document, _ in selected}
    parameters = [
        _normalize_setup_document(replace(document, parameter_resource=resource)) for document, resource in selected
    ]
    return replace(
        contents,
        setup_documents=sort_setup_documents([*contents.setup_documents, *parameters]),
        other_documents=[document for document in candidates if id(document) not in selected_ids],
    )


def sort_setup_documents(documents: list[Document]) -> list[Document]:
    """Policies come last, since a cluster does not check the objects that it already has."""
    index_by_kind = {kind: index for index, kind in enumerate([*GROUP_BY_SETUP_KIND, CRD.kind, "", *POLICY_KINDS])}
    return sorted(
        _remove_duplicates(documents), key=lambda document: index_by_kind.get(document.kind, index_by_kind[""])
    )


def is_namespaced(document: Document) -> bool:
    """Return the scope of a setup document."""
    return document.parameter_resource.namespaced if document.parameter_resource else document.kind in NAMESPACED_KINDS


def get_identity(document: Document) -> Identity:
    return document.kind, document.namespace if is_namespaced(document) else "", document.name


def pluralize_kind(kind: str) -> str:
    return re.sub(r"y$", "ie", re.sub(r"s$", "se", kind.lower())) + "s"


def _check_kind(document: Document) -> None:
    for key in ("apiVersion", "kind"):
        if not document.body.get(key) or not isinstance(document.body[key], str):
            raise document.build_error(f'This is not a Kubernetes object: it has no "{key}".')
    normalized_kind = re.sub(r"\W", "", unicodedata.normalize("NFKC", document.kind)).casefold()
    for kind, group in {
        "Node": "",
        **GROUP_BY_SETUP_KIND,
        **dict.fromkeys(POLICY_KINDS, validating_policies.ADMISSION_GROUP),
        "Configuration": configuration.GROUP,
        "Snapshot": RACKPROOF_GROUP,
    }.items():
        if (normalized_kind, document.group) == (kind.casefold(), group) and document.kind != kind:
            raise document.build_error(f'There is no kind "{document.kind}". Did you mean "{kind}"?', "kind")
    kueue_kinds = [*(kind for kind, group in GROUP_BY_SETUP_KIND.items() if group == KUEUE_GROUP), *OTHER_KUEUE_KINDS]
    if document.group == KUEUE_GROUP and document.kind not in kueue_kinds:
        suggestion = find_closest_match(document.kind, kueue_kinds)
        hint = f' Did you mean "{suggestion}"?' if suggestion else ""
        raise document.build_error(f'Kueue has no "{document.kind}".{hint}', "kind")
    if GROUP_BY_SETUP_KIND.get(document.kind) == KUEUE_GROUP != document.group and re.search(
        "kue|que", document.body["apiVersion"]
    ):
        raise document.build_error(f"The apiVersion of a {document.kind} is {KUEUE_GROUP}/v1beta2.", "apiVersion")


def _normalize_setup_document(document: Document) -> Document:
    document = replace(normalize_document(document), source_status=_get_source_status(document))
    if not isinstance(document.metadata.get("name"), str):
        raise document.build_error(f"The name of this {document.kind} must be given, as text.", "metadata", "name")
    if not isinstance(document.body.get("spec", {}), dict):
        raise document.build_error('"spec" must be `key: value` lines.', "spec")
    get_foreign_field_owners(document)  # Raises Mistake if the annotation is malformed.
    body, version = document.body, document.body["apiVersion"]
    body["apiVersion"] = API_VERSION_REPLACEMENTS.get(version, version)
    if document.kind in ("Cohort", "Topology") and version.endswith("/v1alpha1"):
        body["apiVersion"] = f"{KUEUE_GROUP}/v1beta2"
        if document.kind == "Cohort" and "parent" in body.get("spec", {}):
            body["spec"]["parentName"] = body["spec"].pop("parent")
    if document.kind == "Namespace":
        translate_node_selector(body)
    if not is_namespaced(document):
        # kustomize sets a namespace on every kind that it does not know.
        body["metadata"].pop("namespace", None)
    return document


def _get_source_status(document: Document) -> Object | None:
    """Return the `status` from the source cluster, or None for a manifest.

    Generated manifests often have an empty `status`, so an empty one counts only with server-set metadata.
    """
    status = document.body.get("status")
    if not isinstance(status, dict):
        status = {}
    conditions = status.get("conditions") or []
    if not isinstance(conditions, list) or not all(isinstance(entry, dict) and "type" in entry for entry in conditions):
        raise document.build_error("Each condition must have a type and a status.", "status", "conditions")
    is_stored = any(document.metadata.get(key) for key in ("uid", "resourceVersion", "creationTimestamp"))
    return status if is_stored or any(status.values()) else None


def validate_header(document: Document) -> Document:
    if document.body.get("format") not in READABLE_SNAPSHOT_FORMATS:
        raise document.build_error(
            f"This snapshot has the format {document.body.get('format')!r}, and this Rackproof reads formats up to "
            f"{SNAPSHOT_FORMAT}. Take it again, or upgrade Rackproof.",
            "format",
        )
    for key, expected_type in HEADER_FIELD_TYPES.items():
        value = document.body.get(key) or expected_type()
        if expected_type is list and not (isinstance(value, list) and all(isinstance(name, str) for name in value)):
            raise document.build_error(f"{key} must be a list of names.", key)
        if not isinstance(value, expected_type):
            raise document.build_error(f'"{value}" is not a valid value for {key}.', key)
    return document


def _remove_duplicates(documents: list[Document]) -> list[Document]:
    first_by_identity: dict[Identity, Document] = {}
    for document in documents:
        first_document = first_by_identity.setdefault(get_identity(document), document)
        if first_document.body != document.body:
            raise document.build_error(f"{document} is defined differently at {first_document.format_location()}.")
    return list(first_by_identity.values())
