"""Review: the pairs that most deserve a person's time."""

import polars as pl

from pipeline.flow.rows import Table
from pipeline.flow.work import Outcome, Work
from pipeline.phases.binding import decided_scores, decisions_of
from pipeline.protocols.kinds import Comparator

ENDS = ("left", "right")


def review(work: Work, comparator: Comparator, threshold: float, most: int) -> Outcome:
    """Those nearest the threshold: one between any two clusters, and one within each."""
    entities, (low, high) = work.rows("entities"), comparator.doubtful(threshold)

    def with_entities(pairs: Table) -> Table:
        both = [entities.get("entity", pairs[end]) for end in ENDS]
        return pairs.with_columns(one=pl.min_horizontal(both), other=pl.max_horizontal(both))

    settled = with_entities(decisions_of(work).filter(~pl.col("same")))

    def most_doubtful(pairs: Table) -> Table:
        ranked = pairs.sort((pl.col("score") - threshold).abs(), *ENDS)
        return ranked.filter(pl.struct("one", "other").is_first_distinct()).head(most)

    def of_part(scores: Table) -> Table:
        doubtful = with_entities(scores.filter(pl.col("score").is_between(low, high, "left")))
        return most_doubtful(doubtful.join(settled, on=["one", "other"], how="anti"))

    found = most_doubtful(work.collect(decided_scores(work).map(of_part)))
    found = found.select(*ENDS, "score", together=pl.col("one") == pl.col("other"))
    return Outcome(work.load([found]), {"questions": found.height})
