"""User-facing errors, which are printed without a traceback."""

import difflib
from collections.abc import Iterable

MAX_LISTED_CHOICES = 24


class RackproofError(Exception):
    pass


class Mistake(RackproofError):
    """A user error: a feature file, a profile or an option is invalid."""

    line: int | None = None
    """The source line of the error, if it is more precise than the step's line."""


class InfrastructureError(RackproofError):
    """The test infrastructure failed, so the scenario has no result."""


class Unsupported(RackproofError):
    """The cluster or component version lacks a feature that the scenario requires."""


def find_closest_match(name: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    choices_by_casefold = {choice.casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(name.casefold(), choices_by_casefold, n=1, cutoff=cutoff)
    return choices_by_casefold[matches[0]] if matches else None


def build_unknown_name_error(category: str, name: str, choices: Iterable[str]) -> Mistake:
    """Return the `Mistake` for a `name` that is not in `choices`. `category` is its type, such as "queue"."""
    choices = list(choices)
    message = f'Unknown {category} "{name}".'
    if not choices:
        return Mistake(f"{message} There is none so far.")
    if suggestion := find_closest_match(name, choices):
        message += f' Did you mean "{suggestion}"?'
    choice_list = ", ".join(f'"{choice}"' for choice in choices[:MAX_LISTED_CHOICES])
    if len(choices) > MAX_LISTED_CHOICES:
        choice_list += f" and {len(choices) - MAX_LISTED_CHOICES} more"
    return Mistake(f"{message} The choices are {choice_list}.")
