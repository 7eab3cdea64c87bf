"""The compiled loop that computes a pair's neighbour features.

A record's neighbours are its other candidates, most similar first. Each pair is described twice,
once from each record's side. Rivals are the neighbours from the same source as the other record;
without clean sources, all neighbours are rivals.
"""

import math
from typing import NamedTuple

from pipeline.api import Array, inlined, precompiled

from .feature_names import NEIGHBOUR_FEATURES_OF_A_SIDE

(
    BETTER_RIVALS,  # how many rivals are more similar than the other record
    MARGIN,  # the pair's similarity less that of the best rival
    MARGIN_OVER_NEXT,  # the same, for the best rival that is no more similar
    THIRD,  # the similarity of the third neighbour
    SIXTH,
    TWELFTH,
    SHARED,  # the weighted share of neighbours that the other record has too
    BRIDGE,  # the best similarity that one neighbour has with both records
    SURE_BRIDGE,  # the same, by prescore
    THIRD_CLUSTER_SCORE,  # the best prescore of a neighbour in neither record's cluster
    OTHER_CLUSTER_SCORE,  # the mean prescore of the neighbours in the other record's cluster
    OTHER_CLUSTER_SIMILARITY,  # their mean similarity
    OTHER_CLUSTER_BEST,  # their best similarity
    OTHER_CLUSTER_COVERAGE,  # how much of that cluster they are
    OWN_CLUSTER_SIMILARITY,  # the mean similarity of the neighbours in the record's own cluster
    OWN_CLUSTER_SIZE,
) = range(len(NEIGHBOUR_FEATURES_OF_A_SIDE))


class NeighbourLists(NamedTuple):
    """The neighbours of all records, one record's after another's."""

    other: Array
    similarity: Array
    score: Array
    cluster: Array
    source: Array


class PairRecords(NamedTuple):
    """The records of the pairs, all the left ones first. `start:stop` is a record's neighbours."""

    start: Array
    stop: Array
    record: Array
    cluster: Array
    size: Array
    source: Array


@precompiled
def fill_neighbour_features(
    similarity: Array, score: Array, ends: PairRecords, neighbours: NeighbourLists, out: Array
) -> None:
    """Write the features to `out`, which is indexed by side, pair and feature."""
    count = len(similarity)
    for this in range(2 * count):
        pair, other = this % count, (this + count) % (2 * count)
        _one_side(
            similarity[pair], score[pair], this, other, ends, neighbours, out[this // count, pair]
        )


@inlined
def _one_side(
    similarity: float,
    score: float,
    this: int,
    other: int,
    ends: PairRecords,
    near: NeighbourLists,
    out: Array,
) -> None:
    start = ends.start[this]
    stop = ends.stop[this]
    better = rival = below = shared = offered = bridge = sure_bridge = elsewhere = 0.0
    other_count = 1.0
    other_score = score
    other_similarity = similarity
    other_best = similarity
    own_count = own_similarity = 0.0
    for at in range(start, stop):
        if near.other[at] == ends.record[other]:
            continue
        theirs = near.similarity[at]
        if near.source[at] == ends.source[other]:
            better += theirs > similarity
            rival = max(rival, theirs)
            below = max(below, theirs if theirs <= similarity else 0.0)
        if near.cluster[at] == ends.cluster[other]:
            other_count += 1
            other_best = max(other_best, theirs)
            other_score += near.score[at]
            other_similarity += theirs
        elif near.cluster[at] != ends.cluster[this]:
            elsewhere = max(elsewhere, near.score[at])
        if near.cluster[at] == ends.cluster[this]:
            own_count, own_similarity = own_count + 1, own_similarity + theirs
        if at < start + 10:
            offered += theirs * theirs
            for there in range(ends.start[other], ends.stop[other]):
                if near.other[there] == near.other[at]:
                    shared += theirs * min(theirs, near.similarity[there])
                    bridge = max(bridge, min(theirs, near.similarity[there]))
                    sure_bridge = max(sure_bridge, min(near.score[at], near.score[there]))

    out[BETTER_RIVALS] = math.sqrt(better) / 3
    out[MARGIN], out[MARGIN_OVER_NEXT] = similarity - rival, similarity - below
    for feature, rank in ((THIRD, 2), (SIXTH, 5), (TWELFTH, 11)):
        out[feature] = near.similarity[start + rank] if start + rank < stop else 0.0
    out[SHARED] = shared / (offered + 0.05)
    out[THIRD_CLUSTER_SCORE] = elsewhere
    out[BRIDGE], out[SURE_BRIDGE] = bridge, sure_bridge
    out[OTHER_CLUSTER_SCORE] = other_score / other_count
    out[OTHER_CLUSTER_SIMILARITY] = other_similarity / other_count
    out[OTHER_CLUSTER_BEST] = other_best
    out[OTHER_CLUSTER_COVERAGE] = other_count / min(ends.size[other], 12)
    out[OWN_CLUSTER_SIMILARITY] = own_similarity / (own_count + 1e-9)
    out[OWN_CLUSTER_SIZE] = 1 - 1 / math.sqrt(ends.size[this])
