"""Parse the rows and resolve the names that dashboard steps refer to."""

from rackproof.errors import Mistake
from rackproof.scenario.story import Story
from rackproof.scenario.tables import Table

PAGE_PATHS = {
    "cluster queue": "cluster-queue",
    "local queue": "local-queue",
    "cohort": "cohort",
    "flavor": "resource-flavor",
}
"""Maps each page type to the first segment of its URL path."""


def parse_expected_rows(table: Table) -> list[dict[str, str]]:
    """Parse the expected rows. Any column name is accepted, because the page defines the columns."""
    rows = table.parse_rows([], table.headings)
    if not all(row.values for row in rows):
        raise Mistake("A row of the table is empty, and so would match anything.")
    return [{column: row.parse_optional(column, str, "") for column in table.headings} for row in rows]


def resolve_object_name(story: Story, page_type: str, name: str) -> str:
    entity = story.cast.get(page_type.removeprefix("cluster ").removeprefix("local "), name)
    return str(entity.cluster_queue if page_type == "cluster queue" else entity.object_name)
