"""The compiled loop of average-link clustering.

Clusters are the nodes of a graph, and an edge sums the scores between two of them. A tournament
tree finds the edge with the best mean. Merging two clusters moves the edges of one to the other.
"""

import math
from typing import NamedTuple

import numpy as np

from pipeline.api import Array, inlined, precompiled, roots

UNIT = 2**30  # scores are added as integers, so that their order cannot matter
NONE = -1
CROWDED = 7  # beyond this cluster size, the expected number of scores grows only as a square root


class ClusterArrays(NamedTuple):
    """The clusters so far. Each starts as one record, and is numbered by one of its records."""

    parent: Array  # itself, until it is merged into another
    size: Array
    degree: Array  # how many ends of edges it has had
    first_end: Array  # the head of the linked list of its edges' ends
    rival: Array  # by record: its cannot-link group, or NONE
    next_rival: Array  # a circular list of the cluster's own record and those that have a group
    seen: Array  # by group: the last cluster in which `_cannot_link` saw it


class EdgeArrays(NamedTuple):
    """Edge `e` has the ends `2 * e` and `2 * e + 1`."""

    cluster: Array  # the cluster at each end
    next_end: Array  # the next end at the same cluster
    total: Array  # the sum of the scores
    scored: Array  # the number of scores, or 0 once the edge is gone
    buckets: Array  # a hash table of the edges, by their two clusters
    next_in_bucket: Array
    value: Array  # the mean when it was last computed; the true mean is no greater
    best: Array  # a tournament tree: the best edge under each node


def average_link(
    left: Array, right: Array, scores: Array, rivals: Array, least: float, expected: float
) -> Array:
    """Return each record's cluster, after repeatedly merging the two with the best mean score.

    Records are numbered from 0. `rivals` holds each record's cannot-link group or `NONE`, and two
    clusters that share a group never merge. Merging stops when the best mean is under `least`.
    `expected` is the plugin's `expected_pairs`.
    """
    records, count = len(rivals), len(scores)
    leaves = 1 << count.bit_length()
    clusters = ClusterArrays(
        parent=np.arange(records),
        size=np.ones(records, np.int64),
        degree=np.zeros(records, np.int64),
        first_end=np.full(records, NONE),
        rival=rivals.astype(np.int64),
        next_rival=np.arange(records),
        seen=np.full(rivals.max(initial=0) + 1, NONE),
    )
    edges = EdgeArrays(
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


@precompiled
def merge_all(clusters: ClusterArrays, edges: EdgeArrays, least: float, expected: float) -> None:
    for edge in range(len(edges.total)):
        for end in range(2 * edge, 2 * edge + 2):
            _attach(end, edges.cluster[end], clusters, edges)
        _hash_insert(edge, edges)
        edges.value[edge] = edges.total[edge] / UNIT
    for node in range(len(edges.value) - 1, 0, -1):
        _update_node(node, edges)

    while edges.value[edges.best[1]] >= least:
        edge = edges.best[1]
        kept, gone = edges.cluster[2 * edge], edges.cluster[2 * edge + 1]
        mean = _mean(edge, clusters, edges, expected)
        if mean < edges.value[edge]:  # a cluster has grown since
            _set_value(edge, mean, edges)
        elif _cannot_link(kept, gone, clusters):
            _set_value(edge, -1.0, edges)
        else:
            if clusters.degree[kept] < clusters.degree[gone]:
                kept, gone = gone, kept
            _absorb(kept, gone, clusters, edges, expected)


@inlined
def _mean(edge: int, clusters: ClusterArrays, edges: EdgeArrays, expected: float) -> float:
    """Return an edge's mean score, counting expected scores that are missing as 0."""
    one, other = clusters.size[edges.cluster[2 * edge]], clusters.size[edges.cluster[2 * edge + 1]]
    # In a large cluster a record's candidates are mostly its own members, so fewer are expected.
    smaller = min(one, other, math.sqrt(min(one, other) * CROWDED))
    expected_scores = smaller * min(max(one, other), expected)
    return float(edges.total[edge] / UNIT / max(edges.scored[edge], expected_scores))


@inlined
def _cannot_link(one: int, other: int, clusters: ClusterArrays) -> bool:
    """Return whether two clusters have a cannot-link group in common."""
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
def _absorb(
    kept: int, gone: int, clusters: ClusterArrays, edges: EdgeArrays, expected: float
) -> None:
    """Merge cluster `gone` into `kept`, adding up their edges to the same third cluster."""
    clusters.parent[gone] = kept
    clusters.size[kept] += clusters.size[gone]
    ring = clusters.next_rival
    if clusters.rival[gone] != NONE or ring[gone] != gone:
        ring[kept], ring[gone] = ring[gone], ring[kept]

    following = clusters.first_end[gone]
    while following != NONE:
        end = following
        edge = end // 2
        third = edges.cluster[end ^ 1]
        following = edges.next_end[end]
        if not edges.scored[edge]:
            continue
        _hash_remove(edge, edges)
        parallel = _hash_find(kept, third, edges)
        if parallel == NONE and third != kept:
            _attach(end, kept, clusters, edges)
            _hash_insert(edge, edges)
            continue
        if parallel != NONE:
            edges.total[parallel] += edges.total[edge]
            edges.scored[parallel] += edges.scored[edge]
            _set_value(parallel, _mean(parallel, clusters, edges, expected), edges)
        edges.scored[edge] = 0
        _set_value(edge, -1.0, edges)


@inlined
def _attach(end: int, cluster: int, clusters: ClusterArrays, edges: EdgeArrays) -> None:
    edges.cluster[end] = cluster
    edges.next_end[end] = clusters.first_end[cluster]
    clusters.first_end[cluster] = end
    clusters.degree[cluster] += 1


@inlined
def _bucket(one: int, other: int, edges: EdgeArrays) -> int:
    return (min(one, other) * 1_000_003 + max(one, other)) & (len(edges.buckets) - 1)


@inlined
def _hash_insert(edge: int, edges: EdgeArrays) -> None:
    bucket = _bucket(edges.cluster[2 * edge], edges.cluster[2 * edge + 1], edges)
    edges.next_in_bucket[edge] = edges.buckets[bucket]
    edges.buckets[bucket] = edge


@inlined
def _hash_remove(edge: int, edges: EdgeArrays) -> None:
    links = edges.buckets
    at = _bucket(edges.cluster[2 * edge], edges.cluster[2 * edge + 1], edges)
    while links[at] != edge:
        links, at = edges.next_in_bucket, links[at]
    links[at] = edges.next_in_bucket[edge]


@inlined
def _hash_find(one: int, other: int, edges: EdgeArrays) -> int:
    edge = edges.buckets[_bucket(one, other, edges)]
    while edge != NONE:
        near, far = edges.cluster[2 * edge], edges.cluster[2 * edge + 1]
        if (near == one and far == other) or (near == other and far == one):
            break
        edge = edges.next_in_bucket[edge]
    return int(edge)


@inlined
def _set_value(edge: int, value: float, edges: EdgeArrays) -> None:
    """Set an edge's value, and update the tournament tree above it."""
    edges.value[edge], node = value, (len(edges.value) + edge) // 2
    while node:
        before = edges.best[node]
        _update_node(node, edges)
        node = 0 if edges.best[node] == before != edge else node // 2


@inlined
def _update_node(node: int, edges: EdgeArrays) -> None:
    """Set a tree node to the better of its two children. A tie goes to the earlier edge."""
    one, other = edges.best[2 * node], edges.best[2 * node + 1]
    edges.best[node] = other if edges.value[other] > edges.value[one] else one
