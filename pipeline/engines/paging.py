"""Keeps memory-mapped copies from filling this process's memory."""

import contextlib
import threading
from collections.abc import Iterator

import psutil

from pipeline.flow.copies import page_out_copies

SECONDS_BETWEEN_CHECKS = 0.02
LEAST_SHARE_MAPPED = 1 / 3  # With less, look-ups would do little but fetch their pages again.


@contextlib.contextmanager
def paging_out_beyond(memory: int) -> Iterator[None]:
    """Page the copies out whenever the process has more than `memory` bytes during the block."""
    process, done = psutil.Process(), threading.Event()

    def watch() -> None:
        while not done.wait(SECONDS_BETWEEN_CHECKS):
            used = process.memory_info()
            mapped = getattr(used, "shared", 0)  # Only Linux tells.
            if used.rss > memory and mapped > LEAST_SHARE_MAPPED * memory:
                page_out_copies()

    (watcher := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
