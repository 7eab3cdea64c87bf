"""Writes entities.parquet, from which the next run starts."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl
import pyarrow as pa

from pipeline.api import Work
from pipeline.flow.parts import packed
from pipeline.graph.declarations import Graph
from pipeline.phases.identity.entities import HANDED_ON, Entities
from pipeline.phases.learning.teach import examples_by_pair
from pipeline.phases.saved.restore import as_saved
from pipeline.records.names import known_columns
from pipeline.results.writing import Writing
from pipeline.storage.location import Location
from pipeline.workspace.previous_run import write_previous_run
from pipeline.workspace.saved_model import SavedModel


def entities_writing(file: Location, work: Work, graph: Graph, model: SavedModel) -> Writing:
    entities, records = graph.entities.outcome(), work.records

    def rows() -> Iterator[dict[str, pa.Array]]:
        for part, (first, last) in enumerate(records.bounds):
            yield _remembered(entities, first, last) | as_saved(records, part)
        for first, last in entities.rows.bounds:
            if last >= records.size:  # These have left the input.
                yield _remembered(entities, max(first, records.size), last)

    verdicts = graph.verdicts.outcome().verdicts if graph.has_verdicts else []
    learned: Mapping[object, object] = {}
    if untaught := graph.untaught:
        learned = dict(examples_by_pair(untaught.examples.outcome()).items())
    about = {
        "clusters": graph.final_clusters.checkpoint.folder.name,
        "records_from": graph.read.checkpoint.folder.name,
        "basis": graph.basis,
        **{name: getattr(entities, name) for name in HANDED_ON},
        "columns": known_columns(work),
        "fields": [work.columns.index(name) for name in work.used_columns],
        "verdicts": [
            one.model_dump() | {"example": learned.get((one.left, one.right), one.example)}
            for one in verdicts
        ],
    }
    columns = sum(home in ("cells", "carried") for home, _ in work.header.values())

    def write() -> list[Location]:
        write_previous_run(file, rows(), columns, about, model.model_dump_json())
        file.start_flushing()
        return [file]

    return write


def _remembered(entities: Entities, first: int, last: int) -> dict[str, pa.Array]:
    """Return a range of records with their pasts, which Arrow spreads faster than Polars."""
    ends = np.array([[first], [last]])
    own, pasts = (rows.sparingly().within(*ends) for rows in (entities.rows, entities.pasts))
    tables = [packed(own)]
    if pasts.height:
        rows = pl.repeat(None, own.height, dtype=pl.UInt32, eager=True)
        rows.scatter(own["record"].search_sorted(pasts["record"]), np.arange(pasts.height))
        tables.append(packed(pasts).take(rows.to_arrow()))
    return {name: table[name].chunk(0) for table in tables for name in table.column_names}
