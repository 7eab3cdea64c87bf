"""Review: the questions that most deserve a person's time, mixed with a random sample."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from pipeline.api import PAIR, Stored, Table, Work, cells_of
from pipeline.clustering.constraints import Constraints
from pipeline.flow.rows import least_rows
from pipeline.phases.learning.estimate import Estimate
from pipeline.phases.learning.questions import Pairs, as_pairs, without
from pipeline.protocols.outcomes import Saved

LEAST_SHORTLISTED = 2_000
REPEAT_PENALTY = 0.3  # for each earlier question with the same pattern of agreement
# Of every 20 questions, so many are sampled from linked and from unlinked pairs, up to so many.
SAMPLE_SHARES, SAMPLE_SIZES = {True: 3 / 20, False: 1 / 20}, {True: 100, False: 40}


@dataclass(frozen=True)
class Review(Saved):
    records: Stored  # those of the pairs
    total: int  # how many questions there are, with those that did not fit


def review(
    work: Work,
    questions: Saved,
    constraints: Constraints,
    unsure: Pairs,
    sample: Estimate,
    most: int,
) -> Review:
    """Return `left`, `right`, `score` and `together` of at most `most` pairs, in order of asking.

    A sampled pair that a person was `unsure` of is not asked again.
    """
    longest = max(LEAST_SHORTLISTED, 5 * most)

    def best(part: Table) -> Table:
        return least_rows(part, longest, -pl.col("value"), *PAIR)

    shortlist = best(work.collect(questions.rows.map(best)))
    sampled = without(pl.concat(sample.rows.tables()), as_pairs(unsure))
    sampled = sampled.filter(pl.col("rank") < pl.col("together").replace_strict(SAMPLE_SIZES))
    possible = pl.concat([shortlist[PAIR], sampled[PAIR]])
    records, scores = work.together(
        lambda: work.find(work.records, pl.concat(possible.get_columns())),
        lambda: work.find(work.scores.select("right", "score"), possible["left"]),
    )
    doubtful = _without_redundant(_varied(_not_ruled(work, shortlist, constraints), records))
    is_within = pl.col("one") == pl.col("other")
    turns = [doubtful.select(*PAIR, together=is_within, turn=pl.int_range(pl.len()) + 0.0)]
    for together, share in SAMPLE_SHARES.items():
        own = sampled.filter(pl.col("together") == together)
        turn = (pl.int_range(pl.len()) + 0.5) * (1 - sum(SAMPLE_SHARES.values())) / share
        turns.append(own.select(*PAIR, "together", turn=turn))
    ordered = pl.concat(turns).sort("turn", *PAIR).unique(PAIR, keep="first", maintain_order=True)
    asked = ordered.head(most).join(scores, on=PAIR, how="left", maintain_order="left")
    found = asked.select(*PAIR, "score", "together")
    status, left_off = f"{found.height:,} questions", questions.rows.size - shortlist.height
    shown = records.filter(pl.col("record").is_in(pl.concat(found[PAIR].get_columns()).implode()))
    return Review(
        work.load([found]), work.load([shown], "record"), ordered.height + left_off, status=status
    )


def _not_ruled(work: Work, questions: Table, constraints: Constraints) -> Table:
    """Leave out the questions that a rule decides."""
    if not constraints.rules:
        return questions
    values = work.find(constraints.rules, pl.concat(questions[PAIR].get_columns()))
    both = questions[PAIR].join(values, left_on="left", right_on="record")
    both = both.join(values, left_on=["right", "rule"], right_on=["record", "rule"])
    is_decided = pl.col("leader").is_null() != (pl.col("value") == pl.col("value_right"))
    return without(questions, both.filter(is_decided))


def _varied(questions: Table, records: Table) -> Table:
    """Move a question back for each better one whose records agree in just the same columns."""
    rows = [records["record"].search_sorted(questions[end]) for end in PAIR]
    pattern = np.zeros(questions.height, np.uint64)
    for cells in cells_of(records).values():
        left, right = (cells.gather(side).str.to_lowercase() for side in rows)
        level = ((left != "") & (right != "")).cast(pl.UInt64) * (
            1 + (left == right).cast(pl.UInt64)
        )
        pattern = pattern * np.uint64(3) + level.to_numpy()
    repeats = pl.int_range(pl.len()).over(pl.lit(pl.Series(pattern)))
    return questions.sort(-pl.col("value") / (1 + REPEAT_PENALTY * repeats).sqrt(), *PAIR)


def _without_redundant(questions: Table) -> Table:
    """Leave out a question about two clusters that earlier questions would already join."""
    parents: dict[int, int] = {}

    def root(cluster: int) -> int:
        while cluster in parents:
            cluster = parents[cluster]
        return cluster

    kept: list[int] = []
    for row, (one, other) in enumerate(questions["one", "other"].rows()):
        if one == other:
            kept.append(row)
        elif root(one) != root(other):
            parents[root(one)] = root(other)
            kept.append(row)
    return questions[kept]
