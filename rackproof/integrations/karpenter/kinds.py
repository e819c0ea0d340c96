"""Workload kinds that run on a pool's nodes without a queue."""

import math
import re

from rackproof.errors import Mistake
from rackproof.integrations.karpenter import api
from rackproof.kube.objects import get_labels
from rackproof.kube.resources import NODE, POD, Object
from rackproof.requirements import deep_merge
from rackproof.scenario import value_parsers
from rackproof.scenario.story import Story
from rackproof.scenario.tables import TableRow
from rackproof.scenario.templates import build_metadata, build_pod_template
from rackproof.scenario.work import WORK_LABEL, WORKER, Kind, Role, Work

SHUTDOWN_DURATION_ANNOTATION = "rackproof.test/shutdown-duration"
"""Pod annotation with the shutdown duration. KWOK reads it in `kwok_stages.yaml`."""
MAX_PRIORITY = 1_000_000_000
MAX_SHUTDOWN_SECONDS = 365 * 24 * 3600
ZONE_COUNT = 4


class Workload(Kind):
    """A workload configured by one table row."""

    components = ("karpenter",)
    can_finish = False

    def __init__(self, settings: TableRow) -> None:
        super().__init__(settings)
        self.priority = settings.parse_optional("priority", _parse_priority, None)
        self.shutdown_seconds = settings.parse_optional("takes to stop", _parse_shutdown_seconds, 0.0)
        self.grace_period_seconds = math.ceil(self.shutdown_seconds) + 1
        self.do_not_disrupt = settings.parse_optional("do not disrupt", value_parsers.parse_boolean, False)
        self._tolerates_disruption = settings.parse_optional("tolerates retirement", value_parsers.parse_boolean, False)
        self._zone_count = settings.parse_optional("spread over", _parse_zone_count, None)

    def build_template(self, work: Work) -> Object:
        [role] = work.roles
        template = build_pod_template(work, role, terminationGracePeriodSeconds=self.grace_period_seconds)
        spec = template["spec"]
        if self.priority is not None:
            spec["priorityClassName"] = _resolve_priority_class(work.story, self.priority)
        if self._tolerates_disruption:
            spec["tolerations"].append({"key": api.DISRUPTED_TAINT, "operator": "Exists"})
        if self._zone_count:
            spread = {"topologyKey": api.ZONE, "maxSkew": 1, "minDomains": self._zone_count}
            spec["topologySpreadConstraints"] = [
                {**spread, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": build_label_selector(work)}
            ]
        annotations = {SHUTDOWN_DURATION_ANNOTATION: f"{self.shutdown_seconds:.3f}s"}
        if self.do_not_disrupt:
            annotations[api.DO_NOT_DISRUPT] = "true"
        return deep_merge(template, {"metadata": {"labels": work.story.stage.labels, "annotations": annotations}})


class Deployment(Workload):
    resource = api.DEPLOYMENT

    def build_manifests(self, work: Work) -> list[Object]:
        work.story.stage.register_for_cleanup(api.REPLICA_SET)
        spec = {
            "replicas": work.pod_count,
            "selector": build_label_selector(work),
            "template": self.build_template(work),
        }
        return [{"metadata": build_metadata(work), "spec": spec}]


class DaemonSet(Workload):
    resource = api.DAEMON_SET

    def build_manifests(self, work: Work) -> list[Object]:
        return [
            {
                "metadata": build_metadata(work),
                "spec": {"selector": build_label_selector(work), "template": self.build_template(work)},
            }
        ]


class StandalonePod(Workload):
    resource = POD
    can_finish = True
    replaces_pods = False

    def build_manifests(self, work: Work) -> list[Object]:
        return [
            deep_merge(
                self.build_template(work), {"metadata": build_metadata(work), "spec": {"restartPolicy": "Never"}}
            )
        ]


WORKLOAD_KINDS: dict[str, type[Workload]] = {"deployment": Deployment, "daemon set": DaemonSet, "pod": StandalonePod}


class DaemonSetRole(Role):
    """A DaemonSet's role, whose `count` is the number of nodes that match its selector."""

    def __init__(self, story: Story, base_role: Role) -> None:
        self._story = story
        super().__init__(WORKER, 1, base_role.requests, selector=base_role.selector, tolerations=base_role.tolerations)

    @property
    def pod_count(self) -> int:
        nodes = self._story.stage.journal.list_objects(NODE)
        return sum(self.selector.items() <= get_labels(node).items() for node in nodes)

    @pod_count.setter
    def pod_count(self, _: int) -> None:
        """Ignore the assignment: the count is derived from the nodes."""


def build_label_selector(work: Work) -> Object:
    return {"matchLabels": {WORK_LABEL: work.object_name}}


def _parse_priority(text: str) -> str | int:
    if re.match(r"-?[0-9]", text):
        return value_parsers.parse_integer(text, -MAX_PRIORITY, MAX_PRIORITY)
    return api.CRITICAL_PRIORITY_CLASSES[value_parsers.parse_choice("priority", text, api.CRITICAL_PRIORITY_CLASSES)]


def _resolve_priority_class(story: Story, priority: str | int) -> str:
    if isinstance(priority, str):
        return priority
    name = story.names.generate_name(f"priority {priority}")
    story.stage.create(api.PRIORITY_CLASS, {"metadata": {"name": name}, "value": priority})
    return name


def _parse_shutdown_seconds(text: str) -> float:
    if (seconds := value_parsers.parse_seconds(text)) > MAX_SHUTDOWN_SECONDS:
        raise Mistake(f"{text} is out of range: a pod may take at most a year to stop.")
    return seconds


def _parse_zone_count(text: str) -> int:
    if not (match := re.fullmatch(r"(\S+)\s+zones?", text, re.IGNORECASE)):
        raise Mistake(f'"{text}" is not a number of zones. Write one like 3 zones.')
    return value_parsers.parse_integer(match[1], 1, ZONE_COUNT)
