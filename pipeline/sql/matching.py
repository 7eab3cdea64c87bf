"""How a query scores pairs, and how it clusters a few records as a whole run would."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from pipeline.api import PAIR, Array, Comparator, Table, Work
from pipeline.clustering.constraints import Constraints, Differences
from pipeline.phases.fit import build, fit
from pipeline.phases.identity.bind import bind
from pipeline.phases.matching.close import close
from pipeline.planning.plan import Choice
from pipeline.protocols.outcomes import Saved

Matcher = Callable[[Table], Array]  # scores pairs, with NaN for any that it skips


def all_match(pairs: Table) -> Array:
    return np.ones(pairs.height)


def by_truth(truth: Saved) -> Matcher:
    def scores(pairs: Table) -> Array:
        left, right = (truth.rows.get("entity", pairs[end]) for end in PAIR)
        return (left == right).fill_null(False).cast(pl.Float64).to_numpy()

    return scores


def by_comparator(work: Work, comparator: Comparator, adjacent: Saved) -> Matcher:
    return comparator.on_demand(work, partial(candidates_of, adjacent))


def candidates_of(adjacent: Saved, records: pl.Series) -> Table:
    return adjacent.rows.find(records).drop("record").unique(PAIR).sort(PAIR)


def must_link_pairs(work: Work, constraints: Constraints) -> Table:
    return pl.concat(map(work.collect, constraints.must_links(work)))


@dataclass(frozen=True)
class Clusterer:
    work: Work
    closure: Choice
    threshold: float
    differences: Differences | None
    constraints: Constraints

    def is_needed(self) -> bool:
        """Whether its clusters can differ from the connected components."""
        refines = any(map(self.closure.plugin_class.defines, ("split", "refine")))
        return bool(refines or self.differences or self.work.clean_sources or self.constraints)

    def cluster(self, records: set[int], scores: Table) -> Table:
        """Return `record` and `cluster` for those of the records that match another."""
        work = replace(self.work, fixed_parts=1)
        work = work.with_rows(scores=work.save(work.load([scores]), key="left"))
        fitted = fit(work, self.closure) if self.closure.plugin_class.defines("fit") else None
        decisions = [one for one in self.constraints.decisions if {*one[:2]} <= records]
        if rules := self.constraints.rules:
            rules = work.save(
                work.load([rules.find(pl.Series([*records], dtype=pl.UInt32))]), "record"
            )
        cannot_link = Constraints((), rules, self.differences)
        clusters = close(work, build(self.closure, fitted), self.threshold, cannot_link).rows
        if given := Constraints(decisions, rules):
            size = pl.len().over("cluster")
            settled = work.index(clusters.map(lambda p: p.with_columns(settled=True, size=size)))
            clusters = bind(work.with_rows(clusters=settled), given, self.threshold).rows
        return pl.concat(clusters.select("cluster").tables())
