"""Measure the capacity of every queue in every flavor."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from decimal import Decimal

from rackproof.analysis.attempts import admit_pending_jobs
from rackproof.analysis.capacity_results import CapacityReport, FlavorCapacity
from rackproof.analysis.cluster import build_trial_local_queue
from rackproof.analysis.competing_load import CompetingLoad, admit_all_namespaces
from rackproof.analysis.jobs import list_pending_jobs
from rackproof.analysis.nodes import POD_SLOTS, FreeResources
from rackproof.analysis.probes import FlavorProbe, Measure
from rackproof.analysis.progress import track_progress
from rackproof.analysis.queue_meter import QueueMeter
from rackproof.analysis.quota_tree import UNLIMITED
from rackproof.analysis.trial_lab import TrialLab
from rackproof.errors import Unsupported
from rackproof.formatting import format_count, get_natural_sort_key
from rackproof.kube.objects import get_name
from rackproof.kube.resources import Object
from rackproof.schedulers.kueue.quotas import get_quota_entries
from rackproof.schedulers.kueue.usage import sum_reserved_quota
from rackproof.twin.allocation import Pool, compute_max_flow
from rackproof.twin.flavor_nodes import matches_node_labels
from rackproof.twin.replay_objects import build_unbound_pod


class CapacitySurvey:
    """Call `measure_idle` first, while no queue runs anything."""

    def __init__(self, lab: TrialLab, measure: Measure) -> None:
        self._lab, self._cluster, self._measure = lab, lab.cluster, measure
        lab.running.set_jobs([job for job in lab.snapshot_jobs if not job.queue])
        admit_all_namespaces(lab)
        probes = (FlavorProbe(lab.cluster, flavor, measure) for flavor in sorted(lab.cluster.flavors))
        self.loads = {probe: CompetingLoad(lab, probe) for probe in probes if probe.list_queues()}
        self._flavor_nodes = {
            probe: {
                name
                for name, node in lab.cluster.nodes.items()
                if matches_node_labels(lab.cluster.flavors[probe.flavor], node)
            }
            for probe in self.loads
        }
        for probe, node_names in self._flavor_nodes.items():
            lab.cluster.devices.require_measurable(measure.resource, node_names, bool(probe.level_keys))

    def compute_free_resources(self) -> FreeResources:
        return FreeResources(self._cluster.nodes.values(), self._lab.running.list_bindings())

    def create_meters(
        self, queues: Collection[str], list_local_queues: Callable[[str], Sequence[Object]]
    ) -> list[QueueMeter]:
        pairs = [(probe, queue) for probe in self.loads for queue in probe.list_queues() if queue in queues]
        return [
            QueueMeter(self._lab, probe, queue, list_local_queues(queue))
            for probe, queue in track_progress(pairs, "Trying each queue")
        ]

    def measure_idle(
        self, meters: Sequence[QueueMeter], with_guarantees: bool = True, is_cumulative: bool = False
    ) -> None:
        """Measure what is reachable and what is guaranteed.

        With `is_cumulative`, `meters` are of one queue, and their guarantees hold at the same time.
        """
        free = self.compute_free_resources()
        self._confirm_nodes(meters, free)
        for meter in track_progress(meters, "Measuring what is reachable"):
            meter.measure_reachable(free)
        # A flavor with few nodes is measured before one that includes them.
        for probe in sorted(self.loads, key=lambda probe: len(self._flavor_nodes[probe])) if with_guarantees else ():
            load, flavor_meters = self.loads[probe], [meter for meter in meters if meter.probe is probe]
            own_amounts = {meter.probe: meter.capacity.guaranteed for meter in meters} if is_cumulative else {}
            for meter in track_progress(flavor_meters, f"Measuring what is guaranteed in {probe.flavor}"):
                foreign_amount = self._compute_foreign_amount(meter, free, own_amounts)
                meter.measure_guaranteed(load, free, foreign_amount, self.compute_namespace_guarantee(meter))
            load.apply_plan({})

    def compute_namespace_guarantee(self, meter: QueueMeter) -> Decimal:
        """Return what other queues leave of the ResourceQuotas in the namespaces of `meter`, over all flavors."""

        def compute_max_amount(queues: Collection[str]) -> Decimal:
            return sum((load.compute_max_amount(queues) for load in self.loads.values()), Decimal())

        total = Decimal()
        for namespace in meter.namespaces:
            limit = meter.probe.get_namespace_limit(namespace, subtracts_usage=False)
            if limit < UNLIMITED and limit < compute_max_amount(queues := self._cluster.list_open_queues(namespace)):
                limit = max(Decimal(), limit - compute_max_amount(queues - {meter.queue}))
            total += min(limit, self._compute_pod_guarantee(meter.queue, namespace) * meter.probe.measure.pod_amount)
        return total

    def _compute_pod_guarantee(self, queue: str, namespace: str) -> Decimal:
        """Return the pods that other queues leave of the ResourceQuotas of `namespace`. Theirs may request nothing."""
        cluster = self._cluster
        limit, usage = cluster.get_namespace_limit(namespace, POD_SLOTS, False), cluster.quota_tree.create_usage()
        for other in cluster.list_open_queues(namespace) - {queue} if limit < UNLIMITED else ():
            keys = [key for key in get_quota_entries(cluster.queues[other]["spec"]) if key[1] == POD_SLOTS]
            limit -= sum(usage.get_available(other, key) for key in keys) if keys else limit
        return max(Decimal(), limit)

    def measure_busy(self, meters: Sequence[QueueMeter], all_meters: Sequence[QueueMeter]) -> CapacityReport:
        """Start the snapshot's work. Measure what `meters` can start beside it, and what none of `all_meters` can."""
        lab = self._lab
        lab.running.set_jobs([*lab.running, *(job for job in lab.snapshot_jobs if job.queue)])
        pending_jobs = [job for job in list_pending_jobs(lab.contents) if job.can_reach_queue(self._cluster)]
        baseline = admit_pending_jobs(lab, pending_jobs)
        usage, free = lab.compute_usage(), self.compute_free_resources()
        for meter in track_progress(meters, "Measuring what can start now"):
            head = baseline.strict_heads.get(meter.queue)
            if head and head.priority >= self._cluster.default_priority:
                meter.capacity.notes.append(f'It is a StrictFIFO queue, and new work waits behind "{head.name}".')
            else:
                meter.measure_now(usage, free)
        lab.remove_queue_heads()
        flavors = self._measure_flavors(all_meters, free)
        other_nodes = self._cluster.nodes.keys() - set().union(*self._flavor_nodes.values())
        outside_amount = sum((free.get_amount(name, self._measure.resource) for name in other_nodes), Decimal())
        report = CapacityReport(self._measure.resource, [meter.capacity for meter in meters], flavors, outside_amount)
        if count := len(baseline.started_jobs):
            report.notes.append(f"In the lab, {format_count(count, 'pending job')} started first.")
        return report

    def _confirm_nodes(self, meters: Sequence[QueueMeter], free: FreeResources) -> None:
        """Have kube-scheduler fill one node of each type, since Kueue may not check a flavor's nodes at all."""
        pods: dict[object, Object | None] = {}
        for meter in meters:
            flavor_tolerations = self._cluster.flavors[meter.probe.flavor].get("tolerations", [])
            for name in meter.node_names:
                amount, node = meter.probe.sum_free(free, [name]), self._cluster.nodes[name]
                if amount and (node_type := (amount, str(node["spec"].get("taints")))) not in pods:
                    pod = build_unbound_pod({"spec": meter.probe.build_pod_spec(amount)}, self._lab.story.profile.image)
                    pod["spec"]["tolerations"] += flavor_tolerations
                    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]}]}
                    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
                    pod["spec"]["affinity"] = {"nodeAffinity": required}
                    pods[node_type] = self._cluster.devices.convert_to_claim(
                        self._lab.story, pod, self._measure.resource, name
                    )
        if message := self._lab.try_pods(list(filter(None, pods.values())))[1]:
            raise Unsupported(f"kube-scheduler rejects a pod that should fit on its node: {message}")

    def _compute_foreign_amount(
        self, meter: QueueMeter, free: FreeResources, own_amounts: Mapping[FlavorProbe, Decimal]
    ) -> Decimal:
        """Return how much of the nodes of `meter` can be taken without the quota of its flavor.

        That is by the other queues, and by `own_amounts`, which its own queue runs in other flavors.
        """
        settings, charges = (
            self._cluster.settings.get("resources") or {},
            self._cluster.transform_requests({self._measure.resource: Decimal(1)}),
        )
        if settings.get("quotaCheckStrategy") == "IgnoreUndeclared" and any(
            not self._cluster.list_flavors(queue, charges) and not self._cluster.get_closure_reason(queue)
            for queue in self._cluster.queues
        ):
            return UNLIMITED
        amount, shared_nodes = Decimal(), set[str]()
        for probe, load in self.loads.items():
            if probe is not meter.probe and (node_names := self._flavor_nodes[probe].intersection(meter.node_names)):
                held_amount = load.compute_max_amount(set(load.queues) - {meter.queue})
                if own_amount := own_amounts.get(probe):
                    held_amount = min(held_amount + own_amount, load.compute_max_amount(set(load.queues)))
                amount += min(held_amount, probe.sum_free(free, node_names))
                shared_nodes |= node_names
        return min(amount, meter.probe.sum_free(free, shared_nodes))

    def _measure_flavors(self, meters: Sequence[QueueMeter], free: FreeResources) -> list[FlavorCapacity]:
        """Measure each flavor. Its free nodes can also be used with the quota of another flavor that includes them."""
        usable_nodes = {probe: set(map(get_name, probe.list_nodes())) for probe in self.loads}
        flavors = {probe: self._measure_flavor(probe, usable_nodes[probe], meters, free) for probe in self.loads}
        demands = {entry.flavor: entry.free - entry.without_quota for entry in flavors.values()}
        for probe, entry in flavors.items():
            supplies = defaultdict[Pool, Decimal](Decimal)
            for name in usable_nodes[probe]:
                pool = frozenset(other.flavor for other, names in usable_nodes.items() if name in names)
                supplies[pool] += probe.sum_free(free, [name])
            entry.without_quota = entry.free - compute_max_flow(demands, supplies)
        return list(flavors.values())

    def _measure_flavor(
        self, probe: FlavorProbe, usable_nodes: set[str], meters: Sequence[QueueMeter], free: FreeResources
    ) -> FlavorCapacity:
        lab, empty = self._lab, FreeResources(self._cluster.nodes.values())
        partly_used_nodes = [
            name for name in usable_nodes if probe.sum_free(free, [name]) < probe.sum_free(empty, [name])
        ]
        remaining_amount = free_amount = probe.sum_free(free, usable_nodes)
        usage, workloads = lab.compute_usage(), []
        for meter in meters:
            if meter.probe is probe and (admission := meter.submit_headroom(usage, remaining_amount)):
                remaining_amount -= admission[0]
                workloads.append(admission[1])
                usage.add_amounts(meter.queue, sum_reserved_quota([admission[1]]))
        lab.delete_workloads(workloads)
        return FlavorCapacity(
            probe.flavor,
            total=probe.sum_free(empty, self._flavor_nodes[probe]),
            unusable=probe.sum_free(free, self._flavor_nodes[probe] - usable_nodes),
            free=free_amount,
            fragmented=probe.sum_free(free, partly_used_nodes),
            without_quota=remaining_amount,
        )


def list_entry_queues(lab: TrialLab, queue: str) -> list[Object]:
    """List the LocalQueues of `queue`. Files with no LocalQueue at all are taken to keep them elsewhere."""
    if lab.cluster.local_queues:
        return lab.cluster.list_local_queues(queue)
    return [build_trial_local_queue(queue)]


def measure_capacity(lab: TrialLab, measure: Measure, queues: Collection[str]) -> CapacityReport:
    survey = CapacitySurvey(lab, measure)
    all_meters = survey.create_meters(lab.cluster.queues, lambda queue: list_entry_queues(lab, queue))
    meters = [meter for meter in all_meters if meter.queue in queues]
    survey.measure_idle([meter for meter in all_meters if meter.queue not in queues], with_guarantees=False)
    survey.measure_idle(meters)
    report = survey.measure_busy(meters, all_meters)
    report.queues.sort(key=lambda capacity: (get_natural_sort_key(capacity.queue), capacity.flavor))
    if not lab.cluster.local_queues:
        report.notes.append("There is no LocalQueue, so each ClusterQueue is taken to have one.")
    return report
