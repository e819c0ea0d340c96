"""Test Rackproof as installed from a wheel, outside its checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BIN_DIRECTORY, ROOT, RUN_TIMEOUT_SECONDS, run_rackproof, write_file


def run_command(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
    process = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=RUN_TIMEOUT_SECONDS
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Return the bin directory of a new virtualenv. The wheel is built from the sdist, as an installer does."""
    directory = tmp_path_factory.mktemp("installed")
    run_command(
        BIN_DIRECTORY / "uv",
        "build",
        "--quiet",
        "--python",
        sys.executable,
        "--out-dir",
        directory / "dist",
        ROOT,
        cwd=directory,
    )
    run_command(BIN_DIRECTORY / "uv", "venv", "--quiet", "--python", sys.executable, "venv", cwd=directory)
    constraints = write_file(directory / "pins.txt", (ROOT / "requirements.txt").read_text().replace("-e .", ""))
    [wheel] = directory.glob("dist/*.whl")
    run_command(
        BIN_DIRECTORY / "uv",
        "pip",
        "install",
        "--quiet",
        "--python",
        "venv",
        "--constraints",
        constraints,
        wheel,
        cwd=directory,
    )
    return directory / "venv/bin"


def test_new_project_passes_without_changes(installed, tmp_path):
    run_command(installed / "rackproof", "init", "demo", cwd=tmp_path)
    assert "2 scenarios passed, 0 failed, 0 skipped" in run_command(installed / "behave", cwd=tmp_path / "demo")
    assert (tmp_path / "demo/requirements.txt").read_text().endswith(".whl\n")
    assert (tmp_path / "demo/.github/workflows/rackproof.yml").exists()


def test_installed_suite_is_complete_and_runs(installed, lab, tmp_path):
    def read_feature_files(project):
        return {file.relative_to(project): file.read_bytes() for file in project.glob("features/**/*.*")}

    suite = tmp_path / "suite"
    run_command(installed / "rackproof", "init", "--suite", suite, cwd=tmp_path)
    suite_files = read_feature_files(suite)
    assert b"is submitted to" in suite_files.pop(Path("features/rackproof-steps.js"))
    assert suite_files == read_feature_files(ROOT)
    assert run_command(installed / "rackproof", "check", cwd=suite) == run_rackproof("check").stdout
    lines = (suite / "features/tas.feature").read_text().splitlines()
    first_scenario_line = next(number for number, line in enumerate(lines, 1) if "Scenario:" in line)
    assert "1 scenario passed" in run_command(
        installed / "behave", f"features/tas.feature:{first_scenario_line}", cwd=suite
    )


def test_init_does_not_overwrite_existing_file(tmp_path):
    existing_file = write_file(tmp_path / "nodes.yaml", "mine")
    process = run_rackproof("init", tmp_path)
    assert (process.returncode, existing_file.read_text(), list(tmp_path.iterdir())) == (1, "mine", [existing_file])
    assert "already has nodes.yaml" in process.stderr
