"""Look-ups in stored data sets, against dictionaries."""

import sys
import time
from itertools import pairwise

import numpy as np
import polars as pl
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from pipeline.engines.paging import paging_out_beyond
from pipeline.flow.arrays import concat_on_disk
from pipeline.results.writing import write_files
from pipeline.storage.location import UNFINISHED

KINDS = {"key": pl.UInt32, "value": pl.Binary}
keys = st.integers(0, 30)


@pytest.fixture(params=[2**20, 0], ids=["in memory", "mapped"], autouse=True)
def small_or_large(request, monkeypatch):
    monkeypatch.setattr("pipeline.flow.shards.MOST_BYTES_KEPT_UNPACKED", request.param)


def saved(work, values, cuts, backwards=False):
    table = pl.DataFrame(sorted(values.items()), KINDS, orient="row")
    borders = [0, *sorted(cuts), 2**32]
    parts = [
        table.filter(pl.col("key").is_between(*borders[n : n + 2], closed="left"))
        for n in range(len(cuts) + 1)
    ]
    return work.save(work.load(parts[:: -1 if backwards else 1]), key="key")


@settings(max_examples=80)
@given(
    st.dictionaries(keys | st.just(10**9), st.binary(max_size=20)),
    st.lists(keys, max_size=3),
    st.lists(keys | st.none()),
    st.booleans(),
)
def test_get_gives_each_keys_value(work, values, cuts, wanted, backwards):
    found = saved(work, values, cuts, backwards).get("value", pl.Series(wanted, dtype=pl.UInt32))
    assert found.to_list() == [values.get(key) for key in wanted]


@pytest.mark.parametrize("least_mapped", [0, 100])
@settings(max_examples=40)
@given(
    st.dictionaries(keys, st.none() | st.integers(-9, 9)),
    st.lists(keys, max_size=6),
    st.lists(keys | st.none() | st.just(2**32 - 1)),
    st.sampled_from([pl.Int8, pl.Float64, pl.Boolean]),
)
def test_numbers_are_looked_up_by_position(
    work, monkeypatch, least_mapped, values, cuts, wanted, dtype
):
    monkeypatch.setattr("pipeline.flow.dense.LEAST_KEYS_MAPPED", least_mapped)
    table = pl.DataFrame(list(values.items()), {"key": pl.UInt32, "value": pl.Int8}, orient="row")
    table = table.cast({"value": dtype})
    borders = pairwise([0, *sorted(cuts), 2**32])
    parts = (table.filter(pl.col("key").is_between(*ends, closed="left")) for ends in borders)
    rows, asked = work.load(parts, key="key"), pl.Series(wanted, dtype=pl.UInt32)
    found = rows.get("value", asked)
    assert found.dtype == dtype
    assert found.to_list() == list(map(dict(table.rows()).get, wanted))
    assert rows.has(asked).fill_null(False).to_list() == [key in values for key in wanted]
    assert rows.find(asked).rows() == sorted(row for row in table.rows() if row[0] in wanted)


@settings(max_examples=40)
@given(st.lists(st.lists(st.text(max_size=20), max_size=6), min_size=1, max_size=7), st.lists(keys))
def test_numbered_rows_are_found_with_their_cells(work, parts, wanted):
    tables = [pl.DataFrame({"text": part}, {"text": pl.String}) for part in parts]
    rows = work.load(table.select(cells=pl.struct("text")) for table in tables).numbered("key")
    cells = dict(enumerate({"text": text} for part in parts for text in part))
    asked = pl.Series("key", wanted, pl.UInt32)
    assert rows.get("cells", asked).to_list() == list(map(cells.get, wanted))
    expected = [row for row in cells.items() if row[0] in wanted]
    assert rows.find(asked).rows() == expected
    assert work.collect(rows.among(work.load([asked.to_frame()]))).rows() == expected


def test_every_kind_of_column_comes_back_as_it_was_saved(work):
    table = pl.DataFrame(
        {
            "text": ["a", None, "a text that is too long for a view"],
            "choice": pl.Series(["x", "y", None], dtype=pl.Enum(["y", "x"])),
            "texts": [["a"], [], None],
            "cells": [{"a": "1"}, {"a": None}, {"a": ""}],
            "some cells": [{"a": "1"}, None, {"a": ""}],
        }
    )
    for flow in (work, work.compressing):
        for some in (table, table[1:], table.clear()):
            assert_frame_equal(flow.save(work.load([some])).read(0), some)


def test_a_saved_part_leaves_out_the_text_of_other_rows(work):
    texts = pl.DataFrame({"text": [f"{number:040}" for number in range(20_000)]})
    rows = work.load([texts.gather_every(100)])
    assert (rows.folder / rows.files[0]).size < 20_000


@settings(max_examples=40)
@given(st.dictionaries(keys, st.binary(max_size=20)), st.lists(keys, max_size=3))
def test_ragged_lists_every_key(work, values, cuts):
    starts, found = saved(work, values, cuts).ragged("value", 31)
    lists = [found[starts[key] : starts[key + 1]].tobytes() for key in range(31)]
    assert lists == [values.get(key, b"") for key in range(31)]


@pytest.mark.parametrize("stored", [[], [3, 5], [3, 100_000]], ids=["empty", "dense", "sparse"])
def test_which_keys_have_a_row(work, stored):
    rows = work.save(work.load([pl.DataFrame({"key": stored}, {"key": pl.UInt32})]), key="key")
    keys = [0, 3, 4, 5, 100_000, 200_000]
    assert rows.has(pl.Series(keys, dtype=pl.UInt32)).to_list() == [key in stored for key in keys]


@settings(max_examples=40)
@given(st.sets(keys), st.lists(keys, max_size=3), st.lists(keys))
def test_positions_and_among_agree_with_a_sorted_list(work, stored, cuts, wanted):
    rows, asked = saved(work, dict.fromkeys(stored, b""), cuts), pl.Series(wanted, dtype=pl.UInt32)
    assert rows.positions(asked).to_list() == [sum(key < one for key in stored) for one in wanted]
    found = work.collect(rows.among(work.load([asked.to_frame("key")])))
    assert found["key"].to_list() == sorted(stored & set(wanted))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells how much is mapped")
def test_mapped_copies_leave_a_process_that_outgrows_its_memory():
    numbers = concat_on_disk([np.arange(2**23)], np.int64)
    assert numbers.sum() == 2**22 * (2**23 - 1)
    process, deadline = psutil.Process(), time.monotonic() + 30
    with_the_copy = process.memory_info().shared

    def is_paged_out():
        return process.memory_info().shared < with_the_copy - numbers.nbytes // 2

    with paging_out_beyond(2**20):
        while not is_paged_out() and time.monotonic() < deadline:
            time.sleep(0.01)
    assert is_paged_out()
    assert numbers.sum() == 2**22 * (2**23 - 1)


def test_a_numbered_data_set_of_many_parts_says_which_keys_it_has(work):
    rows = work.load(pl.DataFrame({"n": [1, 2], "text": ["a", "b"]}) for _ in range(8))
    assert rows.numbered("record").has(pl.Series([0, 15, 16])).to_list() == [True, True, False]


def test_writing_files_clears_up_after_retries_and_spares_other_writers(work):
    def write_at_the_second_try():
        (work.folder / f"links.csv.0a{UNFINISHED}").write(b"")
        (work.folder / "links.csv").write(b"id")
        return [work.folder / "links.csv"]

    work.folder.create()
    (work.folder / f"review.xlsx.0b{UNFINISHED}").write(b"")
    write_files(work.each, [write_at_the_second_try])
    assert work.folder.names() == {"links.csv", f"review.xlsx.0b{UNFINISHED}"}
