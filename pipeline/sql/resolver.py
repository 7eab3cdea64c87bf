"""Whole entities, found by following matches outwards from a few records and clustering those."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import polars as pl

from pipeline.api import TOLERANCE, Array, Stored, Table, union_find
from pipeline.flow.stored import Sink
from pipeline.storage.location import Location

PAIR = ["left", "right"]
Closer = Callable[[pl.Series, Table], Table]


class ScoreCache:
    """A matcher's scores, kept in a folder so that no later query works one out again."""

    def __init__(self, folder: Location, matcher: Callable[[Table], Array]) -> None:
        self.folder, self.matcher = folder, matcher
        self.made = 0
        self.used: set[tuple[int, int]] = set()
        self.known: dict[tuple[int, int], float] = {}
        folder.create()
        for table in Sink(folder).intact_parts():
            self._remember(table)

    def scores(self, pairs: Table) -> pl.Series:
        """Null for a pair that the matcher leaves out, which it tells by NaN."""
        keys = pairs[PAIR].rows()
        if (
            new := pairs.filter(
                pl.Series([key not in self.known for key in keys], dtype=pl.Boolean)
            )
        ).height:
            scored = new.select(*PAIR, score=pl.Series(self.matcher(new), dtype=pl.Float64))
            Sink(self.folder).write(0, scored)
            self._remember(scored)
        self.made += new.height
        self.used.update(keys)
        return pl.Series("score", [self.known[key] for key in keys], pl.Float64).fill_nan(None)

    @property
    def reused(self) -> int:
        """How many of the scores that were used come from earlier queries."""
        return len(self.used) - self.made

    def _remember(self, scored: Table) -> None:
        self.known.update(zip(scored[PAIR].rows(), scored["score"], strict=True))


@dataclass
class Resolver:
    adjacent: Stored
    cache: ScoreCache
    threshold: float
    same: Table
    """The pairs that a verdict has joined."""

    close: Closer | None
    """Clusters records by their scored pairs. Without it, a chain of matches makes an entity."""

    resolved: set[int] = field(default_factory=set)

    def resolve(self, heads: Iterable[int]) -> Table:
        """Each `record` that matches lead to from these, and the least one of its `cluster`."""
        chained = self._chained(heads)
        if self.close is None or chained["cluster"].is_unique().all():
            return chained
        pairs = candidates_of(self.adjacent, chained["record"])
        left, right = (
            pairs[end].replace_strict(chained["record"], chained["cluster"], default=None)
            for end in PAIR
        )
        inner = pairs.filter(left == right)
        scored = inner.with_columns(self.cache.scores(inner)).drop_nulls("score")
        clusters = self.close(chained["record"], scored)
        found = chained.select("record").join(clusters, "record", how="left", maintain_order="left")
        return found.select("record", cluster=pl.coalesce("cluster", "record"))

    def _chained(self, heads: Iterable[int]) -> Table:
        """The connected components of these records, which no cluster reaches beyond."""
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
            links = pairs.filter(self.cache.scores(pairs) >= self.threshold - TOLERANCE)
            joined = self.same.filter(pl.any_horizontal(pl.col(PAIR).is_in(frontier.implode())))
            links = pl.concat([links[PAIR], joined])
            found = union_find(
                *(pl.concat([found[a], links[b]]) for a, b in zip(found.columns, PAIR, strict=True))
            )
            frontier = found["record"].filter(~found["record"].is_in(list(homes)))
        return found


def candidates_of(adjacent: Stored, records: pl.Series) -> Table:
    return adjacent.find(records).drop("record").unique(PAIR).sort(PAIR)
