"""The helpers for columns of numbers and text, against plain Python."""

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from pipeline.api import distinct, enum_numbers, lower_case, places, stable_order
from pipeline.flow.arrays import least_places
from pipeline.values.cells import FEWEST_WORTH_COPYING

keys = st.integers(0, 30)


@given(st.lists(st.integers(0, 2**32 - 1) | keys))
def test_distinct_numbers_the_values_as_they_come(values):
    listed = list(dict.fromkeys(values))
    firsts, indexes = distinct(np.array(values, np.uint32))
    assert firsts.tolist() == list(map(values.index, listed))
    assert indexes.tolist() == list(map(listed.index, values))


@given(st.lists(keys), st.lists(keys | st.none()))
def test_places_finds_each_key_or_points_past_the_end(known, wanted):
    known = sorted(known)
    found = places(pl.Series(known, dtype=pl.UInt32), pl.Series(wanted, dtype=pl.UInt32))
    assert found.tolist() == [known.index(key) if key in known else len(known) for key in wanted]


@given(st.lists(st.tuples(keys | st.just(2**32 - 1), keys)))
def test_one_stable_order_breaks_the_ties_of_another(rows):
    first, second = np.array(rows, np.uint32).reshape(-1, 2).T
    order = stable_order(first, stable_order(second))
    assert order.tolist() == sorted(range(len(rows)), key=rows.__getitem__)


@given(st.lists(st.text("@AZ[az`{ ÉΣİß"), min_size=1, max_size=5))
def test_lower_case_is_that_of_polars(texts):
    cells = pl.Series("cell", texts * FEWEST_WORTH_COPYING)
    assert lower_case(cells).equals(cells.str.to_lowercase(), check_names=True)


@given(st.lists(st.sampled_from([-1.0, 0.0, 0.5, np.inf]), max_size=20), st.integers(1, 8))
def test_least_places_takes_the_first_of_equal_numbers(numbers, count):
    expected = np.argsort(numbers, kind="stable")[:count]
    assert sorted(least_places(np.array(numbers), count)) == sorted(expected)


@given(st.lists(st.integers(0, 299), max_size=10), st.integers(0, 10))
def test_enum_numbers_are_the_places_among_the_categories(numbers, start):
    names = pl.Series(list(map(str, numbers)), dtype=pl.Enum(list(map(str, range(300)))))
    assert enum_numbers(pl.concat([names, names])[start:]).tolist() == (2 * numbers)[start:]
