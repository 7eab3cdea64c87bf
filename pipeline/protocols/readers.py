"""The kind of plugin that reads a file format."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

import pyarrow as pa

from pipeline.errors import Mistake
from pipeline.flow.rows import Table
from pipeline.protocols.plugin import Plugin
from pipeline.storage.location import Location

Note = Callable[[str], None]
Split = Callable[[Note], Iterable[Table] | pa.RecordBatchReader]


@dataclass(frozen=True)
class Dialect:
    """How to read a file. What is None is to be detected."""

    delimiter: str | None = None
    header: bool | None = None
    quotes: bool | None = None
    sheet: str | None = None
    encoding: str | None = None
    totals: bool | None = None  # whether the last rows may be totals


@dataclass(frozen=True)
class TextTable:
    """A file's column names, and its rows in batches of text with columns named by position."""

    names: list[str]
    batches: Iterator[Table]
    delimiter: str | None = None


class NoHeader(Mistake):
    """The first row may be a record, so the user must say whether it is the header."""


class Reader(Plugin):
    """Reads the files of one format. Define `arrow` or `read`.

    A file may be opened several times in a run, and its batches may be left unread.
    """

    kind = "reader"

    endings: ClassVar[tuple[str, ...]] = ()
    """How the names of its files end, in lower case and without `.gz`."""

    def claims(self, file: Location) -> bool:
        """Whether this is a file of the format. One that no reader claims is read as CSV."""
        return file.name.lower().removesuffix(".gz").endswith(self.endings)

    def arrow(self, file: Location) -> pa.RecordBatchReader:
        """Stream typed rows. Each cell becomes the text that a CSV file would show."""
        raise NotImplementedError

    def read(self, file: Location, dialect: Dialect, note: Note) -> TextTable:
        """Give text with no nulls, and tell the user with `note` what is left out or guessed."""
        raise NotImplementedError

    def split(self, file: Location, dialect: Dialect, parts: int) -> list[Split]:
        """Return about `parts` functions that share out the batches of `arrow` or `read`, in order.

        Workers call them side by side. If there are none, or one raises `Mistake`, the file is read
        whole.
        """
        return []
