"""Roles within one piece of work."""

from hamcrest import assert_that

from rackproof.matchers import admission, placement
from rackproof.matchers.roles import for_role, has_unschedulable_role, share_no_node
from rackproof.phrases import then, when
from rackproof.phrases.fields import QUOTED_PATTERN, Field, add_field
from rackproof.scenario import work_events
from rackproof.scenario.nodes import Node, get_lowest_level
from rackproof.scenario.roles import HEAD, validate_role_name
from rackproof.scenario.scheduler import Queue
from rackproof.scenario.story import Story
from rackproof.scenario.submission import register_ray_cluster, submit_to_cluster
from rackproof.scenario.tables import Table
from rackproof.scenario.verdicts import assert_becomes
from rackproof.scenario.work import Work
from rackproof.schedulers.kueue.expectations import validate_flavor_name
from rackproof.twin.flavor_nodes import get_node_names_by_flavor


def _parse_role(_: Story, text: str) -> str:
    return text.removeprefix("group").strip()[1:-1] if text.startswith("group") else text.removesuffix("s")


add_field(
    "role", Field(rf"head|launcher|master|submitter|leaders?|workers?|group\s+{QUOTED_PATTERN}", _parse_role, "<role>")
)


@when("the ray cluster {name} is submitted to {queue} with these groups:")
def submit_ray_cluster_with_groups(story: Story, name: str, queue: Queue, table: Table) -> None:
    """Column `group`; optional `hosts per worker`, and any [setting](kinds.md#settings) but `priority`. A group named
    `head` describes the head."""
    submit_to_cluster(register_ray_cluster(story, name, queue, table))


@when("the head of {work} is deleted")
def delete_head_pod(story: Story, work: Work) -> None:
    work_events.delete_head_pod(work)


@then("the {role} of {work} run(s) only on nodes labeled {labels}")
def assert_role_runs_on_labeled_nodes(story: Story, role: str, work: Work, labels: dict[str, str]) -> None:
    """A role is `head`, `launcher`, `master`, `submitter`, `leaders`, `workers` or `group "name"`. The whole work
    must run too."""
    assert_becomes(work, for_role(validate_role_name(work, role), placement.runs_on_nodes_labeled(labels)))


@then("the {role} of {work} run(s) in one {level}")
def assert_role_runs_in_one_domain(story: Story, role: str, work: Work, level: str) -> None:
    assert_becomes(work, for_role(validate_role_name(work, role), placement.runs_across(1, level)))


@then("the {role} of {work} run(s) across {count} {level}")
def assert_role_domain_count(story: Story, role: str, work: Work, count: int, level: str) -> None:
    assert_becomes(work, for_role(validate_role_name(work, role), placement.runs_across(count, level)))


@then("the {role} of {work} run(s) on the node(s) {nodes}")
def assert_role_runs_on_nodes(story: Story, role: str, work: Work, nodes: list[Node]) -> None:
    assert_becomes(work, for_role(validate_role_name(work, role), placement.runs_on([node.name for node in nodes])))


@then("the ranks of the {role} of {work} follow the topology")
def assert_role_ranks_follow_topology(story: Story, role: str, work: Work) -> None:
    work.require_known_ranks()
    assert_becomes(
        work, for_role(validate_role_name(work, role), placement.ranks_follow_the_topology(get_lowest_level(story)))
    )


@then("the {role} of {work} {verb} given the flavor {name}")
def assert_role_flavor(story: Story, role: str, work: Work, verb: str, name: str) -> None:
    assert_becomes(
        work, for_role(validate_role_name(work, role), admission.has_flavor(validate_flavor_name(story, name)))
    )


@then("the head of {work} finds no node")
def assert_head_unschedulable(story: Story, work: Work) -> None:
    """The scheduler has marked it unschedulable."""
    assert_becomes(work, has_unschedulable_role(validate_role_name(work, HEAD)))


@then("the flavors {first:name} and {second:name} share no node")
def assert_flavors_disjoint(story: Story, first: str, second: str) -> None:
    """See [Audits](sharing.md#audits)."""
    assert_that(get_node_names_by_flavor(story, first, second), share_no_node())
