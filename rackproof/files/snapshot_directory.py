"""Write a snapshot to a directory, overwriting only the files of an earlier snapshot."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import yaml

from rackproof.errors import Mistake
from rackproof.files.contents import RACKPROOF_GROUP, validate_header
from rackproof.files.device_snapshot import DEVICES_FILE
from rackproof.files.documents import read_file
from rackproof.files.scalars import resolve_scalar
from rackproof.files.snapshot import CONFIGURATION_FILE, HEADER_FILE, UNMODELLED_FILE, Snapshot
from rackproof.kube.resources import Object

FORMAT_1_FILES = (CONFIGURATION_FILE, "nodes.yaml", "namespaces.yaml", "classes.yaml", "queues.yaml", "work.yaml")
DATA_FILES = (*FORMAT_1_FILES, DEVICES_FILE, UNMODELLED_FILE)


def check_destination(directory: Path) -> Object:
    """Return the header of the snapshot in `directory`, which is empty if the directory is empty or missing."""
    try:
        if not directory.exists() or not any(directory.iterdir()):
            return {}
    except NotADirectoryError:
        raise Mistake(f"{directory} is not a directory.") from None
    except OSError as error:
        raise Mistake(f"{directory}: {error.strerror}.") from None
    documents = read_file(directory / HEADER_FILE) if (directory / HEADER_FILE).is_file() else []
    if [(document.group, document.kind) for document in documents] != [(RACKPROOF_GROUP, "Snapshot")]:
        raise Mistake(f"{directory} is not empty, and holds no snapshot to replace.")
    return validate_header(documents[0]).body


def write_snapshot(snapshot: Snapshot, directory: Path) -> None:
    """Replace the snapshot in `directory`, or raise Mistake and leave it unchanged."""
    old_header = check_destination(directory)
    old_names = _list_owned_files(directory, old_header)
    files = {name: objects for name in DATA_FILES if (objects := snapshot.files.get(name))}
    retained_names = []
    if "Configuration" in snapshot.unread_kinds and (directory / CONFIGURATION_FILE).exists():
        snapshot.warnings.append(f"{directory / CONFIGURATION_FILE} is left as it was. Check that it is still true.")
        files.pop(CONFIGURATION_FILE, None)
        retained_names = [name for name in old_names if name == CONFIGURATION_FILE]
    # Losing the permission to list a kind must not turn an unsupported scenario into a pass.
    for name in filter(old_names.__contains__, (DEVICES_FILE, UNMODELLED_FILE)):
        for document in read_file(directory / name):
            if document.kind in snapshot.unread_kinds:
                files.setdefault(name, []).append(document.body)
    for name in files:
        if name not in old_names and os.path.lexists(directory / name):
            raise Mistake(f"{directory / name} is not part of the snapshot there, and would be overwritten. Move it.")
    for header in snapshot.files.get(HEADER_FILE, ()):
        plugins = dict.fromkeys([*(old_header.get("admissionPlugins") or ()), *header["admissionPlugins"]])
        files[HEADER_FILE] = [header | {"admissionPlugins": list(plugins), "files": sorted([*files, *retained_names])}]
    try:
        _replace_files(directory, [name for name in old_names if name not in retained_names], files)
    except OSError as error:
        raise Mistake(f"Cannot write the snapshot to {directory}: {error.strerror}.") from None


def _list_owned_files(directory: Path, header: Object) -> list[str]:
    """Return the names of the files that the snapshot with `header` wrote, the header's first."""
    if not header:
        return []
    listed_names = FORMAT_1_FILES if header["format"] == 1 else header.get("files") or ()
    names = [name for name in DATA_FILES if name in listed_names and (directory / name).is_file()]
    # Format 1 does not list its files, and has a work.yaml only if it was taken with --work.
    work_documents = read_file(directory / "work.yaml") if header["format"] == 1 and "work.yaml" in names else []
    if any(document.kind != "RunningWork" for document in work_documents):
        names.remove("work.yaml")
    return [HEADER_FILE, *names]


def _replace_files(directory: Path, old_names: list[str], files: dict[str, list[Object]]) -> None:
    """Stage all `files`, then swap them in by renames, which are undone on failure.

    The header is the first file out and the last in, so a killed process leaves nothing that loads as a snapshot. The
    old files are then in the staging directory, which is hidden from loading.
    """
    directory.mkdir(parents=True, exist_ok=True)
    staging_directory = Path(tempfile.mkdtemp(prefix=".rackproof-", dir=directory))
    renames = [
        *((directory / name, staging_directory / f"old-{name}") for name in old_names),
        *((staging_directory / name, directory / name) for name in files),
    ]
    started_renames = []
    try:
        for name, objects in files.items():
            with (staging_directory / name).open("w", encoding="utf-8") as stream:
                yaml.dump_all(objects, stream, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
                stream.flush()
                os.fsync(stream.fileno())
        for source, destination in renames:
            started_renames.append((source, destination))
            source.rename(destination)
    except BaseException:
        for source, destination in reversed(started_renames):
            if not os.path.lexists(source):
                destination.rename(source)
        shutil.rmtree(staging_directory)
        raise
    shutil.rmtree(staging_directory)


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_string(self, text: str) -> Any:
        """Quote strings such as `y` and `1e3`, which PyYAML leaves unquoted and kubectl parses as other types."""
        needs_quotes = resolve_scalar(text, None, is_plain=True) != text
        return self.represent_scalar("tag:yaml.org,2002:str", text, '"' if needs_quotes else None)


_Dumper.add_representer(str, _Dumper.represent_string)
