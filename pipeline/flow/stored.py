"""A data set on disk: a folder of Arrow files, which any worker can look keys up in."""

from __future__ import annotations

import functools
import io
import secrets
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl
import pyarrow as pa
import xxhash
from numpy.typing import DTypeLike

from pipeline.errors import WashError
from pipeline.flow.arrays import Array, Ragged, concat_on_disk, indices, memory_mapped, spans
from pipeline.flow.rows import Rows, Table
from pipeline.storage.location import UNFINISHED, Location

T = TypeVar("T")
MOST_GAPS_A_ROW = 256

_loaded: dict[tuple[Any, ...], Any] = {}
_verified: dict[Location, object] = {}  # each file's stamp when its checksum was last verified
_locks: dict[tuple[Any, ...], threading.Lock] = {}


def forget_shards(*but: Stored | None) -> None:
    """Release the parts that look-ups have cached in this process, except those of `but`."""
    if not but:
        _verified.clear()
    kept = {rows.folder for rows in but if rows}
    for name in [name for name in list(_locks) if name[0] not in kept]:
        _locks.pop(name, None)
        _loaded.pop(name, None)


def forget_shards_in(folder: Location) -> None:
    """Release only the parts of the data sets in this folder. Other threads may go on."""
    inside = f"{folder.address}/"
    for name in [name for name in list(_locks) if name[0].address.startswith(inside)]:
        with _locks.pop(name, threading.Lock()):
            _loaded.pop(name, None)
    for file in [file for file in list(_verified) if file.address.startswith(inside)]:
        _verified.pop(file, None)


def _cached(name: tuple[Any, ...], load: Callable[[], T]) -> T:
    with _locks.setdefault(name, threading.Lock()):
        if (found := _loaded.get(name)) is None:
            found = _loaded[name] = load()
        return cast(T, found)


def _checksum(content: Any) -> str:
    return xxhash.xxh3_64_hexdigest(memoryview(content))


def _is_intact(file: Location, content: Any) -> bool:
    """Whether a file has the checksum in its name. A local one is checked only if it changed."""
    if file.is_local and _verified.get(file) == file.stamp:
        return True
    is_intact = file.name.endswith(f"_{_checksum(content)}.arrow")
    if is_intact and file.is_local:
        _verified[file] = file.stamp
    return is_intact


@dataclass(frozen=True)
class Sink:
    """The folder to which a job writes its parts.

    A file's name has its part number, size, key range and checksum. When the job is over, one file
    is chosen for each part, so retried or speculative tasks add no row twice.
    """

    folder: Location
    key: str | None = None

    @classmethod
    def within(cls, parent: Location, key: str | None = None) -> Sink:
        folder = parent / secrets.token_hex(6)
        folder.create()
        return cls(folder, key)

    def write(self, part: int, table: Table) -> None:
        if self.key and not table[self.key].is_sorted():
            table = table.sort(self.key, maintain_order=True)
        keys = table[self.key].gather([0, -1]) if self.key and table.height else [0, -1]
        stem = "_".join(map(str, ("part", f"{part:05}", table.height, *keys)))
        write = functools.partial(table.rechunk().write_ipc, record_batch_size=2**31)
        if self.folder.is_local:  # it will be mapped into memory as it is
            draft = self.folder / f"{secrets.token_hex(6)}{UNFINISHED}"
            write(draft.address)
            file = self.folder / f"{stem}_{_checksum(draft.mapped())}.arrow"
            draft.move(file)
            _verified[file] = file.stamp
        else:
            write(buffer := io.BytesIO(), compression="lz4")
            content = buffer.getbuffer()
            (self.folder / f"{stem}_{_checksum(content)}.arrow").write(content)

    def adopt(self, part: int, file: Location) -> None:
        """Make a file of another data set this one's part. A local one is shared, not copied."""
        _, _, rest = file.name.split("_", 2)
        target = self.folder / f"part_{part:05}_{rest}"
        if file.is_local:
            file.link(target)
        else:
            file.move(target)

    def intact_parts(self) -> Iterator[Table]:
        """Yield every file here whose checksum is still right."""
        for file in self.folder.children():
            if _is_intact(file, content := file.mapped()):
                yield Table(pa.ipc.open_file(content).read_all())

    def stored(self, parts: int) -> Stored:
        """Return the finished data set. Only the files' names are read."""
        names = (name for name in self.folder.sizes() if name.endswith(".arrow"))
        chosen = {int(name.split("_")[1]): name for name in names}
        if len(chosen) != parts:
            raise WashError(f"The workers wrote {len(chosen)} of {parts} parts to {self.folder}.")
        files = tuple(chosen[part] for part in range(parts))
        numbers = [list(map(int, name.split("_")[2:5])) for name in files]
        sizes, bounds = tuple(size for size, _, _ in numbers), tuple((a, b) for _, a, b in numbers)
        return Stored(self.folder, files, sizes, bounds, self.key)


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
        parts = slice(next(reaching, self.parts - 1), None)
        return replace(
            self, files=self.files[parts], sizes=self.sizes[parts], bounds=self.bounds[parts]
        )

    def read(self, part: int) -> Table:
        columns = None if self.columns is None else list(self.columns)
        if columns is not None and self.key and not self.counted:
            columns.insert(0, self.key)
        file = self.folder / self.files[part]
        if not _is_intact(file, content := file.mapped()):
            file.remove()  # which makes its checkpoint incomplete
            raise WashError(f"The checkpoint {file} was damaged. Run again, and it will be remade.")
        arrow = pa.ipc.open_file(content).read_all()
        table = Table(arrow.select(columns) if columns else arrow)
        if self.key and self.counted:
            table = table.with_row_index(self.key, offset=self.bounds[part][0])
        return table

    def tables(self) -> Iterator[Table]:
        """Read each part in turn, in the calling process."""
        return map(self.read, range(self.parts))

    def total(self, **amounts: pl.Expr) -> dict[str, int]:
        """Sum each integer or Boolean expression over all rows."""
        needed = {name for amount in amounts.values() for name in amount.meta.root_names()}
        sums = {name: amount.cast(pl.Int64).sum() for name, amount in amounts.items()}
        by_part = [table.select(**sums) for table in self.select(*sorted(needed)).tables()]
        return pl.concat(by_part).sum().row(0, named=True)

    def find(self, keys: pl.Series) -> Table:
        """Return all rows that have one of these keys, sorted by key."""
        if self.key is None:
            raise ValueError("only a data set that was saved with a key can be looked up")
        wanted = keys.drop_nulls().unique().sort().to_numpy()
        found = []
        for part, (least, greatest) in enumerate(self.bounds):
            start, end = np.searchsorted(wanted, least), np.searchsorted(wanted, greatest, "right")
            if start < end:
                shard, here = self._shard(part), wanted[start:end]
                if self.counted:
                    found.append(shard.gather(here - least))
                else:
                    found.append(shard.gather(indices(*spans(shard[self.key].to_numpy(), here))))
        table = pl.concat(found, rechunk=True) if found else self._shard(0).clear()
        return table if table[self.key].is_sorted() else table.sort(self.key, maintain_order=True)

    def get(self, column: str, keys: pl.Series) -> pl.Series:
        """Return `column` for each key, or null if it has no row. Keys must be unique here."""
        ends, narrow = self._dense_ends(), self.select(column)
        if ends is None or keys.null_count() == len(keys):
            found = narrow.find(keys)
            wanted = keys.cast(found.dtypes[0]).to_frame(key := found.columns[0])
            return wanted.join(found, on=key, how="left", maintain_order="left")[column]
        reach = np.searchsorted(ends[1:-1], np.array([keys.min(), keys.max()]), "right")
        parts = range(reach[0], reach[1] + 1)
        values = pl.concat([narrow._padded(part, ends)[column] for part in parts], rechunk=False)
        return values.gather(keys - ends[parts[0]], null_on_oob=True)

    def has(self, keys: pl.Series) -> pl.Series:
        """Return whether each key has a row. Keys must be unique in this data set."""
        assert self.key is not None
        if self._dense_ends() is None:
            return keys.is_in(self.select(self.key).find(keys)[self.key].implode())
        return self.get(self.key, keys).is_not_null()

    def ragged(self, column: str, end: int, dtype: DTypeLike = np.uint8) -> Ragged:
        """Return a Binary column for compiled loops, with a list for each key below `end`.

        Each key must have one row at most, and the parts must be in order of key.
        """

        def load() -> Ragged:
            starts = np.zeros(end + 1, np.int64)

            def values(part: Table) -> Array:
                lists = Ragged.of(part[column], dtype)
                starts[part.to_series().to_numpy() + 1] = np.diff(lists.starts)
                return lists.values[lists.starts[0] :]

            mapped = concat_on_disk(map(values, self.select(column).tables()), dtype)
            return Ragged(np.cumsum(starts, out=starts), mapped).frozen()

        return _cached((self.folder, column, end, dtype), load)

    def _dense_ends(self) -> list[int] | None:
        """Return the parts' key boundaries, or None if keys are too sparse to index by."""
        ends = [0]
        for size, (least, greatest) in zip(self.sizes, self.bounds, strict=True):
            if size and least < ends[-1]:
                return None
            ends.append(max(ends[-1], greatest + 1))
        return ends if self.key and 0 < ends[-1] <= MOST_GAPS_A_ROW * self.size else None

    def _padded(self, part: int, ends: list[int]) -> Table:
        """Return a part padded with null rows, so that a key's offset is its row number."""

        def load() -> Table:
            table, first, count = self._shard(part), ends[part], ends[part + 1] - ends[part]
            if table.height == count:
                return table
            rows = np.full(count, table.height, np.uint32)
            rows[table.to_series().to_numpy() - first] = np.arange(table.height)
            return memory_mapped(table.select(pl.last().gather(rows, null_on_oob=True)))

        return _cached((self.folder, self.columns, self.key, part, "spread"), load)

    def _shard(self, part: int) -> Table:
        def load() -> Table:
            return self.read(part) if self.folder.is_local else memory_mapped(self.read(part))

        return _cached((self.folder, self.columns, self.key, part), load)
