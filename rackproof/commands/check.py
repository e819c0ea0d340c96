"""`rackproof check`."""

from typing import Annotated

import typer

from rackproof.commands.annotations import format_annotation
from rackproof.commands.arguments import DefinesOption, FeaturePathsArgument, parse_defines
from rackproof.errors import RackproofError


def check(
    paths: FeaturePathsArgument = None,
    defines: DefinesOption = None,
    github: Annotated[bool, typer.Option("--github", help="As GitHub Actions annotations.")] = False,
) -> None:
    """Validate feature files, without a cluster."""
    from rackproof.formatting import format_count
    from rackproof.runner.feature_files import InvalidScenario
    from rackproof.runner.project import plan_feature_files

    def print_message(level: str, message: str) -> None:
        print(format_annotation(level, message) if github else message)

    try:
        planning_result = plan_feature_files(paths, parse_defines(defines))
    except RackproofError as error:
        if not github:
            raise
        print_message("error", str(error))
        raise typer.Exit(1) from None
    fail_on_unsupported = parse_defines(defines).get("unsupported", "").casefold() == "fail"
    for message in planning_result.error_messages:
        print_message("error", message)
    unsupported = [(plan, plan.unsupported) for plan in planning_result.plans if plan.unsupported and not plan.issues]
    for line in dict.fromkeys(
        f"{plan.steps[cause.step_index].location}: Unsupported: {cause.message}" for plan, cause in unsupported
    ):
        print_message("error" if fail_on_unsupported else "warning", line)
    error_summary = (
        format_count(len(planning_result.error_messages), "mistake")
        if planning_result.error_messages
        else "No mistakes"
    )
    scenario_count = sum(not isinstance(plan.scenario, InvalidScenario) for plan in planning_result.plans)
    print(f"{error_summary} in {format_count(scenario_count, 'scenario')}.")
    if unsupported:
        print(f"Unsupported, and so not fully checked: {format_count(len(unsupported), 'scenario')}.")
    raise typer.Exit(1 if planning_result.error_messages or (unsupported and fail_on_unsupported) else 0)


COMMANDS = [check]
