"""Compare: a score for each candidate pair, whatever the threshold will be."""

import polars as pl

from pipeline.errors import WashError
from pipeline.flow.work import Outcome, Work
from pipeline.protocols.kinds import Comparator
from pipeline.protocols.plugin import TOLERANCE


def prepare(work: Work, comparator: Comparator) -> Outcome:
    return Outcome(work.save(comparator.prepare(work), key="record"))


def compare(work: Work, comparator: Comparator) -> Outcome:
    scores = work.save(comparator.compare(work), key="left")
    in_range = pl.col("score").is_between(-TOLERANCE, 1 + TOLERANCE).fill_null(False)
    if wrong := scores.total(wrong=~in_range)["wrong"]:
        raise WashError(
            f"The comparator {comparator.name!r} gave {wrong:,} pairs a score outside 0 to 1."
        )
    return Outcome(scores, {"pairs": scores.size, "doubts": comparator.table_doubts(work)})
