"""The tables of a result, each made from the outcomes of its phases."""

from collections.abc import Callable

import polars as pl

from pipeline.api import Stored, Table
from pipeline.graph.declarations import Graph
from pipeline.history import COLUMNS
from pipeline.phases.cleaning.golden import unlisted
from pipeline.planning.plan import Plan
from pipeline.records.names import entity_name, names_of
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
    table, rows = graph.read.outcome(), graph.links.outcome().rows
    records, several = table.rows, table.has_several_sources

    def named(part: Table) -> Table:
        own = records.select("id", "source").row_of_each(part["record"])
        cluster = names_of(records, several, part["least"]).alias("cluster")
        return part.select(own["id"], cluster, "confidence", *[own["source"]] * several, ENTITY)

    return Content(rows.map(named), rows.size, rows.sizes)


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
    shown = ["cluster_name", *about, *(f"value {at}" for at in range(len(best.columns)))]
    content = _selected(best.rows.select(*shown), ENTITY_OF_CLUSTER, *shown)
    return content._replace(header=["entity", "cluster", *about, *best.columns])


def origins(graph: Graph) -> Content:
    best = graph.golden.outcome()
    shown = [f"origin {at}" for at in range(len(best.columns))]
    content = _selected(best.rows.select(*shown), ENTITY_OF_CLUSTER, *shown)
    return content._replace(header=["entity", *best.columns])


def conflicts(graph: Graph) -> Content:
    return _selected(graph.conflicts.outcome().rows, ENTITY_OF_CLUSTER, pl.exclude("cluster"))


def merges(graph: Graph) -> Content:
    """Each cluster keeps the record that it is named after, as its golden record does."""
    best, sizes = graph.golden.outcome().rows, graph.links.outcome().sizes

    def merged(part: Table) -> Table:
        members = part.select(keep="cluster_name", merge=unlisted(part["members"]))
        return members.explode("merge").filter(pl.col("keep") != pl.col("merge"))

    size = graph.read.outcome().rows.size - best.size
    most = [min(size, clusters * max(sizes, default=0)) for clusters in best.sizes]
    return Content(best.select("cluster_name", "members").map(merged), size, most)


def _selected(rows: Stored, *columns: str | pl.Expr) -> Content:
    return Content(rows.map(lambda part: part.select(columns)), rows.size, rows.sizes)
