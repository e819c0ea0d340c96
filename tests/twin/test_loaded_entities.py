"""Every phrase that names an entity works on one from loaded files or a snapshot, or is unsupported with a reason."""

import re

import pytest
from behave.parser import parse_file
from harness import ROOT, run_behave

from rackproof.phrases.phrase import FIELD_PATTERN, list_phrases
from rackproof.runner import feature_files
from rackproof.runner.planning import plan_scenario
from rackproof.runner.project import load_steps
from rackproof.targets.profile import load_profile

load_steps(ROOT)
DIRECTORY = ROOT / "tests/loaded_entities"
SCENARIOS = [
    scenario for file in sorted(DIRECTORY.glob("*.feature")) for scenario in parse_file(str(file)).walk_scenarios()
]
ENTITY_FIELD_PATTERN = re.compile(r"(shown_|kueue_)?(nodes?|queue|works?|level|cohort|flavor|budget|check)")
SNAPSHOT_WORK = '"vision/job-finetune-2a9aa"'
PREAMBLE = f"""Feature: Loaded entities
  Scenario: One step
    Given the snapshot in "{ROOT}/features/twin/snapshot"
    And the Kueue objects in "{DIRECTORY}/teams.yaml"
    And a node pool "pool" with:
      | setting | value  |
      | limit   | 4 CPUs |
    And the manifest "{ROOT}/features/twin/jobs/pretrain.yaml" is submitted
    And the manifest "{DIRECTORY}/pod.yaml" is submitted
    And "shell" is resized to 2 CPUs
"""
# The snapshot's nodes have no devices.
DEVICE_PREAMBLE = re.sub("the snapshot in .*", "GPUs are claimed as devices", PREAMBLE)
UNSUPPORTED_STEPS = {
    'When the CodeFlare SDK starts the ray cluster "ray" in "speech" with 1 worker of 1 GPU each': "own namespace",
    'When the CodeFlare SDK shuts "pretrain" down': "was not started with the CodeFlare SDK",
    'Then the CodeFlare SDK reports "pretrain" as ready': "was not started with the CodeFlare SDK",
    'When the pods of "pretrain" are released': 'lacks the setting "pods are held"',
    'When "pretrain" is already stopping': "takes no time to stop",
    'When "pretrain" may be disrupted again': "keeps the annotations",
    'When the node "gpu-a1" is retired': "has no NodeClaim",
    'When the node running rank 0 of "pretrain" is retired': "has no NodeClaim",
    'When the node of "pretrain" is retired': "no node of its own",
    'Then the node of "pretrain" is gone': "no node of its own",
    'Then "pretrain" is spared until the deadline': "no node of its own",
    'Then "pretrain" runs again on a new node': "no node of its own",
    'Then the pods of "pretrain" take the places of its placeholders': "is not a gang",
    'Then "pretrain" times out and fails': "is not a gang",
    'Then "pretrain" times out and runs 1 of its pods': "is not a gang",
    'Then "shell" waits at the limit of its queue': "is in no queue",
    'Then YuniKorn counts 1 CPU for "shell"': "has no YuniKorn application",
    'Then YuniKorn finds room for "shell"': "has no YuniKorn application",
    'Then YuniKorn preempts "shell"': "has no YuniKorn application",
    'Then YuniKorn spares "shell"': "has no YuniKorn application",
    'When "shell" is scaled to 2 pods': "these can be scaled",
    f"When {SNAPSHOT_WORK} is scaled to 4 pods": "the job that would create its pods",
    f"When {SNAPSHOT_WORK} is resized to 1 CPU": "the containers",
    f"When the pod of rank 0 of {SNAPSHOT_WORK} is deleted": "the ranks",
    f'Given a disruption budget "one" keeps 1 pod of {SNAPSHOT_WORK} running': "the labels of its pods",
}
# These need a browser, an optional component or a rare state, so only the resolution of their names is tested.
PLANNED_STEPS = [
    'When the ray cluster "ray" is submitted to "speech" with these groups:\n| group |\n| a |',
    'When the dashboard\'s button "YAML" is pressed for the flavor "h100"',
    'Then the dashboard\'s tree shows the cohort "research" with 1 child',
    'Then the dashboard shows the YAML of the flavor "h100"',
    'Then the dashboard shows "pretrain" as running',
    'Then the dashboard lists "pretrain" and no other work',
    "Then the dashboard's figures for \"speech\" equal the cluster's",
    'Then the CodeFlare SDK finds the queue "speech" by the flavor "fast"',
    'Then no pod of "pretrain" runs outside a quota',
    'Then "pretrain" runs only on amd64 machines',
    'Then "pretrain" runs only on machines with 4 CPUs and 8Gi of memory',
    'Then "pretrain" gets no node because "pool" is at its limit',
    'Then Kueue ends the pod of rank 0 of "pretrain"',
    'Then "shell" waits for room',
    'When a device of "pretrain" fails',
    'Then "pretrain" gets only devices with "model=h100"',
    'Then each pod of "pretrain" gets devices with the same "model"',
    'Then "pretrain" waits for a device',
    'Then the resize of "shell" is refused because it would change the pod\'s quality of service',
    'Then YuniKorn counts 1 CPU on the node "gpu-a1"',
]
# This configures the Topology that phrases generate, so it precedes every flavor and queue.
EXEMPT_PATTERNS = {"the topology ends at the {level}"}


def names_entity(phrase):
    field_types = [field_type or name for name, field_type in FIELD_PATTERN.findall(phrase.pattern)]
    return any(map(ENTITY_FIELD_PATTERN.fullmatch, field_types)) or re.search(r"flavors? \{", phrase.pattern)


def plan_step(step, directory):
    opening_step = "When the dashboard is opened\n" if "dashboard" in step else ""
    preamble = DEVICE_PREAMBLE if "device" in step else PREAMBLE
    (file := directory / "one.feature").write_text(f"{preamble}{opening_step}{step}\n")
    [scenario] = feature_files.parse_file(str(file)).walk_scenarios()
    plan = plan_scenario(scenario, load_profile("local", directory, {}))
    assert [issue.message for issue in plan.issues] == []
    return plan


def test_every_phrase_that_names_an_entity_is_covered():
    texts = {step.name for scenario in SCENARIOS for step in scenario.all_steps}
    texts |= {step.splitlines()[0].partition(" ")[2] for step in (*UNSUPPORTED_STEPS, *PLANNED_STEPS)}
    uncovered = {phrase.pattern for phrase in filter(names_entity, list_phrases()) if not any(map(phrase.match, texts))}
    assert uncovered == EXEMPT_PATTERNS


@pytest.mark.parametrize(("step", "reason"), UNSUPPORTED_STEPS.items())
def test_step_without_meaning_is_unsupported(step, reason, tmp_path):
    plan = plan_step(step, tmp_path)
    assert plan.unsupported.step_index == len(plan.steps) - 1
    assert reason in plan.unsupported.message


@pytest.mark.parametrize("step", PLANNED_STEPS)
def test_step_resolves_loaded_names(step, tmp_path):
    assert not plan_step(step, tmp_path).unsupported


@pytest.mark.parametrize(
    ("queue", "advice"), [("research", 'as in "llm/training" or "vision/training"'), ("speech", None)]
)
def test_cluster_queue_takes_work_only_through_its_one_local_queue(queue, advice, tmp_path):
    step = f'When the job "probe" is submitted to "{queue}" with 1 pod of 1 GPU each'
    if advice:
        with pytest.raises(AssertionError, match=advice):
            plan_step(step, tmp_path)
    else:
        work = plan_step(step, tmp_path).story.cast.get("work", "probe")
        assert (work.namespace, work.queue) == ("speech", "speech-jobs")


@pytest.fixture(scope="module")
def behave_run(tmp_path_factory):
    return run_behave(tmp_path_factory.mktemp("reports"), DIRECTORY.relative_to(ROOT))


@pytest.mark.extra
@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
def test_scenario_has_expected_outcome(scenario, behave_run):
    reason = "".join(scenario.description).removeprefix("Unsupported: ")
    message = behave_run.get_message(scenario.name)
    assert behave_run.outcomes[scenario.name] == ("unsupported" if reason else "passed"), message
    assert reason in message
