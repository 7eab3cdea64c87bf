"""Compare: a score for each candidate pair, whatever the threshold will be."""

import polars as pl

from pipeline.api import TOLERANCE, Comparator, Work
from pipeline.clustering.constraints import Differences
from pipeline.errors import WashError
from pipeline.protocols.outcomes import Saved


def prepare(work: Work, comparator: Comparator) -> Saved:
    return Saved(work.save(comparator.prepare(work), key="record"))


def compare(work: Work, comparator: Comparator) -> Saved:
    in_range = pl.col("score").is_between(-TOLERANCE, 1 + TOLERANCE).fill_null(False)
    scored = comparator.compare(work)
    scores, totals = work.compressing.save_and_total(scored, "left", wrong=~in_range)
    if wrong := totals["wrong"]:
        raise WashError(
            f"The comparator {comparator.name!r} gave {wrong:,} pairs a score outside 0 to 1."
        )
    return Saved(scores, status=f"{scores.size:,} pairs", doubts=comparator.table_doubts(work))


def differences(work: Work, comparator: Comparator) -> Differences | None:
    return comparator.differences(work)
