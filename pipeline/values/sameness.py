"""Tells whether two cells are different spellings of one value."""

import polars as pl

from pipeline.values.abbreviations import same_words
from pipeline.values.amounts import amount_readings, as_number
from pipeline.values.cells import folded, lower_case
from pipeline.values.dates import with_plain_dates

SHORTEST_PHONE = 7
_AMOUNT = r"^[^0-9]{0,5}[0-9][0-9.,' ]*[^0-9]{0,5}$"
_YEAR_LAST = r"(^| )[0-9]{1,2}[/.-][0-9]{1,2}[/.-][0-9]{2}"
_WHOLE_NUMBER = "^[1-9][0-9]{0,17}$"  # which can be the same only as the same digits


def same_phone(one: pl.Series, other: pl.Series) -> pl.Series:
    """Whether two numbers are the same but for punctuation, and a prefix that one of them lacks."""
    a = one.str.replace_all("[^0-9]", "").str.strip_chars_start("0")
    b = other.str.replace_all("[^0-9]", "").str.strip_chars_start("0")
    is_long = (a.str.len_bytes() >= SHORTEST_PHONE) & (b.str.len_bytes() >= SHORTEST_PHONE)
    ends = pl.lit(a).str.ends_with(pl.lit(b)) | pl.lit(b).str.ends_with(pl.lit(a))
    return is_long & pl.select(ends).to_series()


def same_value(one: pl.Series, other: pl.Series) -> pl.Series:
    """Whether two cells differ only in case, accents, punctuation, word order or abbreviation.

    A date or an amount is the same in any of its spellings.
    """
    both = _folded(pl.concat([one, other], rechunk=True))
    same = same_words(*_halves(with_plain_dates(both, False)))
    # Where a date could be read in two ways, one that agrees is enough.
    rows = (~same).arg_true()
    has_date, has_date2 = (half.gather(rows).str.contains(_YEAR_LAST) for half in _halves(both))
    if len(rows := rows.filter(has_date | has_date2)):
        dated = both.gather(pl.concat([rows, rows + len(one)]))
        same.scatter(rows, same_words(*_halves(with_plain_dates(dated, True))))
    rows = one.str.contains(_AMOUNT).arg_true()
    rows = rows.filter(other.gather(rows).str.contains(_AMOUNT))
    if len(rows := rows.filter(~_both_match(one.gather(rows), other.gather(rows), _WHOLE_NUMBER))):
        amounts = _same_amount(one.gather(rows), other.gather(rows))
        same.scatter(rows, amounts.fill_null(same.gather(rows)))
    return same


def _halves(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    return cells[: len(cells) // 2], cells[len(cells) // 2 :]


def _both_match(one: pl.Series, other: pl.Series, pattern: str) -> pl.Series:
    return one.str.contains(pattern) & other.str.contains(pattern)


def _folded(cells: pl.Series) -> pl.Series:
    cells = lower_case(cells)
    if len(rows := (cells.str.len_bytes() != cells.str.len_chars()).arg_true()):
        some = cells.gather(rows).to_frame().select(folded(pl.first())).to_series()
        cells.scatter(rows, some.str.normalize("NFC"))
    return cells


def _same_amount(one: pl.Series, other: pl.Series) -> pl.Series:
    """Compare cells as amounts. Give null unless both parse with the same decimal mark."""
    equal = []
    for readings in zip(amount_readings(one), amount_readings(other), strict=True):
        a, b = map(pl.lit, readings)
        exactly = a.cast(pl.Int128, strict=False) == b.cast(pl.Int128, strict=False)
        equal.append(pl.coalesce(exactly, as_number(a) == as_number(b)))
    return pl.select(pl.max_horizontal(equal)).to_series()
