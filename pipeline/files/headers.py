"""Which row of a file holds the column names, and how the other rows fit under them."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import polars as pl

from pipeline.errors import Mistake
from pipeline.files.limits import check_columns
from pipeline.flow.rows import Table
from pipeline.storage.place import Place

ID_COLUMNS = ("id", "recid", "rec_id", "record_id", "recordid", "refid", "ref_id", "unique_id")
MOST_TITLES = 10
SAMPLE_ROWS = 200

Row = tuple[int, list[str]]  # the line on which it starts, and its cells
Note = Callable[[str], None]


class NoHeader(Mistake):
    """The first row may be a record, and only the user can say."""


def find_header(
    place: Place, sample: list[Row], header: bool | None, note: Note
) -> tuple[Row, list[Row]]:
    """From the first filled rows, the names as written, and the rows below them."""
    if not sample:
        raise Mistake(f"{place} is blank: it has not even a header. Export it again.")
    titles = _count_titles([cells for _, cells in sample]) if header is None else 0
    (line, first), *below = sample = sample[titles:]
    check_columns(place, len(first))
    if titles:
        note(f"{place}: what stands above line {line} was taken as a title and left out.")
    if header is None and _is_doubtful(first, [cells for _, cells in below]):
        raise NoHeader(
            f"{place}, line {line}, does not look like column names.\n"
            "Put them first, or pass --header false if there are none, or --header true if it is."
        )
    return ((line, [""] * len(first)), sample) if header is False else ((line, first), below)


def is_filled(cells: list[str]) -> bool:
    return bool(cells and (cells[0].strip() or "".join(cells).strip()))


def under_header(place: Place, header: Row, rows: Iterable[Row]) -> Table:
    """The rows as a table whose columns are numbered."""
    cells, width = itertools.chain(*_fitted(place, header, rows)), len(header[1])
    flat = pl.Series(list(cells), dtype=pl.String)
    return Table({str(column): flat.gather_every(width, column) for column in range(width)})


def _fitted(place: Place, header: Row, rows: Iterable[Row]) -> Iterator[list[str]]:
    """Rows of exactly the header's width. Only blanks past the last name may come or go."""
    top, names = header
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


def names_an_id(cells: list[str]) -> bool:
    return any(cell.strip().lower() in ID_COLUMNS for cell in cells)


def _count_titles(rows: list[list[str]]) -> int:
    """How many rows stand above the header. They are narrower than the table."""
    extents = [max(i for i, cell in enumerate(cells, 1) if cell.strip()) for cells in rows]
    usual = Counter(reversed(extents)).most_common(1)[0][0]
    for number, cells in enumerate(rows[:MOST_TITLES]):
        if names_an_id(cells) and (number == 0 or max(extents[:number]) < extents[number]):
            return number
    # Over two columns, a lone word may be the header of one column whose values hold a comma.
    titles = len(list(itertools.takewhile(lambda extent: extent <= min(2, usual / 2), extents)))
    return titles if usual > 2 and titles < min(MOST_TITLES, len(rows) - 1) else 0


def _is_doubtful(header: list[str], below: list[list[str]]) -> bool:
    """Whether a row looks like a record or a title, more than like the names of these rows."""
    if names_an_id(header):
        return False
    unnamed = 0
    for column, cell in enumerate(map(str.strip, header)):
        values = [cells[column].strip() for cells in below if cells[column : column + 1] > [""]]
        alike = [_shape(value) for value in values].count(_shape(cell))
        if cell and (cell in values or (re.search(r"\d", cell) and alike > len(values) / 2)):
            return True
        unnamed += not cell and column > 0 and len(values) > len(below) / 2
    return unnamed >= max(len(header) / 4, 1)


def _shape(cell: str) -> str:
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "9", cell))
