"""Test that Rackproof deletes or overwrites only files that it created."""

import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import BIN_DIRECTORY, run_rackproof, write_file

from rackproof.commands.init import init
from rackproof.explore.session import write_feature_file
from rackproof.lab import etcd_cache
from rackproof.lab.directory import LabDirectory
from rackproof.lab.spec import LabSpec
from rackproof.programs.ownership import create_owned_directory, mark_owned
from rackproof.targets.kind_cluster import KindDirectory

SPEC = LabSpec({"etcd": "3.6.17"}, {}, False)


@pytest.fixture(autouse=True)
def isolated_directories(tmp_path, monkeypatch):
    monkeypatch.setenv("RACKPROOF_CACHE", str(tmp_path))
    monkeypatch.setenv("RACKPROOF_LABS", str(tmp_path))


def list_paths(directory):
    return sorted(directory.rglob("*"))


def test_new_lab_removes_only_abandoned_labs(tmp_path):
    abandoned, running = LabDirectory.create(SPEC), LabDirectory.create(SPEC)
    foreign = write_file(tmp_path / "lab-notebook/spec.json", "{}").parent
    write_file(foreign / "shared", "")
    backup = shutil.copytree(abandoned.path, tmp_path / "lab-evidence")
    link = tmp_path / "lab-link"
    link.symlink_to(create_owned_directory(tmp_path / "elsewhere", "lab-"))
    with running.listen():
        for directory in (abandoned.path, running.path, foreign, backup, link):
            os.utime(directory, (0, 0))
        LabDirectory.create(SPEC)
        assert LabDirectory.list_all() == [running]
    assert not abandoned.path.exists()
    assert all(any(directory.iterdir()) for directory in (running.path, foreign, backup, link))


def test_etcd_cache_eviction_preserves_foreign_entries(tmp_path, monkeypatch):
    monkeypatch.setattr(etcd_cache, "MAX_CACHE_ENTRIES", 1)
    for modified_time, name in enumerate(("dataset", "0123456789abcdef", "older", "newer")):
        directory = write_file(tmp_path / name / "data", "").parent
        if name in ("older", "newer"):
            mark_owned(directory)
        os.utime(directory, (modified_time, modified_time))
    etcd_cache._evict_least_recently_used(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"dataset", "0123456789abcdef", "newer"}


def test_kind_sweep_ignores_foreign_directories(tmp_path):
    write_file(tmp_path / "kind/rackproof-demo/lock", "")
    owned = create_owned_directory(tmp_path / "kind", "rackproof-")
    assert KindDirectory.list_all() == [KindDirectory(owned)]


def test_finding_does_not_overwrite_edited_file(tmp_path):
    first = write_feature_file(tmp_path, "finding", b"generated")
    assert write_feature_file(tmp_path, "finding", b"generated") == first
    first.write_text("edited")
    second = write_feature_file(tmp_path, "finding", b"generated")
    assert (first.read_text(), second.read_text()) == ("edited", "generated")


def test_finding_does_not_follow_dangling_symlink(tmp_path):
    file = write_feature_file(tmp_path, "finding", b"generated")
    file.unlink()
    file.symlink_to(tmp_path / "target")
    assert write_feature_file(tmp_path, "finding", b"generated") != file
    assert not (tmp_path / "target").exists()


@pytest.mark.parametrize("file_name", ["queues", "steps", ".github/workflows"])
def test_init_rolls_back_if_path_component_is_file(tmp_path, file_name):
    write_file(tmp_path / file_name, "mine")
    (tmp_path / "features").mkdir()
    paths = list_paths(tmp_path)
    process = run_rackproof("init", tmp_path)
    assert (process.returncode, list_paths(tmp_path)) == (1, paths)
    assert f"{file_name} is not a directory" in process.stderr


def test_init_rolls_back_after_partial_write(tmp_path):
    process = subprocess.run(
        [BIN_DIRECTORY / "rackproof", "init", tmp_path / "new/project"],
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
    )
    assert (process.returncode, list_paths(tmp_path)) == (1, [])
    assert "File too large" in process.stderr


def test_init_rolls_back_after_interrupt(tmp_path, monkeypatch):
    touch = Path.touch

    def touch_and_interrupt(path, **options):
        touch(path, **options)
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(Path, "touch", touch_and_interrupt)
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            init(tmp_path / "project")
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
    assert list_paths(tmp_path) == []
