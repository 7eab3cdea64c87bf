"""The local engine: a thread for each core, with shuffles that spill to disk if they must."""

import mmap
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import polars as pl

from pipeline.flow.arrays import LEAST_BYTES_MAPPED, table_in, write_as_one_batch
from pipeline.flow.copies import mapped_copy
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
        try:
            for stage in stages:
                # A new thread would compile every regular expression again, which small jobs feel.
                each: Callable[..., Iterable[Sent]] = pool.map if stage.parts > 1 else map
                for sent in each(partial(shuffles.run, stage), range(stage.parts)):
                    shuffles.deliver(sent)
                    done += 1
                    progress(done / tasks)
        finally:
            pool.shutdown(cancel_futures=True)

    def together(self, functions: Sequence[Callable[[], T]]) -> list[T]:
        if len(functions) < 2 or self.cores == 1:
            return [function() for function in functions]
        with ThreadPoolExecutor(self.cores) as pool:
            return list(pool.map(lambda function: function(), functions))


@dataclass
class _Shuffles:
    room: int  # bytes of shuffled rows that may still be kept in memory
    waiting: dict[tuple[int, int, int], list[Table]] = field(  # by stage, side and part
        default_factory=lambda: defaultdict(list)
    )
    spilled: list[weakref.ref[mmap.mmap]] = field(default_factory=list)
    counting: threading.Lock = field(default_factory=threading.Lock)

    def run(self, stage: Stage, part: int) -> Sent:
        sides = [self.waiting.pop((stage.number, side, part)) for side in range(stage.sides)]
        sent = stage.run(part, sides)
        held = [(inlet, slices(self._held(table), starts)) for inlet, table, starts in sent]
        # A file lasts until its last piece is read, and the others would stay in this process.
        for spilled in self.spilled:
            if (content := spilled()) is not None:
                content.madvise(mmap.MADV_DONTNEED)
        return held

    def deliver(self, sent: Sent) -> None:
        while sent:
            inlet, pieces = sent.pop()
            for part, piece in enumerate(pieces):
                self.waiting[inlet.stage, inlet.number, part].append(piece)

    def _held(self, table: Table) -> Table:
        with self.counting:
            self.room -= int(table.estimated_size())
            fits = self.room >= 0
        if fits or table.estimated_size() < LEAST_BYTES_MAPPED:
            return table
        content = mapped_copy(partial(write_as_one_batch, table))
        self.spilled.append(weakref.ref(content))
        return table_in(content)
