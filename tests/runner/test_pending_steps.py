"""A step that raises StepNotImplementedError never counts as passed."""

from types import SimpleNamespace

from behave.model_type import Status
from behave.parser import parse_feature

from rackproof.report.results import Outcome
from rackproof.runner.outcome import build_result


def test_pending_step_in_wip_scenario_is_broken():
    (scenario,) = parse_feature("Feature: F\n  @wip\n  Scenario: S\n    Then x", filename="f.feature").scenarios
    scenario.steps[0].status = Status.pending_warn
    result = build_result(SimpleNamespace(scenario=scenario, steps=scenario.steps), is_aborted=False)
    assert result.outcome is Outcome.BROKEN
    assert "not implemented" in result.message
