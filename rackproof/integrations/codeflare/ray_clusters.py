"""Create Ray clusters with the CodeFlare SDK, and query their status through it."""

from rackproof.errors import InfrastructureError, Mistake, Unsupported
from rackproof.integrations.codeflare.client import CodeFlareClient
from rackproof.kube.objects import get_labels, is_condition_true
from rackproof.kube.resources import Object
from rackproof.scenario import work_events
from rackproof.scenario.judge import judge_of
from rackproof.scenario.kinds.ray_cluster import RayCluster
from rackproof.scenario.observation import build_work_view
from rackproof.scenario.roles import HEAD
from rackproof.scenario.story import Story
from rackproof.scenario.submission import NO_SETTINGS, prepare_submission
from rackproof.scenario.templates import build_identity_toleration
from rackproof.scenario.value_parsers import ResourceList
from rackproof.scenario.work import WORKER, Role, Work
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.queues import FLAVOR_ENTITY, KueueQueue

SDK_REQUIREMENT = ("codeflare-sdk", ">=0.40")


class SdkRayCluster(RayCluster):
    """A RayCluster whose manifest the SDK writes."""


def start_cluster(story: Story, name: str, queue: KueueQueue, worker_count: int, requests: ResourceList) -> None:
    if "ephemeral-storage" in requests:
        raise Mistake("The CodeFlare SDK has no way to ask for storage.")
    if queue.resolve_submission_queue(story).namespace:
        raise Unsupported(
            f'The CodeFlare SDK works in the scenario\'s own namespace, and "{queue.name}" is in another.'
        )
    roles = [Role(HEAD, 1), Role(WORKER, worker_count, requests)]
    work = Work(story, name, story.names.generate_name(name), SdkRayCluster(NO_SETTINGS), roles, queue.object_name)
    # The SDK does not label pods.
    work.scheduler_name, work.has_identity_labels = queue.scheduler_name, False
    story.cast.add("work", work)
    story.need(*work.kind.components)
    # The SDK accepts no node selector, so only a queue keeps its pods off other scenarios' nodes.
    story.requirements.exclusive |= not queue.exists
    client, stage = _get_sdk_client(story), story.stage
    stage.start_watch(work.kind.resource)
    stage.register_for_cleanup(work.kind.resource)
    prepare_submission(work)
    client.start_cluster(**_build_cluster_configuration(work, worker_count, requests))
    work.objects = stage.api.items(
        work.kind.resource, stage.namespace, fieldSelector=f"metadata.name={work.object_name}"
    )
    if not work.objects:
        raise InfrastructureError(
            f'The CodeFlare SDK did not make "{name}". It printed: '
            f"{story.names.replace_object_names(client.last_output)}"
        )
    work.queue = get_labels(work.objects[0]).get(kueue.qualify_key("queue-name"))


def shut_down_cluster(work: Work) -> None:
    _require_sdk_cluster(work)
    work_events.delete_work(work, lambda _: _get_sdk_client(work.story).shut_down_cluster(work.object_name))


def is_reported_ready(work: Work) -> bool:
    """Return the SDK's readiness result, after KubeRay's status matches the running pods."""
    _require_sdk_cluster(work)
    judge = judge_of(work.story)

    def is_status_current() -> bool:
        view = build_work_view(work)
        cluster = work.story.stage.journal.find_object(work.kind.resource, work.object_name) or {}
        status = cluster.get("status", {})
        ready_pod_count = is_condition_true(cluster, "HeadPodReady") + status.get("readyWorkerReplicas", 0)
        return bool(status) and ready_pod_count == len(view.running)

    judge.wait_until_stable(stop_condition=lambda: build_work_view(work).runs)
    if not judge.wait_until(is_status_current):
        raise InfrastructureError(f'KubeRay never brought the status of "{work.name}" up to date.')
    return _get_sdk_client(work.story).is_ready(work.object_name)


def list_queues_with_flavor(story: Story, flavor_name: str) -> list[str]:
    flavor = story.cast.get(FLAVOR_ENTITY, flavor_name)
    return [
        story.names.get_display_name(name) for name in _get_sdk_client(story).list_queues_by_flavor(flavor.object_name)
    ]


def _build_cluster_configuration(work: Work, worker_count: int, requests: ResourceList) -> Object:
    core_requests = {resource: requests[resource] for resource in ("cpu", "memory") if resource in requests}
    return {
        "name": work.object_name,
        "local_queue": work.queue,
        "num_workers": worker_count,
        **{
            f"worker_{resource}_{bound}": quantity
            for resource, quantity in core_requests.items()
            for bound in ("requests", "limits")
        },
        "worker_extended_resource_requests": {
            resource: int(quantity) for resource, quantity in requests.items() if resource not in core_requests
        },
        "head_tolerations": [build_identity_toleration(work)],
        "image": work.story.profile.image,
        "labels": work.story.stage.labels,
    }


def _get_sdk_client(story: Story) -> CodeFlareClient:
    story.requirements.versions.append(SDK_REQUIREMENT)
    story.requirements.legacy_apis = True
    return story.get_singleton(_start_sdk_client)


def _start_sdk_client(story: Story) -> CodeFlareClient:
    client = CodeFlareClient(story.stage.api.export_credentials(), story.stage.namespace)
    story.finalizers.append(client.close)
    return client


def _require_sdk_cluster(work: Work) -> None:
    work.require_generated("was not started with the CodeFlare SDK")
    if not isinstance(work.kind, SdkRayCluster):
        raise Mistake(f'"{work.name}" was not started with the CodeFlare SDK.')
