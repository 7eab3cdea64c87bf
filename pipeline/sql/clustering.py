"""Clustering a few records by the same phases as a whole run."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from pipeline.flow.rows import Table
from pipeline.flow.work import Outcome, Work
from pipeline.phases.binding import Decision, bind
from pipeline.phases.clusters import close
from pipeline.phases.constraints import Differences
from pipeline.protocols.kinds import Closure


def clustered(
    work: Work,
    closure: Closure,
    threshold: float,
    differences: Differences | None,
    decisions: Sequence[Decision],
    records: pl.Series,
    scores: Table,
) -> Table:
    """The `record` and `cluster` of those that are not alone, from all scores among the records."""
    work = replace(work, fixed_parts=1)
    work = _with(work, scores=Outcome(work.save(work.load([scores]), key="left")))
    if closure.defines("fit"):
        closure.model = closure.fit(work)
    work = _with(work, clusters=close(work, closure, threshold, differences))
    present = set(records)
    if applying := [one for one in decisions if one[0] in present and one[1] in present]:
        settled = work.clusters.map(
            lambda part: part.with_columns(settled=True, size=pl.len().over("cluster"))
        )
        work = _with(work, clusters=Outcome(work.index(settled)))
        work = _with(work, clusters=bind(work, applying, threshold))
    return pl.concat(work.clusters.select("cluster").tables())


def _with(work: Work, **inputs: Outcome) -> Work:
    return replace(work, inputs={**work.inputs, **inputs})
