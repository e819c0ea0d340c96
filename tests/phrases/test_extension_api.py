"""Field types, duplicate phrases, and exceptions in the planning pass. No test here starts a lab."""

import pytest
from harness import create_project, run_feature, run_rackproof, write_file

IMPORTS = """
import behave
from rackproof.errors import Unsupported
from rackproof.phrases import Field, add_field, given, then, when
"""
FEATURE = "Feature: F\n  Scenario: S\n    Given the team red exists\n"
TEAM_FIELD = 'add_field("team", Field(r"\\w+", lambda story, text: text.upper(), "<team>"))\n'
TEAM_PHRASE = '@given("the team {team} exists")\ndef add_team(story, team):\n    assert team == "RED"\n'


def run_check(directory, first_file, last_file):
    """Run `rackproof check`. `first_file` is loaded before the built-in steps, and `last_file` after them."""
    create_project(directory, FEATURE)
    write_file(directory / "steps/a.py", IMPORTS + first_file)
    write_file(directory / "steps/z.py", IMPORTS + last_file)
    process = run_rackproof("check", cwd=directory)
    assert "Traceback" not in process.stderr
    return process.returncode, process.stdout + process.stderr


@pytest.mark.parametrize(
    ("first_file", "last_file"),
    [
        (TEAM_PHRASE, TEAM_FIELD),
        (TEAM_FIELD, TEAM_PHRASE),
        (TEAM_FIELD + TEAM_PHRASE, TEAM_FIELD),
        (TEAM_FIELD + TEAM_PHRASE + '@given("a file {path}")\ndef read_file(story, path): ...', ""),
    ],
)
def test_field_type_is_independent_of_load_order(tmp_path, first_file, last_file):
    assert run_check(tmp_path, first_file, last_file) == (0, "No mistakes in 1 scenario.\n")


PLAIN_STEP = '@behave.step("the team {name:w} exists")\ndef add_plain_team(context, name): ...\n'
DUPLICATE = TEAM_PHRASE.replace("given", "when").replace("{team}", "{other:team}")


@pytest.mark.parametrize(
    ("first_file", "last_file", "expected"),
    [
        (TEAM_PHRASE, "", ['Unknown field type "team"', "a.py:4"]),
        (TEAM_FIELD, TEAM_FIELD.replace("upper", "lower"), ["two different definitions", "a.py:4", "z.py:4"]),
        (TEAM_FIELD.replace('"team"', '"count"'), "", ["two different definitions", "a.py:4", "fields.py"]),
        (TEAM_FIELD.replace('"team"', '"path"'), "", ["two different definitions", "a.py:4", "twin_steps.py"]),
        (TEAM_FIELD.replace("w+", "w("), TEAM_PHRASE, ["is invalid", "z.py:4"]),
        (TEAM_FIELD + TEAM_PHRASE, DUPLICATE, ["defined twice", "a.py:5", "z.py:4"]),
        (TEAM_FIELD, TEAM_PHRASE * 2, ["defined twice", "z.py:4", "z.py:7"]),
        ("", '@when("{work} finishes")\ndef finish(story, work): ...', ["defined twice", "z.py:4", "work_steps.py"]),
        (PLAIN_STEP, TEAM_FIELD + TEAM_PHRASE, ["my.feature:3: This step matches 2", "a.py:4", "z.py:5"]),
        (TEAM_FIELD + TEAM_PHRASE, PLAIN_STEP, ["my.feature:3: This step matches 2", "a.py:5", "z.py:4"]),
        (PLAIN_STEP, PLAIN_STEP, ["has already been defined", "a.py:4", "z.py:4"]),
    ],
)
def test_conflicting_definition_is_reported_with_locations(tmp_path, first_file, last_file, expected):
    exit_code, output = run_check(tmp_path, first_file, last_file)
    assert exit_code == 1
    assert [text for text in expected if text not in output] == [], output


def test_duplicate_phrase_stops_behave(tmp_path):
    run = run_feature(tmp_path, FEATURE, steps=IMPORTS + TEAM_FIELD + TEAM_PHRASE * 2)
    assert (run.exit_code, run.outcomes, "defined twice" in run.output) == (1, {}, True)


PLANNING_STEPS = """
@given("a missing device")
def require_device(story):
    story.notes.append("Loaded from <b>*here*")
    raise Unsupported("No <i>device.")

@given("a bug")
def raise_key_error(story):
    {}["missing"]

@given("a broad handler")
def catch_everything(story):
    try:
        story.stage
    except Exception:
        raise AssertionError("caught the end of the planning pass")
"""
UNSUPPORTED_FEATURE = """
Feature: Planning
  Scenario: Unsupported
    Given a broad handler
    And a missing device
    When "unknown" finishes
  Scenario: Also unsupported
    Given a missing device
"""


def test_planning_exception_affects_one_scenario_and_reports_show_cause_and_notes(tmp_path):
    feature = (
        f"{UNSUPPORTED_FEATURE}  Scenario: Bug\n    Given a bug\n"
        "  Scenario: Undefined\n    Given a missing device\n    And no such step\n"
    )
    run = run_feature(tmp_path, feature, steps=IMPORTS + PLANNING_STEPS)
    assert run.outcomes == {
        "Unsupported": "unsupported",
        "Also unsupported": "unsupported",
        "Bug": "broken",
        "Undefined": "broken",
    }
    assert "KeyError: 'missing'" in run.get_message("Bug")
    assert "Loaded from &lt;b&gt;*here*" in run.results["Unsupported"]["descriptionHtml"]
    assert run_rackproof("report", "--no-allure", cwd=tmp_path).returncode == 0
    summary, page = ((run.reports / name).read_text() for name in ("summary.md", "index.html"))
    assert summary.count(r"- No \<i\>device.") == summary.count(r"- Loaded from \<b\>\*here\*") == 1
    assert "<li>No &lt;i&gt;device." in page and "<li>Loaded from &lt;b&gt;*here*" in page


def test_check_and_doctor_report_unsupported_step(tmp_path):
    create_project(tmp_path, UNSUPPORTED_FEATURE, IMPORTS + PLANNING_STEPS)
    check = run_rackproof("check", cwd=tmp_path)
    assert (check.returncode, "my.feature:4: Unsupported: No <i>device." in check.stdout) == (0, True)
    assert run_rackproof("check", "-D", "unsupported=fail", cwd=tmp_path).returncode == 1
    assert "Cannot run. No <i>device." in run_rackproof("doctor", cwd=tmp_path).stdout


DECORATOR = "def wrap(function):\n    return lambda story: function(story)\n"
RED_PHRASE = '@given("the team red exists")\n'
WRAPPED_PHRASE = RED_PHRASE + "@wrap\ndef add_team(story): ...\n"


@pytest.mark.parametrize(
    "definition",
    [
        RED_PHRASE + "async def add_team(story): ...",
        RED_PHRASE + "def add_team(story): yield",
        RED_PHRASE + "async def add_team(story): yield",
        DECORATOR + RED_PHRASE + "@wrap\nasync def add_team(story): ...",
        DECORATOR + RED_PHRASE + "@wrap\ndef add_team(story): yield",
        '@behave.given("the team red exists")\ndef add_team(context): yield',
    ],
)
def test_step_whose_body_never_runs_is_rejected(tmp_path, definition):
    exit_code, output = run_check(tmp_path, definition, "")
    assert exit_code != 0
    assert "its body never runs" in output


def test_duplicate_phrases_behind_one_decorator_are_rejected(tmp_path):
    exit_code, output = run_check(tmp_path, DECORATOR + WRAPPED_PHRASE * 2, "")
    assert exit_code != 0
    assert "defined twice: at steps/a.py:6 and at steps/a.py:9" in output
