import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rackproof.errors import Mistake
from rackproof.kube.objects import parse_resource_quantity
from rackproof.scenario import value_parsers
from rackproof.scenario.tables import Table

GPU = "nvidia.com/gpu"
LEVELS = ["zone", "block", "rack", "node"]
quantities = st.integers(0, 10**9)


@given(gpus=quantities, millicores=quantities, mebibytes=quantities, data=st.data())
def test_resource_list_parsing_is_independent_of_order_and_separators(gpus, millicores, mebibytes, data):
    parts = data.draw(st.permutations([f"{gpus:,} GPUs", f"{millicores}m CPU", f"{mebibytes}Mi of memory"]))
    first_separator, second_separator = data.draw(
        st.tuples(*[st.sampled_from([", ", " and ", ", and ", ",", " ,  "])] * 2)
    )
    parsed = value_parsers.parse_resource_list(parts[0] + first_separator + parts[1] + second_separator + parts[2], GPU)
    assert parsed == {GPU: str(gpus), "cpu": f"{millicores}m", "memory": f"{mebibytes}Mi"}


@given(st.from_regex(r"[-0-9.,mkKGMi ]{0,9} ?(GPUs?|CPUs?|of memory|of a/b|and|.{0,4})", fullmatch=True))
def test_arbitrary_text_parses_to_valid_resource_list_or_raises(text):
    try:
        parsed = value_parsers.parse_resource_list(text, GPU)
    except Mistake:
        return
    assert parsed
    assert all(parse_resource_quantity(value) >= 0 for value in parsed.values())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("80 GiB of memory", {"memory": "80Gi"}),
        ("80GiB of memory", {"memory": "80Gi"}),
        ("80 gi RAM", {"memory": "80Gi"}),
        ("1,024Gi of memory", {"memory": "1024Gi"}),
        ("8GPUs,1,024 MiB of storage", {GPU: "8", "ephemeral-storage": "1024Mi"}),
        ("1,500 CPUs, 2 of example.com/4gib", {"cpu": "1500", "example.com/4gib": "2"}),
    ],
)
def test_typed_amount_parses_as_canonical_one(text, expected):
    assert value_parsers.parse_resource_list(text, GPU) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("4 GPUz", 'Unknown unit "GPUz". Did you mean "GPUs"?'),
        ("4GB of memory", "Write it like 4Gi of memory"),
        ("512m of memory", "Write it like 4Gi of memory"),
        ("4 of memory", "Write it like 4Gi of memory"),
        ("0.5 GPU", "Write it like 8 GPUs"),
        ("1,5 CPUs", "a comma may only separate thousands"),
        ("80 GB of memory", "Write it like 4Gi of memory, in powers of 1,024"),
        ("-1 CPU", "Write it like 2 CPUs"),
        ("1 GPU and 2 GPUs", "gives nvidia.com/gpu twice"),
        ("8", '"8" is not an amount'),
    ],
)
def test_invalid_resource_list_is_rejected(text, message):
    with pytest.raises(Mistake, match=re.escape(message)):
        value_parsers.parse_resource_list(text, GPU)


@given(
    st.dictionaries(
        st.from_regex(value_parsers.LABEL_KEY_PATTERN, fullmatch=True),
        st.from_regex(value_parsers.LABEL_VALUE_PATTERN, fullmatch=True),
        min_size=1,
    )
)
def test_labels_round_trip(labels):
    assert value_parsers.parse_labels(" , ".join(f"{key} = {value}" for key, value in labels.items())) == labels


@pytest.mark.parametrize("text", ["model", "a=b c", "a=b,a=c", "a in (b)", "a!=b", ",", "a=" + "x" * 64])
def test_label_that_could_alter_selector_is_rejected(text):
    with pytest.raises(Mistake):
        value_parsers.parse_labels(text)


def test_taints_may_have_no_value():
    assert value_parsers.parse_taints("a=b:NoSchedule, example.com/c:noexecute") == [
        {"key": "a", "value": "b", "effect": "NoSchedule"},
        {"key": "example.com/c", "value": "", "effect": "NoExecute"},
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("required in one rack", value_parsers.Placement("required", "rack")),
        ("Preferably  in one Block", value_parsers.Placement("preferred", "block")),
        ("in one rack", value_parsers.Placement("required", "rack")),
        ("anywhere", value_parsers.Placement("unconstrained")),
    ],
)
def test_placement_parsing(text, expected):
    assert value_parsers.parse_placement(text, LEVELS) == expected


@given(st.permutations(["node", "has", "labels"]), st.sampled_from([str.upper, str.title, str.lower]))
def test_table_parsing_ignores_column_order_and_case(headings, convert_case):
    cells = {"node": "a1", "has": "1 GPU", "labels": ""}
    table = Table([convert_case(heading) for heading in headings], 1, [(2, [cells[heading] for heading in headings])])
    [row] = table.parse_rows(["node"], ["has", "labels"])
    assert row.values == {"node": "a1", "has": "1 GPU"}
