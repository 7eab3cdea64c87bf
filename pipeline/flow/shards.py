"""Opens the files of a data set, and decides what of them stays at hand."""

from dataclasses import dataclass
from typing import IO

import pyarrow as pa

from pipeline.errors import WashError
from pipeline.flow.cache import cached
from pipeline.flow.checksums import is_intact
from pipeline.flow.copies import mapped_copy
from pipeline.flow.parts import Shard, read_part, unpacked, write_part
from pipeline.flow.rows import Table
from pipeline.storage.location import Location

MOST_BYTES_KEPT_UNPACKED = 32 * 2**20


@dataclass(frozen=True)
class Shards:
    folder: Location
    columns: tuple[str, ...]  # those that are wanted, or none for all
    stay_packed: bool

    @property
    def are_small(self) -> bool:
        """Whether the files are local, and so small that they may stay in memory once read."""

        def load() -> bool:
            return sum(filter(None, self.folder.sizes().values())) <= MOST_BYTES_KEPT_UNPACKED

        may_stay = self.folder.is_local and not self.stay_packed
        return may_stay and cached(self.folder, "are small", load)

    def read(self, name: str) -> Shard:
        """Return a file's rows for one pass over them."""
        if not self.are_small:
            return read_part(self._content(name), self.columns)
        whole = cached(self.folder, name, lambda: read_part(self._content(name)))
        wanted = self.columns or tuple(whole.column_names)
        return cached(self.folder, (name, wanted), lambda: unpacked(whole.select(wanted))).clone()

    def for_look_ups(self, name: str) -> Shard:
        """Return rows that stay mapped. A remote file is fetched once, with all its columns."""
        is_local = self.folder.is_local

        def write(copy: IO[bytes]) -> None:
            write_part(copy, read_part(self._content(name)))

        def mapped() -> pa.Buffer:
            if is_local:
                return self._content(name)
            return pa.py_buffer(mapped_copy(write, (self.folder / name).address))

        def load() -> Shard:
            content = cached(self.folder, (name, "mapped"), mapped, briefly=is_local)
            return read_part(content, self.columns)

        if self.are_small:
            return self.read(name)
        return cached(self.folder, (name, self.columns), load, briefly=True)

    def without_rows(self, name: str) -> Table:
        """Only the file's footer is read."""
        with (self.folder / name).open_seekable() as file:
            none = pa.Table.from_batches([], pa.ipc.open_file(file).schema)
        return unpacked(none.select(self.columns or none.column_names))

    def _content(self, name: str) -> pa.Buffer:
        file, cure = self.folder / name, "Run again, and it will be remade."
        try:
            content = file.mapped()
        except FileNotFoundError:  # Another process may have been the first to find it damaged.
            raise FileNotFoundError(f"{file} was damaged or removed. {cure}") from None
        if not is_intact(file, content):
            file.remove()  # which makes its checkpoint incomplete
            raise WashError(f"The checkpoint {file} was damaged. {cure}")
        return content
