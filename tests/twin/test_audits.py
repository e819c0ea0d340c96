"""Audits of quota against nodes, with no cluster."""

from decimal import Decimal
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rackproof.twin.allocation import find_unsatisfiable_sets
from rackproof.twin.audit_matchers import has_flavor_for_every_gpu_node, has_quotas_within_capacity
from rackproof.twin.capacity import ClusterObjects, build_capacity_view
from rackproof.twin.namespace_selectors import get_selector_message

GPU, MIG = "nvidia.com/gpu", "nvidia.com/mig-1g.5gb"
TEAM_TAINT = {"key": "team", "value": "red", "effect": "NoSchedule"}
GPU_TAINT = {"key": GPU, "value": "present", "effect": "NoSchedule"}
CONSUMERS = "abcde"


def build_object(name, **spec):
    return {"metadata": {"name": name}, "spec": spec}


def build_node(name="n1", allocatable=None, ready="True", labels=None, **spec):
    status = {"allocatable": allocatable or {GPU: "8", "cpu": "8"}, "conditions": [{"type": "Ready", "status": ready}]}
    return {"metadata": {"name": name, "labels": labels or {}}, "spec": spec, "status": status}


def build_group(resource=GPU, amount=8, flavor="main", **limits):
    return {"flavors": [{"name": flavor, "resources": [{"name": resource, "nominalQuota": amount, **limits}]}]}


def build_view(nodes, flavor_spec=None, groups=None, cohorts=(), settings=None, profile_tolerations=()):
    objects = ClusterObjects(
        nodes,
        [build_object("halls", levels=[{"nodeLabel": "hall"}])],
        [build_object("main", **flavor_spec or {}), build_object("plain")],
        [build_object("research", cohortName="leaf", resourceGroups=groups or [build_group()])],
        cohorts,
        profile_tolerations,
    )
    return build_capacity_view(objects, GPU, settings or {}, str)


@given(
    st.dictionaries(st.sampled_from(CONSUMERS), st.integers(0, 9).map(Decimal)),
    st.dictionaries(st.frozensets(st.sampled_from(CONSUMERS)), st.integers(0, 9).map(Decimal), max_size=7),
)
def test_unsatisfiable_sets_agree_with_exhaustive_search(demands, supplies):
    violations = {
        frozenset(subset)
        for size in range(len(demands) + 1)
        for subset in combinations(demands, size)
        if sum(map(demands.get, subset)) > sum(amount for pool, amount in supplies.items() if pool & set(subset))
    }
    observed = find_unsatisfiable_sets(demands, supplies)
    assert set(observed) <= violations
    assert bool(observed) == bool(violations)


def test_chain_of_300_overlapping_flavors_is_one_violation():
    names = list(map(str, range(300)))
    supplies = {frozenset(names[index : index + 2]): Decimal(1) for index in range(299)}
    assert find_unsatisfiable_sets(dict.fromkeys(names, Decimal(1)), supplies) == [frozenset(names)]


@pytest.mark.parametrize(
    ("node", "flavor_spec", "belongs", "backs_quota"),
    [
        (build_node(taints=[TEAM_TAINT]), {}, False, False),
        (build_node(taints=[TEAM_TAINT]), {"tolerations": [{"key": "team", "operator": "Exists"}]}, True, True),
        (build_node(taints=[TEAM_TAINT]), {"tolerations": [{"key": "team", "value": "blue"}]}, False, False),
        (build_node(taints=[TEAM_TAINT]), {"nodeTaints": [TEAM_TAINT]}, True, True),
        (build_node(taints=[TEAM_TAINT]), {"nodeTaints": [TEAM_TAINT | {"value": "blue"}]}, False, False),
        (build_node(taints=[TEAM_TAINT | {"effect": "PreferNoSchedule"}]), {}, True, True),
        (build_node(taints=[GPU_TAINT]), {}, True, True),
        (build_node(taints=[GPU_TAINT | {"effect": "NoExecute"}]), {}, False, False),
        (build_node(), {"topologyName": "halls"}, False, False),
        (build_node(labels={"hall": "east"}), {"topologyName": "halls"}, True, True),
        (build_node(labels={"hall": "east"}), {"topologyName": "missing"}, False, False),
        (build_node(unschedulable=True), {}, True, False),
        (build_node(ready="False"), {}, True, False),
        (build_node(taints=[{"key": "node.kubernetes.io/disk-pressure", "effect": "NoSchedule"}]), {}, True, False),
        (build_node(taints=[{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]), {}, True, True),
    ],
)
def test_node_counts_only_if_flavor_can_reach_it(node, flavor_spec, belongs, backs_quota):
    view = build_view([node], flavor_spec)
    assert has_flavor_for_every_gpu_node().matches(view) == belongs
    assert has_quotas_within_capacity().matches(view) == backs_quota


def test_taint_tolerated_by_profile_leaves_node_reachable():
    view = build_view([build_node(taints=[TEAM_TAINT])], profile_tolerations=[{"key": "team", "operator": "Exists"}])
    assert has_quotas_within_capacity().matches(view)


def test_cpus_of_tainted_gpu_node_count_only_if_queue_has_gpu_flavor():
    nodes, cpu_group = [build_node(taints=[GPU_TAINT])], build_group("cpu", flavor="plain")
    assert has_quotas_within_capacity().matches(build_view(nodes, groups=[cpu_group, build_group()]))
    assert not has_quotas_within_capacity().matches(build_view(nodes, groups=[cpu_group]))


@pytest.mark.parametrize(
    ("group", "cohort_amount", "belongs"),
    [
        (build_group(amount=0), 0, False),
        (build_group(amount=0), 8, True),
        (build_group(amount=0, borrowingLimit=0), 8, False),
        (build_group("cpu"), 8, False),
    ],
)
def test_node_is_covered_only_if_queue_has_or_can_borrow_quota(group, cohort_amount, belongs):
    root = build_object("root", resourceGroups=[build_group(amount=cohort_amount)])
    view = build_view([build_node()], groups=[group], cohorts=[build_object("leaf", parentName="root"), root])
    assert has_flavor_for_every_gpu_node().matches(view) == belongs


@pytest.mark.parametrize("resource", [MIG, "amd.com/gpu", "gpu.intel.com/i915", "nvidia.com/gpu.shared"])
def test_node_with_other_gpu_resource_needs_flavor(resource):
    nodes = [build_node(), build_node("other", {resource: "2"})]
    assert "takes in other" in has_flavor_for_every_gpu_node().find_mismatch(build_view(nodes))
    groups = [build_group(), build_group(resource, flavor="plain")]
    assert has_flavor_for_every_gpu_node().matches(build_view(nodes, groups=groups))


def test_node_is_covered_through_resource_transformation():
    settings = {"transformations": [{"input": MIG, "outputs": {"example.com/credits": 1}}]}
    view = build_view([build_node("n1", {MIG: "7"})], groups=[build_group("example.com/credits")], settings=settings)
    assert has_flavor_for_every_gpu_node().matches(view)


@pytest.mark.parametrize(
    ("resource", "is_backed"),
    [("amd.com/gpu", False), (MIG, False), ("example.com/seat", True), ("nvidia.com/total", True)],
)
def test_quota_for_absent_device_exceeds_capacity(resource, is_backed):
    settings = {"transformations": [{"input": GPU, "outputs": {"nvidia.com/total": 1}}]}
    view = build_view([build_node()], groups=[build_group(resource)], settings=settings)
    assert has_quotas_within_capacity().matches(view) == is_backed


@pytest.mark.parametrize(
    ("resource", "is_backed"),
    [
        *((name, False) for name in ("nvida.com/gpu", "nvida.com/gup", "gpu", "memroy", "exmaple.com/fpga")),
        ("example.com/seat", True),
    ],
)
def test_quota_for_misspelled_resource_exceeds_capacity(resource, is_backed):
    view = build_view([build_node(allocatable={GPU: "8", "example.com/fpga": "8"})], groups=[build_group(resource)])
    assert has_quotas_within_capacity().matches(view) == is_backed


@pytest.mark.parametrize("strategy", ["Replace", "Retain"])
@pytest.mark.parametrize(
    ("rule", "amount", "is_backed"),
    [
        ({"input": GPU}, 20, True),
        ({"input": GPU}, 21, False),
        ({"input": MIG}, 1, False),
        ({"input": "example.com/seat"}, 2400, True),
        ({"input": "nvidia.com/gpumem", "multiplyBy": GPU}, 2400, True),
    ],
)
def test_derived_quota_is_compared_with_transformed_capacity(strategy, rule, amount, is_backed):
    settings = {"transformations": [{**rule, "strategy": strategy, "outputs": {"example.com/units": "2500m"}}]}
    view = build_view([build_node()], groups=[build_group("example.com/units", amount)], settings=settings)
    assert has_quotas_within_capacity().matches(view) == is_backed


@pytest.mark.parametrize(("spec", "is_open"), [({}, False), ({"namespaceSelector": {}}, True)])
def test_cluster_queue_without_namespace_selector_is_closed(spec, is_open):
    assert (not get_selector_message(build_object("research", **spec), {}, lambda _: {})) == is_open


@pytest.mark.parametrize(
    ("selector", "is_open"),
    [
        ({}, True),
        ({"matchLabels": {"team": "red"}}, True),
        ({"matchLabels": {"team": "blue"}}, False),
        ({"matchExpressions": [{"key": "team", "operator": "In", "values": ["red"]}]}, True),
        ({"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["red"]}]}, False),
        ({"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["red"]}]}, True),
        ({"matchExpressions": [{"key": "tier", "operator": "Exists"}]}, False),
        ({"matchExpressions": [{"key": "tier", "operator": "DoesNotExist"}]}, True),
    ],
)
def test_local_queue_is_closed_if_selector_rejects_its_namespace(selector, is_open):
    queue = {"metadata": {"name": "training", "namespace": "llm"}, "spec": {"clusterQueue": "research"}}
    cluster_queues = {"research": build_object("research", namespaceSelector=selector)}
    assert (not get_selector_message(queue, cluster_queues, {"llm": {"team": "red"}}.get)) == is_open
