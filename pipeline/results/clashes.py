"""The constraints that others have overruled, under their records' names."""

import polars as pl

from pipeline.api import Table
from pipeline.clustering.constraints import CLASHES
from pipeline.graph.declarations import Graph
from pipeline.records.names import record_name

CLASHES_NAMED = 3


def named_clashes(graph: Graph) -> Table:
    """Return `left`, `right`, the constraint that was `overruled`, and the one that won, `by`."""
    table, is_bound = graph.read.outcome(), graph.decisions or graph.rules
    clashes = Table(graph.bind.outcome().clashes if is_bound else [], CLASHES, orient="row")

    def names(records: pl.Series) -> pl.Series:
        found = Table({column: table.rows.get(column, records) for column in ("source", "id")})
        return found.select(record_name(table.has_several_sources).alias(records.name)).to_series()

    return clashes.with_columns(names(clashes[end]) for end in ("left", "right"))


def notes_on_clashes(graph: Graph) -> list[str]:
    if (clashes := named_clashes(graph)).is_empty():
        return []
    listed = [
        f"{by} beat {overruled} for {left!r} and {right!r}"
        for left, right, overruled, by in clashes.head(CLASHES_NAMED).rows()
    ]
    rest = f" The table clashes lists {clashes.height:,} in all." if graph.rules else ""
    return [f"Constraints clashed: {'; '.join(listed)}.{rest}"]
