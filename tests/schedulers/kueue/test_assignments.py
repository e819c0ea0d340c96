from collections import Counter
from itertools import takewhile

from hypothesis import given
from hypothesis import strategies as st

from rackproof.schedulers.kueue.api import get_assigned_domains

label_values = st.text("ab-1", min_size=1, max_size=4)
assignment_slices = st.dictionaries(st.tuples(label_values, label_values), st.integers(1, 3), min_size=1, max_size=5)


def find_common_prefix(texts):
    return "".join(
        column[0] for column in takewhile(lambda characters: len(set(characters)) == 1, zip(*texts, strict=False))
    )


def encode_level(texts):
    if len(set(texts)) == 1:
        return {"universal": texts[0]}
    prefix = find_common_prefix(texts)
    remainders = [text[len(prefix) :] for text in texts]
    suffix = find_common_prefix([remainder[::-1] for remainder in remainders])[::-1]
    affixes = {name: text for name, text in (("prefix", prefix), ("suffix", suffix)) if text}
    return {"individual": {**affixes, "roots": [remainder.removesuffix(suffix) for remainder in remainders]}}


def encode_slice(pod_counts_by_domain):
    counts = list(pod_counts_by_domain.values())
    return {
        "domainCount": len(pod_counts_by_domain),
        "valuesPerLevel": [encode_level(list(level)) for level in zip(*pod_counts_by_domain, strict=True)],
        "podCounts": {"universal": counts[0]} if len(set(counts)) == 1 else {"individual": counts},
    }


@given(st.lists(assignment_slices, min_size=1, max_size=3))
def test_topology_assignment_round_trips(slices):
    assignment = {"topologyAssignment": {"levels": ["block", "rack"], "slices": list(map(encode_slice, slices))}}
    assert get_assigned_domains(assignment) == (["block", "rack"], sum(map(Counter, slices), Counter()))


def test_assignment_without_topology_has_no_domains():
    assert get_assigned_domains({"name": "main"}) == ([], Counter())
