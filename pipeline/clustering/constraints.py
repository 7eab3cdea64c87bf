"""Clusters as graphs: naming them, keeping rivals apart, and finding a way through one."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable

import polars as pl

from pipeline.api import Table

FORCED = 2.0  # the score of a link that holds whatever the rivals
MEMBERS_HELD_AGAINST_ALL = 30

Differences = Callable[[Table], Table]  # as `Comparator.differences` gives


def named(labelled: Table) -> Table:
    """Name each cluster after its least record, and drop those of one."""
    groups = labelled.group_by("cluster", maintain_order=True).agg(pl.col("record").cast(pl.UInt32))
    records = pl.col("record")
    return (
        groups.filter(records.list.len() > 1)
        .select(records, cluster=records.list.min())
        .explode("record")
    )


def parted(clusters: Table, scores: Table, differences: Differences) -> Table:
    """A `rival` for each two `record`s of one cluster that have a decisive difference.

    Pairs that were never scored count too, or a sparse record could bridge two people. In a large
    cluster, those are only the pairs of its first members.
    """
    members = clusters.select("record", "cluster").sort("record")
    members = members.filter(pl.len().over("cluster") > 1)
    first = members.filter(pl.int_range(pl.len()).over("cluster") < MEMBERS_HELD_AGAINST_ALL)
    pairs = first.rename({"record": "left"}).join(members.rename({"record": "right"}), on="cluster")
    pairs = pairs.filter(pl.col("left") < pl.col("right"))["left", "right"]

    home = pl.col("left", "right").replace_strict(*members, default=None)
    left, right = scores.select(home)
    inner = scores.filter(left == right)
    unscored = pairs.join(inner, on=["left", "right"], how="anti")
    open_ = pl.concat([unscored, inner.filter(pl.col("score") < 0.5)["left", "right"]])
    apart = open_.filter(differences(open_)["decisive"])
    rival = pl.format("{} {}", "left", "right")
    return pl.concat(apart.select(record=end, rival=rival) for end in ("left", "right"))


def without_rivals(clusters: Table, links: Table, rivals: Table) -> Table:
    """A cluster in which two records have the same `rival` is built again, strongest link first."""
    labelled = clusters.join(rivals, on="record")
    clashes = labelled.filter(pl.struct("cluster", "rival").is_duplicated())
    if clashes.is_empty():
        return clusters
    home = dict(clusters.join(clashes, on="cluster", how="semi")["record", "cluster"].rows())
    groups, labels = {record: [record] for record in home}, defaultdict(set)
    for record, rival in labelled["record", "rival"].rows():
        labels[record].add(rival)
    links = links.filter(pl.col("left").is_in(list(home))).sort(-pl.col("score"), "left", "right")
    for left, right, score in links["left", "right", "score"].rows():
        if home[left] == home.get(right) and groups[left] is not groups[right]:
            smaller, larger = sorted((groups[left], groups[right]), key=len)
            if score == FORCED or labels[smaller[0]].isdisjoint(labels[larger[0]]):
                labels[larger[0]] |= labels[smaller[0]]
                larger += smaller
                groups.update(dict.fromkeys(smaller, larger))
    rebuilt = {record: group[0] for record, group in groups.items()}
    return clusters.with_columns(
        cluster=pl.col("record").replace_strict(rebuilt, default=pl.col("cluster"))
    )


def strongest_path(links: Iterable[tuple[int, int, float]], start: int, end: int) -> list[int]:
    """The records on a way whose weakest link is strongest, or none if there is no way."""
    near = defaultdict(list)
    for left, right, score in links:
        near[left].append((score, right))
        near[right].append((score, left))
    paths, seen = [(-FORCED, 0, [start])], set()
    while paths:
        weakest, steps, path = heapq.heappop(paths)
        if path[-1] == end:
            return path
        if path[-1] not in seen:
            seen.add(path[-1])
            for score, other in near[path[-1]]:
                heapq.heappush(paths, (max(weakest, -score), steps + 1, [*path, other]))
    return []
