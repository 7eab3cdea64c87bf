"""Review: the questions that most deserve a person's time, mixed with a random sample."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from pipeline.api import PAIR, Comparator, Stored, Table, Work, cells_of
from pipeline.clustering.constraints import Constraints
from pipeline.clustering.decisions import implied_answers
from pipeline.clustering.members import final_cluster, final_clusters_of
from pipeline.flow.arrays import ranked
from pipeline.flow.rows import least_rows
from pipeline.phases.learning.estimate import Estimate
from pipeline.protocols.outcomes import Saved

UNIT = 2**30  # Shares are added as integers, so that their order cannot matter.
LARGE_CLUSTER = 10  # Such a cluster is asked about even if all its scores are high.
LEAST_SHORTLISTED = 2_000
RISK = 0.15  # of a mistaken answer, rounded up since a false merge is worse than a missed one
REPEAT_PENALTY = 0.3  # for each earlier question with the same pattern of agreement
# Of every 20 questions, so many are sampled from linked and from unlinked pairs, up to so many.
SAMPLE_SHARES, SAMPLE_SIZES = {True: 3 / 20, False: 1 / 20}, {True: 100, False: 40}


@dataclass(frozen=True)
class Review(Saved):
    total: int  # how many questions there are, with those that did not fit


def review(
    work: Work,
    comparator: Comparator,
    constraints: Constraints,
    unsure: Sequence[tuple[int, int]],
    sample: Estimate,
    threshold: float,
    most: int,
) -> Review:
    """Return `left`, `right`, `score` and `together` of at most `most` pairs, in order of asking.

    A question is worth the chance that its pair is now decided wrongly, times the square root of
    the number of pairs that would change. There is one between any two clusters, and one within
    each, besides the sample. A pair that a person was `unsure` of is not asked again.
    """
    skipped = Table(unsure, dict.fromkeys(PAIR, pl.UInt32), orient="row")
    doubted = comparator.doubtful(threshold)
    shortlist, left_off = _shortlist(work, constraints, skipped, doubted, threshold, most)
    sampled = _without(pl.concat(sample.rows.tables()), skipped)
    records, scores = work.together(
        lambda: work.find(work.records.select("cells"), pl.concat(shortlist[PAIR].get_columns())),
        lambda: work.find(
            work.scores.select("right", "score"), pl.concat([shortlist["left"], sampled["left"]])
        ),
    )
    doubtful = _without_redundant(_varied(_not_ruled(work, shortlist, constraints), records))
    questions = [doubtful.select(*PAIR, "together", turn=pl.int_range(pl.len()) + 0.0)]
    for together, share in SAMPLE_SHARES.items():
        own = sampled.filter(
            pl.col("together") == together, pl.col("rank") < SAMPLE_SIZES[together]
        )
        turn = (pl.int_range(pl.len()) + 0.5) * (1 - sum(SAMPLE_SHARES.values())) / share
        questions.append(own.select(*PAIR, "together", turn=turn))
    ordered = (
        pl.concat(questions).sort("turn", *PAIR).unique(PAIR, keep="first", maintain_order=True)
    )
    asked = ordered.head(most).join(scores, on=PAIR, how="left", maintain_order="left")
    found = asked.select(*PAIR, "score", "together")
    status = f"{found.height:,} questions"
    return Review(work.load([found]), ordered.height + left_off, status=status)


def _shortlist(
    work: Work,
    constraints: Constraints,
    skipped: Table,
    doubted: tuple[float, float],
    threshold: float,
    most: int,
) -> tuple[Table, int]:
    """Return the most valuable questions, and how many others there are.

    Each has its two clusters, `one` and `other`.
    """
    clusters, decisions, clean_sources = work.clusters, constraints.decisions, work.clean_sources
    strengths, longest = _strengths(work), max(LEAST_SHORTLISTED, 5 * most)
    confirmed = pl.Series([left for left, _, same in decisions if same], dtype=pl.UInt32)
    confirmed = final_cluster(work.excerpt(clusters, confirmed), confirmed)
    confirmations = confirmed.to_frame("one").group_by("one").len("asked")

    def not_plain(scores: Table) -> Table:
        """Leave out early most of the pairs that `in_doubt` would."""
        if "likeliest" in scores.columns:
            return scores
        is_large = clusters.get("size", scores["left"]) >= LARGE_CLUSTER
        return scores["left", "right", "score"].filter(
            scores["score"].is_between(*doubted) | is_large
        )

    def in_doubt(scores: Table) -> Table:
        likeliest = scores["likeliest" if "likeliest" in scores.columns else "score"]
        is_doubted = likeliest.is_between(*doubted, "left")
        is_link = likeliest >= threshold
        left, right = final_clusters_of(clusters, scores)
        is_large = clusters.get("size", left).fill_null(1) >= LARGE_CLUSTER
        # The learner may be sure that the clusters are wrong before it is sure enough to act.
        is_disputed = ("likeliest" in scores.columns) & (is_link != (left == right))
        pairs = scores.select(
            *PAIR,
            one=pl.min_horizontal(left, right),
            other=pl.max_horizontal(left, right),
            likeliest=likeliest,
        ).filter(is_doubted | is_disputed | ((left == right) & is_large))
        if decisions:
            pairs = pairs.filter(implied_answers(pairs, decisions, clusters).is_null())
        pairs = _without(pairs, skipped)
        match = _match_probability(pairs["likeliest"], threshold)
        together = pairs["one"] == pairs["other"]
        wrong = ((1 - match).zip_with(together, match) * UNIT).cast(pl.Int64)
        # An answer about typical members says most about their clusters.
        typical = [strengths.get("strength", pairs[end]).fill_null(0) / UNIT + 1 for end in PAIR]
        appeal = wrong * (typical[0] * typical[1]) ** 2
        return pairs.select(*PAIR, "one", "other", wrong=wrong, appeal=appeal)

    def one_for_each(pairs: Table) -> Table:
        found = (
            pairs.sort(-pl.col("appeal"), *PAIR)
            .group_by("one", "other")
            .agg(
                pl.first(*PAIR),
                wrong=(pl.sum("wrong") / pl.len() + pl.max("wrong")) / (2 * UNIT),
                links=pl.len(),
            )
            .join(confirmations, on="one", how="left")
        )
        one, other = (clusters.get("size", found[name]).fill_null(1) for name in ("one", "other"))
        together = pl.col("one") == pl.col("other")
        value = _value(one.cast(pl.Float64), other.cast(pl.Float64), clean_sources)
        worthy = found.with_columns(value=value, together=together).filter(pl.col("value") > 0)
        # The part's count goes on one row, so that the counts can be summed.
        return best(worthy).with_columns(count=(pl.int_range(pl.len()) == 0) * worthy.height)

    def best(questions: Table) -> Table:
        return least_rows(questions, longest, -pl.col("value"), *PAIR)

    side = work.scores.map(not_plain).map(in_doubt).by("one", "other")
    found = work.collect(work.group(one_for_each, side))
    return best(found).drop("count"), max(int(found["count"].sum()) - longest, 0)


def _value(one_size: pl.Series, other_size: pl.Series, clean_sources: bool) -> pl.Expr:
    """Weigh the chance that a question's pair is `wrong` now by the pairs that would change."""
    smaller, larger = (
        pl.min_horizontal(one_size, other_size),
        pl.max_horizontal(one_size, other_size),
    )
    # A split mostly takes a small part off, and is less likely in a cluster that was confirmed.
    by_splitting = 0.7 * pl.col("wrong") * pl.max_horizontal(larger - 1, larger * larger / 8).sqrt()
    by_splitting /= 1 + 3 * pl.col("asked").fill_null(0)
    # Two large clusters with few links between them are seldom one.
    density = (pl.col("links") / (smaller.sqrt() * larger.clip(upper_bound=2))).clip(upper_bound=1)
    # One mistaken answer would fuse them, so a long shot is not worth asking about.
    gain = pl.col("wrong") * density - RISK * (1 - 1 / smaller)
    by_merging = gain * (smaller * larger).sqrt()
    if clean_sources:  # A record that has a match seldom has another.
        by_merging /= pl.when(larger > 1).then(2).otherwise(1)
    return pl.when(pl.col("one") == pl.col("other")).then(by_splitting).otherwise(by_merging)


def _match_probability(scores: pl.Series, threshold: float) -> pl.Series:
    """Even at the threshold, and less extreme than the scores, which are often too sure."""

    shares = np.append(scores.to_numpy(), threshold).clip(0, 1)
    logits = np.log((shares + 1e-6) / (1 + 1e-6 - shares))
    softened = 1.5 * np.arcsinh((logits[:-1] - logits[-1]) / 1.5)
    return pl.Series(1 / (1 + np.exp(-softened))).round(6)


def _strengths(work: Work) -> Stored:
    """Return each `record`'s `strength`: the sum of its scores within its cluster."""
    clusters = work.clusters

    def within(scores: Table) -> Table:
        left, right = final_clusters_of(clusters, scores)
        inner, strength = scores.filter(left == right), (pl.col("score") * UNIT).cast(pl.Int64)
        return pl.concat(inner.select(record=end, strength=strength) for end in PAIR)

    def summed(part: Table) -> Table:
        records, rows = ranked(part["record"].to_numpy())
        totals = np.zeros(len(records), np.int64)
        np.add.at(totals, rows, part["strength"].to_numpy())
        return Table({"record": records, "strength": totals})

    side = work.scores.select("right", "score").map(within).by_range("record", work.size)
    return work.save(work.group(summed, side), key="record")


def _not_ruled(work: Work, questions: Table, constraints: Constraints) -> Table:
    """Leave out the questions that a rule decides."""
    if not constraints.rules:
        return questions
    values = work.find(constraints.rules, pl.concat(questions[PAIR].get_columns()))
    both = questions[PAIR].join(values, left_on="left", right_on="record")
    both = both.join(values, left_on=["right", "rule"], right_on=["record", "rule"])
    is_decided = pl.col("leader").is_null() != (pl.col("value") == pl.col("value_right"))
    return _without(questions, both.filter(is_decided))


def _without(pairs: Table, unwanted: Table) -> Table:
    if unwanted.is_empty():
        return pairs
    return pairs.join(unwanted, on=PAIR, how="anti", maintain_order="left")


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
