"""The kind target without kind: stub `kind` and `kubectl` commands act on a lab that is shaped like a kind cluster."""

import shlex
from contextlib import closing

import pytest
import yaml
from harness import ROOT, run_behave, run_feature, run_rackproof
from kind_stubs import install_stubs
from own_cluster import UNSHARED_LAB_STEP, start_cluster_with_steps

from rackproof.kube.api import Api
from rackproof.kube.objects import HOSTNAME_LABEL, get_name
from rackproof.kube.resources import CONFIG_MAP, CRD, NODE, POD
from rackproof.requirements import Requirements
from rackproof.targets import create_target
from rackproof.targets.kind_install import DAEMON_SET
from rackproof.targets.kind_manifests import MANIFEST_URLS
from rackproof.targets.profile import load_profile
from rackproof.targets.real.candidates import CONTROL_PLANE_ROLES
from rackproof.targets.real.cluster_info import DEPLOYMENT

OPERATORS = sorted(MANIFEST_URLS.keys() - {"kueueviz", "jobset"})
FEATURE = f"""
Feature: f
  {" ".join(f"@needs:{name}" for name in OPERATORS)}
  Scenario: whole node
    Given these nodes:
      | node | has                   |
      | n1   | 4 CPUs, 8Gi of memory |
    And the pod "db" is running with 4 CPUs
"""


def add_kind_nodes(api):
    """Add a control-plane node and a worker with the 4 CPUs of a GitHub runner, and kind's own pods."""
    allocatable = {"cpu": "4", "memory": "16Gi", "pods": "110"}
    status = {"capacity": allocatable, "allocatable": allocatable, "conditions": [{"type": "Ready", "status": "True"}]}
    for name, role_labels in (("control-plane", {CONTROL_PLANE_ROLES[0]: ""}), ("worker", {})):
        labels = {HOSTNAME_LABEL: name, "kubernetes.io/os": "linux", **role_labels}
        api.create(NODE, {"metadata": {"name": name, "labels": labels}, "status": status})
    container = {"name": "main", "image": "main", "resources": {"limits": {"cpu": "850m"}}}
    spec = {"nodeName": "control-plane", "containers": [container]}
    api.create(POD, {"metadata": {"name": "control-plane"}, "spec": spec}, "kube-system")
    labels, container = (
        {"app": "kindnet"},
        {**container, "resources": {"requests": {"cpu": "100m"}, "limits": {"cpu": "100m"}}},
    )
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    api.create(DAEMON_SET, {"metadata": {"name": "kindnet"}, "spec": spec}, "kube-system")


@pytest.fixture(scope="module")
def kind_run(tmp_path_factory):
    """Install every operator and run FEATURE. Yield the run and a client of the cluster."""
    directory = tmp_path_factory.mktemp("kind")
    with start_cluster_with_steps(directory, UNSHARED_LAB_STEP) as story:
        kubeconfig = story.stage.connection.directory.kubeconfig
        with closing(Api(kubeconfig)) as api:
            add_kind_nodes(api)
            env = install_stubs(directory, kubeconfig, applies_manifests=True)
            yield run_feature(directory, FEATURE, "-Dcluster=kind", env=env), api


def test_scenario_gets_all_cpus_of_worker_after_every_operator_is_installed(kind_run):
    run, _ = kind_run
    assert run.outcomes == {"whole node": "passed"}, run.output


def test_every_operator_runs_once_on_control_plane_node(kind_run):
    pods = kind_run[1].items(POD, "default")
    observed = sorted((pod["metadata"]["labels"]["app"], pod["spec"].get("nodeName")) for pod in pods)
    assert observed == sorted((name, "control-plane") for name in (*OPERATORS, "jobset"))


def test_mpi_job_belongs_to_mpi_operator(kind_run):
    api = kind_run[1]
    assert [version["name"] for version in api.get(CRD, "mpijobs.kubeflow.org")["spec"]["versions"]] == ["v2beta1"]
    [container] = api.get(DEPLOYMENT, "training-operator", "default")["spec"]["template"]["spec"]["containers"]
    assert container["args"] == [f"--enable-scheme={name}job" for name in ("jax", "paddle", "pytorch", "tf", "xgboost")]


def test_kueue_manages_every_installed_kind(kind_run):
    [text] = kind_run[1].get(CONFIG_MAP, "kueue-manager-config", "default")["data"].values()
    frameworks = yaml.safe_load(text)["integrations"]["frameworks"]
    assert {"batch/job", "kubeflow.org/mpijob", "kubeflow.org/pytorchjob"} <= set(frameworks)
    assert len(frameworks) == len(set(frameworks))


def test_report_names_installed_jobset_release(kind_run):
    target = create_target(load_profile("kind", ROOT, {}))
    version = target.describe_environment(Requirements({"trainer"}))["jobset"]
    [deployment] = [item for item in kind_run[1].items(DEPLOYMENT) if get_name(item).startswith("jobset")]
    assert f"/v{version}/" in deployment["spec"]["template"]["spec"]["containers"][0]["image"]


@pytest.mark.parametrize(("feature", "needs_git"), [("kinds", True), ("tas", False)])
def test_doctor_requires_git_only_for_remote_kustomizations(tmp_path, feature, needs_git):
    completed = run_rackproof("doctor", "-Dcluster=kind", f"features/{feature}.feature", env={"PATH": str(tmp_path)})
    assert ("! git" in completed.stdout) == needs_git, completed.stdout


def test_workflow_fails_on_unsupported_scenarios_and_selects_none(tmp_path):
    job = yaml.safe_load((ROOT / ".github/workflows/kind.yml").read_text())["jobs"]["features"]
    [command] = [step["run"] for step in job["steps"] if step.get("run", "").startswith("behave")]
    for version in job["strategy"]["matrix"]["kubernetes"]:
        arguments = shlex.split(command.replace("${{ matrix.kubernetes }}", version))[1:]
        # With no kind on the PATH, each supported scenario is broken.
        run = run_behave(tmp_path / version, *arguments, env={"PATH": str(tmp_path)})
        assert "unsupported=fail" in arguments
        assert set(run.outcomes.values()) == {"broken"}, run.output
        assert "needs kind and kubectl" in run.get_message("A cap on memory is lowered with no restart")
