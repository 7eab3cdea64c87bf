"""Which earlier entity's id each present cluster inherits.

An entity has a new version whenever it is merged or split, and each record has a `history` of the
versions that it has been in, the latest first. A cluster asks for the id of the version that is
most like it. If several ask for one id, the one most like a version of it wins, and the others ask
for their next choice. So entities that were merged and part again get their own ids back.

Likeness is the Jaccard index over the earlier records that are present. New records and departed
ones have no part in it, so an entity keeps its id however much it grows or shrinks.
"""

import polars as pl

from pipeline.api import Rows, Stored, Table, Work
from pipeline.clustering.members import final_cluster

VERSION = ["entity", "version"]
# A row with no stored history has only ever been in the first version of its entity.
HISTORY = pl.col("history").fill_null(
    pl.concat_list(pl.struct("entity", version=pl.lit(0, pl.UInt32)))
)


def inherit(work: Work, known: Rows, given: Stored | None = None) -> Stored:
    """By `cluster`: its `entity`, and the `version` of it that is most like it, with `likeness`.

    `known` has each recognised `record` with its `history`. The clusters and ids of an earlier
    call's result, `given`, are left out.
    """
    wanted = _claims(work, known)
    claims = work.save(wanted if given is None else _still_open(work, wanted, given))
    while True:
        marked = work.group(_with_favourites, claims.by("cluster"))
        remaining = work.save(work.group(_without_losers, marked.by("entity")))
        if remaining.size == claims.size:
            return work.index(remaining.map(lambda part: part.filter("favourite")), key="cluster")
        claims = remaining


def _claims(work: Work, known: Rows) -> Rows:
    """A row for each cluster and each version of an entity that it could inherit."""
    clusters = work.clusters

    def placed(part: Table) -> Table:
        return part.select("history", cluster=final_cluster(clusters, part["record"]))

    def overlaps(members: Table) -> Table:
        age = pl.int_ranges(pl.col("history").list.len(), dtype=pl.UInt32)
        each = members.with_columns(age=age, members=pl.len().over("cluster"))
        each = each.explode("history", "age").unnest("history")
        return each.group_by("cluster", *VERSION).agg(
            pl.first("members"), pl.mean("age"), shared=pl.len(), current=pl.min("age") == 0
        )

    def with_likeness(part: Table) -> Table:
        shared = pl.col("shared")
        size = shared.sum().over(VERSION)
        part = part.with_columns(likeness=shared / (size + pl.col("members") - shared))
        # A few records that once passed through another entity have no claim to its id.
        return part.filter(pl.col("current") | (2 * shared >= size))

    by_cluster = work.group(overlaps, known.map(placed).by("cluster"))
    return work.group(with_likeness, by_cluster.by("entity"))


def _still_open(work: Work, claims: Rows, given: Stored) -> Rows:
    def free(claims: Table, taken: Table) -> Table:
        return claims.filter(~given.has(claims["cluster"])).join(taken, on="entity", how="anti")

    return work.group(free, claims.by("entity"), given.by("entity"))


def _with_favourites(claims: Table) -> Table:
    """A cluster prefers the likest version, then the one it had last, then the oldest entity."""
    ranked = claims.sort(-pl.col("likeness"), "age", *VERSION)
    return ranked.with_columns(favourite=pl.col("cluster").is_first_distinct())


def _without_losers(claims: Table) -> Table:
    """An entity prefers the likest cluster, then that of its oldest version, then the least."""
    ranked = claims.filter("favourite").sort(-pl.col("likeness"), "version", "cluster")
    losers = ranked.filter(~pl.col("entity").is_first_distinct())
    return claims.join(losers, on=["cluster", "entity"], how="anti")
