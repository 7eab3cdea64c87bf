"""Drift: whether the new rows are too unlike those that the saved model was fitted to."""

from dataclasses import dataclass

import polars as pl

from pipeline.api import Work
from pipeline.phases.adding.renumbering import Located
from pipeline.phases.adding.rows import Amended
from pipeline.phases.adding.tokens import of_arrivals
from pipeline.protocols.outcomes import CountedTokens, Outcome, Saved

RECORDS_SAMPLED, LEAST_TOKENS = 2_000, 50
MOST_UNEXPECTED = 0.4  # by how much a column's share of unseen tokens may pass the expected one


@dataclass(frozen=True)
class Drift(Outcome):
    reason: str | None


def drift(
    work: Work, earlier: CountedTokens, new: Saved, table: Amended, located: Located
) -> Drift:
    """`work` and `earlier` are the saved result's, and `new` has the new rows' tokens.

    By Good and Turing, a column's share of tokens that only one entity has is the share of a new
    entity's that will be unseen. Many more mean another language, layout or kind of value.
    """
    counts, column = earlier.vocabulary.sparingly(), pl.col("column").cast(pl.String)
    sample = work.tokens.select("column", "frequency").find(work.sample(RECORDS_SAMPLED))
    is_its_own = sample["frequency"] <= work.clusters.sparingly().get(
        "size", sample["record"]
    ).fill_null(1)
    expected = sample.with_columns(expected=is_its_own).group_by(column).agg(pl.mean("expected"))

    def unseen(tokens: pl.DataFrame) -> pl.DataFrame:
        hashes = tokens["text"].hash()
        is_known = hashes.is_in(counts.find(hashes)["hash"].implode())
        marked = tokens.select(column, unseen=~is_known)
        return marked.group_by("column").agg(pl.sum("unseen"), pl.len())

    found = work.collect(of_arrivals(new, table, located).map(unseen)).group_by("column").sum()
    excess = pl.col("unseen") / pl.col("len") - pl.col("expected").fill_null(0)
    drifted = found.join(expected, on="column", how="left").filter(
        pl.col("len") >= LEAST_TOKENS, excess > MOST_UNEXPECTED
    )
    if drifted.is_empty():
        return Drift(None)
    return Drift(f"the new rows have other kinds of value in {drifted['column'].min()!r}")
