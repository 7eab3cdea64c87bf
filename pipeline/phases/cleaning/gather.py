"""Rate and Gather: how certain each cluster is, and its records side by side."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from pipeline.api import Stored, Table, Work
from pipeline.clustering.decisions import Decision, decided_scores
from pipeline.flow.arrays import ranked, stable_order
from pipeline.phases.identity.entities import Entities
from pipeline.phases.tools.metrics import UNIT
from pipeline.protocols.outcomes import Saved

TIMES_THE_USUAL_PART = 2


@dataclass(frozen=True)
class Rated(Saved):
    end: int  # of the entities' numbers


def rate(work: Work, entities: Entities, links: Saved, decisions: Sequence[Decision]) -> Rated:
    """Return the `size` and `certainty` of each `cluster`, which is an entity's number from now on.

    The certainty is the lesser of its least confidence and its pairs' mean score.
    """
    scope = work.scope

    def inner(scores: Table) -> Table:
        scores = scores.filter(scope.has(scores["left"])) if scope else scores
        left, right = (entities.rows.get("entity", scores[end]) for end in ("left", "right"))
        return Table({"entity": left, "score": scores["score"]}).filter(left == right)

    def rated(members: Table, pairs: Table) -> Table:
        clusters, rows = ranked(pl.concat([members["entity"], pairs["entity"]]).to_numpy())
        of_members, of_pairs = np.split(rows, [members.height])
        least, totals = np.ones(len(clusters)), np.zeros(len(clusters), np.int64)
        np.minimum.at(least, of_members, members["confidence"].to_numpy())
        np.add.at(totals, of_pairs, (pairs["score"].to_numpy() * UNIT).astype(np.int64))
        counts = np.bincount(of_pairs, minlength=len(clusters))
        means = np.where(counts, totals / counts.clip(1) / UNIT, 1)
        sizes = np.bincount(of_members).astype(np.uint32)
        return Table({"cluster": clusters, "size": sizes, "certainty": np.minimum(least, means)})

    both = links.rows.select("entity", "confidence"), decided_scores(work, decisions).map(inner)
    sides = (one.by_range("entity", entities.next_entity) for one in both)
    return Rated(work.save(work.group(rated, *sides), key="cluster"), entities.next_entity)


def gather(work: Work, links: Saved, rated: Rated, only: Saved | None = None) -> Saved:
    """Return the rows of `work.members`, or those of `only` some clusters.

    One member of each cluster `names_it`. Any `work.scope` must have the records' columns.
    """
    groups = sorted({home for home, _ in work.header.values()} & {"cells", "carried"})
    records, clusters = (work.scope or work.records).select("source", "id", *groups), rated.rows
    wanted = only.rows if only else None

    def with_cells(links: Table) -> Table:
        links = links.filter(wanted.has(links["entity"])) if wanted else links
        names_it = links["record"] == links["least"]
        own = links.select("confidence", cluster="entity", names_it=names_it)
        return records.row_of_each(links["record"]).hstack(own)

    def together(members: Table) -> Table:
        by_record = stable_order(members["record"].to_numpy())
        members = members.rechunk().gather(stable_order(members["cluster"].to_numpy(), by_record))
        ratings = (clusters.get(name, members["cluster"]) for name in ("size", "certainty"))
        return members.with_columns(ratings)

    side = links.rows.map(with_cells).by_range("cluster", rated.end)
    return Saved(work.save(work.group(together, side, parts=_parts(work, rated, wanted))))


def _parts(work: Work, rated: Rated, wanted: Stored | None) -> int:
    """Cleaning takes many steps for each part, however few members it has."""
    share = wanted.size / rated.end if wanted else 1
    return work.parts_for(int(share * work.table.input_bytes / TIMES_THE_USUAL_PART))
