"""Bind: clusters and scores that obey people's decisions."""

from collections.abc import Sequence

import polars as pl

from pipeline.api import TOLERANCE, Table, Work, union_find
from pipeline.clustering.constraints import FORCED, named, without_rivals
from pipeline.clustering.decisions import Decision, as_table
from pipeline.clustering.members import final_cluster
from pipeline.protocols.outcomes import Saved


def bind(work: Work, decisions: Sequence[Decision], threshold: float) -> Saved:
    """The last round's clusters, joined and rebuilt until they obey."""
    clusters, table = work.clusters, as_table(decisions)
    ends = pl.concat([table["left"], table["right"]])
    homes = Table({"record": ends, "cluster": final_cluster(clusters, ends)})
    touched = pl.col("cluster").is_in(homes["cluster"].implode()) & pl.col("settled")
    members = work.collect(clusters.map(lambda part: part.filter(touched)["record", "cluster"]))
    members = pl.concat([members, homes]).unique("record")

    def inner(scores: Table) -> Table:
        home = pl.col("left", "right").replace_strict(*members, default=None)
        strong = scores.filter(pl.col("score") >= threshold - TOLERANCE)
        left, right = strong.select(home)
        return strong.filter(left == right)["left", "right", "score"]

    same = table.filter("same").select("left", "right", score=FORCED)
    apart = table.filter(~pl.col("same")).with_row_index("rival")
    rivals = [
        apart.select(record=end, rival=pl.col("rival").cast(str)) for end in ("left", "right")
    ]
    if work.clean_sources:
        sources = "source " + work.records.get("source", members["record"])
        rivals.append(members.select("record", rival=sources))
    stars = members.select(left="record", right="cluster")
    joined = union_find(*pl.concat([stars, same.drop("score")]))
    links = pl.concat([same, work.collect(work.scores.map(inner))])
    bound = named(without_rivals(joined, links, pl.concat(rivals)))
    bound = bound.with_columns(settled=True, size=pl.len().over("cluster"))

    untouched = pl.col("settled") & ~pl.col("record").is_in(members["record"].implode())
    kept = clusters.map(lambda part: part.filter(untouched)[bound.columns])
    return Saved(work.index(kept, work.load([bound])))
