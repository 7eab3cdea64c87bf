"""Estimate: precision and recall, measured by people's answers about a random sample of pairs.

The comparator's confidence has no part in it, except in how often a pair is drawn. docs/teaching.md
gives the method.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from pipeline.api import PAIR, TOLERANCE, Table, Work
from pipeline.clustering.decisions import Decision, decided_records, implied_answers
from pipeline.clustering.members import IS_LEAST, final_clusters_of
from pipeline.phases.learning.sampling import SAMPLED, linked_sample, unlinked_sample
from pipeline.protocols.outcomes import Saved
from pipeline.review.intervals import Interval, precision, recall

THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.9, 0.99)


@dataclass(frozen=True)
class Estimate(Saved):
    """Its rows are the sampled pairs with no answer yet, each with its `draw` and its `rank`."""

    precision: Interval | None
    recall: Interval | None
    thresholds: list[dict[str, Any]]


def estimate(
    work: Work,
    numbers: Saved,
    unbound: Saved,
    first_scores: Saved,
    decisions: Sequence[Decision],
    threshold: float,
) -> Estimate:
    """Measure `work.clusters`. `unbound` are the clusters before the verdicts were bound.

    `first_scores` are those before any learning, by which the unlinked pairs are drawn.
    """
    now = work.with_rows(scores=first_scores.rows)
    before = (
        _around_verdicts(now.with_rows(clusters=unbound.rows), decisions) if decisions else None
    )
    draw_linked, draw_unlinked = (
        partial(one, numbers=numbers.rows) for one in (linked_sample, unlinked_sample)
    )
    size = pl.col("size").cast(pl.Int64)
    inner_pairs = (IS_LEAST & pl.col("settled")) * size * (size - 1) // 2
    (linked, linked_end), (unlinked, unlinked_end), pairs, lines = work.together(
        lambda: _answered(now, before, draw_linked, decisions, is_linked=True),
        lambda: _answered(now, before, draw_unlinked, decisions, is_linked=False),
        lambda: work.total(work.clusters, pairs=inner_pairs),
        lambda: pairs_by_threshold(work, threshold),
    )

    right = precision(linked, linked_end, pairs["pairs"])
    found = right and recall(unlinked, unlinked_end, right.estimate * _linked_scores(work))
    if right and found:
        answered = pl.concat([_start(linked, right.cutoff), _start(unlinked, found.cutoff)])
        lines = _measured(work, lines, answered)

    unanswered = (
        sample.with_row_index("rank")
        .filter(pl.col("same").is_null())
        .select(*PAIR, "draw", "rank", together=together)
        for sample, together in ((linked, True), (unlinked, False))
    )
    rows = work.load([pl.concat(unanswered)])
    return Estimate(rows, right, found, lines)


def pairs_by_threshold(work: Work, threshold: float) -> list[dict[str, Any]]:
    """Say how many `pairs` reach this `threshold`, and each of some others."""
    shown = sorted({*THRESHOLDS, threshold})
    counts = work.total(work.scores, **{str(one): _reaches(one) for one in shown})
    return [{"threshold": float(one), "pairs": pairs} for one, pairs in counts.items()]


def _reaches(threshold: float) -> pl.Expr:
    return pl.col("score") >= threshold - TOLERANCE


def _around_verdicts(work: Work, decisions: Sequence[Decision]) -> Work:
    """Keep only the clusters and scores of the decided records. No other pair has an answer."""
    decided = decided_records(decisions)
    is_concerned = pl.col("cluster").is_in(work.find(work.clusters, decided)["cluster"].implode())
    clusters = work.save(work.clusters.map(lambda part: part.filter(is_concerned)), "record")
    scores = work.load([work.find(work.scores.select("right", "score"), decided)], "left")
    return work.with_rows(clusters=clusters, scores=scores, scope=clusters)


def _answered(
    work: Work,
    before: Work | None,
    draw: Callable[[Work], Table],
    decisions: Sequence[Decision],
    is_linked: bool,
) -> tuple[Table, float]:
    """Return a sample with each pair's answer as `same`, and the draw up to which it is complete.

    Binding has moved each pair that was decided wrongly out of its sample, so those are drawn from
    the clusters `before` it. `alike` is about how many pairs were corrected with such a pair.
    """
    now = draw(work)
    earlier = draw(before) if before else now
    end = min(
        (one["draw"][-1] for one in (now, earlier) if one.height == SAMPLED), default=math.inf
    )
    both = pl.concat([now, earlier.join(now, on=PAIR, how="anti")])
    concerned = both[PAIR].get_columns()
    clusters = work.excerpt(work.clusters, pl.concat([*concerned, decided_records(decisions)]))
    left, right = (clusters.get("size", both[end]).fill_null(1).cast(pl.Int64) for end in PAIR)
    both = both.with_columns(
        same=implied_answers(both, decisions, clusters),
        alike=left * right if is_linked else (left - 1).clip(1),
    )
    is_kept = (pl.int_range(pl.len()) < now.height) | (pl.col("same") != is_linked)
    return both.filter(is_kept, pl.col("draw") <= end).sort("draw", *PAIR), end


def _start(sample: Table, cutoff: float) -> Table:
    """Return the answered pairs that are drawn before `cutoff`, with how many each `stands_for`."""
    chance = (pl.col("weight") * cutoff).clip(1e-15, 1)
    drawn = sample.filter(pl.col("draw") < cutoff).drop_nulls("same")
    return drawn.select(*PAIR, "same", stands_for=1 / chance)


def _linked_scores(work: Work) -> int:
    clusters = work.clusters

    def count(part: Table) -> Table:
        left, right = final_clusters_of(clusters, part)
        return Table({"pairs": int((left == right).sum())})

    return int(work.collect(work.scores.select("right").map(count))["pairs"].sum())


def _measured(work: Work, lines: list[dict[str, Any]], answered: Table) -> list[dict[str, Any]]:
    """Add the precision and the recall to each line of `pairs_by_threshold`."""
    scores = work.find(work.scores.select("right", "score"), answered["left"])
    answered = answered.join(scores, on=PAIR).sort(*PAIR, "stands_for")

    def share(part: pl.Expr, whole: pl.Expr) -> float | None:
        counted, total = (float(answered.filter(one)["stands_for"].sum()) for one in (part, whole))
        return round(counted / total, 3) if total else None

    same = pl.col("same")
    for line in lines:
        reach = _reaches(line["threshold"])
        line |= {"precision": share(reach & same, reach), "recall": share(reach & same, same)}
    return lines
