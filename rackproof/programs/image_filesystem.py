"""Apply the layers of an OCI image to an in-memory tree, and copy files out of it.

No path or link of a layer is ever used on the host's filesystem, so none can refer to a file outside the image.
"""

import shutil
import tarfile
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import IO, Self

from rackproof.errors import InfrastructureError

MAX_IMAGE_BYTES = 2 * 2**30
"""The limit on each of the downloaded, the decompressed and the extracted size."""
MAX_ENTRY_COUNT = 500_000
MAX_SYMLINK_COUNT = 40
MAX_COPY_DEPTH = 32
WHITEOUT_PREFIX, OPAQUE_WHITEOUT = ".wh.", ".wh..wh..opq"
DECOMPRESSORS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "compression.zstd"}
"""Compression modules by magic number. They are imported on use, since Python may be built without zstd."""


@dataclass
class Inode:
    layer_index: int
    """The last layer that has this entry or one below it."""
    children: dict[str, Inode] | None = None
    symlink_target: str | None = None
    content: tuple[tarfile.TarFile, tarfile.TarInfo] | None = None
    """Set for a regular file."""


@dataclass
class ImageFilesystem:
    scratch_directory: Path
    _root: Inode = field(default_factory=lambda: Inode(0, children={}))
    _exit_stack: ExitStack = field(default_factory=ExitStack)
    _layer_index: int = 0
    _entry_count: int = 0
    _decompressed_bytes: int = 0
    _extracted_bytes: int = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._exit_stack.close()

    def apply_layer(self, blob: Path) -> None:
        self._layer_index += 1
        archive = self._exit_stack.enter_context(tarfile.TarFile(fileobj=self._decompress_layer(blob)))
        for member in archive:
            self._count_entry()
            self._apply_entry(archive, member)

    def find(self, path: str) -> Inode | None:
        """Return the entry at `path`, following symlinks as a process in the container would."""
        return self._resolve(path.split("/"))

    def copy_file(self, inode: Inode, destination: Path) -> None:
        assert inode.content
        archive, member = inode.content
        self._extracted_bytes += member.size  # A sparse or linked file is larger than its data in the layer.
        check_size("extracted files", self._extracted_bytes)
        source = archive.extractfile(member)
        assert source
        with source, destination.open("xb") as output:
            shutil.copyfileobj(source, output)

    def copy_directory(self, path: str, destination: Path, depth: int = 0) -> None:
        """Copy the directory `path`. Symlinks are replaced by their targets, and special files are omitted."""
        if depth > MAX_COPY_DEPTH:
            raise InfrastructureError(f"The image has a symlink loop, or more than {MAX_COPY_DEPTH} levels, at {path}.")
        destination.mkdir()
        directory = self.find(path)
        for name in (directory and directory.children) or ():
            self._count_entry()
            inode = self.find(f"{path}/{name}")
            if inode and inode.content:
                self.copy_file(inode, destination / name)
            elif inode and inode.children is not None:
                self.copy_directory(f"{path}/{name}", destination / name, depth + 1)

    def _decompress_layer(self, blob: Path) -> IO[bytes]:
        output = self._exit_stack.enter_context(tempfile.TemporaryFile(dir=self.scratch_directory))  # noqa: SIM115
        with blob.open("rb") as stream:
            header = stream.peek(8)
            module = next((module for magic, module in DECOMPRESSORS.items() if header.startswith(magic)), None)
            with import_module(module).open(stream) if module else stream as source:
                while chunk := source.read(2**20):
                    self._decompressed_bytes += len(chunk)
                    check_size("decompressed layers", self._decompressed_bytes)
                    output.write(chunk)
        output.write(bytes(2 * tarfile.BLOCKSIZE))  # Some builders omit the end-of-archive marker.
        output.seek(0)
        return output

    def _count_entry(self) -> None:
        self._entry_count += 1
        if self._entry_count > MAX_ENTRY_COUNT:
            raise InfrastructureError(f"The image has more than {MAX_ENTRY_COUNT} files.")

    def _apply_entry(self, archive: tarfile.TarFile, member: tarfile.TarInfo) -> None:
        if not (names := _split_entry_path(member.name)):
            return
        *parent_names, name = names
        parent = self._resolve(parent_names, create=True)
        if parent is None or parent.children is None:
            raise InfrastructureError(f"The image has {member.name!r}, whose parent is not a directory.")
        if name == OPAQUE_WHITEOUT:
            self._remove_lower_entries(parent.children, list(parent.children))
        elif name.startswith(WHITEOUT_PREFIX):
            self._remove_lower_entries(parent.children, [name.removeprefix(WHITEOUT_PREFIX)])
        else:
            parent.children[name] = self._build_inode(archive, member, parent.children.get(name))

    def _build_inode(self, archive: tarfile.TarFile, member: tarfile.TarInfo, replaced: Inode | None) -> Inode:
        if member.isdir():
            return Inode(self._layer_index, children=(replaced and replaced.children) or {})
        if member.issym():
            return Inode(self._layer_index, symlink_target=member.linkname)
        if not member.islnk():
            return Inode(self._layer_index, content=(archive, member) if member.isreg() else None)
        # A hard link keeps the content that its target has now, even if a later entry replaces the target.
        *parent_names, name = _split_entry_path(member.linkname) or [""]
        parent = self._resolve(parent_names)
        target = ((parent and parent.children) or {}).get(name)
        if target is None or target.children is not None:
            raise InfrastructureError(f"The image's {member.name!r} is a hard link to no file: {member.linkname!r}.")
        return Inode(self._layer_index, symlink_target=target.symlink_target, content=target.content)

    def _remove_lower_entries(self, children: dict[str, Inode], names: list[str]) -> None:
        """Apply a whiteout, which hides the entries of earlier layers only, wherever it is in its own layer."""
        for name in children.keys() & names:
            if children[name].layer_index < self._layer_index:
                del children[name]
            elif grandchildren := children[name].children:
                self._remove_lower_entries(grandchildren, list(grandchildren))

    def _resolve(self, names: list[str], create: bool = False) -> Inode | None:
        """Resolve the path components `names` from the root. If `create` is true, add the missing directories."""
        ancestors, pending_names, symlink_count = [self._root], names[::-1], 0
        while pending_names:
            name, children = pending_names.pop(), ancestors[-1].children
            if children is None:
                return None
            if name in ("", ".", ".."):
                if name == ".." and len(ancestors) > 1:
                    ancestors.pop()
                continue
            if create and name not in children:
                self._count_entry()
                children[name] = Inode(self._layer_index, children={})
            if (inode := children.get(name)) is None:
                return None
            if inode.symlink_target is None:
                ancestors.append(inode)
                continue
            if (symlink_count := symlink_count + 1) > MAX_SYMLINK_COUNT:
                raise InfrastructureError(f"The image has a symlink loop at {'/'.join(names)!r}.")
            if inode.symlink_target.startswith("/"):
                ancestors = [self._root]
            pending_names += reversed(inode.symlink_target.split("/"))
        if create:
            for inode in ancestors:
                inode.layer_index = self._layer_index
        return ancestors[-1]


def check_size(subject: str, byte_count: int) -> None:
    if byte_count > MAX_IMAGE_BYTES:
        raise InfrastructureError(f"The image's {subject} exceed the limit of {MAX_IMAGE_BYTES / 2**30:g} GiB.")


def _split_entry_path(path: str) -> list[str]:
    """Split the path of a layer's entry. An absolute path is relative to the image's root, as in container runtimes."""
    names = [name for name in path.split("/") if name not in ("", ".")]
    if ".." in names:
        raise InfrastructureError(f'The image has a path with "..": {path!r}.')
    return names
