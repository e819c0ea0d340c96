"""Validate the flavors and the usage that Then steps expect."""

import re

from rackproof.errors import Mistake
from rackproof.kube.objects import parse_resource_quantity
from rackproof.matchers.base import Claim
from rackproof.scenario import value_parsers
from rackproof.scenario.story import Story
from rackproof.schedulers.kueue.queues import FLAVOR_ENTITY, QUEUE_ENTITY, KueueQueue, list_flavors_covering
from rackproof.schedulers.kueue.usage_matchers import UsageView, has_borrowed, has_usage


def validate_flavor_name(story: Story, name: str) -> str:
    """Return `name` if it identifies exactly one flavor. A queue's implicit flavor has the queue's name."""
    if not any(queue.name == name and queue.has_own_flavor for queue in story.cast.get_all(QUEUE_ENTITY)):
        story.cast.get(FLAVOR_ENTITY, name)
    elif any(flavor.name == name for flavor in story.cast.get_all(FLAVOR_ENTITY)):
        raise Mistake(f'Two flavors are named "{name}": one from a table, and the queue\'s own. Rename one.')
    return name


def build_usage_matcher(
    story: Story, queue: KueueQueue, quantities: value_parsers.ResourceList, flavor: str | None, borrowed: str | None
) -> Claim[UsageView]:
    """Build a matcher for the usage of `queue`. `borrowed` is a quantity in the unit of `quantities`, or "none"."""
    totals, borrowed_quantity = (
        {resource: parse_resource_quantity(value) for resource, value in quantities.items()},
        None,
    )
    if borrowed is not None:
        borrowed = value_parsers.normalize_units(borrowed)
        if not re.fullmatch(
            rf"none|{value_parsers.INTEGER_PATTERN}|{value_parsers.DECIMAL_PATTERN}m?|{value_parsers.BYTES_PATTERN}",
            borrowed,
        ):
            raise Mistake(f'"{borrowed}" is not a quantity. Write one like 4, 500m or 2Gi, or "none".')
        borrowed_quantity = parse_resource_quantity(0 if borrowed == "none" else borrowed.replace(",", ""))
        if borrowed_quantity and len(totals) > 1:
            raise Mistake("It is not clear which of these is borrowed. Give each resource a step of its own.")
        if any(borrowed_quantity > total for total in totals.values()):
            raise Mistake("A queue cannot borrow more than it uses.")
    for resource in quantities:
        list_flavors_covering(story, queue, resource, flavor)
    return has_usage(totals, borrowed_quantity, flavor, story.profile.gpu)


def build_borrowing_matcher(
    story: Story, queue: KueueQueue, quantities: value_parsers.ResourceList, flavor: str | None
) -> Claim[UsageView]:
    for resource in quantities:
        list_flavors_covering(story, queue, resource, flavor)
    totals = {resource: parse_resource_quantity(value) for resource, value in quantities.items()}
    return has_borrowed(totals, flavor, story.profile.gpu)
