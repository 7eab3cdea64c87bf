"""The questions and the samples after an addition. Those out of its reach stay as they were."""

from dataclasses import replace

import polars as pl

from pipeline.api import PAIR, Stored, Table, Work
from pipeline.phases.learning.estimate import Estimate, pairs_by_threshold
from pipeline.phases.learning.sampling import SAMPLED
from pipeline.protocols.outcomes import Saved


def nearby(work: Work, reached: Saved) -> Saved:
    """Return the scores of the pairs that have a record in reach."""
    records = reached.rows
    near = work.scores.select("right", "score").map(lambda part: part.filter(_touch(part, records)))
    return Saved(work.index(near, key="left"))


def patch_questions(work: Work, earlier: Saved, new: Saved, reached: Saved) -> Saved:
    records = reached.rows
    kept = earlier.rows.map(lambda part: part.filter(~_touch(part, records)))
    parts = work.parts_for_records(earlier.rows.size)
    return Saved(work.save(work.in_ranges(kept, new.rows, key="left", parts=parts)))


def patch_estimate(
    work: Work, earlier: Estimate, new: Estimate, reached: Saved, threshold: float
) -> Estimate:
    """A pair keeps its draw, so each sample is the first of those that are left and the new ones.

    There are no answers yet, and so nothing is measured.
    """
    old, fresh = (pl.concat(one.rows.tables()) for one in (earlier, new))
    records = work.excerpt(reached.rows, pl.concat(old[PAIR].get_columns()))
    both = pl.concat([old.filter(~_touch(old, records)), fresh])
    ranked = both.sort(~pl.col("together"), "draw", *PAIR).with_columns(
        rank=pl.int_range(pl.len(), dtype=pl.UInt32).over("together")
    )
    rows = work.load([ranked.filter(pl.col("rank") < SAMPLED)])
    return replace(new, rows=rows, thresholds=pairs_by_threshold(work, threshold))


def _touch(pairs: Table, records: Stored) -> pl.Series:
    return records.has(pairs["left"]) | records.has(pairs["right"])
