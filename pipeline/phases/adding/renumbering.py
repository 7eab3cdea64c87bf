"""Keeps record numbers dense when records are taken out, and appends to data sets."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from pipeline.api import Rows, Stored, Table, Work
from pipeline.protocols.outcomes import Saved

SPARE_PARTS = 24  # Each addition makes a small part. With this many, they are merged.


@dataclass(frozen=True)
class Located(Saved):
    """The saved records that a change names, and what becomes of the others' numbers."""

    gaps: Stored  # each `record` that is removed or replaced
    unchanged: Stored  # the number, as `arrival`, of each new row that is given again as it was

    @property
    def has_gaps(self) -> bool:
        return self.gaps.size > 0

    def new_numbers(self, records: pl.Series) -> pl.Series:
        """Return null for a record that is gone."""
        if not self.has_gaps:
            return records
        return closed_up(records, self.gaps).set(self.gaps.has(records), None)

    def renumbered(self, table: Table, *columns: str) -> Table:
        """Renumber these columns, and drop the rows about a record that is gone."""
        if not self.has_gaps:
            return table
        numbers = (self.new_numbers(table[name]) for name in columns)
        return table.with_columns(numbers).drop_nulls(columns)


def closed_up(numbers: pl.Series, gaps: Stored) -> pl.Series:
    """Lower each number by how many of those in the one column of `gaps` are less than it."""
    if not gaps.size:
        return numbers
    missing = np.sort(pl.concat(gaps.tables()).to_series().to_numpy())
    below = np.searchsorted(missing, numbers.fill_null(0).to_numpy())
    return numbers - pl.Series(below, dtype=numbers.dtype)


def extended(
    work: Work, old: Stored, change: Callable[[Table], Table] | None, new: Rows, end: int
) -> Stored:
    """Return the old rows, after any `change`, followed by those of the new records.

    Unchanged parts are shared with the old checkpoint, so that appending costs next to nothing.
    """

    def stored(rows: Rows) -> Stored:
        if old.counted:
            return work.save(rows.map(lambda part: part.drop("record"))).numbered("record")
        return work.save(rows, key="record")

    if old.parts >= work.parts + SPARE_PARTS:
        sides = (one.by_range("record", end) for one in (old.map(change) if change else old, new))
        return stored(work.group(lambda *parts: pl.concat(parts), *sides))
    is_shared = change is None and old.folder.is_local
    return work.concat(old if is_shared else stored(old.map(change or Table.clone)), stored(new))
