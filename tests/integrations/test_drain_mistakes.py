"""Invalid node pool and drain steps are reported without a cluster."""

import pytest
from harness import create_project, run_rackproof

FEATURE_HEADER = """
Feature: Mistakes
  Background:
    Given a node pool "general"
    And these workloads share one node from "general":
      | workload | kind       |
      | web      | deployment |
"""
RETIRE_STEP = "When that node is retired"
ORDER_STEP = "Then they stop in this order, each group gone before the next is touched:"
SHARED_NODE_STEP = 'Given these workloads share one node from "general":'
POOL_STEP_LINES = ('Given a node pool "other" with:', "| setting | value |")

INVALID_STEPS_BY_MESSAGE = {
    'No earlier step retires the node "general-1"': [ORDER_STEP, "| workloads |", "| web |"],
    'Unknown work "wbe"': [RETIRE_STEP, ORDER_STEP, "| workloads |", "| wbe |"],
    '"web" is listed twice': [RETIRE_STEP, ORDER_STEP, "| workloads |", "| web |", "| web |"],
    '"web" is not on the node "general-2"': [
        SHARED_NODE_STEP,
        "| workload |",
        "| b |",
        RETIRE_STEP,
        ORDER_STEP,
        "|workloads|",
        "| web |",
    ],
    "was retired in an earlier step": [RETIRE_STEP, RETIRE_STEP],
    "No node has been retired or removed so far": ['Then "web" is left alone'],
    "has no drain deadline": [RETIRE_STEP, "Then that node is gone by its deadline"],
    "has no limit": ['Then "web" gets no node because "general" is at its limit'],
    'is not marked "do not disrupt"': ['When "web" may be disrupted again'],
    "takes no time to stop": ['Given "web" is already stopping'],
    "Only a node from a pool can be retired": ["Given these nodes:", "|node|", "| a |", 'When the node "a" is retired'],
    'Did you mean "node-critical"?': [SHARED_NODE_STEP, "| workload | priority |", "| dns | node critical |"],
    "Only a deployment takes a number of pods": [
        SHARED_NODE_STEP,
        "| workload | kind | pods |",
        "| logs | daemon set | 2 |",
    ],
    "a node has room for 110": [SHARED_NODE_STEP, "| workload | pods |", "| many | 111 |"],
    "is not a whole number of seconds": [*POOL_STEP_LINES, "| drain deadline | 500ms |"],
    'Unknown architecture "x86"': [*POOL_STEP_LINES, "| architecture | x86 |"],
    "in CPUs and memory": ['Then "web" runs only on machines with 8 GPUs'],
}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    directory = tmp_path_factory.mktemp("project")
    lines = [
        line for index, steps in enumerate(INVALID_STEPS_BY_MESSAGE.values()) for line in (f"Scenario: {index}", *steps)
    ]
    *messages, _ = run_rackproof(
        "check", create_project(directory, FEATURE_HEADER + "\n".join(lines)), cwd=directory
    ).stdout.splitlines()
    assert len(messages) == len(INVALID_STEPS_BY_MESSAGE), messages
    return dict(zip(INVALID_STEPS_BY_MESSAGE, messages, strict=True))


@pytest.mark.parametrize("says", INVALID_STEPS_BY_MESSAGE)
def test_invalid_drain_step_is_reported(says, found):
    assert says in found[says]
