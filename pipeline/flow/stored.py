"""A data set on disk: a folder of Arrow files, which any worker can look keys up in."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import IO

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import DTypeLike

from pipeline.errors import WashError
from pipeline.flow.arrays import Array, Ragged, indices, sorted_distinct, spans
from pipeline.flow.cache import cached
from pipeline.flow.checksums import is_intact
from pipeline.flow.copies import mapped_copy
from pipeline.flow.dense import DenseColumn
from pipeline.flow.rows import Grouped, Rows, Table
from pipeline.storage.location import Location

MOST_GAPS_A_ROW = 256
MOST_CHUNKS = 4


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
        return self._viewed(self._whole_part(part), part)

    def empty(self) -> Table:
        """Return a table with these columns and no rows. Only a file's footer is read."""
        with (self.folder / self.files[0]).open_seekable() as file:
            return self._viewed(pa.Table.from_batches([], pa.ipc.open_file(file).schema), 0)

    def joined(self, function: Callable[[Table, Table], Table], others: Rows, key: str) -> Rows:
        """Call `function` with each part and the `others` whose `key` is in its range of keys.

        Only the others are shuffled. The parts must be in order of key.
        """
        ends = np.maximum.accumulate([greatest + 1 for _, greatest in self.bounds])
        side = others.by_borders(pl.col(key).cast(pl.Int64), pl.Series(ends[:-1], dtype=pl.Int64))
        return Grouped(function, [side], self.parts, beside=self)

    def among(self, keys: Rows) -> Rows:
        """Return the rows whose keys are listed in `keys`, under the same name."""
        key = self.key
        assert key is not None
        return self.joined(
            lambda part, some: part.filter(part[key].is_in(some[key].implode())), keys, key
        )

    def find(self, keys: pl.Series) -> Table:
        """Return all rows that have one of these keys, sorted by key."""
        if self.key is None:
            raise ValueError("only a data set that was saved with a key can be looked up")
        wanted, found = sorted_distinct(keys), []
        for part, (least, greatest) in enumerate(self.bounds):
            start, end = np.searchsorted(wanted, least), np.searchsorted(wanted, greatest, "right")
            if start < end:
                found.append(self._find_in(part, wanted[start:end]))
        if len(found) < 2:
            return found[0] if found else self._shard(0).clear()
        table = pl.concat(found, rechunk=True)
        return table if table[self.key].is_sorted() else table.sort(self.key, maintain_order=True)

    def _find_in(self, part: int, wanted: Array) -> Table:
        shard, is_a_run = self._shard(part), wanted[-1] - wanted[0] == len(wanted) - 1
        asked = wanted[[0, -1]] if is_a_run else wanted
        if self.counted:
            starts = asked - self.bounds[part][0]
            return shard[starts[0] : starts[1] + 1] if is_a_run else shard[starts]
        starts, ends = spans(shard.get_column(str(self.key)).to_numpy(), asked)
        return shard[starts[0] : ends[1]] if is_a_run else shard[indices(starts, ends)]

    def get(self, column: str, keys: pl.Series) -> pl.Series:
        """Return `column` for each key, or null if it has no row. Keys must be unique here."""
        ends, narrow = self._dense_ends(), self.select(column)
        if ends is not None and keys.null_count() < len(keys):
            first, last = np.searchsorted(ends[1:-1], np.array([keys.min(), keys.max()]), "right")
            parts, kind = range(first, last + 1), narrow._shard(first)[column].dtype
            if kind.is_integer() or kind.is_float() or kind == pl.Boolean:
                parts = parts if len(parts) <= MOST_CHUNKS else range(self.parts)
                return narrow._dense(column, kind, parts, ends).get(keys).alias(column)
            if self.counted and len(parts) <= MOST_CHUNKS:
                values = pl.concat([narrow._shard(part)[column] for part in parts], rechunk=False)
                return values.gather(keys - ends[first], null_on_oob=True)
        found = narrow.find(keys)
        wanted = keys.cast(found.dtypes[0]).to_frame(key := found.columns[0])
        return wanted.join(found, on=key, how="left", maintain_order="left")[column]

    def has(self, keys: pl.Series) -> pl.Series:
        """Return whether each key has a row. Keys must be unique in this data set."""
        assert self.key is not None
        if self._dense_ends() is None:
            return keys.is_in(self.select(self.key).find(keys)[self.key].implode())
        return self.get(self.key, keys).is_not_null()

    def positions(self, keys: pl.Series) -> pl.Series:
        """Return how many rows have a lesser key than each of these."""
        assert self.key is not None
        order = np.argsort(keys.to_numpy())
        wanted, lesser = keys.to_numpy()[order], np.zeros(len(keys), np.uint64)
        whole_parts = np.zeros(len(keys) + 1, np.uint64)  # the rows of those that end before a key
        for part, (start, end) in enumerate(np.searchsorted(wanted, self.bounds, "right")):
            whole_parts[end] += self.sizes[part]
            if start < end:
                known = self.select(self.key)._shard(part)[self.key].to_numpy()
                lesser[start:end] += np.searchsorted(known, wanted[start:end]).astype(np.uint64)
        lesser[order] = lesser + whole_parts.cumsum()[:-1]
        return pl.Series(lesser)

    def ragged(self, column: str, end: int, dtype: DTypeLike = np.uint8) -> Ragged:
        """Return a Binary column for compiled loops, with a list for each key below `end`.

        Each key must have one row at most, and the parts must be in order of key.
        """

        def write(file: IO[bytes]) -> None:
            starts = np.zeros(end + 1, np.int64)
            file.seek(starts.nbytes)
            for part in self.select(column).tables():
                lists = Ragged.of(part[column], dtype)
                starts[part.to_series().to_numpy() + 1] = np.diff(lists.starts)
                file.write(lists.values[lists.starts[0] :].view(np.uint8).data)
            file.seek(0)
            file.write(np.cumsum(starts, out=starts).data)

        def load() -> Ragged:
            content = mapped_copy(write, [self.folder.address, self.files, *map(str, name)])
            starts = np.frombuffer(content, np.int64, end + 1)
            return Ragged(starts, np.frombuffer(content, dtype, offset=starts.nbytes))

        name = self.files[0], column, end, dtype
        return cached(self.folder, name, load)

    def _dense_ends(self) -> list[int] | None:
        """Return the parts' key boundaries, or None if keys are too sparse to index by."""
        ends = [0]
        for size, (least, greatest) in zip(self.sizes, self.bounds, strict=True):
            if size and least < ends[-1]:
                return None
            ends.append(max(ends[-1], greatest + 1))
        return ends if self.key and 0 < ends[-1] <= MOST_GAPS_A_ROW * self.size else None

    def _dense(self, column: str, kind: pl.DataType, parts: range, ends: list[int]) -> DenseColumn:
        def pieces() -> Iterator[tuple[pl.Series, pl.Series]]:
            shards = map(self._shard, parts)
            return ((shard.to_series(), shard[column]) for shard in shards)

        keys = range(ends[parts.start], ends[parts.stop])
        name = self.files[parts.start : parts.stop], column, self.key, keys.start
        shared_as = [self.folder.address, name]
        return cached(self.folder, name, lambda: DenseColumn.of(keys, kind, pieces, shared_as))

    def _shard(self, part: int) -> Table:
        """Return a part that stays mapped. A remote one is fetched once, with all its columns."""
        file = self.folder / self.files[part]

        def write(copy: IO[bytes]) -> None:
            whole = self._whole_part(part)
            with pa.ipc.new_file(copy, whole.schema) as writer:
                writer.write(whole)

        def load() -> Table:
            if file.is_local:
                return self.read(part)
            content = cached(self.folder, file.name, lambda: mapped_copy(write, file.address))
            return self._viewed(pa.ipc.open_file(pa.py_buffer(content)).read_all(), part)

        return cached(self.folder, (file.name, self.columns, self.key), load)

    def _whole_part(self, part: int) -> pa.Table:
        file = self.folder / self.files[part]
        if not is_intact(file, content := file.mapped()):
            file.remove()  # which makes its checkpoint incomplete
            raise WashError(f"The checkpoint {file} was damaged. Run again, and it will be remade.")
        return pa.ipc.open_file(content).read_all()

    def _viewed(self, whole: pa.Table, part: int) -> Table:
        """Return the selected columns of a part's file, with the key."""
        columns = list(self.columns or ())
        if self.columns is not None and self.key and not self.counted:
            columns.insert(0, self.key)
        table = Table((whole.select(columns) if columns else whole).to_reader())  # as one stream
        if self.key and self.counted:
            table = table.with_row_index(self.key, offset=self.bounds[part][0])
        return table
