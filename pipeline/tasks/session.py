"""A query at work: the phases that it needs, and its answers."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial

import luigi
import numpy as np
import polars as pl

from pipeline.engines.local import LocalEngine
from pipeline.fingerprints import fingerprint
from pipeline.flow.arrays import Array
from pipeline.flow.rows import Table
from pipeline.flow.work import Outcome, Work
from pipeline.phases import binding
from pipeline.phases.conventions import conventions, notes_on_dates
from pipeline.plan import Plan
from pipeline.protocols.kinds import Comparator
from pipeline.protocols.values import Convention
from pipeline.sql import queue
from pipeline.sql.answers import Answer, answers, is_bounded
from pipeline.sql.clustering import clustered
from pipeline.sql.reading import Reader
from pipeline.sql.resolver import Decisions, Resolver, candidates_of
from pipeline.sql.statement import Statement
from pipeline.sql.syntax import parse
from pipeline.storage.place import Place
from pipeline.tasks import graph
from pipeline.tasks.base import Phase


def statement_of(read: Phase, sql: str) -> Statement:
    header = read.checkpoint.outcome().facts["header"]
    return Statement(parse(sql), [source.name for source in read.plan.sources], list(header))


class Washed(graph.InRound):
    checks_input = True

    def recipe(self) -> object:
        return self.plan.past and self.plan.past.name

    def perform(self, work: Work) -> Outcome:
        return queue.washed(work, self.plan.past)


class OfQuery(graph.InRound):
    sql: luigi.Parameter[str] = luigi.Parameter()

    def needs(self) -> dict[str, Phase]:
        washed = parse(self.sql).matcher == "washed"
        return {
            "records": self.other(graph.Read),
            "candidates": self.then(Washed) if washed else self.candidates(),
        }

    def also(self, kind: type["OfQuery"]) -> Phase:
        return self.other(kind, 1, self.corrections, sql=self.sql)

    @property
    def statement(self) -> Statement:
        return statement_of(self.other(graph.Read), self.sql)


class Adjacent(OfQuery):
    def perform(self, work: Work) -> Outcome:
        return queue.adjacent(work)


class Blocks(OfQuery):
    def recipe(self) -> object:
        return self.plan.decisions

    def perform(self, work: Work) -> Outcome:
        return queue.blocks(work, _same_pairs(self.plan))


class Conventions(OfQuery):
    def recipe(self) -> object:
        given = self.plan.settings
        return self.statement.columns, given.day_first, given.decimal_comma

    def perform(self, work: Work) -> Outcome:
        given = self.plan.settings
        found = conventions(work, self.statement.columns, given.day_first, given.decimal_comma)
        notes = notes_on_dates(work, found.values())
        return Outcome(None, {"conventions": list(map(asdict, found.values())), "notes": notes})


def _same_pairs(plan: Plan) -> Table:
    return binding.as_table(plan.decisions).filter("same").drop("same")


def _reader(work: Work, statement: Statement) -> Reader:
    saved = work.inputs["conventions"].facts["conventions"]
    return Reader(statement, {one["column"]: Convention(**one) for one in saved})


class Seeds(OfQuery):
    def needs(self) -> dict[str, Phase]:
        return {
            **super().needs(),
            "blocks": self.also(Blocks),
            "conventions": self.also(Conventions),
        }

    def recipe(self) -> object:
        return self.sql

    def perform(self, work: Work) -> Outcome:
        return queue.seeds(work, _reader(work, self.statement))


class Queue(OfQuery):
    def needs(self) -> dict[str, Phase]:
        return {**super().needs(), "seeds": self.also(Seeds), "conventions": self.also(Conventions)}

    def perform(self, work: Work) -> Outcome:
        return queue.queue(work, _reader(work, self.statement))


class Session:
    """One query's way through the checkpoints. Once they are there, it needs no lock."""

    def __init__(self, read: Phase, sql: str) -> None:
        self.plan, self.matcher = read.plan, parse(sql).matcher
        self.statement = statement_of(read, sql)
        self.given: list[Answer] = []
        self.decisions: Decisions | None = None

        adjacent = read.other(Adjacent, 1, len(read.plan.correctors), sql=sql)
        self.phases: dict[str, Phase] = {
            "adjacent": adjacent,
            "seeds": adjacent.also(Seeds),
            "conventions": adjacent.also(Conventions),
        }
        if is_bounded(self.statement):
            self.phases["queue"] = adjacent.also(Queue)
        # The phase that the decisions rest on. A Compare is never run, but its inputs are.
        self.scoring: Phase = adjacent
        if self.matcher == "truth":
            self.scoring = self.phases["truth"] = read.other(graph.Truth)
        elif self.matcher != "washed":
            self.scoring = adjacent.then(graph.Compare)
            self.phases |= adjacent.for_differences()
        self.phases |= self.scoring.requires()

    def answers(self) -> Iterator[Answer]:
        inputs = {name: phase.checkpoint.outcome() for name, phase in self.phases.items()}
        settings, name = self.plan.settings, fingerprint(self.scoring.checkpoint.folder.name)
        with tempfile.TemporaryDirectory(prefix="dwm-") as scratch:
            engine, clean = LocalEngine(settings.memory), settings.clean_sources
            work = Work(engine, Place.of(scratch), inputs, clean_sources=clean)
            kept = self.plan.folder.work / f"decisions-{name}"
            self.decisions = Decisions(kept, self._matcher(work))
            same, close = _same_pairs(self.plan), self._closer(work)
            resolver = Resolver(
                work.rows("adjacent"), self.decisions, settings.threshold, same, close
            )
            for answer in answers(work, _reader(work, self.statement), resolver):
                self.given.append(answer)
                yield answer

    def notes(self) -> list[str]:
        return list(self.phases["conventions"].checkpoint.outcome().facts["notes"])

    def counts(self) -> dict[str, int]:
        made, reused = (self.decisions.made, self.decisions.reused) if self.decisions else (0, 0)
        return {"comparisons": made, "reused": reused}

    def _closer(self, work: Work) -> Callable[[pl.Series, Table], Table] | None:
        """None where clustering would only follow the chains of matches again."""
        if self.matcher in ("truth", "washed"):
            return None
        plan, closure = self.plan, self.plan.plugins["closure"].build()
        refines = closure.defines("split") or closure.defines("refine")
        differences = self.scoring.then(graph.Close).differences(work)
        if not (refines or differences or work.clean_sources or plan.decisions):
            return None
        return partial(
            clustered, work, closure, plan.settings.threshold, differences, plan.decisions
        )

    def _matcher(self, work: Work) -> Callable[[Table], Array]:
        def by_truth(pairs: Table) -> Array:
            left, right = (
                work.rows("truth").get("entity", pairs[end]) for end in ("left", "right")
            )
            return (left == right).fill_null(False).cast(pl.Float64).to_numpy()

        if self.matcher in ("truth", "washed"):
            return by_truth if self.matcher == "truth" else lambda pairs: np.ones(pairs.height)
        comparator: Comparator = self.scoring.plugin(work)
        return comparator.on_demand(work, partial(candidates_of, work.rows("adjacent")))
