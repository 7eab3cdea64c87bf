"""`Flow` computes data sets on whichever engine the run uses."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn, Protocol, Self, TypeVar, cast

import polars as pl

from pipeline.flow import dispatch
from pipeline.flow.parts import Shard
from pipeline.flow.rows import Grouped, Made, Rows, Side, Table
from pipeline.flow.sink import MemorySink, Sink
from pipeline.flow.stages import Output
from pipeline.flow.stored import Stored
from pipeline.storage.location import Location

BYTES_IN_A_PART = 6 * 2**20
# A shuffle's cost grows with the square of the parts, so beyond so many they grow as memory allows.
MANY_PARTS = 48
LEAST_BYTES_WORTH_A_CORE = 2**19
FEWEST_ROWS_WORTH_A_JOB = 5_000

T = TypeVar("T")
Progress = Callable[[float], None]  # called with the fraction of a job that is done


class Engine(Protocol):
    @property
    def cores(self) -> int:
        """How many parts it can work on at once."""

    @property
    def is_local(self) -> bool:
        """Whether its workers are this process, so that a job saves the driver nothing."""

    @property
    def largest_part(self) -> int:
        """How many bytes of input a worker has the memory for, or 0 if that is not known."""

    def run(self, outputs: Sequence[Output], progress: Progress) -> None:
        """Run one job, which computes every part of each data set into its sink."""

    def together(self, functions: Sequence[Callable[[], T]]) -> list[T]:
        """Call functions that do not depend on each other, and so may share their jobs."""


@dataclass(frozen=True)
class Flow:
    """Runs jobs and saves their rows in `folder`. It cannot be sent to a worker; rows can."""

    engine: Engine
    folder: Location
    fixed_parts: int | None = None
    progress: Progress = lambda share: None
    compresses: bool = False

    @property
    def parts(self) -> int:
        """How many parts a grouping makes by default."""
        return self.parts_for(0)

    def parts_for(self, input_bytes: int) -> int:
        cores = max(1, min(self.engine.cores, input_bytes // LEAST_BYTES_WORTH_A_CORE))
        size = max(BYTES_IN_A_PART, min(input_bytes // MANY_PARTS, self.engine.largest_part))
        return self.fixed_parts or cores * max(1, math.ceil(input_bytes / size / cores))

    def group(self, function: Callable[..., Table], *sides: Side, parts: int | None = None) -> Rows:
        """Shuffle the sides, and call `function` on each part with one table for each side."""
        return Grouped(function, sides, parts or self.parts)

    # Saving

    @property
    def compressing(self) -> Self:
        """The same flow, for columns of numbers that are kept for long and seldom looked up."""
        return replace(self, compresses=True)

    def save(self, rows: Rows, key: str | None = None) -> Stored:
        """Compute the rows now, so that they can be used twice or looked up by `key`."""
        return self.save_all((rows, key))[0]

    def save_all(self, *wanted: tuple[Rows, str | None]) -> list[Stored]:
        """Save several data sets, each by its key, in one job. What they share is computed once."""
        return self.run_job(wanted, [])[0]

    def run_job(
        self, to_save: Sequence[tuple[Rows, str | None]], to_collect: Sequence[Rows]
    ) -> tuple[list[Stored], list[Table]]:
        """Do the work of `save_all` and that of `collect_all` in one job."""
        saved = [(rows, Sink.within(self.folder, key, self.compresses)) for rows, key in to_save]
        collected = [
            (rows, MemorySink() if self.engine.is_local else Sink.within(self.folder))
            for rows in to_collect
        ]
        self.engine.run([*saved, *collected], self.progress)
        return (
            [sink.stored(rows.parts) for rows, sink in saved],
            [pl.concat(sink.tables(rows.parts)) for rows, sink in collected],
        )

    def save_and_collect(
        self, rows: Rows, key: str | None, summary: Callable[[Table], Table]
    ) -> tuple[Stored, Table]:
        """Save the rows and, in the same job, collect a small summary of each part."""
        (saved,), (summaries,) = self.run_job([(rows, key)], [rows.map(summary)])
        return saved, summaries

    def save_and_total(
        self, rows: Rows, key: str | None, /, **amounts: pl.Expr
    ) -> tuple[Stored, dict[str, int]]:
        """Save the rows and, in the same job, sum each expression over them."""
        saved, sums = self.save_and_collect(rows, key, partial(_sums, amounts))
        return saved, sums.sum().row(0, named=True)

    def load(self, tables: Iterable[Shard], key: str | None = None) -> Stored:
        """Make a data set of one or more tables that the driver produces in turn."""
        sink, parts = Sink.within(self.folder, key), 0
        for table in tables:
            sink.write(parts, table)
            parts += 1
        return sink.stored(parts)

    def listed(self, keys: pl.Series) -> Stored:
        """Make a data set of a few keys. Its `has` is quicker than Polars' `is_in`."""
        return self.load([keys.unique().to_frame("key")], "key")

    def concat(self, first: Stored, *others: Stored) -> Stored:
        """Return one data set with the parts of all. Remote ones lose their files to it."""
        sink = Sink.within(self.folder, first.key)
        files = [rows.folder / name for rows in (first, *others) for name in rows.files]
        for part, file in enumerate(files):
            sink.adopt(part, file)
        whole = sink.stored(len(files))
        return whole.numbered(first.key) if first.key and first.counted else whole

    # Bringing something small to the driver

    def collect(self, rows: Rows) -> Table:
        """Return all the rows as one table. Use it for small things, such as a sample."""
        return self.collect_all(rows)[0]

    def collect_all(self, *data_sets: Rows) -> list[Table]:
        """Collect several data sets in one job."""
        return self.run_job([], data_sets)[1]

    def total(self, rows: Stored, /, **amounts: pl.Expr) -> dict[str, int]:
        """Sum each integer or Boolean expression over all rows."""
        needed = {name for amount in amounts.values() for name in amount.meta.root_names()}
        by_part = rows.select(*sorted(needed)).map(partial(_sums, amounts))
        sums = pl.concat(by_part.tables()) if self._is_at_hand(rows) else self.collect(by_part)
        return sums.sum().row(0, named=True)

    def find(self, rows: Stored, keys: pl.Series) -> Table:
        """Like `rows.find`, for the driver, to which a cluster then sends only those rows."""
        if self._is_at_hand(rows):
            return rows.find(keys)
        if keys.is_empty():
            return rows.empty()
        assert rows.key is not None
        is_wanted = pl.col(rows.key).is_in(keys.drop_nulls().unique().implode())
        found = self.collect(rows.map(lambda part: part.filter(is_wanted)))
        return found.sort(rows.key, maintain_order=True)

    def excerpt(self, rows: Stored, keys: pl.Series) -> Stored:
        """Return a data set in which the driver can look these keys up without fetching all."""
        return rows if self._is_at_hand(rows) else self.load([self.find(rows, keys)], rows.key)

    def _is_at_hand(self, rows: Stored) -> bool:
        """Whether the driver may as well read all the rows itself."""
        return self.engine.is_local or rows.size < FEWEST_ROWS_WORTH_A_JOB

    # Calling functions

    def together(self, *functions: Callable[[], Any]) -> list[Any]:
        """Call functions on the driver that do not depend on each other. They share their jobs."""
        return self.engine.together(functions)

    def each(self, functions: Sequence[Callable[[], T]]) -> list[T]:
        """Have workers call the functions, and return their answers, which must be small."""
        if self.engine.is_local or not functions:
            return self._each_here(functions)
        answers = self.save(Made([partial(dispatch.answered, one) for one in functions]))
        return [cast(T, dispatch.answer_in(table)) for table in answers.tables()]

    def each_reading(self, tasks: Sequence[tuple[Location, Callable[[], T]]]) -> list[T]:
        """Like `each`, for functions that each read a user's file.

        The driver calls those whose files the workers cannot see, and all if they are very small.
        """
        files = {file for file, _ in tasks if dispatch.may_be_in_reach(file)}
        is_a_job = not self.engine.is_local and (
            self.fixed_parts or dispatch.are_worth_a_job(files)
        )
        stamps = {file: file.stamp for file in files if is_a_job}
        offered = {
            at: partial(dispatch.if_in_reach, file, stamps[file], function)
            for at, (file, function) in enumerate(tasks)
            if file in stamps
        }
        answers: dict[int, Any] = {
            at: answer
            for at, answer in zip(offered, self.each([*offered.values()]), strict=True)
            if not isinstance(answer, dispatch.OutOfReach)
        }
        left = {at: function for at, (_, function) in enumerate(tasks) if at not in answers}
        answers |= dict(zip(left, self._each_here([*left.values()]), strict=True))
        return [answers[at] for at in range(len(tasks))]

    def _each_here(self, functions: Sequence[Callable[[], T]]) -> list[T]:
        if len(functions) < 2:
            return [function() for function in functions]
        pool = ThreadPoolExecutor(pl.thread_pool_size())
        try:
            return list(pool.map(lambda function: function(), functions))
        finally:
            pool.shutdown(cancel_futures=True)

    def __reduce__(self) -> NoReturn:
        raise TypeError("`work` cannot go to a worker: take what the function needs from it first")


def _sums(amounts: dict[str, pl.Expr], part: Table) -> Table:
    def total(column: pl.Series) -> pl.Series:
        wide = column if column.dtype == pl.Boolean else column.cast(pl.Int64)
        return pl.Series(column.name, [wide.sum()], pl.Int64)

    return Table([total(part.select(**{name: one}).to_series()) for name, one in amounts.items()])
