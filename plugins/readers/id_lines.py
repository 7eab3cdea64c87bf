"""Reads the layout of the original Data Washing Machine."""

from collections.abc import Iterator
from itertools import islice

from pipeline.api import Dialect, Location, Note, Reader, TextTable, note_encoding, read_lines

from .headers import batched, numbered_columns

ROWS_IN_A_BATCH = 65_536


class IdLines(Reader):
    """An id, the delimiter and free text on each line. Only `layout: lines` chooses it."""

    name = "lines"

    def read(self, file: Location, dialect: Dialect, note: Note) -> TextTable:
        delimiter = dialect.delimiter or ","
        note_encoding(file, dialect.encoding, note)

        def records() -> Iterator[tuple[str, str]]:
            left_out = []
            header_lines = 0 if dialect.header is False else 1
            for number, line in islice(read_lines(file, dialect.encoding), header_lines, None):
                trimmed = line.strip(" ") if delimiter.isspace() else line.strip()
                record_id, found, text = trimmed.partition(delimiter)
                if found and record_id.strip():
                    yield record_id, text
                else:
                    left_out.append(number)
            if left_out:
                lines = "line" if len(left_out) == 1 else f"{len(left_out):,} lines:"
                listed = ", ".join(map(str, left_out[:100])) + (", ..." if left_out[100:] else "")
                reason = f"for having no id before a {delimiter!r}"
                note(f"{file}: left out, {reason}, {lines} {listed}.")

        batches = (numbered_columns(rows, 2) for rows in batched(records(), ROWS_IN_A_BATCH))
        return TextTable(["id", "text"], batches)
