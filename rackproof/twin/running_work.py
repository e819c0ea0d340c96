"""Replay a snapshot's work: Workloads that reserve the same quota or have the same queue order, and their pods.

Their jobs are not copied. A thread emulates the job behavior that is needed: creating pods when Kueue admits a pending
Workload, and stopping when Kueue evicts one.
"""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from rackproof.errors import InfrastructureError, Unsupported
from rackproof.files.contents import PENDING_WORK
from rackproof.files.documents import Document
from rackproof.kube.api import NotFoundError, map_concurrently
from rackproof.kube.objects import get_condition, get_name, get_uid
from rackproof.kube.resources import NODE, POD, Object
from rackproof.matchers.views import Eviction
from rackproof.scenario.judge import judge_of
from rackproof.scenario.pod_losses import PREEMPTION, PodLoss, describe_pod_loss, list_pod_losses
from rackproof.scenario.stage import Stage
from rackproof.scenario.status import Timer
from rackproof.scenario.story import Story
from rackproof.scenario.submission import NO_SETTINGS
from rackproof.scenario.timers import list_toleration_timers
from rackproof.scenario.work import BACKGROUND_WORK, UNKNOWN_ROLE, WORKER, Kind, Role, Work
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.timers import list_snapshot_timers
from rackproof.twin.admission_checks import JSON_PATCH
from rackproof.twin.base import FileLoader, translate_api_errors
from rackproof.twin.devices import TemplateCopier, is_device_workload, replay_claims
from rackproof.twin.dry_run import NO_QUEUE
from rackproof.twin.replay_objects import (
    REPLAY_NAMESPACE,
    build_assigned_pods,
    build_bound_pod,
    build_distinct_workload,
    build_pods_ready_condition,
    build_workload,
    get_job_name,
    get_workload_resource,
)


class ReplayedKind(Kind):
    """A snapshot's work. Its objects are its pods and then its Workload, if it has one."""

    resource = POD
    can_finish = replaces_pods = has_job_object = False

    def build_manifests(self, work: Work) -> list[Object]:
        raise Unsupported(f'A snapshot does not hold the manifest of "{work.name}".')


class WorkReplayer:
    def __init__(self, story: Story) -> None:
        self._story = story
        self.works: list[Work] = []
        self.pending_works: set[Work] = set()
        """The work that was pending in the snapshot."""
        self._by_workload_uid: dict[str, Work] = {}
        self._stop_event = threading.Event()
        self._pending_pod_starts: dict[str, Work] = {}
        """By Workload UID, the work that was pending in the snapshot and whose pods do not all have a node."""

    def register_documents(self, documents: Sequence[Document]) -> list[Work]:
        """Register one `Work` for each of `documents`, named `namespace/name`."""
        story, works = self._story, []
        name_counts = Counter(work.name for work in self.works)
        story.get_singleton(FileLoader).declare_api_versions(documents)
        for document in documents:
            story.get_singleton(FileLoader).require_namespace(document.namespace, document)
            name = f"{document.namespace}/{document.name}"
            name_counts[name] += 1
            name = name if name_counts[name] == 1 else f"{name} ({name_counts[name]})"
            workload = document.body.get("workload")
            pod_count = _count_active_pods(workload) if workload else len(document.body.get("pods", ()))
            role_name = UNKNOWN_ROLE if workload and len(workload["spec"]["podSets"]) > 1 else WORKER
            work = Work(story, name, document.name, ReplayedKind(NO_SETTINGS), [Role(role_name, pod_count)])
            work.namespace, work.has_identity_labels = document.namespace, False
            work.source_budget = document.body.get("disruptionBudget")
            if workload:
                work.short_name = f"{document.namespace}/{get_job_name(document.name)}"
                work.queue, work.scheduler_name = workload["spec"].get("queueName") or NO_QUEUE, kueue.NAME
            works.append(
                story.cast.add("work" if name in story.plan.declarations.named_work else BACKGROUND_WORK, work)
            )
        self.works += works
        self.pending_works |= {work for work, entry in zip(works, documents, strict=True) if entry.kind == PENDING_WORK}
        return works

    def start_replay(self, works: Sequence[Work], documents: Sequence[Document]) -> None:
        """Create the Workloads and pods. Call before their queues exist, or Kueue may readmit them elsewhere."""
        stage = self._story.stage
        stage.start_watch(POD, kueue.WORKLOAD)
        queued_documents = [document for document in documents if "workload" in document.body]
        workloads = dict(zip(map(id, queued_documents), create_workloads(stage, queued_documents), strict=True))
        nodes = {get_name(node): node for node in stage.journal.list_objects(NODE)}
        pod_lists = map_concurrently(lambda document: create_bound_pods(self._story, document, nodes), documents)
        for work, document, pods in zip(works, documents, pod_lists, strict=True):
            work.objects = list(pods)
            work.has_pod_priority = any("priorityClassName" in pod["spec"] for pod in pods)
            if workload := workloads.get(id(document)):
                work.objects.append(workload)
                self._by_workload_uid[get_uid(workload)] = work
                if document.kind == PENDING_WORK:
                    self._pending_pod_starts[get_uid(workload)] = work
            for pod in pods:
                stage.journal.wait_for_write(POD, pod)
        self._story.finalizers.append(self._stop_event.set)
        threading.Thread(target=self._emulate_jobs, daemon=True).start()

    def enqueue_pending_work(self) -> None:
        """Move the pending Workloads to their queues, in their order. Call once those queues count the running work."""
        works = sorted(self._pending_pod_starts.values(), key=lambda work: -work.objects[-1]["spec"].get("priority", 0))
        if not works:
            return
        synchronizer, stage = judge_of(self._story), self._story.stage
        synchronizer.event()
        for work in works:
            patch = {"spec": {"queueName": None if work.queue == NO_QUEUE else work.queue}}
            written = stage.api.patch(kueue.WORKLOAD, work.object_name, patch, work.namespace)
            stage.journal.wait_for_write(kueue.WORKLOAD, written)
        synchronizer.wait_until_stable()

    def refresh_usage(self) -> None:
        """Patch each replayed Workload so that Kueue recomputes its usage. Call after their queues exist.

        A new queue counts Workloads without the requests that limits imply, so their nodes would appear free. Kueue
        counts those requests on any later update.
        """
        stage, annotation_patch = self._story.stage, {"metadata": {"annotations": {"rackproof.test/from": "snapshot"}}}

        def patch_workload(workload: Object) -> None:
            # A draining queue may have evicted the Workload in the meantime.
            with suppress(NotFoundError):
                stage.api.patch(kueue.WORKLOAD, get_name(workload), annotation_patch, workload["metadata"]["namespace"])

        map_concurrently(
            patch_workload,
            [
                workload
                for workload in stage.journal.list_objects(kueue.WORKLOAD)
                if get_uid(workload) in self._by_workload_uid and kueue.has_quota_reservation(workload)
            ],
        )

    def list_started_work(self) -> list[str]:
        """List the names of the work that was pending in the snapshot, and that has quota now."""
        workloads = filter(kueue.has_quota_reservation, self._story.stage.journal.list_objects(kueue.WORKLOAD))
        works = (self._by_workload_uid.get(get_uid(workload)) for workload in workloads)
        return [work.name for work in works if work in self.pending_works]

    def get_eviction_messages(self) -> dict[str, str]:
        """Return the message of each eviction by Kueue or kube-scheduler, by the name of the work."""
        return {name: eviction.message for name, eviction in self.find_evictions().items()}

    def find_evictions(self) -> dict[str, Eviction]:
        evictions = {}
        for work, losses in self._list_losses():
            for loss in losses:
                if loss.reason == PREEMPTION:
                    message = f"{describe_pod_loss(self._story, loss)}."
                    evictions[work.name] = Eviction(PREEMPTION, message)
        for change in self._story.stage.journal.list_changes(kueue.WORKLOAD):
            if change.uid in self._by_workload_uid and (evicted_condition := kueue.get_eviction(change.object)):
                evictions[self._by_workload_uid[change.uid].name] = Eviction(
                    evicted_condition["reason"], evicted_condition["message"], change.observed_at, kueue.NAME
                )
        return evictions

    def list_disrupted_work(self) -> list[tuple[Work, list[PodLoss]]]:
        """List the work that has lost pods, unless Kueue has replaced their nodes or a step has asserted it."""
        workloads = {get_uid(workload): workload for workload in self._story.stage.journal.list_objects(kueue.WORKLOAD)}
        disrupted = []
        for work, losses in self._list_losses():
            workload = workloads.get(get_uid(work.objects[-1]))
            assigned_nodes = kueue.get_assigned_hostnames(workload) if workload else set()
            # A topology assignment that has changed is Kueue's replacement of a node.
            is_replaced = assigned_nodes and assigned_nodes != kueue.get_assigned_hostnames(work.objects[-1])
            failed_nodes = {loss.pod["spec"]["nodeName"] for loss in losses}
            if not (is_replaced and assigned_nodes.isdisjoint(failed_nodes)) and not work.asserted_eviction_counts:
                disrupted.append((work, losses))
        return disrupted

    def list_timers(self) -> list[Timer]:
        pods = {get_uid(pod): pod for pod in self._story.stage.journal.list_objects(POD)}
        owners = {get_uid(pod): work.name for work in self.works for pod in work.objects}
        named_pods = [(owners[uid], pods[uid]) for uid in owners.keys() & pods]
        return [*list_snapshot_timers(self._story), *list_toleration_timers(self._story, named_pods)]

    def create_replacement(self, work: Work, lost_pod: Object) -> Object:
        """Create an unbound pod like `lost_pod`, with the constraints of the work's pod set and flavors."""
        api, workload = self._story.stage.api, work.objects[-1]
        pod_sets = workload["spec"]["podSets"]
        spec = {"containers": lost_pod["spec"]["containers"], "tolerations": [{"operator": "Exists"}]}
        # A snapshot does not say to which of several pod sets a pod belongs.
        if len(pod_sets) == 1:
            template, [assignment] = pod_sets[0]["template"]["spec"], kueue.list_assignments(workload)
            flavors = [api.get(kueue.FLAVOR, name)["spec"] for name in set(assignment.get("flavors", {}).values())]
            spec["affinity"], spec["nodeSelector"] = template.get("affinity"), dict(template.get("nodeSelector", {}))
            spec["tolerations"] = list(template.get("tolerations", ()))
            for flavor in flavors:
                spec["nodeSelector"] |= flavor.get("nodeLabels", {})
                spec["tolerations"] += flavor.get("tolerations", ())
        spec["resourceClaims"] = self._story.get_singleton(TemplateCopier).copy_claims(lost_pod)
        return api.create(POD, {"metadata": {"generateName": "replacement-"}, "spec": spec}, REPLAY_NAMESPACE)

    def _list_losses(self) -> list[tuple[Work, list[PodLoss]]]:
        if not self.works:
            return []
        indexes = {get_uid(pod): index for index, work in enumerate(self.works) for pod in work.objects}
        event_times = [event.timestamp for event in judge_of(self._story).events]
        losses_by_index = defaultdict(list)
        for loss in list_pod_losses(self._story, lambda pod: get_uid(pod) in indexes, event_times):
            if loss.reason:
                losses_by_index[indexes[get_uid(loss.pod)]].append(loss)
        return [(self.works[index], losses) for index, losses in losses_by_index.items()]

    def _emulate_jobs(self) -> None:
        journal = self._story.stage.journal
        try:
            while not self._stop_event.is_set():
                if journal.try_wait_until(self._list_job_actions):
                    for run_action in self._list_job_actions():
                        run_action()
        except InfrastructureError as error:
            journal.set_failure(error)
        except Unsupported as error:
            journal.set_failure(InfrastructureError(str(error)))

    def _list_job_actions(self) -> list[Callable[[], None]]:
        journal = self._story.stage.journal
        actions: list[Callable[[], None]] = []
        for uid, work in self._by_workload_uid.items():
            if work.deleted or not (workload := journal.find_object_by_uid(kueue.WORKLOAD, uid)):
                continue
            if kueue.get_eviction(workload):
                actions.append(partial(self._stop_job, work))
            elif uid in self._pending_pod_starts and kueue.is_admitted(workload):
                pods = [journal.find_object_by_uid(POD, get_uid(pod)) for pod in work.objects[:-1]]
                if not pods and work.pod_count:
                    actions.append(partial(self._start_job, work, workload))
                elif all(pod and "nodeName" in pod["spec"] for pod in pods):
                    actions.append(partial(self._report_pods_ready, workload))
        return actions

    def _stop_job(self, work: Work) -> None:
        api = self._story.stage.api
        work.deleted, (*pods, workload) = True, work.objects
        for pod in pods:
            api.delete(POD, get_name(pod), REPLAY_NAMESPACE, gracePeriodSeconds="0")
        api.delete(kueue.WORKLOAD, get_name(workload), workload["metadata"]["namespace"])

    def _start_job(self, work: Work, workload: Object) -> None:
        api = self._story.stage.api
        flavor_specs = {get_name(flavor): flavor.get("spec", {}) for flavor in api.items(kueue.FLAVOR)}
        pods = [
            self._story.get_singleton(TemplateCopier).copy_templates(pod, workload["metadata"]["namespace"])
            for pod in build_assigned_pods(workload, flavor_specs, self._story.profile.image)
        ]
        work.objects = [*map_concurrently(lambda pod: api.create(POD, pod, REPLAY_NAMESPACE), pods), workload]

    def _report_pods_ready(self, workload: Object) -> None:
        """Without this condition, waitForPodsReady would evict the Workload, or block all other admissions."""
        del self._pending_pod_starts[get_uid(workload)]
        path = kueue.WORKLOAD.build_path(workload["metadata"]["namespace"], get_name(workload), "status")
        operations = [{"op": "add", "path": "/status/conditions/-", "value": build_pods_ready_condition()}]
        with suppress(NotFoundError):
            self._story.stage.api.request_json("PATCH", path, operations, content_type=JSON_PATCH)


def create_workloads(stage: Stage, documents: Sequence[Document], **spec_overrides: object) -> list[Object]:
    """Create the Workload of each of `documents` with its recorded status. No queue may be able to admit them yet."""

    def create_workload(document: Document) -> Object:
        workload = document.body["workload"]
        body = (
            build_distinct_workload(document.name, workload, queueName=kueue.HOLDING_QUEUE)
            if document.kind == PENDING_WORK
            else build_workload(document.name, workload, **spec_overrides)
        )
        with translate_api_errors(document):
            return stage.api.create(get_workload_resource(workload), body, document.namespace)

    def set_status(document: Document) -> Object:
        workload = document.body["workload"]
        status = _build_queue_time_status(document) if document.kind == PENDING_WORK else workload["status"]
        with translate_api_errors(document):
            resource = get_workload_resource(workload)
            return stage.api.patch(resource, document.name, {"status": status}, document.namespace, "status")

    def has_status(uid: str) -> bool:
        workload = stage.journal.find_object_by_uid(kueue.WORKLOAD, uid)
        return bool(workload and (get_condition(workload, "QuotaReserved") or is_device_workload(stage, workload)))

    uids = list(map(get_uid, map_concurrently(create_workload, documents)))
    stage.journal.wait_until("Kueue to evaluate the snapshot's Workloads", lambda: all(map(has_status, uids)))
    workloads = map_concurrently(set_status, documents)
    for workload in workloads:
        stage.journal.wait_for_write(kueue.WORKLOAD, workload)
    return workloads


def create_bound_pods(story: Story, document: Document, nodes: Mapping[str, Object]) -> list[Object]:
    pods = []
    with translate_api_errors(document):
        for snapshot_pod in document.body.get("pods", ()):
            body = build_bound_pod(document, snapshot_pod, nodes, story.profile.image)
            pods.append(story.stage.api.create(POD, body, REPLAY_NAMESPACE))
            replay_claims(story, snapshot_pod, pods[-1])
    return pods


def _build_queue_time_status(document: Document) -> Object:
    """The API server sets creationTimestamp. Kueue orders a Workload by this condition's time instead, if it has it."""
    condition = {"type": "Evicted", "status": "True", "reason": "AdmissionCheck", "message": kueue.QUEUE_TIME_MESSAGE}
    return {"conditions": [condition | {"lastTransitionTime": document.body.get("queuedAt")}]}


def _count_active_pods(workload: Object) -> int:
    counts = {pod_set["name"]: pod_set["count"] for pod_set in workload["spec"]["podSets"]}
    if "status" not in workload:
        return int(sum(counts.values()))
    reclaimable_count = sum(entry["count"] for entry in workload["status"].get("reclaimablePods", ()))
    admitted_counts = (entry.get("count", counts.get(entry["name"], 0)) for entry in kueue.list_assignments(workload))
    return int(sum(admitted_counts) - reclaimable_count)
