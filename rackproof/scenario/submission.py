"""Register work, and submit it to the cluster."""

import re

from rackproof.errors import Mistake, Unsupported
from rackproof.kube.api import ApiError, BadRequestError, ForbiddenError, InvalidError, map_concurrently
from rackproof.kube.resources import NODE, POD
from rackproof.matchers.admission import is_rejected
from rackproof.matchers.placement import runs
from rackproof.requirements import WorkKind
from rackproof.scenario import value_parsers
from rackproof.scenario.controller import EventType
from rackproof.scenario.device_claims import create_claim_templates, declare_work_devices
from rackproof.scenario.judge import judge_of
from rackproof.scenario.kinds.job import Job
from rackproof.scenario.kinds.ray_cluster import RayCluster
from rackproof.scenario.roles import ROLE_SETTINGS, parse_role
from rackproof.scenario.scheduler import Capability, Queue, get_work_scheduler
from rackproof.scenario.story import Story
from rackproof.scenario.tables import Table, TableRow
from rackproof.scenario.verdicts import assert_becomes, assert_current_state
from rackproof.scenario.work import WORKER, Kind, Role, Work

COMMON_SETTINGS = (*ROLE_SETTINGS, "priority")
MAX_PRIORITY = 2**31 - 1
NO_SETTINGS = TableRow({}, {})
AUTHORIZATION_DENIAL_PATTERN = re.compile(r'User ".*" cannot \w+ resource')


def register_work_from_table(story: Story, kind: type[Kind], name: str, queue: Queue, table: Table) -> Work:
    settings = table.parse_settings([*COMMON_SETTINGS, *kind.extra_settings])
    work = register_work(story, name, kind(settings), parse_role(story, WORKER, settings), queue)
    work.is_elastic = settings.parse_optional("elastic", value_parsers.parse_boolean, False)
    work.min_pod_count = settings.parse_optional(
        "fewest pods", lambda text: value_parsers.parse_integer(text, 1, work.pod_count), None
    )
    work.priority = settings.parse_optional(
        "priority", lambda text: value_parsers.parse_integer(text, -MAX_PRIORITY, MAX_PRIORITY), None
    )
    if work.priority is not None:
        get_work_scheduler(work).require_capability(Capability.PRIORITY)
    return work


def register_ray_cluster(story: Story, name: str, queue: Queue, table: Table) -> Work:
    kind = RayCluster(NO_SETTINGS)
    return _register_work_with_roles(story, name, kind, kind.parse_groups(story, table), queue)


def register_job(
    story: Story,
    name: str,
    queue: Queue,
    pod_count: int,
    requests: value_parsers.ResourceList,
    placement: value_parsers.Placement | None,
) -> Work:
    return register_work(story, name, Job(NO_SETTINGS), Role(WORKER, pod_count, requests, placement), queue)


def register_work(story: Story, name: str, kind: Kind, workers: Role, queue: Queue | None) -> Work:
    return _register_work_with_roles(story, name, kind, kind.build_roles(story, workers), queue)


def _register_work_with_roles(story: Story, name: str, kind: Kind, roles: list[Role], queue: Queue | None) -> Work:
    story.need(*kind.components)
    story.requirements.work_kinds.add(WorkKind(kind.resource.api_version, kind.resource.kind, queue is not None))
    work = Work(story, name, story.names.generate_name(name), kind, roles)
    if queue:
        queue = queue.resolve_submission_queue(story)
        work.queue, work.namespace, work.scheduler_name = queue.object_name, queue.namespace, queue.scheduler_name
    if any(role.placement for role in roles):
        get_work_scheduler(work).require_capability(Capability.TOPOLOGY)
    if any(role.placement and role.placement.mode == "preferred" for role in roles):
        get_work_scheduler(work).require_capability(Capability.PREFERRED_TOPOLOGY)
    if any(role.slices for role in roles):
        get_work_scheduler(work).require_capability(Capability.SLICES)
    declare_work_devices(work)
    return story.cast.add("work", work)


def prepare_submission(work: Work) -> None:
    """Record the submission event and start watches. Call this just before creating the objects of `work`."""
    story = work.story
    judge_of(story).event(EventType.SUBMISSION, work)
    story.stage.start_watch(NODE, POD)
    if not work.queue and work.kind.can_finish:
        story.stage.start_watch(work.resource)
    get_work_scheduler(work).prepare_submission(work)


def submit_to_cluster(work: Work) -> None:
    story, resource = work.story, work.resource
    prepare_submission(work)
    first_manifest, *other_manifests = work.build_manifests()
    try:
        if not work.documents:
            create_claim_templates(work)
            work.kind.create_prerequisites(work)
        work.objects = [story.stage.create(resource, first_manifest, work.namespace)]
        work.objects += map_concurrently(
            lambda manifest: story.stage.create(resource, manifest, work.namespace), other_manifests
        )
    except (BadRequestError, ForbiddenError, InvalidError) as error:
        detail = story.names.replace_object_names(error.detail)
        if work.documents and not work.objects and is_admission_denial(error):
            # Its dry run, which lacks the scenario's labels, has succeeded.
            raise Unsupported(
                f'The cluster accepts "{work.name}", but not with the labels that Rackproof adds to it: {detail}'
            ) from None
        if not work.expects_rejection or work.objects or not is_admission_denial(error):
            raise Mistake(f'The cluster does not accept "{work.name}": {detail}') from None
        work.rejection = detail
        return
    work.has_pod_priority = "priorityClassName" in str(work.objects[0])
    if resource == POD:
        for pod in work.objects:
            story.stage.journal.wait_for_write(POD, pod)


def is_admission_denial(error: ApiError) -> bool:
    """Return whether validation or admission denied the request for its content, and not for the user's permissions."""
    is_denial = isinstance(error, BadRequestError | ForbiddenError | InvalidError)
    return is_denial and not AUTHORIZATION_DENIAL_PATTERN.search(error.detail)


def assert_rejected(work: Work) -> None:
    work.story.declarations.rejected_work.add(work.name)
    assert_current_state(work, is_rejected())


def submit_and_wait(work: Work) -> None:
    """Submit `work`, and wait until it runs."""
    submit_to_cluster(work)
    assert_becomes(work, runs())
