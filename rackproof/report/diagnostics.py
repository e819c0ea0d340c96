"""Diagnostics attached automatically to a failed or broken scenario. Only allowlisted fields are attached."""

import re
from contextlib import suppress

import allure
import yaml

from rackproof.errors import InfrastructureError
from rackproof.kube.allowlist import HIDDEN, filter_object
from rackproof.kube.log_filter import filter_log_line
from rackproof.kube.objects import get_resource_version, is_deleting
from rackproof.kube.private_values import PRIVATE_VALUES
from rackproof.kube.resources import EVENT, NAMESPACE, SECRET, Object, Resource
from rackproof.report.stored import LOG_TITLE_PREFIX
from rackproof.scenario.story import Story

MAX_OBJECTS_PER_KIND = 200
MAX_LOG_LINES = 200
YAML_LINE_WIDTH = 2**30
"""Disables YAML line folding: redaction would not match a credential that spans lines."""
SCHEDULING_EVENT_SOURCE = re.compile(
    r"scheduler|karpenter|autoscaler|^(job|deployment|replicaset|statefulset|node|taint.*)-controller$"
)
SCHEDULING_EVENT_REASON = re.compile(r"OutOf.+|Resize.+|Evicted|Preempting|NodeAffinity|UnexpectedAdmissionError")
"""The kubelet's other messages contain the output of probes, hooks and mount commands."""


def attach_diagnostics(story: Story) -> None:
    stage = story.stage
    objects = {resource: stage.journal.list_objects(resource) for resource in stage.journal.resources}
    events = []
    # The cluster may be unavailable.
    with suppress(InfrastructureError):
        for resource in stage.created_resources:
            if resource not in (*objects, NAMESPACE, SECRET):
                objects[resource] = stage.api.items(resource, stage.namespace, labelSelector=stage.selector)
        events = stage.api.items(EVENT, None if stage.owns_cluster else stage.namespace)
    for resource, api_objects in objects.items():
        for api_object in api_objects[:MAX_OBJECTS_PER_KIND]:
            PRIVATE_VALUES.record(_add_type_meta(resource, api_object))
    for resource, api_objects in objects.items():
        _attach_objects(resource, api_objects)
    _attach_text("history", _list_history_lines(story))
    _attach_text(
        "events",
        [_format_event(story, event) for event in sorted(events, key=get_resource_version)[-10 * MAX_LOG_LINES :]],
    )
    for component, log in stage.connection.read_logs().items():
        lines = log.splitlines()
        scenario_lines = [line for line in lines[:-MAX_LOG_LINES] if story.id in line][-MAX_LOG_LINES:]
        filtered_lines = (
            filter_log_line(line, is_own=stage.owns_cluster or story.id in line)
            for line in scenario_lines + lines[-MAX_LOG_LINES:]
        )
        _attach_text(LOG_TITLE_PREFIX + component, list(filter(None, filtered_lines)))
    _attach_text(
        "names on the cluster",
        [f"{object_name}  {display_name}" for object_name, display_name in story.names.list_name_pairs()],
    )


def _add_type_meta(resource: Resource, api_object: Object) -> Object:
    """Return `api_object` with `apiVersion` and `kind`, which the list items of built-in kinds lack."""
    return {"apiVersion": resource.api_version, "kind": resource.kind, **api_object}


def _list_history_lines(story: Story) -> list[str]:
    """Return one line for each of the most recent changes in the journal."""
    journal = story.stage.journal
    changes = [(change, resource) for resource in journal.resources for change in journal.list_changes(resource)]
    changes.sort(key=lambda pair: pair[0].observed_at)
    return [
        story.names.replace_object_names(
            f"{change.observed_at - changes[0][0].observed_at:7.3f}s {change.event_type} {resource.kind} "
            f"{change.name}: "
            f"{_summarize_status(filter_object(_add_type_meta(resource, change.object)))}"
        )
        for change, resource in changes[-10 * MAX_LOG_LINES :]
    ]


def _summarize_status(api_object: Object) -> str:
    status = api_object["status"] if isinstance(api_object.get("status"), dict) else {}
    conditions = [condition for condition in status.get("conditions") or () if isinstance(condition, dict)]
    parts = [
        "being deleted" if is_deleting(api_object) else "",
        status.get("phase"),
        api_object.get("spec", {}).get("nodeName"),
        *(f"{condition.get('type')}={condition.get('status')}" for condition in conditions),
        *(f"unhealthy {node['name']}" for node in status.get("unhealthyNodes", ())),
    ]
    return ", ".join(filter(None, parts))


def _attach_objects(resource: Resource, objects: list[Object]) -> None:
    if objects and resource != SECRET:
        filtered = [
            filter_object(_add_type_meta(resource, api_object)) for api_object in objects[:MAX_OBJECTS_PER_KIND]
        ]
        text = yaml.dump_all(filtered, Dumper=yaml.CSafeDumper, allow_unicode=True, width=YAML_LINE_WIDTH)
        allure.attach(text, resource.plural, allure.attachment_type.YAML)


def _attach_text(title: str, lines: list[str]) -> None:
    if lines:
        allure.attach("\n".join(lines), title, allure.attachment_type.TEXT)


def _format_event(story: Story, event: Object) -> str:
    involved_object, timestamp = event["involvedObject"], event.get("lastTimestamp") or event.get("eventTime")
    source = event.get("reportingComponent") or event.get("source", {}).get("component", "")
    is_allowed = (
        any(scheduler.name.lower() in source for scheduler in story.scheduler_types)
        or SCHEDULING_EVENT_SOURCE.search(source)
        or SCHEDULING_EVENT_REASON.fullmatch(event.get("reason", ""))
    )
    message = event.get("message") if is_allowed else HIDDEN
    return f"{timestamp} {involved_object.get('kind')} {involved_object.get('name')}: {event.get('reason')}: {message}"
