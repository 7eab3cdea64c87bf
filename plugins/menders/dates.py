"""Corrects impossible dates of birth, such as 19495-10-19."""

import numpy as np
import polars as pl

from pipeline.api import Table, as_date, is_filler

from .edits import one_edit_apart
from .suspects import no_corrections


def impossible_dates(spellings: Table) -> Table:
    """Correct each invalid date that is one edit from the only valid date in its cluster."""
    groups, is_lone = spellings["group"].to_numpy(), spellings["votes"].to_numpy() == 1
    one, other = one_edit_apart(spellings["text"], groups, is_lone)
    if not len(one):
        return no_corrections(spellings)
    text, is_concerned = pl.col("text"), np.isin(groups, groups[one])
    spellings = spellings.with_row_index("row").filter(is_concerned).filter(~is_filler(text))
    spellings = spellings.with_columns(date=as_date(text, day_first=True))
    wrong = spellings.filter(pl.col("date").is_null(), text.str.contains("^[^?*_xX]+$"))
    right = spellings.drop_nulls("date").filter(pl.col("group").is_unique())
    near = Table({"row": one, "row2": other}).cast(pl.UInt32)
    pairs = wrong.join(near, on="row").join(right.select(row2="row", text2="text"), on="row2")
    return pairs.select("record", "column", value="text2", reason=pl.lit("typo"))
