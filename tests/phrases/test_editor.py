"""The generated step definitions, alone and in the language server of Cucumber's editor extension."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from harness import create_project, run_behave, run_rackproof, write_file

from rackproof.phrases.editor import EDITOR_FILE
from rackproof.programs.allure import NODE_VERSION
from rackproof.programs.conda import create_environment

LANGUAGE_SERVER = "@cucumber/language-server@1.7.0"
"""The version in release 1.11 of the extension."""
OWN_STEPS = r"""
    import behave
    import rackproof.steps
    from rackproof.phrases import Field, add_field, then

    add_field("word", Field(r"(?P<team>ml|web)/\w+", lambda story, text: text, "<team>"))
    add_field("mood", Field(r"(?i:happy)", lambda story, text: text, "<mood>"))

    @then("{work} has at most {count} pod(s) on a node[, for {owner:word}]")
    def assert_pod_count(story, work, count, owner): ...

    @then('{work} is {mood} (and "done" 24/7)')
    def assert_mood(story, work, mood): ...

    @behave.step("the usual {size:d} nodes (or more)")
    def create_nodes(context, size): ...

    behave.use_step_matcher("re")

    @behave.when(r"(?P<hours>\d+) hours? pass")
    def pass_time(context, hours): ...
"""
OWN_FEATURE = """
    Feature: Own steps
      Scenario: Defined and undefined
        Given the usual 4 nodes (or more)
        And the usual many nodes (or more)
        When 2 hours pass
        Then "bert" has at most 1 pod on a node
        And "bert" has at most 2 pods on a node, for ml/ada
        And "bert" has at most 2 pods on a node, for hr/ada
        And "bert" is happy (and "done" 24/7)
        And "bert" is pending
        And "bert" waits because it rains
"""
FEATURE = "Feature: f\n  Scenario: s\n    Given 0 nodes, each with 1 GPU"


@pytest.fixture(scope="module")
def server_result(tmp_path_factory):
    """Run the server on a project from `init --suite` with steps of its own."""
    prefix, project = tmp_path_factory.mktemp("npm"), tmp_path_factory.mktemp("project")
    create_environment("nodejs", NODE_VERSION, prefix / "node", tmp_path_factory.mktemp("scratch"))
    env = {**os.environ, "PATH": f"{prefix / 'node/bin'}{os.pathsep}{os.environ['PATH']}"}
    # The server looks for its grammars in its own node_modules, so it must be installed as with `--global`.
    install_options = ["--install-strategy=shallow", "--ignore-scripts", "--omit=optional", "--no-audit"]
    packages = [LANGUAGE_SERVER, "vscode-jsonrpc@8"]
    subprocess.run(["npm", "install", *install_options, "--prefix", prefix, *packages], env=env, check=True)
    assert run_rackproof("init", "--suite", project).returncode == 0
    write_file(project / "steps/my_steps.py", OWN_STEPS)
    write_file(project / "features/own.feature", OWN_FEATURE)
    run_rackproof("check", "features/own.feature", cwd=project)
    partial_steps = ["Given racks of", "Then waits because quota", "Then at most on a node"]
    command = ["node", Path(__file__).with_name("language_client.mjs"), prefix, project, *partial_steps]
    return json.loads(subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE, timeout=300).stdout)


@pytest.mark.extra
def test_language_server_marks_only_undefined_steps(server_result):
    assert server_result["errors"] == []
    assert server_result["diagnostics"] == {
        "features/own.feature": [
            "Undefined step: the usual many nodes (or more)",
            'Undefined step: "bert" has at most 2 pods on a node, for hr/ada',
            'Undefined step: "bert" is pending',
            'Undefined step: "bert" waits because it rains',
        ]
    }


@pytest.mark.extra
def test_language_server_completes_built_in_and_own_phrases(server_result):
    completions = server_result["completions"]
    assert "{count} rack(s) of {count} node(s), each with {amount}" in completions["Given racks of"]
    snippet = completions["Then waits because quota"]["{work} waits because the quota is used up"]
    assert snippet.endswith("|} waits because the quota is used up")
    assert "{work} has at most {count} pod(s) on a node" in completions["Then at most on a node"]


def test_init_writes_current_editor_file_and_keeps_existing_recommendations(tmp_path):
    recommendations = write_file(tmp_path / ".vscode/extensions.json", "{}")
    assert run_rackproof("init", tmp_path).returncode == 0
    initial_text = (tmp_path / EDITOR_FILE).read_text()
    assert run_rackproof("steps", "--editor", cwd=tmp_path).returncode == 0
    assert (tmp_path / EDITOR_FILE).read_text() == initial_text
    assert 'Then("{work} runs in one {level}");' in initial_text
    assert recommendations.read_text() == "{}"


def test_behave_refreshes_editor_file_only_if_present(tmp_path):
    create_project(tmp_path, FEATURE)
    run_behave(tmp_path / "reports", cwd=tmp_path)
    assert not (tmp_path / EDITOR_FILE).exists()
    run_rackproof("steps", "--editor", cwd=tmp_path)
    write_file(tmp_path / "steps/my_steps.py", OWN_STEPS)
    run_behave(tmp_path / "reports", cwd=tmp_path)
    assert 'Then("{work} has at most {count} pod(s) on a node");' in (tmp_path / EDITOR_FILE).read_text()


def test_foreign_file_is_not_replaced(tmp_path):
    create_project(tmp_path, FEATURE)
    file = write_file(tmp_path / EDITOR_FILE, "// mine")
    run_rackproof("check", cwd=tmp_path)
    assert "did not generate" in run_rackproof("steps", "--editor", cwd=tmp_path).stderr
    assert file.read_text() == "// mine"
