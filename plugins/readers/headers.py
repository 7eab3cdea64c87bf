"""Finds the row that holds a file's column names, by the kinds of value in it and below it."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import polars as pl

from pipeline.api import (
    Location,
    Mistake,
    NoHeader,
    Note,
    Table,
    are_filler,
    check_columns,
    is_plain_id,
)

HEADER_WORD = re.compile(
    "address|affiliation|authors?|brand|business|category|city|company|contact|country|customer"
    "|description|email|employer|(family|first|fore|full|given|last|middle|sur)(name)?|id|item"
    "|label|mail|names?|no|notes|number|organi[sz]ation|person|phone|postcode|product|reference"
    "|state|street|supplier|text|title|town|type|value|vendor|venue|zip"
)
MOST_TITLES = 10
SAMPLE_ROWS = 200
EMAIL, NUMBER, CODE, TEXT = "email", "number", "code", "text"
_KINDS = re.compile(
    rf"(?P<{EMAIL}>[^\s@]+@[^\s@]+\.\w+)|(?P<{NUMBER}>[^\w]*\d[\W\d]*)|(?P<{CODE}>[^\s\d]*\d\S*)"
)

T = TypeVar("T")
Row = tuple[int, list[str]]  # the line on which it starts, and its cells


def find_header(
    location: Location, sample: list[Row], header: bool | None, note: Note
) -> tuple[Row, list[Row]]:
    """Split a file's first non-blank rows into the header and the rows below it."""
    if not sample:
        raise Mistake(f"{location} is blank: it has not even a header. Export it again.")
    titles = _count_titles([cells for _, cells in sample]) if header is None else 0
    sample = sample[titles:]
    (line, first), *below = sample
    check_columns(location, len(first))
    if titles:
        note(f"{location}: what stands above line {line} was taken as a title and left out.")
    body = [cells for _, cells in below]
    if header is None and _has_an_email(first, body):
        note(f"{location} has no header: line {line} holds an email address, so it is a record.")
        header = False
    if header is False:
        return (line, [""] * len(first)), sample
    if body and _is_second_header(first, body[0], body[1:]):
        note(f"{location}: line {below[0][0]} was taken as a second header and left out.")
        below, body = below[1:], body[1:]
    if header is None and _is_doubtful(first, body):
        raise NoHeader(
            f"{location}, line {line}, does not look like column names.\n"
            "Put them first, or pass --header false if there are none, or --header true if it is."
        )
    if header is None and not _is_surely_a_header(first, body):
        start = next(filter(None, map(str.strip, first)))[:40]
        note(
            f"{location}: line {line}, which starts with {start!r}, was taken as the header. "
            "If it is a record, pass --header false."
        )
    return (line, first), below


def is_filled(cells: list[str]) -> bool:
    return bool(cells and (cells[0].strip() or "".join(cells).strip()))


def named_width(names: list[str]) -> int:
    """Return the number of columns up to the last that has a name."""
    return max((i for i, name in enumerate(names, 1) if name.strip()), default=len(names))


def under_header(location: Location, header: Row, rows: Iterable[Row], note: Note) -> Table:
    """Return the rows as a table with numbered columns, leaving out repeats of the header."""
    top, names = header
    width = len(names)
    kept, repeats = [], []
    may_repeat = width > 1 or names_an_id(names)
    for line, cells in rows:
        if len(cells) != width:
            if "".join(cells[width:]).strip():
                raise Mistake(
                    f"{location}, line {line}, has {len(cells)} cells, but line {top} has "
                    f"{named_width(names)}.\n"
                    "Mend the row and quote any cell that holds the delimiter, or pass --delimiter."
                )
            cells = (cells + [""] * width)[:width]
        if may_repeat and cells[0].removeprefix("\ufeff") == names[0] and cells[1:] == names[1:]:
            repeats.append(line)
        else:
            kept.append(cells)
    if repeats:
        others = f", and {len(repeats) - 1:,} more like it" if repeats[1:] else ""
        note(f"{location}: line {repeats[0]} repeats the header and was left out{others}.")
    return numbered_columns(kept, width)


def numbered_columns(rows: Iterable[Sequence[str]], width: int) -> Table:
    """Build a table whose columns are named by position, since Polars reads names as patterns."""
    flat = pl.Series(list(itertools.chain.from_iterable(rows)), dtype=pl.String)
    return Table({str(column): flat.gather_every(width, column) for column in range(width)})


def batched(rows: Iterator[T], size: int = 20_000) -> Iterator[list[T]]:
    while batch := list(itertools.islice(rows, size)):
        yield batch


def names_an_id(cells: list[str]) -> bool:
    return any(is_plain_id(cell.strip()) for cell in cells)


def _count_titles(rows: list[list[str]]) -> int:
    """Count the title rows above the header, which are narrower than the table."""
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
        values = _values(below, column)
        alike = [shape_of(value) for value in values].count(shape_of(cell))
        if cell and (cell in values or (re.search(r"\d", cell) and alike > len(values) / 2)):
            return True
        unnamed += not cell and column > 0 and len(values) > len(below) / 2
    return unnamed >= max(len(header) / 4, 1)


def _is_surely_a_header(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row has a usual name of a column, or a word above numbers, codes or emails."""
    if names_an_id(row):
        return True
    names = [_words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell)) for cell in row]
    usual = sum(1 for words in names if words and all(map(HEADER_WORD.fullmatch, words)))
    # One such cell in a wide row may be a value, as Street is a surname.
    if 3 * usual >= len(row):
        return True
    over_others = [
        cell
        for column, cell in enumerate(row)
        if names[column] and kind_of(cell) == TEXT and _usual_kind(_values(below, column)) != TEXT
    ]
    return bool(over_others) and not are_filler(pl.Series(over_others)).all()


def _has_an_email(first: list[str], below: list[list[str]]) -> bool:
    """Whether the first row has an email above a column of emails, and so is a record."""
    return not names_an_id(first) and any(
        kind_of(cell) == EMAIL and _usual_kind(_values(below, column)) == EMAIL
        for column, cell in enumerate(first)
    )


def _is_second_header(names: list[str], row: list[str], below: list[list[str]]) -> bool:
    """Whether a row holds labels or units: words where the records have numbers, or like names."""
    filled = [(n, cell) for n, cell in enumerate(row[: len(names)]) if re.search(r"\w", cell)]
    if row == names or len(names) < 2 or any(kind_of(cell) != TEXT for _, cell in filled):
        return False
    if not filled:  # a line of dashes
        return True
    if are_filler(pl.Series([cell for _, cell in filled])).any():
        return False
    over_numbers = {n for n, _ in filled if _usual_kind(_values(below, n)) != TEXT}
    like_names = {n for n, cell in filled if _words(cell) & _words(names[n])}
    mostly_labels = len(over_numbers | like_names) > 2 / 3 * len(filled)
    return len(over_numbers) >= 3 or (bool(over_numbers) and mostly_labels)


def _values(rows: list[list[str]], column: int) -> list[str]:
    return [cells[column].strip() for cells in rows if column < len(cells) and cells[column]]


def _usual_kind(values: list[str]) -> str:
    """Return the kind that four in five of the values have, or else TEXT."""
    kinds = Counter(map(kind_of, values))
    return next((kind for kind, count in kinds.items() if count >= 0.8 * len(values)), TEXT)


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]{2,}", name.lower()))


def kind_of(cell: str) -> str:
    """Return EMAIL, NUMBER (dates and phones too), CODE (one word with a digit) or TEXT."""
    found = _KINDS.fullmatch(cell.strip())
    return (found and found.lastgroup) or TEXT


def shape_of(cell: str) -> str:
    """Replace each run of letters by `a`, and each run of digits by `9`."""
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "9", cell))
