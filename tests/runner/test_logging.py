"""RACKPROOF_LOG_LEVEL."""

import re

from harness import run_feature

FEATURE = """
    Feature: Mine
      Scenario: Runs
        Given 1 block of 1 rack of 1 node, each with 1 GPU
        And a queue "q" with a quota of 1 GPU
        When the job "bert" is submitted to "q" with 1 pod of 1 GPU each
        Then "bert" runs
"""


def test_debug_level_shows_each_wait_with_its_scenario(lab, tmp_path):
    run = run_feature(tmp_path, FEATURE, env={"RACKPROOF_LOG_LEVEL": "debug"})
    assert re.search(r'my.feature:2: Waiting for the queue "q" to become active', run.output), run.output
    assert 'Waiting for "bert" to match' in run.output
    assert "Waiting for" not in run_feature(tmp_path, FEATURE).output


def test_unknown_level_stops_run(tmp_path):
    run = run_feature(tmp_path, FEATURE, env={"RACKPROOF_LOG_LEVEL": "loud"})
    assert run.exit_code and 'RACKPROOF_LOG_LEVEL is "loud"' in run.output
