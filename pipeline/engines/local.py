"""One machine: a thread for each core, and shuffles that stay in memory while they fit."""

import functools
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import polars as pl

from pipeline.flow.arrays import memory_mapped
from pipeline.flow.rows import Grouped, Rows, Side, Table, unroll
from pipeline.flow.stored import Sink, Stored

T = TypeVar("T")
Part = Callable[[int], Table]


class LocalEngine:
    def __init__(self, memory: int) -> None:
        self.memory = memory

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


class _Job:
    def __init__(
        self, pool: ThreadPoolExecutor, room: int, tasks: int, progress: Callable[[float], None]
    ) -> None:
        self.pool, self.room, self.tasks, self.progress = pool, room, tasks, progress
        self.done = 0
        self.counting = threading.Lock()

    def each(self, task: Callable[[int], T], parts: Iterable[int]) -> list[T]:
        results = []
        for result in self.pool.map(task, parts):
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
        # Popping lets go of a part's rows as soon as it has been worked on.
        return lambda part: finish(origin.function(*(pl.concat(side.pop(part)) for side in sides)))

    def shuffle(self, side: Side, parts: int) -> dict[int, list[Table]]:
        scatter = functools.partial(self.scatter, self.prepare(side.rows), side, parts)
        sent = self.each(scatter, range(side.rows.parts))
        return {part: [pieces[part] for pieces in sent] for part in range(parts)}

    def scatter(self, compute: Part, side: Side, parts: int, part: int) -> list[Table]:
        table, starts = side.arrange(compute(part), parts)
        with self.counting:
            self.room -= int(table.estimated_size())
            fits = self.room >= 0
        held = table if fits else memory_mapped(table)
        return [held[start:end] for start, end in pairwise(starts)]
