"""Normalizes the characters that keyboards, word processors and web pages put in a feature file."""

import re
import unicodedata
from functools import lru_cache

INVISIBLE_CHARACTERS = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
UNICODE_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
UNICODE_HYPHENS = re.compile("[\u2010\u2011]")
PUNCTUATION = re.compile(
    r"""(?P<quoted>["“”].*?["“”])"""
    r"""|(?<!\w)(?:['\u2018\u2019\u201a`](?P<single>[^"“”]+?)['\u2018\u2019`]|[«„](?P<foreign>.+?)[»“”])(?!\w)"""
    r"|\u2019"
)


def normalize_line(line: str) -> str:
    """Compose accents, and replace the characters that look like an ASCII space or hyphen, or like nothing."""
    line = unicodedata.normalize("NFC", line)
    line = UNICODE_HYPHENS.sub("-", UNICODE_SPACES.sub(" ", INVISIBLE_CHARACTERS.sub("", line)))
    # behave needs a space after a step's keyword.
    return re.sub(r"^(\s*[^\s|]+)\t", r"\1 ", line)


@lru_cache(maxsize=1)
def normalize_punctuation(step_text: str) -> str:
    """Use double quotes and ASCII apostrophes, and drop final punctuation. Each other character keeps its index."""

    def replace_punctuation(match: re.Match[str]) -> str:
        name = match["single"] or match["foreign"]
        return match["quoted"] or (f'"{name}"' if name else "'")

    return PUNCTUATION.sub(replace_punctuation, step_text).rstrip(" .,;!")
