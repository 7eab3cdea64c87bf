"""`Flow` computes data sets on whichever engine the run uses."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NoReturn, Protocol

import polars as pl

from pipeline.flow.rows import Grouped, Rows, Side, Table
from pipeline.flow.stored import Sink, Stored
from pipeline.storage.location import Location

BYTES_IN_A_PART = 6 * 2**20
LEAST_BYTES_WORTH_A_CORE = 2**19

Progress = Callable[[float], None]  # called with the fraction of a job that is done


class Engine(Protocol):
    @property
    def cores(self) -> int:
        """How many parts it can work on at once."""

    def run(self, rows: Rows, sink: Sink, progress: Progress) -> None:
        """Compute every part of `rows` into the sink."""


@dataclass(frozen=True)
class Flow:
    """Runs jobs and saves their rows in `folder`. It cannot be sent to a worker; rows can."""

    engine: Engine
    folder: Location
    fixed_parts: int | None = None
    progress: Progress = lambda share: None

    @property
    def parts(self) -> int:
        """How many parts a grouping makes by default."""
        return self.parts_for(0)

    def parts_for(self, input_bytes: int) -> int:
        cores = max(1, min(self.engine.cores, input_bytes // LEAST_BYTES_WORTH_A_CORE))
        return self.fixed_parts or cores * max(1, math.ceil(input_bytes / BYTES_IN_A_PART / cores))

    def group(self, function: Callable[..., Table], *sides: Side, parts: int | None = None) -> Rows:
        """Shuffle the sides, and call `function` on each part with one table for each side."""
        return Grouped(function, sides, parts or self.parts)

    def save(self, rows: Rows, key: str | None = None) -> Stored:
        """Compute the rows now, so that they can be used twice or looked up by `key`."""
        sink = Sink.within(self.folder, key)
        self.engine.run(rows, sink, self.progress)
        return sink.stored(rows.parts)

    def load(self, tables: Iterable[Table]) -> Stored:
        """Make a data set of one or more tables that the driver produces in turn."""
        sink, parts = Sink.within(self.folder), 0
        for table in tables:
            sink.write(parts, table)
            parts += 1
        return sink.stored(parts)

    def concat(self, first: Stored, second: Stored) -> Stored:
        """Return one data set with the parts of both. Remote ones lose their files to it."""
        sink = Sink.within(self.folder, first.key)
        files = [rows.folder / name for rows in (first, second) for name in rows.files]
        for part, file in enumerate(files):
            sink.adopt(part, file)
        both = sink.stored(len(files))
        return both.numbered(first.key) if first.key and first.counted else both

    def collect(self, rows: Rows) -> Table:
        """Return all the rows as one table. Use it for small things, such as a sample."""
        return pl.concat(self.save(rows).tables())

    def __reduce__(self) -> NoReturn:
        raise TypeError("`work` cannot go to a worker: take what the function needs from it first")
