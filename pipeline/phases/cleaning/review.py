"""Review: the pairs that most deserve a person's time."""

from collections.abc import Sequence

import polars as pl

from pipeline.api import Comparator, Table, Work
from pipeline.clustering.decisions import Decision, as_table, decided_scores
from pipeline.phases.identity.entities import Entities
from pipeline.protocols.outcomes import Saved

ENDS = ("left", "right")


def review(
    work: Work,
    comparator: Comparator,
    entities: Entities,
    decisions: Sequence[Decision],
    threshold: float,
    most: int,
) -> Saved:
    """Those nearest the threshold: one between any two clusters, and one within each."""
    low, high = comparator.doubtful(threshold)

    def with_entities(pairs: Table) -> Table:
        both = [entities.rows.get("entity", pairs[end]) for end in ENDS]
        return pairs.with_columns(one=pl.min_horizontal(both), other=pl.max_horizontal(both))

    settled = with_entities(as_table(decisions).filter(~pl.col("same")))

    def most_doubtful(pairs: Table) -> Table:
        ranked = pairs.sort((pl.col("score") - threshold).abs(), *ENDS)
        return ranked.filter(pl.struct("one", "other").is_first_distinct()).head(most)

    def of_part(scores: Table) -> Table:
        doubtful = with_entities(scores.filter(pl.col("score").is_between(low, high, "left")))
        return most_doubtful(doubtful.join(settled, on=["one", "other"], how="anti"))

    found = most_doubtful(work.collect(decided_scores(work, decisions).map(of_part)))
    found = found.select(*ENDS, "score", together=pl.col("one") == pl.col("other"))
    return Saved(work.load([found]), status=f"{found.height:,} questions")
