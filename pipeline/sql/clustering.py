"""Clustering a few records by the same phases as a whole run."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from pipeline.api import Table, Work
from pipeline.clustering.constraints import Differences
from pipeline.clustering.decisions import Decision
from pipeline.phases.fit import build, fit
from pipeline.phases.identity.bind import bind
from pipeline.phases.matching.close import close
from pipeline.planning.plan import Choice


def clustered(
    work: Work,
    closure: Choice,
    threshold: float,
    differences: Differences | None,
    decisions: Sequence[Decision],
    records: pl.Series,
    scores: Table,
) -> Table:
    """The `record` and `cluster` of those that are not alone, from all scores among the records."""
    work = replace(work, fixed_parts=1).with_rows(scores=work.save(work.load([scores]), key="left"))
    fitted = fit(work, closure) if closure.plugin_class.defines("fit") else None
    work = work.with_rows(clusters=close(work, build(closure, fitted), threshold, differences).rows)
    present = set(records)
    if applying := [one for one in decisions if one[0] in present and one[1] in present]:
        settled = work.clusters.map(
            lambda part: part.with_columns(settled=True, size=pl.len().over("cluster"))
        )
        work = work.with_rows(clusters=work.index(settled))
        work = work.with_rows(clusters=bind(work, applying, threshold).rows)
    return pl.concat(work.clusters.select("cluster").tables())
