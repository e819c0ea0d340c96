"""Copies a result onto behave's model and sends it to the formatters, as if the scenario had run in this process."""

from typing import Any

from behave.matchers import NoMatch
from behave.model_type import Status

from rackproof.errors import InfrastructureError
from rackproof.report.results import Outcome, Result
from rackproof.runner.behave_internals import get_example_row, set_example_row, set_root_attribute
from rackproof.runner.planning import Plan

BEHAVE_STATUS_BY_OUTCOME = {Outcome.PASSED: Status.passed, Outcome.FAILED: Status.failed, Outcome.BROKEN: Status.error}


def reset_scenario(plan: Plan) -> None:
    """Reset `plan.scenario`, but preserve its outline row, which behave's `reset` clears."""
    scenario, row = plan.scenario, get_example_row(plan.scenario)
    scenario.reset()
    scenario.captured.reset()
    set_example_row(scenario, row)


def replay_result(runner: Any, plan: Plan, result: Result) -> None:
    scenario, status = plan.scenario, BEHAVE_STATUS_BY_OUTCOME.get(result.outcome, Status.skipped)
    formatters = runner.formatters if status is not Status.skipped or runner.config.show_skipped else []
    reset_scenario(plan)
    scenario.error_message = result.message if result.outcome.is_failure and not plan.steps else None
    for formatter in formatters:
        formatter.scenario(scenario)
        for step in plan.steps:
            formatter.step(step)
    last_reported_index = max(
        (index for index, step in enumerate(result.steps) if step.message), default=len(plan.steps)
    )
    for index, (step, step_result) in enumerate(zip(plan.steps, result.steps, strict=True)):
        step.status, step.duration = Status.from_name(step_result.status), step_result.duration_seconds
        if step_result.message:
            step.error_message = f"{step_result.message}\n{result.trace}".strip()
            step.exception = (AssertionError if step.status is Status.failed else InfrastructureError)(
                step_result.message
            )
        if step.status is Status.undefined:
            runner.undefined_steps.append(step)
        if index <= last_reported_index:
            for formatter in formatters:
                formatter.match(runner.step_registry.find_match(step) or NoMatch())
                formatter.result(step)
    for captured in result.captured_output:
        scenario.captured.add_captured(captured)
    scenario.skip_reason = result.message if status is Status.skipped else None
    scenario.set_status(status)
    if result.outcome.is_failure:
        set_root_attribute(runner, "failed", True)
