"""Learns a table's profile from a sample of its pairs. No label has any part in it."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from pipeline.api import Array, Table, Work

from . import amounts, features
from .features import PATTERNS, RANKS, SHIFTS
from .linear import fit_linear
from .profile import MOST_FIELDS, OTHER_FIELDS, Profile
from .sample import Sample
from .surroundings import both_ways, by_rank
from .token_layout import FULL, SLOTS, WORD_SLOTS

MOST_LEARNED_TOKENS = 4_000
RIDGE = 1.5
BINS = 100


def learn(work: Work, sample: Sample) -> Profile:
    pairs, records, tokens = sample.pairs, sample.records, sample.tokens()
    fields, looks = _fields(tokens.filter(sample.is_fair("record")), work.columns)
    found = Profile(len(work.columns), fields)
    similarity = records.measure(pairs, found).similarity
    pairs = pairs.with_columns(similarity=similarity)
    duplicate, near_miss = _beliefs(work, pairs, similarity)

    tally = records.measure(pairs, found, beliefs=duplicate).tally
    field = found.habits.fields[tokens["column"], tokens["slot"]]
    survived, could = (np.bincount(field, row, len(fields)) for row in tally)
    tokens = tokens.select("record", token="hash", survived=tally[0], could=tally[1])
    hashes, token_tallies = _token_tallies(work, tokens.filter(pl.col("could") > 0))
    field_survival = (survived + 0.75) / (could + 1)
    found = replace(
        found, field_survival=field_survival, tokens=hashes, token_tallies=token_tallies
    )

    sums = records.measure(pairs, found, in_full=True).evidence
    typical = np.stack([np.tensordot(b, sums, 1) / (b.sum() + 1) for b in (duplicate, near_miss)])
    same_column = np.array([[one == other for one, _ in fields] for other, _ in fields])
    traits = looks | {"survival": field_survival, "duplicates seen": np.log1p(duplicate.sum()) / 8}
    for kind, mean in zip(("duplicates", "near misses"), typical, strict=True):
        for scope, view in (("field", mean), ("column", same_column @ mean)):
            traits |= {f"{scope} {name} in {kind}": one for name, one in _habits(view).items()}
    pattern, fair = (
        found.pattern(sums)[0],
        pairs.select(sample.is_fair("left", "right")).to_series(),
    )
    prevalence = [
        np.bincount(pattern, weights * fair.to_numpy(), PATTERNS) for weights in (1.0, duplicate)
    ]
    if work.round > 1:
        found = replace(found, coefficients=fit_linear(sums, duplicate > 0, RIDGE))
    return replace(
        found,
        typical=typical,
        traits=features.in_order(features.TRAITS, traits),
        prevalence=np.sqrt(np.sqrt(np.array(prevalence) / sample.size)),
        by_similarity=_by_similarity(
            work, both_ways(pairs).filter(sample.is_fair("record")), sample.size
        ),
    )


def _fields(tokens: Table, names: list[str]) -> tuple[list[tuple[int, int]], dict[str, Array]]:
    """The weightiest fields, and what each looks like. The order of columns has no part in it."""
    tokens = tokens.with_columns(pl.col("rarity") / FULL)
    sampled = max(tokens["record"].n_unique(), 1)
    looks = {
        "present": pl.col("record").n_unique() / sampled,
        "rarity": pl.mean("rarity"),
        "spread": pl.std("rarity").fill_null(0) * 3,
        "unique": (pl.col("frequency") == 1).mean(),
        "letters": pl.mean("length") / 8,
        "mass": (pl.sum("rarity") / max(tokens["rarity"].sum(), 1e-9)).sqrt(),
    }
    columns = tokens.group_by("column").agg(
        **looks, length=pl.mean("cell_length").log() / 3, wordy=(pl.col("slot") < WORD_SLOTS).mean()
    )
    name = pl.lit(pl.Series(names)).gather(pl.col("column"))
    of_column = pl.exclude("column").name.prefix("column ")
    fields = (
        tokens.group_by("column", "slot")
        .agg(**looks)
        .filter(pl.col("mass") > 0.045)
        .sort(-pl.col("mass").round(6), name, "slot")
        .head(MOST_FIELDS - 1)
        .join(columns.select("column", of_column), on="column", maintain_order="left")
        .with_columns(columns=np.log(max(columns.height, 1)) / 3)
    )
    traits = dict(zip(features.SLOTS, np.eye(SLOTS)[fields["slot"]].T, strict=True))
    traits |= {look.name: look.to_numpy() for look in fields.drop("column", "slot")}
    with_others = {name: np.append(trait, 0) for name, trait in traits.items()}
    return [*fields["column", "slot"].rows(), OTHER_FIELDS], with_others


def _by_similarity(work: Work, neighbours: Table, records: int) -> Array:
    """For each similarity, the shares of records whose best, second, ... pairs reach it."""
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
    found: dict[str, Any] = {name: np.sqrt(np.sqrt(curve)) for name, curve in curves.items()}
    found |= {f"mean reach of rank {rank}": reach[rank].mean() for rank in RANKS}
    found |= {f"rank {rank} reaches 0.7": reach[rank][70] for rank in RANKS[:3]}
    found |= {"clean sources": work.clean_sources, "size": np.sqrt(min(work.size, 400) / 400)}
    return features.in_order(features.BY_SIMILARITY, found)


def _clusters(work: Work, records: pl.Series) -> pl.Series:
    """Each record's cluster so far, or the record itself."""
    return work.clusters.get("cluster", records).fill_null(records) if work.round > 1 else records


def _beliefs(work: Work, pairs: Table, similarity: Array) -> tuple[Array, Array]:
    """How far to take each pair for a duplicate, and for a near miss."""
    if work.round > 1:
        together = (_clusters(work, pairs["left"]) == _clusters(work, pairs["right"])).to_numpy()
        size = work.clusters.get("size", pairs["left"]).fill_null(2).clip(2, 13).to_numpy()
        return together / (size - 1), ~together * similarity.astype(float) ** 2
    ends = pl.concat(pairs.select("similarity", record=end) for end in ("left", "right"))
    best = ends.select(pl.max("similarity").over("record")).to_numpy().reshape(2, -1)
    is_best = similarity >= best.min(axis=0)
    likely = np.clip((similarity - 0.4) / 0.35, 0, 1) ** 2 * np.where(is_best, 1, 0.3)
    return likely, (1 - likely) * ~is_best * similarity**2


def _token_tallies(work: Work, tokens: Table) -> tuple[list[int], Array]:
    """For the tokens that many clusters have: how often each survives, a cluster counting once."""
    by_cluster = tokens.group_by("token", cluster=_clusters(work, tokens["record"])).agg(
        pl.sum("survived", "could")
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
    return learned["token"].to_list(), learned["survived", "could"].to_numpy()


def _habits(sums: Array) -> dict[str, Array]:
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
    habits = *np.sqrt(shares).T, unopposed / (unopposed + 2 * opposed)
    return dict(zip(features.HABITS, habits, strict=True))
