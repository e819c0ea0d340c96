"""Profiles, and the targets that provide a cluster. To add a target, add a module here and an entry to `TARGETS`."""

from importlib import import_module

from rackproof.errors import Mistake, build_unknown_name_error
from rackproof.targets.base import Target
from rackproof.targets.profile import Profile

TARGETS = {
    "lab": ("lab", "LabTarget"),
    "existing": ("existing", "ExistingTarget"),
    "kind": ("kind", "KindTarget"),
    "openshift": ("existing", "ExistingTarget"),
}
"""Module and class name of each target, so that a run imports only the target that it uses."""
CONTEXT_TARGET_MODULE = "existing"


def create_target(profile: Profile) -> Target:
    if profile.target not in TARGETS:
        raise build_unknown_name_error("target", profile.target, TARGETS)
    module_name, class_name = TARGETS[profile.target]
    if profile.context is not None and module_name != CONTEXT_TARGET_MODULE:
        raise Mistake(f'The profile "{profile.name}" makes its own cluster. To use a context, add -D cluster=existing.')
    target: Target = getattr(import_module(f"{__name__}.{module_name}"), class_name)(profile)
    return target
