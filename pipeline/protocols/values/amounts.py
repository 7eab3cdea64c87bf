"""Reading numbers and amounts."""

import polars as pl


def as_number(text: pl.Expr) -> pl.Expr:
    """Null for a cell that is no number."""
    number = text.str.strip_chars().cast(pl.Float64, strict=False)
    return pl.when(number.is_finite()).then(number + 0.0)
