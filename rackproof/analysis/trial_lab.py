"""A lab in which bare Workloads are submitted to the real Kueue, and which can be returned to an earlier state."""

import itertools
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path

from rackproof.analysis.cluster import FLAVOR_TAINT_KEY, ClusterConfiguration, build_trial_local_queue
from rackproof.analysis.devices import add_held_claims
from rackproof.analysis.jobs import format_work_name
from rackproof.analysis.quota_tree import QuotaUsage
from rackproof.analysis.running_jobs import RunningJob, RunningJobSet
from rackproof.errors import InfrastructureError
from rackproof.files.configuration import KueueSettings
from rackproof.files.contents import RUNNING_WORK, PathContents, sort_setup_documents
from rackproof.files.documents import Document
from rackproof.kube.api import map_concurrently
from rackproof.kube.objects import get_condition, get_name, get_uid
from rackproof.kube.resources import NODE, POD, Object, Resource
from rackproof.requirements import deep_merge
from rackproof.scenario.story import Story
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.cycle_probe import CycleProbe
from rackproof.schedulers.kueue.pending_messages import build_full_pending_message, may_try_another_flavor
from rackproof.schedulers.kueue.reasons import TRANSIENT_MESSAGE_PATTERN
from rackproof.targets.base import Target
from rackproof.twin.labs import open_lab, plan_contents, plan_jobs
from rackproof.twin.replay_objects import (
    REPLAY_NAMESPACE,
    TOPOLOGY_REQUEST_ANNOTATIONS,
    build_distinct_workload,
    get_workload_resource,
)
from rackproof.twin.snapshots import load_contents

PREEMPTION_GATE_SETTINGS = {"featureGates": {"MultiKueueOrchestratedPreemption": True}}
"""With it, Kueue finds the victims of a gated Workload and reports that it would preempt, but evicts nothing."""
UNENFORCED_READINESS = {"timeout": "876000h", "blockAdmission": False}
"""No job reports that the pods of a trial are ready, and some releases wait for that by default."""
GATED_MESSAGE = "requires preemption, but it's gated"
RESERVED_MESSAGE = "no longer fits after processing another workload"
NON_PREEMPTING_CLASS = "rackproof-trials"
MAX_PREEMPTION_ROUNDS = 100

logger = logging.getLogger(__name__)


class Result(Enum):
    ADMITTED = auto()
    NEEDS_PREEMPTION = auto()
    INADMISSIBLE = auto()


@dataclass(frozen=True)
class Decision:
    result: Result
    workload: Object
    message: str = ""
    victims: list[RunningJob] = field(default_factory=list)

    @property
    def is_admitted(self) -> bool:
        return self.result is Result.ADMITTED

    @property
    def can_start(self) -> bool:
        return self.result is not Result.INADMISSIBLE


class TrialLab:
    def __init__(self, story: Story, contents: PathContents) -> None:
        self.story, self.contents, self._stage = story, contents, story.stage
        self._stage.start_watch(POD, NODE)
        self.cluster = ClusterConfiguration(story, contents)
        self.running = RunningJobSet(story, self.cluster.nodes)
        self.snapshot_jobs = [
            RunningJob(format_work_name(document), self.cluster.devices.add_work_devices(document))
            for document in contents.snapshot_work_documents
            if document.kind == RUNNING_WORK
        ]
        """The jobs that ran in the source cluster. None runs in the lab at first."""
        self._name_counter = itertools.count(1)
        self.trial_count = 0
        self._queue_heads: list[tuple[Object, str, Object]] = []
        """The arguments of each `add_queue_head` call, and its API object."""
        # The lab runs no controller of an admission check, so it answers for the time when the checks have passed.
        self.patch_queues(
            {
                name: {"admissionChecksStrategy": None}
                for name, queue in self.cluster.queues.items()
                if "admissionChecksStrategy" in queue["spec"] and not self.cluster.get_closure_reason(name)
            }
        )

    def patch_queues(self, spec_patches: Mapping[str, Object]) -> None:
        """Patch the specs of ClusterQueues, and wait until Kueue has observed that."""
        api, journal = self._stage.api, self._stage.journal
        queues = map_concurrently(
            lambda name: api.patch(kueue.CLUSTER_QUEUE, name, {"spec": spec_patches[name]}), spec_patches
        )
        journal.wait_until(
            "Kueue to observe a change to its queues",
            lambda: all(self._is_observed(kueue.CLUSTER_QUEUE, queue) for queue in queues),
        )

    def submit_workload(
        self, workload: Object, namespace: str, may_preempt: bool = False, searches_flavors: bool = False
    ) -> Decision:
        """Submit `workload`, and leave it in place only if Kueue admits it.

        With `may_preempt`, its victims are stopped. Without `searches_flavors`, only one flavor may suit it.
        """
        created, victims = self._create_workload(workload, namespace, may_preempt), []
        for _ in range(MAX_PREEMPTION_ROUNDS):
            decision = self._wait_for_decision(get_uid(created), may_preempt, searches_flavors)
            if may_preempt:
                reasons = self.running.find_evictions()
                victims += [job for job, reason in reasons.items() if reason == "Preempted"]
                self.running.stop_jobs(reasons)
            if decision:
                logger.debug("%s: %s %s", get_name(created), decision.result.name, decision.message)
                if not decision.is_admitted:
                    self.delete_workloads([created])
                return replace(decision, victims=victims)
        raise InfrastructureError(f"A Workload has preempted {MAX_PREEMPTION_ROUNDS} times, and is not admitted.")

    def add_queue_head(self, workload: Object, namespace: str) -> None:
        """Keep the inadmissible `workload` in its StrictFIFO queue, where it reserves quota in every cycle."""
        created = self._create_workload(workload, namespace, may_preempt=False)
        self._wait_for_decision(get_uid(created), may_preempt=False, searches_flavors=False)
        self._queue_heads.append((workload, namespace, created))

    def remove_queue_heads(self) -> list[tuple[Object, str]]:
        heads, self._queue_heads = self._queue_heads, []
        self.delete_workloads([created for _, _, created in heads])
        return [(workload, namespace) for workload, namespace, _ in heads]

    def try_workload(self, workload: Object, namespace: str) -> Decision:
        """Return Kueue's decision on `workload`, which only one flavor suits, and change nothing."""
        decision = self.submit_workload(workload, namespace)
        if decision.is_admitted:
            self.delete_workloads([decision.workload])
        return decision

    def delete_workloads(self, workloads: Iterable[Object]) -> None:
        """Kueue observes these deletions before any later submission, since one watch delivers both."""
        map_concurrently(lambda workload: self._stage.api.delete_object(kueue.WORKLOAD, workload), workloads)

    def try_pods(self, pods: Sequence[Object]) -> tuple[list[Object], str]:
        """Create `pods` and delete them again. Return their last versions, and kube-scheduler's first rejection."""
        api, journal = self._stage.api, self._stage.journal
        self.running.require_all_pods()

        def create_pod(pod: Object) -> Object:
            spec = pod["spec"] | {"priorityClassName": NON_PREEMPTING_CLASS}
            # Kueue would otherwise count the pod on its node, possibly until after the next trial.
            metadata = pod["metadata"] | {"annotations": TOPOLOGY_REQUEST_ANNOTATIONS}
            return api.create(POD, {"metadata": metadata, "spec": spec}, REPLAY_NAMESPACE)

        def list_versions() -> list[Object]:
            return [journal.find_object_by_uid(POD, get_uid(pod)) or pod for pod in created_pods]

        created_pods = map_concurrently(create_pod, pods)
        journal.wait_until(
            "kube-scheduler to evaluate the pods of a trial",
            lambda: all(get_condition(pod, "PodScheduled") for pod in list_versions()),
        )
        versions = add_held_claims(self.story, list_versions())
        versions = [version | {"metadata": pod["metadata"]} for version, pod in zip(versions, pods, strict=True)]
        self.running.delete_pods(created_pods)
        conditions = [get_condition(pod, "PodScheduled") or {} for pod in versions if "nodeName" not in pod["spec"]]
        return versions, conditions[0]["message"].partition(" preemption:")[0] if conditions else ""

    def list_nodes(self) -> list[Object]:
        """List the nodes as they are now. A trial may have changed those of the configuration."""
        return list(map(self.cluster.devices.add_node_devices, self._stage.journal.list_objects(NODE)))

    def compute_usage(self) -> QuotaUsage:
        usage = self.cluster.quota_tree.create_usage()
        for job in self.running:
            usage.add_amounts(job.queue or "", job.quota_usage)
        return usage

    def wait_for_cycle(self) -> None:
        """Give the schedulers time to observe changes to nodes and pods, which other watches deliver."""
        self.story.get_singleton(CycleProbe).wait_for_cycle(stop_condition=lambda: False)

    def _create_workload(self, workload: Object, namespace: str, may_preempt: bool) -> Object:
        gates = {} if may_preempt else {"preemptionGates": [{"name": "rackproof.test/trial"}]}
        self.trial_count = number = next(self._name_counter)
        body = build_distinct_workload(f"trial-{number}", workload, **gates)
        return self._stage.api.create(get_workload_resource(workload), body, namespace)

    def _is_observed(self, resource: Resource, written_queue: Object) -> bool:
        queue = self._stage.journal.find_object_by_uid(resource, get_uid(written_queue)) or {}
        observed_generation = (get_condition(queue, "Active") or {}).get("observedGeneration", 0)
        return bool(observed_generation >= written_queue["metadata"]["generation"])

    def _wait_for_decision(self, uid: str, may_preempt: bool, searches_flavors: bool) -> Decision | None:
        """Return None if the Workload `uid` waits for its victims to stop."""
        journal = self._stage.journal

        def find_decision() -> Decision | None:
            workload = journal.find_object_by_uid(kueue.WORKLOAD, uid)
            if workload and kueue.has_quota_reservation(workload):
                return Decision(Result.ADMITTED, workload)
            message = kueue.get_pending_message(workload) if workload else ""
            is_outranked = self._queue_heads and RESERVED_MESSAGE in message
            if not workload or not message or (TRANSIENT_MESSAGE_PATTERN.search(message) and not is_outranked):
                return None
            return Decision(
                Result.NEEDS_PREEMPTION if GATED_MESSAGE in message else Result.INADMISSIBLE, workload, message
            )

        def is_search_over() -> bool:
            decision = find_decision()
            return not decision or not may_try_another_flavor(self.story, decision.workload)

        decisions: list[Decision | None] = [None]

        def is_decided() -> bool:
            decisions[0] = find_decision()
            return bool(decisions[0] or (may_preempt and self.running.find_evictions()))

        while True:
            journal.wait_until("Kueue to evaluate the Workload of a trial", is_decided)
            if not decisions[0] or not searches_flavors or decisions[0].can_start:
                return decisions[0]
            if not is_search_over():
                self.story.get_singleton(CycleProbe).wait_for_cycle(is_search_over)
            if decision := find_decision():
                return replace(decision, message=build_full_pending_message(self.story, decision.workload))


@contextmanager
def open_trial_lab(
    target: Target, contents: PathContents, jobs: Sequence[Sequence[Document]] = ()
) -> Iterator[TrialLab]:
    """Start a lab with the configuration in `contents`, none of its work, and the operators that `jobs` need."""
    lab_contents = _build_lab_contents(contents)
    plan = plan_contents(target, lab_contents)
    plan_jobs(plan, jobs)
    with open_lab(target, plan) as story:
        load_contents(story, lab_contents)
        yield TrialLab(story, contents)
        story.stage.connection.check_health()


def _build_lab_contents(contents: PathContents) -> PathContents:
    """Add the objects that trials use, and remove the settings that would act on a Workload that has no job."""
    documents = []
    for index, document in enumerate(contents.setup_documents):
        spec = dict(document.body.get("spec", {}))
        if document.kind == "ResourceFlavor":
            taint = {"key": FLAVOR_TAINT_KEY, "value": str(index), "effect": "NoSchedule"}
            document = document.with_body(
                document.body | {"spec": spec | {"nodeTaints": [*spec.get("nodeTaints", ()), taint]}}
            )
        elif document.kind == "ClusterQueue":
            spec.pop("concurrentAdmissionPolicy", None)
            document = document.with_body(document.body | {"spec": spec})
            documents.append(Document(build_trial_local_queue(document.name), document.file, None))
        documents.append(document)
    priority_class = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 0}
    priority_class |= {"metadata": {"name": NON_PREEMPTING_CLASS}, "preemptionPolicy": "Never"}
    documents.append(Document(priority_class, Path(NON_PREEMPTING_CLASS), None))
    configuration = deep_merge(contents.settings.effective_configuration, PREEMPTION_GATE_SETTINGS)
    configuration["waitForPodsReady"] = UNENFORCED_READINESS
    return replace(
        contents,
        setup_documents=sort_setup_documents(documents),
        settings=KueueSettings(configuration),
        snapshot_work_documents=[],
    )
