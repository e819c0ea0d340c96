"""Fills the fields of a phrase with the values of a sentence."""

import re
from dataclasses import dataclass
from itertools import product

from rackproof.phrases.fields import FIELDS, NUMBER_PATTERN
from rackproof.phrases.phrase import FIELD_PATTERN
from rackproof.phrases.suggestions.sentences import LEVELS, TYPE_BY_NOUN, Sentence, Value, find_unit
from rackproof.scenario.value_parsers import singularize

NAME_TYPE_BY_PLACEHOLDER = {"YuniKorn queue": "queue", "attributes": "labels"}
SLOT_TYPES_BY_POSITION = {
    "coordinated": ("work", "queue"),
    "destination": ("queue", "domain", "node", "flavor", "node pool", "path", "name"),
    "support": ("node", "domain", "flavor"),
}
"""The types that a name may have, for each grammatical position that restricts them."""
OPTIONAL_PART = re.compile(r"\[([^\[\]]*)\]")
# What a field adds to a suggestion's score, in the unit of concept weights.
FILLED_SCORE, SAME_TYPE_SCORE, LIKELY_TYPE_SCORE, UNFILLED_SCORE, UNUSED_SCORE = 1.0, 0.7, 0.3, -1.2, -1.5


@dataclass(frozen=True)
class Slot:
    name: str
    field_type: str
    value_type: str | None
    is_optional: bool
    is_subject: bool

    @property
    def is_quoted(self) -> bool:
        return FIELDS[self.field_type].shown.startswith('"')

    @property
    def is_number(self) -> bool:
        return FIELDS[self.field_type].pattern == NUMBER_PATTERN

    @property
    def is_list(self) -> bool:
        return "…" in FIELDS[self.field_type].shown

    def accepts(self, value: Value) -> bool:
        if self.value_type == value.value_type:
            return not (value.is_implied and value.value_type is None)
        if value.value_type in SLOT_TYPES_BY_POSITION and not (self.is_optional and self.value_type == "flavor"):
            return self.value_type in SLOT_TYPES_BY_POSITION[value.value_type]
        if self.value_type == "level":
            return value.value_type in LEVELS and not value.is_implied
        if self.value_type == "domain" and value.value_type == "node":
            return self.is_list
        if self.value_type in ("labels", "taints") or value.is_implied or (self.is_optional and self.is_quoted):
            return False
        return None in (self.value_type, value.value_type) or self.value_type == "name"

    def score(self, value: Value) -> float:
        if value.is_implied:
            return 0
        if self.value_type == value.value_type is not None:
            return FILLED_SCORE + SAME_TYPE_SCORE
        if self.is_subject and value.value_type == "destination":
            return FILLED_SCORE - LIKELY_TYPE_SCORE
        is_likely = self.value_type == SLOT_TYPES_BY_POSITION.get(value.value_type or "", ("work",))[0]
        return FILLED_SCORE + (LIKELY_TYPE_SCORE if is_likely else 0)


@dataclass(frozen=True)
class FilledTemplate:
    text: str
    score: float
    unused_values: list[str]


class Template:
    """A step in the syntax of a phrase, optionally followed by the rows of a table."""

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern.replace("\n[", "[\n")
        slots = {match[1]: _parse_slot(match) for match in FIELD_PATTERN.finditer(self._pattern)}
        self._slots = sorted(slots.values(), key=lambda slot: (slot.is_optional, slot.name.endswith("2")))
        self.has_level = any(slot.field_type == "level" for slot in self._slots)

    def fill(self, sentence: Sentence) -> FilledTemplate:
        assigned = (
            _assign_values([slot for slot in self._slots if slot.is_quoted], sentence.names)
            | _assign_values([slot for slot in self._slots if slot.is_number], sentence.numbers)
            | _assign_values([slot for slot in self._slots if slot.field_type == "amount"], sentence.amounts)
        )
        texts = {slot.name: _format_values(slot, values) for slot, values in assigned.items()}
        score = sum(slot.score(value) for slot, values in assigned.items() for value in values)
        for slot in self._slots:
            if slot not in assigned and (text := self._find_word_value(slot, sentence, texts)):
                texts[slot.name] = text
            elif slot not in assigned and not slot.is_optional:
                score += UNFILLED_SCORE
        if " nodes {nodes}" in self._pattern and sum(map(len, assigned.values())) < 2:
            score += 3 * UNFILLED_SCORE  # A plural needs several names.
        if sentence.text.endswith(":"):
            score += 0 if self._pattern.partition("\n")[0].endswith(":") else 3 * UNFILLED_SCORE  # It takes no table.
        elif self._pattern.endswith(":"):
            score += 2 * UNFILLED_SCORE  # Its table is missing.
        used = [value for values in assigned.values() for value in values]
        subject = next((slot for slot in self._slots if slot.is_quoted and "\n" not in self._pattern), None)
        steps, unused_texts = [self._render(texts)], []
        for value in (*sentence.names, *sentence.numbers, *sentence.amounts):
            if (
                value.is_implied
                or value in used
                or (
                    value in sentence.numbers
                    and any(other.is_implied and other.text == value.text != "1" for other in used)
                )
            ):
                continue
            if subject and sentence.has_coordinated_subject and subject.accepts(value) and value in sentence.names:
                steps.append("And " + self._render(texts | {subject.name: f'"{value.text}"'}))
            else:
                unused_texts.append(f'"{value.text}"' if value in sentence.names else value.text)
        return FilledTemplate("\n".join(steps), score + UNUSED_SCORE * len(unused_texts), unused_texts)

    def _find_word_value(self, slot: Slot, sentence: Sentence, texts: dict[str, str]) -> str | None:
        """Return the value of a field that is no name, number or amount."""
        field = FIELDS[slot.field_type]
        match slot.field_type:
            case "level":
                has_domain = any(other.value_type == "domain" and not other.is_list for other in self._slots)
                return next((level for level in sentence.levels if level != "node" or not has_domain), None)
            case "verb":
                return "is" if texts.get("jobs", texts.get("number")) == "1" else "are"
            case "placement":
                return _find_placement(sentence)
        if field.choices:
            squeezed_text = sentence.text.replace(" ", "")
            choices = [choice for choice in field.choices if choice.casefold().replace(" ", "") in squeezed_text]
            return max(choices, key=len, default="job" if slot.field_type == "kind" else None)
        if slot.is_quoted or slot.is_number or slot.is_optional or slot.field_type == "amount":
            return None
        words = [word for word in re.findall(r"[a-z][\w-]*", sentence.text) if word not in self._pattern.casefold()]
        matches = [word for word in words if re.fullmatch(field.pattern, word)]
        return matches[0] if len(matches) == 1 else None

    def _render(self, texts: dict[str, str]) -> str:
        def resolve_optional_part(match: re.Match[str]) -> str:
            return match[1] if all(field[1] in texts for field in FIELD_PATTERN.finditer(match[1])) else ""

        def substitute_fields(line: str) -> str:
            return FIELD_PATTERN.sub(
                lambda field: texts.get(field[1]) or FIELDS[field[2] or field[1]].shown.partition(", …")[0], line
            )

        text = self._pattern
        while OPTIONAL_PART.search(text):
            text = OPTIONAL_PART.sub(resolve_optional_part, text)
        for slot in self._slots:
            placeholder = rf"\{{{slot.name}(?::\w+)?\}}"
            if slot.is_number and texts.get(slot.name) != "1":
                text = re.sub(rf"({placeholder} (?:\{{level\}}|\w+(?=\(s\))))", r"\1s", text)
            elif slot.is_list and '" and "' in texts.get(slot.name, ""):
                text = re.sub(rf"(\{{level\}}|\(s\)) ({placeholder})", r"\1s \2", text)
        step, *rows = text.replace("run(s)", "runs").replace("(s)", "").split("\n")
        cells = [[substitute_fields(cell).strip('"') for cell in row.strip("|").split("|")] for row in rows]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = (" | ".join(map(str.ljust, row, widths, strict=True)) for row in cells)
        return "\n".join([substitute_fields(step), *(f"  | {line} |" for line in lines)])


def _parse_slot(field: re.Match[str]) -> Slot:
    name, field_type = field[1], field[2] or field[1]
    preceding_text, following_text = field.string[: field.start()], field.string[field.end() :]
    noun = singularize("".join(re.findall(r"[\w{}]+", preceding_text.replace("(s)", ""))[-1:]))
    value_type: str | None = None
    if following_text.startswith(" {level}") and FIELDS[field_type].pattern == NUMBER_PATTERN:
        value_type = "level"
    elif FIELDS[field_type].pattern == NUMBER_PATTERN:
        unit = name if name in ("priority", "rank") else "pod" if noun == "pod" else None
        value_type = unit or find_unit(preceding_text, following_text, LEVELS)
    elif placeholder := re.match(r'"<(.+?)>', FIELDS[field_type].shown):
        value_type = NAME_TYPE_BY_PLACEHOLDER.get(placeholder[1], placeholder[1])
        if value_type == "name" and name.removesuffix("2") in ("domain", "flavor", "node"):
            value_type = name.removesuffix("2")
        elif value_type == "name":
            value_type = ({"{level}": "domain", "{kind}": "work"} | TYPE_BY_NOUN).get(noun, "name")
    is_optional = preceding_text.count("[") > preceding_text.count("]")
    return Slot(name, field_type, value_type, is_optional, is_subject=preceding_text in ("", "the queue "))


def _assign_values(slots: list[Slot], values: list[Value]) -> dict[Slot, list[Value]]:
    """Give each slot a value that it accepts, best fit first. Slots of one type take their values in order."""
    assigned: dict[Slot, list[Value]] = {}
    remaining = list(values)
    for slot, value in sorted(product(slots, values), key=lambda pair: -pair[0].score(pair[1])):
        if value in remaining and slot.accepts(value) and (slot not in assigned or slot.is_list):
            assigned.setdefault(slot, []).append(value)
            remaining.remove(value)
    for value_type in {slot.value_type for slot in assigned}:
        peers = [slot for slot in slots if slot in assigned and slot.value_type == value_type]
        ordered_values = sorted((assigned[slot] for slot in peers), key=lambda items: values.index(items[0]))
        assigned.update(zip(peers, ordered_values, strict=True))
    return assigned


def _format_values(slot: Slot, values: list[Value]) -> str:
    *others, last = (f'"{value.text}"' if slot.is_quoted else value.text for value in values)
    return f"{', '.join(others)} and {last}" if others else last


def _find_placement(sentence: Sentence) -> str | None:
    matches = re.findall(r"\b(?:one|1|single|same|within an?|prefer\w* an?) (?=([\w-]+))", sentence.text)
    level = next((word for word in matches if word in sentence.levels), None)
    if not level or sentence.is_negated or "PER_LEVEL" in sentence.concepts:
        return None
    is_preferred = "PREFER" in sentence.concepts or "possible" in sentence.text
    return f"{'preferably' if is_preferred else 'required'} in one {level}"
