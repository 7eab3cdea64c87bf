"""The clusters that the report shows: the least certain ones and the largest."""

from dataclasses import dataclass

import polars as pl

from pipeline.api import Rows, Stored, Table, Work
from pipeline.flow.rows import scrambled
from pipeline.phases.cleaning.golden import Golden
from pipeline.phases.reporting.listings import look_up
from pipeline.records.differences import Cell, marked, shortened, usual_words

CLUSTERS_SHOWN, MEMBERS_SHOWN, COLUMNS_SHOWN = 8, 10, 60
MEMBERS_COUNTED = 200  # for the majority's words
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


def shown_clusters(
    work: Work, scores: Rows, entities: Stored, golden: Golden
) -> dict[str, list[ShownCluster]]:
    """Return each of the `LISTS`."""
    narrow = work.members.select("record", "cluster", "size", "certainty", "confidence")
    found = work.collect(narrow.map(_worth_showing))
    chosen = {name: _first(found, *rule) for name, rule in LISTS.items()}
    wanted = pl.concat(chosen.values())
    members = found.filter(pl.col("cluster").is_in(wanted.implode())).sort("record")
    rivals = _rivals(work, scores, entities, wanted)
    chosen["near_misses"] = _without_mirrors(chosen["near_misses"], rivals)

    numbers = pl.concat([members["record"], rivals["record"], rivals["member"]])
    names, cells = look_up(work, numbers)
    columns, best = work.used_columns, golden.rows.find(wanted)
    values = dict(zip(best["cluster"], best.select(pl.col(r"^value \d+$")).rows(), strict=True))

    def described(cluster: int) -> ShownCluster:
        own, rival = members.filter(cluster=cluster), rivals.filter(cluster=cluster)
        size, certainty = own["size", "certainty"].row(0)
        shown = own.filter("is_shown")["record"]
        # A single record has no majority, so it is held against its rival.
        counted = [*own.filter("is_counted")["record"], *(rival["record"] if size == 1 else [])]
        merged = dict(zip(golden.columns, values[cluster], strict=True))
        rows = [cells[record] for record in (*shown, *rival["record"])]
        table, more = _marked_columns(columns, rows, [cells[record] for record in counted], merged)
        *marked_rows, golden_row = _fitted([*table.values()], len(rows) + 1)
        outsider = None
        for record, member, entity, score in rival["record", "member", "entity", "score"].rows():
            outsider = Rival(names[record], entity, names[member], score, marked_rows.pop())
        named = [(names[record], row) for record, row in zip(shown, marked_rows, strict=True)]
        golden_or_none = golden_row if size > 1 else None
        return ShownCluster(
            cluster, size, certainty, [*table], more, named, golden_or_none, outsider
        )

    return {name: [*map(described, clusters[:CLUSTERS_SHOWN])] for name, clusters in chosen.items()}


def _first(members: Table, is_listed: pl.Expr, order: pl.Expr) -> pl.Series:
    """Return the first clusters of a list, with as many to spare."""
    clusters = members.filter(is_listed, pl.col("cluster").ne_missing(pl.col("cluster").shift()))
    first = clusters.bottom_k(2 * CLUSTERS_SHOWN, by=[order, "cluster"])
    return first.sort(order, "cluster")["cluster"]


def _worth_showing(part: Table) -> Table:
    """Return, of the part's first clusters, the members to show and those to count words in."""
    wanted = pl.concat(_first(part, *rule) for rule in LISTS.values())
    members = part.filter(pl.col("cluster").is_in(wanted.implode()))
    drawn = scrambled(pl.col("record")).rank("ordinal").over("cluster")
    flagged = members.sort("cluster", "confidence", "record").with_columns(
        is_shown=pl.int_range(pl.len()).over("cluster") < MEMBERS_SHOWN,
        is_counted=drawn <= MEMBERS_COUNTED,
    )
    return flagged.filter(pl.col("is_shown") | pl.col("is_counted"))


def _rivals(work: Work, scores: Rows, entities: Stored, clusters: pl.Series) -> Table:
    """Return each `cluster`'s best `score`, of a `member` with a `record` of another `entity`."""

    def best(pairs: Table) -> Table:
        ordered = pairs.sort(-pl.col("score"), "record", "member")
        return ordered.unique("cluster", keep="first", maintain_order=True)

    def outward(part: Table) -> Table:
        part = part.filter(pl.col("score") >= LEAST_RIVAL_SCORE)
        one, other = (entities.get("entity", part[end]) for end in ("left", "right"))
        apart = part.with_columns(one=one, other=other).filter(one != other)
        sides = (
            apart.select("score", cluster="one", entity="other", member="left", record="right"),
            apart.select("score", cluster="other", entity="one", member="right", record="left"),
        )
        return best(pl.concat(sides).filter(pl.col("cluster").is_in(clusters.implode())))

    return best(work.collect(scores.map(outward)))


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
