"""Reduce the Workloads of concurrent admission to those that stand for the work.

Kueue creates one variant Workload for each flavor and schedules only the variants. The parent Workload belongs to the
job, and gets a copy of the admitted variant's admission.
"""

from collections import defaultdict

from rackproof.kube.objects import get_uid, is_condition_true
from rackproof.kube.resources import Object
from rackproof.schedulers.kueue import api as kueue


def get_parent_uid(workload: Object) -> str | None:
    """Return the uid of the parent Workload, or None if `workload` is not a variant."""
    owners = workload["metadata"].get("ownerReferences", ())
    return next((owner["uid"] for owner in owners if owner["kind"] == kueue.WORKLOAD.kind), None)


def collapse_variants(workloads: list[Object]) -> list[Object]:
    """Replace each parent and its variants by the Workloads that carry their current state."""
    variants_by_parent: dict[str | None, list[Object]] = defaultdict(list)
    for workload in workloads:
        variants_by_parent[get_parent_uid(workload)].append(workload)
    return [
        representative
        for parent in variants_by_parent[None]
        for representative in _select_representatives(parent, variants_by_parent.get(get_uid(parent), []))
    ]


def _select_representatives(parent: Object, variants: list[Object]) -> list[Object]:
    active_variants = [variant for variant in variants if variant["spec"].get("active", True)]
    if not active_variants or is_condition_true(parent, "QuotaReserved") or is_condition_true(parent, "Finished"):
        return [parent]
    if reserving_variants := list(filter(kueue.list_pending_checks, active_variants)):
        return reserving_variants
    messages = [kueue.get_pending_message(variant) for variant in active_variants]
    # The parent has no result until every variant is pending. Its own condition is left from an earlier eviction.
    conditions = [entry for entry in parent.get("status", {}).get("conditions", ()) if entry["type"] != "QuotaReserved"]
    if all(messages):
        conditions.append({"type": "QuotaReserved", "status": "False", "message": "; ".join(dict.fromkeys(messages))})
    return [{**parent, "status": {**parent.get("status", {}), "conditions": conditions}}]
