"""Small things that let a plugin be fast and still give one answer."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import polars as pl

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """Compile with Numba, for use from many threads. Import such a function only where it runs.

    The result is cached by the function's own file, and not by those of the functions it calls.
    """
    import numba

    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def scrambled(record: pl.Expr) -> pl.Expr:
    """A number under 2**32 that is distinct for each record, and unrelated to their order."""
    return record.cast(pl.UInt64) * 2654435761 % 2**32


def in_sample(record: pl.Expr, wanted: int, size: int) -> pl.Expr:
    """True for about `wanted` of the `size` records, and for the same ones on every engine."""
    return scrambled(record) < min(2**32, 2**32 * wanted // max(size, 1))
