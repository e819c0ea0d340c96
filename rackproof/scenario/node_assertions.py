"""Assertions that depend on nodes beyond those of one job."""

from collections.abc import Mapping
from dataclasses import replace

from hamcrest import assert_that

from rackproof.errors import Mistake
from rackproof.kube.objects import HOSTNAME_LABEL, get_labels, get_name, has_terminated
from rackproof.kube.resources import NODE, POD, Object
from rackproof.matchers import placement
from rackproof.matchers.base import Claim
from rackproof.matchers.views import WorkView
from rackproof.scenario.nodes import NODE_ENTITY, list_nodes_in_domain
from rackproof.scenario.observation import build_work_view
from rackproof.scenario.scheduler import list_active_schedulers
from rackproof.scenario.start_order import require_distinct
from rackproof.scenario.story import Story
from rackproof.scenario.topologies import build_node_views
from rackproof.scenario.verdicts import assert_becomes, wait_for_final_state
from rackproof.scenario.work import Work


def assert_avoids_domains(work: Work, level: str, names: list[str]) -> None:
    story = work.story
    node_names = {
        node.name
        for name in names
        for node in (
            [story.cast.get(NODE_ENTITY, name)]
            if level == "node"
            else list_nodes_in_domain(story, level, name, include_removed=True)
        )
    }
    description = " or ".join(f'the {level} "{name}"' for name in names)
    assert_becomes(work, placement.avoids_nodes(description, lambda node: node.name in node_names))


def assert_avoids_labels(work: Work, labels: Mapping[str, str]) -> None:
    """Raise Mistake if no node, lost or not, has `labels`, since a misspelled label would always be avoided."""
    story, label_text = work.story, ", ".join(f"{key}={value}" for key, value in labels.items())
    matcher = placement.avoids_nodes(f"a node labeled {label_text}", lambda node: labels.items() <= node.labels.items())
    assert_becomes(work, matcher)
    nodes = build_node_views(story, (change.object for change in story.stage.journal.list_changes(NODE)))
    if not any(labels.items() <= node.labels.items() for node in nodes.values()):
        raise Mistake(f"No node is labeled {label_text}, so this could not fail.")


def assert_relative_placement(first: Work, second: Work, level: str, is_colocated: bool) -> None:
    """Assert that both run, in one domain of `level` if `is_colocated`, and otherwise in disjoint ones."""
    require_distinct(first, second)
    assert_becomes(first, placement.runs())
    matcher = placement.runs_relative_to(
        lambda: _use_common_domains(first, build_work_view(first)), level, is_colocated
    )
    assert_becomes(second, Claim(str(matcher), lambda view: matcher.find_mismatch(_use_common_domains(second, view))))


def _use_common_domains(work: Work, view: WorkView) -> WorkView:
    """Identify the domains independently of the Topology that placed `work`, since the other work may have another."""
    node_views = build_node_views(work.story, work.story.stage.journal.list_objects(NODE))
    nodes = {node.name: node for node in node_views.values()}
    return replace(view, pods=[replace(pod, node=pod.node and nodes.get(pod.node.name)) for pod in view.pods])


def assert_idle_node_count(story: Story, count: int) -> None:
    """Assert, once stable, the number of nodes that have no pod, except a DaemonSet's, and no assigned work."""
    wait_for_final_state(story)
    journal = story.stage.journal
    used_names = {pod["spec"].get("nodeName") for pod in journal.list_objects(POD) if _occupies_node(pod)}
    assigned = {name for scheduler in list_active_schedulers(story) for name in scheduler.get_assigned_hostnames()}
    is_idle_by_name = {
        story.names.get_display_name(get_name(node)): (
            get_name(node) not in used_names and get_labels(node).get(HOSTNAME_LABEL) not in assigned
        )
        for node in journal.list_objects(NODE)
    }
    assert_that(is_idle_by_name, placement.has_idle_node_count(count))


def _occupies_node(pod: Object) -> bool:
    owner_kinds = {owner["kind"] for owner in pod["metadata"].get("ownerReferences", ())}
    return not has_terminated(pod) and "DaemonSet" not in owner_kinds
