"""Resolves entities on demand, by following matches outwards from a few records."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from pipeline.api import PAIR, TOLERANCE, Table, union_find
from pipeline.flow.sink import Sink
from pipeline.protocols.outcomes import Saved
from pipeline.sql.matching import Clusterer, Matcher, candidates_of
from pipeline.storage.location import Location


class ScoreCache:
    """A matcher's scores, saved in a folder so that no later query computes one again."""

    def __init__(self, folder: Location, matcher: Matcher) -> None:
        self.folder, self.matcher = folder, matcher
        self.made = 0
        self.used: set[tuple[int, int]] = set()
        self.known: dict[tuple[int, int], float] = {}
        folder.create()
        for table in Sink(folder).intact_parts():
            self._remember(table)

    def scores(self, pairs: Table) -> pl.Series:
        """Return each pair's score, or null if the matcher skips the pair."""
        keys = pairs[PAIR].rows()
        new = pairs.filter(pl.Series([key not in self.known for key in keys], dtype=pl.Boolean))
        if new.height:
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
    adjacent: Saved
    cache: ScoreCache
    threshold: float
    same: Table  # the pairs that a verdict has joined
    clusterer: Clusterer | None  # without one, each connected component is an entity
    resolved: set[int] = field(default_factory=set)

    def resolve(self, heads: Iterable[int]) -> Table:
        """Return `record` and `cluster` for all that matches connect to these records."""
        chained = self._components(heads)
        records, component = chained["record"], chained["cluster"]
        if not (self.clusterer and self.clusterer.is_needed()) or component.is_unique().all():
            return chained
        pairs = candidates_of(self.adjacent, records)
        left, right = (pairs[end].replace_strict(records, component, default=None) for end in PAIR)
        inner = pairs.filter(left == right)
        scored = inner.with_columns(self.cache.scores(inner)).drop_nulls("score")
        clusters = self.clusterer.cluster(set(records), scored)
        found = chained.select("record").join(clusters, "record", how="left", maintain_order="left")
        return found.select("record", cluster=pl.coalesce("cluster", "record"))

    def _components(self, heads: Iterable[int]) -> Table:
        """Return the connected components of these records. No cluster spans two."""
        frontier = pl.Series("record", heads, pl.UInt32)
        found = Table({"record": frontier, "cluster": frontier})
        while len(frontier):
            pairs, component_of = candidates_of(self.adjacent, frontier), dict(found.rows())
            # Skip pairs with a resolved record, which are done, and pairs in one component.
            is_open = [
                left not in self.resolved
                and right not in self.resolved
                and component_of.get(left) != component_of.get(right)
                for left, right in pairs[PAIR].rows()
            ]
            pairs = pairs.filter(pl.Series(is_open, dtype=pl.Boolean))
            self.resolved.update(frontier)
            links = pairs.filter(self.cache.scores(pairs) >= self.threshold - TOLERANCE)
            joined = self.same.filter(pl.any_horizontal(pl.col(PAIR).is_in(frontier.implode())))
            links = pl.concat([found.select(left="record", right="cluster"), links[PAIR], joined])
            found = union_find(links["left"], links["right"])
            frontier = found["record"].filter(~found["record"].is_in(list(component_of)))
        return found
