"""The compiled loop that reads a pair's standing from its two records' lists of neighbours."""

import math
from typing import NamedTuple

from pipeline.api import Array, compiled_bare, inlined

from .features import VIEWS

(
    BETTER_RIVALS,
    MARGIN,
    MARGIN_OVER_NEXT,
    THIRD,
    SIXTH,
    TWELFTH,
    SHARED,
    BRIDGE,
    SURE_BRIDGE,
    ELSEWHERE,
    SCORE_THERE,
    SIMILARITY_THERE,
    BEST_THERE,
    SCORED_THERE,
    SIMILARITY_AT_HOME,
    SIZE_OF_HOME,
) = range(len(VIEWS))


class Neighbours(NamedTuple):
    other: Array
    similarity: Array
    score: Array
    cluster: Array
    source: Array


class Ends(NamedTuple):
    """All the left records, and then all the right ones."""

    start: Array
    stop: Array
    record: Array
    cluster: Array
    size: Array
    source: Array


@compiled_bare
def standings(
    similarity: Array, score: Array, ends: Ends, neighbours: Neighbours, views: Array
) -> None:
    """Fill in the view of each pair from each of its ends."""
    count = len(similarity)
    for me in range(2 * count):
        pair, you = me % count, (me + count) % (2 * count)
        _view(similarity[pair], score[pair], me, you, ends, neighbours, views[me // count, pair])


@inlined
def _view(
    similarity: float, score: float, me: int, you: int, ends: Ends, near: Neighbours, out: Array
) -> None:
    start, stop = ends.start[me], ends.stop[me]
    better = rival = below = shared = offered = bridge = sure_bridge = elsewhere = 0.0
    toward, toward_score, toward_similarity, toward_best = 1.0, score, similarity, similarity
    at_home = home_similarity = 0.0
    for at in range(start, stop):
        if near.other[at] == ends.record[you]:
            continue
        theirs = near.similarity[at]
        if near.source[at] == ends.source[you]:
            better += theirs > similarity
            rival = max(rival, theirs)
            below = max(below, theirs if theirs <= similarity else 0.0)
        if near.cluster[at] == ends.cluster[you]:
            toward, toward_best = toward + 1, max(toward_best, theirs)
            toward_score += near.score[at]
            toward_similarity += theirs
        elif near.cluster[at] != ends.cluster[me]:
            elsewhere = max(elsewhere, near.score[at])
        if near.cluster[at] == ends.cluster[me]:
            at_home, home_similarity = at_home + 1, home_similarity + theirs
        if at < start + 10:
            offered += theirs * theirs
            for there in range(ends.start[you], ends.stop[you]):
                if near.other[there] == near.other[at]:
                    shared += theirs * min(theirs, near.similarity[there])
                    bridge = max(bridge, min(theirs, near.similarity[there]))
                    sure_bridge = max(sure_bridge, min(near.score[at], near.score[there]))

    out[BETTER_RIVALS] = math.sqrt(better) / 3
    out[MARGIN], out[MARGIN_OVER_NEXT] = similarity - rival, similarity - below
    for view, rank in ((THIRD, 2), (SIXTH, 5), (TWELFTH, 11)):
        out[view] = near.similarity[start + rank] if start + rank < stop else 0.0
    out[SHARED], out[ELSEWHERE] = shared / (offered + 0.05), elsewhere
    out[BRIDGE], out[SURE_BRIDGE] = bridge, sure_bridge
    out[SCORE_THERE], out[SIMILARITY_THERE] = toward_score / toward, toward_similarity / toward
    out[BEST_THERE], out[SCORED_THERE] = toward_best, toward / min(ends.size[you], 12)
    out[SIMILARITY_AT_HOME] = home_similarity / (at_home + 1e-9)
    out[SIZE_OF_HOME] = 1 - 1 / math.sqrt(ends.size[me])
