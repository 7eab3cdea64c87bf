"""Showcase: the clusters that the report shows: the least certain ones and the largest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from pipeline.api import Rows, Stored, Table, Work
from pipeline.clustering.decisions import Decision, decided_scores
from pipeline.flow.arrays import least_places
from pipeline.flow.rows import least_rows, scrambled
from pipeline.phases.cleaning.golden import Golden
from pipeline.phases.reporting.listings import names_and_cells
from pipeline.protocols.outcomes import Outcome, Saved
from pipeline.records.differences import Cell, marked, shortened, usual_words

CLUSTERS_SHOWN, MEMBERS_SHOWN, COLUMNS_SHOWN = 8, 10, 60
CLUSTERS_CHOSEN = 2 * CLUSTERS_SHOWN  # with some to spare
MEMBERS_COUNTED = 200  # of a larger cluster, to find its usual words and its rival
MOST_MEMBERS = 2_000  # that a part sends to the driver without choosing among them
LEAST_RIVAL_SCORE = 0.05
# Cells are cut to the greatest of these lengths with which a cluster's text fits.
CELL_LENGTHS, CLUSTER_LENGTH = (240, 120, 60, 30, 12), 9_000

SIZE, CERTAINTY = pl.col("size").cast(pl.Int64), pl.col("certainty")
# Which clusters each list has, and their order.
LISTS = {
    "least_certain": (SIZE > 1, CERTAINTY),
    "near_misses": ((SIZE == 1) & (CERTAINTY <= 1 - LEAST_RIVAL_SCORE), CERTAINTY),
    "largest": (SIZE > 1, -SIZE),
}


@dataclass(frozen=True)
class Rival:
    """The record outside a cluster that has the highest score with any `member`."""

    name: str
    entity: int
    member: str
    score: float
    cells: list[Cell]


@dataclass(frozen=True)
class ShownCluster:
    entity: int
    size: int
    certainty: float
    columns: list[str]
    more_columns: int  # the filled columns that did not fit
    members: list[tuple[str, list[Cell]]]  # the least certain ones, by name
    golden: list[Cell] | None  # A single record has none.
    rival: Rival | None


@dataclass(frozen=True)
class Showcase(Outcome):
    lists: dict[str, list[ShownCluster]]  # each of the `LISTS`


def showcase(
    work: Work,
    entities: Saved,
    links: Saved,
    rated: Saved,
    golden: Golden,
    decisions: Sequence[Decision],
) -> Showcase:
    clusters = work.collect(rated.rows.map(_listed_first))
    chosen = _first(clusters)
    wanted = pl.concat(chosen.values())
    listed = work.listed(wanted)

    def of_the_listed(part: Table) -> Table:
        members = part.filter(listed.has(part["entity"]))
        return _worth_showing(members)[part.columns] if members.height > MOST_MEMBERS else members

    candidates = links.rows.select("record", "entity", "confidence").map(of_the_listed)
    found = _worth_showing(work.collect(candidates)).rename({"entity": "cluster"})
    found = found.join(clusters, on="cluster").sort("record")
    rivals = _rivals(work, decided_scores(work, decisions), entities.rows, found["record"])
    records, best = work.together(
        lambda: work.find(work.records, pl.concat([found["record"], rivals["record"]])),
        lambda: work.find(golden.rows, wanted),
    )
    names, cells = names_and_cells(work, records)
    members = found.rows_by_key("cluster", named=True)
    rival_of = rivals.rows_by_key("cluster", named=True, unique=True)
    columns = work.used_columns
    values = dict(zip(best["cluster"], best.select(pl.col(r"^value \d+$")).rows(), strict=True))

    def described(cluster: int) -> ShownCluster:
        own, rival = members[cluster], rival_of.get(cluster)
        size, certainty = own[0]["size"], own[0]["certainty"]
        shown = [one["record"] for one in own if one["is_shown"]]
        rows = [cells[record] for record in shown] + ([cells[rival["record"]]] if rival else [])
        # A single record has no majority, so it is held against its rival.
        counted = [cells[one["record"]] for one in own if one["is_counted"]] if size > 1 else rows
        merged = dict(zip(golden.columns, values[cluster], strict=True))
        table, more = _marked_columns(columns, rows, counted, merged)
        *marked_rows, golden_row = _fitted([*table.values()], len(rows) + 1)
        outsider = None
        if rival:
            name, member = names[rival["record"]], names[rival["member"]]
            outsider = Rival(name, rival["entity"], member, rival["score"], marked_rows.pop())
        return ShownCluster(
            entity=cluster,
            size=size,
            certainty=certainty,
            columns=[*table],
            more_columns=more,
            members=[(names[one], row) for one, row in zip(shown, marked_rows, strict=True)],
            golden=golden_row if size > 1 else None,
            rival=outsider,
        )

    chosen["near_misses"] = _without_mirrors(chosen["near_misses"], rivals)
    return Showcase({name: [*map(described, one[:CLUSTERS_SHOWN])] for name, one in chosen.items()})


def _first(clusters: Table) -> dict[str, pl.Series]:
    """Return the first clusters of each list."""
    return {
        name: least_rows(clusters.filter(is_listed), CLUSTERS_CHOSEN, key, "cluster")["cluster"]
        for name, (is_listed, key) in LISTS.items()
    }


def _listed_first(clusters: Table) -> Table:
    """Keep at least the `_first` clusters of a part, which is in order."""
    keys = clusters.select(
        pl.when(is_listed).then(key).otherwise(np.inf).alias(name)
        for name, (is_listed, key) in LISTS.items()
    )
    rows = [least_places(column.to_numpy(), CLUSTERS_CHOSEN) for column in keys]
    return clusters.gather(np.unique(np.concatenate(rows)))


def _worth_showing(members: Table) -> Table:
    """Return the members to show, and those to count words in."""
    drawn = scrambled(pl.col("record")).rank("ordinal").over("entity")
    flagged = members.sort("entity", "confidence", "record").with_columns(
        is_shown=pl.int_range(pl.len()).over("entity") < MEMBERS_SHOWN,
        is_counted=drawn <= MEMBERS_COUNTED,
    )
    return flagged.filter(pl.col("is_shown") | pl.col("is_counted"))


def _rivals(work: Work, scores: Rows, entities: Stored, members: pl.Series) -> Table:
    """Return each `cluster`'s best `score`, of a `member` with a `record` of another `entity`."""
    listed = work.listed(members)

    def best(pairs: Table) -> Table:
        ordered = pairs.sort(-pl.col("score"), "record", "member")
        return ordered.unique("cluster", keep="first", maintain_order=True)

    def touching(part: Table) -> Table:
        return part.filter(listed.has(part["left"]) | listed.has(part["right"]))

    def outward(part: Table) -> Table:
        part = part.filter(part["score"] >= LEAST_RIVAL_SCORE)
        one, other = (entities.get("entity", part[end]) for end in ("left", "right"))
        apart = part.with_columns(one=one, other=other).filter(one != other)
        sides = (
            apart.select("score", cluster="one", entity="other", member="left", record="right"),
            apart.select("score", cluster="other", entity="one", member="right", record="left"),
        )
        both = pl.concat(sides)
        return best(both.filter(listed.has(both["member"])))

    side, parts = scores.map(touching).by("left"), work.parts_for_records(len(members))
    return best(work.collect(work.group(outward, side, parts=parts)))


def _without_mirrors(singles: pl.Series, rivals: Table) -> pl.Series:
    """Of two single records that are each other's rivals, keep the first."""
    against = dict(rivals["cluster", "entity"].rows())
    kept: list[int] = []
    for single in singles:
        if single in against and not (
            against[single] in kept and against[against[single]] == single
        ):
            kept.append(single)
    return pl.Series(kept, dtype=singles.dtype)


def _marked_columns(
    columns: list[str],
    rows: list[dict[str, str]],
    counted: list[dict[str, str]],
    golden: dict[str, str],
) -> tuple[dict[str, list[Cell]], int]:
    """Return the filled columns, each ending in its golden value, and how many were left out.

    Where there are too many, those with a difference are kept.
    """
    table = {}
    for name in columns:
        if any(row[name] for row in rows):
            usual = usual_words(row[name] for row in counted)
            table[name] = [*(marked(row[name], usual) for row in rows), marked(golden[name], None)]
    agree = {name: not any(one.differs for cell in table[name] for one in cell) for name in table}
    kept = set(sorted(table, key=agree.__getitem__)[:COLUMNS_SHOWN])
    return {name: table[name] for name in table if name in kept}, len(table) - len(kept)


def _fitted(columns: list[list[Cell]], height: int) -> list[list[Cell]]:
    """Turn columns into rows, with the cells cut so that all of their text is within bounds."""
    lengths = [sum(len(one.text) for one in cell) for column in columns for cell in column]
    fitting = (n for n in CELL_LENGTHS if sum(min(one, n) for one in lengths) <= CLUSTER_LENGTH)
    longest = next(fitting, CELL_LENGTHS[-1])
    return [[shortened(column[row], longest) for column in columns] for row in range(height)]
