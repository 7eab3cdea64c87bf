"""CSV and its relatives, with every cell as text."""

import contextlib
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import polars as pl

from pipeline.errors import Mistake
from pipeline.flow.rows import Table
from pipeline.reading.formats.short_rows import ShortRows
from pipeline.reading.headers import (
    MOST_TITLES,
    SAMPLE_ROWS,
    Note,
    Row,
    find_header,
    is_filled,
    names_an_id,
    under_header,
)
from pipeline.reading.limits import LONGEST_CELL
from pipeline.reading.text import open_text
from pipeline.storage.location import Location

DELIMITERS = "\t;|,"
CHARACTERS_IN_A_BATCH = 8 * 2**20
WIDEST_AT_ONCE = 500


@dataclass(frozen=True)
class Dialect:
    """What the user has said about a file. None leaves it to be found."""

    delimiter: str | None = None
    header: bool | None = None
    quotes: bool | None = None
    sheet: str | None = None
    encoding: str | None = None


def read_delimited(
    location: Location, dialect: Dialect, note: Note
) -> tuple[list[str], Iterator[Table], str]:
    """The column names as written, the rows in batches with numbered columns, and the delimiter."""
    delimiter = dialect.delimiter or _find_delimiter(location, dialect.encoding)
    with contextlib.closing(_rows(location, dialect.encoding, delimiter, dialect.quotes)) as rows:
        sample = list(itertools.islice(rows, SAMPLE_ROWS))
    (line, names), body = find_header(location, sample, dialect.header, note)
    layout = _Layout(location, dialect.encoding, delimiter, dialect.quotes, names, line)
    return names, layout.batches(body, note) if body else iter([]), delimiter


@dataclass(frozen=True)
class _Layout:
    location: Location
    encoding: str | None
    delimiter: str
    quotes: bool | None
    names: list[str]
    top: int  # the line of the names

    def batches(self, first_rows: list[Row], note: Note) -> Iterator[Table]:
        """All rows from the first of these on. A block with anything odd is read row by row."""
        header, line = (self.top, self.names), first_rows[0][0]
        short_rows, previous = ShortRows(self.location, header, first_rows), len(self.names)
        with open_text(self.location, self.encoding) as stream:
            for _ in range(line - 1):
                stream.readline()
            while block := stream.read(CHARACTERS_IN_A_BATCH) + stream.readline():
                if self._is_regular(block):
                    yield (table := self._at_once(block))
                    line, previous = line + table.height, table.width
                    continue
                rows: list[Row] = []
                own = io.StringIO(block, newline="").readlines()
                end, lines = line + len(own), itertools.chain(own, stream)  # a cell may run on
                for row, following in _parsed(
                    self.location, lines, line, self.delimiter, self.quotes
                ):
                    line = following
                    if is_filled(row[1]):
                        is_unfinished = line >= end and not block.endswith(("\n", "\r"))
                        short_rows.check(row, previous, is_unfinished)
                        rows.append(row)
                        previous = len(row[1])
                    if line >= end:
                        break
                yield under_header(self.location, header, rows, note)

    def _is_regular(self, block: str) -> bool:
        """Whether each line is one whole row, on which any reader of CSV would agree."""
        width, mark = len(self.names), rf"\x{{{ord(self.delimiter):x}}}"
        if width > WIDEST_AT_ONCE or not self.delimiter.isascii():
            return False
        cell = rf'[^"\r\n{mark}]*' + (r'|"([^"\r\n]|"")*"' if self.quotes is not False else "")
        lines = pl.Series([block.removesuffix("\n")]).str.split("\n").explode()
        whole = lines.str.contains(rf"^({cell})({mark}({cell})){{{width - 1}}}\r?$")
        odd = rf'^[\s\x1c-\x1f"{mark}]*$'  # a blank row
        if any(self.names):  # perhaps the header again
            start = f'"?{mark}"?'.join(map(pl.escape_regex, self.names[:2]))
            odd += rf'|^\x{{feff}}?"?{start}"?({mark}|\r?$)'
        short = (lines.str.len_bytes() <= LONGEST_CELL).all()
        return bool(short and whole.all() and not lines.str.contains(odd).any())

    def _at_once(self, text: str) -> Table:
        schema = {str(column): pl.String for column in range(len(self.names))}
        # After a line of ours, Polars cannot take the first bytes for a sign of compression.
        content = b"-\n" + text.encode()
        table = pl.read_csv(
            content, has_header=False, skip_lines=1, separator=self.delimiter, schema=schema
        )
        return table.fill_null("").rechunk()


def _rows(
    location: Location,
    encoding: str | None,
    delimiter: str,
    quotes: bool | None,
    strict: bool = True,
) -> Generator[Row, None, None]:
    """The rows that are not blank."""
    with open_text(location, encoding) as stream:
        first = stream.readline()
        lines = itertools.chain(["" if _declared(first) else first], stream)
        parsed = _parsed(location, lines, 1, delimiter, quotes, strict)
        yield from (row for row, _ in parsed if is_filled(row[1]))


def _parsed(
    location: Location,
    lines: Iterable[str],
    first: int,
    delimiter: str,
    quotes: bool | None,
    strict: bool = True,
) -> Iterator[tuple[Row, int]]:
    """Each row, and the number of the line after it."""
    csv.field_size_limit(max(LONGEST_CELL, csv.field_size_limit()))
    quoting: Literal[0, 3] = csv.QUOTE_NONE if quotes is False else csv.QUOTE_MINIMAL
    reader, line = csv.reader(lines, delimiter=delimiter, quoting=quoting, strict=strict), first
    try:
        for cells in reader:
            following = first + reader.line_num
            if following > line + 1 and quotes is None and _holds_rows(cells, delimiter):
                raise Mistake(
                    f"{location}, line {line}: a quoted cell seems to swallow the next row.\n"
                    "Pass --quotes false if quotes are plain text here, or else --quotes true."
                )
            yield (line, cells), following
            line = following
    except csv.Error as error:
        if "field limit" in str(error):
            raise Mistake(
                f"{location}, line {line}: a cell runs on for over {LONGEST_CELL:,} characters.\n"
                "Close its quote, or shorten it."
            ) from None
        raise Mistake(
            f"{location}, line {line}: a quote is not closed where it should be ({error}).\n"
            "Close it at the end of its cell, or pass --quotes false if quotes are plain text."
        ) from None


def _holds_rows(cells: list[str], delimiter: str) -> bool:
    """Whether each line of a row that spans several would be a whole row by itself."""
    lines = re.split(r"\r\n?|\n", delimiter.join(cells))
    return len(cells) > 1 and all(line.count(delimiter) == len(cells) - 1 for line in lines)


def _declared(line: str) -> str | None:
    """The delimiter that Excel's `sep=` line names."""
    match = re.fullmatch(r'"?sep=(.)"?\1*\s*', line)
    return match and match[1]


def _find_delimiter(location: Location, encoding: str | None) -> str:
    """The one that gives most rows the same number of cells, or at most the first row's."""
    with open_text(location, encoding) as stream:
        if declared := _declared(stream.readline()):
            return declared

    def steadiness(delimiter: str) -> tuple[int, int, bool]:
        sample: list[list[str]] = []
        with contextlib.suppress(Mistake):
            rows = _rows(location, encoding, delimiter, True, strict=False)
            sample += (cells for _, cells in itertools.islice(rows, SAMPLE_ROWS))
        widths = [len(cells) for cells in sample] or [1]
        width, rows_alike = Counter(widths).most_common(1)[0]
        if width == 1 or width not in widths[:MOST_TITLES]:
            return 0, 0, False
        fitting = max(rows_alike, sum(1 < one <= widths[0] for one in widths))
        return fitting, rows_alike, delimiter == "\t" or any(map(names_an_id, sample[:MOST_TITLES]))

    found = {delimiter: steadiness(delimiter) for delimiter in DELIMITERS}
    best, *equals = (one for one in DELIMITERS if found[one] == max(found.values()))
    if not found[best][0]:
        return ","
    if equals and best != "\t":  # text seldom has a tab in it
        raise Mistake(
            f"The cells of {location} could be separated by {best!r} or by {equals[0]!r}. "
            "Say which, with --delimiter."
        )
    return best
