"""A data set on disk: a folder of Arrow files, which any worker can look keys up in."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import IO, TypeVar

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import DTypeLike

from pipeline.flow.arrays import Array, Ragged, sorted_distinct
from pipeline.flow.cache import cached, is_cached
from pipeline.flow.copies import mapped_copy
from pipeline.flow.dense import LEAST_KEYS_MAPPED, DenseColumn
from pipeline.flow.lists import Lists, read_lists, write_lists
from pipeline.flow.numbering import places
from pipeline.flow.parts import Shard, column_of, packed, taken_in_runs, unpacked
from pipeline.flow.rows import Grouped, Made, Rows, Side, Table, sorted_by
from pipeline.flow.searching import spans
from pipeline.flow.shards import Shards
from pipeline.storage.location import Location

MOST_GAPS_A_ROW, KEYS_ALWAYS_DENSE = 256, 2**21
MOST_CHUNKS = 4
T = TypeVar("T")


@dataclass(frozen=True)
class Stored(Rows):
    """Saved rows. If they have a `key`, an integer column, each part is sorted by it."""

    folder: Location
    files: tuple[str, ...]
    sizes: tuple[int, ...]
    bounds: tuple[tuple[int, int], ...]  # each part's least and greatest key
    key: str | None = None
    counted: bool = False  # whether the key is the row's number, which is not stored
    columns: tuple[str, ...] | None = None
    stays_packed: bool = False

    @staticmethod
    def in_files(folder: Location, files: Sequence[str], key: str | None) -> Stored:
        """Return the data set whose parts are these files, from the numbers in their names."""
        numbers = [list(map(int, name.split("_")[2:5])) for name in files]
        sizes, bounds = tuple(size for size, _, _ in numbers), tuple((a, b) for _, a, b in numbers)
        return Stored(folder, tuple(files), sizes, bounds, key)

    @property
    def parts(self) -> int:
        return len(self.sizes)

    @property
    def size(self) -> int:
        return sum(self.sizes)

    def numbered(self, key: str) -> Stored:
        """Return the same rows with a new key: their number, from 0 through all parts."""
        ends = np.cumsum(self.sizes).tolist()
        bounds = tuple((end - size, end - 1) for end, size in zip(ends, self.sizes, strict=True))
        return replace(self, key=key, bounds=bounds, counted=True)

    def select(self, *columns: str) -> Stored:
        """Return a view that reads only the key and these columns."""
        return replace(self, columns=tuple(name for name in columns if name != self.key))

    def sparingly(self) -> Stored:
        """Return a view for one look-up, for which no file is worth unpacking or laying out."""
        return replace(self, stays_packed=True)

    def starting_at(self, key: int) -> Stored:
        """Return a view without the first parts, as far as they have only lesser keys."""
        reaching = (part for part, (_, greatest) in enumerate(self.bounds) if greatest >= key)
        return self._some_parts(slice(next(reaching, self.parts - 1), None))

    def leading(self, rows: int) -> Stored:
        """Return a view of only as many parts as it takes to have the first `rows`."""
        return self._some_parts(slice(1 + np.searchsorted(np.cumsum(self.sizes), rows)))

    def _some_parts(self, parts: slice) -> Stored:
        return replace(
            self, files=self.files[parts], sizes=self.sizes[parts], bounds=self.bounds[parts]
        )

    def read(self, part: int, *sides: Table) -> Table:
        return self._numbered(unpacked(self._read(part)), part)

    def read_packed(self, part: int) -> pa.Table:
        """Return a part as Arrow has it. That saves time if its text is only to be passed on."""
        return packed(self._read(part))

    def empty(self) -> Table:
        """Return a table with these columns and no rows. Only a file's footer is read."""
        return self._numbered(self._shards.without_rows(self.files[0]), 0)

    def joined(self, function: Callable[[Table, Table], Table], others: Rows, key: str) -> Rows:
        """Call `function` with each part and the `others` whose `key` is in its range of keys.

        Only the others are shuffled. The parts must be in order of key.
        """
        return Grouped(function, [self._routed(others, key)], self.parts, beside=self)

    def among(self, keys: Rows) -> Rows:
        """Return the rows whose keys are listed in `keys`, under the same name."""
        key = self.key
        assert key is not None

        def found_in(number: Table, some: Table) -> Table:
            part, wanted = number.item(), sorted_distinct(some[key])
            return self._rows_with(wanted, part, self._read(part))

        numbers = Made([partial(Table, [part]) for part in range(self.parts)])
        return Grouped(found_in, [self._routed(keys, key)], self.parts, beside=numbers)

    def _routed(self, others: Rows, key: str) -> Side:
        ends = np.maximum.accumulate([greatest + 1 for _, greatest in self.bounds])
        return others.by_borders(pl.col(key).cast(pl.Int64), pl.Series(ends[:-1], dtype=pl.Int64))

    def find(self, keys: pl.Series) -> Table:
        """Return all rows that have one of these keys, sorted by key."""
        if self.key is None:
            raise ValueError("only a data set that was saved with a key can be looked up")
        wanted = sorted_distinct(keys)
        parts = [
            part
            for part, (least, greatest) in enumerate(self.bounds)
            if np.searchsorted(wanted, least) < np.searchsorted(wanted, greatest, "right")
        ]
        if len(parts) > MOST_CHUNKS and self._shards.are_small:
            whole = self._whole()
            return taken_in_runs(whole, *spans(column_of(whole, self.key), wanted))
        found = [self._rows_with(wanted, part, self._shard(part)) for part in parts or [0]]
        if len(found) == 1:
            return found[0]
        return sorted_by(pl.concat(found, rechunk=True), self.key)

    def within(self, least: Array, greatest: Array) -> Table:
        """Like `find`, for ranges of keys that are in order, as the parts must be."""
        found = []
        for part, (first, last) in enumerate(self.bounds):
            own = slice(np.searchsorted(greatest, first), np.searchsorted(least, last, "right"))
            if own.start < own.stop and self.sizes[part]:
                keys = column_of(rows := self._shard(part), str(self.key))
                found.append(taken_in_runs(rows, *spans(keys, least[own], greatest[own])))
        return pl.concat(found) if found else self.empty()

    def _rows_with(self, wanted: Array, part: int, rows: Shard) -> Table:
        """Take the rows of a part that have any of these sorted keys."""
        (least, greatest), key = self.bounds[part], str(self.key)
        wanted = wanted[np.searchsorted(wanted, least) : np.searchsorted(wanted, greatest, "right")]
        is_a_run = len(wanted) and wanted[-1] - wanted[0] == len(wanted) - 1
        ranges = (wanted[:1], wanted[-1:]) if is_a_run else (wanted, wanted)
        if self.counted:
            found = taken_in_runs(rows, ranges[0] - least, ranges[1] - least + 1)
        else:
            found = taken_in_runs(rows, *spans(column_of(rows, key), *ranges))
        if self.counted:
            return Table([pl.Series(key, wanted, pl.UInt32), *found])
        return found

    def row_of_each(self, keys: pl.Series) -> Table:
        """Return each key's row in turn, or nulls if it has none. Keys must be unique here."""
        found = self._whole() if self._shards.are_small else self.find(keys)
        if self._shards.are_small and self.counted:
            return found.gather(keys - self.bounds[0][0], null_on_oob=True)
        own = found[str(self.key)]
        return found if own.equals(keys) else found.gather(places(own, keys), null_on_oob=True)

    def get(self, column: str, keys: pl.Series) -> pl.Series:
        """Return `column` for each key, or null if it has no row. Keys must be unique here."""
        if dense := self._dense(column, keys):
            return dense.get(keys).alias(column)
        return self.select(column).row_of_each(keys)[column]

    def has(self, keys: pl.Series) -> pl.Series:
        """Return whether each key has a row."""
        assert self.key is not None
        if dense := self._dense(self.key, keys):
            return dense.has(keys).alias(self.key)
        return self.select(self.key).row_of_each(keys)[self.key].is_not_null()

    def positions(self, keys: pl.Series) -> pl.Series:
        """Return how many rows have a lesser key than each of these."""
        assert self.key is not None
        order = np.argsort(keys.to_numpy(), kind="stable")
        wanted, lesser = keys.to_numpy()[order], np.zeros(len(keys), np.uint64)
        whole_parts = np.zeros(len(keys) + 1, np.uint64)  # the rows of those that end before a key
        exact = np.array([[max(key, 0) for key in ends] for ends in self.bounds], wanted.dtype)
        for part, (start, end) in enumerate(np.searchsorted(wanted, exact, "right")):
            whole_parts[end] += self.sizes[part]
            if start < end:
                known = column_of(self.select(self.key)._shard(part), self.key)
                lesser[start:end] += spans(known, wanted[start:end])[0].astype(np.uint64)
        lesser[order] = lesser + whole_parts.cumsum()[:-1]
        return pl.Series(lesser)

    def ragged(self, column: str, end: int, dtype: DTypeLike = np.uint8) -> Ragged:
        """Return a Binary column for compiled loops, with a list for each key below `end`.

        Each key must have one row at most, and the parts must be in order of key.
        """

        def of_part(part: Table) -> Lists:
            return part.to_series().to_numpy(), [Ragged.of(part[column], dtype)]

        return self.select(column).lists(f"{column} {np.dtype(dtype)}", of_part, [dtype], end)[0]

    def lists(
        self, name: str, make: Callable[[Table], Lists], dtypes: Sequence[DTypeLike], end: int
    ) -> list[Ragged]:
        """Like `ragged`, for lists that `make` gives: a part's keys, and a `Ragged` of each type.

        They are made once on each machine, and kept under this name for as long as they are used.
        """

        def write(file: IO[bytes]) -> None:
            pool = ThreadPoolExecutor(pl.thread_pool_size())
            try:
                made = pool.map(lambda part: make(self.read(part)), range(self.parts))
                write_lists(made, len(dtypes), end, file)
            finally:
                pool.shutdown(cancel_futures=True)

        def load() -> list[Ragged]:
            if self._shards.are_small:
                write(file := io.BytesIO())
                return read_lists(file.getbuffer(), dtypes, end)
            content = mapped_copy(write, [self.folder.address, self.files, name, end])
            return read_lists(content, dtypes, end)

        return cached(self.folder, (self.files, name, end), load)

    def has_lists(self, name: str, end: int) -> bool:
        """Whether this process has those `lists` at hand."""
        return is_cached(self.folder, (self.files, name, end))

    @cached_property
    def _dense_ends(self) -> list[int] | None:
        """Return the parts' key boundaries, or None if keys are too sparse to index by."""
        ends = [0]
        for size, (least, greatest) in zip(self.sizes, self.bounds, strict=True):
            if size and least < ends[-1]:
                return None
            ends.append(max(ends[-1], greatest + 1))
        most_keys = max(KEYS_ALWAYS_DENSE, MOST_GAPS_A_ROW * self.size)
        return ends if self.key and 0 < ends[-1] <= most_keys else None

    def _dense(self, column: str, keys: pl.Series) -> DenseColumn | None:
        """Return the column laid out by key around these keys, if it holds numbers or Booleans."""
        if self.stays_packed or keys.null_count() == len(keys) or not (ends := self._dense_ends):
            return None
        parts = range(self.parts)
        if ends[-1] > LEAST_KEYS_MAPPED or not self.folder.is_local:  # All would be slow to get.
            first, last = np.searchsorted(ends[1:-1], np.array([keys.min(), keys.max()]), "right")
            parts = range(first, last + 1) if last - first < MOST_CHUNKS else parts
        span = range(ends[parts.start], ends[parts.stop])

        def load() -> DenseColumn | None:
            narrow = self.select(column)

            def pieces() -> Iterator[tuple[pl.Series, pl.Series]]:
                tables = (self._numbered(unpacked(narrow._shard(part)), part) for part in parts)
                return ((table.to_series(), table[column]) for table in tables)

            kind = self._numbered(unpacked(narrow._shard(parts[0]).slice(0, 0)), 0)[column].dtype
            if not (kind.is_integer() or kind.is_float() or kind == pl.Boolean):
                return None
            return DenseColumn.of(span, kind, pieces, [self.folder.address, self.files, name])

        name = column, self.key, span.start, span.stop
        return self._cached(name, load)

    def _whole(self) -> Table:
        def load() -> Table:
            return sorted_by(pl.concat(self.tables(), rechunk=True), str(self.key))

        return self._cached((self.columns, self.key), load)

    def _read(self, part: int) -> Shard:
        return self._shards.read(self.files[part])

    def _shard(self, part: int) -> Shard:
        return self._shards.for_look_ups(self.files[part])

    def _cached(self, name: object, load: Callable[[], T]) -> T:
        return cached(self.folder, (self.files, name), load)

    @cached_property
    def _shards(self) -> Shards:
        if self.columns is not None and self.key and not self.counted:
            return Shards(self.folder, (self.key, *self.columns), self.stays_packed)
        return Shards(self.folder, self.columns or (), self.stays_packed)

    def _numbered(self, table: Table, part: int) -> Table:
        if self.key and self.counted:
            return table.with_row_index(self.key, offset=self.bounds[part][0])
        return table
