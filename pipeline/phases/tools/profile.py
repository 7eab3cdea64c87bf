"""Profile: describes each column, and ranks the columns as blocking keys."""

from typing import Any

import polars as pl

from pipeline.api import Table, Work, filled_cells, is_filler
from pipeline.protocols.outcomes import Saved

LARGEST_GROUP = 200  # the worth of a group falls along a parabola, from 1 for a pair to 0 here
FILLERS_SHOWN = 5
LEAST_OVERUSED, TIMES_OVERUSED = 10, 20
UNIT = 2**20


def profile(work: Work) -> Saved:
    """Return a row for each column, the best for blocking first."""
    size, text = pl.col("len").cast(pl.Int64), pl.col("text")

    def count(part: Table) -> Table:
        cells = filled_cells(part).with_columns(text.str.strip_chars().str.to_lowercase())
        return cells.filter(text != "").group_by("column", "text").len()

    def total(counts: Table) -> Table:
        return counts.group_by("column", "text").sum().with_columns(filler=is_filler(text))

    def sums(counts: Table) -> Table:
        worth = (size > 1) * (1 - ((size - 2) / LARGEST_GROUP) ** 2).clip(0)
        by_column = counts.filter(~pl.col("filler")).group_by("column")
        return by_column.agg(
            filled=size.sum(),
            distinct=pl.len(),
            alike=(size * size).sum(),
            worth=(size * (worth * UNIT).cast(pl.Int64)).sum(),
        )

    def commonest(counts: Table) -> Table:
        ranked = counts.sort(-size, "text")
        return ranked.group_by("column", "filler", maintain_order=True).head(FILLERS_SHOWN)

    counts = work.save(work.group(total, work.records.select("cells").map(count).by("text")))
    summed = work.collect(counts.map(sums)).group_by("column").sum()
    totals = {name: values for name, *values in summed.rows()}
    top = commonest(work.collect(counts.map(commonest)))
    rows = [_described(name, totals.get(name), top, work.size) for name in work.columns]
    ranked = Table(rows).sort(-pl.col("grouping"), "column").with_row_index("rank", 1)
    return Saved(work.load([ranked]))


def _described(name: str, sums: list[int] | None, top: Table, records: int) -> dict[str, Any]:
    filled, distinct, alike, worth = sums or [0, 0, 0, 0]
    top = top.filter(column=name)
    # In a column of nearly unique values, a very common one is probably filler.
    overused = max(LEAST_OVERUSED, TIMES_OVERUSED * filled / max(distinct, 1))
    usual = top.filter(~pl.col("filler"), pl.col("len") >= overused)
    is_key = distinct > (filled - usual["len"].sum()) / 3 and usual.height < FILLERS_SHOWN
    fillers = pl.concat([top.filter("filler"), usual if is_key else usual.clear()])
    diversity = 1 - alike / filled**2 if filled else 0.0
    return {
        "column": name,
        "filled": filled / max(records, 1),
        "distinct": distinct,
        "diversity": diversity,
        "grouping": diversity * worth / UNIT / max(records, 1),
        "fillers": "; ".join(f"{text[:40]} ({n:,})" for text, n in fillers["text", "len"].rows()),
    }
