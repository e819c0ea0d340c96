"""Operations that modify queues."""

from copy import deepcopy

from rackproof.errors import Mistake
from rackproof.kube.objects import get_condition, get_uid, parse_resource_quantity
from rackproof.kube.resources import Object, Resource
from rackproof.requirements import deep_merge
from rackproof.scenario.judge import judge_of
from rackproof.scenario.story import Story
from rackproof.scenario.value_parsers import ResourceList
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.queues import (
    KueueQueue,
    get_cluster_queue_name,
    get_cluster_queue_spec,
    has_sibling_queues,
    list_flavors_covering,
    list_local_queues,
)
from rackproof.schedulers.kueue.quotas import get_quota_entries
from rackproof.schedulers.kueue.submission_order import has_preemption_policy

FAIR_SHARING_SETTINGS = {
    "fairSharing": {"preemptionStrategies": ["LessThanOrEqualToFinalShare", "LessThanInitialShare"]}
}


def patch_cluster_queue(story: Story, queue: KueueQueue, spec: Object) -> None:
    """Merge `spec` into the ClusterQueue of `queue`, and wait until Kueue has observed the change."""
    if not queue.exists:
        raise Mistake(f'There is no queue "{queue.name}" to change.')
    story.declarations.has_preemption_policy |= has_preemption_policy(spec)
    if queue.declared_spec:
        queue.declared_spec = deep_merge(queue.declared_spec, spec)
    _patch_spec(story, queue, kueue.CLUSTER_QUEUE, queue.cluster_queue, spec)


def _patch_spec(story: Story, queue: KueueQueue, resource: Resource, name: str, spec: Object) -> None:
    """Patch the ClusterQueue or the LocalQueue of `queue`, and wait until Kueue has observed the new generation."""
    judge_of(story).event()
    stage = story.stage
    stage.start_watch(resource)
    patched = stage.api.patch(resource, name, {"spec": spec}, queue.namespace)

    def is_observed() -> bool:
        return any(
            (get_condition(current, "Active") or {}).get("observedGeneration", 0) >= patched["metadata"]["generation"]
            for current in stage.journal.list_objects(resource)
            if get_uid(current) == get_uid(patched)
        )

    stage.journal.wait_until(f'Kueue to observe the change to "{queue.name}"', is_observed)


def allow_preemption(story: Story, queue: KueueQueue) -> None:
    patch_cluster_queue(story, queue, {"preemption": {"withinClusterQueue": "LowerPriority"}})


def enable_strict_fifo(story: Story, queue: KueueQueue) -> None:
    patch_cluster_queue(story, queue, {"queueingStrategy": "StrictFIFO"})


def hold_queue(story: Story, queue: KueueQueue) -> None:
    _stop_queue(story, queue, "Hold")


def drain_queue(story: Story, queue: KueueQueue) -> None:
    _stop_queue(story, queue, "HoldAndDrain")


def resume_queue(story: Story, queue: KueueQueue) -> None:
    """Clear the stop policy. If the LocalQueue is not stopped itself, resume its ClusterQueue unless it is shared."""
    if has_sibling_queues(story, queue):
        queue.require_unambiguous_name()
    if queue.is_local and _is_stopped(
        story.stage.api.get(kueue.LOCAL_QUEUE, queue.object_name, queue.namespace)["spec"]
    ):
        _patch_spec(story, queue, kueue.LOCAL_QUEUE, queue.object_name, {"stopPolicy": "None"})
        if not queue.names_cluster_queue:
            return
    if queue.is_local and _is_stopped(get_cluster_queue_spec(story, queue)):
        _require_own_cluster_queue(story, queue)
    patch_cluster_queue(story, queue, {"stopPolicy": "None"})


def exclude_scenario_namespace(story: Story, queue: KueueQueue) -> None:
    _require_own_cluster_queue(story, queue)
    patch_cluster_queue(story, queue, {"namespaceSelector": {"matchLabels": {"rackproof.test/another-team": story.id}}})


def prefer_preemption_to_fallback(story: Story, queue: KueueQueue) -> None:
    patch_cluster_queue(story, queue, {"flavorFungibility": {"whenCanPreempt": "MayStopSearch"}})


def prefer_fallback_to_borrowing(story: Story, queue: KueueQueue) -> None:
    _require_cohort(story, queue)
    patch_cluster_queue(story, queue, {"flavorFungibility": {"whenCanBorrow": "TryNextFlavor"}})


def allow_preemption_while_borrowing(story: Story, queue: KueueQueue, max_priority: int | None) -> None:
    """Set borrowWithinCohort. Kueue requires a reclaimWithinCohort policy with it, so the weakest one is implied."""
    story.declarations.has_preemption_policy = True
    _require_cohort(story, queue)
    reclaim_policy = get_cluster_queue_spec(story, queue).get("preemption", {}).get("reclaimWithinCohort")
    policies = {
        "reclaimWithinCohort": "Any" if reclaim_policy == "Any" else "LowerPriority",
        "borrowWithinCohort": {"policy": "LowerPriority", "maxPriorityThreshold": max_priority},
    }
    patch_cluster_queue(story, queue, {"preemption": policies})


def allow_reclaiming(story: Story, queue: KueueQueue) -> None:
    story.declarations.has_preemption_policy = True
    _require_cohort(story, queue)
    patch_cluster_queue(story, queue, {"preemption": {"reclaimWithinCohort": "Any"}})


def enable_fair_sharing(story: Story) -> None:
    story.require_settings("kueue", FAIR_SHARING_SETTINGS)


def set_fair_sharing_weight(story: Story, queue: KueueQueue, weight: int) -> None:
    if "fairSharing" not in story.requirements.settings.get("kueue", {}):
        raise Mistake('A weight counts only in fair sharing. Say "idle quota is shared fairly" first.')
    _require_own_cluster_queue(story, queue)
    _require_cohort(story, queue)
    patch_cluster_queue(story, queue, {"fairSharing": {"weight": weight}})


def set_borrowing_limit(story: Story, queue: KueueQueue, quantities: ResourceList, flavor: str | None) -> None:
    _require_cohort(story, queue)
    _set_quantities(story, queue, "borrowingLimit", quantities, flavor)


def set_lending_limit(story: Story, queue: KueueQueue, quantities: ResourceList, flavor: str | None) -> None:
    _require_cohort(story, queue)
    _set_quantities(story, queue, "lendingLimit", quantities, flavor)


def set_nominal_quota(story: Story, queue: KueueQueue, quantities: ResourceList, flavor: str | None) -> None:
    _set_quantities(story, queue, "nominalQuota", quantities, flavor)


def delete_local_queues(story: Story, queue: KueueQueue) -> None:
    """Delete the LocalQueue `queue`, or all LocalQueues of a loaded ClusterQueue."""
    get_cluster_queue_spec(story, queue)
    if has_sibling_queues(story, queue):
        queue.require_unambiguous_name()
    judge_of(story).event()
    stage = story.stage
    for local_queue in [queue] if queue.is_local else list_local_queues(story, queue):
        stage.api.delete(kueue.LOCAL_QUEUE, local_queue.object_name, local_queue.namespace or stage.namespace)
    stage.journal.wait_for_sync(kueue.LOCAL_QUEUE)


def _set_quantities(story: Story, queue: KueueQueue, key: str, quantities: ResourceList, flavor: str | None) -> None:
    _require_own_cluster_queue(story, queue)
    spec = deepcopy(get_cluster_queue_spec(story, queue))
    for resource, value in quantities.items():
        flavor_name, *other_flavors = list_flavors_covering(story, queue, resource, flavor)
        if other_flavors:
            raise Mistake(
                f'"{queue.name}" has several flavors of {resource}. '
                f'Say which, as in: of the flavor "{story.names.get_display_name(flavor_name)}".'
            )
        entry = get_quota_entries(spec)[flavor_name, resource]
        entry[key] = value
        if parse_resource_quantity(entry.get("lendingLimit", 0)) > parse_resource_quantity(entry["nominalQuota"]):
            raise Mistake(
                f'"{queue.name}" cannot lend {entry["lendingLimit"]} of {resource} '
                f"from a quota of {entry['nominalQuota']}."
            )
    patch_cluster_queue(story, queue, {"resourceGroups": spec["resourceGroups"]})


def _stop_queue(story: Story, queue: KueueQueue, stop_policy: str) -> None:
    if has_sibling_queues(story, queue):
        queue.require_unambiguous_name()
    if queue.names_cluster_queue:
        patch_cluster_queue(story, queue, {"stopPolicy": stop_policy})
    else:
        _patch_spec(story, queue, kueue.LOCAL_QUEUE, queue.object_name, {"stopPolicy": stop_policy})


def _is_stopped(spec: Object) -> bool:
    return bool(spec.get("stopPolicy", "None") != "None")


def _require_own_cluster_queue(story: Story, queue: KueueQueue) -> None:
    if not queue.names_cluster_queue and has_sibling_queues(story, queue):
        raise Mistake(
            f'"{queue.name}" is a LocalQueue, and this step would change a ClusterQueue that other LocalQueues share. '
            f'To change it for all of them, write "{get_cluster_queue_name(story, queue)}".'
        )


def _require_cohort(story: Story, queue: KueueQueue) -> None:
    if not get_cluster_queue_spec(story, queue).get("cohortName"):
        raise Mistake(f'The queue "{queue.name}" is in no cohort, so it neither borrows nor lends.')
