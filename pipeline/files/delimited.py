"""CSV and its relatives, with every cell as text."""

import contextlib
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import polars as pl

from pipeline.errors import Mistake
from pipeline.files.headers import MOST_TITLES, count_titles, is_doubtful, names_an_id
from pipeline.files.place import Place
from pipeline.files.text import open_text
from pipeline.flow.rows import Table

DELIMITERS = "\t;|,"
SAMPLE_ROWS = 200
LONGEST_CELL = 2**24
CHARACTERS_IN_A_BATCH = 8 * 2**20
WIDEST_AT_ONCE = 500

Row = tuple[int, list[str]]  # the line on which it starts, and its cells
Note = Callable[[str], None]


class NoHeader(Mistake):
    """The first row may be a record, and only the user can say."""


@dataclass(frozen=True)
class Dialect:
    """What the user has said about a file. None leaves it to be found."""

    delimiter: str | None = None
    header: bool | None = None
    quotes: bool | None = None


def read_delimited(
    place: Place, dialect: Dialect, note: Note
) -> tuple[list[str], Iterator[Table], str]:
    """The column names as written, the rows in batches with numbered columns, and the delimiter."""
    delimiter, header = dialect.delimiter or _find_delimiter(place), dialect.header
    with contextlib.closing(_rows(place, delimiter, dialect.quotes)) as rows:
        sample = list(itertools.islice(rows, SAMPLE_ROWS))
    if not sample:
        raise Mistake(f"{place} is blank: it has not even a header. Export it again.")
    titles = count_titles([cells for _, cells in sample]) if header is None else 0
    (line, first), *below = sample = sample[titles:]
    if titles:
        note(f"{place}: what stands above line {line} was taken as a title and left out.")
    if header is None and is_doubtful(first, [cells for _, cells in below]):
        raise NoHeader(
            f"{place}, line {line}, does not look like column names.\n"
            "Put them first, or pass --header false if there are none, or --header true if it is."
        )
    names, body = ([""] * len(first), sample) if header is False else (first, below)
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
                    rows += [row] * _is_filled(row[1])
                    line = following
                    if line >= end:
                        break
                yield self._table(rows)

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
        return bool(whole.all() and not lines.str.contains(odd).any())

    def _at_once(self, text: str) -> Table:
        schema = {str(column): pl.String for column in range(len(self.names))}
        # After a line of ours, Polars cannot take the first bytes for a sign of compression.
        content = b"-\n" + text.encode()
        table = pl.read_csv(
            content, has_header=False, skip_lines=1, separator=self.delimiter, schema=schema
        )
        return table.fill_null("").rechunk()

    def _table(self, rows: list[Row]) -> Table:
        fitted = _fitted(self.place, rows, self.names, self.top)
        flat, width = pl.Series(list(itertools.chain(*fitted)), dtype=pl.String), len(self.names)
        return Table({str(column): flat.gather_every(width, column) for column in range(width)})


def _rows(
    place: Place, delimiter: str, quotes: bool | None, strict: bool = True
) -> Generator[Row, None, None]:
    """The rows that are not blank."""
    with open_text(place) as stream:
        first = stream.readline()
        lines = itertools.chain(["" if _declared(first) else first], stream)
        parsed = _parsed(place, lines, 1, delimiter, quotes, strict)
        yield from (row for row, _ in parsed if _is_filled(row[1]))


def _is_filled(cells: list[str]) -> bool:
    return bool(cells and (cells[0].strip() or "".join(cells).strip()))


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
    """The one that gives most rows the same number of cells. A tie goes to the rarer in text."""
    with open_text(place) as stream:
        if declared := _declared(stream.readline()):
            return declared

    def steadiness(delimiter: str) -> int:
        widths: list[int] = []
        with contextlib.suppress(Mistake):
            sample = itertools.islice(_rows(place, delimiter, True, strict=False), SAMPLE_ROWS)
            widths += (len(cells) for _, cells in sample)
        width, rows = Counter(widths or [1]).most_common(1)[0]
        return rows if width > 1 and width in widths[:MOST_TITLES] else 0

    best = max(DELIMITERS, key=steadiness)
    return best if steadiness(best) else ","


def _fitted(place: Place, rows: list[Row], names: list[str], top: int) -> Iterator[list[str]]:
    """Rows of exactly the header's width. Only blanks past the last name may come or go."""
    width = len(names)
    repeated_header = names if names_an_id(names) else None  # as in files that were joined
    named = max((i for i, name in enumerate(names, 1) if name.strip()), default=width)
    for line, cells in rows:
        if len(cells) != width:
            if len(cells) < named or "".join(cells[width:]).strip():
                raise Mistake(
                    f"{place}, line {line}, has {len(cells)} cells, but line {top} has {named}.\n"
                    "Mend the row and quote any cell that holds the delimiter, or pass --delimiter."
                )
            cells = (cells + [""] * width)[:width]
        if cells != repeated_header:
            yield cells
