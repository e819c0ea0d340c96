"""Assertions on a whole configuration, read from the cluster into which it was loaded."""

from dataclasses import replace
from functools import cache

from hamcrest import assert_that
from hamcrest.core.matcher import Matcher

from rackproof.kube.objects import get_condition, get_labels, get_name
from rackproof.kube.resources import NAMESPACE, NODE, Object, Resource
from rackproof.scenario.device_state import build_accounting, read_device_state, uses_devices
from rackproof.scenario.judge import judge_of
from rackproof.scenario.story import Story
from rackproof.scenario.verdicts import assert_becomes
from rackproof.scenario.work import Work
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.cycle_probe import CycleProbe
from rackproof.schedulers.kueue.queue_order import get_local_queue_key
from rackproof.schedulers.kueue.queues import KueueQueue
from rackproof.schedulers.kueue.workloads import list_workloads
from rackproof.twin import configuration_matchers as configuration
from rackproof.twin.audit_matchers import CapacityView
from rackproof.twin.capacity import ClusterObjects, build_capacity_view, find_root_cohort
from rackproof.twin.configuration_matchers import QueueView
from rackproof.twin.namespace_selectors import get_selector_message


def are_all_queues_active(story: Story) -> bool:
    return not any(queue.inactive_message for queue in _build_queue_views(story))


def assert_all_queues_active(story: Story) -> None:
    """Wait until the cluster is stable, then assert: a queue's Active condition lags the objects it references."""
    story.need("kueue")
    story.stage.start_watch(kueue.CLUSTER_QUEUE, kueue.LOCAL_QUEUE)
    judge_of(story).wait_until_stable()
    queues = [*_build_queue_views(story), *_list_queues_in_cohort_cycles(story), *_list_unselected_queues(story)]
    assert_that(queues, configuration.are_all_active())


def assert_capacity(story: Story, matcher: Matcher[CapacityView]) -> None:
    story.need("kueue")
    resources = (NODE, kueue.TOPOLOGY, kueue.FLAVOR, kueue.CLUSTER_QUEUE, kueue.COHORT)
    nodes, topologies, flavors, queues, cohorts = (_list_objects(story, resource) for resource in resources)
    tolerations = story.stage.node_provider.build_pod_spec().get("tolerations", ())
    gpu_resources: set[str] = set()
    if uses_devices(story):
        accounting = build_accounting(story, read_device_state(story))
        nodes, gpu_resources = list(map(accounting.add_capacity, nodes)), accounting.gpu_resources
    objects = ClusterObjects(nodes, topologies, flavors, queues, cohorts, tolerations)
    settings = story.plan.requirements.settings.get("kueue", {}).get("resources", {})
    view = build_capacity_view(objects, story.profile.gpu, settings, story.names.get_display_name)
    assert_that(replace(view, gpu_device_resources=gpu_resources), matcher)


def assert_counts_against(work: Work, queue: KueueQueue) -> None:
    story = work.story

    def list_other_queues() -> set[str]:
        other_queues = set()
        for workload in filter(kueue.has_quota_reservation, list_workloads(work)):
            cluster_queue = workload["status"]["admission"]["clusterQueue"]
            if cluster_queue != queue.cluster_queue:
                other_queues.add(story.names.get_display_name(cluster_queue))
            elif not queue.contains(workload):
                queue.require_unambiguous_name()
                other_queues.add("/".join(get_local_queue_key(workload)))
        return other_queues

    assert_becomes(work, configuration.counts_against(queue.name, list_other_queues))


def assert_outside_quota(work: Work) -> None:
    """Assert that `work` runs without a Workload, also once the cluster is stable: Kueue may create one late."""
    story = work.story
    assert_becomes(work, configuration.runs_outside_quota(lambda: False))
    if "kueue" in story.stage.connection.versions:
        judge_of(story).wait_until_stable()
        assert_becomes(work, configuration.runs_outside_quota(lambda: bool(list_workloads(work))))


def _list_objects(story: Story, resource: Resource) -> list[Object]:
    stage = story.stage
    api_objects = stage.api.items(resource, **({} if stage.owns_cluster else {"labelSelector": stage.selector}))
    return [api_object for api_object in api_objects if get_name(api_object) != story.get_singleton(CycleProbe).name]


def _list_queues_in_cohort_cycles(story: Story) -> list[QueueView]:
    """List the ClusterQueues in a cohort cycle. Only loaded Cohorts can form one.

    Kueue never schedules these queues, and their Active condition omits the cause.
    """
    cohorts = _list_objects(story, kueue.COHORT) if story.stage.owns_cluster else []
    return [
        QueueView(
            _get_queue_display_name(story, queue),
            f'(no cause, but the ancestors of the cohort "{cohort}" form a cycle)',
        )
        for queue in story.stage.journal.list_objects(kueue.CLUSTER_QUEUE)
        if (cohort := queue["spec"].get("cohortName")) and find_root_cohort(cohort, cohorts) is None
    ]


def _list_unselected_queues(story: Story) -> list[QueueView]:
    """List the queues that admit nothing because of a `namespaceSelector`. Kueue reports them as active."""
    stage = story.stage
    cluster_queues = {get_name(queue): queue for queue in stage.journal.list_objects(kueue.CLUSTER_QUEUE)}

    @cache
    def get_namespace_labels(namespace: str) -> dict[str, str]:
        return get_labels(stage.api.get(NAMESPACE, namespace))

    return [
        QueueView(_get_queue_display_name(story, queue), "", story.names.replace_object_names(message))
        for queue in _list_queues(story)
        if (message := get_selector_message(queue, cluster_queues, get_namespace_labels))
    ]


def _build_queue_views(story: Story) -> list[QueueView]:
    return [
        QueueView(_get_queue_display_name(story, queue), story.names.replace_object_names(_get_inactive_reason(queue)))
        for queue in _list_queues(story)
    ]


def _list_queues(story: Story) -> list[Object]:
    return [
        queue
        for resource in (kueue.CLUSTER_QUEUE, kueue.LOCAL_QUEUE)
        for queue in story.stage.journal.list_objects(resource)
        if get_name(queue) != story.get_singleton(CycleProbe).name
    ]


def _get_queue_display_name(story: Story, queue: Object) -> str:
    name, namespace = story.names.get_display_name(get_name(queue)), queue["metadata"].get("namespace")
    return name if namespace in (None, story.stage.namespace) else f"{namespace}/{name}"


def _get_inactive_reason(queue: Object) -> str:
    active_condition = get_condition(queue, "Active")
    if not active_condition or active_condition.get("observedGeneration") != queue["metadata"]["generation"]:
        return configuration.NO_STATUS_MESSAGE
    return (
        "" if active_condition["status"] == "True" else str(active_condition["message"] or active_condition["reason"])
    )
