"""Hypothesis strategies for scenarios that use only the capabilities of a gang scheduler."""

from collections.abc import Collection

from hypothesis import strategies as st

from rackproof.explore.script import Script, Step, build_settings_step, build_table_step
from rackproof.scenario.scheduler import Capability

INVARIANTS = (
    "no node is overcommitted",
    "all admitted work runs whole",
    "all running work keeps to its required domains",
    "no work waits that plainly fits",
)
NONBINDING_QUOTA = 1000


@st.composite
def draw_portable_script(draw: st.DrawFn, capabilities: Collection[Capability]) -> Script:
    def choose[T](*choices: T) -> T:
        return draw(st.sampled_from(choices))

    nodes = [
        {"node": f"node-{block}{rack}{index}", "block": f"b{block}", "rack": f"r{block}{rack}"}
        | {"has": f"{choose(1, 1, 2, 4)} GPUs"}
        for block in range(2)
        for rack in range(choose(1, 2))
        for index in range(choose(1, 2, 3))
    ]
    has_quota = Capability.QUOTA in capabilities
    quota = choose(NONBINDING_QUOTA, 8, 4) if has_quota else NONBINDING_QUOTA
    steps = [
        build_table_step("Given", "these nodes:", nodes),
        Step("Given", f'a topology-aware queue "queue-1" with a quota of {quota} GPUs'),
    ]
    for number, node in enumerate(nodes, 1):
        if choose(False, False, False, True):
            steps.append(Step("Given", f'the pod "pod-{number}" is running with 1 GPU on the node "{node["node"]}"'))
    sentences = (*INVARIANTS, "no queue is over its quota") if has_quota else INVARIANTS
    invariants = [Step("Then", sentence) for sentence in sentences]
    modes = ("required", "required", "preferably") if Capability.PREFERRED_TOPOLOGY in capabilities else ("required",)
    for number in range(1, choose(2, 3, 4)):
        pod_count = choose(2, 2, 3, 4, 6)
        has_slices = Capability.SLICES in capabilities and not pod_count % 2 and choose(False, True)
        settings = {
            "pods": str(pod_count),
            "each pod needs": f"{choose(1, 1, 2)} GPUs",
            "placement": f"{choose(*modes)} in one {choose('rack', 'block')}",
            "slices": "2 pods per rack" if has_slices else "",
        }
        steps.append(build_settings_step("When", f'the job "work-{number}" is submitted to "queue-1" with:', settings))
    steps += invariants
    if choose(False, True):
        steps += [Step("When", '"work-1" is deleted'), *invariants]
    return tuple(steps)
