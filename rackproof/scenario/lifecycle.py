"""Start, verify and close a scenario. The runner, `diff` and the tests all use these."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

from rackproof.kube.devices import DRA_RESOURCES
from rackproof.kube.objects import has_terminated
from rackproof.kube.resources import NAMESPACE, NODE, POD, Resource
from rackproof.scenario.scheduler import Scheduler
from rackproof.scenario.stage import Stage
from rackproof.scenario.story import Story
from rackproof.scenario.timers import list_timers
from rackproof.targets.base import Cluster, Target
from rackproof.targets.cluster_cache import CLUSTER_CACHE

type ResourceReleaser = Callable[[Stage, Sequence[Resource]], None]
"""Makes a controller other than a scheduler release the created resources, before the nodes are deleted."""


@contextmanager
def start_scenario(planned_story: Story, cluster: Cluster, run_id: str) -> Iterator[Story]:
    """Yield the context that executes `planned_story` on `cluster`."""
    requirements, timeout_seconds = planned_story.requirements, planned_story.profile.patience
    with cluster.open_connection(requirements.exclusive) as connection:
        connection.set_requirements(requirements)
        stage = Stage(connection, run_id, planned_story.id, timeout_seconds, requirements.dedicated_cluster)
        with closing(stage.journal):
            yield planned_story.create_live_context(stage)


def verify_scenario(story: Story) -> None:
    """Check the postconditions of a scenario whose steps have all passed, and that no component has crashed."""
    for postcondition in story.postconditions:
        postcondition()
    story.stage.connection.check_health()


def close_scenario(story: Story, releasers: Sequence[ResourceReleaser] = (), may_skip_cleanup: bool = False) -> None:
    """Run the finalizers and delete the scenario's objects. One step that raises does not prevent the others.

    With `may_skip_cleanup`, the objects stay unless they would keep a controller busy.
    """
    with ExitStack() as stack:
        # A dedicated cluster is deleted or reset after the scenario.
        if not story.stage.owns_cluster and not (may_skip_cleanup and _is_idle(story)):
            stack.callback(delete_scenario_objects, story, story.stage.created_resources, releasers)
        for finalizer in story.finalizers:
            stack.callback(finalizer)


@contextmanager
def open_scenario(target: Target, planned_story: Story) -> Iterator[Story]:
    """Start a cluster for `planned_story` alone, outside behave. Yield the live context, and close both at exit."""
    target.check_and_install(planned_story.requirements)
    target.validate_settings(planned_story.requirements)
    with (
        CLUSTER_CACHE.use_cluster(target, planned_story.requirements) as cluster,
        start_scenario(planned_story, cluster, secrets.token_hex(4)) as story,
    ):
        try:
            yield story
        finally:
            close_scenario(story)


def delete_scenario_objects(
    story: Story, created_resources: Sequence[Resource], releasers: Sequence[ResourceReleaser]
) -> None:
    """Delete the scenario's objects by their labels. `created_resources` lists their kinds in creation order."""
    stage, api = story.stage, story.stage.api
    if stage.connection.cleanup_callback:
        stage.connection.cleanup_callback(created_resources)
        return
    # No assertion follows, and deletion events would load both the client and the API server.
    stage.journal.stop_watch(POD, NODE, *DRA_RESOURCES)
    resources = list(reversed(created_resources))
    schedulers: list[Scheduler] = list(map(story.get_singleton, story.scheduler_types))
    late_resources = {POD, *(resource for scheduler in schedulers for resource in scheduler.late_resources)}
    if NAMESPACE in resources:
        for resource in resources:
            if resource.namespaced and resource not in late_resources:
                api.delete(resource, None, stage.namespace, labelSelector=stage.selector)
        api.delete(POD, None, stage.namespace, gracePeriodSeconds="0")
    for scheduler in schedulers:
        scheduler.release_resources(resources)
    for release_resources in releasers:
        release_resources(stage, resources)
    # Delete nodes last, since a scheduler may try to replace a node that is still assigned to work.
    for resource in sorted(resources, key=lambda kind: kind == NODE):
        if resource != NAMESPACE and not resource.namespaced:
            api.delete(resource, None, labelSelector=stage.selector)
    if NAMESPACE in resources:
        api.delete(NAMESPACE, stage.namespace)


def _is_idle(story: Story) -> bool:
    """Return whether no pod is being retried by a scheduler, and no timer will evict work."""
    pods = story.stage.journal.list_objects(POD)
    return all("nodeName" in pod["spec"] or has_terminated(pod) for pod in pods) and not list_timers(story)
