"""Test the selection of releases, and the options that replace a release's binaries and manifests."""

import hashlib
import shutil

import pytest
import yaml
from harness import ROOT, run_behave, run_feature, write_file
from image_registry import build_elf

from rackproof.errors import Mistake
from rackproof.lab.components import COMPONENTS
from rackproof.lab.manifests import load_custom_manifests, load_documents
from rackproof.lab.spec import CustomFile, LabSpec
from rackproof.programs.conda import CondaProgram
from rackproof.programs.go_files import GoFiles
from rackproof.report.stored import read_environment
from rackproof.requirements import Requirements
from rackproof.runner.axes import build_cells
from rackproof.runner.options import read_options
from rackproof.targets import create_target
from rackproof.targets.base import matches_version
from rackproof.targets.lab_builds import LabBuilds

KUEUE_REQUIREMENTS = Requirements({"kueue"})
QUEUE_FEATURE = """
Feature: Queues
  Scenario: A queue opens
    Given a queue "team" with a quota of 1 CPU
"""


def load_target(**definitions):
    return create_target(read_options({name: str(value) for name, value in definitions.items()}, ROOT).profile)


def write_binary(file, build_info=""):
    file.write_bytes(build_elf(build_info))
    return file


def build_crd(name):
    spec = {"group": name.partition(".")[2], "conversion": {"strategy": "Webhook"}}
    return {"kind": "CustomResourceDefinition", "metadata": {"name": name}, "spec": spec}


def build_webhook_configuration(group):
    return {"kind": "ValidatingWebhookConfiguration", "webhooks": [{"rules": [{"apiGroups": [group]}]}]}


def write_kueue_manifests(file, tag="main"):
    deployment = {"kind": "Deployment", "image": f"example.invalid/kueue:{tag}"}
    objects = [build_crd("workloads.kueue.x-k8s.io"), build_webhook_configuration("kueue.x-k8s.io"), deployment]
    return write_file(file, yaml.safe_dump_all(objects))


@pytest.mark.parametrize("cluster", ["local", "kind"])
@pytest.mark.parametrize(
    ("name", "requested", "expected"),
    [
        ("kueue", "0.18", "0.18.11"),
        ("kueue", "v0.21", "0.21.2"),
        ("kueue", "0.16.9", "0.16.9"),
        ("kueue", "0.30.0-rc.1", "0.30.0-rc.1"),
        ("kubernetes", "1.33.5", "1.33.5"),
        ("jobset", "0.8.0", "0.8.0"),
        ("autoscaler", "0.0.0-20260101000000-0123456789ab", "0.0.0-20260101000000-0123456789ab"),
    ],
)
def test_any_exact_release_is_accepted(cluster, name, requested, expected):
    assert load_target(cluster=cluster, **{name: requested}).get_version(name) == expected


@pytest.mark.parametrize("requested", ["0.99", "latest", "0.19.2/../x", "0.19.2 0.17.8", ""])
def test_inexact_unknown_version_is_rejected(requested):
    with pytest.raises(Mistake, match=r"Unknown kueue version.*Any exact release"):
        load_target(kueue=requested)


def test_default_kubernetes_is_prebuilt():
    assert isinstance(COMPONENTS["kubernetes"].get_program(load_target().get_version("kubernetes")), CondaProgram)


def test_module_path_follows_major_version():
    modules = [COMPONENTS["trainer"].get_program(version).module for version in ("2.2.1", "3.0.0")]
    assert modules == ["github.com/kubeflow/trainer/v2", "github.com/kubeflow/trainer/v3"]


def test_release_candidate_counts_as_its_release():
    assert [matches_version("0.20.0-rc.1", bound) for bound in (">=0.20", ">=0.20.0rc2")] == [True, False]


@pytest.mark.parametrize("cluster", ["local", "kind"])
def test_report_warns_only_of_release_newer_than_tested(cluster):
    properties = load_target(cluster=cluster, kueue="0.99.0").describe_run(KUEUE_REQUIREMENTS)
    assert [key for key in properties if key.endswith("warning")] == ["kueue warning"]
    assert properties["kueue warning"].startswith("0.99.0 is newer than 0.")


def test_default_releases_have_no_warning():
    assert not [key for key in load_target().describe_run(Requirements(set(COMPONENTS))) if key.endswith("warning")]


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        *((name, "-D kueue_binary") for name in ("kueue_bin", "kueue-binary", "KUEUE_BINARY", "kueu_binary")),
        ("kueue_manifest", "-D kueue_manifests"),
        ("kueue_path", "kueue_binary, kueue_image, kueue_manifests"),
        ("mpi_operator_image", "-D mpi-operator_image"),
        ("kube-scheduler_binary", "kubernetes_binary"),
        ("etcd_manifests", "etcd_binary, etcd_image"),
        ("kueueviz_image", "kueueviz_backend_image"),
    ],
)
def test_misspelled_option_is_rejected(name, hint):
    with pytest.raises(Mistake, match=f'Unknown option "-D {name}".*{hint}'):
        read_options({name: "x"}, ROOT)


@pytest.mark.parametrize("name", ["ray_image", "training_image", "job_manifests", "queue_name", "my_binary"])
def test_user_defined_option_is_accepted(name):
    assert read_options({name: "x"}, ROOT).profile.sources == {}


@pytest.mark.parametrize(
    ("definitions", "message"),
    [
        ({"kueue_binary": ""}, "kueue_binary needs a value"),
        ({"kueue_binary": "absent"}, "kueue_binary: .*absent is not a file"),
        ({"kueue_binary": "script"}, "not an ELF binary"),
        ({"kueue_binary": "foreign"}, "another CPU architecture"),
        ({"kueue_binary": "manager", "kueue": "0.17"}, "asks for kueue 0.17, and the given build is 0.21.2"),
        ({"kueue_binary": "manager", "kueue": "0.21.20"}, "the given build is 0.21.2"),
        ({"kueue_binary": "manager", "kueue_image": "127.0.0.1:1/kueue:a"}, "and not both"),
        ({"kueue_binary": "manager", "cluster": "kind"}, "kueue_binary applies only to the lab"),
        ({"kueue_manifests": "release.yaml", "cluster": "existing"}, "applies only to the lab"),
        ({"kueue_image": "127.0.0.1:1/kueue"}, "not an image reference with a tag or a sha256 digest"),
        ({"kueue_image": "--help:a"}, "not an image reference"),
        ({"kueue_manifests": "absent"}, "kueue_manifests: .*absent does not exist"),
        ({"kueue_manifests": "."}, "is not a checkout, or its `config` directory"),
        ({"kueue_manifests": "manager"}, "does not contain Kubernetes objects"),
        ({"kueue_manifests": "crd.yaml"}, "has no webhook configuration of kueue"),
        ({"jobset_manifests": "release.yaml"}, "has no CustomResourceDefinition of jobset"),
        ({"kubernetes_binary": "manager"}, "one of kube-apiserver"),
    ],
)
def test_unusable_option_is_rejected(tmp_path, monkeypatch, definitions, message):
    monkeypatch.chdir(tmp_path)
    binary = write_binary(tmp_path / "manager", "mod\tsigs.k8s.io/kueue\tv0.21.2\th1:").read_bytes()
    (tmp_path / "foreign").write_bytes(binary[:18] + b"\x16\x00" + binary[20:])
    write_file(tmp_path / "script", "#!/bin/sh")
    write_file(tmp_path / "crd.yaml", yaml.safe_dump(build_crd("workloads.kueue.x-k8s.io")))
    write_kueue_manifests(tmp_path / "release.yaml")
    with pytest.raises(Mistake, match=message):
        load_target(**definitions).get_version("kubernetes")


def test_unknown_program_source_is_rejected(monkeypatch):
    monkeypatch.setenv("RACKPROOF_PROGRAM_SOURCE", "image")
    with pytest.raises(Mistake, match='Did you mean "images"'):
        load_target()


@pytest.mark.parametrize(
    ("build_info", "manifests_tag", "stated", "expected"),
    [
        ("mod\tsigs.k8s.io/kueue\tv0.21.1\th1:", "v0.20.0", {}, "0.21.1"),
        ("mod\tsigs.k8s.io/kueue\tv0.21.1\th1:", "main", {"kueue": "0.21"}, "0.21.1"),
        ("mod\tsigs.k8s.io/kueue\tv0.21.2-0.20270101000000-0123456789ab+dirty", "main", {}, "0.21.1"),
        ("build\t-ldflags=\"-X 'a/version.GitVersion=v0.20.3-2-gabcdef0'\"", "main", {}, "0.20.3"),
        ("build\t-ldflags=\"-X 'a/version.GitVersion=v0.20.3-2-gabcdef0'\"", "main", {"kueue": "0.21.0"}, "0.21.0"),
        ("mod\tsigs.k8s.io/kueue\t(devel)", "v0.18.4", {}, "0.18.4"),
    ],
)
def test_release_of_custom_build_is_detected(tmp_path, build_info, manifests_tag, stated, expected):
    binary = write_binary(tmp_path / "manager", build_info)
    manifests = write_kueue_manifests(tmp_path / "release.yaml", manifests_tag)
    properties = load_target(kueue_binary=binary, kueue_manifests=manifests, **stated).describe_run(KUEUE_REQUIREMENTS)
    assert (properties["kueue"], "kueue release" in properties) == (expected, False)


def test_report_says_that_release_is_assumed(tmp_path):
    properties = load_target(kueue_binary=write_binary(tmp_path / "manager")).describe_run(KUEUE_REQUIREMENTS)
    assert (properties["kueue"], properties["kueue release"][:7]) == ("0.19.2", "assumed")


def test_profile_paths_are_relative_to_profile_and_options_override_them(tmp_path):
    profile_file = write_file(tmp_path / "patched.yaml", "kueue_image: 127.0.0.1:1/kueue:a\nkwok_binary: kwok")
    binary = write_binary(tmp_path / "kwok")
    assert load_target(cluster=profile_file, kueue_binary=binary).profile.sources == {
        "kueue": {"binary": str(binary)},
        "kwok": {"binary": str(binary)},
    }


def test_build_option_overrides_release_of_profile(tmp_path):
    profile_file = write_file(tmp_path / "pinned.yaml", "versions: {kueue: 0.17.8}")
    binary = write_binary(tmp_path / "manager", "mod\tsigs.k8s.io/kueue\tv0.21.2\th1:")
    target = load_target(cluster=profile_file, kueue_binary=binary)
    assert (target.get_version("kueue"), target.profile.versions["kueue"]) == ("0.21.2", "0.21.2")


def test_misspelled_profile_key_is_rejected(tmp_path):
    with pytest.raises(Mistake, match='Did you mean "kueue_binary"'):
        load_target(cluster=write_file(tmp_path / "patched.yaml", "kueue_bin: manager"))


def test_matrix_rejects_several_releases_of_custom_build(tmp_path):
    profile = load_target(kueue_binary=write_binary(tmp_path / "manager")).profile
    with pytest.raises(Mistake, match="The axis kueue has several versions"):
        build_cells({"kueue": ["0.17.8", "0.19.2"]}, profile)


def test_only_missing_files_are_installed(tmp_path, monkeypatch):
    monkeypatch.setenv("RACKPROOF_CACHE", str(tmp_path / "cache"))
    binary = write_binary(tmp_path / "kube-scheduler")
    builds = LabBuilds(load_target(kueue_binary=binary, kwok_binary=binary, kubernetes_binary=tmp_path).profile)
    program_types = {name: list(map(type, builds.list_programs(name))) for name in ("kueue", "kwok", "kubernetes")}
    assert program_types == {"kueue": [GoFiles], "kwok": [], "kubernetes": [CondaProgram]}


def test_manifests_of_bundled_component_and_conversion_are_dropped(tmp_path):
    names = ("trainjobs.trainer.kubeflow.org", "jobsets.jobset.x-k8s.io")
    own_webhooks, other_webhooks = (build_webhook_configuration(name.partition(".")[2]) for name in names)
    file = write_file(tmp_path / "all.yaml", yaml.safe_dump_all([*map(build_crd, names), own_webhooks, other_webhooks]))
    manifests = load_custom_manifests(COMPONENTS["trainer"], file)
    assert [crd["spec"] for crd in manifests.crds] == [{"group": "trainer.kubeflow.org"}]
    assert manifests.webhook_configurations == [own_webhooks]


def test_lab_is_reused_only_with_equal_checksums():
    def build_spec(sha256):
        return LabSpec({}, custom_files={"kueue": {"kueue": CustomFile(path="a", sha256=sha256, origin="a")}})

    required_specs = (build_spec("1"), build_spec("2"), LabSpec({}))
    assert list(map(build_spec("1").satisfies, required_specs)) == [True, False, False]


def test_custom_binary_runs_instead_of_running_stock_lab(lab, tmp_path):
    run = run_feature(tmp_path, QUEUE_FEATURE, "-D", f"kueue_binary={shutil.which('false')}")
    assert run.outcomes == {"A queue opens": "broken"}
    assert "kueue exited with status 1" in run.get_message("A queue opens")


def test_custom_manifests_are_installed_and_reported(lab, tmp_path):
    """The stock CRDs are in the etcd cache and in the running lab. The patched one rejects every LocalQueue."""
    directory = COMPONENTS["kueue"].get_program(load_target().get_version("kueue")).install_directory
    binary, documents = directory / "bin/kueue", load_documents(sorted(directory.glob("config/**/*.yaml")))
    [crd] = (document for document in documents if document["metadata"]["name"] == "localqueues.kueue.x-k8s.io")
    for version in crd["spec"]["versions"]:
        version["schema"]["openAPIV3Schema"]["x-kubernetes-validations"] = [{"rule": "false", "message": "patched CRD"}]
    (manifests := tmp_path / "manifests.yaml").write_text(yaml.dump_all(documents, Dumper=yaml.CSafeDumper))
    arguments = ("features/tas.feature", "--name", "Four ranks take the first four", "-D", f"kueue_binary={binary}")

    patched_run = run_behave(tmp_path / "patched", *arguments, "-D", f"kueue_manifests={manifests}")
    checkout_run = run_behave(tmp_path / "checkout", *arguments, "-D", f"kueue_manifests={directory / 'config'}")

    assert (patched_run.exit_code, "patched CRD" in patched_run.output) == (1, True), patched_run.output
    assert checkout_run.exit_code == 0, checkout_run.output
    environment = read_environment([patched_run.reports / "allure-results"])
    for key, file in {"kueue_binary": binary, "kueue_manifests": manifests}.items():
        assert environment[key] == f"{file} (SHA-256 {hashlib.sha256(file.read_bytes()).hexdigest()})"
