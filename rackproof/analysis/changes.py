"""The changes that may start a job, and how a trial lab applies and reverts them."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from decimal import Decimal

from rackproof.analysis.devices import SliceCopier
from rackproof.analysis.jobs import PendingJob
from rackproof.analysis.quota_tree import QuotaKey
from rackproof.analysis.running_jobs import RunningJob
from rackproof.analysis.trial_lab import TrialLab
from rackproof.kube.api import map_concurrently
from rackproof.kube.objects import HOSTNAME_LABEL, get_labels, get_name, get_uid, parse_resource_quantity
from rackproof.kube.resources import NODE, Object
from rackproof.schedulers.kueue.quotas import get_quota_entries
from rackproof.twin.capacity import DELAYED_TAINTS


@dataclass(frozen=True)
class Change:
    queue: str | None = None
    """The ClusterQueue of `quota_increments` and `reopens_queue`."""
    quota_increments: Mapping[QuotaKey, Decimal] = field(default_factory=dict)
    reopens_queue: bool = False
    ended_jobs: tuple[RunningJob, ...] = ()
    withdrawn_jobs: tuple[PendingJob, ...] = ()
    level_key: str | None = None
    """Replaces the job's required level. With "", the job only prefers that level."""
    tolerated_taints: tuple[Object, ...] = ()
    restored_nodes: tuple[str, ...] = ()
    """They are cordoned or not ready, and become schedulable."""
    copied_nodes: tuple[str, ...] = ()
    """For each entry, a node like it is added to its domain."""

    def apply_to_job(self, job: PendingJob) -> PendingJob:
        if self.level_key is None and not self.tolerated_taints:
            return job
        job = replace(
            job, workloads=deepcopy(job.workloads), unqueued_pods=[deepcopy(pod) for pod in job.unqueued_pods]
        )
        tolerations = [
            {"key": taint["key"], "operator": "Exists", "effect": taint["effect"]} for taint in self.tolerated_taints
        ]
        for template in job.unqueued_pods or [pod_set["template"] for pod_set in job.pod_sets]:
            template["spec"]["tolerations"] = [*template["spec"].get("tolerations", ()), *tolerations]
        for request in (pod_set.get("topologyRequest", {}) for pod_set in job.pod_sets):
            if self.level_key is not None and (required_key := request.pop("required", None)):
                request |= {"required": self.level_key} if self.level_key else {"preferred": required_key}
        return job


class ChangeApplier:
    """Moves a lab from its state at construction to that state with one `Change`."""

    def __init__(self, lab: TrialLab) -> None:
        self._lab, self._baseline_jobs, self._change = lab, list(lab.running), Change()
        self._added_nodes: list[Object] = []
        self._slice_copier = SliceCopier(lab.story, lab.cluster.devices)
        self.absent_jobs: Sequence[RunningJob] = ()
        """The jobs of the baseline that are not started again, since they are the subject of the trials."""
        self.has_changed_nodes = False
        """The last `apply_change` changed nodes or pods, which the schedulers may not have observed yet."""

    def apply_change(self, change: Change) -> None:
        """Revert everything since the baseline, the jobs that have started included, and apply `change`."""
        lab, jobs = (
            self._lab,
            [job for job in self._baseline_jobs if job not in (*change.ended_jobs, *self.absent_jobs)],
        )
        lab.remove_queue_heads()
        self.has_changed_nodes = bool(set(lab.running) - set(jobs) or change.restored_nodes or change.copied_nodes)
        lab.running.set_jobs(jobs)
        self._set_restored_nodes(change.restored_nodes)
        self._set_copied_nodes(change.copied_nodes)
        self.apply_quotas(change)

    def apply_quotas(self, change: Change) -> None:
        """Apply only the changes to the ClusterQueue. The rest of `change` must be applied already."""
        old_patches, new_patches = (self._build_queue_patches(entry) for entry in (self._change, change))
        if old_patches != new_patches:
            original_patches = {name: self._build_queue_patch(Change(name)) for name in old_patches}
            self._lab.patch_queues(original_patches | new_patches)
        self._change = change

    def _build_queue_patches(self, change: Change) -> dict[str, Object]:
        is_changed = change.quota_increments or change.reopens_queue
        return {change.queue: self._build_queue_patch(change)} if change.queue and is_changed else {}

    def _build_queue_patch(self, change: Change) -> Object:
        spec = deepcopy(self._lab.cluster.queues[change.queue or ""]["spec"])
        for key, increment in change.quota_increments.items():
            entry = get_quota_entries(spec)[key]
            entry["nominalQuota"] = f"{(parse_resource_quantity(entry['nominalQuota']) + increment).normalize():f}"
        stop_policy = "None" if change.reopens_queue else spec.get("stopPolicy", "None")
        return {"resourceGroups": spec.get("resourceGroups"), "stopPolicy": stop_policy}

    def _set_restored_nodes(self, names: tuple[str, ...]) -> None:
        stage = self._lab.story.stage

        def patch_node(name: str) -> None:
            node = self._lab.cluster.nodes[name]
            node = build_schedulable_node(node) if name in names else node
            spec = {"unschedulable": node["spec"].get("unschedulable", False), "taints": node["spec"].get("taints")}
            stage.api.patch(NODE, name, {"status": {"conditions": node["status"]["conditions"]}}, subresource="status")
            stage.journal.wait_for_write(NODE, stage.api.patch(NODE, name, {"spec": spec}))

        map_concurrently(patch_node, set(names) ^ set(self._change.restored_nodes))

    def _set_copied_nodes(self, names: tuple[str, ...]) -> None:
        stage, journal = self._lab.story.stage, self._lab.story.stage.journal
        if names == self._change.copied_nodes:
            return

        def add_node(index: int) -> Object:
            node, name = build_schedulable_node(self._lab.cluster.api_nodes[names[index]]), f"added-node-{index + 1}"
            metadata = {"name": name, "labels": get_labels(node) | {HOSTNAME_LABEL: name}}
            created_node = stage.create(NODE, {"metadata": metadata, "spec": node["spec"], "status": node["status"]})
            journal.wait_for_write(NODE, created_node)
            return created_node

        map_concurrently(lambda node: stage.api.delete(NODE, get_name(node)), self._added_nodes)
        journal.wait_until(
            "the nodes of a trial to be deleted",
            lambda: not any(journal.find_object_by_uid(NODE, get_uid(node)) for node in self._added_nodes),
        )
        self._added_nodes = map_concurrently(add_node, range(len(names)))
        self._slice_copier.set_nodes(dict(zip(map(get_name, self._added_nodes), names, strict=True)))


def build_schedulable_node(node: Object) -> Object:
    """Return `node` as it would be if it were ready and not cordoned."""
    taints = [taint for taint in node["spec"].get("taints", ()) if taint["key"] not in DELAYED_TAINTS]
    conditions = [
        entry | {"status": "True"} if entry["type"] == "Ready" else entry for entry in node["status"]["conditions"]
    ]
    return node | {"spec": {"taints": taints}, "status": node["status"] | {"conditions": conditions}}
