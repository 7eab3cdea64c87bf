"""Tells whether two cells are different spellings of one value."""

import numpy as np
import polars as pl

from pipeline.flow.arrays import Array, Ragged
from pipeline.flow.rows import Table
from pipeline.values.amounts import amount_readings, as_number
from pipeline.values.cells import folded, lower_case
from pipeline.values.dates import with_plain_dates

LONGEST_ABBREVIATION, SHORTEST_PHONE = 4, 7
_AMOUNT = r"^[^0-9]{0,5}[0-9][0-9.,' ]*[^0-9]{0,5}$"
_YEAR_LAST = r"(^| )[0-9]{1,2}[/.-][0-9]{1,2}[/.-][0-9]{2}"
_WHOLE_NUMBER = "^[1-9][0-9]{0,17}$"  # which can be the same only as the same digits
_UNABBREVIATED_WORD = rf"^([a-z]{{{LONGEST_ABBREVIATION + 1},}}|[0-9]+|[!-~]+@[!-~]+)$"
_BITS = np.zeros(256, np.uint64)  # one for each plain letter and digit
_BITS[list(b"abcdefghijklmnopqrstuvwxyz0123456789")] = 1 << np.arange(36)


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
    same = _same_words(*_halves(with_plain_dates(both, False)))
    # Where a date could be read in two ways, one that agrees is enough.
    has_date, has_date2 = _halves(both.str.contains(_YEAR_LAST))
    if len(rows := (~same & (has_date | has_date2)).arg_true()):
        dated = both.gather(pl.concat([rows, rows + len(one)]))
        same.scatter(rows, _same_words(*_halves(with_plain_dates(dated, True))))
    rows = _both_match(one, other, _AMOUNT).arg_true()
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


def _same_words(one: pl.Series, other: pl.Series) -> pl.Series:
    """Compare by the cheapest test that decides, since few pairs need to be split into words."""
    a, b = _characters(one), _characters(other)
    same, shared = np.zeros(len(one), bool), a & b
    if len(rows := np.flatnonzero(a == b)):
        bare, bare2 = (cells.gather(rows).str.replace_all(r"[\W_]+", "") for cells in (one, other))
        same[rows] = (bare == bare2).to_numpy()
    # An abbreviation has no letter that its full form lacks.
    rows = np.flatnonzero(~same & ((shared == a) | (shared == b)))
    rows = rows[~_both_match(one.gather(rows), other.gather(rows), _UNABBREVIATED_WORD).to_numpy()]
    if len(rows):
        same[rows] = _same_or_abbreviated(one.gather(rows), other.gather(rows)).to_numpy()
    return pl.Series(same)


def _characters(cells: pl.Series) -> Array:
    """Return the set of each cell's plain letters and digits, as bits."""
    starts, codes = Ragged.of(cells.replace("", " "))  # NumPy cannot reduce an empty stretch.
    found: Array = np.bitwise_or.reduceat(_BITS.take(codes), starts[:-1])
    return found


def _same_or_abbreviated(one: pl.Series, other: pl.Series) -> pl.Series:
    from rapidfuzz import process
    from rapidfuzz.distance import LCSseq

    texts, a, b = Table({"a": one, "b": other}), pl.col("a"), pl.col("b")
    words_a, words_b = (text.str.extract_all(r"\S+@\S+|\w+") for text in (a, b))
    words = texts.select(a=words_a, b=words_b)
    own = words.select(
        a=a.list.set_difference(b).list.join(""),
        b=b.list.set_difference(a).list.join(""),
        shares=a.list.set_intersection(b).list.len() > 0,
    )
    is_shorter = a.str.len_chars() < b.str.len_chars()
    short, long = pl.when(is_shorter).then(a).otherwise(b), pl.when(is_shorter).then(b).otherwise(a)
    same, may_abbreviate, shorts, longs = own.select(
        # What one has and the other lacks may be a middle initial.
        pl.col("shares") & (short == "") & long.str.contains(r"^[a-z]?$"),
        may_abbreviate=short.str.contains(rf"^[a-z]{{1,{LONGEST_ABBREVIATION}}}$")
        & (long.str.len_chars() > short.str.len_chars() + 1)
        & (short.str.head(1) == long.str.head(1))
        & (pl.col("shares") | long.str.starts_with(short)),
        short=short,
        long=long,
    )
    if len(rows := (may_abbreviate & ~same).arg_true()):
        shorts, longs = shorts.gather(rows), longs.gather(rows)
        common = process.cpdist(shorts.to_list(), longs.to_list(), scorer=LCSseq.similarity)
        same.scatter(rows, pl.Series(np.asarray(common) == shorts.str.len_chars().to_numpy()))
    return same
