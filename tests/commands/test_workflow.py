"""The GitHub workflow that `rackproof init` writes."""

import os
import subprocess

import pytest
import yaml
from harness import BIN_DIRECTORY, ROOT, RUN_TIMEOUT_SECONDS, run_rackproof, write_file

from rackproof.programs.base import get_cache_directory
from rackproof.programs.conda import CondaProgram
from rackproof.programs.install import install_programs

ACTIONLINT = CondaProgram(name="actionlint", version="1.7.12", package="actionlint", binaries=("actionlint",))
WORKFLOW_PATH = ".github/workflows/rackproof.yml"
COMPARE_STEP = "Compare with the base branch"


def run_git(directory, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *identity, *arguments], cwd=directory, check=True, capture_output=True)


@pytest.fixture
def project(tmp_path):
    assert run_rackproof("init", tmp_path / "my project").returncode == 0
    run_git(tmp_path / "my project", "init", "--initial-branch=main")
    return tmp_path / "my project"


def commit_files(project, *paths):
    run_git(project, "add", *paths)
    run_git(project, "commit", "--message=Change")


def check_out_pull_request(project):
    """Commit the working tree on a branch, and return a shallow clone of its merge into main, as GitHub makes."""
    run_git(project, "switch", "--create", "change")
    commit_files(project, ".")
    run_git(project, "switch", "main")
    run_git(project, "merge", "--no-ff", "--message=Merge", "change")
    depth = load_workflow(project)["jobs"]["features"]["steps"][0]["with"]["fetch-depth"]
    run_git(project.parent, "clone", f"--depth={depth}", project.as_uri(), "checkout")
    return project.parent / "checkout"


def load_workflow(project):
    return yaml.safe_load((project / WORKFLOW_PATH).read_text())


def run_steps(checkout, *names):
    """Run the named steps as GitHub's bash shell does. Return their exit statuses, the summary and the outputs."""
    workflow, runner_directory = load_workflow(checkout), checkout.parent / "runner"
    summary_file, output_file = write_file(runner_directory / "summary", ""), write_file(runner_directory / "out", "")
    environment = os.environ | workflow["env"]
    environment |= {"PATH": f"{BIN_DIRECTORY}:{environment['PATH']}", "RUNNER_TEMP": str(runner_directory)}
    environment |= {"GITHUB_STEP_SUMMARY": str(summary_file), "GITHUB_OUTPUT": str(output_file), "RUNNER_ARCH": "X64"}
    environment |= {"HOME": str(checkout.parent / "home"), "RACKPROOF_CACHE": str(get_cache_directory())}
    scripts = {step.get("name"): step.get("run") for step in workflow["jobs"]["features"]["steps"]}
    statuses = [
        subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", scripts[name]],
            cwd=checkout,
            env=environment,
            timeout=RUN_TIMEOUT_SECONDS,
        ).returncode
        for name in names
    ]
    return statuses, summary_file.read_text(), output_file.read_text()


def replace_text(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.extra
def test_workflows_pass_actionlint(project):
    assert install_programs([ACTIONLINT]) == {}
    files = [project / WORKFLOW_PATH, *(ROOT / ".github/workflows").iterdir()]
    process = subprocess.run([ACTIONLINT.install_directory / "bin/actionlint", *files], capture_output=True, text=True)
    assert (process.returncode, process.stdout + process.stderr) == (0, "")


def test_harmful_pull_request_fails_with_features_and_diff_in_summary(project):
    commit_files(project, ".")
    replace_text(project / "queues/research.yaml", "nominalQuota: 24", "nominalQuota: 4")
    replace_text(project / "nodes.yaml", 'pods: "110"', 'pods: "100"')
    checkout = check_out_pull_request(project)
    statuses, summary, _ = run_steps(checkout, "Check the feature files", "Run the features", "Report", COMPARE_STEP)
    assert statuses == [0, 1, 0, 0], summary
    features_summary, _, diff_summary = summary.partition("# Changes from the base branch")
    assert "the quota is too small" in features_summary
    assert all(text in diff_summary for text in ("pretrain", r"24 -\> 4", r"110 -\> 100")), diff_summary
    assert (checkout / "reports/allure/index.html").stat().st_size


def test_pull_request_that_adds_project_compares_nothing(project):
    commit_files(project, ".gitignore")
    statuses, summary, _ = run_steps(check_out_pull_request(project), COMPARE_STEP)
    assert statuses == [0]
    assert "Nothing was compared: the base branch has none of CLUSTER_PATHS" in summary


def test_comparison_error_fails_step_and_is_in_summary(project):
    commit_files(project, ".")
    write_file(project / "queues/research.yaml", "kind: [")
    statuses, summary, _ = run_steps(check_out_pull_request(project), COMPARE_STEP)
    assert statuses == [2]
    assert "queues/research.yaml:" in summary.partition("The comparison failed")[2]


def test_cache_is_saved_after_failure_under_key_of_its_contents(project):
    *_, key_step, save_step = load_workflow(project)["jobs"]["features"]["steps"]
    assert all(step["if"].startswith("always()") for step in (key_step, save_step))
    outputs = [run_steps(project, key_step["name"])[2]]
    for name in ("etcd-3.7.5", "kueue-0.19.2", "kueue-0.19.2"):
        (project.parent / "home/.cache/rackproof/programs" / name).mkdir(parents=True, exist_ok=True)
        outputs.append(run_steps(project, key_step["name"])[2])
    assert outputs[0] == ""
    assert outputs[1] != outputs[2] == outputs[3]
    assert outputs[3].startswith("key=rackproof-X64-")
