"""Test the matching of node specs to cluster nodes, and profile validation."""

from decimal import Decimal
from itertools import permutations

import pytest
from harness import write_file
from hypothesis import given
from hypothesis import strategies as st

from rackproof.errors import Mistake
from rackproof.kube.objects import HOSTNAME_LABEL
from rackproof.kube.pod_resources import compute_pod_requests
from rackproof.requirements import NodeSpec
from rackproof.targets.profile import BUNDLED_PROFILES_DIRECTORY, load_profile
from rackproof.targets.real.candidates import CandidateNode
from rackproof.targets.real.matching import NodeMatcher

PROFILE = load_profile("existing", BUNDLED_PROFILES_DIRECTORY, {})
RACK, GPU = PROFILE.levels["rack"], PROFILE.gpu


def build_node_spec(name, rack="a", gpus=1, **labels):
    return NodeSpec(name, {RACK: rack}, {GPU: str(gpus)}, labels)


def build_candidate(name, rack="a", gpus=1, **labels):
    node = {"metadata": {"name": name, "labels": {HOSTNAME_LABEL: name, RACK: rack, **labels}}}
    return CandidateNode(node, {GPU: Decimal(gpus), "pods": Decimal(100)})


def find_node_names(node_specs, candidates):
    matched_nodes = NodeMatcher(node_specs, PROFILE, adjustable=False).find_nodes(candidates)
    return matched_nodes and [candidate.name for candidate in matched_nodes]


def is_valid_assignment(node_specs, candidates):
    pairs = list(zip(node_specs, candidates, strict=True))
    return all(int(spec.allocatable[GPU]) <= node.available[GPU] for spec, node in pairs) and all(
        (spec.topology_values == other_spec.topology_values) == (node.labels[RACK] == other_node.labels[RACK])
        for spec, node in pairs
        for other_spec, other_node in pairs
    )


RACK_AND_GPU_COUNT = st.tuples(st.sampled_from("abc"), st.integers(0, 2))


@given(st.lists(RACK_AND_GPU_COUNT, min_size=1, max_size=4), st.lists(RACK_AND_GPU_COUNT, max_size=6))
def test_node_matcher_succeeds_iff_valid_assignment_exists(required_nodes, available_nodes):
    node_specs = [build_node_spec(f"w{index}", *fields) for index, fields in enumerate(required_nodes)]
    candidates = [build_candidate(f"o{index}", *fields) for index, fields in enumerate(available_nodes)]
    matched_nodes = NodeMatcher(node_specs, PROFILE, adjustable=False).find_nodes(candidates)
    assert (matched_nodes is not None) == any(
        is_valid_assignment(node_specs, assignment) for assignment in permutations(candidates, len(node_specs))
    )
    assert matched_nodes is None or (
        is_valid_assignment(node_specs, matched_nodes) and len({node.name for node in matched_nodes}) == len(node_specs)
    )


def test_equivalent_nodes_preserve_tie_breaking_order():
    node_specs = [build_node_spec("a1", model="x"), build_node_spec("a2", model="x"), build_node_spec("b1", model="y")]
    assert find_node_names(
        node_specs, [build_candidate("3", model="x"), build_candidate("1", model="y"), build_candidate("2", model="x")]
    ) == ["2", "3", "1"]


def test_node_must_not_have_labels_specified_only_for_other_nodes():
    assert (
        find_node_names(
            [build_node_spec("a", model="x"), build_node_spec("b")],
            [build_candidate("1", model="x"), build_candidate("2", model="x")],
        )
        is None
    )


def test_node_without_gpus_is_preferred_when_none_required():
    assert find_node_names(
        [build_node_spec("a", gpus=0)], [build_candidate("1", gpus=8), build_candidate("2", gpus=0)]
    ) == ["2"]


def test_pod_requests_include_sidecars_init_containers_and_overhead():
    def build_container(cpu, **fields):
        return {"resources": {"requests": {"cpu": cpu}}, **fields}

    sidecar = build_container("1", restartPolicy="Always")
    spec = {"containers": [build_container("2")], "overhead": {"cpu": "250m"}}
    assert compute_pod_requests({"spec": {**spec, "initContainers": [sidecar, build_container("1")]}}) == {
        "cpu": Decimal("3.25")
    }
    assert compute_pod_requests({"spec": {**spec, "initContainers": [sidecar, build_container("4")]}}) == {
        "cpu": Decimal("5.25")
    }


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cloud: gkee", 'Did you mean "gke"'),
        ("allow: {cordons: {pool: spare}}", 'Did you mean "cordon"'),
        ("allow: {cordon: {}}", "allow.cordon"),
        ("nodes: {}", "nodes"),
        ("nodes: {pool: 'a,b'}", "nodes.pool"),
        ("tolerations: [{key: a, effect: Never}]", "tolerations.0.effect"),
    ],
)
def test_profile_with_invalid_node_selection_is_rejected(tmp_path, line, message):
    with pytest.raises(Mistake, match=message):
        load_profile(str(write_file(tmp_path / "ours.yaml", f"target: existing\n{line}")), tmp_path, {})
