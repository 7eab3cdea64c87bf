"""Polars expressions for the roles' `label` methods, over each token's `cell` and `text`."""

import polars as pl

TEXT, CELL = pl.col("text"), pl.col("cell")
IS_FIRST = CELL.ne_missing(CELL.shift())
IS_LAST = CELL.ne_missing(CELL.shift(-1))
HAS_DIGIT = TEXT.str.contains(r"\d")


def before(value: pl.Expr) -> pl.Expr:
    """Return the value for the previous token of the same cell, or null."""
    return pl.when(~IS_FIRST).then(value.shift())


def so_far(condition: pl.Expr) -> pl.Expr:
    """Count the tokens of the cell, up to and including this one, that meet a condition."""
    met = condition.fill_null(False).cast(pl.UInt32)
    return met.cum_sum() - pl.when(IS_FIRST).then(met.cum_sum() - met).forward_fill()


def first_of(otherwise: str, **conditions: pl.Expr) -> pl.Expr:
    """Return the name of the first condition that a token meets, or else `otherwise`."""
    names = (pl.when(condition).then(pl.lit(name)) for name, condition in conditions.items())
    return pl.coalesce(*names, pl.lit(otherwise))


def spellings(text: str) -> dict[str, str]:
    """Parse groups such as `st street, rd road`, mapping each word to the first of its group."""
    return {word: group.split()[0] for group in text.split(",") for word in group.split()}
