"""The roles of dates and times."""

from typing import ClassVar

import polars as pl

from pipeline.api import (
    ENTITIES,
    Column,
    Entity,
    Habits,
    Identifies,
    Role,
    Sample,
    as_date,
    rewritten_where,
)

from .given_names import name_columns
from .months import names_months

NON_PERSON_ROLES = ("organisation_name", "product_name", "author", "amount")
NON_BIRTH_HEADERS = (
    "since, joined, join, hire, hired, start, end, founded, established, registered, registration, "
    "issued, order, visit, death, died, seit, eintritt, eintrittsdatum, depuis, desde"
)
IMPLIED_DATE_HEADERS = (
    "since, joined, hired, founded, established, died, seit, eintrittsdatum, depuis, desde"
)
# A spreadsheet's number for a moment from 1905 to 2091. A smaller number may be a year.
SERIAL_DATE = r"^\s*(?:[1-6][0-9]{4}|[3-9][0-9]{3}|2[1-9][0-9]{2})(?:[.,][0-9]+)?\s*$"
SERIAL_OF_1970 = 25_569
TIME = r"[ T]\d\d?:\d\d"
YEAR = r"^(1[5-9]|20)\d\d(\.0?)?$"
BORN_IN_THE_THIRTIES = r"^([0-3]?\d(?:[/.]\d\d?[/.]|[ /-]\p{L}{3,}\.?[ /-]))(3\d)$"
YEARS_OF_BIRTHS = 20  # Dates of birth spread over more years than those of orders or visits.


def _has_serials(column: Column) -> bool:
    """Return whether many cells are spreadsheet serial dates, and not just mistyped dates.

    Among six-digit dates, a five-digit value has only lost its leading zero.
    """
    return column.share(r"^[1-6]\d{4}([.,]\d+)?$") > max(0.1, 10 * column.share(r"^\d{6}$"))


def _as_dates(column: Column) -> Column:
    """Return the column with serial numbers converted, if its header says that they are dates."""
    if _as_dates not in column.notes:
        is_dated = _has_serials(column) and (
            column.is_headed(f"{BirthDate.headers}, {Date.headers}")
            or column.is_headed(IMPLIED_DATE_HEADERS)
        )
        column.notes[_as_dates] = _without_serials(column) if is_dated else None
    return column.notes[_as_dates] or column


def _from_serial_dates(cells: pl.Series) -> pl.Series:
    """Rewrite each cell such as 43831 or 43831.5 as 2020-01-01 or 2020-01-01 12:00:00."""

    def as_dates(serials: pl.Series) -> pl.Series:
        days = serials.str.strip_chars().str.replace(",", ".").cast(pl.Float64) - SERIAL_OF_1970
        found = ((days * 86_400).round().cast(pl.Int64) * 1000).cast(pl.Datetime("ms"))
        return found.dt.to_string("%F %T").str.strip_suffix(" 00:00:00")

    return rewritten_where(cells, SERIAL_DATE, as_dates)


def _without_serials(column: Column) -> Column:
    return Sample.of({column.name: _from_serial_dates(column.cells)}, len(column.cells)).columns[0]


class _Dated(Role):
    """A role whose cells may be a spreadsheet's serial numbers, such as 43831."""

    def habits(self, column: Column, entity: Entity) -> Habits:
        return {"serial_dates": _has_serials(column)}

    def spell(self, cells: pl.Series, habits: Habits) -> pl.Series:
        return _from_serial_dates(cells) if habits["serial_dates"] else cells


def _years(column: Column) -> pl.Series:
    """Return the years of the column's first dates, or nothing if most cells are not dates."""
    column = _as_dates(column)
    if _years not in column.notes:
        years = pl.Series(dtype=pl.Int32)
        if (
            column.share(r"^.{0,20}\d\d.{0,30}$") > 0.7
            and column.share(r"\d[\W年년].*\d|^\d{8}$|^\p{L}+\.? \d{4}$") > 0.6
        ):
            cells = column.values.head(300).to_frame()
            years = cells.select(as_date(pl.first(), True).dt.year()).to_series()
            years = years.filter(years.is_between(1500, 2100))
        column.notes[_years] = (
            years if len(years) > 0.6 * min(len(column.values), 300) else years[:0]
        )
    cached: pl.Series = column.notes[_years]
    return cached


def _look_like_birth_years(years: pl.Series) -> bool:
    """Return whether the years are spread widely enough to be years of birth."""
    ordered = years.sort()
    return (
        len(years) > 0
        and ordered[len(years) * 9 // 10] - ordered[len(years) // 10] >= YEARS_OF_BIRTHS
    )


def _split_dates(table: Sample) -> dict[str, bool]:
    """Find three adjacent columns that hold a year, a month and a day.

    Returns each one's name, with whether the date looks like a date of birth.
    """
    if _split_dates not in table.notes:
        found = table.notes[_split_dates] = {}
        shapes = [_part_of_a_date(column) for column in table.columns]
        for start in range(len(shapes) - 2):
            if sorted(shapes[start : start + 3]) == ["day", "month", "year"]:
                three = table.columns[start : start + 3]
                years = three[shapes[start : start + 3].index("year")].values.cast(
                    pl.Float64, strict=False
                )
                found |= dict.fromkeys(
                    (one.name for one in three), _look_like_birth_years(years.drop_nulls())
                )
    return dict(table.notes[_split_dates])


def _part_of_a_date(column: Column) -> str:
    is_short_year = column.share(r"^\d\d?$") > 0.95 and column.share(r"^[4-9]\d$") > 0.3
    if column.share(YEAR) > 0.9 or is_short_year:
        return "year"
    if names_months(column) or column.share(r"^(0?[1-9]|1[0-2])(\.0)?$") > 0.95:
        return "month"
    return "day" if column.share(r"^(0?[1-9]|[12]\d|3[01])(\.0)?$") > 0.95 else ""


class BirthDate(_Dated):
    """A date of birth, or its year, month or day."""

    name = "birth_date"
    headers = (
        "birth, birthdate, birthday, birthyear, dob, yob, born, geburtsdatum, geburtstag, "
        "geburtsjahr, geburtsmonat, geboren, =geb, geb datum, jahrgang, naissance, ne le, "
        "nacimiento, nascimento, nascita, geboortedatum, fodelsedatum, fodselsdato, syntymaaika, "
        "urodzenia, narozeni, dogum, рождения, народження, 出生, 生日, 生年, 생년, 생일, الميلاد, "
        "לידה, tanggal lahir"
    )
    admits = r"\d|^\p{L}{3}$"
    suggests: ClassVar = {"person": 3}
    identifies: ClassVar = dict.fromkeys(
        ("person", "other"), Identifies(shared=0.02, slips=0.1, alike=0.1)
    )
    ignored_for = ("household", "organisation", "place")
    compared_as = "date"

    def claim(self, column: Column, table: Sample) -> float:
        by_values = _look_like_birth_years(_years(column)) or _split_dates(table).get(
            column.name, False
        )
        by_values &= not column.is_headed(NON_BIRTH_HEADERS)
        named = table.has("given_name", "family_name", "person_name", "sex") or name_columns(table)
        may_be_people = bool(named or not table.roles or not table.has(*NON_PERSON_ROLES))
        return max(super().claim(column, table), 0.593 if by_values and may_be_people else 0.0)

    def habits(self, column: Column, entity: Entity) -> Habits:
        """Also note if 1 January is so common that it must be a placeholder for an unknown day."""
        habits = super().habits(column, entity)
        column = _without_serials(column) if habits["serial_dates"] else column
        january_firsts = column.share(r"^\d{4}[/.-]?01[/.-]?01\b|^0?1[/.-]0?1[/.-]\d{4}") * len(
            column.values
        )
        return {**habits, "stand_in_days": january_firsts > 3 + 0.015 * len(column.values)}

    def spell(self, cells: pl.Series, habits: Habits) -> pl.Series:
        cells = super().spell(cells, habits).str.replace(f"{TIME}.*$", "")
        cells = cells.str.replace(BORN_IN_THE_THIRTIES, "${1}19${2}")
        if habits["stand_in_days"]:
            placeholder = r"^\s*(?:(\d{4})[/.-]?01[/.-]?01|0?1[/.-]0?1[/.-](\d{4}))\s*$"
            cells = cells.str.replace(placeholder, "${1}${2}").replace(["1900", "1901", "0001"], "")
        return cells


class Date(_Dated):
    """The day on which something happened."""

    name = "date"
    headers = "date, =day, datum, fecha, =data, tarih, дата, 日期, 日付, 年月日, 날짜, 일자, تاريخ"
    admits = r"\d"
    names = ("event",)
    suggests: ClassVar = {"event": 1.5}
    identifies: ClassVar = {"event": Identifies(shared=0.3, differs_at_most=0.1)}
    ignored_for = ("household",)
    compared_as = "date"
    columns_differ = True

    def claim(self, column: Column, table: Sample) -> float:
        is_date = len(_years(column)) > 0 or column.name in _split_dates(table)
        # The claim is capped, so that a date of birth or a load date gets its own role.
        return min(max(super().claim(column, table), 0.5 * is_date), 0.59)


class Timestamp(_Dated):
    """A date with a time of day. Except in a table of events, it tells only of the export."""

    name = "timestamp"
    names = ("event",)
    identifies: ClassVar = {"event": Identifies(shared=0.05, differs_at_most=0.1)}
    ignored_for = tuple(entity for entity in ENTITIES if entity != "event")
    compared_as = "code"
    columns_differ = True

    def claim(self, column: Column, table: Sample) -> float:
        column = _as_dates(column)
        if column.share(rf"^[\d/.-]{{8,10}}{TIME}") <= 0.5:
            return 0.0
        # If there are only a few distinct times, they are midnight in some time zone.
        times = column.values.str.extract(f"({TIME})")
        return 0.595 if times.n_unique() > 3 or column.values.str.head(10).n_unique() <= 3 else 0.0

    def spell(self, cells: pl.Series, habits: Habits) -> pl.Series:
        return super().spell(cells, habits).str.replace(r"[ T](\d\d?):(\d\d)\S*", " t${1}${2}")


class Time(Role):
    """A time of day in a column of its own."""

    name = "time"
    headers = (
        "=time, start time, end time, =start, =end, uhrzeit, heure, =hora, =ora, время, 时间, 時刻"
    )
    admits = r"\d[:.h]\d\d|\d ?[apAP][mM]"
    identifies: ClassVar = {"event": Identifies(shared=0.7, differs=0.01, differs_at_most=0.1)}
    compared_as = "code"
    columns_differ = True

    def claim(self, column: Column, table: Sample) -> float:
        if table.has("author"):  # In a table of recordings, it is a track's length.
            return 0.0
        return min(super().claim(column, table), 0.59)

    def spell(self, cells: pl.Series, habits: Habits) -> pl.Series:
        """Write the time as one token, without seconds."""
        return cells.str.replace(r"0?(\d\d?)[:.h](\d\d)(:\d\d)?\s*", "t${1}${2}")


class Year(Role):
    """The year of a work or a product."""

    name = "year"
    headers = (
        "year, vintage, jahr, annee, ano, anno, jaar, =rok, год, 年份, 연도, released, published"
    )
    admits = r"\d\d"
    recognises = YEAR
    suggests: ClassVar = {"work": 0.5}
    identifies: ClassVar = dict.fromkeys(("product", "other"), Identifies(shared=1, differs=0.1))
    compared_as = "code"

    def claim(self, column: Column, table: Sample) -> float:
        return (
            0.0 if column.name in _split_dates(table) else min(super().claim(column, table), 0.595)
        )


ROLES: list[type[Role]] = [BirthDate, Date, Timestamp, Time, Year]
