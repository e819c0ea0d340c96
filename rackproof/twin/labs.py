"""Start labs for a user's configuration outside behave, and use several at once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.pool import ThreadPool
from pathlib import Path

from rackproof.errors import InfrastructureError
from rackproof.files.contents import PathContents
from rackproof.files.documents import Document
from rackproof.scenario.lifecycle import open_scenario
from rackproof.scenario.story import PlanningInterrupt, Story
from rackproof.schedulers.registry import create_story
from rackproof.targets.base import Target
from rackproof.targets.host_load import count_affordable_labs
from rackproof.twin.manifests import register_work
from rackproof.twin.snapshots import load_contents


def plan_contents(target: Target, contents: PathContents) -> Story:
    """Return the result of the planning pass for loading `contents`."""
    plan = create_story(target.resolve_profile(), Path.cwd())
    with suppress(PlanningInterrupt):
        load_contents(plan, contents)
    return plan


def plan_jobs(plan: Story, jobs: Iterable[Sequence[Document]]) -> None:
    """Add the requirements of `jobs` to `plan`."""
    for job in jobs:
        plan.cast.remove("work", register_work(plan, list(job)).name)


@contextmanager
def open_lab(target: Target, plan: Story) -> Iterator[Story]:
    """Yield the live context of `plan`. No scenario makes a claim here, so a failed assertion is a broken lab."""
    with open_scenario(target, plan) as story:
        try:
            yield story
        except AssertionError as error:
            raise InfrastructureError(str(error)) from None


def run_lab_tasks[T](tasks: Sequence[Callable[[], T]]) -> list[T]:
    """Run `tasks`, each of which uses one lab at a time. Once all have ended, raise the first one's error, if any."""
    # Unlike those of an executor, these threads do not delay the exit after an interrupt.
    with ThreadPool(min(len(tasks), max(1, count_affordable_labs()))) as pool:
        results = [pool.apply_async(task) for task in tasks]
        for result in results:
            result.wait()
        return [result.get() for result in results]
