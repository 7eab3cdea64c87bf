"""Accepts a cluster if all its scores are near 1 inside it and near 0 outside."""

import polars as pl
from pydantic import Field

from pipeline.api import Judge, Rows, Settings, Table, Work


class DoubtSettings(Settings):
    rounds: int = Field(default=2, ge=1, le=10)
    """After this round every cluster is accepted."""

    margin: float = Field(default=0.05, ge=0, le=0.5)
    """A score is sure if it is this close to 1 inside a cluster, or to 0 between two."""


class DoubtJudge(Judge):
    """Sends a cluster round again if any of its pairs, inside or out, has an unsure score."""

    name = "doubt"
    settings: DoubtSettings

    def doubts(self, work: Work) -> Rows:
        closed = work.closed
        if work.round >= self.settings.rounds or not work.rescores:
            return work.load([closed.empty()[["cluster"]]])  # no round could settle a doubt
        margin = self.settings.margin

        def unsure(scores: Table) -> Table:
            left, right = (closed.get("cluster", scores[end]) for end in ("left", "right"))
            together = (left == right).fill_null(False).cast(pl.Float64)
            doubtful = (scores["score"] - together).abs() > margin
            return pl.concat([left.filter(doubtful), right.filter(doubtful)]).to_frame()

        return work.scores.select("right", "score").map(unsure)

    def next_threshold(self, threshold: float, finished_round: int) -> float | None:
        return threshold if finished_round < self.settings.rounds else None
