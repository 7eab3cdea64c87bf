"""Which row of a delimited file holds the column names."""

import itertools
import re
from collections import Counter

ID_COLUMNS = ("id", "recid", "rec_id", "record_id", "recordid", "refid", "ref_id", "unique_id")
MOST_TITLES = 10


def names_an_id(cells: list[str]) -> bool:
    return any(cell.strip().lower() in ID_COLUMNS for cell in cells)


def count_titles(rows: list[list[str]]) -> int:
    """How many rows stand above the header. They are narrower than the table."""
    extents = [max(i for i, cell in enumerate(cells, 1) if cell.strip()) for cells in rows]
    usual = Counter(reversed(extents)).most_common(1)[0][0]
    for number, cells in enumerate(rows[:MOST_TITLES]):
        if names_an_id(cells) and (number == 0 or max(extents[:number]) < extents[number]):
            return number
    # Over two columns, a lone word may be the header of one column whose values hold a comma.
    titles = len(list(itertools.takewhile(lambda extent: extent <= min(2, usual / 2), extents)))
    return titles if usual > 2 and titles < min(MOST_TITLES, len(rows) - 1) else 0


def is_doubtful(header: list[str], below: list[list[str]]) -> bool:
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
