"""Lazy data sets: they are described here, and computed later by an engine."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

Table = pl.DataFrame
PAIR = ["left", "right"]


class Rows:
    """A data set in parts (partitions). A function sees only one part at a time."""

    @property
    def parts(self) -> int:
        raise NotImplementedError

    def read(self, part: int, *sides: Table) -> Table:
        """Compute one part in this process. A grouping must be given its rows of each side."""
        raise NotImplementedError

    def tables(self) -> Iterator[Table]:
        """Read each part in turn, in this process. No grouping can be read so."""
        return map(self.read, range(self.parts))

    def map(self, function: Callable[[Table], Table]) -> Rows:
        """Apply `function` to each part. It is called on empty parts too."""
        return Mapped(self, function)

    def by(self, *columns: str | pl.Expr) -> Side:
        """For `Work.group`: rows that agree in these columns go to the same part."""
        return Side(self, lambda parts: pl.struct(columns).hash() % parts)

    def by_range(self, key: str | pl.Expr, end: int) -> Side:
        """For `Work.group`: give each part an equal range of an integer key from 0 to `end`."""
        number = pl.col(key) if isinstance(key, str) else key
        return Side(self, lambda parts: number.cast(pl.UInt64) // (end // parts + 1))

    def by_borders(self, key: pl.Expr, borders: pl.Series) -> Side:
        """For `Work.group`: start a new part at each of the sorted `borders` of the key."""
        return Side(self, lambda _: pl.lit(borders).search_sorted(key, side="right"))

    def by_sample(self, key: pl.Expr, sample: pl.Series) -> Side:
        """For `Work.group`: give each part a range of `key`, balanced by a sample of it."""
        ordered = sample.sort()

        def route(parts: int) -> pl.Expr:
            quantiles = [len(sample) * part // parts for part in range(1, parts) if len(sample)]
            return pl.lit(ordered.gather(quantiles)).search_sorted(key, side="right")

        return Side(self, route)


@dataclass(frozen=True)
class Mapped(Rows):
    source: Rows
    function: Callable[[Table], Table]

    @property
    def parts(self) -> int:
        return self.source.parts

    def read(self, part: int, *sides: Table) -> Table:
        return self.function(self.source.read(part, *sides))


@dataclass(frozen=True)
class Side:
    """One input of a grouping, with the rule that sends each of its rows to a part."""

    rows: Rows
    route: Callable[[int], pl.Expr]

    def arrange(self, table: Table, parts: int) -> tuple[Table, list[int]]:
        """Sort the rows by destination part, and return them with each part's start offset."""
        if parts == 1 or table.is_empty():
            return table, [0, *[table.height] * parts]
        destinations = table.select(self.route(parts)).to_series()
        routes = destinations.to_numpy()
        if destinations.is_sorted():
            return table, np.searchsorted(routes, np.arange(parts + 1, dtype=routes.dtype)).tolist()
        routes = routes.astype(np.min_scalar_type(parts))  # narrow integers sort in linear time
        starts = np.cumsum(np.bincount(routes, minlength=parts))
        order = np.argsort(routes, kind="stable").astype(np.uint32)
        return table.gather(order), [0, *starts.tolist()]


@dataclass(frozen=True)
class Grouped(Rows):
    function: Callable[..., Table]
    sides: Sequence[Side]
    count: int
    beside: Rows | None = None  # stored rows, whose part the function gets first, with no shuffle

    @property
    def parts(self) -> int:
        return self.count

    def read(self, part: int, *sides: Table) -> Table:
        unshuffled = [self.beside.read(part)] if self.beside else []
        return self.function(*unshuffled, *sides)


@dataclass(frozen=True)
class Made(Rows):
    """Rows of which each part is what a function returns, such as a piece of a file."""

    functions: Sequence[Callable[[], Table]]

    @property
    def parts(self) -> int:
        return len(self.functions)

    def read(self, part: int, *sides: Table) -> Table:
        return self.functions[part]()


def sorted_by(table: Table, key: str) -> Table:
    """Sort the rows stably. Polars would copy them even if they were in order."""
    return table if table[key].is_sorted() else table.rechunk().sort(key, maintain_order=True)


def least_rows(table: Table, count: int, number: pl.Expr, *ties: pl.Expr | str) -> Table:
    """Return the first rows in order of a number without nulls, and then of the `ties`."""
    if table.height > count:
        values = table.select(number).to_series().to_numpy()
        table = table.gather(np.flatnonzero(values <= np.partition(values, count)[count]))
    return table.sort(number, *ties).head(count)


def scrambled(record: pl.Expr) -> pl.Expr:
    """Map each record number to a distinct, pseudo-random number under 2**32."""
    return record.cast(pl.UInt64) * 2654435761 % 2**32


def in_sample(record: pl.Expr, wanted: int, size: int) -> pl.Expr:
    """Select about `wanted` of the `size` records, the same ones on every engine."""
    return scrambled(record) < min(2**32, 2**32 * wanted // max(size, 1))
