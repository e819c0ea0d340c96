"""Strings from fields outside the allowlist. The cluster echoes them in rejections, conditions, events and logs."""

import json
import re
from collections.abc import Iterator
from typing import Any

from rackproof.kube.allowlist import HIDDEN, filter_object
from rackproof.kube.resources import Object

MIN_VALUE_LENGTH = 6
"""A shorter value, such as `1` or `true`, would match unrelated text."""
WORD = re.compile(r"[A-Za-z0-9]+")
TOKEN = re.compile(r"(?<![\w+-])(?=[\w+-]*\d)(?=[\w+-]*[A-Za-z])[\w+-]{8,}")
"""A part of a value that looks like a key, and that may be echoed without the rest."""


class PrivateValues:
    def __init__(self) -> None:
        self._private: set[str] = set()
        self._allowed: set[str] = set()

    def record(self, api_object: Object) -> None:
        """Record the strings of `api_object`. Skip `status`, where an echoed value would count as allowed."""
        api_object = {name: value for name, value in api_object.items() if name != "status"}
        allowed = set(_list_strings(filter_object(api_object)))
        self._allowed |= allowed
        for value in set(_list_strings(api_object)) - allowed - self._private:
            self._private.update(part for part in (value, *TOKEN.findall(value)) if len(part) >= MIN_VALUE_LENGTH)

    def redact(self, text: str) -> str:
        """Redact private values in `text`, unless they also occur in an allowlisted field, such as a queue name."""
        if not text or not self._private:
            return text
        allowed_text = "\0".join(self._allowed.copy())
        for value in sorted(self._private.copy(), key=len, reverse=True):
            if all(word in text for word in WORD.findall(value)) and value not in allowed_text:
                text = re.sub(_build_pattern(value), HIDDEN, text)
        return text


def _list_strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value.strip()
    elif isinstance(value, dict):
        yield from _list_strings([child for name, child in value.items() if name != "managedFields"])
    elif isinstance(value, list | tuple):
        for child in value:
            yield from _list_strings(child)


def _build_pattern(value: str) -> str:
    """Match `value` under any depth of JSON, Go or YAML quoting. A plain word matches only as a whole word."""

    def build_alternatives(match: re.Match[str]) -> str:
        character = match[0]
        escapes = (f"u{ord(character):04x}", re.escape(json.dumps(character)[2:-1]) or None)
        literal = "'+" if character == "'" else re.escape(character)
        return rf"(?:\\*{literal}|\\+(?:{'|'.join(filter(None, escapes))}))"

    return rf"\b{value}\b" if value.isalpha() else re.sub(r"[^A-Za-z0-9]", build_alternatives, value)


PRIVATE_VALUES = PrivateValues()
"""The private values of every object that this process has sent to a cluster or attached to a report."""
