"""The compiled searches and copies, against plain NumPy and Python."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.api import indices, places, spans
from pipeline.flow.arrays import interleaved
from pipeline.results.lines import line_ends

few = st.lists(st.integers(0, 60), max_size=80)


@pytest.mark.parametrize(
    ("dtype", "least"), [(np.uint32, 2**32 - 61), (np.int64, -30), (np.uint64, 2**63 - 30)]
)
@given(few, few)
def test_spans_are_those_of_a_binary_search(dtype, least, keys, wanted):
    keys, wanted = (np.array([least + n for n in one], dtype) for one in (sorted(keys), wanted))
    starts, ends = spans(keys, wanted)
    assert starts.tolist() == np.searchsorted(keys, wanted).tolist()
    assert ends.tolist() == np.searchsorted(keys, wanted, "right").tolist()


@given(few, few, st.booleans())
def test_places_in_any_order(known, wanted, is_in_order):
    known, wanted = sorted(known), sorted(wanted) if is_in_order else wanted
    found = places(*(pl.Series(one, dtype=pl.UInt64) for one in (known, wanted)))
    assert found.tolist() == [known.index(one) if one in known else len(known) for one in wanted]


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40)).map(sorted)))
def test_runs_are_joined_and_copied(ranges):
    starts, ends = np.array(ranges, np.int64).reshape(-1, 2).T
    assert indices(starts, ends).tolist() == [row for one in ranges for row in range(*one)]
    both = np.arange(80.0).reshape(2, 40)
    expected = [both[turn % 2, row] for turn, one in enumerate(ranges) for row in range(*one)]
    assert interleaved(*both, starts, ends).tolist() == expected


@given(st.lists(st.tuples(st.integers(0, 300), st.sampled_from(b"a\x0b\x8a\x00")), min_size=1), few)
def test_lines_are_found_only_in_a_text_that_has_as_many_as_expected(shapes, wanted):
    lines = [bytes([letter]) * length + b"\n" for length, letter in shapes]
    text, ends = np.frombuffer(b"".join(lines), np.uint8), np.cumsum(list(map(len, lines)))
    asked = np.array([*sorted(n % len(lines) for n in wanted), len(lines) - 1])
    assert line_ends(text, asked).tolist() == ends[asked].tolist()
    assert line_ends(text, asked + 1) is None
    assert line_ends(np.append(text, np.uint8(10)), asked) is None
