"""Errors in features, profiles and options are reported without a cluster."""

import pytest
from harness import ROOT, create_project, run_feature, run_rackproof, write_file

from rackproof.runner.project import plan_feature_files

FEATURE_HEADER = """Feature: Mistakes
  Background:
    Given 1 block of 1 rack of 2 nodes, each with 1 GPU
    And a topology-aware queue "training" with a quota of 2 GPUs
"""
SUBMIT_STEP = 'When the job "bert" is submitted to "training" with 2 pods of 1 GPU each'
SUBMIT_WITH_SETTINGS_STEP = 'When the job "bert" is submitted to "training" with:'

# Each case: the scenario's lines, the index of the invalid line, and the expected message.
INVALID_STEPS = [
    ([SUBMIT_STEP.replace("training", "trainig")], 0, 'Unknown queue "trainig". Did you mean "training"?'),
    ([SUBMIT_STEP.replace("GPU", "TPU")], 0, 'Unknown unit "TPU"'),
    ([SUBMIT_STEP + ", required in one row"], 0, 'The choices are "zone", "block", "rack", "node"'),
    ([SUBMIT_STEP.replace("2 pods", "0 pods")], 0, "must be from 1 to 20,000"),
    ([SUBMIT_STEP, SUBMIT_STEP], 1, 'The name "bert" is taken by an earlier work'),
    ([SUBMIT_STEP, 'Then "bret" runs'], 1, 'Unknown work "bret". Did you mean "bert"?'),
    ([SUBMIT_STEP, 'Then "bert" waits because it rains'], 1, '"the quota is used up"'),
    ([SUBMIT_STEP, 'Then "bert" runs in a single rack'], 1, 'Did you mean: Then "bert" runs in one rack'),
    ([SUBMIT_STEP, 'Then "bert" Runs'], 1, "phrases are case-sensitive"),
    ([SUBMIT_STEP, 'Then "bert" uses 2 racks'], 1, 'Did you mean: Then "bert" runs across 2 racks'),
    ([SUBMIT_STEP + ", with high priority"], 0, "| each pod needs | 1 GPU | | priority | 100 |"),
    ([SUBMIT_STEP + ", required in one row"], 0, "# This leaves out: required, row"),
    ([SUBMIT_STEP, 'Then "bert" runs on nodes with the same "model=h100"'], 1, "is not the key of a label"),
    (
        ['When 2 jobs "trial" are submitted to "training" with 1 pod of 1 GPU each', 'Then "trial-3" runs'],
        1,
        '"trial-2"',
    ),
    ([SUBMIT_STEP, 'And "bert" runs'], 1, "This phrase is a Then step"),
    ([SUBMIT_STEP, 'Then "bert" runs', "| rank |", "| 0 |"], 1, "This step takes no table"),
    ([SUBMIT_STEP, 'Then "bert" runs with these ranks:'], 1, "This step needs a table"),
    ([SUBMIT_STEP, 'Then "bert" runs with these ranks:', "| rank | node |"], 2, "The table has no rows"),
    (
        [SUBMIT_STEP, 'Then "bert" runs with these ranks:', "| rank | node |", "| 0 | node-3 |"],
        3,
        'Unknown node "node-3"',
    ),
    ([SUBMIT_STEP, 'Then "bert" is given the flavor "h100"'], 1, 'Unknown flavor "h100"'),
    ([SUBMIT_STEP, 'When the node running rank 2 of "bert" is lost'], 1, '"bert" has no rank 2'),
    ([SUBMIT_STEP, 'When the pod of rank 7 of "bert" is deleted'], 1, '"bert" has no rank 7'),
    ([SUBMIT_STEP, 'When "bert" finishes', 'And "bert" finishes'], 2, '"bert" finished in an earlier step'),
    (
        [SUBMIT_WITH_SETTINGS_STEP, "| setting | value |", "| pods | 1 |", "| pod | 2 |"],
        3,
        'Unknown setting "pod". Did you mean "pods"?',
    ),
    (
        [SUBMIT_WITH_SETTINGS_STEP, "| setting | value |", "| pods | 1 |", "| Pods | 2 |"],
        3,
        'The setting "pods" is given twice',
    ),
    (
        [SUBMIT_WITH_SETTINGS_STEP.replace("job", "jab"), "| setting | value |", "| pods | 1 |"],
        0,
        'Unknown kind of work "jab"',
    ),
    (["Given these nodes:", "| node | gpus |", "| a | 1 |"], 1, 'Unknown column "gpus"'),
    (["Given these nodes:", "| node |", "| a |", "| a |"], 3, 'The name "a" is taken by an earlier node'),
    (["Given 1000 blocks of 1000 racks of 1000 nodes, each with 1 GPU"], 0, "a scenario may have 20,000"),
    (['When the node "node-1" is lost', 'And the node "node-1" is cordoned'], 1, "was lost in an earlier step"),
]
INVALID_TAGS = [
    ("@needs:kuue>=0.19", 'Did you mean "kueue"?'),
    ("@need:kueue>=0.19", "Did you mean one like @needs:kueue>=0.19?"),
    ("@needs:kueue=>0.19", "is not a range of releases"),
    ("@known-fault:kueue<0.19", "is not in the form of"),
    ("@known-fault:kueue<0.19:step-9:https://example.com", "names step 9, and the scenario has 1"),
]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    directory = tmp_path_factory.mktemp("mistakes")
    for index, (lines, _, _) in enumerate(INVALID_STEPS):
        write_file(directory / f"step-{index}.feature", "\n".join([FEATURE_HEADER + "  Scenario: Wrong", *lines]))
    for index, (tag, _) in enumerate(INVALID_TAGS):
        write_file(directory / f"tag-{index}.feature", f"{FEATURE_HEADER}  {tag}\n  Scenario: Wrong\n    {SUBMIT_STEP}")
    completed = run_rackproof("check", ".", cwd=directory, env={"RACKPROOF_CACHE": str(directory / "cache")})
    assert completed.returncode == 1
    assert not (directory / "cache").exists()
    return " ".join(completed.stdout.split())


def extract_message(report, location):
    assert report.count(location.partition(":")[0]) == 1
    return report.partition(location)[2].partition(".feature:")[0]


@pytest.mark.parametrize("number", range(len(INVALID_STEPS)))
def test_invalid_step_is_reported_with_line(report, number):
    _, offset, expected_message = INVALID_STEPS[number]
    assert expected_message in extract_message(report, f"step-{number}.feature:{6 + offset}:")


@pytest.mark.parametrize("number", range(len(INVALID_TAGS)))
def test_invalid_tag_is_reported_with_line(report, number):
    assert INVALID_TAGS[number][1] in extract_message(report, f"tag-{number}.feature:5:")


def test_check_accepts_bom_crlf_smart_quotes_and_nbsp(tmp_path):
    original_text = (ROOT / "features/tas.feature").read_text()
    edited_text = "\ufeff" + original_text.replace('"bert"', "“bert”").replace(" pods of", "\u00a0 pods of").replace(
        "\n", " \r\n"
    )
    (tmp_path / "saved.feature").write_bytes(edited_text.encode())
    completed = run_rackproof("check", tmp_path)
    assert (completed.returncode, completed.stdout) == (0, run_rackproof("check", "features/tas.feature").stdout)


@pytest.mark.parametrize(
    "step",
    [
        'Then "bert" runs.',
        'Then "bert" waits because the quota is used up.',
        "Then \u2018bert\u2019 runs",
        "Then 'bert' runs in one rack!",
        "Then \u201ebert\u201c runs",
        'Then\u00a0"bert" runs',
        'Then\t"bert" runs\u200b',
        'Then "bert" avoids the node "node\u20111"',
        'Then "training" uses 1 GPU.',
    ],
)
def test_typed_form_of_step_is_planned(tmp_path, step):
    file = write_file(tmp_path / "typed.feature", f"{FEATURE_HEADER}  Scenario: Typed\n{SUBMIT_STEP}.\n{step}")
    result = plan_feature_files([file], {})
    assert (result.error_messages, len(result.plans[0].steps)) == ([], 4)


def test_decomposed_name_is_found_and_printable_in_ascii(tmp_path):
    steps = SUBMIT_STEP.replace("bert", "caf\u00e9") + '\nThen "cafe\u0301" runs\nAnd "cafe\u0301" is pending'
    write_file(tmp_path / "a.feature", f"{FEATURE_HEADER}  Scenario: Accents\n{steps}")
    completed = run_rackproof("check", tmp_path, env={"PYTHONIOENCODING": "ascii"})
    assert r'Then "caf\xe9" waits' in completed.stdout
    assert completed.stdout.endswith("1 mistake in 1 scenario.\n")


def test_github_annotation_is_one_escaped_line_with_repository_path(tmp_path):
    steps = 'Then "50%" is pending'
    write_file(tmp_path / "project/features/a,b:c.feature", f"{FEATURE_HEADER}  Scenario: Wrong\n{steps}")
    completed = run_rackproof("check", "--github", cwd=tmp_path / "project", env={"GITHUB_WORKSPACE": str(tmp_path)})
    annotation, summary = completed.stdout.splitlines()
    assert annotation.startswith("::error file=project/features/a%2Cb%3Ac.feature,line=6,title=Rackproof::")
    assert 'Did you mean:%0A    Then "50%25" waits%0A' in annotation
    assert (summary, completed.returncode) == ("1 mistake in 1 scenario.", 1)


def test_github_annotation_of_unsupported_scenario_is_warning(tmp_path):
    write_file(tmp_path / "features/a.feature", "Feature: f\n  Scenario: s\n    Given idle quota is shared fairly")
    completed = run_rackproof("check", "--github", "-D", "scheduler=volcano", cwd=tmp_path)
    assert completed.stdout.startswith("::warning file=features/a.feature,line=3,")
    assert completed.returncode == 0


@pytest.mark.parametrize(
    ("content", "complaint"),
    [(FEATURE_HEADER.encode("utf-16"), "Save it as UTF-8"), (b"", "has no scenario"), (b"Given x", "bad.feature:1:")],
)
def test_unparsable_feature_file_is_reported(tmp_path, content, complaint):
    (tmp_path / "bad.feature").write_bytes(content)
    completed = run_rackproof("check", tmp_path)
    assert completed.returncode == 1
    assert complaint in completed.stdout


@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ("kubernets=1.33", 'Did you mean "-D kubernetes"?'),
        ("kubernetes=1.3", 'Unknown kubernetes version "1.3"'),
        ("cluster=locl", 'Did you mean "local"?'),
        ("shard=5/4", "names no share"),
        ("unsupported=fial", 'Did you mean "fail"?'),
    ],
)
def test_invalid_option_aborts_run_at_startup(tmp_path, option, complaint):
    run = run_feature(tmp_path, f"{FEATURE_HEADER}  Scenario: Fine\n    {SUBMIT_STEP}", "-D", option)
    assert run.exit_code == 1
    assert complaint in run.output
    assert "Traceback" not in run.output


@pytest.mark.parametrize(
    ("profile", "complaint"),
    [
        ("patiense: 5", 'Did you mean "patience"?'),
        ("patience: soon", "patience: Input should be a valid number"),
        ("versions: {kuee: 0.19}", 'Did you mean "kueue"?'),
        ("gpu: a\ngpu: b", 'Line 2 sets "gpu" a second time'),
        ("- a list", "one YAML document"),
        ("gpu: [", "line 2"),
    ],
)
def test_invalid_profile_is_reported(tmp_path, profile, complaint):
    create_project(tmp_path, f"{FEATURE_HEADER}  Scenario: Fine\n    {SUBMIT_STEP}")
    write_file(tmp_path / "clusters/mine.yaml", profile)
    completed = run_rackproof("check", "-D", "cluster=mine", cwd=tmp_path)
    assert completed.returncode == 1
    assert "mine.yaml" in completed.stderr
    assert complaint in completed.stderr
