"""Build views of submitted work from the journal, for matchers to evaluate."""

from rackproof.kube.objects import get_condition, get_name, get_uid, is_deleting
from rackproof.kube.resources import NODE, POD, Object
from rackproof.matchers.views import NodeView, PodState, PodView, WorkView
from rackproof.scenario.scheduler import get_work_scheduler
from rackproof.scenario.story import Story
from rackproof.scenario.topologies import build_node_views
from rackproof.scenario.work import Work

TERMINAL_STATE_BY_PHASE = {"Succeeded": PodState.SUCCEEDED, "Failed": PodState.FAILED}
TRANSITIONAL_POD_STATES = {PodState.GATED, PodState.UNSCHEDULED, PodState.STARTING, PodState.TERMINATING}
FINAL_POD_STATES = {PodState.UNSCHEDULABLE, PodState.SUCCEEDED}


def list_pods(work: Work) -> list[Object]:
    return list(filter(work.owns_pod, work.story.stage.journal.list_objects(POD)))


def count_pod_changes(story: Story) -> int:
    return sum(change.is_significant for change in story.stage.journal.list_changes(POD))


def build_work_view(work: Work) -> WorkView:
    story, scheduler, pods = work.story, get_work_scheduler(work), list_pods(work)
    status, names = scheduler.get_status(work), story.names
    node_names = {pod["spec"].get("nodeName") for pod in pods}
    used_nodes = [node for node in story.stage.journal.list_objects(NODE) if get_name(node) in node_names]
    nodes = build_node_views(story, used_nodes, status.flavor_names)
    pod_views = [build_pod_view(work, pod, nodes) for pod in pods]
    is_finished = status.is_finished if work.queue else _has_completed(work, pod_views)
    return WorkView(
        name=work.name,
        pod_counts={role.name: role.pod_count for role in work.roles},
        pods=pod_views,
        scheduler=scheduler.name,
        queued=bool(work.queue),
        admitted=status.is_admitted and not work.deleted,
        partially_admitted_count=0 if work.deleted else status.partially_admitted_count,
        finished=is_finished and not work.deleted,
        failure=names.replace_object_names(status.failure) if is_finished else "",
        deleted=work.deleted,
        rejection=work.rejection,
        refusal=names.replace_object_names(status.pending_message),
        pending_reason=status.pending_reason,
        flavors=[
            (role, {resource: names.get_display_name(flavor) for resource, flavor in flavors.items()})
            for role, flavors in status.flavors
        ],
        evictions=sorted([*scheduler.list_evictions(work), *work.pod_evictions], key=lambda eviction: eviction.time),
        pending_checks=status.pending_checks,
        diagnostic=" ".join(filter(None, [*(get_hint() for get_hint in work.hint_providers), *work.blocking_reasons])),
    )


def has_pods_in_transition(work: Work) -> bool:
    """Return whether pods of `work` are still expected to be created, to start or to terminate."""
    view = build_work_view(work)
    awaits_admission = view.queued and not view.admitted and len(view.started) >= view.partially_admitted_count
    if view.is_started or view.ended or awaits_admission:
        return any(pod.state is PodState.TERMINATING for pod in view.pods)
    if any(role.is_held for role in work.roles) or work.blocking_reasons:
        return False
    if not work.kind.replaces_pods:
        return any(pod.state in TRANSITIONAL_POD_STATES for pod in view.pods)
    return not any(pod.state in FINAL_POD_STATES for pod in view.pods)


def _has_completed(work: Work, pod_views: list[PodView]) -> bool:
    """Return whether `work`, which is in no queue, has succeeded. Its owner may create more pods after these."""
    if work.objects and work.kind.can_finish and work.kind.resource != POD:
        uid, changes = get_uid(work.objects[0]), work.story.stage.journal.list_changes(work.resource)
        owner = next((change.object for change in reversed(changes) if change.uid == uid), work.objects[0])
        if (is_complete := work.kind.has_completed(owner)) is not None:
            return is_complete
    return bool(pod_views) and all(view.state is PodState.SUCCEEDED for view in pod_views)


def build_pod_view(work: Work, pod: Object, nodes: dict[str, NodeView]) -> PodView:
    node = nodes.get(pod["spec"].get("nodeName"))
    state = get_pod_state(pod, node is not None)
    if state is PodState.RUNNING and node and not node.is_ready:
        state = PodState.NODE_NOT_READY
    message = (
        "" if state is PodState.RUNNING else work.story.names.replace_object_names(_get_diagnostic_message(work, pod))
    )
    return PodView(get_uid(pod), work.get_pod_role(pod), work.get_pod_rank(pod), state, node, message)


def get_pod_state(pod: Object, node_exists: bool = True) -> PodState:
    phase = pod["status"].get("phase")
    if phase in TERMINAL_STATE_BY_PHASE:
        return TERMINAL_STATE_BY_PHASE[phase]
    if is_deleting(pod):
        return PodState.TERMINATING
    if pod["spec"].get("nodeName"):
        return PodState.ORPHANED if not node_exists else PodState.RUNNING if phase == "Running" else PodState.STARTING
    if pod["spec"].get("schedulingGates"):
        return PodState.GATED
    scheduled = get_condition(pod, "PodScheduled") or {}
    return PodState.UNSCHEDULABLE if scheduled.get("reason") == "Unschedulable" else PodState.UNSCHEDULED


def _get_diagnostic_message(work: Work, pod: Object) -> str:
    condition_types = (*get_work_scheduler(work).pod_conditions, "DisruptionTarget", "PodScheduled")
    conditions = (get_condition(pod, condition_type) or {} for condition_type in condition_types)
    return next(
        (entry["message"] for entry in conditions if entry.get("message") and entry.get("reason") != "SchedulingGated"),
        "",
    )
