"""Recognises columns of given and family names by their values, without headers."""

import functools
from itertools import pairwise

import polars as pl

from pipeline.api import Column, Sample, folded

from .months import names_months

EAST_ASIAN = r"\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}"
WORD = rf"[\p{{L}}\p{{M}}--[{EAST_ASIAN}]][\p{{L}}\p{{M}}'\u2019.-]*"
ONE_NAME = rf"^({WORD}|[{EAST_ASIAN}]{{1,4}})$"
ONE_OR_TWO_NAMES = rf"^({WORD}( {WORD})?|[{EAST_ASIAN}]{{1,4}})$"
FULL_NAME = rf"^({WORD}(,? {WORD}){{1,4}}|[{EAST_ASIAN}]{{1,3}}\s?[{EAST_ASIAN}]{{1,3}})$"
SURELY_KNOWN, OFTEN_KNOWN = 0.3, 0.12
WORDS_LOOKED_UP = 500
SIGNS_OF_PEOPLE = ("birth_date", "sex", "email", "phone", "street", "personal_number")


@functools.cache
def nicknames() -> list[tuple[str, str]]:
    """Return pairs of a given name and one of its nicknames."""
    from nicknames import name_triplets

    return sorted({(name, other) for name, _, other in name_triplets()})


@functools.cache
def _known() -> frozenset[str]:
    return frozenset(name for pair in nicknames() for name in pair if len(name) > 2)


def known_share(column: Column, position: int = 0, unless: str = "@") -> float:
    """Return the share of cells whose word at `position` is a well-known given name.

    Cells that contain the text `unless` are left out.
    """
    if (known_share, position, unless) not in column.notes:
        from anyascii import anyascii

        words = folded(pl.first()).str.extract_all(rf"[\p{{L}}--[{EAST_ASIAN}]]+")
        some = column.values.head(WORDS_LOOKED_UP)
        cells = some.filter(~some.str.contains(unless, literal=True)).to_frame()
        chosen = cells.select(words.list.get(position, null_on_oob=True)).to_series().drop_nulls()
        count = sum(anyascii(word) in _known() for word in chosen)
        column.notes[known_share, position, unless] = count / max(cells.height, 5)
    return float(column.notes[known_share, position, unless])


def name_columns(table: Sample) -> dict[str, str]:
    """Return the roles of two adjacent columns that hold a given and a family name, if any do."""
    if name_columns not in table.notes:
        table.notes[name_columns] = _name_columns(table) if table.roles else {}
    return dict(table.notes[name_columns])


def _name_columns(table: Sample) -> dict[str, str]:
    if table.has("given_name", "family_name", "person_name", "author", "brand"):
        return {}
    free = {column.name for column in table.with_role("other") if _may_be_names(column)}
    filled = [column for column in table.columns if 2 * len(column.values) > len(column.cells)]
    pairs = [
        (one, other)
        for one, other in pairwise(filled)
        if {one.name, other.name} <= free and _are_independent(one, other)
    ]
    if not pairs:
        return {}
    one, other = max(pairs, key=lambda pair: (max(map(known_share, pair)), _variety(*pair)))
    if max(known_share(one), known_share(other)) < OFTEN_KNOWN and not table.has(*SIGNS_OF_PEOPLE):
        return {}
    given, family = sorted((one, other), key=lambda column: -_likely_given(column, table))
    return {given.name: "given_name", family.name: "family_name"}


def _may_be_names(column: Column) -> bool:
    return (
        column.share(ONE_NAME) > 0.6
        and column.share(ONE_OR_TWO_NAMES) > 0.85
        and column.values.n_unique() >= min(15, len(column.values) / 3)
        and not names_months(column)
    )


def _variety(one: Column, other: Column) -> float:
    both = (one.cells + " " + other.cells).drop_nulls()
    return both.n_unique() / max(len(both), 1)


def _are_independent(one: Column, other: Column) -> bool:
    """Return whether two columns vary more together than alone. A town and its region do not."""
    return _variety(one, other) > min(0.5, max(0.1, 1.5 * one.variety, 1.5 * other.variety))


def _likely_given(column: Column, table: Sample) -> float:
    """Return a score that is higher for given names than for family names.

    Given names are more often well known, differ within a household, and in East Asia are longer.
    """
    same_at_home = 0.0
    if homes := table.with_role("street", "phone"):
        rows = pl.DataFrame({"home": homes[0].cells, "name": column.cells}).drop_nulls()
        same_at_home = (rows.height - rows.n_unique()) / (rows.height - rows.n_unique("home") + 10)
    return 3 * known_share(column) - same_at_home - (column.share(rf"^[{EAST_ASIAN}]$") > 0.8)
