"""Recognises a column of months by its values. April, May and June are also given names."""

import polars as pl

from pipeline.api import Column, as_date

MOST_SPELLINGS = 24  # each month in full, and shortened


def names_months(column: Column) -> bool:
    is_one_word = column.share(r"^\p{L}{3,10}\.?$") > 0.95
    if not is_one_word or column.values.str.to_lowercase().n_unique() > MOST_SPELLINGS:
        return False
    dates = ("1 " + column.values.unique() + " 2000").to_frame()
    return bool(dates.select(as_date(pl.first(), True).is_not_null().all()).item())
