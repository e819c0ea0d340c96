"""Runs one scenario on a cluster, from its first hook to its cleanup."""

import copy
import re
import signal
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rackproof.integrations.karpenter.cleanup import remove_pools
from rackproof.logs import LOG_SCOPE
from rackproof.report.diagnostics import attach_diagnostics
from rackproof.report.pictures import attach_diagrams
from rackproof.report.pictures.journal_snapshot import ExecutedStep
from rackproof.report.recorder import Recorder, find_parent_rule
from rackproof.report.results import Outcome, Result, build_unexecuted_result
from rackproof.report.stored import REPETITION_PARAMETER
from rackproof.runner.behave_internals import get_example_row, set_root_attribute
from rackproof.runner.options import Options
from rackproof.runner.outcome import apply_known_faults, build_result, find_failed_step_index, record_error
from rackproof.runner.planning import Plan
from rackproof.runner.replay import reset_scenario
from rackproof.scenario.lifecycle import close_scenario, delete_scenario_objects, start_scenario, verify_scenario
from rackproof.scenario.story import Story
from rackproof.targets.base import Cluster

RESOURCE_RELEASERS = (remove_pools,)


@dataclass(frozen=True)
class Worker:
    runner: Any
    hooks: Mapping[str, Any]
    options: Options
    run_id: str
    cell_parameters: Mapping[str, str]

    @cached_property
    def _duplicate_titles(self) -> set[str]:
        title_counts = Counter(feature.name for feature in self.runner.features)
        return {title for title, count in title_counts.items() if count > 1}

    def run(self, plan: Plan, cluster: Cluster, may_skip_cleanup: bool = False) -> Result:
        LOG_SCOPE.set(str(plan.scenario.location))
        recorder, story = self._create_recorder(plan), plan.story
        with recorder.record_scenario():
            try:
                with start_scenario(plan.story, cluster, self.run_id) as story:
                    result = self._execute_scenario(plan, story, recorder, may_skip_cleanup)
            except (Exception, KeyboardInterrupt) as error:
                result = record_error(build_unexecuted_result(len(plan.steps), Outcome.BROKEN, ""), plan, 0, error)
            result.notes = list(story.notes)
            recorder.finish_scenario(result, plan.links)
        return result

    def record_result(self, plan: Plan, result: Result) -> None:
        """Build the Allure files for a `result` that no worker process has recorded."""
        result.notes = list(plan.story.notes)
        recorder = self._create_recorder(plan)
        with recorder.record_scenario():
            recorder.finish_scenario(result, plan.links)

    def clean_up_after_crash(self, plan: Plan, cluster: Cluster) -> None:
        """Delete the objects of a crashed worker. Their kinds are unknown, so search every API resource."""
        with start_scenario(plan.story, cluster, self.run_id) as story:
            delete_scenario_objects(story, story.stage.api.discover_resources(), RESOURCE_RELEASERS)

    def _create_recorder(self, plan: Plan) -> Recorder:
        repetition = {REPETITION_PARAMETER: str(plan.repetition)} if plan.repetition else {}
        has_unique_title = plan.scenario.feature.name not in self._duplicate_titles
        return Recorder(self.runner.config, plan.scenario, {**self.cell_parameters, **repetition}, has_unique_title)

    def _execute_scenario(self, plan: Plan, story: Story, recorder: Recorder, may_skip_cleanup: bool) -> Result:
        self._run_in_behave(plan, story, recorder)
        result, last_index = build_result(plan, self.runner.aborted), len(plan.steps) - 1
        try:
            if result.outcome is Outcome.PASSED:
                verify_scenario(story)
            else:
                story.stage.connection.check_health()
        except (Exception, KeyboardInterrupt) as error:
            record_error(result, plan, find_failed_step_index(result, last_index), error)
        with _ignore_sigterm():
            if not result.is_interrupted:
                failure = next((step.exception for step in plan.steps if step.status.has_failed()), None)
                attach_diagrams(story, _list_executed_steps(plan, recorder), failure)
            if result.outcome.is_failure and not result.is_interrupted:
                attach_diagnostics(story)
            if not self.options.fail_on_known_faults:
                apply_known_faults(plan, result)
            try:
                self._clean_up(story, result, may_skip_cleanup)
            except Exception as error:
                if not result.outcome.is_failure:
                    record_error(result, plan, last_index, error)
        return result

    def _run_in_behave(self, plan: Plan, story: Story, recorder: Recorder) -> None:
        """Run a copy of the feature pruned to `plan.scenario`, so that the feature and Rule hooks also run."""
        runner, scenario = self.runner, plan.scenario
        patched_run = vars(scenario).pop("run")
        reset_scenario(plan)  # With --jobs 1, an earlier repetition used the same object.
        pruned = scenario
        for container in filter(None, (find_parent_rule(scenario), scenario.feature)):
            container_copy = copy.copy(container)
            container_copy.run_items, pruned = [pruned], container_copy
        saved_state = runner.formatters, runner.hooks, runner.hook_failures
        runner.formatters, runner.hooks = [recorder], self.hooks
        set_root_attribute(runner, "story", story)
        set_root_attribute(runner, "active_outline", get_example_row(scenario))
        try:
            if pruned.run(runner) and not scenario.status.has_failed():
                failed_statement = next(
                    (statement for statement in (pruned, *pruned.run_items) if statement.error_message), pruned
                )
                scenario.set_status("hook_error")
                scenario.error_message = failed_statement.error_message
        finally:
            runner.formatters, runner.hooks, runner.hook_failures = saved_state
            scenario.run = patched_run

    def _clean_up(self, story: Story, result: Result, may_skip_cleanup: bool) -> None:
        if self.options.keep_on_failure and result.outcome.is_failure and not result.is_interrupted:
            result.retained_namespace = story.stage.namespace
        else:
            close_scenario(story, RESOURCE_RELEASERS, may_skip_cleanup and result.outcome is Outcome.PASSED)


def _list_executed_steps(plan: Plan, recorder: Recorder) -> list[ExecutedStep]:
    started_steps = zip(plan.steps, recorder.step_start_times, strict=False)
    return [
        ExecutedStep(re.sub(r"( with)?:$", "", step.name), step.step_type == "when", start_time)
        for step, start_time in started_steps
    ]


@contextmanager
def _ignore_sigterm() -> Iterator[None]:
    """Ignore SIGTERM in the block, so that a termination request cannot abort the cleanup."""
    previous_handler = signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
