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
from pipeline.files.headers import (
    MOST_TITLES,
    SAMPLE_ROWS,
    Note,
    Row,
    find_header,
    is_filled,
    names_an_id,
    under_header,
)
from pipeline.files.limits import LONGEST_CELL
from pipeline.files.text import open_text
from pipeline.flow.rows import Table
from pipeline.storage.place import Place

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


def read_delimited(
    place: Place, dialect: Dialect, note: Note
) -> tuple[list[str], Iterator[Table], str]:
    """The column names as written, the rows in batches with numbered columns, and the delimiter."""
    delimiter = dialect.delimiter or _find_delimiter(place)
    with contextlib.closing(_rows(place, delimiter, dialect.quotes)) as rows:
        sample = list(itertools.islice(rows, SAMPLE_ROWS))
    (line, names), body = find_header(place, sample, dialect.header, note)
    layout = _Layout(place, delimiter, dialect.quotes, names, line)
    return names, layout.batches(body[0][0]) if body else iter([]), delimiter


@dataclass(frozen=True)
class _Layout:
    place: Place
    delimiter: str
    quotes: bool | None
    names: list[str]
    top: int  # the line of the names

    def batches(self, line: int) -> Iterator[Table]:
        """The rows from this line on. A block with anything odd in it is read row by row."""
        with open_text(self.place) as stream:
            for _ in range(line - 1):
                stream.readline()
            while block := stream.read(CHARACTERS_IN_A_BATCH) + stream.readline():
                if self._is_regular(block):
                    yield (table := self._at_once(block))
                    line += table.height
                    continue
                rows: list[Row] = []
                own = io.StringIO(block, newline="").readlines()
                end, lines = line + len(own), itertools.chain(own, stream)  # a cell may run on
                for row, following in _parsed(self.place, lines, line, self.delimiter, self.quotes):
                    rows += [row] * is_filled(row[1])
                    line = following
                    if line >= end:
                        break
                yield under_header(self.place, (self.top, self.names), rows)

    def _is_regular(self, block: str) -> bool:
        """Whether each line is one whole row, on which any reader of CSV would agree."""
        width, mark = len(self.names), rf"\x{{{ord(self.delimiter):x}}}"
        if width > WIDEST_AT_ONCE or not self.delimiter.isascii():
            return False
        cell = rf'[^"\r\n{mark}]*' + (r'|"([^"\r\n]|"")*"' if self.quotes is not False else "")
        lines = pl.Series([block.removesuffix("\n")]).str.split("\n").explode()
        whole = lines.str.contains(rf"^({cell})({mark}({cell})){{{width - 1}}}\r?$")
        odd = rf'^[\s\x1c-\x1f"{mark}]*$'  # a blank row
        if names_an_id(self.names):
            odd += rf'|^"?{pl.escape_regex(self.names[0])}"?{mark}'  # perhaps the header again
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
    place: Place, delimiter: str, quotes: bool | None, strict: bool = True
) -> Generator[Row, None, None]:
    """The rows that are not blank."""
    with open_text(place) as stream:
        first = stream.readline()
        lines = itertools.chain(["" if _declared(first) else first], stream)
        parsed = _parsed(place, lines, 1, delimiter, quotes, strict)
        yield from (row for row, _ in parsed if is_filled(row[1]))


def _parsed(
    place: Place,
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
                    f"{place}, line {line}: a quoted cell seems to swallow the next row.\n"
                    "Pass --quotes false if quotes are plain text here, or else --quotes true."
                )
            yield (line, cells), following
            line = following
    except csv.Error as error:
        if "field limit" in str(error):
            raise Mistake(
                f"{place}, line {line}: a cell runs on for over {LONGEST_CELL:,} characters.\n"
                "Close its quote, or shorten it."
            ) from None
        raise Mistake(
            f"{place}, line {line}: a quote is not closed where it should be ({error}).\n"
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


def _find_delimiter(place: Place) -> str:
    """The one that gives most rows the same number of cells."""
    with open_text(place) as stream:
        if declared := _declared(stream.readline()):
            return declared

    def steadiness(delimiter: str) -> tuple[int, bool]:
        sample: list[list[str]] = []
        with contextlib.suppress(Mistake):
            rows = itertools.islice(_rows(place, delimiter, True, strict=False), SAMPLE_ROWS)
            sample += (cells for _, cells in rows)
        widths = [len(cells) for cells in sample]
        width, rows_alike = Counter(widths or [1]).most_common(1)[0]
        if width == 1 or width not in widths[:MOST_TITLES]:
            return 0, False
        return rows_alike, delimiter == "\t" or any(map(names_an_id, sample[:MOST_TITLES]))

    found = {delimiter: steadiness(delimiter) for delimiter in DELIMITERS}
    best, *equals = (one for one in DELIMITERS if found[one] == max(found.values()))
    if not found[best][0]:
        return ","
    if equals and best != "\t":  # text seldom has a tab in it
        raise Mistake(
            f"The cells of {place} could be separated by {best!r} or by {equals[0]!r}. "
            "Say which, with --delimiter."
        )
    return best
