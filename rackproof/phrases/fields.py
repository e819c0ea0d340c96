"""Field types. Each has a permissive pattern and is parsed when its step runs, so that errors can be specific."""

import inspect
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from rackproof.matchers.views import PendingReason
from rackproof.scenario import value_parsers
from rackproof.scenario.story import Story
from rackproof.scenario.work import get_work
from rackproof.schedulers.registry import KINDS

QUOTED_PATTERN = r'["“”].+?["“”]'
UNQUOTED_PATTERN = r'[^"“”]+?'
NUMBER_PATTERN = r"-?[0-9][0-9,.]*"


@dataclass(frozen=True)
class Field:
    pattern: str
    read: Callable[[Story, str], object]
    shown: str
    """The placeholder that the step reference displays."""
    choices: tuple[str, ...] = ()
    """Every valid text, if there are few. Editors complete these, and suggestions look for them."""


FIELDS: dict[str, Field] = {}
"""The first definition of each type."""
_DEFINITIONS: dict[str, list[tuple[str, Field]]] = defaultdict(list)
"""Every definition of each type, with its source location."""


def add_field(name: str, field: Field) -> None:
    caller = sys._getframe(1)
    _DEFINITIONS[name].append((f"{Path(caller.f_code.co_filename).resolve()}:{caller.f_lineno}", field))
    FIELDS.setdefault(name, field)


def find_field_conflicts() -> list[str]:
    """Return a message for each conflict. A file that is loaded twice, or an equivalent definition, is no conflict."""
    return [
        f'The field type "{name}" has two different definitions: at {first_location} and at {location}. Rename yours.'
        for name, ((first_location, first), *others) in _DEFINITIONS.items()
        for location, field in others
        if (field.pattern, field.shown) != (first.pattern, first.shown)
        or not (location == first_location or _is_equivalent(field.read, first.read))
    ]


def _is_equivalent(first: object, second: object, remaining_depth: int = 5) -> bool:
    """Compare functions by their bytecode and the values that they reference, and other objects by equality."""
    if first is second or not (inspect.isfunction(first) and inspect.isfunction(second) and remaining_depth):
        return first == second
    first_values, second_values = (
        [code.co_code, code.co_consts, code.co_names, function.__defaults__]
        + [cell.cell_contents for cell in function.__closure__ or ()]
        + [function.__globals__.get(name) for name in code.co_names]
        for function, code in ((first, first.__code__), (second, second.__code__))
    )
    return len(first_values) == len(second_values) and all(
        _is_equivalent(*pair, remaining_depth - 1) for pair in zip(first_values, second_values, strict=True)
    )


def create_quoted_field(placeholder: str, parse_text: Callable[[Story, str], object]) -> Field:
    return Field(QUOTED_PATTERN, lambda story, text: parse_text(story, text[1:-1]), f'"<{placeholder}>"')


def create_choice_field(description: str, choices: Iterable[str], pattern: str, shown: str) -> Field:
    """Create a field whose value is one of `choices`. `description` names it in the error for any other text."""
    values = tuple(choices)
    return Field(pattern, lambda _, text: value_parsers.parse_choice(description, text, values), shown, values)


def create_entity_field(entity_type: str) -> Field:
    """Create a field for the quoted name of an entity that an earlier step registered."""
    return create_quoted_field(entity_type, lambda story, name: story.cast.get(entity_type, name))


def create_quoted_list_field(placeholder: str, parse_text: Callable[[Story, str], object]) -> Field:
    """Create a field for quoted texts, separated by commas and `and`."""

    def parse_items(story: Story, text: str) -> list[object]:
        return [parse_text(story, item) for item in re.split(r'["“”]\s*(?:,\s*and|,|and)\s*["“”]', text[1:-1])]

    return Field(QUOTED_PATTERN, parse_items, f'"<{placeholder}>", … and "<{placeholder}>"')


def create_entity_list_field(entity_type: str) -> Field:
    return create_quoted_list_field(entity_type, lambda story, name: story.cast.get(entity_type, name))


BUILT_IN_FIELDS = dict(  # noqa: C408
    name=create_quoted_field("name", lambda _, name: name),
    node=create_entity_field("node"),
    nodes=create_entity_list_field("node"),
    queue=create_entity_field("queue"),
    work=create_quoted_field("work", get_work),
    labels=create_quoted_field("labels", lambda _, text: value_parsers.parse_labels(text)),
    taints=create_quoted_field("taints", lambda _, text: value_parsers.parse_taints(text)),
    count=Field(NUMBER_PATTERN, lambda _, text: value_parsers.parse_count(text), "<number>"),
    number=Field(NUMBER_PATTERN, lambda _, text: value_parsers.parse_integer(text), "<number>"),
    amount=Field(
        UNQUOTED_PATTERN, lambda story, text: value_parsers.parse_resource_list(text, story.profile.gpu), "<amount>"
    ),
    level=Field(r"[\w-]+", lambda story, text: value_parsers.parse_level(text, story.levels), "<level>"),
    placement=Field(
        UNQUOTED_PATTERN, lambda story, text: value_parsers.parse_placement(text, story.levels), "<placement>"
    ),
    kind=create_choice_field("kind of work", KINDS, UNQUOTED_PATTERN, "<kind>"),
    reason=create_choice_field("reason", PendingReason, r".+", "<reason>"),
    verb=Field("is|are", lambda _, text: text, "is|are", ("is", "are")),
)
for _name, _field in BUILT_IN_FIELDS.items():
    add_field(_name, _field)
