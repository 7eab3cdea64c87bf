"""Replaces some rows of a data set: by writing it again, or by laying a patch over it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
import polars as pl

from pipeline.flow.cache import cached
from pipeline.flow.flow import Flow
from pipeline.flow.parts import Shard, unpacked
from pipeline.flow.rows import Rows, Table
from pipeline.flow.stored import Stored

LARGEST_PATCH = 1 / 3  # of the rows under it
T = TypeVar("T")


def rewritten(flow: Flow, old: Rows, fresh: Rows, stale: Stored, end: int) -> Stored:
    """Save the `old` rows, with the `fresh` ones in place of those whose keys are `stale`.

    Both must be in order of that key, which is below `end`.
    """
    key = str(stale.key)
    sides = (rows.by_range(key, end) for rows in (old, fresh))
    return flow.save(flow.group(partial(_merged, stale), *sides), key)


def patched(flow: Flow, old: Stored, fresh: Stored, stale: Stored, end: int) -> Stored:
    """Like `rewritten`, but the old files are shared if they are local and mostly still right.

    Those files keep the stale rows, so this must not be used to erase anything.
    """
    base, over = (old.base, old.fresh.size) if isinstance(old, Patched) else (old, 0)
    if not base.folder.is_local or over + fresh.size > LARGEST_PATCH * base.size:
        return rewritten(flow, old, fresh, stale, end)
    if isinstance(old, Patched):
        fresh = flow.save(Patched.of(old.fresh, fresh, stale), old.key)
        stale = flow.save(Patched.of(old.stale, stale, stale), old.key)
    rows = Patched.of(*map(flow.concat, (base, fresh, stale)))
    sizes = flow.collect(rows.select(str(rows.key)).map(lambda part: Table([[part.height]])))
    return replace(rows, sizes=tuple(sizes.to_series()))


@dataclass(frozen=True, kw_only=True)
class Patched(Stored):
    """The rows of its files but for the `stale` keys, together with the `fresh` rows."""

    fresh: Stored
    stale: Stored

    @classmethod
    def of(
        cls, base: Stored, fresh: Stored, stale: Stored, sizes: tuple[int, ...] | None = None
    ) -> Patched:
        """Each part's range of keys is widened, so that every fresh row has a part."""
        ends = np.maximum.accumulate([greatest + 1 for _, greatest in base.bounds]).tolist()
        ends[-1] = max(ends[-1], *(greatest + 1 for _, greatest in fresh.bounds))
        bounds = tuple((start, end - 1) for start, end in zip([0, *ends], ends, strict=False))
        known = base.folder, base.files, sizes or base.sizes, bounds, base.key
        return cls(*known, fresh=fresh, stale=stale)

    @cached_property
    def base(self) -> Stored:
        return replace(Stored.in_files(self.folder, self.files, self.key), columns=self.columns)

    def select(self, *columns: str) -> Stored:
        return replace(super().select(*columns), fresh=self.fresh.select(*columns))  # type: ignore[call-arg]

    def find(self, keys: pl.Series) -> Table:
        fresh = self.fresh.find(keys)
        return _merged(self.stale, self.base.find(keys.filter(~self.stale.has(keys))), fresh)

    def _read(self, part: int) -> Shard:
        fresh = self.fresh.between(*self.bounds[part])
        return _merged(self.stale, unpacked(super()._read(part)), fresh)

    def _shard(self, part: int) -> Shard:
        return self._cached((part, self.columns), partial(self._read, part))

    def _cached(self, name: object, load: Callable[[], T]) -> T:
        return cached(self.stale.folder, (self.folder, self.files, name), load)


def _merged(stale: Stored, old: Table, fresh: Table) -> Table:
    key = str(stale.key)
    both = pl.concat([old, fresh.cast(old.schema)], rechunk=True)
    rows = np.append((~stale.has(old[key])).arg_true(), np.arange(old.height, both.height))
    return both.gather(
        rows[np.argsort(both[key].to_numpy()[rows], kind="stable")].astype(np.uint32)
    )
