"""The local engine: a thread for each core, with shuffles that spill to disk if they must."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TypeVar

import polars as pl

from pipeline.engines.paging import paging_out_beyond
from pipeline.flow.arrays import memory_mapped
from pipeline.flow.flow import Progress
from pipeline.flow.rows import Table
from pipeline.flow.stages import Inlet, Output, Stage, slices, stages_of

SHARE_FOR_SHUFFLES = 1 / 8  # The rest is for what is looked up, and for the parts in hand.
MEMORY_FOR_A_BYTE_IN_HAND = 128
THREAD_NAME = "dwm-worker"

T = TypeVar("T")
Sent = list[tuple[Inlet, list[Table]]]  # a task's rows for each part of each of its shuffles


@dataclass
class LocalEngine:
    memory: int
    cores: int = field(default_factory=pl.thread_pool_size)
    is_local = True

    def __str__(self) -> str:
        return "local"

    @property
    def largest_part(self) -> int:
        return self.memory // self.cores // MEMORY_FOR_A_BYTE_IN_HAND

    def run(self, outputs: Sequence[Output], progress: Progress) -> None:
        stages, shuffles = stages_of(outputs), _Shuffles(int(SHARE_FOR_SHUFFLES * self.memory))
        tasks, done = sum(stage.parts for stage in stages), 0
        with paging_out_beyond(self.memory):
            for stage in stages:
                parts = [partial(shuffles.run, stage, part) for part in range(stage.parts)]
                with _running(parts, self.cores) as results:
                    for sent in results:
                        shuffles.deliver(sent)
                        done += 1
                        progress(done / tasks)

    def together(self, functions: Sequence[Callable[[], T]]) -> list[T]:
        if len(functions) < 2 or self.cores == 1:
            return [function() for function in functions]
        first, *others = functions
        with ThreadPoolExecutor(self.cores) as pool:
            answers = pool.map(lambda function: function(), others)
            return [first(), *answers]  # Only this thread is stopped by Ctrl-C.


@contextmanager
def _running(tasks: Sequence[Callable[[], T]], cores: int) -> Iterator[Iterator[T]]:
    """Give the tasks' results in order. None of them is still running when the block ends."""
    # A task that started a job of its own would wait for ever for a free thread.
    if 1 in (len(tasks), cores) or threading.current_thread().name.startswith(THREAD_NAME):
        yield (task() for task in tasks)
        return
    futures: list[Future[T]] = []
    try:
        futures.extend(map(_threads(cores, os.getpid()).submit, tasks))
        yield map(Future.result, futures)
    finally:
        wait([future for future in futures if not future.cancel()])


@cache
def _threads(cores: int, process: int) -> ThreadPoolExecutor:
    """They serve all jobs, since each new thread compiles every regular expression again."""
    return ThreadPoolExecutor(cores, THREAD_NAME)


@dataclass
class _Shuffles:
    room: int  # bytes of shuffled rows that may still be kept in memory
    waiting: dict[tuple[int, int, int], list[Table]] = field(  # by stage, side and part
        default_factory=lambda: defaultdict(list)
    )
    counting: threading.Lock = field(default_factory=threading.Lock)

    def run(self, stage: Stage, part: int) -> Sent:
        sides = [self.waiting.pop((stage.number, side, part)) for side in range(stage.sides)]
        sent = stage.run(part, sides)
        return [(inlet, slices(self._held(table), starts)) for inlet, table, starts in sent]

    def deliver(self, sent: Sent) -> None:
        while sent:
            inlet, pieces = sent.pop()
            for part, piece in enumerate(pieces):
                self.waiting[inlet.stage, inlet.number, part].append(piece)

    def _held(self, table: Table) -> Table:
        with self.counting:
            self.room -= int(table.estimated_size())
            fits = self.room >= 0
        return table if fits else memory_mapped(table)
