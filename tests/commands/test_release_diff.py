"""`rackproof diff --from --to` reports each difference between two releases, and each gap in the comparison."""

import pytest
from harness import ROOT, run_rackproof, write_file
from image_registry import build_elf

from rackproof.lab.components import COMPONENTS
from rackproof.programs.install import install_programs
from rackproof.targets.profile import load_default_versions
from rackproof.twin.observation import Observation
from rackproof.twin.outcomes import Outcome, format_markdown, format_text
from rackproof.twin.release_comparison import compare_observations
from rackproof.twin.release_outcomes import ReleaseComparison

TWIN = ROOT / "features/twin"
QUEUE_KEY = ("ClusterQueue", "", "a")
RUNS = Outcome("runs on a", is_running=True, reached_queue=True)


def build_observation(outcomes=(RUNS,), rejection=None, is_active=True, evictions=(), **spec):
    condition = {"type": "Active", "status": str(is_active), "observedGeneration": 1, "message": "No flavor"}
    queue = {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "ClusterQueue", "metadata": {"generation": 1}}
    stored_objects = {} if rejection else {QUEUE_KEY: {**queue, "spec": spec, "status": {"conditions": [condition]}}}
    return Observation(stored_objects, set(evictions), [], [], {QUEUE_KEY: rejection} if rejection else {}, outcomes)


def compare(old, new, **fields):
    result = ReleaseComparison(old_title="kueue 1", new_title="kueue 2", **fields)
    return compare_observations(result, old, new, ["train"] if old.outcomes else [])


def run_diff(*arguments, cwd=TWIN):
    return run_rackproof("diff", "--exit-code", *arguments, cwd=cwd)


@pytest.mark.parametrize(
    ("old_fields", "new_fields", "expected_text"),
    [
        ({}, {"rejection": "too long"}, "Only kueue 2 rejects:\n  too long"),
        ({"rejection": "too long"}, {}, "Only kueue 1 rejects:\n  too long"),
        ({}, {"stopPolicy": "Hold"}, 'Stored differently:\n  ClusterQueue "a": stopPolicy: unset -> Hold'),
        ({}, {"is_active": False}, 'Inactive only on kueue 2:\n  ClusterQueue "a": No flavor'),
        ({"evictions": ["llm/a"]}, {}, "evicted on one side only:\n  llm/a, on kueue 1"),
        ({}, {"outcomes": [Outcome("waits")]}, "train\n  old: runs on a\n  new: waits"),
    ],
)
def test_difference_is_reported(old_fields, new_fields, expected_text):
    comparison = compare(build_observation(**old_fields), build_observation(**new_fields))
    assert (comparison.differs, comparison.error) == (True, None)
    assert expected_text in format_text(comparison)


@pytest.mark.parametrize("fields", [{"outcomes": []}, {"outcomes": [Outcome("waits")]}, {"rejection": "too long"}])
def test_gap_is_an_error_and_never_no_difference(fields):
    comparison = compare(build_observation(**fields), build_observation(**fields))
    assert comparison.error
    assert format_text(comparison).endswith("The comparison is incomplete.")


def test_summary_is_limited_to_what_was_compared():
    assert "no difference in the configuration" in format_text(compare(build_observation(), build_observation()))
    text = format_markdown(compare(build_observation(), build_observation(), uncompared=["a_b"]))
    assert "no difference in what was compared" in text
    assert text.endswith("Not compared:\n- a\\_b")


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        (["today"], "Give either two paths"),
        (["today", "today", "--to", "kueue=0.19.1"], "Give either two paths"),
        (["today", "--to", "kueeu=0.19.1"], 'Did you mean "kueue"?'),
        (["today", "--from", "kueue=0.19", "--to", "kueue=v0.19.2"], "both select kueue 0.19.2"),
    ],
)
def test_invalid_arguments_exit_with_status_2(arguments, expected_error):
    completed = run_diff(*arguments)
    assert (completed.returncode, completed.stdout) == (2, "")
    assert expected_error in completed.stderr


def test_one_build_is_not_compared_as_two_releases(tmp_path):
    (binary := tmp_path / "manager").write_bytes(build_elf())
    profile_file = write_file(tmp_path / "patched.yaml", "kueue_binary: manager")
    # Kueue does not support Kubernetes 1.24, so nothing is installed even if the arguments are accepted.
    completed = run_diff("today", "--to", "kueue=0.17.8", "-D", f"cluster={profile_file}", "-D", "kubernetes=1.24")
    assert (completed.returncode, completed.stdout) == (2, "")
    assert f"both sides would run {binary}" in completed.stderr


def test_component_that_the_files_do_not_use_is_not_compared():
    completed = run_diff("today", "--to", "kuberay=1.5.0")
    assert completed.returncode == 2
    assert "Not compared:\n  No object or sample job uses kuberay." in completed.stdout


def test_locked_gate_on_new_release_is_named(tmp_path):
    write_file(tmp_path / "flavors.yaml", (TWIN / "today/flavors.yaml").read_text())
    configuration = "apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\nfeatureGates: {TLSOptions: false}"
    write_file(tmp_path / "kueue.yaml", configuration)
    completed = run_diff(".", "--to", "kueue=0.21.2", cwd=tmp_path)
    assert completed.returncode == 2
    assert "kueue 0.21.2 cannot run these files. It uses Kueue's feature gate TLSOptions=false." in completed.stdout


def test_patched_build_differs_in_stored_default(tmp_path):
    """The patch is to the CRDs, since that needs no second binary."""

    kueue = COMPONENTS["kueue"]
    program = kueue.get_program(kueue.resolve_version(load_default_versions()["kueue"]))
    assert not install_programs([program])
    for file in program.install_directory.glob("config/**/*.yaml"):
        text = file.read_text().replace("default: BestEffortFIFO", "default: StrictFIFO")
        write_file(tmp_path / file.relative_to(program.install_directory), text)
    completed = run_diff("today", "--jobs", "jobs/pretrain.yaml", "--to", f"kueue_manifests={tmp_path / 'config'}")
    assert completed.returncode == 1, completed.stdout + completed.stderr
    assert "queueingStrategy: BestEffortFIFO -> StrictFIFO" in completed.stdout
    assert "The outcome changes" not in completed.stdout


@pytest.mark.extra
def test_two_releases_differ_in_default_settings_and_placement(tmp_path):
    """Kueue 0.17 cannot use a node that has the name of its rack."""
    nodes = write_file(tmp_path / "nodes.yaml", (TWIN / "nodes.yaml").read_text().replace("rack-a", "gpu-a1"))
    releases = ("--from", "kueue=0.17.8", "--to", "kueue=0.19.2")
    completed = run_diff(*releases, "today", "--nodes", nodes, "--jobs", "jobs/pretrain.yaml")
    assert completed.returncode == 1, completed.stdout + completed.stderr
    placement = "charged 8 nvidia.com/gpu; main has 1 on gpu-a1, 1 on gpu-a2 in rank order"
    assert f"new: runs on h100; {placement}" in completed.stdout
    assert "waitForPodsReady.timeout: unset -> 30m0s" in completed.stdout
