"""CSV and its relatives, with every cell as text."""

import contextlib
import csv
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator

import polars as pl

from pipeline.errors import Mistake
from pipeline.files.place import Place
from pipeline.files.text import open_text
from pipeline.flow.rows import Table

DELIMITERS = ",;\t|"
SAMPLE_ROWS = 200
LONGEST_CELL = 2**24
CHARACTERS_IN_A_BATCH = 8 * 2**20

Row = tuple[int, list[str]]  # the line on which it starts, and its cells
Note = Callable[[str], None]


def read_delimited(
    place: Place, delimiter: str | None, header: bool | None, note: Note
) -> tuple[list[str], Iterator[Table]]:
    """The column names as written, and the rows in batches, with columns named by position."""
    delimiter = delimiter or _find_delimiter(place)
    rows = _rows(place, delimiter)
    sample = list(itertools.islice(rows, SAMPLE_ROWS))
    if not sample:
        raise Mistake(f"{place} is blank: it has not even a header. Export it again.")
    titles = _count_titles([cells for _, cells in sample])
    (line, first), *below = sample = sample[titles:]
    if titles:
        note(f"{place}: what stands above line {line} was taken as a title and left out.")
    if header is None and _looks_like_record(first, [cells for _, cells in below]):
        raise Mistake(
            f"{place}, line {line}, looks like a record and not like column names.\n"
            "Pass --header false if the file has no header, or --header true if that is one."
        )
    names, body = ([""] * len(first), sample) if header is False else (first, below)
    size = sum(len(cell) + 1 for _, cells in sample for cell in cells) // len(sample)
    fitted = _fitted(place, itertools.chain(body, rows), names, line)
    return names, _batches(fitted, len(names), CHARACTERS_IN_A_BATCH // max(size, 64) + 1)


def _rows(place: Place, delimiter: str, strict: bool = True) -> Iterator[Row]:
    """The rows that are not blank."""
    csv.field_size_limit(max(LONGEST_CELL, csv.field_size_limit()))
    with open_text(place) as stream:
        first = stream.readline()
        lines = itertools.chain(["" if _declared(first) else first], stream)
        reader = csv.reader(lines, delimiter=delimiter, strict=strict)
        line = 1
        try:
            for cells in reader:
                if cells and (cells[0].strip() or "".join(cells).strip()):
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise Mistake(
                f"{place}, line {line}: a quote is not closed where it should be ({error}).\n"
                'Close it at the end of its cell, and write a quote inside a cell as "".'
            ) from None


def _declared(line: str) -> str | None:
    """The delimiter that Excel's `sep=` line names."""
    match = re.fullmatch(r'"?sep=(.)"?\1*\s*', line)
    return match and match[1]


def _find_delimiter(place: Place) -> str:
    """The one that gives most rows the same number of cells, and then the most cells."""
    with open_text(place) as stream:
        if declared := _declared(stream.readline()):
            return declared

    def steadiness(delimiter: str) -> tuple[int, int]:
        widths: list[int] = []
        with contextlib.suppress(Mistake):
            sample = itertools.islice(_rows(place, delimiter, strict=False), SAMPLE_ROWS)
            widths += (len(cells) for _, cells in sample)
        width, rows = Counter(widths or [1]).most_common(1)[0]
        return (rows, width) if width > 1 and width in widths[:10] else (0, 0)

    return max(DELIMITERS, key=steadiness)


def _count_titles(rows: list[list[str]]) -> int:
    """A title fills a cell or two at the left, above a table that is clearly wider."""
    extents = [max(i for i, cell in enumerate(cells, 1) if cell.strip()) for cells in rows]
    usual = Counter(reversed(extents)).most_common(1)[0][0]
    titles = len(list(itertools.takewhile(lambda extent: extent <= min(2, usual / 2), extents)))
    header, *below = rows[titles:] or [[]]
    named = titles < 10 and below and not any(re.search(r"\d\d", cell) for cell in header)
    # Over two columns, a lone word may be the header of one column whose values hold a comma.
    return titles if named and (usual > 2 or len(rows[0]) > 1 or " " in rows[0][0]) else 0


def _looks_like_record(first: list[str], below: list[list[str]]) -> bool:
    """Whether a cell with digits has the same shape as most of the cells under it."""

    def shape(cell: str) -> str:
        return re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "9", cell.strip()))

    for column, cell in enumerate(first):
        if re.search(r"\d", cell):
            shapes = [shape(cells[column]) for cells in below if cells[column : column + 1] > [""]]
            if shapes.count(shape(cell)) > len(shapes) / 2:
                return True
    return False


def _fitted(place: Place, rows: Iterator[Row], names: list[str], top: int) -> Iterator[list[str]]:
    """Rows of exactly the header's width. Only blanks past the last name may come or go."""
    width = len(names)
    named = max((i for i, name in enumerate(names, 1) if name.strip()), default=width)
    for line, cells in rows:
        if len(cells) != width:
            if len(cells) < named or "".join(cells[width:]).strip():
                raise Mistake(
                    f"{place}, line {line}, has {len(cells)} cells, but line {top} has {named}.\n"
                    "Mend the row and quote any cell that holds the delimiter, or pass --delimiter."
                )
            cells = (cells + [""] * width)[:width]
        yield cells


def _batches(rows: Iterator[list[str]], width: int, size: int) -> Iterator[Table]:
    while cells := list(itertools.chain.from_iterable(itertools.islice(rows, size))):
        flat = pl.Series(cells, dtype=pl.String)
        yield Table({str(column): flat.gather_every(width, column) for column in range(width)})
