"""Links: every record with its cluster, its entity, and the confidence of that."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from pipeline.api import Rows, Table, Work
from pipeline.clustering.decisions import Decision, decided_scores
from pipeline.clustering.members import final_cluster
from pipeline.phases.identity.entities import Entities
from pipeline.protocols.outcomes import InputTable, Saved


@dataclass(frozen=True)
class Links(Saved):
    sizes: dict[int, int]  # how many clusters there are of each size


def links(work: Work, entities: Entities, decisions: Sequence[Decision]) -> Links:
    """Return each `record`'s `entity` and `confidence`, and the `least` that names its cluster."""
    clusters, scope, key = work.clusters, work.scope, order_of_links(work.table)

    def partners_in_scope(scores: Table) -> Table:
        scores = scores.filter(pl.col("score") > 0)
        ends = [("left", "right"), ("right", "left")]
        both = pl.concat(scores.select("score", record=a, partner=b) for a, b in ends)
        return both.filter(scope.has(both["record"])) if scope else both

    def place(part: Table, partners: Table) -> Table:
        part = part.hstack(_strongest(part["record"], partners))
        cluster = final_cluster(clusters, part["record"])
        together = cluster == final_cluster(clusters, part["partner"])
        confidence = pl.when(together).then("score").otherwise(1 - pl.col("score").fill_null(0))
        entity = entities.rows.get("entity", part["record"])
        return part.with_columns(entity, least=cluster, confidence=confidence.clip(0, 1))

    partners = decided_scores(work, decisions).map(partners_in_scope)
    placed = (scope or work.records).select("line", "has_id").joined(place, partners, "record")
    if key != "record":
        placed = _by_row_number(work, placed)
    columns = ["record", "least", "entity", "confidence", *["line"] * (key == "line")]
    kept = placed.map(lambda part: part[columns])
    saved, sizes = work.together(
        lambda: work.compressing.save(kept, key), lambda: _cluster_sizes(work)
    )
    return Links(saved, dict(sorted(sizes.items())), status=f"{sizes.total():,} clusters")


def order_of_links(table: InputTable) -> str | None:
    """Return the column by which the links are in order. There is none if only some have ids."""
    has_ids = {column is not None for column in table.id_columns.values()}
    return None if len(has_ids) > 1 else "record" if all(has_ids) else "line"


def _strongest(records: pl.Series, partners: Table) -> list[pl.Series]:
    """Return each record's best `score`, and the `partner` that gives it. The least wins a tie."""
    first, end = (records[0], records[-1] + 1) if len(records) else (0, 0)
    row, own = (numbers.to_numpy() - first for numbers in (partners["record"], records))
    score, best = partners["score"].to_numpy(), np.full(end - first, -1.0)
    np.maximum.at(best, row, score)
    is_best, partner = score == best[row], np.full(end - first, 2**32 - 1, np.uint32)
    np.minimum.at(partner, row[is_best], partners["partner"].to_numpy()[is_best])
    columns = pl.Series("score", best[own]), pl.Series("partner", partner[own])
    return [column.set(columns[0] < 0, None) for column in columns]


def _by_row_number(work: Work, placed: Rows) -> Rows:
    """Order and name records without ids by their rows, since their numbers follow content."""
    rank = pl.when("has_id").then("record").otherwise("line")
    first_row = pl.col("record").sort_by(rank, "record").first().over("least")
    renamed = work.group(
        lambda part: part.with_columns(least=first_row, rank=rank), placed.by("least")
    )
    return work.group(lambda part: part.sort("rank", "record"), renamed.by_range("rank", work.size))


def _cluster_sizes(work: Work) -> Counter[int]:
    """Count the clusters of each size, those of one record included."""

    def members_by_size(part: Table) -> Table:
        members = np.bincount(part["size"].filter(part["settled"]).to_numpy())
        return Table({"size": (sizes := members.nonzero()[0]), "members": members[sizes]})

    by_part = work.collect(work.clusters.select("size", "settled").map(members_by_size))
    members = by_part.group_by("size").sum().rows()
    sizes = Counter[int]({size: count // size for size, count in members})
    sizes[1] = work.size - sum(size * clusters for size, clusters in sizes.items())
    return +sizes
