"""Survey: what the report shows. Its size does not depend on that of the input."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from pipeline.api import Rows, Stored, Table, Work, cells_of, filled_cells, in_sample
from pipeline.clustering.decisions import Decision, decided_scores
from pipeline.phases.identity.entities import Entities
from pipeline.protocols.outcomes import Outcome, Saved

BINS = 20
CLUSTERS_SHOWN, MEMBERS_SHOWN, COLUMNS_SHOWN, CORRECTIONS_SHOWN = 8, 10, 20, 20
LONGEST_SHOWN = 100
CELLS_SAMPLED = 50_000
SURE, MANY_UNSURE = 0.75, 0.2


@dataclass(frozen=True)
class Survey(Outcome):
    scores: list[list[int]]
    columns: dict[str, dict[str, Any]]
    commonest: list[tuple[Any, ...]]
    largest: list[dict[str, Any]]
    least_certain: list[dict[str, Any]]


def survey(
    work: Work, entities: Entities, corrections: Saved, decisions: Sequence[Decision]
) -> Survey:
    is_linked = pl.col("size") > 1
    records = work.members.total(linked=is_linked, unsure=is_linked & (pl.col("certainty") < SURE))
    doubts = []
    if records["unsure"] > MANY_UNSURE * records["linked"]:
        share = records["unsure"] / records["linked"]
        doubts.append(f"{share:.0%} of the linked records are in very uncertain clusters.")
    return Survey(
        _histogram(work, decided_scores(work, decisions), entities.rows),
        _columns(work, entities.next_entity),
        _corrections(work, corrections.rows),
        **_clusters(work),
        doubts=doubts,
    )


def _histogram(work: Work, scores: Rows, entities: Stored) -> list[list[int]]:
    """For each twentieth of the range of scores, count the pairs that ended together and apart."""

    def count(scores: Table) -> Table:
        left, right = (entities.get("entity", scores[end]) for end in ("left", "right"))
        step = (pl.col("score") * BINS).cast(pl.Int32).clip(0, BINS - 1)
        return scores.select(step, apart=left != right).group_by("score", "apart").len()

    counts = [[0, 0] for _ in range(BINS)]
    for step, apart, pairs in work.collect(scores.map(count)).rows():
        counts[step][apart] += pairs
    return counts


def _columns(work: Work, entity_ids: int) -> dict[str, dict[str, Any]]:
    """Count, in a sample of clusters, how often each column is filled and its members agree."""
    columns = work.columns
    chosen = in_sample(pl.col("cluster"), CELLS_SAMPLED // len(columns), entity_ids)

    def count(part: Table) -> Table:
        members = part.filter(chosen)
        cells = filled_cells(members.select("cells", record="cluster"))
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

    totals = work.collect(work.members.map(count)).group_by("column").sum()
    counts, used = {row.pop("column"): row for row in totals.to_dicts()}, work.used_columns
    uses = {"id": "the id", "source": "the source", "carried": "ignored"}
    return {
        name: {"use": uses[home]}
        if home in uses
        else {"use": "evidence" if key in used else "says nothing", **counts[key]}
        for name, (home, key) in work.header.items()
    }


def _clusters(work: Work) -> dict[str, Any]:
    orders = {"largest": -pl.col("size").cast(pl.Int64), "least_certain": pl.col("certainty")}

    def first(members: Table, order: pl.Expr) -> pl.Series:
        linked = members.drop("cells").filter(
            pl.col("size") > 1, pl.col("cluster").is_first_distinct()
        )
        return linked.bottom_k(CLUSTERS_SHOWN, by=[order, "cluster"]).sort(order, "cluster")[
            "cluster"
        ]

    def worth_showing(part: Table) -> Table:
        wanted = pl.concat(first(part, order) for order in orders.values())
        members = part.filter(pl.col("cluster").is_in(wanted.implode()))
        least_sure = members.sort("cluster", "confidence", "record")
        return least_sure.filter(pl.int_range(pl.len()).over("cluster") < MEMBERS_SHOWN)

    def described(members: Table) -> dict[str, Any]:
        cells = cells_of(members)
        names = [name for name in used if (cells[name] != "").any()][:COLUMNS_SHOWN]
        shown = [members["name"], *(cells[name] for name in names)]
        return {
            **members["cluster", "size", "certainty"].row(0, named=True),
            "columns": names,
            "rows": list(zip(*(one.str.head(LONGEST_SHOWN) for one in shown), strict=True)),
        }

    found, used = work.collect(work.members.map(worth_showing)).sort("record"), work.used_columns
    return {
        name: [described(found.filter(cluster=cluster)) for cluster in first(found, order)]
        for name, order in orders.items()
    }


def _corrections(work: Work, corrections: Stored) -> list[tuple[Any, ...]]:
    """Return the commonest corrections as column, old value, new value, reason and count."""
    change = ["column", "old", "new", "reason"]

    def commonest(counts: Table) -> Table:
        summed = counts.group_by(change).sum()
        return summed.sort(-pl.col("len").cast(pl.Int64), *change).head(CORRECTIONS_SHOWN)

    shown = pl.col("old", "new", "reason").str.head(LONGEST_SHOWN)
    counts = corrections.map(lambda part: part.group_by("column", shown).len())
    return commonest(work.collect(work.group(commonest, counts.by("old")))).rows()
