"""Each component's upstream manifests, and the edits that let all components share one small kind cluster."""

from collections.abc import Collection

import yaml

from rackproof.kube.objects import get_name
from rackproof.kube.resources import Object
from rackproof.lab.components import COMPONENTS
from rackproof.lab.components.training_operator import SCHEME_FLAGS
from rackproof.targets.real.candidates import CONTROL_PLANE_ROLES
from rackproof.targets.real.kueue_integrations import CONFIG_MAP_KEY, CONFIG_MAP_NAME

DASHBOARD = "kueueviz"
"""The component name of Kueue's web dashboard."""
MANIFEST_URLS = {
    name: url
    for name in [*sorted(COMPONENTS.keys() - {"kueue", DASHBOARD}), "kueue", DASHBOARD]
    if (url := COMPONENTS[name].install_url)
}
"""In installation order. Kueue follows the operators, so that it discovers their CRDs at startup."""
CONTROL_PLANE_PLACEMENT = {"nodeSelector": {CONTROL_PLANE_ROLES[0]: ""}, "tolerations": [{"operator": "Exists"}]}
"""Keeps controllers off the workers, which scenarios may taint or delete."""


def needs_git(components: Collection[str]) -> bool:
    """Return whether kubectl clones a repository for any of `components`."""
    return any(".git/" in MANIFEST_URLS.get(component, "") for component in components)


def edit_manifests(component: str, manifests: list[Object], installed_components: Collection[str]) -> list[Object]:
    """Return the `manifests` of `component` to apply, which are edited in place."""
    excluded_prefixes = COMPONENTS[component].foreign_name_prefixes
    manifests = [manifest for manifest in manifests if not get_name(manifest).startswith(excluded_prefixes)]
    for manifest in manifests:
        if manifest["kind"] == "Deployment":
            _edit_deployment(component, manifest["spec"])
        elif (manifest["kind"], get_name(manifest)) == ("ConfigMap", CONFIG_MAP_NAME):
            _enable_frameworks(manifest["data"], installed_components)
    return manifests


def _edit_deployment(component: str, spec: Object) -> None:
    spec["replicas"] = 1
    spec["template"]["spec"] |= CONTROL_PLANE_PLACEMENT
    for container in spec["template"]["spec"]["containers"]:
        # Upstream's requests add up to more CPUs than a small host has. An omitted request would default to the limit.
        container.setdefault("resources", {}).setdefault("requests", {})["cpu"] = "10m"
        if component == "training-operator":
            # By default it also starts an MPIJob controller, which fails without its own CRD.
            container["args"] = [*container.get("args", ()), *SCHEME_FLAGS]


def _enable_frameworks(config_map_data: Object, components: Collection[str]) -> None:
    """Enable Kueue's integration for each of `components`. From 0.19, its manifests leave out some."""
    configuration = yaml.safe_load(config_map_data[CONFIG_MAP_KEY])
    frameworks = configuration["integrations"]["frameworks"]
    frameworks += [
        name for component in components for name in COMPONENTS[component].kueue_frameworks if name not in frameworks
    ]
    config_map_data[CONFIG_MAP_KEY] = yaml.safe_dump(configuration)
