"""Replaces some rows of a data set: by writing it again, or by laying a patch over it.

All the data sets here have their parts in order of one key.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
import polars as pl

from pipeline.flow.arrays import Array, indices, sorted_distinct, spans
from pipeline.flow.cache import cached
from pipeline.flow.flow import Flow
from pipeline.flow.parts import Shard, unpacked
from pipeline.flow.rows import Rows, Table
from pipeline.flow.stored import Stored

LARGEST_PATCH = 1 / 3  # of the rows under it
T = TypeVar("T")


def rewritten(
    flow: Flow, old: Rows, fresh: Stored, stale: Stored | None, end: int, parts: int | None = None
) -> Stored:
    """Save the `old` rows without the `stale` keys, together with the `fresh` rows.

    Any key of those that has old rows must be stale. All the keys are below `end`.
    """
    key = str(fresh.key)
    given = (old, fresh, stale.select(key)) if stale else (old, fresh)
    sides = (rows.by_range(key, end) for rows in given)
    return flow.save(flow.group(partial(merged, key), *sides, parts=parts or old.parts), key)


def patched(flow: Flow, old: Stored, fresh: Stored, stale: Stored | None, end: int) -> Stored:
    """Like `rewritten`, but the old files are shared if they are local and mostly still right.

    Those files keep the stale rows, so this must not be used to erase anything.
    """
    key, earlier = str(fresh.key), old if isinstance(old, Patched) else None
    base = earlier.base if earlier else old
    share = (fresh.size + (earlier.fresh.size if earlier else 0)) / max(base.size, 1)
    if not base.folder.is_local or share > LARGEST_PATCH:
        return rewritten(flow, old, fresh, stale, end)
    keys = base.select(key).sparingly()
    hidden = keys.find(pl.concat(stale.select(key).tables())[key]) if stale else keys.empty()
    if earlier:
        hidden = merged(key, pl.concat(earlier.hidden.tables()), hidden)
        fresh = rewritten(
            flow, earlier.fresh, fresh, stale, end, math.ceil(share * base.parts) or 1
        )
    else:
        fresh = flow.concat(fresh)  # which links its files into this checkpoint
    layers = flow.concat(base), fresh, flow.load([hidden], key)
    rows = Patched.of(*layers, base.sizes)
    borders = pl.Series([0, *(greatest + 1 for _, greatest in rows.bounds)], dtype=pl.UInt64)
    return replace(rows, sizes=tuple(rows.positions(borders).diff().drop_nulls()))


def merged(key: str, old: Table, fresh: Table, *stale: Table) -> Table:
    """Put the `fresh` rows in place of the `old` ones with those keys, or with `stale` ones."""
    keys = sorted_distinct(pl.concat(rows[key] for rows in (fresh, *stale)))
    if not len(keys):
        return old
    starts, ends = spans(old[key].to_numpy(), keys)
    firsts, lasts = (rows + old.height for rows in spans(fresh[key].to_numpy(), keys))
    # Runs of old rows and of fresh ones take turns.
    begins = np.append(0, np.column_stack([firsts, ends]))
    stops = np.append(np.column_stack([starts, lasts]), old.height)
    both = pl.concat([old, fresh.cast(old.schema)], rechunk=True)
    return both.gather(indices(begins, stops).astype(np.uint32))


@dataclass(frozen=True, kw_only=True)
class Patched(Stored):
    """The rows of its files but for the `hidden` ones, together with the `fresh` rows."""

    fresh: Stored
    hidden: Stored  # the key of each

    @classmethod
    def of(cls, base: Stored, fresh: Stored, hidden: Stored, sizes: tuple[int, ...]) -> Patched:
        """Each part's range of keys is widened, so that every fresh row has a part."""
        ends = np.maximum.accumulate([greatest + 1 for _, greatest in base.bounds]).tolist()
        ends[-1] = max(ends[-1], *(greatest + 1 for _, greatest in fresh.bounds))
        bounds = tuple((start, end - 1) for start, end in zip([0, *ends], ends, strict=False))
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
        return merged(str(self.key), *(layer.within(least, greatest) for layer in self._layers))

    def positions(self, keys: pl.Series) -> pl.Series:
        base, fresh, hidden = (layer.positions(keys) for layer in self._layers)
        return base + fresh - hidden

    @property
    def _layers(self) -> tuple[Stored, Stored, Stored]:
        return self.base, self.fresh, self.hidden

    def _read(self, part: int) -> Shard:
        least, greatest = np.array([self.bounds[part]]).T
        patch = (layer.within(least, greatest) for layer in (self.fresh, self.hidden))
        return merged(str(self.key), unpacked(self.base._read(part)), *patch)

    def _shard(self, part: int) -> Shard:
        return self._cached((part, self.columns), partial(self._read, part))

    def _cached(self, name: object, load: Callable[[], T]) -> T:
        return cached(self.hidden.folder, (self.files, name), load)
