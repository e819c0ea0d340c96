"""Redacts credentials from text before it is written to a report."""

import re

from rackproof.kube.allowlist import HIDDEN
from rackproof.kube.private_values import PRIVATE_VALUES

SECRET_NAME = r"(?:token|password|passwd|secret|credentials?|(?:api|access|private|secret|client)[-_]?key(?:-data)?)"
QUOTE = r"""\\*["']?"""
VALUE = r"""(?:(?<=")[^"\\\n]+|(?<=')[^'\n]+|[^\s"'\\,;&{}\[\]|>][^\s"'\\,;&}]*)"""
ENV_VARIABLE = rf"name{QUOTE}: *{QUOTE}[\w.-]*(?:{SECRET_NAME}|[_-]key)[\w.-]*{QUOTE},?\s*{QUOTE}value{QUOTE}: *"
FLAG = rf"(?<![\w-])-[\w-]{{0,40}}{SECRET_NAME}{QUOTE}(?:,\s*| +|\n *- +)"
"""Matches a flag up to its value, which is the next word of a command or the next item of a list."""
FIELD = rf"{SECRET_NAME}(?:_\w{{1,40}})?"
REST_OF_LINE = r"""(?<= )[^\s"'\\{\[|>].*"""
"""In YAML, a value of several words needs no quotes."""
NOT_BOOLEAN_OR_NULL = r"(?!(?:true|false|null)\b)"
# The group `keep` is preserved, and the rest of the match is replaced.
CREDENTIAL_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<keep>)-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)",
        r"(?P<keep>\b(?:Bearer|Authorization: Basic) )[\w.~+/=-]{8,}",
        r"(?P<keep>)(?-i:\b(?:eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|sha256~[\w-]{20,}|(?:hf|gh[pousr])_[A-Za-z0-9]{30,}))",
        r"(?P<keep>://[^\s/:@]{1,200}:)[^\s/@]{1,500}(?=@)",
        rf"(?P<keep>{ENV_VARIABLE}{QUOTE})(?:[|>][-+]?\n(?P<indent> +).*(?:\n(?P=indent).*)*|{REST_OF_LINE}|{VALUE})",
        rf"(?P<keep>{FLAG}{QUOTE})(?!--){VALUE}",
        rf"(?P<keep>(?m:^) *(?:- )?[\w.-]{{0,60}}{FIELD}: +){NOT_BOOLEAN_OR_NULL}{REST_OF_LINE}",
        rf"(?P<keep>{FIELD}{QUOTE}(?:=|: *){QUOTE}){NOT_BOOLEAN_OR_NULL}{VALUE}",
    )
]
SECRET_KIND_PATTERN = re.compile(r"""kind["']?: *["']?Secret\b""")
SECRET_DATA_PATTERN = re.compile(
    r"""(?P<keep>\b(?:data|stringData)["']?:) *"""
    r"""(?:\{(?:"(?:[^"\\]|\\.)*"|[^"}])*\}|\n(?P<indent> +).*(?:\n+(?P=indent).*)*)"""
)


def redact_credentials(text: str) -> str:
    text = PRIVATE_VALUES.redact(text)
    if SECRET_KIND_PATTERN.search(text):
        text = SECRET_DATA_PATTERN.sub(rf"\g<keep> {HIDDEN}", text)
    for pattern in CREDENTIAL_PATTERNS:
        text = pattern.sub(rf"\g<keep>{HIDDEN}", text)
    return text
