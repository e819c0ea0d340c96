import re

from hypothesis import given
from hypothesis import strategies as st

from rackproof.scenario.names import NameMapper

DNS_LABEL = re.compile(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?")
texts = st.text(min_size=1, max_size=12) | st.text("ab-9zZ /", min_size=1, max_size=70)


def map_sortable_names(names):
    mapper = NameMapper("abcdefgh", planned_names=names)
    return mapper, {name: mapper.get_sortable_name(name) for name in names}


@given(st.sets(texts, max_size=8))
def test_sortable_names_are_valid_unique_and_preserve_order(names):
    mapper, object_names = map_sortable_names(names)
    assert all(DNS_LABEL.fullmatch(object_name) for object_name in object_names.values())
    assert [mapper.get_display_name(object_name) for object_name in sorted(object_names.values())] == sorted(names)


@given(st.text("ar19z-A", min_size=1, max_size=6), st.text("ar09z-A", min_size=1, max_size=6))
def test_sortable_names_preserve_prefix_relation(first, second):
    _, object_names = map_sortable_names({first, second})
    assert object_names[second].startswith(object_names[first]) == second.startswith(first)


@given(st.sets(st.integers(1, 20_000), min_size=2, max_size=8))
def test_numbered_nodes_sort_by_number(numbers):
    mapper = NameMapper("abcdefgh")
    mapper.uses_numeric_order = True
    assert sorted(numbers, key=lambda number: mapper.get_sortable_name(f"node-{number}")) == sorted(numbers)


@given(st.lists(texts, min_size=1, max_size=8))
def test_generated_names_are_valid_unique_and_map_to_display_names(names):
    mapper = NameMapper("abcdefgh")
    object_names = [mapper.generate_name(name) for name in names]
    assert all(DNS_LABEL.fullmatch(object_name) for object_name in object_names)
    assert mapper.replace_object_names(f"no room in {', '.join(object_names)}.") == f"no room in {', '.join(names)}."
