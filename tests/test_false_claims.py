"""Every Then step can fail.

Each scenario in `false_claims/` ends in a false assertion. Each description line that starts with "Says:" gives a
substring that the failure message must contain. RACKPROOF_TEST_OPTIONS adds options, such as `-D kueue=0.17.8`.
"""

import os
import shlex

import pytest
from behave.parser import parse_file
from harness import ROOT, run_behave

FILES = sorted((ROOT / "tests/false_claims").glob("*.feature"))
SCENARIOS = [scenario for file in FILES for scenario in parse_file(str(file)).walk_scenarios()]


def run_failing_scenarios(tmp_path_factory, tags):
    options = shlex.split(os.environ.get("RACKPROOF_TEST_OPTIONS", ""))
    return run_behave(tmp_path_factory.mktemp("reports"), "tests/false_claims", "--tags", tags, *options)


@pytest.fixture(scope="module")
def on_kueue(lab, tmp_path_factory):
    return run_failing_scenarios(tmp_path_factory, "not @extra")


@pytest.fixture(scope="module")
def on_further_programs(tmp_path_factory):
    return run_failing_scenarios(tmp_path_factory, "@extra and not @dashboard")


def generate_cases():
    for scenario in SCENARIOS:
        if "dashboard" not in scenario.effective_tags:
            is_extra = "extra" in scenario.effective_tags
            fixture = "on_further_programs" if is_extra else "on_kueue"
            yield pytest.param(scenario, fixture, id=scenario.name, marks=[pytest.mark.extra] * is_extra)


@pytest.mark.parametrize(("scenario", "fixture"), list(generate_cases()))
def test_false_assertion_fails_at_last_step_with_expected_message(scenario, fixture, request):
    run = request.getfixturevalue(fixture)
    message = run.get_message(scenario.name)
    *earlier_statuses, last_status = run.list_step_statuses(scenario.name)
    assert (set(earlier_statuses), last_status) == ({"passed"}, "failed"), message
    expected = [line.removeprefix("Says:") for line in scenario.description if line.startswith("Says:")]
    assert expected, "the scenario does not say what its failure should"
    for text in expected:
        assert " ".join(text.split()) in " ".join(message.split())
    assert "Traceback" not in run.output
