"""Featurize, Examples and Teach: verdicts change the scores of the pairs that are like theirs."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from pipeline.api import PAIR, TOLERANCE, Learner, Stored, Table, Work
from pipeline.clustering.decisions import Decision, as_table, without_repeats
from pipeline.errors import WashError
from pipeline.flow.rows import least_rows, sorted_by
from pipeline.protocols.outcomes import Saved

PAIRS_IN_A_BATCH = 20_000
UNANSWERED = 200  # examples from above the threshold, and as many from below
Example = dict[str, float]  # a pair's score and features, without those that are 0


@dataclass(frozen=True)
class Taught(Saved):
    changed: int  # how many pairs without a verdict have crossed the threshold


def featurize(work: Work, learner: Learner) -> Saved:
    rows = work.in_ranges(learner.prepare(work))
    saved = work.save(rows.map(lambda part: sorted_by(part, "record").drop("record"))).numbered(
        "record"
    )
    if saved.size != work.size:
        raise WashError(f"The learner {learner.name!r} did not prepare one row for each record.")
    return Saved(saved)


def examples(
    work: Work,
    learner: Learner,
    records: Saved,
    decisions: Sequence[Decision],
    remembered: Sequence[tuple[bool, Example]],
    threshold: float,
) -> Saved:
    """Return `work.examples`. A verdict on a pair that was never scored gives none.

    `remembered` has the answers and examples of the verdicts whose records have left the input.
    """
    answers, scores = as_table(decisions), work.scores.select("right", "score")

    def drawn(pairs: Table) -> Table:
        order, is_link = [pl.struct(PAIR).hash(), *map(pl.col, PAIR)], pl.col("score") >= threshold
        sides = (least_rows(pairs.filter(one), UNANSWERED, *order) for one in (is_link, ~is_link))
        return pl.concat(sides).sort(order)

    answered = answers.join(scores.find(answers["left"]), on=PAIR, maintain_order="left")
    answered = without_repeats(answered, work.clusters)
    others = drawn(work.collect(scores.map(drawn))).join(
        answers, on=PAIR, how="anti", maintain_order="left"
    )
    pairs = pl.concat([answered, others], how="diagonal")
    present = pairs.hstack(_features(learner, records.rows, pairs))
    earlier = [{"same": same, **example} for same, example in remembered]
    both = pl.concat([present, Table(earlier, present.schema)])
    return Saved(work.load([both.with_columns(pl.exclude(*PAIR, "same").fill_null(0))]))


def examples_by_pair(saved: Saved) -> dict[tuple[int, int], Example]:
    """Return the present records' examples in the form in which a result keeps them."""
    found = {}
    for row in pl.concat(saved.rows.tables()).drop_nulls(["left", "same"]).drop("same").to_dicts():
        pair = row.pop("left"), row.pop("right")
        found[pair] = {name: value for name, value in row.items() if value}
    return found


def teach(
    work: Work, learner: Learner, records: Saved, decisions: Sequence[Decision], threshold: float
) -> Taught:
    """Return every scored pair with the learner's `score` and `likeliest` score."""
    prepared, answered = records.rows, as_table(decisions)

    def adjusted(pairs: Table) -> Table:
        new = learner.adjust(pairs[["score"]].hstack(_features(learner, prepared, pairs)))
        is_link = pl.col("score") >= threshold - TOLERANCE
        changed = pairs.select(is_link).to_series() != new.select(is_link).to_series()
        return pairs.select(*PAIR, *new["score", "likeliest"].cast(pl.Float64), changed=changed)

    def in_batches(part: Table) -> Table:
        return pl.concat(map(adjusted, list(part.iter_slices(PAIRS_IN_A_BATCH)) or [part]))

    in_range = pl.col("score").is_between(0, 1).fill_null(False)
    scores = work.scores.select("right", "score").map(in_batches)
    saved, counts = work.save_and_total(scores, "left", changed=pl.col("changed"), wrong=~in_range)
    if counts["wrong"]:
        raise WashError(f"The learner {learner.name!r} gave some pairs a score outside 0 to 1.")
    own = work.find(saved, answered["left"]).join(answered, on=PAIR, how="semi")["changed"].sum()
    changed = counts["changed"] - int(own)
    return Taught(saved, changed, status=f"{changed:,} other pairs changed")


def _features(learner: Learner, prepared: Stored, pairs: Table) -> Table:
    ends = prepared.row_of_each(pl.concat(pairs[PAIR].get_columns()))
    return learner.describe(ends[: pairs.height], ends[pairs.height :]).cast(pl.Float64)
