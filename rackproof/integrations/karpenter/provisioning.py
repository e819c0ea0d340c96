"""Assertions about the nodes that Karpenter provisions for pending pods."""

from hamcrest import assert_that

from rackproof.errors import Mistake
from rackproof.integrations.karpenter import api
from rackproof.integrations.karpenter.pools import NodePool
from rackproof.integrations.karpenter.provisioning_matchers import (
    ProvisioningView,
    is_blocked_by_pool_limit,
    runs_on_instances_labeled,
    runs_on_instances_sized,
)
from rackproof.kube.objects import parse_resource_quantity
from rackproof.kube.resources import EVENT
from rackproof.matchers.views import PodState
from rackproof.scenario import value_parsers
from rackproof.scenario.judge import judge_of
from rackproof.scenario.observation import build_work_view
from rackproof.scenario.verdicts import assert_becomes
from rackproof.scenario.work import Work

LABEL_BY_ATTRIBUTE_VALUE = {value: label for label, values in api.INSTANCE_ATTRIBUTES.values() for value in values}


def assert_instance_attribute(work: Work, attribute_value: str) -> None:
    assert_becomes(work, runs_on_instances_labeled(LABEL_BY_ATTRIBUTE_VALUE[attribute_value], attribute_value))


def assert_instance_size(work: Work, size: value_parsers.ResourceList) -> None:
    if size.keys() != api.INSTANCE_SIZE_LABELS.keys():
        raise Mistake("Give the size of a machine in CPUs and memory, such as 4 CPUs and 8Gi of memory.")
    # Use the format of the provider's label values.
    cpus, memory = (
        f"{float(parse_resource_quantity(size['cpu'])):.12g}",
        f"{float(parse_resource_quantity(size['memory'])) / 2**30:.12g}Gi",
    )
    assert_becomes(
        work,
        runs_on_instances_sized((api.INSTANCE_SIZE_LABELS["cpu"], cpus), (api.INSTANCE_SIZE_LABELS["memory"], memory)),
    )


def assert_blocked_by_limit(work: Work, pool: NodePool) -> None:
    """Assert that the limit of `pool` blocks provisioning for `work`.

    Karpenter emits the Event once per pod, so one from before the last scenario event counts only after the wait times
    out.
    """
    if not pool.limit:
        raise Mistake(f'The node pool "{pool.name}" has no limit.')
    stage, synchronizer = work.story.stage, judge_of(work.story)
    stage.start_watch(EVENT)
    stage.journal.try_wait_until(
        lambda: build_work_view(work).runs or list_scheduling_failures(work, since=synchronizer.events[-1].timestamp)
    )
    assert_that(
        ProvisioningView(build_work_view(work), list_scheduling_failures(work)),
        is_blocked_by_pool_limit(pool.name, pool.object_name),
    )


def list_scheduling_failures(work: Work, since: float = 0) -> list[str]:
    """Return Karpenter's FailedScheduling messages for the pods of `work` that are still unschedulable."""
    pending_uids = {pod.uid for pod in build_work_view(work).pods if pod.state is PodState.UNSCHEDULABLE}
    events = (change.object for change in work.story.stage.journal.list_changes(EVENT) if change.observed_at >= since)
    return [
        event["message"]
        for event in events
        if event["involvedObject"].get("uid") in pending_uids
        and (event.get("source", {}).get("component"), event["reason"]) == ("karpenter", "FailedScheduling")
    ]
