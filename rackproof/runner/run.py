"""One behave run. behave's main loop still controls the order, `--stop`, the summary and the exit status."""

import random
import re
import secrets
import signal
import sys
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from allure_behave.formatter import AllureFormatter

from rackproof.errors import RackproofError, Unsupported
from rackproof.logs import configure_logging
from rackproof.phrases.definitions import validate_definitions
from rackproof.phrases.editor import refresh_editor_file
from rackproof.report.output_files import RESULTS_DIRECTORY_NAME, ResultsDirectory
from rackproof.report.results import Outcome, Result, build_unexecuted_result
from rackproof.report.stored import CONTEXT_PARAMETER
from rackproof.requirements import Requirements
from rackproof.runner.behave_internals import get_runner
from rackproof.runner.formatters import patch_formatter, patch_junit_reporter, patch_summary_duration
from rackproof.runner.options import read_options
from rackproof.runner.planning import Plan, plan_scenario
from rackproof.runner.pool import Pool
from rackproof.runner.previous_run import build_not_started_result, invalidate_reports
from rackproof.runner.replay import replay_result
from rackproof.runner.selection import select_scenarios, select_shard
from rackproof.runner.summary import ProgressDisplay, list_outcome_lines, list_pass_rate_lines, list_syntax_error_lines
from rackproof.runner.worker import Worker
from rackproof.runner.write_errors import abort_on_full_disk
from rackproof.schedulers.registry import SELECTABLE_SCHEDULERS
from rackproof.targets import create_target
from rackproof.targets.profile import GPU_ALLOCATION, SCHEDULER, Profile

JOBS_FLAG = re.compile(r"-j.*|--(jo|jobs?|parallel)(=.*)?")
SCENARIO_HOOK = re.compile(r"(before|after)_(feature|rule|scenario|step|tag)")
UNFINISHED_MESSAGE = "The run was interrupted before this scenario had a result."


def start_run(context: Any) -> None:
    """Call this from `before_all`."""
    runner = get_runner(context)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        invalidate_reports(runner)
        configure_logging()
        Run(runner).install_in_runner()
    except (RackproofError, OSError) as error:
        print(f"Rackproof cannot start. {error}", file=sys.stderr)
        runner.features.clear()
        runner.hook_failures += 1


class Run:
    def __init__(self, runner: Any) -> None:
        self._runner = runner
        self._options = read_options(runner.config.userdata, Path(runner.base_dir))
        self._target = create_target(self._options.profile)
        self._has_scenario_hooks = any(map(SCENARIO_HOOK.fullmatch, runner.hooks))
        self._collected_results: list[tuple[Plan, Result]] = []

    @cached_property
    def _profile(self) -> Profile:
        return self._target.resolve_profile()

    def install_in_runner(self) -> None:
        runner = self._runner
        if destination := self._target.describe_destination():
            print(f"Running on {destination}", file=sys.__stderr__, flush=True)
        self._results_directories = self._open_results_directories()
        validate_definitions()
        refresh_editor_file(Path(runner.base_dir))
        plans_by_scenario = [
            self._plan_repetitions(scenario)
            for scenario in select_shard(select_scenarios(runner), *self._options.shard)
        ]
        self._plans = [plan for plans in plans_by_scenario for plan in plans]
        if self._options.repeat_count > 1:
            random.Random(self._options.shuffle_seed).shuffle(self._plans)
        runnable_plans = self._install_requirements([plan for plan in self._plans if self._is_supported(plan)])
        self._worker = Worker(runner, runner.hooks, self._options, secrets.token_hex(4), self._build_cell_parameters())
        self._placeholders = {plan: self._write_placeholder(plan) for plan in self._plans}
        # Must follow the placeholders: a report detects an empty shard by an environment file with no results.
        self._write_environment()
        for directory in self._results_directories:
            directory.remove_files(build_not_started_result(runner.config))
        self._pool = Pool(runnable_plans, self._target, self._worker, self._get_max_workers())
        self._progress = ProgressDisplay(self._plans)
        runner.context.add_cleanup(self._pool.close)
        # The hooks around features, Rules and scenarios run in the workers.
        runner.hooks = {name: hook for name, hook in runner.hooks.items() if name.endswith("_all")}
        for reporter in runner.config.reporters:
            patch_summary_duration(reporter)
            patch_junit_reporter(reporter, runner.features)
        runner.config.reporters.append(self)
        for formatter in runner.formatters:
            patch_formatter(formatter)
        for plans in plans_by_scenario:
            plans[0].scenario.run = partial(self._run_scenario, plans)

    def feature(self, feature: Any) -> None:
        """Do nothing. behave's reporter interface requires this method."""

    def end(self) -> None:
        """Print the outcomes. behave calls this after its summary and before it computes the exit status."""
        self._resolve_uncollected_plans()
        outcomes = {result.outcome for _, result in self._collected_results}
        pass_rate_lines = (
            list_pass_rate_lines(self._collected_results, self._options.shuffle_seed)
            if self._options.repeat_count > 1
            else []
        )
        lines = [
            *pass_rate_lines,
            *list_syntax_error_lines(self._plans),
            *list_outcome_lines(self._collected_results),
            *self._pool.inspection_notes,
        ]
        if self._options.fail_on_unsupported and Outcome.UNSUPPORTED in outcomes:
            lines.append("The run fails, since -D unsupported=fail is set.")
            self._runner.hook_failures += 1
        elif outcomes <= {Outcome.UNSUPPORTED, Outcome.SKIPPED} and self._options.shard == (1, 1):
            lines.append("No scenario ran, so nothing is proved.")
            self._runner.hook_failures += 1
        print("\n".join([*lines, f"Allure results: {self._results_directories[0].path}"]))

    def _plan_repetitions(self, scenario: Any) -> list[Plan]:
        plans = [plan_scenario(scenario, self._profile) for _ in range(self._options.repeat_count)]
        for number, plan in enumerate(plans, 1):
            plan.story.requirements.legacy_apis |= self._has_scenario_hooks
            plan.repetition = number if len(plans) > 1 else None
        return plans

    def _run_scenario(self, plans: list[Plan], runner: Any) -> bool:
        """Replace `Scenario.run`: wait for `plans`, replay the most severe result, and return whether it failed."""
        if runner.aborted:
            return False
        for plan in plans:
            while plan in self._placeholders and not runner.aborted:
                with abort_on_full_disk(runner):
                    self._collect_result(next(iter(self._placeholders)))
        finished_runs = [(plan, plan.result) for plan in plans if plan.result]
        if not finished_runs:
            return False
        plan, result = max(finished_runs, key=lambda pair: pair[1].outcome.severity)
        replay_result(runner, plan, result)
        return result.outcome.is_failure

    def _collect_result(self, plan: Plan) -> None:
        try:
            result = self._pool.wait_for_result(plan, lambda: self._progress.show(self._pool.running_count))
        finally:
            self._progress.erase()
        self._store_result(plan, result)
        self._remove_placeholder(plan)
        self._collected_results.append((plan, result))

    def _store_result(self, plan: Plan, result: Result) -> list[str]:
        """Write the files of `result` to every results directory, and return their names."""
        if not result.files:
            self._worker.record_result(plan, result)
        files, result.files = result.files, {}
        for directory in self._results_directories:
            directory.add_files(files)
        return list(files)

    def _write_placeholder(self, plan: Plan) -> list[str]:
        """Write a broken result for `plan` until it has a real one, so that a killed run cannot appear to pass."""
        return self._store_result(plan, build_unexecuted_result(len(plan.steps), Outcome.BROKEN, UNFINISHED_MESSAGE))

    def _remove_placeholder(self, plan: Plan) -> None:
        file_names = self._placeholders.pop(plan, [])
        for directory in self._results_directories:
            directory.remove_files(file_names)

    def _resolve_uncollected_plans(self) -> None:
        """Resolve the plans whose results were not collected.

        After `--stop`, they count as unselected. After an interrupt, the results of the finished ones are stored.
        """
        for plan in list(self._placeholders):
            if not self._runner.aborted:
                self._remove_placeholder(plan)
            elif plan.result:
                self._store_result(plan, plan.result)
                self._remove_placeholder(plan)

    def _is_supported(self, plan: Plan) -> bool:
        if plan.result is None:
            try:
                self._target.check_requirements(plan.story.requirements)
            except Unsupported as error:
                plan.set_result(Outcome.UNSUPPORTED, str(error))
            plan.known_faults = [
                fault for fault in plan.known_faults if self._target.has_version(fault.component, fault.version_range)
            ]
        return plan.result is None

    def _install_requirements(self, plans: list[Plan]) -> list[Plan]:
        for plan, failure in zip(
            plans, self._target.install_programs([plan.story.requirements for plan in plans]), strict=True
        ):
            if failure:
                plan.set_result(Outcome.BROKEN, failure)
            else:
                try:
                    self._target.validate_settings(plan.story.requirements)
                except RackproofError as error:
                    outcome = Outcome.UNSUPPORTED if isinstance(error, Unsupported) else Outcome.BROKEN
                    plan.set_result(outcome, str(error))
        return [plan for plan in plans if plan.result is None]

    def _open_results_directories(self) -> list[ResultsDirectory]:
        """Return the results directories.

        An Allure formatter from the command line is replaced by `Recorder`, and its output directory is used.
        """
        allure_formatters = [
            formatter for formatter in self._runner.formatters if isinstance(formatter, AllureFormatter)
        ]
        for formatter in allure_formatters:
            formatter.close()
            self._runner.formatters.remove(formatter)
        if allure_formatters:
            return [ResultsDirectory(Path(formatter.stream_opener.name).absolute()) for formatter in allure_formatters]
        return [ResultsDirectory(self._options.reports_directory / RESULTS_DIRECTORY_NAME)]

    def _write_environment(self) -> None:
        requirements = Requirements(
            components={name for plan in self._plans for name in plan.story.requirements.components}
        )
        properties = {"profile": self._profile.name, **self._target.describe_run(requirements)}
        if self._profile.target == "lab":
            properties |= SELECTABLE_SCHEDULERS[self._profile.scheduler].lab_properties
        for directory in self._results_directories:
            directory.write_environment(properties)

    def _build_cell_parameters(self) -> dict[str, str]:
        profile = self._options.profile
        context = {CONTEXT_PARAMETER: profile.context} if profile.context else {}
        versions = {name: self._target.get_version(name) for name in self._list_overridden_components()}
        is_overridden = GPU_ALLOCATION in self._runner.config.userdata
        allocation = {GPU_ALLOCATION: profile.gpu_allocation} if is_overridden else {}
        scheduler = {SCHEDULER: profile.scheduler} if SCHEDULER in self._runner.config.userdata else {}
        return {"cluster": profile.name, **context, **versions, **allocation, **scheduler}

    def _list_overridden_components(self) -> list[str]:
        return [name for name in self._options.profile.versions if name in self._runner.config.userdata]

    def _get_max_workers(self) -> int:
        """Return the worker limit. behave's `jobs` defaults to 1, so 1 applies only if the command line sets it."""
        config = self._runner.config
        is_explicit = config.jobs != 1 or any(JOBS_FLAG.fullmatch(argument) for argument in sys.argv[1:])
        return max(1, config.jobs) if is_explicit else self._target.max_concurrent_scenarios
