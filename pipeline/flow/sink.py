"""Where a job puts the parts of a data set."""

from __future__ import annotations

import io
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from pipeline.errors import WashError
from pipeline.flow.checksums import checksum, is_intact, is_verified, note_as_verified
from pipeline.flow.parts import Shard, column_of, packed, read_part, unpacked, write_part
from pipeline.flow.rows import Table, sorted_by
from pipeline.flow.stored import Stored
from pipeline.storage.location import UNFINISHED, Location


@dataclass(frozen=True)
class MemorySink:
    """Holds small parts for the driver, if the workers are its own threads."""

    parts: dict[int, Table] = field(default_factory=dict)

    def write(self, part: int, table: Table) -> None:
        """Keep a copy, since even a few rows would keep all of their part in memory."""
        content = table.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest())
        self.parts[part] = pl.read_ipc_stream(content.getvalue())

    def tables(self, parts: int) -> Iterator[Table]:
        return (self.parts[part] for part in range(parts))


@dataclass(frozen=True)
class Sink:
    """The folder to which a job writes its parts.

    A file's name has its part number, size, key range and checksum. When the job is over, one file
    is chosen for each part, so retried or speculative tasks add no row twice.
    """

    folder: Location
    key: str | None = None
    compresses: bool = False  # Remote files are always compressed.

    @classmethod
    def within(cls, parent: Location, key: str | None = None, compresses: bool = False) -> Sink:
        folder = parent / secrets.token_hex(6)
        folder.create()
        return cls(folder, key, compresses)

    def write(self, part: int, table: Shard) -> str:
        """Write a part, and return the name of its file. One that is packed must be in order."""
        table = sorted_by(table, self.key) if self.key and isinstance(table, Table) else table
        keys = column_of(table, self.key)[[0, -1]].tolist() if self.key and len(table) else [0, -1]
        stem = "_".join(map(str, ("part", f"{part:05}", len(table), *keys)))
        if self.folder.is_local:
            draft = self.folder / f"{secrets.token_hex(6)}{UNFINISHED}"
            write_part(draft.address, packed(table), self.compresses)
            file = self.folder / f"{stem}_{checksum(draft.mapped())}.arrow"
            draft.move(file)
            note_as_verified(file)
        else:
            write_part(buffer := io.BytesIO(), packed(table), compressed=True)
            content = buffer.getbuffer()
            file = self.folder / f"{stem}_{checksum(content)}.arrow"
            file.write(content)
        return file.name

    def adopt(self, part: int, file: Location) -> None:
        """Make a file of another data set this one's part. A local one is shared, not copied."""
        _, _, rest = file.name.split("_", 2)
        target = self.folder / f"part_{part:05}_{rest}"
        if not file.is_local:
            file.move(target)
            return
        was_verified = is_verified(file)
        file.link(target)  # which changes its stamp
        if was_verified:
            note_as_verified(target)

    def intact_parts(self) -> Iterator[Table]:
        """Yield every file here whose checksum is still right."""
        for file in self.folder.children():
            if is_intact(file, content := file.mapped()):
                yield unpacked(read_part(content))

    def stored(self, parts: int) -> Stored:
        """Return the finished data set. Only the files' names are read."""
        names = (name for name in self.folder.sizes() if name.endswith(".arrow"))
        chosen = {int(name.split("_")[1]): name for name in names}
        if len(chosen) != parts:
            raise WashError(f"The workers wrote {len(chosen)} of {parts} parts to {self.folder}.")
        return self.listed([chosen[part] for part in range(parts)])

    def tables(self, parts: int) -> Iterator[Table]:
        return self.stored(parts).tables()

    def listed(self, files: Sequence[str]) -> Stored:
        """Return the data set whose parts are these files of the folder."""
        return Stored.in_files(self.folder, files, self.key)
