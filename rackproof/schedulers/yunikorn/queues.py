"""YuniKorn queues. Each scenario owns one preemption-fenced subtree of the shared configuration."""

import json
from dataclasses import dataclass, field

import yaml
from tenacity import retry, retry_if_exception_type, stop_after_delay

from rackproof.errors import InfrastructureError, Mistake
from rackproof.kube.api import ConflictError
from rackproof.kube.objects import parse_resource_quantity
from rackproof.kube.resources import CONFIG_MAP, Object
from rackproof.kube.yunikorn import CONFIG_NAME, CONFIG_NAMESPACE, QUEUES_KEY
from rackproof.scenario import value_parsers
from rackproof.scenario.cast import EntityType
from rackproof.scenario.scheduler import Queue
from rackproof.scenario.story import Story
from rackproof.scenario.tables import Table, attach_line_number
from rackproof.schedulers.yunikorn.connection import NAME, get_connection

PREEMPTION_DELAY = "1s"
"""How long a pod waits before it may preempt. YuniKorn's own default is 30s."""
WRITE_TIMEOUT_SECONDS = 60
YUNIKORN_RESOURCE_NAMES = {"cpu": "vcore"}


@dataclass
class YuniKornQueue(Queue):
    """`object_name` is its full path."""

    limit: value_parsers.ResourceList = field(default_factory=dict)
    guarantee: value_parsers.ResourceList = field(default_factory=dict)


QUEUE_ENTITY_TYPE = EntityType[YuniKornQueue]("YuniKorn queue")


class YuniKornQueues:
    def __init__(self, story: Story) -> None:
        self._story = story

    def add_from_table(self, table: Table) -> None:
        def parse_resources(text: str) -> value_parsers.ResourceList:
            return value_parsers.parse_resource_list(text, self._story.profile.gpu)

        for row in table.parse_rows(["queue"], ["limit", "guarantee"]):
            with attach_line_number(row.line_numbers["queue"]):
                self._register_queue(
                    row["queue"],
                    row.parse_optional("limit", parse_resources, {}),
                    row.parse_optional("guarantee", parse_resources, {}),
                )
        self._apply_queues()

    def add_queue(self, name: str, limit: value_parsers.ResourceList) -> None:
        self._register_queue(name, limit, {})
        self._apply_queues()

    def _register_queue(
        self, name: str, limit: value_parsers.ResourceList, guarantee: value_parsers.ResourceList
    ) -> None:
        for resource in limit.keys() & guarantee.keys():
            if parse_resource_quantity(guarantee[resource]) > parse_resource_quantity(limit[resource]):
                raise Mistake(f'The guarantee of "{name}" is above its limit, in {resource}.')
        path = f"root.{self._story.id}.{self._story.names.generate_name(name)}"
        self._story.cast.add(QUEUE_ENTITY_TYPE, YuniKornQueue(name, path, limit, guarantee, scheduler_name=NAME))

    def _apply_queues(self) -> None:
        connection, queues = get_connection(self._story), self._story.cast.get_all(QUEUE_ENTITY_TYPE)
        # The fence policy prevents these queues from preempting the pods of other scenarios.
        subtree = {"name": self._story.id, "parent": True, "properties": {"preemption.policy": "fence"}}
        subtree["queues"] = list(map(_build_leaf_queue, queues))
        isolated_configuration = {
            "partitions": [{"name": "default", "queues": [{"name": "root", "queues": [subtree]}]}]
        }
        # Validate first: YuniKorn ignores an invalid configuration entirely, including other scenarios' subtrees.
        if validation_error := connection.api.validate_configuration(json.dumps(isolated_configuration)):
            raise Mistake(
                f"YuniKorn does not accept these queues: {self._story.names.replace_object_names(validation_error)}"
            )
        if self._remove_queues not in self._story.finalizers:
            self._story.finalizers.append(self._remove_queues)
        self._write_subtrees([subtree])
        if not connection.wait_until(lambda: all(connection.api.get_queue(queue.object_name) for queue in queues)):
            raise InfrastructureError("Timed out waiting for YuniKorn to load the scenario's queues.")

    def _remove_queues(self) -> None:
        self._write_subtrees([])

    # Another scenario may update the ConfigMap concurrently.
    @retry(retry=retry_if_exception_type(ConflictError), stop=stop_after_delay(WRITE_TIMEOUT_SECONDS), reraise=True)
    def _write_subtrees(self, subtrees: list[Object]) -> None:
        api = self._story.stage.api
        config_map = api.get(CONFIG_MAP, CONFIG_NAME, CONFIG_NAMESPACE)
        configuration = yaml.load(config_map["data"][QUEUES_KEY], yaml.CSafeLoader)
        root = configuration["partitions"][0]["queues"][0]
        root["queues"] = [queue for queue in root["queues"] if queue["name"] != self._story.id] + subtrees
        precondition = {"resourceVersion": config_map["metadata"]["resourceVersion"]}
        patch = {"metadata": precondition, "data": {QUEUES_KEY: json.dumps(configuration)}}
        api.patch(CONFIG_MAP, CONFIG_NAME, patch, CONFIG_NAMESPACE)


def _build_leaf_queue(queue: YuniKornQueue) -> Object:
    def format_resources(resources: value_parsers.ResourceList) -> dict[str, str]:
        return {
            YUNIKORN_RESOURCE_NAMES.get(resource, resource): f"{int(parse_resource_quantity(text) * 1000)}m"
            if resource == "cpu"
            else str(int(parse_resource_quantity(text)))
            for resource, text in resources.items()
        }

    return {
        "name": queue.object_name.rpartition(".")[2],
        "resources": {"max": format_resources(queue.limit), "guaranteed": format_resources(queue.guarantee)},
        "properties": {"preemption.delay": PREEMPTION_DELAY},
    }
