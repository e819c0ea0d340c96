"""Emulate the controllers of admission checks. The lab does not run them, so the scenario sets each result."""

import re
from dataclasses import dataclass

from hamcrest import assert_that

from rackproof.errors import find_closest_match
from rackproof.files.documents import Document
from rackproof.kube.objects import format_current_time, get_condition, get_name, get_uid, is_condition_true
from rackproof.kube.resources import Object, Resource
from rackproof.scenario.judge import judge_of
from rackproof.scenario.observation import build_work_view
from rackproof.scenario.story import Story
from rackproof.scenario.work import Work
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.workloads import list_workloads
from rackproof.twin.base import FileLoader
from rackproof.twin.configuration_matchers import has_pending_check

ADMISSION_CHECK = Resource(kueue.API_VERSION, "AdmissionCheck", "admissionchecks", namespaced=False)
PROVISIONING_REQUEST = Resource("autoscaling.x-k8s.io/v1", "ProvisioningRequest", "provisioningrequests")
PROVISIONING_CONTROLLER = kueue.qualify_key("provisioning-request")
KUEUE_CONTROLLERS = (PROVISIONING_CONTROLLER, kueue.qualify_key("multikueue"))
KUEUE_DOMAIN = "kueue.x-k8s.io"
# A domain that consists only of these words belongs to no third party.
UPSTREAM_DOMAIN_WORDS = ("autoscaling", "io", "k8s", "kubernetes", "kueue", "sh", "sigs", "x")
JSON_PATCH = "application/json-patch+json"
STATUS_MESSAGE = "Answered by the scenario."


@dataclass(frozen=True)
class AdmissionCheck:
    name: str
    is_provisioning: bool
    """Whether Kueue runs the check itself, with a ProvisioningRequest to the cluster autoscaler."""


class SourceCheckState:
    """The status of the admission checks in the cluster from which the files were read."""

    def __init__(self, story: Story) -> None:
        self.is_active: dict[str, bool] = {}
        """By name. Applying a file does not change a status, so no later file activates an inactive check."""
        self.serves_provisioning = True


def register_check(story: Story, document: Document) -> None:
    source_state, controller_name = (
        story.get_singleton(SourceCheckState),
        str(document.body.get("spec", {}).get("controllerName")),
    )
    if document.source_status is not None:
        # An unquoted True is a boolean.
        status = str((get_condition({"status": document.source_status}, "Active") or {}).get("status", "Unknown"))
        source_state.is_active[document.name] = source_state.is_active.get(document.name, True) and status == "True"
        # Kueue reports on all of its provisioning checks unless the cluster lacks the ProvisioningRequest API.
        if controller_name == PROVISIONING_CONTROLLER and status == "Unknown":
            source_state.serves_provisioning = False
    elif controller_name not in KUEUE_CONTROLLERS and resembles_kueue_controller(controller_name):
        story.get_singleton(FileLoader).report_notice(
            f'{document} stays inactive: Kueue has no controller "{controller_name}". '
            f'Did you mean "{find_closest_match(controller_name, KUEUE_CONTROLLERS, cutoff=0)}"?'
        )
    check = AdmissionCheck(
        document.name, controller_name == PROVISIONING_CONTROLLER and source_state.serves_provisioning
    )
    story.cast.put("check", check)
    if check.is_provisioning:
        story.need("autoscaler")


def set_active_condition(story: Story, check_object: Object) -> None:
    """Set the Active condition on behalf of the check's controller. Kueue sets it for its own controllers."""
    controller_name = check_object["spec"]["controllerName"]
    if controller_name not in KUEUE_CONTROLLERS:
        is_active = story.get_singleton(SourceCheckState).is_active.get(
            get_name(check_object), not resembles_kueue_controller(controller_name)
        )
        story.stage.api.patch(
            ADMISSION_CHECK, get_name(check_object), _build_condition_patch("Active", is_active), subresource="status"
        )


def resembles_kueue_controller(controller_name: str) -> bool:
    """Return whether `controller_name` is one of Kueue's or a typo of one, as opposed to a third party's."""
    normalized_name = controller_name.casefold().strip()
    domain, _, name = normalized_name.rpartition("/")
    if re.sub(r"[\W_]", "", normalized_name).startswith("kueuexk8sio") or find_closest_match(
        domain, [KUEUE_DOMAIN], cutoff=0.85
    ):
        return True
    is_upstream_domain = all(
        find_closest_match(word, UPSTREAM_DOMAIN_WORDS, cutoff=0.8) for word in re.findall(r"\w+", domain)
    )
    kueue_names = [controller.rpartition("/")[2] for controller in KUEUE_CONTROLLERS]
    return is_upstream_domain and bool(find_closest_match(name, kueue_names, cutoff=0.7))


def assert_waits_for(work: Work, check: AdmissionCheck) -> None:
    """Assert that `check` is pending once the cluster is stable: a check with no request is briefly pending too."""
    judge_of(work.story).wait_until_stable(
        stop_condition=lambda: (
            (view := build_work_view(work)).ended or (view.admitted and not _is_admission_stale(work))
        )
    )
    assert_that(build_work_view(work), has_pending_check(check.name))


def set_check_result(work: Work, check: AdmissionCheck, is_approved: bool) -> None:
    if is_approved:
        work.require_job_object("the job that would start its pods")
    story = work.story
    synchronizer, journal = judge_of(story), story.stage.journal
    if check.is_provisioning:
        story.stage.start_watch(PROVISIONING_REQUEST)

    def list_pending_workloads() -> list[Object]:
        return [workload for workload in list_workloads(work) if check.name in kueue.list_pending_checks(workload)]

    def list_requests() -> list[Object]:
        owner_names = {get_uid(workload): get_name(workload) for workload in list_pending_workloads()}
        return [
            request
            for request in journal.list_objects(PROVISIONING_REQUEST)
            for owner in request["metadata"].get("ownerReferences", ())
            if owner["uid"] in owner_names and _is_request_for_check(request, owner_names[owner["uid"]], check)
        ]

    synchronizer.wait_until_stable(
        stop_condition=lambda: (
            list_pending_workloads()
            and (not check.is_provisioning or len(list_requests()) >= len(list_pending_workloads()))
        )
    )
    assert_that(build_work_view(work), has_pending_check(check.name))
    synchronizer.event()
    pending_uids = set(map(get_uid, list_pending_workloads()))
    if check.is_provisioning:
        # Kueue retries a Failed request, so only CapacityRevoked is a final rejection.
        status_patch = _build_condition_patch("Provisioned" if is_approved else "CapacityRevoked")
        for request in list_requests():
            story.stage.api.patch(
                PROVISIONING_REQUEST, get_name(request), status_patch, request["metadata"]["namespace"], "status"
            )
    else:
        for workload in list_pending_workloads():
            _set_check_state(story, workload, check, "Ready" if is_approved else "Rejected")
    journal.wait_until(
        f'Kueue to take the answer of "{check.name}"',
        lambda: pending_uids.isdisjoint(map(get_uid, list_pending_workloads())),
    )


def _is_admission_stale(work: Work) -> bool:
    return judge_of(work.story).predates_last_event(build_work_view(work))


def _is_request_for_check(request: Object, workload_name: str, check: AdmissionCheck) -> bool:
    """Match `request` by its name, `<workload>-<check>-<attempt>`, which Kueue truncates if it is too long."""
    name_prefix = get_name(request).rpartition("-")[0]
    return name_prefix == f"{workload_name}-{check.name}" or (
        len(name_prefix) > 240 and not is_condition_true(request, "Provisioned")
    )


def _set_check_state(story: Story, workload: Object, check: AdmissionCheck, state: str) -> None:
    index = [check_state["name"] for check_state in workload["status"]["admissionChecks"]].index(check.name)
    entry_path = f"/status/admissionChecks/{index}"
    operations = [
        {"op": "test", "path": f"{entry_path}/name", "value": check.name},
        {"op": "add", "path": f"{entry_path}/state", "value": state},
        {"op": "add", "path": f"{entry_path}/message", "value": STATUS_MESSAGE},
    ]
    path = kueue.WORKLOAD.build_path(workload["metadata"]["namespace"], get_name(workload), "status")
    story.stage.api.request_json("PATCH", path, operations, content_type=JSON_PATCH)


def _build_condition_patch(condition_type: str, is_met: bool = True) -> Object:
    fields = {
        "status": str(is_met),
        "reason": condition_type if is_met else f"Not{condition_type}",
        "message": STATUS_MESSAGE,
    }
    return {"status": {"conditions": [{"type": condition_type, **fields, "lastTransitionTime": format_current_time()}]}}
