"""Looking records' clusters up, and working on whole clusters."""

from collections.abc import Callable

import numpy as np
import polars as pl

from pipeline.api import Clusters, Rows, Stored, Table, Work, distinct
from pipeline.flow.cache import cached

IS_LEAST = pl.col("record") == pl.col("cluster")


def final_cluster(clusters: Stored, records: pl.Series) -> pl.Series:
    """Each record's settled cluster. Any other record is a cluster of its own."""
    found = clusters.get("cluster", records)
    if _are_all_settled(clusters):  # as they mostly are after the last round
        return found.zip_with(found.is_not_null(), records)
    return found.zip_with(clusters.get("settled", records).fill_null(False), records)


def _are_all_settled(clusters: Stored) -> bool:
    def look() -> bool:
        return all(part["settled"].all() for part in clusters.select("settled").tables())

    return clusters.folder.is_local and cached(clusters.folder, (clusters.files, "settled"), look)


def final_clusters_of(clusters: Stored, pairs: Table) -> tuple[pl.Series, pl.Series]:
    """Return the final clusters of the pairs' `left` records, and those of their `right` ones."""
    return final_cluster(clusters, pairs["left"]), final_cluster(clusters, pairs["right"])


def over_whole_clusters(
    work: Work, clusters: Stored, threshold: float, apply: Callable[[Clusters], Table]
) -> Rows:
    """Apply a function to batches of whole clusters."""
    records, tokens = work.records, work.tokens
    context = work.round, threshold, work.clean_sources

    def inside(scores: Table) -> Table:
        left, right = (clusters.get("cluster", scores[end]) for end in ("left", "right"))
        return scores.with_columns(cluster=left).filter(left == right)

    def batch(members: Table, pairs: Table) -> Table:
        ordered = pairs.sort(pl.col("left").cast(pl.UInt64) * 2**32 + pl.col("right"))
        return apply(Clusters(members.sort("record"), records, tokens, ordered, *context))

    pairs = work.scores.select("right", "score").map(inside)
    return work.group(batch, clusters.select("cluster").by("cluster"), pairs.by("cluster"))


def named(labelled: Table) -> Table:
    """Name each cluster after its least record, and drop those of one."""
    records = labelled["record"].cast(pl.UInt32).to_numpy()
    firsts, labels = distinct(labelled["cluster"].hash().to_numpy())
    least = records[firsts]
    np.minimum.at(least, labels, records)
    found = Table({"record": records, "cluster": least.take(labels)})
    return found.filter(np.bincount(labels).take(labels) > 1)
