"""Reconstruct Kueue's complete pending message for a Workload.

If a flavor has enough quota but not enough node capacity, Kueue tries the later flavors in another scheduling cycle.
Each cycle's message replaces the previous one, and covers only the flavors that the cycle tried.
"""

import re
from collections import defaultdict
from collections.abc import Iterable

from rackproof.kube.journal import Change
from rackproof.kube.objects import get_name, get_uid
from rackproof.kube.resources import Object
from rackproof.scenario.story import Story
from rackproof.schedulers.kueue import api as kueue

FLAVOR_NAME_PATTERN = re.compile(r'[Ff]lavor "?([a-z0-9]+(?:[-.]+[a-z0-9]+)*)')
FLAVOR_ASSIGNMENT_PREFIX = "couldn't assign flavors"


def find_cluster_queue(story: Story, workload: Object) -> Object | None:
    journal, local_queue_key = (
        story.stage.journal,
        (workload["metadata"]["namespace"], workload["spec"].get("queueName")),
    )
    for local_queue in journal.list_objects(kueue.LOCAL_QUEUE):
        if (local_queue["metadata"]["namespace"], get_name(local_queue)) == local_queue_key:
            return journal.find_object(kueue.CLUSTER_QUEUE, local_queue["spec"].get("clusterQueue", ""))
    return None


def build_full_pending_message(story: Story, workload: Object) -> str:
    """Join the pending messages of all scheduling cycles in the latest flavor search for `workload`."""
    messages = [kueue.get_pending_message(workload)]
    if not messages[0].startswith(FLAVOR_ASSIGNMENT_PREFIX) or not _continues_flavor_search(
        messages[0], groups := _list_flavor_groups(story, workload)
    ):
        return messages[0]
    for change in reversed(story.stage.journal.list_changes(kueue.WORKLOAD)):
        if (
            change.uid == get_uid(workload)
            and (earlier_message := kueue.get_pending_message(change.object)) != messages[0]
        ):
            if not earlier_message.startswith(FLAVOR_ASSIGNMENT_PREFIX) or not _continues_flavor_search(
                messages[0], groups
            ):
                break
            messages.insert(0, earlier_message)
    return ". Then: ".join(messages)


def may_try_another_flavor(story: Story, workload: Object) -> bool:
    """Return whether the pending message of `workload` may not be from the last cycle of its flavor search."""
    message = kueue.get_pending_message(workload)
    multi_flavor_groups = [group for group in _list_flavor_groups(story, workload) if len(group) > 1]
    mentioned_flavors = FLAVOR_NAME_PATTERN.findall(message)
    return message.startswith(FLAVOR_ASSIGNMENT_PREFIX) and any(
        group[-1] not in mentioned_flavors for group in multi_flavor_groups
    )


def count_distinct_changes(changes: Iterable[Change], since: float) -> int:
    """Count Workload `changes`, ignoring pending messages that repeat after the time `since`.

    Any node change restarts the flavor search, which repeats the same messages and may never stop.
    """
    seen_summaries: dict[str, set[object]] = defaultdict(set)
    count = 0
    for change in changes:
        if (
            change.observed_at > since
            and change.event_type == "MODIFIED"
            and (message := kueue.get_pending_message(change.object))
        ):
            summary = (
                message,
                tuple((condition["type"], condition["status"]) for condition in change.object["status"]["conditions"]),
            )
            count += summary not in seen_summaries[change.uid]
            seen_summaries[change.uid].add(summary)
        else:
            count += 1
            seen_summaries[change.uid].clear()
    return count


def _continues_flavor_search(message: str, groups: list[list[str]]) -> bool:
    mentioned_flavors = set(FLAVOR_NAME_PATTERN.findall(message))
    return any(group[0] not in mentioned_flavors and not mentioned_flavors.isdisjoint(group) for group in groups)


def _list_flavor_groups(story: Story, workload: Object) -> list[list[str]]:
    spec = (find_cluster_queue(story, workload) or {}).get("spec", {})
    return [[flavor["name"] for flavor in group["flavors"]] for group in spec.get("resourceGroups", ())]
