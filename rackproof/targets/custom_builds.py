"""Validate the options that replace a component's binaries or manifests, and identify the files that they name."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from rackproof.errors import Mistake, RackproofError
from rackproof.lab.components import COMPONENTS
from rackproof.lab.definition import RELEASE_PATTERN, ComponentDefinition
from rackproof.lab.manifests import load_custom_manifests
from rackproof.lab.spec import FRONTEND, MANIFESTS, CustomFile
from rackproof.programs.executables import compute_sha256, read_go_version_stamp, validate_executable

SOURCE_OPTIONS = {
    f"{name}_{key}": (name, key) for name, component in COMPONENTS.items() for key in component.source_keys
}
"""Maps each -D option or profile key, such as `kueue_binary`, to its component and source key."""
IMAGE_KEYS = {"binary": "image", "backend": "backend_image", FRONTEND: "frontend_image"}
"""Maps the source key of a local file to the key of the image that can provide it instead."""
IMAGE_REFERENCE_PATTERN = re.compile(
    r"[a-zA-Z0-9\[][\w.:/\[\]-]*?(?=[:@][^/]*$)(:(?P<tag>\w[\w.-]*))?(@(?P<digest>sha256:[0-9a-f]{64}))?", re.ASCII
)
MAKEFILE_VERSION_PATTERN = re.compile(r"^RELEASE_VERSION\s*[?:]?=\s*(v\S+)", re.MULTILINE)

type Sources = dict[str, str]
"""One component's absolute paths and image references, by source key."""


def apply_source_options(
    sources: Mapping[str, Sources], options: Mapping[str, object], base_directory: Path
) -> dict[str, Sources]:
    """Return `sources` with the `SOURCE_OPTIONS` among `options` applied. Paths are relative to `base_directory`."""
    result = {name: dict(component_sources) for name, component_sources in sources.items()}
    alternative_keys = IMAGE_KEYS | {image_key: key for key, image_key in IMAGE_KEYS.items()}
    for option in sorted(options.keys() & SOURCE_OPTIONS):
        (name, key), value = SOURCE_OPTIONS[option], options[option]
        if not isinstance(value, str) or not value.strip():
            raise Mistake(f"{option} needs a value: {'an image reference' if key.endswith('image') else 'a path'}.")
        if (alternative := f"{name}_{alternative_keys.get(key)}") in options:
            raise Mistake(f"Give {option} or {alternative}, and not both.")
        component_sources = result.setdefault(name, {})
        component_sources.pop(alternative_keys.get(key, ""), None)
        is_image = key in IMAGE_KEYS.values()
        component_sources[key] = value if is_image else str(base_directory.absolute() / Path(value).expanduser())
    return result


def validate_sources(component: ComponentDefinition, sources: Sources) -> None:
    """Raise Mistake for a source that cannot work. No image is pulled."""
    for key, value in sources.items():
        with name_option_in_errors(component, key):
            if key in IMAGE_KEYS.values():
                split_image_references(component, value)
            elif key == MANIFESTS and not Path(value).exists():
                raise Mistake(f"{value} does not exist.")
            elif key != MANIFESTS:
                find_local_files(component, key, Path(value))


def split_image_references(component: ComponentDefinition, text: str) -> list[str]:
    """Split `text` at commas, if `component` has several binaries, and validate each reference."""
    references = [part.strip() for part in (text.split(",") if len(component.binaries) > 1 else [text])]
    for reference in references:
        if not IMAGE_REFERENCE_PATTERN.fullmatch(reference):
            raise Mistake(f'"{reference}" is not an image reference with a tag or a sha256 digest.')
    return references


def find_local_files(component: ComponentDefinition, key: str, path: Path) -> dict[str, Path]:
    """Return the validated binaries at `path` by name, or the frontend's `index.html`."""
    if key == FRONTEND:
        if not (path / "index.html").is_file() or (path / "package.json").exists():
            raise Mistake(f"{path} is not a built frontend, which is a directory such as `build`.")
        return {FRONTEND: path / "index.html"}
    if len(component.binaries) == 1:
        files = {component.binaries[0]: path}
    else:
        candidates = path.iterdir() if path.is_dir() else [path]
        files = {file.name: file for file in sorted(candidates) if file.name in component.binaries}
    if not files:
        raise Mistake(f"{path} must be, or be a directory with, one of {', '.join(component.binaries)}.")
    for file in files.values():
        validate_executable(file)
    return files


def identify_local_files(component: ComponentDefinition, sources: Sources) -> dict[str, CustomFile]:
    """Return the path and checksum of each file that `sources` names on disk."""
    custom_files: dict[str, CustomFile] = {}
    for key in sources.keys() - IMAGE_KEYS.values():
        path = Path(sources[key])
        with name_option_in_errors(component, key):
            if key == MANIFESTS:
                sha256 = load_custom_manifests(component, path).sha256
                custom_files[key] = CustomFile(path=str(path), sha256=sha256, origin=str(path))
            else:
                for name, file in find_local_files(component, key, path).items():
                    custom_files[name] = CustomFile(path=str(file), sha256=compute_sha256(file), origin=str(file))
    return custom_files


def detect_version(
    component: ComponentDefinition, sources: Sources, stated_version: str | None, binaries: list[Path]
) -> str | None:
    """Return the release that a custom build is based on, or None if neither it nor the user names one.

    `stated_version` overrides an approximate version, such as a development build's, but not an exact release.
    """
    binary_stamps = [stamp for file in binaries if (stamp := read_go_version_stamp(file))]
    image_tags = [
        match["tag"]
        for reference in sources.get("image", "").split(",")
        if (match := IMAGE_REFERENCE_PATTERN.fullmatch(reference.strip())) and match["tag"]
    ]
    # A private registry's tags may count its own builds, so a tag is only evidence if the binary has no version.
    for release in (stamp[1:] for stamp in binary_stamps if RELEASE_PATTERN.fullmatch(stamp[1:])):
        if stated_version and not f"{release}.".startswith(f"{stated_version.strip().removeprefix('v')}."):
            raise Mistake(f"This run asks for {component.name} {stated_version}, and the given build is {release}.")
        return release
    if stated_version:
        return component.resolve_version(stated_version)
    stamps = [*binary_stamps, *image_tags, *_list_manifest_versions(component, sources)]
    return next(filter(None, map(_parse_base_release, stamps)), None)


def list_local_binaries(component: ComponentDefinition, sources: Sources) -> list[Path]:
    return list(find_local_files(component, "binary", Path(sources["binary"])).values()) if "binary" in sources else []


@contextmanager
def name_option_in_errors(component: ComponentDefinition, key: str) -> Iterator[None]:
    try:
        yield
    except (RackproofError, OSError) as error:
        raise Mistake(f"{component.name}_{key}: {error}") from None


def _list_manifest_versions(component: ComponentDefinition, sources: Sources) -> list[str]:
    """List the tags of the component's image in a manifests file, or the version in a checkout's Makefile."""
    if MANIFESTS not in sources:
        return []
    if (path := Path(sources[MANIFESTS])).is_dir():
        makefiles = filter(Path.is_file, (path / "Makefile", path / "../Makefile"))
        return [tag for file in makefiles for tag in MAKEFILE_VERSION_PATTERN.findall(file.read_text(errors="replace"))]
    text = path.read_text(errors="replace")
    repositories = (template.rpartition("/")[2].partition(":")[0] for template in component.image_templates)
    return [tag for name in repositories for tag in re.findall(rf"image: \S*/{re.escape(name)}:(\S+)", text)]


def _parse_base_release(stamp: str) -> str | None:
    """Return the release in `stamp`, such as 0.21.2 in `v0.21.2-3-gabcdef0`."""
    match = re.match(r"(?:v|scheduler-)?(\d{1,2}\.\d+)\.(\d+)(-0\.\d{14}-)?", stamp)
    if not match or match[1] == "0.0":
        return None
    # A Go pseudo-version has the patch number of the release after its base.
    return f"{match[1]}.{max(0, int(match[2]) - 1) if match[3] else match[2]}"
