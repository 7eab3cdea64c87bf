"""Settings of the process that make our own command faster and leaner. None changes a result."""

import atexit
import contextlib
import ctypes
import gc
import os
from collections.abc import Iterator

# The variable with which a user sets each of glibc's options, its number in malloc.h, and our value
MALLOC_OPTIONS = {
    # With an arena for each thread, what one job has freed would seldom serve the next.
    "MALLOC_ARENA_MAX": (-8, 1),
    # Memory that goes back to the system has to be cleared before it is used again.
    "MALLOC_MMAP_THRESHOLD_": (-3, 32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": (-1, 64 * 2**20),
}
ENVIRONMENT = {
    # Our matrices are small, and the threads of BLAS would spin on the cores that the engine needs.
    "OPENBLAS_NUM_THREADS": "1",
    "POLARS_THP": "1",  # Huge pages save a quarter of the time spent in the kernel.
    "_RJEM_MALLOC_CONF": "narenas:1",  # for the allocator of Polars, as for glibc's
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "PYDANTIC_DISABLE_PLUGINS": "1",  # It would search every installed package for them.
}
AVX_512 = "X86_V4 AVX512_ICL AVX512_SPR"  # with which NumPy sorts four times as slowly on Zen 4


def tune_this_process() -> None:
    """Call it before NumPy, Polars and Arrow are imported. The user's own variables stand."""
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    if "NPY_ENABLE_CPU_FEATURES" not in os.environ:  # NumPy refuses both.
        os.environ.setdefault("NPY_DISABLE_CPU_FEATURES", AVX_512)
    with contextlib.suppress(AttributeError, OSError, TypeError):  # where there is no glibc
        for name in MALLOC_OPTIONS.keys() - os.environ.keys():
            ctypes.CDLL(None).mallopt(*MALLOC_OPTIONS[name])


@contextlib.contextmanager
def importing_for_good() -> Iterator[None]:
    """Keep the garbage collector from scanning these modules: that is a sixth of a short run."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(500_000)
        gc.enable()
        atexit.register(gc.freeze)  # This saves a scan of the later ones at exit.
