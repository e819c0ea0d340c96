"""The component versions and settings that define a lab."""

from dataclasses import dataclass, field, replace
from typing import Any, TypedDict

MANIFESTS, FRONTEND = "manifests", "frontend"


class CustomFile(TypedDict):
    """A file or directory that replaces a part of a release."""

    path: str
    sha256: str
    origin: str
    """The user's path, or the reference of the image that the file was extracted from."""


@dataclass(frozen=True)
class LabSpec:
    versions: dict[str, str]
    """The exact release of each component that runs."""
    settings: dict[str, Any] = field(default_factory=dict)
    old_apis: bool = True
    uses_release_defaults: bool = False
    """Whether components use the default settings of their releases instead of the lab's overrides."""
    custom_files: dict[str, dict[str, CustomFile]] = field(default_factory=dict)
    """For each component that has any, its custom files by binary name, `MANIFESTS` or `FRONTEND`."""

    def satisfies(self, required: LabSpec) -> bool:
        has_required_versions = (
            required.versions.items() <= self.versions.items() and required.old_apis <= self.old_apis
        )
        return has_required_versions and (self.settings, self.custom_files) == (
            required.settings,
            required.custom_files,
        )

    def can_reset_to(self, required: LabSpec) -> bool:
        """Return whether the specs differ at most in Kueue's settings, which a reset applies, and in unused APIs."""
        required = replace(required, old_apis=required.old_apis or self.old_apis)
        return _remove_kueue_settings(self) == _remove_kueue_settings(required)


def _remove_kueue_settings(spec: LabSpec) -> LabSpec:
    return replace(spec, settings={name: values for name, values in spec.settings.items() if name != "kueue"})
