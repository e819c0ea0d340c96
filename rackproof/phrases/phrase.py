"""Adapts a phrase to behave: a step matcher and its step function."""

import inspect
import os
import re
import sys
import traceback
from annotationlib import Format
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from types import CodeType
from typing import Any

from behave.matchers import Match, Matcher
from behave.model_type import Argument, FileLocation, Status

# Not `behave.step_registry.registry`, which behave replaces at startup with a registry that it never reads.
from behave.runner import the_step_registry as registry

from rackproof.errors import Mistake, build_unknown_name_error
from rackproof.phrases.fields import BUILT_IN_FIELDS, FIELDS, Field
from rackproof.phrases.typed_text import normalize_punctuation
from rackproof.scenario.scheduler import Capability, get_default_scheduler
from rackproof.scenario.story import Story
from rackproof.scenario.tables import Table

type StepFunction = Callable[..., object]

BUILT_IN_STEPS_DIRECTORY = (Path(__file__).parent.parent / "steps").resolve()
FIELD_PATTERN = re.compile(r"\{(\w+)(?::(\w+))?\}")
TOKEN_PATTERN = re.compile(rf"{FIELD_PATTERN.pattern}|\(s\)|:$|.")
VARIABLE_PART_PATTERN = re.compile(rf"{FIELD_PATTERN.pattern}|\[.*\]|\(s\)")
REGEX_BY_TOKEN = {"(s)": "s?", "[": "(?:", "]": ")?", " ": r"\s+", ",": r"\s*,", ":": r"\s*:?"}
# Given and When phrases are interchangeable, since an action can set up a precondition. An assertion is always a Then.
STEP_TYPES_BY_KEYWORD = {"given": ("given", "when"), "when": ("when", "given"), "then": ("then",)}
DEFERRED_BODY_MESSAGE = (
    "The step function is a coroutine or a generator, so its body never runs. Remove `async` and `yield`."
)
WORDS_BETWEEN_NAMES = re.compile(r'.",? (?!(?:and )?")[^"]*".')
"""Matches the text of a quoted field that has extended from one name to a later one."""
FREE_TEXT_FIELD_TYPES = ("amount", "kind", "placement", "reason")
_CAPABILITIES: dict[StepFunction, tuple[Capability, ...]] = {}


class InvalidValueError(Mistake):
    """A field that matches any words cannot read them, so the author may have meant another phrase."""


def requires(*capabilities: Capability) -> Callable[[StepFunction], StepFunction]:
    """Declare that a built-in step runs on every scheduler that has `capabilities`, and not only on the default."""

    def record_capabilities(function: StepFunction) -> StepFunction:
        _CAPABILITIES[function] = capabilities
        return function

    return record_capabilities


class Phrase(Matcher):  # type: ignore[misc]
    def __init__(self, function: StepFunction, pattern: str, keyword: str) -> None:
        super().__init__(function, pattern, keyword)
        self._field_types = {name: field_type or name for name, field_type in FIELD_PATTERN.findall(pattern)}
        self.source_position = _get_source_position(function)
        frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
        module_frame = next(frame for frame in frames if frame.f_code.co_name == "<module>")
        self.module_code = module_frame.f_code
        """The code of the registering module. Each load of a file creates a new code object."""
        if "<locals>" in function.__qualname__:
            # The location of a decorator's inner function does not identify the phrase.
            self._location = FileLocation(os.path.relpath(self.module_code.co_filename), module_frame.f_lineno)
        self._literal_prefix = re.split(r"[ {\[(]", pattern)[0]
        self._longest_literal_word = max(
            re.findall(r"\w+", VARIABLE_PART_PATTERN.sub(" ", pattern)), key=len, default=""
        )

    @cached_property
    def _fields(self) -> dict[str, Field]:
        """The fields by name. Resolved lazily, since a step file that is loaded later may add a type."""
        for field_type in self._field_types.values():
            if field_type not in FIELDS:
                raise build_unknown_name_error("field type", field_type, FIELDS)
        return {name: FIELDS[field_type] for name, field_type in self._field_types.items()}

    @property
    def display_text(self) -> str:
        return FIELD_PATTERN.sub(lambda field: self._fields[field[1]].shown, self.pattern)

    @cached_property
    def is_built_in(self) -> bool:
        return Path(self.func.__code__.co_filename).resolve().parent == BUILT_IN_STEPS_DIRECTORY

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        def translate_token(token: re.Match[str]) -> str:
            if token[1]:
                return f"(?P<{token[1]}>{self._fields[token[1]].pattern})"
            return REGEX_BY_TOKEN.get(token[0]) or re.escape(token[0])

        return re.compile(TOKEN_PATTERN.sub(translate_token, self.pattern))

    def compile(self) -> Phrase:
        return self

    def find_error(self) -> str | None:
        try:
            # Compiling every built-in pattern would slow down startup.
            _ = self._fields if self.is_built_in else self._regex
        except (Mistake, re.PatternError) as error:
            return f"{self.location}: The phrase `{self.pattern}` is invalid. {error}"
        return None

    def matches(self, step_text: str) -> bool:
        """Disable behave's ambiguity check, which depends on the load order. See `definitions`."""
        return False

    def match(self, step_text: str) -> PhraseMatch | None:
        # Two substring checks avoid compiling the regex of most phrases.
        could_match = step_text.startswith(self._literal_prefix) and self._longest_literal_word in step_text
        if not could_match or self.find_error():
            return None
        texts = [normalize_punctuation(step_text), step_text]
        if not self.is_built_in and not BUILT_IN_FIELDS.keys() >= {*self._field_types.values()}:
            texts.reverse()  # The punctuation may be part of a value of the user's own field type.
        if not (regex_match := next(filter(None, map(self._regex.fullmatch, texts)), None)):
            return None
        spans = {name: regex_match.span(name) for name in self._fields if regex_match[name] is not None}
        return PhraseMatch(
            self, [Argument(*span, step_text[slice(*span)], regex_match[name], name) for name, span in spans.items()]
        )

    def _read_field(self, name: str, story: Story, text: str | None) -> object:
        try:
            return None if text is None else self._fields[name].read(story, text)
        except Mistake as error:
            if self._field_types[name] in FREE_TEXT_FIELD_TYPES:
                raise InvalidValueError(str(error)) from None
            raise

    def execute(self, story: Story, field_texts: dict[str, str], table: Any, doc_string: str | None) -> None:
        if self.is_built_in:
            get_default_scheduler(story).check_step(_CAPABILITIES.get(self.func))
        # An error in free text comes first, since it may show that the names are meant for another phrase.
        names = sorted(self._fields, key=lambda name: self._field_types[name] not in FREE_TEXT_FIELD_TYPES)
        values = {name: self._read_field(name, story, field_texts.get(name)) for name in names}
        if "table" in inspect.signature(self.func, annotation_format=Format.FORWARDREF).parameters:
            if table is None:
                raise Mistake("This step needs a table under it.")
            values["table"] = Table(table.headings, table.line, [(row.line, row.cells) for row in table.rows])
        elif table is not None:
            raise Mistake("This step takes no table.")
        if doc_string is not None:
            raise Mistake("This step takes no text under it.")
        # A decorator can hide a coroutine or generator function from `validate_definitions`.
        return_value = self.func(story, **values)
        if inspect.isawaitable(return_value) or inspect.isgenerator(return_value) or inspect.isasyncgen(return_value):
            raise Mistake(f"{self.location}: {DEFERRED_BODY_MESSAGE}")


class PhraseMatch(Match):  # type: ignore[misc]
    def __init__(self, phrase: Phrase, arguments: list[Argument]) -> None:
        super().__init__(None, arguments)
        self.func, self.location, self._phrase = phrase.func, phrase.location, phrase

    @property
    def is_built_in(self) -> bool:
        return self._phrase.is_built_in

    def execute(self, story: Story, table: Any, doc_string: str | None) -> None:
        field_texts = {argument.name: argument.value for argument in self.arguments}
        try:
            self._phrase.execute(story, field_texts, table, doc_string)
        except Mistake as error:
            if story.is_planning and not error.line and any(map(WORDS_BETWEEN_NAMES.search, field_texts.values())):
                raise InvalidValueError(str(error)) from None
            raise

    def run(self, context: Any) -> None:
        context.story.block_index = _get_block_index(context.scenario)
        self.execute(context.story, context.table, context.text)
        for callback in context.story.step_callbacks:
            callback()


def _get_block_index(scenario: Any) -> int:
    """Count the changes of step type up to the running step, which is the first that has not passed."""
    step_types = [step.step_type for step in scenario.all_steps]
    passed_count = sum(step.status == Status.passed for step in scenario.all_steps)
    return sum(previous != current for previous, current in pairwise(step_types[: passed_count + 1]))


def list_phrases() -> list[Phrase]:
    return [
        phrase
        for keyword in STEP_TYPES_BY_KEYWORD
        for phrase in registry.steps[keyword]
        if isinstance(phrase, Phrase) and phrase.step_type == keyword
    ]


def _create_decorator_factory(keyword: str) -> Callable[[str], Callable[[StepFunction], StepFunction]]:
    def create_decorator(pattern: str) -> Callable[[StepFunction], StepFunction]:
        def register_step(function: StepFunction) -> StepFunction:
            phrase = Phrase(function, pattern, keyword)
            if not any(_is_same_phrase(registered, phrase) for registered in registry.steps[keyword]):
                for step_type in STEP_TYPES_BY_KEYWORD[keyword]:
                    registry.steps[step_type].append(phrase)
            return function

        return register_step

    return create_decorator


def _is_same_phrase(registered: Any, phrase: Phrase) -> bool:
    """Detect a step file that is loaded twice: from `steps/`, and through the symlink in the package."""
    return (
        isinstance(registered, Phrase)
        and registered.pattern == phrase.pattern
        and registered.source_position == phrase.source_position
        and (registered.func is phrase.func or _is_reloaded(registered.module_code, phrase.module_code))
    )


def _is_reloaded(first_code: CodeType, second_code: CodeType) -> bool:
    first_file, second_file = (Path(code.co_filename).resolve() for code in (first_code, second_code))
    return first_code is not second_code and first_file == second_file


def _get_source_position(function: StepFunction) -> tuple[Path, int]:
    code = inspect.unwrap(function).__code__
    return Path(code.co_filename).resolve(), code.co_firstlineno


given, when, then = map(_create_decorator_factory, STEP_TYPES_BY_KEYWORD)
