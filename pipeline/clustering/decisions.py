"""People's verdicts as pairs of present records that must, or must not, be linked."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from pipeline.api import Rows, Stored, Table, Work, indices, spans, union_find
from pipeline.clustering.members import final_cluster, final_clusters_of

Decision = tuple[int, int, bool]  # two records, the lesser first, and whether they are the same
MOST_ABOUT_A_MISFIT = 3


def decided_scores(work: Work, decisions: Sequence[Decision]) -> Rows:
    """The scores, with 1 or 0 where a person has decided."""
    table = as_table(decisions)
    left, right, same = (column.to_numpy() for column in table)

    def overrule(part: Table) -> Table:
        starts, ends = spans(part["left"].to_numpy(), left)
        rows, decision = indices(starts, ends), np.arange(len(left)).repeat(ends - starts)
        is_decided = part["right"].to_numpy()[rows] == right[decision]
        scores = part["score"].to_numpy(writable=True)
        scores[rows[is_decided]] = same[decision[is_decided]]
        return Table([part["left"], part["right"], pl.Series("score", scores)])

    scores = work.scores.select("right", "score")
    return scores.map(overrule) if table.height else scores


def as_table(decisions: Sequence[Decision]) -> Table:
    schema = {"left": pl.UInt32, "right": pl.UInt32, "same": pl.Boolean}
    return Table(decisions, schema, orient="row")


def decided_records(decisions: Sequence[Decision]) -> pl.Series:
    return pl.concat(as_table(decisions)["left", "right"].get_columns()).alias("record")


def without_repeats(answers: Table, clusters: Stored) -> Table:
    """Keep only a few of the answers that part one record from the members of its cluster.

    They all point out one mistake, which would otherwise seem to be a pattern.
    """
    left, right = final_clusters_of(clusters, answers)
    numbered, seen, repeats = answers.with_row_index(), Counter[int](), []
    for row, *ends in numbered.filter(left == right, ~pl.col("same"))[
        "index", "left", "right"
    ].rows():
        seen.update(ends)
        if max(seen[end] for end in ends) > MOST_ABOUT_A_MISFIT:
            repeats.append(row)
    return answers.filter(~numbered["index"].is_in(repeats))


def implied_answers(pairs: Table, decisions: Sequence[Decision], clusters: Stored) -> pl.Series:
    """Return what the verdicts say of each pair, or null where they leave it open.

    Two records are the same if a chain of verdicts says so. They differ if a verdict parts their
    two `clusters`.
    """
    table = as_table(decisions)
    chains = union_find(*table.filter("same")["left", "right"])
    left, right = pairs.select(pl.col("left", "right").replace(*chains))

    def cluster_pair(some: Table) -> pl.Series:
        one, other = (
            final_cluster(clusters, some[end]).cast(pl.UInt64) for end in ("left", "right")
        )
        return pl.select(
            pl.min_horizontal(one, other) * 2**32 + pl.max_horizontal(one, other)
        ).to_series()

    differ = cluster_pair(pairs).is_in(cluster_pair(table.filter(~pl.col("same"))).implode())
    return pl.select(pl.when(left == right).then(True).when(differ).then(False)).to_series()
