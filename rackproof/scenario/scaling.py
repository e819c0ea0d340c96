"""Change the pod count of submitted work."""

from collections.abc import Callable
from dataclasses import replace

from rackproof.errors import Mistake, Unsupported
from rackproof.kube.api import ApiError
from rackproof.kube.objects import get_name, get_uid
from rackproof.kube.resources import Object
from rackproof.matchers.views import Eviction
from rackproof.scenario.judge import judge_of
from rackproof.scenario.observation import build_work_view, list_pods
from rackproof.scenario.roles import HEAD
from rackproof.scenario.submission import AUTHORIZATION_DENIAL_PATTERN, is_admission_denial
from rackproof.scenario.work import WORKER, Role, Work, get_count
from rackproof.scenario.work_events import require_not_deleted

type SpecPatchBuilder = Callable[[Object, int], Object]
"""Takes the current spec and the pod count, and returns a merge patch for the spec."""


def scale_work(work: Work, pod_count: int) -> None:
    """Scale `work` to `pod_count` pods, which counts as the setting `pods` does, and wait until it is stable."""
    work.require_job_object("the job that would create its pods")
    if not (build_patch := PATCH_BUILDER_BY_KIND.get(work.resource.kind)):
        raise Unsupported(
            f'"{work.name}" is a {work.resource.kind}, and these can be scaled: {", ".join(PATCH_BUILDER_BY_KIND)}.'
        )
    require_not_deleted(work)
    if work.is_finish_requested:
        raise Mistake(f'"{work.name}" finished in an earlier step.')
    story, roles = work.story, _build_scaled_roles(work, pod_count)
    try:
        judge = judge_of(story)
        judge.event()
        view = build_work_view(work)
    finally:
        work.roles = roles
    if view.ended:
        raise Mistake(f'"{work.name}" has ended or was rejected, so it cannot be scaled.')
    work.objects[0] = _patch_owner(work, build_patch, pod_count)
    if work.observed_group_count and work.resource.kind in ("Deployment", "LeaderWorkerSet"):
        work.observed_group_count = get_count(work.objects[0]["spec"])
    judge.wait_until_stable()
    previous_uids = {pod.uid for pod in view.started}
    is_restarted = previous_uids and previous_uids.isdisjoint(map(get_uid, list_pods(work)))
    # A scheduler may revoke an admission that no longer matches its job, without marking it as evicted.
    if is_restarted and len(build_work_view(work).evictions) == len(view.evictions):
        message = "All its pods were stopped when it was scaled, since it is not elastic."
        work.pod_evictions.append(Eviction("Scaled", message, judge.events[-1].timestamp))


def _patch_owner(work: Work, build_patch: SpecPatchBuilder, pod_count: int) -> Object:
    api, name, namespace = work.story.stage.api, get_name(work.objects[0]), work.objects[0]["metadata"]["namespace"]
    try:
        spec_patch = build_patch(api.get(work.resource, name, namespace)["spec"], pod_count)
        return api.patch(work.resource, name, {"spec": spec_patch}, namespace)
    except ApiError as error:
        if AUTHORIZATION_DENIAL_PATTERN.search(error.detail):
            raise Unsupported(f"This user may not scale work: {error.detail}") from None
        if not is_admission_denial(error):
            raise
        detail = work.story.names.replace_object_names(error.detail)
        raise Mistake(f'The cluster does not accept scaling "{work.name}": {detail}') from None


def _build_scaled_roles(work: Work, pod_count: int) -> list[Role]:
    if work.resource.kind == "LeaderWorkerSet" and len(work.roles) > 1:
        leaders, workers = work.roles
        group_count = _divide_evenly(pod_count, work.pod_count // leaders.pod_count)
        return [replace(leaders, pod_count=group_count), replace(workers, pod_count=pod_count - group_count)]
    is_ray = work.resource.kind == "RayCluster"
    workers_roles = [role for role in work.roles if (role.name != HEAD if is_ray else role.name == WORKER)]
    if len(workers_roles) > 1:
        raise Mistake(f'"{work.name}" has several groups of workers, so it is not clear which to scale.')
    if not workers_roles:
        raise Unsupported(f'"{work.name}" was submitted with no {WORKER} pods, so it has none to scale.')
    return [replace(role, pod_count=pod_count) if role is workers_roles[0] else role for role in work.roles]


def _divide_evenly(pod_count: int, group_size: int) -> int:
    if pod_count % group_size:
        raise Mistake(f"{pod_count} pods do not divide evenly into groups of {group_size}.")
    return pod_count // group_size


def _build_job_patch(spec: Object, pod_count: int) -> Object:
    """Only an Indexed Job whose completions equal its parallelism may change them, and both together."""
    completions = spec.get("completions")
    if spec.get("completionMode") == "Indexed" and completions == spec["parallelism"]:
        return {"parallelism": pod_count, "completions": pod_count}
    if completions is not None and completions < pod_count:
        raise Mistake(f"A Job of {completions} completions never runs {pod_count} pods, and they cannot be changed.")
    return {"parallelism": pod_count}


def _build_replica_patch(spec: Object, pod_count: int) -> Object:
    return {"replicas": _divide_evenly(pod_count, get_count(spec.get("leaderWorkerTemplate", {}), "size"))}


def _build_ray_patch(spec: Object, pod_count: int) -> Object:
    """Widen the group's bounds too, since KubeRay clamps its replicas to them."""
    if len(groups := spec["workerGroupSpecs"]) > 1:
        raise Mistake("It has several groups of workers, so it is not clear which to scale.")
    replica_count = _divide_evenly(pod_count, get_count(groups[0], "numOfHosts"))
    counts = {
        "replicas": replica_count,
        "minReplicas": min(replica_count, groups[0].get("minReplicas", 0)),
        "maxReplicas": max(replica_count, groups[0].get("maxReplicas", 0)),
    }
    return {"workerGroupSpecs": [groups[0] | counts]}


def _build_kubeflow_patch(spec: Object, pod_count: int) -> Object:
    key = next(key for key in spec if key.endswith("ReplicaSpecs"))
    return {key: {name: {"replicas": pod_count} for name in spec[key] if name.lower() == WORKER}}


PATCH_BUILDER_BY_KIND: dict[str, SpecPatchBuilder] = {
    "Job": _build_job_patch,
    **dict.fromkeys(("Deployment", "StatefulSet", "LeaderWorkerSet"), _build_replica_patch),
    "RayCluster": _build_ray_patch,
    **dict.fromkeys(("MPIJob", "PyTorchJob", "TFJob", "XGBoostJob", "PaddleJob", "JAXJob"), _build_kubeflow_patch),
}
