"""Questions: each doubt that a person could settle, with what the answer would be worth."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from pipeline.api import PAIR, Comparator, Stored, Table, Work
from pipeline.clustering.decisions import Decision, implied_answers
from pipeline.clustering.members import final_cluster, final_clusters_of
from pipeline.flow.arrays import ranked
from pipeline.protocols.outcomes import Saved

UNIT = 2**30  # Shares are added as integers, so that their order cannot matter.
LARGE_CLUSTER = 10  # Such a cluster is asked about even if all its scores are high.
RISK = 0.15  # of a mistaken answer, rounded up since a false merge is worse than a missed one

Pairs = Sequence[tuple[int, int]]


def questions(
    work: Work,
    comparator: Comparator,
    decisions: Sequence[Decision],
    unsure: Pairs,
    threshold: float,
) -> Saved:
    """Return each question's `left`, `right` and `value`, and its clusters as `one` and `other`.

    A question is worth the chance that its pair is now decided wrongly, times the square root of
    the number of pairs that would change. There is one between any two clusters, and one within
    each. A pair that a person was `unsure` of is not asked again.
    """
    clusters, clean_sources = work.clusters, work.clean_sources
    strengths, doubted, skipped = _strengths(work), comparator.doubtful(threshold), as_pairs(unsure)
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
        pairs = without(pairs, skipped)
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
        value = _value(one.cast(pl.Float64), other.cast(pl.Float64), clean_sources)
        return found.select(*PAIR, "one", "other", value=value).filter(pl.col("value") > 0)

    side = work.scores.map(not_plain).map(in_doubt).by("one", "other")
    return Saved(work.save(work.group(one_for_each, side)))


def as_pairs(pairs: Pairs) -> Table:
    return Table(pairs, dict.fromkeys(PAIR, pl.UInt32), orient="row")


def without(pairs: Table, unwanted: Table) -> Table:
    if unwanted.is_empty():
        return pairs
    return pairs.join(unwanted, on=PAIR, how="anti", maintain_order="left")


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
