"""Test the emulated kubelet's resize responses, validation of resize steps, and YuniKorn's network isolation."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import create_project, run_feature, run_rackproof
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from rackproof.kube import pod_resources
from rackproof.targets.emulated_resize import compute_status_patches

NODE = {"status": {"allocatable": {"cpu": "4", "memory": "8Gi"}}}
MINOR_VERSIONS = range(27, 37)
NODES_STEP = """
    Given these nodes:
      | node | has    |
      | n1   | 4 CPUs |
"""


def build_pod(actual_cpu, requested_cpu):
    status = {"name": "main", "restartCount": 0, "resources": {"requests": {"cpu": actual_cpu}}}
    return {
        "metadata": {"generation": 2},
        "spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": requested_cpu}}}]},
        "status": {"conditions": [{"type": "Ready", "status": "True"}], "containerStatuses": [status]},
    }


def list_pod_states(initial_pod, minor, other_pods=()):
    """Return the state of `initial_pod` after each status update by the kubelet of Kubernetes 1.`minor`."""
    pod_states = [initial_pod]
    for change in compute_status_patches(initial_pod, NODE, other_pods, Version(f"1.{minor}")):
        pod_states.append({**initial_pod, "status": {**pod_states[-1]["status"], **change}})
    return pod_states[1:]


@given(st.sampled_from(MINOR_VERSIONS), st.integers(1, 2000), st.integers(1, 6000), st.integers(1, 2000))
def test_resize_respects_allocatable_and_is_idempotent(minor, actual_cpu, requested_cpu, other_cpu):
    other_pods, before = [build_pod(f"{other_cpu}m", "100")], build_pod(f"{actual_cpu}m", f"{requested_cpu}m")
    after = [before, *list_pod_states(before, minor, other_pods)][-1]
    reason = "Infeasible" if requested_cpu > 4000 else "Deferred" if requested_cpu + other_cpu > 4000 else None
    assert pod_resources.get_resize_status(after).get("reason") == reason
    assert pod_resources.get_actual_requests(after)["cpu"] * 1000 == (actual_cpu if reason else requested_cpu)
    assert list_pod_states(after, minor, other_pods) == []


@pytest.mark.parametrize("minor", MINOR_VERSIONS)
def test_resize_status_format_depends_on_kubernetes_version(minor):
    [infeasible], (in_progress, completed) = (
        list_pod_states(build_pod("1", "9"), minor),
        list_pod_states(build_pod("1", "2"), minor),
    )
    condition_types = [condition["type"] for condition in infeasible["status"]["conditions"]]
    assert (infeasible["status"].get("resize"), condition_types) == (
        ("Infeasible", ["Ready"]) if minor < 33 else (None, ["Ready", "PodResizePending"])
    )
    assert infeasible["status"].get("observedGeneration") == (2 if minor >= 34 else None)
    assert (pod_resources.get_resize_status(in_progress)["reason"], pod_resources.get_actual_requests(in_progress)) == (
        "InProgress",
        {"cpu": 1},
    )
    assert completed["status"]["containerStatuses"][0].get("allocatedResources") == (
        None if minor == 32 else {"cpu": "2"}
    )


@pytest.mark.parametrize("minor", [31, 34])
def test_reverted_resize_clears_resize_status(minor):
    [infeasible] = list_pod_states(build_pod("1", "9"), minor)
    [reverted] = list_pod_states({**infeasible, "spec": build_pod("1", "1")["spec"]}, minor)
    assert pod_resources.get_resize_status(reverted) == {}


ERRORS_BY_STEPS = {
    'When "db" is resized to 1 GPU': "Only CPU and memory can be resized",
    'Then the resize of "db" is deferred': 'No earlier step resizes "db"',
    'When "db" is deleted\nAnd "db" is resized to 2 CPUs': '"db" was deleted in an earlier step',
    'When the node "n1" catches up with its resizes': 'The node "n1" is not holding back resizes',
    'Then YuniKorn counts 1 CPU for "db"': '"db" is not scheduled by YuniKorn',
    'Then "db" waits at the limit of its queue': '"db" is in no queue of its scheduler',
    'Then "db" times out and fails': '"db" is not a gang',
    'When the pod "web" is submitted with 1 CPU, scheduled by Unikorn': 'Did you mean "YuniKorn"?',
    'When the gang "mpi" is submitted with 2 pods of 1 CPU each\nThen "mpi" times out and fails': '"time-out"',
    'When the gang "mpi" is submitted with 2 pods of 1 CPU each\nAnd "mpi" is resized to 2 CPUs': "Only a single pod",
    "Given these YuniKorn queues:\n| queue | limit | guarantee |\n| a | 1 CPU | 2 CPUs |": "is above its limit",
    'Given a YuniKorn queue "a" with a limit of 1 CPU\n'
    'And the pod "web" is running with 1 CPU, scheduled by kube-scheduler in "a"': "Only a pod that YuniKorn schedules",
}


def test_check_reports_invalid_steps_without_cluster(tmp_path):
    scenarios = "".join(f"Scenario: {index}\n{steps}\n" for index, steps in enumerate(ERRORS_BY_STEPS))
    create_project(tmp_path, f'Feature: F\nBackground:{NODES_STEP}And the pod "db" is running with 1 CPU\n{scenarios}')
    *error_lines, _ = run_rackproof("check", cwd=tmp_path).stdout.splitlines()
    assert len(error_lines) == len(ERRORS_BY_STEPS), error_lines
    for line, expected_message in zip(error_lines, ERRORS_BY_STEPS.values(), strict=True):
        assert expected_message in line


BARRIER_STEPS = """
import json, pathlib, psutil, time
from behave import then

@then("the other lab is at this step too")
def meet(context):
    here = pathlib.Path.cwd()
    ports = [each.laddr.port for each in psutil.net_connections("tcp") if each.status == psutil.CONN_LISTEN]
    (here / "yunikorn-port.json").write_text(json.dumps(9080 in ports))
    deadline = time.monotonic() + 300
    while len(list(here.parent.glob("*/yunikorn-port.json"))) < 2:
        assert time.monotonic() < deadline
        time.sleep(0.1)
"""


@pytest.mark.extra
def test_concurrent_labs_use_separate_yunikorn_without_exposing_its_port(tmp_path):
    def run_scenario(cpus):
        feature = f"""Feature: F\nScenario: S{NODES_STEP}
            And the pod "db" is running with {cpus} CPUs, scheduled by YuniKorn
            Then the other lab is at this step too
            And YuniKorn counts {cpus} CPUs on the node "n1"
            """
        environment = {"RACKPROOF_LABS": str(tmp_path / f"labs-{cpus}")}
        return run_feature(tmp_path / str(cpus), feature, steps=BARRIER_STEPS, env=environment)

    with ThreadPoolExecutor() as pool:
        for result in pool.map(run_scenario, (2, 3)):
            assert result.outcomes == {"S": "passed"}, result.output
    assert [json.loads(file.read_text()) for file in tmp_path.glob("*/yunikorn-port.json")] == [False, False]
