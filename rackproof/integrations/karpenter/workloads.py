"""Parse a table of workloads, and start them on a pool's nodes."""

from collections.abc import Sequence

from rackproof.errors import Mistake
from rackproof.integrations.karpenter import api
from rackproof.integrations.karpenter.kinds import WORKLOAD_KINDS, DaemonSet, DaemonSetRole, Deployment
from rackproof.integrations.karpenter.pool_nodes import PoolNodeRegistry
from rackproof.integrations.karpenter.pools import (
    NODE_SLOT_LABEL,
    NodePool,
    build_scenario_taint,
    parse_instance_labels,
    provision_nodes,
)
from rackproof.integrations.karpenter.provisioning import list_scheduling_failures
from rackproof.kube.objects import get_name
from rackproof.kube.resources import EVENT
from rackproof.matchers.placement import runs, runs_on
from rackproof.scenario import value_parsers
from rackproof.scenario.observation import build_work_view
from rackproof.scenario.story import Story
from rackproof.scenario.submission import register_work, submit_to_cluster
from rackproof.scenario.tables import Table, TableRow, attach_line_number
from rackproof.scenario.verdicts import assert_becomes
from rackproof.scenario.work import WORKER, Role, Work

COLUMNS = ("kind", "pods", "priority", "takes to stop", "do not disrupt", "tolerates retirement")
INSTANCE_COLUMNS = ("each pod needs", *api.INSTANCE_ATTRIBUTES, "spread over")
MAX_PODS_PER_NODE = 110


def deploy_to_shared_node(story: Story, pool: NodePool, table: Table) -> None:
    """Start the workloads of `table` on one new node from `pool`, and wait until they all run there."""
    node_slot, rows = story.names.generate_name("new node"), table.parse_rows(["workload"], COLUMNS)
    works = _register_workloads(story, rows, {api.POOL_LABEL: pool.object_name, NODE_SLOT_LABEL: node_slot})
    node = story.get_singleton(PoolNodeRegistry).add_shared_node(pool, works)
    if (pod_count := sum(row.parse_optional("pods", value_parsers.parse_count, 1) for row in rows)) > MAX_PODS_PER_NODE:
        raise Mistake(f"That makes {pod_count:,} pods, and a node has room for {MAX_PODS_PER_NODE}.")
    [node_object] = provision_nodes(story, pool, [node_slot])
    node.object_name = get_name(node_object)
    story.names.register_name(node.object_name, node.name)
    for work in works:
        submit_to_cluster(work)
    for work in works:
        assert_becomes(work, runs_on([node.name]))


def deploy_to_pool(story: Story, pool: NodePool, table: Table) -> None:
    """Submit the workloads of `table`, and wait until each runs or has a Karpenter scheduling failure."""
    rows = table.parse_rows(["workload"], [*COLUMNS, *INSTANCE_COLUMNS])
    works = _register_workloads(story, rows, {api.POOL_LABEL: pool.object_name})
    story.stage.start_watch(EVENT)
    for work in works:
        submit_to_cluster(work)

    def has_scheduling_result(work: Work) -> bool:
        view = build_work_view(work)
        return runs().matches(view) or not work.pod_count or bool(list_scheduling_failures(work))

    story.stage.journal.wait_until("Karpenter to answer the new pods", lambda: all(map(has_scheduling_result, works)))


def _register_workloads(story: Story, rows: Sequence[TableRow], selector: dict[str, str]) -> list[Work]:
    works = []
    for row in rows:
        with attach_line_number(row.line_numbers["workload"]):
            works.append(_register_workload(story, row, selector))
    return works


def _register_workload(story: Story, row: TableRow, selector: dict[str, str]) -> Work:
    kind = row.parse_optional(
        "kind", lambda text: WORKLOAD_KINDS[value_parsers.parse_choice("kind", text, WORKLOAD_KINDS)], Deployment
    )
    role = Role(
        WORKER,
        pod_count=row.parse_optional("pods", value_parsers.parse_count, 1),
        requests=row.parse_optional(
            "each pod needs", lambda text: value_parsers.parse_resource_list(text, story.profile.gpu), {}
        ),
        selector={**parse_instance_labels(row), **selector},
        tolerations=[build_scenario_taint(story)],
    )
    if kind is not Deployment and (role.pod_count > 1 or "spread over" in row):
        raise Mistake("Only a deployment takes a number of pods, or of zones.")
    return register_work(
        story, row["workload"], kind(row), DaemonSetRole(story, role) if kind is DaemonSet else role, None
    )
