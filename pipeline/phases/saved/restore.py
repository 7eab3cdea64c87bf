"""Restore: a result's records and clusters, from entities.parquet."""

from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl
import pyarrow as pa
from pydantic import TypeAdapter

from pipeline.api import Stored, Table, Work
from pipeline.clustering.members import IS_LEAST
from pipeline.phases.identity.entities import Entities
from pipeline.phases.matching.judge import Judged
from pipeline.phases.matching.read import in_order, with_order
from pipeline.protocols.outcomes import InputTable, Understanding
from pipeline.records.lots import lots, sample_of
from pipeline.workspace.previous_run import PreviousRun

RECORDS_FOR_BORDERS = 5_000


def as_saved(records: Stored, part: int) -> dict[str, pa.Array]:
    """Return the columns of entities.parquet from which `restore` makes a part's records again.

    They stay as Arrow has them, since unpacking would take as long as writing.
    """
    from pyarrow import compute  # which is slow to import

    rows = records.read_packed(part)
    given = {name: rows[name].chunk(0) for name in rows.column_names}
    homes = (given[home] for home in ("cells", "carried") if home in given)
    cells = [column for home in homes for column in home.flatten()]
    no_id = pa.nulls(rows.num_rows, given["id"].type)
    return {
        **{name: given[name] for name in ("source", "line", "added")},
        "id": compute.if_else(given["has_id"], given["id"], no_id),
        "row_number": compute.if_else(given["has_id"], no_id, given["id"]),
        "cells": pa.StructArray.from_arrays(cells, names=list(map(str, range(len(cells))))),
    }


def restore(work: Work, previous: PreviousRun, described: dict[str, Any]) -> InputTable:
    """Return the records with the numbers that they had. `described` has the other fields."""
    groups = {
        "cells": described["columns"],
        "carried": [key for home, key in described["header"].values() if home == "carried"],
    }

    def as_read(rows: Table) -> Table:
        cells = iter(rows["cells"].struct.unnest())
        given = {
            home: Table([next(cells).alias(name) for name in names])
            for home, names in groups.items()
            if names
        }
        return rows.select(
            "source",
            id=pl.coalesce("id", "row_number"),
            line="line",
            **{home: columns.to_struct() for home, columns in given.items()},
            has_id=pl.col("id").is_not_null(),
            lot=lots(given["cells"]),
            added="added",
        )

    rows = work.save(previous.records().map(as_read)).numbered("record")
    table = {**described, "rows": rows, "status": f"{rows.size:,} records"}
    return TypeAdapter(InputTable).validate_python(table)


def recall(work: Work, understanding: dict[str, Any]) -> Understanding:
    return TypeAdapter(Understanding).validate_python(understanding)


def sort(work: Work, note: str | None) -> InputTable:
    """Number the records as Read would, so that a whole run gives the answer of a whole file."""
    ordering = partial(with_order, work.has_several_sources)
    keyed = work.records.map(ordering).map(lambda part: part.drop("record"))
    step = work.size // RECORDS_FOR_BORDERS + 1
    sample = work.records.map(lambda part: ordering(part.gather_every(step))[["order"]])
    ordered = in_order(work, keyed, work.collect(sample)["order"], work.table.input_bytes)
    records = work.save(ordered).numbered("record")
    notes = [*work.table.notes, *filter(None, [note])]
    return replace(work.table, rows=records, sample=sample_of(work, records), notes=notes)


def published(work: Work, entities: Entities) -> Judged:
    """Return the clusters that a result's entities are."""

    def as_clusters(part: Table) -> Table:
        members = part.drop_nulls().select(
            "record",
            cluster=pl.min("record").over("entity"),
            settled=True,
            size=pl.len().over("entity"),
        )
        return members.filter(pl.col("size") > 1)

    clusters = work.index(work.group(as_clusters, entities.rows.select("entity").by("entity")))
    return Judged(clusters, work.total(clusters, clusters=IS_LEAST)["clusters"], 0, None)
