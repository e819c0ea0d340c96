"""Read values from objects whose schemas are unknown or unchecked, without raising on an unexpected type."""

from collections.abc import Iterator
from typing import Any

from rackproof.kube.resources import Object

type FieldPath = tuple[str | int, ...]


def select_values(value: Any, *keys: str) -> Iterator[Any]:
    """Yield the values at the path `keys`. Lists are flattened at any depth."""
    stack = [(value, keys)]
    while stack:
        value, keys = stack.pop()
        if isinstance(value, list):
            stack += [(item, keys) for item in reversed(value)]
        elif not keys:
            if value is not None:
                yield value
        elif isinstance(value, dict):
            stack.append((value.get(keys[0]), keys[1:]))


def select_strings(value: Any, *keys: str) -> set[str]:
    return {item for item in select_values(value, *keys) if isinstance(item, str)}


def walk_mappings(body: Object) -> Iterator[tuple[FieldPath, Object]]:
    """Yield `body` and every mapping in it, each with its field path. The object's own status is skipped."""
    stack: list[tuple[FieldPath, Any]] = [((), body)]
    while stack:
        path, value = stack.pop()
        if isinstance(value, dict):
            yield path, value
        children = value.items() if isinstance(value, dict) else enumerate(value)
        stack += [
            ((*path, key), child)
            for key, child in children
            if isinstance(child, dict | list) and (path or key != "status")
        ]
