"""Programs that are extracted from OCI images. crane pulls them, with the credentials of Docker or Podman."""

import hashlib
import json
import platform
import posixpath
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rackproof.errors import InfrastructureError, Mistake
from rackproof.programs.base import Program, run_tool
from rackproof.programs.conda import CondaProgram
from rackproof.programs.executables import validate_executable
from rackproof.programs.image_filesystem import ImageFilesystem, Inode, check_size
from rackproof.programs.install import install_programs

CRANE = CondaProgram(name="crane", version="0.21.6", package="crane", binaries=("crane",), install_seconds=5)
OCI_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
LAUNCHERS = {"go-runner", "kube-log-runner", "tini", "tini-static", "dumb-init", "catatonit", "env", "sh", "bash"}
"""Entrypoints that only start the component's binary."""
DEFAULT_SEARCH_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
FRONTEND_DIRECTORY_NAME = "build"
"""The directory with KueueViz's frontend, in the image's working directory and in the install directory."""


@dataclass(frozen=True, kw_only=True)
class ImageProgram(Program):
    reference: str
    binaries: tuple[str, ...]
    """One name for the image's entrypoint, or several of which the image has some. If empty, extract the frontend."""
    required_disk_gigabytes: float = 2

    def __str__(self) -> str:
        return self.reference

    def read_pinned_reference(self) -> str:
        return (self.install_directory / "reference").read_text()

    def build(self, output_directory: Path, scratch_directory: Path) -> None:
        reference = pin_reference(self.reference)
        manifest = json.loads(_run_crane("manifest", reference))
        if "layers" not in manifest:
            raise InfrastructureError("It is not an OCI or Docker schema 2 image.")
        sizes = [descriptor["size"] for descriptor in (manifest["config"], *manifest["layers"])]
        if min(sizes) < 0:
            raise InfrastructureError("Its manifest has a negative size.")
        check_size("layers", sum(sizes))
        with tempfile.TemporaryDirectory(dir=scratch_directory) as directory, ImageFilesystem(Path(directory)) as image:
            # crane verifies the size and the digest of each blob.
            _run_crane("pull", "--format=oci", reference, directory)
            config_blob, *layer_blobs = (
                Path(directory, "blobs", *descriptor["digest"].split(":"))
                for descriptor in (manifest["config"], *manifest["layers"])
            )
            for blob in layer_blobs:
                image.apply_layer(blob)
            self._extract_files(image, json.loads(config_blob.read_bytes()).get("config") or {}, output_directory)
        (output_directory / "reference").write_text(reference)

    def _extract_files(self, image: ImageFilesystem, config: dict[str, Any], output_directory: Path) -> None:
        if not self.binaries:
            path = posixpath.join(config.get("WorkingDir") or "/", FRONTEND_DIRECTORY_NAME)
            if not ((index := image.find(f"{path}/index.html")) and index.content):
                raise InfrastructureError(f"The image has no {path}/index.html.")
            image.copy_directory(path, output_directory / FRONTEND_DIRECTORY_NAME)
            return
        commands = {name: name for name in self.binaries}
        if entrypoint := _find_entrypoint(config):
            name = self.binaries[0] if len(self.binaries) == 1 else posixpath.basename(entrypoint)
            if name in commands:
                commands[name] = entrypoint
        inodes = {name: inode for name, command in commands.items() if (inode := _find_command(image, config, command))}
        if not inodes:
            raise InfrastructureError(f"The image has no binary {' or '.join(commands.values())}.")
        (output_directory / "bin").mkdir()
        for name, inode in inodes.items():
            image.copy_file(inode, file := output_directory / "bin" / name)
            file.chmod(0o755)
            try:
                validate_executable(file)
            except Mistake as error:
                raise InfrastructureError(str(error).replace(str(file), f"The image's {commands[name]}")) from None


def create_image_program(component: str, reference: str, binaries: tuple[str, ...]) -> ImageProgram:
    key = hashlib.sha256(json.dumps([reference, binaries, platform.machine()]).encode()).hexdigest()[:16]
    return ImageProgram(name=f"{component}-image", version=key, reference=reference, binaries=binaries)


def install_image_program(program: ImageProgram) -> None:
    if not program.install_directory.exists():
        install_crane()
        _install_program(program)


def install_crane() -> None:
    _install_program(CRANE)


def pin_reference(reference: str) -> str:
    """Return `reference` with a digest. That of a tag is the digest of the image for this host's platform."""
    return reference if "@" in reference else f"{reference}@{_run_crane('digest', reference).strip()}"


def _install_program(program: Program) -> None:
    if failure := install_programs([program]).get(program.name):
        raise InfrastructureError(failure)


def _run_crane(command: str, *arguments: str) -> str:
    oci_platform = f"linux/{OCI_ARCHITECTURES.get(platform.machine(), platform.machine())}"
    try:
        return run_tool(
            [CRANE.install_directory / "bin/crane", command, f"--platform={oci_platform}", *arguments], Path.cwd(), {}
        )
    except InfrastructureError as error:
        message = " ".join(str(error).rpartition("\nError: ")[2].split())
        raise InfrastructureError(f"crane could not pull the image: {message}") from None


def _find_entrypoint(config: dict[str, Any]) -> str | None:
    """Return the first word of the image's command that is not a launcher or a launcher's option."""
    words = " ".join([*(config.get("Entrypoint") or ()), *(config.get("Cmd") or ())]).split()
    commands = (word for word in words if not word.startswith("-") and "=" not in word and word != "exec")
    return next((word for word in commands if posixpath.basename(word) not in LAUNCHERS), None)


def _find_command(image: ImageFilesystem, config: dict[str, Any], command: str) -> Inode | None:
    """Find the regular file that `command` names, as a shell in the container would."""
    environment = dict(variable.partition("=")[::2] for variable in config.get("Env") or ())
    directories = [""] if "/" in command else environment.get("PATH", DEFAULT_SEARCH_PATH).split(":")
    paths = (posixpath.join(config.get("WorkingDir") or "/", directory, command) for directory in directories)
    return next((inode for path in paths if (inode := image.find(path)) and inode.content), None)
