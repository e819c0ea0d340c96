"""Parse the expected values of Then steps, and validate them against the registered entities."""

from rackproof.errors import Mistake
from rackproof.scenario import value_parsers
from rackproof.scenario.nodes import NODE_ENTITY
from rackproof.scenario.story import Story
from rackproof.scenario.tables import Table, attach_line_number


def parse_rank_map(story: Story, table: Table) -> dict[int, str]:
    expected: dict[int, str] = {}
    for row in table.parse_rows(["rank", "node"]):
        with attach_line_number(row.line_numbers["rank"]):
            rank = value_parsers.parse_integer(row["rank"])
            if rank in expected:
                raise Mistake(f"Rank {rank} is listed twice.")
            expected[rank] = story.cast.get(NODE_ENTITY, row["node"]).name
    return expected
