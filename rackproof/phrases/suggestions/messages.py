"""The messages that carry suggestions."""

import textwrap
from typing import TYPE_CHECKING

from rackproof.phrases.phrase import list_phrases
from rackproof.scenario.story import Story

if TYPE_CHECKING:
    from rackproof.phrases.suggestions.ranking import Suggestion

REFERENCE_HINT = "`rackproof steps` lists every phrase."


def describe_undefined_step(step_text: str, step_type: str, story: Story) -> str:
    suggestions = _suggest_steps(step_text, step_type, story)
    if phrase := next((phrase for phrase in list_phrases() if phrase.match(step_text)), None):
        cause = f"This phrase is a {phrase.step_type.title()} step, and cannot stand under another keyword."
    elif suggestions and suggestions[0].text.casefold() == step_text.casefold():
        cause = "No phrase matches this step, since phrases are case-sensitive."
    else:
        cause = "No phrase matches this step."
    if not suggestions:
        return f"{cause} {REFERENCE_HINT}"
    return f"{cause} Did you mean:\n{_format_suggestions(suggestions, step_type)}\n{REFERENCE_HINT}"


def describe_alternatives(step_text: str, step_type: str, story: Story) -> str:
    """Return the lines to append to the error of a step that matches a phrase but has an invalid value, if any.

    A suggestion with a placeholder is left out, since the error already says how to write that value.
    """
    suggestions = [
        suggestion
        for suggestion in _suggest_steps(step_text, step_type, story)[:1]
        if suggestion.text != step_text and "<" not in suggestion.text
    ]
    return f"\nDid you mean:\n{_format_suggestions(suggestions, step_type)}" if suggestions else ""


def _suggest_steps(step_text: str, step_type: str, story: Story) -> list[Suggestion]:
    # Imported here, so that a run with no invalid step does not pay for it.
    from rackproof.phrases.suggestions.ranking import suggest_steps

    return suggest_steps(step_text, step_type, story)


def _format_suggestions(suggestions: list[Suggestion], step_type: str) -> str:
    lines = []
    for suggestion in suggestions:
        lines.append(suggestion.text if suggestion.text.startswith("#") else f"{step_type.title()} {suggestion.text}")
        if suggestion.omitted:
            lines.append(f"  # This leaves out: {', '.join(suggestion.omitted)}")
    return textwrap.indent("\n".join(lines), "    ")
