"""Replaces some rows of a data set: by writing it again, or by laying a patch over it.

All the data sets here have their parts in order of one key.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate
from typing import TypeVar

import numpy as np
import polars as pl

from pipeline.flow.arrays import Array, sorted_distinct
from pipeline.flow.cache import cached
from pipeline.flow.flow import Flow
from pipeline.flow.parts import Shard, column_of, taken_in_turn, unpacked
from pipeline.flow.rows import Rows, Table
from pipeline.flow.searching import spans
from pipeline.flow.stored import Stored

LARGEST_PATCH = 1 / 3  # of the rows under it
T = TypeVar("T")


def rewritten(flow: Flow, old: Rows, fresh: Stored, stale: Stored | None, end: int) -> Stored:
    """Save the `old` rows without the `stale` keys, together with the `fresh` rows.

    Any key of those that has old rows must be stale. All the keys are below `end`.
    """
    key = str(fresh.key)
    given = (old, fresh, stale.select(key)) if stale else (old, fresh)
    sides = (rows.by_range(key, with_room(end)) for rows in given)
    return flow.save(flow.group(partial(merged, key), *sides, parts=old.parts), key)


def with_room(end: int) -> int:
    """Round up by at most an eighth, so that a few more keys seldom move rows to another part."""
    step: int = 2 ** max(end.bit_length() - 4, 0)
    return -(-end // step) * step


def patched(flow: Flow, old: Stored, fresh: Stored, stale: Stored | None, end: int) -> Stored:
    """Like `rewritten`, but the old files are shared if they are local and mostly still right.

    Those files keep the stale rows, so this must not be used to erase anything.
    """
    key, earlier = str(fresh.key), old if isinstance(old, Patched) else None
    base = earlier.base if earlier else old
    share = (fresh.size + (earlier.fresh.size if earlier else 0)) / max(base.size, 1)
    if not base.folder.is_local or share > LARGEST_PATCH:
        return rewritten(flow, old, fresh, stale, end)
    gone = pl.concat(stale.select(key).tables()) if stale else base.select(key).empty()
    hidden = base.select(key).sparingly().find(gone[key])
    if earlier:
        hidden = merged(key, pl.concat(earlier.hidden.tables()), hidden)
        both = Patched.of(earlier.fresh, fresh, flow.load([gone], key), earlier.fresh.sizes)
        fresh = flow.load(map(both.read_packed, range(both.parts)), key)
    else:
        parts = math.ceil(LARGEST_PATCH * base.parts)
        fresh = flow.save(flow.group(Table.clone, fresh.by_range(key, end), parts=parts), key)
    rows = Patched.of(flow.concat(base), fresh, flow.load([hidden], key), base.sizes)
    starts = rows.positions(pl.Series([least for least, _ in rows.bounds], dtype=pl.UInt64))
    size = base.size + fresh.size - hidden.height
    return replace(rows, sizes=tuple(np.diff([*starts, size]).tolist()))


def merged(key: str, old: Table, fresh: Table, *stale: Table) -> Table:
    """Put the `fresh` rows in place of the `old` ones with those keys, or with `stale` ones."""
    return unpacked(_merged(key, old, fresh, *stale))


def _merged(key: str, old: Shard, fresh: Table, *stale: Table) -> Shard:
    keys = sorted_distinct(pl.concat(rows[key] for rows in (fresh, *stale)))
    if not len(keys):
        return old
    starts, ends = spans(column_of(old, key), keys)
    firsts, lasts = spans(fresh[key].to_numpy(), keys)
    # Runs of old rows and of fresh ones take turns.
    begins = np.append(0, np.column_stack([firsts, ends]))
    stops = np.append(np.column_stack([starts, lasts]), len(old))
    return taken_in_turn(old, fresh, begins, stops)


@dataclass(frozen=True, kw_only=True)
class Patched(Stored):
    """The rows of its files but for the `hidden` ones, together with the `fresh` rows."""

    fresh: Stored
    hidden: Stored  # the key of each

    @classmethod
    def of(cls, base: Stored, fresh: Stored, hidden: Stored, sizes: tuple[int, ...]) -> Patched:
        """Each part's range of keys is widened, so that every fresh row has a part."""
        ends = list(accumulate((greatest + 1 for _, greatest in base.bounds), max))
        ends[-1] = max(ends[-1], *(greatest + 1 for _, greatest in fresh.bounds))
        bounds = tuple((start, end - 1) for start, end in zip([0, *ends], ends, strict=False))
        fresh = fresh.sparingly()
        return cls(base.folder, base.files, sizes, bounds, base.key, fresh=fresh, hidden=hidden)

    @cached_property
    def base(self) -> Stored:
        rows = Stored.in_files(self.folder, self.files, self.key).sparingly()
        return replace(rows, columns=self.columns)

    def select(self, *columns: str) -> Stored:
        return replace(super().select(*columns), fresh=self.fresh.select(*columns))  # type: ignore[call-arg]

    def find(self, keys: pl.Series) -> Table:
        shown = self.base.find(keys.filter(~self.hidden.has(keys)))
        return merged(str(self.key), shown, self.fresh.find(keys))

    def within(self, least: Array, greatest: Array) -> Table:
        base, fresh, hidden = (layer.within(least, greatest) for layer in self._layers)
        if base.width > 1 or hidden.height:
            return merged(str(self.key), base.rechunk(), fresh, hidden)
        keys = pl.concat([base, fresh]).to_series().to_numpy()
        return Table({str(self.key): np.sort(keys, kind="stable")})  # which merges the two runs

    def positions(self, keys: pl.Series) -> pl.Series:
        base, fresh, hidden = (layer.positions(keys) for layer in self._layers)
        return base + fresh - hidden

    @property
    def _layers(self) -> tuple[Stored, Stored, Stored]:
        return self.base, self.fresh, self.hidden

    def _read(self, part: int) -> Shard:
        (least, greatest), rows = self.bounds[part], self.base._read(part)
        if least > greatest:
            return rows
        keys = np.array([[least], [greatest]], np.uint64)
        patch = (layer.within(*keys) for layer in (self.fresh, self.hidden))
        return _merged(str(self.key), rows, *patch)

    def _shard(self, part: int) -> Shard:
        return self._cached((part, self.columns), partial(self._read, part))

    def _cached(self, name: object, load: Callable[[], T]) -> T:
        return cached(self.hidden.folder, (self.files, name), load)
