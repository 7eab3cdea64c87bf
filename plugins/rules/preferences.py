"""Survivorship rules that choose one member's value and leave it unchanged."""

from dataclasses import replace

import numpy as np
import polars as pl
from pydantic import Field

from pipeline.api import (
    Mistake,
    Rule,
    Settings,
    Table,
    Work,
    as_number,
    cells_of,
    distinct,
    is_filler,
    lower_case,
    suggest,
)

from .reading import ReadingRule

VALUE = pl.col("value")
IS_REAL = ~is_filler(VALUE)
AMOUNT = r"^[-(\p{Sc} ]*[\d ,]*\.?\d+[)%\p{Sc} ]*$"  # whose sign and point matter


class Agreement(Rule):
    """The value that most members agree on, spelled as most do."""

    name = "agreement"
    needs_cells = False

    def preferences(self, members: Table) -> list[pl.Expr]:
        values, cluster = members["value"], members["cluster"].rank("dense")
        is_initial = values.str.contains(r"^[A-Za-z]\.?$").to_numpy()
        firsts, spelling = distinct((values.hash() ^ cluster.hash()).to_numpy())
        exact_votes = np.bincount(spelling)[spelling]
        # Between two spellings, and with no initial, the exact votes come to the same.
        numbers, votes = cluster.to_numpy(), exact_votes.copy()
        is_open = (np.bincount(numbers[firsts]) > 2) | (np.bincount(numbers, is_initial) > 0)
        if len(rows := np.flatnonzero(is_open[numbers])):
            bare = _bare(values.gather(rows))
            _, meaning = distinct((bare.hash() ^ cluster.gather(rows).hash()).to_numpy())
            votes[rows] = np.bincount(meaning)[meaning]
        return [IS_REAL, *(pl.lit(pl.Series(key)) for key in (votes, ~is_initial, exact_votes))]


def _bare(values: pl.Series) -> pl.Series:
    words = lower_case(values).str.replace_all(r"\W", "")
    return values.str.replace_all(" ", "", literal=True).zip_with(
        values.str.contains(AMOUNT), words
    )


class MostFrequent(ReadingRule):
    """The value that most members have, and of several the least. Spellings of a number are one."""

    name = "most-frequent"

    def preferences(self, members: Table) -> list[pl.Expr]:
        convention = self.convention_of(members["value"])
        real = convention.without_filler(members["value"])
        plain = pl.lit(convention.plain(real).fill_null(real))
        # Past 15 digits, a float would take different numbers for one.
        number = pl.when(plain.str.len_bytes() <= 16).then(as_number(plain))
        meaning = members.select(pl.coalesce(number.cast(pl.String), plain, VALUE)).to_series()
        votes = members.with_columns(value=meaning).select(pl.len().over("cluster", "value"))
        least = [key.rank("dense", descending=True) for key in (as_number(plain), plain, VALUE)]
        return [plain.is_not_null(), pl.lit(votes.to_series()), *least]


class Longest(Agreement):
    """The value with most characters."""

    name = "longest"

    def preferences(self, members: Table) -> list[pl.Expr]:
        return [IS_REAL, VALUE.str.strip_chars().str.len_chars(), *super().preferences(members)]


class NewestSettings(Settings):
    by: str | None = None
    """The column of dates, which may be an ignored one. By default, the value's own."""

    day_first: bool | None = None
    """Whether 03/04/2025 is in April. By default the column's other dates must show that."""


class Newest(Agreement, ReadingRule):
    """The value of the member with the latest date."""

    name = "newest"
    needs_cells = True
    settings: NewestSettings

    def reads(self, column: str) -> str:
        return self.settings.by or column

    def preferences(self, members: Table) -> list[pl.Expr]:
        by, day_first = self.settings.by, self.settings.day_first
        cells = members["value"] if by is None else cells_of(members)[by]
        found = self.convention_of(cells)
        convention = replace(found, kind="date", decimal_comma=None)
        if day_first is not None:
            convention = replace(convention, day_first=day_first)
        cells = convention.without_filler(cells)
        convention.check_order(cells)
        dates = convention.plain(cells)
        unread = cells.filter(dates.is_null()).drop_nulls()
        if by and found.kind != "date" and len(unread):  # Among dates, it is only mistyped.
            raise Mistake(f"{unread.min()!r} in {by!r} is no date. Write it as 2025-04-03.")
        return [IS_REAL, pl.lit(dates), *super().preferences(members)]


class SourceSettings(Settings):
    order: list[str] = Field(default=[])
    """The sources, most trusted first. Any other comes last."""


class PreferredSource(Agreement):
    """The value from the most trusted source that has one."""

    name = "preferred-source"
    settings: SourceSettings

    def fit(self, work: Work) -> None:
        sources = work.sources()
        for name in self.settings.order:
            if sources and name not in sources:
                raise Mistake(f"There is no source {name!r} to prefer. {suggest(name, sources)}")

    def preferences(self, members: Table) -> list[pl.Expr]:
        trust = {name: -position for position, name in enumerate(self.settings.order)}
        source = pl.col("source").replace_strict(trust, default=None, return_dtype=pl.Int64)
        return [IS_REAL, source, *super().preferences(members)]
