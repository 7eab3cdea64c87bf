"""The compiled loop of average link."""

import math
from typing import NamedTuple

import numpy as np

from pipeline.api import Array, compiled_bare, inlined, roots

UNIT = 2**30  # scores are added as integers, so that their order cannot matter
NONE = -1
CROWDED = 4


class Clusters(NamedTuple):
    """Each starts as one record, and goes by the number of one of its records."""

    parent: Array  # itself, until it is merged into another
    size: Array
    degree: Array  # how many ends of edges it has had
    first_end: Array
    rival: Array
    next_rival: Array  # a ring of the cluster's records that have one, and of its own
    seen: Array  # by rival


class Edges(NamedTuple):
    """Edge `e` has the ends `2 * e` and `2 * e + 1`."""

    cluster: Array  # at each end
    next_end: Array  # at the same cluster
    total: Array
    scored: Array  # 0 once the edge is gone
    buckets: Array  # a hash table of the edges, by their two clusters
    next_in_bucket: Array
    value: Array  # its mean when that was last worked out. The true one is no greater
    best: Array  # a tournament: the best edge under each node


def average_link(
    left: Array, right: Array, scores: Array, rivals: Array, least: float, expected: float
) -> Array:
    """Always merge the best two clusters next, unless they have records with the same rival.

    Records are numbered from 0, and `rivals` has a number or `NONE` for each. Returns their labels.
    """
    records, count = len(rivals), len(scores)
    leaves = 1 << count.bit_length()
    own, ones, nobody = np.arange(records), np.ones(records, np.int64), np.full(records, NONE)
    seen = np.full(rivals.max(initial=0) + 1, NONE)
    clusters = Clusters(own, ones, 0 * ones, nobody, rivals.astype(np.int64), own.copy(), seen)
    edges = Edges(
        cluster=np.stack([left, right], axis=1, dtype=np.int64).ravel(),
        next_end=np.empty(2 * count, np.int64),
        total=np.round(scores * UNIT).astype(np.int64),
        scored=np.ones(count, np.int64),
        buckets=np.full(leaves, NONE),
        next_in_bucket=np.empty(count, np.int64),
        value=np.full(leaves, -1.0),
        best=np.tile(np.arange(leaves), 2),
    )
    merge_all(clusters, edges, float(least), float(expected))
    return roots(clusters.parent)


@compiled_bare
def merge_all(clusters: Clusters, edges: Edges, least: float, expected: float) -> None:
    for edge in range(len(edges.total)):
        for end in range(2 * edge, 2 * edge + 2):
            _attach(end, edges.cluster[end], clusters, edges)
        _file(edge, edges)
        edges.value[edge] = edges.total[edge] / UNIT
    for node in range(len(edges.value) - 1, 0, -1):
        _play(node, edges)

    while edges.value[edges.best[1]] >= least:
        edge = edges.best[1]
        kept, gone = edges.cluster[2 * edge], edges.cluster[2 * edge + 1]
        mean = _mean(edge, clusters, edges, expected)
        if mean < edges.value[edge]:  # a cluster has grown since
            _revalue(edge, mean, edges)
        elif _clash(kept, gone, clusters):
            _revalue(edge, -1.0, edges)
        else:
            if clusters.degree[kept] < clusters.degree[gone]:
                kept, gone = gone, kept
            _absorb(kept, gone, clusters, edges, expected)


@inlined
def _mean(edge: int, clusters: Clusters, edges: Edges, expected: float) -> float:
    one, other = clusters.size[edges.cluster[2 * edge]], clusters.size[edges.cluster[2 * edge + 1]]
    # In a large cluster a record's candidates are mostly its own members, so fewer are due.
    smaller = min(one, other, math.sqrt(min(one, other) * CROWDED))
    due = smaller * min(max(one, other), expected)
    return float(edges.total[edge] / UNIT / max(edges.scored[edge], due))


@inlined
def _clash(one: int, other: int, clusters: Clusters) -> bool:
    """Whether two clusters have a rival in common."""
    clash = False
    for cluster in (one, other):
        record = NONE
        while record != cluster:
            record = clusters.next_rival[cluster if record == NONE else record]
            rival = clusters.rival[record]
            if rival != NONE:
                clash |= cluster == other and clusters.seen[rival] == one
                clusters.seen[rival] = cluster
    return clash


@inlined
def _absorb(kept: int, gone: int, clusters: Clusters, edges: Edges, expected: float) -> None:
    clusters.parent[gone] = kept
    clusters.size[kept] += clusters.size[gone]
    ring = clusters.next_rival
    if clusters.rival[gone] != NONE or ring[gone] != gone:
        ring[kept], ring[gone] = ring[gone], ring[kept]

    following = clusters.first_end[gone]
    while following != NONE:
        end = following
        edge, third, following = end // 2, edges.cluster[end ^ 1], edges.next_end[end]
        if not edges.scored[edge]:
            continue
        _unfile(edge, edges)
        twin = _find(kept, third, edges)
        if twin == NONE and third != kept:
            _attach(end, kept, clusters, edges)
            _file(edge, edges)
            continue
        if twin != NONE:
            edges.total[twin] += edges.total[edge]
            edges.scored[twin] += edges.scored[edge]
            _revalue(twin, _mean(twin, clusters, edges, expected), edges)
        edges.scored[edge] = 0
        _revalue(edge, -1.0, edges)


@inlined
def _attach(end: int, cluster: int, clusters: Clusters, edges: Edges) -> None:
    edges.cluster[end], edges.next_end[end] = cluster, clusters.first_end[cluster]
    clusters.first_end[cluster] = end
    clusters.degree[cluster] += 1


@inlined
def _bucket(one: int, other: int, edges: Edges) -> int:
    return (min(one, other) * 1_000_003 + max(one, other)) & (len(edges.buckets) - 1)


@inlined
def _file(edge: int, edges: Edges) -> None:
    bucket = _bucket(edges.cluster[2 * edge], edges.cluster[2 * edge + 1], edges)
    edges.next_in_bucket[edge], edges.buckets[bucket] = edges.buckets[bucket], edge


@inlined
def _unfile(edge: int, edges: Edges) -> None:
    links, at = edges.buckets, _bucket(edges.cluster[2 * edge], edges.cluster[2 * edge + 1], edges)
    while links[at] != edge:
        links, at = edges.next_in_bucket, links[at]
    links[at] = edges.next_in_bucket[edge]


@inlined
def _find(one: int, other: int, edges: Edges) -> int:
    edge = edges.buckets[_bucket(one, other, edges)]
    while edge != NONE:
        near, far = edges.cluster[2 * edge], edges.cluster[2 * edge + 1]
        if (near == one and far == other) or (near == other and far == one):
            break
        edge = edges.next_in_bucket[edge]
    return int(edge)


@inlined
def _revalue(edge: int, value: float, edges: Edges) -> None:
    edges.value[edge], node = value, (len(edges.value) + edge) // 2
    while node:
        before = edges.best[node]
        _play(node, edges)
        node = 0 if edges.best[node] == before != edge else node // 2


@inlined
def _play(node: int, edges: Edges) -> None:
    """A tie goes to the earlier edge."""
    one, other = edges.best[2 * node], edges.best[2 * node + 1]
    edges.best[node] = other if edges.value[other] > edges.value[one] else one
