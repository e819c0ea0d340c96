"""Parse a job's roles, from its settings or from its manifest."""

import re
from collections.abc import Sequence
from dataclasses import replace

from rackproof.errors import Mistake, Unsupported, build_unknown_name_error
from rackproof.files.documents import Document
from rackproof.kube.resources import POD
from rackproof.scenario import value_parsers
from rackproof.scenario.device_claims import DEVICE_SETTINGS, parse_device_constraints
from rackproof.scenario.nodes import resolve_labels
from rackproof.scenario.story import Story
from rackproof.scenario.tables import TableRow
from rackproof.scenario.work import UNKNOWN_ROLE, WORKER, Kind, Role, Work

HEAD = "head"
ROLE_SETTINGS = (
    "pods",
    "each pod needs",
    "placement",
    "slices",
    "node selector",
    "node affinity",
    "tolerations",
    "pods are held",
    *DEVICE_SETTINGS,
)
DEFAULT_REQUESTS = {"cpu": "200m"}
"""A pod without requests is assigned no flavor, and therefore no nodes."""


def parse_role(story: Story, name: str, settings: TableRow) -> Role:
    return Role(
        name,
        pod_count=settings.parse_optional("pods", value_parsers.parse_count, 1),
        requests=settings.parse_optional(
            "each pod needs", lambda text: value_parsers.parse_resource_list(text, story.profile.gpu), {}
        ),
        placement=settings.parse_optional(
            "placement", lambda text: value_parsers.parse_placement(text, story.levels), None
        ),
        slices=settings.parse_optional("slices", lambda text: value_parsers.parse_slices(text, story.levels), []),
        selector=resolve_labels(story, settings.parse_optional("node selector", value_parsers.parse_labels, {})),
        affinity=[
            resolve_labels(story, labels)
            for labels in settings.parse_optional("node affinity", _parse_affinity_terms, [])
        ],
        tolerations=settings.parse_optional("tolerations", value_parsers.parse_tolerations, []),
        is_held=settings.parse_optional("pods are held", value_parsers.parse_boolean, False),
        devices=parse_device_constraints(story, settings),
    )


def list_single_role_settings(role_name: str) -> tuple[str, ...]:
    return tuple(f"{role_name} {setting}" for setting in ("needs", "placement", "node selector", "tolerations"))


def has_role_settings(role_name: str, settings: TableRow) -> bool:
    return any(setting in settings for setting in list_single_role_settings(role_name))


def parse_single_role(
    story: Story, name: str, settings: TableRow, workers: Role, requests: value_parsers.ResourceList = DEFAULT_REQUESTS
) -> Role:
    """Parse the single-pod role `name`. Unspecified scheduling constraints default to those of `workers`."""
    own_selector = settings.parse_optional(f"{name} node selector", value_parsers.parse_labels, None)
    return Role(
        name,
        pod_count=1,
        requests=settings.parse_optional(
            f"{name} needs", lambda text: value_parsers.parse_resource_list(text, story.profile.gpu), requests
        ),
        placement=settings.parse_optional(
            f"{name} placement", lambda text: value_parsers.parse_placement(text, story.levels), workers.placement
        ),
        selector=resolve_labels(story, own_selector) if own_selector else workers.selector,
        affinity=[] if own_selector else workers.affinity,
        tolerations=settings.parse_optional(
            f"{name} tolerations", value_parsers.parse_tolerations, workers.tolerations
        ),
        is_held=workers.is_held,
        devices=workers.devices,
    )


def build_leader_and_workers(
    story: Story, name: str, settings: TableRow, workers: Role, requests: value_parsers.ResourceList = DEFAULT_REQUESTS
) -> list[Role]:
    """Return a leader role and `workers`. They share one domain, unless the leader has its own placement."""
    leader = parse_single_role(story, name, settings, workers, requests)
    has_own_placement = f"{name} placement" in settings or f"{name} node selector" in settings
    # Two roles can be grouped only if they request a level and have no slices.
    is_grouped = bool(workers.placement and workers.placement.level) and not workers.slices and not has_own_placement
    return [replace(role, is_grouped=is_grouped) for role in (leader, workers)]


def parse_partition_count(settings: TableRow, setting: str, pod_count: int) -> int:
    """Parse `setting` as the number of equal partitions, such as Jobs, into which `pod_count` is divided."""

    def parse_count(text: str) -> int:
        partition_count = value_parsers.parse_count(text)
        if pod_count % partition_count:
            raise Mistake(
                f'{pod_count} pods do not divide evenly into {partition_count} {setting}. "pods" counts them all.'
            )
        return partition_count

    return settings.parse_optional(setting, parse_count, 1)


def validate_role_name(work: Work, name: str) -> str:
    names = [role.name for role in work.roles]
    if UNKNOWN_ROLE in names:
        raise Unsupported(f'"{work.name}" has several pod sets, and its pods do not show which role each has.')
    if name not in names:
        raise build_unknown_name_error(f'role of "{work.name}":', name, names)
    return name


def _parse_affinity_terms(text: str) -> list[dict[str, str]]:
    return [value_parsers.parse_labels(term) for term in re.split(r"\s+or\s+", text)]


def read_roles(kind: Kind, documents: Sequence[Document]) -> list[Role] | None:
    """Read the roles of a user's manifest. Return None if the pod count is known only in the cluster."""
    document = documents[0]
    try:
        pod_counts = (
            {WORKER: len(documents)} if kind.resource == POD else kind.count_pods_by_role(document.body["spec"])
        )
    except KeyError as error:
        raise document.build_error(f"{document} lacks {error.args[0]}.", "spec") from None
    except (AttributeError, TypeError) as error:
        raise document.build_error(f"The pods of {document} cannot be counted: {error}.", "spec") from None
    if pod_counts is None:
        return None
    if not 0 < (pod_count := sum(pod_counts.values())) <= value_parsers.MAX_COUNT:
        raise document.build_error(
            f"{document} asks for {pod_count:,} pods, and work may have 1 to {value_parsers.MAX_COUNT:,}.", "spec"
        )
    return [Role(name, count) for name, count in pod_counts.items() if count]
