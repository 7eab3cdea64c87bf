"""Whole entities, found by following matches outwards from a few records."""

from collections.abc import Callable, Iterable

import polars as pl

from pipeline.flow.arrays import Array, union_find
from pipeline.flow.rows import Table
from pipeline.flow.stored import Sink, Stored
from pipeline.protocols.plugin import TOLERANCE
from pipeline.storage.place import Place

PAIR = ["left", "right"]


class Decisions:
    """A matcher's scores, kept in a folder so that no later query works one out again."""

    def __init__(self, folder: Place, matcher: Callable[[Table], Array]) -> None:
        self.folder, self.matcher = folder, matcher
        self.made = self.reused = 0
        self.known: dict[tuple[int, int], float] = {}
        folder.create()
        for table in Sink(folder).sound_parts():
            self._remember(table)

    def scores(self, pairs: Table) -> list[float]:
        keys = pairs[PAIR].rows()
        if (
            new := pairs.filter(
                pl.Series([key not in self.known for key in keys], dtype=pl.Boolean)
            )
        ).height:
            scored = new.select(*PAIR, score=pl.Series(self.matcher(new), dtype=pl.Float64))
            Sink(self.folder).write(0, scored)
            self._remember(scored)
        self.made, self.reused = self.made + new.height, self.reused + len(keys) - new.height
        return [self.known[key] for key in keys]

    def _remember(self, scored: Table) -> None:
        self.known.update(zip(scored[PAIR].rows(), scored["score"], strict=True))


class Resolver:
    def __init__(self, adjacent: Stored, decisions: Decisions, threshold: float) -> None:
        self.adjacent, self.decisions, self.threshold = adjacent, decisions, threshold
        self.resolved: set[int] = set()

    def resolve(self, heads: Iterable[int]) -> Table:
        """Each `record` of these records' entities, and the least one of its `cluster`."""
        frontier = pl.Series("record", heads, pl.UInt32)
        found = Table({"record": frontier, "cluster": frontier})
        while len(frontier):
            pairs, homes = candidates_of(self.adjacent, frontier), dict(found.rows())
            # A resolved record has met all of its candidates, and members need not meet.
            open_ = [
                left not in self.resolved
                and right not in self.resolved
                and homes.get(left) != homes.get(right)
                for left, right in pairs[PAIR].rows()
            ]
            pairs = pairs.filter(pl.Series(open_, dtype=pl.Boolean))
            self.resolved.update(frontier)
            scores = pl.Series(self.decisions.scores(pairs), dtype=pl.Float64)
            links = pairs.filter(scores >= self.threshold - TOLERANCE)
            found = union_find(
                *(pl.concat([found[a], links[b]]) for a, b in zip(found.columns, PAIR, strict=True))
            )
            frontier = found["record"].filter(~found["record"].is_in(list(homes)))
        return found


def candidates_of(adjacent: Stored, records: pl.Series) -> Table:
    return adjacent.find(records).drop("record").unique(PAIR).sort(PAIR)
