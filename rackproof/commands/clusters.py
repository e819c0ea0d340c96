"""`rackproof doctor` and `sweep`."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rackproof.commands.arguments import DefinesOption, FeaturePathsArgument, parse_defines
from rackproof.errors import Unsupported
from rackproof.requirements import Requirements

if TYPE_CHECKING:
    from rackproof.runner.planning import Plan
    from rackproof.targets.base import Target


def doctor(paths: FeaturePathsArgument = None, defines: DefinesOption = None) -> None:
    """Report what this machine or cluster provides, and which scenarios can run. Read-only."""
    from rackproof.formatting import format_count
    from rackproof.runner.project import find_project_directory, plan_feature_files

    project_directory = find_project_directory(paths[0] if paths else Path.cwd())
    target = _load_target(defines, project_directory, "Looking at")
    plans = (
        plan_feature_files(paths, parse_defines(defines)).plans
        if paths or (project_directory / "features").is_dir()
        else []
    )
    plans_by_blocker = defaultdict(list)
    for plan in plans:
        plans_by_blocker[_find_blocker(target, plan)].append(plan)
    runnable_plans = plans_by_blocker.pop(None, [])
    components = {name for plan in plans for name in plan.story.requirements.components}
    findings = list(target.run_diagnostics(Requirements(components or {"kueue"})))
    width = max(len(subject) for subject, _, _ in findings)
    for subject, detail, is_ok in findings:
        print(f"{' ' if is_ok else '!'} {subject:{width}}  {detail}")
    for heading, listed_plans in [
        ("Can run:", runnable_plans),
        *((f"Cannot run. {reason}", blocked_plans) for reason, blocked_plans in plans_by_blocker.items()),
    ]:
        if listed_plans:
            print(
                "\n  ".join(
                    [f"\n{heading}", *(f"{plan.scenario.location}  {plan.scenario.name}" for plan in listed_plans)]
                )
            )
    print(f"\n{len(runnable_plans)} of {format_count(len(plans), 'scenario')} can run.")
    raise typer.Exit(0 if all(is_ok for _, _, is_ok in findings) and (runnable_plans or not plans) else 1)


def sweep(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list.")] = False, defines: DefinesOption = None
) -> None:
    """List and remove the objects that terminated runs left on a cluster, and revert their changes."""
    from rackproof.runner.project import find_project_directory

    _load_target(defines, find_project_directory(Path.cwd()), "Sweeping").sweep_orphans(_print_line, remove=not dry_run)


def _load_target(defines: list[str] | None, project_directory: Path, action: str) -> Target:
    from rackproof.runner.options import read_options
    from rackproof.targets import create_target

    target = create_target(read_options(parse_defines(defines), project_directory).profile)
    if destination := target.describe_destination():
        _print_line(f"{action} {destination}")
    return target


def _find_blocker(target: Target, plan: Plan) -> str | None:
    if plan.issues:
        return "It has a validation error, which `rackproof check` shows."
    if plan.unsupported:
        return plan.unsupported.message
    try:
        target.check_requirements(plan.story.requirements)
    except Unsupported as error:
        return str(error)
    return None


def _print_line(line: str) -> None:
    print(line, flush=True)


COMMANDS = [doctor, sweep]
