"""Delete a scenario's NodePools, NodeClaims and Nodes without draining them."""

from collections.abc import Sequence
from contextlib import suppress

from rackproof.integrations.karpenter import api
from rackproof.kube.api import NotFoundError
from rackproof.kube.objects import get_name, is_deleting
from rackproof.kube.resources import NODE, Object, Resource
from rackproof.scenario.stage import Stage


def remove_pools(stage: Stage, created_resources: Sequence[Resource]) -> None:
    """Delete the pools and wait for Karpenter to finalize each NodeClaim, so that no node is created afterwards."""
    if api.NODE_POOL not in created_resources:
        return
    journal = stage.journal
    stage.start_watch(NODE, api.NODE_CLAIM)
    for resource in (api.NODE_POOL, api.NODE_CLASS, api.NODE_CLAIM):
        stage.api.delete(resource, None, labelSelector=stage.selector)
    journal.wait_for_sync(api.NODE_CLAIM)

    def list_terminating_nodes() -> list[Object]:
        return [node for node in journal.list_objects(NODE) if is_deleting(node)]

    while journal.list_objects(api.NODE_CLAIM):
        journal.wait_until(
            "Karpenter to start deleting the scenario's nodes",
            lambda: list_terminating_nodes() or not journal.list_objects(api.NODE_CLAIM),
        )
        for node in list_terminating_nodes():
            _remove_finalizers(stage, get_name(node))


def _remove_finalizers(stage: Stage, name: str) -> None:
    with suppress(NotFoundError):
        stage.patch(NODE, name, {"metadata": {"finalizers": None}})
    stage.journal.wait_until(
        "the deletion of a node with no finalizer", lambda: not stage.journal.find_object(NODE, name)
    )
