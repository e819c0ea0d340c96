"""Detect Kueue scheduling cycles with a probe Workload that can never be admitted.

Waits that are measured in cycles get longer when Kueue is slow.
"""

from collections.abc import Callable

from rackproof.kube.objects import CYCLE_PROBE_SUFFIX, is_condition_true
from rackproof.scenario.controller import PROBE_RESOURCE
from rackproof.scenario.story import Story
from rackproof.schedulers.kueue import api as kueue

INADMISSIBLE_REQUEST = "1000000"


class CycleProbe:
    """A private queue with one inadmissible Workload.

    Its pending message includes the quota, so a new message after each quota increment marks a scheduling cycle.
    """

    def __init__(self, story: Story) -> None:
        self._story, self.name = story, f"{story.id}{CYCLE_PROBE_SUFFIX}"
        self._quota = 0
        self._last_pending_message: str | None = None
        self._is_cycle_in_progress = False

    def wait_for_cycle(self, stop_condition: Callable[[], object]) -> bool:
        """Wait for one scheduling cycle. Return False if `stop_condition` holds first."""
        stage = self._story.stage
        if self._last_pending_message is None:
            self._create_probe()
        # Complete an interrupted wait first, or its message would end the new wait early.
        if self._is_cycle_in_progress and not self._wait_for_new_message(stop_condition):
            return False
        self._quota += 1
        self._is_cycle_in_progress = True
        stage.patch(kueue.CLUSTER_QUEUE, self.name, {"spec": self._build_queue_spec()})
        return self._wait_for_new_message(stop_condition)

    def _wait_for_new_message(self, stop_condition: Callable[[], object]) -> bool:
        self._story.stage.journal.wait_until(
            "a scheduling cycle of Kueue",
            lambda: self._get_pending_message() not in ("", self._last_pending_message) or stop_condition(),
        )
        if stop_condition():
            return False
        self._last_pending_message, self._is_cycle_in_progress = self._get_pending_message(), False
        return True

    def _create_probe(self) -> None:
        stage, base_manifest = self._story.stage, {"metadata": {"name": self.name}}
        stage.start_watch(kueue.WORKLOAD, kueue.CLUSTER_QUEUE)
        stage.create(kueue.FLAVOR, base_manifest)
        stage.create(kueue.CLUSTER_QUEUE, {**base_manifest, "spec": self._build_queue_spec()})
        stage.create(kueue.LOCAL_QUEUE, {**base_manifest, "spec": {"clusterQueue": self.name}})
        stage.journal.wait_until(
            "a scheduling cycle of Kueue",
            lambda: (
                (queue := stage.journal.find_object(kueue.CLUSTER_QUEUE, self.name))
                and is_condition_true(queue, "Active")
            ),
        )
        stage.connection.disable_managed_fields(kueue.CLUSTER_QUEUE, self.name, stage.namespace)
        container = {"name": "main", "resources": {"requests": {PROBE_RESOURCE: INADMISSIBLE_REQUEST}}}
        pod_set = {"name": "main", "count": 1, "template": {"spec": {"containers": [container]}}}
        stage.create(kueue.WORKLOAD, {**base_manifest, "spec": {"queueName": self.name, "podSets": [pod_set]}})
        self._last_pending_message, self._is_cycle_in_progress = "", True

    def _get_pending_message(self) -> str:
        workload = self._story.stage.journal.find_object(kueue.WORKLOAD, self.name)
        return message if workload and PROBE_RESOURCE in (message := kueue.get_pending_message(workload)) else ""

    def _build_queue_spec(self) -> dict[str, object]:
        flavor = {"name": self.name, "resources": [{"name": PROBE_RESOURCE, "nominalQuota": self._quota}]}
        return {
            "namespaceSelector": {},
            "resourceGroups": [{"coveredResources": [PROBE_RESOURCE], "flavors": [flavor]}],
        }
