"""Formats messages as GitHub Actions workflow commands, which annotate the lines of a pull request."""

import os
import re
from pathlib import Path

MESSAGE_ESCAPES = {"%": "%25", "\r": "%0D", "\n": "%0A"}
PROPERTY_ESCAPES = MESSAGE_ESCAPES | {":": "%3A", ",": "%2C"}


def format_annotation(level: str, message: str) -> str:
    """Return one line for `message`, which may start with `file:line: `. `level` is "error" or "warning".

    The message keeps its location, since the job's log does not show the properties.
    """
    properties = {"title": "Rackproof"}
    for location in re.finditer(r":(\d+): ", message):
        if os.path.isfile(path := message[: location.start()]):  # noqa: PTH113 (it tolerates an overlong path)
            repository_directory = Path(os.environ.get("GITHUB_WORKSPACE", "."))
            file = os.path.relpath(Path(path).resolve(), repository_directory.resolve())
            properties = {"file": file, "line": location[1], **properties}
            break
    property_text = ",".join(
        f"{key}={value.translate(str.maketrans(PROPERTY_ESCAPES))}" for key, value in properties.items()
    )
    return f"::{level} {property_text}::{message.translate(str.maketrans(MESSAGE_ESCAPES))}"
