"""Test the conversion of v1beta1 files for the releases of Kueue that no longer accept them."""

import json

import pytest
import yaml
from harness import write_file

from rackproof.errors import Mistake
from rackproof.files.contents import read_contents
from rackproof.files.kueue_v1beta1 import V1BETA1, V1BETA2, describe_unserved_versions, read_contents_for_release
from rackproof.files.ownership import FOREIGN_FIELDS_ANNOTATION, extract_foreign_fields
from rackproof.schedulers.kueue import api as kueue

CONFIGURATION = {"apiVersion": "config.kueue.x-k8s.io/v1beta1", "kind": "Configuration"}


def build_object(kind, spec, api_version=V1BETA1, **metadata):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "a", **metadata}, "spec": spec}


def write_objects(directory, *objects):
    return write_file(directory / "objects.yaml", yaml.dump_all(objects))


@pytest.mark.parametrize(
    ("kind", "spec", "expected_spec"),
    [
        ("ClusterQueue", {"cohort": "all"}, {"cohortName": "all"}),
        (
            "ClusterQueue",
            {"admissionChecks": ["a", "b", "a"], "admissionChecksStrategy": {"admissionChecks": [{"name": "c"}]}},
            {"admissionChecksStrategy": {"admissionChecks": [{"name": "a"}, {"name": "b"}]}},
        ),
        ("ClusterQueue", {"admissionChecks": [], "admissionChecksStrategy": {}}, {}),
        (
            "ClusterQueue",
            {"flavorFungibility": {"whenCanBorrow": "Borrow", "whenCanPreempt": "Preempt"}},
            {"flavorFungibility": {"whenCanBorrow": "MayStopSearch", "whenCanPreempt": "MayStopSearch"}},
        ),
        (
            "ClusterQueue",
            {"flavorFungibility": {"whenCanBorrow": "Preempt", "whenCanPreempt": "TryNextFlavor"}},
            {"flavorFungibility": {"whenCanBorrow": "Preempt", "whenCanPreempt": "TryNextFlavor"}},
        ),
        ("AdmissionCheck", {"controllerName": "a.b/c", "retryDelayMinutes": 15}, {"controllerName": "a.b/c"}),
        ("LocalQueue", {"clusterQueue": "a"}, {"clusterQueue": "a"}),
    ],
)
def test_object_is_converted_only_if_release_does_not_serve_it(tmp_path, kind, spec, expected_spec):
    path = write_objects(tmp_path, build_object(kind, spec))
    assert read_contents_for_release(path, "0.20.0").setup_documents[0].body == build_object(
        kind, expected_spec, V1BETA2
    )
    assert read_contents_for_release(path, "0.19.16").setup_documents[0].body == build_object(kind, spec)


def test_v1beta2_field_in_v1beta1_queue_is_rejected(tmp_path):
    path = write_objects(tmp_path, build_object("ClusterQueue", {"cohortName": "all"}))
    with pytest.raises(Mistake, match=r"objects.yaml:6: .* has no field spec.cohortName"):
        read_contents_for_release(path, "0.21")


def test_renamed_fields_keep_their_field_manager(tmp_path):
    owners = json.dumps({"kubectl-edit": [["spec", "cohort"], ["spec", "admissionChecks"]]})
    spec = {"cohort": "all", "admissionChecks": ["a"], "stopPolicy": "Hold"}
    path = write_objects(tmp_path, build_object("ClusterQueue", spec, annotations={FOREIGN_FIELDS_ANNOTATION: owners}))
    assert extract_foreign_fields(read_contents_for_release(path, "0.21.2").setup_documents[0])["spec"] == {
        "cohortName": "all",
        "admissionChecksStrategy": {"admissionChecks": [{"name": "a"}]},
    }


def test_running_workload_keeps_its_priority_class_and_topology_assignment(tmp_path):
    domains = [{"values": ["b1", "r1"], "count": 2}, {"values": ["b1", "r2"], "count": 1}]
    assignment = {"name": "main", "topologyAssignment": {"levels": ["block", "rack"], "domains": domains}}
    spec = {"priority": 9, "priorityClassName": "high", "priorityClassSource": "scheduling.k8s.io/priorityclass"}
    workload = {"apiVersion": V1BETA1, "spec": spec, "status": {"admission": {"podSetAssignments": [assignment]}}}
    work = {"apiVersion": "rackproof.test/v1", "kind": "RunningWork", "metadata": {"name": "a"}, "workload": workload}
    [document] = read_contents_for_release(write_objects(tmp_path, work), "0.21.2").snapshot_work_documents
    converted = document.body["workload"]
    [converted_assignment] = kueue.list_assignments(converted)
    class_reference = {"group": "scheduling.k8s.io", "kind": "PriorityClass", "name": "high"}
    assert (converted["apiVersion"], converted["spec"]) == (
        V1BETA2,
        {"priority": 9, "priorityClassRef": class_reference},
    )
    assert list(converted_assignment["topologyAssignment"]) == ["levels", "slices"]
    assert kueue.get_assigned_domains(converted_assignment) == (["block", "rack"], {("b1", "r1"): 2, ("b1", "r2"): 1})


def test_configuration_gets_v1beta1_defaults_and_loses_removed_fields(tmp_path):
    settings = {
        "fairSharing": {"enable": True, "preemptionStrategies": []},
        "waitForPodsReady": {"enable": True, "timeout": None},
        "integrations": {"frameworks": ["pod"], "podOptions": {"podSelector": {}}},
        "queueVisibility": {"updateIntervalSeconds": 5},
    }
    assert read_contents(write_objects(tmp_path, CONFIGURATION | settings)).settings.configuration == {
        "fairSharing": {"preemptionStrategies": ["LessThanOrEqualToFinalShare", "LessThanInitialShare"]},
        "waitForPodsReady": {"timeout": "5m", "blockAdmission": True},
        "integrations": {"frameworks": ["pod"]},
    }


def test_quoted_enable_is_rejected(tmp_path):
    with pytest.raises(Mistake, match=r"fairSharing\.enable must be true or false"):
        read_contents(write_objects(tmp_path, CONFIGURATION | {"fairSharing": {"enable": "false"}}))


@pytest.mark.parametrize(
    ("version", "expected_gates"), [("0.18.11", None), ("0.19.2", {"DisableWaitForPodsReady": True}), ("0.20.0", None)]
)
def test_v1beta1_configuration_disables_wait_for_pods_ready_as_release_does(tmp_path, version, expected_gates):
    settings = read_contents_for_release(write_objects(tmp_path, CONFIGURATION), version).settings
    assert settings.effective_configuration.get("featureGates") == expected_gates


def test_snapshot_keeps_api_version_of_configuration(tmp_path):
    settings = read_contents(write_objects(tmp_path, CONFIGURATION | {"fairSharing": {"enable": True}})).settings
    assert read_contents(write_objects(tmp_path / "snapshot", *settings.to_objects())).settings == settings
    assert settings.is_v1beta1


@pytest.mark.parametrize(("version", "expected_count"), [("0.19.2", 0), ("0.20.11", 1), ("0.21.2", 2)])
def test_unserved_versions_are_described_once_per_file_and_group(tmp_path, version, expected_count):
    objects = [CONFIGURATION, build_object("ClusterQueue", {}), build_object("ResourceFlavor", {})]
    assert len(describe_unserved_versions(write_objects(tmp_path, *objects), version)) == expected_count
