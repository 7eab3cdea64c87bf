"""Learns a table's statistics from a sample of its pairs, without labels."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from pipeline.api import Array, Stored, Table, Work

from ..alignment.token_layout import FULL, SLOTS, WORD_SLOTS
from ..arithmetic import product
from ..features import feature_names, pair_feature
from ..features.feature_names import PATTERNS, RANKS, SHIFTS
from ..features.neighbours import by_rank, from_both_sides
from ..features.table_model import MAX_FIELDS, OTHER_FIELDS, TableModel
from ..scoring.linear import fit_linear
from .sample import PairSample

MAX_LEARNED_TOKENS = 4_000
RIDGE = 1.5
BINS = 100


def learn(work: Work, sample: PairSample) -> TableModel:
    """Return the table's model, with everything in it that the network reads."""
    pairs, records = sample.pairs, sample.records
    tokens = sample.tokens()
    fields, token_statistics = _fields(tokens.filter(sample.is_sampled("record")), work.columns)
    model = TableModel(len(work.columns), fields)
    similarity = pairs["similarity"].to_numpy()
    clusters = sample.neighbourhood.clusters
    duplicate, near_miss = _example_weights(clusters, pairs, similarity)

    # The m probabilities: how often a token of one record is also in its match.
    likely, weights = pairs.filter(duplicate > 0), duplicate[duplicate > 0]
    counts = records.measure(likely, model, match_probabilities=weights).token_counts
    field = model.statistics.fields[tokens["column"], tokens["slot"]]
    survived, could = (np.bincount(field, row, len(fields)) for row in counts)
    tokens = tokens.select("record", token="hash", survived=counts[0], could=counts[1])
    hashes, token_counts = _token_counts(clusters, tokens.filter(pl.col("could") > 0))
    field_m = (survived + 0.75) / (could + 1)
    model = replace(model, field_m=field_m, tokens=hashes, token_counts=token_counts)

    # The field features: how each field agrees in a typical match, and in a near miss.
    sums = records.measure(pairs, model, with_features=True).pair_features
    shares = np.stack([weights / (weights.sum() + 1) for weights in (duplicate, near_miss)])
    flat = sums.reshape(len(sums), math.prod(sums.shape[1:]))
    typical = product(shares, flat).reshape(2, *sums.shape[1:]).astype(float)
    same_column = np.array([[one == other for one, _ in fields] for other, _ in fields])
    field_features = token_statistics | {
        "survival": field_m,
        "duplicates seen": np.log1p(duplicate.sum()) / 8,
    }
    for kind, mean in zip(("duplicates", "near misses"), typical, strict=True):
        for scope, view in (("field", mean), ("column", same_column @ mean)):
            field_features |= {
                f"{scope} {name} in {kind}": one for name, one in _agreement_rates(view).items()
            }

    pattern, _ = model.pattern(sums)
    is_random = pairs.select(sample.is_sampled("left", "right")).to_series()
    prevalence = [
        np.bincount(pattern, weights * is_random.to_numpy(), PATTERNS)
        for weights in (1.0, duplicate)
    ]
    if work.round > 1:
        model = replace(model, coefficients=fit_linear(sums, duplicate > 0, RIDGE))
    return replace(
        model,
        typical=typical,
        field_features=feature_names.in_order(feature_names.FIELD_FEATURES, field_features),
        prevalence=np.sqrt(np.sqrt(np.array(prevalence) / sample.size)),
        by_similarity=_by_similarity(
            work, from_both_sides(pairs).filter(sample.is_sampled("record")), sample.size
        ),
    )


def _fields(tokens: Table, names: list[str]) -> tuple[list[tuple[int, int]], dict[str, Array]]:
    """Return the fields that carry the most weight, and the token statistics of each.

    Ties are broken by the column's name, so that the order of the columns does not matter.
    """
    tokens = tokens.with_columns(pl.col("rarity") / FULL)
    sampled = max(tokens["record"].n_unique(), 1)
    token_statistics = {
        "present": pl.col("record").n_unique() / sampled,
        "rarity": pl.mean("rarity"),
        "spread": pl.std("rarity").fill_null(0) * 3,
        "unique": (pl.col("frequency") == 1).mean(),
        "letters": pl.mean("length") / 8,
        "mass": (pl.sum("rarity") / max(tokens["rarity"].sum(), 1e-9)).sqrt(),
    }
    columns = tokens.group_by("column").agg(
        **token_statistics,
        length=pl.mean("cell_length").log() / 3,
        wordy=(pl.col("slot") < WORD_SLOTS).mean(),
    )
    name = pl.lit(pl.Series(names)).gather(pl.col("column"))
    of_column = pl.exclude("column").name.prefix("column ")
    fields = (
        tokens.group_by("column", "slot")
        .agg(**token_statistics)
        .filter(pl.col("mass") > 0.045)
        .sort(-pl.col("mass").round(6), name, "slot")
        .head(MAX_FIELDS - 1)
        .join(columns.select("column", of_column), on="column", maintain_order="left")
        .with_columns(columns=np.log(max(columns.height, 1)) / 3)
    )
    field_features = dict(zip(feature_names.SLOTS, np.eye(SLOTS)[fields["slot"]].T, strict=True))
    field_features |= {
        statistic.name: statistic.to_numpy() for statistic in fields.drop("column", "slot")
    }
    with_others = {name: np.append(feature, 0) for name, feature in field_features.items()}
    return [*fields["column", "slot"].rows(), OTHER_FIELDS], with_others


def _by_similarity(work: Work, neighbours: Table, records: int) -> Array:
    """Return the table features for each bin of similarity.

    Most are the share of records whose best, second best or later neighbour is at least so similar.
    """
    ranked = by_rank(neighbours)
    bin_of = np.minimum(ranked["similarity"].to_numpy() * BINS, BINS - 1).astype(int)
    rank = ranked["rank"].to_numpy()
    reach = {
        wanted: np.cumsum(np.bincount(bin_of[rank == wanted], minlength=BINS)[::-1])[::-1] / records
        for wanted in RANKS
    }
    curves = {f"rank {rank} reaches it": reach[rank] for rank in RANKS} | {
        f"rank {rank} reaches it {shift:+}": reach[rank].take(np.arange(BINS) + shift, mode="clip")
        for rank, shift in SHIFTS
    }
    columns: dict[str, Any] = {name: np.sqrt(np.sqrt(curve)) for name, curve in curves.items()}
    columns |= {f"mean reach of rank {rank}": reach[rank].mean() for rank in RANKS}
    columns |= {f"rank {rank} reaches 0.7": reach[rank][70] for rank in RANKS[:3]}
    columns |= {"clean sources": work.clean_sources, "size": np.sqrt(min(work.size, 400) / 400)}
    return feature_names.in_order(feature_names.BY_SIMILARITY, columns)


def _clusters(clusters: Stored | None, records: pl.Series) -> pl.Series:
    """Return each record's cluster from the previous round, or the record itself if it has none."""
    return clusters.get("cluster", records).fill_null(records) if clusters else records


def _example_weights(
    clusters: Stored | None, pairs: Table, similarity: Array
) -> tuple[Array, Array]:
    """Return each pair's weight as an example of a match, and as an example of a near miss.

    The first round guesses from similarity. Later rounds use the previous round's clusters.
    """
    if clusters:
        left, right = (_clusters(clusters, pairs[end]) for end in ("left", "right"))
        together = (left == right).to_numpy()
        size = clusters.get("size", pairs["left"]).fill_null(2).clip(2, 13).to_numpy()
        return together / (size - 1), ~together * similarity.astype(float) ** 2
    sides = pl.concat(pairs.select("similarity", record=end) for end in ("left", "right"))
    best = sides.select(pl.max("similarity").over("record")).to_numpy().reshape(2, -1)
    is_best = similarity >= best.min(axis=0)
    likely = np.clip((similarity - 0.4) / 0.35, 0, 1) ** 2 * np.where(is_best, 1, 0.3)
    return likely, (1 - likely) * ~is_best * similarity**2


def _token_counts(clusters: Stored | None, tokens: Table) -> tuple[list[int], Array]:
    """Return the hashes of widespread tokens, and the counts behind their m probabilities.

    Each cluster counts at most once, so that one large cluster cannot dominate.
    """
    by_cluster = tokens.group_by("token", cluster=_clusters(clusters, tokens["record"])).agg(
        pl.sum("survived", "could")
    )
    share = pl.col("could").clip(upper_bound=1) / pl.col("could")
    learned = (
        by_cluster.group_by("token")
        .agg(((pl.col("survived", "could") * share) * 4096).round().sum() / 4096, pl.len())
        .filter(pl.col("len") >= 4)
        .sort(-pl.col("could"), "token")
        .head(MAX_LEARNED_TOKENS)
        .sort("token")
    )
    return learned["token"].to_list(), learned["survived", "could"].to_numpy()


def _agreement_rates(sums: Array) -> dict[str, Array]:
    """Return the shares of a field's weight that agree, nearly agree, conflict or face a null."""
    unmatched = (
        sums[:, pair_feature.LIGHTER_UNMATCHED] + sums[:, pair_feature.HEAVIER_UNMATCHED]
    ) / 2
    opposed = sums[:, pair_feature.AGREED] + unmatched + 0.005
    near = sums[:, pair_feature.NEAR] + sums[:, pair_feature.NEAR_ESTABLISHED]
    unopposed = sums[:, pair_feature.UNOPPOSED]
    shares = (
        np.stack([sums[:, pair_feature.AGREED], near, sums[:, pair_feature.CONFLICT]], axis=1)
        / opposed[:, None]
    )
    rates = *np.sqrt(shares).T, unopposed / (unopposed + 2 * opposed)
    return dict(zip(feature_names.AGREEMENT_RATES, rates, strict=True))
