"""Checks that run after all step files are loaded, so that no result depends on their order."""

import inspect
from collections.abc import Iterable
from typing import Any

from behave.matchers import MatchWithError
from behave.runner import the_step_registry as registry

from rackproof.errors import Mistake
from rackproof.phrases.fields import find_field_conflicts
from rackproof.phrases.phrase import DEFERRED_BODY_MESSAGE, FIELD_PATTERN, STEP_TYPES_BY_KEYWORD, Phrase, list_phrases


def validate_definitions() -> None:
    """Raise `Mistake` for conflicting or unknown field types, invalid patterns or functions, and duplicate phrases."""
    errors = find_field_conflicts()
    for phrase in list_phrases():
        errors += filter(None, [phrase.find_error()])
    for definition in list_definitions():
        checks = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
        if any(check(definition.func) for check in checks):
            errors.append(f"{definition.location}: {DEFERRED_BODY_MESSAGE}")
    for step_type in ("given", "when", "then"):
        by_signature: dict[str, Any] = {}
        for definition in list_definitions([step_type]):
            first = by_signature.setdefault(_build_signature(definition), definition)
            if first is not definition and any(isinstance(duplicate, Phrase) for duplicate in (first, definition)):
                errors.append(
                    f"The phrase `{first.pattern}` is defined twice: at {first.location} and at {definition.location}. "
                    "Remove or reword one."
                )
    if errors:
        raise Mistake("\n".join(dict.fromkeys(errors)))


def find_definitions(step_text: str, step_types: Iterable[str] = tuple(STEP_TYPES_BY_KEYWORD)) -> list[Any]:
    """Return the phrases and plain behave steps that match `step_text`."""
    return [
        definition
        for definition in list_definitions(step_types)
        if (match := definition.match(step_text)) and not isinstance(match, MatchWithError)
    ]


def check_unambiguous(step: Any) -> None:
    """Raise `Mistake` if `step` is ambiguous. behave runs the first match, and only the built-in order is fixed."""
    definitions = find_definitions(step.name, [step.step_type])
    if len({definition.func for definition in definitions}) > 1 and not all(
        isinstance(definition, Phrase) and definition.is_built_in for definition in definitions
    ):
        matches = "".join(f"\n    `{definition.pattern}` at {definition.location}" for definition in definitions)
        raise Mistake(f"This step matches {len(definitions)} definitions. Reword all but one:{matches}")


def list_definitions(step_types: Iterable[str] = tuple(STEP_TYPES_BY_KEYWORD)) -> list[Any]:
    return list(dict.fromkeys(definition for name in (*step_types, "step") for definition in registry.steps[name]))


def _build_signature(definition: Any) -> str:
    """Return the pattern without its parameter names, which do not affect matching."""
    return FIELD_PATTERN.sub(lambda field: f"{{{field[2] or field[1]}}}", definition.pattern)
