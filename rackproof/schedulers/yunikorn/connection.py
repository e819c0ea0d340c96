"""A scenario's connection to YuniKorn, and synchronization with YuniKorn's event processing."""

import time
from collections.abc import Callable
from contextlib import suppress

from rackproof.errors import InfrastructureError
from rackproof.kube.objects import get_name
from rackproof.kube.resources import POD, Object
from rackproof.scenario.controller import PROBE_RESOURCE
from rackproof.scenario.judge import judge_of
from rackproof.scenario.story import Story
from rackproof.schedulers.yunikorn.client import UnreachableError, YuniKornApi

NAME = "YuniKorn"
COMPONENT = SCHEDULER_NAME = "yunikorn"
APPLICATION_LABEL, QUEUE_LABEL = "yunikorn.apache.org/app-id", "yunikorn.apache.org/queue"
POLL_INTERVAL_SECONDS = 0.1


class YuniKornConnection:
    def __init__(self, story: Story) -> None:
        self._story, self._stage = story, story.stage
        self.api = YuniKornApi(lambda: self._stage.connection.connect_to_process(COMPONENT))
        self._probe_count = 0

    def wait_until(self, predicate: Callable[[], object], extra_timeout_seconds: float = 0) -> bool:
        """Poll until `predicate()` is true, because the REST API has no watch. Return False on timeout.

        The timeout follows the journal's rule, extended by `extra_timeout_seconds`.
        """
        journal, start_time = self._stage.journal, time.monotonic()
        timeout_seconds = journal.timeout_seconds + extra_timeout_seconds
        while time.monotonic() < min(
            max(start_time, journal.changed_at) + timeout_seconds, start_time + 10 * timeout_seconds
        ):
            journal.raise_if_failed()
            with suppress(UnreachableError):
                if predicate():
                    return True
            time.sleep(POLL_INTERVAL_SECONDS)
        return bool(predicate())

    def wait_for_probe(self) -> None:
        """Wait until YuniKorn has tried to schedule a new probe pod, which requests a resource that no node has.

        YuniKorn processes pod changes in order, so it has then processed every earlier change.
        """
        self._probe_count += 1
        name, unsatisfiable_limits = f"{self._story.id}-probe-{self._probe_count}", {PROBE_RESOURCE: "1"}
        spec = {**self._stage.node_provider.build_pod_spec(), "schedulerName": SCHEDULER_NAME}
        spec["containers"] = [
            {**container, "resources": {"limits": unsatisfiable_limits}} for container in spec["containers"]
        ]
        probe = self._stage.create(POD, {"metadata": {"name": name, "labels": {APPLICATION_LABEL: name}}, "spec": spec})
        if not self.wait_until(lambda: (self.api.get_application(name) or {}).get("requests")):
            raise InfrastructureError("Timed out waiting for YuniKorn to evaluate the probe pod.")
        self._stage.api.delete(POD, get_name(probe), self._stage.namespace, gracePeriodSeconds="0")


def get_connection(story: Story) -> YuniKornConnection:
    story.need(COMPONENT)
    return story.get_singleton(YuniKornConnection)


def get_application(story: Story, name: str) -> Object:
    """Return YuniKorn's record of a running or ended application, or an empty one."""
    api = get_connection(story).api
    return api.get_application(name) or api.get_completed_application(name) or {}


def is_preempted(application: Object) -> bool:
    return bool(application.get("resourceHistory", {}).get("preemptedResource"))


def restart_scheduler(story: Story) -> None:
    """Kill and restart YuniKorn, so that it rebuilds all of its state from the cluster."""
    story.requirements.exclusive = True
    connection = get_connection(story)
    judge_of(story).event()
    story.stage.connection.restart_process(COMPONENT)
    connection.wait_for_probe()
