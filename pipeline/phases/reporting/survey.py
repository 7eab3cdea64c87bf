"""Survey: the report's counts of records, scores and cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from pipeline.api import Rows, Stored, Table, Work, filled_cells, in_sample
from pipeline.clustering.decisions import Decision, decided_scores
from pipeline.phases.identity.entities import Entities
from pipeline.protocols.outcomes import Outcome, Saved

BINS = 20
CELLS_SAMPLED = 20_000
SOURCES_SHOWN = 20
SURE, MANY_UNSURE = 0.75, 0.2


@dataclass(frozen=True)
class Survey(Outcome):
    sources: list[tuple[str, int]]  # the largest of several, with their records
    more_sources: int
    unsure_linked: int  # the records in clusters whose certainty is under `SURE`
    unsure_single: int  # the single records whose certainty is
    scores: list[list[int]]
    columns: dict[str, dict[str, Any]]


def survey(work: Work, entities: Entities, rated: Saved, decisions: Sequence[Decision]) -> Survey:
    is_linked, is_unsure = pl.col("size") > 1, pl.col("certainty") < SURE
    kinds = {"linked": is_linked, "unsure": is_linked & is_unsure, "single": ~is_linked & is_unsure}
    records = {name: pl.col("size") * is_of_kind for name, is_of_kind in kinds.items()}
    scores = decided_scores(work, decisions)
    counts, sizes, histogram, columns = work.together(
        lambda: work.total(rated.rows, **records),
        lambda: work.sources() if work.has_several_sources else {},
        lambda: _histogram(work, scores, entities.rows),
        lambda: _columns(work, entities),
    )
    linked, unsure_linked, unsure_single = counts.values()
    doubts = []
    if unsure_linked > MANY_UNSURE * linked:
        share = unsure_linked / linked
        doubts.append(f"{share:.0%} of the linked records are in very uncertain clusters.")
    sources = sorted(sizes.items(), key=lambda source: (-source[1], source[0]))
    return Survey(
        sources=sources[:SOURCES_SHOWN],
        more_sources=len(sources[SOURCES_SHOWN:]),
        unsure_linked=unsure_linked,
        unsure_single=unsure_single,
        scores=histogram,
        columns=columns,
        doubts=doubts,
    )


def _histogram(work: Work, scores: Rows, entities: Stored) -> list[list[int]]:
    """For each twentieth of the range of scores, count the pairs that ended together and apart."""

    def count(scores: Table) -> Table:
        left, right = (entities.get("entity", scores[end]) for end in ("left", "right"))
        step = (scores["score"].to_numpy() * BINS).astype(np.int8).clip(0, BINS - 1)
        is_apart = left.to_numpy() != right.to_numpy()
        return Table({"pairs": np.bincount(2 * step + is_apart, None, 2 * BINS)})

    by_part = work.collect(scores.map(count))["pairs"].to_numpy().reshape(-1, BINS, 2)
    return list(by_part.sum(axis=0).tolist())


def _columns(work: Work, entities: Entities) -> dict[str, dict[str, Any]]:
    """Count, in a sample of clusters, how often each column is filled and its members agree."""
    columns, records = work.columns, work.records.select("cells")
    chosen = in_sample(pl.col("entity"), CELLS_SAMPLED // len(columns), entities.next_entity)

    def with_cells(part: Table) -> Table:
        some = part.filter(chosen)
        return some.select(records.get("cells", some["record"]), record="entity")

    def count(members: Table) -> Table:
        cells = filled_cells(members)
        groups = cells.group_by("record", "column").agg(
            pl.len(), spellings=pl.col("text").str.to_lowercase().n_unique()
        )
        several = pl.col("len") > 1
        counts = groups.group_by(pl.col("column").cast(str)).agg(
            filled=pl.sum("len"),
            compared=several.sum(),
            agreed=(several & (pl.col("spellings") == 1)).sum(),
        )
        names = Table({"column": columns, "records": members.height})
        return names.join(counts, on="column", how="left").fill_null(0)

    side = entities.rows.select("entity").map(with_cells).by("record")
    totals = work.collect(work.group(count, side, parts=1))
    counts, used = {row.pop("column"): row for row in totals.to_dicts()}, work.used_columns
    uses = {"id": "the id", "source": "the source", "carried": "ignored"}
    return {
        name: {"use": uses[home]}
        if home in uses
        else {"use": "evidence" if key in used else "says nothing", **counts[key]}
        for name, (home, key) in work.header.items()
    }
