"""The compiled loop that reads a pair's standing from its two records' lists of neighbours."""

import math
from typing import NamedTuple

import numpy as np

from pipeline.api import Array, compiled

VIEWS = 16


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


@compiled
def standings(similarity: Array, score: Array, ends: Ends, neighbours: Neighbours) -> Array:
    """The pair's own two numbers, then the lesser and the greater of each view from its ends."""
    count = len(similarity)
    found, views = np.zeros((count, 2 + 2 * VIEWS), np.float32), np.zeros((2, VIEWS))
    for pair in range(count):
        _view(similarity[pair], score[pair], pair, count + pair, ends, neighbours, views[0])
        _view(similarity[pair], score[pair], count + pair, pair, ends, neighbours, views[1])
        found[pair, 0], found[pair, 1] = similarity[pair], score[pair]
        for at in range(VIEWS):
            found[pair, 2 + at] = min(views[0, at], views[1, at])
            found[pair, 2 + VIEWS + at] = max(views[0, at], views[1, at])
    return found


@compiled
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

    out[0], out[1], out[2] = math.sqrt(better) / 3, similarity - rival, similarity - below
    for slot, rank in enumerate((2, 5, 11)):
        out[3 + slot] = near.similarity[start + rank] if start + rank < stop else 0.0
    out[6], out[7], out[8], out[9] = shared / (offered + 0.05), bridge, sure_bridge, elsewhere
    out[10], out[11], out[12] = toward_score / toward, toward_similarity / toward, toward_best
    out[13] = toward / min(ends.size[you], 12)
    out[14], out[15] = home_similarity / (at_home + 1e-9), 1 - 1 / math.sqrt(ends.size[me])
