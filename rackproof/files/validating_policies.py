"""Select the ValidatingAdmissionPolicies, bindings and parameter objects that the lab's API server can enforce."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from rackproof.files.documents import Document
from rackproof.files.traversal import select_strings, select_values
from rackproof.kube.resources import CONFIG_MAP, CRD, Resource

ADMISSION_GROUP = "admissionregistration.k8s.io"
POLICY_KIND, BINDING_KIND = "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"
POLICY_KINDS = (POLICY_KIND, BINDING_KIND)


def find_policy(binding: Document, documents: Iterable[Document]) -> Document | None:
    """Return the last version of the policy of `binding` in `documents`."""
    names = select_strings(binding.body, "spec", "policyName")
    policies = [document for document in documents if document.kind == POLICY_KIND and document.name in names]
    return policies[-1] if policies else None


def is_enforceable(document: Document, documents: Iterable[Document]) -> bool:
    """Return whether `document` is a policy or a binding to load. A snapshot's policies lack their expressions."""
    if document.group != ADMISSION_GROUP or document.kind not in POLICY_KINDS:
        return False
    policy = document if document.kind == POLICY_KIND else find_policy(document, documents)
    return policy is None or any(select_values(policy.body, "spec", "validations"))


def list_bound_policies(documents: Sequence[Document]) -> list[tuple[Document, Document]]:
    """List each binding in `documents` that has a policy there, with that policy."""
    bindings = (document for document in documents if document.kind == BINDING_KIND)
    return [(binding, policy) for binding in bindings if (policy := find_policy(binding, documents))]


def is_parameter(document: Document, binding: Document, policy: Document) -> bool:
    """Return whether `binding` may pass `document` to `policy`. The API server evaluates a selector."""
    groups = {version.rpartition("/")[0] for version in select_strings(policy.body, "spec", "paramKind", "apiVersion")}
    if document.group not in groups or document.kind not in select_strings(policy.body, "spec", "paramKind", "kind"):
        return False
    return any(
        isinstance(reference, dict)
        and (reference.get("name") or document.name) == document.name
        and (reference.get("namespace") or document.namespace) == document.namespace
        for reference in select_values(binding.body, "spec", "paramRef")
    )


def select_parameters(
    candidates: Sequence[Document], loaded: Sequence[Document]
) -> Iterator[tuple[Document, Resource]]:
    """Yield each of `candidates` that a policy in `loaded` reads, or that is the CRD of one, with its resource.

    A Secret is never loaded, since reports show the fields that a change removes.
    """
    bound_policies = list_bound_policies(loaded)
    definitions = [document for document in (*loaded, *candidates) if document.kind == CRD.kind]
    for document in candidates:
        if not any(is_parameter(document, binding, policy) for binding, policy in bound_policies):
            continue
        if (document.body["apiVersion"], document.kind) == (CONFIG_MAP.api_version, CONFIG_MAP.kind):
            yield document, CONFIG_MAP
        for definition in definitions:
            if resource := _find_custom_resource(definition, document):
                yield definition, replace(CRD, api_version=definition.body["apiVersion"])
                yield document, resource


def _find_custom_resource(definition: Document, document: Document) -> Resource | None:
    spec = definition.body.get("spec")
    if document.group not in select_strings(spec, "group") or document.kind not in select_strings(
        spec, "names", "kind"
    ):
        return None
    plural, is_namespaced = (
        "".join(select_strings(spec, "names", "plural")),
        "Cluster" not in select_strings(spec, "scope"),
    )
    return Resource(document.body["apiVersion"], document.kind, plural, is_namespaced)
