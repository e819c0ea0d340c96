"""The calculations that propose candidates, and the commands' inputs and outputs. None of these starts a lab."""

import json
from decimal import Decimal
from unittest.mock import Mock

import pytest
from harness import run_rackproof
from hypothesis import given
from hypothesis import strategies as st
from small_clusters import GPU, build_flavor, build_job, build_node, build_queue, write_objects

from rackproof.analysis import capacity_comparison
from rackproof.analysis.explanation_results import Explanation
from rackproof.analysis.fix_search import parse_shortages
from rackproof.analysis.inputs import select_work
from rackproof.analysis.nodes import ExclusionCause, find_exclusion
from rackproof.analysis.quota_tree import QuotaTree
from rackproof.analysis.search import find_maximum
from rackproof.blocks import Bullets, Table, render_blocks
from rackproof.commands.twin_io import format_json
from rackproof.errors import Mistake
from rackproof.files.contents import read_contents
from rackproof.files.openshift import UPSTREAM_NODE_SELECTOR

KEY = ("h100", GPU)


@given(st.integers(0, 300), st.integers(0, 300), st.lists(st.integers(0, 400), max_size=3))
def test_find_maximum_evaluates_result_and_next_value_whatever_the_hints(boundary, limit, hints):
    evaluated = []
    result = find_maximum(lambda value: evaluated.append(value) or value <= boundary, limit, *hints)
    assert result == min(boundary, limit)
    assert {result, result + 1} - {0, limit + 1} <= set(evaluated)
    assert len(evaluated) == len(set(evaluated)) <= 2 * len(hints) + 9


def test_find_maximum_with_correct_hint_needs_two_evaluations():
    evaluated = []
    assert find_maximum(lambda value: evaluated.append(value) or value <= 24, 1000, 24) == 24
    assert evaluated == [25, 24]


@given(
    st.lists(
        st.tuples(st.integers(0, 9), st.none() | st.integers(0, 9), st.none() | st.integers(0, 9)),
        min_size=1,
        max_size=5,
    )
)
def test_saturated_cohort_uses_at_most_its_quota_and_removal_restores_it(settings):
    queues = []
    for index, (quota, borrowing_limit, lending_limit) in enumerate(settings):
        limits = {"borrowingLimit": borrowing_limit, "lendingLimit": lending_limit and min(lending_limit, quota)}
        queues.append(
            build_queue(
                f"q{index}", quota, {key: value for key, value in limits.items() if value is not None}, cohortName="all"
            )[0]
        )
    usage, names = QuotaTree(queues, []).create_usage(), [queue["metadata"]["name"] for queue in queues]
    initial_amounts, amounts = [usage.get_available(name, KEY) for name in names], {}
    for name in names:
        amounts[name] = {KEY: usage.get_available(name, KEY)}
        usage.add_amounts(name, amounts[name])
    assert sum(amount[KEY] for amount in amounts.values()) <= sum(quota for quota, _, _ in settings)
    assert not any(usage.get_available(name, KEY) for name in names)
    for name in names:
        usage.add_amounts(name, amounts[name], -1)
    assert [usage.get_available(name, KEY) for name in names] == initial_amounts


def test_shortages_are_parsed_from_both_messages():
    message = (
        "couldn't assign flavors to pod set main: insufficient unused quota for memory in flavor a, 1536Mi more "
        "needed, insufficient quota for cpu in flavor b, previously considered podsets requests (500m) + "
        "current podset request (12) > maximum capacity (9)"
    )
    assert parse_shortages(message) == {("a", "memory"): 1536 * 2**20, ("b", "cpu"): Decimal("3.5")}


@pytest.mark.parametrize(("node_name", "is_excluded"), [("a1", False), ("a2", True)])
def test_node_affinity_on_the_name_is_a_selector(node_name, is_excluded):
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a1"]}]}
    pod_spec = {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
    }
    node = build_node(node_name, "r1")
    node["status"]["conditions"] = [{"type": "Ready", "status": "True"}]
    expected = (ExclusionCause.SELECTOR, "does not match the required node affinity") if is_excluded else None
    assert find_exclusion(node, pod_spec, {}, []) == expected


def test_markdown_keeps_names_as_text_and_omits_empty_blocks():
    blocks = [Table("By queue:", ["Queue"], [["a|<b>"]]), Table("None:", ["Queue"], []), Bullets("Notes:", []), "*x*"]
    assert render_blocks(blocks, as_markdown=True) == "By queue:\n\n| Queue |\n|---|\n| a\\|\\<b\\> |\n\n\\*x\\*"


@pytest.fixture
def directory(tmp_path):
    work = [
        {"apiVersion": "rackproof.test/v1", "kind": "PendingWork", "metadata": {"name": name, "namespace": namespace}}
        for namespace, name in (
            ("vision", "job-fine-tune-2a9aa"),
            ("vision", "job-eval-11111"),
            ("nlp", "job-eval-22222"),
        )
    ]
    write_objects(
        tmp_path / "cluster/queues.yaml", [build_node("n1", "r1")], build_flavor(), build_queue("research", 8), work
    )
    write_objects(tmp_path / "train.yaml", [build_job("train", "research", 1)])
    write_objects(tmp_path / "queues.yaml", build_flavor(), build_queue("research", 8))
    return tmp_path


@pytest.mark.parametrize("name", ["vision/job-fine-tune-2a9aa", "job-fine-tune-2a9aa", "fine-tune", "vision/fine-tune"])
def test_work_is_found_by_workload_name_or_job_name(directory, name):
    assert select_work(read_contents(directory / "cluster"), name) == ({}, "vision/job-fine-tune-2a9aa")


def test_ambiguous_job_name_is_an_error(directory):
    with pytest.raises(Mistake, match=r'"vision/job-eval-11111" or "nlp/job-eval-22222"'):
        select_work(read_contents(directory / "cluster"), "eval")


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (("capacity", "clustr"), 'Did you mean "cluster"?'),
        (("capacity", "cluster", "--queue", "reserch"), 'Did you mean "research"?'),
        (("capacity", "cluster", "--resource", "nvidia.com/gpus"), f'Did you mean "{GPU}"?'),
        (("capacity", "queues.yaml"), "Name a file of them with --nodes"),
        (("capacity", "train.yaml"), "There is no ClusterQueue in train.yaml"),
        (("capacity", "cluster", "--json", "--markdown"), "either --json or --markdown"),
        (("explain", "cluster", "vision/job-fine-tun-2a9aa"), 'Did you mean "vision/job-fine-tune-2a9aa"?'),
        (("explain", "cluster", "fine-tun"), 'Did you mean "fine-tune"?'),
        (("explain", "cluster", "trian.yaml"), 'Did you mean "train.yaml"?'),
        (("explain", "cluster", "queues.yaml"), "There is no job in queues.yaml"),
    ],
)
def test_bad_argument_names_its_cause(directory, arguments, expected_message):
    completed = run_rackproof(*arguments, cwd=directory)
    assert completed.returncode != 0
    assert expected_message in completed.stderr
    assert "Traceback" not in completed.stderr


@pytest.mark.parametrize(("annotation", "measurement_count"), [(UPSTREAM_NODE_SELECTOR, 2), ("example.com/note", 1)])
def test_diff_measures_both_sides_if_a_namespace_node_selector_differs(
    tmp_path, monkeypatch, annotation, measurement_count
):
    def read_side(model):
        metadata = {"name": "research", "annotations": {annotation: f"model={model}"}}
        objects = [build_node("n1", "r1"), {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}]
        return read_contents(write_objects(tmp_path / f"{model}.yaml", objects, build_queue("research", 8)))

    measure_side, target = Mock(return_value=Mock(capacities={}, risks={})), Mock(profile=Mock(gpu=GPU))
    monkeypatch.setattr(capacity_comparison, "_measure_side", measure_side)
    capacity_comparison.compare_capacity((target, target), (read_side("h100"), read_side("l4")))
    assert measure_side.call_count == measurement_count


def test_explanation_redacts_the_cluster_messages_and_keeps_the_job_name():
    explanation = Explanation("secret-job", None, True, '"secret-job" waits because secret is denied.', "a secret")
    result = json.loads(format_json(explanation.redact_messages(lambda text: text.replace("secret", "[hidden]"))))
    assert (result["sentence"], result["message"]) == ('"secret-job" waits because [hidden] is denied.', "a [hidden]")
