"""Look-ups in one result, fast enough for a page to wait for."""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from pipeline.api import Table, Work
from pipeline.engines.local import LocalEngine
from pipeline.flow.cache import forget_shards_in
from pipeline.flow.flow import Flow
from pipeline.graph.declarations import Graph
from pipeline.records.names import as_given, record_name
from pipeline.storage.location import Location
from pipeline.workspace.folder import ResultFolder

Pair = tuple[int, int]  # two records, the lesser first
Answers = dict[Pair, bool | None]  # whether the two are the same, or None for "unsure"


@dataclass(frozen=True)
class Record:
    number: int
    name: str
    entity: int
    cells: dict[str, str]  # as given, without the id and the source


class OpenResult:
    """A result whose checkpoints are whole. Its `work` is for look-ups, and saves nothing."""

    def __init__(self, folder: ResultFolder, graph: Graph) -> None:
        self.folder, self.summary = folder.location, folder.summary() or {}
        self.graph, self.threshold = graph, graph.plan.settings.threshold
        engine = LocalEngine(graph.plan.settings.memory)
        self.work = work = graph.finished.work(Flow(engine, graph.plan.folder.work))
        self.header = {
            name: at for name, at in work.header.items() if at[0] in ("cells", "carried")
        }
        self.entities, self.golden = graph.entities.outcome(), graph.golden.outcome()
        self.corrections, self.changes = graph.mend.outcome().rows, graph.changes.outcome().rows
        self.rates = graph.rate.outcome().rows
        self.rules = graph.rules.outcome().rows if graph.rules else None
        entities = pl.concat(self.entities.rows.select("entity").tables()).sort("record")
        self.entity_of = entities["entity"].head(work.size).cast(pl.Int64).to_numpy()
        self._sizes = np.bincount(self.entity_of)
        self.ruled_columns = {
            one.name: one.settings.get("columns", []) for one in graph.plan.constraints
        }
        unsure = graph.verdicts.outcome().unsure() if graph.has_verdicts else []
        self.verdicts: Answers = dict.fromkeys(unsure)
        self.verdicts |= {(left, right): same for left, right, same in graph.decisions}
        self._scores = pl.concat(work.scores.select("right", "score").tables(), rechunk=False)

    def records(self, numbers: Iterable[int]) -> dict[int, Record]:
        found = self.work.records.find(as_series(numbers))
        names = found.select(record_name(self.work.has_several_sources)).to_series()
        rows = zip(
            found["record"], names, Table(as_given(found, self.header)).to_dicts(), strict=True
        )
        return {n: Record(n, name, int(self.entity_of[n]), cells) for n, name, cells in rows}

    def names(self, numbers: Iterable[int]) -> dict[int, str]:
        found = self.work.records.select("source", "id").find(as_series(numbers))
        return dict(found.select("record", record_name(self.work.has_several_sources)).rows())

    def members(self, entity: int) -> list[int]:
        return list(np.flatnonzero(self.entity_of == entity).tolist())

    def size_of(self, entity: int) -> int:
        return int(self._sizes[entity])

    def successors(self, entity: int) -> list[int]:
        """Return the present records that were once in this entity."""
        was_in_it = pl.col("history").list.eval(pl.element().struct["entity"] == entity).list.any()
        parts = self.entities.pasts.select("history").tables()
        found = pl.concat(part.filter(was_in_it)["record"] for part in parts)
        return found.filter(found < self.work.size).to_list()

    def partners(self, records: Iterable[int]) -> Table:
        """Return each `record` with a `partner` and their `score`, the strongest first."""
        wanted = as_series(records).implode()
        sides = (
            self._scores.filter(pl.col(own).is_in(wanted)).select(
                "score", record=own, partner=other
            )
            for own, other in (("left", "right"), ("right", "left"))
        )
        return pl.concat(sides).sort(-pl.col("score"), "record", "partner")

    def score(self, pair: Pair) -> float | None:
        """Return the pair's score, or None if it was never compared."""
        found = self.work.scores.select("right", "score").find(as_series(pair[:1]))
        return next(iter(found.filter(pl.col("right") == pair[1])["score"]), None)


@contextlib.contextmanager
def scratch(work: Work) -> Iterator[Work]:
    """Give `work` a temporary folder. What it saves there lasts until the block ends."""
    with tempfile.TemporaryDirectory(prefix="dwm-") as name:
        try:
            yield replace(work, folder=Location.of(name))
        finally:
            forget_shards_in(Location.of(name))


def as_series(records: Iterable[int]) -> pl.Series:
    return pl.Series(list(records), dtype=pl.UInt32)


def pair_of(one: int, other: int) -> Pair:
    return min(one, other), max(one, other)
