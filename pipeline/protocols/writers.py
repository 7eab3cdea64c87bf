"""The kind of plugin that writes result tables in a file format."""

from collections.abc import Callable, Iterator
from typing import BinaryIO, ClassVar

from pipeline.flow.rows import Table
from pipeline.protocols.plugin import Plugin
from pipeline.storage.location import Location

Batches = Callable[[], Iterator[Table]]


class Writer(Plugin):
    """Writes tables, and reads them back. `--format` takes its name, which also ends its files."""

    kind = "writer"

    in_parts: ClassVar[bool] = False
    """Whether a table of over `rows_per_file` rows becomes a folder of files."""

    by_lines: ClassVar[bool] = False
    """Whether a file is a line for the header and then one for each row, whatever the others are.

    `--add` then copies the lines that have not changed. A cell may still have a line break.
    """

    def write(self, file: BinaryIO, header: list[str], batches: Iterator[Table]) -> None:
        """Write one or more batches. Their own column names are to be ignored."""
        raise NotImplementedError

    def splits(self, file: Location) -> list[Batches]:
        """Return one or more functions that share out the rows that `write` was given, in order.

        Each yields an empty batch first. A format without types gives text, with no nulls.
        """
        raise NotImplementedError
