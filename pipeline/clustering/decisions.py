"""People's verdicts as pairs of present records that must, or must not, be linked."""

from collections.abc import Sequence

import polars as pl

from pipeline.api import Rows, Table, Work

Decision = tuple[int, int, bool]  # two records, the lesser first, and whether they are the same


def decided_scores(work: Work, decisions: Sequence[Decision]) -> Rows:
    """The scores, with 1 or 0 where a person has decided."""
    table = as_table(decisions)

    def overrule(part: Table) -> Table:
        found = part.join(table, on=["left", "right"], how="left", maintain_order="left")
        return found.select("left", "right", score=pl.coalesce(pl.col("same") * 1.0, "score"))

    scores = work.scores.select("right", "score")
    return scores.map(overrule) if table.height else scores


def as_table(decisions: Sequence[Decision]) -> Table:
    schema = {"left": pl.UInt32, "right": pl.UInt32, "same": pl.Boolean}
    return Table(decisions, schema, orient="row")


def same_pairs(decisions: Sequence[Decision]) -> Table:
    return as_table(decisions).filter("same").drop("same")
