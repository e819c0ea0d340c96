"""A YuniKorn gang."""

import json

from rackproof.kube.resources import Object
from rackproof.requirements import deep_merge
from rackproof.scenario import value_parsers
from rackproof.scenario.direct_pods import register_direct_work
from rackproof.scenario.kinds.resizable_pod import ResizablePod
from rackproof.scenario.story import Story
from rackproof.scenario.submission import NO_SETTINGS
from rackproof.scenario.tables import Table, TableRow
from rackproof.scenario.work import WORKER, Role, Work
from rackproof.schedulers.yunikorn.connection import NAME
from rackproof.schedulers.yunikorn.queues import QUEUE_ENTITY_TYPE, YuniKornQueue

GANG_SCHEDULING_STYLES = {"it fails": "Hard", "it starts what fits": "Soft"}


class Gang(ResizablePod):
    """A group of pods for which YuniKorn reserves capacity with placeholders before it starts any of them."""

    extra_settings = ("time-out", "after the time-out")

    def __init__(self, settings: TableRow) -> None:
        super().__init__(settings)
        self.timeout_seconds = settings.parse_optional("time-out", value_parsers.parse_integer_seconds, None)
        self._style = settings.parse_optional(
            "after the time-out", lambda text: value_parsers.parse_choice("outcome", text, GANG_SCHEDULING_STYLES), None
        )

    def build_manifests(self, work: Work) -> list[Object]:
        [pod], [role] = super().build_manifests(work), work.roles
        group = {"name": role.name, "minMember": role.pod_count, "minResource": role.requests}
        group |= {key: pod["spec"][key] for key in ("nodeSelector", "tolerations")}
        policy = {
            "placeholderTimeoutInSeconds": self.timeout_seconds,
            "gangSchedulingStyle": GANG_SCHEDULING_STYLES.get(self._style or ""),
        }
        annotations = {
            "task-groups": json.dumps([group]),
            "task-group-name": role.name,
            "schedulingPolicyParameters": " ".join(f"{key}={value}" for key, value in policy.items() if value),
        }
        annotations = {f"yunikorn.apache.org/{key}": value for key, value in annotations.items() if value}
        return [
            deep_merge(pod, {"metadata": {"name": f"{work.object_name}-{index}", "annotations": annotations}})
            for index in range(role.pod_count)
        ]


def register_gang(
    story: Story,
    name: str,
    pod_count: int,
    requests: value_parsers.ResourceList,
    queue: YuniKornQueue | None,
    settings: TableRow = NO_SETTINGS,
) -> Work:
    return register_direct_work(story, name, Gang(settings), Role(WORKER, pod_count, requests), NAME, queue)


def register_gang_from_table(story: Story, name: str, table: Table) -> Work:
    settings = table.parse_settings(["pods", "each pod needs", "queue", *Gang.extra_settings])
    requests = settings.parse_required(
        "each pod needs", lambda text: value_parsers.parse_resource_list(text, story.profile.gpu)
    )
    pod_count = settings.parse_required("pods", value_parsers.parse_count)
    queue = settings.parse_optional("queue", lambda name: story.cast.get(QUEUE_ENTITY_TYPE, name), None)
    return register_gang(story, name, pod_count, requests, queue, settings)
