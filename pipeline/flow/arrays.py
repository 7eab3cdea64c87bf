"""Index arithmetic on columns, and tables that live on disk."""

import tempfile
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

Array = NDArray[Any]


def spans(keys: Array, wanted: Array) -> tuple[Array, Array]:
    """Where the run of each wanted value starts and ends in the sorted `keys`."""
    return np.searchsorted(keys, wanted, side="left"), np.searchsorted(keys, wanted, side="right")


def indices(starts: Array, ends: Array) -> Array:
    """`range(start, end)` for each start and end, joined."""
    lengths = ends - starts
    found: Array = np.repeat(ends - np.cumsum(lengths), lengths)
    found += np.arange(len(found))
    return found


def union_find(left: pl.Series, right: pl.Series) -> pl.DataFrame:
    """Each `record` of these links, and the least of its `cluster`."""
    records, ends = np.unique(pl.concat([left, right]).to_numpy(), return_inverse=True)
    one, other = np.split(ends, 2)
    root = np.arange(len(records))
    while len(one):
        np.minimum.at(root, np.maximum(one, other), np.minimum(one, other))
        while not np.array_equal(root, jumped := root[root]):
            root = jumped
        apart = root[one] != root[other]
        one, other = root[one[apart]], root[other[apart]]
    return pl.DataFrame({"record": records, "cluster": records[root]})


def memory_mapped(table: pl.DataFrame) -> pl.DataFrame:
    """The same table, backed by a nameless file, so that the system can page it out."""
    with tempfile.NamedTemporaryFile(prefix="dwm-") as file:
        table.rechunk().write_ipc(file.file, record_batch_size=max(table.height, 1))
        file.flush()
        with pa.memory_map(file.name) as mapping:
            return pl.DataFrame(pa.ipc.open_file(mapping).read_all())
