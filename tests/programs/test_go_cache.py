"""Go's caches are bounded and can be cleared, without deleting foreign files or those of a running build."""

import os
import re
import subprocess
from multiprocessing import get_context
from pathlib import Path

import pytest
from harness import BIN_DIRECTORY, run_rackproof, write_file

from rackproof.programs.go_cache import trim_go_cache, use_go_cache
from rackproof.programs.ownership import remove_owned_directory

MEGABYTE = 1_000_000
NOBODY_UID = 65534


@pytest.fixture(autouse=True)
def go_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RACKPROOF_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("RACKPROOF_GO_CACHE", str(tmp_path / "go"))
    monkeypatch.delenv("RACKPROOF_GO_CACHE_GB", raising=False)
    return tmp_path / "go"


def write_build_entry(build_cache, modified_time):
    """Write a 1 MB entry of Go's build cache."""
    entry = write_file(build_cache / "00" / f"{modified_time:064x}-d", os.urandom(MEGABYTE // 2).hex())
    os.utime(entry, (modified_time, modified_time))
    return entry


def fill_go_cache(module_megabytes=1):
    """Return three build entries, oldest first, and a module's file."""
    with use_go_cache() as (build_cache, module_cache):
        source_file = write_file(module_cache / "lib@v1.0.0/lib.go", os.urandom(module_megabytes * MEGABYTE // 2).hex())
        return [*(write_build_entry(build_cache, modified_time) for modified_time in range(3)), source_file]


def test_cache_command_shows_sizes_and_clear_keeps_programs(tmp_path, monkeypatch):
    monkeypatch.delenv("RACKPROOF_GO_CACHE")
    binary = write_file(tmp_path / "cache/programs/tool-1/bin/tool", "")
    fill_go_cache()
    assert re.findall(r"Go \w+ cache +(\d+) MB", run_rackproof("cache").stdout) == ["3", "1"]
    assert re.findall(r"Go \w+ cache +(\d+) MB", run_rackproof("cache", "--clear").stdout) == ["0", "0"]
    assert [path.name for path in (tmp_path / "cache/go-cache").iterdir()] == ["rackproof.lock"]
    assert binary.exists()


def test_cache_command_creates_nothing(tmp_path):
    assert run_rackproof("cache", "--clear").returncode == 0
    assert not list(tmp_path.iterdir())


def test_clear_and_trim_preserve_foreign_files(go_cache):
    foreign_files = [
        write_file(go_cache / "notes.txt", "mine"),
        write_file(go_cache / "trash-old/notes.txt", "mine"),
        write_build_entry(go_cache / "gocache", 9),
    ]
    *build_entries, source_file = fill_go_cache()
    trim_go_cache(0)
    assert f"{go_cache}/gocache has no Rackproof ownership marker" in run_rackproof("cache", "--clear").stdout
    assert all(path.exists() for path in [*foreign_files, *build_entries])
    assert not source_file.exists()


def test_clear_preserves_target_of_symlinked_cache(go_cache, tmp_path):
    go_cache.mkdir()
    (tmp_path / "elsewhere").mkdir()
    (go_cache / "gomod").symlink_to(tmp_path / "elsewhere")
    *_, source_file = fill_go_cache()
    assert run_rackproof("cache", "--clear").returncode == 0
    assert source_file.exists()


@pytest.mark.parametrize(
    ("module_megabytes", "limit_megabytes", "expected_existence"),
    [
        (1, 4.5, [True, True, True, True]),
        (1, 2.5, [False, False, True, True]),
        (4, 4.5, [True, True, True, False]),
        (1, 0, [False, False, False, False]),
    ],
)
def test_trim_evicts_oldest_entries_down_to_limit(module_megabytes, limit_megabytes, expected_existence):
    files = fill_go_cache(module_megabytes)
    trim_go_cache(limit_megabytes * MEGABYTE)
    assert [file.exists() for file in files] == expected_existence


def test_trim_deletes_nothing_during_build():
    files = fill_go_cache()
    with use_go_cache():
        trim_go_cache(0)
    assert all(file.exists() for file in files)


def test_clear_waits_for_running_build():
    files = fill_go_cache()
    with use_go_cache():
        process = subprocess.Popen([BIN_DIRECTORY / "rackproof", "cache", "--clear"])
        # The kernel lists a blocked request with an arrow.
        while not re.search(rf"-> FLOCK +ADVISORY +WRITE +{process.pid} ", Path("/proc/locks").read_text()):
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.05)
        assert all(file.exists() for file in files)
    assert process.wait(60) == 0
    assert not any(file.exists() for file in files)


@pytest.mark.parametrize("value", ["8GB", "-1", "nan"])
def test_invalid_limit_is_rejected(value):
    completed = run_rackproof("cache", env={"RACKPROOF_GO_CACHE_GB": value})
    assert completed.returncode == 1
    assert f"RACKPROOF_GO_CACHE_GB must be a number of gigabytes, such as 8, and is '{value}'" in completed.stderr


def test_unprivileged_user_removes_read_only_toolchain(tmp_path):
    def create_and_remove_toolchain():
        os.chdir(tmp_path)
        if os.geteuid() == 0:
            os.setuid(NOBODY_UID)
        write_file(Path("owned/toolchain/VERSION"), "go1").parent.chmod(0o555)
        remove_owned_directory(Path("owned"))

    tmp_path.chmod(0o777)
    process = get_context("fork").Process(target=create_and_remove_toolchain)
    process.start()
    process.join()
    assert (process.exitcode, list(tmp_path.iterdir())) == (0, [])
