"""Test topology domains under loaded Topologies, without a cluster."""

from itertools import permutations

import pytest
from harness import ROOT

from rackproof.kube.objects import HOSTNAME_LABEL
from rackproof.matchers import placement
from rackproof.matchers.views import PodState, PodView, WorkView
from rackproof.report.pictures.placement_snapshot import list_nested_levels
from rackproof.scenario.nodes import Node, NodeManager
from rackproof.scenario.topologies import TopologyRegistry, build_node_views
from rackproof.schedulers.registry import create_story
from rackproof.targets.profile import Profile


def build_story(**topologies):
    """Build a Story with a flavor named after each of `topologies`. The profile has the levels zone and rack."""
    story = create_story(Profile.model_construct(levels={"zone": "zone", "rack": "rack"}), ROOT)
    for name, keys in topologies.items():
        story.get_singleton(TopologyRegistry).record_topology(name, tuple(keys))
        story.get_singleton(TopologyRegistry).record_flavor(name, name)
    return story


def build_nodes(*paths):
    """Build a Node for each of `paths`: a zone, a hall, a rack and a host, one character each."""
    return [
        {"metadata": {"name": path, "labels": dict(zip(("zone", "hall", "rack", HOSTNAME_LABEL), path, strict=True))}}
        for path in paths
    ]


def build_work(story, flavor, *paths):
    views = build_node_views(story, build_nodes(*paths), [flavor])
    pods = [PodView(str(rank), "worker", rank, PodState.RUNNING, views[path]) for rank, path in enumerate(paths)]
    return WorkView("train", {"worker": len(pods)}, pods, admitted=True)


@pytest.mark.parametrize(
    ("flavor", "paths", "rack_count"),
    [
        ("halls", ("zE1a", "zW1b"), 2),
        ("halls", ("yE1a", "zE1b"), 1),
        ("flat", ("zE1a", "zW1b"), 1),
        ("no topology", ("zE1a", "zW1b"), 2),
    ],
)
def test_rack_is_identified_by_ancestor_topology_levels(flavor, paths, rack_count):
    work = build_work(build_story(halls=["hall", "rack", HOSTNAME_LABEL], flat=["rack"]), flavor, *paths)
    assert placement.runs_across(rack_count, "rack").matches(work)
    assert placement.slices_share_domain(2, "rack").matches(work) == (rack_count == 1)


@pytest.mark.parametrize(
    ("keys", "paths", "is_ordered"),
    [
        (["hall", "rack", HOSTNAME_LABEL], ("zE1a", "zW2b", "zE3c"), False),
        (["hall", "rack", HOSTNAME_LABEL], ("zE1a", "zE2b", "zW1c"), True),
        (["hall", "rack", HOSTNAME_LABEL], ("yE1a", "zE2b", "yE3c"), True),
        (["hall", "rack", HOSTNAME_LABEL], ("zE1a", "zE1b", "zE1a"), False),
        (["hall", "rack"], ("zE1a", "zE1b", "zE1a"), True),
    ],
)
def test_rank_order_is_checked_at_exactly_topology_levels(keys, paths, is_ordered):
    work = build_work(build_story(main=keys), "main", *paths)
    assert placement.ranks_follow_the_topology().matches(work) == is_ordered


@pytest.mark.parametrize("step_order", list(permutations(range(3))))
def test_level_outside_topology_is_independent_of_step_order(step_order):
    story = build_story()
    nodes = story.get_singleton(NodeManager)
    labels = [{"site": site, "hall": hall, "rack": "1"} for site, hall in ("sE", "sW", "tN")]
    steps = [
        lambda: nodes.add_labeled_nodes([Node(node_labels["hall"], labels=node_labels) for node_labels in labels]),
        lambda: nodes.set_level_label("site", "site"),
        lambda: nodes.declare_topology("main", ("hall", "rack")),
    ]
    for index in step_order:
        steps[index]()
    domain_keys = story.get_singleton(TopologyRegistry).build_hierarchy().domain_keys
    assert (domain_keys["site"], domain_keys["rack"]) == (("", "site"), ("hall", "rack"))


@pytest.mark.parametrize(
    ("paths", "expected"),
    [(("zE1a", "zW1b"), ["zone", "hall", "rack"]), (("yE1a", "zE1b"), ["hall", "rack", "zone"])],
)
def test_diagram_splits_no_topology_domain(paths, expected):
    levels = list_nested_levels(build_story(main=["hall", "rack", HOSTNAME_LABEL]), build_nodes(*paths))
    assert [name for name, _ in levels] == expected


@pytest.mark.parametrize("keys", [[], ["zone", HOSTNAME_LABEL], ["zone", "rack", HOSTNAME_LABEL]])
@pytest.mark.parametrize(("paths", "hall_count"), [(("yE1a", "zE1c"), 1), (("yE1a", "zW1d"), 2)])
def test_custom_level_that_crosses_racks_is_identified_by_own_label(keys, paths, hall_count):
    story = build_story(main=keys)
    nodes = [node["metadata"] for node in build_nodes("yE1a", "yW1b", "zE1c", "zW1d")]
    story.get_singleton(NodeManager).add_labeled_nodes([Node(node["name"], labels=node["labels"]) for node in nodes])
    story.get_singleton(NodeManager).set_level_label("hall", "hall")
    work = build_work(story, "main", *paths)
    assert placement.runs_across(hall_count, "hall").matches(work)
    assert placement.runs_across(2, "rack").matches(work)
