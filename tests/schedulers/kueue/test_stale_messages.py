"""Test which changes make a pending message stale, from a recorded history."""

from types import SimpleNamespace

import pytest

from rackproof.kube.resources import NODE
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.stale_messages import build_current_pending_message

QUOTA_IN_USE = "couldn't assign flavors to pod set main: insufficient unused quota for cpu in flavor a, 1 more needed"
NO_CAPACITY = 'couldn\'t assign flavors to pod set main: topology "t" allows to fit only 2 out of 3 pod(s)'
QUEUE_INACTIVE = "ClusterQueue pool is inactive"


def build_entry(resource, name, spec, **status):
    metadata = {"name": name, "uid": name, "namespace": "default", "creationTimestamp": "2026-01-01T00:00:00Z"}
    return resource, {"metadata": metadata, "spec": spec, "status": status}


def build_queue(**spec):
    conditions = [{"type": "Active", "status": str("stopPolicy" not in spec)}]
    return build_entry(kueue.CLUSTER_QUEUE, "pool", {"queueingStrategy": "StrictFIFO", **spec}, conditions=conditions)


def build_pending(name, message, priority=0):
    conditions = [{"type": "QuotaReserved", "status": "False", "message": message}]
    return build_entry(kueue.WORKLOAD, name, {"queueName": "team", "priority": priority}, conditions=conditions)


def build_admitted(name, cluster_queue, *other_conditions):
    conditions = [{"type": kind, "status": "True"} for kind in ("QuotaReserved", *other_conditions)]
    return build_entry(kueue.WORKLOAD, name, {}, conditions=conditions, admission={"clusterQueue": cluster_queue})


def build_message_after(message, later_entries):
    entries = [
        build_queue(),
        build_entry(kueue.LOCAL_QUEUE, "team", {"clusterQueue": "pool"}),
        build_entry(NODE, "node", {}),
        build_admitted("holder", "pool"),
        build_admitted("unrelated", "other-pool"),
        build_pending("subject", message),
        *later_entries,
    ]
    changes = []
    for version, (resource, api_object) in enumerate(entries, 1):
        metadata = api_object["metadata"] | {"resourceVersion": str(version)}
        change = SimpleNamespace(event_type="MODIFIED", uid=metadata["uid"], object=api_object | {"metadata": metadata})
        changes.append((resource, change))

    def list_changes(resource):
        return [change for other_resource, change in changes if other_resource == resource]

    def index_objects(resource):
        return {change.uid: change.object for change in list_changes(resource)}

    journal = SimpleNamespace(
        list_changes=list_changes,
        list_objects=lambda resource: list(index_objects(resource).values()),
        find_object=lambda resource, name: index_objects(resource).get(name),
        has_gap=lambda resource: False,
    )
    requirements = SimpleNamespace(settings={})
    story = SimpleNamespace(stage=SimpleNamespace(journal=journal), plan=SimpleNamespace(requirements=requirements))
    return build_current_pending_message(story, journal.find_object(kueue.WORKLOAD, "subject"))


HEAD = build_pending("head", QUOTA_IN_USE, priority=10)
QUOTA_RELEASE = build_admitted("holder", "pool", "Finished")
NEW_NODE = build_entry(NODE, "new-node", {})


@pytest.mark.parametrize(
    ("message", "later_entries"),
    [
        (QUOTA_IN_USE, [HEAD, QUOTA_RELEASE]),
        (QUOTA_IN_USE, [HEAD, QUOTA_RELEASE, build_pending("subject", QUOTA_IN_USE, priority=1)]),
        (QUOTA_IN_USE, [HEAD, build_queue(cohortName="shared")]),
        (NO_CAPACITY, [HEAD, NEW_NODE]),
        (NO_CAPACITY, [HEAD, build_admitted("unrelated", "other-pool", "Finished")]),
        (QUEUE_INACTIVE, [HEAD]),
    ],
)
def test_message_is_stale_after_relevant_change(message, later_entries):
    assert build_message_after(message, later_entries) == ""


@pytest.mark.parametrize(
    ("message", "later_entries"),
    [
        (QUOTA_IN_USE, [QUOTA_RELEASE]),
        (QUOTA_IN_USE, [HEAD, QUOTA_RELEASE, build_queue(queueingStrategy="BestEffortFIFO")]),
        (QUOTA_IN_USE, [HEAD, NEW_NODE, build_admitted("new-holder", "pool")]),
        (QUOTA_IN_USE, [HEAD, build_admitted("unrelated", "other-pool", "Finished")]),
        (NO_CAPACITY, [HEAD, build_entry(NODE, "node", {}, heartbeat="later")]),
        (QUEUE_INACTIVE, [HEAD, build_queue(stopPolicy="Hold")]),
    ],
)
def test_message_stays_current_at_head_or_after_irrelevant_change(message, later_entries):
    assert build_message_after(message, later_entries) == message
