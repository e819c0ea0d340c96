"""Resolve YAML scalars as kubectl does. Unlike in PyYAML, `y` is true, and a date or `1:30` is a string."""

import base64
import math
import re
import struct
from decimal import Decimal
from functools import lru_cache
from typing import Any

KEYWORD_VALUES = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE"], True),
    **dict.fromkeys(["n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE"], False),
    **dict.fromkeys([".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF"], math.inf),
    **dict.fromkeys(["-.inf", "-.Inf", "-.INF"], -math.inf),
    **dict.fromkeys([".nan", ".NaN", ".NAN"], math.nan),
}
OCTAL = re.compile(r"[-+]?0[0-7]{1,21}")
INTEGER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,19}|0[xX][0-9a-fA-F]{1,16}|0[oO][0-7]{1,21}|0[bB][01]{1,63})")
FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
MAX_INT64 = 2**63 - 1
STANDARD_TAG_PREFIX = "tag:yaml.org,2002:"
TYPES_BY_TAG = {"bool": (bool,), "int": (int,), "float": (int, float), "null": (type(None),)}
MAX_FLOAT32 = 3.4028235e38


def resolve_scalar(text: str, tag: str | None, is_plain: bool) -> Any:
    """Return the value before its conversion to JSON. Raise ValueError if `text` does not match `tag`."""
    if tag is None:
        return _resolve_plain(text) if is_plain else text
    name = tag.removeprefix(STANDARD_TAG_PREFIX)
    if name == "binary":
        return base64.b64decode(text.replace("\n", ""), validate=True).decode(errors="replace")
    if name not in TYPES_BY_TAG:
        return text
    if type(value := _resolve_plain(text)) not in TYPES_BY_TAG[name]:
        raise ValueError(f'"{text}" is not a valid !!{name}')
    return float(value) if name == "float" else value


def convert_value(value: Any) -> Any:
    """Convert a resolved scalar to JSON. Raise ValueError for infinity and NaN."""
    if type(value) is float and not math.isfinite(value):
        raise ValueError("JSON has no infinity or NaN")
    return normalize_number(value) if type(value) in (int, float) else value


def convert_key(key: Any) -> str:
    """Convert a resolved scalar to a JSON key: `on` becomes "true", and `1.10` becomes "1.1"."""
    if key is None:
        raise ValueError("A key cannot be null")
    if isinstance(key, float):
        return _format_float32(key)
    return str(key).lower() if isinstance(key, bool) else str(key)


@lru_cache(maxsize=4096)
def _resolve_plain(text: str) -> Any:
    if text in KEYWORD_VALUES:
        return KEYWORD_VALUES[text]
    if text[0] not in "+-.0123456789":
        return text
    if text[0] == "." and re.search(r"(?<![0-9])_|_(?![0-9])", text):
        return text
    digits = text.replace("_", "")
    if OCTAL.fullmatch(digits):
        return int(digits, 8)
    if INTEGER.fullmatch(digits):
        return int(digits, 0)
    return float(digits) if FLOAT.fullmatch(digits) and math.isfinite(float(digits)) else text


def _format_float32(number: float) -> str:
    """Format `number` with the fewest digits that identify it in single precision, like Go's `%g`."""
    if math.isnan(number):
        return ".nan"
    if abs(number) > MAX_FLOAT32:
        return ".inf" if number > 0 else "-.inf"
    packed = struct.pack("f", number)
    (rounded,) = struct.unpack("f", packed)
    candidates = (f"{rounded:.{precision}e}" for precision in range(9))
    shortest = next(
        text for text in candidates if abs(float(text)) <= MAX_FLOAT32 and struct.pack("f", float(text)) == packed
    )
    return f"{Decimal(shortest):f}" if -4 <= int(shortest.partition("e")[2]) < 6 else shortest


def normalize_number(number: float) -> float:
    """Convert an integral `number` to int, since kubectl sends `1e3` and `2.0` as integers."""
    return int(number) if abs(number) <= MAX_INT64 and number == int(number) else float(number)
