"""Compare the lab's kubelet emulation with a real kubelet."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import ROOT, BehaveRun, create_project, run_behave, write_file
from real_node import CGROUP_ROOT, KUBELET_SYSCTLS, has_cgroups_v1, run_behave_on_real_node

pytestmark = [
    pytest.mark.extra,
    pytest.mark.skipif(
        os.geteuid() != 0 or not shutil.which("apt-get") or not has_cgroups_v1(),
        reason="A real kubelet needs root, Debian's apt and version 1 of control groups.",
    ),
]

TERMINATION_FEATURE = """
Feature: Real pods do as they are told
  Background:
    Given these nodes:
      | node | has   |
      | n1   | 1 CPU |

  Scenario: stops at once
    Then a pod that takes 0s to stop, and may take 60s, goes after 0s

  Scenario: takes its time
    Then a pod that takes 12s to stop, and may take 60s, goes after 12s

  Scenario: is killed when its grace runs out
    Then a pod that takes 60s to stop, and may take 4s, goes after 4s

  Scenario: runs until it is told to finish
    Given the pod "once" is running with 100m CPU
    When "once" finishes
    Then "once" has finished
"""
STEPS = """
import time
from behave import then
from rackproof.kube.objects import is_condition_true
from rackproof.kube.resources import POD

# A kubelet stops the sandbox and reports before the pod goes.
LATEST = 10

@then("a pod that takes {takes:d}s to stop, and may take {grace:d}s, goes after {expected:d}s")
def goes_after(context, takes, grace, expected):
    stage = context.story.stage
    stage.start_watch(POD)
    metadata = {"name": "slow", "annotations": {"rackproof.test/shutdown-duration": f"{takes:.3f}s"}}
    spec = {**stage.node_provider.build_pod_spec(), "terminationGracePeriodSeconds": grace}
    stage.create(POD, {"metadata": metadata, "spec": spec})
    journal = stage.journal
    journal.wait_until("it to run", lambda: is_condition_true(journal.find_object(POD, "slow") or {}, "Ready"))
    began = time.monotonic()
    stage.api.delete(POD, "slow", stage.namespace)
    assert stage.journal.try_wait_until(lambda: not stage.journal.list_objects(POD))
    took = time.monotonic() - began
    assert expected <= took < expected + LATEST, f"It went after {took:.1f}s."
"""


def scale_down_quantities(feature):
    """Divide the quantities in `feature` by 4 to fit a small host. Requests that exceed every node still do."""

    def scale_cpu(match):
        return f"{int(match[1]) * (1 if match[2] else 1000) // 4}m CPU"

    feature = re.sub(r"\b(?!100 )(\d+)(m?) CPUs?", scale_cpu, feature)
    return re.sub(
        r"(\d+)(Gi|Mi) of", lambda match: f"{int(match[1]) * (1024 if match[2] == 'Gi' else 1) // 4}Mi of", feature
    )


def read_host_state():
    return {
        "settings": {name: file.read_text() for name in KUBELET_SYSCTLS if (file := Path("/proc/sys", name)).exists()},
        "groups": [group for group, _, _ in os.walk(CGROUP_ROOT) if "kubepods" in group or "rackproof-" in group],
        "mounts": [
            line for line in Path("/proc/mounts").read_text().splitlines() if "kubelet" in line or "netns" in line
        ],
        "folders": [
            path
            for parent_directory in ("/run", "/var/lib", "/var/log", "/opt")
            for path in _list_node_directories(Path(parent_directory))
        ],
    }


def _list_node_directories(parent_directory):
    return sorted(
        path
        for path in parent_directory.iterdir()
        if path.name in ("kubelet", "containerd", "containers", "pods", "cni")
    )


@pytest.mark.parametrize("kubernetes", ["1.32.3", "1.34.3"])
def test_real_and_emulated_nodes_give_same_outcomes(tmp_path, kubernetes):
    create_project(tmp_path, TERMINATION_FEATURE, STEPS)
    write_file(
        tmp_path / "features/resize.feature", scale_down_quantities((ROOT / "features/resize.feature").read_text())
    )
    emulated = run_behave(tmp_path / "emulated", "--tags=not @extra", f"-Dkubernetes={kubernetes}", cwd=tmp_path)
    assert set(emulated.outcomes.values()) == {"passed"}, emulated.output
    initial_host_state = read_host_state()
    output = run_behave_on_real_node(tmp_path, kubernetes, "--tags=not @extra", "-Dreports=real")
    assert read_host_state() == initial_host_state
    real = BehaveRun(0, output, tmp_path / "real")
    delayed_resize_scenarios = {name for name in real.results if "hold back resizes" in real.get_message(name)}
    assert len(delayed_resize_scenarios) == 2, output
    assert real.outcomes == {**emulated.outcomes, **dict.fromkeys(delayed_resize_scenarios, "unsupported")}, output
