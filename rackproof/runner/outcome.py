"""Derives a scenario's outcome from the statuses of its steps."""

import traceback

from behave.model_type import Status

from rackproof.errors import Mistake, RackproofError, Unsupported
from rackproof.report.results import FAULT_NOT_REPRODUCED_SUFFIX, Outcome, Result, StepResult
from rackproof.runner.planning import Plan, format_located_error
from rackproof.streams import is_storage_error

INTERRUPTED_MESSAGE = "The run was interrupted."


def build_result(plan: Plan, is_aborted: bool) -> Result:
    scenario = plan.scenario
    result = Result(Outcome.PASSED, [StepResult(step.status.name, step.duration) for step in plan.steps])
    result.captured_output = list(scenario.captured.captures)
    for index, step in enumerate(plan.steps):
        # Under @wip, behave counts a pending step as passed.
        if step.status is Status.pending_warn:
            return record_error(result, plan, index, Mistake("This step is not implemented."))
        if step.status.has_failed():
            return record_error(
                result, plan, index, step.exception or RackproofError(step.error_message or step.status.name)
            )
    passed_count = sum(step.status.is_passed() for step in plan.steps)
    last_index = min(passed_count, len(plan.steps) - 1)
    if is_aborted:
        return record_error(result, plan, last_index, KeyboardInterrupt())
    if scenario.status.has_failed():
        return result.set_outcome(
            last_index, Outcome.BROKEN, scenario.error_message or "A clean-up of the scenario has failed."
        )
    if passed_count < len(plan.steps):
        return result.set_outcome(last_index, Outcome.SKIPPED, scenario.skip_reason or "No reason was given.")
    return result


def record_error(result: Result, plan: Plan, index: int, error: BaseException) -> Result:
    match error:
        case AssertionError():
            return result.set_outcome(index, Outcome.FAILED, str(error).strip() or "An assertion has failed.")
        case Unsupported():
            return result.set_outcome(index, Outcome.UNSUPPORTED, str(error))
        case Mistake():
            return result.set_outcome(index, Outcome.BROKEN, format_located_error(error, plan.steps[index]))
        case RackproofError():
            return result.set_outcome(index, Outcome.BROKEN, str(error))
        case OSError() if is_storage_error(error):
            return result.set_outcome(index, Outcome.BROKEN, str(error))
        case KeyboardInterrupt():
            result.is_interrupted = True
            return result.set_outcome(index, Outcome.BROKEN, INTERRUPTED_MESSAGE)
    result.trace = "".join(traceback.format_exception(error))
    return result.set_outcome(index, Outcome.BROKEN, f"{type(error).__name__}: {error}")


def find_failed_step_index(result: Result, default_index: int) -> int:
    return next((index for index, step in enumerate(result.steps) if step.message), default_index)


def apply_known_faults(plan: Plan, result: Result) -> None:
    """Update `result` according to `plan.known_faults`.

    A failure at a known fault's step becomes `KNOWN_FAULT`. A pass despite a known fault becomes `BROKEN`,
    since the error is in the tag and not in the cluster, unless the scenario is tagged `@intermittent`.
    """
    for fault in plan.known_faults:
        if result.outcome is Outcome.FAILED and result.steps[fault.step_index].status == "failed":
            result.set_outcome(fault.step_index, Outcome.KNOWN_FAULT, f"{fault.report_url}\n{result.message}")
            return
    if plan.known_faults and result.outcome is Outcome.PASSED and "intermittent" not in plan.scenario.effective_tags:
        fault = plan.known_faults[0]
        result.set_outcome(
            fault.step_index, Outcome.BROKEN, f"The known fault {fault.report_url} {FAULT_NOT_REPRODUCED_SUFFIX}"
        )
