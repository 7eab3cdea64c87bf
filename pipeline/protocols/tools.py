"""Small things that let a plugin be fast and still give one answer."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

import polars as pl

from pipeline.fingerprints import package_fingerprint

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """Compile with Numba, for use from many threads. Import such a function only where it runs.

    One whose name starts with an underscore is compiled only as a part of those that call it.
    """
    return _compile(function)


def compiled_bare(function: F) -> F:
    """The same for a loop that makes no arrays. It counts no references, so calls are cheap."""
    return _compile(function, _nrt=False, forceinline=True)


def _compile(function: F, **options: Any) -> F:
    import numba
    from numba.extending import register_jitable

    options |= {"error_model": "numpy", "no_cfunc_wrapper": True}
    if function.__name__.startswith("_"):
        return register_jitable(**options)(function)
    # Numba's cache would not notice a change in another file, so its name covers the package.
    function.__qualname__ += "_" + package_fingerprint(function.__module__.partition(".")[0])[:8]
    try:
        dispatcher = numba.njit(cache=True, nogil=True, **options)(function)
    except RuntimeError:  # no folder for the cache is writable, so each run compiles anew
        _warn_of_no_cache()
        return cast(F, numba.njit(nogil=True, **options)(function))
    if not options.get("_nrt", True):
        # Numba would first load all of its compiler, which a cached bare loop does not need.
        dispatcher._cache.load_overload = dispatcher._cache._load_overload
    return cast(F, dispatcher)


@functools.cache
def _warn_of_no_cache() -> None:
    advice = "To start faster, set NUMBA_CACHE_DIR to a writable folder."
    warnings.warn(f"Compiled loops cannot be kept. {advice}", stacklevel=3)


def scrambled(record: pl.Expr) -> pl.Expr:
    """A number under 2**32 that is distinct for each record, and unrelated to their order."""
    return record.cast(pl.UInt64) * 2654435761 % 2**32


def in_sample(record: pl.Expr, wanted: int, size: int) -> pl.Expr:
    """True for about `wanted` of the `size` records, and for the same ones on every engine."""
    return scrambled(record) < min(2**32, 2**32 * wanted // max(size, 1))
