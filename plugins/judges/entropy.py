"""Judging a cluster by how much its records' tokens agree."""

import math
from collections import Counter

import numpy as np
import polars as pl
from pydantic import Field

from pipeline.api import TOLERANCE, Clusters, Judge, Settings, Table, Token


class EntropySettings(Settings):
    epsilon: float = Field(default=0.41, gt=0, le=1)
    """The quality that a cluster needs: 1 if its records are alike, 0 if they share no token."""

    epsilon_step: float = Field(default=0.0, ge=0, le=1)
    """Added to epsilon after each round."""

    threshold_step: float = Field(default=0.05, ge=0, le=1)
    """Added to the threshold after each round."""


class EntropyJudge(Judge):
    """Accepts a cluster whose tokens have low entropy, and retries the rest more strictly."""

    name = "entropy"
    settings: EntropySettings

    def accepted(self, clusters: Clusters) -> pl.Series:
        good = pl.col("quality") >= self.epsilon(clusters.round) - TOLERANCE
        return qualities(clusters.table, clusters.tokens).filter(good)["cluster"]

    def next_threshold(self, threshold: float, finished_round: int) -> float | None:
        following = round(threshold + self.settings.threshold_step, 2)
        easier = self.epsilon(finished_round + 1) < self.epsilon(finished_round)
        # A step that is rounded away would have the same clusters rejected for ever.
        return following if following != threshold or easier else None

    def epsilon(self, in_round: int) -> float:
        epsilon = self.settings.epsilon
        for _ in range(1, in_round):
            epsilon = round(epsilon + self.settings.epsilon_step, 2)
        return epsilon


def quality(records: list[list[Token]]) -> float:
    """Return 1 minus the tokens' entropy as a share of its maximum, when no token is shared."""
    size = len(records)
    holders = Counter(
        (token, copy)
        for tokens in records
        for token, copies in Counter(tokens).items()
        for copy in range(copies)
    )
    entropy = sum(count / size * math.log2(size / count) for count in holders.values())
    return 1 - entropy / (holders.total() / size * math.log2(size)) if holders else 0.0


def qualities(members: Table, tokens: Table) -> Table:
    """Return the `quality` of each `cluster`, computed for many at once."""
    terms = (
        tokens.group_by("record", token=pl.col("text").hash())
        .len()
        .select("record", "token", copy=pl.int_ranges("len"))
        .explode("copy")
        .join(members.with_columns(size=pl.len().over("cluster")), on="record")
        .group_by("cluster", "size", "token", "copy")
        .len("holders")
        .sort("cluster", "holders")  # a float sum must not depend on the order of rows
    )
    clusters, index = np.unique(terms["cluster"].to_numpy(), return_inverse=True)
    size, holders = terms["size"].to_numpy(), terms["holders"].to_numpy()
    entropy = np.bincount(index, holders * np.log2(size / holders))
    max_entropy = np.bincount(index, holders * np.log2(size))
    return Table({"cluster": clusters, "quality": 1 - entropy / max_entropy})
