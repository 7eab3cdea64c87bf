"""Parses dates in their many written forms."""

from functools import partial

import polars as pl

from pipeline.errors import Mistake
from pipeline.values.cells import rewritten_where
from pipeline.values.months import month_numbers

FIRST_YEAR = 1940
"""A year of two digits is one of the hundred years that start with this one."""

_EDGE = r"(?-u:\b)"  # A date may touch a Chinese word. This is also faster than \b.
_SHORT, _YEAR = "([0-9]{1,2})", "([0-9]{4})"
_WORD = r"[\p{L}\p{M}]{3,12}"
_DAY = r"(?<day>[0-9]{1,2})(?:st|nd|rd|th|er|º|o)?"
_MONTH, _NAMED_YEAR = rf"(?<month>{_WORD})\.?", "(?<year>[0-9]{4})"
_NAMED_DATES = [
    rf"{_EDGE}{_DAY}(?:\.? | de | of |[/.-])?{_MONTH},?(?: del? |[ /-])?{_NAMED_YEAR}{_EDGE}",
    rf"{_MONTH}[ /-]{_DAY}(?:, ?|[ /-]){_NAMED_YEAR}{_EDGE}",
    rf"{_EDGE}{_NAMED_YEAR}(?:\. |[/-]){_MONTH}[ /-]{_DAY}{_EDGE}",
]
# These are quick to compile and to search for, and keep most cells from the patterns that are not.
_MAY_HAVE_A_DATE = "[0-9]{4}|[0-9][/.-]|[ /-][0-9]{2}$|[年년]"
_MAY_LACK_A_DAY = "^[^0-9]*([0-9]+[^0-9]+)?[0-9]+ ?[月월]?$"
_MAY_NAME_A_MONTH = (
    r"[0-9](st|nd|rd|th|er|º|o)?[ /.-]{0,2}(de |of )?[^\x00-@]{3,12}[ ,./-]{0,3}(del? )?[0-9]{4}"
    r"|[^\x00-@]{3}\.?[ /-][0-9]{1,2}(st|nd|rd|th)?[ ,/-]{1,2}[0-9]{4}"
    r"|[0-9]{4}(\. |[/-])[^\x00-@]{3,12}\.?[ /-][0-9]"
)
_TIME = (
    r"(?:t|,? +(?:at )?)(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9](?:\.[0-9]+)?))? ?(?:(?<half>[ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt)?(?:(?<sign>[+-])(?<zone_hour>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)?$"
)
_MIDNIGHT = r"[ t]00:00(:00(\.0+)?)?z?$"
_WEEKDAY = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? "


def is_day_first(cells: pl.Series) -> bool | None:
    """Whether a column writes the day before the month, as 25/12/2020 shows.

    None if no cell tells, or if the column has a good many of both kinds.
    """
    for separator in ("[/-]", r"\. ?"):  # Dates with dots say little about those with slashes.
        pattern = rf"(?:^|\s){_SHORT}{separator}{_SHORT}{separator}(?:[0-9]{{2}}){{1,2}}(?:$|[\s,])"
        parts = cells.str.extract_groups(pattern).struct.unnest().drop_nulls().cast(pl.Int32)
        first, second = parts
        days = int((first.is_between(13, 31) & second.is_between(1, 12)).sum())
        months = int((second.is_between(13, 31) & first.is_between(1, 12)).sum())
        if 100 * (days + months) < parts.height:
            continue  # So few among so many are typing errors.
        if days or months:
            is_dated = 2 * ((first > 31) | (second > 31)).sum() < parts.height
            return days > months if is_dated and 5 * min(days, months) < max(days, months) else None
    return None


def with_plain_dates(cells: pl.Series, day_first: bool | None) -> pl.Series:
    """Rewrite each date in lower-case text as the eight digits YYYYMMDD.

    `day_first` decides where 03/04/1971 could be either, and None reads the month first. A date
    with dots has its day first if it can. A year of two digits counts only in a cell that holds
    nothing else. Unless `day_first` is known, it also needs slashes, since 1.2.10 may be a version.
    """
    return rewritten_where(cells, _MAY_HAVE_A_DATE, partial(_in_any_form, day_first=day_first))


def _in_any_form(cells: pl.Series, day_first: bool | None) -> pl.Series:
    between = "/" if day_first is None else "[/.-]"
    short = rf"^[0-9]{{1,2}}({between}[0-9]{{1,2}}{between}|[ /-]{_WORD}\.?[ /-])[0-9]{{2}}$"
    if cells.str.contains("^[0-9]{1,2}[ /.-].+[ /.-][0-9]{2}$").any():  # `short` compiles slowly
        cells = rewritten_where(cells, short, partial(_with_century, day_first=day_first))
    cells = rewritten_where(cells, _MAY_NAME_A_MONTH, _named)
    cells = rewritten_where(cells, "[年년]", _east_asian)
    cells = rewritten_where(cells, "^[0-9]{4}-[0-9]{2}-[0-9]{2}$", _without_hyphens)
    numeric = r"[0-9](\. ?|[/-])[0-9]{1,2}(\. ?|[/-])[0-9]"
    return rewritten_where(cells, numeric, partial(_numeric, day_first=day_first))


def _without_hyphens(cells: pl.Series) -> pl.Series:
    return cells.str.replace_all("-", "", literal=True)


def as_date(text: pl.Expr, day_first: bool) -> pl.Expr:
    """Parse dates, and give null for other cells. `day_first` decides 03/04/1971.

    A month stands for its first day, and a time with a zone is converted to UTC.
    """
    read = partial(parse_dates, day_first=day_first)
    return text.map_batches(read, pl.Datetime("us"), is_elementwise=True)


def first_year_of(dates: pl.Series) -> int:
    """Return the first of the hundred years in which a column's two-digit years fall.

    The default would split a column that runs from the 30s into the 40s. Such years are taken as
    19xx, like births, unless all other years are 20xx, like due dates.
    """
    short = dates.filter(_has_short_year(dates))
    decades = set(parse_dates(short, day_first=True).dt.year().drop_nulls() // 10 * 10)
    if not {FIRST_YEAR, FIRST_YEAR + 90} <= decades:
        return FIRST_YEAR
    others = decades - {FIRST_YEAR, FIRST_YEAR + 90}
    return FIRST_YEAR + 10 if min(others, default=0) >= 2000 else FIRST_YEAR - 10


def _has_short_year(dates: pl.Series) -> pl.Series:
    return ~dates.cast(pl.String).str.contains(r"^[^:]*[0-9]{4}").fill_null(True)


def parse_dates(cells: pl.Series, day_first: bool, first_year: int = FIRST_YEAR) -> pl.Series:
    """Do what `as_date` does, for a series. Two-digit years count from `first_year`."""
    # Most dates are written in the one way that is quick to read.
    is_plain = cells.cast(pl.String).str.contains("^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}$")
    plain = cells.cast(pl.String).set(~is_plain.fill_null(False), None)
    found = plain.str.strptime(pl.Datetime("us"), "%Y-%m-%d", strict=False)
    if len(rows := (~is_plain).arg_true()):
        found.scatter(rows, _parse_any_form(cells.gather(rows), day_first))
    if first_year != FIRST_YEAR:
        centuries = (found.dt.year() - first_year) // 100 * _has_short_year(cells)
        found = found.dt.offset_by((-100 * centuries).cast(pl.String) + "y")
    return found


def _parse_any_form(cells: pl.Series, day_first: bool) -> pl.Series:
    text = cells.cast(pl.String).str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars()
    has_times = text.str.contains(":", literal=True).any()
    days = (text.str.replace(_TIME, "") if has_times else text).str.replace(_WEEKDAY, "")
    days = rewritten_where(days, _MAY_LACK_A_DAY, _with_first_day)
    digits = with_plain_dates(days, day_first).str.extract(r"^([1-9][0-9]{7})(?:\.| ?\u0433\.?)?$")
    dates = digits.str.strptime(pl.Datetime("us"), "%Y%m%d", strict=False)
    return (dates + _since_midnight(text) if has_times else dates).alias(cells.name)


def _numeric(cells: pl.Series, day_first: bool | None) -> pl.Series:
    # A part that is over 12 is the day, whatever the column's habit.
    late, gap = "(1[3-9]|2[0-9]|3[01])", r"(?:\. ?|[/-])"
    day_month, month_day = "${3}-${2}-${1}", "${3}-${1}-${2}"
    if day_first:
        orders = [
            (rf"(0?[1-9]|1[0-2]){gap}{late}{gap}{_YEAR}", month_day),
            (rf"{_SHORT}{gap}{_SHORT}{gap}{_YEAR}", day_month),
        ]
    else:
        orders = [
            (rf"{late}[/-]{_SHORT}[/-]{_YEAR}", day_month),
            (rf"{_SHORT}\. ?(0?[0-9]|1[0-2])\. ?{_YEAR}", day_month),
            (rf"{_SHORT}{gap}{_SHORT}{gap}{_YEAR}", month_day),
        ]
    text = pl.first().str.replace(_MIDNIGHT, "").str.replace(r"(-[0-9]{2})t([0-9]{2}:)", "$1 $2")
    for pattern, replacement in [
        *orders,
        (rf"{_YEAR}{gap}{_SHORT}{gap}{_SHORT}", "${1}-0${2}-0${3}"),
        (rf"{_YEAR}-0?([0-9]{{2}})-0?([0-9]{{2}})", "${1}${2}${3}"),
    ]:
        text = text.str.replace_all(_EDGE + pattern + _EDGE, replacement)
    return cells.to_frame().select(text).to_series()


def _east_asian(cells: pl.Series) -> pl.Series:
    pattern = rf"{_EDGE}{_YEAR} ?[年년] ?{_SHORT} ?[月월] ?{_SHORT}(?: ?[日일号]|{_EDGE}) ?"
    return cells.str.replace_all(pattern, "${1}-${2}-${3} ").str.strip_chars_end()


def _named(cells: pl.Series) -> pl.Series:
    """Rewrite the dates that name their month, such as 9 march 1971."""
    cells = cells.str.replace(_MIDNIGHT, "")
    for date in _NAMED_DATES:
        cells = rewritten_where(cells, date, partial(_named_in_order, date=date))
    return cells


def _named_in_order(cells: pl.Series, date: str) -> pl.Series:
    # A replacement cannot look a month up, so each cell is cut into pieces around its dates.
    marked = cells.str.replace_all(date, "\x1f${year}\x1e${month}\x1e${day}\x1e${0}\x1f")
    pieces = marked.str.split("\x1f").to_frame("text").with_row_index("cell").explode("text")
    year, month, day, written = pieces["text"].str.split_exact("\x1e", 3).struct.unnest()
    month = month_numbers(month).cast(pl.String).str.zfill(2)
    plain = year + month + day.str.zfill(2)
    pieces = pieces.with_columns(text=pl.coalesce(plain, written, "text"))
    return pieces.group_by("cell", maintain_order=True).agg("text")["text"].list.join("")


def _with_century(cells: pl.Series, day_first: bool | None) -> pl.Series:
    """Rewrite those of the cells that are dates with a year of two digits."""
    year = (cells.str.tail(2).cast(pl.Int32) - FIRST_YEAR) % 100 + FIRST_YEAR
    plain = with_plain_dates(cells.str.head(-2) + year.cast(pl.String), day_first)
    return plain.zip_with(plain.str.to_date("%Y%m%d", strict=False).is_not_null(), cells)


def _with_first_day(cells: pl.Series) -> pl.Series:
    """Give a day to the cells that have only a month and a year."""
    return (
        cells.str.replace(rf"^({_WORD})\.?,?(?: de |[ /-]){_YEAR}$", "1 ${1} ${2}")
        .str.replace(rf"^({_WORD})\.?-([0-9]{{2}})$", "1-${1}-${2}")
        .str.replace(r"^(0?[1-9]|1[0-2])/([12][0-9]{3})$", "${2}-${1}-1")
        .str.replace(r"^(0[1-9]|1[0-2])[.-]((?:19|20)[0-9]{2})$", "${2}-${1}-1")
        .str.replace(r"^([12][0-9]{3})[/-](0[1-9]|1[0-2])$", "${1}-${2}-1")
        .str.replace(rf"^{_YEAR} ?[年년] ?{_SHORT} ?[月월]$", "${1}-${2}-1")
    )


def _since_midnight(cells: pl.Series) -> pl.Series:
    """Parse the time that ends each cell, in UTC: zero if absent, null if impossible."""

    def part(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    half = pl.col("half")
    hour = pl.coalesce(part("hour") % 12 + 12 * (half == "p"), part("hour"))
    zone = (60 * part("zone_hour") + part("zone_minute")) * (1 - 2 * pl.col("sign").eq_missing("-"))
    seconds = 60 * (60 * hour + part("minute") - zone) + part("second")
    time = pl.when(part("hour") < 24).then((seconds * 1e6).round().cast(pl.Int64))
    parts = cells.str.extract_groups(_TIME).struct.unnest()
    return parts.select(time).to_series().cast(pl.Duration("us"))


def check_sortable(cells: pl.Series) -> None:
    """Refuse cells that are mostly dates, unless their order as text is that of time."""
    is_number = cells.str.contains(r"^\s*\d+\s*$")
    dates = cells.filter(parse_dates(cells, day_first=True).is_not_null() & ~is_number)
    odd = dates.filter(~dates.str.contains(r"^\d{4}[/.-]\d\d[/.-]\d\d"))
    # A few that start with their year are only mistyped.
    several = 2 * len(odd) > len(dates) or 10 * (~odd.str.contains(r"^\d{4}")).sum() > len(dates)
    if several and 2 * len(dates) > cells.count():
        date = odd.min()
        raise Mistake(f"Dates such as {date!r} cannot be put in order. Write them as 2025-04-03.")
