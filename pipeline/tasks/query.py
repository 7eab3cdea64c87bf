"""The Query task."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import luigi
import polars as pl

from pipeline import terminal
from pipeline.api import Mistake, Table
from pipeline.fingerprints import fingerprint
from pipeline.graph.control import Steps, tuned
from pipeline.graph.runner import evaluated
from pipeline.planning.plan import Plan
from pipeline.reading.tables import distinct_names
from pipeline.results.draft import draft_of_one_table
from pipeline.results.writing import Content, read_ours
from pipeline.settings import READING, Layer
from pipeline.tasks.defaults import NAMESPACE
from pipeline.tasks.job import TableJob
from pipeline.tasks.request import flag
from pipeline.workspace.folder import Summary

if TYPE_CHECKING:  # sqlglot is slow to import, and other tasks must not wait for it
    from pipeline.sql.graph import QueryGraph
    from pipeline.sql.session import Session

NARROWEST = 14
# What the result in --out knows about the table holds for a query too. Its plugins do not.
INHERITED = {
    "data",
    *READING,
    "clean_sources",
    "constraints",
    "entity",
    "roles",
    "day_first",
    "decimal_comma",
}


class Query(TableJob):
    """Answer SQL about the entities, resolving only those that the answer needs: answers.csv."""

    task_namespace = NAMESPACE
    table_name, continues = "answers", True
    sql: luigi.OptionalParameter = flag("SELECT ... FROM ... GROUP BY ENTITY ... ORDER BY ...")

    def plan(self, *overrides: Layer) -> Plan:
        from pipeline.sql.syntax import parse

        if not self.sql:
            raise Mistake('Give the query, as in --sql "SELECT TOP 5 VOTE(name) FROM data".')
        matcher = parse(self.sql).matcher
        plugin = {} if matcher in (None, "truth", "washed") else {"comparator": matcher}
        plan = super().plan(*overrides, plugin)
        if matcher == "truth" and not plan.truth:
            raise Mistake("MATCHER truth needs a file of id,entity. Name it with --truth.")
        return plan

    def defaults(self) -> Layer:
        return {k: v for k, v in self.earlier_settings().items() if k in INHERITED}

    def key(self, plan: Plan) -> str:
        return fingerprint(plan.key, self.sql, plan.previous and plan.previous.name)

    def graph(self, plan: Plan, run: str) -> QueryGraph:
        from pipeline.sql.graph import QueryGraph

        return QueryGraph(plan, run, sql=str(self.sql))

    def steps(self, graph: QueryGraph) -> Steps[QueryGraph]:
        yield [graph.read]
        yield [graph.conventions]  # first, so that a wrong column is found before any matching
        graph = yield from tuned(graph, self.plan)
        if graph.has_verdicts:
            yield [graph.verdicts]
        yield graph.session().needs()
        return graph

    def finish(self, graph: QueryGraph) -> None:
        for note in graph.conventions.outcome().notes:
            terminal.note(note)
        self.answer(graph)

    def answer(self, graph: QueryGraph) -> None:
        with evaluated(graph.session(), graph.plan) as session:
            _show([name for name, _ in graph.statement.selected], session.answers())
        self.add_answers(graph, session)
        scores = session.resolver.cache
        terminal.note(
            f"{scores.made:,} pairs were compared, and {scores.reused:,} earlier decisions reused."
        )

    def add_answers(self, graph: QueryGraph, session: Session) -> None:
        plan, header = graph.asked, [name for name, _ in graph.statement.selected]
        table = Table(session.given, dict.fromkeys(distinct_names(header), pl.String), orient="row")
        draft_of_one_table(plan, self.table_name, Content.of(table))
        scores, notes = session.resolver.cache, graph.conventions.outcome().notes
        self.publish(
            plan, rows=table.height, notes=notes, comparisons=scores.made, reused=scores.reused
        )

    def show(self, plan: Plan, summary: Summary, unchanged: bool = False) -> None:
        for note in summary[self.table_name].get("notes", []):
            terminal.note(note)
        table = read_ours(plan.out / self.writes(plan)[0])
        _show(table.columns, table.rows())


def _show(header: list[str], answers: Iterable[Sequence[object]]) -> None:
    widths = [max(len(name), NARROWEST) for name in header]
    terminal.table(itertools.chain([header], answers), widths)


class Prepared(Query):
    """For `pipeline.query`, which takes the answers itself."""

    task_namespace = "dwm"
    may_run_apart = False
    ready: QueryGraph

    def complete(self) -> bool:
        return False

    def answer(self, graph: QueryGraph) -> None:
        self.ready = graph
