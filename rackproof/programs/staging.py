"""Atomic installation of one program: it is either complete in the cache or absent."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from rackproof.errors import InfrastructureError
from rackproof.programs.base import Program, get_cache_directory
from rackproof.programs.locks import acquire_lock
from rackproof.programs.ownership import list_owned_directories, mark_owned, remove_owned_directory

SCRATCH_PREFIX = "build-"


@contextmanager
def create_scratch_directory() -> Iterator[Path]:
    for name in ("programs", "locks"):
        (get_cache_directory() / name).mkdir(parents=True, exist_ok=True)
    remove_abandoned_scratch_directories()
    scratch_directory = Path(mkdtemp(prefix=SCRATCH_PREFIX, dir=get_cache_directory()))
    with acquire_lock(scratch_directory / "lock", None):
        # Marked only once locked, or another run could remove it as abandoned.
        mark_owned(scratch_directory)
        try:
            yield scratch_directory
        finally:
            remove_owned_directory(scratch_directory)


def remove_abandoned_scratch_directories() -> None:
    for directory in list_owned_directories(get_cache_directory(), SCRATCH_PREFIX):
        with suppress(OSError), acquire_lock(directory / "lock", None):
            remove_owned_directory(directory)


def check_free_space(program: Program) -> None:
    free_gigabytes = shutil.disk_usage(get_cache_directory()).free / 1e9
    if free_gigabytes < program.required_disk_gigabytes:
        raise InfrastructureError(
            f"It needs {program.required_disk_gigabytes:g} GB free in {get_cache_directory()}, which has "
            f"{free_gigabytes:.1f} GB. Run `rackproof cache --clear`, or set RACKPROOF_CACHE to a larger disk."
        )


def install_program(program: Program, scratch_directory: Path) -> None:
    """Build `program`, unless another run has installed it by the time that its lock is free."""
    directory_name = program.install_directory.name
    lock_path = get_cache_directory() / "locks" / f"{directory_name}.lock"
    with acquire_lock(lock_path, f"Waiting for another build of {program}."):
        if not program.install_directory.exists():
            check_free_space(program)
            staging_directory = scratch_directory / f"staging-{directory_name}"
            staging_directory.mkdir()
            program.build(staging_directory, scratch_directory)
            staging_directory.rename(program.install_directory)
