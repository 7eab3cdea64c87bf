"""Writes entities.parquet, from which the next run starts."""

from collections.abc import Iterator, Mapping

import polars as pl
import pyarrow as pa

from pipeline.api import Table, Work
from pipeline.graph.declarations import Graph
from pipeline.phases.identity.entities import HANDED_ON
from pipeline.phases.learning.teach import examples_by_pair
from pipeline.phases.saved.restore import as_saved
from pipeline.records.names import known_columns
from pipeline.results.writing import Writing
from pipeline.storage.location import Location
from pipeline.workspace.previous_run import write_previous_run
from pipeline.workspace.saved_model import SavedModel


def entities_writing(file: Location, work: Work, graph: Graph, model: SavedModel) -> Writing:
    entities, records = graph.entities.outcome(), work.records

    def rows() -> Iterator[tuple[Table, pa.StructArray | None]]:
        for part in range(records.parts):
            given, cells = as_saved(records, part)
            yield (
                entities.with_pasts(entities.rows.find(given["record"])).with_columns(given),
                cells,
            )
        for rest in entities.rows.starting_at(records.size).tables():
            yield entities.with_pasts(rest.filter(pl.col("record") >= records.size)), None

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
        return [file]

    return write
