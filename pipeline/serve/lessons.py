"""What the answers so far teach, measure and suggest, found by the phases of a Wash.

In a large result those phases work on an excerpt: the clusters that are most in doubt, those of
the random sample, and those that have answers. So a lesson takes no longer there.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from pipeline.api import Stored, Table, Work
from pipeline.clustering.constraints import Constraints
from pipeline.phases.fit import build, fit
from pipeline.phases.identity.bind import bind
from pipeline.phases.learning.estimate import Estimate, estimate
from pipeline.phases.learning.questions import questions
from pipeline.phases.learning.review import SAMPLE_SIZES, review
from pipeline.phases.learning.sampling import random_numbers
from pipeline.phases.learning.suggest import suggest
from pipeline.phases.learning.teach import Taught, examples, featurize, teach
from pipeline.protocols.outcomes import Saved
from pipeline.registry import installed
from pipeline.review.intervals import Interval
from pipeline.serve.ledger import as_decisions
from pipeline.serve.result import Answers, OpenResult, Pair, as_series, scratch

MOST_SCORES_WHOLE, QUESTIONS_IN_AN_EXCERPT, QUESTIONS_AHEAD = 50_000, 2_000, 50


@dataclass(frozen=True)
class Lesson:
    verdicts: Answers  # those that it was made from
    doubtful: list[Pair]  # the most useful first
    sampled: dict[bool, list[Pair]]  # the open pairs of the linked and the unlinked sample
    precision: Interval | None
    rules: dict[str, Any]  # as the setting `constraints` would give them
    changed: int  # how many scores of other pairs the new answers take across the threshold


class Teacher:
    """Makes the lessons for one result. It saves what they all need in the folder of `work`."""

    def __init__(self, result: OpenResult, work: Work) -> None:
        graph, self.result = result.graph, result
        untaught, self._learner = graph.untaught or graph, graph.plan.plugins.get("learner")
        self._comparator = graph.comparator.evaluate(work)
        self._unbound, self._numbers = graph.judge.outcome().rows, random_numbers(work)
        self._first = work.with_rows(
            scores=untaught.compare.outcome().rows, clusters=untaught.judge.outcome().rows
        )
        self._features = self._learner and featurize(self._first, build(self._learner))
        self._remembered = graph.verdicts.outcome().remembered() if graph.has_verdicts else []
        self.is_whole = work.scores.size <= MOST_SCORES_WHOLE
        self._always = as_series([])
        if not self.is_whole:
            sample = graph.estimate.outcome()
            doubtful = self._doubtful(work, result.verdicts, sample, QUESTIONS_IN_AN_EXCERPT)
            pairs = [*doubtful, *_pairs(pl.concat(sample.rows.tables()))]
            self._always = as_series(end for pair in pairs for end in pair)

    def lesson(self, verdicts: Answers) -> Lesson:
        result, decisions = self.result, as_decisions(verdicts)
        threshold, records = result.threshold, self._excerpt(verdicts)
        with scratch(replace(self._first, fixed_parts=1)) as work:
            first = work.with_rows(scores=_among(work, work.scores, records))
            present = _among(work, result.work.scores, records)
            unbound = _among(work, self._unbound, records)
            rules = result.rules and _among(work, result.rules, records)

            now = work.with_rows(scores=present, clusters=unbound)
            bound = bind(now, Constraints(decisions, rules), threshold)
            now = now.with_rows(clusters=bound.rows)
            before_answers = Saved(unbound), Saved(first.scores)
            measured = estimate(now, self._numbers, *before_answers, decisions, threshold)
            changed = 0
            if taught := self._taught(first, verdicts):
                now = now.with_rows(scores=taught.rows)
                changed = _crossings(present, taught.rows, verdicts, threshold)

            sample = pl.concat(measured.rows.tables())
            sampled = {
                linked: _pairs(sample.filter(pl.col("together") == linked, pl.col("rank") < size))
                for linked, size in SAMPLE_SIZES.items()
            }
            doubtful = self._doubtful(now, verdicts, measured, QUESTIONS_AHEAD)
            plugins = installed().of_kind("constraint")
            suggested = suggest(first, plugins, decisions, result.ruled_columns).constraints
        return Lesson(verdicts, doubtful, sampled, measured.precision, suggested, changed)

    def _excerpt(self, verdicts: Answers) -> pl.Series:
        """Return the records that a lesson looks at, which make up whole clusters."""
        entity_of = self.result.entity_of
        if self.is_whole:
            return as_series(range(len(entity_of)))
        chosen = pl.concat([self._always, as_series(end for pair in verdicts for end in pair)])
        is_chosen = np.zeros(self.result.entities.next_entity, bool)
        is_chosen[entity_of[chosen.to_numpy()]] = True
        return pl.Series(np.flatnonzero(is_chosen[entity_of]), dtype=pl.UInt32)

    def _taught(self, work: Work, verdicts: Answers) -> Taught | None:
        decisions, threshold = as_decisions(verdicts), self.result.threshold
        if not (self._learner and self._features and (decisions or self._remembered)):
            return None
        given = self._features, decisions, self._remembered, threshold
        work = work.with_rows(examples=examples(work, build(self._learner), *given).rows)
        fitted = fit(work, self._learner) if self._learner.plugin_class.defines("fit") else None
        return teach(work, build(self._learner, fitted), self._features, decisions, threshold)

    def _doubtful(self, work: Work, verdicts: Answers, sample: Estimate, most: int) -> list[Pair]:
        """Return the questions of a review, without the sample that it would mix in."""
        no_sample = replace(sample, rows=work.load([sample.rows.read(0).clear()]))
        decisions = as_decisions(verdicts)
        unsure = [pair for pair, same in verdicts.items() if same is None]
        found = questions(work, self._comparator, decisions, unsure, self.result.threshold)
        asked = review(
            work, found, Constraints(decisions, self.result.rules), unsure, no_sample, most
        )
        return _pairs(pl.concat(asked.rows.tables()))


def _among(work: Work, rows: Stored, records: pl.Series) -> Stored:
    """Save those of the rows that are about these records only."""
    found = rows.find(records)
    if "right" in found.columns:
        found = found.filter(pl.col("right").is_in(records.implode()))
    return work.load([found], rows.key)


def _crossings(before: Stored, after: Stored, verdicts: Answers, threshold: float) -> int:
    scores = (pl.concat(one.select("right", "score").tables()) for one in (before, after))
    old, new = (set(_pairs(one.filter(pl.col("score") >= threshold))) for one in scores)
    return len((old ^ new) - verdicts.keys())


def _pairs(table: Table) -> list[Pair]:
    return [(left, right) for left, right in table["left", "right"].rows()]
