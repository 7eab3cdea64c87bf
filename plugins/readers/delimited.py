"""Reads CSV and other delimited files, with every cell as text."""

import contextlib
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal, TextIO

import polars as pl

from pipeline.api import (
    Dialect,
    Location,
    Mistake,
    Note,
    Reader,
    Split,
    Table,
    TextRange,
    TextTable,
    note_encoding,
    open_text,
    text_ranges,
)

from .headers import (
    MOST_TITLES,
    SAMPLE_ROWS,
    Row,
    find_header,
    is_filled,
    names_an_id,
    under_header,
)
from .short_rows import ShortRows
from .totals import without_totals

DELIMITERS = "\t;|,"
CHARACTERS_IN_A_BATCH = 8 * 2**20
WIDEST_AT_ONCE = 500
ROWS_AT_A_CUT = 3
LONGEST_CELL = 2**24


class Delimited(Reader):
    """CSV and other delimited text: any file that no other reader claims."""

    name = "csv"

    def read(self, file: Location, dialect: Dialect, note: Note) -> TextTable:
        note_encoding(file, dialect.encoding, note)
        parser, header, body = _top(file, dialect, note)
        batches = parser.batches(header, body, note) if body else iter([])
        if dialect.totals is not False:
            batches = without_totals(file, batches, note)
        return TextTable(header[1], batches, parser.delimiter)

    def split(self, file: Location, dialect: Dialect, parts: int) -> list[Split]:
        """Cut where whole rows follow. If that is inside a cell after all, its quote stays open."""
        parser, header, body = _top(file, dialect, lambda text: None)
        ranges = text_ranges(file, dialect.encoding, parts, partial(parser.are_rows, header))
        with_totals = ranges[-1:] if dialect.totals is not False else []
        return [
            partial(parser.in_range, header, body, one, one in with_totals)
            for one in ranges
            if body
        ]


def _top(file: Location, dialect: Dialect, note: Note) -> tuple["_Parser", Row, list[Row]]:
    """Return the file's parser, its header and its first records."""
    delimiter = dialect.delimiter or _find_delimiter(file, dialect.encoding)
    parser = _Parser(file, dialect.encoding, delimiter, dialect.quotes)
    return parser, *find_header(file, list(parser.first_rows()), dialect.header, note)


def _refuse(note: str) -> None:
    """A range does not know the numbers of its lines, so the file is read whole for such a note."""
    raise Mistake(note)


@dataclass(frozen=True)
class _Parser:
    location: Location
    encoding: str | None
    delimiter: str
    quotes: bool | None
    strict: bool = True

    def first_rows(self) -> Iterator[Row]:
        with open_text(self.location, self.encoding) as stream:
            first = stream.readline()
            lines = itertools.chain(["" if _declared(first) else first], stream)
            filled = (row for row, _ in self._parsed(lines, 1) if is_filled(row[1]))
            yield from itertools.islice(filled, SAMPLE_ROWS)

    def batches(self, header: Row, first_rows: list[Row], note: Note) -> Iterator[Table]:
        with open_text(self.location, self.encoding) as stream:
            _skip(stream, first_rows[0][0] - 1)
            yield from self._records(stream, header, first_rows, note)

    def in_range(
        self, header: Row, first_rows: list[Row], lines: TextRange, has_totals: bool, note: Note
    ) -> Iterator[Table]:
        stream = lines.open()
        _skip(stream, 0 if lines.start else first_rows[0][0] - 1)
        batches = list(self._records(stream, header, first_rows, _refuse))
        if has_totals:
            batches = list(without_totals(self.location, iter(batches), note))
        if not any(batch.height for batch in batches):
            raise Mistake("The header or the totals may go on beyond this range.")
        return iter(batches)

    def are_rows(self, header: Row, lines: list[str]) -> bool:
        """Whether these lines start with a few rows that are as wide as the header."""
        widths = []
        with contextlib.suppress(Mistake):  # The lines may end inside a cell.
            for (_, cells), _ in itertools.islice(self._parsed(lines, 1), ROWS_AT_A_CUT):
                widths.append(len(cells))
        return widths == [len(header[1])] * ROWS_AT_A_CUT

    def _records(
        self, stream: TextIO, header: Row, first_rows: list[Row], note: Note
    ) -> Iterator[Table]:
        """Yield a stream's rows. Polars reads the regular blocks, and the csv module the others."""
        short_rows = ShortRows(self.location, header, first_rows)
        line, previous = first_rows[0][0], len(header[1])
        while block := stream.read(CHARACTERS_IN_A_BATCH) + stream.readline():
            if self._is_regular(block, header[1]):
                table = self._at_once(block, len(header[1]))
                line, previous = line + table.height, table.width
                yield table
                continue
            rows: list[Row] = []
            own = io.StringIO(block, newline="").readlines()
            end = line + len(own)
            # A quoted cell may run on past the end of the block.
            for row, following in self._parsed(itertools.chain(own, stream), line):
                line = following
                if is_filled(row[1]):
                    lacks_line_end = line >= end and not block.endswith(("\n", "\r"))
                    short_rows.check(row, previous, lacks_line_end)
                    rows.append(row)
                    previous = len(row[1])
                if line >= end:
                    break
            yield under_header(self.location, header, rows, note)

    def _is_regular(self, block: str, names: list[str]) -> bool:
        """Whether each line is one whole row, on which any reader of CSV would agree."""
        width, mark = len(names), rf"\x{{{ord(self.delimiter):x}}}"
        if width > WIDEST_AT_ONCE or not self.delimiter.isascii():
            return False
        cell = rf'[^"\r\n{mark}]*' + (r'|"([^"\r\n]|"")*"' if self.quotes is not False else "")
        lines = pl.Series([block.removesuffix("\n")]).str.split("\n").explode()
        whole = lines.str.contains(rf"^({cell})({mark}({cell})){{{width - 1}}}\r?$")
        odd = rf'^[\s\x1c-\x1f"{mark}]*$'  # a blank row
        if any(names):  # perhaps the header again
            start = f'"?{mark}"?'.join(map(pl.escape_regex, names[:2]))
            odd += rf'|^\x{{feff}}?"?{start}"?({mark}|\r?$)'
        short = (lines.str.len_bytes() <= LONGEST_CELL).all()
        return bool(short and whole.all() and not lines.str.contains(odd).any())

    def _at_once(self, text: str, width: int) -> Table:
        schema = {str(column): pl.String for column in range(width)}
        # The extra first line stops Polars from mistaking the first bytes for a compressed file.
        content = b"-\n" + text.encode()
        table = pl.read_csv(
            content, has_header=False, skip_lines=1, separator=self.delimiter, schema=schema
        )
        return table.fill_null("").rechunk()

    def _parsed(self, lines: Iterable[str], first: int) -> Iterator[tuple[Row, int]]:
        """Yield each row with the number of the line after it. `lines` start at line `first`."""
        csv.field_size_limit(max(LONGEST_CELL, csv.field_size_limit()))
        quoting: Literal[0, 3] = csv.QUOTE_NONE if self.quotes is False else csv.QUOTE_MINIMAL
        reader = csv.reader(lines, delimiter=self.delimiter, quoting=quoting, strict=self.strict)
        line = first
        try:
            for cells in reader:
                following = first + reader.line_num
                if following > line + 1 and self.quotes is None and self._holds_rows(cells):
                    raise Mistake(
                        f"{self.location}, line {line}: a quoted cell seems to swallow the next "
                        "row.\nPass --quotes false if quotes are plain text here, or else "
                        "--quotes true."
                    )
                yield (line, cells), following
                line = following
        except csv.Error as error:
            where = f"{self.location}, line {line}"
            if "field limit" in str(error):
                raise Mistake(
                    f"{where}: a cell runs on for over {LONGEST_CELL:,} characters.\n"
                    "Close its quote, or shorten it."
                ) from None
            raise Mistake(
                f"{where}: a quote is not closed where it should be ({error}).\n"
                "Close it at the end of its cell, or pass --quotes false if quotes are plain text."
            ) from None

    def _holds_rows(self, cells: list[str]) -> bool:
        """Whether each line of a row that spans several would be a whole row by itself."""
        lines = re.split(r"\r\n?|\n", self.delimiter.join(cells))
        return len(cells) > 1 and all(one.count(self.delimiter) == len(cells) - 1 for one in lines)


def _skip(stream: TextIO, lines: int) -> None:
    for _ in range(lines):
        stream.readline()


def _declared(line: str) -> str | None:
    """Return the delimiter that Excel's `sep=` line names, if this is such a line."""
    match = re.fullmatch(r'"?sep=(.)"?\1*\s*', line)
    return match and match[1]


def _find_delimiter(location: Location, encoding: str | None) -> str:
    """Return the delimiter that gives the most rows a consistent number of cells."""
    with open_text(location, encoding) as stream:
        if declared := _declared(stream.readline()):
            return declared

    def consistency(delimiter: str) -> tuple[int, int, bool]:
        sample: list[list[str]] = []
        with contextlib.suppress(Mistake):  # the rows before an error still count
            for _, cells in _Parser(location, encoding, delimiter, True, strict=False).first_rows():
                sample.append(cells)
        widths = [len(cells) for cells in sample] or [1]
        width, rows_alike = Counter(widths).most_common(1)[0]
        if width == 1 or width not in widths[:MOST_TITLES]:
            return 0, 0, False
        fitting = max(rows_alike, sum(1 < one <= widths[0] for one in widths))
        return fitting, rows_alike, delimiter == "\t" or any(map(names_an_id, sample[:MOST_TITLES]))

    found = {delimiter: consistency(delimiter) for delimiter in DELIMITERS}
    best, *equals = (one for one in DELIMITERS if found[one] == max(found.values()))
    if not found[best][0]:
        return ","
    if equals and best != "\t":  # text seldom has a tab in it
        raise Mistake(
            f"The cells of {location} could be separated by {best!r} or by {equals[0]!r}. "
            "Say which, with --delimiter."
        )
    return best
