"""Enforce the user's ValidatingAdmissionPolicies on the lab's API server."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from tenacity import RetryError, Retrying, retry_if_result, stop_after_delay, wait_fixed

from rackproof.errors import InfrastructureError
from rackproof.files.admission_policies import list_affected_kinds
from rackproof.files.documents import Document
from rackproof.files.traversal import select_strings, walk_mappings
from rackproof.files.unmodelled import UnsupportedCause, reject_causes
from rackproof.files.validating_policies import (
    ADMISSION_GROUP,
    BINDING_KIND,
    POLICY_KIND,
    find_policy,
    is_parameter,
    list_bound_policies,
)
from rackproof.kube.api import ApiError, NotFoundError
from rackproof.kube.objects import CYCLE_PROBE_SUFFIX
from rackproof.kube.resources import LEASE, Object, Resource
from rackproof.requirements import deep_merge
from rackproof.scenario.story import Story
from rackproof.twin.base import get_document_resource

POLICY = Resource(f"{ADMISSION_GROUP}/v1", POLICY_KIND, "validatingadmissionpolicies", namespaced=False)
BINDING = Resource(f"{ADMISSION_GROUP}/v1", BINDING_KIND, "validatingadmissionpolicybindings", namespaced=False)
EXEMPTION_NAME = "rackproof.test/is-not-probe"
IDENTITY_VARIABLE = re.compile(r"\b(userInfo|authorizer)\b")
POLICY_DENIAL = re.compile(r"ValidatingAdmissionPolicy '[^']+' .*denied request")
POLL_INTERVAL_SECONDS = 0.1
SYNC_TIMEOUT_SECONDS = 120
"""The API server reloads policies every second, and discovers a new parameter kind every 30 s."""


def get_probe_prefix(story: Story) -> str:
    """Return the name prefix that exempts an object from the user's policies, which the cycle probe has too."""
    return f"{story.id}{CYCLE_PROBE_SUFFIX}"


def add_probe_exemption(story: Story, policy: Document) -> Object:
    conditions = policy.body["spec"].get("matchConditions", [])
    if not isinstance(conditions, list):
        raise policy.build_error('"matchConditions" must be a list.', "spec", "matchConditions")
    expression = f"!has(request.name) || !request.name.startsWith('{get_probe_prefix(story)}')"
    exemption = {"name": EXEMPTION_NAME, "expression": expression}
    return deep_merge(policy.body, {"spec": {"matchConditions": [*conditions, exemption]}})


def remove_probe_exemption(api_object: Object) -> Object:
    if api_object["kind"] != POLICY_KIND:
        return api_object
    spec = dict(api_object["spec"])
    conditions = [condition for condition in spec.pop("matchConditions", ()) if condition["name"] != EXEMPTION_NAME]
    return {**api_object, "spec": spec | ({"matchConditions": conditions} if conditions else {})}


def require_faithful_policies(documents: Sequence[Document]) -> None:
    """Raise Unsupported if the lab could evaluate a binding in `documents`, all of a scenario, unlike production."""
    bindings = (document for document in documents if document.kind == BINDING_KIND)
    reject_causes([cause for binding in bindings for cause in _find_causes(binding, documents)])


def _find_causes(binding: Document, documents: Sequence[Document]) -> Iterator[UnsupportedCause]:
    if not (policy := find_policy(binding, documents)):
        if list_affected_kinds(binding, {}):
            yield UnsupportedCause(binding, "no step loads its policy", ("spec", "policyName"))
        return
    versions = [document for document in documents if (document.kind, document.name) == (POLICY_KIND, policy.name)]
    for version in versions:
        if not list_affected_kinds(binding, {(POLICY_KIND, version.name): version}):
            continue
        for path, mapping in walk_mappings(version.body):
            if match := IDENTITY_VARIABLE.search(str(mapping.get("expression"))):
                reason = f"it reads {match[0]}, and every request to the lab comes from one administrator"
                yield UnsupportedCause(version, reason, (*path, "expression"))
        kinds = select_strings(version.body, "spec", "paramKind", "kind")
        has_reference = "paramRef" in binding.body["spec"]
        if kinds and has_reference and not any(is_parameter(document, binding, version) for document in documents):
            reason = (
                f"no step loads the {kinds.pop()} that it takes as a parameter. Load it with the policy or after it, "
                "and a custom resource with its CustomResourceDefinition. A Secret is never loaded"
            )
            yield UnsupportedCause(binding, reason, ("spec", "paramRef"))


class PolicySynchronizer:
    """Waits until the API server enforces the current policies, which it reports in no status.

    It reads policies, bindings and parameters through ordered watches. So once a later marker policy denies a
    request, the earlier changes are in force. Markers are not deleted: each matches one probe name.
    """

    def __init__(self, story: Story) -> None:
        self._story, self._marker_count = story, 0

    def wait_for_sync(self, changed: Sequence[Document]) -> None:
        """Wait if `changed`, which have just been applied or deleted, include a policy, a binding or a parameter."""
        registered = self._story.declarations.setup_documents
        bound_policies = list_bound_policies(registered)
        has_policy_change = any(document.group == ADMISSION_GROUP for document in changed)

        def is_any_parameter(document: Document) -> bool:
            return any(is_parameter(document, binding, policy) for binding, policy in bound_policies)

        if not has_policy_change and not any(map(is_any_parameter, changed)):
            return
        candidates = [*(registered if has_policy_change else ()), *changed]
        parameters = {item.kind: item for item in candidates if is_any_parameter(item) and self._is_stored(item)}
        for name in [self._create_marker(parameter) for parameter in parameters.values() or [None]]:
            self._wait_for_marker(name)

    def _is_stored(self, document: Document) -> bool:
        resource, api = get_document_resource(document), self._story.stage.api
        with suppress(NotFoundError):
            return bool(api.get(resource, document.name, document.namespace))
        return False

    def _create_marker(self, parameter: Document | None) -> str:
        """Create a policy that denies a Lease of the returned name, once the API server can read `parameter`."""
        self._marker_count += 1
        api, name = self._story.stage.api, f"{get_probe_prefix(self._story)}-{self._marker_count}"
        rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": [LEASE.plural]}
        policy: Object = {
            "failurePolicy": "Ignore",
            "matchConstraints": {"resourceRules": [rule | {"resourceNames": [name]}]},
            "validations": [{"expression": "false"}],
        }
        binding: Object = {"policyName": name, "validationActions": ["Deny"]}
        if parameter:
            policy["paramKind"] = {"apiVersion": parameter.body["apiVersion"], "kind": parameter.kind}
            binding["paramRef"] = {"name": parameter.name, "parameterNotFoundAction": "Allow"}
            if get_document_resource(parameter).namespaced:
                binding["paramRef"]["namespace"] = parameter.namespace
        api.create(POLICY, {"metadata": {"name": name}, "spec": policy})
        api.create(BINDING, {"metadata": {"name": name}, "spec": binding})
        return name

    def _wait_for_marker(self, name: str) -> None:
        def get_denial() -> str:
            try:
                self._story.stage.api.create(LEASE, {"metadata": {"name": name}}, "default", dryRun="All")
            except ApiError as error:
                if not POLICY_DENIAL.search(error.detail):
                    raise
                return error.detail
            return ""

        try:
            Retrying(
                retry=retry_if_result(lambda denial: f"with binding '{name}'" not in denial),
                stop=stop_after_delay(SYNC_TIMEOUT_SECONDS),
                wait=wait_fixed(POLL_INTERVAL_SECONDS),
            )(get_denial)
        except RetryError as error:
            raise InfrastructureError(
                f"Timed out after {SYNC_TIMEOUT_SECONDS} s waiting for the API server to enforce the policies. "
                f"{error.last_attempt.result()}"
            ) from None
