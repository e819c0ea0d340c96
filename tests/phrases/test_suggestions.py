"""Suggestions for undefined steps."""

import re
from pathlib import Path

import pytest
from harness import ROOT, run_feature
from hypothesis import given
from hypothesis import strategies as st

from rackproof.phrases.definitions import find_definitions
from rackproof.phrases.phrase import FIELD_PATTERN
from rackproof.phrases.suggestions.ranking import suggest_steps
from rackproof.phrases.suggestions.sentences import Sentence, load_data
from rackproof.phrases.suggestions.templates import Template
from rackproof.runner.options import read_options
from rackproof.runner.project import load_steps
from rackproof.schedulers.registry import create_story

load_steps(ROOT)
STORY = create_story(read_options({}, ROOT).profile, Path())
SUBMISSION = 'the job "x" is submitted to "q" with'
FIRST_SUGGESTIONS = {
    "Given 16 nodes across 4 racks, each with 8 GPUs": "4 racks of 4 nodes, each with 8 GPUs",
    "Given four H100 nodes with 8 GPUs each": '4 nodes labeled "model=h100", each with 8 GPUs',
    'Given the team "q" has 16 GPUs and 1 TB of RAM': 'a queue "q" with a quota of 16 GPUs and 1Ti of memory',
    'Given "q" may not borrow': 'the queue "q" may borrow at most 0 GPUs',
    'Given "q" does not lend more than 4 GPUs': 'the queue "q" lends at most 4 GPUs',
    'Given preemption is enabled in "q"': 'urgent work may evict less urgent work in "q"',
    'When I submit "x" to "q" with 4 workers of 8 GPUs, in the same rack if possible': (
        f"{SUBMISSION} 4 pods of 8 GPUs each, preferably in one rack"
    ),
    'When the job "x" is submitted to "q" with 8 GPUs at priority 7': (
        f"{SUBMISSION}: | setting | value | | pods | 1 | | each pod needs | 8 GPUs | | priority | 7 |"
    ),
    'When the node "a" fails': 'the node "a" is lost',
    'When the rack "r" is drained': 'the whole rack "r" is drained',
    'When "x" is resized from 8 to 4 pods': '"x" is scaled to 4 pods',
    'When "q" submits "x" with 3 workers of 4 GPUs each': f"{SUBMISSION} 3 pods of 4 GPUs each",
    'When "x" grows by 2 pods': '"x" is scaled to <number> pods',
    'When every node in rack "r" is cordoned': 'the node "<node>" is cordoned',
    'Then team "q" is using 12 of its 20 GPUs': '"q" uses 12 GPUs',
    "Given 16 nodes spread evenly over 4 racks, with 8 GPUs": "4 racks of 4 nodes, each with 8 GPUs",
    'Then "x" fits on a single node': '"x" runs in one node',
    'Then the node "a" has no pods left on it': '"<work>" avoids the node "a"',
    "Given the following nodes:": "these nodes:",
    'Then "x" is pending': '"x" waits',
    'Then "x" is pending due to insufficient quota': '"x" waits because the quota is used up',
    "Then 'x' rusn": '"x" runs',
    'Then "x" and "y" are running': '"x" runs And "y" runs',
    'Then "y" preempts "x"': '"x" is evicted to make room for "y"',
    'Then "x" is preempted by "y"': '"x" is evicted to make room for "y"',
    'Then "y" does not preempt "x"': '"x" was never evicted',
    'Then "x" starts after "y"': '"y" starts before "x"',
    'Then "x" is no longer pending': '"x" runs',
    'Then "x" does not run on the node "a"': '"x" avoids the node "a"',
    'Then "x" never mixes GPU models': '"x" runs on nodes with the same "model"',
    'Then "x" spans fewer than 3 racks': '"x" runs across at most 2 racks',
    'Then "q" borrows 8 GPUs from "r"': '"q" borrows 8 GPUs',
    'Then "r" lends 8 GPUs to "q"': '"q" borrows 8 GPUs',
}
# Each predicate, and a pattern for the phrases that affirm it.
AFFIRMATIONS = {
    "running": r'^"x" (runs|is admitted)',
    "admitted": r'^"x" (runs|is admitted)',
    "pending": r'^"x" waits',
    "preempted": r'^"x" is (preempted|evicted)',
    "evicted": r'^"x" is (preempted|evicted)',
    "rejected": r'^"x" is rejected',
    "finished": r'^"x" has finished',
    "placed in one rack": r"in one rack|across (at most )?1 rack",
    "spread across racks": r"runs across",
    'on the node "a"': r"runs (on|in)",
    "running on H100 nodes": r"runs only|is given",
    'admitted before "y"': r'^"x" starts before',
    "borrowing 4 GPUs": r"borrows 4",
    "avoiding spot nodes": r"avoids",
}


def list_suggestions(step):
    keyword, text = step.split(" ", 1)
    return suggest_steps(text, keyword.lower(), STORY)


@pytest.mark.parametrize(("step", "expected"), FIRST_SUGGESTIONS.items())
def test_first_suggestion_has_meaning_and_values_of_step(step, expected):
    assert " ".join(list_suggestions(step)[0].text.split()) == expected


@pytest.mark.parametrize("negation", ['"x" is not', '"x" isn\u2019t', '"x" should never be', 'no pod of "x" is'])
@pytest.mark.parametrize(("predicate", "affirmation"), AFFIRMATIONS.items())
def test_negated_step_gets_no_affirmation(negation, predicate, affirmation):
    texts = [suggestion.text for suggestion in list_suggestions(f"Then {negation} {predicate}")]
    assert not [text for text in texts if re.search(affirmation, text)]


@pytest.mark.parametrize(
    ("step", "opposite"),
    [
        ("Given fair sharing is disabled", "shared fairly"),
        ('Given preemption is turned off in "q"', "may evict"),
        ('Given the node "a" has the taint "a=b:NoSchedule"', "lifted"),
        ('When I cordon "node-1"', "uncordoned"),
        ('When the taint "a=b:NoSchedule" is removed from "node-1"', "is tainted"),
        ('Then "x" is not preempted and does not restart', "is preempted"),
        ('Then "x" is neither evicted nor preempted', "is evicted"),
        ('Then "x" runs without using "node-1"', "runs on"),
        ('Then "x" runs without H100 GPUs', "runs only"),
        ('Then "x" runs in "rack-2" and not in "rack-1"', "avoids"),
        ('Then "x" mixes GPU models', "the same"),
        ('Then the ranks of "x" are out of order', "follow"),
        ('Then "x" starts without preempting anything', '"x" was never'),
        ('Then "x" stops running', '"x" runs'),
        ('Then "x" escapes preemption', "is preempted"),
        ('Then "x" is preempted by "y"', '"y" is evicted'),
        ('Then all pods of "x" are in the same rack', "no two"),
        ('Then "x" spans at least 2 racks', "at most"),
    ],
)
def test_antonym_is_not_suggested(step, opposite):
    assert not [suggestion.text for suggestion in list_suggestions(step) if opposite in suggestion.text]


@pytest.mark.parametrize(
    ("step", "omitted"),
    [
        ('Then "x" spans at least 2 racks', ["the lower bound"]),
        ('Then "q" borrows 8 GPUs from "r"', ['"r"']),
        ('Then "x" waits until "y" finishes', ["until …"]),
        ('Then "x" is rarely preempted', ["rarely"]),
    ],
)
def test_omission_is_reported(step, omitted):
    assert list_suggestions(step)[0].omitted == omitted


def test_unrelated_step_gets_no_suggestion():
    assert list_suggestions("Then the moon is made of cheese") == []


@pytest.mark.parametrize(
    ("step_type", "pattern"),
    [
        (step_type, entry["step"])
        for step_type, entries in load_data("paraphrases.yaml").items()
        for entry in entries
        if not entry["step"].startswith("#")
    ],
)
def test_template_is_defined_step(step_type, pattern):
    assert FIELD_PATTERN.search(text := Template(pattern).fill(Sentence()).text.splitlines()[0]) is None
    assert find_definitions(re.sub(r"<\w+>", "1", text), [step_type])


WORDS = ['"x"', '"', "_", "{a}", "[", "\\1", "not", "and", "1,", "8", "-0.5", "GPUs", "rack", "node", "runs", "İ", "|"]


@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=4), max_size=10), st.sampled_from(["given", "then"]))
def test_arbitrary_text_gets_at_most_three_suggestions(words, step_type):
    assert len(suggest_steps(" ".join(words), step_type, STORY)) <= 3


def test_run_suggests_own_phrase(tmp_path):
    steps = """
        from rackproof.phrases import then

        @then("{name} writes a checkpoint every {count} epoch(s)")
        def assert_checkpoints(story, name, count): ...
    """
    run = run_feature(tmp_path, 'Feature: f\n  Scenario: s\n    Then "x" checkpoints each 5 epochs', steps=steps)
    assert 'Did you mean:\n    Then "x" writes a checkpoint every 5 epochs\n' in run.get_message("s")
