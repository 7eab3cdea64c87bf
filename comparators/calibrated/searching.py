"""Binary search for compiled loops, without the branches that the processor cannot foresee."""

from pipeline.api import Array, inlined


@inlined
def index_of(ordered: Array, wanted: int) -> int:
    """The index of a value, or -1."""
    at, count = 0, len(ordered)
    while count > 1:
        at += count // 2 if ordered[at + count // 2] <= wanted else 0
        count -= count // 2
    return at if count and ordered[at] == wanted else -1
