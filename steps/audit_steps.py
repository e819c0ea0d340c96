"""Audits of queues and quota."""

from rackproof.phrases import then
from rackproof.scenario.story import Story
from rackproof.scenario.work import Work
from rackproof.schedulers.kueue.queues import KueueQueue
from rackproof.twin import audits
from rackproof.twin.audit_matchers import has_flavor_for_every_gpu_node, has_quotas_within_capacity


@then("every queue is open")
def assert_queues_active(story: Story) -> None:
    """Detects a misspelled flavor name, which Kueue accepts."""
    audits.assert_all_queues_active(story)


@then("every node with GPUs belongs to a flavor")
def assert_gpu_nodes_have_flavors(story: Story) -> None:
    """See [Audits](sharing.md#audits)."""
    audits.assert_capacity(story, has_flavor_for_every_gpu_node())


@then("no quota promises more than its nodes hold")
def assert_quotas_fit_capacity(story: Story) -> None:
    """See [Audits](sharing.md#audits)."""
    audits.assert_capacity(story, has_quotas_within_capacity())


@then("{work} counts against the quota of {queue}")
def assert_work_counts_against_queue(story: Story, work: Work, queue: KueueQueue) -> None:
    """Its LocalQueue, or the ClusterQueue that admitted it."""
    audits.assert_counts_against(work, queue)


@then("{work} runs outside any quota")
def assert_work_runs_outside_quota(story: Story, work: Work) -> None:
    """It runs without a Workload."""
    audits.assert_outside_quota(work)
