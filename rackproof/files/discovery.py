"""Read all objects at a path: a file, a directory or a kustomization."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from rackproof.errors import InfrastructureError, Mistake, find_closest_match
from rackproof.files.documents import Document, build_size_error, format_path, read_file, read_text
from rackproof.files.limits import MAX_INPUT_BYTES
from rackproof.programs.base import run_tool
from rackproof.programs.conda import CondaProgram
from rackproof.programs.install import install_programs

MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")
KUSTOMIZATION_FILE_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
KUSTOMIZE = CondaProgram(name="kustomize", version="5.8.1", package="kustomize", binaries=("kustomize",))


def read_documents(path: Path) -> list[Document]:
    """Return the documents at `path`. They are cached for the process and shared, so callers must not mutate them."""
    documents_or_error = _read_documents_cached(path)
    if isinstance(documents_or_error, str):
        raise Mistake(documents_or_error)
    return documents_or_error


@cache
def _read_documents_cached(path: Path) -> list[Document] | str:
    try:
        sources = list(_list_source_files(path))
        if sum(source.stat().st_size for source in sources if source.exists()) > MAX_INPUT_BYTES:
            raise build_size_error(path)
        return [document for source in sources for document in _read_source_file(source)]
    except Mistake as input_error:
        return str(input_error)
    except OSError as error:
        return f"{format_path(Path(error.filename or path))}: {error.strerror}."


def _list_source_files(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
        return
    if not path.is_dir():
        suggestion = find_closest_match(
            path.name, [sibling.name for sibling in path.parent.glob("*") if sibling != path]
        )
        raise Mistake(
            f"There is no file or directory {format_path(path)}." + f' Did you mean "{suggestion}"?' * bool(suggestion)
        )
    visited_directories = set()
    for directory, subdirectories, file_names in os.walk(path, onerror=_raise_error, followlinks=True):
        visited_directories.add(Path(directory).resolve())
        # A kustomization lists its own files, so skip the rest of its directory.
        kustomizations = [name for name in file_names if name in KUSTOMIZATION_FILE_NAMES][:1]
        subdirectories[:] = sorted(
            name
            for name in subdirectories
            if not (kustomizations or name.startswith(".") or Path(directory, name).resolve() in visited_directories)
        )
        for name in kustomizations or sorted(file_names):
            file = Path(directory, name)
            if (
                kustomizations or (name.lower().endswith(MANIFEST_SUFFIXES) and not name.startswith("."))
            ) and not file.is_fifo():
                yield file


def _raise_error(error: OSError) -> None:
    raise error


def _read_source_file(source: Path) -> list[Document]:
    if source.name not in KUSTOMIZATION_FILE_NAMES:
        return read_file(source)
    if failure := install_programs([KUSTOMIZE]).get(KUSTOMIZE.name):
        raise Mistake(f"{format_path(source)}: {failure}")
    try:
        return read_text(
            run_tool([KUSTOMIZE.install_directory / "bin/kustomize", "build", "."], source.parent, {}), source
        )
    except InfrastructureError as error:
        raise Mistake(f"{format_path(source)}: {error}") from None
