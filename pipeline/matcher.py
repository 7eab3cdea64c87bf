"""Looks single records up in a result, from any thread."""

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import polars as pl
import pyarrow as pa

from pipeline.errors import Mistake, WashError, as_mistake
from pipeline.flow.arrays import memory_mapped
from pipeline.flow.cache import forget_shards_in
from pipeline.graph.calls import lineage
from pipeline.graph.control import Steps
from pipeline.graph.declarations import Graph
from pipeline.graph.look_up import finder_of
from pipeline.graph.runner import evaluated
from pipeline.graph.saved import open_result, restored
from pipeline.phases.saved.columns import by_name
from pipeline.phases.saved.look_up import Finder
from pipeline.protocols.outcomes import InputTable
from pipeline.reading.tables import as_text
from pipeline.records.names import record_name
from pipeline.storage.location import Location
from pipeline.workspace.folder import ENTITIES

Record = Mapping[str, Any]
Candidates = list[dict[str, Any]]


class Matcher:
    """Answers "do we know this record?" from the result of a Wash or a Link.

    When a run replaces that result, the next call opens the new one. Meanwhile other threads get
    their answers from the old one.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Location.of(os.fspath(folder))
        self._opening = threading.Lock()
        self._index = _Index.of(self._folder)

    def match(self, record: Record) -> Candidates:
        """Return the record's candidates, best first, each with `id`, `entity` and `score`.

        Columns may be missing, and those that the result does not have are ignored.
        """
        return self.match_many([record])[0]

    def match_many(self, records: Sequence[Record]) -> list[Candidates]:
        """Return what `match` would for each record, at much less cost for each."""
        self._refresh(wait=False)
        index = self._index
        try:
            return index.match(records)
        except (WashError, OSError):
            # A plugin may have needed a checkpoint that a run has just removed.
            self._refresh(wait=True)
            if self._index is index:
                raise
            return self._index.match(records)

    def _refresh(self, wait: bool) -> None:
        if not self._opening.acquire(blocking=wait):
            return
        try:
            if _stamp(self._folder) != self._index.stamp:
                old, self._index = self._index, _Index.of(self._folder)
                old.release()
        except (WashError, OSError):
            pass  # The folder is being replaced. The old result serves until it can be read.
        finally:
            self._opening.release()


@dataclass(frozen=True)
class _Index:
    """One result, mapped into memory."""

    stamp: object
    graph: Graph
    table: InputTable
    finder: Finder
    names: pl.DataFrame  # each record's `id` and `entity`

    @classmethod
    def of(cls, folder: Location) -> Self:
        stamp = _stamp(folder) if (folder / ENTITIES).exists() else None
        graph = open_result(folder, _for_look_ups)
        table, entities = graph.read.outcome(), graph.entities.outcome().rows
        name = record_name(table.has_several_sources)
        ids = pl.concat(part.select(id=name) for part in table.rows.select("source", "id").tables())
        numbers = pl.concat(entities.select("entity").tables()).sort("record")["entity"]
        with evaluated(finder_of(graph), graph.plan) as finder:
            names = memory_mapped(ids.hstack([numbers.head(ids.height)]))
            index = cls(stamp, graph, table, finder, names)
        # The first look-up maps the files and loads the compiled loops.
        first = table.rows.find(pl.Series(table.sample[:1], dtype=pl.UInt32))
        index.match(first["cells"].to_list())
        return index

    def match(self, records: Sequence[Record]) -> list[Candidates]:
        answers: list[Candidates] = [[] for _ in records]
        if not records:
            return answers
        rows = list(map(self._cells, records))
        cells = {
            name: pl.Series([row.get(name, "") for row in rows], dtype=pl.String)
            for name in self.table.columns
        }
        found = self.finder.for_cells(cells)
        for row, record, score, _ in found.rows():
            id, entity = self.names.row(record)
            answers[row].append({"id": id, "entity": f"E{entity}", "score": score})
        return answers

    def release(self) -> None:
        for phase in lineage(_needs(self.graph)):
            forget_shards_in(phase.checkpoint.folder)

    def _cells(self, record: Record) -> dict[str, str]:
        if not isinstance(record, Mapping):
            raise Mistake(f"A record is a dict of its cells, not a {type(record).__name__}.")
        same = by_name(self.table, list(map(str, record)), {})
        if {*same.values()}.isdisjoint(self.table.columns):
            columns = ", ".join(map(repr, self.table.columns[:10]))
            raise Mistake(
                f"The record shares no column with the result. Use keys such as {columns}."
            )
        return {
            same[str(key)]: _text(key, value) for key, value in record.items() if str(key) in same
        }


def _text(key: str, value: object) -> str:
    """Write a value as a data frame's cell would be written."""
    if value is None or isinstance(value, str):
        return value or ""
    with as_mistake(f"The value of {key!r} is not text, a number or a date.", pa.ArrowException):
        cell = pl.Series(pa.array([value], from_pandas=True))
    return str(as_text(cell, f"The value of {key!r}").item())


def _stamp(folder: Location) -> object:
    return (folder / ENTITIES).stamp


def _needs(graph: Graph) -> list[Any]:
    return [*finder_of(graph).needs(), graph.entities]


def _for_look_ups(graph: Graph) -> Steps[Graph]:
    graph = restored(graph)
    yield _needs(graph)
    return graph
