"""Detects how a column writes its dates or amounts, and parses its cells accordingly."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from pipeline.errors import Mistake
from pipeline.values.amounts import amount_readings, as_number, has_decimal_comma, units
from pipeline.values.dates import FIRST_YEAR, first_year_of, is_day_first, parse_dates
from pipeline.values.filler import are_filler

_PLAIN = r"^-?[0-9]+(\.[0-9]{1,2})?$"
_TWO_DIGITS_EACH = r"^\s*[0-9]{2}-[0-9]{2}-[0-9]{2}\s*$"
# Dates, times and amounts that cannot be read, and whose order as text would be a wrong one.
_NOT_IN_TEXT_ORDER = "|".join(
    [
        r"^[0-9]{1,2}[/.-][0-9]{1,2}[/.-][0-9]{2,4}[ T]",
        r"^[0-9]{4}[/.-]([0-9][/.-]|[0-9]{2}[/.-][0-9] )",
        r"^([0-9]{1,2}[ -])?(?i:jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec)\b",
        r"^[QH][1-4][ /-]?[0-9]{4}$|^[0-9]:[0-9]{2}|^[0-9:]+ ?(?i:[ap]m)$",
        r"^\p{Sc} ?[0-9]|^[0-9][0-9.,]* \p{L}{1,3}$",
    ]
)
_AMBIGUITIES = {
    "date": ("could have its day or its month first", "day_first"),
    "amount": ("could have thousands or decimals", "decimal_comma"),
}


@dataclass(frozen=True)
class Convention:
    """What a column holds, and how to read a cell that could mean two things.

    `day_first` and `decimal_comma` are None if the column's cells do not decide them.
    """

    column: str
    kind: Literal["date", "amount", "text"] = "text"
    day_first: bool | None = None
    decimal_comma: bool | None = None
    dots_month_first: bool = False
    """Whether the column has dates such as 12.31.2019, against the custom for dots."""

    fault: str | None = None
    """Why its cells cannot be put in order, if they cannot."""

    unit: str | None = None
    """The currency of its amounts, if they name one."""

    first_year: int = FIRST_YEAR
    """A year of two digits is one of the hundred years that start with this one."""

    @classmethod
    def of(cls, column: str, sample: pl.Series) -> Convention:
        """Detect the convention from a sample of the column's cells."""
        cells = sample.filter(sample.str.contains("[0-9]")).unique().sort()
        real = cells.filter(~are_filler(cells))
        is_date = parse_dates(real, day_first=True).is_not_null()
        # Among numbers such as 20240131 and 20240132, the first is no date either.
        is_numbered = real.str.contains("^[0-9]+$").all() and not is_date.all()
        if 2 * is_date.sum() > len(real) and not is_numbered:
            return cls._of_dates(column, real.filter(is_date))
        amounts = _amounts(cells)
        if 2 * len(amounts) <= len(real):
            return cls._of_texts(column, real)
        named, comma = units(amounts), has_decimal_comma(amounts)
        fault, unit = _two_units(column, named), min(named, default=None)
        return cls(column, "amount", decimal_comma=comma, fault=fault, unit=unit)

    @classmethod
    def _of_dates(cls, column: str, dates: pl.Series) -> Convention:
        short = dates.filter(dates.str.contains(_TWO_DIGITS_EACH))
        may_start_with_year = short.str.to_date("%y-%m-%d", strict=False).is_not_null().all()
        decisive = dates.filter(~dates.is_in(short.implode())) if may_start_with_year else dates
        dotted = dates.filter(dates.str.contains(r"^\s*[0-9]{1,2}\."))
        return cls(
            column,
            "date",
            day_first=is_day_first(decisive),
            dots_month_first=is_day_first(dotted) is False,
            first_year=first_year_of(dates),
        )

    @classmethod
    def _of_texts(cls, column: str, cells: pl.Series) -> Convention:
        misleading = cells.filter(cells.str.contains(_NOT_IN_TEXT_ORDER))
        if 2 * len(misleading) <= len(cells):
            return cls(column)
        fault = (
            f"Cells such as {misleading[0]!r} in {column!r} cannot be put in order. "
            "Write them as 2025-04-03, 09:30 or 1200.50."
        )
        return cls(column, fault=fault)

    def assuming(self, day_first: bool | None, decimal_comma: bool | None) -> Convention:
        """Return a copy that uses these settings where the cells have not decided."""
        return replace(
            self,
            day_first=day_first if self.day_first is None else self.day_first,
            decimal_comma=decimal_comma if self.decimal_comma is None else self.decimal_comma,
        )

    def without_filler(self, cells: pl.Series) -> pl.Series:
        """Replace filler by null. In a column of amounts, 99999 is not filler."""
        is_suspect = cells.is_not_null()
        if self.kind == "amount":
            is_suspect &= ~cells.str.contains(r"^[^\p{L}]*[0-9][^\p{L}]*$")
        if (rows := is_suspect.arg_true()).is_empty():
            return cells
        return cells.clone().scatter(rows.filter(are_filler(cells.gather(rows))), None)

    def plain(self, cells: pl.Series) -> pl.Series:
        """Rewrite dates as 1971-03-09 or 1971-03-09 14:00:00, and amounts as -1200.50.

        In a column of dates, a cell that is no date becomes null. Any other cell that cannot be
        read, or could be read in two ways, is left as it is.
        """
        if self.kind == "text" or (self.kind == "amount" and cells.str.contains(_PLAIN).all()):
            return cells
        one, other = self._readings(cells)
        found = cells.zip_with(_differ(one, other), one)
        return (found if self.kind == "date" else found.fill_null(cells)).alias(cells.name)

    def is_ambiguous(self, cells: pl.Series) -> pl.Series:
        """Whether each cell could be read in two ways."""
        return _differ(*self._readings(cells))

    def check_order(self, cells: pl.Series) -> None:
        """Refuse cells that cannot be compared with others, because their meaning is unclear."""
        if self.fault:
            raise Mistake(self.fault)
        if self.kind == "amount":
            self._check_units(cells.unique())
        if self.kind == "text" or self.day_first is not None or self.decimal_comma is not None:
            return
        cells = self.without_filler(cells.unique())
        if cell := cells.filter(self.is_ambiguous(cells)).min():
            problem, setting = _AMBIGUITIES[self.kind]
            raise Mistake(
                f"{cell!r} in {self.column!r} {problem}. "
                f"Pass --settings '{setting}: true' or --settings '{setting}: false'."
            )

    def check_numbers(self, cells: pl.Series) -> None:
        """Refuse cells with digits that cannot be read, which arithmetic would leave out."""
        self.check_order(cells)
        cells = self.without_filler(cells.unique())
        numbers = pl.select(as_number(pl.lit(self.plain(cells)))).to_series()
        if cell := cells.filter(numbers.is_null() & cells.str.contains("[0-9]")).min():
            raise Mistake(f"{cell!r} in {self.column!r} is no number. Write it as 1200.50.")

    def _check_units(self, cells: pl.Series) -> None:
        """Refuse a second currency that was too rare to be in the sample."""
        own = {self.unit} if self.unit else set()
        if set(units(cells)) <= own:
            return
        if fault := _two_units(self.column, sorted({*own, *units(_amounts(cells))})):
            raise Mistake(fault)

    def _readings(self, cells: pl.Series) -> Iterable[pl.Series]:
        """Return two plain forms of the cells, which differ where a cell is ambiguous."""
        if self.kind == "date":
            if self.dots_month_first:
                cells = cells.str.replace(r"^\s*([0-9]{1,2})\.([0-9]{1,2})\.", "${1}/${2}/")
            if self.day_first is not None:
                return [_iso(parse_dates(cells, self.day_first, self.first_year))] * 2
            one = _iso(parse_dates(cells, True, self.first_year))
            rows = cells.str.contains(r"(^|\s)[0-9]{1,2}[/-]").arg_true()
            other = one.clone()
            if len(rows):
                other.scatter(rows, _iso(parse_dates(cells.gather(rows), False, self.first_year)))
            may_start_with_year = cells.str.contains(_TWO_DIGITS_EACH).fill_null(False)
            return one, cells.zip_with(may_start_with_year, other)
        point, comma = amount_readings(cells)
        by_point, by_comma = point.fill_null(comma), comma.fill_null(point)
        if self.decimal_comma is None:
            return by_point, by_comma
        return [by_comma if self.decimal_comma else by_point] * 2


def _amounts(cells: pl.Series) -> pl.Series:
    point, comma = amount_readings(cells)
    return cells.filter(point.is_not_null() | comma.is_not_null())


def _two_units(column: str, named: list[str]) -> str | None:
    if len(named) < 2:
        return None
    return f"{column!r} has amounts in both {named[0]} and {named[1]}. Convert them."


def _differ(one: pl.Series, other: pl.Series) -> pl.Series:
    return (one != other).fill_null(False)


def _iso(dates: pl.Series) -> pl.Series:
    return dates.dt.to_string("%F %T%.f").str.strip_suffix(" 00:00:00")
