"""The configuration of a cluster, as the lab's API server has stored it."""

from collections.abc import Mapping
from decimal import Decimal

from rackproof.analysis.devices import DeviceInventory
from rackproof.analysis.quota_tree import UNLIMITED, QuotaKey, QuotaTree
from rackproof.files.contents import PathContents
from rackproof.files.normalization import parse_quantities
from rackproof.files.openshift import UPSTREAM_NODE_SELECTOR
from rackproof.formatting import ResourceRequests
from rackproof.kube.objects import (
    HOSTNAME_LABEL,
    get_annotations,
    get_condition,
    get_labels,
    get_name,
    is_condition_true,
)
from rackproof.kube.resources import NAMESPACE, NODE, Object, Resource
from rackproof.scenario.story import Story
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.cycle_probe import CycleProbe
from rackproof.schedulers.kueue.quotas import get_quota_entries
from rackproof.schedulers.kueue.timers import get_settings
from rackproof.twin.capacity import find_root_cohort
from rackproof.twin.namespace_selectors import get_selector_message

TRIAL_NAMESPACE = "rackproof-trials"
"""It has a LocalQueue for each ClusterQueue, with the same name, and no limits."""
FLAVOR_TAINT_KEY = "rackproof.test/flavor"
"""Each flavor has this taint with a value of its own, so that a toleration can confine a Workload to one flavor."""
APPLICABLE_QUOTA_SCOPES = {"NotBestEffort", "NotTerminating"}


class ClusterConfiguration:
    def __init__(self, story: Story, contents: PathContents) -> None:
        def list_objects(resource: Resource) -> dict[str, Object]:
            api_objects = {get_name(api_object): api_object for api_object in story.stage.api.items(resource)}
            api_objects.pop(story.get_singleton(CycleProbe).name, None)
            return api_objects

        self.settings, self._story = get_settings(story), story
        self.devices = DeviceInventory(contents)
        self.api_nodes = {get_name(node): node for node in story.stage.journal.list_objects(NODE)}
        self.nodes = {name: self.devices.add_node_devices(node) for name, node in self.api_nodes.items()}
        """Each of `api_nodes`, with its devices as allocatable resources."""
        self.queues, self._namespaces = list_objects(kueue.CLUSTER_QUEUE), list_objects(NAMESPACE)
        self.topologies, self.cohorts = (list(list_objects(kind).values()) for kind in (kueue.TOPOLOGY, kueue.COHORT))
        self.local_queues = {
            (queue["metadata"]["namespace"], get_name(queue)): queue
            for queue in story.stage.api.items(kueue.LOCAL_QUEUE)
            if queue["metadata"]["namespace"] not in (TRIAL_NAMESPACE, story.stage.namespace)
        }
        self.flavors: dict[str, Object] = {}
        """The spec of each flavor, without FLAVOR_TAINT_KEY."""
        self.flavor_taints: dict[str, Object] = {}
        for name, flavor in list_objects(kueue.FLAVOR).items():
            *own_taints, self.flavor_taints[name] = flavor["spec"]["nodeTaints"]
            self.flavors[name] = flavor["spec"] | {"nodeTaints": own_taints}
        self.quota_tree = QuotaTree(list(self.queues.values()), self.cohorts)
        self._documents = contents.setup_documents

    @property
    def default_priority(self) -> int:
        classes = [document.body for document in self._documents if document.kind == "PriorityClass"]
        return min((entry["value"] for entry in classes if entry.get("globalDefault")), default=0)

    def get_level_keys(self, flavor: str) -> tuple[str, ...]:
        """Return the label keys of the Topology of `flavor`, widest first. Empty if it is not topology-aware."""
        is_enabled = self.settings.get("featureGates", {}).get("TopologyAwareScheduling", True)
        name = self.flavors[flavor].get("topologyName") if is_enabled else None
        return next((kueue.parse_level_keys(entry) for entry in self.topologies if get_name(entry) == name), ())

    def get_level_name(self, level_key: str) -> str:
        """Return the profile's name of a level, or else the last word of its label key."""
        names = {key: name for name, key in self._story.levels.items()} | {HOSTNAME_LABEL: "node"}
        return names.get(level_key) or level_key.rpartition("/")[2].rpartition("topology-")[2]

    def list_flavors(self, queue: str, resources: Mapping[str, object]) -> list[str]:
        """List the flavors of the resource group of `queue` that covers the earliest possible of `resources`."""
        groups = self.queues[queue]["spec"].get("resourceGroups", ())
        group = next((group for name in resources for group in groups if name in group["coveredResources"]), None)
        return [flavor["name"] for flavor in group["flavors"]] if group else []

    def has_quota(self, queue: str, key: QuotaKey) -> bool:
        """Return whether `queue` is open, and has an entry for `key`, so that it can use or borrow it."""
        return key in get_quota_entries(self.queues[queue]["spec"]) and not self.get_closure_reason(queue)

    def transform_requests(self, requests: ResourceRequests) -> dict[str, Decimal]:
        """Return the quota that Kueue charges for `requests`, by resource."""
        settings = self.settings.get("resources") or {}
        excluded_prefixes = tuple(settings.get("excludeResourcePrefixes") or ())
        charges = {name: amount for name, amount in requests.items() if not name.startswith(excluded_prefixes)}
        for rule in settings.get("transformations") or ():
            if amount := charges.get(rule["input"]):
                if rule.get("strategy") == "Replace":
                    del charges[rule["input"]]
                for name, factor in parse_quantities(rule.get("outputs") or {}).items():
                    charges[name] = charges.get(name, Decimal()) + amount * factor
        return charges

    def get_closure_reason(self, queue: str) -> str:
        """Return the reason that the ClusterQueue `queue` admits nothing from any namespace, or ""."""
        cluster_queue = self.queues[queue]
        if (cohort := cluster_queue["spec"].get("cohortName")) and not find_root_cohort(cohort, self.cohorts):
            return f'the ancestors of the cohort "{cohort}" form a cycle'
        return _get_inactive_message(cluster_queue) or get_selector_message(cluster_queue, self.queues, lambda _: {})

    def get_local_closure_reason(self, local_queue: Object) -> str:
        return _get_inactive_message(local_queue) or get_selector_message(
            local_queue, self.queues, lambda namespace: get_labels(self._namespaces[namespace])
        )

    def assign_flavors(self, queue: str, amounts: Mapping[str, Decimal], flavor: str | None) -> dict[QuotaKey, Decimal]:
        """Charge `amounts` to `flavor`, or in another resource group of `queue`, to its first flavor."""
        keys = get_quota_entries(self.queues[queue]["spec"])
        flavors = {resource: name for name, resource in reversed(keys)}
        flavors |= {resource: name for name, resource in keys if name == flavor}
        return {(flavors[resource], resource): amount for resource, amount in amounts.items() if resource in flavors}

    def list_local_queues(self, queue: str) -> list[Object]:
        return [entry for entry in self.local_queues.values() if entry["spec"].get("clusterQueue") == queue]

    def list_open_queues(self, namespace: str) -> set[str]:
        """List the ClusterQueues to which `namespace` can submit work."""
        return {
            entry["spec"].get("clusterQueue")
            for key, entry in self.local_queues.items()
            if key[0] == namespace and not self.get_local_closure_reason(entry)
        }

    def list_admission_checks(self, queue: str, flavor: str) -> list[str]:
        checks = self.queues[queue]["spec"].get("admissionChecksStrategy", {}).get("admissionChecks", ())
        return [check["name"] for check in checks if flavor in (check.get("onFlavors") or [flavor])]

    def get_node_selector(self, namespace: str) -> dict[str, str]:
        """Return the node selector that the API server adds to the pods of `namespace`."""
        text = get_annotations(self._namespaces[namespace]).get(UPSTREAM_NODE_SELECTOR, "")
        terms = (term.partition("=") for term in text.split(",") if term.strip())
        return {key.strip(): value.strip() for key, _, value in terms}

    def get_container_defaults(self, namespace: str) -> Object:
        """Return the `limits` and `requests` that the LimitRanges of `namespace` give a container by default."""
        limits, requests = dict[str, str](), dict[str, str]()
        for document in self._documents:
            if (document.kind, document.namespace) == ("LimitRange", namespace):
                for entry in document.body.get("spec", {}).get("limits") or ():
                    if entry.get("type") == "Container":
                        default_limits = entry.get("max", {}) | entry.get("default", {})
                        limits |= default_limits
                        requests |= entry.get("min", {}) | default_limits | entry.get("defaultRequest", {})
        return {"limits": limits, "requests": requests}

    def get_namespace_limit(self, namespace: str, resource: str, subtracts_usage: bool) -> Decimal:
        """Return how much of `resource` the ResourceQuotas of `namespace` allow. Kueue does not read them."""
        limits = [UNLIMITED]
        for document in self._documents:
            spec = document.body.get("spec", {})
            if (document.kind, document.namespace) != ("ResourceQuota", namespace) or "scopeSelector" in spec:
                continue
            hard = (
                parse_quantities(spec.get("hard", {})) if set(spec.get("scopes", ())) <= APPLICABLE_QUOTA_SCOPES else {}
            )
            used = parse_quantities((document.source_status or {}).get("used", {})) if subtracts_usage else {}
            names = hard.keys() & {resource, f"requests.{resource}", f"count/{resource}"}
            limits += [max(Decimal(), hard[name] - used.get(name, 0)) for name in names]
        return min(limits)


def _get_inactive_message(queue: Object) -> str:
    condition = get_condition(queue, "Active") or {}
    return "" if is_condition_true(queue, "Active") else condition.get("message") or "it is not active"


def build_trial_local_queue(cluster_queue: str) -> Object:
    metadata = {"name": cluster_queue, "namespace": TRIAL_NAMESPACE}
    spec = {"clusterQueue": cluster_queue}
    return {"apiVersion": kueue.API_VERSION, "kind": "LocalQueue", "metadata": metadata, "spec": spec}
