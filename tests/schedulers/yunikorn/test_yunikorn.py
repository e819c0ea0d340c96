"""Test the lab's YuniKorn configuration."""

import pytest
from harness import run_feature

pytestmark = pytest.mark.extra

FEATURE = """
    Feature: Mine
      Scenario: No queue
        Given 1 block of 1 rack of 1 node, each with 4 CPUs
        And the pod "db" is running with 2 CPUs, scheduled by YuniKorn
        Then the queue of "db" is a declared one
"""
STEPS = """
    from rackproof.phrases import then
    from rackproof.schedulers.yunikorn.connection import get_connection

    @then("the queue of {work} is a declared one")
    def declared(story, work):
        api = get_connection(story).api
        queue = api.get_queue(api.get_application(work.object_name)["queueName"])
        assert queue["isManaged"], queue["queuename"]
"""


def test_pod_without_queue_is_assigned_managed_queue(tmp_path):
    run = run_feature(tmp_path, FEATURE, steps=STEPS)
    assert run.outcomes == {"No queue": "passed"}, run.output
