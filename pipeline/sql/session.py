"""A query at work: the parts that it is put together from, and its answers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from pipeline.api import Array, Comparator, Table, Work
from pipeline.clustering.constraints import Differences
from pipeline.clustering.decisions import Decision, same_pairs
from pipeline.planning.plan import Choice
from pipeline.protocols.outcomes import Saved
from pipeline.sql.answers import Answer, answers
from pipeline.sql.clustering import clustered
from pipeline.sql.queue import Conventions
from pipeline.sql.reading import Reader
from pipeline.sql.resolver import Closer, Resolver, ScoreCache, candidates_of
from pipeline.sql.statement import Statement
from pipeline.storage.location import Location

Matcher = Callable[[Table], Array]  # gives pairs their scores


@dataclass
class Session:
    """Answers one query from its checkpoints. It needs no lock on the result folder."""

    work: Work
    reader: Reader
    seeds: Saved
    queue: Saved | None
    resolver: Resolver
    given: list[Answer] = field(default_factory=list)

    def answers(self) -> Iterator[Answer]:
        queue = self.queue.rows if self.queue else None
        for answer in answers(self.work, self.reader, self.seeds.rows, queue, self.resolver):
            self.given.append(answer)
            yield answer


def reader(statement: Statement, settled: Conventions) -> Reader:
    return Reader(statement, settled.by_column)


def resolver(
    adjacent: Saved,
    kept_scores: Location,
    matcher: Matcher,
    threshold: float,
    decisions: Sequence[Decision],
    close: Closer | None,
) -> Resolver:
    scores = ScoreCache(kept_scores, matcher)
    return Resolver(adjacent.rows, scores, threshold, same_pairs(decisions), close)


def closer(
    work: Work,
    closure: Choice,
    threshold: float,
    differences: Differences | None,
    decisions: Sequence[Decision],
) -> Closer | None:
    """Return None where clustering would only follow the chains of matches again."""
    refines = any(map(closure.plugin_class.defines, ("split", "refine")))
    if refines or differences or work.clean_sources or decisions:
        return partial(clustered, work, closure, threshold, differences, decisions)
    return None


def all_match() -> Matcher:
    return lambda pairs: np.ones(pairs.height)


def by_truth(truth: Saved) -> Matcher:
    def scores(pairs: Table) -> Array:
        left, right = (truth.rows.get("entity", pairs[end]) for end in ("left", "right"))
        return (left == right).fill_null(False).cast(pl.Float64).to_numpy()

    return scores


def by_comparator(work: Work, comparator: Comparator, adjacent: Saved) -> Matcher:
    return comparator.on_demand(work, partial(candidates_of, adjacent.rows))
