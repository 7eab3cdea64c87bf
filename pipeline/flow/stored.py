"""A data set on disk: a folder of Parquet parts, which any worker can look keys up in."""

from __future__ import annotations

import io
import secrets
import threading
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from pipeline.errors import WashError
from pipeline.files.place import Place
from pipeline.flow.arrays import indices, memory_mapped, spans
from pipeline.flow.rows import Rows, Table

_shards: dict[object, Table] = {}
_loading = threading.Lock()


def forget_shards() -> None:
    """Release the parts that look-ups have mapped in this process."""
    _shards.clear()


def _file_name(part: int, content: bytes) -> str:
    return f"part-{part:05}-{zlib.crc32(content):08x}.parquet"


@dataclass(frozen=True)
class Sink:
    """Where a job's parts go.

    A file is named after its content, and one is chosen for each part when the job is over.
    So a retried or speculative task adds no row twice, and a straggler changes nothing.
    """

    folder: Place
    key: str | None = None

    @classmethod
    def within(cls, parent: Place, key: str | None = None) -> Sink:
        folder = parent / secrets.token_hex(6)
        folder.create()
        return cls(folder, key)

    def write(self, part: int, table: Table) -> None:
        if self.key and not table[self.key].is_sorted():
            table = table.sort(self.key, maintain_order=True)
        buffer = io.BytesIO()
        table.write_parquet(buffer, compression="lz4")
        content = buffer.getvalue()
        (self.folder / _file_name(part, content)).write(content)

    def stored(self, parts: int) -> Stored:
        """The finished data set, described from its parts' footers."""
        names = (name for name in self.folder.sizes() if name.endswith(".parquet"))
        chosen = {int(name.split("-")[1]): name for name in names}
        if len(chosen) != parts:
            raise WashError(f"The workers wrote {len(chosen)} of {parts} parts to {self.folder}.")
        files = tuple(chosen[part] for part in range(parts))
        sizes, bounds = [], []
        for name in files:
            with (self.folder / name).open_seekable() as file:
                footer = pq.read_metadata(file)
            sizes.append(footer.num_rows)
            bounds.append(self._bounds(footer))
        return Stored(self.folder, files, tuple(sizes), tuple(bounds), self.key)

    def _bounds(self, footer: pq.FileMetaData) -> tuple[int, int]:
        if not self.key or not footer.num_rows:
            return 0, -1
        column = [field.path for field in footer.schema].index(self.key)
        first, last = footer.row_group(0), footer.row_group(footer.num_row_groups - 1)
        return first.column(column).statistics.min, last.column(column).statistics.max


@dataclass(frozen=True)
class Stored(Rows):
    """Saved rows. They can be found by their `key`, an integer column that sorts each part."""

    folder: Place
    files: tuple[str, ...]
    sizes: tuple[int, ...]
    bounds: tuple[tuple[int, int], ...]  # each part's least and greatest key
    key: str | None = None
    counted: bool = False  # the key is the row's number, and is in no file
    columns: tuple[str, ...] | None = None

    @property
    def parts(self) -> int:
        return len(self.sizes)

    @property
    def size(self) -> int:
        return sum(self.sizes)

    def numbered(self, key: str) -> Stored:
        """The same rows with a new key: their number, counting from 0 through all the parts."""
        ends = np.cumsum(self.sizes).tolist()
        bounds = tuple((end - size, end - 1) for end, size in zip(ends, self.sizes, strict=True))
        return replace(self, key=key, bounds=bounds, counted=True)

    def select(self, *columns: str) -> Stored:
        """Only the key and these columns, which is less to read."""
        return replace(self, columns=tuple(name for name in columns if name != self.key))

    def read(self, part: int) -> Table:
        columns = None if self.columns is None else list(self.columns)
        if columns is not None and self.key and not self.counted:
            columns.insert(0, self.key)
        file = self.folder / self.files[part]
        if _file_name(part, content := file.read()) != file.name:
            file.remove()  # which makes its checkpoint incomplete
            raise WashError(f"The checkpoint {file} was damaged. Run again, and it will be remade.")
        table = pl.read_parquet(content, columns=columns or None)
        if self.key and self.counted:
            table = table.with_row_index(self.key, offset=self.bounds[part][0])
        return table

    def tables(self) -> Iterator[Table]:
        """Each part in turn, in the calling process."""
        return map(self.read, range(self.parts))

    def total(self, **amounts: pl.Expr) -> dict[str, int]:
        """The sum of each integer or Boolean expression over all rows."""
        needed = {name for amount in amounts.values() for name in amount.meta.root_names()}
        sums = {name: amount.cast(pl.Int64).sum() for name, amount in amounts.items()}
        by_part = [table.select(**sums) for table in self.select(*sorted(needed)).tables()]
        return pl.concat(by_part).sum().row(0, named=True)

    def find(self, keys: pl.Series) -> Table:
        """All rows that have one of these keys, in order of key."""
        if self.key is None:
            raise ValueError("only a data set that was saved with a key can be looked up")
        wanted = keys.drop_nulls().unique().sort().to_numpy()
        found = []
        for part, (least, greatest) in enumerate(self.bounds):
            here = wanted[
                np.searchsorted(wanted, least) : np.searchsorted(wanted, greatest, "right")
            ]
            if len(here):
                shard = self._shard(part)
                if self.counted:
                    found.append(shard.gather(here - least))
                else:
                    found.append(shard.gather(indices(*spans(shard[self.key].to_numpy(), here))))
        table = pl.concat(found, rechunk=True) if found else self._shard(0).clear()
        return table if table[self.key].is_sorted() else table.sort(self.key, maintain_order=True)

    def get(self, column: str, keys: pl.Series) -> pl.Series:
        """For each key, the value of `column` in its one row, or null if it has none."""
        found = self.select(column).find(keys)
        wanted = keys.cast(found.dtypes[0]).to_frame(found.columns[0])
        return wanted.join(found, on=found.columns[0], how="left", maintain_order="left")[column]

    def _shard(self, part: int) -> Table:
        which = self.folder, part, self.columns, self.key
        with _loading:
            if which not in _shards:
                _shards[which] = memory_mapped(self.read(part))
            return _shards[which]
