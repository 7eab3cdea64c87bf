"""Samples of records that are the same on every engine."""

import polars as pl


def scrambled(record: pl.Expr) -> pl.Expr:
    """A number under 2**32 that is distinct for each record, and unrelated to their order."""
    return record.cast(pl.UInt64) * 2654435761 % 2**32


def in_sample(record: pl.Expr, wanted: int, size: int) -> pl.Expr:
    """True for about `wanted` of the `size` records, and for the same ones on every engine."""
    return scrambled(record) < min(2**32, 2**32 * wanted // max(size, 1))
