"""Arrange the measured queues in their trees of cohorts, and read from Kueue what each has borrowed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from rackproof.analysis.capacity_results import QueueCapacity
from rackproof.analysis.probes import FlavorProbe, Measure
from rackproof.analysis.quota_tree import QuotaKey
from rackproof.analysis.trial_lab import TrialLab
from rackproof.files.contents import PathContents
from rackproof.formatting import get_natural_sort_key
from rackproof.kube.objects import get_name, parse_resource_quantity
from rackproof.kube.resources import Object
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.quotas import get_quota_entries
from rackproof.twin.capacity import find_root_cohort

type Loans = Mapping[tuple[str, str], QueueLoan]
"""By queue and flavor."""


@dataclass(frozen=True)
class QueueLoan:
    reserved: Decimal
    borrowed: Decimal
    """The part of `reserved` above the queue's nominal quota."""


@dataclass
class CohortTree:
    name: str | None
    """None for the queues that are in no cohort, or whose cohorts form a cycle."""
    own_quota: Decimal = Decimal()
    queues: list[QueueCapacity] = field(default_factory=list)
    cohorts: list[CohortTree] = field(default_factory=list)


def build_cohort_trees(contents: PathContents, capacities: Sequence[QueueCapacity], key: QuotaKey) -> list[CohortTree]:
    """Return the roots above those of `capacities` that are in the flavor of `key`."""
    cohorts, queues = (
        {document.name: document.body for document in contents.setup_documents if document.kind == kind}
        for kind in ("Cohort", "ClusterQueue")
    )
    trees: dict[str | None, CohortTree] = {}
    roots: list[CohortTree] = []

    def get_tree(name: str | None) -> CohortTree:
        if name not in trees:
            spec = cohorts.get(name or "", {}).get("spec") or {}
            own_quota = parse_resource_quantity(get_quota_entries(spec).get(key, {}).get("nominalQuota", 0))
            trees[name] = CohortTree(name, own_quota)
            (get_tree(spec["parentName"]).cohorts if spec.get("parentName") else roots).append(trees[name])
        return trees[name]

    def get_rooted_tree(name: str | None) -> CohortTree:
        return get_tree(name if name and find_root_cohort(name, list(cohorts.values())) else None)

    for capacity in capacities:
        if capacity.flavor == key[0]:
            get_rooted_tree(queues[capacity.queue]["spec"].get("cohortName")).queues.append(capacity)
    # A cohort with no queue still lends its own quota.
    for name, cohort in cohorts.items():
        if (
            key in get_quota_entries(cohort.get("spec") or {})
            and find_root_cohort(name, list(cohorts.values())) in trees
        ):
            get_rooted_tree(name)
    return sorted(roots, key=lambda tree: (tree.name is None, get_natural_sort_key(tree.name or "")))


def read_queue_loans(lab: TrialLab, measure: Measure, capacities: Sequence[QueueCapacity]) -> Loans:
    """Read the status of each ClusterQueue, once it counts exactly the work that runs in `lab`."""
    journal, usage = lab.story.stage.journal, lab.compute_usage()
    probes = {flavor: FlavorProbe(lab.cluster, flavor, measure) for flavor in {entry.flavor for entry in capacities}}
    # A resource can be charged under another name, and at another rate.
    charges = {
        (entry.queue, entry.flavor): charge
        for entry in capacities
        for charge in sorted(
            probes[entry.flavor].get_charges(entry.queue).items(),
            key=lambda item: (item[0][0] == entry.flavor, item[0][1] == measure.resource),
        )
    }
    loans: dict[tuple[str, str], QueueLoan] = {}

    def is_status_current() -> bool:
        queues = {get_name(queue): queue for queue in journal.list_objects(kueue.CLUSTER_QUEUE)}
        for (queue, flavor), (key, rate) in charges.items():
            reserved, borrowed = _parse_reservation(queues[queue], key)
            if reserved != round(usage.get_amount(queue, key), 3):
                return False
            loans[queue, flavor] = QueueLoan(round(reserved / rate, 3), round(borrowed / rate, 3))
        return True

    journal.wait_until("Kueue to report the quota that each ClusterQueue has reserved", is_status_current)
    return loans


def _parse_reservation(cluster_queue: Object, key: QuotaKey) -> tuple[Decimal, Decimal]:
    entries = {
        (flavor["name"], entry["name"]): entry
        for flavor in cluster_queue.get("status", {}).get("flavorsReservation", ())
        for entry in flavor["resources"]
    }
    entry = entries.get(key, {})
    return parse_resource_quantity(entry.get("total", 0)), parse_resource_quantity(entry.get("borrowed", 0))
