"""Cleaning: whole clusters side by side, and their errors mended."""

import polars as pl

from pipeline.errors import WashError
from pipeline.flow.rows import Table
from pipeline.flow.stored import Stored
from pipeline.flow.work import Outcome, Work
from pipeline.phases.binding import decided_scores
from pipeline.phases.metrics import UNIT
from pipeline.phases.names import as_given, in_given_order, record_name
from pipeline.protocols.cleaning import Mender
from pipeline.protocols.values import cells_of


def gather(work: Work) -> Outcome:
    """`work.members`. A cluster is as certain as its least sure record, or its mean pair."""
    records, entities = work.records, work.rows("entities")
    groups = {home for home, _ in work.header.values()} & {"cells", "carried"}

    def with_cells(links: Table) -> Table:
        cells = [records.get(group, links["record"]) for group in sorted(groups)]
        own = links.select("record", "source", "id", "name", "confidence", cluster_name="cluster")
        return own.with_columns(*cells, cluster=links["entity"])

    def inner(scores: Table) -> Table:
        left, right = (entities.get("entity", scores[end]) for end in ("left", "right"))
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

    end = work.inputs["entities"].facts["next_entity"]
    both = work.rows("links").map(with_cells), decided_scores(work).map(inner)
    return Outcome(work.save(work.group(together, *(one.by_range("cluster", end) for one in both))))


def mend(work: Work, mender: Mender) -> Outcome:
    """Each changed cell: `record` and its `name`, `column`, `old`, `new` and `reason`."""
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
    return Outcome(saved, {"corrections": saved.size})


def clean(work: Work) -> Outcome:
    """The input in its own order, corrected. The columns are numbered as in `header`."""
    corrections, header = work.rows("corrections"), work.header

    def corrected(part: Table) -> Table:
        columns = as_given(with_corrections(part, corrections), header).values()
        return Table({"line": part["line"], **{str(n): one for n, one in enumerate(columns)}})

    return Outcome(in_given_order(work, work.records.map(corrected)))


def with_corrections(records: Table, corrections: Stored) -> Table:
    rows = records.select("record").with_row_index("row")
    changes = corrections.select("column", "new").find(rows["record"]).join(rows, on="record")
    cells = cells_of(records)
    for (column,), some in changes.partition_by("column", as_dict=True).items():
        cells[column] = cells[column].clone().scatter(*some.sort("row")["row", "new"])
    return records.with_columns(cells=Table(cells).to_struct())
