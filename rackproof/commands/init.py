"""`rackproof init`."""

import importlib
import json
import shlex
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from rackproof.errors import Mistake

PACKAGE_DIRECTORY = Path(__file__).parent.parent
STARTER_DIRECTORY = PACKAGE_DIRECTORY / "starter"
EXTENSIONS_FILE = ".vscode/extensions.json"
# Stored under other names, so that tools do not treat them as this package's own files.
DESTINATION_NAMES = {
    "environment.py.txt": "environment.py",
    "my_steps.py.txt": "steps/my_steps.py",
    "gitignore.txt": ".gitignore",
    "workflow.yml": ".github/workflows/rackproof.yml",
}


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="No file that is there already is replaced.")],
    suite: Annotated[bool, typer.Option("--suite", help="With every bundled feature, in place of the sample.")] = False,
) -> None:
    """Create a project whose features pass without changes."""
    from rackproof.phrases.editor import EDITOR_FILE, render_editor_file

    files = {
        DESTINATION_NAMES.get(name, name): content
        for name, content in _read_files(STARTER_DIRECTORY / "project").items()
    }
    if suite:
        for directory_name in ("features", "clusters"):
            files |= {
                f"{directory_name}/{name}": content
                for name, content in _read_files(PACKAGE_DIRECTORY / directory_name).items()
            }
    else:
        files |= _read_files(STARTER_DIRECTORY / "sample")
    importlib.import_module("rackproof.steps")
    files[str(EDITOR_FILE)] = render_editor_file().encode()
    if not (folder / EXTENSIONS_FILE).exists(follow_symlinks=False):
        files[EXTENSIONS_FILE] = b'{\n  "recommendations": ["CucumberOpen.cucumber-official"]\n}\n'
    requirement = _build_requirement()
    files["requirements.txt"] = f"{requirement}\n".encode()
    if existing_names := sorted(name for name in files if (folder / name).exists() or (folder / name).is_symlink()):
        raise Mistake(
            f"Nothing was written, since {folder} already has {', '.join(existing_names[:8])}. Name a new directory."
        )
    _write_files_with_rollback({folder / name: content for name, content in files.items()})
    if "git+" not in requirement:
        print("Before CI can run it, put Rackproof's git URL in requirements.txt.", file=sys.stderr)
    tags = ' --tags "not @extra"' if suite else ""
    print(f"Wrote {len(files)} files. To run them:\n  cd {shlex.quote(str(folder))} && behave{tags}")


def _write_files_with_rollback(contents: Mapping[Path, bytes]) -> None:
    """On an error or an interrupt, remove exactly the files and directories that this call created."""
    with ExitStack() as rollback:
        with _defer_interrupts():
            for file, content in contents.items():
                try:
                    _create_file(file, content, rollback)
                except OSError as error:
                    raise Mistake(f"Nothing was written, since {file} cannot be created: {error.strerror}.") from None
        rollback.pop_all()


def _create_file(file: Path, content: bytes, rollback: ExitStack) -> None:
    for directory in reversed(file.parents):
        if directory.is_dir():
            continue
        if directory.exists(follow_symlinks=False):
            raise Mistake(f"Nothing was written, since {directory} is not a directory.")
        directory.mkdir()
        rollback.callback(directory.rmdir)
    file.touch(exist_ok=False)
    rollback.callback(file.unlink)
    file.write_bytes(content)


@contextmanager
def _defer_interrupts() -> Iterator[None]:
    """Block termination signals in the block.

    A signal between creating a path and registering its rollback would leak the path.
    """
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _read_files(directory: Path) -> dict[str, bytes]:
    return {
        str(file.relative_to(directory)): file.read_bytes() for file in sorted(directory.rglob("*")) if file.is_file()
    }


def _build_requirement() -> str:
    """Return a requirement for the source of this installation.

    A bare name would install whichever package has that name in the index.
    """
    from importlib.metadata import distribution

    installed_distribution = distribution("rackproof")
    origin = json.loads(installed_distribution.read_text("direct_url.json") or "{}")
    if vcs_info := origin.get("vcs_info"):
        return f"rackproof @ {vcs_info['vcs']}+{origin['url']}@{vcs_info['commit_id']}"
    return f"rackproof @ {origin['url']}" if origin else f"rackproof=={installed_distribution.version}"


COMMANDS = [init]
