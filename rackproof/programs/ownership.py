"""Marks the directories that Rackproof creates, so that it never deletes one because of its name alone."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

MARKER_NAME = ".rackproof-owned"


def create_owned_directory(parent: Path, prefix: str) -> Path:
    parent.mkdir(parents=True, exist_ok=True)
    directory = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
    mark_owned(directory)
    return directory


def mark_owned(directory: Path) -> None:
    """Write a marker with the name of `directory`, so that a user's copy under another name is not owned."""
    (directory / MARKER_NAME).write_text(directory.name)


def list_owned_directories(parent: Path, prefix: str = "") -> list[Path]:
    return sorted(filter(is_owned, parent.glob(f"{prefix}*")))


def remove_owned_directory(directory: Path) -> None:
    """Delete `directory`, ignoring errors. The marker is deleted last, so that a later run can resume the removal."""
    with suppress(OSError):
        for subdirectory, _, _ in directory.walk():
            # Go extracts its toolchain into read-only directories.
            if not os.access(subdirectory, os.W_OK):
                subdirectory.chmod(0o700)
        for entry in directory.iterdir():
            if entry.is_dir(follow_symlinks=False):
                shutil.rmtree(entry)
            elif entry.name != MARKER_NAME:
                entry.unlink()
        shutil.rmtree(directory)


def is_owned(directory: Path) -> bool:
    with suppress(OSError):
        if not directory.is_symlink() and directory.stat().st_uid == os.geteuid():
            return (directory / MARKER_NAME).read_bytes() == os.fsencode(directory.name)
    return False
