"""The cluster session of one scenario: its namespace, labels and watches."""

from rackproof.kube.api import MERGE_PATCH
from rackproof.kube.journal import Journal
from rackproof.kube.objects import RUN_LABEL, SCENARIO_LABEL, get_labels
from rackproof.kube.resources import NAMESPACE, NODE, Object, Resource
from rackproof.targets.base import ClusterConnection


class Stage:
    def __init__(
        self, connection: ClusterConnection, run_id: str, scenario_id: str, timeout_seconds: float, owns_cluster: bool
    ) -> None:
        self.connection, self.api = connection, connection.api
        self.namespace = f"rackproof-{scenario_id}"
        self.labels = {RUN_LABEL: run_id, SCENARIO_LABEL: scenario_id}
        self.selector = f"{SCENARIO_LABEL}={scenario_id}"
        self.node_provider = connection.create_node_provider(self.labels)
        self.journal = Journal(self.api, timeout_seconds)
        self.owns_cluster = owns_cluster
        """If true, every object in the cluster belongs to this scenario, regardless of namespace and labels."""
        self.created_resources: list[Resource] = []
        """The resource kinds of the created objects, in creation order."""
        connection.add_failure_callback(self.journal.set_failure)

    def start_watch(self, *resources: Resource) -> None:
        for resource in resources:
            if self.owns_cluster:
                self.journal.start_watch(resource)
            elif resource.namespaced:
                self.journal.start_watch(resource, namespace=self.namespace)
            else:
                node_selector = self.node_provider.get_node_selector() if resource == NODE else None
                self.journal.start_watch(resource, selector=node_selector or self.selector)

    def register_for_cleanup(self, resource: Resource) -> None:
        """Record `resource` for cleanup. Call this before creating an object, since that call may be interrupted."""
        if resource not in self.created_resources:
            self.created_resources.append(resource)

    def create(self, resource: Resource, body: Object, namespace: str | None = None) -> Object:
        """Create an object with the scenario's labels. `namespace` defaults to the scenario's namespace."""
        if resource.namespaced and not namespace and NAMESPACE not in self.created_resources:
            self.create(NAMESPACE, {"metadata": {"name": self.namespace}})
        self.register_for_cleanup(resource)
        metadata = {**body["metadata"], "labels": {**get_labels(body), **self.labels}}
        return self.api.create(resource, {**body, "metadata": metadata}, namespace or self.namespace)

    def patch(self, resource: Resource, name: str, body: Object, style: str = MERGE_PATCH) -> Object:
        return self.api.patch(resource, name, body, self.namespace, patch_type=style)
