"""Gather, Tally, Mend and Clean: bring a cluster's records together, and correct their errors."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from pipeline.api import Mender, Stored, Table, Work, cells_of
from pipeline.clustering.decisions import Decision, decided_scores
from pipeline.errors import WashError
from pipeline.phases.identity.entities import Entities
from pipeline.phases.tools.metrics import UNIT
from pipeline.protocols.outcomes import Saved
from pipeline.records.names import as_given, in_given_order, record_name


def gather(work: Work, entities: Entities, links: Saved, decisions: Sequence[Decision]) -> Saved:
    """Return the rows of `work.members`.

    A cluster's certainty is the lesser of its least confidence and its pairs' mean score.
    """
    records = work.records
    groups = {home for home, _ in work.header.values()} & {"cells", "carried"}

    def with_cells(links: Table) -> Table:
        cells = [records.get(group, links["record"]) for group in sorted(groups)]
        own = links.select("record", "source", "id", "name", "confidence", cluster_name="cluster")
        return own.with_columns(*cells, cluster=links["entity"])

    def inner(scores: Table) -> Table:
        left, right = (entities.rows.get("entity", scores[end]) for end in ("left", "right"))
        pairs = scores.with_columns(cluster=left).filter(left == right)
        return pairs.group_by("cluster").agg(
            (pl.col("score") * UNIT).cast(pl.Int64).sum(), pl.len()
        )

    def together(members: Table, scores: Table) -> Table:
        means = scores.group_by("cluster").agg(mean=pl.sum("score") / pl.sum("len") / UNIT)
        members = members.sort("cluster", "record")
        clusters = members["cluster", "confidence"].join(
            means, on="cluster", how="left", maintain_order="left"
        )
        certainty = pl.min_horizontal(pl.min("confidence").over("cluster"), "mean")
        return members.hstack(clusters.select(size=pl.len().over("cluster"), certainty=certainty))

    end = entities.next_entity
    both = links.rows.map(with_cells), decided_scores(work, decisions).map(inner)
    return Saved(work.save(work.group(together, *(one.by_range("cluster", end) for one in both))))


def tally(work: Work, mender: Mender) -> Saved:
    return Saved(work.save(mender.prepare(work), key="key"))


def mend(work: Work, mender: Mender) -> Saved:
    """Return each changed cell: `record` and its `name`, `column`, `old`, `new` and `reason`."""
    records, name = work.records, record_name(work.has_several_sources)
    columns = pl.Enum(work.columns)

    def describe(part: Table) -> Table:
        part = part.cast({"record": pl.UInt32, "column": columns}).sort("record", "column")
        if part["record", "column"].is_duplicated().any():
            raise WashError(f"The mender {mender.name!r} gave one cell two values.")
        found = records.select("source", "id", "cells").find(part["record"])
        row, cells = found["record"].search_sorted(part["record"]), found["cells"].struct.unnest()
        at = part["column"].to_physical().cast(pl.UInt64) * found.height + row
        return part.select(
            "record",
            name=found.select(name).to_series().gather(row),
            column="column",
            old=pl.concat(cells.get_columns()).gather(at),
            new="value",
            reason="reason",
        ).filter(pl.col("old") != pl.col("new"))

    side = mender.mend(work).by_range("record", work.size)
    saved = work.save(work.group(describe, side), key="record")
    return Saved(saved, status=f"{saved.size:,} corrections")


def clean(work: Work, corrections: Saved) -> Saved:
    """Return the corrected input in its own order, with columns numbered as in `work.header`."""
    header = work.header

    def corrected(part: Table) -> Table:
        columns = as_given(with_corrections(part, corrections.rows), header).values()
        return Table({"line": part["line"], **{str(n): one for n, one in enumerate(columns)}})

    return Saved(in_given_order(work, work.records.map(corrected)))


def with_corrections(records: Table, corrections: Stored) -> Table:
    changes = corrections.select("column", "new").find(records["record"])
    if changes.is_empty():
        return records
    numbers = records["record"].to_numpy()
    order = np.argsort(numbers)
    changes = changes.with_columns(
        row=order[numbers[order].searchsorted(changes["record"].to_numpy())]
    )
    cells = cells_of(records)
    for (column,), some in changes.partition_by("column", as_dict=True).items():
        cells[column] = cells[column].clone().scatter(*some.sort("row")["row", "new"])
    return records.with_columns(cells=Table(cells).to_struct())
