"""Ranks the phrases by how close they, or their paraphrases, are in meaning to a sentence."""

import math
import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache, partial

from rackproof.errors import find_closest_match
from rackproof.phrases.fields import FIELDS
from rackproof.phrases.phrase import FIELD_PATTERN, list_phrases
from rackproof.phrases.suggestions.sentences import (
    GPU_MODEL,
    LEVELS,
    UNNEGATABLE_CONCEPTS,
    Sentence,
    get_stem,
    load_data,
    parse_sentence,
)
from rackproof.phrases.suggestions.templates import UNUSED_SCORE, Template
from rackproof.scenario.story import Story

MAX_SUGGESTIONS = 3
MIN_SCORE = -2.0
MAX_SCORE_GAP = 3.0
"""A suggestion that scores this much less than the first is left out."""
MIN_COVERAGE = 0.5
"""The share of a paraphrase's weight that a sentence must have."""
MISSING_PENALTY, EXTRA_PENALTY, KNOWN_EXTRA_PENALTY, SAME_KEYWORD_SCORE = 0.7, 0.5, 0.1, 0.5
REQUIRED_CONCEPTS = frozenset(
    """
    ACTIVE_VOICE ADD AFTER AT_LEAST BECAUSE BEFORE BORROW CORDON DASHBOARD DELETE DIFFERENT DRAIN EVICT FAIL FAIR
    LEND OFF OVER PER_LEVEL PREEMPT RECLAIM RECOVER REJECT RETIRE STRICT TOLERATE UNCORDON UNTAINT WAIT codeflar
    kueu yunikorn
    """.split()  # noqa: SIM905
)
"""A paraphrase that has one of these applies only to a sentence that has it."""
OPPOSITES = [
    *[("WAIT", other) for other in ("RUN", "ADMIT")],
    *[("REJECT", other) for other in ("RUN", "ADMIT")],
    *[(other, "RUN") for other in ("EVICT", "PREEMPT", "FAIL", "DELETE")],
    *[("FAIL", other) for other in ("FINISH", "ADMIT", "GET", "GPU", "KEEP")],
    *[("MIX", other) for other in ("ONE", "MODEL")],
    ("OVER", "ONE"),
    ("OFF", "ON"),
    ("ON", "OFF"),
    ("BEFORE", "AFTER"),
    ("AFTER", "BEFORE"),
    ("AT_LEAST", "AT_MOST"),
    ("AT_MOST", "AT_LEAST"),
    ("BORROW", "LEND"),
    ("LEND", "BORROW"),
    ("DIFFERENT", "ONE"),
    ("ONE", "DIFFERENT"),
    ("BEST_EFFORT", "STRICT"),
    ("UNTAINT", "TAINT"),
    ("DELETE", "TAINT"),
    ("DELETE", "LABEL"),
    ("RECOVER", "FAIL"),
    ("RECOVER", "DRAIN"),
]
"""A sentence with the first concept never gets a paraphrase that has the second and lacks the first."""
QUALIFIER_BY_CONCEPT = {
    "AT_LEAST": "the lower bound",
    "AT_MOST": "the upper bound",
    "PER_LEVEL": "one pod per domain",
    "TIME": "the time, since steps wait for the controllers",
}
EXCLUSIVE_CONCEPTS = {"ACTIVE_VOICE", "OFF"}
"""A sentence with one of these gets only the paraphrases that have it."""


@dataclass(frozen=True)
class Candidate:
    template: Template
    step_type: str
    is_about_object: bool
    """The first name of a sentence does not fill a field."""
    paraphrases: list[Sentence]
    concepts: frozenset[str]


@dataclass(frozen=True)
class Suggestion:
    text: str
    omitted: list[str]
    """The values, qualifiers and unknown words of the step that `text` lacks."""
    score: float

    @property
    def gap_count(self) -> int:
        """The number of placeholders and omissions."""
        return self.text.count("<") + len(self.omitted)


def suggest_steps(step_text: str, step_type: str, story: Story) -> list[Suggestion]:
    candidates, weights = _build_index(tuple((phrase.pattern, phrase.step_type) for phrase in list_phrases()))
    sentence = parse_sentence(_correct_spelling(step_text, weights), story.levels, partial(_get_name_type, story))
    suggestions = []
    for candidate in candidates:
        if (candidate.step_type == "then") != (step_type == "then"):
            continue
        scores = [_score(sentence, paraphrase, candidate, weights) for paraphrase in candidate.paraphrases]
        if (score := max(scores)) > -math.inf:
            filled = candidate.template.fill(replace(sentence, names=sentence.names[candidate.is_about_object :]))
            score += filled.score + (SAME_KEYWORD_SCORE if candidate.step_type == step_type else 0)
            qualifiers = _list_lost_qualifiers(sentence, filled.text)
            score += UNUSED_SCORE * len(qualifiers)
            unknown_concepts = sentence.concepts - candidate.concepts
            unknown_words = [
                word for word in re.findall(r"[a-z]+", sentence.text) if get_stem(word) in unknown_concepts
            ]
            lost_words = [word for word in unknown_words if word not in filled.text.casefold()]
            omitted = [*filled.unused_values, *qualifiers, *lost_words, *filter(None, [sentence.ignored_clause])]
            suggestions.append(Suggestion(filled.text, omitted, score))
    by_first_line: dict[str, Suggestion] = {}
    for suggestion in sorted(suggestions, key=lambda suggestion: -suggestion.score):
        by_first_line.setdefault(suggestion.text.partition("\n")[0], suggestion)
    ranked = [suggestion for suggestion in by_first_line.values() if suggestion.score > MIN_SCORE]
    return [
        suggestion
        for suggestion in ranked
        if suggestion.score > ranked[0].score - MAX_SCORE_GAP and suggestion.gap_count <= ranked[0].gap_count
    ][:MAX_SUGGESTIONS]


def _score(sentence: Sentence, paraphrase: Sentence, candidate: Candidate, weights: dict[str, float]) -> float:
    """Return the weighted overlap of the concepts, or -inf if `paraphrase` is unrelated or may mean the opposite."""
    own, other = sentence.concepts, paraphrase.concepts
    if candidate.template.has_level:
        own, other = (frozenset("LEVEL" if concept == "NODE" else concept for concept in side) for side in (own, other))
    if candidate.step_type != "then":
        own, other = own - {"ACTIVE_VOICE"}, other - {"ACTIVE_VOICE"}
    if (other & REQUIRED_CONCEPTS) - own or (own & EXCLUSIVE_CONCEPTS) - other or _may_invert(sentence, paraphrase):
        return -math.inf
    # A paraphrase that is only a verb such as "has" would otherwise match any sentence.
    if not other and (own & weights.keys() if sentence.amounts else own) - candidate.concepts - UNNEGATABLE_CONCEPTS:
        return -math.inf

    def weigh(concepts: frozenset[str]) -> float:
        return sum(weights.get(concept, 0) for concept in concepts)

    if weigh(own & other) < MIN_COVERAGE * weigh(other):
        return -math.inf
    return (
        weigh(own & other)
        - MISSING_PENALTY * weigh(other - own)
        - KNOWN_EXTRA_PENALTY * weigh((own - other) & candidate.concepts)
        - EXTRA_PENALTY * weigh(own - other - candidate.concepts - {"TIME"})
    )


def _may_invert(sentence: Sentence, paraphrase: Sentence) -> bool:
    """Return whether the two differ in what they negate, or have opposite concepts."""
    own, other, negated_concept = sentence.concepts, paraphrase.concepts, sentence.negated_concept
    if sentence.is_negated and paraphrase.is_negated:
        # `is not on "node-1"` has no verb, and negates what `does not run on "node-1"` does.
        other_scopes = (None, *own) if negated_concept else (None, "RUN", "USE")
        return negated_concept not in (None, *other) or paraphrase.negated_concept not in other_scopes
    if sentence.is_negated != paraphrase.is_negated and (
        not sentence.is_negation_subordinate or negated_concept in other
    ):
        return True
    return any(first in own - other - {negated_concept} and second in other for first, second in OPPOSITES)


def _list_lost_qualifiers(sentence: Sentence, suggestion_text: str) -> list[str]:
    """List the parts of `sentence` that restrict its meaning and that `suggestion_text` lacks."""
    suggestion = parse_sentence(suggestion_text, LEVELS)
    lost_concepts = sentence.concepts - suggestion.concepts
    qualifiers = [qualifier for concept, qualifier in QUALIFIER_BY_CONCEPT.items() if concept in lost_concepts]
    if sentence.is_negation_subordinate and sentence.negated_concept in lost_concepts and not suggestion.is_negated:
        qualifiers += re.findall(r"\b(?:without|no) [\w-]+", sentence.text)
    if sentence.concepts.isdisjoint({"BECAUSE", "WAIT"}):
        qualifiers += [
            f"the {level}"
            for level in dict.fromkeys(sentence.levels)
            if level not in f"node {suggestion_text}"
            and not any(name.value_type == "domain" for name in sentence.names)
        ]
    hardware = re.findall(rf"\b(?:{GPU_MODEL}(?<!00s)|spot)(?=s?\b)", sentence.text)
    return qualifiers + [word for word in hardware if word not in suggestion_text.casefold()]


def _get_name_type(story: Story, name: str) -> str | None:
    types = [
        entity_type
        for entity_type in story.cast.list_entity_types()
        if any(entity.name == name for entity in story.cast.get_all(entity_type))
    ]
    return types[0] if len(types) == 1 else None


def _correct_spelling(step_text: str, weights: dict[str, float]) -> str:
    """Replace each unknown word outside quotes with a similar word of the phrases that has the same first letter."""
    known_words = {word for phrase in list_phrases() for word in re.findall(r"[a-z]{4,}", phrase.pattern.casefold())}
    known_words |= {"pending", "running", "scheduled"}

    def correct_word(match: re.Match[str]) -> str:
        if not match[1] or parse_sentence(word := match[1].casefold(), LEVELS).concepts <= weights.keys():
            return match[0]
        similar_words = sorted(
            known for known in known_words if known[0] == word[0] and abs(len(known) - len(word)) < 2
        )
        anagram = next((known for known in similar_words if sorted(known) == sorted(word)), None)
        return anagram or find_closest_match(word, similar_words, 0.83) or match[0]

    return re.sub(r"""["“”].+?["“”]|(?<![\w'\u2018`-])([A-Za-z]{4,})(?![\w'\u2019`=-])""", correct_word, step_text)


@cache
def _build_index(phrases: tuple[tuple[str, str], ...]) -> tuple[list[Candidate], dict[str, float]]:
    """Return the candidates for `phrases`, each a pattern and a step type, and each concept's inverse frequency."""
    entries = {
        (entry["step"], step_type, entry.get("is_about_object", False)): entry["as"].split(";")
        for step_type, group in load_data("paraphrases.yaml").items()
        for entry in group
    }
    for pattern, step_type in phrases:
        entries.setdefault((pattern, step_type, False), []).append(_render_sample(pattern))
    candidates = []
    for (pattern, step_type, is_about_object), texts in entries.items():
        sentences = [parse_sentence(text, LEVELS) for text in texts]
        concepts = frozenset(concept for sentence in sentences for concept in sentence.concepts)
        candidates.append(Candidate(Template(pattern), step_type, is_about_object, sentences, concepts))
    counts = Counter(concept for candidate in candidates for concept in candidate.concepts)
    return candidates, {concept: math.log(len(candidates) / count) for concept, count in counts.items()}


def _render_sample(pattern: str) -> str:
    """Return the required words of `pattern`, with a name or a level where a field has one."""

    def render_field(field: re.Match[str]) -> str:
        field_type = field[2] or field[1]
        return (
            '"x"' if FIELDS[field_type].shown.startswith('"') else {"level": "rack", "kind": "job"}.get(field_type, "")
        )

    return FIELD_PATTERN.sub(render_field, re.sub(r"\[.*\]|\(s\)", "", pattern))
