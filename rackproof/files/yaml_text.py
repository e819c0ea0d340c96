"""Build plain values from YAML parser events, enforcing the input limits during parsing.

An error names the line and the cause, never the value, which may be a credential.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import yaml

from rackproof.files.limits import MAX_ALIASED_VALUES, MAX_NESTING_DEPTH
from rackproof.files.scalars import STANDARD_TAG_PREFIX, convert_key, convert_value, resolve_scalar

type SourcePath = Sequence[str | int]
"""The keys and indexes that lead to a value, starting with the index of its document."""

MERGE_TAG = f"{STANDARD_TAG_PREFIX}merge"
TEMPLATE_HINT = "If this is a template, render it first, as with `helm template`."
# Hints by a substring of the line with the error, or of the preceding line.
HINT_BY_MARKER = {
    "{{": TEMPLATE_HINT,
    "\t": "YAML is indented with spaces, not tabs.",
    "\xa0": "There is a no-break space, as web pages have. Type a plain one.",
    "```": "Remove the ``` that Markdown puts around it.",
    "<<<<<<<": "A merge conflict has not been resolved.",
}


class ParseError(Exception):
    def __init__(self, line: int | None, message: str) -> None:
        super().__init__(message)
        self.line = line


def read_yaml(text: str) -> list[Any]:
    try:
        return list(_ValueBuilder(text).build_documents())
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        error_lines = "".join(text.split("\n", line)[max(line - 2, 0) : line]) if line else ""
        hint = next((hint for marker, hint in HINT_BY_MARKER.items() if marker in error_lines), "")
        raise ParseError(line, f"This is not YAML: {error.problem}. {hint}".strip()) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise ParseError(line, f"This is not YAML: {error.reason}.") from None


def find_line(text: str, source_path: SourcePath) -> int | None:
    """Return the line of the value at `source_path` or, if it is missing, of its nearest ancestor."""
    finder = _LineFinder(text)
    with suppress(yaml.YAMLError):
        finder.find_path(source_path)
    return finder.line


class _ValueBuilder:
    def __init__(self, text: str) -> None:
        self._next_event: Any = yaml.CBaseLoader(text).get_event
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._value_count = self._aliased_value_count = 0

    def build_documents(self) -> Iterator[Any]:
        while type(event := self._next_event()) is not yaml.StreamEndEvent:
            if type(event) is yaml.DocumentStartEvent:
                self._anchors.clear()
                yield self._build_value(self._next_event(), 0)

    def _build_value(self, event: Any, depth: int) -> Any:
        return _convert_node(convert_value, self._build_node(event, depth), event)

    def _build_node(self, event: Any, depth: int) -> Any:
        event_type, initial_value_count = type(event), self._value_count
        self._value_count += 1
        if event_type is yaml.AliasEvent:
            return self._resolve_alias(event)
        if event.tag and not event.tag.startswith(STANDARD_TAG_PREFIX) and event.tag != "!":
            raise _build_parse_error(event, 'YAML reads a value that starts with "!" as a tag. Put it in quotes.')
        if event_type is yaml.ScalarEvent:
            try:
                value = resolve_scalar(event.value, event.tag, is_plain=not event.style)
            except ValueError:
                tag = event.tag.replace(STANDARD_TAG_PREFIX, "!!")
                raise _build_parse_error(
                    event, f"The value is not a valid {tag}. Correct it, or remove its tag."
                ) from None
        elif depth >= MAX_NESTING_DEPTH:
            raise _build_parse_error(event, f"Values are nested more than {MAX_NESTING_DEPTH} deep.")
        elif event_type is yaml.MappingStartEvent:
            value = self._build_mapping(depth + 1)
        else:
            value = []
            while type(item := self._next_event()) is not yaml.SequenceEndEvent:
                value.append(self._build_value(item, depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = value, self._value_count - initial_value_count
        return value

    def _build_mapping(self, depth: int) -> dict[str, Any]:
        """Build a mapping. kubectl applies keys and merges in document order, so `<<` overrides earlier keys."""
        mapping: dict[str, Any] = {}
        explicit_keys: set[str] = set()
        while type(event := self._next_event()) is not yaml.MappingEndEvent:
            if isinstance(event, yaml.CollectionStartEvent) or isinstance(
                node := self._build_node(event, depth), dict | list
            ):
                raise _build_parse_error(event, f"A key must be plain text. {TEMPLATE_HINT}")
            key, value = _convert_node(convert_key, node, event), self._build_value(self._next_event(), depth)
            if key == "<<" and _is_merge_key(event):
                # In a list of sources, the first has precedence.
                for source in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise _build_parse_error(event, '"<<" merges only `key: value` lines.')
                    mapping.update(source)
            elif key in explicit_keys:
                hint = " Is a `---` missing between two objects?" * (depth == 1)
                raise _build_parse_error(event, f'"{key}" is set a second time.{hint}')
            else:
                explicit_keys.add(key)
                mapping[key] = value
        return mapping

    def _resolve_alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _build_parse_error(
                event,
                'YAML reads a value that starts with "*" as an alias, and this one has no complete anchor before it '
                "in this document. Define the anchor, or put the value in quotes.",
            )
        value, size = self._anchors[event.anchor]
        self._value_count += size
        self._aliased_value_count += size
        if self._aliased_value_count > MAX_ALIASED_VALUES:
            raise _build_parse_error(
                event, f"The aliases in this file stand for more than {MAX_ALIASED_VALUES:,} values."
            )
        return value


class _LineFinder:
    def __init__(self, text: str) -> None:
        self._next_event: Any = yaml.CBaseLoader(text).get_event
        self.line: int | None = None

    def find_path(self, source_path: SourcePath) -> None:
        for _ in range(int(source_path[0]) + 1):
            while type(event := self._next_event()) is not yaml.DocumentStartEvent:
                if event is None:
                    return
        event = self._next_event()
        self.line = event.start_mark.line + 1
        for segment in source_path[1:]:
            if not isinstance(event, yaml.CollectionStartEvent) or not (event := self._find_child(event, segment)):
                return

    def _find_child(self, container: Any, segment: str | int) -> Any:
        index = 0
        while not isinstance(entry_event := self._next_event(), yaml.CollectionEndEvent):
            is_mapping = type(container) is yaml.MappingStartEvent
            value_event = self._next_event() if is_mapping else entry_event
            if segment == (getattr(entry_event, "value", None) if is_mapping else index):
                self.line = entry_event.start_mark.line + 1
                return value_event
            self._skip_node(value_event)
            index += 1
        return None

    def _skip_node(self, event: Any) -> None:
        depth = int(isinstance(event, yaml.CollectionStartEvent))
        while depth:
            event = self._next_event()
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)


def _is_merge_key(event: Any) -> bool:
    return type(event) is yaml.ScalarEvent and (event.tag == MERGE_TAG or event.implicit[0])


def _convert_node[T](converter: Callable[[Any], T], node: Any, event: Any) -> T:
    try:
        return converter(node)
    except ValueError as error:
        raise _build_parse_error(event, f"{error}. Put it in quotes.") from None


def _build_parse_error(event: Any, message: str) -> ParseError:
    return ParseError(event.start_mark.line + 1, message)
