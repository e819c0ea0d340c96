"""Detect loaded objects that would apply to a manifest in `default`, but not in the namespace of a generated queue."""

import re
from collections.abc import Mapping

from rackproof.files.documents import Document
from rackproof.files.traversal import select_values, walk_mappings
from rackproof.files.unmodelled import UnsupportedCause, reject_causes
from rackproof.files.validating_policies import POLICY_KINDS
from rackproof.kube.objects import get_labels, matches_selector
from rackproof.scenario.work import Work

CONSTRAINT_KINDS = ("LimitRange", "PodDisruptionBudget", "ResourceQuota")
NAMESPACE_NAME_LABEL = "kubernetes.io/metadata.name"
NAMESPACE_VARIABLE = re.compile(r"\bnamespace(Object)?\b")


def require_namespace_independence(work: Work, namespace: str) -> None:
    """Raise Unsupported if it matters to a loaded object that `work` runs in `namespace` instead of `default`."""
    documents = work.story.plan.declarations.setup_documents
    default_labels = {NAMESPACE_NAME_LABEL: "default"}
    for document in documents:
        if (document.kind, document.name) == ("Namespace", "default"):
            default_labels |= get_labels(document.body)
    reason = (
        f'it depends on the namespace, and "{work.name}" would run in that of its generated queue instead of "default".'
        " Load a LocalQueue for it"
    )
    reject_causes(
        [
            UnsupportedCause(document, reason)
            for document in documents
            if _depends_on_namespace(document, default_labels, {NAMESPACE_NAME_LABEL: namespace})
        ]
    )


def _depends_on_namespace(document: Document, default_labels: Mapping[str, str], labels: Mapping[str, str]) -> bool:
    if document.kind in CONSTRAINT_KINDS:
        return document.namespace == "default"
    if document.kind not in POLICY_KINDS:
        return False
    # A paramRef without a namespace resolves a namespaced parameter in the namespace of the request.
    if any(not reference.get("namespace") for reference in select_values(document.body, "spec", "paramRef")):
        return True
    return any(
        NAMESPACE_VARIABLE.search(str(mapping.get("expression")))
        or matches_selector(selector := mapping.get("namespaceSelector") or {}, default_labels)
        != matches_selector(selector, labels)
        for _, mapping in walk_mappings(document.body["spec"])
    )
