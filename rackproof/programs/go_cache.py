"""Go's build and module caches, which persist so that each library is downloaded and compiled once.

Builds hold a shared lock, and deletion an exclusive one. A cache directory that already had content when Rackproof
first used it is not owned, so it is never trimmed or cleared.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rackproof.errors import Mistake
from rackproof.programs.base import get_cache_directory
from rackproof.programs.locks import acquire_lock
from rackproof.programs.ownership import (
    create_owned_directory,
    is_owned,
    list_owned_directories,
    mark_owned,
    remove_owned_directory,
)

DEFAULT_LIMIT_GIGABYTES = 8
LOCK_NAME = "rackproof.lock"
TRASH_PREFIX = "trash-"
BUILD_ENTRY_PATTERN = "[0-9a-f]" * 2 + "/" + "[0-9a-f]" * 64 + "-[ad]"


def get_go_cache_directories() -> tuple[Path, Path]:
    """Return the build cache (GOCACHE) and the module cache (GOMODCACHE)."""
    root = Path(os.environ.get("RACKPROOF_GO_CACHE") or get_cache_directory() / "go-cache").expanduser().absolute()
    return root / "gocache", root / "gomod"


def get_limit_bytes() -> float:
    gigabytes = os.environ.get("RACKPROOF_GO_CACHE_GB") or str(DEFAULT_LIMIT_GIGABYTES)
    if not re.fullmatch(r"\d+(\.\d+)?", gigabytes):
        raise Mistake(f"RACKPROOF_GO_CACHE_GB must be a number of gigabytes, such as 8, and is {gigabytes!r}.")
    return float(gigabytes) * 1e9


@contextmanager
def use_go_cache() -> Iterator[tuple[Path, Path]]:
    """Yield the build cache and the module cache, from which no run deletes anything until the block ends."""
    build_cache, module_cache = get_go_cache_directories()
    build_cache.parent.mkdir(parents=True, exist_ok=True)
    with acquire_lock(build_cache.with_name(LOCK_NAME), "Waiting for another run to trim Go's caches.", is_shared=True):
        for directory in (build_cache, module_cache):
            directory.mkdir(exist_ok=True)
            if not directory.is_symlink() and not any(directory.iterdir()):
                mark_owned(directory)
        if is_owned(build_cache):
            # Go deletes entries that were unused for five days, unless this file records a trim within the last day.
            (build_cache / "trim.txt").write_text(f"{time.time():.0f}")
        yield build_cache, module_cache


def clear_go_cache() -> None:
    build_cache, module_cache = get_go_cache_directories()
    if (lock_path := build_cache.with_name(LOCK_NAME)).exists():
        with acquire_lock(lock_path, "Waiting for another run to finish its build."):
            _remove_atomically(build_cache)
            _remove_atomically(module_cache)


def trim_go_cache(limit_bytes: float) -> None:
    """Reduce the owned caches to `limit_bytes`. If another run uses them, that run does so when it finishes."""
    build_cache, module_cache = get_go_cache_directories()
    with suppress(OSError), acquire_lock(build_cache.with_name(LOCK_NAME), None):
        build_bytes, module_bytes = (
            get_disk_usage(path) if is_owned(path) else 0 for path in (build_cache, module_cache)
        )
        excess_bytes = build_bytes + module_bytes - limit_bytes
        # Go records no use of a module, and a download is cheaper than a compilation.
        if excess_bytes > 0 and module_bytes > limit_bytes / 2:
            _remove_atomically(module_cache)
            excess_bytes -= module_bytes
        if excess_bytes > 0 and is_owned(build_cache):
            for entry in sorted(build_cache.glob(BUILD_ENTRY_PATTERN), key=lambda path: path.stat().st_mtime):
                if excess_bytes > 0 and entry.is_file():
                    excess_bytes -= entry.stat().st_blocks * 512
                    entry.unlink()


def get_disk_usage(directory: Path) -> int:
    """Return the bytes allocated to the files under `directory`, in which another run may be deleting files."""
    byte_count = 0
    for parent, _, file_names in os.walk(directory):
        for file_name in file_names:
            with suppress(FileNotFoundError):
                byte_count += os.lstat(f"{parent}/{file_name}").st_blocks * 512
    return byte_count


def _remove_atomically(directory: Path) -> None:
    """Delete `directory` if it is owned. It is moved first, because Go would use a half-deleted module."""
    if is_owned(directory):
        directory.rename(create_owned_directory(directory.parent, TRASH_PREFIX) / directory.name)
    for trash_directory in list_owned_directories(directory.parent, TRASH_PREFIX):
        remove_owned_directory(trash_directory)
