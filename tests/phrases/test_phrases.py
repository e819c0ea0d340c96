"""Test that the phrases, the feature files and the step reference are consistent."""

from functools import cache

import pytest
from behave.parser import parse_file
from harness import ROOT, run_rackproof

from rackproof.phrases.phrase import list_phrases
from rackproof.runner.project import load_steps, plan_feature_files

load_steps(ROOT)
PHRASES = list_phrases()


@cache
def load_scenarios(directory):
    files = sorted((ROOT / directory).rglob("*.feature"))
    return [scenario for file in files for scenario in parse_file(str(file)).walk_scenarios()]


@cache
def load_step_texts(directory):
    return {step.name for scenario in load_scenarios(directory) for step in scenario.all_steps}


@pytest.mark.parametrize("phrase", PHRASES, ids=lambda phrase: phrase.display_text)
def test_each_phrase_is_used_in_features(phrase):
    assert any(phrase.match(text) for text in load_step_texts("features"))


@pytest.mark.parametrize(
    "phrase", [phrase for phrase in PHRASES if phrase.step_type == "then"], ids=lambda phrase: phrase.display_text
)
def test_each_then_phrase_has_failing_scenario(phrase):
    assert any(phrase.match(scenario.steps[-1].name) for scenario in load_scenarios("tests/false_claims"))


def test_no_step_matches_two_phrases():
    for text in load_step_texts("features") | load_step_texts("tests/false_claims"):
        assert len([phrase.display_text for phrase in PHRASES if phrase.match(text)]) == 1, text


def test_scenario_requiring_optional_components_is_tagged_extra():
    for plan in plan_feature_files([ROOT / "features", ROOT / "tests/false_claims"], {}).plans:
        if plan.story.requirements.components - {"kueue", "kubernetes", "kwok"}:
            assert "extra" in plan.scenario.effective_tags, plan.scenario.location


def test_step_reference_is_current():
    generated = run_rackproof("steps", "--markdown").stdout
    assert (ROOT / "docs/steps.md").read_text() == generated, "run: rackproof steps --markdown > docs/steps.md"
