"""Average link, which one stray link cannot fool."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import polars as pl
from pydantic import Field

from pipeline.api import TOLERANCE, Closure, Clusters, Settings, Table

UNIT = 2**30  # scores are added as integers, so that their order cannot matter


class AverageSettings(Settings):
    expected_pairs: float = Field(default=3.0, gt=0)
    """Scored pairs expected for each record of the smaller cluster. Missing ones count as 0."""


class AverageLink(Closure):
    """Merges two clusters while the mean score between them reaches the threshold."""

    name = "average"
    settings: AverageSettings

    def refine(self, components: Clusters) -> Table:
        members, pairs, least = components.table, components.pairs, components.threshold - TOLERANCE
        # Most components are small and have every pair linked, so nothing could split them.
        links = pairs.filter(pl.col("score") >= least).group_by("cluster").len("links")
        sizes = members.group_by("cluster").len().join(links, on="cluster")
        whole = sizes.filter(
            2 * pl.col("links") == pl.col("len").cast(pl.Int64) * (pl.col("len") - 1)
        )
        rest = pairs.join(whole, on="cluster", how="anti", maintain_order="left")[
            "left", "right", "score"
        ]
        merged = average_link(
            rest.iter_rows(), least, self.settings.expected_pairs, components.rivals
        )
        labels = [(record, records[0]) for records in merged for record in records]
        return pl.concat(
            [
                members.join(whole, on="cluster", how="semi"),
                Table(labels, members.schema, orient="row"),
            ]
        )


@dataclass
class _Cluster:
    records: list[int] = field(default_factory=list)
    rivals: set[object] = field(default_factory=set)
    edges: dict[int, list[int]] = field(default_factory=dict)  # sum and count, shared by both ends


def average_link(
    pairs: Iterable[tuple[int, int, float]],
    least: float,
    expected: float,
    rivals: Mapping[int, object],
) -> list[list[int]]:
    """Always merge the best two clusters next, unless they have records with the same rival."""
    clusters: dict[int, _Cluster] = defaultdict(_Cluster)
    queue = []
    for left, right, score in pairs:
        clusters[left].edges[right] = clusters[right].edges[left] = [round(score * UNIT), 1]
        if score >= least:
            queue.append((-round(score * UNIT) / UNIT, left, right))
    for record, cluster in clusters.items():
        cluster.records.append(record)
        cluster.rivals.update([rivals[record]] if record in rivals else [])

    def mean(one: int, other: int) -> float:
        total, count = clusters[one].edges[other]
        fewer, more = sorted((len(clusters[one].records), len(clusters[other].records)))
        return total / UNIT / max(count, fewer * min(more, expected))

    heapq.heapify(queue)
    while queue:
        promised, one, other = heapq.heappop(queue)
        if one not in clusters or other not in clusters:
            continue
        if (value := mean(one, other)) < -promised:  # a cluster has grown since
            if value >= least:
                heapq.heappush(queue, (-value, one, other))
        elif clusters[one].rivals.isdisjoint(clusters[other].rivals):
            gone, kept = sorted((one, other), key=lambda key: len(clusters[key].edges))
            for third in _absorb(clusters, kept, gone):
                if (value := mean(kept, third)) >= least:
                    heapq.heappush(queue, (-value, min(kept, third), max(kept, third)))
    return [cluster.records for cluster in clusters.values()]


def _absorb(clusters: dict[int, _Cluster], kept: int, gone: int) -> Iterable[int]:
    """Merge one cluster into another, and return those whose edge to it has changed."""
    into, old = clusters[kept], clusters.pop(gone)
    into.records += old.records
    into.rivals |= old.rivals
    del into.edges[gone], old.edges[kept]
    for third, (total, count) in old.edges.items():
        del clusters[third].edges[gone]
        edge = clusters[third].edges[kept] = into.edges.setdefault(third, [0, 0])
        edge[0] += total
        edge[1] += count
    return old.edges
