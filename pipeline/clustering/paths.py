"""Finding the chain of links that best explains why two records are in one cluster."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable


def strongest_path(links: Iterable[tuple[int, int, float]], start: int, end: int) -> list[int]:
    """Return the records on the path whose weakest link is strongest, or [] if there is none."""
    near = defaultdict(list)
    for left, right, score in links:
        near[left].append((score, right))
        near[right].append((score, left))
    paths, seen = [(-math.inf, 0, [start])], set()
    while paths:
        weakest, steps, path = heapq.heappop(paths)
        if path[-1] == end:
            return path
        if path[-1] not in seen:
            seen.add(path[-1])
            for score, other in near[path[-1]]:
                heapq.heappush(paths, (max(weakest, -score), steps + 1, [*path, other]))
    return []
