"""Convert between a queue's quotas and the resource groups of its ClusterQueue."""

from collections.abc import Sequence
from dataclasses import dataclass

from rackproof.errors import Mistake
from rackproof.kube.resources import Object
from rackproof.scenario.value_parsers import ResourceList

UNLIMITED_QUOTAS = {"cpu": "1000000000", "memory": "1Ei"}


@dataclass(frozen=True)
class Quota:
    flavor: str
    """The flavor's object name."""
    quantities: ResourceList
    group: str = ""
    """The resource group. Work is assigned one flavor from each group that covers a resource it requests."""


def build_resource_groups(quotas: Sequence[Quota], in_cohort: bool = False) -> list[Object]:
    group_by_resource = _map_resources_to_groups(quotas)
    groups = []
    for group in dict.fromkeys(quota.group for quota in quotas):
        covered = sorted(resource for resource in group_by_resource if group_by_resource[resource] == group)
        if not covered:
            raise Mistake(f'The group "{group}" has no quota of anything.')
        flavors = [
            {
                "name": quota.flavor,
                "resources": [_build_quota_entry(resource, quota.quantities, in_cohort) for resource in covered],
            }
            for quota in quotas
            if quota.group == group
        ]
        groups.append({"coveredResources": covered, "flavors": flavors})
    return groups


def get_quota_entries(spec: Object) -> dict[tuple[str, str], Object]:
    """Return the quota and limit entries of the ClusterQueue `spec`, keyed by flavor and resource."""
    return {
        (flavor["name"], entry["name"]): entry
        for group in spec.get("resourceGroups", ())
        for flavor in group["flavors"]
        for entry in flavor["resources"]
    }


def _map_resources_to_groups(quotas: Sequence[Quota]) -> dict[str, str]:
    groups: dict[str, str] = {}
    for quota in quotas:
        for resource in quota.quantities:
            if groups.setdefault(resource, quota.group) != quota.group:
                raise Mistake(
                    f'{resource} is in the groups "{groups[resource]}" and "{quota.group}". It may be in only one.'
                )
    # CPU and memory come from the same node, so an unspecified one joins the group of the other.
    default_group = next((groups[resource] for resource in UNLIMITED_QUOTAS if resource in groups), quotas[0].group)
    return {**dict.fromkeys(UNLIMITED_QUOTAS, default_group), **groups}


def _build_quota_entry(resource: str, quantities: ResourceList, in_cohort: bool) -> Object:
    if resource in quantities or resource not in UNLIMITED_QUOTAS:
        return {"name": resource, "nominalQuota": quantities.get(resource, "0")}
    # Lending an unlimited quota would let the cohort's other queues exceed their own quotas.
    return {
        "name": resource,
        "nominalQuota": UNLIMITED_QUOTAS[resource],
        **({"lendingLimit": "0"} if in_cohort else {}),
    }
