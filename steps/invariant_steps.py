"""What must always hold."""

from rackproof.phrases import then
from rackproof.phrases.phrase import requires
from rackproof.scenario.nodes import get_lowest_level
from rackproof.scenario.scheduler import Capability, get_default_scheduler
from rackproof.scenario.story import Story
from rackproof.schedulers.gang import invariants as gang
from rackproof.schedulers.kueue import invariant_matchers as invariants
from rackproof.schedulers.kueue.invariants import assert_invariant


@then("no node is overcommitted")
@requires()
def assert_no_node_overcommitted(story: Story) -> None:
    """Pods and topology assignments fit in allocatable resources. Every invariant is evaluated once stable, covers a
    snapshot's work, and does not assert that anything runs.
    """
    if get_default_scheduler(story).binds_pods:
        gang.assert_invariant(story, gang.list_overcommitted_nodes)
    else:
        assert_invariant(story, invariants.no_node_is_overcommitted())


@then("no queue is over its quota")
@requires(Capability.QUOTA)
def assert_no_queue_over_quota(story: Story) -> None:
    """Permitted borrowing is allowed."""
    if get_default_scheduler(story).binds_pods:
        gang.assert_invariant(story, gang.list_exceeded_quotas)
    else:
        assert_invariant(story, invariants.no_queue_is_over_its_quota())


@then("all admitted work runs whole")
@requires()
def assert_admitted_work_runs(story: Story) -> None:
    if get_default_scheduler(story).binds_pods:
        gang.assert_invariant(story, gang.list_partial_gangs)
    else:
        assert_invariant(story, invariants.admitted_work_runs_all_pods(), is_eventual=True)


@then("all running work keeps to its required domains")
@requires()
def assert_required_domains(story: Story) -> None:
    """Also applies to its slices."""
    if get_default_scheduler(story).binds_pods:
        gang.assert_invariant(story, gang.list_domain_violations)
    else:
        assert_invariant(story, invariants.required_topology_is_satisfied())


@then("all running work has its ranks in order")
@requires(Capability.RANK_ORDER)
def assert_all_ranks_ordered(story: Story) -> None:
    """They `follow the topology`. A node replacement can legitimately break that order."""
    assert_invariant(story, invariants.ranks_follow_the_topology(get_lowest_level(story)))


@then("no work waits that plainly fits")
@requires()
def assert_no_schedulable_work_pending(story: Story) -> None:
    """Single-role work plainly fits if one flavor has the quota, without borrowing or eviction, and suitable free nodes
    in the required topology. Unsupported if that depends on an affinity, LimitRange, RuntimeClass, resource claim or
    resource transformation.
    """
    if get_default_scheduler(story).binds_pods:
        gang.assert_invariant(story, gang.list_schedulable_jobs)
    else:
        assert_invariant(story, invariants.no_admissible_work_is_pending())
