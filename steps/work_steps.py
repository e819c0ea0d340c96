"""Work."""

from rackproof.phrases import given, when
from rackproof.phrases.phrase import requires
from rackproof.scenario import work_events
from rackproof.scenario.scaling import scale_work
from rackproof.scenario.scheduler import Capability, Queue
from rackproof.scenario.story import Story
from rackproof.scenario.submission import register_job, register_work_from_table, submit_and_wait, submit_to_cluster
from rackproof.scenario.tables import Table
from rackproof.scenario.value_parsers import Placement, ResourceList
from rackproof.scenario.work import Work
from rackproof.schedulers.registry import KINDS


@when("the job {name} is submitted to {queue} with {count} pod(s) of {amount} each[, {placement}]")
@requires(Capability.GANG)
def submit_job(
    story: Story, name: str, queue: Queue, count: int, amount: ResourceList, placement: Placement | None
) -> None:
    """An Indexed Job. It runs until the scenario ends it."""
    submit_to_cluster(register_job(story, name, queue, count, amount, placement))


@given("the job {name} is running in {queue} with {count} pod(s) of {amount} each[, {placement}]")
@requires(Capability.GANG)
def start_job(
    story: Story, name: str, queue: Queue, count: int, amount: ResourceList, placement: Placement | None
) -> None:
    """It runs before the next step."""
    submit_and_wait(register_job(story, name, queue, count, amount, placement))


@when("{jobs:count} job(s) {name} {verb} submitted to {queue} with {count} pod(s) of {amount} each[, {placement}]")
@requires(Capability.GANG)
def submit_numbered_jobs(
    story: Story,
    jobs: int,
    name: str,
    verb: str,
    queue: Queue,
    count: int,
    amount: ResourceList,
    placement: Placement | None,
) -> None:
    """In order, with the names `name-1`, `name-2`…"""
    # The planning pass ends at the first submission, so register all of them before it.
    works = [register_job(story, f"{name}-{index + 1}", queue, count, amount, placement) for index in range(jobs)]
    for work in works:
        submit_to_cluster(work)


@when("the {kind} {name} is submitted to {queue} with:")
@requires(Capability.GANG)
def submit_work_with_settings(story: Story, kind: str, name: str, queue: Queue, table: Table) -> None:
    """Columns `setting`, `value`. See [Settings](kinds.md#settings)."""
    submit_to_cluster(register_work_from_table(story, KINDS[kind], name, queue, table))


@given("the {kind} {name} is running in {queue} with:")
@requires(Capability.GANG)
def start_work_with_settings(story: Story, kind: str, name: str, queue: Queue, table: Table) -> None:
    """Columns `setting`, `value`. It runs before the next step."""
    submit_and_wait(register_work_from_table(story, KINDS[kind], name, queue, table))


@when("{work} is scaled to {count} pod(s)")
def scale_work_pods(story: Story, work: Work, count: int) -> None:
    """See [Size](kinds.md#size)."""
    scale_work(work, count)


@when("{work} finishes")
@requires()
def finish_work(story: Story, work: Work) -> None:
    """Every pod succeeds."""
    work_events.finish_work(work)


@when("{work} is deleted")
@requires()
def delete_work(story: Story, work: Work) -> None:
    """Its pods are deleted too."""
    work_events.delete_work(work)


@when("the pod of rank {rank:number} of {work} is deleted")
@requires()
def delete_rank_pod(story: Story, rank: int, work: Work) -> None:
    work_events.delete_pod(work, rank)


@when("the pods of {work} are released")
def release_work_pods(story: Story, work: Work) -> None:
    """Clears the setting `pods are held`, for replacement pods too."""
    work_events.release_held_pods(work)
