"""Decorators that compile a plugin's loops with Numba."""

import contextlib
import functools
import sys
import threading
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

from pipeline.compiling.prefetching import tell_numba_of_prefetch
from pipeline.fingerprints import package_fingerprint
from pipeline.storage.node_folders import private_folder

F = TypeVar("F", bound=Callable[..., Any])
OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
# Without Numba's runtime a function cannot make arrays, but it counts no references either.
BARE = {"_nrt": False, "forceinline": True}

_helpers: list[Callable[..., Any]] = []  # those that Numba does not know yet
_registering = threading.Lock()


def compiled(function: F) -> F:
    """Compile a function with Numba, cached on disk and callable from many threads.

    Import such a function only where it runs, since importing Numba is slow.
    """
    return _cached(function, OPTIONS)


def compiled_bare(function: F) -> F:
    """Like `compiled`, but faster, for a loop that makes no arrays."""
    return _cached(function, OPTIONS | BARE)


def inlined(function: F) -> F:
    """Mark a helper that makes no arrays, to be compiled into each compiled function that calls it.

    It compiles sooner than a function of its own. Python code that calls it runs it uncompiled.
    """
    _helpers.append(function)
    if "numba" in sys.modules:  # Otherwise no run may ever need it.
        numba_with_helpers()
    return function


def numba_with_helpers() -> Any:
    """Import Numba, and tell it of the `inlined` functions."""
    import numba.extending

    with _registering:
        _register_prefetch()
        while _helpers:
            numba.extending.register_jitable(**OPTIONS, **BARE)(_helpers.pop())
    return numba


@functools.cache
def _register_prefetch() -> None:
    tell_numba_of_prefetch(BARE)


def _cached(function: F, options: dict[str, Any]) -> F:
    numba = numba_with_helpers()
    # Numba's cache would not notice a change in another file, so its name covers the package.
    function.__qualname__ += "_" + package_fingerprint(function.__module__.partition(".")[0])[:8]
    jit = functools.partial(numba.njit, function, nogil=True, **options)
    with contextlib.suppress(RuntimeError):  # Numba finds no folder that it can write to
        return cast(F, jit(cache=True))
    config = numba.config
    usual = config.CACHE_DIR
    try:
        config.CACHE_DIR = str(private_folder("numba"))  # for a user with no home, as on YARN
        return cast(F, jit(cache=True))
    except (OSError, RuntimeError):
        _warn_of_no_cache()
        return cast(F, jit())
    finally:
        config.CACHE_DIR = usual


@functools.cache
def _warn_of_no_cache() -> None:
    advice = "To start faster, set NUMBA_CACHE_DIR to a writable folder."
    warnings.warn(f"Compiled loops cannot be kept. {advice}", stacklevel=3)
