"""Each record's `lot`, a hash of its cells, and the sample of the records with the least lots."""

import functools

import numpy as np
import polars as pl

from pipeline.api import Stored, Table, Work, runs, stable_order

LARGEST_SAMPLE, COPIES_SAMPLED = 5_000, 100
LOTS = 2**32


def lots(cells: Table) -> pl.Series:
    """Hash each row's cells, regardless of the order of the columns."""
    sums = functools.reduce(np.add, (one.alias("").hash().to_numpy() >> 32 for one in cells))
    return pl.Series(sums).hash().cast(pl.UInt32, wrap_numerical=True)


def sample_of(work: Work, records: Stored, drawn: Stored | None = None) -> list[int]:
    """Return the records with the smallest `lot`, with a limit on identical copies.

    `drawn` has the `first_lots` of each part, if they are known already.
    """
    needed = greatest_lot_needed(records.size)
    for limit in dict.fromkeys([needed, LOTS]):  # A table full of copies needs the second.
        if drawn is None or limit != needed:
            drawn = work.save(records.select("lot").map(functools.partial(first_lots, limit)))
        parts = zip(drawn.tables(), records.bounds, strict=True)
        numbered = (part.with_columns(pl.col("row") + first) for part, (first, _) in parts)
        if (chosen := _first(pl.concat(numbered))).height == LARGEST_SAMPLE:
            break
    return chosen["row"].to_list()


def greatest_lot_needed(records: int) -> int:
    return min(LOTS, 2 * LOTS * LARGEST_SAMPLE // max(records, 1))


def first_lots(limit: int, part: Table) -> Table:
    rows = np.flatnonzero(part["lot"].to_numpy() <= min(limit, LOTS - 1)).astype(np.uint32)
    drawn = Table({"row": rows, "lot": part["lot"].gather(rows)})
    return drawn if drawn.height <= LARGEST_SAMPLE else _first(drawn)


def _first(lots: Table) -> Table:
    """The rows are in order."""
    order = stable_order(drawn := lots["lot"].to_numpy())
    starts = runs(drawn[order])
    copy = np.arange(lots.height) - starts[:-1].repeat(np.diff(starts))
    return lots.gather(order[copy < COPIES_SAMPLED][:LARGEST_SAMPLE])
