"""Token helpers that several kinds of plugin share."""

import numpy as np
import polars as pl

from pipeline.flow.arrays import Array, enum_numbers, runs
from pipeline.flow.rows import Table

# Decimal digits, and the raised, lowered and circled ones that Python also counts.
_DIGIT = (
    r"\p{Nd}\u00b2\u00b3\u00b9\u1369-\u1371\u19da\u2070\u2074-\u2079\u2080-\u2089\u2460-\u2468"
    r"\u2474-\u247c\u2488-\u2490\u24ea\u24f5-\u24fd\u24ff\u2776-\u277e\u2780-\u2788\u278a-\u2792"
    r"\U00010a40-\U00010a43\U00010e60-\U00010e68\U00011052-\U0001105a\U0001f100-\U0001f10a"
)


def is_number(text: pl.Expr) -> pl.Expr:
    """`str.isdigit` for a whole column."""
    return text.str.contains(f"^[{_DIGIT}]+$")


def cell_places(tokens: Table) -> tuple[Array, Array]:
    """Return each token's position in its cell, from 0, and that cell's number of tokens."""
    starts = runs(tokens["record"].to_numpy(), enum_numbers(tokens["column"]))
    starts = starts.astype(np.int32)
    lengths = np.diff(starts)
    cell = np.zeros(tokens.height, np.int32)
    cell[starts[1:-1]] = 1
    np.cumsum(cell, out=cell)
    return np.arange(tokens.height, dtype=np.int32) - starts.take(cell), lengths.take(cell)


def emphases(places: Array, lengths: Array) -> Array:
    """Weigh tokens, up to 1. The first words of a short cell say most about a record."""
    weights: Array = 1 / np.sqrt(((6 + places) * (8 + lengths)).astype(np.float32) / 48)
    return weights
