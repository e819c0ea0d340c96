"""`rackproof install`, `up` and `down`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rackproof.commands.arguments import DefinesOption, parse_defines
from rackproof.errors import Mistake, build_unknown_name_error
from rackproof.requirements import DeviceFeature, Requirements

if TYPE_CHECKING:
    from rackproof.targets.base import Cluster, Target

ComponentsArgument = Annotated[
    list[str] | None, typer.Argument(help="Components beside Kubernetes. By default, kueue.")
]
DashboardOption = Annotated[
    bool,
    typer.Option(
        "--dashboard", help="Add KueueViz and sample work. Needs -D kueueviz_backend=FILE -D kueueviz_frontend=DIR."
    ),
]


def install(components: ComponentsArgument = None, defines: DefinesOption = None) -> None:
    """Install the lab's binaries now, so that later runs need no network."""
    _install_components(components, parse_defines(defines))


def up(
    components: ComponentsArgument = None, dashboard: DashboardOption = False, defines: DefinesOption = None
) -> None:
    """Start a lab and leave it running, for later runs and for kubectl."""
    from rackproof.targets.cluster_cache import CLUSTER_CACHE

    if dashboard and "kueueviz_url" in parse_defines(defines):
        raise Mistake("--dashboard starts KueueViz from its builds, so it takes no -D kueueviz_url.")
    if dashboard:
        components = [*(components or ()), "kueueviz"]
    target, requirements = _install_components(components, parse_defines(defines))
    with CLUSTER_CACHE.use_cluster(target, requirements) as cluster:
        dashboard_url = _populate_dashboard(target, cluster) if dashboard else None
        export_command = cluster.detach(shared=True)
    print("The lab is up, until `rackproof down`. To point kubectl at it:", file=sys.stderr)
    print(export_command)
    if dashboard_url:
        # Printed as a shell comment, so that the output remains valid input for `eval`.
        print(f"# The dashboard, for whoever has this address: {dashboard_url}")


def down() -> None:
    """Stop every lab that `up` or `-D keep` left running."""
    from rackproof.formatting import format_count
    from rackproof.targets.lab import stop_detached_labs

    stopped_count = stop_detached_labs()
    print(f"Ended {format_count(stopped_count, 'lab')}." if stopped_count else "No lab is up.")


def _populate_dashboard(target: Target, cluster: Cluster) -> str:
    from rackproof.integrations.kueueviz.samples import add_samples
    from rackproof.integrations.kueueviz.session import get_lab_dashboard_url

    with cluster.open_connection(exclusive=False) as connection:
        add_samples(connection, target.profile)
        return get_lab_dashboard_url(connection.api)


def _install_components(components: list[str] | None, defines: dict[str, str]) -> tuple[Target, Requirements]:
    """Install `components` (by default, kueue), and each component whose version or build is set in `defines`."""
    from rackproof.runner.options import read_options
    from rackproof.runner.project import find_project_directory
    from rackproof.targets import create_target

    profile = read_options(defines, find_project_directory(Path.cwd())).profile
    if unknown_names := sorted(set(components or ()) - profile.versions.keys()):
        raise build_unknown_name_error("component", unknown_names[0], profile.versions)
    target = create_target(profile)
    defined_components = {name.partition("_")[0] for name in defines if name != "kueueviz_url"} & set(profile.versions)
    requirements = Requirements({*(components or ["kueue"]), *defined_components}, legacy_apis=True)
    if (profile := target.profile).gpu_allocation == "dra":
        requirements.device_features.add(DeviceFeature.CLAIMS)
        requirements.device_classes[profile.gpu] = profile.get_device_class(profile.gpu)
    target.check_and_install(requirements)
    return target, requirements


COMMANDS = [install, up, down]
