"""Devices on an existing cluster: a second lab with a driver's ResourceSlices, reached with only the bundled roles."""

import pytest
from foreign_cluster import PROFILE, start_foreign_cluster
from harness import run_feature, write_file

from rackproof.kube.devices import DEVICE_CLASS, RESOURCE_CLAIM, RESOURCE_SLICE
from rackproof.kube.objects import HOSTNAME_LABEL
from rackproof.kube.resources import NODE

pytestmark = pytest.mark.extra

DRIVER = "gpu.nvidia.com"
H100, A100 = "NVIDIA H100 80GB HBM3", "NVIDIA A100-SXM4-80GB"
PRODUCTS_BY_NODE = {"dra-a": [A100] * 4, "dra-mixed": [A100, H100, H100, H100, A100], "dra-plain": [H100] * 2}
DEVICE_PROFILE = f"""
nodes: {{pool: dra}}
gpu_allocation: dra
device_attributes:
  model: {{attribute: productName, values: {{h100: {H100}, a100: {A100}}}}}
"""
FEATURE = """
Feature: Devices
  Scenario: surplus devices are withheld
    Given these nodes:
      | node  |
      | mixed |
    And these devices:
      | node  | has   | attributes |
      | mixed | 1 GPU | model=h100 |
      | mixed | 1 GPU | model=a100 |
    And a queue "q" with a quota of 4 GPUs
    And the job "first" is running in "q" with:
      | setting         | value      |
      | each pod needs  | 1 GPU      |
      | device selector | model=h100 |
    Then "first" gets only devices with "model=h100"
    When the job "second" is submitted to "q" with 2 pods of 1 GPU each
    Then "second" waits for a device
    When "first" finishes
    Then "second" runs on the node "mixed"
    And "q" uses 2 GPUs
    And no device is allocated twice

  Scenario: false model
    Given these nodes:
      | node | has    |
      | n    | 4 GPUs |
    And the pod "p" is running with 4 GPUs
    Then "p" gets only devices with "model=h100"

  Scenario: no such node
    Given these nodes:
      | node |
      | n    |
    And these devices:
      | node | has    | attributes |
      | n    | 4 GPUs | model=h100 |

  Scenario: no such class
    Given these nodes:
      | node |
      | n    |
    And these devices:
      | node | has                  |
      | n    | 1 of example.com/nic |

  Scenario: failure
    Given 1 block of 1 rack of 1 node, each with 1 GPU
    And the pod "p" is running with 1 GPU
    When a device of "p" fails
"""


def add_device_nodes(api):
    selectors = [{"cel": {"expression": f"device.driver == '{DRIVER}' && device.attributes['{DRIVER}'].type == 'gpu'"}}]
    api.create(DEVICE_CLASS, {"metadata": {"name": DRIVER}, "spec": {"selectors": selectors}})
    for name, products in PRODUCTS_BY_NODE.items():
        allocatable = {"cpu": "16", "memory": "64Gi", "pods": "110"}
        status = {"allocatable": allocatable, "conditions": [{"type": "Ready", "status": "True"}]}
        api.create(
            NODE, {"metadata": {"name": name, "labels": {HOSTNAME_LABEL: name, "pool": "dra"}}, "status": status}
        )
        devices = [
            {"name": f"gpu-{index}", "attributes": {"type": {"string": "gpu"}, "productName": {"string": product}}}
            for index, product in enumerate(products)
        ]
        pool = {"name": name, "generation": 1, "resourceSliceCount": 1}
        spec = {"driver": DRIVER, "nodeName": name, "pool": pool, "devices": devices}
        api.create(RESOURCE_SLICE, {"metadata": {"name": name}, "spec": spec})


def test_scenarios_find_nodes_by_their_resource_slices(tmp_path):
    with start_foreign_cluster(tmp_path, "gpu_allocation: dra") as cluster, cluster.start_proxy() as proxy:
        add_device_nodes(cluster.api)
        initial_state = cluster.capture_state(), cluster.api.items(RESOURCE_SLICE)
        profile = write_file(tmp_path / "theirs.yaml", PROFILE + DEVICE_PROFILE)
        options = "-D", f"cluster={profile}", "-D", "context=theirs"
        env = cluster.build_environment(tmp_path, proxy, user="least")
        run = run_feature(tmp_path / "project", FEATURE, *options, env=env)
        assert (cluster.capture_state(), cluster.api.items(RESOURCE_SLICE)) == initial_state
        assert cluster.api.items(RESOURCE_CLAIM) == []
    assert run.outcomes == {
        "surplus devices are withheld": "passed",
        "false model": "failed",
        **dict.fromkeys(("no such node", "no such class", "failure"), "unsupported"),
    }, run.output
    assert f"(productName={A100})" in run.get_message("false model")
    assert f"4 of nvidia.com/gpu in a ResourceSlice (productName={H100})" in run.get_message("no such node")
    assert "no DeviceClass nic.example.com" in run.get_message("no such class")
    assert "It has device taints" in run.get_message("failure")
