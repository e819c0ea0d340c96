"""Parse a file into Kubernetes objects, each with its source location."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rackproof.errors import Mistake
from rackproof.files.limits import MAX_INPUT_BYTES, MAX_NESTING_DEPTH
from rackproof.files.yaml_text import ParseError, SourcePath, find_line, read_yaml
from rackproof.kube.resources import Object, Resource

WHITESPACE = re.compile(r"\s*")


@dataclass(frozen=True)
class Document:
    body: Object
    file: Path
    source_path: SourcePath | None
    """The document index and the field path in `file`. None if a tool generated the object from `file`."""
    source_status: Object | None = None
    """The `status` that the object had in the cluster that it was read from. None for a manifest."""
    parameter_resource: Resource | None = None
    """The resource of an object that is loaded only for an admission policy: a parameter, or the CRD of one."""
    owner: Document | None = None
    """The CronJob whose template this Job was made from."""

    @property
    def kind(self) -> str:
        return str(self.body.get("kind", ""))

    @property
    def group(self) -> str:
        return str(self.body.get("apiVersion", "")).rpartition("/")[0]

    @property
    def metadata(self) -> Object:
        metadata = self.body.get("metadata")
        return metadata if isinstance(metadata, dict) else {}

    @property
    def name(self) -> str:
        return str(self.metadata.get("name") or self.metadata.get("generateName") or "")

    @property
    def namespace(self) -> str:
        return str(self.metadata.get("namespace") or "default")

    def __str__(self) -> str:
        return f'{self.kind} "{self.name}"' if self.name else self.kind

    def with_body(self, body: Object) -> Document:
        return replace(self, body=body)

    def format_location(self, *field_path: str | int) -> str:
        """Return `file:line` for `field_path`. Line numbers are not stored, so this reads the file again."""
        return _format_location(
            self.file,
            None
            if self.source_path is None
            else find_line(_read_file_text(self.file), [*self.source_path, *field_path]),
        )

    def build_error(self, message: str, *field_path: str | int) -> Mistake:
        return Mistake(f"{self.format_location(*field_path)}: {message}")


def format_path(path: Path) -> str:
    relative_path = os.path.relpath(path)
    return str(path) if relative_path.startswith("../..") else relative_path


def read_file(file: Path) -> list[Document]:
    try:
        values = _parse_values(_read_file_text(file), is_json=file.suffix.lower() == ".json")
    except ParseError as error:
        raise Mistake(f"{_format_location(file, error.line)}: {error}") from None
    return [
        document for index, value in enumerate(values) for document in _flatten_lists(Document(value, file, [index]))
    ]


def read_text(text: str, source_file: Path) -> list[Document]:
    try:
        return [
            document for value in read_yaml(text) for document in _flatten_lists(Document(value, source_file, None))
        ]
    except ParseError as error:
        raise Mistake(f"{format_path(source_file)}: {error}") from None


def build_size_error(path: Path) -> Mistake:
    return Mistake(f"{format_path(path)}: This is more than the {MAX_INPUT_BYTES // 10**6} MB that can be read.")


def _format_location(file: Path, line: int | None) -> str:
    return f"{format_path(file)}:{line}" if line else format_path(file)


def _read_file_text(file: Path) -> str:
    try:
        if file.stat().st_size > MAX_INPUT_BYTES:
            raise build_size_error(file)
        data = file.read_bytes()
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise Mistake(f"{format_path(file)}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Mistake(f"{_format_location(file, line)}: This file is not UTF-8 text. Save it as UTF-8.") from None


def _parse_values(text: str, is_json: bool) -> list[Any]:
    if is_json:
        return list(_parse_json_values(text))
    if re.match(r"\s*[{[]", text):
        with suppress(ParseError):
            return list(_parse_json_values(text))
    return read_yaml(text)


def _parse_json_values(text: str) -> Iterator[Any]:
    """Yield each JSON value in `text`, which may contain several concatenated values, as in jq's output."""

    def build_mapping(pairs: list[tuple[str, Any]]) -> Object:
        if len(result := dict(pairs)) < len(pairs):
            read_yaml(text)  # Raises with the key and its line.
            raise ParseError(None, "A key is set a second time.")
        return result

    def parse_number(digits: str) -> object:
        return read_yaml(digits)[0]

    decoder, offset = json.JSONDecoder(object_pairs_hook=build_mapping, parse_float=parse_number, parse_constant=str), 0
    try:
        while (whitespace := WHITESPACE.match(text, offset)) and (offset := whitespace.end()) < len(text):
            value, offset = decoder.raw_decode(text, offset)
            yield value
    except ValueError as error:
        raise ParseError(getattr(error, "lineno", None), f"This is not JSON: {getattr(error, 'msg', error)}.") from None
    except RecursionError:
        raise ParseError(None, f"Values are nested more than {MAX_NESTING_DEPTH} deep.") from None


def _flatten_lists(document: Document) -> Iterator[Document]:
    """Yield the objects in `document`, flattening lists. Items of a `NodeList` or similar get its item kind."""
    value: Any = document.body
    if len(document.source_path or ()) > MAX_NESTING_DEPTH:
        raise document.build_error(f"Values are nested more than {MAX_NESTING_DEPTH} deep.")
    if isinstance(value, list):
        items, items_path, implied_fields = value, [], {}
    elif not isinstance(value, dict):
        if value is not None:
            raise document.build_error("This is not a Kubernetes object.")
        return
    elif "items" in value and (not document.kind or document.kind.endswith("List")):
        kind = document.kind.removesuffix("List")
        items, items_path = value["items"] or [], ["items"]
        implied_fields = {"apiVersion": value.get("apiVersion"), "kind": kind} if kind else {}
        if not isinstance(items, list):
            raise document.build_error('"items" is not a list.', "items")
    else:
        yield from [document] if value else []
        return
    for index, item in enumerate(items):
        item_path = document.source_path and [*document.source_path, *items_path, index]
        yield from _flatten_lists(
            Document(implied_fields | item if isinstance(item, dict) else item, document.file, item_path)
        )
