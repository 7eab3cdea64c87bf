"""Corrects impossible dates of birth, such as 19495-10-19."""

import polars as pl

from pipeline.api import Table, as_date, is_filler

from .suspects import no_corrections
from .typos import edits


def impossible_dates(spellings: Table) -> Table:
    """Correct each invalid date that is one edit from the only valid date in its cluster."""
    if spellings.is_empty():
        return no_corrections(spellings)
    text = pl.col("text")
    spellings = spellings.filter(~is_filler(text)).with_columns(date=as_date(text, day_first=True))
    wrong = spellings.filter(pl.col("date").is_null(), text.str.contains("^[^?*_xX]+$"), votes=1)
    right = spellings.drop_nulls("date").filter(pl.col("group").is_unique())
    pairs = wrong.join(right, on="group", suffix="2")
    pairs = pairs.filter(edits(pairs["text"], pairs["text2"]) == 1)
    return pairs.select("record", "column", value="text2", reason=pl.lit("typo"))
