"""Assert what a queue is guaranteed and what it can reach, in a second lab with a copy of the scenario's cluster."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from decimal import Decimal
from functools import partial
from itertools import combinations

from hamcrest import assert_that

from rackproof.analysis.capacity import CapacitySurvey
from rackproof.analysis.probes import create_measure
from rackproof.analysis.queue_meter import QueueMeter
from rackproof.analysis.trial_lab import TrialLab, open_trial_lab
from rackproof.errors import Mistake, Unsupported
from rackproof.files.normalization import parse_quantities
from rackproof.formatting import format_list, format_resource_amount
from rackproof.kube.objects import get_name
from rackproof.kube.resources import Object
from rackproof.matchers.base import Claim
from rackproof.scenario.judge import judge_of
from rackproof.scenario.story import Story
from rackproof.scenario.value_parsers import ResourceList
from rackproof.schedulers.kueue.queues import KueueQueue
from rackproof.targets import create_target
from rackproof.twin.allocation import Pool, compute_max_flow
from rackproof.twin.live_state import capture_contents


class TrialLabCache:
    """Keeps the second lab until the scenario's next event."""

    def __init__(self, story: Story) -> None:
        self._story, self._exit_stack = story, ExitStack()
        self._lab: TrialLab | None = None
        self._event_count = -1
        story.finalizers.append(self._exit_stack.close)

    def get_lab(self) -> TrialLab:
        story = self._story
        if not self._lab or self._event_count != len(judge_of(story).events):
            self._exit_stack.close()
            self._lab = self._exit_stack.enter_context(
                open_trial_lab(create_target(story.profile), capture_contents(story))
            )
            self._event_count = len(judge_of(story).events)
        return self._lab


def assert_queue_capacity(story: Story, queue: KueueQueue, amount: ResourceList, is_guarantee: bool) -> None:
    """Assert that `queue` starts `amount` whatever the other queues run, or else while they are idle."""
    quantities = parse_quantities(amount)
    if not all(quantities.values()):
        raise Mistake("Any queue can start an amount of 0, so this would prove nothing.")
    story.need("kueue")
    if not story.is_planning and story.profile.target != "lab":
        raise Unsupported("This is measured by filling a copy of the cluster, and only a lab is copied.")
    lab, verb = story.get_singleton(TrialLabCache).get_lab(), "is guaranteed" if is_guarantee else "can reach"
    for resource, quantity in quantities.items():
        expectation = f'"{queue.name}" {verb} {format_resource_amount(resource, quantity, story.profile.gpu)}'
        mismatch = _find_mismatch(story, lab, queue, resource, quantity, is_guarantee)
        assert_that(
            mismatch and story.names.replace_object_names(mismatch), Claim[str | None](expectation, lambda text: text)
        )


def _find_mismatch(
    story: Story, lab: TrialLab, queue: KueueQueue, resource: str, quantity: Decimal, is_guarantee: bool
) -> str | None:
    if queue.cluster_queue not in lab.cluster.queues:
        return "its ClusterQueue does not exist"
    local_queues = lab.cluster.list_local_queues(queue.cluster_queue)
    own_queues = [
        entry for entry in local_queues if not queue.is_local or _get_key(entry) == (queue.namespace, queue.object_name)
    ]
    if len(own_queues) < len(local_queues):
        if is_guarantee:
            queue.require_unambiguous_name()
        other_queues = [
            entry
            for entry in local_queues
            if entry not in own_queues and not lab.cluster.get_local_closure_reason(entry)
        ]
        if is_guarantee and other_queues:
            names = format_list("/".join(_get_key(entry)) for entry in other_queues)
            return f"{names} can use all the quota of its ClusterQueue"
    survey = CapacitySurvey(lab, create_measure(lab.cluster.nodes.values(), resource, quantity))
    meters = survey.create_meters([queue.cluster_queue], lambda _: own_queues)
    survey.measure_idle(meters, with_guarantees=is_guarantee, is_cumulative=True)
    amounts = {meter: meter.capacity.guaranteed if is_guarantee else meter.capacity.reachable for meter in meters}
    unconditional = {meter: amount for meter, amount in amounts.items() if not meter.checks}
    sum_amounts = partial(_sum_amounts, survey, is_guarantee)
    if sum_amounts(unconditional) >= quantity:
        _require_independent_quotas(unconditional, quantity)
        return None
    if (total := sum_amounts(amounts)) >= quantity:
        checks = format_list({check for meter in meters for check in meter.checks})
        raise Unsupported(f"That much starts only if the admission check {checks} passes, which the lab cannot decide.")
    if sum_amounts({meter: max(amount, meter.fair_share) for meter, amount in amounts.items()}) >= quantity:
        raise Unsupported("That much starts only by fair sharing, whose result depends on the other queues' jobs.")
    notes = (
        dict.fromkeys(note for meter in meters for note in meter.capacity.notes)
        if meters
        else ["It has no quota for that."]
    )
    return " ".join(
        [f"only {format_resource_amount(resource, total, story.profile.gpu, may_round=True)} started.", *notes]
    )


def _get_key(local_queue: Object) -> tuple[str, str]:
    return local_queue["metadata"]["namespace"], get_name(local_queue)


def _sum_amounts(survey: CapacitySurvey, is_guarantee: bool, amounts: dict[QueueMeter, Decimal]) -> Decimal:
    """Sum the amounts of several flavors, which may share nodes and share a ResourceQuota."""
    free, supplies = survey.compute_free_resources(), defaultdict[Pool, Decimal](Decimal)
    meters_by_node = defaultdict(list)
    for meter in amounts:
        for name in meter.node_names:
            meters_by_node[name].append(meter)
    for name, meters in meters_by_node.items():
        supplies[frozenset(meter.probe.flavor for meter in meters)] += meters[0].probe.sum_free(free, [name])
    total = compute_max_flow({meter.probe.flavor: amount for meter, amount in amounts.items()}, supplies)
    limits = (
        survey.compute_namespace_guarantee(meter) if is_guarantee else meter.get_namespace_limit(subtracts_usage=False)
        for meter in amounts
    )
    return min(total, max(limits, default=total))


def _require_independent_quotas(amounts: dict[QueueMeter, Decimal], quantity: Decimal) -> None:
    """Raise Unsupported if `quantity` needs several flavors, which are charged to one quota."""
    meters: Sequence[QueueMeter] = [meter for meter, amount in amounts.items() if amount]
    if max(amounts.values()) < quantity:
        for first, second in combinations(meters, 2):
            for _, resource in first.charged_keys.keys() & second.charged_keys:
                raise Unsupported(
                    f"That much needs the flavors {first.probe.flavor} and {second.probe.flavor}, which share a quota "
                    f"of {resource}. Each flavor is measured alone."
                )
