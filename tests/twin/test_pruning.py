"""Test pruning: an applied directory is the complete desired state."""

import shutil
from contextlib import suppress

import pytest
from harness import ROOT, run_feature, write_file

from rackproof.errors import Mistake, Unsupported
from rackproof.scenario.story import PlanningInterrupt
from rackproof.schedulers.kueue import queues
from rackproof.schedulers.registry import create_story
from rackproof.targets.profile import load_profile
from rackproof.twin.applier import ObjectApplier, load_objects
from rackproof.twin.changes import ChangeTracker
from rackproof.twin.settings import load_configuration
from rackproof.twin.snapshots import load_snapshot

ALL_QUEUES = {"research", "experiments", "llm/training", "vision/training", "trials", "default/trials"}
RESEARCH_QUEUES = {"research", "llm/training", "vision/training"}
LOCAL_QUEUE = (
    "{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: trials, namespace: %s},"
    " spec: {clusterQueue: research}}"
)
PRIORITY_CLASS = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 100}"
CONFIGURATION = "{apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration}"
NAMESPACE = "{apiVersion: v1, kind: Namespace, metadata: {name: %s}}"
STEPS = """
    from rackproof.kube.api import ApiError
    from rackproof.kube.resources import Resource
    from rackproof.phrases import given, then
    from rackproof.schedulers.kueue import api as kueue
    from rackproof.schedulers.kueue.cycle_probe import CycleProbe

    GROUP = "admissionregistration.k8s.io/v1"

    @then("the notes are saved")
    def save_notes(story):
        story.stage
        (story.folder / "notes.txt").write_text("\\n".join(story.notes))

    @given("no LocalQueue may be deleted")
    def forbid_deletion(story):
        api = story.stage.api
        rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["DELETE"], "resources": ["localqueues"]}
        specs = {
            ("ValidatingAdmissionPolicy", "validatingadmissionpolicies"): {
                "matchConstraints": {"resourceRules": [rule]},
                "validations": [{"expression": "oldObject.metadata.name != 'trials'"}],
            },
            ("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"): {
                "policyName": "keep", "validationActions": ["Deny"],
            },
        }
        for (kind, plural), spec in specs.items():
            api.create(Resource(GROUP, kind, plural, False), {"metadata": {"name": "keep"}, "spec": spec})

        def is_enforced():
            try:
                api.delete(kueue.LOCAL_QUEUE, "trials", "default", dryRun="All")
            except ApiError:
                return True
            return False

        probe = story.get_singleton(CycleProbe)
        assert any(probe.wait_for_cycle(stop_condition=lambda: False) and is_enforced() for _ in range(30))
"""
BACKGROUND = """
    Feature: Pruning
      Background:
        Given the nodes in "nodes.yaml"
        And the Kueue objects in "today"
"""


@pytest.fixture
def story(tmp_path):
    shutil.copytree(ROOT / "features/twin", tmp_path / "features")
    story = create_story(load_profile("local", tmp_path, {}), tmp_path / "features")
    with suppress(PlanningInterrupt):
        load_objects(story, "today")
    return story


def plan_change(story, path, prune=None):
    with suppress(PlanningInterrupt):
        story.get_singleton(ChangeTracker).apply_change(path, prune)
    return {queue.name for queue in story.cast.get_all("queue") if queue.exists}


@pytest.mark.parametrize(
    ("path", "prune", "expected"),
    [
        ("changes/research-only", None, RESEARCH_QUEUES),
        ("changes/research-only", False, ALL_QUEUES),
        ("changes/research-only/queues.yaml", None, ALL_QUEUES),
        ("changes/research-only/queues.yaml", True, RESEARCH_QUEUES),
        ("changes/more-quota.yaml", True, {"research"}),
    ],
)
def test_pruning_depends_on_path_and_phrase(story, path, prune, expected):
    assert plan_change(story, path, prune) == expected


def test_kustomization_file_prunes(story):
    write_file(story.folder / "changes/research-only/kustomization.yaml", "resources: [flavors.yaml, queues.yaml]\n")
    assert plan_change(story, "changes/research-only/kustomization.yaml") == RESEARCH_QUEUES


def test_empty_directory_prunes_only_on_request(story):
    (story.folder / "empty").mkdir()
    with pytest.raises(Mistake, match='There is no queue in "empty"'):
        plan_change(story, "empty")
    assert plan_change(story, "empty", prune=True) == set()


def test_recreated_queue_has_its_new_cluster_queue(story):
    plan_change(story, "changes/research-only")
    write_file(story.folder / "trials.yaml", LOCAL_QUEUE % "default")
    assert plan_change(story, "trials.yaml") == RESEARCH_QUEUES | {"trials", "default/trials"}
    assert story.cast.get("queue", "trials").cluster_queue == "research"


def test_name_of_deleted_queue_does_not_move_to_another_namespace(story):
    write_file(story.folder / "changes/research-only/trials.yaml", LOCAL_QUEUE % "llm")
    assert plan_change(story, "changes/research-only") == RESEARCH_QUEUES | {"llm/trials"}
    assert story.cast.get("queue", "trials").namespace == "default"


def test_queue_created_by_step_is_pruned(story):
    with suppress(PlanningInterrupt):
        queues.add_queue(story, "spare", {"cpu": "1"}, topology_aware=False)
    assert plan_change(story, "today") == ALL_QUEUES


@pytest.mark.parametrize(
    ("function", "path", "expected"),
    [(load_objects, "extra", ["high"]), (load_objects, "extra/class.yaml", []), (load_snapshot, "snapshot", [])],
)
def test_only_kubernetes_objects_from_directory_are_pruned(story, monkeypatch, function, path, expected):
    for directory in ("extra", "snapshot"):
        write_file(story.folder / directory / "class.yaml", PRIORITY_CLASS)
    with suppress(PlanningInterrupt):
        function(story, path)
    deleted_names = []

    def record_deletions(_applier, _documents, dropped_documents, _path):
        deleted_names.extend(document.name for document in dropped_documents)
        return []

    monkeypatch.setattr(ObjectApplier, "apply_with_pruning", record_deletions)
    plan_change(story, "today")
    assert deleted_names == expected


@pytest.mark.parametrize(
    ("function", "path", "prune", "is_dropped"),
    [
        (load_objects, "extra", None, True),
        (load_objects, "extra", False, False),
        (load_objects, "extra/kueue.yaml", None, False),
        (load_configuration, "extra", None, False),
    ],
)
def test_pruning_cannot_drop_configuration_of_directory(story, function, path, prune, is_dropped):
    write_file(story.folder / "extra/kueue.yaml", CONFIGURATION)
    with suppress(PlanningInterrupt):
        function(story, path)
    if is_dropped:
        with pytest.raises(Mistake, match=r"kueue\.yaml.*cannot be changed"):
            plan_change(story, "today", prune)
    else:
        assert plan_change(story, "today", prune) == ALL_QUEUES


def test_change_over_snapshot_requires_defined_namespace(story):
    write_file(story.folder / "snapshot/namespaces.yaml", NAMESPACE % "listed")
    with suppress(PlanningInterrupt):
        load_snapshot(story, "snapshot")
    write_file(story.folder / "listed.yaml", LOCAL_QUEUE % "listed")
    write_file(story.folder / "defined.yaml", f"{NAMESPACE % 'defined'}\n---\n{LOCAL_QUEUE % 'defined'}")
    write_file(story.folder / "missing.yaml", LOCAL_QUEUE % "missing")
    assert "listed/trials" in plan_change(story, "listed.yaml")
    assert "defined/trials" in plan_change(story, "defined.yaml")
    with pytest.raises(Unsupported, match='its namespace "missing"'):
        plan_change(story, "missing.yaml")


@pytest.mark.extra
def test_queue_in_use_terminates_and_each_deletion_is_reported(story, tmp_path):
    scenario = """
      Scenario: Terminating
        Given a queue "spare" with a quota of 1 GPU
        And the job "running" is submitted to "llm/training" with 1 pod of 4 GPUs each
        And the job "pending" is submitted to "llm/training" with 2 pods of 4 GPUs each
        When the Kueue objects in "today/flavors.yaml" are applied with pruning
        Then the change is accepted
        And "running" runs
        And "pending" waits because its queue does not exist
        When the job "late" is submitted to "spare" with 1 pod of 1 GPU each
        Then "late" waits because its queue does not exist
        And the notes are saved
    """
    run = run_feature(tmp_path, BACKGROUND + scenario, steps=STEPS)
    assert run.outcomes == {"Terminating": "passed"}, run.output
    notes = (story.folder / "notes.txt").read_text().splitlines()
    assert all(note in run.output for note in notes)
    prefix = "Applying today/flavors.yaml "
    assert {note.removeprefix(prefix).partition(":")[0] for note in notes if "rackproof-" not in note} == {
        'deletes LocalQueue "training" in llm.',
        'deletes LocalQueue "training" in vision.',
        'deletes LocalQueue "trials" in default.',
        'deletes ClusterQueue "experiments".',
        'deletes ClusterQueue "research".',
        'deletes ClusterQueue "spare".',
        'deletes ResourceFlavor "spare".',
        'leaves ClusterQueue "research" terminating',
    }


@pytest.mark.extra
def test_rejected_deletion_fails_scenario(story, tmp_path):
    scenario = """
      Scenario: Refused
        Given no LocalQueue may be deleted
        When the Kueue objects in "changes/research-only" are applied
    """
    run = run_feature(tmp_path, BACKGROUND + scenario, steps=STEPS)
    assert run.outcomes == {"Refused": "failed"}, run.output
    assert 'refuses to delete LocalQueue "trials" in default' in run.get_message("Refused")
    assert 'deletes ClusterQueue "experiments"' in run.output
