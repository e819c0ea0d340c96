"""Emulate storage: bind each claim in the user's files immediately to a volume that every node can mount."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from rackproof.files.documents import Document
from rackproof.files.traversal import select_strings, walk_mappings
from rackproof.files.unmodelled import UnsupportedCause, reject_causes
from rackproof.kube.api import Api, ConflictError
from rackproof.kube.objects import has_terminated, is_deleting
from rackproof.kube.resources import POD, Object, Resource
from rackproof.requirements import deep_merge
from rackproof.scenario.story import Story

PERSISTENT_VOLUME = Resource("v1", "PersistentVolume", "persistentvolumes", namespaced=False)


def bind_claim(api: Api, claim: Document) -> Object:
    name = "emulated-" + hashlib.sha256(f"{claim.namespace}/{claim.name}".encode()).hexdigest()[:16]
    spec = {"capacity": {"storage": "1Pi"}, "accessModes": ["ReadWriteMany"], "hostPath": {"path": "/emulated"}}
    with suppress(ConflictError):
        api.create(PERSISTENT_VOLUME, {"metadata": {"name": name}, "spec": spec})
    binding = {"metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}, "spec": {"volumeName": name}}
    return deep_merge(claim.body, binding)


def require_existing_claims(work_documents: Iterable[Document]) -> None:
    """Raise `Unsupported` if the work creates claims from templates, since those would never be bound."""
    reason = "the lab binds only the PersistentVolumeClaims in your files, and none from a template"
    reject_causes(
        [
            UnsupportedCause(document, reason, (*path, key))
            for document in work_documents
            for path, mapping in walk_mappings(document.body)
            for key in ("volumeClaimTemplate", "volumeClaimTemplates")
            if mapping.get(key)
        ]
    )


class SingleNodeClaims:
    """Tracks ReadWriteOnce claims. The scheduler lets pods on several nodes use one, which real storage may block."""

    def __init__(self, story: Story) -> None:
        self._story = story
        self._claims: dict[tuple[str, str], Document] = {}
        story.postconditions.append(self._require_single_node_use)

    def register_claim(self, claim: Document) -> None:
        if select_strings(claim.body, "spec", "accessModes") == {"ReadWriteOnce"}:
            self._claims[claim.namespace, claim.name] = claim

    def _require_single_node_use(self) -> None:
        node_by_pod_by_claim: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        if self._claims:
            for change in self._story.stage.journal.list_changes(POD):
                pod = change.object
                claim_names = select_strings(pod, "spec", "volumes", "persistentVolumeClaim", "claimName")
                for key in self._claims.keys() & {(pod["metadata"]["namespace"], name) for name in claim_names}:
                    node_by_pod, node_name = node_by_pod_by_claim[key], pod["spec"].get("nodeName")
                    if not node_name or change.event_type == "DELETED" or is_deleting(pod) or has_terminated(pod):
                        node_by_pod.pop(change.uid, None)
                        continue
                    node_by_pod[change.uid] = node_name
                    if (first_node_name := next(iter(node_by_pod.values()))) != node_name:
                        reason = (
                            f'it is ReadWriteOnce, pods on "{first_node_name}" and "{node_name}" mount it at once, '
                            "and the lab does not model attaching a volume"
                        )
                        reject_causes([UnsupportedCause(self._claims[key], reason, ("spec", "accessModes"))])
