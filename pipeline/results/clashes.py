"""The constraints that others have overruled, under their records' names."""

import polars as pl

from pipeline.api import Table
from pipeline.clustering.constraints import CLASHES
from pipeline.graph.declarations import Graph

CLASHES_NAMED = 3


def named_clashes(graph: Graph) -> Table:
    """Return `left`, `right`, the constraint that was `overruled`, and the one that won, `by`."""
    clashes = graph.bind.outcome().clashes if graph.decisions or graph.rules else []
    return Table(clashes, dict.fromkeys(CLASHES, pl.String), orient="row")


def notes_on_clashes(graph: Graph) -> list[str]:
    if (clashes := named_clashes(graph)).is_empty():
        return []
    listed = [
        f"{by} beat {overruled} for {left!r} and {right!r}"
        for left, right, overruled, by in clashes.head(CLASHES_NAMED).rows()
    ]
    rest = f" The table clashes lists {clashes.height:,} in all." if graph.rules else ""
    return [f"Constraints clashed: {'; '.join(listed)}.{rest}"]
