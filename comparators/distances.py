"""A compiled edit distance, in which swapping two adjacent letters is one edit."""

import numpy as np

from pipeline.api import Array, inlined

ONE = np.uint64(1)
WORD_BITS = 64


@inlined
def short_distance(masks: Array, length: int, letters: Array, first: int, end: int) -> int:
    """Return the optimal string alignment distance from a pattern to `letters[first:end]`.

    The pattern has `length` letters, at most 64, and `masks` has the bits of each letter's
    positions in it. This is the bit-parallel algorithm of Hyyrö (2003).
    """
    last_row = ONE << np.uint64(length - 1)
    down = diagonal = previous = np.uint64(0)
    up = ~down
    distance = length
    for at in range(np.uint64(first), np.uint64(end)):
        equal = masks[letters[at]]
        swapped = ((~diagonal & equal) << ONE) & previous
        diagonal = (((equal & up) + up) ^ up) | equal | down | swapped
        more, less = down | ~(diagonal | up), diagonal & up
        distance += int((more & last_row) != 0) - int((less & last_row) != 0)
        more = (more << ONE) | ONE
        up = (less << ONE) | ~(diagonal | more)
        down = more & diagonal
        previous = equal
    return distance
