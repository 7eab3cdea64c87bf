"""The tables of a result, each made from the outcomes of its phases."""

from collections.abc import Callable, Sequence
from operator import itemgetter

import polars as pl

from pipeline.api import Stored, Table
from pipeline.graph.declarations import Graph
from pipeline.history import COLUMNS
from pipeline.phases.adding.reach import entities_concerned
from pipeline.phases.cleaning.golden import unlisted
from pipeline.planning.plan import Plan
from pipeline.records.names import entity_name, names_of
from pipeline.results import history as runs
from pipeline.results.clashes import named_clashes
from pipeline.results.splicing import Difference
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
    table = graph.read.outcome()
    records, several = table.rows, table.has_several_sources

    def named(part: Table) -> Table:
        own = records.select("id", *["source"] * several).row_of_each(part["record"])
        cluster = names_of(records, several, part["least"]).alias("cluster")
        source = [own["source"]] if several else []
        return part.select(own["id"], cluster, "confidence", *source, ENTITY)

    return _shaped(graph, "links", named)


def changes(graph: Graph) -> Content:
    return _selected(graph.changes.outcome().rows, "change", ENTITY, PREVIOUS, "records")


def history(graph: Graph) -> Content:
    return Content.of(Table(runs.history(graph)).select(COLUMNS))


def clashes(graph: Graph) -> Content:
    return Content.of(named_clashes(graph))


def pairs(graph: Graph) -> Content:
    return _selected(graph.pairs.outcome().rows, pl.all())


def cleaned(graph: Graph) -> Content:
    content = _shaped(graph, "clean", lambda part: part.drop("line"))
    return content._replace(header=list(graph.read.outcome().header))


def corrections(graph: Graph) -> Content:
    columns = pl.col("name").alias("record"), pl.col("column").cast(str), "old", "new", "reason"
    return _shaped(graph, "mend", lambda part: part.select(columns))


def golden(graph: Graph) -> Content:
    columns, rates = graph.golden.outcome().columns, graph.rate.outcome().rows
    first, values = ["cluster_name", "size", "members"], [f"value {n}" for n in range(len(columns))]

    def with_certainty(part: Table) -> Table:
        certainty = rates.get("certainty", part["cluster"])
        return part.select(ENTITY_OF_CLUSTER, *first, certainty, *values)

    content = _shaped(graph, "golden", with_certainty, [*first, *values])
    return content._replace(header=["entity", "cluster", "size", "members", "certainty", *columns])


def origins(graph: Graph) -> Content:
    columns = graph.golden.outcome().columns
    shown = [f"origin {at}" for at in range(len(columns))]
    content = _shaped(graph, "golden", lambda part: part.select(ENTITY_OF_CLUSTER, *shown), shown)
    return content._replace(header=["entity", *columns])


def conflicts(graph: Graph) -> Content:
    columns = ENTITY_OF_CLUSTER, pl.exclude("cluster")
    return _shaped(graph, "conflicts", lambda part: part.select(columns))


def merges(graph: Graph) -> Content:
    """Each cluster keeps the record that it is named after, as its golden record does."""
    best, sizes = graph.golden.outcome().rows, graph.links.outcome().sizes

    def merged(part: Table) -> Table:
        members = part.select(keep="cluster_name", merge=unlisted(part["members"]))
        return members.explode("merge").filter(pl.col("keep") != pl.col("merge"))

    size = graph.read.outcome().rows.size - best.size
    most = [min(size, clusters * max(sizes, default=0)) for clusters in best.sizes]
    needed = ["cluster_name", "members", "size"]
    content = _shaped(graph, "golden", merged, needed, lines=pl.col("size") - 1)
    return content._replace(size=size, most_rows=most)


def _shaped(
    graph: Graph,
    phase: str,
    shape: Callable[[Table], Table],
    columns: Sequence[str] = (),
    lines: pl.Expr | None = None,
) -> Content:
    """Make a table of a phase's rows, of which `shape` needs these `columns` or else all."""
    rows: Stored = getattr(graph, phase).outcome().rows
    rows = rows.select(*columns) if columns else rows
    content = Content(rows.map(shape), rows.size, rows.sizes)
    if (revision := graph.revision) is None:
        return content
    if rows.key == "cluster":
        keys = revision.entities.outcome().rows.map(entities_concerned)
    else:
        keys = revision.records.outcome().rows.map(itemgetter([rows.key]))
    earlier = getattr(revision.earlier, phase).outcome().rows
    return content._replace(
        difference=Difference(earlier.sparingly(), rows.sparingly(), keys, shape, lines)
    )


def _selected(rows: Stored, *columns: str | pl.Expr) -> Content:
    return Content(rows.map(lambda part: part.select(columns)), rows.size, rows.sizes)
