"""Test the commands in docs/tutorial.md and the custom steps in docs/extending.md."""

import os
import re
import subprocess

import pytest
from harness import BIN_DIRECTORY, ROOT, RUN_TIMEOUT_SECONDS, run_feature
from own_cluster import build_production_environment, start_cluster_with_steps
from small_clusters import RACK, build_job, write_objects

from rackproof.scenario.judge import judge_of
from rackproof.twin.applier import load_objects
from rackproof.twin.manifests import submit_manifest
from rackproof.twin.user_nodes import load_nodes

WORKLOAD_HASH = re.compile(r"-[0-9a-f]{5}\b")


def read_code_blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.extra
def test_tutorial_commands_produce_documented_output(tmp_path):
    sample_directory, cwd_file, output, output_block_count = ROOT / "rackproof/starter/sample", tmp_path / "pwd", "", 0
    cwd_file.write_text(str(tmp_path))
    pending_job = write_objects(tmp_path / "finetune.yaml", [build_job("finetune", "research", 3, 4, RACK)])
    jobs = [(submit_manifest, str(path), None, None) for path in ("jobs/pretrain.yaml", "jobs/chat.yaml", pending_job)]
    steps = [(load_nodes, "nodes.yaml"), (load_objects, "queues"), *jobs]
    with start_cluster_with_steps(sample_directory, *steps) as production:
        judge_of(production).wait_until_stable()
        environment = {
            **os.environ,
            **build_production_environment(production, tmp_path),
            "PATH": f"{BIN_DIRECTORY}:{os.environ['PATH']}",
        }
        for language, block in read_code_blocks("tutorial.md"):
            if language == "text":
                output_block_count += 1
                for line in block.splitlines():
                    assert WORKLOAD_HASH.sub("", line.strip()) in WORKLOAD_HASH.sub("", output)
                continue
            process = subprocess.run(
                ["bash", "-ec", f"{block}pwd > {cwd_file}"],
                cwd=cwd_file.read_text().strip(),
                env=environment,
                capture_output=True,
                text=True,
                timeout=RUN_TIMEOUT_SECONDS,
            )
            output = process.stdout + process.stderr
            assert process.returncode == ("# fails" in block), block + output
    assert output_block_count == 6


def test_documented_custom_steps_work_with_built_in_steps(lab, tmp_path):
    phrase_source, behave_source = (block for _, block in read_code_blocks("extending.md"))
    feature = """
        Feature: Our own steps
          Scenario Outline: At most <count>
            Given the usual cluster
            When the job "bert" is submitted to "training" with 4 pods of 1 GPU each
            Then "bert" has at most <count> pods on a node

            Examples:
              | count |
              | 2     |
              | 1     |
    """
    run = run_feature(tmp_path, feature, steps=phrase_source + behave_source)
    passing, failing = sorted(run.outcomes, reverse=True)
    assert (run.outcomes[passing], run.outcomes[failing]) == ("passed", "failed"), run.output
    assert "it has more on node-1, node-2" in run.get_message(failing)
