"""Survey: what the report shows. Its size does not depend on that of the input."""

from typing import Any

import polars as pl

from pipeline.flow.rows import Table
from pipeline.flow.work import Outcome, Work
from pipeline.phases.binding import decided_scores
from pipeline.protocols.tools import in_sample
from pipeline.protocols.values import cells_of, filled_cells

BINS = 20
CLUSTERS_SHOWN, MEMBERS_SHOWN, COLUMNS_SHOWN, CORRECTIONS_SHOWN = 8, 10, 20, 20
LONGEST_SHOWN = 100
CELLS_SAMPLED = 50_000
SURE = 0.75


def survey(work: Work) -> Outcome:
    unsure = (pl.col("size") > 1) & (pl.col("certainty") < SURE)
    facts = {
        "scores": _scores(work),
        "columns": _columns(work),
        **_clusters(work),
        "commonest": _corrections(work),
        **work.members.total(unsure=unsure, linked=pl.col("size") > 1),
    }
    return Outcome(None, facts)


def _scores(work: Work) -> list[list[int]]:
    """For each twentieth, how many pairs ended together and how many apart."""
    entities = work.rows("entities")

    def count(scores: Table) -> Table:
        left, right = (entities.get("entity", scores[end]) for end in ("left", "right"))
        step = (pl.col("score") * BINS).cast(pl.Int32).clip(0, BINS - 1)
        return scores.select(step, apart=left != right).group_by("score", "apart").len()

    counts = [[0, 0] for _ in range(BINS)]
    for step, apart, pairs in work.collect(decided_scores(work).map(count)).rows():
        counts[step][apart] += pairs
    return counts


def _columns(work: Work) -> dict[str, dict[str, Any]]:
    """In a sample of clusters: how often each is filled, and how often a cluster agrees in it."""
    size = work.inputs["entities"].facts["next_entity"]
    columns = work.columns
    chosen = in_sample(pl.col("cluster"), CELLS_SAMPLED // len(columns), size)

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


def _corrections(work: Work) -> list[tuple[Any, ...]]:
    """The commonest: column, old value, new value, reason and count."""
    change = ["column", "old", "new", "reason"]

    def commonest(counts: Table) -> Table:
        summed = counts.group_by(change).sum()
        return summed.sort(-pl.col("len").cast(pl.Int64), *change).head(CORRECTIONS_SHOWN)

    shown = pl.col("old", "new", "reason").str.head(LONGEST_SHOWN)
    counts = work.rows("corrections").map(lambda part: part.group_by("column", shown).len())
    return commonest(work.collect(work.group(commonest, counts.by("old")))).rows()
