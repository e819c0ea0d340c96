"""Count DRA devices as the resources that quotas name. The counts guide a search, and the schedulers confirm it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal

from rackproof.errors import Unsupported
from rackproof.files.contents import PathContents
from rackproof.files.device_snapshot import POD_CLAIMS_KEY, DeviceExtractor
from rackproof.files.documents import Document
from rackproof.files.extraction import format_quantities
from rackproof.files.normalization import parse_quantities
from rackproof.kube import devices as dra
from rackproof.kube.api import map_concurrently
from rackproof.kube.objects import get_name, get_uid
from rackproof.kube.pod_resources import sum_resources
from rackproof.kube.resources import Object
from rackproof.requirements import deep_merge
from rackproof.scenario.device_state import DeviceAccounting, DeviceState, uses_devices
from rackproof.scenario.story import Story
from rackproof.twin.devices import CLAIM_FINALIZER, TEMPLATE_KEY, TemplateCopier
from rackproof.twin.replay_objects import REPLAY_NAMESPACE

DEVICE_REQUESTS_KEY = "requestsWithDevices"
"""The field that `DeviceInventory.add_pod_devices` gives a snapshot's pod."""
MAX_DEVICES_PER_CLAIM = 32


class DeviceInventory:
    """The devices in `contents`, except those of claims that belong to no running work. There may be none."""

    def __init__(self, contents: PathContents) -> None:
        def list_documents(kind: str) -> list[Document]:
            return [entry for entry in contents.setup_documents if (entry.group, entry.kind) == (dra.DRA_GROUP, kind)]

        self.slices = [document.body for document in list_documents(dra.RESOURCE_SLICE.kind)]
        claims = [
            document.body | {"status": {"allocation": allocation}}
            for document in list_documents(dra.RESOURCE_CLAIM.kind)
            if (allocation := (document.source_status or {}).get("allocation"))
        ]
        classes: list[Object] = [{"spec": {}} | document.body for document in list_documents(dra.DEVICE_CLASS.kind)]
        settings = contents.settings.effective_configuration.get("resources") or {}
        self._mappings = settings.get("deviceClassMappings") or []
        self._transformed_resources = {rule["input"] for rule in settings.get("transformations") or ()}
        self._accounting = DeviceAccounting(DeviceState(self.slices, claims), classes, self._mappings, "")
        self._claim_specs: dict[str, dict[str, Object]] = {}
        for document in list_documents(dra.CLAIM_TEMPLATE.kind):
            self._claim_specs.setdefault(document.namespace, {})[document.name] = document.body["spec"]["spec"]
        self._plain_resources = {
            resource
            for node in (contents.nodes if self.slices else ())
            for resource, amount in parse_quantities(node.body["status"]["allocatable"]).items()
            if amount
        }
        aliases = self._accounting.get_resource_aliases()
        self._aliases = {alias: aliases[alias] for alias in aliases.keys() - self._plain_resources}
        self.source_nodes: dict[str, str] = {}
        """For each node that a trial has added, the node whose devices it copies."""

    def add_node_devices(self, node: Object) -> Object:
        if not self.slices:
            return node
        source = {"metadata": {"name": self.source_nodes.get(get_name(node), get_name(node))}, "status": node["status"]}
        allocatable = self._accounting.add_available_devices(source)["status"]["allocatable"]
        names = [name for name in allocatable if self._aliases.get(name, name) == name]
        return node | {"status": node["status"] | {"allocatable": {name: allocatable[name] for name in names}}}

    def add_work_devices(self, running_work: Document) -> Document:
        pods = self.add_pod_devices(running_work.body.get("pods", ()))
        return running_work.with_body(running_work.body | {"pods": pods})

    def add_pod_devices(self, pods: Iterable[Object]) -> list[Object]:
        """Return the snapshot pods of one job, with DEVICE_REQUESTS_KEY if they hold devices."""
        counted_names, results = set[str](), []
        for pod in pods:
            claims = [claim for claim in pod.get(POD_CLAIMS_KEY, ()) if claim["name"] not in counted_names]
            counted_names.update(claim["name"] for claim in claims)
            counts = sum_resources(
                self._accounting.count_allocated_devices({"spec": claim["spec"], "status": claim}) for claim in claims
            )
            # The claims include the one that serves a request for an extended resource.
            requests = {name: amount for name, amount in pod.get("requests", {}).items() if name not in self._aliases}
            results.append(pod | {DEVICE_REQUESTS_KEY: requests | format_quantities(counts)} if claims else pod)
        return results

    def add_requested_devices(
        self, requests: Mapping[str, Decimal], pod_spec: Object, namespace: str
    ) -> dict[str, Decimal]:
        """Return `requests`, which are those of `pod_spec`, with the devices that it claims."""
        references = {"resourceClaims": pod_spec.get("resourceClaims", ())}
        counts = self._accounting.add_requested_devices(references, self._claim_specs.get(namespace, {}))["overhead"]
        return sum_resources([*({self._aliases.get(name, name): requests[name]} for name in requests), counts])

    def list_uncounted_resources(self) -> list[str]:
        """List the quota resources that are not a number of devices."""
        return [mapping["name"] for mapping in self._mappings if mapping.get("sources")]

    def require_measurable(self, resource: str, node_names: Collection[str], is_topology_aware: bool = False) -> None:
        """Raise Unsupported if plain requests for `resource` on those nodes do not stand for claims."""
        if resource in self.list_uncounted_resources():
            raise Unsupported(f"The quota of {resource} counts parts of devices, which cannot be measured.")
        if any(any(self._accounting.count_class_devices(resource, name).values()) for name in node_names):
            if is_topology_aware:
                raise Unsupported(f"{resource} is claimed as devices, which a topology-aware flavor does not count.")
            if resource in self._transformed_resources:
                raise Unsupported(f"{resource} is claimed as devices and transformed, which cannot be measured.")

    def convert_to_claim(self, story: Story, pod: Object, resource: str, node_name: str) -> Object | None:
        """Return `pod`, which requests only `resource`, with a claim instead if the node has it as devices.

        Return None if no single claim of one class can express the request.
        """
        class_counts = self._accounting.count_class_devices(resource, node_name)
        if not any(class_counts.values()):
            return pod
        [container] = pod["spec"]["containers"]
        count = int(parse_quantities(container["resources"]["requests"])[resource])
        class_name = max(class_counts, key=class_counts.__getitem__)
        if count > min(class_counts[class_name], MAX_DEVICES_PER_CLAIM):
            return None
        request = {"name": "devices", "exactly": {"deviceClassName": class_name, "count": count}}
        template = story.get_singleton(TemplateCopier).create_template({"devices": {"requests": [request]}})
        references = [{"name": "devices", TEMPLATE_KEY: template}]
        return deep_merge(pod, {"spec": {"containers": [container | {"resources": {}}], "resourceClaims": references}})


class SliceCopier:
    """Gives the nodes that a trial adds the devices of the nodes that they copy."""

    def __init__(self, story: Story, inventory: DeviceInventory) -> None:
        self._stage, self._inventory = story.stage, inventory
        self._copies: list[Object] = []

    def set_nodes(self, source_nodes: Mapping[str, str]) -> None:
        """Replace all copies. `source_nodes` has the name of the source of each added node."""
        stage, self._inventory.source_nodes = self._stage, dict(source_nodes)
        map_concurrently(lambda copy: stage.api.delete(dra.RESOURCE_SLICE, get_name(copy)), self._copies)
        bodies = [
            {
                "metadata": {"generateName": f"{name}-"},
                "spec": deep_merge(spec, {"nodeName": name, "pool": {"name": f"{name}/{spec['pool']['name']}"}}),
            }
            for name, source in source_nodes.items()
            for spec in (entry["spec"] for entry in self._inventory.slices)
            if spec.get("nodeName") == source
        ]
        self._copies = map_concurrently(lambda body: stage.create(dra.RESOURCE_SLICE, body), bodies)
        for copy in self._copies:
            stage.journal.wait_for_write(dra.RESOURCE_SLICE, copy)


def add_held_claims(story: Story, pods: Sequence[Object]) -> list[Object]:
    """Return the trial pods `pods`, each with its claims as a snapshot records them."""
    claims = story.stage.api.items(dra.RESOURCE_CLAIM, REPLAY_NAMESPACE) if uses_devices(story) else []
    type_fields = {"apiVersion": dra.DRA_API_VERSION, "kind": dra.RESOURCE_CLAIM.kind}
    extractor = DeviceExtractor(type_fields | claim for claim in claims)
    return [extractor.add_claims(pod, pod) for pod in pods]


def wait_for_release(story: Story, deleted_pods: Sequence[Object]) -> None:
    """Wait until the ResourceClaim controller has released the devices of `deleted_pods`."""
    if not deleted_pods or not uses_devices(story):
        return
    journal, uids = story.stage.journal, set(map(get_uid, deleted_pods))

    def is_released(claim: Object) -> bool:
        if consumer_uids := dra.list_consumer_uids(claim):
            return uids.isdisjoint(consumer_uids)
        return CLAIM_FINALIZER not in claim["metadata"].get("finalizers", ())

    journal.wait_for_sync(dra.RESOURCE_CLAIM)
    journal.wait_until(
        "the devices of deleted pods to be released",
        lambda: all(map(is_released, journal.list_objects(dra.RESOURCE_CLAIM))),
    )
