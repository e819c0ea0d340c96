"""Test that image layers are read as a container runtime reads them, and never reach the host's files."""

import gzip
from compression import zstd
from tarfile import DIRTYPE, FIFOTYPE, LNKTYPE, SYMTYPE

import pytest
from image_registry import build_layer

from rackproof.errors import InfrastructureError
from rackproof.programs import image_filesystem
from rackproof.programs.image_filesystem import ImageFilesystem


def extract_tree(directory, *layers, compress=bytes):
    """Apply `layers`, which are lists of entries, copy the root, and return each file's content by path."""
    with ImageFilesystem(directory) as image:
        for entries in layers:
            (directory / "blob").write_bytes(compress(build_layer(*entries)))
            image.apply_layer(directory / "blob")
        image.copy_directory("/", root := directory / "root")
    assert not any(path.is_symlink() for path in root.rglob("*"))
    return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        pytest.param([[("a", b"old")], [("./a", b"new")]], {"a": b"new"}, id="later layer wins"),
        pytest.param([[("a", b"old")], [("/a", b"new")]], {"a": b"new"}, id="absolute path"),
        pytest.param([[("d/a", b"old")], [("d", DIRTYPE)]], {"d/a": b"old"}, id="directories merge"),
        pytest.param([[("d/a", b"old")], [("d", b"new")]], {"d": b"new"}, id="file replaces directory"),
        pytest.param([[("a", b"old")], [("a", FIFOTYPE)]], {}, id="special file replaces file"),
        pytest.param([[("a", b"old"), ("d/b", b"old")], [(".wh.a", b""), (".wh.d", b"")]], {}, id="whiteouts"),
        pytest.param([[("a", b"old")], [("a", b"new"), (".wh.a", b"")]], {"a": b"new"}, id="whiteout in own layer"),
        pytest.param(
            [[("d/a", b"old"), ("d/e/b", b"old"), ("c", b"old")], [("d/e/f", b"new"), ("d/.wh..wh..opq", b"")]],
            {"c": b"old", "d/e/f": b"new"},
            id="opaque whiteout after new entries",
        ),
        pytest.param(
            [[("d/a", b"old"), ("s", SYMTYPE, "d")], [("s", DIRTYPE), ("s/.wh..wh..opq", b"")]],
            {"d/a": b"old"},
            id="opaque directory replaces symlink",
        ),
        pytest.param([[("d/a", b"old")], [("d/.wh...", b""), ("d/.wh.", b"")]], {"d/a": b"old"}, id="dot whiteouts"),
        pytest.param(
            [[("usr/bin/a", b"old"), ("bin", SYMTYPE, "usr/bin")], [("bin/a", b"new")]],
            {"bin/a": b"new", "usr/bin/a": b"new"},
            id="write through directory symlink",
        ),
        pytest.param(
            [[("a", b"old"), ("d/s", SYMTYPE, "../../../a")], [("a", b"new")]],
            {"a": b"new", "d/s": b"new"},
            id="symlink above root",
        ),
        pytest.param(
            [[("a", b"old"), ("s", SYMTYPE, "a")], [("s", b"new")]], {"a": b"old", "s": b"new"}, id="replaced symlink"
        ),
        pytest.param(
            [[("a", b"old"), ("d/h", LNKTYPE, "a")], [("a", b"new")]],
            {"a": b"new", "d/h": b"old"},
            id="hard link keeps content",
        ),
        pytest.param([[("a", b"old")], [("h", LNKTYPE, "/a"), (".wh.a", b"")]], {"h": b"old"}, id="hard link to lower"),
    ],
)
def test_layers_are_applied_in_order(tmp_path, layers, expected):
    assert extract_tree(tmp_path, *layers) == expected


@pytest.mark.parametrize("compress", [gzip.compress, zstd.compress])
def test_compressed_layer_is_read(tmp_path, compress):
    assert extract_tree(tmp_path, [("a", b"new")], compress=compress) == {"a": b"new"}


def test_host_paths_in_layer_refer_to_image(tmp_path):
    (host_directory := tmp_path / "host").mkdir()
    (host_directory / "private").write_bytes(b"host")
    entries = [
        ("read", SYMTYPE, f"{host_directory}/private"),
        ("link", SYMTYPE, str(host_directory)),
        ("link/.wh.private", b""),
        ("link/relative", b"image"),
        (f"{host_directory}/absolute", b"image"),
    ]
    files = extract_tree(tmp_path, entries)
    assert (set(files.values()), "read" in files) == ({b"image"}, False)
    assert {path.name: path.read_bytes() for path in host_directory.iterdir()} == {"private": b"host"}


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([("../a", b"new")], 'path with ".."'),
        ([("d/../../a", b"new")], 'path with ".."'),
        ([("h", LNKTYPE, "../blob")], 'path with ".."'),
        ([("h", LNKTYPE, __file__)], "hard link to no file"),
        ([("a", b"old"), ("a/b", b"new")], "parent is not a directory"),
        ([("a", SYMTYPE, "b"), ("b", SYMTYPE, "a")], "symlink loop"),
        ([("d/a", SYMTYPE, ".")], "symlink loop"),
    ],
)
def test_invalid_entry_is_rejected(tmp_path, entries, message):
    with pytest.raises(InfrastructureError, match=message):
        extract_tree(tmp_path, entries)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([("a", bytes(200_000))], "decompressed layers exceed"),
        ([("a", bytes(60_000)), ("h", LNKTYPE, "a")], "extracted files exceed"),
        ([(f"file-{index}", b"") for index in range(21)], "more than 20 files"),
    ],
)
def test_size_is_bounded(tmp_path, monkeypatch, entries, message):
    monkeypatch.setattr(image_filesystem, "MAX_IMAGE_BYTES", 100_000)
    monkeypatch.setattr(image_filesystem, "MAX_ENTRY_COUNT", 20)
    with pytest.raises(InfrastructureError, match=message):
        extract_tree(tmp_path, entries, compress=gzip.compress)
