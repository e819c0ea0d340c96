"""Map between a scenario's display names and the cluster's object names."""

import hashlib
import re
from bisect import bisect_left
from collections.abc import Iterable

MAX_ENCODED_LENGTH = 45
VALID_OBJECT_NAME_PATTERN = re.compile(r"[a-z0-9](?:[-a-z0-9]{0,38}[a-z0-9])?")
NUMBERED_NAME_PATTERN = re.compile(r"(block|rack|node)-([1-9][0-9]{0,5})")


def encode_name(text: str) -> str:
    """Encode `text` in lowercase letters, digits and dashes, preserving sort order and prefix relations."""
    return "".join(map(_encode_character, text))


def _encode_character(character: str) -> str:
    code_point = ord(character)
    if character < " ":
        return f"-0{code_point:02x}"
    if character < "0":
        return "-" + chr(code_point - ord(" ") + ord("a"))
    if character in "9z":
        return character + "0"
    if "9" < character < "a":
        return f"9{code_point:02x}"
    return character if character < "z" else f"z1{code_point:06x}"


class NameMapper:
    def __init__(self, scenario_id: str, planned_names: Iterable[str] = (), verbatim: bool = False) -> None:
        """`planned_names` are the node and domain names of the planning pass. They order truncated names."""
        self._scenario_id, self._planned_names = scenario_id, sorted(planned_names)
        self._display_names: dict[str, str] = {}
        self.sortable_names: dict[str, str] = {}
        self.uses_numeric_order = False
        """If true, `node-2` sorts before `node-10` in names that are mapped afterwards."""
        self.preserves_names = verbatim
        """If true, valid object names are not changed, since the user's manifests may refer to them."""
        self._generated_count = 0

    def get_sortable_name(self, name: str) -> str:
        """Return the object name of a node or domain. It preserves the sort order, which may break ties."""
        if name not in self.sortable_names:
            match = NUMBERED_NAME_PATTERN.fullmatch(name) if self.uses_numeric_order else None
            # No text encodes to "-z", so a numbered name cannot collide with another name.
            encoded = f"{match[1]}-z{match[2]:0>6}" if match else self._encode_and_truncate(name)
            is_preserved = self._is_preserved(name) and not match
            self.sortable_names[name] = (
                name if is_preserved else self._store_mapping(f"{self._scenario_id}-{encoded}", name)
            )
        return self.sortable_names[name]

    def generate_name(self, name: str) -> str:
        """Generate a unique object name for `name`. It is short, since controllers derive longer names from it."""
        if self._is_preserved(name):
            return name
        self._generated_count += 1
        slug = re.sub(r"[^a-z0-9]+", "", name.lower())[:10]
        return self._store_mapping(f"{self._scenario_id}-{slug}-{self._generated_count - 1}", name)

    def register_name(self, object_name: str, display_name: str) -> None:
        """Register `display_name` for an object whose name the cluster chose."""
        self._store_mapping(object_name, display_name)

    def get_display_name(self, object_name: str) -> str:
        return self._display_names.get(object_name, object_name)

    def list_name_pairs(self) -> list[tuple[str, str]]:
        """List all (object name, display name) pairs."""
        return list(self._display_names.items())

    def replace_object_names(self, text: str) -> str:
        """Replace the object names in `text` with their display names."""
        return re.sub(r"[a-z0-9]+(?:[-.]+[a-z0-9]+)*", lambda match: self.get_display_name(match[0]), text)

    def _is_preserved(self, name: str) -> bool:
        return self.preserves_names and bool(VALID_OBJECT_NAME_PATTERN.fullmatch(name))

    def _encode_and_truncate(self, name: str) -> str:
        encoded = encode_name(name)
        if len(encoded) <= MAX_ENCODED_LENGTH:
            return encoded
        digest = hashlib.sha256(name.encode()).hexdigest()[:4]
        return f"{encoded[:MAX_ENCODED_LENGTH]}{bisect_left(self._planned_names, name):05d}{digest}"

    def _store_mapping(self, object_name: str, display_name: str) -> str:
        self._display_names[object_name] = display_name
        return object_name
