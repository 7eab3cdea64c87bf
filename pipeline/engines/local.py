"""The local engine: a thread for each core, with shuffles that spill to disk if they must."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TypeVar

import polars as pl

from pipeline.flow.arrays import memory_mapped
from pipeline.flow.rows import Grouped, Rows, Side, Table, unroll
from pipeline.flow.stored import Sink, Stored

T = TypeVar("T")
Part = Callable[[int], Table]


@dataclass
class LocalEngine:
    memory: int

    def __str__(self) -> str:
        return "local"

    @property
    def cores(self) -> int:
        return pl.thread_pool_size()

    def run(self, rows: Rows, sink: Sink, progress: Callable[[float], None]) -> None:
        # Half of the budget is left for the parts that are being worked on.
        job = _Job(ThreadPoolExecutor(self.cores), self.memory // 2, _count_tasks(rows), progress)
        try:
            compute = job.prepare(rows)
            job.each(lambda part: sink.write(part, compute(part)), range(rows.parts))
        finally:
            job.pool.shutdown(cancel_futures=True)


def _count_tasks(rows: Rows) -> int:
    origin, _ = unroll(rows)
    sides = origin.sides if isinstance(origin, Grouped) else []
    return rows.parts + sum(_count_tasks(side.rows) for side in sides)


@dataclass
class _Job:
    pool: ThreadPoolExecutor
    room: int  # bytes of shuffled rows that may still be kept in memory
    tasks: int
    progress: Callable[[float], None]
    done: int = 0
    counting: threading.Lock = field(default_factory=threading.Lock)

    def each(self, task: Callable[[int], T], parts: range) -> list[T]:
        # A new thread would compile every regular expression again, which small jobs feel.
        run: Callable[..., Iterable[T]] = self.pool.map if len(parts) > 1 else map
        results = []
        for result in run(task, parts):
            results.append(result)
            self.done += 1
            self.progress(self.done / self.tasks)
        return results

    def prepare(self, rows: Rows) -> Part:
        """Run every shuffle under `rows`, and return the function that finishes one part."""
        origin, finish = unroll(rows)
        if isinstance(origin, Stored):
            return lambda part: finish(origin.read(part))
        assert isinstance(origin, Grouped)
        sides = [self.shuffle(side, origin.parts) for side in origin.sides]
        # Popping frees a part's rows as soon as it is computed.
        return lambda part: finish(origin.function(*(pl.concat(side.pop(part)) for side in sides)))

    def shuffle(self, side: Side, parts: int) -> dict[int, list[Table]]:
        compute = self.prepare(side.rows)

        def scatter(part: int) -> list[Table]:
            table, starts = side.arrange(compute(part), parts)
            with self.counting:
                self.room -= int(table.estimated_size())
                fits = self.room >= 0
            held = table if fits else memory_mapped(table)
            return [held[start:end] for start, end in pairwise(starts)]

        sent = self.each(scatter, range(side.rows.parts))
        return {part: [pieces[part] for pieces in sent] for part in range(parts)}
