"""The local engine: a thread for each core, with shuffles that spill to disk if they must."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import polars as pl

from pipeline.engines.paging import paging_out_beyond
from pipeline.flow.arrays import memory_mapped
from pipeline.flow.flow import Progress
from pipeline.flow.rows import Table
from pipeline.flow.stages import Inlet, Output, Stage, slices, stages_of

SHARE_FOR_SHUFFLES = 1 / 8  # The rest is for what is looked up, and for the parts in hand.

T = TypeVar("T")
Sent = list[tuple[Inlet, list[Table]]]  # a task's rows for each part of each of its shuffles


@dataclass
class LocalEngine:
    memory: int
    is_local = True

    def __str__(self) -> str:
        return "local"

    @property
    def cores(self) -> int:
        return pl.thread_pool_size()

    def run(self, outputs: Sequence[Output], progress: Progress) -> None:
        stages, pool, done = stages_of(outputs), ThreadPoolExecutor(self.cores), 0
        shuffles = _Shuffles(int(SHARE_FOR_SHUFFLES * self.memory))
        tasks = sum(stage.parts for stage in stages)
        with paging_out_beyond(self.memory), ExitStack() as stack:
            stack.callback(pool.shutdown, cancel_futures=True)
            for stage in stages:
                # A new thread would compile every regular expression again, which small jobs feel.
                each: Callable[..., Iterable[Sent]] = pool.map if stage.parts > 1 else map
                for sent in each(partial(shuffles.run, stage), range(stage.parts)):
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
