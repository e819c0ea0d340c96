"""Select the files that each component of a lab runs: a release's, the user's, or an image's."""

import logging
import os
from functools import cached_property
from pathlib import Path

from rackproof.errors import Mistake, build_unknown_name_error
from rackproof.lab.components import COMPONENTS
from rackproof.lab.definition import ComponentDefinition
from rackproof.lab.manifests import get_manifests_program
from rackproof.lab.spec import FRONTEND, MANIFESTS, CustomFile
from rackproof.programs import images
from rackproof.programs.base import Program
from rackproof.programs.executables import compute_sha256
from rackproof.programs.kueueviz import CUSTOM_VERSION
from rackproof.targets.custom_builds import (
    IMAGE_KEYS,
    detect_version,
    identify_local_files,
    name_option_in_errors,
    split_image_references,
)
from rackproof.targets.profile import Profile

PROGRAM_SOURCES = ("modules", "images")

logger = logging.getLogger(__name__)


class LabBuilds:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._requested_versions = {
            name: component.resolve_version(profile.versions[name]) for name, component in COMPONENTS.items()
        }
        if (source := os.environ.get("RACKPROOF_PROGRAM_SOURCE") or PROGRAM_SOURCES[0]) not in PROGRAM_SOURCES:
            raise build_unknown_name_error("RACKPROOF_PROGRAM_SOURCE", source, PROGRAM_SOURCES)
        self._uses_release_images = source == "images"
        self._release_image_files: dict[str, dict[str, CustomFile]] = {}

    @cached_property
    def versions(self) -> dict[str, str]:
        """The exact release of each component. The first access pulls the images that the user named."""
        versions = self._requested_versions | {name: value for name, value in self._detected_versions.items() if value}
        if self._uses_release_images and "kueueviz" not in self._profile.sources:
            versions["kueueviz"] = versions["kueue"]
        return versions

    def get_custom_files(self, name: str) -> dict[str, CustomFile]:
        return self._release_image_files.get(name, {}) | self._given_files.get(name, {})

    def pull_release_images(self, name: str) -> None:
        """Pull the upstream images of the component `name`, if they are its source. Later runs use the cache."""
        if name not in self._release_image_files:
            self._release_image_files[name] = {
                key: file for program in self.list_image_programs(name) for key, file in _extract_files(program).items()
            }

    def list_image_programs(self, name: str) -> list[images.ImageProgram]:
        """List the upstream images that provide those binaries of the component `name` that the user did not give."""
        component, given_files = COMPONENTS[name], self._given_files.get(name, {})
        if not self._uses_release_images:
            return []
        return [
            images.create_image_program(
                name, _apply_mirror(template.format(self.versions[name])), () if key == FRONTEND else (key,)
            )
            for key, template in zip((*component.binaries, FRONTEND), component.image_templates, strict=False)
            if key not in given_files
        ]

    def list_programs(self, name: str) -> list[Program]:
        """List the programs that provide the files of the component `name` that no custom file or image replaces."""
        component, given_files = COMPONENTS[name], self._given_files.get(name, {})
        if not self.list_image_programs(name) and not (given_files and given_files.keys() >= set(component.binaries)):
            program = component.get_program(self.versions[name])
            manifests_program = get_manifests_program(component, self.versions[name])
            lacks_manifests = program.install_directory.exists() and manifests_program != program
            return [program, manifests_program] if lacks_manifests else [program]
        if component.crd_patterns and MANIFESTS not in given_files:
            return [get_manifests_program(component, self.versions[name])]
        return []

    def describe_component(self, name: str) -> dict[str, str]:
        """Return the release of the component `name`, and the origin and checksum of each custom file."""
        properties = {name: self.versions[name]}
        if self._detected_versions.get(name, "") is None and self._given_files[name].keys() - {MANIFESTS}:
            properties[f"{name} release"] = f"assumed, since the build names none. Set it with -D {name}=RELEASE"
        for key, file in sorted(self.get_custom_files(name).items()):
            properties[f"{name} {'binary' if key == name else key}"] = _describe_file(file)
        return properties

    @cached_property
    def _given_files(self) -> dict[str, dict[str, CustomFile]]:
        """The files that the options and the profile name, by component."""
        given_files = {}
        for name, sources in self._profile.sources.items():
            component = COMPONENTS[name]
            given_files[name] = identify_local_files(component, sources)
            for key in sources.keys() & IMAGE_KEYS.values():
                with name_option_in_errors(component, key):
                    given_files[name] |= _pull_given_images(component, key, sources[key])
            for file in given_files[name].values():
                logger.info("Using for %s: %s", name, _describe_file(file))
        return given_files

    @cached_property
    def _detected_versions(self) -> dict[str, str | None]:
        versions: dict[str, str | None] = {}
        for name, files in self._given_files.items():
            component = COMPONENTS[name]
            binaries = [Path(files[binary]["path"]) for binary in component.binaries if binary in files]
            versions[name] = (
                detect_version(component, self._profile.sources[name], self._profile.get_stated_version(name), binaries)
                if component.releases
                else CUSTOM_VERSION
            )
        return versions


def _pull_given_images(component: ComponentDefinition, key: str, text: str) -> dict[str, CustomFile]:
    """Pull the images in `text`. A tag is resolved in every run, since it may have been pushed again."""
    images.install_crane()
    binaries = () if key == IMAGE_KEYS[FRONTEND] else component.binaries
    files: dict[str, CustomFile] = {}
    for reference in split_image_references(component, text):
        image_files = _extract_files(
            images.create_image_program(component.name, images.pin_reference(reference), binaries)
        )
        if duplicates := sorted(files.keys() & image_files):
            raise Mistake(f"Two of the images have {duplicates[0]}.")
        files |= image_files
    return files


def _extract_files(program: images.ImageProgram) -> dict[str, CustomFile]:
    images.install_image_program(program)
    directory, origin = program.install_directory, program.read_pinned_reference()
    files = {file.name: file for file in directory.glob("bin/*")}
    if not program.binaries:
        files[FRONTEND] = directory / images.FRONTEND_DIRECTORY_NAME / "index.html"
    return {key: CustomFile(path=str(file), sha256=compute_sha256(file), origin=origin) for key, file in files.items()}


def _apply_mirror(reference: str) -> str:
    """Replace the registry host of `reference` with RACKPROOF_IMAGE_MIRROR, if that is set."""
    mirror = os.environ.get("RACKPROOF_IMAGE_MIRROR", "").rstrip("/")
    return f"{mirror}/{reference.partition('/')[2]}" if mirror else reference


def _describe_file(file: CustomFile) -> str:
    return f"{file['origin']} (SHA-256 {file['sha256']})"
