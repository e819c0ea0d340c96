"""Resource quantities in messages."""

from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rackproof.formatting import format_quantity, format_resource_amount
from rackproof.kube.objects import parse_resource_quantity


@given(st.sampled_from(["memory", "cpu"]), st.integers(0, 10**6), st.sampled_from(["m", "", "k", "Mi", "G", "Ti"]))
def test_quantity_round_trips(resource, count, suffix):
    value = parse_resource_quantity(f"{count}{suffix}")
    assert parse_resource_quantity(format_quantity(resource, value)) == value


@pytest.mark.parametrize(
    ("resource", "value", "expected"),
    [
        ("memory", 10**9, "1G of memory"),
        ("memory", 1536.0 * 2**20, "1536Mi of memory"),
        ("memory", Decimal(1055185920 * 1024), "1006.3Gi of memory"),
        ("cpu", 0.1 + 0.2, "0.3 CPUs"),
        ("gpu", Decimal(1), "1 GPU"),
        ("example.com/nic", Decimal(1024), "1024 of example.com/nic"),
    ],
)
def test_amount_is_rounded_only_if_long(resource, value, expected):
    assert format_resource_amount(resource, value, "gpu", may_round=True) == expected
