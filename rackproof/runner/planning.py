"""The planning pass: executes a scenario without a cluster, to validate it and collect its requirements."""

import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from behave.runner import the_step_registry

from rackproof.errors import Mistake, RackproofError, Unsupported
from rackproof.phrases.definitions import check_unambiguous
from rackproof.phrases.phrase import InvalidValueError, PhraseMatch
from rackproof.phrases.suggestions import describe_alternatives, describe_undefined_step
from rackproof.report.results import Outcome, Result, build_unexecuted_result
from rackproof.runner.feature_files import InvalidScenario, get_syntax_errors
from rackproof.runner.tags import KnownFault, read_capability_tags, read_tags
from rackproof.scenario.cast import UnknownNameError
from rackproof.scenario.scheduler import Capability, get_default_scheduler
from rackproof.scenario.story import PlanningInterrupt, Story
from rackproof.schedulers.registry import SELECTABLE_SCHEDULERS, create_story
from rackproof.targets.profile import Profile


@dataclass(frozen=True)
class ValidationIssue:
    step_index: int
    message: str
    is_undefined_step: bool = False
    trace: str = ""


@dataclass(eq=False)
class Plan:
    scenario: Any
    story: Story
    """The scenario context of the planning pass."""
    steps: list[Any]
    issues: list[ValidationIssue] = field(default_factory=list)
    unsupported: ValidationIssue | None = None
    """The first `Unsupported` that a step raised in the planning pass."""
    known_faults: list[KnownFault] = field(default_factory=list)
    """After the run has resolved its versions, only the faults that affect those versions."""
    links: list[str] = field(default_factory=list)
    capabilities: list[Capability] = field(default_factory=list)
    """Those that its tags require of the scheduler."""
    result: Result | None = None
    repetition: int | None = None
    """The 1-based repetition number under `-D repeat`."""

    def set_result(self, outcome: Outcome, message: str, step_index: int = 0) -> Result:
        """Set and return a result with `outcome` and `message` at `step_index`, without running any step."""
        self.result = build_unexecuted_result(len(self.steps), outcome, message, step_index)
        return self.result


def plan_scenario(scenario: Any, profile: Profile) -> Plan:
    plan = Plan(scenario, create_story(profile, Path(scenario.filename).absolute().parent), list(scenario.all_steps))
    plan.issues += [ValidationIssue(0, message) for message in get_syntax_errors(scenario)]
    has_syntax_errors = bool(plan.issues)
    try:
        if not isinstance(scenario, InvalidScenario):
            plan.known_faults, plan.links = read_tags(scenario, plan.story.requirements)
            plan.capabilities = read_capability_tags(scenario)
        if not scenario.steps and not has_syntax_errors:
            raise Mistake("This scenario has no steps.")
    except Mistake as error:
        plan.issues.append(ValidationIssue(0, format_located_error(error, scenario)))
    _plan_steps(plan, has_syntax_errors)
    _check_scheduler(plan)
    for fault in [fault for fault in plan.known_faults if not _is_applicable(fault, plan.story)]:
        plan.known_faults.remove(fault)
        plan.links.remove(fault.report_url)
    if plan.issues:
        first_issue = plan.issues[0]
        result = plan.set_result(
            Outcome.BROKEN, "\n".join(issue.message for issue in plan.issues), first_issue.step_index
        )
        result.trace = "".join(issue.trace for issue in plan.issues)
        if first_issue.is_undefined_step:
            result.steps[first_issue.step_index].status = "undefined"
    elif plan.unsupported:
        plan.set_result(Outcome.UNSUPPORTED, plan.unsupported.message, plan.unsupported.step_index)
    return plan


def _is_applicable(fault: KnownFault, story: Story) -> bool:
    used_names = {story.profile.scheduler, *story.requirements.components}
    is_other_scheduler = fault.component in SELECTABLE_SCHEDULERS.keys() - used_names
    return not is_other_scheduler and (not fault.requires_devices or bool(story.requirements.device_features))


def _check_scheduler(plan: Plan) -> None:
    if plan.issues or plan.unsupported:
        return
    scheduler = get_default_scheduler(plan.story)
    try:
        scheduler.check_step(plan.capabilities)
        scheduler.check_plan()
    except Unsupported as error:
        plan.unsupported = ValidationIssue(0, str(error))


def _plan_steps(plan: Plan, has_syntax_errors: bool) -> None:
    # After a step that cannot be planned, an unknown name may be one that the step would have registered.
    is_registry_complete = not has_syntax_errors
    # After an unsupported Given or When, any later error may be a consequence, so steps are only matched.
    is_match_only = False
    for index, step in enumerate(plan.steps):
        match = the_step_registry.find_match(step)
        try:
            check_unambiguous(step)
            if match is None:
                message = f"{step.location}: {describe_undefined_step(step.name, step.step_type, plan.story)}"
                plan.issues.append(ValidationIssue(index, message, is_undefined_step=True))
            elif not isinstance(match, PhraseMatch):
                get_default_scheduler(plan.story).require_running()
                plan.story.requirements.legacy_apis = True
            elif not is_match_only:
                plan.story.requirements.legacy_apis |= not match.is_built_in
                with suppress(PlanningInterrupt):
                    match.execute(plan.story, step.table, step.text)
                continue
        except Unsupported as error:
            plan.unsupported = plan.unsupported or ValidationIssue(index, str(error) or "No reason was given.")
            is_match_only = step.step_type != "then"
        except InvalidValueError as error:
            alternatives = describe_alternatives(step.name, step.step_type, plan.story)
            plan.issues.append(ValidationIssue(index, format_located_error(error, step) + alternatives))
        except Mistake as user_error:
            if is_registry_complete or not isinstance(user_error, UnknownNameError):
                plan.issues.append(ValidationIssue(index, format_located_error(user_error, step)))
        except RackproofError as error:
            plan.issues.append(ValidationIssue(index, f"{step.location}: {error}"))
        except (Exception, SystemExit) as error:
            source = traceback.extract_tb(error.__traceback__)[-1]
            message = (
                f"{step.location}: This step raised an exception in the planning pass, "
                f"at {source.filename}:{source.lineno}. {type(error).__name__}: {error}"
            )
            plan.issues.append(ValidationIssue(index, message, trace=traceback.format_exc()))
        is_registry_complete &= step.step_type == "then"


def format_located_error(error: Mistake, statement: Any) -> str:
    return f"{statement.filename}:{error.line or statement.line}: {error}"
