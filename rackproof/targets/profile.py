"""Profiles, which select a cluster and map a scenario's terms to that cluster's labels and resources."""

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from rackproof.errors import Mistake, build_unknown_name_error
from rackproof.lab.components import COMPONENTS
from rackproof.requirements import deep_merge
from rackproof.targets.custom_builds import (
    SOURCE_OPTIONS,
    Sources,
    apply_source_options,
    detect_version,
    list_local_binaries,
    validate_sources,
)

BUNDLED_PROFILES_DIRECTORY = Path(__file__).parent.parent / "clusters"
DEFAULT_PROFILE = "local"
MATRIX_FILE_STEM = "matrix"
"""The only file in `clusters/` that is not a profile."""
SUFFIXES = (".yaml", ".yml")
PARTS_DIRECTORY = BUNDLED_PROFILES_DIRECTORY / "parts"
BASE_PROFILES = {"existing": ["existing"], "openshift": ["existing", "openshift"], "kind": ["kind"]}
"""For each target, the bundled profiles whose values a user profile inherits."""
GPU_ALLOCATION, GPU_ALLOCATIONS = "gpu_allocation", ("device-plugin", "dra")
"""A profile key that is also a -D option and a matrix axis, and its values."""
SCHEDULER = "scheduler"
"""Another profile key that is also a -D option and a matrix axis."""
ALLOW_KEYS = ("cordon", "taint", "relabel", "remove", "overlap", "evict")

LabelKey = Annotated[str, StringConstraints(pattern=r"^([a-z0-9.-]+/)?[A-Za-z0-9][A-Za-z0-9_.-]*$")]
LabelValue = Annotated[str, StringConstraints(min_length=0, max_length=63, pattern=r"^[A-Za-z0-9_.-]*$")]
Labels = Annotated[dict[LabelKey, LabelValue], Field(min_length=1)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, str_min_length=1)


class LabelAlias(Settings):
    """The cluster's key and values for a label that scenarios use."""

    label: LabelKey
    values: dict[LabelValue, LabelValue] = {}


class AttributeAlias(Settings):
    """The cluster's name and values for a device attribute that scenarios use."""

    attribute: str
    values: dict[str, str] = {}


class Toleration(Settings):
    key: LabelKey
    value: LabelValue | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None


class Profile(Settings):
    name: str
    target: str
    versions: dict[str, str]
    levels: dict[str, str]
    gpu: str
    gpu_allocation: Literal["device-plugin", "dra"] = "device-plugin"
    scheduler: str = "kueue"
    is_scheduler_stated: bool = False
    """The user specified `scheduler`. Otherwise it is detected on an existing cluster."""
    device_classes: dict[LabelKey, LabelKey] = {}
    device_attributes: dict[str, AttributeAlias] = {}
    image: str
    patience: float = Field(gt=0)
    kueueviz_url: str | None = None
    """URL of a KueueViz instance that already serves this cluster."""
    enforce_rbac: bool = False
    """Enables RBAC authorization in the lab, for testing roles."""
    stated_versions: frozenset[str] = frozenset()
    """The components whose version the user specified, as opposed to the lab's defaults."""
    sources: dict[str, Sources] = {}
    """For each component, the files and images that replace its release's, from keys such as `kueue_binary`."""

    # For clusters other than the lab. clusters/existing.yaml explains them.
    context: str | None = None
    cloud: str | None = None
    nodes: Labels = Field({"kubernetes.io/os": "linux"}, max_length=6)
    labels: dict[LabelKey, LabelAlias] = {}
    tolerations: list[Toleration] = []
    allow: dict[str, Labels] = {}
    namespace_labels: dict[LabelKey, LabelValue] = {}
    user: Literal["assigned"] | Annotated[int, Field(gt=0)] = 65534
    ray_image: str | None = None
    kueue_namespace: str = "kueue-system"
    lease_namespace: str = "default"
    calls_per_second: float = Field(50, gt=0)
    scenarios_at_once: int = Field(4, gt=0)
    kind_config: str | None = None
    folder: Path = BUNDLED_PROFILES_DIRECTORY
    """The directory that contains the profile file."""

    def get_device_class(self, resource: str) -> str:
        """Return the name of the DeviceClass and driver of `resource`: by default gpu.nvidia.com for nvidia.com/gpu."""
        domain, _, name = resource.partition("/")
        return self.device_classes.get(resource) or f"{re.sub(r'[^a-z0-9]+', '-', name.lower())}.{domain}"

    def get_stated_version(self, component: str) -> str | None:
        return self.versions[component] if component in self.stated_versions else None


DERIVED_FIELDS = {"name", "is_scheduler_stated", "stated_versions", "sources", "folder"}


def load_default_versions() -> dict[str, str]:
    """Return the default version of each component that a profile, an option or a tag may name."""
    return dict(read_settings(BUNDLED_PROFILES_DIRECTORY / f"{DEFAULT_PROFILE}.yaml")["versions"])


def list_axis_names() -> list[str]:
    return [*load_default_versions(), GPU_ALLOCATION, SCHEDULER]


def load_profile(
    name: str,
    project_directory: Path,
    versions: Mapping[str, str],
    context: str | None = None,
    source_options: Mapping[str, str] | None = None,
) -> Profile:
    """Load the profile `name`: a path, or a profile in the project's or the bundled `clusters/` directory.

    `versions` and `source_options`, such as `kueue_binary`, override the profile's values.
    """
    file = _find_profile_file(name, project_directory)
    defaults = read_settings(BUNDLED_PROFILES_DIRECTORY / f"{DEFAULT_PROFILE}.yaml")
    try:
        values = read_settings(file)
        _reject_unknown_names("key", values, [*sorted(Profile.model_fields.keys() - DERIVED_FIELDS), *SOURCE_OPTIONS])
        sources = apply_source_options({}, values, file.parent)
        values = {key: value for key, value in values.items() if key not in SOURCE_OPTIONS}
        profile = Profile(
            name=file.stem,
            folder=file.parent,
            **deep_merge(deep_merge(defaults, _load_inherited_values(values)), values),
        )
        _reject_unknown_names("component", profile.versions, defaults["versions"])
        _reject_unknown_names("key under allow", profile.allow, ALLOW_KEYS)
    except ValidationError as error:
        first_error = error.errors()[0]
        raise Mistake(f"{file}: {'.'.join(map(str, first_error['loc']))}: {first_error['msg']}.") from None
    except (Mistake, OSError, yaml.YAMLError) as error:
        raise Mistake(f"{file}: {error}") from None
    source_options = source_options or {}
    is_bundled = file.parent.resolve() == BUNDLED_PROFILES_DIRECTORY.resolve()
    # A build on the command line overrides the profile's release, as a version there does.
    stated_in_profile = (
        name
        for name in (() if is_bundled else values.get("versions", ()))
        if not source_options.keys() & {f"{name}_binary", f"{name}_image"}
    )
    changes = {
        "versions": {**profile.versions, **versions},
        "is_scheduler_stated": SCHEDULER in source_options or (SCHEDULER in values and not is_bundled),
        "stated_versions": frozenset([*versions, *stated_in_profile]),
        "sources": apply_source_options(sources, source_options, Path.cwd()),
        "context": profile.context if context is None else context,
    }
    return _apply_build_versions(profile.model_copy(update=changes))


def _reject_unknown_names(category: str, names: Iterable[str], choices: Collection[str]) -> None:
    if unknown_names := [name for name in names if name not in choices]:
        raise build_unknown_name_error(category, unknown_names[0], choices)


def _apply_build_versions(profile: Profile) -> Profile:
    """Validate the sources of `profile`, and return it with the releases that its custom builds are based on."""
    versions = dict(profile.versions)
    for name, sources in profile.sources.items():
        if profile.target != "lab":
            raise Mistake(
                f'{name}_{next(iter(sources))} applies only to the lab, and the profile "{profile.name}" has the '
                f"target {profile.target}."
            )
        validate_sources(component := COMPONENTS[name], sources)
        if component.releases and name not in profile.stated_versions:
            binaries = list_local_binaries(component, sources)
            versions[name] = detect_version(component, sources, None, binaries) or versions[name]
    return profile.model_copy(update={"versions": versions})


def _load_inherited_values(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values inherited from the bundled profiles of the same target and from the named cloud."""
    inherited: dict[str, Any] = {}
    for name in BASE_PROFILES.get(str(values.get("target")), ()):
        inherited = deep_merge(inherited, read_settings(BUNDLED_PROFILES_DIRECTORY / f"{name}.yaml"))
    if isinstance(cloud := values.get("cloud"), str):
        clouds = read_settings(PARTS_DIRECTORY / "clouds.yaml")
        if cloud not in clouds:
            raise build_unknown_name_error("cloud", cloud, clouds)
        inherited = deep_merge(inherited, {"levels": clouds[cloud]})
    return inherited


def _find_profile_file(name: str, project_directory: Path) -> Path:
    if name.endswith(SUFFIXES) or "/" in name:
        return Path(name).expanduser()
    directories = (BUNDLED_PROFILES_DIRECTORY, project_directory / "clusters")
    profile_files = {
        file.stem: file for directory in directories for file in sorted(directory.glob("*")) if file.suffix in SUFFIXES
    }
    profile_files.pop(MATRIX_FILE_STEM, None)
    if name not in profile_files:
        raise build_unknown_name_error("cluster", name, profile_files)
    return profile_files[name]


class _StringLoader(yaml.CBaseLoader):
    """Loads every scalar as a string, so that version 1.30 does not become 1.3."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen_keys = set()
        for key, _ in node.value:
            if str(key.value) in seen_keys:
                raise Mistake(f'Line {key.start_mark.line + 1} sets "{key.value}" a second time.')
            seen_keys.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_settings(file: Path) -> dict[str, Any]:
    with file.open("rb") as stream:
        documents = [document for document in yaml.load_all(stream, _StringLoader) if document]
    if len(documents) > 1 or not all(isinstance(document, dict) for document in documents):
        raise Mistake("A profile is one YAML document of `key: value` lines.")
    return documents[0] if documents else {}
