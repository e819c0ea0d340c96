"""`rackproof explore`: scenario generation, shrinking, and one search on a real lab."""

import pytest
from harness import ROOT, create_project, run_behave, run_rackproof, write_file

from rackproof.explore import session
from rackproof.explore.edits import apply_edits, compute_size, list_edits
from rackproof.explore.generation import INVARIANTS, generate_scripts
from rackproof.explore.script import format_gherkin
from rackproof.explore.search import Search
from rackproof.explore.trials import Trial
from rackproof.report.results import Outcome
from rackproof.runner.project import plan_feature_files


@pytest.fixture(scope="module")
def scripts():
    return generate_scripts(24, "tests")


def test_generation_is_deterministic_for_each_seed():
    assert generate_scripts(4, "one") == generate_scripts(4, "one") != generate_scripts(4, "two")


def test_generated_scenarios_are_valid(scripts, tmp_path):
    text = "Feature: Stories\n" + "".join(format_gherkin(str(index), script) for index, script in enumerate(scripts))
    planning_result = plan_feature_files(
        [ROOT / "features/invariants.feature", write_file(tmp_path / "all.feature", text)], {}
    )
    assert planning_result.error_messages == []
    assert len(planning_result.plans) > len(scripts) == 24


def test_edits_reduce_script_size_and_keep_last_step(scripts):
    for script in scripts:
        for edit in list_edits(script):
            simplified = apply_edits(script, [edit])
            assert compute_size(simplified) < compute_size(script), edit
            assert simplified[-1] == script[-1]


def run_trials_with_injected_bugs(scripts):
    """Simulate a cluster with two bugs that violate the same invariant: one with slices, one with cohorts."""

    def run_trial(script):
        for index, step in enumerate(script):
            preceding_text = format_gherkin("", script[:index])
            if step.sentence == INVARIANTS[0] and ("| slices" in preceding_text or "cohort" in preceding_text):
                return Trial(script[: index + 1], Outcome.FAILED, "Expected: otherwise")
        return Trial(script, Outcome.PASSED, "")

    return list(map(run_trial, scripts))


def test_search_distinguishes_and_minimizes_two_bugs():
    search = Search("tests", run_trials_with_injected_bugs)
    while not search.findings or search.pending_failures or not all(finding.is_minimal for finding in search.findings):
        search.run_round()
        assert search.scenario_count < 400
    minimal_scripts = sorted(
        (finding.trial.script for finding in search.findings), key=lambda script: script[0].keyword
    )
    assert [len(script) for script in minimal_scripts] == [2, 2]
    assert (minimal_scripts[0][0].sentence, len(minimal_scripts[0][0].rows)) == ("these queues form a cohort:", 1)
    assert [row[0] for row in minimal_scripts[1][0].rows] == ["pods", "each pod needs", "slices"]


def test_setup_failure_is_not_reported_as_finding():
    search = Search("tests", lambda scripts: [Trial(script[:1], Outcome.FAILED, 'No "node-1"') for script in scripts])
    search.run_round()
    assert (search.findings, len(search.inconclusive_trials)) == ([], search.scenario_count)


def test_crash_fails_search_and_saves_scenario(tmp_path, monkeypatch):
    def run_crashing_trials(scripts, **_):
        return [
            Trial(scripts[0], Outcome.BROKEN, "kueue exited"),
            *(Trial(script, Outcome.PASSED, "") for script in scripts[1:]),
        ]

    monkeypatch.setattr(session, "run_trials", run_crashing_trials)
    assert not session.ExplorationSession({}, "tests", tmp_path).run(minutes=0)
    [file] = tmp_path.glob("unanswered-*.feature")
    assert "# kueue exited" in file.read_text()


def test_findings_are_written_when_search_is_interrupted(tmp_path, monkeypatch):
    rounds = iter([run_trials_with_injected_bugs])
    monkeypatch.setattr(session, "run_trials", lambda scripts, **_: next(rounds)(scripts))
    with pytest.raises(StopIteration):
        session.ExplorationSession({}, "tests", tmp_path).run(minutes=10)
    assert "It was not run again" in next(tmp_path.glob("finding-*.feature")).read_text()


@pytest.mark.parametrize(
    ("arguments", "says"),
    [(["-D", "cluster=existing"], "runs only on the lab"), (["-D", "kubernetes=1.24"], "needs Kubernetes 1.29")],
)
def test_explore_rejects_unsupported_target_or_version(arguments, says):
    completed = run_rackproof("explore", *arguments)
    assert (completed.returncode, says in completed.stderr) == (1, True), completed.stderr


@pytest.mark.extra
def test_one_round_finds_real_bug_with_reproducing_file(tmp_path):
    create_project(tmp_path, "")
    completed = run_rackproof("explore", "--seed", "tests", "--minutes", "0", cwd=tmp_path)
    assert completed.returncode == 1, completed.stdout + completed.stderr
    reproducible_files = [path for path in (tmp_path / "reports/findings").iterdir() if "in 3 of 3" in path.read_text()]
    run = run_behave(tmp_path / "again", min(reproducible_files, key=lambda path: path.stat().st_size), cwd=tmp_path)
    assert list(run.outcomes.values()) == ["failed"]
