"""Build small modules from a file-based module proxy with the real Go toolchain."""

import os
import subprocess
import zipfile

import pytest
from harness import write_file

from rackproof.programs import go_toolchain, golang
from rackproof.programs.go_cache import get_go_cache_directories
from rackproof.programs.go_files import GoFiles
from rackproof.programs.golang import GoProgram
from rackproof.programs.install import install_programs
from rackproof.programs.staging import create_scratch_directory

LIBRARY = "k8s.io/apimachinery"
LIBRARY_SOURCE = 'package library\nimport _ "embed"\n//go:embed go.mod\nvar Embedded string\n'
MAIN_SOURCE = f'package main\nimport library "{LIBRARY}"\nfunc main() {{ println(library.Version) }}\n'


def publish_module(proxy_directory, module, version, source, library_version=None):
    go_mod = f"module {module}\ngo 1.21\n" + (f"require {LIBRARY} {library_version}\n" if library_version else "")
    directory = write_file(proxy_directory / module / f"@v/{version}.mod", go_mod).parent
    write_file(directory / f"{version}.info", f'{{"Version": "{version}"}}')
    with zipfile.ZipFile(directory / f"{version}.zip", "w") as archive:
        archive.writestr(f"{module}@{version}/go.mod", go_mod)
        archive.writestr(f"{module}@{version}/source.go", source)


@pytest.fixture(scope="module")
def proxy_directory(tmp_path_factory):
    """The proxy's directory. The tests share one temporary cache, so that the Go runtime compiles once."""
    directory = tmp_path_factory.mktemp("go")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("RACKPROOF_CACHE", str(directory / "cache"))
        for name in ("RACKPROOF_GO_CACHE", "RACKPROOF_GO_CACHE_GB"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setattr(go_toolchain.Toolchain, "compile_standard_library", lambda _: None)
        shared_modules = {"36": "example.test/scheduler@v1.0.0", "37": "example.test/operator@v1.0.0"}
        monkeypatch.setattr(golang, "SHARED_LIBRARY_MODULES", shared_modules)
        assert install_programs([go_toolchain.LAUNCHER]) == {}
        with create_scratch_directory() as scratch, go_toolchain.open_toolchain(go_toolchain.LAUNCHER, scratch) as go:
            assert go_toolchain.GO_VERSION in go("version")
        monkeypatch.setenv("GOPROXY", (directory / "proxy").as_uri())
        monkeypatch.setenv("GONOSUMDB", "example.test,k8s.io")
        for version in ("v0.35.0", "v0.36.1", "v0.36.2", "v0.36.3", "v0.37.0", "v0.37.1"):
            publish_module(directory / "proxy", LIBRARY, version, f'{LIBRARY_SOURCE}var Version = "{version}"\n')
        publish_module(directory / "proxy", "example.test/scheduler", "v1.0.0", MAIN_SOURCE, "v0.36.2")
        publish_module(directory / "proxy", "example.test/operator", "v1.0.0", MAIN_SOURCE, "v0.37.1")
        yield directory / "proxy"


def create_program(proxy_directory, name, library_version, **fields):
    publish_module(proxy_directory, f"example.test/{name}", "v1.0.0", MAIN_SOURCE, library_version)
    return GoProgram(name=name, version="1.0.0", module=f"example.test/{name}", binaries={"main": "."}, **fields)


def install_and_run(program):
    assert install_programs([program]) == {}
    return subprocess.check_output(
        [program.install_directory / "bin/main"], stderr=subprocess.STDOUT, text=True
    ).strip()


def list_compiled_directories(program):
    with create_scratch_directory() as scratch_directory:
        program.download(scratch_directory)
        return {directory.rpartition("/")[2] for directory, *_ in program.estimate_tasks(scratch_directory)}


@pytest.mark.parametrize(
    ("name", "shares_libraries", "own_version", "expected_version"),
    [
        ("unshared", False, "v0.36.1", "v0.36.1"),
        ("older-patch", True, "v0.36.1", "v0.36.2"),
        ("newer-patch", True, "v0.36.3", "v0.36.3"),
        ("older-minor", True, "v0.35.0", "v0.35.0"),
        ("other-shared-minor", True, "v0.37.0", "v0.37.1"),
    ],
)
def test_library_is_raised_only_within_minor(proxy_directory, name, shares_libraries, own_version, expected_version):
    program = create_program(proxy_directory, name, own_version, shares_libraries=shares_libraries)
    assert install_and_run(program) == expected_version


def test_library_is_downgraded_on_request(proxy_directory):
    program = create_program(proxy_directory, "lowered", "v0.36.3", shares_libraries=True, downgrades_libraries=True)
    assert install_and_run(program) == "v0.36.2"


def test_estimate_omits_packages_that_an_earlier_install_compiled(proxy_directory):
    assert install_programs([create_program(proxy_directory, "first", "v0.36.2")]) == {}
    assert list_compiled_directories(create_program(proxy_directory, "second", "v0.36.2")) == {"second@v1.0.0"}
    inlined_program = create_program(proxy_directory, "inlined", "v0.36.2", uses_inlining=True)
    assert list_compiled_directories(inlined_program) == {"inlined@v1.0.0", "apimachinery@v0.36.2"}


def test_install_trims_build_cache(proxy_directory, monkeypatch):
    old_entry = write_file(get_go_cache_directories()[0] / "00" / f"{0:064}-d", "")
    with old_entry.open("r+b") as stream:
        os.posix_fallocate(stream.fileno(), 0, 1_000_000_000)
    os.utime(old_entry, (0, 0))
    monkeypatch.setenv("RACKPROOF_GO_CACHE_GB", "1")
    assert install_programs([create_program(proxy_directory, "trimming", "v0.36.2")]) == {}
    assert not old_entry.exists()


@pytest.mark.parametrize("program_type", [GoProgram, GoFiles])
def test_missing_release_reports_registry_answer_on_one_line(proxy_directory, program_type):
    program = program_type(name="scheduler", version="1.9.9", module="example.test/scheduler", binaries={"main": "."})
    [message] = install_programs([program])["scheduler"].splitlines()
    assert message.startswith("Could not install scheduler 1.9.9. The module registry answered: ")
    assert "v1.9.9.info: no such file" in message
