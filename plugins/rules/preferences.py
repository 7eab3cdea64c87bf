"""Rules that take one member's value, as it is."""

import polars as pl
from pydantic import Field

from pipeline.api import (
    Mistake,
    Rule,
    Settings,
    Table,
    Work,
    as_date,
    as_number,
    cells_of,
    is_filler,
    suggest,
)

VALUE = pl.col("value")
IS_REAL = ~is_filler(VALUE)
AMOUNT = r"^[-(\p{Sc} ]*[\d ,]*\.?\d+[)%\p{Sc} ]*$"  # whose sign and point matter


class Agreement(Rule):
    """The value that most members agree on, spelled as most do."""

    name = "agreement"

    def preferences(self, members: Table) -> list[pl.Expr]:
        bare = (
            pl.when(VALUE.str.contains(AMOUNT))
            .then(VALUE.str.replace_all(" ", "", literal=True))
            .otherwise(VALUE.str.to_lowercase().str.replace_all(r"\W", ""))
        )
        is_initial = VALUE.str.contains(r"^[A-Za-z]\.?$")
        votes = [pl.len().over(one.hash() ^ pl.col("cluster").hash()) for one in (bare, VALUE)]
        return [IS_REAL, votes[0], ~is_initial, votes[1]]


class MostFrequent(Rule):
    """The value that most members have, and of several the least. Numbers count by their value."""

    name = "most-frequent"

    def preferences(self, members: Table) -> list[pl.Expr]:
        # Past 15 digits, a float would take different numbers for one.
        number = pl.when(VALUE.str.len_bytes() <= 16).then(as_number(VALUE))
        votes = pl.len().over("cluster", pl.coalesce(number.cast(pl.String), VALUE))
        return [votes, -as_number(VALUE), VALUE.rank("dense", descending=True)]


class Longest(Agreement):
    """The value with most characters."""

    name = "longest"

    def preferences(self, members: Table) -> list[pl.Expr]:
        return [IS_REAL, VALUE.str.strip_chars().str.len_chars(), *super().preferences(members)]


class NewestSettings(Settings):
    by: str | None = None
    """The column of dates, which may be an ignored one. By default, the value's own."""

    day_first: bool | None = None
    """Whether 03/04/2025 is in April. Such a date is refused until this is set."""


class Newest(Agreement):
    """The value of the member with the latest date."""

    name = "newest"
    settings: NewestSettings

    def preferences(self, members: Table) -> list[pl.Expr]:
        by, day_first = self.settings.by, self.settings.day_first
        cells = cells_of(members)
        if by is not None and by not in cells:
            raise Mistake(f"The rule newest goes by {by!r}, but there is no such column.")
        texts = members["value"] if by is None else cells[by]
        text = pl.first()
        dates = (
            texts.to_frame("text")
            .unique()
            .select(text, date=as_date(text, bool(day_first)), swapped=as_date(text, not day_first))
        )
        if (
            day_first is None
            and (unclear := dates.filter(pl.col("date") != pl.col("swapped"))).height
        ):
            raise Mistake(
                f"The date {unclear['text'].min()!r} could have its day or its month first. "
                "Give the rule newest `day_first: true` or `day_first: false`."
            )
        if by and (unread := dates.filter(pl.col("date").is_null(), ~is_filler(text))).height:
            raise Mistake(f"{unread['text'].min()!r} in {by!r} is no date. Write it as 2025-04-03.")
        date = pl.lit(texts).replace_strict(dates["text"], dates["date"], default=None)
        return [IS_REAL, date, *super().preferences(members)]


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
        trust = {name: -place for place, name in enumerate(self.settings.order)}
        source = pl.col("source").replace_strict(trust, default=None, return_dtype=pl.Int64)
        return [IS_REAL, source, *super().preferences(members)]
