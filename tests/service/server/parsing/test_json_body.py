"""Reading JSON in blocks gives what the standard library's parser gives."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.data.formats.json_rows import Matrix
from service.errors import Invalid, Malformed, TooLarge
from service.limits import Allowance, Limits
from service.server.parsing import json_body
from service.server.parsing.json_body import loads

numbers = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**53), 2**53)
texts = st.sampled_from(["", "a", "],[", "},{", '"X":[', "\\", '\\"', "é"])
cells = numbers | st.none() | st.booleans() | texts | st.lists(numbers, max_size=1)


def lists(items):
    return st.lists(items, max_size=12)


rows = st.one_of(
    lists(st.lists(numbers, min_size=2, max_size=2)),
    lists(st.lists(numbers | st.none(), min_size=2, max_size=2)),
    lists(st.lists(numbers | st.lists(numbers, min_size=1, max_size=1), min_size=1, max_size=2)),
    lists(st.tuples(numbers | st.integers(2**53, 2**63), cells).map(list)),
    lists(st.fixed_dictionaries({"y": numbers, "data": numbers | st.none()})),
    lists(st.lists(cells, max_size=2) | st.dictionaries(texts, cells, max_size=2) | cells),
    st.fixed_dictionaries({"indices": lists(numbers), "indptr": lists(st.integers(0, 9)), "data": lists(cells)}),
)
fields = st.dictionaries(st.sampled_from(["X", "y", "weights", "data", 'a"X']), rows | lists(numbers) | lists(cells))
bodies = fields | st.builds(lambda inner, outer: {"model": inner, **outer}, fields, fields)


def read(content, **limits):
    return json_body.read_json(content, Allowance(Limits(**limits)), nesting=32)


@pytest.fixture(autouse=True, scope="module")
def small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_body, "BLOCK_BYTES", 12)
        yield


def plain(value):
    """Arrays as the lists they stand for, and booleans so that they differ from numbers."""
    if isinstance(value, Matrix):
        table = plain([list(row) for row in zip(*map(value.cells, range(value.values.shape[1])), strict=True)])
        return [dict(zip(value.names, row, strict=True)) for row in table] if value.names else table
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list | np.ndarray):
        return [plain(item) for item in value]
    return str(value) if isinstance(value, bool) else value


@settings(max_examples=400, derandomize=True, deadline=None)
@given(bodies, st.sampled_from([None, 1]))
def test_any_body_reads_as_it_was_written(body, indent):
    assert plain(read(json.dumps(body, indent=indent).encode())) == plain(body)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.integers(0, 200), st.sampled_from(["", ",", "]", "[", '"', "],", "}"]), st.integers(0, 2))
def test_a_damaged_body_is_refused_exactly_when_it_is_no_json(place, inserted, removed):
    text = json.dumps({"y": list(range(12)), "X": [[row, 0.5] for row in range(14)], "seed": 1})
    damaged = text[:place] + inserted + text[place + removed :]
    try:
        expected = json.loads(damaged)
    except ValueError:
        with pytest.raises(Malformed):
            read(damaged.encode())
    else:
        assert plain(read(damaged.encode())) == plain(expected)


def test_long_lists_of_numbers_arrive_as_arrays():
    parsed = read(b"\xef\xbb\xbf" + json.dumps({"y": list(range(50)), "X": [[1, None]] * 80}).encode())
    assert (parsed["y"].dtype, parsed["X"].values.shape) == (np.float64, (80, 2))


def test_the_last_of_two_fields_of_one_name_counts():
    assert plain(read(f'{{"X": {[[1]] * 20}, "X": [[2]]}}'.encode())) == {"X": [[2]]}


def test_an_error_is_located_in_the_text_as_sent():
    text = json.dumps({"X": [[1, 2]] * 50, "seed": float("nan")})
    with pytest.raises(Malformed, match=f"character {text.index('NaN') + 1},"):
        read(text.encode())


def test_reading_stops_at_the_limit_on_rows():
    with pytest.raises(TooLarge, match="rows"):
        read(json.dumps({"X": [[1, 2]] * 50}).encode()[:-2], max_rows=10)


@pytest.mark.parametrize("leaf", ["1", '"[[[[{{"', r'"\"[[[["', r'"\\", "]]]]"'])
def test_nesting_counts_only_brackets_outside_strings(leaf):
    def nested(depth):
        return ('[[], {"a": [' + "[" * (depth - 3) + leaf + "]" * (depth - 3) + "]}]").encode()

    assert loads(nested(8), 8) == json.loads(nested(8))
    with pytest.raises(Invalid, match="8 deep"):
        loads(nested(9), 8)
