"""Test that snapshots and applied changes preserve source state. No lab is started."""

import errno
import re
import shutil
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from harness import ROOT, write_file

from rackproof.commands.snapshot import snapshot
from rackproof.errors import Mistake, Unsupported
from rackproof.files import extraction
from rackproof.files.contents import read_contents
from rackproof.kube.api import ApiError
from rackproof.scenario.story import PlanningInterrupt
from rackproof.schedulers import registry
from rackproof.schedulers.kueue.process import set_feature_gate
from rackproof.targets import create_target
from rackproof.targets.profile import load_profile
from rackproof.twin import admission_checks
from rackproof.twin.applier import read_objects
from rackproof.twin.changes import ChangeTracker
from rackproof.twin.settings import list_enabled_plugins, load_configuration
from rackproof.twin.snapshots import describe_snapshot, load_snapshot

DEFAULT_CONFIGURATION = "apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\n"
EXCLUDE_MEMORY_CONFIGURATION = DEFAULT_CONFIGURATION + "resources: {excludeResourcePrefixes: [memory]}\n"


def build_manager_manifest(*arguments):
    spec = {"template": {"spec": {"containers": [{"image": "kueue:v0.19.2", "args": list(arguments)}]}}}
    metadata = {"name": "kueue-controller-manager"}
    return yaml.dump({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec})


FEATURE_GATE_DEPLOYMENT = build_manager_manifest("--feature-gates=PartialAdmission=true")

ADMISSION_GROUP = "admissionregistration.k8s.io"
SERVED_KINDS = {
    f"{ADMISSION_GROUP}/v1": ["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"],
    f"{ADMISSION_GROUP}/v1beta1": ["MutatingAdmissionPolicy", "ValidatingAdmissionPolicy"],
    "resource.k8s.io/v1": ["ResourceSlice"],
    "kueue.x-k8s.io/v1": ["MultiKueueCluster"],
}


@pytest.fixture
def cluster(monkeypatch):
    """Mock an API that serves `groups` and `objects` (by plural). Listing a plural in `errors` raises that status."""
    groups = ["apps", "kueue.x-k8s.io", "node.k8s.io", "scheduling.k8s.io", ADMISSION_GROUP, "resource.k8s.io"]
    state = SimpleNamespace(groups=groups, objects={}, errors={}, version="v1.34.0")

    def call(method, path, query=None):
        plural = path.rpartition("/")[2]
        if plural in state.errors:
            raise ApiError(state.errors[plural], path, "denied")
        versions = {
            name: [{"groupVersion": f"{name}/{version}"} for version in ("v1", "v1beta1")] for name in state.groups
        }
        return {
            "groups": [
                {"name": name, "preferredVersion": group_versions[0], "versions": group_versions}
                for name, group_versions in versions.items()
            ],
            "resources": [{"kind": kind} for kind in SERVED_KINDS.get(path.removeprefix("/apis/"), ())],
            "gitVersion": state.version,
            "items": state.objects.get(plural, []),
            "metadata": {},
        }

    def open_context(context, pace=None, retry_seconds=0):
        state.is_gentle = bool(pace and retry_seconds)
        return SimpleNamespace(request_json=call, close=lambda: None)

    monkeypatch.setattr("rackproof.kube.contexts.open_context", open_context)
    return state


def test_unrelated_snapshot_yaml_does_not_permit_overwrite(cluster, tmp_path):
    write_file(tmp_path / "snapshot.yaml", "{apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot}")
    with pytest.raises(Mistake, match="holds no snapshot"):
        snapshot(tmp_path, "production")


def test_repeated_snapshot_preserves_manual_edits(cluster, tmp_path):
    snapshot(tmp_path, "production")
    header = tmp_path / "snapshot.yaml"
    header.write_text(header.read_text().replace("Plugins: []", "Plugins: [PodNodeSelector]"))
    write_file(tmp_path / "configuration.yaml", EXCLUDE_MEMORY_CONFIGURATION)
    snapshot(tmp_path, "production")
    assert read_contents(tmp_path).header.body["admissionPlugins"] == ["PodNodeSelector"]
    assert "resources" in read_contents(tmp_path).settings.effective_configuration


def test_snapshot_is_rate_limited_and_warns_about_omitted_runtimes(cluster, tmp_path, capsys):
    snapshot(tmp_path, "production")
    assert cluster.is_gentle
    assert "TrainingRuntimes" not in capsys.readouterr().err
    cluster.groups.append("trainer.kubeflow.org")
    snapshot(tmp_path, "production")
    assert "TrainingRuntimes" in capsys.readouterr().err


def test_snapshot_configuration_and_gates_are_replaced_separately(cluster, tmp_path):
    metadata = {"name": "kueue-manager-config", "namespace": "kueue-system"}
    cluster.objects["configmaps"] = [
        {"metadata": metadata, "data": {"controller_manager_config.yaml": EXCLUDE_MEMORY_CONFIGURATION}}
    ]
    cluster.objects["deployments"] = [yaml.safe_load(FEATURE_GATE_DEPLOYMENT)]
    snapshot(tmp_path / "old", "production")

    def apply_settings(name, text):
        new_settings = read_contents(write_file(tmp_path / name, text)).settings
        merged_settings = read_contents(tmp_path / "old").settings.apply_overrides(new_settings).effective_configuration
        return "resources" in merged_settings, merged_settings.get("featureGates")

    assert apply_settings("plain.yaml", DEFAULT_CONFIGURATION) == (False, {"PartialAdmission": True})
    assert apply_settings("gates.yaml", build_manager_manifest("--feature-gates=B=false")) == (True, {"B": False})


@pytest.mark.parametrize(
    ("change", "is_same"),
    [
        (DEFAULT_CONFIGURATION, False),
        (build_manager_manifest(), False),
        (EXCLUDE_MEMORY_CONFIGURATION, True),
        (FEATURE_GATE_DEPLOYMENT, True),
    ],
)
def test_change_cannot_remove_setting(change, is_same, tmp_path):
    write_file(tmp_path / "today.yaml", f"{EXCLUDE_MEMORY_CONFIGURATION}---\n{FEATURE_GATE_DEPLOYMENT}")
    write_file(tmp_path / "change.yaml", change)
    story = create_story(tmp_path)
    load_configuration(story, "today.yaml")
    with suppress(PlanningInterrupt) if is_same else pytest.raises(Mistake, match="cannot be changed"):
        story.get_singleton(ChangeTracker).apply_change("change.yaml")


def test_only_addresses_of_node_are_removed_from_its_labels():
    metadata = {"name": "a", "labels": {"mofed": "23.10.1.1", "ip": "10.0.0.7"}}
    node = {"metadata": metadata, "spec": {}, "status": {"addresses": [{"type": "InternalIP", "address": "10.0.0.7"}]}}
    assert extraction.extract_node(node, {})["metadata"]["labels"] == {"mofed": "23.10.1.1"}


def create_story(directory):
    return registry.create_story(load_profile("local", directory, {}), directory)


def plan_snapshot(directory):
    story = create_story(directory)
    with suppress(PlanningInterrupt):
        load_snapshot(story, ".")
    return story


def build_pod(name="notebook", **spec):
    return {
        "metadata": {"name": name, "namespace": "a", "uid": name},
        "spec": {"nodeName": "n", "containers": [{}], **spec},
    }


def build_node(labels):
    return {"metadata": {"name": "n", "labels": labels}, "spec": {}, "status": {"allocatable": {"pods": "9"}}}


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def add_configuration(cluster, text):
    metadata = {"name": "kueue-manager-config", "namespace": "kueue-system"}
    cluster.objects["configmaps"] = [{"metadata": metadata, "data": {"controller_manager_config.yaml": text}}]


def test_snapshot_includes_work_by_default_and_notes_its_origin(cluster, tmp_path):
    add_configuration(cluster, DEFAULT_CONFIGURATION)
    cluster.objects["pods"] = [build_pod()]

    def build_pending_workload(name, creation_day, conditions=()):
        metadata = {"name": name, "namespace": "llm", "creationTimestamp": f"2027-01-0{creation_day}T00:00:00Z"}
        return {"metadata": metadata, "spec": {"podSets": []}, "status": {"conditions": conditions}}

    requeue = {"type": "Evicted", "status": "True", "reason": "PodsReadyTimeout"}
    cluster.objects["workloads"] = [
        build_pending_workload("requeued", 1, [requeue | {"lastTransitionTime": "2027-01-04T00:00:00Z"}]),
        build_pending_workload("newer", 3),
        build_pending_workload("older", 2),
        {"metadata": {"name": "inactive"}, "spec": {"active": False}},
        {"metadata": {"name": "abc-cycle-probe", "labels": {"rackproof.test/scenario": "abc"}}, "spec": {}},
    ]
    snapshot(tmp_path / "default", "production")
    snapshot(tmp_path / "empty", "production", work=False)
    origin = r'The snapshot in ".+" was taken from the context "production" at 20\d\d-\d\d-\d\dT[\d:]{8}Z'
    work_names = [work.name for work in read_contents(tmp_path / "default").snapshot_work_documents]
    assert work_names == ["notebook", "older", "newer", "requeued"]
    assert re.fullmatch(f"{origin}.", *plan_snapshot(tmp_path / "default").notes)
    assert re.fullmatch(f"{origin}; it holds no running work.", *plan_snapshot(tmp_path / "empty").notes)


@pytest.mark.parametrize(
    ("context", "expected"),
    [
        ("llm/api-prod-example-com:6443/admin", "llm/ADDRESS/admin"),
        ("admin@192.0.2.1", "admin@ADDRESS"),
        ("https://user:password@example.com", "ADDRESS"),
        ("arn:aws:eks:us-east-1:123456789012:cluster/a", "arn:aws:eks:us-east-1:123456789012:cluster/a"),
    ],
)
def test_snapshot_removes_address_from_context_name(context, expected, cluster, tmp_path):
    snapshot(tmp_path, context)
    assert read_contents(tmp_path).header.body["context"] == expected


def test_format_1_loads_completely():
    directory = ROOT / "features/twin/snapshot"
    contents = read_contents(directory)
    assert contents.header.body["format"] == 1
    assert (len(contents.nodes), len(contents.snapshot_work_documents), contents.other_documents) == (4, 1, [])
    assert len(contents.setup_documents) == len(list(yaml.safe_load_all((directory / "queues.yaml").read_text())))
    assert plan_snapshot(directory).notes[0].endswith('" records no time or source.')


@pytest.mark.parametrize(
    ("version", "label", "expected"),
    [
        ("v1.34.1-gke.100", "a", True),
        ("v1.34.1-eks-4f2d", "a", True),
        ("v1.34.1", "kubernetes.azure.com/cluster", True),
        ("v1.34.1", "oke.oraclecloud.com/node.info.private_subnet", True),
        ("v1.34.1", "oci.oraclecloud.com/fault-domain", False),
    ],
)
def test_snapshot_infers_toleration_plugin_from_provider(version, label, expected, cluster, tmp_path):
    cluster.version, cluster.objects["nodes"] = version, [build_node({label: "a"})]
    snapshot(tmp_path, "production")
    assert ("ExtendedResourceToleration" in list_enabled_plugins(plan_snapshot(tmp_path))) == expected


def test_snapshot_keeps_unmodelled_objects_without_free_text(cluster, tmp_path):
    metadata, rules = {"name": "a", "annotations": {"a": "CANARY"}}, {"resourceRules": [{"resources": ["jobs"]}]}
    policy = {"metadata": metadata, "spec": {"matchConstraints": rules, "validations": [{"expression": "CANARY"}]}}
    cluster.objects = {
        "validatingadmissionpolicies": [policy],
        "mutatingadmissionpolicies": [policy],
        "validatingadmissionpolicybindings": [
            {"metadata": metadata, "spec": {"policyName": "a", "paramRef": "CANARY"}}
        ],
        "resourceslices": [{"metadata": metadata, "spec": {"driver": "gpu"}}],
        "multikueueclusters": [{"metadata": metadata, "spec": {"clusterSource": "CANARY"}}],
        "pods": [build_pod(resourceClaims=[{"name": "gpu", "resourceClaimName": "mine"}])],
    }
    snapshot(tmp_path, "production")
    contents = read_contents(tmp_path)
    assert [(document.kind, document.body.get("spec")) for document in contents.other_documents] == [
        ("ValidatingAdmissionPolicy", {"matchConstraints": rules}),
        ("ValidatingAdmissionPolicyBinding", {"policyName": "a"}),
        ("MutatingAdmissionPolicy", {"matchConstraints": rules}),
        ("MultiKueueCluster", None),
    ]
    assert [document.body["spec"] for document in contents.setup_documents] == [{"driver": "gpu"}]
    assert contents.snapshot_work_documents[0].body["pods"][0]["resourceClaims"] == [
        {"name": "gpu", "resourceClaimName": "mine"}
    ]
    assert b"CANARY" not in b"".join(read_directory(tmp_path).values())


@pytest.mark.parametrize("status", [403, 404])
def test_unreadable_kind_is_reported_and_keeps_earlier_objects(status, cluster, tmp_path, capsys):
    cluster.objects["resourceslices"] = [{"metadata": {"name": "gpus"}}]
    snapshot(tmp_path, "production")
    cluster.errors["resourceslices"] = status
    snapshot(tmp_path, "production")
    assert f"Could not list ResourceSlice (HTTP {status})" in capsys.readouterr().err
    contents = read_contents(tmp_path)
    assert [document.name for document in contents.setup_documents] == ["gpus"]
    assert describe_snapshot(contents.header, contents).endswith("the source's ResourceSlice, Configuration.")


def test_running_pod_keeps_priority_after_its_class_changes(cluster, tmp_path):
    cluster.objects["priorityclasses"] = [{"metadata": {"name": "usual"}, "value": 5, "globalDefault": True}]
    cluster.objects["pods"] = [
        build_pod("current", priorityClassName="usual", priority=5),
        build_pod("replaced", priorityClassName="usual", priority=900),
        build_pod("deleted", priorityClassName="gone", priority=-3),
        build_pod("older-than-the-default", priority=0),
    ]
    snapshot(tmp_path, "production")
    contents = read_contents(tmp_path)
    values = {priority_class.name: priority_class.body["value"] for priority_class in contents.setup_documents}
    assert [values[work.body["pods"][0]["priorityClassName"]] for work in contents.snapshot_work_documents] == [
        5,
        900,
        -3,
        0,
    ]


def test_running_work_under_concurrent_admission_is_unsupported(tmp_path):
    shutil.copytree(ROOT / "features/twin/snapshot", tmp_path, dirs_exist_ok=True)
    queues = list(yaml.safe_load_all((tmp_path / "queues.yaml").read_text()))
    for queue in queues:
        if queue["kind"] == "ClusterQueue":
            queue["spec"]["concurrentAdmissionPolicy"] = {"migration": {"mode": "TryPreferredFlavors"}}
    (tmp_path / "queues.yaml").write_text(yaml.dump_all(queues))
    with pytest.raises(Unsupported, match="concurrentAdmissionPolicy"):
        plan_snapshot(tmp_path)


@pytest.mark.parametrize("failing_index", range(6))
def test_failed_rename_restores_earlier_snapshot(failing_index, cluster, tmp_path, monkeypatch):
    cluster.objects = {"nodes": [build_node({"a": "old"})], "pods": [build_pod()]}
    snapshot(tmp_path, "old")
    expected, call_indexes, rename = read_directory(tmp_path), iter(range(100)), Path.rename

    def rename_or_fail(source, destination):
        if next(call_indexes) == failing_index:
            raise OSError(errno.ENOSPC, "No space left on device")
        return rename(source, destination)

    monkeypatch.setattr(Path, "rename", rename_or_fail)
    cluster.objects["nodes"] = [build_node({"a": "new"})]
    with pytest.raises(Mistake, match="No space left"):
        snapshot(tmp_path, "new")
    assert read_directory(tmp_path) == expected


@pytest.mark.parametrize("old_format", [1, 2])
def test_snapshot_neither_deletes_nor_overwrites_foreign_file(old_format, cluster, tmp_path):
    snapshot(tmp_path, "production")
    header = tmp_path / "snapshot.yaml"
    header.write_text(header.read_text().replace("format: 2", f"format: {old_format}"))
    job = write_file(tmp_path / "work.yaml", "{apiVersion: batch/v1, kind: Job}").read_bytes()
    snapshot(tmp_path, "production")
    expected, cluster.objects["pods"] = read_directory(tmp_path), [build_pod()]
    with pytest.raises(Mistake, match=r"work\.yaml is not part of the snapshot"):
        snapshot(tmp_path, "production")
    assert read_directory(tmp_path) == expected
    assert expected["work.yaml"] == job


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (DEFAULT_CONFIGURATION + "inadmissibleWorkloadRequeuer: {batchPeriod: 1s}", "inadmissibleWorkloadRequeuer"),
        (
            DEFAULT_CONFIGURATION + "waitForPodsReady: {timeout: 1m, unscheduledTimeout: 1s}",
            "waitForPodsReady.unscheduledTimeout",
        ),
        (DEFAULT_CONFIGURATION + "integrations: {frameworks: [kubeflow.org/mxjob]}", "kubeflow.org/mxjob"),
        (DEFAULT_CONFIGURATION + "featureGates: {HierarchicalCohorts: false}", "HierarchicalCohorts=false"),
        (DEFAULT_CONFIGURATION + "featureGates: {PartialPreemption: true}", "PartialPreemption"),
    ],
)
def test_option_rejected_by_release_is_unsupported_by_name(text, name, tmp_path):
    write_file(tmp_path / "kueue.yaml", text)
    story = create_story(tmp_path)
    with pytest.raises(Unsupported, match=name):
        load_configuration(story, "kueue.yaml")
        create_target(story.profile).check_requirements(story.requirements)


def test_gate_step_accepts_locked_value_and_rejects_typo(tmp_path):
    story = create_story(tmp_path)
    set_feature_gate(story, "HierarchicalCohorts", True)
    create_target(story.profile).check_requirements(story.requirements)
    with pytest.raises(Mistake, match='Did you mean "TASBalancedPlacement"'):
        set_feature_gate(story, "TasBalancedPlacment", True)


def test_last_feature_gates_flag_has_precedence(tmp_path):
    text = build_manager_manifest(
        "--feature-gates=PartialAdmission=false", "--feature-gates", "PriorityBoost=1, MultiKueue=f", "-v=2"
    )
    assert read_contents(write_file(tmp_path / "a.yaml", text)).settings.feature_gates == {
        "PriorityBoost": True,
        "MultiKueue": False,
    }


def test_snapshot_keeps_configuration_with_unknown_setting(cluster, tmp_path):
    add_configuration(cluster, EXCLUDE_MEMORY_CONFIGURATION + "laterSetting: {token: CANARY}")
    snapshot(tmp_path, "production")
    assert read_contents(tmp_path).settings.effective_configuration["resources"] == {
        "excludeResourcePrefixes": ["memory"]
    }
    assert "CANARY" not in (tmp_path / "configuration.yaml").read_text()
    with pytest.raises(Unsupported, match="laterSetting"):
        plan_snapshot(tmp_path)


@pytest.mark.parametrize(
    "controller_name",
    [
        *("kueue.x-k8s/provisioning-request", "Kueue.X-K8s.io/Provisioning-Request", "kueue.x-k8s.io/provisioning"),
        *("kueue.k8s.io/multikueue", "queue.x-k8s.io/multiqueue", "kueue.sigs.k8s.io/provisioning-request"),
        *(
            "kueue/provisioning",
            "provisioning-request",
            "MultiKueue",
            "kueue.x-k8s.io.multikueue",
            "kueue.io/multikueu",
        ),
        *("autoscaling.x-k8s.io/provisioning-request", " kueue.x-k8s.io/multikueue", "kueue.x-k8s.io/multikueue/"),
    ],
)
def test_typo_of_kueue_controller_is_recognized(controller_name):
    assert admission_checks.resembles_kueue_controller(controller_name)


@pytest.mark.parametrize(
    "controller_name",
    [
        *("example.com/budget", "example.com/provisioning-request", "kueue.example.com/multikueue", "budget"),
        *("open-cluster-management.io/placement", "kueue.openshift.io/approval", "kjob.x-k8s.io/approval"),
    ],
)
def test_third_party_controller_is_not_reported_as_typo(controller_name):
    assert not admission_checks.resembles_kueue_controller(controller_name)


def write_check(file, controller_name, metadata, status):
    body = {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "AdmissionCheck", "metadata": {"name": "a", **metadata}}
    write_file(file, yaml.dump({**body, "spec": {"controllerName": controller_name}, "status": status}))


@pytest.mark.parametrize(
    ("metadata", "status", "expected"),
    [
        ({}, {"conditions": [{"type": "Active", "status": "False"}]}, {"a": False}),
        ({}, {"conditions": [{"type": "Active", "status": True}]}, {"a": True}),
        ({"uid": "1"}, None, {"a": False}),
        ({"creationTimestamp": None}, {}, {}),
    ],
)
def test_dump_gives_check_state_and_manifest_does_not(metadata, status, expected, tmp_path):
    write_check(tmp_path / "check.yaml", "example.com/budget", metadata, status)
    story = create_story(tmp_path)
    read_objects(story, "check.yaml")
    assert story.get_singleton(admission_checks.SourceCheckState).is_active == expected


@pytest.mark.parametrize(("metadata", "expected"), [({"uid": "1"}, False), ({}, True)])
def test_provisioning_api_is_absent_if_source_never_reported(metadata, expected, tmp_path):
    write_check(tmp_path / "check.yaml", admission_checks.PROVISIONING_CONTROLLER, metadata, None)
    story = create_story(tmp_path)
    read_objects(story, "check.yaml")
    assert ("autoscaler" in story.requirements.components) == expected
