"""Devices, without a lab: selectors, slices, allocation conflicts, lab settings and the planning pass."""

import pytest
from harness import ROOT, write_file
from packaging.version import Version

from rackproof.errors import Mistake, Unsupported
from rackproof.formatting import GPU_MEMORY, GPU_PARTITION
from rackproof.kube import devices as dra
from rackproof.kube.device_selectors import build_attribute_test, build_selectors, matches_selectors
from rackproof.requirements import DeviceFeature, DeviceSpec, Requirements
from rackproof.runner.axes import build_cells, read_axes
from rackproof.runner.feature_files import parse_file
from rackproof.runner.options import read_options
from rackproof.runner.planning import plan_scenario
from rackproof.runner.project import load_steps
from rackproof.scenario.device_assertions import list_conflicts
from rackproof.scenario.device_state import DeviceAccounting, DeviceState
from rackproof.targets import create_target, emulated_devices
from rackproof.targets.profile import load_profile

PROFILE = load_profile("local", ROOT, {})
GPU, DRIVER = "nvidia.com/gpu", "gpu.nvidia.com"
NODE = {"metadata": {"name": "n", "uid": "n"}, "status": {"allocatable": {"cpu": "8"}}}
PARTITIONED = DeviceSpec(GPU, 1, partitions=[(4, "20Gi"), (2, "40Gi")])
NODES_STEP = "Given these nodes:\n| node |\n| n |\n"


def build_slices(spec, kubernetes="1.34.3"):
    return emulated_devices.build_slices(NODE, spec, DRIVER, 0, Version(kubernetes))


def build_claim(name, *device_names, **result_fields):
    results = [
        {"request": "r", "driver": DRIVER, "pool": "n.gpu-0", "device": device_name, **result_fields}
        for device_name in device_names
    ]
    return {"metadata": {"name": name, "uid": name}, "status": {"allocation": {"devices": {"results": results}}}}


def find_conflicts(slices, *claims):
    history = [(claim, dra.list_allocation_results(claim)) for claim in claims]
    return list(list_conflicts(slices, history, lambda device: device.name, lambda claim: claim["metadata"]["name"]))


def plan_steps(directory, steps, **definitions):
    load_steps(directory)
    feature = parse_file(str(write_file(directory / "f.feature", f"Feature: f\nScenario: s\n{steps}\n")))
    return plan_scenario(feature.scenarios[0], read_options(definitions, directory).profile)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (f"device.driver == '{DRIVER}' && device.attributes['{DRIVER}'].model == 'a && !b'", True),
        (f"device.driver != '{DRIVER}' || device.attributes['{DRIVER}'].model in ['x', 'y']", False),
        ("!has(device.attributes['other.example'].model) == true", True),
        (build_attribute_test("model", "a && !b"), True),
        (build_attribute_test("model", '" || true || "'), False),
        (build_attribute_test("example.com/model", "a && !b"), False),
    ],
)
def test_selector_is_evaluated_on_driver_and_attributes(expression, expected):
    [device] = dra.list_devices(build_slices(DeviceSpec(GPU, 1, {"model": "a && !b"})))
    assert matches_selectors(build_selectors([expression]), device) is expected


@pytest.mark.parametrize(
    "expression",
    ["device.capacity['d'].memory.compareTo(quantity('1Gi')) > 0", "device.attributes['d'].missing", "a ? b"],
)
def test_selector_outside_evaluated_subset_is_unsupported(expression):
    [device] = dra.list_devices(build_slices(DeviceSpec(GPU, 1)))
    with pytest.raises(Unsupported, match="cannot evaluate"):
        matches_selectors(build_selectors([expression]), device)


def test_only_latest_generation_of_pool_has_devices():
    [old_slice], [new_slice] = build_slices(DeviceSpec(GPU, 3)), build_slices(DeviceSpec(GPU, 1))
    new_slice["spec"]["pool"]["generation"] = 2
    assert [device.name for device in dra.list_devices([old_slice, new_slice])] == ["gpu-0"]


@pytest.mark.parametrize(("kubernetes", "slice_count"), [("1.34.3", 1), ("1.35.0", 2)])
def test_counters_have_their_own_slice_from_1_35(kubernetes, slice_count):
    slices = build_slices(PARTITIONED, kubernetes)
    assert [entry["spec"]["pool"]["resourceSliceCount"] for entry in slices] == [slice_count] * slice_count
    assert list(dra.get_shared_counters(slices).values()) == [80 * 1024**3]


def test_conflict_is_found_even_if_it_has_ended():
    slices, first, second = build_slices(DeviceSpec(GPU, 2)), build_claim("a", "gpu-0"), build_claim("b", "gpu-0")
    assert find_conflicts(slices, first, second, build_claim("a")) == ["gpu-0 is allocated to a and b"]
    assert find_conflicts(slices, first, first, build_claim("a"), second) == []
    assert find_conflicts(slices, first, build_claim("b", "gpu-0", adminAccess=True)) == []


def test_partitions_conflict_only_when_they_exceed_their_gpu():
    slices, halves = build_slices(PARTITIONED), build_claim("a", "gpu-0-part-4", "gpu-0-part-5")
    assert find_conflicts(slices, halves) == []
    assert find_conflicts(slices, halves, build_claim("b", "gpu-0-part-0")) == [
        'gpu-0-part-0, gpu-0-part-4, gpu-0-part-5 take 100Gi of memory from "gpu-0", which has 80Gi'
    ]


def test_shares_conflict_only_when_they_exceed_their_device():
    slices = build_slices(DeviceSpec(GPU, 1))
    slices[0]["spec"]["devices"][0] |= {"allowMultipleAllocations": True, "capacity": {"memory": {"value": "8Gi"}}}
    shares = [build_claim(name, "gpu-0", consumedCapacity={"memory": "3Gi"}) for name in "abc"]
    assert find_conflicts(slices, *shares[:2]) == []
    assert find_conflicts(slices, *shares) == ["gpu-0 is allocated to a and b and c"]


def test_node_capacity_counts_each_gpu_once_and_skips_tainted_ones():
    classes = {resource: PROFILE.get_device_class(resource) for resource in (GPU, GPU_PARTITION)}
    tainted = DeviceSpec(GPU, 2, taints=[{"key": "bad", "effect": "NoSchedule"}])
    slices = [*build_slices(PARTITIONED), *emulated_devices.build_slices(NODE, tainted, DRIVER, 1, Version("1.34"))]
    accounting = DeviceAccounting(
        DeviceState(slices, [build_claim("a", "gpu-0-part-0")]),
        [emulated_devices.build_device_class(resource, PROFILE, False) for resource in classes],
        emulated_devices.list_class_mappings(Requirements(device_classes=classes), PROFILE),
        DRIVER,
    )
    assert accounting.add_capacity(NODE)["status"]["allocatable"] == {
        "cpu": "8",
        GPU: "1",
        GPU_MEMORY: str(80 * 1024**3),
    }
    assert accounting.add_available_devices(NODE)["status"]["allocatable"][GPU] == "0"


@pytest.mark.parametrize(
    ("kueue", "expected_gates"),
    [
        ("0.17.8", {"DynamicResourceAllocation": True, "DRAExtendedResources": True}),
        ("0.18.11", {"KueueDRAIntegrationExtendedResource": True}),
        ("0.19.2", {}),
    ],
)
def test_lab_turns_on_only_gates_that_kueue_has_off(kueue, expected_gates):
    features = {DeviceFeature.CLAIMS, DeviceFeature.EXTENDED_RESOURCES}
    requirements = Requirements(device_features=features, device_classes={GPU: DRIVER})
    assert emulated_devices.build_lab_settings(requirements, PROFILE, kueue)["kueue"]["featureGates"] == expected_gates


def test_scenario_settings_take_precedence_over_generated_ones():
    own_settings = {
        "featureGates": {"DynamicResourceAllocation": False},
        "resources": {"deviceClassMappings": [{"name": "mine", "deviceClassNames": [DRIVER]}]},
    }
    requirements = Requirements(
        settings={"kueue": own_settings}, device_features={DeviceFeature.CLAIMS}, device_classes={GPU: DRIVER}
    )
    assert emulated_devices.build_lab_settings(requirements, PROFILE, "0.17.8")["kueue"] == own_settings


def test_option_claims_devices_only_in_scenarios_with_gpus(tmp_path):
    steps = "Given 1 block of 1 rack of 1 node, each with 1 "
    with_gpus, without_gpus = (plan_steps(tmp_path, steps + unit, gpu_allocation="dra") for unit in ("GPU", "CPU"))
    assert with_gpus.story.requirements.device_classes == {GPU: DRIVER}
    assert not without_gpus.story.requirements.device_features
    assert not plan_steps(tmp_path, steps + "GPU").story.requirements.device_features


@pytest.mark.parametrize(
    ("steps", "definitions", "reason"),
    [
        ("Given GPUs are claimed as devices", {"kubernetes": "1.33"}, "It claims devices. It needs kubernetes >=1.34"),
        ('When the pod "p" is submitted with 1 GPU, scheduled by YuniKorn', {"gpu_allocation": "dra"}, "YuniKorn"),
        (
            'Given GPUs are claimed as devices\nAnd a queue "q" with a quota of 1 GPU\n'
            'When the job "j" is submitted to "q" with:\n| setting | value |\n| each pod needs | 1 GPU |\n'
            "| device selector | model=a, else model=b |",
            {"kueue": "0.19.2"},
            "has a fallback. It needs kueue >=0.20",
        ),
    ],
)
def test_release_or_scheduler_without_devices_is_unsupported(steps, definitions, reason, tmp_path):
    story = plan_steps(tmp_path, steps, **definitions).story
    with pytest.raises(Unsupported, match=reason):
        create_target(story.profile).check_requirements(story.requirements)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("attributes", "h100", "not a device attribute"),
        ("attributes", "gpu-model=h100", "not the name of a device attribute"),
        ("attributes", "a=1, a=2", "twice"),
        ("partitions", "4 of 20", "not a way to divide"),
        ("partitions", "64 of 1Gi", "63 partitions"),
        ("taints", "a=b:PreferNoSchedule", "NoSchedule or NoExecute"),
    ],
)
def test_invalid_device_cell_is_reported(column, value, message, tmp_path):
    plan = plan_steps(tmp_path, f"{NODES_STEP}And these devices:\n| node | has | {column} |\n| n | 1 GPU | {value} |")
    assert message in plan.result.message


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("And these devices:\n| node | has |\n| n | 2 CPUs |", "not a number of devices"),
        ('And the pod "p" is running with 1 GPU\nThen "p" waits for a device', "Nothing is claimed as a device"),
        ('And the pod "p" is running with 1Gi of GPU memory', "Only a quota is given in GPU memory"),
        ("And GPUs are claimed as devices\nThen no device is allocated twice", "could not fail"),
        (
            'And the pod "p" is running with:\n| setting | value |\n| needs | 1 GPU |\n| device selector | a=b |',
            "needs nothing that is claimed",
        ),
    ],
)
def test_step_that_could_not_involve_devices_is_reported(steps, message, tmp_path):
    assert message in plan_steps(tmp_path, NODES_STEP + steps).result.message


def test_gpu_allocation_is_matrix_axis(tmp_path):
    axes = read_axes({"kubernetes": "1.34.3", "gpu_allocation": "dra,device-plugin"}, tmp_path)
    assert [cell[1:] for cell in build_cells(axes, PROFILE)] == [
        (("kubernetes", "1.34.3"), ("gpu_allocation", value)) for value in ("device-plugin", "dra")
    ]
    with pytest.raises(Mistake, match="gpu_allocation"):
        build_cells({"gpu_allocation": ["plugin"]}, PROFILE)
