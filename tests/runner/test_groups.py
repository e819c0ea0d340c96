"""Test which cluster runs a scenario, and which scenarios may leave their objects in it."""

from types import SimpleNamespace

import pytest

from rackproof.requirements import NodeSpec, Requirements
from rackproof.runner.groups import MAX_ABANDONED_OBJECTS, MIN_PLANS_FOR_NEW_LAB, group_plans
from rackproof.runner.planning import Plan


def build_plans(count, **requirements):
    requirements = {"components": {"kueue"}} | requirements
    return [Plan(None, SimpleNamespace(requirements=Requirements(**requirements)), []) for _ in range(count)]


def add_slot(group, is_private=True, may_abandon_objects=True):
    return group.add_slot(SimpleNamespace(is_private=is_private, ready=True), may_abandon_objects)


def run_shared_plans(slot):
    while slot.accepts_shared_plans and slot.group.shared_plans:
        slot.assign_plan(slot.next_plan)
    slot.running_plans.clear()


@pytest.mark.parametrize(
    ("slot_options", "requirements", "expected"),
    [
        ({}, {}, True),
        ({"is_private": False}, {}, False),
        ({"may_abandon_objects": False}, {}, False),
        ({}, {"legacy_apis": True}, False),
        ({}, {"components": {"kueue", "karpenter"}}, False),
        ({}, {"exclusive": True}, False),
    ],
)
def test_cleanup_is_skipped_only_by_plain_scenario_in_private_lab(slot_options, requirements, expected):
    [group] = group_plans(plans := build_plans(20, **requirements))
    assert add_slot(group, **slot_options).may_skip_cleanup(plans[0]) is expected


def test_exclusive_scenario_never_runs_on_lab_with_abandoned_objects():
    [group] = group_plans([*build_plans(20), *(exclusive_plans := build_plans(1, exclusive=True))])
    run_shared_plans(first_slot := add_slot(group))
    assert first_slot.abandoned_count
    assert first_slot.next_plan is None
    assert group.needs_cluster()
    assert add_slot(group).next_plan is exclusive_plans[0]


def test_few_scenarios_clean_up_so_that_exclusive_one_needs_no_second_lab():
    [group] = group_plans([*(exclusive_plans := build_plans(1, exclusive=True)), *build_plans(3)])
    slot = add_slot(group)
    assert not group.needs_cluster()
    slot.assign_plan(slot.next_plan)
    assert not slot.can_start(exclusive_plans[0])
    run_shared_plans(slot)
    assert (slot.abandoned_count, slot.next_plan) == (0, exclusive_plans[0])


@pytest.mark.parametrize("is_private", [True, False])
def test_many_exclusive_scenarios_get_further_labs_only_if_private(is_private):
    [group] = group_plans(build_plans(10, exclusive=True))
    add_slot(group, is_private)
    assert group.needs_cluster() is is_private


@pytest.mark.parametrize(("plan_count", "is_replaced"), [(MIN_PLANS_FOR_NEW_LAB + 1, True), (5, False)])
def test_full_lab_is_replaced_if_many_scenarios_remain(plan_count, is_replaced):
    [group] = group_plans(build_plans(plan_count, nodes=[NodeSpec("node")] * MAX_ABANDONED_OBJECTS))
    slot = add_slot(group)
    slot.assign_plan(slot.next_plan)
    assert (group.needs_cluster(), slot.next_plan is None) == (is_replaced, is_replaced)
