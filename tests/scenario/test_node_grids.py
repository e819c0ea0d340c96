"""The names, domains and labels of the nodes that the numbered forms add."""

import pytest
from harness import run_feature, write_file

from rackproof.runner.project import plan_feature_files

TABLE = "these nodes:\n| node | block | rack |\n| node-3 | b | rack-2 |"


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (["1 node", "1 node"], "block-1/rack-1/node-1 block-1/rack-1/node-2"),
        (["1 rack of 1 node", "1 rack of 1 node"], "block-1/rack-1/node-1 block-1/rack-2/node-2"),
        (["1 block of 1 rack of 1 node", "1 node"], "block-1/rack-1/node-1 block-1/rack-1/node-2"),
        (
            ["2 racks of 1 node", "1 node", "1 node"],
            "block-1/rack-1/node-1 block-1/rack-2/node-2 block-1/rack-3/node-3 block-1/rack-3/node-4",
        ),
        ([TABLE, "1 rack of 1 node"], "b/rack-2/node-3 b/rack-3/node-4"),
    ],
)
def test_further_step_continues_numbering(tmp_path, steps, expected):
    lines = [f"Given {step}" if step is TABLE else f"Given {step}, each with 1 GPU" for step in steps]
    file = write_file(tmp_path / "grid.feature", "\n".join(["Feature: f", "Scenario: s", *lines]))
    [plan] = plan_feature_files([file], {}).plans
    nodes = plan.story.cast.get_all("node")
    assert " ".join("/".join([*node.domains.values(), node.name]) for node in nodes) == expected


def test_avoiding_label_that_no_node_has_breaks_scenario(lab, tmp_path):
    feature = """
        Feature: f
          Scenario: s
            Given 1 node labeled "gpu=true", each with 1 GPU
            And the pod "a" is running with 1 GPU
            Then "a" avoids nodes labeled "gpu=ture"
    """
    run = run_feature(tmp_path, feature)
    assert run.outcomes == {"s": "broken"}
    assert "No node is labeled gpu=ture" in run.get_message("s")
