"""`rackproof explore`."""

import secrets
from pathlib import Path
from typing import Annotated

import typer

from rackproof.commands.arguments import DefinesOption, parse_defines
from rackproof.errors import Mistake, build_unknown_name_error
from rackproof.requirements import Requirements

OPTION_NAMES = ("scheduler", "kueue", "kai", "volcano", "kubernetes", "reports")


def explore(
    minutes: Annotated[float, typer.Option(min=0, help="How long to search. One round always runs.")] = 10,
    seed: Annotated[
        str | None, typer.Option(help="Gives the same first scenarios again. By default, a new one.")
    ] = None,
    defines: DefinesOption = None,
) -> None:
    """Search for bugs in a scheduler with generated scenarios, and write each finding as a feature file."""
    from rackproof.explore.session import ExplorationSession
    from rackproof.runner.options import read_options
    from rackproof.runner.project import find_project_directory
    from rackproof.scenario.scheduler import Capability
    from rackproof.schedulers.registry import SELECTABLE_SCHEDULERS
    from rackproof.targets import create_target

    if unknown_names := parse_defines(defines).keys() - set(OPTION_NAMES):
        raise build_unknown_name_error(
            "-D option of explore, which runs only on the lab", min(unknown_names), OPTION_NAMES
        )
    options = read_options(parse_defines(defines), find_project_directory(Path.cwd()))
    scheduler_type = SELECTABLE_SCHEDULERS[options.profile.scheduler]
    if Capability.TOPOLOGY not in scheduler_type.capabilities:
        raise Mistake(f"The generated scenarios need {Capability.TOPOLOGY}, and {scheduler_type.name} has none.")
    components = [scheduler_type.component or "kubernetes", "kubernetes"]
    target, requirements = create_target(options.profile), Requirements(set(components))
    target.check_and_install(requirements)
    versions = {name: target.get_version(name) for name in components}
    if scheduler_type.binds_pods:
        versions["scheduler"] = options.profile.scheduler
    session = ExplorationSession(
        versions, seed or str(secrets.randbelow(10**6)), options.reports_directory / "findings"
    )
    raise typer.Exit(0 if session.run(minutes) else 1)


COMMANDS = [explore]
