"""Learns a table's profile from a sample of its pairs. No label has any part in it."""

from dataclasses import replace

import numpy as np
import polars as pl

from pipeline.api import Array, Pairs, Table, Work, in_sample

from . import amounts
from .alignment import evidence, similarities, survivals
from .packing import SLOTS, pack, places, vocabulary
from .profile import MOST_FIELDS, PATTERNS, Profile, linear_inputs

SAMPLED_RECORDS = 2_500
MOST_PAIRS = 40_000
MOST_PAIRS_FITTED = 15_000
MOST_LEARNED_TOKENS = 4_000
RIDGE = 1.5


def learn(work: Work) -> Profile:
    pairs, tokens, sampled = _sample(work)
    fields, looks = _fields(tokens, work.size)
    found = Profile(work.size, fields)
    batch = Pairs(pairs, work.records, work.tokens)
    packed = pack(batch, found)
    duplicate, near_miss = _beliefs(work, pairs, similarities(*packed))

    tally = survivals(*packed, duplicate)
    survived, could = (np.bincount(packed.tokens.field, row, len(fields)) for row in tally)
    numbers, token_tallies = _token_tallies(
        batch.tokens, tally, _clusters(work, batch.tokens["record"])
    )
    field_survival = (survived + 0.75) / (could + 1)
    found = replace(
        found, field_survival=field_survival, tokens=numbers, token_tallies=token_tallies
    )

    survival = found.survival(packed.words.number, packed.tokens.word, packed.tokens.field)
    seasoned = packed.tokens._replace(survival=survival)
    sums = evidence(packed.left, packed.right, seasoned, packed.words, len(fields))
    typical = np.stack(
        [np.einsum("p,pfa->fa", b, sums) / (b.sum() + 1) for b in (duplicate, near_miss)]
    )
    same_column = np.array([[one == other for one, _ in fields] for other, _ in fields])
    habits = [_habits(view) for mean in typical for view in (mean, same_column @ mean)]
    sure = np.full(len(fields), np.log1p(duplicate.sum()) / 8)
    traits = np.column_stack([looks, field_survival, *habits, sure])

    pattern = found.pattern(sums)[0]
    prevalence = [
        np.bincount(pattern, weights, PATTERNS) for weights in (np.ones(len(sums)), duplicate)
    ]
    return replace(
        found,
        typical=typical,
        traits=traits,
        prevalence=np.sqrt(np.sqrt(np.array(prevalence) / sampled)),
        coefficients=_linear_model(sums, duplicate > 0, iterations=7 * (work.round > 1)),
    )


def _linear_model(sums: Array, together: Array, iterations: int) -> Array:
    """Ridge logistic regression, by Newton's method. The last coefficient is the intercept."""
    some = slice(None, None, len(sums) // MOST_PAIRS_FITTED + 1)
    inputs = linear_inputs(sums[some]).astype(float)
    coefficients, ridge = (
        np.zeros(inputs.shape[1]),
        np.append(np.full(inputs.shape[1] - 1, RIDGE), 0.05),
    )
    for _ in range(iterations):
        expected = 1 / (1 + np.exp(-np.clip(inputs @ coefficients, -30, 30)))
        curvature = (inputs.T * (expected * (1 - expected))) @ inputs + np.diag(ridge)
        slope = inputs.T @ (expected - together[some]) + ridge * coefficients
        coefficients -= np.linalg.solve(curvature, slope)
    return coefficients


def _sample(work: Work) -> tuple[Table, Table, int]:
    """All the pairs of some records, some records' tokens, and how many the first are."""
    size, scored = work.size, work.scores if work.round > 1 else work.candidates
    wanted = min(SAMPLED_RECORDS, MOST_PAIRS * size // (2 * scored.size + 1) + 1)
    either = in_sample(pl.col("left"), wanted, size) | in_sample(pl.col("right"), wanted, size)
    pairs = work.collect(scored.map(lambda part: part.filter(either))).sort("left", "right")
    chosen = in_sample(pl.col("record"), SAMPLED_RECORDS, size)
    return (
        pairs,
        work.collect(work.tokens.map(lambda part: part.filter(chosen))),
        max(1, min(wanted, size)),
    )


def _fields(tokens: Table, records: int) -> tuple[list[tuple[str, int]], Array]:
    """The weightiest fields, and what each looks like. The order of columns has no part in it."""
    word, words = vocabulary(tokens, records)
    _, _, length, slot = places(tokens, words.shape[word])
    tokens = tokens.with_columns(
        pl.col("column").cast(pl.String),
        slot=slot,
        length=length,
        rarity=words.rarity[word].astype(float),
    )
    sampled = max(tokens["record"].n_unique(), 1)
    looks = {
        "present": pl.col("record").n_unique() / sampled,
        "rarity": pl.mean("rarity"),
        "spread": pl.std("rarity").fill_null(0) * 3,
        "unique": (pl.col("frequency") == 1).mean(),
        "letters": pl.col("text").str.len_chars().mean() / 8,
        "mass": (pl.sum("rarity") / max(tokens["rarity"].sum(), 1e-9)).sqrt(),
    }
    columns = tokens.group_by("column").agg(
        **looks, length=pl.mean("length").log() / 3, wordy=(pl.col("slot") < 5).mean()
    )
    fields = (
        tokens.group_by("column", "slot")
        .agg(**looks)
        .filter(pl.col("mass") > 0.045)
        .sort(-pl.col("mass").round(6), "column", "slot")
        .head(MOST_FIELDS - 1)
        .join(columns, on="column", maintain_order="left")
        .with_columns(columns=np.log(max(columns.height, 1)) / 3)
    )
    traits = np.column_stack(
        [np.eye(SLOTS)[fields["slot"]], fields.drop("column", "slot").to_numpy()]
    )
    return [*fields["column", "slot"].rows(), ("", 0)], np.vstack(
        [traits, np.zeros(traits.shape[1])]
    )


def _clusters(work: Work, records: pl.Series) -> pl.Series:
    """Each record's cluster so far, or the record itself."""
    return work.clusters.get("cluster", records).fill_null(records) if work.round > 1 else records


def _beliefs(work: Work, pairs: Table, similarity: Array) -> tuple[Array, Array]:
    """How far to take each pair for a duplicate, and for a near miss."""
    if work.round > 1:
        together = (_clusters(work, pairs["left"]) == _clusters(work, pairs["right"])).to_numpy()
        size = work.clusters.get("size", pairs["left"]).fill_null(2).clip(2, 13).to_numpy()
        return together / (size - 1), ~together * similarity.astype(float) ** 2
    rated = pairs.with_columns(similarity=similarity)
    ends = pl.concat(rated.select("similarity", record=end) for end in ("left", "right"))
    best = ends.select(pl.max("similarity").over("record")).to_numpy().reshape(2, -1)
    is_best = similarity >= best.min(axis=0)
    likely = np.clip((similarity - 0.4) / 0.35, 0, 1) ** 2 * np.where(is_best, 1, 0.3)
    return likely, (1 - likely) * ~is_best * similarity**2


def _token_tallies(tokens: Table, tally: Array, clusters: pl.Series) -> tuple[Array, Array]:
    """For the tokens that many clusters have: how often each survives, a cluster counting once."""
    counted = tokens.select("token", cluster=clusters, survived=tally[0], could=tally[1])
    by_cluster = (
        counted.filter(pl.col("could") > 0)
        .group_by("token", "cluster")
        .agg(pl.sum("survived", "could"))
    )
    share = pl.col("could").clip(upper_bound=1) / pl.col("could")
    learned = (
        by_cluster.group_by("token")
        .agg(((pl.col("survived", "could") * share) * 4096).round().sum() / 4096, pl.len())
        .filter(pl.col("len") >= 4)
        .sort(-pl.col("could"), "token")
        .head(MOST_LEARNED_TOKENS)
        .sort("token")
    )
    return learned["token"].to_numpy(), learned["survived", "could"].to_numpy()


def _habits(sums: Array) -> Array:
    """The shares of a field's weight that agree, nearly agree, conflict and face an empty cell."""
    unfound = (sums[:, amounts.LIGHTER_UNFOUND] + sums[:, amounts.HEAVIER_UNFOUND]) / 2
    opposed = sums[:, amounts.AGREED] + unfound + 0.005
    near, unopposed = (
        sums[:, amounts.NEAR] + sums[:, amounts.NEAR_ESTABLISHED],
        sums[:, amounts.UNOPPOSED],
    )
    shares = (
        np.stack([sums[:, amounts.AGREED], near, sums[:, amounts.CONFLICT]], axis=1)
        / opposed[:, None]
    )
    return np.column_stack([np.sqrt(shares), unopposed / (unopposed + 2 * opposed)])
