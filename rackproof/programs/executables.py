"""Inspect an executable file without running it."""

import hashlib
import mmap
import re
import sys
from pathlib import Path

from rackproof.errors import Mistake

ELF_MAGIC, ELF_MACHINE_FIELD = b"\x7fELF", slice(18, 20)
BUILD_INFO_START = bytes.fromhex("3077af0c9274080241e1c107e6d618e6") + b"path\t"
BUILD_INFO_END = bytes.fromhex("f932433186182072008242104116d8f2")
"""The markers that the Go linker writes around the text that `go version -m` prints."""


def compute_sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def validate_executable(file: Path) -> None:
    """Raise Mistake unless `file` is an ELF binary for this host. A script's checksum would not identify the build."""
    if not file.is_file():
        raise Mistake(f"{file} is not a file.")
    with file.open("rb") as stream, Path(sys.executable).open("rb") as interpreter:
        header, host_header = stream.read(20), interpreter.read(20)
    if not header.startswith(ELF_MAGIC):
        raise Mistake(f"{file} is not a program for Linux: it is not an ELF binary.")
    if header[ELF_MACHINE_FIELD] != host_header[ELF_MACHINE_FIELD]:
        raise Mistake(f"{file} is built for another CPU architecture than this machine's.")


def read_go_version_stamp(file: Path) -> str | None:
    """Return the version that a Go binary has from a `GitVersion` linker flag or from its main module, or None."""
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if (start := content.find(BUILD_INFO_START)) < 0:
            return None
        build_info = content[start : content.find(BUILD_INFO_END, start)].decode(errors="replace")
    patterns = (r"\.[Gg]itVersion=(v\d[\w.+-]*)", r"\nmod\t\S+\t(v\d\S*)")
    return next((match[1] for pattern in patterns if (match := re.search(pattern, build_info))), None)
