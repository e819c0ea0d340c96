"""Reduces a component's log to allowlisted fields. Controllers log whole objects, other tenants' included."""

import re
from typing import Any

import orjson

from rackproof.kube.allowlist import HIDDEN

ALLOWED_KEY = re.compile(
    r"level|ts|time|logger|caller|controller|controllerKind|name|namespace|workload|job|pod|node|nodeName|key|queue"
    r"|clusterQueue|localQueue|cohort|flavor|resourceFlavor|topology|status|prevStatus|reason|schedulingCycle"
    r"|targetWorkload|preemptingWorkload|preemptor|victim|plugin|nodePool|nodeClaim|count",
    re.IGNORECASE,
)
TEXT_KEYS = ("msg", "message", "error", "err")
QUOTED = r'"(?:[^"\\]|\\.)*"'
KLOG_LINE = re.compile(r"(?P<header>[IWEF]\d{4} [^\]]+\] )(?P<body>.*)")
KLOG_PAIR = re.compile(rf" (?P<key>[\w.-]+)=(?P<value>{QUOTED}|[\w./:-]+(?= |$)|.*)")
"""An unquoted structure has no reliable delimiter, so its value extends to the end of the line."""
STACK_FRAME = re.compile(r'\s+(\S+\.go:\d+( \+0x\w+)?|File ".+", line \d+, in \S+)')
OBJECT_DUMP = re.compile(r"(\{|map\[|\n).*", re.DOTALL)
DETAILS = re.compile(r"""(\{|map\[|\n|["']|(?<=: )).*""", re.DOTALL)


def filter_log_line(line: str, is_own: bool) -> str:
    """Return `line` with only allowlisted fields, or "" if it continues a multi-line value.

    Unless `is_own`, the line may describe objects with unknown private values, so DETAILS is redacted from its text.
    """
    redaction_pattern = OBJECT_DUMP if is_own else DETAILS
    if line[:1].isspace():
        return line if STACK_FRAME.fullmatch(line) else ""
    if line.startswith("{"):
        try:
            fields = orjson.loads(line)
        except ValueError:
            return ""
        allowed = {key: _filter_value(key, value, redaction_pattern) for key, value in fields.items()}
        return orjson.dumps({key: value for key, value in allowed.items() if value is not None}).decode()
    header, body = match.groups() if (match := KLOG_LINE.fullmatch(line)) else ("", line)
    if not header or not (message := re.match(QUOTED, body)):
        return header + redaction_pattern.sub(HIDDEN, body, count=1)
    parts = [f'"{_filter_value("msg", message[0][1:-1], redaction_pattern)}"']
    for key, text in KLOG_PAIR.findall(body, message.end()):
        if (value := _filter_value(key, text.strip('"'), redaction_pattern)) is not None:
            parts.append(f'{key}="{value}"')
    return header + " ".join(parts)


def _filter_value(key: str, value: Any, redaction_pattern: re.Pattern[str]) -> Any:
    if key not in TEXT_KEYS and not ALLOWED_KEY.fullmatch(key):
        return None
    if isinstance(value, str):
        return redaction_pattern.sub(HIDDEN, value, count=1)
    is_reference = isinstance(value, dict) and value.keys() <= {"name", "namespace"}
    return value if is_reference or isinstance(value, int | float) else None
