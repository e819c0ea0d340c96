"""Escape user-supplied text for Markdown."""

import re


def escape_markdown(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]<>|&~$#!]", r"\\\g<0>", " ".join(text.split()))
    # Insert a zero-width space to prevent @mentions and autolinks.
    return re.sub(r"@|:(?=//)|(?<=www)\.", "\\g<0>\u200b", escaped)


def format_code_block(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
