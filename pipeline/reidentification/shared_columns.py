"""Works out which cells of an old record's `text` can be compared with a current one's."""

import polars as pl

from pipeline.api import Rows, Stored, Table, Work, in_sample
from pipeline.workspace.previous_run import BETWEEN_CELLS
from pipeline.workspace.verdicts import Columns

SAMPLE = 500
LEAST_PAIRS, MOST_HOLDERS, LEAST_UNCHANGED = 20, 5, 0.8
CELLS = pl.col("text").str.split(BETWEEN_CELLS)


def comparable(earlier: Columns, now: Columns) -> tuple[pl.Expr, pl.Expr]:
    """Return the old and the current `text`, each reduced to the columns that both have."""
    if earlier == now:
        return pl.col("text"), pl.col("text")
    if _are_renamed(earlier, now):
        return joined(CELLS), joined(CELLS)
    return _only(shared(earlier, now)), _only(shared(now, earlier))


def positions_of(earlier: Columns, now: Columns) -> dict[str, int]:
    """Map each current column to its position in an old text. Renamed ones go in order."""
    positions = {names[0]: at for names in now for at in shared(earlier, (names,))}
    if _are_renamed(earlier, now):
        free = (at for at in range(len(earlier)) if at not in positions.values())
        renamed = [names[0] for names in now if names[0] not in positions]
        positions |= zip(renamed, free, strict=False)
    return positions


def stable_parts(work: Work, earlier: Stored, present: Rows) -> tuple[pl.Expr, pl.Expr] | None:
    """Return hashes of the old and the current `text` without volatile columns.

    Those columns, such as a balance, are found by pairing a sample of old rows with their most
    similar current records. Return None if the sample is too small, or if most columns change.
    """
    chosen = in_sample(pl.col("row"), SAMPLE, earlier.size) & pl.col("text").is_not_null()
    sample = work.collect(earlier.map(lambda part: part.filter(chosen).select("row", old=CELLS)))
    if sample.height < LEAST_PAIRS:
        return None
    rare = sample.select("row", cell="old").explode("cell").filter(pl.col("cell") != "")
    rare = rare.filter(pl.len().over("cell") <= MOST_HOLDERS)

    def best(pairs: Table) -> Table:
        return pairs.sort("len", "record", descending=[True, False]).unique("row", keep="first")

    def most_alike(part: Table) -> Table:
        records = part.select("record", new=CELLS)
        common = records.explode("new").join(rare, left_on="new", right_on="cell")
        return best(common.group_by("row", "record").len()).join(records, on="record")

    pairs = best(work.collect(present.map(most_alike))).join(sample, on="row")
    alike = [
        (old, new)
        for old, new in pairs["old", "new"].rows()
        if 2 * len({*old} & {*new} - {""}) > min(len({*one} - {""}) for one in (old, new))
    ]
    if len(alike) < LEAST_PAIRS:
        return None
    old, new = _unchanged(alike), _unchanged([pair[::-1] for pair in alike])
    if 2 * len(old) <= min(map(len, alike[0])):
        return None
    has_text = pl.when(pl.col("text").is_not_null())
    return has_text.then(_only(old).hash()), has_text.then(_only(new).hash())


def joined(cells: pl.Expr) -> pl.Expr:
    """Join the cells that are not blank, in sorted order."""
    return cells.list.sort().list.join(BETWEEN_CELLS).str.strip_chars_start(BETWEEN_CELLS)


def shared(columns: Columns, others: Columns) -> list[int]:
    """Return the positions of the columns that share a name with any of the others."""
    known = {name for names in others for name in names}
    return [at for at, names in enumerate(columns) if not known.isdisjoint(names)]


def _are_renamed(earlier: Columns, now: Columns) -> bool:
    return 2 * len(shared(earlier, now)) <= min(len(earlier), len(now))


def _unchanged(pairs: list[tuple[list[str], list[str]]]) -> list[int]:
    """Return the positions at which the first text's cell is usually in the second too."""
    kept = [[cell in other if cell else None for cell in one] for one, other in pairs]
    shares = Table(kept, orient="row", infer_schema_length=None).cast(pl.Float64).mean().row(0)
    return [at for at, share in enumerate(shares) if share is None or share >= LEAST_UNCHANGED]


def _only(positions: list[int]) -> pl.Expr:
    return joined(CELLS.list.gather(pl.lit(positions, pl.List(pl.Int64)), null_on_oob=True))
