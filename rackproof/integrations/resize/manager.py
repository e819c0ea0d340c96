"""Resize a running pod with the API that the Kubernetes version supports, and assert the result."""

from dataclasses import dataclass, field
from functools import cached_property, partial

from hamcrest import assert_that
from hamcrest.core.matcher import Matcher

from rackproof.errors import Mistake, Unsupported
from rackproof.integrations.resize.matchers import (
    EXCEEDS_ALLOCATABLE_MESSAGE,
    ResizeStatus,
    ResizeView,
    resize_was_not_rejected,
)
from rackproof.kube import pod_resources
from rackproof.kube.api import STRATEGIC_PATCH, ForbiddenError, InvalidError
from rackproof.kube.objects import get_name
from rackproof.kube.resources import NODE, POD, Object
from rackproof.matchers.placement import runs
from rackproof.requirements import ClusterOperation
from rackproof.scenario import value_parsers
from rackproof.scenario.judge import judge_of
from rackproof.scenario.nodes import Node
from rackproof.scenario.observation import build_work_view, list_pods
from rackproof.scenario.story import Story
from rackproof.scenario.verdicts import assert_becomes
from rackproof.scenario.work import Work
from rackproof.targets.base import matches_version
from rackproof.targets.emulated_resize import ResizeEmulator

RESIZE_REQUIREMENT, RESIZE_SUBRESOURCE_VERSIONS = ("kubernetes", ">=1.27"), ">=1.32"
PROGRESS_BY_REASON = {
    pod_resources.DEFERRED: ResizeStatus.DEFERRED,
    pod_resources.INFEASIBLE: ResizeStatus.INFEASIBLE,
    "InProgress": ResizeStatus.IN_PROGRESS,
}
INCOMPLETE_STATES = (ResizeStatus.UNACKNOWLEDGED, ResizeStatus.IN_PROGRESS)
KUBELET_RETRY_SECONDS = 90
"""Until 1.33, a real kubelet retries a deferred resize only at its next pod sync."""


@dataclass
class ResizeRequest:
    event_count: int = 0
    """The number of scenario events up to and including this resize."""
    api_error: str = ""
    """The API server's message, if it rejected the resize."""
    previous_status: Object = field(default_factory=dict)
    """The status that the node reported for an earlier resize, which does not apply to this one."""
    is_asserted: bool = False


class ResizeManager:
    def __init__(self, story: Story) -> None:
        self._story = story
        self._last_requests: dict[str, ResizeRequest] = {}
        self._paused_nodes: set[str] = set()
        story.requirements.versions.append(RESIZE_REQUIREMENT)
        story.requirements.version_reasons[RESIZE_REQUIREMENT] = (
            "No pod can be resized in place before Kubernetes 1.27."
        )

    @cached_property
    def emulator(self) -> ResizeEmulator | None:
        stage = self._story.stage
        stage.start_watch(NODE, POD)
        if emulator := stage.node_provider.emulate_resizes(stage.journal, stage.connection.versions["kubernetes"]):
            self._story.finalizers.append(emulator.stop)
        return emulator

    def resize_pod(self, work: Work, quantities: value_parsers.ResourceList) -> None:
        """Resize the pod of `work` to `quantities`, and wait for the node's response unless its resizes are paused."""
        _validate_resize(work, quantities)
        if work.deleted:
            raise Mistake(f'"{work.name}" was deleted in an earlier step.')
        request = self._last_requests[work.name] = ResizeRequest()
        assert_becomes(work, runs(), accept_current_state=True)
        pod, judge = self._wait_for_reported_size(work), judge_of(self._story)
        judge.event()
        request.event_count = len(judge.events)
        try:
            patched_pod = self._send_resize_patch(pod, quantities)
        except (ForbiddenError, InvalidError) as error:
            request.api_error = self._story.names.replace_object_names(error.detail)
            self._story.postconditions.append(
                partial(_assert_rejection_expected, request, self._build_resize_view(work))
            )
            return
        self._story.stage.journal.wait_for_write(POD, patched_pod)
        if patched_pod["spec"] != pod["spec"]:
            request.previous_status = pod_resources.get_resize_status(patched_pod)
        if self.emulator:
            self.emulator.wait_for_sync()
        else:
            judge.wait_until(
                lambda: self._build_resize_view(work).status not in INCOMPLETE_STATES or not build_work_view(work).runs
            )

    def set_paused(self, node: Node, is_paused: bool) -> None:
        if is_paused == (node.name in self._paused_nodes):
            raise Mistake(f'The node "{node.name}" is {"already" if is_paused else "not"} holding back resizes.')
        self._paused_nodes ^= {node.name}
        self._story.requirements.operations.add(ClusterOperation.DEFER_RESIZES)
        if not self.emulator:
            raise Unsupported("A real kubelet cannot be made to hold back a resize.")
        judge_of(self._story).event()
        self.emulator.paused_nodes ^= {node.object_name}
        self.emulator.wait_for_sync()

    def assert_size(self, work: Work, quantities: value_parsers.ResourceList, matcher: Matcher[ResizeView]) -> None:
        _validate_resize(work, quantities)
        if build_work_view(work).runs:
            self._wait_for_reported_size(work)
        self._wait_and_assert(work, matcher)

    def assert_outcome(self, work: Work, matcher: Matcher[ResizeView]) -> None:
        if work.name not in self._last_requests:
            raise Mistake(f'No earlier step resizes "{work.name}".')
        self._last_requests[work.name].is_asserted = True
        self._wait_and_assert(work, matcher)

    def _wait_and_assert(self, work: Work, matcher: Matcher[ResizeView]) -> None:
        judge, request = judge_of(self._story), self._last_requests.get(work.name)
        if self.emulator:
            self.emulator.wait_for_sync()
        elif request and request.event_count < len(judge.events):
            # A later event may have freed capacity, and a real kubelet does not report an unsuccessful retry.
            pending_states = (*INCOMPLETE_STATES, ResizeStatus.DEFERRED)
            self._story.stage.journal.try_wait_until(
                lambda: self._build_resize_view(work).status not in pending_states, KUBELET_RETRY_SECONDS
            )
        assert_that(self._build_resize_view(work), matcher)

    def _wait_for_reported_size(self, work: Work) -> Object:
        if self.emulator:
            self.emulator.wait_for_sync()
        if not self._story.stage.journal.try_wait_until(
            lambda: all(pod_resources.get_actual_requests(pod) is not None for pod in list_pods(work))
        ):
            raise Unsupported("The node does not report a pod's size. Turn on the gate InPlacePodVerticalScaling.")
        return list_pods(work)[0]

    def _send_resize_patch(self, pod: Object, quantities: value_parsers.ResourceList) -> Object:
        """Patch the requests of `pod` to `quantities`, and also each limit that equals its request."""
        stage, [container] = self._story.stage, pod["spec"]["containers"]
        requests, limits = (container["resources"].get(key, {}) for key in ("requests", "limits"))
        # A resource with neither gets a limit only if the other resource has one.
        has_limits = limits.keys() & pod_resources.RESIZABLE_RESOURCES
        new_limits = {name: value for name, value in quantities.items() if limits.get(name) == requests.get(name)}
        resources = {"requests": quantities, **({"limits": new_limits} if has_limits else {})}
        patch = {"spec": {"containers": [{"name": container["name"], "resources": resources}]}}
        subresource = (
            "resize" if matches_version(stage.connection.versions["kubernetes"], RESIZE_SUBRESOURCE_VERSIONS) else None
        )
        return stage.api.patch(POD, get_name(pod), patch, pod["metadata"]["namespace"], subresource, STRATEGIC_PATCH)

    def _build_resize_view(self, work: Work) -> ResizeView:
        view, request = build_work_view(work), self._last_requests.get(work.name)
        if not (pods := list_pods(work)):
            return ResizeView(view)
        actual_size, resize_status = (
            pod_resources.get_actual_requests(pods[0]) or {},
            pod_resources.get_resize_status(pods[0]),
        )
        restart_count = sum(status["restartCount"] for status in pods[0]["status"].get("containerStatuses", ()))
        if not request:
            return ResizeView(view, actual_size, restart_count)
        if request.api_error:
            progress = (
                ResizeStatus.INFEASIBLE if EXCEEDS_ALLOCATABLE_MESSAGE in request.api_error else ResizeStatus.REJECTED
            )
            return ResizeView(view, actual_size, restart_count, progress, request.api_error)
        if not resize_status and actual_size == pod_resources.get_desired_requests(pods[0]):
            return ResizeView(view, actual_size, restart_count, ResizeStatus.APPLIED)
        if resize_status == request.previous_status or resize_status.get("reason") not in PROGRESS_BY_REASON:
            return ResizeView(view, actual_size, restart_count, ResizeStatus.UNACKNOWLEDGED)
        return ResizeView(
            view,
            actual_size,
            restart_count,
            PROGRESS_BY_REASON[resize_status["reason"]],
            resize_status.get("message", ""),
        )


def _validate_resize(work: Work, quantities: value_parsers.ResourceList) -> None:
    work.require_job_object("the containers, limits and resize policy of its pods")
    if work.resource != POD or work.pod_count != 1:
        raise Mistake(f'Only a single pod has a size that can change, and "{work.name}" is not one.')
    if any(len(document.body["spec"].get("containers", ())) > 1 for document in work.documents):
        raise Mistake(f'"{work.name}" has several containers, so it is not clear which to resize.')
    if resources := quantities.keys() - pod_resources.RESIZABLE_RESOURCES:
        raise Mistake(f"Only CPU and memory can be resized, and {min(resources)} is neither.")


def _assert_rejection_expected(request: ResizeRequest, view: ResizeView) -> None:
    """Fail if no step asserted on a rejected resize, since later assertions may pass only because of it."""
    if not request.is_asserted:
        assert_that(view, resize_was_not_rejected())
