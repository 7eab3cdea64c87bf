"""Samples of records that are the same on every engine."""

import polars as pl


def scrambled(record: pl.Expr) -> pl.Expr:
    """Map each record number to a distinct, pseudo-random number under 2**32."""
    return record.cast(pl.UInt64) * 2654435761 % 2**32


def in_sample(record: pl.Expr, wanted: int, size: int) -> pl.Expr:
    """Select about `wanted` of the `size` records, the same ones on every engine."""
    return scrambled(record) < min(2**32, 2**32 * wanted // max(size, 1))
