"""Parses a feature file, and reports the Gherkin that behave would reject or silently ignore.

A syntax error is attached to the scenarios that it changes. One that belongs to no scenario becomes an
`InvalidScenario`, so that the console, the exit status and every report include it.
"""

import re
from bisect import insort
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from behave import model, parser
from behave.model_type import Status

from rackproof.phrases.definitions import find_definitions
from rackproof.phrases.typed_text import normalize_line
from rackproof.runner.descriptions import SENTENCE_PUNCTUATION, DescriptionChecker, IgnoredLine, build_description_lines


class InvalidScenario(model.Scenario):  # type: ignore[misc]
    """A scenario that represents invalid Gherkin. It is always selected, since its tags and name are unknown."""

    def should_run_with_tags(self, tag_expression: Any) -> bool:
        return True

    def should_run_with_name_select(self, config: Any) -> bool:
        return True

    def run(self, runner: Any) -> bool:
        """Print the syntax errors and fail. Called only under `--dry-run`, or in a shard without this scenario."""
        if self.should_skip:
            return False
        print(*get_syntax_errors(self), sep="\n")
        self.set_status(Status.error)
        return True


class RecordingParser(parser.Parser):  # type: ignore[misc]
    """Records the line numbers of each description, and rejects input that behave truncates."""

    def __init__(self, language: str | None) -> None:
        super().__init__(language)
        self._source_lines: list[str] = []
        self._descriptions: dict[int, list[int]] = defaultdict(list)
        """Keyed by the line number of the heading."""

    def action(self, line: str) -> None:
        if self.state is not parser.State.MULTILINE_TEXT and not (line := normalize_line(line)).strip():
            return
        statement = self.statement or self.feature
        line_count = len(statement.description) if statement else 0
        try:
            super().action(line)
        except KeyError:
            raise self._build_error(
                f'Unknown language "{self.language}". `behave --lang-list` lists the codes.'
            ) from None
        if statement and len(statement.description) > line_count:
            self._descriptions[statement.line].append(self.line)

    def action_table(self, line: str) -> Any:
        row = line.strip()
        if row.startswith("|") and not row.endswith("|"):
            raise self._build_error('This table row does not end with "|".')
        return super().action_table(line)

    def parse(self, text: str, filename: str) -> Any:
        self._source_lines = list(map(normalize_line, text.splitlines()))
        feature = super().parse(text, filename)
        if self.state is parser.State.MULTILINE_TEXT:
            message = (
                f"This doc string has no closing {self.multiline_terminator}, so it includes the rest of the file."
            )
            raise self._build_error(message, self.multiline_start)
        if self.tags:
            raise self._build_error(f"No heading follows the tag @{self.tags[0]}.", self.tags[0].line)
        if feature is None:
            raise self._build_error("This file has no scenario.", 1)
        return feature

    def find_ignored_lines(self, statement: Any) -> list[IgnoredLine]:
        if statement.line not in self._descriptions:
            return []
        lines = build_description_lines(self._source_lines, self._descriptions[statement.line])
        checker = DescriptionChecker(self.language, partial(_is_defined_step, statement))
        return checker.find_ignored_lines(lines, precedes_steps=not isinstance(statement, model.ScenarioContainer))

    def _build_error(self, message: str, line_number: int | None = None) -> Exception:
        error: Exception = parser.ParserError(message, line_number or self.line, use_annotated_message=False)
        return error


def install_parser() -> None:
    parser.parse_file = parse_file


def parse_file(filename: str, language: str | None = None) -> Any:
    """Parse `filename` into a feature with at least one scenario. The step definitions must be loaded first."""
    recording_parser = RecordingParser(language)
    try:
        text = Path(filename).read_text(encoding="utf-8-sig")
        feature = recording_parser.parse(text, filename)
    except UnicodeDecodeError as error:
        line_number = error.object.count(b"\n", 0, error.start) + 1
        return _build_invalid_feature(filename, line_number, "This file is not UTF-8 text. Save it as UTF-8.")
    except parser.ParserError as error:
        # If the first step is ignored, behave rejects the "And" after it. Report the cause.
        statement = recording_parser.statement
        is_in_description = recording_parser.state in (parser.State.SCENARIO, parser.State.BACKGROUND)
        if is_in_description and (ignored_lines := recording_parser.find_ignored_lines(statement)):
            return _build_invalid_feature(filename, ignored_lines[0].number, _describe_line(ignored_lines[0], False))
        return _build_invalid_feature(filename, error.line, error.args[0].strip())
    for statement in list(_walk_statements(feature)):
        _report_ignored_lines(statement, recording_parser.find_ignored_lines(statement))
        if isinstance(statement, model.ScenarioOutline):
            _check_examples(statement)
    for rule in feature.rules:
        if not rule.run_items:
            _add_invalid_scenario(rule, rule.line, rule.name, f"This {rule.keyword} has no scenario.")
    if not feature.run_items:
        _add_invalid_scenario(feature, 1, feature.name, "This file has no scenario.")
    return feature


def get_syntax_errors(statement: Any) -> list[str]:
    """Return the syntax errors of `statement` and of its ancestors, each with its file and line."""
    own_errors: list[str] = getattr(statement, "syntax_errors", [])
    if statement is None or isinstance(statement, InvalidScenario):
        return own_errors
    return [*get_syntax_errors(statement.parent), *own_errors]


def _walk_statements(container: Any) -> Iterator[Any]:
    yield container
    # behave gives a Rule with no Background an empty one, on the line of the Rule.
    if container.background and container.background.line != container.line:
        yield container.background
    for child in container.run_items:
        yield from _walk_statements(child) if isinstance(child, model.Rule) else [child]


def _is_defined_step(statement: Any, text: str) -> bool:
    """Return whether `text` matches a step definition. Final punctuation, which marks prose, prevents a match.

    Placeholders are replaced with the values of an outline's first row, or else with a number.
    """
    with suppress(AttributeError, IndexError, TypeError):
        text = model.ScenarioOutlineBuilder.render_template(text, statement.examples[0].table[0])
    return not text.endswith(SENTENCE_PUNCTUATION) and bool(find_definitions(re.sub(r"<[^<>]+>", "1", text)))


def _report_ignored_lines(statement: Any, ignored_lines: list[IgnoredLine]) -> None:
    is_container = isinstance(statement, model.ScenarioContainer)
    for index, line in enumerate(ignored_lines):
        if is_container and index and not line.heading_type:
            continue  # It is part of the block that is already reported.
        message = _describe_line(line, is_container)
        if is_container:
            _add_invalid_scenario(statement, line.number, line.text, message)
        # Steps with no heading may have been a Background, which every scenario in the container depends on.
        if not is_container or line.heading_type in (None, "background"):
            _add_syntax_error(statement.parent if statement.type == "background" else statement, line.number, message)


def _describe_line(line: IgnoredLine, is_in_container: bool) -> str:
    if line.heading_type:
        keyword = line.heading_type.replace("_", " ").title()
        problem = f'not as the heading "{keyword}:". Check its spelling, capitals, colon and position'
    elif is_in_container:
        problem = 'so this step never runs. Put a heading such as "Scenario:" above it'
    else:
        problem = 'so this step never runs. Start it with a keyword such as "Given" or "Then", and a space'
    return f"behave reads `{line.text}` as description, {problem}. If it is prose, reword it."


def _check_examples(outline: Any) -> None:
    if not outline.examples:
        _add_invalid_scenario(
            outline.parent, outline.line, outline.name, "This outline has no Examples, so it never runs."
        )
    for examples in outline.examples:
        if examples.table is None or not examples.table.rows:
            _add_invalid_scenario(outline.parent, examples.line, outline.name, "This Examples table has no rows.")
        elif len(set(examples.table.headings)) < len(examples.table.headings):
            _add_syntax_error(outline, examples.table.line, "This Examples table has two columns with the same name.")
    outline.examples = [examples for examples in outline.examples if examples.table and examples.table.rows]
    if not outline.examples:
        # behave would count it as passed.
        outline.parent.run_items[:] = [child for child in outline.parent.run_items if child is not outline]


def _build_invalid_feature(filename: str, line_number: int, message: str) -> Any:
    feature = model.Feature(filename, 1, "Feature", Path(filename).name)
    _add_invalid_scenario(feature, line_number, "The file can be parsed", message)
    return feature


def _add_invalid_scenario(container: Any, line_number: int, name: str, message: str) -> None:
    scenario = InvalidScenario(container.filename, line_number, "Scenario", name, parent=container)
    scenario.feature = container.feature if isinstance(container, model.Rule) else container
    _add_syntax_error(scenario, line_number, message)
    insort(container.run_items, scenario, key=lambda child: child.line)


def _add_syntax_error(statement: Any, line_number: int, message: str) -> None:
    vars(statement).setdefault("syntax_errors", []).append(f"{statement.filename}:{line_number}: {message}")
