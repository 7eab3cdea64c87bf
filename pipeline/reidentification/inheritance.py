"""Decides which previous entity's id each current cluster inherits.

An entity gets a new version whenever it is merged or split, and each record has a `history` of the
versions that it has been in, latest first. Each cluster claims the id of the most similar version.
If several claim one id, the most similar wins, and the others try their next choice. So entities
that were merged and are split again get their old ids back.

Similarity is the Jaccard index over the previous records that are still present. New and departed
records do not count, so an entity keeps its id however much it grows or shrinks.
"""

from functools import partial
from operator import itemgetter

import numpy as np
import polars as pl

from pipeline.api import Rows, Stored, Table, Work, distinct
from pipeline.clustering.members import final_cluster

VERSION = ["entity", "version"]
GRANT = ["cluster", *VERSION, "likeness"]
# A row with no stored history has only ever been in the first version of its entity.
HISTORY = pl.col("history").fill_null(
    pl.concat_list(pl.struct("entity", version=pl.lit(0, pl.UInt32)))
)


def steady_clusters(work: Work, found: Rows) -> Stored:
    """Return each `cluster` that is all of one entity, which has never had another version.

    No other can claim its id, so it keeps that without a contest. Most clusters are of this kind.
    `found` has the earlier rows, and any `record` that they now are. One with `fingerprints` makes
    its entity unsteady, so that the steady ones have no past to hand on.
    """
    clusters = work.clusters

    def mentions(part: Table) -> Table:
        present = part["record", "entity", "history", "fingerprints"].drop_nulls("record")
        is_plain = present["history"].is_null() & present["fingerprints"].is_null()
        plain = present["record", "entity"].filter(is_plain)
        versions = present.filter(~is_plain).select(HISTORY).to_series().explode()
        cluster = final_cluster(clusters, plain["record"])
        # A doubtful cluster's members stand alone, though they have its size.
        is_linked = clusters.get("settled", cluster).fill_null(False)
        size = (clusters.get("size", cluster) * is_linked).fill_null(1).clip(1)
        others = versions.struct.unnest().select("entity", cluster=pl.lit(0, pl.UInt32), size=0)
        own = plain.select("entity", cluster=cluster, size=size)
        return pl.concat([own, others.drop_nulls()], how="vertical_relaxed")

    def unanimous(part: Table) -> Table:
        firsts, entity = distinct(part["entity"].to_numpy())
        cluster, size = part["cluster"].to_numpy(), part["size"].to_numpy()
        agrees = (cluster == cluster[firsts][entity]) & (size == np.bincount(entity)[entity])
        return Table({"cluster": cluster[firsts][np.bincount(entity, ~agrees) == 0]})

    return work.index(work.group(unanimous, found.map(mentions).by("entity")), key="cluster")


def inherit(work: Work, known: Rows, given: Rows | None = None) -> Stored:
    """Return the `entity` and `version` that each `cluster` inherits, with their `likeness`.

    `known` has each re-identified `record` with its `history`. The `cluster`s and `entity`s
    that are `given` already are left out.
    """
    wanted = _claims(work, known)
    wanted = wanted if given is None else _still_open(work, wanted, given)
    # Most clusters are the only claimant of their only choice, and so need no contest.
    granted, claims = work.save_all(
        (wanted.map(lambda part: part.filter("is_sole")[GRANT]), None),
        (wanted.map(lambda part: part.filter(~pl.col("is_sole"))), None),
    )
    while claims.size:
        marked = work.group(_with_favourites, claims.by("cluster"))
        remaining = work.save(work.group(_without_losers, marked.by("entity")))
        if remaining.size == claims.size:
            won = remaining.map(lambda part: part.filter("favourite")[GRANT])
            return work.index(granted, won, key="cluster")
        claims = remaining
    return work.index(granted, key="cluster")


def _claims(work: Work, known: Rows) -> Rows:
    """Return a row for each cluster and each entity version that it could inherit."""
    clusters = work.clusters

    def with_cluster(part: Table) -> Table:
        return part.select("history", cluster=final_cluster(clusters, part["record"]))

    def overlaps(members: Table) -> Table:
        age = pl.int_ranges(pl.col("history").list.len(), dtype=pl.UInt32)
        each = members.with_columns(age=age, members=pl.len().over("cluster"))
        each = each.explode("history", "age").unnest("history")
        claims = each.group_by("cluster", *VERSION).agg(
            pl.first("members"), pl.mean("age"), shared=pl.len(), current=pl.min("age") == 0
        )
        return claims.with_columns(is_sole=pl.col("cluster").is_unique())

    def with_likeness(part: Table) -> Table:
        shared = pl.col("shared")
        size = shared.sum().over(VERSION)
        part = part.with_columns(
            likeness=shared / (size + pl.col("members") - shared),
            is_sole=pl.col("is_sole") & pl.col("entity").is_unique(),
        )
        # A few records that once passed through another entity have no claim to its id.
        return part.filter(pl.col("current") | (2 * shared >= size))

    by_cluster = work.group(overlaps, known.map(with_cluster).by("cluster"))
    return work.group(with_likeness, by_cluster.by("entity"))


def _still_open(work: Work, claims: Rows, given: Rows) -> Rows:
    for key in ("entity", "cluster"):
        taken = given.map(itemgetter([key])).map(Table.drop_nulls)
        claims = work.group(partial(Table.join, on=key, how="anti"), claims.by(key), taken.by(key))
    return claims


def _with_favourites(claims: Table) -> Table:
    """Mark each cluster's best claim: the most similar, then latest, then oldest entity."""
    ranked = claims.sort(-pl.col("likeness"), "age", *VERSION)
    return ranked.with_columns(favourite=pl.col("cluster").is_first_distinct())


def _without_losers(claims: Table) -> Table:
    """Give each entity to its best claimant, and drop the other claims that favour it."""
    ranked = claims.filter("favourite").sort(-pl.col("likeness"), "version", "cluster")
    losers = ranked.filter(~pl.col("entity").is_first_distinct())
    return claims.join(losers, on=["cluster", "entity"], how="anti")
