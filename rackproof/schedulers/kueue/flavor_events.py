"""Operations that modify flavors."""

from contextlib import suppress

from rackproof.errors import Mistake
from rackproof.kube.api import FIELD_MANAGER, NotFoundError
from rackproof.kube.objects import get_annotations, get_labels, get_name, get_uid, is_condition_true
from rackproof.kube.resources import Object
from rackproof.scenario.controller import EventType
from rackproof.scenario.judge import judge_of
from rackproof.scenario.story import Story
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.expectations import validate_flavor_name
from rackproof.schedulers.kueue.queues import FLAVOR_ENTITY, QUEUE_ENTITY
from rackproof.schedulers.kueue.quotas import get_quota_entries


def remove_flavor_taints(story: Story, name: str, taints: list[Object]) -> None:
    flavor = story.cast.get(FLAVOR_ENTITY, name)
    if any(taint not in flavor.taints for taint in taints):
        raise Mistake(f'The flavor "{name}" has no such taint.')
    flavor.taints = [taint for taint in flavor.taints if taint not in taints]
    judge_of(story).event(EventType.NODE_CHANGE)
    story.stage.patch(kueue.FLAVOR, flavor.object_name, {"spec": {"nodeTaints": flavor.taints}})


def recreate_flavor(story: Story, name: str) -> None:
    """Delete the flavor `name` despite its finalizer, wait until Kueue has seen that, and create it again."""
    object_name = _resolve_object_name(story, name)
    judge, stage, journal = judge_of(story), story.stage, story.stage.journal
    judge.event(EventType.NODE_CHANGE)
    stage.start_watch(kueue.FLAVOR, kueue.CLUSTER_QUEUE)
    journal.wait_for_sync(kueue.FLAVOR)
    if not (flavor := journal.find_object(kueue.FLAVOR, object_name)):
        raise Mistake(f'The flavor "{name}" was deleted in an earlier step.')

    def list_active_queues() -> set[str]:
        return {
            get_name(queue)
            for queue in journal.list_objects(kueue.CLUSTER_QUEUE)
            if is_condition_true(queue, "Active")
            and any(key[0] == object_name for key in get_quota_entries(queue["spec"]))
        }

    active_queues = list_active_queues()
    # Kueue restores the finalizer of a flavor that is not terminating, so it is removed after the deletion request.
    stage.api.delete_object(kueue.FLAVOR, flavor)
    with suppress(NotFoundError):
        stage.patch(kueue.FLAVOR, object_name, {"metadata": {"uid": get_uid(flavor), "finalizers": None}})
    journal.wait_until(
        f'Kueue to observe the deletion of the flavor "{name}"',
        lambda: not journal.find_object(kueue.FLAVOR, object_name) and not list_active_queues(),
    )
    _apply_flavor(story, flavor)
    journal.wait_until(f'the queues of "{name}" to become active', lambda: active_queues <= list_active_queues())


def _resolve_object_name(story: Story, name: str) -> str:
    validate_flavor_name(story, name)
    for queue in story.cast.get_all(QUEUE_ENTITY):
        if queue.name == name and queue.has_own_flavor:
            return next(flavor for flavor, _ in get_quota_entries(queue.declared_spec))
    return story.cast.get(FLAVOR_ENTITY, name).object_name


def _apply_flavor(story: Story, flavor: Object) -> None:
    """Create a copy of `flavor` by server-side apply, so that a later apply still removes the fields that it omits."""
    metadata = {"name": get_name(flavor), "labels": get_labels(flavor), "annotations": get_annotations(flavor)}
    body = {"apiVersion": kueue.API_VERSION, "kind": kueue.FLAVOR.kind, "metadata": metadata}
    story.stage.api.request(
        "PATCH",
        kueue.FLAVOR.build_path(name=get_name(flavor)),
        body | {"spec": flavor.get("spec", {})},
        {"fieldManager": FIELD_MANAGER},
        "application/apply-patch+yaml",
    )
