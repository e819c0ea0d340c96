"""Parse, register and create a scenario's flavors and queues."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from rackproof.errors import Mistake, build_unknown_name_error
from rackproof.kube.objects import is_condition_true
from rackproof.kube.resources import Object, Resource
from rackproof.requirements import ClusterOperation
from rackproof.scenario import value_parsers
from rackproof.scenario.cast import EntityType
from rackproof.scenario.nodes import NodeManager, resolve_labels
from rackproof.scenario.scheduler import Queue
from rackproof.scenario.story import Story
from rackproof.scenario.tables import Table, TableRow, attach_line_number
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.queue_order import get_local_queue_key
from rackproof.schedulers.kueue.quotas import Quota, build_resource_groups, get_quota_entries

SHARED_FLAVOR_NAME = "shared"
CLUSTER_QUEUE_PREFIX = "ClusterQueue/"
"""Selects a ClusterQueue whose name a LocalQueue also has. No namespace can have this name."""
# Kueue allows 8 of each. One label is reserved to restrict the flavor to the scenario's nodes.
MAX_FLAVOR_ENTRIES = {"node labels": 7, "taints": 8, "tolerations": 8}


@dataclass
class Flavor:
    name: str
    object_name: str
    labels: dict[str, str] = field(default_factory=dict)
    taints: list[Object] = field(default_factory=list)
    tolerations: list[Object] = field(default_factory=list)
    topology_aware: bool = False


@dataclass
class KueueQueue(Queue):
    """A LocalQueue, which `object_name` names, and its ClusterQueue. Only a loaded LocalQueue has a `namespace`."""

    scheduler_name: str = field(default=kueue.NAME, kw_only=True)
    exists: bool = True
    has_own_flavor: bool = False
    cluster_queue: str = ""
    """The name of its ClusterQueue, which holds the quota. Defaults to the LocalQueue's name."""
    declared_spec: Object = field(default_factory=dict, kw_only=True)
    """The ClusterQueue spec that steps have declared, for validation in the planning pass. Empty if none has."""

    def __post_init__(self) -> None:
        self.cluster_queue = self.cluster_queue or self.object_name

    @property
    def is_local(self) -> bool:
        """Whether `name` refers to a loaded LocalQueue, whose ClusterQueue other LocalQueues may share."""
        return self.namespace is not None

    @property
    def names_cluster_queue(self) -> bool:
        """Whether `name` is the ClusterQueue's name. It may be a LocalQueue's name too."""
        return not self.is_local or self.name == self.cluster_queue

    def resolve_submission_queue(self, story: Story) -> Queue:
        """Work names a LocalQueue, so a loaded ClusterQueue stands for its only one."""
        if not self.exists or self.is_local or self.declared_spec:
            return self
        local_queues = list_local_queues(story, self)
        if len(local_queues) != 1:
            choices = " or ".join(f'"{queue.namespace}/{queue.object_name}"' for queue in local_queues[:3])
            advice = f"Say which, as in {choices}." if choices else "This one has none."
            raise Mistake(f'"{self.name}" is a ClusterQueue, and work is submitted to one of its LocalQueues. {advice}')
        return local_queues[0]

    def contains(self, workload: Object) -> bool:
        """Return whether `workload`, which is in the ClusterQueue, is in the queue that `name` refers to."""
        return not self.is_local or get_local_queue_key(workload) == (self.namespace, self.object_name)

    def require_unambiguous_name(self) -> None:
        """Raise Mistake if `name` refers to both a LocalQueue and a ClusterQueue. Call it where the result differs."""
        if self.is_local and self.names_cluster_queue:
            raise Mistake(
                f'"{self.name}" is both a LocalQueue and a ClusterQueue that other LocalQueues share. '
                f'Write "{self.namespace}/{self.object_name}" or "{CLUSTER_QUEUE_PREFIX}{self.cluster_queue}".'
            )


FLAVOR_ENTITY, QUEUE_ENTITY = EntityType[Flavor]("flavor"), EntityType[KueueQueue]("queue")


def _create_topology(story: Story) -> str:
    """Create the scenario's one Topology, and return its object name."""
    name = story.names.generate_name("data center")
    levels = [{"nodeLabel": story.levels[level]} for level in story.get_singleton(NodeManager).topology_levels]
    story.stage.create(kueue.TOPOLOGY, {"metadata": {"name": name}, "spec": {"levels": levels}})
    return name


def add_flavors(story: Story, table: Table) -> None:
    story.need("kueue")
    flavors = []
    for row in table.parse_rows(["flavor"], ["node labels", "taints", "tolerations", "topology-aware"]):
        with attach_line_number(row.line_numbers["flavor"]):
            flavors.append(story.cast.add("flavor", _parse_flavor(story, row)))
    if any(flavor.topology_aware for flavor in flavors):
        story.requirements.operations.add(ClusterOperation.USE_TOPOLOGY)
    for flavor in flavors:
        _create_flavor(story, flavor)


def add_queue(story: Story, name: str, quota: value_parsers.ResourceList, topology_aware: bool) -> None:
    """Create the queue `name` with one implicit flavor, which has the same name."""
    flavor = Flavor(name, story.names.generate_name(name), topology_aware=topology_aware)
    queue = _declare_queue(story, name, [Quota(flavor.object_name, quota)])
    queue.has_own_flavor = True
    if topology_aware:
        story.requirements.operations.add(ClusterOperation.USE_TOPOLOGY)
    _create_flavor(story, flavor)
    _create_queues(story, [queue])


def add_queue_with_quotas(story: Story, name: str, table: Table) -> None:
    quotas: list[Quota] = []
    for row in table.parse_rows(["flavor"], ["quota", "group"]):
        quotas.append(_parse_quota(story, row, quotas))
    _create_queues(story, [_declare_queue(story, name, quotas)])


def add_cohort(story: Story, table: Table) -> None:
    """Create a cohort. Rows without a flavor share one, since quota is lent only within a flavor."""
    rows = table.parse_rows(["queue"], ["flavor", "quota", "group"])
    new_flavors = []
    if any("flavor" not in row for row in rows) and all(
        flavor.name != SHARED_FLAVOR_NAME for flavor in story.cast.get_all(FLAVOR_ENTITY)
    ):
        new_flavors.append(
            story.cast.add("flavor", Flavor(SHARED_FLAVOR_NAME, story.names.generate_name(SHARED_FLAVOR_NAME)))
        )
    quotas: dict[str, list[Quota]] = defaultdict(list)
    for row in rows:
        quotas[row["queue"]].append(_parse_quota(story, row, quotas[row["queue"]]))
    cohort = story.names.generate_name("cohort")
    queues = [_declare_queue(story, name, queue_quotas, cohort) for name, queue_quotas in quotas.items()]
    for flavor in new_flavors:
        _create_flavor(story, flavor)
    _create_queues(story, queues)


def register_missing_queue(story: Story, name: str) -> None:
    _register_queue(story, name).exists = False


def has_sibling_queues(story: Story, queue: KueueQueue) -> bool:
    """Return whether `queue` is a loaded LocalQueue whose ClusterQueue has another LocalQueue."""
    return queue.is_local and len(list_local_queues(story, queue)) > 1


def list_local_queues(story: Story, queue: KueueQueue) -> list[KueueQueue]:
    """List the LocalQueues of the ClusterQueue of `queue`, each under one of its names."""
    local_queues = {
        (other.namespace, other.object_name): other
        for other in story.cast.get_all(QUEUE_ENTITY)
        if other.cluster_queue == queue.cluster_queue and (other.is_local or other.declared_spec)
    }
    return list(local_queues.values())


def get_cluster_queue_name(story: Story, queue: KueueQueue) -> str:
    """Return the name by which a step refers to the ClusterQueue of `queue`."""
    name = CLUSTER_QUEUE_PREFIX + queue.cluster_queue
    return name if any(other.name == name for other in story.cast.get_all(QUEUE_ENTITY)) else queue.cluster_queue


def get_cluster_queue_spec(story: Story, queue: KueueQueue) -> Object:
    """Return the ClusterQueue spec of `queue`. In the planning pass, this ends the step unless it is declared."""
    if not queue.exists:
        raise Mistake(f'There is no queue "{queue.name}".')
    return queue.declared_spec or story.stage.api.get(kueue.CLUSTER_QUEUE, queue.cluster_queue)["spec"]


def list_flavors_covering(story: Story, queue: KueueQueue, resource: str, flavor_filter: str | None) -> list[str]:
    """List the object names of the flavors of `queue` that cover `resource` and match `flavor_filter`, if given."""
    flavors = [
        flavor for flavor, covered in get_quota_entries(get_cluster_queue_spec(story, queue)) if covered == resource
    ]
    if not flavors:
        raise Mistake(f'The queue "{queue.name}" has no quota of {resource}.')
    matching_flavors = [flavor for flavor in flavors if flavor_filter in (None, story.names.get_display_name(flavor))]
    if not matching_flavors:
        raise build_unknown_name_error("flavor", flavor_filter or "", map(story.names.get_display_name, flavors))
    return matching_flavors


def _parse_flavor(story: Story, row: TableRow) -> Flavor:
    labels = row.parse_optional("node labels", value_parsers.parse_labels, {})
    taints, tolerations = (
        row.parse_optional("taints", value_parsers.parse_taints, []),
        row.parse_optional("tolerations", value_parsers.parse_tolerations, []),
    )
    for (column, max_count), values in zip(MAX_FLAVOR_ENTRIES.items(), (labels, taints, tolerations), strict=True):
        if len(values) > max_count:
            raise Mistake(f"A flavor may have {max_count} {column}, and this has {len(values)}.")
    topology_aware = row.parse_optional("topology-aware", value_parsers.parse_boolean, False)
    return Flavor(row["flavor"], story.names.generate_name(row["flavor"]), labels, taints, tolerations, topology_aware)


def _parse_quota(story: Story, row: TableRow, existing_quotas: Sequence[Quota]) -> Quota:
    with attach_line_number(next(iter(row.line_numbers.values()))):
        flavor = story.cast.get(FLAVOR_ENTITY, row.parse_optional("flavor", str, SHARED_FLAVOR_NAME))
        if any(quota.flavor == flavor.object_name for quota in existing_quotas):
            raise Mistake(f'The flavor "{flavor.name}" is listed twice for one queue.')
    quantities = row.parse_optional(
        "quota", lambda text: value_parsers.parse_resource_list(text, story.profile.gpu), {}
    )
    return Quota(flavor.object_name, quantities, row.parse_optional("group", str, ""))


def _register_queue(story: Story, name: str) -> KueueQueue:
    story.need("kueue")
    return story.cast.add("queue", KueueQueue(name, story.names.generate_name(name)))


def _declare_queue(story: Story, name: str, quotas: Sequence[Quota], cohort: str | None = None) -> KueueQueue:
    queue = _register_queue(story, name)
    queue.declared_spec = {
        "resourceGroups": build_resource_groups(quotas, in_cohort=bool(cohort)),
        **({"cohortName": cohort} if cohort else {}),
    }
    return queue


def _create_flavor(story: Story, flavor: Flavor) -> None:
    spec = {
        "nodeLabels": {**resolve_labels(story, flavor.labels), **story.stage.node_provider.get_flavor_labels()},
        "nodeTaints": flavor.taints,
        # With a topology, an empty list would keep Kueue from ever removing its finalizer (docs/upstream.md).
        **({"tolerations": flavor.tolerations} if flavor.tolerations else {}),
        **({"topologyName": story.get_singleton(_create_topology)} if flavor.topology_aware else {}),
    }
    story.stage.create(kueue.FLAVOR, {"metadata": {"name": flavor.object_name}, "spec": spec})


def _create_queues(story: Story, queues: Sequence[KueueQueue]) -> None:
    stage = story.stage
    namespace_restriction = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": stage.namespace}}}
    stage.start_watch(kueue.CLUSTER_QUEUE, kueue.LOCAL_QUEUE)
    _create_and_activate(
        story,
        kueue.CLUSTER_QUEUE,
        {queue.cluster_queue: {**queue.declared_spec, **namespace_restriction} for queue in queues},
    )
    _create_and_activate(
        story, kueue.LOCAL_QUEUE, {queue.object_name: {"clusterQueue": queue.cluster_queue} for queue in queues}
    )


def _create_and_activate(story: Story, resource: Resource, specs: dict[str, Object]) -> None:
    for name, spec in specs.items():
        story.stage.create(resource, {"metadata": {"name": name}, "spec": spec})
    for name in specs:
        _wait_until_active(story, resource, name)
        story.stage.connection.disable_managed_fields(resource, name, story.stage.namespace)


def _wait_until_active(story: Story, resource: Resource, name: str) -> None:
    journal = story.stage.journal
    journal.wait_until(
        f'the queue "{story.names.get_display_name(name)}" to become active',
        lambda: is_condition_true(journal.find_object(resource, name) or {}, "Active"),
    )
