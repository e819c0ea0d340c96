"""Reduces the text of a step to its values and its concepts."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from rackproof.errors import Mistake
from rackproof.phrases.typed_text import normalize_punctuation
from rackproof.scenario.value_parsers import TAINT_EFFECTS, normalize_units, parse_resource_list, singularize

LEVELS = ("node", "rack", "block", "zone")
NUMBER_BY_WORD = {
    word: str(number)
    for number, word in enumerate("two three four five six seven eight nine ten eleven twelve".split(), 2)  # noqa: SIM905
} | {"sixteen": "16", "twenty": "20"}
TYPE_BY_NOUN = {
    noun: name_type
    for name_type, nouns in {
        "work": "job workload pod gang deployment set cluster service",
        "queue": "queue team tenant clusterqueue localqueue",
        "node": "node host machine server",
        "flavor": "flavor flavour",
        "cohort": "cohort",
        "priority": "priority class",
    }.items()
    for noun in nouns.split()
}
POSITION_BY_PREPOSITION = {**dict.fromkeys(("to", "in", "into", "from"), "destination"), "on": "support"}
UNIT_BY_NOUN = {noun: name_type for noun, name_type in TYPE_BY_NOUN.items() if name_type in ("node", "queue")} | {
    **dict.fromkeys(("pod", "worker", "replica"), "pod"),
    **dict.fromkeys(("job", "workload"), "job"),
    **dict.fromkeys(("second", "minute", "hour"), "time"),
    "rank": "ranks",
}
UNIT_BY_PRECEDING_NOUN = {
    "rank": "rank",
    "ranks": "rank",
    "weight": "weight",
    "priority": "priority",
    "value": "priority",
}
GENERIC_NOUNS = r"job|workload|(?:cluster ?|local ?)?queue|team|tenant|node|host|machine|server"
NODE_NOUN = "(?:node|host|machine|server)"
NEGATOR = re.compile(r"\b(?:no|not|never|cannot)\b|n't")
GPU_MODEL = r"(?:[ahbvltkp]|g[bh]|mi)\d{1,3}[a-z]?"
NUMBER = r"(?<![\w.-])-?\d[\d,]*(?:\.\d+)?(?<!,)"
AMOUNT = re.compile(
    rf"(?P<count>{NUMBER}m?)[ x-]*(?P<adjective>(?:more|free|idle|extra|spare|borrowed|unused) )?(?:nvidia )?"
    rf"(?:{GPU_MODEL} )?"
    rf"(?:(?P<gpu>gpus?|accelerators?|{GPU_MODEL}s?(?! {NODE_NOUN}))|(?P<cpu>v?cpus?(?: cores)?|cores?))\b"
    rf"(?!(?<=gpu|cpu)(?<!-...)(?:[- ]only)? {NODE_NOUN})"
    rf"|(?P<bytes>{NUMBER} ?[kmgt](?:ib?|b)?)\b(?: of)?(?: (?:memory|ram|(?P<storage>storage|disk)))?"
)
SUBORDINATE_CLAUSE = re.compile(
    r"(?<=.)\b(once|while|when(?! possible)|as soon as|even|although|instead of|rather than|so that|despite"
    r"|until(?! the deadline)|after(?=.* (?:finish|complet|fail|is ))"
    r"|(?:,|,? and|,? but) (?:is |are |does |do )?(?:not|never)) "
)
SUBMITTING_TEAM = re.compile(r"_ (?:submits|launches|queues|sends|creates) ")
ACTIVE_PREEMPTION = re.compile(r"_ (?:[a-z']+ ){0,2}(?:pre-?empt|evict|displace|bump|kick)(?:s|ing)?\b")
STOP_WORDS = frozenset(
    """
    a actually admin administrator already also an and are as at be become becomes becoming been being but by called
    completely constraint constraints correctly currently did do does eventually ever exactly expect following for
    from get had happen happens has have having healthy i if immediately in into is it its just me must my named nor
    now occur occurs of on only onto operator or other our out own per please properly quickly s see shall should so
    somebody someone soon successfully t that the their them then there these they this those to total up us user
    users verify very was we were which will with would yet
    """.split()  # noqa: SIM905
)
UNNEGATABLE_CONCEPTS = frozenset(
    "ADD ALL CAN GPU GPU_MODEL HIGH JOB KEEP LEVEL LOW NODE ONE POD PRIORITY QUEUE".split()  # noqa: SIM905
)


@dataclass(frozen=True, eq=False)
class Value:
    text: str
    value_type: str | None
    """The unit of a number, or the entity type of a name or else its grammatical position. None if it is unknown."""
    is_implied: bool = False
    """The sentence does not state it in this form, so a suggestion need not use it."""


@dataclass
class Sentence:
    text: str = ""
    """In lowercase, with `_` for each name."""
    names: list[Value] = field(default_factory=list)
    numbers: list[Value] = field(default_factory=list)
    amounts: list[Value] = field(default_factory=list)
    levels: list[str] = field(default_factory=list)
    """The most specific candidate for a `{level}` field is first."""
    concepts: frozenset[str] = frozenset()
    has_coordinated_subject: bool = False
    """It says the same of several names, as in `"a" and "b" run`."""
    ignored_clause: str | None = None
    """The start of a final clause that has no part in the other fields."""
    is_negated: bool = False
    negated_concept: str | None = None
    is_negation_subordinate: bool = False
    """The negation only qualifies the statement, as in `runs without borrowing`."""


@cache
def load_data(file_name: str) -> Any:
    return yaml.load((Path(__file__).parent / file_name).read_text(encoding="utf-8"), yaml.CSafeLoader)


def parse_sentence(
    step_text: str, levels: Collection[str], get_name_type: Callable[[str], str | None] = lambda _: None
) -> Sentence:
    """Parse `step_text`. `get_name_type` returns the entity type of a name that an earlier step has registered."""
    sentence = Sentence()
    text = _extract_names(sentence, " ".join(normalize_punctuation(step_text).split()), levels, get_name_type)
    sentence.text = text = _normalize_numbers(text)
    _imply_labels(sentence)
    text = _extract_amounts(sentence, text)
    _extract_numbers(sentence, text, levels)
    words = [singularize(word) for word in re.findall(r"[\w-]+", text)]
    mentioned = [word for word in words if word in levels and word != "node"]
    sentence.levels += mentioned + ["node" for word in words if TYPE_BY_NOUN.get(word) == "node"]
    for level in mentioned:
        text = re.sub(rf"\b{re.escape(level)}s?\b", "rack", text)
    _extract_concepts(sentence, text)
    return sentence


def _extract_names(
    sentence: Sentence, text: str, levels: Collection[str], get_name_type: Callable[[str], str | None]
) -> str:
    """Move the names of `text` to `sentence`, and return the rest in lowercase, without subordinate clauses."""
    names, has_quotes = [], re.search('["“”]', text)

    def mask_name(match: re.Match[str]) -> str:
        word = match[2] or ""
        may_be_entity = not has_quotes and word not in TYPE_BY_NOUN and word not in STOP_WORDS
        is_name = re.fullmatch(r"[a-z]+-\d+|\S+=\S+", word) or (may_be_entity and get_name_type(word))
        if word and not is_name:
            return word.replace("_", "-")
        names.append(match[1] or word)
        return "_"

    text = re.sub(r'["“”](.+?)["“”]|(\w(?:[\w./=:-]*\w)?)', mask_name, text).casefold()
    text = re.sub(r"\b(?:named|called) (?=_)", "", text)
    if clause := SUBORDINATE_CLAUSE.search(text):
        text, sentence.ignored_clause = text[: clause.start()], f"{clause[1].strip(', ')} …"
    noun = ""
    if len(names) > 1 and SUBMITTING_TEAM.match(text):
        text = f"team {text}"
    for name, preceding_text in zip(names, text.split("_")[:-1], strict=False):
        is_coordinated = bool(sentence.names and re.fullmatch(r",? (?:(?:and|or|nor) )?", preceding_text))
        sentence.has_coordinated_subject |= is_coordinated and len(sentence.names) == 1
        if not is_coordinated:
            noun = singularize("".join(preceding_text.replace("quota of", "queue").split()[-1:]))
        prefix = name.partition("-")[0] if re.fullmatch(r"\w+-\w+", name) else ""
        level = noun if noun in levels else prefix if prefix in levels else None
        name_type = (
            _get_syntax_type(name)
            or TYPE_BY_NOUN.get(noun)
            or ("domain" if noun in levels else get_name_type(name))
            or (level and ("node" if level == "node" else "domain"))
            or ("flavor" if re.fullmatch(rf"{GPU_MODEL}|spot|on-demand", name.casefold()) else None)
            or POSITION_BY_PREPOSITION.get(noun)
            or ("coordinated" if is_coordinated else None)
        )
        if name_type in ("node", "domain"):
            sentence.levels.append(level or "node")
        if (
            " " in name
            and name_type not in ("labels", "taints")
            and re.search(r"\b(?:mention|say|reason|messag|contain|becaus)", text)
        ):
            text += f" because {name.casefold()}"  # A quoted message.
        else:
            sentence.names.append(Value(name, name_type))
    return re.sub(rf"\b(?:{'|'.join([GENERIC_NOUNS, *map(re.escape, levels)])})s? (?=_)", "", text)


def _normalize_numbers(text: str) -> str:
    """Use digits and inclusive bounds, give a bare quota its unit, and drop the numbers that no phrase takes."""
    text = re.sub(r"[a-z]+", lambda word: NUMBER_BY_WORD.get(word[0], word[0]), text)
    text = re.sub(rf"(?<=\d)x(?={GPU_MODEL})", " ", re.sub(r"\b(than|most|least) (?:one|a single)\b", r"\1 1", text))
    text = re.sub(rf"\bfrom {NUMBER}(?: \w+)?(?= to )|(?<=\d) (?=\d{{3}}\b)|\b\d+ (?=_,? (?:and )?_)", "", text)
    # In `12 of its 20 GPUs`, only the first number is claimed. In `grows by 2 pods`, the total is unknown.
    text = re.sub(
        rf"({NUMBER}) (?:out )?of (?:its |their |the )?{NUMBER}(?= (?:gpu|cpu|pod|worker|replica))", r"\1", text
    )
    text = re.sub(rf"\bby {NUMBER} (?:more )?(?=gpu|cpu|pod|worker|replica)", "by more ", text)
    for comparative, bound in (("more", "at most"), ("fewer|less", "at least")):
        text = re.sub(
            rf"(?:\w*(?:{NEGATOR.pattern})) ((?:\w+ ){{0,4}})(?:{comparative}) than (?=\d)", rf"\1{bound} ", text
        )
    if not NEGATOR.search(text):
        text = re.sub(r"\bmore than (\d{1,9})\b(?![,.]\d)", lambda match: f"at least {int(match[1]) + 1}", text)
        text = re.sub(
            r"\b(?:fewer|less) than (\d{1,9})\b(?![,.]\d)", lambda match: f"at most {int(match[1]) - 1}", text
        )
    if (
        re.search(r"quota|usage|borrow|lend", text)
        and not re.search(r"priority|weight", text)
        and not AMOUNT.search(text)
    ):
        text = re.sub(r"\b\d+$", r"\g<0> gpus", text)
    return text


def _get_syntax_type(name: str) -> str | None:
    if name.endswith(TAINT_EFFECTS):
        return "taints"
    if "=" in name:
        return "labels"
    return "path" if re.search(r"\.(?:ya?ml|json)$|/$", name) else None


def _imply_labels(sentence: Sentence) -> None:
    """Add the flavor and the label for which an adjective such as `H100` or `spot` may stand."""
    flavors = [name.text for name in sentence.names if name.value_type == "flavor"]
    adjectives = re.findall(rf"\b(?:{GPU_MODEL}(?<!00s)|spot|on-demand)(?=s?\b)", sentence.text)
    sentence.names += [Value(adjective, "flavor", is_implied=True) for adjective in adjectives]
    labels = [f"{'model' if re.search(r'\d', word) else 'capacity'}={word}" for word in (*flavors, *adjectives)]
    if match := re.search(rf"(?<!\d-)\b(gpu|cpu)(?:[- ]only)? {NODE_NOUN}", sentence.text):
        labels.append(f"gpu={'true' if match[1] == 'gpu' else 'false'}")
    sentence.names += [Value(label, "labels", is_implied=True) for label in labels]


def _extract_amounts(sentence: Sentence, text: str) -> str:
    """Move the amounts of `text` to `sentence`, and return the rest. A repeated resource starts another amount."""
    groups: list[dict[str, str]] = []
    for match in AMOUNT.finditer(text):
        if match["bytes"]:
            resource = "storage" if match["storage"] else "memory"
            item = f"{normalize_units(re.sub(r'i?b?$', 'i', match['bytes'], count=1))} of {resource}"
        else:
            resource = "GPU" if match["gpu"] else "CPU"
            item = f"{match['count']} {resource}{'' if match['count'] == '1' else 's'}"
        if not groups or resource in groups[-1]:
            groups.append({})
        groups[-1][resource] = item
    for amount in (" and ".join(group.values()) for group in groups):
        with suppress(Mistake):
            parse_resource_list(amount, "gpu")
            sentence.amounts.append(Value(amount, None))
    has_model = re.search(rf"\b{GPU_MODEL}s?\b", text) or any(name.value_type == "flavor" for name in sentence.names)
    return re.sub(rf"\b{GPU_MODEL}s?\b(?: gpus?)?", "", AMOUNT.sub(lambda match: match["adjective"] or "", text)) + (
        " GPU_MODEL" if has_model else ""
    )


def _extract_numbers(sentence: Sentence, text: str, levels: Collection[str]) -> None:
    for match in re.finditer(rf"({NUMBER})(?![\w.])|\b(?:one|an?|single)\b", text):
        unit = find_unit(text[: match.start()], text[match.end() :], levels)
        if unit != "time" and (match[1] or unit not in (None, "job", "priority", "rank", "weight")):
            sentence.numbers.append(Value(match[1] or "1", unit, is_implied=not match[1]))
    total = re.search(r"\b(\d+) (?:\w+ )?nodes (?:\w+ ){0,3}(?:across|in|into|over) ([1-9]\d*) racks", text)
    if total and not int(total[1]) % int(total[2]):
        sentence.numbers = [number for number in sentence.numbers if number.value_type != "node"]
        sentence.numbers.append(Value(str(int(total[1]) // int(total[2])), "node"))
    node_counts = [number.text for number in sentence.numbers if number.value_type == "node"]
    if sentence.amounts:
        sentence.numbers += [Value(count, "pod", is_implied=True) for count in (*node_counts, "1")]
    if re.search(r"\bcluster\b", text) and not re.search(r"node|rack|block", text):
        sentence.numbers.append(Value("1", "node", is_implied=True))
    if priority := re.search(r"\b(?:(low)(?:er|est)?|high(?:er|est)?)[- ]priority|urgent|critical", text):
        sentence.numbers.append(Value("-100" if priority[1] else "100", "priority", is_implied=True))


def find_unit(preceding_text: str, following_text: str, levels: Collection[str]) -> str | None:
    """Return what the number between the two texts counts."""
    preceding_word = "".join(re.sub(r" (?:of|is) $", "", preceding_text).split()[-1:])
    following_words = re.match(
        r"(?:[ -]+(?:of (?:its|the) )?(?!(?:of|to|in|on|with|and)\b)[a-z][\w-]*){0,3}", following_text
    )
    words = map(singularize, re.findall(r"\w+", following_words[0] if following_words else ""))
    units = (UNIT_BY_NOUN.get(word) or (word if word in levels else None) for word in words)
    return UNIT_BY_PRECEDING_NOUN.get(preceding_word) or next(filter(None, units), None)


def _extract_concepts(sentence: Sentence, text: str) -> None:
    text = re.sub(r"\b(?:with|and|but) (?=no\b)", "without ", text).replace("without no", "without")
    text = re.sub(rf"{NUMBER}(?<!\b1)(?![\w.])", "0", re.sub(r"\b(?:0|zero) (?=pod|job)", "no ", text))
    for pattern, concepts in _compile_concepts():
        text = pattern.sub(f" {concepts} ", text)
        text = " ".join(text.split())
    words = [get_stem(word) for word in re.findall(r"[A-Za-z][A-Za-z_]*", text) if word not in STOP_WORDS]
    tokens = " ".join(words).replace("NOT NOT ", "").split()
    # A negation in a reason does not negate the statement.
    main_tokens = tokens[: tokens.index("BECAUSE")] if "BECAUSE" in tokens else tokens
    negation_indexes = [index for index, token in enumerate(main_tokens) if token in ("NOT", "WITHOUT")]
    if negation_indexes:
        index = next((index for index in negation_indexes if tokens[index] == "NOT"), negation_indexes[0])
        negates_value = re.search(rf"\b(?:without|no)\b.*(?:_|{GPU_MODEL}|spot|{NODE_NOUN}|rack|block)", sentence.text)
        sentence.is_negated, sentence.is_negation_subordinate = True, tokens[index] == "WITHOUT" and not negates_value
        # In `borrows nothing`, the verb precedes the negation.
        scope = main_tokens[index + 1 :] + ([] if sentence.is_negation_subordinate else main_tokens[:index][::-1])
        negatable = (token for token in scope if token not in UNNEGATABLE_CONCEPTS)
        sentence.negated_concept = next(negatable, None)
    if "NOT" in tokens[len(main_tokens) :]:
        tokens.append("LACK")
    if ACTIVE_PREEMPTION.search(sentence.text):
        tokens.append("ACTIVE_VOICE")
    sentence.concepts = frozenset(tokens) - {"NOT", "WITHOUT"}


@cache
def _compile_concepts() -> list[tuple[re.Pattern[str], str]]:
    return [
        (re.compile(rf"(?<!\w)(?:{pattern.replace('\n', '')})(?!\w)"), concepts)
        for entry in load_data("concepts.yaml")
        for concepts, pattern in entry.items()
    ]


def get_stem(word: str) -> str:
    return re.sub(r"(?<=...)(?:ing|ed|es|e|s)$", "", word)
