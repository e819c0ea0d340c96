"""Test diagram rendering and rule statuses, without a cluster."""

from dataclasses import replace
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from browser import list_text_collisions
from hypothesis import given, settings, strategies
from placement_snapshots import GPU, build_snapshot

from rackproof.kube.resources import NODE, POD
from rackproof.matchers.base import Layout
from rackproof.report.pictures.boxes import MARGIN, PAGE_WIDTH, WARNING_FILL, WORK_COLORS
from rackproof.report.pictures.device_snapshot import DeviceSnapshot
from rackproof.report.pictures.differences import compare_placement
from rackproof.report.pictures.journal_snapshot import DELETED, ExecutedStep, JournalSnapshot, PodIdentity
from rackproof.report.pictures.lanes import Lane, StateCategory, build_lanes
from rackproof.report.pictures.placement import Panel, PlacementDiagram
from rackproof.report.pictures.placement_snapshot import NodeSnapshot, PlacementSnapshot, PodSnapshot
from rackproof.report.pictures.quota import QuotaBar, render_quota_bars
from rackproof.report.pictures.text_metrics import estimate_text_width, wrap_text
from rackproof.report.pictures.timeline import render_timeline
from rackproof.report.results import Outcome
from rackproof.report.rule_results import aggregate_outcomes


def render_placement(snapshot):
    return ElementTree.fromstring(
        PlacementDiagram([Panel("", snapshot)], GPU, lambda _: WORK_COLORS[0]).render_sequence()
    )


def list_svg_texts(picture):
    return [text.text for text in picture.iterfind(".//{*}text")]


def test_1024_nodes_fit_page_with_legible_ranks():
    picture = render_placement(build_snapshot(1024, 512, nodes_per_rack=32))
    assert int(picture.get("width")) <= PAGE_WIDTH + 2 * MARGIN
    assert int(picture.get("height")) < 2000
    assert {f"A{rank}" for rank in range(512)} | {"rack-16: 32 of 32 nodes free"} <= set(list_svg_texts(picture))
    assert min(float(text.get("font-size")) for text in picture.iterfind(".//{*}text")) >= 9


def test_pods_on_same_node_share_one_line():
    pods = tuple(PodSnapshot(PodIdentity("bert", rank=rank), requests={GPU: 1}) for rank in (0, 1, 2, 3, 7))
    assert {"#0-3,7", "3 GPUs free"} <= set(
        list_svg_texts(render_placement(PlacementSnapshot([NodeSnapshot("a", (), "", GPU, 8, pods=pods)])))
    )


@pytest.mark.parametrize(("node_count", "marker"), [(2, "GONE"), (100, "✕")])
def test_deleted_node_is_marked_with_text(node_count, marker):
    assert marker in list_svg_texts(
        render_placement(PlacementSnapshot([*build_snapshot(node_count, 0).nodes, NodeSnapshot("lost", state=DELETED)]))
    )


@settings(max_examples=40)
@given(
    strategies.text(min_size=1, max_size=300) | strategies.just('"><script>&x;]]>'), strategies.sampled_from([1, 65])
)
def test_arbitrary_name_is_escaped_and_fits_page(name, node_count):
    node = NodeSnapshot(name, (("rack", name),), name, pods=(PodSnapshot(PodIdentity(name, name)),))
    picture = render_placement(PlacementSnapshot([*build_snapshot(node_count, 1, name).nodes, node], [(name, name)]))
    assert {element.tag.partition("}")[2] for element in picture.iter()} <= {
        "svg",
        "title",
        "pattern",
        "g",
        "rect",
        "text",
    }
    assert int(picture.get("width")) <= PAGE_WIDTH + 2 * MARGIN


def list_mismatched_nodes(snapshot):
    return [node.name for node in snapshot.nodes if node.is_mismatch or any(pod.is_mismatch for pod in node.pods)]


@pytest.mark.parametrize(
    ("layout", "in_expected", "in_actual"),
    [
        (Layout(ranks={0: "node-0", 1: "node-3"}), ["node-3"], ["node-1"]),
        (Layout(ranks={0: "node-0"}), [], ["node-1"]),
        (Layout(nodes=["node-0", "node-2"]), ["node-1", "node-2"], ["node-1", "node-2"]),
        (Layout(node_labels={"even": "True"}), ["node-1"], ["node-1"]),
    ],
)
def test_only_mismatched_nodes_are_marked(layout, in_expected, in_actual):
    assert list(map(list_mismatched_nodes, compare_placement(build_snapshot(4, 2), "bert", layout))) == [
        in_expected,
        in_actual,
    ]


def test_rack_assertion_marks_racks_in_use():
    expected, actual = compare_placement(build_snapshot(12, 5), "bert", Layout(level="rack"))
    assert (expected, {path[-1][1] for path in actual.marked_domains}) == (None, {"rack-0", "rack-1"})


def test_quota_bar_shows_borrowed_quantity():
    picture = render_quota_bars(
        [QuotaBar("research", "memory", 2**32, {"bert": 1.5 * 2**32})], GPU, lambda _: WORK_COLORS[0]
    )
    assert "6Gi of 4Gi of memory used, 2Gi borrowed" in list_svg_texts(ElementTree.fromstring(picture))


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        (["passed", "passed"], "kept"),
        (["passed", "unsupported"], "partly tested"),
        (["skipped", "unsupported"], "not tested"),
        (["passed", "known fault"], "known fault"),
        (["known fault", "broken"], "not known"),
        (["passed", "broken", "failed"], "not kept"),
        ([], "not tested"),
    ],
)
def test_rule_passes_only_if_every_scenario_passed(outcomes, expected):
    assert aggregate_outcomes(map(Outcome, outcomes)) == expected


def test_each_device_shows_its_model_and_holder():
    devices = (
        DeviceSnapshot("gpu-0", "h100", (PodIdentity("bert", rank=0),), "free"),
        DeviceSnapshot("gpu-1", "a100", (), "tainted"),
    )
    picture = render_placement(PlacementSnapshot([NodeSnapshot("mixed", (), "", GPU, 1, devices=devices)]))
    text = " ".join(list_svg_texts(picture))
    assert all(word in text for word in ("h100", "bert", "a100", "tainted"))


@pytest.mark.parametrize(("node_count", "label"), [(2, "tainted"), (100, "rack-0: 4 of 4 nodes free, 1 tainted")])
def test_tainted_node_is_amber_and_labeled(node_count, label):
    first_node, *other_nodes = build_snapshot(node_count, 0).nodes
    picture = render_placement(PlacementSnapshot([replace(first_node, is_tainted=True), *other_nodes]))
    assert [rect.get("fill") for rect in picture.iterfind(".//{*}rect")].count(WARNING_FILL) == 1
    assert label in list_svg_texts(picture)


def test_only_taint_added_after_first_when_step_gets_a_lane():
    def build_change(name, time, taint_keys):
        node = {
            "metadata": {"name": name, "uid": name},
            "spec": {"taints": [{"key": key, "effect": "NoSchedule"} for key in taint_keys]},
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        }
        return SimpleNamespace(object=node, uid=name, observed_at=time, event_type="MODIFIED")

    journal = JournalSnapshot.__new__(JournalSnapshot)
    changes = [build_change("a", 0, []), build_change("b", 0, ["spot"]), build_change("a", 2, ["repair"])]
    journal.changes, journal.transitions = {NODE: changes, POD: []}, []
    journal.story = SimpleNamespace(names=SimpleNamespace(replace_object_names=str))
    assert [(lane.title, lane.states[-1]) for lane in build_lanes(journal, 1)] == [
        ("node a", (2, (StateCategory.DISRUPTED, "tainted repair:NoSchedule")))
    ]


def render_long_timeline(name):
    states = [(0, (StateCategory.ACTIVE, f"runs on {name}")), (9, (StateCategory.TERMINATED, "gone"))]
    lanes = [Lane(name, name, states, is_admission=True), Lane(f"{name} pod #1023", name, states)]
    steps = [ExecutedStep(f'"{name}" is deleted', True, time) for time in (1, 1.0001, 1.0002, 9, 9.0001)]
    return render_timeline(lanes, steps, lambda _: WORK_COLORS[0])


@pytest.mark.parametrize("name", ["research-team", "llama-405b-" * 23])
def test_lane_titles_are_whole(name):
    text = "".join(list_svg_texts(ElementTree.fromstring(render_long_timeline(name)))).replace(" ", "")
    assert f"{name}runson" in text and f"{name}pod#1023" in text


@given(strategies.text(max_size=200), strategies.integers(20, 400), strategies.booleans())
def test_wrapped_text_fits_and_loses_no_character(text, max_width, is_bold):
    lines = wrap_text(text, 12, max_width, 500, is_bold)
    assert all(estimate_text_width(line, 12, is_bold) <= max_width + 0.1 for line in lines)
    assert "".join("".join(lines).split()) == "".join(text.split())


@pytest.mark.extra
@pytest.mark.parametrize("name", ["bert", "embedding-model-0001", "WWW-MM-" * 9, "шшщ-Жюри-" * 4])
def test_no_text_overprints_in_dejavu_sans(chromium, name):
    def get_color(_):
        return WORK_COLORS[0]

    def build_diagram(node_count):
        snapshot = build_snapshot(node_count, node_count, name, nodes_per_rack=32)
        snapshot.nodes[0] = replace(snapshot.nodes[0], name=name, hardware=f"8 GPUs, {name}", is_tainted=True)
        titles = (f'Before the node "{name}" and "node-2" are cordoned', "After")
        return PlacementDiagram([Panel(title, snapshot) for title in titles], GPU, get_color)

    pictures = [
        build_diagram(1).render_sequence(),
        build_diagram(3).render_comparison(),
        build_diagram(130).render_sequence(),
        render_long_timeline(name),
        render_quota_bars([QuotaBar(name, GPU, 8, {name: 1, "other": 9})], GPU, get_color),
    ]
    assert [list_text_collisions(chromium, picture) for picture in pictures] == [[]] * len(pictures)
