"""The scenario's NodePools, and node provisioning through Karpenter."""

import secrets
import string
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from rackproof.errors import InfrastructureError, Mistake
from rackproof.integrations.karpenter import api
from rackproof.kube.objects import HOSTNAME_LABEL, SCENARIO_LABEL, get_labels, get_name, is_condition_true
from rackproof.kube.resources import NODE, POD, Object
from rackproof.requirements import NodeSpec, deep_merge
from rackproof.scenario import value_parsers
from rackproof.scenario.nodes import NodeManager
from rackproof.scenario.story import Story
from rackproof.scenario.tables import Table, TableRow
from rackproof.targets.emulated import DEFAULT_ALLOCATABLE

SETTINGS = (*api.INSTANCE_ATTRIBUTES, "limit", "drain deadline", "removes empty nodes")
NODE_SLOT_LABEL = "rackproof.test/seat"
"""Pods that select different values of this label cannot share a node."""
MAX_LABEL_VALUE_LENGTH = 63
POOL_NAME_ALPHABETS = (string.ascii_lowercase, string.digits, *[string.ascii_lowercase + string.digits] * 3)
"""One alphabet per character. The digit keeps the name distinct from the words of a message."""


@dataclass
class NodePool:
    name: str
    object_name: str
    node_labels: dict[str, str] = field(default_factory=dict)
    """Labels shared by all nodes of the pool."""
    limit: value_parsers.ResourceList = field(default_factory=dict)
    drain_deadline_seconds: int | None = None
    """Seconds after which Karpenter forces a drain (`terminationGracePeriod`)."""
    removes_empty_nodes: bool = False


def add_pool(story: Story, name: str, table: Table | None = None) -> None:
    story.need("karpenter")
    story.declarations.provisions_nodes = True
    settings = table.parse_settings(SETTINGS) if table else TableRow({}, {})
    pool = NodePool(
        name,
        _generate_pool_name(story, name),
        parse_instance_labels(settings),
        settings.parse_optional("limit", lambda text: value_parsers.parse_resource_list(text, story.profile.gpu), {}),
        settings.parse_optional("drain deadline", value_parsers.parse_integer_seconds, None),
        settings.parse_optional("removes empty nodes", value_parsers.parse_boolean, False),
    )
    story.cast.add("node pool", pool)
    stage, base_manifest = story.stage, {"metadata": {"name": pool.object_name}}
    stage.start_watch(api.NODE_POOL, api.NODE_CLAIM, NODE, POD)
    for resource in (NODE, api.NODE_CLAIM):
        stage.register_for_cleanup(resource)
    stage.create(api.NODE_CLASS, base_manifest)
    stage.create(api.NODE_POOL, {**base_manifest, "spec": _build_pool_spec(story, pool)})
    stage.journal.wait_until(
        f'the node pool "{name}" to open',
        lambda: is_condition_true(stage.journal.find_object(api.NODE_POOL, pool.object_name) or {}, "Ready"),
    )


def parse_instance_labels(row: TableRow) -> dict[str, str]:
    return {
        label: row.parse_required(attribute, partial(value_parsers.parse_choice, attribute, choices=values))
        for attribute, (label, values) in api.INSTANCE_ATTRIBUTES.items()
        if attribute in row
    }


def build_scenario_taint(story: Story) -> Object:
    """Return the taint that keeps pods of other scenarios from provisioning nodes from this scenario's pools.

    The same object is also a valid toleration.
    """
    return {"key": SCENARIO_LABEL, "value": story.id, "effect": "NoSchedule"}


def provision_nodes(story: Story, pool: NodePool, node_slots: Sequence[str]) -> list[Object]:
    """Provision one empty node for each of `node_slots`.

    Karpenter provisions only for pending pods, so a temporary pod requests each node.
    """
    stage, journal = story.stage, story.stage.journal
    for node_slot in node_slots:
        scheduling_spec = {
            "nodeSelector": {api.POOL_LABEL: pool.object_name, NODE_SLOT_LABEL: node_slot},
            "tolerations": [build_scenario_taint(story)],
        }
        stage.create(
            POD,
            {
                "metadata": {"name": node_slot},
                "spec": deep_merge(stage.node_provider.build_pod_spec(), scheduling_spec),
            },
        )

    def get_nodes_by_slot() -> dict[str | None, Object]:
        initialized_nodes = (
            node for node in journal.list_objects(NODE) if get_labels(node).get(api.INITIALIZED) == "true"
        )
        return {get_labels(node).get(NODE_SLOT_LABEL): node for node in initialized_nodes}

    journal.wait_until(
        f'Karpenter to provide a node from "{pool.name}"', lambda: get_nodes_by_slot().keys() >= set(node_slots)
    )
    for node_slot in node_slots:
        stage.api.delete(POD, node_slot, stage.namespace, gracePeriodSeconds="0")
    nodes = get_nodes_by_slot()
    return [nodes[node_slot] for node_slot in node_slots]


def register_node_supplier(story: Story, pool: NodePool) -> None:
    if pool.removes_empty_nodes:
        raise Mistake(
            f'The pool "{pool.name}" removes empty nodes, so it would not keep those that the scenario names.'
        )

    def provision(node_specs: Sequence[NodeSpec]) -> list[Object]:
        nodes = provision_nodes(story, pool, [story.names.generate_name("new node") for _ in node_specs])
        return [
            _apply_node_spec(story, get_name(node), node_spec)
            for node, node_spec in zip(nodes, node_specs, strict=True)
        ]

    story.get_singleton(NodeManager).provider_override = provision


def _generate_pool_name(story: Story, name: str) -> str:
    """Return a short object name. Karpenter 1.16 adds about 50 characters to name a Node, which must fit a label."""
    if story.names.preserves_names:
        return story.names.generate_name(name)
    object_name = "".join(map(secrets.choice, POOL_NAME_ALPHABETS))
    story.names.register_name(object_name, name)
    return object_name


def _apply_node_spec(story: Story, name: str, node_spec: NodeSpec) -> Object:
    """Patch the capacity, labels and taints of node `name` to match `node_spec`, as its kubelet would."""
    if len(name) > MAX_LABEL_VALUE_LENGTH:
        raise InfrastructureError(f"The node name {name} is too long for its hostname label. Shorten the pool's name.")
    allocatable = {**DEFAULT_ALLOCATABLE, **node_spec.allocatable}
    story.stage.api.patch(
        NODE, name, {"status": {"capacity": allocatable, "allocatable": allocatable}}, subresource="status"
    )
    # The provider picks a random zone and sets the hostname label to the NodeClaim name, but Kueue treats that label as
    # the Node name.
    labels = {api.ZONE: None, HOSTNAME_LABEL: name, **node_spec.topology_values, **node_spec.labels}
    return story.stage.patch(NODE, name, {"metadata": {"labels": labels}, "spec": {"taints": node_spec.taints}})


def _build_pool_spec(story: Story, pool: NodePool) -> Object:
    required_labels = {"kubernetes.io/os": "linux", **pool.node_labels}
    group = api.NODE_CLASS.api_version.partition("/")[0]
    claim_spec = {
        "nodeClassRef": {"group": group, "kind": api.NODE_CLASS.kind, "name": pool.object_name},
        "requirements": [
            *({"key": key, "operator": "In", "values": [value]} for key, value in required_labels.items()),
            {"key": NODE_SLOT_LABEL, "operator": "Exists"},
        ],
        "taints": [build_scenario_taint(story)],
        **({"terminationGracePeriod": f"{pool.drain_deadline_seconds}s"} if pool.drain_deadline_seconds else {}),
    }
    return {
        "template": {"metadata": {"labels": story.stage.labels}, "spec": claim_spec},
        "limits": pool.limit,
        "disruption": {
            "consolidationPolicy": "WhenEmpty",
            "consolidateAfter": "0s" if pool.removes_empty_nodes else "Never",
            "budgets": [{"nodes": "100%"}],
        },
    }
