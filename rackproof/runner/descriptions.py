"""Detects headings and steps that behave has parsed as description text.

behave accepts any line between a heading and its first child as description. A keyword alone does not identify
Gherkin there, since prose may start with "When" or "Background". A step must also match a step definition or be part
of a Given/When/Then sequence, and a heading must have the punctuation or the indentation of one.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, groupby, pairwise, takewhile

from behave.i18n import languages

from rackproof.errors import find_closest_match

HEADING_TYPES = ("scenario_outline", "scenario", "background", "rule", "examples", "feature")
STEP_TYPES = ("given", "when", "then", "and", "but")
PRIMARY_STEP_TYPES = STEP_TYPES[:3]
MIN_SIMILARITY = 0.75
MAX_KEYWORD_WORDS = 4
# English words that are similar to a keyword and often start a line of prose.
COMMON_WORDS = frozenset({"the", "they", "ten", "give", "gives", "an", "role", "features"})
# English words that count as a misspelt step keyword only before a defined step or a quoted name.
AMBIGUOUS_WORDS = frozenset(
    {"bout", "bust", "giver", "teen", "tend", "tens", "tent", "them", "thin", "went", "whet", "wren"}
)
LIST_MARKER = re.compile(r"^(?:[-+\u2022]|\(?\d+[.)])\s+")
ASSERTION_LABEL = re.compile(r"(?:assert|check|ensure|expect|expected|verify):", re.IGNORECASE)
QUOTED_NAME = re.compile(r'["\u201c]\S+["\u201d]')
SENTENCE_PUNCTUATION = tuple(".,;!?\u3002\uff0c")


@dataclass(frozen=True)
class DescriptionLine:
    number: int
    text: str
    is_continuation: bool
    """Whether this line continues the sentence of the previous line."""
    is_continued: bool
    """Whether the next line continues the sentence of this line."""
    has_indented_block: bool
    sentence: str
    """`text` joined with the lines that continue it."""

    @property
    def is_sentence_part(self) -> bool:
        return self.is_continued or self.text.endswith(SENTENCE_PUNCTUATION)


@dataclass(frozen=True)
class IgnoredLine:
    number: int
    text: str
    heading_type: str | None = None
    """One of `HEADING_TYPES`, or None for a step."""


def build_description_lines(source_lines: Sequence[str], line_numbers: Sequence[int]) -> list[DescriptionLine]:
    texts = {number: source_lines[number - 1].strip() for number in line_numbers}

    def is_continuation(number: int) -> bool:
        previous_text = texts.get(number - 1, ".")
        return texts.get(number, "")[:1].islower() and not previous_text.endswith((".", "!", "?"))

    def has_indented_block(number: int) -> bool:
        later_lines = (source_lines[index] for index in range(number, len(source_lines)))
        next_line = next((line for line in later_lines if line.strip()[:1] not in ("", "#")), "")
        is_list_item = next_line.lstrip().startswith("-")
        return _measure_indentation(next_line) > _measure_indentation(source_lines[number - 1]) and not is_list_item

    def join_sentence(number: int) -> str:
        if is_continuation(number):
            return texts[number]
        return " ".join(texts[index] for index in (number, *takewhile(is_continuation, count(number + 1))))

    return [
        DescriptionLine(
            number,
            text,
            is_continuation(number),
            is_continuation(number + 1),
            has_indented_block(number),
            join_sentence(number),
        )
        for number, text in texts.items()
    ]


class DescriptionChecker:
    """Checks descriptions against the keywords of `language` and of English, since a file may mix them."""

    def __init__(self, language: str, is_defined_step: Callable[[str], bool]) -> None:
        self._is_defined_step = is_defined_step
        self._heading_types = _index_keywords(language, HEADING_TYPES)
        self._step_types = _index_keywords(language, STEP_TYPES)

    def find_ignored_lines(self, lines: Sequence[DescriptionLine], precedes_steps: bool) -> list[IgnoredLine]:
        """Return the steps and headings in `lines`.

        `precedes_steps` is true for the description of a scenario or a Background.
        """
        step_numbers = {
            line.number
            for previous_line, line in pairwise([None, *lines])
            if line
            and (
                self._is_step(line, precedes_steps)
                or (self._is_first_step(line) if precedes_steps else self._is_orphan_step(line, previous_line))
            )
        }
        step_numbers.update(self._find_step_sequences(lines))
        ignored_lines = []
        for index, line in enumerate(lines):
            is_last = index + 1 == len(lines)
            has_steps = not is_last and lines[index + 1].number in step_numbers
            if line.number in step_numbers:
                ignored_lines.append(IgnoredLine(line.number, line.text))
            elif heading_type := self._find_heading_type(line, has_steps, is_last):
                ignored_lines.append(IgnoredLine(line.number, line.text, heading_type))
        return ignored_lines

    def _find_heading_type(self, line: DescriptionLine, has_steps: bool, is_last: bool) -> str | None:
        label, *title = re.split("[:\uff1a]", line.text, maxsplit=1)
        if title and (keyword := _find_similar_keyword(label, self._heading_types)):
            heading_type, has_title = self._heading_types[keyword], bool(title[0].strip())
            if keyword == _normalize(label):
                is_heading = not line.is_continuation or line.has_indented_block
            elif heading_type == "rule":
                is_heading = has_title and (line.has_indented_block or not line.is_sentence_part)
            else:
                is_heading = line.has_indented_block
            return heading_type if is_heading or has_steps else None
        if has_steps or (line.has_indented_block and not (title or line.is_continuation or line.is_sentence_part)):
            prefix_type = self._find_heading_prefix(line)
            # "Background" and "Feature gates" are also titles of indented prose.
            if has_steps or is_last or prefix_type not in ("background", "feature"):
                return prefix_type
        return None

    def _find_heading_prefix(self, line: DescriptionLine) -> str | None:
        keywords = (_find_similar_keyword(prefix, self._heading_types) for prefix, _ in _split_prefixes(line.text))
        return next((self._heading_types[keyword] for keyword in keywords if keyword), None)

    def _starts_with_step_keyword(self, text: str) -> bool:
        """Return whether the first word of `text` is a step keyword, possibly misspelt."""
        word, rest = next(_split_prefixes(text))
        if _normalize(word) in AMBIGUOUS_WORDS:
            return bool(QUOTED_NAME.match(rest))
        return bool(_find_similar_keyword(word, self._step_types))

    def _is_first_step(self, line: DescriptionLine) -> bool:
        """Return whether `line`, in the description of a scenario or a Background, may be meant as a step."""
        if line.is_continuation:
            return False
        text = LIST_MARKER.sub("", line.text)
        if self._starts_with_step_keyword(text) and (not line.is_sentence_part or QUOTED_NAME.search(text)):
            return True
        sentence = LIST_MARKER.sub("", line.sentence).removesuffix(".")
        # A defined step after a few words such as "Verify that", but not after a label such as "Note:".
        return any(
            self._is_defined_step(step_text)
            for prefix, step_text in [("", sentence), *_split_prefixes(sentence)]
            if ":" not in prefix or ASSERTION_LABEL.fullmatch(prefix) or _normalize(prefix) in self._step_types
        )

    def _is_orphan_step(self, line: DescriptionLine, previous_line: DescriptionLine | None) -> bool:
        """Return whether `line`, in the description of a feature or a Rule, is a step with no valid heading."""
        text = LIST_MARKER.sub("", line.text)
        if line.is_continued or not self._starts_with_step_keyword(text):
            return False
        follows_heading = previous_line is not None and bool(
            self._find_heading_prefix(previous_line) in ("background", "scenario", "scenario_outline")
            or (previous_line.has_indented_block and not previous_line.text.endswith(":"))
        )
        _, step_text = next(_split_prefixes(text))
        if line.is_sentence_part:
            return follows_heading and self._is_defined_step(step_text.removesuffix("."))
        return not line.is_continuation and (follows_heading or bool(QUOTED_NAME.search(text)))

    def _is_step(self, line: DescriptionLine, precedes_steps: bool) -> bool:
        is_standalone = not (line.is_continuation or line.is_sentence_part)
        if is_standalone and self._is_defined_step(line.text):
            return True
        for word_count, (prefix, step_text) in enumerate(_split_prefixes(line.text), 1):
            if _normalize(prefix) in self._step_types:
                is_step = not line.is_sentence_part and self._is_defined_step(step_text)
            elif _find_similar_keyword(prefix, self._step_types):
                is_step = not line.is_continued and self._is_defined_step(step_text.removesuffix("."))
            elif LIST_MARKER.fullmatch(f"{prefix} ") and not precedes_steps:
                is_step = False
            else:
                # Any other word in the position of the keyword, except for a label such as "Note:".
                is_step = word_count == 1 and is_standalone and ":" not in prefix and self._is_defined_step(step_text)
            if is_step:
                return True
        # No whitespace after the keyword.
        return not line.is_sentence_part and any(
            line.text.casefold().startswith(keyword) and self._is_defined_step(line.text[len(keyword) :].lstrip(": "))
            for keyword in self._step_types
        )

    def _find_step_sequences(self, lines: Sequence[DescriptionLine]) -> Iterator[int]:
        """Yield the numbers of consecutive unpunctuated lines that use at least two of Given, When and Then.

        The lines need not match a step definition.
        """

        def get_step_type(line: DescriptionLine) -> str | None:
            if line.text[0].islower() or line.is_sentence_part:
                return None
            return self._step_types.get(line.text.split()[0].casefold())

        for has_keyword, group in groupby(lines, key=lambda line: bool(get_step_type(line))):
            sequence = list(group)
            if has_keyword and len({get_step_type(line) for line in sequence} & {*PRIMARY_STEP_TYPES}) > 1:
                yield from (line.number for line in sequence)


def _index_keywords(language: str, keyword_types: Sequence[str]) -> dict[str, str]:
    return {
        _normalize(keyword): keyword_type
        for code in ("en", language)
        for keyword_type in keyword_types
        for keyword in languages[code][keyword_type]
        if _normalize(keyword)
    }


def _find_similar_keyword(text: str, keywords: Mapping[str, str]) -> str | None:
    word = _normalize(text)
    if not word or word in COMMON_WORDS:
        return None
    # A typo keeps the first letter, and changes the length by at most one.
    candidates = (keyword for keyword in keywords if keyword[0] == word[0] and abs(len(keyword) - len(word)) <= 1)
    return find_closest_match(word, candidates, MIN_SIMILARITY)


def _split_prefixes(text: str) -> Iterator[tuple[str, str]]:
    """Yield each prefix of up to `MAX_KEYWORD_WORDS` words, with the rest of `text`."""
    for _, word in zip(range(MAX_KEYWORD_WORDS), re.finditer(r"\S+", text), strict=False):
        yield text[: word.end()], text[word.end() :].strip()


def _normalize(text: str) -> str:
    return re.sub(r"[\s:*_#-]", "", text).casefold()


def _measure_indentation(line: str) -> int:
    return len(line.expandtabs()) - len(line.expandtabs().lstrip())
