"""Test `-D kueue_image` and RACKPROOF_PROGRAM_SOURCE=images against a registry on loopback."""

import base64
import hashlib
import json
from pathlib import Path
from tarfile import SYMTYPE

import pytest
from harness import ROOT, run_behave, run_feature, write_file
from image_registry import INDEX_TYPE, MANIFEST_TYPE, build_elf, build_layer, serve_proxy, serve_registry

from rackproof.errors import Mistake
from rackproof.lab.components import COMPONENTS
from rackproof.lab.manifests import get_manifests_program
from rackproof.programs.base import get_cache_directory
from rackproof.programs.images import CRANE
from rackproof.programs.install import install_programs
from rackproof.report.stored import read_environment
from rackproof.runner.options import read_options
from rackproof.targets.lab_builds import LabBuilds

pytestmark = pytest.mark.extra

KUEUE_BINARY = build_elf("build\t-ldflags=\"-X 'sigs.k8s.io/kueue/pkg/version.GitVersion=v0.21.2'\"")
KUEUE_LAYER = build_layer(("manager", KUEUE_BINARY))


@pytest.fixture
def user_cache():
    return get_cache_directory()


@pytest.fixture
def registry(tmp_path, monkeypatch, user_cache):
    """Serve an empty registry as the mirror of every upstream one. Use no credentials, and a cache with only crane."""
    (tmp_path / "blobs").mkdir()
    with serve_registry(tmp_path / "blobs") as registry:
        crane_directory = CRANE.install_directory
        monkeypatch.setenv("RACKPROOF_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("RACKPROOF_IMAGE_MIRROR", registry.host)
        monkeypatch.setenv("DOCKER_CONFIG", str(write_file(tmp_path / "docker/config.json", "{}").parent))
        CRANE.install_directory.parent.mkdir(parents=True)
        CRANE.install_directory.symlink_to(crane_directory)
        yield registry


def create_builds(**definitions):
    return LabBuilds(read_options(definitions, ROOT).profile)


def read_files(builds, name):
    return {key: Path(file["path"]).read_bytes() for key, file in builds.get_custom_files(name).items()}


def test_image_provides_binary_release_and_digest(registry):
    digest = registry.push_image("kueue:latest", KUEUE_LAYER, Entrypoint=["/manager"])["digest"]
    assert create_builds(kueue_image=f"{registry.host}/kueue:latest").describe_component("kueue") == {
        "kueue": "0.21.2",
        "kueue binary": f"{registry.host}/kueue:latest@{digest} (SHA-256 {hashlib.sha256(KUEUE_BINARY).hexdigest()})",
    }


def test_user_files_are_converted_for_release_of_image(registry, tmp_path):
    registry.push_image("kueue:latest", KUEUE_LAYER, Entrypoint=["/manager"])
    flavor = {"apiVersion": "kueue.x-k8s.io/v1beta1", "kind": "ResourceFlavor", "metadata": {"name": "a"}}
    flavor_file = write_file(tmp_path / "flavor.json", json.dumps(flavor))
    feature = f'Feature: Files\n  Scenario: Load\n    Given the Kueue objects in "{flavor_file}"'
    # Kueue does not support Kubernetes 1.24, so the scenario is planned and nothing is installed.
    run = run_feature(tmp_path, feature, "-D", f"kueue_image={registry.host}/kueue:latest", "-D", "kubernetes=1.24")
    assert "Kueue 0.21.2 does not serve kueue.x-k8s.io/v1beta1" in run.output


def test_tag_follows_new_push_and_digest_does_not(registry):
    reference, patched_binary = f"{registry.host}/kueue:dev", build_elf("patched")
    digest = registry.push_image("kueue:dev", KUEUE_LAYER, Entrypoint=["/manager"])["digest"]
    assert read_files(create_builds(kueue_image=reference), "kueue") == {"kueue": KUEUE_BINARY}
    registry.push_image("kueue:dev", KUEUE_LAYER, build_layer(("manager", patched_binary)), Entrypoint=["/manager"])
    assert read_files(create_builds(kueue_image=reference), "kueue") == {"kueue": patched_binary}
    assert read_files(create_builds(kueue_image=f"{registry.host}/kueue@{digest}"), "kueue") == {"kueue": KUEUE_BINARY}


@pytest.mark.parametrize("uses_digest", [False, True])
def test_index_resolves_to_host_platform(registry, uses_digest):
    images = [
        registry.push_image("kueue:a", build_layer(("manager", b"other")), architecture="s390x", Cmd=["/manager"]),
        registry.push_image("kueue:b", KUEUE_LAYER, Cmd=["/manager"]),
    ]
    digest = registry.push_manifest("kueue:all", INDEX_TYPE, {"manifests": images})["digest"]
    reference = f"{registry.host}/kueue@{digest}" if uses_digest else f"{registry.host}/kueue:all"
    assert read_files(create_builds(kueue_image=reference), "kueue") == {"kueue": KUEUE_BINARY}


@pytest.mark.parametrize(
    "config",
    [
        {"Entrypoint": ["/usr/bin/tini", "--", "/opt/manager"], "Cmd": ["--help"]},
        {"Cmd": ["/bin/sh", "-c", "exec ./manager --config=a"], "WorkingDir": "/opt"},
        {"Entrypoint": ["manager"], "Env": ["PATH=/bin:/opt"]},
        {"Entrypoint": ["/go-runner"]},
    ],
)
def test_binary_is_found_behind_launcher_and_on_path(registry, config):
    layer = build_layer(("opt/manager", KUEUE_BINARY), ("usr/local/bin/kueue", SYMTYPE, "/opt/manager"))
    registry.push_image("kueue:dev", layer, build_layer(("go-runner", build_elf())), **config)
    assert read_files(create_builds(kueue_image=f"{registry.host}/kueue:dev"), "kueue") == {"kueue": KUEUE_BINARY}


@pytest.mark.parametrize(
    ("layer", "tag", "message"),
    [
        (KUEUE_LAYER, "absent", "kueue_image: crane could not pull the image: .*MANIFEST_UNKNOWN"),
        (build_layer((".wh.manager", b"")), "dev", "The image has no binary /manager"),
        (build_layer(("manager", b"#!/bin/sh")), "dev", "The image's /manager is not a program for Linux"),
        (build_layer(("../manager", KUEUE_BINARY)), "dev", 'path with ".."'),
    ],
    ids=["unknown tag", "deleted binary", "script", "parent path"],
)
def test_unusable_image_is_error(registry, layer, tag, message):
    registry.push_image("kueue:dev", KUEUE_LAYER, layer, Entrypoint=["/manager"])
    with pytest.raises(Mistake, match=message):
        read_files(create_builds(kueue_image=f"{registry.host}/kueue:{tag}"), "kueue")


def test_corrupt_blob_is_error(registry):
    registry.push_image("kueue:dev", KUEUE_LAYER, Entrypoint=["/manager"])
    with (
        serve_proxy(registry, edit_body=lambda body: body.replace(b"v0.21.2", b"v0.21.3")) as host,
        pytest.raises(Mistake, match=r"crane could not pull the image: .*checksum"),
    ):
        read_files(create_builds(kueue_image=f"{host}/kueue:dev"), "kueue")


@pytest.mark.parametrize(("size", "message"), [(2**40, "layers exceed the limit of 2 GiB"), (-1, "negative size")])
def test_declared_size_is_checked_before_download(registry, size, message):
    descriptor = {"mediaType": "application/vnd.oci.image.config.v1+json", "digest": f"sha256:{'0' * 64}", "size": 1}
    registry.push_manifest("kueue:dev", MANIFEST_TYPE, {"config": descriptor, "layers": [descriptor | {"size": size}]})
    with pytest.raises(Mistake, match=message):
        read_files(create_builds(kueue_image=f"{registry.host}/kueue:dev"), "kueue")


def test_docker_credentials_are_used(registry, tmp_path):
    registry.push_image("kueue:dev", KUEUE_LAYER, Entrypoint=["/manager"])
    credentials = base64.b64encode(b"tester:example").decode()
    with serve_proxy(registry, authorization=f"Basic {credentials}") as host:
        with pytest.raises(Mistake, match="401 Unauthorized"):
            read_files(create_builds(kueue_image=f"{host}/kueue:dev"), "kueue")
        write_file(tmp_path / "docker/config.json", json.dumps({"auths": {host: {"auth": credentials}}}))
        assert read_files(create_builds(kueue_image=f"{host}/kueue:dev"), "kueue") == {"kueue": KUEUE_BINARY}


def test_dashboard_comes_from_two_images(registry, monkeypatch):
    backend, frontend = "kueue/kueueviz-backend:v0.19.2", "kueue/kueueviz-frontend:v0.19.2"
    registry.push_image(backend, build_layer(("kueueviz", build_elf())), Entrypoint=["/kueueviz"])
    layer = build_layer(("app/build/index.html", b"index"), ("app/build/assets/a.js", b"script"))
    registry.push_image(frontend, layer, WorkingDir="/app", Entrypoint=["serve", "-s", "build"])
    given_builds = create_builds(
        kueueviz_backend_image=f"{registry.host}/{backend}", kueueviz_frontend_image=f"{registry.host}/{frontend}"
    )
    monkeypatch.setenv("RACKPROOF_PROGRAM_SOURCE", "images")
    (release_builds := create_builds()).pull_release_images("kueueviz")
    for builds in (given_builds, release_builds):
        assert read_files(builds, "kueueviz") == {"kueueviz": build_elf(), "frontend": b"index"}
        index_file = Path(builds.get_custom_files("kueueviz")["frontend"]["path"])
        assert (index_file.parent / "assets/a.js").read_bytes() == b"script"
        assert builds.list_programs("kueueviz") == []


def test_scenario_runs_from_release_images_alone(registry, tmp_path, monkeypatch, user_cache):
    names = ("etcd", "kubernetes", "kwok", "kueue")
    versions = create_builds().versions
    with monkeypatch.context() as patch:
        patch.setenv("RACKPROOF_CACHE", str(user_cache))
        programs = {name: COMPONENTS[name].get_program(versions[name]) for name in names}
        assert install_programs(programs.values()) == {}
        directories = {name: program.install_directory for name, program in programs.items()}
    for name, directory in directories.items():
        for binary, template in zip(COMPONENTS[name].binaries, COMPONENTS[name].image_templates, strict=True):
            layer = build_layer((f"usr/local/bin/{binary}", (directory / "bin" / binary).read_bytes()))
            registry.push_image(template.format(versions[name]).partition("/")[2], layer, Entrypoint=["/go-runner"])
    manifests_directory = get_manifests_program(COMPONENTS["kueue"], versions["kueue"]).install_directory
    manifests_directory.mkdir()
    (manifests_directory / "config").symlink_to(directories["kueue"] / "config")

    monkeypatch.setenv("RACKPROOF_PROGRAM_SOURCE", "images")
    run = run_behave(tmp_path / "reports", "features/tas.feature", "--name", "Four ranks take the first four nodes")

    assert (run.exit_code, list(run.outcomes.values())) == (0, ["passed"]), run.output
    environment = read_environment([run.reports / "allure-results"])
    assert environment["kueue_binary"].startswith(f"{registry.host}/kueue/kueue:v{versions['kueue']}@sha256:")
    assert {"etcd_binary", "kwok_binary", "kubernetes_kube-scheduler"} <= environment.keys()
    assert not any(program.install_directory.exists() for program in programs.values())
