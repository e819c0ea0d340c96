"""Resolve owner references. A user's pods have no Rackproof label, so their owners identify their work."""

from rackproof.files.contents import pluralize_kind
from rackproof.kube.api import NotFoundError
from rackproof.kube.objects import get_uid
from rackproof.kube.resources import POD, Object, Resource
from rackproof.scenario.story import Story


class OwnerGraph:
    def __init__(self, story: Story) -> None:
        self._stage = story.stage
        self._ancestors_by_uid: dict[str, set[str]] = {}
        """Each owner's UID and its ancestors' UIDs. Cached, since an owner may be deleted before the last lookup."""

    def is_descendant(self, api_object: Object, roots: list[Object]) -> bool:
        return not self._collect_ancestor_uids(api_object).isdisjoint(map(get_uid, roots))

    def _collect_ancestor_uids(self, api_object: Object) -> set[str]:
        uids = {get_uid(api_object)}
        for owner in api_object["metadata"].get("ownerReferences", ()):
            if owner["uid"] not in self._ancestors_by_uid:
                owner_object = self._find_owner(owner, api_object["metadata"]["namespace"])
                self._ancestors_by_uid[owner["uid"]] = (
                    self._collect_ancestor_uids(owner_object) if owner_object else {owner["uid"]}
                )
            uids |= self._ancestors_by_uid[owner["uid"]]
        return uids

    def _find_owner(self, owner: Object, namespace: str) -> Object | None:
        resource = Resource(owner["apiVersion"], owner["kind"], pluralize_kind(owner["kind"]))
        if resource == POD:
            for change in reversed(self._stage.journal.list_changes(POD)):
                if change.name == owner["name"] and get_uid(change.object) == owner["uid"]:
                    return change.object
        try:
            return self._stage.api.get(resource, owner["name"], namespace)
        except NotFoundError:
            return None
