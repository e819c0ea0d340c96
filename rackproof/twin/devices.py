"""Load the user's DRA objects, and replay the device allocations of a snapshot's running work."""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress

from rackproof.errors import Unsupported
from rackproof.files.contents import Identity
from rackproof.files.device_snapshot import POD_CLAIMS_KEY
from rackproof.files.documents import Document
from rackproof.files.traversal import select_strings, select_values, walk_mappings
from rackproof.files.unmodelled import UnsupportedCause, reject_causes
from rackproof.kube import devices as dra
from rackproof.kube.api import STRATEGIC_PATCH, ConflictError, NotFoundError
from rackproof.kube.objects import get_name, get_uid
from rackproof.kube.resources import Object
from rackproof.requirements import DeviceFeature
from rackproof.scenario.devices import DeviceManager, get_claimed_resources, require_device_feature
from rackproof.scenario.stage import Stage
from rackproof.scenario.story import Story
from rackproof.scenario.work import Work
from rackproof.twin.replay_objects import REPLAY_NAMESPACE

FEATURE_BY_FIELD = {
    "sharedCounters": DeviceFeature.PARTITIONS,
    "consumesCounters": DeviceFeature.PARTITIONS,
    "perDeviceNodeSelection": DeviceFeature.PARTITIONS,
    "taints": DeviceFeature.TAINTS,
    "tolerations": DeviceFeature.TAINTS,
    "extendedResourceName": DeviceFeature.EXTENDED_RESOURCES,
    "allowMultipleAllocations": DeviceFeature.SHARED_CAPACITY,
    "distinctAttribute": DeviceFeature.SHARED_CAPACITY,
}
TEMPLATE_KEY = "resourceClaimTemplateName"
KIND_BY_REFERENCE = {"resourceClaimName": dra.RESOURCE_CLAIM.kind, TEMPLATE_KEY: dra.CLAIM_TEMPLATE.kind}
EXTENDED_REQUEST_NAME = re.compile(r"container-\d+-request-\d+")
CLAIM_FINALIZER = "resource.kubernetes.io/delete-protection"
"""kube-scheduler adds it to a claim that it allocates. The ResourceClaim controller deallocates only such claims."""


def declare_objects(story: Story, documents: Iterable[Document]) -> None:
    """Declare the features that the DRA objects among `documents` use. The API server drops a disabled one's fields."""
    for document in documents:
        if document.group == dra.DRA_GROUP:
            require_device_feature(story)
            for _, mapping in walk_mappings(document.body.get("spec", {})):
                for key in filter(mapping.get, FEATURE_BY_FIELD):
                    require_device_feature(story, FEATURE_BY_FIELD[key])
                if any(select_values(mapping, "capacity", "requests")):
                    require_device_feature(story, DeviceFeature.SHARED_CAPACITY)
    if not story.is_planning and story.plan.requirements.device_features:
        story.get_singleton(DeviceManager)


def declare_nodes(story: Story, documents: Iterable[Document]) -> None:
    """Raise Unsupported for a node whose GPUs could not be claimed, where the scenario says that they are."""
    gpu = story.profile.gpu
    if story.profile.gpu_allocation == "dra" or gpu in get_claimed_resources(story):
        reason = f"it lists {gpu} as allocatable, and this run claims GPUs as devices. Your files are not converted"
        reject_causes(
            [
                UnsupportedCause(document, reason, ("status", "allocatable"))
                for document in documents
                if str(document.body["status"]["allocatable"].get(gpu, 0)) != "0"
            ][:1]
        )


def prepare_claims(work: Work, loaded: Mapping[Identity, Document]) -> None:
    """Raise Unsupported if `work` needs a claim or devices that are not among `loaded`. Call before submitting it."""
    stage = work.story.stage
    if work.namespace == stage.namespace:
        # Work for a generated queue moves to that queue's namespace, so its templates must be there too.
        for (kind, namespace, name), document in list(loaded.items()):
            if (kind, namespace) == (dra.CLAIM_TEMPLATE.kind, "default"):
                with suppress(ConflictError):
                    stage.create(dra.CLAIM_TEMPLATE, {"metadata": {"name": name}, "spec": document.body["spec"]})
                loaded = {**loaded, (kind, stage.namespace, name): document}
    reject_causes([cause for document in work.documents for cause in _find_work_causes(work, document, loaded)][:1])


def restore_allocation(story: Story, claim: Document) -> None:
    """Give a loaded ResourceClaim the allocation that it had in its source. Nothing releases it."""
    if allocation := (claim.source_status or {}).get("allocation"):
        status = {"status": {"allocation": allocation}}
        story.stage.api.patch(dra.RESOURCE_CLAIM, claim.name, status, claim.namespace, "status")


def replay_claims(story: Story, snapshot_pod: Object, pod: Object) -> None:
    """Allocate the claims of `snapshot_pod` to its replay `pod`. Each is released when its last pod ends."""
    api, namespace = story.stage.api, pod["metadata"]["namespace"]
    for claim in snapshot_pod.get(POD_CLAIMS_KEY, ()):
        metadata = {"name": claim["name"], "finalizers": [CLAIM_FINALIZER]}
        try:
            api.create(dra.RESOURCE_CLAIM, {"metadata": metadata, "spec": claim["spec"]}, namespace)
        except ConflictError:
            api.patch(dra.RESOURCE_CLAIM, claim["name"], {"metadata": metadata}, namespace)
        consumer = {"resource": "pods", "name": get_name(pod), "uid": get_uid(pod)}
        status = {"status": {"allocation": claim["allocation"], "reservedFor": [consumer]}}
        api.patch(dra.RESOURCE_CLAIM, claim["name"], status, namespace, "status", STRATEGIC_PATCH)


def is_device_workload(stage: Stage, workload: Object) -> bool:
    """Return whether `workload` needs DRA devices. Kueue sets no condition on such a one until it has a queue."""
    classes = stage.journal.list_objects(dra.DEVICE_CLASS)
    keys = {"resourceClaims", *(entry["spec"].get("extendedResourceName") for entry in classes)}
    return any(any(map(mapping.get, keys)) for _, mapping in walk_mappings(workload["spec"]["podSets"]))


class TemplateCopier:
    """Copies claim templates to the namespace of replayed pods, which is not that of their jobs."""

    def __init__(self, story: Story) -> None:
        self._api = story.stage.api
        self._copy_names: dict[tuple[str, str], str] = {}

    def create_template(self, claim_spec: Object) -> str:
        """Return the name of a template with `claim_spec`."""
        name = f"copy-{hashlib.sha256(str(claim_spec).encode()).hexdigest()[:16]}"
        with suppress(ConflictError):
            body = {"metadata": {"name": name}, "spec": {"spec": claim_spec}}
            self._api.create(dra.CLAIM_TEMPLATE, body, REPLAY_NAMESPACE)
        return name

    def copy_templates(self, pod: Object, namespace: str) -> Object:
        """Return the unbound `pod` of a job in `namespace`, with references to copies of its templates."""
        references = [
            {"name": reference["name"], TEMPLATE_KEY: self._copy_template(reference, namespace)}
            for reference in pod["spec"].get("resourceClaims", ())
        ]
        return pod | {"spec": pod["spec"] | {"resourceClaims": references}} if references else pod

    def copy_claims(self, replayed_pod: Object) -> list[Object]:
        """Return the `resourceClaims` of a pod that needs what `replayed_pod` held."""
        references = []
        for reference in replayed_pod["spec"].get("resourceClaims", ()):
            if name := reference.get("resourceClaimName"):
                spec = self._api.get(dra.RESOURCE_CLAIM, name, REPLAY_NAMESPACE)["spec"]
                # kube-scheduler creates the claim of an extended resource from the pod's requests.
                if not EXTENDED_REQUEST_NAME.fullmatch(spec["devices"]["requests"][0]["name"]):
                    references.append({"name": reference["name"], TEMPLATE_KEY: self.create_template(spec)})
            else:
                references.append(reference)
        return references

    def _copy_template(self, reference: Object, namespace: str) -> str:
        if not (name := reference.get(TEMPLATE_KEY)):
            raise Unsupported(f'A new pod needs the ResourceClaim "{reference["resourceClaimName"]}", not a template.')
        if (namespace, name) not in self._copy_names:
            try:
                template = self._api.get(dra.CLAIM_TEMPLATE, name, namespace)
            except NotFoundError:
                raise Unsupported(f'A new pod needs the missing ResourceClaimTemplate "{namespace}/{name}".') from None
            self._copy_names[namespace, name] = self.create_template(template["spec"]["spec"])
        return self._copy_names[namespace, name]


def _find_work_causes(work: Work, document: Document, loaded: Collection[Identity]) -> Iterator[UnsupportedCause]:
    story, requirements = work.story, work.story.plan.requirements
    has_devices = requirements.device_classes or any(kind == dra.RESOURCE_SLICE.kind for kind, _, _ in loaded)
    has_extended_resource = DeviceFeature.EXTENDED_RESOURCES in requirements.device_features
    for path, mapping in walk_mappings(document.body):
        for key, kind in KIND_BY_REFERENCE.items():
            for name in select_strings(mapping, "resourceClaims", key):
                if (kind, work.namespace, name) not in loaded:
                    reason = f'it needs the {kind} "{name}" in its namespace, which no earlier step loads'
                    yield UnsupportedCause(document, reason, (*path, "resourceClaims"))
                elif not has_devices:
                    reason = "it claims devices, and no step loads a ResourceSlice or generates devices"
                    yield UnsupportedCause(document, reason, (*path, "resourceClaims"))
        amounts = [*select_values(mapping, "resources", "limits"), *select_values(mapping, "resources", "requests")]
        for resource in requirements.device_classes:
            is_served = has_extended_resource and resource == story.profile.gpu
            if not is_served and any(isinstance(entry, dict) and resource in entry for entry in amounts):
                reason = f"it requests {resource}, which this scenario's nodes have only as devices to be claimed"
                yield UnsupportedCause(document, reason, (*path, "resources"))
