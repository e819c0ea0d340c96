"""Compare each queue's capacity, and who preempts whom, in two configurations."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from rackproof.analysis.capacity import CapacitySurvey, list_entry_queues
from rackproof.analysis.capacity_results import (
    CapacityChange,
    CapacityComparison,
    PreemptionRisk,
    QueueCapacity,
    RiskChange,
)
from rackproof.analysis.inputs import list_nodes_with_devices, select_resource
from rackproof.analysis.preemption_risks import RiskSurvey
from rackproof.analysis.probes import Measure, create_measure
from rackproof.analysis.trial_lab import open_trial_lab
from rackproof.files.contents import Identity, PathContents, get_identity
from rackproof.files.openshift import UPSTREAM_NODE_SELECTOR
from rackproof.formatting import get_natural_sort_key
from rackproof.targets.base import Target
from rackproof.twin.labs import run_lab_tasks


@dataclass(frozen=True)
class _Side:
    capacities: dict[tuple[str, str], QueueCapacity]
    risks: dict[tuple[str, str, str], PreemptionRisk]


def compare_capacity(
    targets: tuple[Target, Target], states: tuple[PathContents, PathContents]
) -> CapacityComparison | None:
    """Return None if either of `states` has no node."""
    old, new = states
    if not old.nodes or not new.nodes:
        return None
    resource = select_resource(old, None, targets[0].profile.gpu)
    measure = create_measure([*list_nodes_with_devices(old), *list_nodes_with_devices(new)], resource)
    changed_identities = _list_changed_identities(old, new)
    has_same_kueue = targets[0] is targets[1] and old.settings == new.settings
    changed_queues = _select_changed_queues(changed_identities) if has_same_kueue else None

    def is_pair_selected(preemptor: str, victim: str) -> bool:
        return changed_queues is None or not changed_queues.isdisjoint((preemptor, victim))

    uses_local_queues = any(document.kind == "LocalQueue" for state in states for document in state.setup_documents)
    tasks = [
        partial(_measure_side, target, state, measure, is_pair_selected, uses_local_queues)
        for target, state in zip(targets, states, strict=True)
    ]
    sides = run_lab_tasks(tasks[:1] if changed_queues == set() and not changed_identities else tasks)
    before, after = sides[0], sides[-1]
    queues = []
    for key in sorted(
        before.capacities.keys() | after.capacities, key=lambda key: tuple(map(get_natural_sort_key, key))
    ):
        first, second = before.capacities.get(key), after.capacities.get(key)
        amounts = (
            (getattr(first, name, None), getattr(second, name, None))
            for name in ("guaranteed", "reachable", "nominal_quota", "lendable")
        )
        queues.append(CapacityChange(*key, *amounts))
    risks = (
        RiskChange(before.risks.get(key), after.risks.get(key)) for key in sorted(before.risks.keys() | after.risks)
    )
    return CapacityComparison(resource, queues, [change for change in risks if change.old != change.new])


def _measure_side(
    target: Target,
    state: PathContents,
    measure: Measure,
    is_pair_selected: Callable[[str, str], bool],
    uses_local_queues: bool,
) -> _Side:
    with open_trial_lab(target, state) as lab:
        survey = CapacitySurvey(lab, measure)
        meters = survey.create_meters(
            lab.cluster.queues,
            lab.cluster.list_local_queues if uses_local_queues else lambda queue: list_entry_queues(lab, queue),
        )
        survey.measure_idle(meters)
        risks = [
            risk
            for probe, load in survey.loads.items()
            for risk in RiskSurvey(lab, probe, load).list_risks(is_pair_selected)
        ]
    return _Side(
        {(meter.queue, meter.probe.flavor): meter.capacity for meter in meters},
        {(risk.victim, risk.preemptor, risk.flavor): risk for risk in risks},
    )


def _index_objects(state: PathContents) -> dict[Identity, object]:
    documents = (*state.nodes, *state.setup_documents)
    return {
        get_identity(document): (
            document.metadata.get("labels"),
            (document.metadata.get("annotations") or {}).get(UPSTREAM_NODE_SELECTOR),
            document.body | {"metadata": None},
        )
        for document in documents
    }


def _list_changed_identities(old: PathContents, new: PathContents) -> set[Identity]:
    old_objects, new_objects = _index_objects(old), _index_objects(new)
    return {key for key in old_objects.keys() | new_objects if old_objects.get(key) != new_objects.get(key)}


def _select_changed_queues(identities: set[Identity]) -> set[str] | None:
    """Return the ClusterQueues that differ, or None if something else differs that bears on every queue.

    Trying every pair of queues would take quadratic time.
    """
    shared_kinds = ("AdmissionCheck", "Cohort", "Node", "ResourceFlavor", "Topology")
    if any(kind in shared_kinds for kind, _, _ in identities):
        return None
    return {name for kind, _, name in identities if kind == "ClusterQueue"}
