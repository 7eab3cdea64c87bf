"""Binary search for compiled loops. It avoids branches, which the CPU would often mispredict."""

from pipeline.api import Array, inlined


@inlined
def index_of(ordered: Array, wanted: int) -> int:
    """Return the index of `wanted` in a sorted array, or -1 if it is not there."""
    at = 0
    count = len(ordered)
    while count > 1:
        at += count // 2 if ordered[at + count // 2] <= wanted else 0
        count -= count // 2
    return at if count and ordered[at] == wanted else -1
