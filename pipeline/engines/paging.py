"""Keeps memory-mapped copies from filling this process's memory."""

import contextlib
import ctypes
import functools
import os
import threading
import time
from collections.abc import Iterator

import psutil

from pipeline.flow.copies import page_out_copies

SECONDS_BETWEEN_CHECKS, SECONDS_WHEN_NEARLY_FULL = 0.02, 0.004
SECONDS_BETWEEN_TRIMS = 0.2
BYTES_FREE_WHEN_NEARLY_FULL = 2**29
LEAST_SHARE_MAPPED = 1 / 3  # With less, look-ups would do little but fetch their pages again.


@contextlib.contextmanager
def paging_out_beyond(memory: int) -> Iterator[None]:
    """Page the copies out whenever the process has more than `memory` bytes during the block."""
    watcher = _watcher(os.getpid())
    watcher.limits.append(memory)
    watcher.has_work.set()
    try:
        yield
    finally:
        watcher.limits.remove(memory)


class _Watcher(threading.Thread):
    """One serves all jobs, since starting a thread would take a tenth of a small job's time."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.limits: list[int] = []  # those of the blocks that are running
        self.has_work = threading.Event()

    def run(self) -> None:
        process, is_nearly_full, trimmed = psutil.Process(), False, 0.0
        while self.has_work.wait():
            self.has_work.clear()
            time.sleep(SECONDS_WHEN_NEARLY_FULL if is_nearly_full else SECONDS_BETWEEN_CHECKS)
            if limits := self.limits.copy():
                self.has_work.set()
                memory, used = min(limits), process.memory_info()
                is_nearly_full = memory - used.rss < BYTES_FREE_WHEN_NEARLY_FULL
                mapped = getattr(used, "shared", 0)  # Only Linux tells.
                if used.rss > memory and mapped > LEAST_SHARE_MAPPED * memory:
                    page_out_copies()
                if used.rss > memory and time.monotonic() > trimmed + SECONDS_BETWEEN_TRIMS:
                    trimmed = time.monotonic()
                    _trim_the_heap()


def _trim_the_heap() -> None:
    """Have glibc give back what has been freed, which it otherwise keeps for later."""
    with contextlib.suppress(AttributeError, OSError, TypeError):  # where there is no glibc
        ctypes.CDLL(None).malloc_trim(0)


@functools.cache
def _watcher(process: int) -> _Watcher:
    (watcher := _Watcher()).start()
    return watcher
