"""Sound requests are damaged at random. A reader refuses them by name or reads them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.gateway import fuzzing
from tracewatch_common import census

ODD = [2**63, -(2**63) - 1, 10**400, "\ud83d", "\0", "1e999", "9999-12-31T23:59:59-23:59", "AA=="]
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text('a,[{"\\é')
JSON = st.recursive(
    SCALARS | st.sampled_from(ODD),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3)
    ),
    max_leaves=6,
)


def places(value):
    """Each container in the value, with each of its keys."""
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("reader", fuzzing.SEEDS)
@settings(max_examples=150)
@given(data=st.data())
def test_any_bytes_in_any_place_break_no_reader(reader, data):
    damaged = bytearray(data.draw(st.sampled_from(fuzzing.SEEDS[reader])))
    for _ in range(data.draw(st.integers(1, 3))):
        at, new = data.draw(st.integers(0, len(damaged))), data.draw(st.binary(max_size=4))
        damaged[at : at + len(new)] = new
    reader(bytes(damaged))


@pytest.mark.parametrize("reader", [fuzzing.native, fuzzing.otlp_json, fuzzing.rest])
@settings(max_examples=200)
@given(data=st.data())
def test_any_value_in_any_place_breaks_no_reader(reader, data):
    seeds = [seed for seed in fuzzing.SEEDS[reader] if seed.endswith(b"}")]
    head, newline, text = data.draw(st.sampled_from(seeds)).rpartition(b"\n")
    sent = json.loads(text)
    container, key = data.draw(st.sampled_from(list(places(sent))))
    container[key] = data.draw(JSON)
    reader(head + newline + json.dumps(sent).encode())


@given(JSON)
def test_values_are_counted_exactly_without_parsing(value):
    assert sum(census._json_values(json.dumps(value).encode())) == len(list(places(value)))
