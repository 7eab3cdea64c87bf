"""Patched data sets, against a plain list of rows."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.api import frequencies, summed_frequencies
from pipeline.flow.patches import Patched, patched, rewritten, with_room
from pipeline.protocols.outcomes import Saved
from pipeline.workspace.checkpoints import Checkpoint

END, SCHEMA = 40, {"key": pl.UInt32, "text": pl.String}
keys = st.integers(0, END - 1)
rows = st.lists(st.tuples(keys, st.text("ab", max_size=20)), max_size=12)
changes = st.lists(st.tuples(rows, st.sets(keys, max_size=5)), min_size=1, max_size=3)


def saved(work, some, cuts=()):
    table = pl.DataFrame(some, SCHEMA, orient="row")
    borders = pairwise([0, *sorted(cuts), END])
    parts = (table.filter(pl.col("key").is_between(*ends, closed="left")) for ends in borders)
    return work.load(parts, key="key")


def by_key(some):
    return sorted(some, key=lambda row: row[0])


def revised(revise, work, first, cuts, changes):
    """Return the data set after all the changes, and the rows that it should have."""
    stored, expected = saved(work, first, cuts), by_key(first)
    for fresh, removed in changes:
        stale = removed | {key for key, _ in fresh}
        listed = saved(work, [(key, "") for key in stale], cuts[:1])
        stored = revise(work, stored, saved(work, fresh, cuts[1:]), listed, END)
        expected = by_key([*(row for row in expected if row[0] not in stale), *fresh])
    return stored, expected


@pytest.mark.parametrize(("revise", "largest"), [(patched, 99), (patched, 1), (rewritten, 0)])
@settings(max_examples=30)
@given(rows, st.lists(keys, max_size=3), changes, st.lists(keys))
def test_every_way_of_reading_sees_the_changes(
    work, monkeypatch, revise, largest, first, cuts, changes, wanted
):
    monkeypatch.setattr("pipeline.flow.patches.LARGEST_PATCH", largest)
    stored, expected = revised(revise, work, first, cuts, changes)
    asked, present = pl.Series(wanted, dtype=pl.UInt32), [key for key, _ in expected]

    assert pl.concat(stored.tables()).rows() == expected
    assert stored.sizes == tuple(part.height for part in stored.select("key").tables())
    found = [row for row in expected if row[0] in wanted]
    assert stored.find(asked).rows() == found
    assert work.collect(stored.among(work.load([asked.to_frame("key")]))).rows() == found
    assert stored.has(asked).to_list() == [key in present for key in wanted]
    assert stored.positions(asked).to_list() == [sum(k < one for k in present) for one in wanted]
    inside = stored.within(np.array([3, 20]), np.array([9, 33])).rows()
    assert inside == [row for row in expected if 3 <= row[0] <= 9 or 20 <= row[0] <= 33]


def test_a_patch_shares_the_old_files_and_outlives_them_in_its_checkpoint(work, tmp_path):
    old = saved(work, [(key, "old") for key in range(30)], [10, 20])
    checkpoint = Checkpoint(work.folder / "patch")
    checkpoint.begin()
    within = type(work)(work.engine, checkpoint.folder, 1)
    fresh, stale = saved(work, [(5, "new"), (35, "new")]), saved(work, [(5, ""), (6, "")])
    checkpoint.commit(Saved(made := patched(within, old, fresh, stale, END)))
    assert made.files == old.files
    for one in (old, fresh, stale):
        one.folder.remove()

    kept = Checkpoint(checkpoint.folder).outcome(Saved).rows
    assert isinstance(kept, Patched)
    assert kept.size == 30
    asked = pl.Series([4, 5, 6, 35], dtype=pl.UInt32)
    assert kept.get("text", asked).to_list() == ["old", "new", None, "new"]
    (kept.fresh.folder / kept.fresh.files[0]).remove()
    assert not Checkpoint(checkpoint.folder).is_whole()


@given(st.lists(keys), st.lists(keys))
def test_frequencies_can_be_added_and_taken_away(some, more):
    one, other, both = (
        frequencies("key", np.array(k, np.uint64)) for k in (some, more, some + more)
    )
    assert summed_frequencies(one, other).equals(both)
    negative = other.with_columns(-pl.col("frequency").cast(pl.Int64))
    assert summed_frequencies(both, negative).equals(one)


def test_keys_may_be_hashes(work):
    def hashes(*numbers):
        return pl.Series("key", [2**63 - 6 + number for number in numbers], pl.UInt64)

    old = work.load([hashes(*range(6)).to_frame(), hashes(*range(7, 16)).to_frame()], "key")
    for number in (6, 20):
        fresh = work.load([hashes(number).to_frame()], "key")
        old = patched(work, old, fresh, None, 2**64 - 2)
    assert isinstance(old, Patched)
    assert old.sizes == (6, 11)
    assert pl.concat(old.tables())["key"].equals(hashes(*range(16), 20))
    assert old.find(hashes(5, 6, 7, 19))["key"].equals(hashes(5, 6, 7))
    inside = old.within(hashes(4, 15).to_numpy(), hashes(7, 30).to_numpy())
    assert inside["key"].equals(hashes(4, 5, 6, 7, 15, 20))


@given(st.integers(0, 2**64))
def test_room_for_more_keys_is_at_most_an_eighth(end):
    assert end <= with_room(end) <= end + end // 8
    assert with_room(with_room(end)) == with_room(end)
