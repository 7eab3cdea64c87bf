"""The tables of a result, each made from the outcomes of its phases."""

from collections.abc import Callable

import polars as pl

from pipeline.api import Stored, Table
from pipeline.graph.declarations import Graph
from pipeline.history import COLUMNS
from pipeline.planning.plan import Plan
from pipeline.records.names import entity_name
from pipeline.results import history as runs
from pipeline.results.clashes import named_clashes
from pipeline.results.writing import Content

ENTITY, PREVIOUS = (entity_name(pl.col(name)).alias(name) for name in ("entity", "previous"))
ENTITY_OF_CLUSTER = entity_name(pl.col("cluster")).alias("entity")


def tables(plan: Plan, cleans: bool) -> dict[str, Callable[[Graph], Content]]:
    """Return the name of each table that a Link or a Wash writes, with what makes it."""
    makers = [links, changes, history]
    if cleans:
        makers += [cleaned, golden, origins, corrections, conflicts, merges]
    if plan.constraints:
        makers.append(clashes)
    if plan.settings.pairs:
        makers.append(pairs)
    return {maker.__name__: maker for maker in makers}


def links(graph: Graph) -> Content:
    source = ["source"] if graph.read.outcome().has_several_sources else []
    return _selected(graph.links.outcome().rows, "id", "cluster", "confidence", *source, ENTITY)


def changes(graph: Graph) -> Content:
    return _selected(graph.changes.outcome().rows, "change", ENTITY, PREVIOUS, "records")


def history(graph: Graph) -> Content:
    return Content.of(Table(runs.history(graph)).select(COLUMNS))


def clashes(graph: Graph) -> Content:
    return Content.of(named_clashes(graph))


def pairs(graph: Graph) -> Content:
    return _selected(graph.pairs.outcome().rows, pl.all())


def cleaned(graph: Graph) -> Content:
    return Content.of(graph.clean.outcome().rows, list(graph.read.outcome().header))


def corrections(graph: Graph) -> Content:
    record, column = pl.col("name").alias("record"), pl.col("column").cast(str)
    return _selected(graph.mend.outcome().rows, record, column, "old", "new", "reason")


def golden(graph: Graph) -> Content:
    best, about = graph.golden.outcome(), ["size", "members", "certainty"]
    content = _selected(best.rows, ENTITY_OF_CLUSTER, "cluster_name", *about, r"^value \d+$")
    return content._replace(header=["entity", "cluster", *about, *best.columns])


def origins(graph: Graph) -> Content:
    best = graph.golden.outcome()
    content = _selected(best.rows, ENTITY_OF_CLUSTER, r"^origin \d+$")
    return content._replace(header=["entity", *best.columns])


def conflicts(graph: Graph) -> Content:
    return _selected(graph.conflicts.outcome().rows, ENTITY_OF_CLUSTER, pl.exclude("cluster"))


def merges(graph: Graph) -> Content:
    """Each cluster keeps the record that it is named after, as its golden record does."""
    members = graph.gather.outcome().rows.select("cluster_name", "name")
    merged = members.map(lambda part: part.filter(pl.col("name") != pl.col("cluster_name")))
    size = members.size - graph.golden.outcome().rows.size
    return Content(merged, size, members.sizes, ["keep", "merge"])


def _selected(rows: Stored, *columns: str | pl.Expr) -> Content:
    return Content(rows.map(lambda part: part.select(columns)), rows.size, rows.sizes)
