"""Outcomes."""

from functools import partial

from rackproof.kube.resources import POD
from rackproof.matchers import admission, placement, scheduling
from rackproof.phrases import then
from rackproof.phrases.fields import add_field, create_quoted_field, create_quoted_list_field
from rackproof.phrases.phrase import requires
from rackproof.scenario import node_assertions
from rackproof.scenario.direct_pods import assert_pod_pending
from rackproof.scenario.expectations import parse_rank_map
from rackproof.scenario.node_events import list_domain_nodes
from rackproof.scenario.nodes import Node, get_lowest_level
from rackproof.scenario.pod_history import assert_only_rank_restarted
from rackproof.scenario.scheduler import Capability, Queue, get_work_scheduler
from rackproof.scenario.story import Story
from rackproof.scenario.submission import assert_rejected
from rackproof.scenario.tables import Table
from rackproof.scenario.tie_break import get_node_sort_keys, reorder_rank_map
from rackproof.scenario.value_parsers import parse_label_key
from rackproof.scenario.verdicts import (
    assert_becomes,
    assert_evicted,
    assert_job_count,
    assert_never,
    assert_refused,
    assert_running_pod_count,
    assert_stable_state,
    assert_waiting,
)
from rackproof.scenario.work import Work
from rackproof.schedulers.kueue.expectations import validate_flavor_name
from rackproof.schedulers.kueue.terminations import assert_terminated_by_kueue
from rackproof.twin.evictions import RecoveryTracker, assert_none_evicted

add_field("domain_names", create_quoted_list_field("name", lambda _, name: name))
add_field("label_key", create_quoted_field("label", lambda _, text: parse_label_key(text)))


@then("{work} runs")
@requires()
def assert_work_runs(story: Story, work: Work) -> None:
    """All requested pods are running on ready nodes, and none is terminating. Every "runs" phrase asserts this."""
    assert_becomes(work, placement.runs())


@then("{work} runs in one {level}")
@requires()
def assert_work_runs_in_one_domain(story: Story, work: Work, level: str) -> None:
    assert_becomes(work, placement.runs_across(1, level))


@then("{work} runs in the {level} {name}")
@requires()
def assert_work_runs_in_domain(story: Story, work: Work, level: str, name: str) -> None:
    node_names = {node.name for node in list_domain_nodes(story, level, name)}
    assert_becomes(work, placement.runs_within(f'the {level} "{name}"', node_names))


@then("{work} runs with {count} of its pods")
def assert_work_running_pod_count(story: Story, work: Work, count: int) -> None:
    """Exactly that many are admitted and running, once stable. For [partial admission](kinds.md#size)."""
    assert_running_pod_count(work, count)


@then("{work} runs across {count} {level}")
@requires()
def assert_work_domain_count(story: Story, work: Work, count: int, level: str) -> None:
    """Exactly that many."""
    assert_becomes(work, placement.runs_across(count, level))


@then("{work} runs across at most {count} {level}")
@requires()
def assert_work_max_domain_count(story: Story, work: Work, count: int, level: str) -> None:
    assert_becomes(work, placement.runs_across(count, level, is_maximum=True))


@then("no two pods of {work} share a {level}")
@requires()
def assert_work_one_pod_per_domain(story: Story, work: Work, level: str) -> None:
    """It runs in full."""
    assert_becomes(work, placement.has_one_pod_per_domain(level))


@then("{work} and {other:work} share one {level}")
@requires()
def assert_works_colocated(story: Story, work: Work, other: Work, level: str) -> None:
    """Both run in full, and only there."""
    node_assertions.assert_relative_placement(work, other, level, is_colocated=True)


@then("{work} and {other:work} share no {level}")
@requires()
def assert_works_separated(story: Story, work: Work, other: Work, level: str) -> None:
    """Both run in full."""
    node_assertions.assert_relative_placement(work, other, level, is_colocated=False)


@then("{work} runs on the node(s) {nodes}")
@requires()
def assert_work_runs_on_nodes(story: Story, work: Work, nodes: list[Node]) -> None:
    """On each of them, and on no other."""
    assert_becomes(work, placement.runs_on([node.name for node in nodes]))


@then("{work} runs with these ranks:")
@requires(Capability.RANK_ORDER, Capability.NAME_TIE_BREAK)
def assert_rank_assignments(story: Story, work: Work, table: Table) -> None:
    """Columns `rank`, `node`, with a row for every rank."""
    work.require_known_ranks()
    assert_becomes(work, placement.runs_with_ranks(reorder_rank_map(story, parse_rank_map(story, table))))


@then("the ranks of {work} follow the topology")
@requires(Capability.RANK_ORDER)
def assert_ranks_follow_topology(story: Story, work: Work) -> None:
    """Each domain's ranks are contiguous, at every level."""
    work.require_known_ranks()
    assert_becomes(work, placement.ranks_follow_the_topology(get_lowest_level(story)))


@then("the ranks of {work} take the nodes of each {level} in order")
@requires(Capability.RANK_ORDER)
def assert_ranks_in_node_order(story: Story, work: Work, level: str) -> None:
    """The domains themselves may come in any order."""
    work.require_known_ranks()
    assert_becomes(work, placement.ranks_follow_node_order(level, partial(get_node_sort_keys, work)))


@then("every {count} ranks of {work} share one {level}")
@requires()
def assert_slices_share_domain(story: Story, count: int, work: Work, level: str) -> None:
    """In slices counted from rank 0."""
    work.require_known_ranks()
    assert_becomes(work, placement.slices_share_domain(count, level))


@then("{work} runs only on nodes labeled {labels}")
@requires()
def assert_work_runs_on_labeled_nodes(story: Story, work: Work, labels: dict[str, str]) -> None:
    assert_becomes(work, placement.runs_on_nodes_labeled(labels))


@then("{work} runs on nodes with the same {key:label_key}")
@requires()
def assert_work_runs_on_same_label(story: Story, work: Work, key: str) -> None:
    """All its nodes have that label, with one value."""
    assert_becomes(work, placement.runs_with_same_label(key))


@then("{work} avoids the {level} {names:domain_names}")
@requires()
def assert_work_avoids_domains(story: Story, work: Work, level: str, names: list[str]) -> None:
    """It runs in full, and in none of them."""
    node_assertions.assert_avoids_domains(work, level, names)


@then("{work} avoids nodes labeled {labels}")
@requires()
def assert_work_avoids_labeled_nodes(story: Story, work: Work, labels: dict[str, str]) -> None:
    """It runs in full, and on no node that has all those labels. Some node must have them."""
    node_assertions.assert_avoids_labels(work, labels)


@then("{number} node(s) {verb} idle")
@requires()
def assert_idle_node_count(story: Story, number: int, verb: str) -> None:
    """Exactly that many have no pod or assigned work, once stable. A cordoned node counts, and a lost one does not."""
    node_assertions.assert_idle_node_count(story, number)


@then("{number} job(s) {verb} running in {queue}")
@requires()
def assert_running_job_count(story: Story, number: int, verb: str, queue: Queue) -> None:
    """Exactly that many run in full and none in part, once stable. Unsupported with a manifest's or snapshot's work."""
    assert_job_count(story, queue, admission.has_job_count(number, is_running=True))


@then("{number} job(s) {verb} waiting in {queue}")
@requires()
def assert_waiting_job_count(story: Story, number: int, verb: str, queue: Queue) -> None:
    """As above, for jobs that have no running pod and have not ended. Fails if a job has only some pods started."""
    assert_job_count(story, queue, admission.has_job_count(number, is_running=False))


@then("{work} is admitted")
def assert_work_admitted(story: Story, work: Work) -> None:
    """Whether or not its pods can run."""
    assert_becomes(work, admission.is_admitted())


@then("{work} is rejected")
def assert_work_rejected(story: Story, work: Work) -> None:
    """The API server, a webhook or a policy denied its submission. Without this step, a rejection is an error."""
    assert_rejected(work)


@then("{work} is given the flavor {name}")
@requires(Capability.FLAVORS)
def assert_work_flavor(story: Story, work: Work, name: str) -> None:
    """Every role has it for at least one resource."""
    assert_becomes(work, admission.has_flavor(validate_flavor_name(story, name)))


@then("{work} waits")
@requires()
def assert_work_waits(story: Story, work: Work) -> None:
    """No pod has a node, for any [reason](writing.md#reasons-for-waiting) that its scheduler has given."""
    if not work.queue and work.resource == POD:
        assert_pod_pending(work, None)
    else:
        assert_waiting(work)


@then("{work} waits because {reason}")
@requires()
def assert_work_pending_reason(story: Story, work: Work, reason: str) -> None:
    """The scheduler has reported that [reason](writing.md#reasons-for-waiting), and admitted no pod."""
    get_work_scheduler(work).require_pending_reason(reason)
    assert_refused(work, admission.is_pending_because(reason))


@then("{work} has finished")
@requires()
def assert_work_finished(story: Story, work: Work) -> None:
    """Successfully."""
    assert_becomes(work, admission.has_finished())


@then("{work} is evicted")
@requires()
def assert_work_is_evicted(story: Story, work: Work) -> None:
    """Since the last When and its Ands began. See [Evictions](writing.md#evictions)."""
    assert_evicted(work)


@then("{work} is preempted")
@requires()
def assert_work_is_preempted(story: Story, work: Work) -> None:
    """It is evicted, to make room for other work."""
    assert_evicted(work, admission.is_preempted)


@then("{work} was never evicted")
@requires()
def assert_work_never_evicted(story: Story, work: Work) -> None:
    """See [Evictions](writing.md#evictions)."""
    assert_never(work, admission.was_never_evicted())


@then("no running work is evicted")
def assert_running_work_not_evicted(story: Story) -> None:
    """Covers a snapshot's work. Ignores evictions that earlier steps assert."""
    assert_none_evicted(story)


@then("all evicted work runs again")
def assert_all_evicted_work_runs(story: Story) -> None:
    """All work that was evicted or lost a pod runs in full, and there is some. If repeated after another When, it
    requires another loss.
    """
    story.get_singleton(RecoveryTracker).assert_recovered()


@then("the pods of {work} find no node")
def assert_pods_unschedulable(story: Story, work: Work) -> None:
    """It is admitted, and all its pods are unschedulable."""
    assert_stable_state(work, scheduling.is_unschedulable())


@then("Kueue ends the pod of rank {rank:number} of {work}")
@requires(Capability.NODE_REPLACEMENT)
def assert_kueue_terminates_rank_pod(story: Story, rank: int, work: Work) -> None:
    """Kueue has terminated it after the last When began, since it can never start on its assigned node."""
    work.require_known_ranks()
    assert_terminated_by_kueue(work, rank)


@then("only rank {rank:number} of {work} has restarted")
@requires()
def assert_single_rank_restarted(story: Story, rank: int, work: Work) -> None:
    """It runs, and only that rank has a new pod."""
    work.require_known_ranks()
    assert_becomes(work, placement.runs())
    assert_only_rank_restarted(work, rank)
