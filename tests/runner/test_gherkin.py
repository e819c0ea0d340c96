"""Gherkin that behave would ignore is reported with its line number. Description text is accepted."""

import re
import textwrap

import pytest
from harness import ROOT, create_project, run_behave, run_feature, run_rackproof, write_file

from rackproof.runner.feature_files import get_syntax_errors, parse_file
from rackproof.runner.project import load_steps

load_steps(ROOT)

GIVEN = 'Given a queue "team" with a quota of 1 GPU'
VALID = f"  Scenario: Valid\n    {GIVEN}\n"
OUTLINE = f"  Scenario Outline: Rows\n    {GIVEN}\n"
ROWS = "    Examples:\n      | n |\n      | 2 |\n"

# The text after the Feature heading. ">>" marks each line that must be reported.
INVALID = {
    "lower-case outline": f">>  Scenario outline: x\n    {GIVEN}\n{VALID}",
    "lower-case scenario, undefined step": f">>  scenario: x\n    Given something new\n{VALID}",
    "no colon": f">>  Scenario x\n    {GIVEN}\n{VALID}",
    "no colon, no indentation": f">>Scenario x\n{GIVEN}\n{VALID}",
    "space before colon": f">>  Scenario : x\n    {GIVEN}\n{VALID}",
    "two misspelt headings": f">>  Senario: x\n    {GIVEN}\n>>  Scenaro: y\n    {GIVEN}\n{VALID}",
    "misspelt Background": f">>  Backgroud:\n    {GIVEN}\n{VALID}",
    "Background with no colon": f">>  Background\n    {GIVEN}\n{VALID}",
    "Background inside a scenario": f"  Scenario: x\n>>  Background:\n    {GIVEN}\n",
    "scenario inside a Background": f"  Background:\n>>  Scenario x\n    {GIVEN}\n{VALID}",
    "misspelt Rule": f">>  Rul: x\n{VALID}",
    "Rule with no colon": f">>Rule quota is kept\n{VALID}",
    "Rule with no scenario": f">>  Rule: x\n  Rule: y\n{VALID}",
    "dash for a colon, undefined step": f'  Rule: x\n>>  Scenario - y\n  Then "a" rusn\n{VALID}',
    "no colon, punctuated step": f'  Rule: x\n>>  Scenario y.\n    Then "a" runs.\n{VALID}',
    "unknown heading, undefined step": f"  Rule: x\n  Test: y\n>>    Then every queue is opne\n{VALID}",
    "undefined step with a name": f'  Rule: x\n>>    Then "a" rusn\n{VALID}',
    "Background with no colon, misspelt step": f">>  Background\n    Gvien something new\n{VALID}",
    "step under a Feature": f"  Prose.\n>>  {GIVEN}\n{VALID}",
    "step under a Rule": f"  Rule: x\n>>    {GIVEN.lower().replace('gpu', 'GPU')}\n{VALID}",
    "undefined steps under a Rule": f"  Rule: x\n>>    Given a thing\n    Then another\n{VALID}",
    **{
        f"first step {line!r}": f"  Scenario: x\n    Says: something\n>>    {line}\n    {GIVEN}\n"
        for line in (
            'Than "a" runs',
            'than "a" runs',
            'Than "a" runs.',
            'Then: "a" runs',
            'Then"a" runs',
            'Thne "a" rusn',
            'Adn "a" runs',
            '"a" runs',
            'Expect "a" runs',
            'Expect: "a" runs',
            'Then: "a" runs.',
            'Then: "a" rusn',
            '"a" runs.',
            '1. Then "a" runs',
            '- Then "a" rusn',
            'Verify that "a" runs',
            'Them "a" rusn',
            'Thin "a" rusn',
            "Than every queue is opne",
            'Than "a" runs\n    across 2 nodes',
            "Than every queue\n    is open",
        )
    },
    "first step before And": f'  Background:\n>>    Gvien a queue "q" with a quota of 1 GPU\n    And "a" runs\n{VALID}',
    "first step of an outline": f'  Scenario Outline: x\n>>    Adn "a" runs across <n> nodes\n    {GIVEN}\n{ROWS}',
    "no Examples": f">>{OUTLINE}{VALID}",
    "no table": f"{OUTLINE}>>    Examples:\n{VALID}",
    "no rows": f"{OUTLINE}{ROWS}>>    Examples:\n      | n |\n",
    "misspelt Examples": f"{OUTLINE}>>    Exmples:\n      | n |\n      | 2 |\n",
    "duplicate column": f"{OUTLINE}    Examples:\n>>      | n | n |\n      | 1 | 2 |\n",
    "unclosed row": f"{OUTLINE}{ROWS}>>      | 12\n",
    "unclosed doc string": f'{VALID}>>    """\n    text\n    Then "a" runs\n',
    "trailing tag": f"{VALID}>>  @alone\n",
}
PROSE = [
    "When a node is lost, its work moves.\nAnd nobody is paged.\nBut only once",
    "When a node fails we expect the job to move\nAnd nobody is paged",
    'When "bert" finishes\nits quota is free again.',
    'Then "bert" waits because the quota is used up, as intended.',
    "Given enough time, it runs.\nThen it ends.",
    'Says: "bert" waits because there is no room for it',
    'The "bert" job is large',
    "They wait",
    "Background jobs are evicted first",
    "Scenario names are\nshort.",
    "Rule of thumb: keep it small",
    "Role: administrator",
    "Rules:\n  - one\n  - two",
    "Examples of this are common",
    "There is one more\nrule: quota comes first.",
    "As an operator\nI want fair queues\nSo that nobody starves",
    "| a | b |",
    "Feature gates\n  TopologyAwareScheduling is on",
    "Background\n  The cluster is shared by two teams.",
    "Thin nodes are preferred",
    "Went wrong in 0.17",
]


def list_error_lines(directory, text):
    file = write_file(directory / "case.feature", text)
    errors = {error for scenario in parse_file(str(file)).walk_scenarios() for error in get_syntax_errors(scenario)}
    return sorted(int(re.search(r"case\.feature:(\d+): ", error)[1]) for error in errors)


@pytest.mark.parametrize("name", INVALID)
def test_ignored_gherkin_is_reported_with_its_line(tmp_path, name):
    text = f"Feature: F\n{INVALID[name]}"
    expected = [number for number, line in enumerate(text.splitlines(), 1) if line.startswith(">>")]
    assert list_error_lines(tmp_path, text.replace(">>", "")) == expected


@pytest.mark.parametrize("prose", PROSE)
def test_description_text_is_accepted(tmp_path, prose):
    description = textwrap.indent(prose, "  ")
    # Under a scenario, behave itself parses a line that starts with a keyword as a step.
    scenario_description = "" if re.match("Given|When|Then", prose) else textwrap.indent(prose, "    ")
    text = f"Feature: F\n{description}\n\n  Rule: R\n{description}\n  Scenario: S\n{scenario_description}\n    {GIVEN}"
    assert list_error_lines(tmp_path, text) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# language: english\nFeature: F\n", [1]),
        ("# Only a comment\n", [1]),
        ("Feature: F\n", [1]),
        ('# language: de\nFunktionalität: F\n  Szenario: S\n    Wenn "a" finishes\n', []),
        ('# language: de\nFunktionalität: F\n  Szenario: S\n    Dan "a" runs\n    Dann "a" runs\n', [4]),
        ('# language: de\nFunktionalität: F\n  Scenario: S\n    Then "a" runs\n', [3]),
        ('# language: fr\nFonctionnalité: F\n  Scénario: S\n    Etant doné que "a" runs\n    Alors "a" runs\n', [4]),
    ],
)
def test_languages_and_files_without_scenarios(tmp_path, text, expected):
    assert list_error_lines(tmp_path, text) == expected


def test_syntax_errors_fail_check_behave_and_report(tmp_path):
    feature = f"""
    Feature: F
      Rule: Has an ignored scenario
        Scenario outline: x
          {GIVEN}

      Rule: Has an ignored step
        @selected
        Scenario: First step
          Than "a" runs
          {GIVEN}
    """
    write_file(tmp_path / "features/empty.feature", "# To do")
    run = run_feature(tmp_path, feature, "features/empty.feature", "--tags=@selected", "--name=First", "--junit")
    check = run_rackproof("check", cwd=tmp_path)
    assert (run.exit_code, check.returncode, list(run.outcomes.values())) == (1, 1, ["broken"] * 3)
    assert check.stdout.endswith("3 mistakes in 1 scenario.\n")
    assert run_rackproof("report", "--no-allure", cwd=tmp_path).returncode == 0
    summary = (run.reports / "summary.md").read_text()
    assert "3 of 3 promises could not be checked" in summary
    for location in ("my.feature:3: ", "my.feature:9: ", "empty.feature:1: "):
        assert location in run.output and location in check.stdout and location in summary
    assert 'errors="2"' in (run.reports / "TESTS-features.my.xml").read_text()


def test_empty_examples_table_preserves_other_rows(tmp_path):
    file = write_file(tmp_path / "case.feature", f"Feature: F\n{OUTLINE}{ROWS}    Examples:\n")
    assert [scenario.line for scenario in parse_file(str(file)).walk_scenarios()] == [6, 7]


def test_selection_by_line_does_not_hide_error(tmp_path):
    create_project(tmp_path, f"Feature: F\n{OUTLINE}  @needs:kueue>=99\n{VALID}")
    run = run_behave(tmp_path / "reports", "features/my.feature:5", cwd=tmp_path)
    assert (run.exit_code, run.outcomes) == (1, {"Rows": "broken", "Valid": "unsupported"})


def test_bullet_list_under_feature_is_accepted(tmp_path):
    assert list_error_lines(tmp_path, f"Feature: F\n  Rules:\n  - every queue is open\n\n{VALID}") == []
