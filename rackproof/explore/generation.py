"""Hypothesis strategies for clusters, jobs and events.

Each scenario enables only a few features, so that one frequent bug does not mask the others. Scenarios stay within
Kueue's documented behavior: if a topology ends above the node level, Kueue ignores taints and selectors and does not
replace nodes.
"""

import random
from collections import Counter
from dataclasses import dataclass, field

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from rackproof.explore.script import Script, Step, build_settings_step, build_table_step

RANKS_IN_ORDER = "all running work has its ranks in order"
INVARIANTS = (
    "no node is overcommitted",
    "no queue is over its quota",
    "all running work keeps to its required domains",
    "all admitted work runs whole",
    RANKS_IN_ORDER,
    "no work waits that plainly fits",
)
NO_SCHEDULABLE_WORK_PENDING = INVARIANTS[-1]
DEVICE_INVARIANTS = (*INVARIANTS[:2], "no device is allocated twice")
"""Without a topology, Kueue admits by quota alone, so admitted work may rightly wait for a device."""
FEATURES = (
    *("blocks", "CPUs", "cohort", "flavors", "host names", "labels", "priorities", "short topology"),
    *("slices", "stateful sets", "taints", "unqueued pods", "failures", "devices", "device selectors"),
)
NODE_LEVEL_FEATURES = {"labels", "taints", "failures", "host names"}
TOPOLOGY_FEATURES = {"blocks", "short topology", "slices"}
"""Scenarios with devices have none of these, since Kueue's topology-aware scheduling is known to ignore devices."""
NAME_SUFFIXES = (1, 2, 3, 10, 11, 12, 20, 21)
"""Name suffixes whose numeric and lexicographic orders differ."""
LABELS = {"pool": ("a", "b"), "model": ("x", "y")}
TAINT = "spot=true:NoSchedule"
NODE_FAILURES = ("is lost", 'is tainted "repair=true:NoExecute"')
OVERSAMPLING_FACTOR = 4


@dataclass
class ScenarioGenerator:
    """Generates one scenario, and tracks the entities that later steps can refer to."""

    draw: st.DrawFn
    features: set[str]
    steps: list[Step] = field(default_factory=list)
    nodes: list[dict[str, str]] = field(default_factory=list)
    quotas: dict[tuple[str, str], int] = field(default_factory=dict)
    """GPU quota by (queue, flavor)."""
    work_names: list[str] = field(default_factory=list)
    name_counts: Counter[str] = field(default_factory=Counter)
    has_failed_node: bool = False

    def generate_script(self) -> Script:
        if "devices" in self.features:
            self.steps.append(Step("Given", "GPUs are claimed as devices"))
        self._add_nodes()
        self._add_queues()
        for _ in range(self._draw_int(1, 3)):
            self._add_submission()
        self._add_invariants()
        for _ in range(self._draw_int("failures" in self.features, 2)):
            self._add_event()
            self._add_invariants()
        return tuple(self.steps)

    def _add_nodes(self) -> None:
        for block in self._draw_domain_names("b", max_count=2) if "blocks" in self.features else [""]:
            for rack in self._draw_domain_names("r", max_count=3):
                self.nodes += [self._draw_node(block, rack) for _ in range(self._draw_int(1, 3))]
        self.steps.append(build_table_step("Given", "these nodes:", self.nodes))
        if "device selectors" in self.features:
            rows = [
                {"node": node["node"], "has": f"{self._draw_int(1, 2)} GPUs", "attributes": self._draw_device_model()}
                for node in self.nodes
            ]
            self.steps.append(build_table_step("Given", "these devices:", rows))
        if "short topology" in self.features:
            self.steps.append(Step("Given", "the topology ends at the rack"))
        for node in self.nodes:
            if not node["taints"] and self._should_use("unqueued pods"):
                self.work_names.append(name := self._generate_name("pod"))
                self.steps.append(Step("Given", f'the pod "{name}" is running with 1 GPU on the node "{node["node"]}"'))

    def _draw_node(self, block: str, rack: str) -> dict[str, str]:
        name = self._generate_name("node")
        labels = [f"{key}={self._draw_choice(*values)}" for key, values in LABELS.items() if "labels" in self.features]
        labels += [f"kubernetes.io/hostname=host-of-{name}"] if "host names" in self.features else []
        return {
            "node": name,
            "block": block,
            "rack": rack,
            "has": self._draw_resources(int(self._draw_choice("1", "1", "2", "2", "4")), max_cpus=8),
            "labels": ", ".join(labels),
            "taints": TAINT * self._should_use("taints"),
        }

    def _add_queues(self) -> None:
        flavors = [self._generate_name("flavor") for _ in range(2 if "flavors" in self.features else 1)]
        rows = [
            {
                "flavor": flavor,
                "node labels": self._draw_labels(),
                "tolerations": TAINT * self._should_use("taints"),
                "topology-aware": "no" if "devices" in self.features else "yes",
            }
            for flavor in flavors
        ]
        self.steps.append(build_table_step("Given", "these flavors:", rows))
        queues = [self._generate_name("queue") for _ in range(2 if "cohort" in self.features else self._draw_int(1, 2))]
        for queue in queues:
            for flavor in self.draw(st.lists(st.sampled_from(flavors), min_size=1, unique=True)):
                self.quotas[queue, flavor] = int(self._draw_choice("32", "16", "8", "4", "2"))
        rows = [
            {"queue": queue, "flavor": flavor, "quota": f"{gpu_count} GPUs"}
            for (queue, flavor), gpu_count in self.quotas.items()
        ]
        if "cohort" in self.features:
            self.steps.append(build_table_step("Given", "these queues form a cohort:", rows))
        for queue in queues:
            if "cohort" not in self.features:
                queue_rows = [{**row, "queue": ""} for row in rows if row["queue"] == queue]
                self.steps.append(build_table_step("Given", f'a queue "{queue}" with these quotas:', queue_rows))
            elif self.draw(st.booleans()):
                self.steps.append(Step("Given", f'the queue "{queue}" takes back what it has lent'))
            if "priorities" in self.features:
                self.steps.append(Step("Given", f'urgent work may evict less urgent work in "{queue}"'))

    def _add_submission(self) -> None:
        levels = (
            (["block"] if "blocks" in self.features else [])
            + ["rack"]
            + (["node"] if "short topology" not in self.features else [])
        )
        level = self._draw_choice(*levels)
        slice_level = self._draw_choice(*levels[levels.index(level) :])
        pod_count = int(self._draw_choice("2", "2", "3", "1", "4", "5"))
        job_settings = {
            "pods": str(pod_count),
            "each pod needs": self._draw_resources(int(self._draw_choice("1", "1", "1", "2", "2", "4")), max_cpus=3),
            "placement": self._draw_choice(
                *[f"required in one {level}"] * 3, f"preferably in one {level}", "anywhere", ""
            ),
            "slices": f"{min(pod_count, self._draw_int(2, 3))} pods per {slice_level}"
            if "slices" in self.features
            else "",
            "node selector": self._draw_labels(),
            "tolerations": TAINT * self._should_use("taints"),
            "priority": str(self._draw_int(1, 3)) if "priorities" in self.features else "",
        }
        if "devices" in self.features:
            job_settings["placement"] = ""
            job_settings["device selector"] = self._draw_device_model() if self._should_use("device selectors") else ""
        kind = "stateful set" if self._should_use("stateful sets") else "job"
        queue = self._draw_choice(*(queue for queue, _ in self.quotas))
        self.work_names.append(name := self._generate_name("work"))
        self.steps.append(
            build_settings_step("When", f'the {kind} "{name}" is submitted to "{queue}" with:', job_settings)
        )

    def _add_event(self) -> None:
        if "failures" in self.features and not self.has_failed_node:
            self.has_failed_node, node = True, self._pop_node()
            self._add_when_step(f'the node "{node}" {self._draw_choice(*NODE_FAILURES)}')
            return
        tainted = [node for node in self.nodes if node["taints"]]
        preconditions = {
            "submit": True,
            "delete": self.work_names,
            "join": self.nodes,
            "raise": True,
            "untaint": tainted,
        }
        match self._draw_choice(*(event for event, is_possible in preconditions.items() if is_possible)):
            case "submit":
                self._add_submission()
            case "delete":
                self._add_when_step(f'"{self.work_names.pop(self._draw_int(0, len(self.work_names) - 1))}" is deleted')
            case "join":
                neighbor = self.draw(st.sampled_from(self.nodes))
                self.steps.append(
                    build_table_step(
                        "When", "these nodes join:", [self._draw_node(neighbor["block"], neighbor["rack"])]
                    )
                )
            case "raise":
                queue, flavor = self.draw(st.sampled_from(list(self.quotas)))
                self._add_when_step(f'the quota of "{queue}" is changed to 64 GPUs of the flavor "{flavor}"')
            case "untaint":
                tainted[0]["taints"] = ""
                self._add_when_step(f'the taint "{TAINT}" is lifted from the node "{tainted[0]["node"]}"')

    def _add_invariants(self) -> None:
        """Append the invariants. Skip rank order after a node failure, because the replacement node can be anywhere."""
        invariants: tuple[str, ...] = INVARIANTS
        if "devices" in self.features:
            # That invariant does not evaluate a device selector.
            has_selectors = "device selectors" in self.features
            invariants = DEVICE_INVARIANTS if has_selectors else (*DEVICE_INVARIANTS, NO_SCHEDULABLE_WORK_PENDING)
        self.steps += [
            Step("Then", invariant)
            for invariant in invariants
            if invariant != RANKS_IN_ORDER or not self.has_failed_node
        ]

    def _add_when_step(self, sentence: str) -> None:
        self.steps.append(Step("When", sentence))

    def _pop_node(self) -> str:
        """Remove a node and return its name. Prefer low indexes, because work fills those nodes first."""
        last_index = len(self.nodes) - 1
        return self.nodes.pop(min(self._draw_int(0, last_index), self._draw_int(0, last_index)))["node"]

    def _generate_name(self, entity_type: str) -> str:
        self.name_counts[entity_type] += 1
        return f"{entity_type}-{self.name_counts[entity_type]}"

    def _draw_domain_names(self, prefix: str, max_count: int) -> list[str]:
        numbers = self.draw(st.lists(st.sampled_from(NAME_SUFFIXES), min_size=2, max_size=max_count, unique=True))
        return [f"{prefix}{number}" for number in sorted(numbers)]

    def _draw_resources(self, gpu_count: int, max_cpus: int) -> str:
        return f"{gpu_count} GPUs" + (f", {self._draw_int(1, max_cpus)} CPUs" if "CPUs" in self.features else "")

    def _draw_labels(self) -> str:
        keys = [key for key in LABELS if "labels" in self.features and self.draw(st.booleans())]
        return ", ".join(f"{key}={self._draw_choice(*LABELS[key])}" for key in keys)

    def _draw_device_model(self) -> str:
        return f"model={self._draw_choice(*LABELS['model'])}"

    def _should_use(self, feature: str) -> bool:
        return feature in self.features and self._draw_int(0, 2) == 2

    def _draw_int(self, minimum: int, maximum: int) -> int:
        return self.draw(st.sampled_from(range(minimum, maximum + 1)))

    def _draw_choice(self, *choices: str) -> str:
        return self.draw(st.sampled_from(choices))


@st.composite
def draw_script(draw: st.DrawFn) -> Script:
    features = {feature for feature in FEATURES if draw(st.sampled_from((False, False, True)))}
    # Devices exclude topology, so they get a smaller share of the scenarios than other features.
    if "devices" in features and draw(st.booleans()):
        features -= TOPOLOGY_FEATURES
    else:
        features -= {"devices", "device selectors"}
    if "short topology" in features:
        features -= NODE_LEVEL_FEATURES if draw(st.booleans()) else {"short topology"}
    return ScenarioGenerator(draw, features).generate_script()


def generate_scripts(count: int, random_seed: str, strategy: st.SearchStrategy[Script] | None = None) -> list[Script]:
    """Return up to `count` scripts, sampled from a larger set.

    Hypothesis starts with the simplest example and generates similar variants consecutively.
    """
    unique_scripts: dict[Script, None] = {}

    @seed(random_seed)
    @settings(
        max_examples=OVERSAMPLING_FACTOR * count,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(HealthCheck),
    )
    @given(draw_script() if strategy is None else strategy)
    def collect_script(script: Script) -> None:
        unique_scripts[script] = None

    collect_script()
    return random.Random(random_seed).sample(list(unique_scripts), min(count, len(unique_scripts)))
