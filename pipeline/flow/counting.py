"""Tables of distinct integer keys in order, each with its `frequency`."""

import numpy as np
import polars as pl

from pipeline.flow.arrays import Array, runs
from pipeline.flow.rows import Table


def frequencies(name: str, keys: Array) -> Table:
    """Count the keys. Their column gets this name."""
    ordered = np.sort(keys)
    starts = runs(ordered)
    return Table({name: ordered[starts[:-1]], "frequency": np.diff(starts).astype(np.uint32)})


def summed_frequencies(*tables: Table) -> Table:
    """Add up each key's frequencies, of which some may be negative, and leave out a sum of 0.

    It is quickest if the rows are a few runs that are each in order.
    """
    keys, counts = (column.to_numpy() for column in pl.concat(tables, how="vertical_relaxed"))
    order = np.argsort(keys, kind="stable")
    keys = keys.take(order)
    starts = runs(keys)
    sums = np.diff(np.append(0, counts.take(order).cumsum(dtype=np.int64)).take(starts))
    found = Table({tables[0].columns[0]: keys[starts[:-1]], "frequency": sums.astype(np.uint32)})
    return found if sums.all() else found.filter(sums > 0)
