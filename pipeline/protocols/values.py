"""What a cell means: a number, a date, or nothing at all."""

import re

import numpy as np
import polars as pl

from pipeline.errors import Mistake
from pipeline.flow.rows import Table

FILLER = "|".join(
    [
        r"#?n/a|n\.a\.?|none|unknown|missing|tb[acd]|x{3,}|#\w+[!?]",
        r"not (available|applicable|known|given|provided|specified)",
        r"(test|no-?e?mail|none|na|no-?reply|unknown|declined|refused)@\S+",
        r"0{3,}|1{7,}|5{7,}|9{5,}|0?1234567890?|1?9000101|18991230|99991231|00010101",
    ]
)
"""A pattern for what people enter in place of a value, in lower case and with bare digits."""

_SPACED_FILLER = re.sub(r"(?<!{)\d", r"(\g<0>[ ()./-]*)", FILLER)  # such as 000-000-0000
_NULLS = "(?-i:NULL|null|NaN|nan|NA)"  # Null, Nan and Na are names
_TIMES = ["", " %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p"]
_DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d %B %Y", "%d-%b-%Y", "%B %d, %Y"]
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_ANY_DATE = "|".join(
    [
        r"\d{4}[/.-]\d\d?[/.-]\d\d?|\d\d?[/.-]\d\d?[/.-]\d{4}|\d\d?/\d\d?/\d\d",
        rf"\d\d?[ -]{_MONTH}[ -]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}",
    ]
)


def is_filler(text: pl.Expr) -> pl.Expr:
    """Whether a cell is blank, or only stands in for a value."""
    return text.str.contains(rf"(?i)^(\+\d+ )?[\s(]*({_SPACED_FILLER}|{_NULLS}|[\p{{Pd}}?.]*)\s*$")


def folded(text: pl.Expr) -> pl.Expr:
    """In lower case, and without accents."""
    return text.str.normalize("NFKD").str.replace_all(r"[\u0300-\u036f]", "").str.to_lowercase()


def as_number(text: pl.Expr) -> pl.Expr:
    """Null for a cell that is no number."""
    number = text.str.strip_chars().cast(pl.Float64, strict=False)
    return pl.when(number.is_finite()).then(number + 0.0)


def as_date(text: pl.Expr, day_first: bool) -> pl.Expr:
    """Null for a cell that is no date. `day_first` decides where 03/04/1971 could be either."""
    bare = text.str.strip_chars().str.replace(r"(\d)T(\d)", "${1} ${2}")
    bare = pl.when(bare.str.contains(r"\d{4}")).then(bare)  # %Y would take 71 for the year 71
    orders = ["%d/%m/%Y", "%d-%m-%Y", "%m/%d/%Y", "%m-%d-%Y"][:: 1 if day_first else -1]
    moment = pl.Datetime("us")
    zoned = bare.str.strptime(moment, "%Y-%m-%d %H:%M:%S%.f%#z", strict=False)
    readings = (
        bare.str.strptime(moment, day + time, strict=False)
        for day in [*_DAYS, *orders]
        for time in _TIMES
    )
    found = [zoned.dt.replace_time_zone(None), *readings]
    return pl.coalesce(pl.when(one.dt.year() > 999).then(one) for one in found)


def check_sortable(cells: pl.Series) -> None:
    """Refuse cells that are mostly dates, unless their order as text is that of time."""
    dates = cells.filter(cells.str.contains(rf"^\s*({_ANY_DATE})([ T]|$)"))
    odd = dates.filter(~dates.str.contains(r"^\d{4}[/.-]\d\d[/.-]\d\d"))
    # A few that start with their year are only mistyped.
    several = 2 * len(odd) > len(dates) or 10 * (~odd.str.contains(r"^\d{4}")).sum() > len(dates)
    if several and 2 * len(dates) > cells.count():
        raise Mistake(
            f"Dates such as {odd.min()!r} cannot be put in order. Write them as 2025-04-03."
        )


def cells_of(records: Table, group: str = "cells") -> dict[str, pl.Series]:
    """The user's columns by name. None keeps that as its own: Polars may take it for a pattern."""
    return {column.name: column.alias("cell") for column in records[group].struct.unnest()}


def filled_cells(records: Table, wholes: dict[str, str] | None = None) -> Table:
    """`record`, `column` and `text`, record by record and from left to right.

    A column that `wholes` lists as a part of another goes under that one's name.
    """
    columns, wholes = records["cells"].struct.unnest(), wholes or {}
    kinds = pl.Enum(columns.columns)
    ordered = sorted(
        columns, key=lambda one: columns.get_column_index(wholes.get(one.name, one.name))
    )
    names = pl.Series([wholes.get(one.name, one.name) for one in ordered], dtype=kinds)
    row, column = np.divmod(np.arange(columns.height * columns.width), columns.width)
    cells = {
        "record": records["record"].gather(row),
        "column": names.gather(column),
        "text": pl.concat(ordered).gather(column * columns.height + row),
    }
    return Table(cells).filter(pl.col("text") != "")
